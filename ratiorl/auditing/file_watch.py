"""Noticing when a user's code reads a data file, which may hold any date."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

_TABLES = (".csv", ".tsv", ".gz", ".parquet", ".feather", ".xls", ".xlsx", ".h5", ".db", ".sqlite")
# Libraries read such files of their own.
_PERHAPS_TABLES = (".json", ".txt", ".zip", ".npy", ".pkl", ".pickle")

_watching = threading.local()


@cache
def _listen() -> None:
    """Python cannot remove an audit hook, so there is one, idle outside `files_read`."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" or event == "sqlite3.connect":
            names, path = getattr(_watching, "names", None), arguments[0]
            writes = event == "open" and arguments[2] & os.O_WRONLY
            if names is not None and not writes and isinstance(path, str | os.PathLike):
                file = Path(path)
                installed = file.is_relative_to(sys.prefix) or file.is_relative_to(sys.base_prefix)
                if file.suffix.lower() in _TABLES + _PERHAPS_TABLES * (not installed):
                    names.append(file.name)

    sys.addaudithook(hear)


@contextmanager
def files_read(names: list[str]) -> Iterator[None]:
    """Add to `names` each data file that this thread opens meanwhile."""
    _listen()
    _watching.names = names
    try:
        yield
    finally:
        _watching.names = None
