"""Telling a user's code and files from those of Python, installed libraries and ratiorl."""

import site
import sys
import sysconfig
from functools import cache
from pathlib import Path


@cache
def _folders(search_path: tuple[str, ...]) -> tuple[Path, ...]:
    """Python's own folders, and any but the script's in which pip has installed something."""
    # Windows lists the environment's own folder too, which `python -m venv .` makes the user's.
    packages = [x for x in site.getsitepackages() if Path(x) != Path(sys.prefix)]
    usual = [sysconfig.get_path("stdlib"), *packages, site.getusersitepackages()]
    targets = [x for x in search_path[1:] if x and any(Path(x).glob("*.dist-info"))]
    return tuple(Path(folder).resolve() for folder in usual + targets)


def is_installed(file: Path) -> bool:
    """Whether a file came with Python or with a library."""
    return any(map(file.resolve().is_relative_to, _folders(tuple(map(str, sys.path)))))


@cache
def is_users(module: str | None) -> bool:
    """Whether a module is neither Python's, an installed library's nor ours."""
    if (module or "").partition(".")[0] in {*sys.stdlib_module_names, "ratiorl"}:
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return not file or not is_installed(Path(file))
