"""The two portfolios that a plan moves between, under its mandate, and their past risk."""

import datetime as dt
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ratiorl.accounting.holding_periods import HoldingPeriods
from ratiorl.checks import as_weights, check_share
from ratiorl.errors import InputError, listed
from ratiorl.learners.menu.menus import Actions, Sleeves
from ratiorl.market.dates import periods_per_year
from ratiorl.market.history import History
from ratiorl.market.odd_moves import odd_moves
from ratiorl.market.provenance import provenance
from ratiorl.market.splits import refuse_splits_that_matter
from ratiorl.optimise.limits import Limits
from ratiorl.optimise.problem import nearest
from ratiorl.optimise.rulebook import Rulebook
from ratiorl.planner.stocks import StockLikeness
from ratiorl.storable import storable
from ratiorl.terms.context import Context
from ratiorl.terms.mandate import Mandate
from ratiorl.terms.options import PERIODS_A_YEAR

LEAST_PERIODS = 36
LEAST_TURNOVER = 0.1
LEAST_INVESTED = 0.1  # a mandate's caps may leave the rest in cash
ENOUGH_YEARS = 10  # of an asset's prices, however old the others are


class Past(NamedTuple):
    """What the risky portfolio did in the user's prices, a year."""

    premium: float  # its mean growth over cash's
    volatility: float
    running_cost: float
    base_risk: float  # the base's volatility, as a share of its own
    invested: float  # the most of it that was not cash
    dates: tuple[dt.date, dt.date]


