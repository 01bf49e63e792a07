"""Other libraries' optimisers as strategies."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ratiorl.checks import as_weights, check_count
from ratiorl.errors import InputError
from ratiorl.market.history import History
from ratiorl.optimise.decision import Decision
from ratiorl.strategies.estimation import estimation_window, without_estimates
from ratiorl.strategies.protocol import BuiltIn, Fitted
from ratiorl.terms.context import Context

WHOLE_ENTRY = "the optimiser's max_turnover allowed no first purchase, so that was made whole"
NO_ANSWER = "the optimiser found no portfolio, so kept what was held"


@dataclass(frozen=True)
class Skfolio(BuiltIn):
    """A skfolio optimiser as a strategy, fitted afresh at each decision.

    It is told the drifted holdings as `previous_weights`, so its `max_turnover` and
    `transaction_costs` apply to what would really be traded. Short positions need a run that
    allows them (`min_weight` and `max_leverage`). The run's benchmark is its `y`.

    optimiser: An unfitted skfolio optimiser, a scikit-learn `Pipeline` that ends in one, or a
        search such as `GridSearchCV` over either. It is cloned, and never changed.
    lookback: How many of the latest returns it is fitted on.

    Example:
    >>> from skfolio.optimization import MeanRisk
    >>> patient = rr.Skfolio(MeanRisk(max_turnover=0.02))
    >>> result = rr.compare(rr.sample_prices(), {"patient": patient}, start="2022-09-01")
    """

    optimiser: Any
    lookback: int = 756
    baseline: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_count("lookback", self.lookback, 2)
        if isinstance(self.optimiser, type) or not hasattr(self.optimiser, "get_params"):
            raise InputError(
                "rr.Skfolio takes a skfolio optimiser such as MeanRisk(), "
                "or a pipeline or a search that ends in one."
            )

    @property
    def _tracks(self) -> bool:
        from skfolio.optimization import BenchmarkTracker

        return any(
            isinstance(each, BenchmarkTracker)
            or getattr(each, "max_tracking_error", None) is not None
            for each in _optimisers(self.optimiser)
        )

    def check(self, assets: tuple[str, ...], context: Context) -> None:
        super().check(assets, context)
        if context.benchmark is None and self._tracks:
            raise InputError("The skfolio optimiser tracks a benchmark. Give one with benchmark=.")

    def _benchmark(self, history: History, context: Context, rows: np.ndarray) -> pd.Series | None:
        if context.benchmark is None:
            return None
        try:
            returns = context.benchmark_returns(history, before := rows[0] - 1)
        except InputError:  # It does not reach back so far, which matters only if it is tracked.
            if self._tracks:
                raise
            return None
        return pd.Series(returns[rows - before], history.dates[rows], name="benchmark")

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        from cvxpy import SolverError

        if (sample := estimation_window(history, self.lookback)) is None:
            return without_estimates(history)
        returns, rows, eligible = sample
        names = np.array(history.assets)[eligible].tolist()
        frame = pd.DataFrame(returns, history.dates[rows], names)
        y = self._benchmark(history, fitted.context, rows)
        previous = dict(zip(names, held[eligible].tolist(), strict=True))

        # From cash, a cap on each asset's trade may leave no way to become fully invested.
        capped_entry = not held.any() and any(
            getattr(each, "max_turnover", None) is not None for each in _optimisers(self.optimiser)
        )
        try:
            answer, exception = self._solve(frame, y, previous_weights=previous), ""
        except (SolverError, ValueError):  # A search raises ValueError when all its fits fail.
            if not capped_entry:
                raise
            answer = None
        if answer is None and capped_entry:
            answer = self._solve(frame, y, previous_weights=previous, max_turnover=None)
            exception = WHOLE_ENTRY
        if answer is None:
            return Decision(held, exceptions=(NO_ANSWER,), trades=False)
        weights = as_weights("The optimiser", answer, history.assets, *fitted.limits.gearing)
        reason = f"The optimiser's weights over the last {len(returns)} returns."
        return Decision(weights, reason, exceptions=(exception,) if exception else ())

    def _solve(
        self, returns: pd.DataFrame, y: pd.Series | None, **settings: Any
    ) -> dict[str, float] | None:
        """Weights by asset, or None from an optimiser that failed and was told not to raise."""
        from skfolio import FailedPortfolio, Portfolio
        from sklearn import clone, config_context

        model = clone(self.optimiser)
        for optimiser in _optimisers(model):
            known = optimiser.get_params(deep=False)
            optimiser.set_params(**{name: x for name, x in settings.items() if name in known})
        with config_context(transform_output="pandas"):  # Selectors must pass on assets' names.
            portfolio = model.fit(returns, y).predict(returns)
        if isinstance(portfolio, FailedPortfolio):
            return None
        if not isinstance(portfolio, Portfolio):
            raise InputError("The optimiser must give one portfolio, not a frontier of them.")
        return dict(zip(portfolio.assets.tolist(), portfolio.weights, strict=True))


def _optimisers(model: Any) -> Iterator[Any]:
    """The optimisers whose weights can become the model's: not those nested inside another."""
    from skfolio.optimization import BaseOptimization

    if isinstance(model, BaseOptimization):
        yield model
    elif isinstance(model, dict | list | tuple):  # A pipeline's steps, or a search's candidates.
        for part in model.values() if isinstance(model, dict) else model:
            yield from _optimisers(part)
    elif hasattr(model, "get_params") and not isinstance(model, type):
        yield from _optimisers(model.get_params(deep=False))
