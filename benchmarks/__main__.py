"""python -m benchmarks [SECTION...] [--scale 0.1] prints Markdown tables. Run nothing else meanwhile."""

import argparse
import importlib
import os
import platform
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

SECTIONS = (
    "updates",
    "inputs",
    "files",
    "job",
    "cores",
    "budget",
    "queries",
    "groups",
    "joins",
    "labels",
    "rankings",
    "large",
    "accuracy",
    "logs",
    "training",
)
SCRIPTS = ("engines", "monitor")
PEERS = {"numpy", "pyarrow", "scikit-learn", "polars", "polars-ds", "duckdb", "rapidstats", "river", "torchmetrics"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS + SCRIPTS)}")
parser.add_argument("--scale", type=float, default=1, help="multiplies the rows of every section but the last two")
options = parser.parse_args()
if unknown := set(options.sections) - {*SECTIONS, *SCRIPTS}:
    parser.error(f"there is no section {unknown.pop()}")

kernel = importlib.import_module("streameval.kernel")
versions = sorted({f"{d.name} {d.version}" for d in distributions() if d.name.replace("_", "-") in PEERS})
print(
    f"{os.cpu_count()} cores, {kernel.instruction_sets()[0]}, Python {platform.python_version()}, {', '.join(versions)}"
)
for section in options.sections or SECTIONS + SCRIPTS:
    print(f"\n## {section}\n", flush=True)
    if section in SCRIPTS:
        subprocess.run([sys.executable, Path(__file__).with_name(f"{section}.py")], check=True)
    else:
        importlib.import_module(f"benchmarks.{section}").run(options.scale)
