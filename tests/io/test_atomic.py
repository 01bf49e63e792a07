import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ratiorl import InputError, RatioRLError
from ratiorl.io.atomic import (
    check_folder,
    protecting,
    refuse_overwriting,
    unused_folder,
    write_files,
    write_folder,
)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files({Path("prices/SPY.csv"): "kept", Path("elsewhere/TLT.csv"): "kept"})


@pytest.fixture
def links(tmp_path):
    try:
        Path("prices/TLT.csv").symlink_to(tmp_path / "elsewhere/TLT.csv")
    except OSError:
        pytest.skip("Windows lets only some users make links.")
    Path("link").symlink_to("prices", target_is_directory=True)
    os.link("prices/SPY.csv", "twin.csv")


def test_runs_at_once_never_share_a_folder():
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(unused_folder, ["plan"] * 16))
    assert {f.name for f in folders} == {"plan", *(f"plan-{n}" for n in range(2, 17))}


@pytest.mark.parametrize(
    "name",
    ["prices/SPY.csv", "link/SPY.csv", "new/../prices/SPY.csv", "twin.csv", "elsewhere/TLT.csv"],
)
def test_a_file_in_a_folder_of_inputs_is_kept_under_any_of_its_names(name, links):
    with protecting(["prices"]), pytest.raises(InputError, match="is an input"):
        write_files({Path(name): "lost"})
    assert Path("prices/SPY.csv").read_text() == Path("prices/TLT.csv").read_text() == "kept"


def test_a_new_table_may_not_join_a_folder_of_inputs():
    with pytest.raises(InputError, match="be read as one next time"):
        refuse_overwriting([Path("prices/orders.csv")], ["prices"])
    with protecting(["prices", "3%", None]):
        write_files({Path("prices/policy.json"): "{}", Path("prices/out/orders.csv"): "new"})
    assert Path("prices/out/orders.csv").read_text() == "new"


OLD = {"run.json": "1", "summary.csv": "old", "report.xlsx": b"old", "trades.csv": "old"}
NEW = {"run.json": "2", "summary.csv": "new", "trades.csv": "new", "value.csv": "new"}


def files(folder="out", pattern="[!.]*"):
    return {path.name: path.read_text() for path in Path(folder).glob(pattern)}


def test_a_new_run_replaces_the_old_one_whole_and_nothing_else():
    write_folder("out", {"plan.json": "plan", "fan.csv": "plan"})
    write_folder("out", OLD)
    Path("out/notes.csv").write_text("mine")
    write_folder("out", NEW)
    assert files() == NEW | {"notes.csv": "mine", "plan.json": "plan", "fan.csv": "plan"}
    assert list(files(pattern=".*")) == [".ratiorl.json"]


def test_one_table_written_again_leaves_its_set_and_goes_with_it():
    write_folder("out", {"plan.json": "1", "today.csv": "1", "fan.csv": "1"})
    write_folder("out", {"today.csv": "2"})
    assert files() == {"plan.json": "1", "today.csv": "2", "fan.csv": "1"}
    write_folder("out", {"plan.json": "3"})
    assert files() == {"plan.json": "3"}


@pytest.mark.parametrize("name", ["value.csv", "trades.csv", "report.xlsx"])
def test_a_file_that_the_user_made_or_edited_is_neither_replaced_nor_removed(name):
    write_folder("out", OLD)
    Path("out", name).write_text("mine")
    before = files(pattern="*")
    for attempt in (check_folder, write_folder):
        with pytest.raises(InputError, match=f"has {name}, which ratiorl did not write"):
            attempt("out", NEW)
    assert files(pattern="*") == before
    Path("out", name).rename("moved")
    write_folder("out", NEW)
    assert files() == NEW


@pytest.mark.parametrize("failure", [PermissionError(13, "Denied"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", range(10))
def test_a_failure_at_any_rename_leaves_the_old_set_whole(step, failure, monkeypatch):
    write_folder("out", OLD)
    before, steps = files(pattern="*"), iter(range(99))

    def failing(move):
        def attempt(source, target):
            assert not {"old", "new"} <= set(files().values())
            if next(steps) == step:
                raise failure
            return move(source, target)

        return attempt

    monkeypatch.setattr(Path, "rename", failing(Path.rename))
    monkeypatch.setattr(Path, "replace", failing(Path.replace))
    with pytest.raises((RatioRLError, KeyboardInterrupt), match=r"Close it if|^$"):
        write_folder("out", NEW)
    assert files(pattern="*") == before


def test_a_damaged_record_gives_no_right_to_a_file():
    write_folder("out", OLD)
    Path("out/.ratiorl.json").write_text("{")
    with pytest.raises(InputError, match="did not write"):
        write_folder("out", NEW)


def test_a_folder_on_a_drive_that_is_not_there_is_refused(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match="no such drive"):
        patch.setattr(os.path, "exists", lambda path: False)  # as for Q:\out and Q:\
        check_folder("out")


def test_a_name_that_the_system_refuses_is_not_blamed_on_the_disk():
    with pytest.raises(RatioRLError, match="shorter, plainer name"):
        write_folder("x" * 300, NEW)


def test_files_are_told_apart_on_a_drive_that_does_not_number_them(monkeypatch):
    def unnumbered(path, **options):
        mode, _, *rest = os.stat(path, **options)  # noqa: PTH116
        return os.stat_result([mode, 0, *rest])

    monkeypatch.setattr(Path, "stat", unnumbered)
    refuse_overwriting([Path("elsewhere/TLT.csv")], ["prices/SPY.csv"])
    with pytest.raises(InputError, match="is an input"):
        refuse_overwriting([Path("elsewhere/../prices/SPY.csv")], ["prices/SPY.csv"])
