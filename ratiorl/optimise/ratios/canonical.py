"""A cvxpy model as its solver takes it, canonicalised once and then filled in with new data.

For a small program cvxpy's own work is ten times the solver's, and importing it takes longer than
a whole walk. So the form of each size is kept on disk, beside numba's compiled loops.
"""

import inspect
import math
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

# Takes arrays and returns a cvxpy problem. Each number that its solver gets must be a constant,
# or an entry of those arrays with either sign.
Model = Callable[..., Any]
Shapes = tuple[tuple[int, ...], ...]

_FIELDS = ("P", "q", "F", "G", "A", "b", "c", "lower_bounds", "upper_bounds")


@dataclass(frozen=True, eq=False)
class Form:
    """The solver's arrays: `constants`, plus the data at `sources` (from 1; negative to negate)."""

    shapes: Shapes
    constants: dict[str, np.ndarray]
    sources: dict[str, np.ndarray]

    @cached_property
    def _places(self) -> list[slice]:
        """Of each array in the data."""
        ends = accumulate(map(math.prod, self.shapes), initial=1)
        return [slice(start, end) for start, end in pairwise(ends)]

    def fill(self, *arrays: np.ndarray) -> dict[str, np.ndarray]:
        """The solver's dense arrays, by cvxpy's names. Data smaller than the form get zeros."""
        size = self._places[-1].stop - 1
        data = np.zeros(2 * size + 1)
        for array, shape, place in zip(arrays, self.shapes, self._places, strict=True):
            if array.size:
                data[place].reshape(shape)[tuple(map(slice, array.shape))] = array
        np.negative(data[size:0:-1], out=data[size + 1 :])
        filled = {name: self.constants[name] + data.take(at) for name, at in self.sources.items()}
        return self.constants | filled


@lru_cache(maxsize=1024)
def padded(count: int | np.integer) -> int:
    """The next of 8, 16, 24, 32, 48, 64, 96, ..., so that a few forms serve a whole run."""
    step = max(8, 1 << max(int(count - 1).bit_length() - 2, 0))
    return max(-(-int(count) // step), 1) * step


@lru_cache(maxsize=128)
def canonical_form(model: Model, solver: str, shapes: Shapes) -> Form:
    source = Path(inspect.getfile(model)).read_bytes() + Path(__file__).read_bytes()
    sizes = "-".join("x".join(map(str, shape)) for shape in shapes)
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).with_name("__pycache__"))
    path = folder / f"{model.__name__}-{sizes}-{zlib.crc32(source):08x}.npz"
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        arrays = _trace(model, solver, shapes)
        with suppress(OSError):  # A read-only install canonicalises in every process.
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as drafts:
                np.savez_compressed(draft := Path(drafts, path.name), allow_pickle=False, **arrays)
                draft.replace(path)
    constants = {name: arrays[name] for name in _FIELDS if name in arrays}
    sources = {name: arrays[f"{name} from"] for name in _FIELDS if f"{name} from" in arrays}
    return Form(shapes, constants, sources)


def _trace(model: Model, solver: str, shapes: Shapes) -> dict[str, np.ndarray]:
    """Number the data's entries, and see where cvxpy puts each number and its double."""
    from scipy import sparse

    ends = np.cumsum([math.prod(shape) for shape in shapes])

    def canonicalised(factor: float) -> dict[str, np.ndarray]:
        parts = np.split(factor * np.arange(1, ends[-1] + 1), ends[:-1])
        problem = model(*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)))
        data = problem.get_problem_data(solver)[0]
        found = {name: data[name] for name in _FIELDS if data.get(name) is not None}
        return {name: x.toarray("C") if sparse.issparse(x) else x for name, x in found.items()}

    once, twice, arrays = canonicalised(1.0), canonicalised(2.0), {}
    for name, value in once.items():
        source = np.subtract(
            twice[name], value, out=np.zeros(value.shape), where=value != twice[name]
        )
        arrays[name] = value - source
        if source.any():
            arrays[f"{name} from"] = source.astype(np.intp)
    return arrays
