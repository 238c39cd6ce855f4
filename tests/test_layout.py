"""The rules of docs/architecture.md."""

import ast
from fnmatch import fnmatch
from pathlib import Path

import pytest

import streameval as se
from streameval.accumulators.accumulator import PlainAccumulator
from streameval.results.result import Metrics
from streameval.state.kind import Kind

PACKAGE = Path(__file__).parent.parent / "streameval"
LAYERS = [
    "kernel",
    "core",
    "metrics",
    "grouping",
    "storage",
    "pane_states",
    "checkpoint",
    "rules",
    "doubts",
    "sources",
    "jobs",
    "torch",
    "report",
    "monitor",
    "cli",
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "streameval":
            yield from node.module.split(".")[1:2] or (alias.name for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    paths = [*PACKAGE.glob(f"{layer}/**/*.py"), *PACKAGE.glob(f"{layer}.py")]
    above = LAYERS[LAYERS.index(layer) + 1 :]
    upward = {(path.name, found) for path in paths for found in imported_layers(path) if found in above}
    assert paths
    assert upward <= {("result.py", "report")}


SOURCES = {path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_bytes()) for path in sorted(PACKAGE.rglob("*.py"))}
# Python's own names that start with one underscore, and PySpark's only way to a query's plan.
NOT_PRIVATE = {"_replace", "_asdict", "_fields", "_make", "_exit", "_getframe", "_jdf"}
# A kind's formulas, its jobs, its report, and its entries in the package, the reports and the command.
KINDS_OWN_FILES = [
    "__init__.py",
    "metrics/*",
    "jobs/exact.py",
    "jobs/compare*.py",
    "jobs/pairing.py",
    "jobs/drift.py",
    "report/kinds.py",
    "report/binary/*",
    "report/multiclass.py",
    "report/multilabel.py",
    "report/regression*.py",
    "report/forecast.py",
    "report/comparison.py",
    "report/drift.py",
    "monitor/scores.py",
    "cli/kinds.py",
    "cli/extras.py",
    "cli/compare.py",
    "cli/drift.py",
]


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in NOT_PRIVATE


def is_self(node):
    return isinstance(node, ast.Name) and node.id in ("self", "cls")


def members_defined_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and is_self(node.value):
            yield node.attr


def names_reached_in(tree):
    """What is imported, or taken from an object with a dot, with `getattr` or with its kin."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.ImportFrom):
            yield from (alias.name for alias in node.names if alias.name != "*")
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("getattr", "hasattr", "setattr"):
            yield from (name.value for name in node.args[1:2] if isinstance(name, ast.Constant))


def foreign_members(tree):
    own = set(members_defined_in(tree))
    imported = {alias.name for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) for alias in node.names}
    return {name for name in names_reached_in(tree) if is_private(name) and (name not in own or name in imported)}


def test_no_file_uses_another_files_underscore_member():
    assert {name: found for name, tree in SOURCES.items() if (found := foreign_members(tree))} == {}


@pytest.mark.parametrize(
    "source", ["other._x", "other._x = 1", "self._x()", "from other import _x", "getattr(other, '_x', None)"]
)
def test_each_way_to_an_underscore_member_is_seen(source):
    assert foreign_members(ast.parse(source)) == {"_x"}


def classes_of_kinds():
    """Every kind, with its accumulator and its results."""
    for name in se.__all__:
        getattr(se, name)
    classes = [Kind, PlainAccumulator, Metrics]
    for known in classes:
        classes += known.__subclasses__()
    return {known.__name__ for known in classes if known.__module__.startswith("streameval.metrics.")}


def test_only_a_kinds_own_files_name_its_classes():
    classes = classes_of_kinds()
    assert classes >= {"MeanKind", "BinaryAccumulator", "MulticlassResult", "ComparisonResult"}
    found = {}
    for name, tree in SOURCES.items():
        texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        if not any(fnmatch(name, pattern) for pattern in KINDS_OWN_FILES):
            found[name] = classes.intersection([*names_reached_in(tree), *texts])
    assert {name: named for name, named in found.items() if named} == {}
