"""The user's functions of B, checked where they are called."""

from collections.abc import Sequence

import numpy as np

from ratiorl.errors import InputError, quoted

from .reach import Reach
from .result import Function


class Payoffs:
    """The objective g, then each limit's h."""

    def __init__(self, reach: Reach, functions: Sequence[Function]) -> None:
        self.reach, self.functions = reach, functions
        self.places = ["maximize", *(f"subject_to[{i}]" for i in range(len(functions) - 1))]
        for place, function in zip(self.places, functions, strict=True):
            if not callable(function):
                raise InputError(
                    f"{place} needs a function of the total B, not {quoted(function)}."
                )
        self.names = [
            getattr(function, "label", place)
            for place, function in zip(self.places, functions, strict=True)
        ]

    def at(self, totals: np.ndarray) -> np.ndarray:
        """A row of values for each function."""
        return np.array([self._call(i, totals) for i in range(len(self.functions))])

    def with_tail(self, states: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`at(totals)`, and how much worse the rewards past a cut horizon can make each value."""
        values, radius = self.at(totals), self.reach.tail_radius[states]
        if not radius.any():
            return values, np.zeros_like(values)
        changes = np.array([self.at(totals - radius), self.at(totals + radius)]) - values
        changes[:, 0] = np.abs(changes[:, 0])
        return values, changes.max(axis=0, initial=0)

    def _call(self, i: int, totals: np.ndarray) -> np.ndarray:
        try:
            with np.errstate(all="ignore"):
                returned = np.asarray(self.functions[i](totals.copy()), dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self.places[i]} failed on an array of totals ({error}). It must be vectorised: "
                "use numpy operations, such as np.where in place of `if`."
            ) from error
        if returned.shape != totals.shape:
            raise InputError(
                f"{self.places[i]} must return one value for each total: "
                f"it gave shape {returned.shape} for {totals.shape}."
            )
        if not np.isfinite(returned).all():
            where = np.isfinite(returned).argmin()
            raise InputError(
                f"{self.places[i]} is {returned[where]} at B = {totals[where]:.6g}. It must be "
                f"finite from {totals.min():.6g} to {totals.max():.6g}: clip or rescale it."
            )
        return returned
