"""Compiling loops, with a disk cache that cannot go stale, and that mends itself."""

import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys

_RULES_DIGEST = zlib.crc32(Path(__file__).parent.joinpath("rl", "rules.py").read_bytes())
_LONGEST_COMPILE_SECONDS = 30


class _CheckedCode(CompileResultCacheImpl):
    """Machine code with a checksum, since damage inside it would crash or miscompute."""

    def reduce(self, cres: Any) -> Any:
        payload = super().reduce(cres)
        return payload, self._checksum(payload)

    def rebuild(self, target_context: Any, stored: Any) -> Any:
        payload, checksum = stored
        if checksum != self._checksum(payload):
            raise ValueError("The cached code is damaged.")
        return super().rebuild(target_context, payload)

    @staticmethod
    def _checksum(payload: Any) -> int:
        _name, _kind, code = payload[0]
        return zlib.crc32(b"".join(code))


class _MendingCache(FunctionCache):
    """numba's own stops every run on a file that a crash or a full disk has cut short."""

    _impl_class = _CheckedCode

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own first imports all that its compiler needs, which takes longer than loading.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # Damaged bytes may raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # The loop is compiled, and only the next run loses by this.
            super().save_overload(sig, data)

    def in_turn(self, compile: Callable[[Any], Any], sig: Any) -> Any:
        """On a first run, wait for another process that is compiling this loop, and load its."""
        index = Path(self._cache_file._index_path)
        with ExitStack() as turn:
            if not index.exists():
                from filelock import FileLock

                with suppress(OSError):  # The wait only saves time.
                    turn.enter_context(FileLock(f"{index}.lock", _LONGEST_COMPILE_SECONDS))
            return compile(sig)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """numba's `njit`, cached on disk wherever numba finds a folder that it can write."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        loop = njit(nogil=True, **options)(function)
        if loop is function:  # NUMBA_DISABLE_JIT
            return loop
        with suppress(RuntimeError):  # A read-only install, and no home folder.
            loop._cache = _MendingCache(function)  # as cache=True does, with numba's own class
            loop.compile = partial(loop._cache.in_turn, loop.compile)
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
