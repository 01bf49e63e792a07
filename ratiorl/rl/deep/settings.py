"""Deep CARVI's settings, which the learner is built from and its agent reads."""

from dataclasses import dataclass

from ratiorl.checks import check_count, check_positive
from ratiorl.errors import InputError, quoted


@dataclass(frozen=True)
class DeepSettings:
    """The fields are described at `DeepCARVI`."""

    hidden: tuple[int, ...] = (64, 64)
    step: float = 1e-3
    ratio_step: float = 1e-4
    target_step: float = 0.02
    batch: int = 128
    update_every: int = 1
    replay: int = 100_000
    warmup: int = 1_000
    epsilon: float = 0.1
    hold: int = 20

    def __post_init__(self) -> None:
        if not isinstance(self.hidden, tuple | list):
            raise InputError(f"hidden must be widths such as (64, 64), not {quoted(self.hidden)}.")
        for width in self.hidden:
            check_count("A hidden width", width)
        for name in ("batch", "update_every", "replay", "warmup", "hold"):
            check_count(name, getattr(self, name))
        check_positive("step", self.step)
        check_positive("ratio_step", self.ratio_step, zero=True)
        check_positive("target_step", self.target_step, 1)
        check_positive("epsilon", self.epsilon, 1, zero=True)
