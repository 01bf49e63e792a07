"""The market as a CAMDP for one asset, learned from every asset's every period.

The state is the asset's signals, the regime and the position held. The portfolio is the
equal-weight market, and the action is a small, hedged tilt toward the asset or away from it. Reward
and cost are that portfolio's gains and losses over the period, and the cost of changing the tilt.
"""

from dataclasses import dataclass

import numpy as np

from ratiorl.errors import InputError
from ratiorl.learners.asset.evidence import AWAY, TOWARD, Evidence, Posterior, Sums
from ratiorl.learners.asset.foresight import Observed, Replay
from ratiorl.learners.asset.signals import AssetSignals, Panel
from ratiorl.market.dates import DAYS_PER_YEAR, periods_per_year
from ratiorl.market.history import History
from ratiorl.stats.ratios import Ratio
from ratiorl.strategies.patience import days_a_row, period_months, unit_cost
from ratiorl.terms.context import Context

TILT = 0.1  # the size of a tilt, as a share of a typical asset's risk
TRUST = (
    0.64  # the share of an edge that is acted on: published effects fade, and so do learned ones
)
# Prior deviations of an effect, in monthly Sharpe ratio for each standard deviation of a signal.
PRIOR_SD, REGIME_SD = 0.02, 0.012
GIVEN_SD = 0.05  # of the market's own signals by asset, all together; each has PRIOR_SD at least
_MOST_INDEPENDENT = 50  # a date's assets are worth half as many observations, up to this many
_BURN_IN_DAYS, _LEAST_DAYS = 182, 300
_CELLS_AT_ONCE, _ASSETS_AT_ONCE = 100_000, 128  # They bound the memory for large tables.
# The transitions that are swept. Signals' dynamics need far fewer samples than their edges do.
_REPLAY_YEARS, _REPLAY_PERIODS, _SAMPLES_A_SIGNAL = 10, 48, 400


