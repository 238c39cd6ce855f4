"""The rules of docs/architecture.md that the contracts of import-linter, in pyproject.toml, cannot state."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "streameval"
# Python's own names that start with one underscore, and PySpark's only way to a query's plan.
NOT_PRIVATE = {"_replace", "_asdict", "_fields", "_make", "_exit", "_getframe", "_jdf"}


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


@pytest.mark.long
def test_no_file_uses_another_files_underscore_member():
    trees = {path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
    assert {name: found for name, tree in trees.items() if (found := foreign_members(tree))} == {}


@pytest.mark.parametrize(
    "source", ["other._x", "other._x = 1", "self._x()", "from other import _x", "getattr(other, '_x', None)"]
)
def test_each_way_to_an_underscore_member_is_seen(source):
    assert foreign_members(ast.parse(source)) == {"_x"}


def test_no_circle_of_imports_passes_through_a_package_itself():
    """import-linter finds the circles between siblings, but not those between a module and its `__init__.py`."""
    graph = pytest.importorskip("grimp").build_graph("streameval", cache_dir=None)
    TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules}).prepare()
