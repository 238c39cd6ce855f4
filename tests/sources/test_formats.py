import datetime
import gzip
import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se
from streameval.sources.formats import parquet as parquet_reader
from tests.sources.reading import (
    COLUMNS,
    CSV,
    JSONL,
    KEY,
    LABEL,
    ROWS,
    SCORE,
    as_number,
    binary,
    expected,
    piped,
    read,
    refusal,
)

TABLE = pa.table(COLUMNS)


def parquet(table=TABLE, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(table), sink, **options)
    return sink.getvalue().to_pybytes()


def ipc(new, table=TABLE, **options):
    sink = pa.BufferOutputStream()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=3)
    return sink.getvalue().to_pybytes()


FILES = {
    "a.csv": CSV.encode(),
    "a.TSV": CSV.replace(",", "\t").encode(),
    "why?.csv": CSV.encode(),
    "a.jsonl": JSONL.encode(),
    "a.Csv.GZ": gzip.compress(CSV[:20].encode()) + gzip.compress(CSV[20:].encode()),
    "a.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "a.ndjson.gz": gzip.compress(JSONL.encode()),
    "a.parquet": parquet(row_group_size=3),
    "a.parquet.gzip": parquet(compression="gzip"),
    "a.feather": ipc(pa.ipc.new_file, compression="lz4"),
    "a.arrows": ipc(pa.ipc.new_stream),
}


@pytest.mark.parametrize("name", FILES)
def test_by_extension(write, name):
    path = write(FILES[name], name)
    assert read(path) == ROWS
    assert binary(str(path)).to_bytes() == expected().to_bytes()


@pytest.mark.parametrize(
    ("name", "format"), [("a.parquet", "parquet"), ("a.Csv.GZ", "csv.gz"), ("a.jsonl", "JSONL"), ("a.arrows", "arrow")]
)
def test_format_overrides_the_extension(write, name, format):
    assert binary(write(FILES[name], "wrong.tsv"), format=format) == expected()


@pytest.mark.parametrize("name", ["data.orc", "csv", "folder.csv/data"])
def test_an_unknown_extension(write, name):
    refusal(write(CSV, name), name, "--format")


@pytest.mark.parametrize("name", ["a.Csv.GZ", "a.csv.zst", "a.ndjson.gz", "a.parquet", "a.feather", "a.arrows"])
def test_cut_off_and_empty_files(write, name):
    refusal(write(FILES[name][:-14], name), name, "cut off")
    refusal(write(b"", name), name, "empty")


@pytest.mark.parametrize("name", ["a.parquet", "a.feather", "a.arrows"])
def test_an_unknown_column_lists_the_real_ones(write, name):
    refusal(write(FILES[name], name), name, "no column 'p'", "'score', 'label'", prediction="p")


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_nested_fields_and_doubled_names(write, name):
    def stored(table):
        return write(parquet(table) if name == "a.parquet" else ipc(pa.ipc.new_file, table), name)

    nested = pa.table({"output": [{"x": "a", "score": 0.5}, None], "LABEL": [1, 0]})
    assert read(stored(nested), [as_number("output.score"), LABEL]) == [(0.5, 1), (None, 0)]
    refusal(stored(TABLE.append_column("score", TABLE["label"])), "'score' is doubled")


def test_types_that_differ_between_parts(write, tmp_path):
    parts = [
        (pa.array([0.25], pa.float32()), pa.array([False])),
        (pa.array([0.5]), pa.array([1], pa.int8())),
        (pa.array([Decimal("1.75")]), pa.array(["true"]).dictionary_encode()),
        (pa.array([" -2"]), pa.array([Decimal("0.0")])),
        (pa.nulls(1), pa.nulls(1)),
        (pa.nulls(1, pa.string()), pa.nulls(1, pa.string())),
    ]
    for at, (score, label) in enumerate(parts):
        write(parquet({"label": label, "score": score}), f"{at}.parquet")
    assert binary(tmp_path) == expected().update([None, None], [None, None])


