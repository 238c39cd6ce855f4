"""Rewrites the golden files: `python -m tests.golden.write`. Read their diff before you commit it."""

from tests.golden.outputs import FOLDER, write
from tests.golden.results import results

if __name__ == "__main__":
    for stale in FOLDER.glob("*.txt"):
        stale.unlink()
    for name, result in results().items():
        write(name, result)
