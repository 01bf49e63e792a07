"""Writing files so that nothing is lost: not to a kill, a full disk, or another run."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from pathlib import Path

from ratiorl.errors import InputError, RatioRLError

_protected: ContextVar[tuple[Path | str | None, ...]] = ContextVar("protected", default=())


@contextmanager
def protecting(inputs: Iterable[Path | str | None]) -> Iterator[None]:
    """Within this block, every write refuses these inputs, whether or not it is told of them."""
    token = _protected.set((*_protected.get(), *inputs))
    try:
        yield
    finally:
        _protected.reset(token)


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its place first, and rename them only when all are on disk."""
    refuse_overwriting(contents)
    drafts = {path: path.parent / f".ratiorl-{uuid.uuid4().hex}.tmp" for path in contents}
    try:
        for path, content in contents.items():
            if path.is_dir():
                raise RatioRLError(f"Cannot write {path}: it is a folder. Name a file.")
            path.parent.mkdir(parents=True, exist_ok=True)
            with drafts[path].open("wb") as draft:
                draft.write(content.encode() if isinstance(content, str) else content)
                draft.flush()
                os.fsync(draft.fileno())
        for path in contents:
            drafts[path].replace(path)
    except OSError as error:
        raise RatioRLError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another place."
        ) from error
    finally:
        for leftover in filter(Path.exists, drafts.values()):
            leftover.unlink()


def refuse_overwriting(
    outputs: Iterable[Path | None], inputs: Iterable[Path | str | None] = ()
) -> None:
    """Refuse to replace an input, or to put a table where the next run would take it for one."""
    given = [Path(os.path.expanduser(x)) for x in (*_protected.get(), *inputs) if x]  # noqa: PTH111 (never raises)
    folders = list(filter(os.path.isdir, given))
    tables = [file for folder in folders for file in folder.glob("*") if _is_table(file)]
    read = set(map(_identity, given + tables)) - {None}
    for path in filter(None, outputs):
        if not os.path.isdir(path) and _identity(path) in read:  # noqa: PTH112 (never raises)
            raise InputError(f"{path} is an input of this run. Choose another --out.")
        if folders and _is_table(path) and _identity(path.parent) in read:
            raise InputError(
                f"{path.parent} is a folder of inputs, and a table written there would be read as "
                "one next time. Choose another --out."
            )


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for all names of one file: through links, and in any case where case is ignored."""
    try:
        status = path.resolve().stat()
    except (OSError, ValueError, RuntimeError):
        return None
    return status.st_dev, status.st_ino


def _is_table(path: Path) -> bool:
    from ratiorl.io.tables.opening import SUFFIXES

    return path.suffix.lower() in SUFFIXES


def write_folder(
    folder: str | os.PathLike[str],
    contents: Mapping[str, str | bytes],
    inputs: Iterable[Path | str | None] = (),
) -> Path:
    """Write files by name: all or none, and never over `inputs`. Gives the folder's path."""
    place = Path(folder).expanduser()
    paths = {place / name: content for name, content in contents.items()}
    refuse_overwriting(paths, inputs)
    write_files(paths)
    return place


def unused_folder(name: str) -> Path:
    """Make the folder `name`, or `name-2` and so on. Making it claims it, so runs never share one.

    Call it when the results are ready, or a run that fails leaves an empty folder.
    """
    for number in count(1):
        path = Path(name if number == 1 else f"{name}-{number}")
        try:
            path.mkdir()
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise RatioRLError(
                f"Cannot make the folder {path}: {error.strerror}. Choose a place with --out."
            ) from error
    return path


def check_folder(folder: Path | str) -> Path:
    """Refuse, before a long run, a folder that could not be written at its end."""
    path = Path(folder).expanduser()
    if path != Path():  # Here, a run that names no folder makes a new one.
        refuse_overwriting([path / f"{uuid.uuid4().hex}.csv"])
    nearest = next(each for each in (path, *path.absolute().parents) if os.path.exists(each))  # noqa: PTH110 (never raises)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"Cannot write to {nearest.absolute()}: a file, or read-only. Choose another --out."
        )
    return path
