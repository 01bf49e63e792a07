"""Today's risk of some weights: its size, its sources, and what crises and shocks would cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from ratiorl.account.broker import BrokerAccount, Request
from ratiorl.account.statement import QUANTITY, Holdings
from ratiorl.checks import as_weights, check_number
from ratiorl.errors import InputError, listed, printable
from ratiorl.market.data import Market
from ratiorl.market.history import History
from ratiorl.market.spacing import check_one_frequency
from ratiorl.optimise.risk_model import Exposure, RiskModel, risk_rows
from ratiorl.stats.metrics import cvar
from ratiorl.stats.performance import crisis_returns
from ratiorl.strategies.protocol import one_thread
from ratiorl.strategies.views import standard_scores
from ratiorl.terms.context import Context
from ratiorl.terms.mandate import as_sectors, sectors_of
from ratiorl.terms.options import MAX_LEVERAGE

CASH, NO_SECTOR, BENCHMARK = "(cash)", "(no sector)", "benchmark"
HEADINGS = {
    "volatility": "Volatility",
    "tracking_error": "Tracking error",
    "beta": "Beta",
    "cvar": "CVaR 95%",
}
_LEAST_ROWS = 20  # With fewer, the worst 5% is not even one row.
_TAIL_DAYS, _TAIL_ROWS = 4 * 365, 120
_LEAST_FOR_STYLES = 10
_MOST_SHOWN = 15
_DUST = 1e-9


def risk(
    weights: Any,
    market: pd.DataFrame | Market,
    benchmark: Any = None,
    shocks: Mapping[str, float] | None = None,
    *,
    sectors: Any = None,
    cash: float | None = None,
) -> "Risk":
    """The risk of some weights, or of an account, over the coming month, as of the last prices.

    The result has `volatility`, `tracking_error`, `beta` and `cvar`; the tables `by_asset`,
    `by_sector`, `by_factor` and `crises`; and `shock_return`, with `shocked` by asset.

    weights: Shares of wealth by asset, with shorts negative. Cash is 1 minus their sum. Or an
        account: what `rr.read_holdings` gives, or with `cash` any quantities by symbol.
    market: Prices, or an `rr.Market`.
    benchmark: An asset, a mix, a series of prices, or an index's `rr.Weights`.
    shocks: Sudden returns, such as {"SPY": -0.2}, of assets, sectors or "benchmark". The other
        assets move as the risk model expects, given those.
    sectors: Each asset's sector: a dict, a Series, or a file with the columns asset and sector.
    cash: The account's whole cash, as for `rr.orders`.

    Example:
    >>> weights = {"AAPL": 0.4, "KO": 0.3, "XOM": 0.3}
    >>> found = rr.risk(weights, rr.sample_prices(), benchmark="MSFT", shocks={"MSFT": -0.2})
    >>> found.by_asset.volatility.idxmax()
    'AAPL'
    """
    history = History.of(market)
    check_one_frequency(history)
    if cash is not None or getattr(weights, "name", None) == QUANTITY:
        held, notes = _account_weights(weights, history, cash)
    else:
        held, notes = plain_weights("weights", weights, history.assets), []
    if (unpriced := (held != 0) & ~history.alive[-1]).any():
        raise InputError(
            f"{listed(np.array(history.assets)[unpriced])} has a weight, and no price on or near "
            f"{history.dates[-1]:%Y-%m-%d}. Add its prices, or leave it out."
        )
    with one_thread():
        found = Risk.of(held, history, Context(benchmark=benchmark), shocks, sectors)
    return replace(found, account_notes=tuple(notes)) if notes else found


def plain_weights(what: str, weights: Any, assets: tuple[str, ...]) -> np.ndarray:
    """Weights that no terms limit, unless they look like percentages or money."""
    values = as_weights(what, weights, assets, shorts=True, leverage=np.inf)
    if (gross := np.abs(values).sum()) > MAX_LEVERAGE:
        raise InputError(f"{what} sums to {gross:g}. Give shares of wealth: write 25% as 0.25.")
    return values


def _account_weights(
    holdings: Holdings, history: History, cash: float | None
) -> tuple[np.ndarray, list[str]]:
    """With notes. Nothing is traded, so doubtful prices only get a note."""
    account = BrokerAccount.of(history, holdings, cash, Request(confirm_prices=True))
    repeated = "Confirmed by you: The prices end on"  # Another note says that they are stale.
    notes = [x.removeprefix("Confirmed by you: ") for x in account.notes if repeated not in x]
    return plain_weights("The account", account.weights, history.assets), notes


@dataclass(frozen=True, eq=False, repr=False)
class Risk:
    """What `rr.risk` gives. Volatility, tracking error and their parts are yearly."""

    weights: np.ndarray
    model: RiskModel
    context: Context
    benchmark: Exposure | None
    sectors: np.ndarray | None
    shocks: Mapping[str, float] = field(default_factory=dict)
    bets: np.ndarray | None = None
    account_notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        weights: np.ndarray,
        history: History,
        context: Context,
        shocks: Any = None,
        sectors: Any = None,
        bets: np.ndarray | None = None,
    ) -> "Risk":
        """`bets` are those of the strategy that chose the weights, if they are known."""
        shocks = _checked_shocks(shocks)
        # What is held has risk even if no strategy may buy it.
        needed = (np.abs(weights) > _DUST) | np.isin(history.assets, list(shocks))
        model = RiskModel.of(history.including(needed)) if history.length > _LEAST_ROWS else None
        if model is None:
            raise InputError(
                f"Risk is measured on at least {_LEAST_ROWS} returns of prices that move."
            )
        benchmark = None if context.benchmark is None else model.benchmark(context)
        labels = _labels(sectors, history.assets)
        found = cls(weights, model, context, benchmark, labels, shocks, bets)
        for name in shocks:
            found._shocked_exposure(name)
        return found

    @property
    def date(self) -> pd.Timestamp:
        return self.model.history.dates[-1]

    @cached_property
    def volatility(self) -> float:
        """Over the coming month."""
        return self.model.coming_volatility(self.weights)

    @cached_property
    def _with_bets(self) -> "Risk":
        """On the model that has the bets as factors. Only tracking error is taken from it."""
        model, bets = self.model, self.bets
        # Without any, tracking error would be understated by up to a third.
        if bets is None or not bets.any():
            styles = (scores * model.volatilities for scores in _styles(model).values())
            bets = np.array([self.weights - model.benchmark(self.context).weights, *styles])
        model = model.along(bets)
        return replace(self, model=model, benchmark=model.benchmark(self.context))

    @cached_property
    def _gap(self) -> np.ndarray:
        return self._own - self._coordinates(self.model.benchmark(self.context))

    @property
    def tracking_error(self) -> float | None:
        """None with no benchmark."""
        return self.benchmark and float(np.linalg.norm(self._with_bets._gap))

    @property
    def beta(self) -> float | None:
        """To the benchmark. None without one."""
        return self.benchmark and float(self.model.betas(self.benchmark) @ self.weights)

    def other_forecast(self) -> list[str]:
        """A sentence on `rr.risk`'s tracking error, if the strategy's bets make this one differ."""
        if self.bets is None or self.benchmark is None:
            return []
        ours, plain = (f"{x.tracking_error:.2%}" for x in (self, replace(self, bets=None)))
        if ours == plain:
            return []
        return [
            f"The tracking error of {ours} is the forecast that the limit applies to, which knows "
            f"the strategy's bets. From the weights alone, ratiorl risk (rr.risk) gives {plain}."
        ]

    @cached_property
    def cvar(self) -> float:
        """The mean loss on the worst 5% of rows: these weights' past, at today's volatility."""
        history = self.model.history
        past = history.returns[-history.rows_in(_TAIL_DAYS, _TAIL_ROWS) :] @ self.weights
        if not (past := past[(past != 0).argmax() :]).std():
            return 0.0
        tail = cvar((past - past.mean()) / past.std())
        return float(tail * self.volatility / np.sqrt(self.model.rows_a_year))

    def summary(self) -> pd.Series:
        """The headline figures that it has."""
        return pd.Series({name: getattr(self, name) for name in HEADINGS}, dtype=float).dropna()

    def _exposure(self, weights: np.ndarray) -> Exposure:
        return Exposure(weights @ self.model.loadings, weights, 0.0)

    def _coordinates(self, exposure: Exposure) -> np.ndarray:
        """A vector whose product with another's is their covariance: on the factors, then on each
        asset's specific risk, then on what only the benchmark has."""
        own = np.sqrt(self.model.specific) * exposure.weights
        return np.r_[exposure.factors, own, np.sqrt(exposure.residual)]

    def _of_weights(self, weights: np.ndarray) -> np.ndarray:
        return self._coordinates(self._exposure(weights))

    @cached_property
    def _own(self) -> np.ndarray:
        return self._of_weights(self.weights)

    def _covariances(self, coordinates: np.ndarray) -> np.ndarray:
        """Each asset's, with whatever has these coordinates."""
        factors, own = np.split(coordinates[:-1], self.model.loadings.shape[1:])
        return self.model.loadings @ factors + np.sqrt(self.model.specific) * own

    @cached_property
    def _parts(self) -> dict[str, np.ndarray]:
        """By asset and then cash: Euler's contributions, which add up to the whole."""
        weights, history = np.append(self.weights, 1 - self.weights.sum()), self.model.history
        marginal = np.append(self._covariances(self._own), 0) * _per_length(self._own) ** 2
        parts = {"weight": weights, "volatility": self.volatility * weights * marginal}
        if self.benchmark is not None:
            mix = self.context.benchmark.weights_on(history)
            gap, covariances = self._with_bets._gap, self._with_bets._covariances
            with_index = (self._with_bets._own - gap) @ gap
            marginal = (np.r_[covariances(gap), 0] - with_index) * _per_length(gap)
            seen, unseen = (np.r_[mix * x, 0] for x in (self.model.moving, ~self.model.moving))
            if mix.any():
                parts["active_weight"] = weights - seen - unseen
            # Members that the model lacks, such as new listings, share what the others leave.
            left = seen @ marginal * unseen / (unseen.sum() or 1)
            parts["tracking_error"] = (weights - seen) * marginal + left
        return parts

    @property
    def by_asset(self) -> pd.DataFrame:
        """Each asset's weight, and its part of the volatility and the tracking error."""
        return _largest_first(self._parts, "asset", [*self.model.history.assets, CASH])

    @property
    def by_sector(self) -> pd.DataFrame | None:
        """The same by sector. None if no sectors were given."""
        if self.sectors is None:
            return None
        names, sector = np.unique(np.append(self.sectors, CASH), return_inverse=True)
        sums = {column: np.bincount(sector, x) for column, x in self._parts.items()}
        return _largest_first(sums, "sector", names.tolist())

    @cached_property
    def by_factor(self) -> pd.DataFrame:
        """The parts that the market, sectors and styles explain, each after those before it."""
        parts = {
            "volatility": self._explained(self.volatility * _per_length(self._own) * self._own)
        }
        if self.benchmark is not None:
            parts["tracking_error"] = self._with_bets._explained(self._with_bets._gap)
        return pd.DataFrame(parts).rename_axis("factor")

    def _explained(self, whole: np.ndarray) -> pd.Series:
        """Each factor's part of the length of these coordinates."""
        left, spanned, parts = whole, list[np.ndarray](), {}
        for name, portfolios in self._factors().items():
            basis = np.column_stack(spanned := spanned + portfolios)
            rest = whole - basis @ np.linalg.lstsq(basis, whole, rcond=1e-8)[0]
            parts[name], left = left @ left - rest @ rest, rest
        if self.model.specific.any():
            common, own = np.split(left, self.model.loadings.shape[1:])
            parts |= {"other factors": common @ common, "specific": own @ own}
        else:
            parts["the rest"] = left @ left
        return pd.Series(parts) * _per_length(whole)

    def _factors(self) -> dict[str, list[np.ndarray]]:
        """Portfolios that stand for each factor. The market is all assets, in equal parts."""
        model = self.model
        equal = self._of_weights(1.0 * model.moving)
        factors = {"market": [equal]}
        if self.benchmark is not None:  # In an index by capitalisation, the second is mostly size.
            factors = {BENCHMARK: [self._coordinates(self.benchmark)], "equal weight": [equal]}
        if self.sectors is not None:
            names = np.unique(self.sectors[model.moving])
            factors["sectors"] = [
                self._of_weights(model.moving * (self.sectors == x)) for x in names
            ]
        return factors | {name: [self._of_weights(x)] for name, x in _styles(model).items()}

    @cached_property
    def crises(self) -> pd.DataFrame:
        """The return of these weights, bought at each crisis's peak and held to its trough.

        An asset with no price then follows the others' mean, by today's beta to it. `estimated` is
        the share of the positions for which that was done.
        """
        history = self.model.history
        growth = history.cached(_crisis_returns)
        growth = growth[growth.index.get_level_values("end") <= self.date]
        rows, size = {}, np.abs(self.weights)
        for (crisis, start, end), moves in zip(growth.index, growth.to_numpy(), strict=True):
            first, last = history.dates.get_indexer([start, end])
            known = history.alive[first] & history.alive[last] & ~history.frozen[first]
            if not (peers := known & self.model.moving).any():
                continue
            market = self._of_weights(peers / peers.sum())
            betas = self._covariances(market) * _per_length(market) ** 2
            moves = np.where(known, moves, (1 + moves[peers].mean()) ** betas - 1)
            rows[crisis] = {"start": start, "end": end, "portfolio": self.weights @ moves}
            if self.benchmark is not None:
                rows[crisis][BENCHMARK] = self._benchmark_return(first, last, moves)
            rows[crisis]["estimated"] = size[~known].sum() / max(size.sum(), _DUST)
        returns = ["portfolio", BENCHMARK] if self.benchmark else ["portfolio"]
        columns = ["start", "end", *returns, "estimated"]
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="crisis"), columns)

    def _benchmark_return(self, first: int, last: int, moves: np.ndarray) -> float:
        """Of today's weights if it has any, so that like is set beside like."""
        history = self.model.history
        if (mix := self.context.benchmark.weights_on(history)).any():
            return float(mix @ moves)
        try:
            returns = self.context.benchmark_returns(history.until(last), first)
        except InputError:  # Its prices do not reach back so far.
            return np.nan
        return float(np.prod(1 + returns) - 1)

    def _shocked_exposure(self, name: str) -> Exposure:
        model, assets = self.model, np.array(self.model.history.assets)
        named = assets == name
        if not named.any() and self.benchmark and name in (BENCHMARK, self.context.benchmark.name):
            return self.benchmark
        if not named.any() and self.sectors is not None:
            named = self.sectors == name
        if not named.any():
            raise InputError(
                f"shocks names {name}, which is not a sector, the benchmark or one of the assets "
                f"({listed(assets)}). Add its prices, or give them as the benchmark."
            )
        if not (named := named & model.moving).any():
            raise InputError(f"{name} has no recent prices that move, to pass its shock on by.")
        return self._exposure(named / named.sum())

    @cached_property
    def shocked(self) -> pd.DataFrame | None:
        """By asset: its expected `move`, given the shocks, and that times its weight."""
        if not self.shocks:
            return None
        shocked = np.array([self._coordinates(self._shocked_exposure(x)) for x in self.shocks])
        # The likeliest outcome in which the shocks happen is the shortest vector that has them.
        likeliest = np.linalg.lstsq(shocked, np.array([*self.shocks.values()]), rcond=1e-5)[0]
        assets = pd.Index(self.model.history.assets, name="asset")
        moves = pd.Series(np.maximum(self._covariances(likeliest), -1), assets)
        moves.update(pd.Series(self.shocks))
        table = pd.DataFrame({"weight": self.weights, "move": moves, "part": self.weights * moves})
        return table[self.model.moving].sort_values("part", kind="stable")

    @property
    def shock_return(self) -> float | None:
        """What the weights would earn under the shocks; negative for a loss."""
        return None if self.shocked is None else float(self.shocked.part.sum())

    @property
    def notes(self) -> list[str]:
        """How an account was valued, and where the estimate has little to go on."""
        history, held = self.model.history, np.abs(self.weights) > _DUST
        young = self.model.moving & (history.age < min(risk_rows(history), history.rows_in(180)))
        cases = {
            "has no recent prices that move, so it counts as riskless": ~self.model.moving,
            "has under six months of prices, so its risk may be understated": young,
            "has a price that has stood still, so its risk is understated": history.frozen[-1],
        }
        assets = np.array(history.assets)
        doubts = (
            f"{listed(assets[held & x])} {how}." for how, x in cases.items() if (held & x).any()
        )
        return [*self.account_notes, *doubts]

    def lines(self) -> list[str]:
        days = 365 / self.model.rows_a_year
        row = "days" if days < 4 else "weeks" if days < 10 else "months" if days < 40 else "rows"
        lines = [
            f"As of {self.date:%Y-%m-%d}, the forecast volatility is {self.volatility:.1%} a year.",
            f"The mean loss on the worst 5% of {row} (CVaR) is {self.cvar:.2%}.",
        ]
        if self.benchmark is not None:
            lines.append(
                f"Against {self.context.benchmark.name}, the tracking error is "
                f"{self.tracking_error:.2%} a year and beta is {self.beta:.2f}."
            )
            lines += self.other_forecast()
        if self.shocks:
            shocks = " and ".join(
                f"{'the benchmark' if name == BENCHMARK else name} moves {x:+.1%}"
                for name, x in self.shocks.items()
            )
            lines.append(f"If {shocks}, expect {self.shock_return:+.1%}.")
        return lines

    def text_tables(self) -> list[pd.DataFrame]:
        """The tables as people read them, with the smaller positions added up."""
        assets = self.by_asset
        if self.shocked is not None:
            assets = assets.assign(under_shocks=self.shocked.part).fillna(0)
        if len(rest := assets.iloc[_MOST_SHOWN:]) > 1:
            others = rest.sum().to_frame(f"{len(rest):,} others").T
            assets = pd.concat([assets.iloc[:_MOST_SHOWN], others]).rename_axis("asset")
        tables = [assets, self.by_sector, self.by_factor, self.crises]
        return [_as_text(table) for table in tables if table is not None and len(table)]

    def __repr__(self) -> str:
        tables = (f"\n{x.reset_index().to_string(index=False)}" for x in self.text_tables())
        return printable("\n".join([*self.lines(), *self.notes, *tables]))

    def _repr_html_(self) -> str:
        words = "".join(f"<p>{escape(line)}</p>" for line in [" ".join(self.lines()), *self.notes])
        return words + "".join(table.to_html() for table in self.text_tables())


