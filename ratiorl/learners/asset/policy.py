"""What the asset-level model learned, and how it reads in tables and words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ratiorl.errors import counted, listed
from ratiorl.learners.asset.conditions import EVERY_REGIME, Conditions
from ratiorl.learners.asset.exposure import PRIOR
from ratiorl.learners.asset.foresight import Foresight
from ratiorl.learners.asset.model import TRUST
from ratiorl.learners.asset.persistence import Persistence
from ratiorl.learners.asset.signals import BETA, AssetSignals
from ratiorl.market.dates import DAYS_PER_YEAR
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
_UNITS = {"year": DAYS_PER_YEAR, "month": DAYS_PER_YEAR / 12, "week": 7, "day": 1}
_SHARPNESS = 4.0  # the log odds that `table` shows for each unit of effect


def _confidence(standard_errors: float) -> str:
    return next((words for least, words in _CONFIDENCE.items() if standard_errors >= least), "")


def _span(months: float, rounded: Callable[[float], int] = round) -> str:
    """In round words. Under two of a unit, the next smaller one is used."""
    days = months * DAYS_PER_YEAR / 12
    units = (unit for unit, length in _UNITS.items() if days >= 1.9 * length)
    exact = (unit for unit, length in _UNITS.items() if np.isclose(days, length, rtol=0.02))
    unit = next(exact, None) or next(units, "day")
    count = rounded(days / _UNITS[unit])
    return counted(count, unit)


def _half_life_in_words(months: float, persistence: Persistence) -> str:
    """Only what lies between the shortest lag and the longest was measured."""
    if np.isnan(months):
        return "n/a"
    shortest, longest = persistence.months[[1, -1]]
    if months < shortest:
        return f"under {_span(shortest)}"
    if months > longest:
        return f"over {_span(longest, lambda count: int(count + 0.05))}"
    return _span(months)


@storable
@dataclass(frozen=True, eq=False, repr=False)
class AssetPolicy(Learned):
    """An asset's edge in one period is codes @ weights @ scores, of the regime and its signals.
    `foresight` turns that into what the position is worth over its life."""

    signals: AssetSignals
    conditions: Conditions
    weights: np.ndarray  # [code, signal]
    covariance: np.ndarray  # [signal, code, code], of the weights' errors
    progress: np.ndarray  # by pass
    exposure: np.ndarray | None = None  # [feature, (effect, error)]; None if fully invested
    foresight: Foresight | None = None  # None if it looks one period ahead
    exposure_foresight: Foresight | None = None
    persistence: Persistence | None = None  # given with `foresight`

    def __repr__(self) -> str:
        return f"AssetPolicy on {', '.join(self.names)}"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.signals.names, BETA)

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

    def lifetimes(self) -> pd.DataFrame:
        """By signal: its `half_life` in months, the same in round words as `halves_in`, its
        `effect` on one period, and its `worth`, which is the sum of its effects over the life of a
        position in an asset of the usual cost.

        A half-life is infinite beyond five years, or a third of the history if that is less, and
        NaN if the signal never tells assets apart. There are no rows if the policy looks only one
        period ahead.
        """
        index = pd.Index(self.signals.names, name="signal")
        if (ahead := self.foresight) is None or self.persistence is None:
            return pd.DataFrame(
                columns=["half_life", "halves_in", "effect", "worth"], index=index[:0]
            )
        effects, half_lives = self.weights[0], self.persistence.half_lives
        columns = {
            "half_life": half_lives,
            "halves_in": [_half_life_in_words(x, self.persistence) for x in half_lives],
            "effect": effects[:-1],
            "worth": ahead.effects(effects, effects, ahead.usual_cost)[0, :-1] / TRUST,
        }
        return pd.DataFrame(columns, index)[self.covariance[:-1, 0, 0] > 0]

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
        return sentences + self._foresight_in_words() + self._exposure_in_words()

    def _foresight_in_words(self) -> list[str]:
        if (ahead := self.foresight) is None or not self.weights.any():
            return []
        lives = self.lifetimes().dropna().sort_values("half_life", ascending=False, kind="stable")
        spans = lives.halves_in
        parts = [
            f"{span} for {listed(list(spans.index[spans == span]))}" for span in spans.unique()
        ]
        sentences = [f"A score fades by half in {'; '.join(parts)}."] if parts else []
        if (cost := ahead.usual_cost)[0] > 0:
            sentences.append(
                f"It keeps what it holds while a typical asset's view is within "
                f"{ahead.cost_share(cost)[0] * cost[0] / TRUST:.3f} of the view that would suit "
                "that weight, since trading would not pay."
            )
        return sentences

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
        """How strongly one period's edge favours an asset that is a deviation off on one signal."""
        effects = self.effects().set_index(["regime", "signal"]).effect
        views = (
            pd.DataFrame({"low": -effects, "high": effects}).rename_axis(columns="score").stack()
        )
        toward = 1 / (1 + np.exp(-_SHARPNESS * views.loc[effects.index.unique("regime")]))
        return pd.DataFrame({"toward": toward, "away": 1 - toward})

    def in_model(self) -> tuple[float, float]:
        return 1 - float(self.progress[-1]), np.nan

    def curve(self) -> pd.DataFrame:
        """By pass: the share of the first squared TD error that is gone."""
        columns = {"learned policy": self.progress, "exact optimum": 1.0, "no views": 0.0}
        curve = pd.DataFrame(columns).rename_axis(index="passes")
        return curve.rename_axis(columns="Share of the Bellman error removed")
