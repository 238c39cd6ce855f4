"""The command by slice and day, with a gate and --save, on more rows than the budget has buckets.

At full scale it needs 6 GB of disk.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.files import COLUMNS
from benchmarks.harness import alone, command, duration, header, in_turns, versus
from benchmarks.job import GROUP_ROWS, SLICES, START, cell_errors, duckdb_job
from tests import shapes

DAYS = 90
GROUPING = ("--by", "region", "--time", "time", "--window", "1d")


def write_rows(path, n, is_shuffled):
    regions = pa.array([f"region-{at:02}" for at in range(SLICES)])
    types = {"score": pa.float64(), "label": pa.bool_(), "region": pa.string(), "time": pa.timestamp("us", "UTC")}
    with pq.ParquetWriter(path, pa.schema(types), use_dictionary=["region", "time"]) as writer:
        for at in range(0, n, GROUP_ROWS):
            rows, rng = min(n - at, GROUP_ROWS), np.random.default_rng([1, at])
            hours = rng.integers(24 * DAYS, size=rows) if is_shuffled else np.arange(at, at + rows) * (24 * DAYS) // n
            keys, times = regions.take(rng.integers(SLICES, size=rows)), START + hours * 3_600_000_000
            writer.write_table(pa.table([*shapes.rows("ordinary", rows, at), keys, times], schema=writer.schema))
    return path


def run(scale):
    header()
    with tempfile.TemporaryDirectory() as folder:
        path, state = Path(folder) / "rows.parquet", Path(folder) / "rows.state"
        for n in int(40_000_000 * scale), int(400_000_000 * scale):
            for order in "in order of time", "shuffled":
                line = "binary", write_rows(path, n, order == "shuffled"), *COLUMNS, *GROUPING
                gated = *line, "--require", "auc >= 0.5", "--save", state
                ours, peak = command(*gated, as_json=False)
                size = state.stat().st_size / 1e6
                figure = f"{duration(ours.seconds)}, {peak:.0f} MB, a state of {size:.0f} MB"
                work = f"{SLICES} slices x {DAYS} days, {n:,} rows, {order}"
                alone(work, figure, "600 MB, and 100 MB", peak <= 600 and size < 100)
                if n < 100_000_000:
                    works = (partial(command, *each, as_json=False) for each in (gated, ("binary", path, *COLUMNS)))
                    sliced, plain = in_turns(*works)
                    versus("the same", sliced, "the plain command", plain, within=3)
            if n < 100_000_000:
                answer = command(*line)[0].answer
                cell_errors(answer, duckdb_job(path, weight="1", is_positive="label")[0].answer, answer)
