"""The trials that make up a study."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from ratiorl.market.data import Market
from ratiorl.strategies.protocol import BuiltIn

_LIBRARIES = ("numpy", "pandas", "scipy", "numba", "cvxpy-base", "highspy", "daqp", "jax", "optax")


@dataclass(frozen=True, eq=False)
class Trial:
    """One strategy on one market, with the options of `compare`. Equal trials share a key."""

    key: str
    name: str
    market_name: str
    market: Market
    strategy: BuiltIn
    options: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Cell:
    """One market, grid point and seed: a trial for each strategy, by name."""

    market: str
    variant: str
    seed: int
    trials: Mapping[str, Trial]


@dataclass
class Study:
    cells: list[Cell] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)
    inputs: set[Path] = field(default_factory=set)
    out: str | None = None

    @property
    def trials(self) -> dict[str, Trial]:
        return {trial.key: trial for cell in self.cells for trial in cell.trials.values()}


@cache
def code_digest() -> str:
    """A fingerprint of all the code that a result rests on. A version number outlives changes."""
    package = Path(__file__).parents[1]
    found = hashlib.sha256()
    for name in sorted(file.relative_to(package).as_posix() for file in package.rglob("*.py")):
        found.update(f"{name}\n{(package / name).read_text('utf-8')}".encode())
    for library in _LIBRARIES:
        try:
            found.update(f"{library} {version(library)}".encode())
        except PackageNotFoundError:
            continue
    return found.hexdigest()
