"""Slices and windows, from a Parquet file to ``compute().to_table()``, on all cores.

A case whose memory counts runs in a process of its own: python -m benchmarks.groups CASE FILE [NAME...].
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import streameval as se
from benchmarks.harness import Timed, alone, command, duration, header, in_turns, require_close, timed, versus
from tests import shapes

START = np.datetime64("2025-01-01", "s")
DAY = 86_400
# More than any case has.
SLICES = 100_000_000

# It makes no allowance for ties, which would slow it. These scores have none.
RANK_SUM = """
SELECT {keys}, (sum(place * hit) - sum(hit) * (sum(hit) + 1) / 2) / nullif(sum(hit) * (count(*) - sum(hit)), 0) AS auc
FROM (
    SELECT {keys}, label::INT AS hit, rank() OVER (PARTITION BY {keys} ORDER BY score) AS place
    FROM (SELECT *, {day} AS day FROM rows)
) GROUP BY ALL
"""
FIVE_AGGREGATES = """
SELECT key, avg(abs(score - label)) AS mae, sqrt(avg((score - label) ** 2)) AS rmse, avg(score - label) AS bias,
    avg(abs((score - label) / label)) AS mape, 1 - avg((score - label) ** 2) / var_pop(label) AS r2
FROM rows GROUP BY key
"""


def binary():
    return se.BinaryAccumulator()


# For each case: its accumulator, and the columns that it is grouped by.
CASES = {
    "slices": (lambda: se.Sliced(binary(), max_slices=SLICES), {"by": "key"}),
    "daily slices": (lambda: se.Windowed(se.Sliced(binary()), size="1d"), {"by": "key", "time": "time"}),
    "hourly slices": (lambda: se.Windowed(se.Sliced(binary()), size="1h"), {"by": "key", "time": "time"}),
    "sliding": (lambda: se.Windowed(binary(), size="7d", step="1h"), {"time": "time"}),
    "series": (lambda: se.Sliced(se.RegressionAccumulator(), max_slices=SLICES), {"by": "key"}),
    "classes": (lambda: se.Sliced(se.MulticlassAccumulator()), {"by": "key"}),
}


def write(path, n, keys, *, form="dense", days=None, in_order=False, kind="binary"):
    """Keys come in no order, as numbers from 0, random 64-bit ones or text. So do times, unless they are `in_order`."""
    random = np.random.default_rng(0)
    if kind == "binary":
        scores, labels = shapes.rows("ordinary", n, 0)
    elif kind == "regression":
        labels = random.lognormal(3, 1, n)
        scores = labels * random.lognormal(0, 0.2, n)
    else:
        scores, labels = random.integers(0, 500, (2, n))
    key = random.permutation(n) % keys
    if form == "text":
        key = pa.array([f"segment {number}" for number in range(keys)]).take(key)
    elif form == "random":
        key = random.integers(2**63, size=keys)[key]
    columns = {"score": scores, "label": labels, "key": key}
    if days:
        seconds = random.integers(0, days * DAY, n)
        columns["time"] = START + (np.sort(seconds) if in_order else seconds)
    # DuckDB reads in parallel by row group, and these are the size that it writes.
    pq.write_table(pa.table(columns), path, row_group_size=122_880, use_dictionary=["key"])
    return path


def accumulated(case, path):
    make, grouping = CASES[case]
    return se.accumulate(path, make(), prediction="score", actual="label", **grouping)


def table_of(case, path, names=None):
    return accumulated(case, path).compute().to_table(names)


def mean_of(table, name):
    return float(np.nanmean(table[name].to_numpy()))


def against_sql(work, case, path, query, names, faster=None):
    """Each side is asked for these numbers. Our time for the whole table stands beside the work."""
    import duckdb

    ours, theirs = in_turns(
        lambda: table_of(case, path, names),
        lambda: duckdb.read_parquet(str(path)).query("rows", query).to_arrow_table(),
    )
    whole = timed(lambda: table_of(case, path))
    require_close(len(ours.answer), len(theirs.answer), 0)
    require_close(mean_of(ours.answer, names[0]), mean_of(theirs.answer, names[0]), 1e-6)
    if not ours.answer.equals(whole.answer.select(ours.answer.column_names)):
        raise SystemExit(f"{names} alone differ from their columns in the whole table")
    versus(f"{work} (the whole table: {duration(whole.seconds)})", ours, "DuckDB", theirs, faster=faster)


def apart(case, path, names):
    """The time without start-up, and the process's peak memory in MB."""
    line = [sys.executable, "-m", __name__, case, str(path), *names]
    seconds, peak = map(float, subprocess.run(line, capture_output=True, check=True).stdout.split())
    return Timed(seconds, None), peak


def footprint(work, case, path, megabytes=None, seconds=None, *, names=()):
    took, peak = apart(case, path, names)
    goal = ", ".join([f"{megabytes} MB"] * bool(megabytes) + [f"{seconds} s"] * bool(seconds))
    is_met = peak <= (megabytes or peak) and took.seconds <= (seconds or took.seconds)
    alone(work, f"{peak:,.0f} MB, {duration(took.seconds)}", goal, is_met)


