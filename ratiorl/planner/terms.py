"""What the investor wants, and what the risky portfolio is. Wealth is a multiple of today's."""

from dataclasses import dataclass

import numpy as np

from ratiorl.checks import as_weights, check_choice, check_number, check_share
from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.model.menu import Actions, Sleeves
from ratiorl.trading.context import Context
from ratiorl.utility import utilities
from ratiorl.utility.utilities import Utility

OBJECTIVES = ("goal", "wealth", "utility")
MULTIPLE = "It is a multiple of the starting wealth: write a gain of 40% as 1.4."


@dataclass(frozen=True)
class Terms:
    """A *loss* is ending below `floor`; the *shortfall* is max(floor − final wealth, 0)."""

    years: float
    goal: float
    floor: float
    max_loss_chance: float | None
    max_shortfall: float | None
    objective: str
    risk_aversion: float

    def __post_init__(self) -> None:
        check_number("years (--years)", self.years, 0.25, 60)
        check_number("goal (--goal)", self.goal, 0.5, 100, MULTIPLE)
        check_number("floor (--floor)", self.floor, 0.1, 100, MULTIPLE)
        check_choice("objective", self.objective, OBJECTIVES)
        check_number("risk_aversion (--risk-aversion)", self.risk_aversion, 0, 10)
        if self.max_loss_chance is not None:
            check_share("max_loss_chance (--max-loss-chance)", self.max_loss_chance)
        if self.max_shortfall is not None:
            check_share("max_shortfall (--max-shortfall)", self.max_shortfall)
        if self.floor > self.goal:
            raise InputError(
                f"The floor, {self.floor:g}, is above the goal, {self.goal:g}. "
                "Lower --floor or raise --goal."
            )

    @property
    def reached(self) -> Utility:
        return utilities.at_least(self.goal).of_wealth()

    @property
    def lost(self) -> Utility:
        label = f"the chance of ending below {self.floor:g}×"
        return Utility(label, utilities.below(self.floor).of_wealth())

    @property
    def shortfall(self) -> Utility:
        label = f"the mean shortfall below {self.floor:g}×"
        return Utility(label, utilities.shortfall(self.floor).of_wealth())

    @property
    def maximize(self) -> Utility:
        """The objective, as a function of log growth."""
        if self.objective == "goal":
            return self.reached
        return utilities.power(self.risk_aversion * (self.objective == "utility")).of_wealth()

    @property
    def limits(self) -> list[tuple[Utility, float]]:
        both = [(self.lost, self.max_loss_chance), (self.shortfall, self.max_shortfall)]
        return [(function, level) for function, level in both if level is not None]

    def describe(self) -> str:
        aim = {
            "goal": f"The best chance of growing wealth {self.goal:g}×",
            "wealth": "The highest expected wealth",
            "utility": f"The highest expected utility (risk aversion {self.risk_aversion:g})",
        }[self.objective]
        limits = [f"{function.label} at most {100 * level:g}%" for function, level in self.limits]
        within = f", with {' and '.join(limits)}" if limits else ""
        return f"{aim} in {self.years:g} year{'s' * (self.years != 1)}{within}."


@dataclass(frozen=True)
class Risky:
    """The risky portfolio: the blend of the backtester's menu, or the fixed weights `mix`."""

    mix: dict[str, float] | None
    max_weight: float

    def weights(self, history: History, rows: np.ndarray) -> np.ndarray:
        """Weights [row, asset], each row's from the prices up to it."""
        if self.mix is None:
            actions = Actions.of(Sleeves(), Context(max_weight=self.max_weight), history)
            return np.array([actions.at(history, row).mean(axis=0) for row in rows.tolist()])
        mix = as_weights("The mix", self.mix, history.assets)
        if abs(mix.sum() - 1) > 1e-4:
            raise InputError(
                f"The mix sums to {mix.sum():g}. Make it sum to 1: the plan chooses the cash."
            )
        if mix.max() > self.max_weight:
            raise InputError(f"The mix has a weight of {mix.max():g}, which is above --max-weight.")
        return mix * history.investable[rows]  # an asset that cannot be bought leaves cash
