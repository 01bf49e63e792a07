"""Compiling loops, with a disk cache that cannot go stale."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from numba import njit

_RULES_DIGEST = zlib.crc32(Path(__file__).parent.joinpath("rl", "rules.py").read_bytes())


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """numba's `njit`, cached on disk wherever numba finds a folder that it can write."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # A read-only install, and no home folder.
            return njit(nogil=True, **options)(function)

    return decorate


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Callable[..., Any]:
    """Compile and cache a loop whose callees are in its own file or in `rules.py`.

    numba watches the loop's own file alone, but names its cache after the function, so a digest
    of the rules in that name makes an edit to them recompile the loop.
    """
    if function is None:
        return partial(kernel, **options)
    function.__qualname__ += f"_{_RULES_DIGEST:08x}"
    return compiled(error_model="numpy", **options)(function)
