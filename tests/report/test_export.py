"""The CSV and Parquet files of a result."""

import csv

import pyarrow as pa
import pyarrow.parquet

import streameval as se
from tests.report.results import LABELS, SCORES, TIMES

FORMULAS = ["=1+1", "+1", "@a", "-a", "-1+1", "-1e3", " =1", "\u2003=1", "\x1c=1", "\ta", "\ra", "\na", "-1\n"]
HARMLESS = ["-1", "-0.5", "a=1", "", "北京", "a\n=1"]


def test_only_a_csv_file_marks_text_that_a_spreadsheet_would_run(merge, tmp_path):
    keys = FORMULAS + HARMLESS
    state = se.Sliced(se.MeanAccumulator()).update(range(len(keys)), by={"=name": keys})
    merge(state, "--output", tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: float(row["mean"]))
    assert [row["'=name"] for row in rows] == [f"'{key}" for key in FORMULAS] + HARMLESS

    merge(state, "--output", tmp_path / "a.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "a.parquet").sort_by("mean")["=name"].to_pylist() == keys


def test_columns_keep_their_order_and_types(merge, tmp_path):
    windowed = se.Windowed(se.BinaryAccumulator(), size="1d").update(SCORES, LABELS, time=TIMES)
    merge(windowed, "--output", tmp_path / "a.parquet")
    columns = [(field.name, field.type) for field in pyarrow.parquet.read_schema(tmp_path / "a.parquet")]
    moment = pa.timestamp("us", "UTC")
    assert columns[:3] == [("start", moment), ("end", moment), ("n", pa.int64())]
    after = columns.index(("base_rate_ci_high", pa.float64())) + 1
    assert columns[after : after + 3] == [
        ("confidence", pa.float64()),
        ("exact@0.5", pa.bool_()),
        ("tp@0.5", pa.int64()),
    ]
    assert columns[-1] == ("notes", pa.string())


def test_no_slices_give_a_header_alone(merge, tmp_path):
    merge(se.Sliced(se.RegressionAccumulator()), "--output", tmp_path / "a.csv")
    [header] = (tmp_path / "a.csv").read_text().splitlines()
    assert header.startswith('"n","skipped",')