@dataclass(frozen=True)
class Calendar:
    """Overlapping holding periods of `hop` × `stride` rows, decided on every `stride`th row."""

    stride: int
    hop: int
    lag: int
    months: float
    days_a_row: float

    @classmethod
    def of(cls, history: History, context: Context, least_months: float = 0.0) -> "Calendar":
        if history.days[-1] - history.days[0] < _LEAST_DAYS:
            raise InputError(
                f"The history to {history.dates[-1]:%Y-%m-%d} ({history.length} rows) is too short "
                "to learn from: it needs a year or so. Give earlier prices, a longer warm-up or a "
                "later start."
            )
        a_month = periods_per_year(history.dates) / 12
        months = max(period_months(history, context), least_months)
        # Four starts a month carry nearly all that every row would.
        stride = max(1, min(int(a_month / 4), round(months * a_month)))
        hop = max(1, round(months * a_month / stride))
        return cls(stride, hop, context.lag, months, days_a_row(history))

    def signals(self, history: History) -> AssetSignals:
        given = tuple(filter(history.is_by_asset, history.signal_names))
        wait, season = round(self.days_a_row * (self.lag + 0.5)), max(self.months, 1)
        return AssetSignals(wait, season * DAYS_PER_YEAR / 12, self.days_a_row < 10, given)

    def rows(self, history: History) -> np.ndarray:
        """The decision rows whose periods have ended."""
        first = int(history.days.searchsorted(history.days[0] + _BURN_IN_DAYS))
        return np.arange(first, history.length - self.lag - self.hop * self.stride, self.stride)

    def sums(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """[period, ...]: a table by row, summed over each period. The rows are `stride` apart."""
        blocks = len(rows) + self.hop - 1
        held = values[rows[0] + self.lag + 1 :][: blocks * self.stride]
        totals = held.reshape(blocks, self.stride, *held.shape[1:]).sum(axis=1)
        return sum(totals[k : k + len(rows)] for k in range(self.hop))  # type: ignore[return-value]

    def blocks(self, periods: int) -> np.ndarray:
        """Each period's block. Blocks are long enough to be nearly independent of each other."""
        length = round(3 / self.months) if self.months < 3 else 2
        return np.arange(periods) // (self.hop * length)

    def replayed(self, counts: np.ndarray, samples: int) -> np.ndarray:
        """Evenly spaced periods of the last years, with about that many samples and a next."""
        last = len(counts) - 1 - self.hop
        span = min(round(_REPLAY_YEARS * 12 * self.hop / self.months), last + 1)
        wanted = max(samples / max(counts[last + 1 - span :].mean(), 1), _REPLAY_PERIODS)
        return np.arange(last, last - span, -max(round(span / wanted), 1))[::-1]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What tilting did in every period of the whole table. A fit reads those that it has seen."""

    sums: Sums
    move_squares: np.ndarray  # [period]: of what the tilt earned, before gains are told from losses
    edge_squares: np.ndarray  # [period, 2, 2]: of what it added to reward and to cost

    def posterior(
        self, codes: np.ndarray, worth: np.ndarray, blocks: np.ndarray, prior_sd: np.ndarray
    ) -> Posterior | None:
        """The periods that have `codes`, with a prior of no effect. None if they had no cost."""
        periods, sums = len(codes), self.sums.first(len(codes))
        reward, cost = sums.totals.sum(axis=0)
        if not cost > 0:
            return None
        # What a tilt adds to reward − ρ·cost for each unit that it adds to the Sharpe ratio.
        price, moves = np.array([1, -reward / cost]), self.move_squares[:periods].sum()
        squares = price @ self.edge_squares[:periods].sum(axis=0) @ price
        unit = float(np.sqrt(squares / moves)) if squares > 0 and moves > 1e-12 else 1.0
        return Posterior(Evidence(sums, codes, worth, blocks, unit), 0 * prior_sd, prior_sd)


class Experience:
    """Every period of the whole table, made once for all refits.

    assets, market: the outcomes of tilting to an asset, and to the market that hedges it.
    scores: [signal, period, asset].
    seen: [period, asset], the samples.
    gains_and_losses: [period, 2], of the portfolio with either tilt.
    """

    def __init__(
        self, history: History, context: Context, calendar: Calendar, ratio: Ratio
    ) -> None:
        panel, rows = Panel.of(history, context), calendar.rows(history)
        self.history, self.context, self.calendar, self.panel = history, context, calendar, panel
        # Each row counts alike whatever the market's volatility, and a period's mean is monthly.
        scale = np.sqrt(calendar.hop * calendar.stride * calendar.months)
        risk = panel.typical_volatility[:, None]
        weight = np.divide(1 / (TILT * scale), risk, out=np.zeros_like(risk), where=risk > 0)
        market = (panel.market - context.omega_hurdle(history))[:, None]

        def tilting(features: np.ndarray, moves: np.ndarray, seen: np.ndarray) -> Outcomes:
            reward, cost = np.empty((2, 2, *seen.shape), np.float32)
            for action, sign in ((TOWARD, 1), (AWAY, -1)):
                for first in range(0, moves.shape[1], _ASSETS_AT_ONCE):
                    some = slice(first, first + _ASSETS_AT_ONCE)
                    excess = market + sign * TILT * risk * moves[:, some]
                    reward[action, :, some] = calendar.sums(ratio.reward(excess) * weight, rows)
                    cost[action, :, some] = calendar.sums(ratio.cost(excess) * weight, rows)
            edges = np.array([x[TOWARD] - x[AWAY] for x in (reward, cost)], float) * seen / 2
            return Outcomes(
                Sums.of(features, reward, cost, seen),
                ((calendar.sums(moves, rows) * seen / scale) ** 2).sum(axis=1),
                np.einsum("apn,bpn->pab", edges, edges),
            )

        self.rows, self.signals = rows, calendar.signals(history)
        shape = (len(self.signals.names), len(rows), len(history.assets))
        self.scores, at_once = np.empty(shape, np.float32), max(1, _CELLS_AT_ONCE // shape[2])
        for first in range(0, len(rows), at_once):
            part = slice(first, first + at_once)
            self.scores[:, part] = self.signals.scores(history, panel, rows[part]).swapaxes(0, 1)
        whole = ~calendar.sums(history.spans_hole, rows).astype(bool)
        self.seen = panel.scored[rows] & whole[:, None]
        self.assets = tilting(self.scores, np.diff(panel.moves, axis=0), self.seen)
        ones = np.ones((1, len(rows), 1), np.float32)
        self.market = tilting(ones, panel.common[:, None], self.seen.any(axis=1, keepdims=True))
        # The tilt's own risk keeps both above zero, even against an equal-weight benchmark.
        size = np.hypot(market, TILT * risk)
        both = np.hstack([size + market, size - market]) * weight / 2
        self.gains_and_losses = calendar.sums(both, rows)

    def posteriors(
        self, codes: np.ndarray, is_given: np.ndarray
    ) -> tuple[Posterior | None, Posterior | None]:
        """On tilting to an asset, and to the market, from the periods that have `codes`."""
        calendar, periods = self.calendar, len(codes)
        # The market's own signals share one regime's worth of prior, however many they are.
        by_code = REGIME_SD / np.sqrt(np.where(is_given, is_given.sum(), 1))[1:]
        by_signal = np.r_[PRIOR_SD, by_code][:, None].repeat(len(self.scores), axis=1)
        if given := len(self.signals.given):
            by_signal[0, -given:] = max(GIVEN_SD / np.sqrt(given), PRIOR_SD)
        sizes, months = self.assets.sums.counts[:periods].clip(1), calendar.months / calendar.hop
        worth = months * sizes.clip(max=_MOST_INDEPENDENT) / (2 * sizes)
        variance = max(self.market.move_squares[:periods].mean() * calendar.months, 0.1)
        alone, blocks = np.full(periods, months / variance), calendar.blocks(periods)
        return (
            self.assets.posterior(codes, worth, blocks, by_signal),
            self.market.posterior(codes, alone, blocks, np.r_[1, by_code][:, None]),
        )

    def replay(self, codes: np.ndarray, weights: np.ndarray, samples: int = 0) -> Replay | None:
        """Recent transitions among the periods that have `codes`, with edges from `weights`."""
        calendar, known = self.calendar, len(codes)
        if known <= calendar.hop:
            return None
        samples = samples or _SAMPLES_A_SIGNAL * weights.shape[1]
        periods = calendar.replayed(self.assets.sums.counts[:known], samples)
        pairs = self.seen[periods] & self.seen[periods + calendar.hop]
        if not pairs.any():
            return None
        a_period = np.sqrt(calendar.hop * calendar.stride * calendar.months)

        def observed(periods: np.ndarray) -> Observed:
            rows, seen = self.rows[periods], self.seen[periods]
            # A view of the whole market moves no weight, so only a beta above the mean counts.
            beta = self.panel.beta[rows].astype(float)
            beta -= _mean_among(beta, seen)
            scores = np.vstack([self.scores[:, periods][:, pairs], beta[pairs]])
            effects = (TRUST * codes[periods] @ weights).T.repeat(pairs.sum(axis=1), axis=1)
            risk = _mean_among(self.panel.volatility[rows], seen) + 1e-12
            costs = trading_costs(self.history, self.context, rows) / risk
            return Observed(scores, effects, costs[pairs] / a_period)

        gain, loss = self.gains_and_losses[:known].mean(axis=0)
        now, then = observed(periods), observed(periods + calendar.hop)
        return Replay(now, then, gain, loss, calendar.months)


def trading_costs(history: History, context: Context, rows: np.ndarray) -> np.ndarray:
    """[row, asset]: the fee, spread and impact on a unit traded."""
    costs = context.costs(history)
    spreads, illiquidity = (
        x[rows.clip(max=len(x) - 1)] for x in (costs.half_spreads, costs.illiquidity)
    )
    assets = history.investable[rows].sum(axis=1, keepdims=True).clip(1)
    return unit_cost(costs.fees + spreads, costs.impact * illiquidity, context, assets)


def _mean_among(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return (values * seen).sum(axis=1, keepdims=True, dtype=float) / seen.sum(axis=1)[:, None].clip(
        1
    )
