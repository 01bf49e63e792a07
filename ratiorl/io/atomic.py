"""Writing a file so that a kill or a full disk leaves the old one whole."""

import os
import uuid
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from ratiorl.errors import InputError, RatioRLError


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its place first, and rename them only when all are on disk."""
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


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    read = {Path(path).expanduser().resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in read:
            raise InputError(f"{path} is an input of this run. Choose another --out.")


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
    """`name`, or `name-2` and so on, so that no earlier result is replaced unasked."""
    candidates = (Path(name if n == 1 else f"{name}-{n}") for n in count(1))
    return next(path for path in candidates if not path.exists())


def check_folder(folder: Path | str) -> Path:
    """Refuse, before a long run, a folder that could not be written at its end."""
    path = Path(folder).expanduser()
    nearest = next(each for each in (path, *path.absolute().parents) if os.path.exists(each))  # noqa: PTH110 (never raises)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"Cannot write to {nearest.absolute()}: a file, or read-only. Choose another --out."
        )
    return path
