"""Noticing when a user's code reads a data file, which may hold any date.

Python tells an audit hook of each file that it opens. pyarrow, HDF5 and the like open theirs in
compiled code, so those are noticed by the paths that are passed to functions on the way there.
"""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from ratiorl.auditing.libraries import is_installed, is_users

# These are data wherever they lie. Any other file is, unless it is code or a library's own.
_TABLES = (".csv", ".tsv", ".gz", ".parquet", ".feather", ".xls", ".xlsx", ".h5", ".db", ".sqlite")
_CODE = (".py", ".pyc", ".pyi", ".so", ".dylib", ".dll", ".pyd", ".exe", ".nbi", ".nbc")
_SYSTEM = ("/proc", "/sys", "/etc", "/usr/lib", "/usr/share", "/System")
# The last is how os.path spells it.
_TAKES_A_PATH = re.compile("path|file|source|name|uri|url|store|database|^s$", re.IGNORECASE)

_watching = threading.local()


def _is_data(file: Path) -> bool:
    if file.suffix.lower() in _TABLES:
        return True
    suffixes = {suffix.lower() for suffix in file.suffixes}  # Windows has some named X.DLL.
    if suffixes & {*_CODE} or "__pycache__" in file.parts or is_installed(file):
        return False
    named = map(os.environ.get, ("SYSTEMROOT", "NUMBA_CACHE_DIR"))
    others = filter(None, [*_SYSTEM, Path(__file__).parents[1], *named])
    return not any(file.is_relative_to(Path(folder).absolute()) for folder in others)


def _by_an_import(frame: FrameType | None) -> bool:
    """Whether a library is loading, and so reads its own settings."""
    while frame and not is_users(module := frame.f_globals.get("__name__")):
        if module == "importlib._bootstrap":
            return True
        frame = frame.f_back
    return False


def _note(path: object, files: dict[Path, int]) -> None:
    """Keep a data file, with the time at which it was last written."""
    if isinstance(path, str | os.PathLike) and not getattr(_watching, "busy", False):
        _watching.busy = True  # Looking at a path is itself heard.
        try:
            with suppress(OSError, ValueError, TypeError, RuntimeError):
                file = Path(path).expanduser().absolute()
                wanted = file not in files and file.is_file() and _is_data(file)
                if wanted and not _by_an_import(sys._getframe()):
                    files[file] = file.stat().st_mtime_ns
        finally:
            _watching.busy = False


@cache
def _listen() -> None:
    """Python cannot remove an audit hook, so there is one, idle outside `files_read`."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" or event == "sqlite3.connect":
            opened = getattr(_watching, "opened", None)
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC)
            if opened is not None and not writes:
                _note(arguments[0], opened)

    sys.addaudithook(hear)


@contextmanager
def files_read(names: list[str]) -> Iterator[None]:
    """Add to `names` each data file that this thread opens through Python meanwhile."""
    _listen()
    _watching.opened = opened = dict[Path, int]()
    try:
        yield
    finally:
        _watching.opened = None
        names += [file.name for file in opened]


@cache
def _path_parameters(code: CodeType) -> tuple[str, ...]:
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if code.co_name == "__fspath__":
        return parameters
    return tuple(filter(_TAKES_A_PATH.search, parameters))


@contextmanager
def files_named(names: list[str]) -> Iterator[None]:
    """Add to `names` each data file whose path is passed to a function, unless to write it.

    This slows every call, so it is for one run and not for all.
    """
    named: dict[Path, int] = {}
    seen: set[str] = set()

    def hear(frame: FrameType, event: str, _: object) -> None:
        if event == "call":
            for parameter in _path_parameters(frame.f_code):
                value = frame.f_locals.get(parameter)
                if issubclass(type(value), str | Path) and (path := str(value)) not in seen:
                    seen.add(path)
                    _note(path, named)

    profiler = sys.getprofile()
    sys.setprofile(hear)
    try:
        yield
    finally:
        getattr(
            profiler, "enable", partial(sys.setprofile, profiler)
        )()  # cProfile's is no function
        names += [
            x.name for x, time in named.items() if x.exists() and x.stat().st_mtime_ns == time
        ]
