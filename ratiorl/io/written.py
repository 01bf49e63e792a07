"""Which files in a folder ratiorl wrote, so that it replaces no others."""

import hashlib
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

RECORD = ".ratiorl.json"
# Each of these heads a set of files, which the next set with that head supersedes.
HEADS = ("run.json", "plan.json")

_REPORT = rb"<!doctype html>.*(--config run\.json</code>|<title>ratiorl plan)"
_AUDITS = "look_ahead seeds rebalance_days sub_periods break_even_fees capacity lags learning"
# For folders with no record: what vouches for a set, and how each of its files opens.
_UNRECORDED = {
    ("run.json", rb'\{\s*"format": "ratiorl-run"'): {
        "report.html": _REPORT,
        "summary.csv": b"strategy,omega,growth_rate,",
        "verdict.csv": b"strategy,baseline,omega_diff,",
        "events.csv": b"date,asset,event,detail",
        "trades.csv": b"date,strategy,asset,value,weight,price,fee,",
        **dict.fromkeys(["weights.csv", "holdings.csv"], b"date,strategy,"),
        **{f"audit_{name}.csv": b"" for name in _AUDITS.split()},
    },
    ("plan.json", rb'\{\s*"format": "ratiorl-plan"'): {
        "report.html": _REPORT,
        "today.csv": b"asset,weight",
        "outcomes.csv": b"case,policy,",
        "fan.csv": b"case,years,",
        "frontier.csv": b"policy,risky_share,",
        "allocation_map.csv": b"years,regime,",
    },
    ("trials/*-*.parquet", b"PAR1"): dict.fromkeys(
        ["results.csv", "verdict.csv", "overall.csv"], b"(market,)?(variant|strategy),"
    ),
}


class Written(msgspec.Struct, frozen=True):
    sha256: str
    head: str = ""

    @classmethod
    def of(cls, content: bytes, head: str) -> "Written":
        return cls(hashlib.sha256(content).hexdigest(), head)

    def is_still(self, path: Path) -> bool:
        return self == Written.of(path.read_bytes(), self.head)


class _Record(msgspec.Struct):
    files: dict[str, Written]


def record_json(files: Mapping[str, Written]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(_Record(dict(files))), indent=1) + b"\n"


def written_in(folder: Path) -> dict[str, Written]:
    """The files there that ratiorl wrote, as they were when it wrote them."""
    try:
        files = msgspec.json.decode((folder / RECORD).read_bytes(), type=_Record).files
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        files = _recognised(folder)
    return {k: x for k, x in files.items() if k == Path(k).name and (folder / k).is_file()}


def _recognised(folder: Path) -> dict[str, Written]:
    """Release 0.2.0 kept no record, and a copy of a folder may have left it behind."""
    found = {}
    for (pattern, opening), openings in _UNRECORDED.items():
        voucher = next(filter(Path.is_file, folder.glob(pattern)), None)
        if voucher is None or not re.match(opening, voucher.read_bytes()):
            continue
        head = pattern if pattern in HEADS else ""
        own = {head: opening} if head else {}
        if head == "run.json":
            own |= _run_openings(voucher)
        for name, start in (openings | own).items():
            path = folder / name
            if path.is_file() and re.match(start, content := path.read_bytes(), re.DOTALL):
                found[name] = Written.of(content, head)
    return found


def _run_openings(run: Path) -> dict[str, bytes]:
    """A run's files that open as any other table or workbook might."""
    openings = {}
    with suppress(msgspec.DecodeError, KeyError, TypeError, StopIteration):
        first = re.escape(next(iter(msgspec.json.decode(run.read_bytes())["strategies"])).encode())
        openings = dict.fromkeys(["returns.csv", "value.csv"], b"date,[\"']*" + first)
    with (
        suppress(OSError, KeyError, zipfile.BadZipFile),
        zipfile.ZipFile(run.with_name("report.xlsx")) as book,
    ):
        if book.read("docProps/core.xml").count(b"2000-01-01T00:00:00Z") == 2:  # made and saved
            openings["report.xlsx"] = b"PK"
    return openings
