"""A learned policy's views on one date, and the explanation of a fit."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ratiorl.errors import printable
from ratiorl.optimise.decision import UNCHANGED, Decision

_NOTICEABLE = 0.005  # a view, in monthly Sharpe ratio


@dataclass(frozen=True, eq=False, repr=False)
class Views:
    """Each asset's view: the monthly Sharpe ratio expected of it, above the average asset's."""

    assets: tuple[str, ...]
    signals: tuple[str, ...]
    scores: np.ndarray  # [asset, signal], in standard deviations
    effects: np.ndarray  # [signal] or [asset, signal], in that date's regime
    weights: np.ndarray
    band: np.ndarray | None = None  # how far a view can be off before a trade pays
    held: np.ndarray | None = None
    barred: np.ndarray | None = None  # whether a limit stops a trade along the view

    def __repr__(self) -> str:
        return f"Views of {len(self.assets)} assets from {len(self.signals)} signals"

    def _frame(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, pd.Index(self.assets, name="asset"), self.signals, float)

    @property
    def by_signal(self) -> pd.DataFrame:
        """Asset × signal: the parts that add up to each view."""
        return self._frame(self.scores * self.effects)

    def table(self) -> pd.DataFrame:
        """By asset: each signal's standard score, the no-trade band, the view and the weight."""
        band = {} if self.band is None else {"band": self.band}
        views = (self.scores * self.effects).sum(axis=1)
        return self._frame(self.scores).assign(**band, view=views, weight=self.weights)

    def reason(self, asset: int) -> str:
        """One asset's view, the signals that did most to make it, and why it may not be traded."""
        parts = (self.scores * self.effects)[asset]
        held = 0 if self.held is None else self.held[asset]
        if held and abs(self.weights[asset] - held) < UNCHANGED:
            trade = "buying" if parts.sum() > 0 else "selling"
            barred = self.barred is not None and self.barred[asset]
            why = f"a limit stops {trade}" if barred else f"{trade} would not pay"
            return f"{self._case(asset, parts)} Kept, since {why}."
        return self._case(asset, parts)

    def _case(self, asset: int, parts: np.ndarray) -> str:
        if abs(view := parts.sum()) < _NOTICEABLE:
            return "No view either way: its weight is set by risk, costs and limits."
        leading = [k for k in np.argsort(-parts * view)[:2] if parts[k] / view > 0.2]
        causes = " and ".join(
            f"{'high' if self.scores[asset, k] > 0 else 'low'} score on {self.signals[k]}"
            for k in leading or [np.argmax(parts * view)]
        )
        return f"{'Favoured' if view > 0 else 'Disfavoured'} (view {view:+.3f}) for its {causes}."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation(Decision):
    """What a policy learned and, given prices, its decision on their last date.

    words: What it learned, in sentences.
    effects: Each signal's effect and its standard error, by regime.
    lifetimes: How long each signal lasts, and what it is worth over a position's life.
    table: By asset, the signals, no-trade band, view and weight. None without prices.
    """

    words: list[str]
    effects: pd.DataFrame
    lifetimes: pd.DataFrame
    table: pd.DataFrame | None = None
    weights: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __repr__(self) -> str:
        cells = self.effects.effect.map("{:+.3f}".format) + self.effects.error.map(
            " ±{:.3f}".format
        )
        by_regime = self.effects.assign(cell=cells).pivot(
            index="signal", columns="regime", values="cell"
        )
        by_regime = by_regime.loc[self.effects.signal.unique(), self.effects.regime.unique()]
        parts = ["\n".join(self.words), by_regime.to_string(na_rep="", max_rows=20, max_cols=7)]
        if len(self.lifetimes):
            lifetimes = self.lifetimes.drop(columns="half_life")
            parts.append(lifetimes.to_string(max_rows=20, float_format="{:.3f}".format))
        if self.table is not None:
            largest = self.table.sort_values("weight", ascending=False, key=abs, kind="stable")
            today = largest.to_string(max_rows=20, max_cols=12, float_format="{:.3f}".format)
            parts += [f"Today: {self.regime}. {self.reason}", today]
        return "\n".join(map(printable, "\n\n".join(parts).split("\n")))
