"""Map-reduce without an engine: one command for each shard, on any machine, and one to merge."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

SHARDS = 3


def streameval(arguments: str, folder: str) -> str:
    return subprocess.check_output([sys.executable, "-m", "streameval", *arguments.split()], cwd=folder, text=True)


header, *lines = Path(__file__).with_name("breast_cancer.csv").read_text().splitlines(keepends=True)
with tempfile.TemporaryDirectory() as folder:
    for shard in range(SHARDS):
        Path(folder, f"{shard}.csv").write_text("".join([header, *lines[shard::SHARDS]]))
        streameval(f"binary {shard}.csv --prediction score --actual malignant --save {shard}.state", folder)
    result = json.loads(streameval("merge *.state --json", folder))
print(f"{result['n']} rows, AUC {result['auc']:.6f}")
