import runpy

import pytest
from filelock import FileLock
from numba import config

from ratiorl.compiled import compiled


def test_a_loop_runs_where_nothing_can_be_cached():
    # A function with no source file leaves numba as stuck as a read-only install does.
    assert compiled()(eval("lambda x: x + 1"))(1) == 2


def test_a_first_run_goes_on_if_another_process_never_finishes_compiling(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("ratiorl.compiled._LONGEST_COMPILE_SECONDS", 0.01)
    (source := tmp_path / "loops.py").write_text("def double(x):\n    return 2 * x\n")
    loop = compiled()(runpy.run_path(str(source), run_name=__name__)["double"])
    with FileLock(f"{loop._cache._cache_file._index_path}.lock"):
        assert loop(21) == 42


DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "a hole": lambda content: content[:400] + b"\xff" * 300 + content[700:],
    "overwritten": lambda content: bytes(len(content)),
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_made_again(tmp_path, monkeypatch, suffix, damage):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    (source := tmp_path / "loops.py").write_text("def double(x):\n    return 2 * x\n")

    def hits():
        loop = compiled()(runpy.run_path(str(source), run_name=__name__)["double"])
        assert loop(21) == 42
        return sum(loop.stats.cache_hits.values())

    hits()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [hits(), hits()] == [0, 1]
