"""Compiling loops, with a disk cache that cannot go stale, and that mends itself."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

_RULES_DIGEST = zlib.crc32(Path(__file__).parent.joinpath("rl", "rules.py").read_bytes())


class _MendingCache(FunctionCache):
    """numba's own stops every run on a file that a crash or a full disk has cut short."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Damaged bytes may raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # The loop is compiled, and only the next run loses by this.
            super().save_overload(sig, data)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """numba's `njit`, cached on disk wherever numba finds a folder that it can write."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        loop = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # A read-only install, and no home folder.
            loop._cache = _MendingCache(function)  # as cache=True does, with numba's own class
        return loop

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
