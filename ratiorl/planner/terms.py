"""What the investor wants. Wealth is in money, or without a capital a multiple of today's."""

from dataclasses import dataclass, replace

import numpy as np

from ratiorl.checks import check_choice, check_number, check_share
from ratiorl.errors import InputError
from ratiorl.planner.money import Money, in_money
from ratiorl.storable import storable
from ratiorl.terms.options import MAX_MONEY
from ratiorl.utility import utilities
from ratiorl.utility.utilities import Utility

OBJECTIVES = ("goal", "wealth", "utility")
MULTIPLE = (
    "It is a multiple of the starting wealth: write a gain of 40% as 1.4. For amounts of money, "
    "the plan needs --capital."
)
_LEFT_OVER = 0.01  # of the money paid in: what power utility counts running out as


@storable
@dataclass(frozen=True)
class Terms:
    """A *loss* is running out, or ending below `floor`. The *shortfall* is how far below."""

    years: float
    goal: float
    floor: float
    max_loss_chance: float | None
    max_shortfall: float | None
    objective: str
    risk_aversion: float
    money: Money | None = None

    def __post_init__(self) -> None:
        check_number("years (--years)", self.years, 0.25, 80)
        check_choice("objective", self.objective, OBJECTIVES)
        check_number("risk_aversion (--risk-aversion)", self.risk_aversion, 0, 10)
        if self.max_loss_chance is not None:
            check_share("max_loss_chance (--max-loss-chance)", self.max_loss_chance)
        if self.money is None:
            check_number("goal (--goal)", self.goal, 0.5, 100, MULTIPLE)
            check_number("floor (--floor)", self.floor, 0.1, 100, MULTIPLE)
            if self.max_shortfall is not None:
                check_share("max_shortfall (--max-shortfall)", self.max_shortfall)
        else:
            self._check_money(self.money)
        if self.floor > self.goal:
            raise InputError(
                f"The floor, {self.amount(self.floor)}, is above the goal, "
                f"{self.amount(self.goal)}. Lower --floor or raise --goal."
            )

    def _check_money(self, money: Money) -> None:
        money.check_dates(self.years)
        if not self.scale:
            raise InputError("There is nothing to invest. Give --capital above 0, or --deposit.")
        for name, slip in [("goal", 10), ("floor", 10), ("max_shortfall", 1)]:
            if (level := getattr(self, name)) is not None:
                flag = f"{name} (--{name.replace('_', '-')})"
                check_number(flag, level, 0, MAX_MONEY)
                if 0 < level < slip and self.scale >= 1000:
                    raise InputError(
                        f"With --capital, {flag} is an amount of money, and {level:g} looks like "
                        "a multiple. Give the amount."
                    )
        if self.max_shortfall is not None and not self.floor:
            raise InputError("--max-shortfall is measured from the floor. Give --floor too.")

    @property
    def capital(self) -> float:
        return 1.0 if self.money is None else self.money.capital

    @property
    def scale(self) -> float:
        """The size of the plan: all that is paid in."""
        if self.money is None:
            return 1.0
        deposits = tuple(flow for flow in self.money.flows if flow[1] > 0)
        return replace(self.money, flows=deposits).paid_in(self.years)

    @property
    def draws(self) -> bool:
        return self.money is not None and self.money.draws

    def schedule(self, steps: int) -> np.ndarray:
        return np.zeros(steps) if self.money is None else self.money.schedule(self.years, steps)

    def amount(self, wealth: float, digits: str = "g") -> str:
        return f"{wealth:{digits}}×" if self.money is None else in_money(wealth)

    @property
    def aim(self) -> str:
        """Reaching the goal, in words that follow "the chance of"."""
        if self.money is None:
            return f"growing wealth {self.goal:g}×"
        reaching = f"ending with {self.amount(self.goal)} or more"
        if not self.draws:
            return reaching
        return f"never running out and {reaching}" if self.goal else "never running out"

    @property
    def loss(self) -> str:
        """A loss, likewise."""
        below = f"ending below {self.amount(self.floor)}"
        if not self.draws:
            return below
        return f"running out or {below}" if self.floor else "running out"

    # Each of these is a function of final wealth, which is `RUINED` where the money ran out.

    @property
    def reached(self) -> Utility:
        return utilities.at_least(self.goal)

    @property
    def lost(self) -> Utility:
        return Utility(f"the chance of {self.loss}", utilities.below(self.floor))

    @property
    def shortfall(self) -> Utility:
        label, below = f"the mean shortfall below {self.amount(self.floor)}", self.floor
        return Utility(label, lambda wealth: utilities.shortfall(below)(np.maximum(wealth, 0)))

    @property
    def maximize(self) -> Utility:
        if self.objective == "goal":
            return self.reached
        power = utilities.power(self.risk_aversion * (self.objective == "utility"))
        least, scale = _LEFT_OVER * (self.draws and self.objective == "utility"), self.scale
        return Utility(power.label, lambda wealth: power(np.maximum(wealth / scale, least)))

    @property
    def limits(self) -> list[tuple[Utility, float]]:
        both = [(self.lost, self.max_loss_chance), (self.shortfall, self.max_shortfall)]
        return [(function, level) for function, level in both if level is not None]

    def level(self, function: Utility, value: float, digits: int | None = None) -> str:
        """A limit's level in words: a percentage, or money for a shortfall in money."""
        if self.money is not None and function.label == self.shortfall.label:
            return in_money(value) if digits is None else f"{value:,.{digits - 1}f}"
        return f"{100 * value:.4g}%" if digits is None else f"{value:.{digits}%}"

    def describe(self) -> str:
        aim = {
            "goal": f"The best chance of {self.aim}",
            "wealth": "The highest expected wealth",
            "utility": f"The highest expected utility (risk aversion {self.risk_aversion:g})",
        }[self.objective]
        limits = [f"{h.label} at most {self.level(h, level)}" for h, level in self.limits]
        within = f", with {' and '.join(limits)}" if limits else ""
        return f"{aim} in {self.years:g} year{'s' * (self.years != 1)}{within}."
