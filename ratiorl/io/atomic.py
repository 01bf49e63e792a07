"""Writing a file so that a kill or a full disk leaves the old one whole."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path

from ratiorl.errors import RatioRLError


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
