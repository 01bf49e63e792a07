"""From a user's views and scores to expected returns, which are yearly and over cash."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ratiorl.checks import by_asset
from ratiorl.errors import InputError, quoted
from ratiorl.optimise.risk_model import RiskModel

OVER = " over "
_NOTICEABLE = 0.0005
_LEAST_DOUBT = 1e-8  # Sure views that repeat each other would otherwise be singular.


def keyed_by_text(what: str, table: Any) -> dict[str, Any]:
    """A dict or a Series, with each pair (A, B) written "A over B", as files must have it."""
    named = {
        OVER.join(map(str, key)) if isinstance(key, tuple) else str(key): value
        for key, value in table.items()
    }
    if len(named) < len(table):
        raise InputError(f"{what} names an asset twice. Keep one entry for each.")
    return named


class Views(NamedTuple):
    """Each says what one asset will earn, or by how much it will beat another."""

    long: np.ndarray  # the asset's place
    short: np.ndarray  # the other's, or −1
    returns: np.ndarray
    confidence: np.ndarray

    @classmethod
    def of(
        cls, expected: Mapping[str, float], confidence: Iterable[float], assets: tuple[str, ...]
    ) -> "Views":
        places = {asset: i for i, asset in enumerate(assets)}
        sides = [[key] if key in places else key.split(OVER, 1) for key in expected]
        by_asset("expected", {name: 0 for side in sides for name in side}, assets)
        long = np.array([places[side[0]] for side in sides], int)
        short = np.array([places[side[1]] if side[1:] else -1 for side in sides], int)
        if (same := np.flatnonzero(long == short)).size:
            raise InputError(
                f"The view {quoted([*expected][same[0]])} sets an asset against itself."
            )
        return cls(
            long, short, np.fromiter(expected.values(), float), np.fromiter(confidence, float)
        )

    @classmethod
    def on_each(cls, returns: np.ndarray, confidence: np.ndarray) -> "Views":
        """A view of every asset whose return is not NaN."""
        long = np.flatnonzero(~np.isnan(returns))
        return cls(long, np.full(len(long), -1), returns[long], confidence[long])

    def only(self, kept: np.ndarray) -> "Views":
        return Views(*(column[kept] for column in self))

    def among(self, allowed: np.ndarray) -> "Views":
        """Those that count, and name only these assets."""
        named = allowed[self.long] & (allowed[self.short] | (self.short < 0))
        return self.only(named & (self.confidence > 0))

    def picks(self, assets: int) -> Any:
        """Black and Litterman's P, a sparse [view, asset]."""
        from scipy.sparse import csr_array

        rows, relative = np.arange(len(self.long)), self.short >= 0
        places = np.r_[rows, rows[relative]], np.r_[self.long, self.short[relative]]
        signs = np.where(np.arange(len(places[0])) < len(rows), 1.0, -1.0)
        return csr_array((signs, places), (len(rows), assets))

    def contradicted(self, assets: int) -> np.ndarray:
        """Which of the views that are held with full confidence cannot all be true."""
        from scipy.sparse.linalg import lsqr

        sure = np.flatnonzero(self.confidence == 1)
        if not (self.short[sure] >= 0).any():
            return sure[:0]
        picks, returns = self.only(sure).picks(assets), self.returns[sure]
        nearest = lsqr(picks, returns, atol=1e-12, btol=1e-12, iter_lim=10 * assets)[0]
        return sure[np.abs(picks @ nearest - returns) > 1e-6]


def black_litterman(prior: np.ndarray, views: Views, risk: RiskModel) -> np.ndarray:
    """The prior, moved toward the views. A lone view moves its confidence's share of the way.

    The covariance is the allocator's own, so a view calls for a bet on the assets that it names
    and no others. Woodbury's identity keeps the work in the factors' few dimensions.
    """
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    if not len(views.long):
        return prior
    loadings, own = risk.loadings * risk.shrunk.scale, risk.shrunk.curvature
    picks = views.picks(len(prior))
    exposures, specific = picks @ loadings, picks @ diags_array(own) @ picks.T
    variance = np.einsum("vk,vk->v", exposures, exposures) + specific.diagonal()
    doubt = variance * np.maximum(1 / views.confidence - 1, _LEAST_DOUBT)
    solve = splu((specific + diags_array(doubt)).tocsc()).solve
    gaps, scaled = solve(views.returns - picks @ prior), solve(exposures)
    core = np.eye(loadings.shape[1]) + exposures.T @ scaled
    bets = picks.T @ (gaps - scaled @ np.linalg.solve(core, exposures.T @ gaps))
    return prior + loadings @ (bets @ loadings) + own * bets


def standard_scores(scores: np.ndarray) -> np.ndarray:
    """Normal scores of the ranks, so that no outlier or change of units matters. NaN becomes 0."""
    from scipy.special import ndtri

    known, standard = ~np.isnan(scores), np.zeros(len(scores))
    _, level, counts = np.unique(scores[known], return_inverse=True, return_counts=True)
    if len(counts) > 1:
        normal = ndtri((np.cumsum(counts) - counts / 2) / counts.sum())[level]
        standard[known] = (normal - normal.mean()) / normal.std()
    return standard


def residual_volatilities(risk: RiskModel) -> np.ndarray:
    """Each asset's volatility, less what it shares with the equal-weight market."""
    market = risk.moving / np.count_nonzero(risk.moving)
    shared = risk.covariance_with(market) / max(risk.volatility(market), 1e-12)
    return np.sqrt(np.maximum(risk.volatilities**2 - shared**2, 0))


@dataclass(frozen=True, eq=False, repr=False)
class Expectations:
    """What was expected of each asset at one decision, and why."""

    assets: tuple[str, ...]
    prior: np.ndarray
    scores: np.ndarray  # in standard deviations
    views: Views
    expected: np.ndarray

    def __repr__(self) -> str:
        return f"Expectations of {len(self.assets)} assets"

    def table(self) -> pd.DataFrame:
        """By asset: the return expected with no views, the standard score, and the forecast."""
        columns = {"prior": self.prior, "score": self.scores, "expected": self.expected}
        return pd.DataFrame(columns, pd.Index(self.assets, name="asset"))

    def reason(self, trades: np.ndarray, asset: int) -> str:
        """Why one asset is traded, given each one's change of weight."""
        expected, prior, views = self.expected[asset], self.prior[asset], self.views
        named = np.flatnonzero((views.long == asset) | (views.short == asset))
        causes = [f"score {self.scores[asset]:+.1f} sd"] if self.scores[asset] else []
        causes += [f"your view {self._in_words(view)}" for view in named[:2]]
        if not causes:
            if abs(expected - prior) < _NOTICEABLE:
                return "No view either way: its weight is set by risk, costs and limits."
            causes = ["it moves with assets that you have views on"]
        against = trades[asset] * (expected - prior) < 0
        but = " Risk, limits or better uses of the money outweigh that." if against else ""
        outlook = f"Expects {expected:.1%} a year ({prior:.1%} with no views)"
        return f"{outlook}: {', '.join(causes)}.{but}"

    def _in_words(self, view: int) -> str:
        long, short, size, _ = (column[view] for column in self.views)
        if short < 0:
            return f"of {size:.1%}"
        return f"of {self.assets[long]}{OVER}{self.assets[short]} by {size:.1%}"
