import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ratiorl import InputError
from ratiorl.io.atomic import protecting, refuse_overwriting, unused_folder, write_files


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files({Path("prices/SPY.csv"): "kept", Path("elsewhere/TLT.csv"): "kept"})
    Path("prices/TLT.csv").symlink_to(tmp_path / "elsewhere/TLT.csv")
    Path("link").symlink_to("prices")
    os.link("prices/SPY.csv", "twin.csv")


def test_runs_at_once_never_share_a_folder():
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(unused_folder, ["plan"] * 16))
    assert {f.name for f in folders} == {"plan", *(f"plan-{n}" for n in range(2, 17))}


@pytest.mark.parametrize(
    "name",
    ["prices/SPY.csv", "link/SPY.csv", "new/../prices/SPY.csv", "twin.csv", "elsewhere/TLT.csv"],
)
def test_a_file_in_a_folder_of_inputs_is_kept_under_any_of_its_names(name):
    with protecting(["prices"]), pytest.raises(InputError, match="is an input"):
        write_files({Path(name): "lost"})
    assert Path("prices/SPY.csv").read_text() == Path("prices/TLT.csv").read_text() == "kept"


def test_a_new_table_may_not_join_a_folder_of_inputs():
    with pytest.raises(InputError, match="be read as one next time"):
        refuse_overwriting([Path("prices/orders.csv")], ["prices"])
    with protecting(["prices", "3%", None]):
        write_files({Path("prices/policy.json"): "{}", Path("prices/out/orders.csv"): "new"})
    assert Path("prices/out/orders.csv").read_text() == "new"
