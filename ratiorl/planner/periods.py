"""History as a table of holding periods: a regime, what the portfolios made, and the fees."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np

from ratiorl.accounting.holding_periods import HoldingPeriods
from ratiorl.errors import InputError
from ratiorl.market.dates import periods_per_year
from ratiorl.market.history import History
from ratiorl.market.regimes import Cuts, Regimes, label
from ratiorl.planner.risky import SHARES, Risky, between
from ratiorl.storable import storable
from ratiorl.terms.context import Context

LEAST_FITTED, LEAST_LATER = 24, 12  # periods


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Periods:
    """Past periods overlap: period i + `hop` starts where period i ends."""

    regime: np.ndarray  # when the decision is made
    following: np.ndarray  # the regime at the next decision
    relative: np.ndarray  # the risky portfolio's growth over cash's, before fees
    base: np.ndarray  # the same for the base: 1, unless a mandate has minimums
    cash: np.ndarray  # cash's growth
    fees: np.ndarray  # [period, share held, share chosen], as a share of wealth
    base_exposure: float  # the part of the risky portfolio's premium that the base is given
    hop: int
    years: float  # of one period
    dates: tuple[dt.date, dt.date]  # of the history that they come from

    def premium(self) -> float:
        """By how much a year the risky portfolio's mean growth beat cash's."""
        return float(self.relative.mean() ** (1 / self.years) - 1)

    def volatility(self) -> float:
        return float(np.log(self.relative).std() / np.sqrt(self.years))

    def cash_rate(self) -> float:
        return float(np.expm1(np.log(self.cash).mean() / self.years))

    def earning(self, premium: float, chance: np.ndarray | None = None) -> "Periods":
        """The same ups and downs, scaled so that their mean is `premium` a year.

        Given each period's `chance` within its regime, every regime gets that mean.
        """

        def scaled(growth: np.ndarray, mean: float) -> np.ndarray:
            if chance is None:
                return growth * mean / growth.mean()
            return growth * mean / np.bincount(self.regime, chance * growth)[self.regime]

        mean = (1 + premium) ** self.years
        base = scaled(self.base, 1 + self.base_exposure * (mean - 1))
        return replace(
            self,
            relative=scaled(self.relative, mean),
            base=base if self.base_exposure else self.base,
        )

    def paying(self, rate: float) -> "Periods":
        """The same periods with cash at a fixed rate a year."""
        return replace(self, cash=np.full(len(self.cash), (1 + rate) ** self.years))

    def deflated(self, inflation: float) -> "Periods":
        return replace(self, cash=self.cash / (1 + inflation) ** self.years)

    def growth(self, shares: np.ndarray) -> np.ndarray:
        """Growth over cash's [period, share], with the share left to drift for the period."""
        return between(self.base[:, None], self.relative[:, None], shares)


@dataclass(frozen=True, eq=False)
class PastWeights:
    """What the two portfolios held in each past period."""

    periods: HoldingPeriods
    weights: np.ndarray  # [period, base or risky, asset]

    @classmethod
    def of(cls, history: History, context: Context, risky: Risky) -> "PastWeights":
        periods = HoldingPeriods.of(history, context)
        if len(periods.rows) < (LEAST_FITTED + LEAST_LATER) * periods.hop:
            raise _too_short(context, f"{len(periods.rows) // periods.hop} in all")
        weights = risky.weights(history, periods.rows)
        # Until the portfolio first exists in full, its history would be partly that of cash.
        invested = weights[:, 1].sum(axis=1)
        begun = int(np.argmax(invested >= invested.max() - 1e-6))
        return cls(periods.since(begun), weights[begun:])

    def split(
        self, history: History, context: Context, regimes: Regimes, holdout: float
    ) -> tuple[Periods, Periods, Cuts]:
        """The periods to fit on, the later ones to replay, and regime cuts from the first alone."""
        rows, hop, length = self.periods.rows, self.periods.hop, self.periods.length
        menu = between(self.weights[:, :1], self.weights[:, 1:], SHARES[:, None])
        replayed = self.periods.replay(history, context, menu)
        first_later = round(len(rows) * (1 - holdout))
        # The last fitted periods would overlap the replay.
        fitted = np.flatnonzero(replayed.usable[: max(first_later - hop + 1, 0)])
        later = np.arange(first_later, len(rows))
        if len(fitted) < LEAST_FITTED * hop or len(later) < LEAST_LATER * hop:
            counts = f"{len(fitted) // hop} to fit on and {len(later) // hop} to replay"
            raise _too_short(context, counts)

        trades = rows + context.lag
        account = np.log1p(context.cash_returns(history.dates[trades[0] :])).cumsum()
        cash = np.exp(account[trades - trades[0] + length] - account[trades - trades[0]])
        growth = (1 + replayed.earned).prod(axis=2) / cash[:, None]
        signals = regimes.values(history, rows)
        cuts = regimes.cuts(signals[fitted])
        following = label(regimes.values(history, rows + length), cuts)
        in_base, in_risky = self.weights[fitted].sum(axis=2).mean(axis=0)
        base = growth[:, 0] if self.weights[:, 0].any() else np.ones(len(rows))
        columns = label(signals, cuts), following, growth[:, -1], base, cash, replayed.costs
        years, exposure = length / periods_per_year(history.dates), in_base / (in_risky or 1)

        def part(index: np.ndarray) -> Periods:
            start, end = history.dates[[trades[index[0]], trades[index[-1]] + length]]
            facts = float(exposure), hop, years, (start.date(), end.date())
            return Periods(*(column[index] for column in columns), *facts)  # type: ignore[call-arg]

        return part(fitted), part(later), cuts


def _too_short(context: Context, counts: str) -> InputError:
    return InputError(
        f"A plan needs {LEAST_FITTED} {context.rebalance} periods to fit on and {LEAST_LATER} to "
        f"replay, and the history gives {counts}. Give a longer history, or change --holdout."
    )
