"""Ready-made functions of the total reward B, for `solve_utility`.

Any vectorised function serves as well. These carry a label for messages, and their thresholds
forgive rounding: eight rewards of 0.1 count as at least 0.8.

Example:
>>> rr.utilities.shortfall(1)([0.75, 2]).tolist()
[0.25, 0.0]
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ratiorl.errors import InputError, quoted

ROUNDING = 1e-12  # relative to the threshold


@dataclass(frozen=True)
class Utility:
    """A labelled function of B. Negate one to minimise it, or to limit it from below."""

    label: str  # Ours are ASCII, which prints to a file in any Windows code page.
    function: Callable[[np.ndarray], np.ndarray] = field(repr=False)

    def __call__(self, totals: ArrayLike) -> np.ndarray:
        return np.asarray(self.function(np.asarray(totals, dtype=float)), dtype=float)

    def __neg__(self) -> "Utility":
        return Utility(f"-({self.label})", lambda totals: -self(totals))

    def of_wealth(self) -> "Utility":
        """The same function of wealth, exp(B), for models whose rewards are log growth."""
        return Utility(self.label.replace("B", "exp(B)"), lambda totals: self(np.exp(totals)))


def mean() -> Utility:
    """B itself."""
    return Utility("E B", lambda totals: totals)


def moment(order: int) -> Utility:
    """The raw moment Bⁿ. The paper limits (−1)ⁿ E Bⁿ: write `-moment(3)` for an odd order."""
    if _finite("order", order) < 1 or order != int(order):
        raise InputError(
            f"A moment's order must be a whole number, at least 1, not {quoted(order)}."
        )
    return Utility(f"E B^{order}", lambda totals: totals**order)


def square() -> Utility:
    """B², the second raw moment."""
    return moment(2)


def at_least(level: float) -> Utility:
    """1 if B ≥ level, so that its mean is the chance of reaching the level."""
    edge = _finite("level", level) - ROUNDING * abs(level)
    return Utility(f"P(B >= {level:g})", lambda totals: totals >= edge)


def below(level: float) -> Utility:
    """1 if B < level."""
    reached = at_least(level)
    return Utility(f"P(B < {level:g})", lambda totals: 1 - reached(totals))


def at_most(level: float) -> Utility:
    """1 if B ≤ level, as in the paper's threshold problem."""
    edge = _finite("level", level) + ROUNDING * abs(level)
    return Utility(f"P(B <= {level:g})", lambda totals: totals <= edge)


def shortfall(level: float) -> Utility:
    """max(level − B, 0): it counts how deep a loss is, and not only how likely."""
    missed = below(level)
    return Utility(f"E max({level:g} - B, 0)", lambda totals: missed(totals) * abs(level - totals))


def exponential(risk_aversion: float) -> Utility:
    """−exp(−aB) for a > 0, exp(−aB) for a < 0, and B for a = 0: the paper's h_δ with δ = −a.

    risk_aversion: The a of the formula.
    """
    if _finite("risk_aversion", risk_aversion) == 0:
        return mean()
    loss = exponential_loss(risk_aversion)
    return -loss if risk_aversion > 0 else loss


def exponential_loss(risk_aversion: float) -> Utility:
    """exp(−aB), a penalty to keep below a limit.

    risk_aversion: The a of the formula.
    """
    slope = -_finite("risk_aversion", risk_aversion)
    return Utility(f"E exp({slope:g} B)", lambda totals: np.exp(slope * totals))


def power(risk_aversion: float) -> Utility:
    """B^(1 − γ) / (1 − γ), or log B for γ = 1. Totals must be positive: see `of_wealth`.

    risk_aversion: γ.
    """
    exponent = 1 - _finite("risk_aversion", risk_aversion)
    if exponent == 0:
        return Utility("E log B", np.log)
    return Utility(
        f"E B^{exponent:g} / {exponent:g}",
        lambda totals: np.where(totals >= 0, np.abs(totals) ** exponent / exponent, np.nan),
    )


def _finite(name: str, value: float) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {quoted(value)}.")
    return float(value)