def figure(measure: str, value: float) -> str:
    """One of `HEADINGS`, as people read it."""
    return format(value, "z.2f" if measure == "beta" else "z.2%")


def _styles(model: RiskModel) -> dict[str, np.ndarray]:
    """Each asset's standard score on the styles that prices alone show."""
    if np.count_nonzero(model.moving) < _LEAST_FOR_STYLES:
        return {}
    growth, month = (
        1 + model.history.returns[-model.history.rows_in(365) :],
        model.history.rows_in(30),
    )
    styles = {
        "momentum": growth[:-month].prod(axis=0),
        "last month": growth[-month:].prod(axis=0),
        "volatility": model.volatilities,
    }
    return {name: standard_scores(np.where(model.moving, x, np.nan)) for name, x in styles.items()}


def _per_length(vector: np.ndarray) -> float:
    length = float(np.linalg.norm(vector))
    return 1 / length if length > 1e-12 else 0.0


def _largest_first(parts: dict[str, np.ndarray], kind: str, names: list[str]) -> pd.DataFrame:
    values = np.column_stack(list(parts.values()))
    order = np.argsort(-np.abs(values[:, -1]), kind="stable")
    order = order[np.abs(values[order]).max(axis=1) > _DUST]
    return pd.DataFrame(values[order], pd.Index([names[i] for i in order], name=kind), list(parts))


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    def written(value: Any) -> str:
        if isinstance(value, pd.Timestamp):
            return f"{value:%Y-%m-%d}"
        return "n/a" if np.isnan(value) else f"{value:z.2%}"

    return table.map(written).rename(columns=lambda name: name.replace("_", " "))


def _crisis_returns(history: History) -> pd.DataFrame:
    wealth = np.cumprod(1 + history.booked_returns, axis=0)
    return crisis_returns(pd.DataFrame(wealth, history.dates, copy=False))


def _checked_shocks(shocks: Any) -> dict[str, float]:
    if shocks is None:
        return {}
    if not hasattr(shocks, "items"):
        raise InputError('shocks must be returns by name, such as {"SPY": -0.2}.')
    for name, move in shocks.items():
        check_number(f"The shock to {name}", move, -1, 3, "Write a fall of 20% as -0.2.")
    return {str(name): float(move) for name, move in shocks.items()}


def _labels(sectors: Any, assets: tuple[str, ...]) -> np.ndarray | None:
    """Each asset's sector. The map may cover other assets too."""
    if not (given := as_sectors(sectors)):
        return None
    if not (known := sectors_of(given, assets)):
        raise InputError(f"sectors gives none of the assets ({listed(assets)}) a sector's name.")
    return np.array([known.get(asset, NO_SECTOR) for asset in assets])
