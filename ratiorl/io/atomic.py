"""Writing files so that nothing is lost: not to a kill, a full disk, or another run."""

import errno
import os
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from ratiorl.errors import InputError, RatioRLError, listed

if TYPE_CHECKING:
    from ratiorl.io.written import Written

_protected: ContextVar[tuple[Path | str | None, ...]] = ContextVar("protected", default=())


@contextmanager
def protecting(inputs: Iterable[Path | str | None]) -> Iterator[None]:
    """Within this block, every write refuses these inputs, whether or not it is told of them."""
    token = _protected.set((*_protected.get(), *inputs))
    try:
        yield
    finally:
        _protected.reset(token)


def write_files(contents: Mapping[Path, str | bytes], removing: Iterable[Path] = ()) -> None:
    """Write these files and remove those, or on any failure leave every one as it was."""
    gone = list(removing)
    refuse_overwriting([*contents, *gone])
    drafts = {path: _beside(path) for path in contents}
    try:
        for path, content in contents.items():
            if path.is_dir():
                raise RatioRLError(f"Cannot write {path}: it is a folder. Name a file.")
            with _explained(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                with drafts[path].open("wb") as draft:
                    draft.write(_encoded(content))
                    draft.flush()
                    os.fsync(draft.fileno())
        _swap(drafts, gone)
    finally:
        for leftover in filter(os.path.exists, drafts.values()):
            leftover.unlink()


def _swap(drafts: dict[Path, Path], gone: list[Path]) -> None:
    """All old files step aside before a new one comes, so even a kill cannot mix the two."""
    old = [*reversed(drafts), *gone] if len(drafts) + len(gone) > 1 else []  # One rename is atomic.
    aside = {path: _beside(path) for path in old if os.path.lexists(path)}
    with ExitStack() as undo:
        for path, place in aside.items():
            with _explained(path):  # Windows refuses this while the file is open in Excel.
                path.rename(place)
            undo.callback(place.rename, path)
        for path, draft in drafts.items():
            with _explained(path):
                draft.replace(path)
            undo.callback(path.unlink)
        undo.pop_all()
    for place in aside.values():
        with suppress(OSError):  # A virus scanner may hold it, and the new files are in place.
            place.unlink()


def _beside(path: Path) -> Path:
    return path.parent / f".ratiorl-{uuid.uuid4().hex}.tmp"


def _encoded(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Free some space"
        if isinstance(error, PermissionError):
            remedy = "Close it if another program has it open,"
        elif error.errno in (errno.EINVAL, errno.ENAMETOOLONG, errno.ENOENT):
            remedy = "Use a shorter, plainer name,"  # Windows takes no ? or *, nor a long path.
        raise RatioRLError(
            f"Cannot write {path}: {error.strerror}. No file was changed. {remedy} or choose "
            "another place."
        ) from error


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


def _identity(path: Path) -> tuple[int, int] | Path | None:
    """The same for all names of one file: through links, and in any case where case is ignored."""
    try:
        status = (whole := path.resolve()).stat()
    except (OSError, ValueError, RuntimeError):
        return None
    # Some network drives on Windows give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else whole


def _is_table(path: Path) -> bool:
    from ratiorl.io.tables.opening import SUFFIXES

    return path.suffix.lower() in SUFFIXES


def write_folder(
    folder: str | os.PathLike[str],
    contents: Mapping[str, str | bytes],
    inputs: Iterable[Path | str | None] = (),
) -> Path:
    """Write files by name: all or none, and only over what ratiorl wrote. Gives the folder.

    With a run.json or a plan.json, what is left of the earlier run or plan there is removed.
    """
    from ratiorl.io.written import HEADS, RECORD, Written, record_json

    place = Path(folder).expanduser()
    head = next((name for name in HEADS if name in contents), "")
    with protecting(inputs):
        kept, stale = _make_way(place, contents)
        files = {name: _encoded(content) for name, content in contents.items()}
        # A table that is written again alone stays part of its set.
        record = kept | {
            name: Written.of(content, head or (kept[name].head if name in kept else ""))
            for name, content in files.items()
        }
        files = {RECORD: record_json(record)} | files
        write_files({place / name: files[name] for name in files}, [place / x for x in stale])
    return place


def _make_way(folder: Path, names: Collection[str]) -> tuple[dict[str, "Written"], list[str]]:
    """What stays in the folder's record when `names` are written, and the files to remove."""
    from ratiorl.io.written import written_in

    refuse_overwriting([folder / name for name in names])
    with _explained(folder):
        ours = written_in(folder)
        stale = [name for name, x in ours.items() if x.head in names and name not in names]
        there = [name for name in [*names, *stale] if (folder / name).is_file()]
        theirs = [x for x in there if x not in ours or not ours[x].is_still(folder / x)]
    if theirs:
        raise InputError(
            f"{folder.absolute()} has {listed(theirs)}, which ratiorl did not write or which "
            f"changed since. Choose another --out, or move {'them' if theirs[1:] else 'it'} away."
        )
    return {name: x for name, x in ours.items() if name not in stale}, stale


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


def check_folder(folder: Path | str, names: Collection[str] = ()) -> Path:
    """Refuse, before a long run, a folder in which `names` could not be written at its end."""
    path = Path(folder).expanduser()
    if path != Path():  # Here, a run that names no folder makes a new one.
        refuse_overwriting([path / f"{uuid.uuid4().hex}.csv"])
    nearest = next(filter(os.path.exists, (path, *path.absolute().parents)), None)
    if nearest is None:
        raise InputError(f"Cannot write to {path}: there is no such drive. Choose another --out.")
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"Cannot write to {nearest.absolute()}: a file, or read-only. Choose another --out."
        )
    if names:
        _make_way(path, names)
    return path
