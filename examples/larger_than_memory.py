"""Writes a file of simulated scores that is larger than a memory limit, and gets its exact AUC under that limit.

    python examples/larger_than_memory.py [LIMIT_IN_MB]

The command runs in a process of its own. Linux enforces the limit; elsewhere it is only the aim.
The temporary folder needs free space of about twice the limit.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS_AT_A_TIME = 250_000


def write(path: Path, size: float) -> None:
    rng = np.random.default_rng(0)
    schema = pa.schema({"score": pa.float64(), "clicked": pa.bool_()})
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        while path.stat().st_size < size:
            score = rng.random(ROWS_AT_A_TIME)
            writer.write_table(pa.table([score, rng.random(ROWS_AT_A_TIME) < score], schema))


def evaluate(path: Path, limit: int) -> None:
    def restrict() -> None:
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))

    command = [sys.executable, "-m", "streameval", "binary", str(path), "--prediction", "score", "--actual", "clicked"]
    subprocess.run(
        # The budget of --exact comes on top of the interpreter and the readers, which need more for each thread.
        [*command, "--exact", "--memory", str(limit // 8), "--threads", "2"],
        preexec_fn=restrict if sys.platform == "linux" else None,
        # The limit counts memory that is only reserved, of which Arrow's own allocator takes a gigabyte.
        env={**os.environ, "ARROW_DEFAULT_MEMORY_POOL": "system"},
        check=True,
    )


def main() -> None:
    limit = int(sys.argv[1] if len(sys.argv) > 1 else 400) * 10**6
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "scores.parquet"
        write(path, 1.1 * limit)
        print(f"The file has {path.stat().st_size / 1e6:,.0f} MB and the memory limit is {limit / 1e6:,.0f} MB.")
        print("On endless rows of this kind the AUC would be 5/6 = 0.8333.\n", flush=True)
        evaluate(path, limit)


if __name__ == "__main__":
    main()