@pytest.mark.parametrize("encoding", [None, "PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_text_in_every_parquet_encoding(write, encoding):
    table = {"score": ["0.5", "NA", None], "key": ["007", "NA", " 7"]}
    path = write(parquet(table, use_dictionary=not encoding, column_encoding=encoding), "a.parquet")
    assert read(path, [SCORE, KEY]) == [(0.5, "007"), (None, "NA"), (None, " 7")]


def test_errors_count_rows_across_row_groups(write, monkeypatch):
    monkeypatch.setattr(parquet_reader, "_PIECE_ROWS", 300)
    table = {"score": ["1"] * 1500 + ["0,5"], "label": [1] * 1501}
    message = refusal(write(parquet(table, row_group_size=100), "a.parquet"), "a.parquet, row 1,501", "'score'", "0,5")
    assert "--decimal" not in message


def test_threads_share_one_large_row_group(write, monkeypatch):
    monkeypatch.setattr(parquet_reader, "_LARGE_ROW_GROUP", 1000)
    random = np.random.default_rng(1)
    score, label = random.random(400_000), random.integers(0, 2, 400_000)
    path = write(parquet({"score": score, "label": label}), "a.parquet")
    assert binary(path, threads=3) == se.BinaryAccumulator().update(score, label)


def test_a_parquet_checksum_is_verified(write):
    stored = parquet(write_page_checksum=True, compression="none")
    refusal(write(stored.replace(np.float64(0.25).tobytes(), bytes(8), 1), "a.parquet"), "damaged")


@pytest.fixture(params=["file", "pipe"])
def arrows(request, write, tmp_path):
    if request.param == "file":
        return lambda content: write(content, "a.arrows")
    return lambda content: piped(tmp_path / "a.arrows", content)


@pytest.mark.filterwarnings("error")
def test_arrow_streams_one_after_another(arrows):
    other = pa.table({"label": ["1"], "note": ["x"], "score": pa.array([9.5], pa.float32())})
    streams = [ipc(pa.ipc.new_stream, table) for table in (TABLE, TABLE[:0], other, TABLE)]
    assert read(arrows(b"".join(streams))) == [*ROWS, (9.5, 1), *ROWS]


def test_an_arrow_stream_that_stops_between_two_batches(arrows):
    refusal(arrows(FILES["a.arrows"][:-8]), "no end marker", "--allow unfinished")


def test_an_arrow_stream_whose_writer_leaves_out_the_end_marker(arrows):
    assert binary(arrows(FILES["a.arrows"][:-8]), allow="unfinished") == expected()


def test_a_later_arrow_stream_that_is_cut_off(arrows):
    refusal(arrows((FILES["a.arrows"] * 2)[:-14]), "cut off")


def int96(path, zone=None, notes=None, **options):
    """One time, both as a column and inside a struct. They are stored as 01:00 on 2 May 2024."""
    times = pa.array([datetime.datetime(2024, 5, 2, 1)], pa.timestamp("us", zone))
    rows = pa.table({"score": [0.5], "label": [1], "at": times, "event": pa.StructArray.from_arrays([times], ["at"])})
    with pq.ParquetWriter(path, rows.schema, use_deprecated_int96_timestamps=True, **options) as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata(notes or {})


def days_in_new_york(path, time):
    daily = se.Windowed(se.BinaryAccumulator(), size="1d", timezone="America/New_York")
    total = se.accumulate(path, daily, prediction="score", actual="label", time=time)
    return [window.start.date().isoformat() for window in total.compute().windows]


@pytest.mark.parametrize("time", ["at", "event.at"])
@pytest.mark.parametrize(
    ("written", "day"),
    [
        ({"store_schema": False, "notes": {"org.apache.spark.version": "4.0.0"}}, "2024-05-01"),
        ({"store_schema": False, "notes": {"org.apache.spark.sql.parquet.row.metadata": "{}"}}, "2024-05-01"),
        ({"zone": "Asia/Tokyo"}, "2024-05-01"),
        ({}, "2024-05-02"),
        ({"store_schema": False}, "2024-05-02"),
    ],
    ids=["Spark", "Spark 2", "Arrow with a zone", "Arrow without a zone", "unknown writer"],
)
def test_int96_is_an_instant_only_if_its_writer_says_so(tmp_path, time, written, day):
    int96(tmp_path / "a.parquet", **written)
    assert days_in_new_york(tmp_path / "a.parquet", time) == [day]


@pytest.mark.parametrize("year", [1600, 2300, 9000])
def test_int96_beyond_the_range_of_nanoseconds(write, year):
    rows = {"score": [0.5], "label": [1], "at": [datetime.datetime(year, 1, 1, 12)]}
    path = write(parquet(rows, use_deprecated_int96_timestamps=True), "a.parquet")
    assert days_in_new_york(path, "at") == [f"{year}-01-01"]


@pytest.mark.long
def test_periods_in_parquet_keep_their_type_in_a_process_without_pandas(tmp_path):
    months = pd.PeriodIndex(["2024-01", "2024-01", "2024-02", "2024-02"], freq="M")
    pd.DataFrame({**COLUMNS, "month": months}).to_parquet(path := tmp_path / "a.parquet")
    arguments = ["regression", path, "--prediction", "score", "--actual", "label", "--by", "month", "--json"]
    done = subprocess.run([sys.executable, "-m", "streameval", *arguments], check=True, capture_output=True)
    assert [part["key"]["month"] for part in json.loads(done.stdout)["slices"]] == ["2024-01", "2024-02"]


def test_clean_files_do_not_import_pandas(write, tmp_path):
    for name in ("a.csv", "a.TSV", "a.jsonl", "a.parquet", "a.feather"):
        write(FILES[name], f"w=2/{name}")
    write("score;label\n0,5;true\nNA;false\n", "w=1/words.csv")
    write('{"score": NaN, "label": "1"}\n', "w=1/nan.jsonl")
    write(parquet({"score": [0.5, None], "label": ["1", None]}), "w=1/words.parquet")
    code = "import sys, streameval.cli\ntry: streameval.cli.main()\nfinally: assert 'pandas' not in sys.modules"
    arguments = ["binary", tmp_path, "--prediction", "score", "--actual", "label", "--weight", "w"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True)
