"""Labels in another Parquet file, on all cores.

Beyond the bare join, ours stores both sides, searches them for repeated ids, counts unused labels, and carries each
row's place for error messages.
"""

import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import streameval as se
from benchmarks.harness import alone, command, header, require_close, timed, versus
from tests import shapes

_GROUP = 1_000_000
# A prime. Multiplying by it scatters the rows' numbers, and loses none, since it divides no count of rows.
_SCATTER = 2_654_435_761


def write(path, n, columns_of):
    """`columns_of` gives the columns of some rows from their numbers, so that no file need fit in memory."""
    parts = (pa.table(columns_of(np.arange(at, min(at + _GROUP, n)))) for at in range(0, n, _GROUP))
    first = next(parts)
    with pq.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part)
    return path


def write_sides(folder, n):
    """The predictions, the shuffled labels, and a function that gives any rows' columns together."""
    scores, labels = shapes.rows("ordinary", min(n, 20_000_000), 0)

    def rows(numbers, *names):
        # Ids are sparse, as real ones are, so that DuckDB cannot use them as places in an array.
        ids = (numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)).view(np.int64)
        columns = {"id": ids, "score": scores[numbers % len(scores)], "label": labels[numbers % len(labels)]}
        return {name: columns[name] for name in names}

    return (
        write(folder / "predictions.parquet", n, lambda numbers: rows(numbers, "id", "score")),
        write(folder / "labels.parquet", n, lambda numbers: rows(numbers * _SCATTER % n, "id", "label")),
        rows,
    )


def state(source, **join):
    return timed(
        lambda: se.accumulate(source, se.BinaryAccumulator(), prediction="score", actual="label", **join).to_bytes()
    )


def bare_join(predictions, labels):
    """The joined rows as an Arrow stream, with nothing done to them."""
    with duckdb.connect(config={"preserve_insertion_order": False}) as db:
        db.execute("SET enable_progress_bar = false")
        rows = db.read_parquet(str(predictions)).join(db.read_parquet(str(labels)), "id").select("score, label")
        return sum(map(len, rows.to_arrow_reader(1 << 17)))


def require_same(ours, theirs):
    if ours.answer != theirs.answer:
        raise SystemExit("the state differs from that of the joined file")


def run(scale):
    header()
    with tempfile.TemporaryDirectory() as name:
        speeds(Path(name), int(20_000_000 * scale))
        beyond_memory(Path(name), int(200_000_000 * scale))


def speeds(folder, n):
    predictions, labels, rows = write_sides(folder, n)
    together = state(write(folder / "both.parquet", n, lambda numbers: rows(numbers, "score", "label")))
    peer = timed(lambda: bare_join(predictions, labels))
    require_close(peer.answer, n, 0)
    for memory in "1GB", "4GB":
        by_id = state(predictions, labels=labels, id="id", memory=memory)
        require_same(by_id, together)
        versus(f"by id, {n:,} rows a side, in {memory}", by_id, "DuckDB's bare join, no limit", peer, within=1.7)
    in_order = write(folder / "in_order.parquet", n, lambda numbers: rows(numbers, "label"))
    by_position = state(predictions, labels=in_order, by_position=True)
    require_same(by_position, together)
    versus("by position", by_position, "ours on one file", together, within=1.3)


def beyond_memory(folder, n):
    predictions, labels, _ = write_sides(folder, n)
    flags = "--id", "id", "--prediction", "score", "--actual", "label", "--memory", "1GB"
    done, peak = command("binary", predictions, "--labels", labels, *flags)
    require_close(done.answer["join"]["matched"], n, 0)
    alone(f"by id, {n:,} rows a side, in 1GB", f"{peak:,.0f} MB, {done.seconds:.0f} s", "1.6 GB", peak < 1600)
