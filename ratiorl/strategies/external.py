"""Users' own strategies: a class, a function, or a table of weights."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ratiorl.checks import as_weights, by_asset
from ratiorl.errors import InputError
from ratiorl.market.dates import day_numbers
from ratiorl.market.history import History
from ratiorl.market.prices import check_table
from ratiorl.optimise.decision import Decision
from ratiorl.storable import storable
from ratiorl.strategies.protocol import BuiltIn, Fitted, Learned, Strategy
from ratiorl.terms.context import Context

OLD_ROW = "the table's latest row by the decision date was over two weeks old"

_OLD_ROW_DAYS = 14


def _call(function: Callable[..., Any], history: History, second: Any) -> tuple[Any, list[str]]:
    """Call a user's function with the prices, and with `second` and the signals if it takes them.

    Also names the signals that it was given with no current value.
    """
    parameters = dict(inspect.signature(function).parameters)
    extra = {"signals": history.signal_tables()} if parameters.pop("signals", None) else {}
    lacking = [name for name in extra.get("signals", ()) if history.lacks_signal(name, -1)]
    name, positional = "context" if isinstance(second, Context) else "held", []
    others = [each for each in parameters.values() if each.kind != each.VAR_KEYWORD]
    if name in parameters and parameters[name].kind != inspect.Parameter.POSITIONAL_ONLY:
        extra[name] = second
    elif any(each.kind == each.VAR_POSITIONAL for each in others) or (
        # Under another name it is still second, unless that is a setting with a default.
        len(others) > 1
        and others[1].kind != others[1].KEYWORD_ONLY
        and any(others[1].default is each for each in (None, inspect.Parameter.empty))
    ):
        positional.append(second)
    return function(history.frame(), *positional, **extra), lacking


@dataclass(frozen=True)
class _Weigher(Learned):
    weights: Callable[..., Any]


@dataclass(frozen=True)
class UserStrategy(BuiltIn):
    """A user's class or function, handed copies of the past and held to the run's limits."""

    strategy: Strategy | Callable[..., Any]
    baseline: ClassVar[bool] = False

    def learn(self, history: History, context: Context) -> Any:
        if not hasattr(self.strategy, "fit"):
            return _Weigher(getattr(self.strategy, "weights", self.strategy))
        weigher = _call(self.strategy.fit, history, context.until(int(history.days[-1])))[0]
        if not hasattr(weigher, "weights"):
            raise InputError(
                "fit() must return an object with weights(prices, held), such as self."
            )
        return _Weigher(weigher.weights)

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        holding = pd.Series(held, index=list(history.assets), copy=True)
        answer, lacking = _call(fitted.learned.weights, history, holding)
        trades = answer is not holding
        if isinstance(answer, pd.Series):  # An asset that cannot be bought needs no weight.
            barred = answer.index.isin(holding.index[~history.investable[-1]])
            answer = answer.mask(answer.isna() & barred, 0)
        weights = as_weights("weights()", answer, history.assets, *fitted.limits.gearing)
        stale = tuple(f"the signal {name} was stale or missing" for name in lacking)
        return Decision(weights, exceptions=stale, trades=trades)


def as_built_in(name: str, strategy: Any) -> BuiltIn:
    if isinstance(strategy, BuiltIn) and type(strategy).fit is BuiltIn.fit:
        return strategy  # A subclass with its own fit() must have it called.
    runs = callable(strategy) or callable(getattr(strategy, "weights", None))
    if isinstance(strategy, type | Fitted) or not (runs or hasattr(strategy, "fit")):
        raise InputError(
            f"{name} is not a strategy. Pass an object with fit(prices, context), such as "
            "rr.EqualWeight(), a function from prices to weights, or rr.Weights(table)."
        )
    return UserStrategy(strategy)


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Weights(BuiltIn):
    """Targets made elsewhere. That each was known on its date is your claim, which nothing checks.

    Every row is traded, `lag` rows after its date. After a whole period with no row, the run's
    calendar rebalances to the latest one.

    table: Weights with a row for each date and a column for each asset. An empty cell is 0.
    every_row: If False, trade only on the run's calendar, to the latest row by each decision.

    Example:
    >>> prices = rr.sample_prices()
    >>> targets = prices.div(prices.sum(axis=1), axis=0)
    >>> result = rr.compare(prices, {"price-weighted": rr.Weights(targets)}, start="2020-01-01")
    """

    table: pd.DataFrame
    every_row: bool = True
    is_claimed: ClassVar[bool] = True
    baseline: ClassVar[bool] = False

    def __post_init__(self) -> None:
        try:
            table = check_table(self.table).dropna(how="all").fillna(0)
        except InputError as error:
            raise InputError(f"In the table of weights: {error}") from error
        if table.empty:
            raise InputError("The table of weights has no values.")
        object.__setattr__(self, "table", table)

    def __eq__(self, other: object) -> bool:
        alike = isinstance(other, Weights) and self.every_row == other.every_row
        return alike and self.table.equals(other.table)  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        first, last = (f"{date:%Y-%m-%d}" for date in self.table.index[[0, -1]])
        return f"Weights of {self.table.shape[1]} assets, {first} to {last}"

    def check(self, assets: tuple[str, ...], context: Context) -> None:
        gearing, table = self.rulebook(assets, context).limits.gearing, self.table
        by_asset("The table of weights", dict.fromkeys(table.columns[table.any()], 0), assets)
        for date in {table.min(axis=1).idxmin(), table.abs().sum(axis=1).idxmax()}:
            what = f"The table of weights, on {date:%Y-%m-%d},"
            as_weights(what, table.loc[date].to_numpy(), tuple(table.columns), *gearing)

    def trade_rows(self, history: History, calendar: np.ndarray, lag: int) -> np.ndarray:
        if not self.every_row:
            return calendar
        dated = day_numbers(self.table.index)
        own = history.days.searchsorted(dated) + lag
        own = own[(own > calendar[0]) & (own < history.length)]
        earlier_rows = dated.searchsorted(history.days[calendar])
        return np.union1d(calendar[np.diff(earlier_rows, prepend=earlier_rows[0]) == 0], own)

    def check_data(self, history: History, rows: np.ndarray) -> None:
        if (date := history.dates[rows[0]]) < (first := self.table.index[0]):
            raise InputError(
                f"The table of weights starts on {first:%Y-%m-%d}, after the first decision, on "
                f"{date:%Y-%m-%d}. Start later, with --start (start=)."
            )

    def decide(self, history: History, held: np.ndarray, fitted: Fitted) -> Decision:
        days, targets = history.cached(_as_arrays, self)
        latest = days.searchsorted(history.days[-1], "right") - 1
        weights = as_weights("The table", targets[latest], history.assets, *fitted.limits.gearing)
        is_old = bool(history.days[-1] - days[latest] > _OLD_ROW_DAYS)
        reason = f"The table's row of {days[latest].astype('M8[D]')}."
        return Decision(weights, reason, exceptions=(OLD_ROW,) if is_old else ())


def _as_arrays(history: History, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    table = weights.table.reindex(columns=history.assets, fill_value=0.0)
    return day_numbers(table.index), np.ascontiguousarray(table)
