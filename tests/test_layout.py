"""Rules on the package's shape that the layers in pyproject.toml do not cover."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


@pytest.fixture(scope="module")
def modules():
    """The statements of each module, those inside functions and TYPE_CHECKING blocks too."""
    kinds = ast.Import | ast.ImportFrom | ast.ClassDef
    return {
        module_name(path): [
            x for x in ast.walk(ast.parse(path.read_bytes())) if isinstance(x, kinds)
        ]
        for path in ROOT.glob("ratiorl/**/*.py")
    }


def imported(importer, modules):
    is_package = ROOT.joinpath(*importer.split(".")).is_dir()
    package = importer if is_package else importer.rpartition(".")[0]
    for node in modules[importer]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{source}.{alias.name}" for alias in node.names)
            yield from (name if name in modules else source for name in names)


def test_no_files_import_each_other_even_by_way_of_others(modules):
    graph = {name: set(imported(name, modules)) & set(modules) for name in modules}
    order = list(TopologicalSorter(graph).static_order())  # Raises an error that names any cycle.
    assert order.index("ratiorl.errors") < order.index("ratiorl.cli.main")


def test_no_two_classes_that_a_file_may_name_share_a_name(modules):
    classes = [x for nodes in modules.values() for x in nodes if isinstance(x, ast.ClassDef)]
    stored = [x.name for x in classes if "storable" in map(ast.unparse, x.decorator_list)]
    assert len(stored) == len(set(stored)) > 40


def test_io_runs_no_backtest(modules):
    runners = {"backtest.compare", "backtest.engine", "accounting.ledger", "studies.sweep"}
    runners = {f"ratiorl.{name}" for name in runners}
    for name in modules:
        if name.startswith("ratiorl.io"):
            assert not runners & set(imported(name, modules)), name
