"""All the data of a market, checked once where it enters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field, fields, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.errors import InputError, inside, listed
from ratiorl.market.currencies import check_one_currency, converted
from ratiorl.market.dates import local_times
from ratiorl.market.liquidity import check_priced
from ratiorl.market.members import as_members
from ratiorl.market.names import AssetNames
from ratiorl.market.prices import check_prices, check_table, select_assets
from ratiorl.market.signals import Signal, as_delay

BUILT_IN_SIGNALS = ("volatility", "trend")
_WIDEST_SPREAD, _WIDEST_USUAL_SPREAD = 1.0, 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Market:
    """Prices and what else is known of a market. It is accepted wherever prices are.

    A strategy sees each table only as it stood on the decision date. Its assets' names may differ
    from the prices' in case and separators, as BRK.B does from BRK-B.

    prices: Adjusted closes, with a row for each date and a column for each asset.
    signals: Tables by name: a Series for the whole market, or a frame with a column per asset.
        A Series indexed by date and asset, as a model's predictions are, is taken as that frame.
    members: Who may be held: a true/false frame by date, or spells of (asset, start, end), where
        the end is the first day out.
    volumes: Shares traded on each row. With a run's `capital`, they set the market impact.
    spreads: The full bid-ask spread as a share of the price, of which a trade pays half: a frame
        by date, a Series or dict by asset, or one number.
    delay: How long after its date a signal's value is known: a number of its own periods, or days
        such as "45 days". Give one for all, or a dict by name. The default is one period. A month
        or quarter dated on its first day waits from its last. 0 uses a value on its own date.
    currencies: What each asset is priced in: codes by asset or by exchange suffix, such as
        {"SAP.DE": "EUR", ".L": "GBp"}, or one code for all. The others are in `currency`, or in the
        code under "*".
    fx: Exchange rates by date, with a column for each code, in units of `currency`.
    currency: The account's currency. `.prices` are converted to it, so returns include the
        currency's move.

    Example:
    >>> prices = rr.sample_prices()
    >>> market = rr.Market(prices, signals={"score": prices / prices.shift(252)}, spreads=0.0005)
    """

    prices: pd.DataFrame
    signals: Mapping[str, pd.Series | pd.DataFrame] = field(default_factory=dict)
    members: Any = None
    volumes: pd.DataFrame | None = None
    spreads: Any = None
    delay: Any = None
    currencies: InitVar[Any] = None
    fx: InitVar[Any] = None
    currency: str | None = None

    def __post_init__(self, currencies: Any, fx: Any) -> None:
        def keep(name: str, value: Any) -> None:
            object.__setattr__(self, name, value)

        keep("prices", check_prices(self.prices))
        if any(each is not None for each in (currencies, fx, self.currency)):
            keep("prices", converted(self.prices, currencies, fx, self.currency))
        if isinstance(self.signals, pd.Series) and self.signals.index.nlevels > 1:
            keep("signals", {self.signals.name or "score": self.signals})
        if not hasattr(self.signals, "items") or isinstance(self.signals, pd.Series):
            if self.signals is not None:
                raise InputError('signals must be tables by name, such as {"vix": series}.')
            keep("signals", {})
        known = AssetNames(self.prices.columns.tolist())
        keep("signals", {str(k): self._signal(str(k), v, known) for k, v in self.signals.items()})
        keep("delay", self._delays())
        if isinstance(self.volumes, pd.DataFrame):
            check_priced(self.volumes, self.prices)
        for name, check in [
            ("members", as_members),
            ("volumes", _checked_volumes),
            ("spreads", self._spreads),
        ]:
            if getattr(self, name) is not None:
                with inside(f"the {name}"):
                    keep(name, self._by_asset(check(getattr(self, name)), known))

    def __repr__(self) -> str:
        first, last = (f"{date:%Y-%m-%d}" for date in self.prices.index[[0, -1]])
        tables = [x for x in ("members", "volumes", "spreads") if getattr(self, x) is not None]
        tables += [f"signals {listed(self.signals)}"] if self.signals else []
        extra = f", with {', '.join(tables)}" if tables else ""
        return f"Market of {self.prices.shape[1]} assets, {first} to {last}{extra}"

    @classmethod
    def of(cls, data: "pd.DataFrame | Market") -> "Market":
        return data if isinstance(data, Market) else cls(data)

    def signal(self, name: str) -> Signal:
        """A signal with its delay, and by asset in the order of the prices."""
        table = self.signals[name]
        by_asset = table.reindex(columns=self.prices.columns) if table.ndim == 2 else table
        return Signal(by_asset, self.delay[name])

    def tables(self) -> dict[str, pd.Series | pd.DataFrame]:
        """Every table by name."""
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        signals = {f"signal {name}": table for name, table in self.signals.items()}
        return {name: table for name, table in own.items() if hasattr(table, "index")} | signals

    def select(self, assets: Sequence[str], owner: str) -> "Market":
        """Some of the assets. `owner` ends the sentence "The prices lack X, which ..."."""
        same = list(assets) == self.prices.columns.tolist()
        prices = self.prices if same else select_assets(self.prices, assets, owner)
        check_one_currency(prices)
        return self if same else replace(self, prices=prices)

    def until(self, date: Any) -> "Market":
        """With prices up to that date. The other tables are only ever read up to the last price."""
        return replace(self, prices=self.prices.loc[:date])

    def moved(self, years: int) -> "Market":
        """The same market that many years later. 28 years keep weekdays and leap days."""
        return self.mapped(lambda x: x.set_axis(x.index + pd.DateOffset(years=years)))

    def mapped(self, change: Callable[[Any], Any]) -> "Market":
        """The market with `change` made to every table."""
        tables = {k: change(v) for k, v in self.tables().items() if not k.startswith("signal ")}
        return replace(self, signals={k: change(v) for k, v in self.signals.items()}, **tables)

    def _by_asset(self, table: pd.DataFrame, known: AssetNames) -> pd.DataFrame:
        if (names := known.matched(given := table.columns.tolist())) != given:
            table = table.set_axis(names, axis=1)
        if not table.columns.isin(self.prices.columns).any():
            raise InputError(
                f"Its names ({listed(table.columns, 4)}) are none of the assets "
                f"({listed(self.prices.columns, 4)}). Name them as in the prices."
            )
        return table

    def _signal(self, name: str, given: Any, known: AssetNames) -> pd.Series | pd.DataFrame:
        with inside(f"the signal {name}"):
            if name in BUILT_IN_SIGNALS:
                raise InputError("That is the name of a built-in signal. Give it another.")
            if not isinstance(given, pd.Series | pd.DataFrame):
                raise InputError("Give a Series by date, or a frame by date and asset.")
            if stacked := given.index.nlevels > 1:
                given = _unstacked(given)
            flags = np.any(given.dtypes == np.dtype(bool))
            table = _finite(check_table(given.astype(float) if flags else given))
            if table.isna().all(axis=None):
                raise InputError("It has no values.")
            if given.ndim == 1 or (
                table.shape[1] == 1 and table.columns[0] not in self.prices and not stacked
            ):
                return table.iloc[:, 0].dropna().rename(name)
            return self._by_asset(table, known)

    def _delays(self) -> dict[str, Any]:
        common = 1 if self.delay is None or isinstance(self.delay, Mapping) else self.delay
        delays = dict.fromkeys(self.signals, common)
        own = dict(self.delay) if isinstance(self.delay, Mapping) else {}
        if unknown := own.keys() - delays.keys():
            raise InputError(
                f"delay names {listed(unknown)}, not among the signals ({listed(delays)})."
            )
        return {name: as_delay(name, delay) for name, delay in (delays | own).items()}

    def _spreads(self, given: Any) -> pd.DataFrame:
        if isinstance(given, Real):
            given = dict.fromkeys(self.prices.columns, given)
        if isinstance(given, Mapping | pd.Series):
            if isinstance(given, pd.Series) and isinstance(given.index, pd.DatetimeIndex):
                given = pd.DataFrame(dict.fromkeys(self.prices.columns, given))
            else:
                given = pd.DataFrame([dict(given)], self.prices.index[:1])
        table = _finite(check_table(given), least=0)
        values = table.to_numpy()[table.notna().to_numpy()]
        if values.size and (
            values.max() >= _WIDEST_SPREAD or np.median(values) > _WIDEST_USUAL_SPREAD
        ):
            raise InputError(
                f"They reach {values.max():g}. A spread is a share of the price: write 5 basis "
                "points as 0.0005."
            )
        return table


def _unstacked(given: pd.Series | pd.DataFrame) -> pd.DataFrame:
    """Values indexed by date and asset, in either order, with a column for each asset."""
    if given.ndim == 2 and given.shape[1] > 1:
        raise InputError(
            f"It has several columns ({listed(given.columns, 4)}). Pick one, or pass the frame "
            "itself as signals=, which makes each column a signal."
        )
    values = given.iloc[:, 0] if given.ndim == 2 else given
    dated = [_holds_dates(level) for level in values.index.levels]
    if sorted(dated) != [False, True]:
        raise InputError("Its index must have two levels: one of dates, and one of assets.")
    if values.index.has_duplicates:
        twice = values.index[values.index.duplicated()][0]
        raise InputError(f"It has several values for {listed(twice)}. Keep one.")
    return (values.astype(float) if values.dtype.kind == "b" else values).unstack(
        dated.index(False)
    )


def _holds_dates(level: pd.Index) -> bool:
    try:
        local_times(level)
    except InputError:
        return False
    return True


def _checked_volumes(given: Any) -> pd.DataFrame:
    return _finite(check_table(given), least=0)


def _finite(table: pd.DataFrame, least: float = -np.inf) -> pd.DataFrame:
    values = table.to_numpy()
    if (bad := np.isinf(values) | (values < least)).any():
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"{table.columns[column]} is {values[row, column]:g} on {table.index[row]:%Y-%m-%d}. "
            "Correct it, or leave the cell empty."
        )
    return table
