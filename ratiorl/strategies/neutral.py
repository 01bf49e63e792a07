"""The learners' control: their allocator, with no views."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ratiorl.checks import check_number
from ratiorl.market.history import History
from ratiorl.optimise.allocator import HURDLE_ROWS, RISK_FLOOR, Forecast, allocate
from ratiorl.optimise.constraints import Day
from ratiorl.optimise.decision import Decision
from ratiorl.optimise.risk_model import risk_days
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.storable import storable
from ratiorl.strategies.patience import cost_share, period_months, switching_costs
from ratiorl.strategies.protocol import BuiltIn, Fitted
from ratiorl.terms.context import Context


def check_risk_floor(risk_floor: float) -> None:
    hint = "It is a share of equal weight's volatility, and 0 is no floor."
    check_number("risk_floor", risk_floor, 0, 2, hint)


@storable
@dataclass(frozen=True)
class Neutral(BuiltIn):
    """What `OmegaRL` holds if it learns nothing: a patient maximum-diversification portfolio.

    It expects the same Sharpe ratio of every asset, trades only where that pays its costs, obeys
    the mandate and stays fully invested. With `threshold="benchmark"`, or any limit against the
    benchmark, it holds the benchmark.

    risk_floor: The least volatility, as a share of equal weight's. 0 is no floor.
    patient: Whether a trade may earn its cost back over the life of the position, as a learner's
        may. If False it must within one period, as for `rr.Regression`.

    Example:
    >>> prices = rr.sample_prices()
    >>> weights = rr.Neutral(risk_floor=0.8).fit(prices).weights(prices)
    """

    risk_floor: float = RISK_FLOOR
    patient: bool = True
    as_control: ClassVar[str] = (
        "is the control: a portfolio built in the same way, but with no learning"
    )

    @property
    def uses_allocator(self) -> bool:
        return True

    def rulebook(self, assets: tuple[str, ...], context: Context) -> Rulebook:
        return Rulebook.of(context, assets).reporting("risk_floor", self.risk_floor)

    def __post_init__(self) -> None:
        check_risk_floor(self.risk_floor)

    @property
    def hurdle_rows(self) -> float:
        return HURDLE_ROWS

    def days_needed(self, history: History) -> float:
        return risk_days(history)

    def forecast(self, day: Day) -> Forecast:
        """No views. A position lasts, so one period need earn back only part of its cost."""
        if not self.patient:
            return Forecast()
        months = period_months(day.history, day.context)
        share = cost_share(switching_costs(day, months), months)
        return Forecast(cost_share=share * day.context.holding_months / months)

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        reason = "With no views, it trades to spread risk widely where that is worth the cost."
        if fitted.context.tracks:
            reason = "With no views, it follows the benchmark."
        elif fitted.context.market_neutral:
            reason = "With no views, it takes as little risk as it may."
        day = Day(history, fitted.context, held)
        return replace(
            allocate(self.forecast(day), fitted.rulebook, day, self.risk_floor), reason=reason
        )
