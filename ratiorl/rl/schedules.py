"""Step sizes: a plain number is constant, and a `Decay` falls with the number of updates."""

from dataclasses import dataclass

import numpy as np

from ratiorl.checks import check_positive
from ratiorl.errors import InputError
from ratiorl.rl.rules import rate
from ratiorl.storable import storable

SCHEDULE = np.dtype([("initial", float), ("delay", float), ("power", float)])


@storable
@dataclass(frozen=True)
class Decay:
    """The step `initial * (1 + n / delay) ** -power` after n updates.

    With a power in (1/2, 1] the steps sum to infinity and their squares do not. Assumption 2 of
    the paper asks that, and a larger power for the slow step than for the fast one.

    initial: The first step.
    delay: How many updates pass before it falls much.
    power: How fast it then falls.

    Example:
    >>> learner = rr.CARVI(step=rr.Decay(0.5, 100, 0.75))
    """

    initial: float
    delay: float = 1.0
    power: float = 1.0

    def __post_init__(self) -> None:
        check_positive("Decay's initial", self.initial)
        check_positive("Decay's delay", self.delay)
        check_positive("Decay's power", self.power, 1)
        if self.power <= 0.5:
            raise InputError(
                f"Decay's power must be above 0.5 for the noise to die out, not {self.power}. "
                "For a constant step, pass a plain number."
            )


def check_steps(**steps: float | Decay | None) -> None:
    """Refuse a step size that is not None, a `Decay` or a number of at least 0."""
    for name, step in steps.items():
        if step is not None and not isinstance(step, Decay):
            check_positive(name, step, zero=True)


def as_record(step: float | Decay | None, default: float | Decay) -> tuple[float, float, float]:
    """A step, or the default where it is None, as the fields of `SCHEDULE`."""
    step = default if step is None else step
    return (step.initial, step.delay, step.power) if isinstance(step, Decay) else (step, 1.0, 0.0)


def step_at(step: float | Decay, updates: int) -> float:
    """The step after that many updates."""
    return float(rate(np.array(as_record(step, step), SCHEDULE), updates))
