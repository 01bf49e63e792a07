"""What was asked for, before defaults: some of them depend on an amount that is still sought."""

import datetime as dt
from dataclasses import dataclass, field

from ratiorl.errors import InputError
from ratiorl.market.dates import as_date
from ratiorl.planner.money import Money, dated_flows
from ratiorl.planner.options import PlanOptions
from ratiorl.planner.terms import Terms
from ratiorl.terms.checking import check_options

GOAL, FLOOR = 1.4, 0.95  # as multiples of what is paid in
LOSS_CHANCE = 0.05
GOAL_CHANCE = 0.9


@dataclass(frozen=True, eq=False)
class Goal(PlanOptions):
    """A plan's options, checked, and its first day."""

    start: dt.date = field(default=dt.date.min, kw_only=True)

    def __post_init__(self) -> None:
        check_options(self, PlanOptions, optional=["max_loss_chance"], flagged=["number", "share"])
        if self.capital is None:
            for name in ("deposit", "withdraw", "retire", "flows", "solve"):
                value = getattr(self, name)
                if value is not None and (name in ("retire", "flows") or value):
                    raise InputError(f"--{name} needs a plan in money: give --capital, even if 0.")
        if self.retire is not None and not (self.deposit or self.withdraw or self.solve):
            raise InputError("--retire ends --deposit and starts --withdraw. Give one or both.")
        if self.solve is None:
            if self.chance is not None:
                raise InputError("--chance goes with --solve deposit or --solve withdraw.")
            return
        if getattr(self, self.solve):
            raise InputError(f"--solve {self.solve} finds that amount. Leave out --{self.solve}.")
        if self.objective != "goal":
            raise InputError("--solve is about the chance of the goal. Leave out --objective.")
        if self.solve == "deposit" and self.goal is None and not self.withdraw:
            raise InputError("--solve deposit needs a --goal to reach, or a --withdraw to pay for.")

    @property
    def wanted(self) -> float:
        return GOAL_CHANCE if self.chance is None else self.chance

    def terms(self, amount: float = 1.0) -> Terms:
        """The terms, with `amount` as the monthly one that a question seeks."""
        money, paid_in = self._money(amount), 1.0
        if money is not None:
            paid_in = 0 if money.withdraw else max(money.paid_in(self.years), 0)
        goal, floor, limit = self.goal, self.floor, self.max_loss_chance
        if goal is None:
            goal = max(GOAL * paid_in, floor or 0) if money else GOAL
        if floor is None:
            floor = min(FLOOR * paid_in, goal) if money else FLOOR
        if isinstance(limit, str):
            own_limit = self.solve and goal == floor == 0
            limit = round(1 - self.wanted, 12) if own_limit else LOSS_CHANCE
        rest = self.max_shortfall, self.objective, self.risk_aversion
        return Terms(self.years, goal, floor, limit, *rest, money)

    def _money(self, amount: float) -> Money | None:
        if self.capital is None:
            return None
        monthly = {"deposit": self.deposit or 0.0, "withdraw": self.withdraw or 0.0}
        monthly |= {self.solve: amount} if self.solve else {}
        retire = None if self.retire is None else as_date(self.retire, "retire (--retire)").date()
        flows = dated_flows(self.flows)
        return Money(self.start, self.capital, **monthly, retire=retire, flows=flows)
