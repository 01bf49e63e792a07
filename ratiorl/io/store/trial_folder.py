"""The folder in which a study keeps its finished trials."""

import hashlib
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import pandas as pd

from ratiorl.io.atomic import write_files


class TrialFolder:
    """A file's name is its trial's key and the checksum of its bytes, so damage cannot pass."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged = 0
        self._files: dict[str, list[Path]] = {}
        for file in sorted(path.glob("*-*.parquet")):
            self._files.setdefault(file.stem.partition("-")[0], []).append(file)

    def load(self, key: str) -> pd.DataFrame | None:
        for file in self._files.get(key, []):
            with suppress(OSError):
                if file == self._file(key, content := file.read_bytes()):
                    return pd.read_parquet(BytesIO(content))
                self.damaged += 1
                file.unlink()
        return None

    def save(self, key: str, outcome: pd.DataFrame) -> None:
        content = outcome.to_parquet()
        write_files({self._file(key, content): content})

    def _file(self, key: str, content: bytes) -> Path:
        return self.path / f"{key}-{hashlib.sha256(content).hexdigest()[:24]}.parquet"