@storable
@dataclass(frozen=True)
class Risky:
    """The risky portfolio: the fixed weights `mix`.

    A plan that was saved with no mix holds the blend of the backtester's menu.
    The rest of the wealth is in the *base*: cash, and whatever the mandate's minimums require.
    Both meet the mandate, and so does every mixture of the two.
    """

    mix: dict[str, float] | None
    max_weight: float
    mandate: Mandate = field(default_factory=Mandate)

    def __post_init__(self) -> None:
        check_share("max_weight (--max-weight)", self.max_weight)
        for name in ("max_tracking_error", "max_active", "max_active_sector", "beta"):
            if getattr(self.mandate, name) is not None:
                raise InputError(f"A plan has no benchmark. Take {name} out of its mandate.")
        for name in ("net", "max_names", "min_position"):
            if getattr(self.mandate, name) is not None:
                raise InputError(f"A plan cannot keep to {name}. Take it out of its mandate.")
        if self.mandate.max_turnover is not None and self.mandate.max_turnover < LEAST_TURNOVER:
            raise InputError(
                "A plan may change its whole share at risk within a year. Raise the mandate's "
                f"max_turnover to {LEAST_TURNOVER:g}, or more."
            )

    def context(self, fee_bps: float = 0.0) -> Context:
        """The terms that the whole account keeps to."""
        return Context(fee_bps=fee_bps, mandate=self.mandate, min_exposure=LEAST_INVESTED)

    def settled(self, history: History, context: Context, likeness: StockLikeness) -> "Risky":
        """With the user's mix checked, or else with equal weights in what moves like stocks.

        The plan adds cash for itself, and cannot borrow: a calmer portfolio only limits its choice.
        """
        limits = self._limits(history)
        if self.mix is not None:
            self._check_mix(history.assets, limits)
            return self
        rows, allowed = history.investable.sum(axis=0), history.investable[-1]
        if not allowed.any():
            raise _nothing_priced(history)
        chosen = likeness.most_like_stocks(allowed)
        # The risk is measured from when all are listed, so one young asset would cut that short.
        least = (LEAST_PERIODS + 2) * context.holding_rows(history.dates)
        longest = rows[chosen].max()
        enough = max(min(longest / 2, ENOUGH_YEARS * periods_per_year(history.dates)), least)
        old = allowed & (rows >= min(enough, longest))
        chosen, others = chosen & old, old & ~chosen
        mix = nearest(chosen / chosen.sum(), limits, allowed)
        if (room := 1 - mix.sum()) > 1e-4 and others.any():  # They fill what the caps leave.
            mix = nearest(mix + room * others / others.sum(), limits, allowed)
        weights = zip(history.assets, mix.tolist(), strict=True)
        return replace(self, mix={asset: weight for asset, weight in weights if weight > 0})

    def weights(self, history: History, rows: np.ndarray) -> np.ndarray:
        """Weights [row, base or risky, asset], each row's from the prices up to it."""
        limits, allowed = self._limits(history), history.investable[rows]
        if self.mix is None:
            actions = Actions.of(Sleeves(), Context(max_weight=self.max_weight), history)
            risky = np.array([actions.at(history, row).mean(axis=0) for row in rows.tolist()])
        else:
            mix = as_weights("The mix", self.mix, history.assets)
            risky = mix * allowed  # an asset that cannot be bought leaves cash
        base = np.zeros_like(risky)
        if self.mandate != Mandate():
            risky = np.array(
                [nearest(x, limits, among) for x, among in zip(risky, allowed, strict=True)]
            )
            base = np.array(
                [nearest(x, limits, among) for x, among in zip(base, allowed, strict=True)]
            )
        return np.stack([base, risky], axis=1)

    def today(self, history: History, splits: str | None) -> np.ndarray:
        """Weights [base or risky, asset] on the last date."""
        last = np.array([history.length - 1])
        weights = self.weights(history, last)[0]
        if not weights[1].any():
            raise _nothing_priced(history)
        if splits is None:
            refuse_splits_that_matter(
                history, lambda x: self.weights(x, last).ravel(), "today's weights"
            )
        return weights

    def past(self, history: History, context: Context, splits: str | None) -> Past:
        a_year = periods_per_year(history.dates) / context.holding_rows(history.dates)
        if a_year < 0.75 * PERIODS_A_YEAR[context.rebalance]:
            raise InputError(
                f"The prices come {periods_per_year(history.dates):.3g} times a year, too seldom "
                f"to rebalance {context.rebalance}. Give more frequent prices, or a slower "
                "--rebalance."
            )
        periods = HoldingPeriods.of(history, context)
        _check_length(len(periods.rows) // periods.hop, context)
        weights = self.weights(history, periods.rows)
        # Until the portfolio first exists in full, its history would be partly that of cash.
        invested = weights[:, 1].sum(axis=1)
        begun = int(np.argmax(invested >= invested.max() - 1e-6))
        periods, weights = periods.since(begun), weights[begun:]
        trades = periods.rows + context.lag
        account = np.log1p(context.cash_returns(history.dates[trades[0] :])).cumsum()
        cash = np.exp(account[trades - trades[0] + periods.length] - account[trades - trades[0]])

        def measured(prices: History) -> Past:
            replayed = periods.replay(prices, context, weights)
            usable = replayed.usable
            _check_length(int(usable.sum()) // periods.hop, context)
            growth = ((1 + replayed.earned).prod(axis=2) / cash[:, None])[usable]
            base, risky = np.log(growth).std(axis=0) * np.sqrt(a_year)
            start, end = history.dates[[trades[0], trades[-1] + periods.length]]
            return Past(
                float(growth[:, 1].mean() ** a_year - 1),
                float(risky),
                float(replayed.costs[usable, 1, 1].mean() * a_year),
                float(base / (risky or 1)) * bool(weights[:, 0].any()),
                float(invested.max()),
                (start.date(), end.date()),
            )

        if splits is None:
            refuse_splits_that_matter(
                history, lambda x: np.array(measured(x)[:2]), "the risky portfolio's growth or risk"
            )
        return measured(history)

    def _limits(self, history: History) -> Limits:
        limits = Rulebook.of(self.context(), history.assets, self.max_weight).limits
        return replace(limits, leverage=1.0)  # a plan does not borrow, even where it may

    def _check_mix(self, assets: tuple[str, ...], limits: Limits) -> None:
        if abs((total := sum((self.mix or {}).values())) - 1) > 1e-4:
            raise InputError(
                f"The mix sums to {total:g}. Make it sum to 1, with 30% as 0.3: the plan chooses "
                "the cash."
            )
        mix = as_weights("The mix", self.mix, assets)
        if mix.max() > self.max_weight:
            raise InputError(f"The mix has a weight of {mix.max():g}, which is above --max-weight.")
        if not limits.met_by(mix, np.full(len(mix), True)):
            raise InputError("The mix (--mix) breaks the mandate. Change one of them.")


def _nothing_priced(history: History) -> InputError:
    return InputError(
        "Nothing in the risky portfolio has a recent price on "
        f"{history.dates[-1]:%Y-%m-%d}. Give current prices, or an earlier --end."
    )


def _check_length(count: int, context: Context) -> None:
    if count < LEAST_PERIODS:
        raise InputError(
            f"A plan needs {LEAST_PERIODS} {context.rebalance} periods to measure the risk on, and "
            f"the history gives {count}. Give a longer history."
        )


def damage_notes(history: History) -> list[str]:
    """What was left out of the prices, or changed."""

    def named(events: list[tuple]) -> str:
        return listed((f"{asset} on {date:%Y-%m-%d} ({how})" for date, asset, how in events), 5)

    found = {
        "Spikes left out of the prices": [
            (history.dates[row], history.assets[i], how) for row, i, how in history.spikes
        ],
        "Splits adjusted": list(provenance(history.market.prices).splits_adjusted),
        "Odd moves taken as real": [(x.date, x.asset, x.detail) for x in odd_moves(history.prices)],
        "Moves across missing dates, left out": [
            (history.dates[row], "all assets", f"no rows since {history.dates[row - 1]:%Y-%m-%d}")
            for row in np.flatnonzero(history.spans_hole)
        ],
    }
    return [f"{title}: {named(events)}." for title, events in found.items() if events]
