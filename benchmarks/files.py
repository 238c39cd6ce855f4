"""Rows in files, which the system has cached. Times are per row, on all cores, and include compute()."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import streameval as se
from benchmarks import peers
from benchmarks.harness import alone, command, header, in_turns, require_close, timed, versus
from streameval.jobs.fold import thread_count
from tests import shapes

COLUMNS = ("--prediction", "score", "--actual", "label")


def write_parquet(path, n, shape="ordinary"):
    schema = pa.schema({"score": pa.float64(), "label": pa.bool_()})
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for at in range(0, n, 1_000_000):
            writer.write_table(pa.table(list(shapes.rows(shape, min(n - at, 1_000_000), at)), schema=schema))
    return path


def ours(source, threads=None):
    return timed(
        lambda: (
            se.accumulate(source, se.BinaryAccumulator(), prediction="score", actual="label", threads=threads)
            .compute()
            .auc
        )
    )


def decode(path):
    """Row groups side by side, which is quicker than loading the table."""

    def rows_in(group):
        return sum(map(len, pq.ParquetFile(path, pre_buffer=False).iter_batches(1 << 17, [group], use_threads=False)))

    with ThreadPoolExecutor(thread_count(None)) as pool:
        return sum(pool.map(rows_in, range(pq.read_metadata(path).num_row_groups)))


def run(scale):
    n = int(10_000_000 * scale)
    header()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = write_parquet(folder / "small.parquet", n)
        parquet(small, n)
        larger(small, write_parquet(folder / "large.parquet", 10 * n), 10 * n)
        fallback(small, write_parquet(folder / "spike.parquet", n, "spike"), n)
        delimited(pq.read_table(small), folder / "rows.csv")
        beside_polars(pl.read_parquet(small), folder)
        many_files(folder, n // 1000)


def parquet(path, n):
    mine, work = ours(path), f"binary from Parquet, {n:,} rows"
    versus(work, mine, "decoding alone", timed(lambda: decode(path)), n, within=1.6)
    for name, peer, goal in (("exact SQL", peers.duckdb_exact_auc, 20), ("bucket counts", peers.duckdb_bucket_auc, 3)):
        theirs = timed(lambda peer=peer: peer(path))
        require_close(mine.answer, theirs.answer, 1e-6)
        versus(work, mine, f"DuckDB, {name}", theirs, n, faster=goal)
    versus("the same on two threads", ours(path, 2), "ours on one", ours(path, 1), n, faster=1.7)


def larger(small, path, n):
    versus(f"binary from Parquet, {n:,} rows", ours(path), "decoding alone", timed(lambda: decode(path)), n, within=1.6)
    (_, low), (_, peak) = command("binary", small, *COLUMNS), command("binary", path, *COLUMNS)
    figure = f"{peak:.0f} MB, and {low:.0f} MB on a tenth"
    alone("the command's peak memory on those", figure, "under 400 MB, within 25%", peak < min(400, 1.25 * low))


def fallback(ordinary, spike, n):
    def evaluated(path):
        return lambda: se.evaluate(path, se.BinaryAccumulator(), prediction="score", actual="label").auc_bounds

    mine, usual = in_turns(evaluated(spike), evaluated(ordinary))
    low, high = mine.answer
    if not low - 1e-12 <= peers.duckdb_exact_auc(spike) <= high + 1e-12 or high - low > 1e-4:
        raise SystemExit(f"the bounds {low} to {high} are wide, or do not hold the exact AUC")
    versus(f"`evaluate` with a fallback score, {n:,} rows", mine, "ours on ordinary scores", usual, n, within=1.2)
    # Repeated scores are compressed, so their file takes longer to decode.
    decoded, plain = in_turns(lambda: decode(spike), lambda: decode(ordinary))
    versus("only decoding that file", decoded, "decoding the ordinary one", plain, n, within=1.2)
    (_, usual), (_, peak) = command("binary", ordinary, *COLUMNS), command("binary", spike, *COLUMNS)
    figure = f"{peak:.0f} MB, and {usual:.0f} MB on ordinary scores"
    alone("the command's peak memory on those", figure, "within 25%", peak < 1.25 * usual)


def delimited(table, path):
    pyarrow.csv.write_csv(table.set_column(1, "label", table["label"].cast(pa.int8())), path)
    theirs = timed(lambda: len(pyarrow.csv.read_csv(path)))
    versus(f"binary from CSV, {len(table):,} rows", ours(path), "pyarrow `read_csv`", theirs, len(table), within=1.3)
    _, peak = command("binary", path, *COLUMNS)
    alone("the command's peak memory on those", f"{peak:.0f} MB", "under 500 MB", peak < 500)


def beside_polars(frame, folder):
    """Polars only parses the two columns."""
    frame = frame.with_columns(pl.col("label").cast(pl.Int8))
    worded = frame.with_columns(pl.col("label").cast(pl.Boolean))
    for name, file, write, read in (
        ("CSV", "numbers.csv", frame.write_csv, pl.read_csv),
        ("CSV with the labels true and false", "words.csv", worded.write_csv, pl.read_csv),
        ("JSON Lines", "rows.jsonl", frame.write_ndjson, pl.read_ndjson),
    ):
        write(path := folder / file)
        theirs = timed(lambda read=read, path=path: len(read(path)))
        work = f"binary from {name}, {len(frame):,} rows"
        versus(work, ours(path), "Polars, only parsing", theirs, len(frame), within=1.1)
        path.unlink()


def many_files(folder, count):
    paths = [folder / f"part-{at}.parquet" for at in range(count)]
    content = write_parquet(paths[0], 100).read_bytes()
    for path in paths:
        path.write_bytes(content)
    many, few = ours(paths), ours(paths[: count // 10])
    tenfold = few._replace(seconds=10 * few.seconds)
    versus(f"each of {count:,} small Parquet files", many, "ours on a tenth as many", tenfold, count, within=1.3)
