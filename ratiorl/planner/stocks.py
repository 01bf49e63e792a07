"""Which of the user's assets are stocks, and so what their mix would have been in world history.

Prices do not say what an asset is, and gold swings as widely as stocks. So each asset is compared
with the sample's US stocks, in equal weights, over the months that both have.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ratiorl.market.dates import periods_per_year
from ratiorl.market.history import History
from ratiorl.market.sample import sample_prices
from ratiorl.planner.model import mix_volatility, stand_in

LEAST_MONTHS = 24  # in common with the sample; with fewer, an asset is not known to be a stock
SAMPLE_VOLATILITY = 0.16  # the yardstick for such an asset
FUND_BETA = 0.9  # a broad stock fund has at least this beta to the sample
WIDE = 0.75  # of the sample's volatility: junk bonds move with stocks, but by less than this
BOND_FUND = 0.035  # a broad one has at least this volatility; what is calmer is part cash
LEAST_CORRELATION = 0.3  # gold and long bonds have less
STOCK_CORRELATION = 0.5  # commodities have less, and so have some single stocks
NOT_STOCKS = 0.25  # a share of the portfolio: an error in its stocks beyond this matters
NEAR_BEST = 0.6  # of the highest correlation: beside a stock fund, commodities have less


@dataclass(frozen=True, eq=False)
class StockLikeness:
    """Arrays by asset, from monthly returns. An asset that cannot be compared has a beta of 0."""

    volatility: np.ndarray  # a year
    relative_volatility: np.ndarray  # over the sample's
    correlation: np.ndarray  # with the sample

    @classmethod
    def of(cls, history: History) -> "StockLikeness":
        a_year = periods_per_year(history.dates)
        rows = max(round(a_year / 12), 1)
        levels = np.log1p(history.returns).cumsum(axis=0)
        held = history.investable[rows:] & history.investable[:-rows]
        own = np.ma.array(levels[rows:] - levels[:-rows], mask=~held)
        volatility = own.std(axis=0).filled(0) * np.sqrt(a_year / rows)

        index = _sample_index(history.dates)
        sample = np.broadcast_to((index[rows:] - index[:-rows])[:, None], own.shape)
        shared = held & np.isfinite(sample)
        shared &= shared.sum(axis=0) * 12 / a_year >= LEAST_MONTHS
        x, y = (np.ma.array(np.nan_to_num(each), mask=~shared) for each in (own.data, sample))
        covariance = (x.anom(axis=0) * y.anom(axis=0)).mean(axis=0)
        own_risk, sample_risk = x.std(axis=0), y.std(axis=0)
        relative = (own_risk / sample_risk).filled(volatility / SAMPLE_VOLATILITY)
        return cls(volatility, relative, (covariance / own_risk / sample_risk).filled(0))

    @property
    def stock_shares(self) -> np.ndarray:
        """How much of each asset counts as stocks."""
        beta = self.correlation * self.relative_volatility
        counts = (self.relative_volatility >= WIDE) & (self.correlation >= STOCK_CORRELATION)
        return np.where(counts, np.clip(beta / FUND_BETA, 0, 1), 0)

    def most_like_stocks(self, allowed: np.ndarray) -> np.ndarray:
        """Those that swing widely, and with stocks. If none does, the least calm."""
        wide = allowed & (self.relative_volatility >= WIDE)
        if not wide.any():
            return allowed & (self.volatility >= WIDE * self.volatility[allowed].max())
        best = self.correlation[wide].max()
        if best < LEAST_CORRELATION:
            return wide
        return wide & (self.correlation >= NEAR_BEST * best)

    def long_run_volatility(self, weights: np.ndarray, measured: float) -> float:
        """That of as much in stocks and bonds in world history, or the `measured` one if more.

        Recent decades were calmer than that history. Taken as it stands, the volatility of a real
        60/40 would pass for that of a third in stocks. A higher one earns a higher premium, so a
        portfolio with no stocks keeps its own.
        """
        stocks = weights @ self.stock_shares
        if not stocks:
            return measured
        bond_shares = (1 - self.stock_shares) * np.minimum(self.volatility / BOND_FUND, 1)
        invested = stocks + weights @ bond_shares
        return max(float(invested * mix_volatility(stocks / invested)), measured)

    def can_tell(self, weights: np.ndarray) -> bool:
        """Whether most of the portfolio could be compared with the sample."""
        return bool(weights @ (self.correlation == 0) <= NOT_STOCKS)

    def lacks_stocks(self, weights: np.ndarray, modelled: float) -> bool:
        """Whether a mix with the `modelled` volatility has far more stocks than were found."""
        return bool(stand_in(modelled)[0] - weights @ self.stock_shares > NOT_STOCKS)

    def paid_volatility(self, weights: np.ndarray, modelled: float, measured: float) -> float:
        """That of the mix whose premium it earns. Gold's swings earn no premium as stocks' do.

        The whole portfolio is judged, since foreign stocks follow the sample only when together.
        """
        correlation = weights @ (self.correlation * self.volatility) / measured
        is_unlike = self.can_tell(weights) and correlation < STOCK_CORRELATION
        if is_unlike and self.lacks_stocks(weights, modelled):
            return mix_volatility(weights @ self.stock_shares)
        return modelled


def _sample_index(dates: pd.DatetimeIndex) -> np.ndarray:
    """The log of the sample's value on these dates, or NaN outside its own."""
    index = np.log1p(sample_prices().pct_change().mean(axis=1)).cumsum()
    return index.reindex(dates, method="ffill").where(dates <= index.index[-1]).to_numpy()
