"""The examples in the README, the docs and the notebooks run as written, offline."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.manual


def examples(language):
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    blocks = {
        p.name: re.findall(rf"^```{language}\n(.*?)^```", p.read_text("utf-8"), re.M | re.S)
        for p in pages
    }
    return [pytest.param("\n".join(found), id=name) for name, found in blocks.items() if found]


@pytest.fixture
def run(tmp_path):
    for folder in ("data", "strategies", "backtests"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("markets"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    return lambda *command: subprocess.run(command, cwd=tmp_path, env=env, check=False).returncode


@pytest.mark.parametrize("code", examples("python"))
def test_a_pages_python_runs(code, run):
    assert run(sys.executable, "-c", code) == 0


@pytest.mark.parametrize("code", [*examples("bash"), "python backtests/run_backtest.py"])
def test_a_pages_commands_run(code, run):
    assert run("bash", "-ec", code) == 0


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("strategies/*.ipynb")))
def test_a_notebook_runs(name, run):
    assert run("jupyter", "execute", f"strategies/{name}") == 0
