import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def test_ci_runs_each_dependency_at_its_lowest_version_and_at_an_allowed_one():
    def pins(name):
        lines = (ROOT / ".ci" / name).read_text().splitlines()
        return dict(line.split("==") for line in lines if not line.startswith("#"))

    lowest, usual = pins("lowest.txt"), pins("requirements.txt")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for needed in map(Requirement, project["dependencies"]):
        (floor,) = (each.version for each in needed.specifier if each.operator == ">=")
        assert f"{lowest[needed.name]}.".startswith(f"{floor}."), needed
        assert usual[needed.name] in needed.specifier, needed
