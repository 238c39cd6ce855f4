"""The rules of docs/architecture.md."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "streameval"
LAYERS = [
    "kernel",
    "core",
    "metrics",
    "grouping",
    "storage",
    "checkpoint",
    "rules",
    "sources",
    "jobs",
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
