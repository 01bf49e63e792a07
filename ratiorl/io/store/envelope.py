"""The JSON files that users keep: readable, with a format name and version, and holding no code."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ratiorl.errors import InputError
from ratiorl.io.store.codec import digest

MAX_BYTES = 100_000_000

# No string can match, since JSON's strings hold no line breaks.
_NUMBER_LIST = re.compile(rb"\[\n[-+.,\deE\s]+\]")

T = TypeVar("T")


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


def stored_json(kind: str, version: int, body: Mapping[str, Any], checked: bool = True) -> bytes:
    """The file's text, with each list of numbers on one line, and a checksum of the values."""
    text = msgspec.json.encode(body, enc_hook=lambda x: x.item())
    file = {"format": f"ratiorl-{kind}", "version": version, **msgspec.json.decode(text)}
    if checked:
        file["checksum"] = _checksum(file)
    text = msgspec.json.format(msgspec.json.encode(file), indent=1)
    return _NUMBER_LIST.sub(lambda found: b"[%s]" % b" ".join(found[0][1:-1].split()), text) + b"\n"


def _checksum(file: Mapping[str, Any]) -> str:
    values = {key: value for key, value in file.items() if key not in ("format", "version")}
    return digest(values | {"checksum": ""})


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            text = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB, too large to be one of ours.")
    return text.removeprefix(codecs.BOM_UTF8)  # Editors on Windows may add one.


def damaged(path: Path, kind: str, cause: object) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a {kind}: {str(cause).rstrip('.')}. "
        f"Restore it from a copy, or make the {kind} again."
    )


def stored_kind(path: Path) -> str:
    """What the file says it is, or nothing."""
    try:
        return msgspec.json.decode(read_bytes(path), type=_Header).format.removeprefix("ratiorl-")
    except (ValueError, msgspec.DecodeError, RecursionError):
        return ""


def read_stored(path: Path, kind: str, version: int, body: type[T]) -> T:
    """A file of any version up to `version`. A `body` with a version field is told which."""
    text = read_bytes(path)
    try:
        file = msgspec.json.decode(text)
        header = msgspec.convert(file, _Header)
        if header.format == f"ratiorl-{kind}" and 1 <= header.version <= version:
            unchecked = kind == "run" or (kind, header.version) == ("plan", 1)
            if not unchecked and file.get("checksum") != _checksum(file):
                raise ValueError("it has changed since it was saved (its checksum differs)")
            return msgspec.convert(file, body)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise damaged(path, kind, error) from error
    if header.format == f"ratiorl-{kind}" and header.version > version:
        raise InputError(
            f"{path} is a version {header.version} {kind}, and this ratiorl reads up to "
            f"version {version}. Upgrade ratiorl."
        )
    raise InputError(f"{path} is not a saved {kind}. Name the {kind}.json that ratiorl wrote.")
