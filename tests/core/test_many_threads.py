"""More threads than cores, and enough rows that they compact, coarsen and read a store at the same time.

CI runs these under ThreadSanitizer too. One thread, given the same rows in one chunk, has the expected state.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import streameval as se
from streameval import kernel
from streameval.accumulators.accumulator import store_of
from tests import shapes

THREADS = 2 * (os.cpu_count() or 1) + 4
CHUNKS, CHUNK_ROWS = 24, 12_000
ROWS = CHUNKS * CHUNK_ROWS

# How to make each accumulator, and how many slices it has. Each chunk lies in an hour of its own.
SHAPES = {
    "one cell": (lambda: se.BinaryAccumulator(max_buckets=2_000), None),
    "large slices": (lambda: se.Sliced(se.BinaryAccumulator(max_buckets=500)), 7),
    "small slices": (lambda: se.Sliced(se.BinaryAccumulator(), max_slices=ROWS), 20_000),
    "over the budget": (lambda: se.Sliced(se.BinaryAccumulator(max_buckets=8_192, bucket_budget=80_000)), 70),
    "windows": (lambda: se.Windowed(se.RegressionAccumulator(), size="6h"), None),
    "expiring": (lambda: se.Windowed(se.Sliced(se.BinaryAccumulator(max_buckets=100)), size="1h", keep="3h"), 150),
}


@pytest.fixture(autouse=True)
def _many_helpers():
    before = pa.cpu_count()
    pa.set_cpu_count(THREADS)
    yield
    pa.set_cpu_count(before)


def columns_for(accumulator, slices):
    scores, labels = shapes.rows("ordinary", ROWS)
    columns = {"prediction": np.where(np.arange(ROWS) % 97, scores, np.nan), "actual": labels.astype(float)}
    if slices:
        columns["by"] = np.random.default_rng(1).integers(slices, size=ROWS)
    if isinstance(accumulator, se.Windowed):
        columns["time"] = np.datetime64("2024-01-01T00") + np.arange(ROWS) // CHUNK_ROWS
    return columns


def chunk_of(columns, at):
    return {name: values[at * CHUNK_ROWS : (at + 1) * CHUNK_ROWS] for name, values in columns.items()}


@pytest.mark.mostly_long
@pytest.mark.parametrize("shape", SHAPES)
def test_writers_and_readers_share_an_accumulator(shape):
    make, slices = SHAPES[shape]
    shared, columns = make(), columns_for(make(), slices)

    def work(at):
        if at % 4:
            shared.update(**chunk_of(columns, at))
        else:
            shared.merge(make().update(**chunk_of(columns, at)))
        if at % 5 == 0:
            # Loading checks that the counts agree with the summaries. The copy shares them until it changes.
            se.from_bytes(shared.to_bytes())
            shared.copy().update(**chunk_of(columns, CHUNKS - 1)).compute().to_table()

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(CHUNKS)))
    assert shared == make().update(**columns)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_job_gives_the_same_table_on_any_number_of_threads(shape):
    make, slices = SHAPES[shape]
    columns = columns_for(make(), slices)
    columns = {name: values.astype("M8[s]") if name == "time" else values for name, values in columns.items()}
    batches = pa.table(columns).to_batches(CHUNK_ROWS)
    one, many = (
        se.accumulate(iter(batches), make(), **{name: name for name in columns}, threads=threads)
        for threads in (1, THREADS)
    )
    assert many == one
    assert many.compute().to_table() == one.compute().to_table()


def test_a_refused_chunk_leaves_nothing_among_those_of_other_threads():
    def make():
        return se.Sliced(se.BinaryAccumulator(max_buckets=200), max_slices=100)

    shared, columns = make(), columns_for(make(), 100)

    def work(at):
        chunk = chunk_of(columns, at)
        with pytest.raises(se.InputError, match="more than 100 slices"):
            shared.update(**chunk | {"by": chunk["by"] + 50 * (np.arange(CHUNK_ROWS) % 2)})
        shared.update(**chunk)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(CHUNKS)))
    assert shared == make().update(**columns)


@pytest.mark.long
def test_writers_that_outrun_the_compaction_summarise_their_chunks(monkeypatch):
    def make():
        return se.Windowed(se.BinaryAccumulator(max_buckets=5_000), size="1d")

    scores, labels = shapes.rows("ordinary", 600_000)
    # One pane has enough of a chunk's rows for a summary, and the other keeps them raw.
    times = np.datetime64("2024-01-01") + (np.arange(len(scores)) % 50 == 0).astype(int)
    behind, expected = make(), make()
    for _ in range(10):
        expected.update(scores, labels, time=times)
    assert not store_of(expected).native.is_behind

    # As if every writer were still busy with its first task.
    monkeypatch.setattr(kernel.Tasks, "help", lambda tasks: None)
    for _ in range(8):
        behind.update(scores, labels, time=times)
    assert store_of(behind).native.is_behind
    monkeypatch.undo()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: behind.update(scores, labels, time=times), range(2)))
    assert behind == expected
