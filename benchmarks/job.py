"""A whole job as the command, with its start-up: nulls, text labels, weights, 50 slices and 30 days. Needs Linux."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Timed, alone, command, header, versus
from tests import shapes

SLICES, DAYS = 50, 30
GROUP_ROWS = 1_000_000
START = np.datetime64("2024-03-01", "us")
COLUMNS = ("--prediction", "score", "--actual", "label", "--positive", "fraud")
GROUPING = ("--weight", "weight", "--by", "region", "--time", "time", "--window", "1d")

# The weighted AUC of each day, and of each slice in each day, with a tie counted as half.
_DUCKDB = r'''
import duckdb, json, re, sys
path, weight, is_positive = sys.argv[1:]
query = f"""
    WITH counts AS (
        SELECT epoch_us(time) // 86400000000 AS day, region, score,
            sum({weight} * ({is_positive})::INTEGER) AS pos, sum({weight} * (NOT {is_positive})::INTEGER) AS neg
        FROM read_parquet(?) WHERE score IS NOT NULL AND label IS NOT NULL
        GROUP BY GROUPING SETS ((day, region, score), (day, score))
    ),
    ranked AS (
        SELECT *, sum(neg) OVER (PARTITION BY day, region ORDER BY score ROWS UNBOUNDED PRECEDING) AS below FROM counts
    )
    SELECT sum(pos * (below - neg / 2)) / sum(pos) / sum(neg) FROM ranked
    GROUP BY day, region ORDER BY day, region NULLS FIRST
"""
with duckdb.connect(config={"temp_directory": path + ".spill"}) as db:
    db.execute("SET enable_progress_bar = false")
    aucs = [auc for (auc,) in db.execute(query, [path]).fetchall()]
print(json.dumps([aucs, int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6]))
'''


def write_rows(path, n):
    """In order of time, as a log is. One score and one label in a hundred are null."""
    regions = [f"region-{at:02}" for at in range(SLICES)]
    schema = pa.schema(
        {
            "score": pa.float64(),
            "label": pa.string(),
            "weight": pa.float64(),
            "region": pa.string(),
            "time": pa.timestamp("us", "UTC"),
        }
    )
    with pq.ParquetWriter(path, schema, use_dictionary=["label", "region"]) as writer:
        for at in range(0, n, GROUP_ROWS):
            rows, rng = min(n - at, GROUP_ROWS), np.random.default_rng([1, at])
            scores, labels = shapes.rows("ordinary", rows, at)
            columns = [
                pa.array(scores, mask=rng.random(rows) < 0.01),
                pa.array(["genuine", "fraud"]).take(pa.array(labels.astype(np.int8), mask=rng.random(rows) < 0.01)),
                rng.uniform(0.5, 2, rows),
                pa.array(regions).take(rng.integers(SLICES, size=rows)),
                START + np.arange(at, at + rows) * (DAYS * 86_400_000_000 // n),
            ]
            writer.write_table(pa.table(columns, schema=schema))
    return path


def duckdb_job(path, weight="weight", is_positive="label = 'fraud'"):
    """In a process of its own, as ours is. Gives its time with its AUCs, and its peak memory in MB."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _DUCKDB, path, weight, is_positive], capture_output=True, text=True, check=True
    )
    aucs, peak = json.loads(done.stdout)
    return Timed(time.perf_counter() - start, aucs), peak


def cell_errors(result, exact, with_intervals):
    """Of the AUC of each day, and of each slice in each day. The last is a result of the same rows."""

    def column(found, name):
        return np.array([part[name] for window in found["windows"] for part in (window["overall"], *window["slices"])])

    (low, high), exact = column(result, "auc_bounds").T, np.array(exact)
    if not ((low - 1e-9 <= exact) & (exact <= high + 1e-9)).all():
        raise SystemExit("some bounds do not hold the exact AUC")
    is_cell = np.arange(len(exact)) % (SLICES + 1) > 0
    error = np.abs(column(result, "auc") - exact)[is_cell].max()
    # An interval is widened by the bounds, which are taken off again.
    share = ((high - low) / (np.diff(column(with_intervals, "auc_ci"))[:, 0] - (high - low)))[is_cell].max()
    figure = f"{error:.1e}, with bounds of at most {share:.2f} of its confidence interval"
    alone("the worst error of a cell's AUC there", figure, "1e-4, and a fifth", error <= 1e-4 and share < 0.2)


def run(scale):
    n = int(100_000_000 * scale)
    header()
    with tempfile.TemporaryDirectory() as folder:
        path = write_rows(Path(folder) / "rows.parquet", n)
        ours, peak = command("binary", path, *COLUMNS, *GROUPING)
        theirs, their_peak = duckdb_job(path)
        versus(f"the whole job, {n:,} rows", ours, "DuckDB, the same AUCs", theirs, faster=5)
        figure = f"{peak:.0f} MB, and DuckDB {their_peak:.0f} MB"
        alone("its peak memory", figure, "700 MB", peak <= 700)
        # Weights leave intervals undefined, unless they count rows.
        counted, _ = command("binary", path, *COLUMNS, *GROUPING, "--frequency-weights")
        cell_errors(ours.answer, theirs.answer, counted.answer)
