"""The text of keys that are UUIDs, bands, periods and durations, in memory and from files."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se

ID = "123e4567-e89b-12d3-a456-426614174000"


def keys(by):
    result = se.Sliced(se.RegressionAccumulator()).update(np.ones(len(by)), np.ones(len(by)), by=by).compute()
    return [part.key["key"] for part in result.slices]


@pytest.mark.parametrize(
    "frequency",
    ["Y", "Y-JUN", "Q", "Q-MAR", "M", "3M", "W", "W-MON", "W-SAT", "D", "h", "15min", "s", "ms", "us", "ns"],
)
@pytest.mark.parametrize("start", ["1969-12-27 23:59:58", "2024-02-29 09:30:01"])
def test_a_period_is_what_pandas_prints(frequency, start):
    periods = pd.period_range(start, periods=9, freq=frequency)
    assert keys(periods) == keys(list(periods)) == sorted(map(str, periods))


@pytest.mark.parametrize(
    ("span", "text"),
    [
        (timedelta(0), "PT0S"),
        (timedelta(weeks=2), "P14D"),
        (timedelta(hours=36, seconds=10), "P1DT12H10S"),
        (timedelta(milliseconds=-1500), "-PT1.5S"),
        (pd.Timedelta(-1, "ns"), "-PT0.000000001S"),
    ],
)
def test_a_duration_is_iso_8601(span, text):
    assert keys([span]) == keys(pd.Series([span])) == keys(pa.array(pd.Series([span]))) == [text]


def test_bands_come_in_order_and_keep_their_text_beside_a_gap():
    edges, expected = [-np.inf, -1, 2, 10, 20], ["(-inf, -1]", "(-1, 2]", "(2, 10]", "(10, 20]"]
    assert keys(pd.cut([15, 5, 0, -5], edges)) == expected
    assert keys(pd.cut([5], [2, 10])) == keys(list(pd.cut([5, np.nan], [2, 10]))[:1]) == ["(2, 10]"]


@pytest.mark.parametrize(
    ("closed", "text"), [("left", "[{}, {})"), ("right", "({}, {}]"), ("both", "[{}, {}]"), ("neither", "({}, {})")]
)
def test_bands_of_dates(closed, text):
    bands = pd.interval_range(pd.Timestamp("2024-05-01"), periods=1, closed=closed)
    assert keys(bands) == keys(list(bands)) == [text.format("2024-05-01", "2024-05-02")]


@pytest.mark.long
@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_a_file_from_pandas_gives_the_same_keys_where_pandas_is_not_loaded(tmp_path, suffix):
    by = {
        "band": pd.cut([1], [0, 2]) if suffix == "feather" else pd.arrays.IntervalArray.from_breaks([0, 2]),
        "month": pd.period_range("2024-05", periods=1, freq="M"),
        "wait": pd.to_timedelta([90], "min"),
    }
    path = tmp_path / f"rows.{suffix}"
    getattr(pd.DataFrame({"p": 1, "y": 2, **by}), f"to_{suffix}")(path)
    program = "import sys, streameval.cli\ntry: streameval.cli.main()\nfinally: assert 'pandas' not in sys.modules"
    flags = ["--prediction=p", "--actual=y", "--json", *(f"--by={name}" for name in by)]
    printed = subprocess.check_output([sys.executable, "-c", program, "regression", path, *flags])
    assert json.loads(printed)["slices"][0]["key"] == {"band": "(0, 2]", "month": "2024-05", "wait": "PT1H30M"}


def test_uuids_from_an_engine_its_file_and_a_lazy_frame(tmp_path):
    relation = duckdb.sql(f"select 1 as p, 2 as y, uuid '{ID}' as id")
    relation.write_parquet(str(tmp_path / "rows.parquet"))
    for source in relation, tmp_path / "rows.parquet", pl.DataFrame({"p": [1], "y": [2], "id": [UUID(ID)]}).lazy():
        sliced = se.accumulate(source, se.Sliced(se.RegressionAccumulator()), prediction="p", actual="y", by="id")
        assert [part.key for part in sliced.compute().slices] == [{"id": ID}]


def test_the_hint_for_tuples_as_keys():
    sliced = se.Sliced(se.RegressionAccumulator())
    with pytest.raises(se.InputError, match="each as a column of its own"):
        sliced.update([1], [1], by=pd.Series([("a", 2)]))
    assert sliced.update([1], [1], by={"x": ["a"], "y": [2]}).compute().slices[0].key == {"x": "a", "y": "2"}


def test_a_time_that_has_no_date_in_utc():
    assert keys([datetime(1, 1, 1, tzinfo=UTC)]) == ["0001-01-01T00:00:00+00:00"]
    with pytest.raises(se.InputError, match="outside the years"):
        keys([datetime(1, 1, 1, tzinfo=timezone(timedelta(hours=1)))])
