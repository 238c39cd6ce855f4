"""Times streameval on Spark and Dask against each engine's own work on the same Parquet rows, on two cores.

python benchmarks/engines.py [--rows N] [--mllib-rows N]
python benchmarks/engines.py --states    # the sizes and merge times behind docs/distributed.md
"""

import argparse
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import streameval as se


def sample(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    score = 1 / (1 + np.exp(rng.normal(1, 1.5, rows)))
    return score, (rng.random(rows) < score).astype(np.int64)


def write(folder: Path, rows: int, files: int) -> str:
    folder.mkdir()
    for at in range(files):
        score, label = sample(rows * (at + 1) // files - rows * at // files, at)
        pq.write_table(pa.table({"score": score, "label": label}), folder / f"{at}.parquet")
    return str(folder)


def ours(source: Any) -> se.BinaryAccumulator:
    return se.accumulate(source, se.BinaryAccumulator(), prediction="score", actual="label")


def read_out(accumulator: se.BinaryAccumulator) -> se.BinaryResult:
    """A result works out a number only when it is read."""
    result = accumulator.compute()
    result.to_dict()
    return result


def race(*works: Callable[[], Any], rounds: int, clock: Callable[[], float] = time.perf_counter) -> list[Any]:
    """Each work's answer and best time. They take turns, so that a busy spell falls on all alike."""
    answers, best = [work() for work in works], [math.inf] * len(works)
    for _ in range(rounds):
        for at, work in enumerate(works):
            start = clock()
            work()
            best[at] = min(best[at], clock() - start)
    return list(zip(answers, best, strict=True))


def require(agree: bool, what: str) -> None:
    if not agree:
        sys.exit(f"the answers differ: {what}")


def count_rows(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    yield pa.record_batch({"n": [sum(map(len, batches))]})


def on_spark(folder: str, small: str) -> Iterator[str]:
    from pyspark.ml.evaluation import BinaryClassificationEvaluator
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
        frame = spark.read.parquet(folder)
        (result, mine), (counts, floor) = race(
            lambda: read_out(ours(frame)), lambda: frame.mapInArrow(count_rows, "n long").collect(), rounds=3
        )
        require(result.to_dict() == ours(folder).compute().to_dict(), "Spark and one process")
        require(result.n == sum(row.n for row in counts), "the rows on Spark")
        yield (
            f"| AUC on Spark, {result.n:,} rows | {mine:.2f} s | `mapInArrow` that only counts rows | {floor:.2f} s "
            f"| {mine / floor:.2f}x its time | at most 1.3x |"
        )

        frame = spark.read.parquet(small)
        evaluator = BinaryClassificationEvaluator(rawPredictionCol="score")
        [(result, mine)] = race(lambda: read_out(ours(frame)), rounds=3)
        # One run of MLlib is so long that it is warmed up on a part, and timed once.
        evaluator.evaluate(frame.sample(0.05, seed=0))
        start = time.perf_counter()
        auc = evaluator.evaluate(frame)
        theirs = time.perf_counter() - start
        # MLlib thins the curve to 1,000 points.
        require(abs(auc - result.auc) < 1e-4, f"MLlib's AUC is {auc} and ours {result.auc}")
        yield (
            f"| AUC on Spark, {result.n:,} rows | {mine:.2f} s | MLlib's `BinaryClassificationEvaluator` "
            f"| {theirs:.2f} s | {theirs / mine:.1f}x faster | at least 10x |"
        )


def on_dask(*folders: str) -> Iterator[str]:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster):
        for folder in folders:
            yield against_sum(dd.read_parquet(folder), folder)


def against_sum(frame: Any, folder: str) -> str:
    (result, mine), (sums, floor) = race(
        lambda: read_out(ours(frame)), lambda: frame[["score", "label"]].sum().compute(), rounds=7
    )
    require(result.to_dict() == ours(folder).compute().to_dict(), "Dask and one process")
    require(result.positives == sums["label"], "the positives on Dask")
    require(math.isclose(result.mean_prediction * result.n, sums["score"]), "the sum of scores on Dask")
    return (
        f"| AUC on Dask, {result.n:,} rows in {frame.npartitions} partitions | {mine:.2f} s "
        f"| `sum` of the same two columns | {floor:.2f} s | {mine / floor:.2f}x its time | at most 1.5x |"
    )


def state_costs(name: str, prototype: Any, rows: int, slices: int = 0) -> str:
    by = {"by": np.arange(rows) % slices} if slices else {}
    total, other = (prototype.empty().update(*sample(rows, seed), **by) for seed in (0, 1))
    data = other.to_bytes()
    (_, write_time), (_, merge_time) = race(
        other.to_bytes, lambda: total.merge(se.from_bytes(data)), rounds=7, clock=time.process_time
    )
    return f"| {name} | {len(data):,} | {write_time * 1e3:.2f} | {merge_time * 1e3:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--mllib-rows", type=int, default=1_000_000)
    parser.add_argument("--states", action="store_true", help="measure states of --rows rows; needs no engine")
    options = parser.parse_args()
    if options.states:
        print("| State | Bytes | Write, CPU ms | Load and merge, CPU ms |\n|---|---|---|---|")
        print(state_costs("Regression", se.RegressionAccumulator(), options.rows))
        print(state_costs("Binary", se.BinaryAccumulator(), options.rows))
        print(state_costs("200 slices", se.Sliced(se.BinaryAccumulator()), options.rows, 200))
        sliced = se.Sliced(se.BinaryAccumulator(bucket_budget=1))
        print(state_costs("200 slices, `bucket_budget=1`", sliced, options.rows, 200))
        print(state_costs("One full cell of 1,024 buckets", se.BinaryAccumulator(bucket_budget=1), options.rows))
        return
    with tempfile.TemporaryDirectory() as root:
        # Each Dask partition starts a fresh state, so their size matters. Spark packs files into its own.
        halves, eighths = (write(Path(root, str(files)), options.rows, files) for files in (2, 8))
        small = write(Path(root, "small"), options.mllib_rows, 8)
        lines = [*on_dask(halves, eighths), *on_spark(eighths, small)]
    print("| Work | Ours | Peer | Peer's time | Ratio | Goal |", "|---|---|---|---|---|---|", *lines, sep="\n")


if __name__ == "__main__":
    main()
