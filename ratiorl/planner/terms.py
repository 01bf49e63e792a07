"""What the investor wants, in today's money. A plan in multiples has a capital of 1."""

import datetime as dt
from dataclasses import dataclass

import numpy as np

from ratiorl.checks import check_choice, check_number, check_share
from ratiorl.errors import InputError
from ratiorl.market.dates import as_date
from ratiorl.planner.money import Money, dated_flows, in_money, recurring_flows
from ratiorl.planner.options import PlanOptions
from ratiorl.storable import storable
from ratiorl.terms.checking import check_options
from ratiorl.terms.options import MAX_MONEY
from ratiorl.utility import utilities

GOAL, FLOOR = 1.4, 0.95  # as multiples of what is paid in
LOSS_CHANCE, GOAL_CHANCE = 0.05, 0.9
LEAST_STEPS = 4  # a step is a year, unless the plan is shorter than this
SUBSISTENCE = 0.01  # of all that is paid in: utility counts less wealth, or less a year, as this
MULTIPLE = (
    "It is a multiple of the starting wealth: write a gain of 40% as 1.4. For amounts of money, "
    "the plan needs --capital."
)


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
    money: Money
    in_multiples: bool = False
    limit_is_default: bool = False  # then `max_loss_chance` gives way where it cannot be met

    def __post_init__(self) -> None:
        check_number("years (--years)", self.years, 0.25, 80)
        check_choice("objective", self.objective, ("goal", "wealth", "utility"))
        if self.max_loss_chance is not None:
            check_share("max_loss_chance (--max-loss-chance)", self.max_loss_chance)
        self.money.check_dates(self.years)
        if not self.scale:
            raise InputError("There is nothing to invest. Give --capital above 0, or --deposit.")
        if self.in_multiples:
            check_number("goal (--goal)", self.goal, 0.5, 100, MULTIPLE)
            check_number("floor (--floor)", self.floor, 0.1, 100, MULTIPLE)
            check_share("max_shortfall (--max-shortfall)", self.max_shortfall or 0)
        for name, slip in [("goal", 10), ("floor", 10), ("max_shortfall", 1)]:
            flag, level = f"{name} (--{name.replace('_', '-')})", getattr(self, name) or 0
            check_number(flag, level, 0, MAX_MONEY)
            if 0 < level < slip and self.scale >= 1000:
                raise InputError(
                    f"With --capital, {flag} is an amount of money, and {level:g} looks like "
                    "a multiple. Give the amount."
                )
        if self.max_shortfall is not None and not self.floor:
            raise InputError("--max-shortfall is measured from the floor. Give --floor too.")
        if self.floor > self.goal:
            raise InputError(
                f"The floor, {self.amount(self.floor)}, is above the goal, "
                f"{self.amount(self.goal)}. Lower --floor or raise --goal."
            )

    @classmethod
    def of(cls, asked: PlanOptions, start: dt.date) -> "Terms":
        """The defaults follow from what is paid in. A question needs its amount filled in."""
        adapts = asked.least_withdraw is not None
        money = Money(
            start,
            1.0 if asked.capital is None else asked.capital,
            asked.deposit,
            asked.withdraw if asked.least_withdraw is None else asked.least_withdraw,
            None if asked.retire is None else as_date(asked.retire, "retire (--retire)").date(),
            dated_flows(asked.flows),
            recurring_flows(asked.recurring),
            adapts,
            asked.withdraw if adapts and asked.withdraw else None,
        )
        paid_in = max(money.capital + float(money.dated(asked.years)[1].sum()), 0)
        paid_in *= not money.spends
        goal = max(GOAL * paid_in, asked.floor or 0) if asked.goal is None else asked.goal
        floor = min(FLOOR * paid_in, goal) if asked.floor is None else asked.floor
        limit, is_default = asked.max_loss_chance, isinstance(asked.max_loss_chance, str)
        if isinstance(limit, str):
            is_the_question = asked.solve and goal == floor
            limit = round(1 - (asked.chance or GOAL_CHANCE), 12) if is_the_question else LOSS_CHANCE
        return cls(
            asked.years,
            goal,
            floor,
            None if limit == 1 else limit,
            asked.max_shortfall,
            asked.objective,
            asked.risk_aversion,
            money,
            asked.capital is None,
            is_default,
        )

    @property
    def capital(self) -> float:
        return self.money.capital

    @property
    def scale(self) -> float:
        """The size of the plan: all that is paid in, less any pension that is spent."""
        times, amounts = self.money.dated(self.years)
        months = np.bincount(np.round(12 * times).astype(int), amounts)
        return self.capital + float(months.clip(0).sum())

    @property
    def edges(self) -> np.ndarray:
        """The years at which the steps begin and end."""
        return np.linspace(0, self.years, max(round(self.years), LEAST_STEPS) + 1)

    def utility(self, multiple: np.ndarray) -> np.ndarray:
        return np.asarray(utilities.power(self.risk_aversion)(multiple))

    def amount(self, wealth: float) -> str:
        return f"{round(wealth, 2):g}×" if self.in_multiples else in_money(wealth)

    @property
    def aim(self) -> str:
        """Reaching the goal, in words that follow "the chance of"."""
        reaching = f"ending with {self.amount(self.goal)} or more"
        if not self.money.draws:
            return reaching
        return f"never running out and {reaching}" if self.goal else "never running out"

    @property
    def loss(self) -> str:
        """A loss, likewise."""
        below = f"ending below {self.amount(self.floor)}"
        if not self.money.draws:
            return below
        return f"running out or {below}" if self.floor else "running out"


def check_request(asked: PlanOptions) -> None:
    """Each option against its range, and against the others."""
    check_options(asked, PlanOptions, optional=["max_loss_chance"], flagged=["number", "share"])
    least, adapts = asked.least_withdraw or 0, asked.least_withdraw is not None
    in_money_only = {
        "deposit": asked.deposit,
        "withdraw": asked.withdraw,
        "least-withdraw": adapts,
        "retire": asked.retire is not None,
        "flows": asked.flows is not None,
        "recurring": recurring_flows(asked.recurring),
        "solve": asked.solve,
    }
    for name, given in in_money_only.items():
        if given and asked.capital is None:
            raise InputError(f"--{name} needs a plan in money: give --capital, even if 0.")
    spends = asked.withdraw or adapts
    for wrong, message in [
        (
            asked.retire is not None and not (asked.deposit or spends or asked.solve),
            "--retire ends --deposit and starts --withdraw. Give one or both.",
        ),
        (
            0 < asked.withdraw < least,
            "With --least-withdraw, --withdraw is the most to spend. Raise it, or leave it out.",
        ),
        (
            adapts and asked.solve == "withdraw",
            "--solve withdraw finds a fixed amount. Leave out --least-withdraw, or --solve.",
        ),
        (
            adapts and asked.objective != "goal",
            "With --least-withdraw the plan maximises the utility of spending. Leave out "
            "--objective.",
        ),
        (
            asked.chance is not None and not asked.solve,
            "--chance goes with --solve deposit or --solve withdraw.",
        ),
        (
            asked.solve and getattr(asked, asked.solve),
            f"--solve {asked.solve} finds that amount. Leave out --{asked.solve}.",
        ),
        (
            asked.solve and asked.objective != "goal",
            "--solve is about the chance of the goal. Leave out --objective.",
        ),
        (
            asked.solve == "deposit" and asked.goal is None and not spends,
            "--solve deposit needs a --goal to reach, or a --withdraw to pay for.",
        ),
    ]:
        if wrong:
            raise InputError(message)
