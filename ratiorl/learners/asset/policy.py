"""What the asset-level model learned, and how it reads in tables and words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ratiorl.learners.asset.conditions import EVERY_REGIME, Conditions
from ratiorl.learners.asset.exposure import PRIOR
from ratiorl.learners.asset.signals import BETA, AssetSignals, Panel
from ratiorl.learners.asset.training import SHARPNESS
from ratiorl.market.history import History
from ratiorl.storable import storable
from ratiorl.strategies.protocol import Learned

# What it favours when a signal's effect is negative, and when it is positive.
_FAVOURED = {
    "momentum": ("last year's losers", "last year's winners"),
    "last month": ("last month's losers", "last month's winners"),
    "last week": ("last week's losers", "last week's winners"),
    "long run": ("the losers of earlier years", "the winners of earlier years"),
    "nearness to high": ("assets far below their year's high", "assets near their year's high"),
    "season": (
        "assets that did badly at this time of year",
        "assets that did well at this time of year",
    ),
    "volatility": ("calm assets", "volatile assets"),
    BETA: ("assets that are independent of the market", "assets that follow the market"),
}
_WHILE = {
    "rising trend": "while the market rises",
    "falling trend": "while the market falls",
    "rising year": "after a year in which the market rose",
    "falling year": "after a year in which the market fell",
    "low volatility": "while the market is calm",
    "high volatility": "while the market is volatile",
}
_CONFIDENCE = {3.0: "is sure", 2.0: "is fairly sure", 1.0: "is not sure"}  # by standard errors


def _confidence(standard_errors: float) -> str:
    return next((words for least, words in _CONFIDENCE.items() if standard_errors >= least), "")


@storable
@dataclass(frozen=True, eq=False, repr=False)
class AssetPolicy(Learned):
    """An asset's view is codes @ weights @ scores, of the regime and of its signals."""

    signals: AssetSignals
    conditions: Conditions
    weights: np.ndarray  # [code, signal]
    covariance: np.ndarray  # [signal, code, code], of the weights' errors
    progress: np.ndarray  # by pass
    exposure: np.ndarray | None = None  # [feature, (effect, error)]; None if fully invested

    def __repr__(self) -> str:
        return f"AssetPolicy on {', '.join(self.names)}"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.signals.names, BETA)

    def scores(self, history: History, panel: Panel) -> np.ndarray:
        """[asset, signal] on the last row. Beta is as it is: the market's view, passed on."""
        last = history.length - 1
        scores = self.signals.scores(history, panel, np.array([last]))[0]
        beta = panel.beta[last] * panel.scored[last]
        return np.concatenate([scores, beta[None]], dtype=np.float32).T

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The market's own signals that it has learned something from."""
        by_asset = self.weights.T[-1 - len(self.signals.given) : -1]
        used = (
            name
            for name, learned in zip(self.signals.given, by_asset, strict=True)
            if learned.any()
        )
        return (*used, *self.conditions.given)

    def require(self, history: History) -> None:
        """Refuse to trade on a market whose signals are missing or stale."""
        for name in self.needs:
            history.require_signal(name, history.length - 1)

    def effects(self) -> pd.DataFrame:
        """Each signal's effect and standard error, in all regimes and at each level of each.

        An effect is what one standard deviation of the signal adds to the monthly Sharpe ratio.
        """
        regimes, codes = self.conditions.each()
        errors = np.sqrt(np.einsum("ra,sab,rb->sr", codes, self.covariance, codes))
        columns = {
            "signal": np.repeat(self.names, len(regimes)),
            "regime": np.tile(regimes, len(self.names)),
            "effect": (codes @ self.weights).T.ravel(),
            "error": errors.ravel(),
        }
        learned = errors.ravel() > 0  # not a signal left out, nor beta but by regime
        return pd.DataFrame({name: values[learned] for name, values in columns.items()})

    def exposure_effects(self) -> pd.DataFrame:
        """What each state of the market adds to the case for full exposure, prior included."""
        given = self.conditions.levels[len(self.conditions.levels) - len(self.conditions.given) :]
        names = [*PRIOR, *(name for levels in given for name in levels[1:])]
        values = np.zeros((0, 2)) if self.exposure is None else self.exposure
        return pd.DataFrame(
            values, pd.Index(names[: len(values)], name="state"), ["effect", "error"]
        )

    def in_words(self) -> list[str]:
        """What it learned, surest first."""
        effects = self.effects().eval("strength = abs(effect) / error")
        # A regime is named only where it makes the case clearly stronger.
        effects["merit"] = effects.strength - 0.5 * (effects.regime != EVERY_REGIME)
        best = effects.loc[effects.groupby("signal", sort=False).merit.idxmax()]
        sentences, unclear = [], []
        for row in best.sort_values("strength", ascending=False).itertuples():
            if not (sure := _confidence(row.strength)):
                unclear.append(row.signal)
                continue
            sides = _FAVOURED.get(
                row.signal, [f"assets with a {x} {row.signal}" for x in ("low", "high")]
            )
            when = (
                ""
                if row.regime == EVERY_REGIME
                else " " + _WHILE.get(row.regime, f"at a {row.regime}")
            )
            figures = f"{row.effect:+.3f} ± {row.error:.3f}"
            sentences.append(
                f"It favours {sides[int(row.effect > 0)]}{when}, and {sure} ({figures})."
            )
        if unclear:
            sentences.append(f"It found no clear effect of {', '.join(unclear)}.")
        return sentences + self._exposure_in_words()

    def _exposure_in_words(self) -> list[str]:
        if self.exposure is None:
            return []
        trend, turbulence = self.exposure[1:3, 0]
        sentences = [
            f"It holds more cash while the market {'falls' if trend > 0 else 'rises'}, and when "
            f"volatility has {'jumped' if turbulence < 0 else 'dropped'}. One market's history "
            "says little on this, so it starts from a prior."
        ]
        for state, effect, error in self.exposure_effects().iloc[3:].itertuples():
            if sure := _confidence(abs(effect) / error):
                when = f"from {state}" if state in PRIOR else f"at a {state}"
                sentences.append(
                    f"It holds {'less' if effect > 0 else 'more'} cash {when}, and {sure} "
                    f"({effect:+.3f} ± {error:.3f})."
                )
        return sentences

    def table(self) -> pd.DataFrame:
        """How strongly it leans to an asset that is average but for one signal, a deviation off."""
        effects = self.effects().set_index(["regime", "signal"]).effect
        views = (
            pd.DataFrame({"low": -effects, "high": effects}).rename_axis(columns="score").stack()
        )
        toward = 1 / (1 + np.exp(-SHARPNESS * views.loc[effects.index.unique("regime")]))
        return pd.DataFrame({"toward": toward, "away": 1 - toward})

    def in_model(self) -> tuple[float, float]:
        return 1 - float(self.progress[-1]), np.nan

    def curve(self) -> pd.DataFrame:
        """By pass: the share reached of what the exact answer adds to the objective."""
        columns = {"learned policy": self.progress, "exact optimum": 1.0, "no views": 0.0}
        curve = pd.DataFrame(columns).rename_axis(index="passes")
        return curve.rename_axis(columns="Share of the attainable gain")