def run(scale):
    header()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        speeds(path, scale)
        clusters(path, scale)
        footprints(path, scale, has_goals=True)
        footprints(path, 10 * scale, has_goals=False)
    single_rows()
    sums()
    stored_size()


def speeds(path, scale):
    n = int(5_000_000 * scale)
    by_key, by_day = RANK_SUM.format(keys="key", day=0), RANK_SUM.format(keys="key, day", day="time::DATE")
    against_sql("50 text slices", "slices", write(path, n, 50, form="text"), by_key, ["auc"], 5)
    for order in "in order of time", "shuffled":
        write(path, n, 50, form="text", days=30, in_order=order != "shuffled")
        against_sql(f"50 slices x 30 days, {order}", "daily slices", path, by_day, ["auc"], 4)
    against_sql(f"{n // 50:,} users", "slices", write(path, n, n // 50), by_key, ["auc"], 2)
    against_sql(f"{n // 5:,} users", "slices", write(path, n, n // 5), by_key, ["auc"], 1.2)
    for form in "random", "text":
        against_sql(f"the same with {form} ids", "slices", write(path, n, n // 5, form=form), by_key, ["auc"])
    series, five = write(path, n, n // 100, kind="regression"), ["mae", "rmse", "bias", "mape", "r2"]
    against_sql(f"five regression metrics on {n // 100:,} series", "series", series, FIVE_AGGREGATES, five, 1)


def clusters(path, scale):
    n = int(10_000_000 * scale)
    for kind in "binary", "regression":
        line = kind, write(path, n, n // 50, kind=kind), "--prediction", "score", "--actual", "label"
        plain = timed(lambda line=line: command(*line))
        clustered = timed(lambda line=line: command(*line, "--cluster", "key"))
        versus(f"`streameval {kind} --cluster`, {n:,} rows", clustered, "ours, plain", plain, within=4)


def footprints(path, scale, has_goals):
    """Each case grows in cells, with the rows of a cell kept as they are."""

    def measure(work, case, *goals, names=()):
        footprint(work, case, path, *goals * has_goals, names=names)

    million, days, slices = int(1_000_000 * scale), max(int(365 * scale), 8), max(int(500 * scale), 1)
    write(path, 5 * million, million)
    measure(f"{million:,} users of 5 rows, the AUC", "slices", 500, names=["auc"])
    measure("the same, the whole table", "slices", 800)
    write(path, million, 1, days=days)
    measure(f"`7d` windows, step `1h`, {days:,} days, {million:,} rows", "sliding", 500)
    write(path, million, 50, form="text", days=days)
    measure(f"50 slices, hourly, {days:,} days, {million:,} rows", "hourly slices", 600, 5)
    write(path, 100 * slices, slices, kind="classes")
    measure(f"500 classes in {slices:,} slices of 100 rows", "classes", 300)


def single_rows(n=200_000):
    scores, labels = (column.tolist() for column in shapes.rows("ordinary", n, 0))
    keys = [f"segment {row % 50}" for row in range(n)]
    times = (START + np.arange(n)).tolist()

    def plain():
        update = binary().update
        for score, label in zip(scores, labels, strict=True):
            update(score, label)

    def sliced():
        update = se.Sliced(binary()).update
        for score, label, key in zip(scores, labels, keys, strict=True):
            update(score, label, by=key)

    def windowed():
        update = se.Windowed(binary()).update
        for score, label, moment in zip(scores, labels, times, strict=True):
            update(score, label, time=moment)

    unwrapped = timed(plain)
    versus("one row a call, `Sliced`", timed(sliced), "ours, plain", unwrapped, n, within=5)
    versus("one row a call, `Windowed`", timed(windowed), "ours, plain", unwrapped, n, within=5)


def sums(rows=1000):
    def state(seed):
        keys = np.random.default_rng(seed).integers(50, size=rows)
        return se.Sliced(binary()).update(*shapes.rows("ordinary", rows, seed), by=keys)

    states = list(map(state, range(4000)))
    many, few = in_turns(lambda: sum(states).to_bytes(), lambda: sum(states[:400]).to_bytes())
    if many.answer != states[0].empty().merge(*states).to_bytes():
        raise SystemExit("the sum of the states differs from their merge")
    versus(f"`sum` of 4,000 states of {rows:,} rows in 50 slices", many, "ours, 400 states", few, within=12)


def stored_size(n=1_000_000):
    size = len(se.BinaryAccumulator(max_buckets=None).update(*shapes.rows("ordinary", n, 0)).to_bytes()) / n
    alone("a stored exact state", f"{size:.1f} bytes a row", "11", size <= 11)


if __name__ == "__main__":
    started = time.perf_counter()
    table_of(*sys.argv[1:3], sys.argv[3:] or None)
    # A child's rusage would include the memory of its parent.
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print(time.perf_counter() - started, int(kilobytes) * 1024 / 1e6)
