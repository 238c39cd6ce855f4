"""The user's own words for a missing value."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import streameval as se
from tests.sources.reading import KEY, LABEL, SCORE, binary, read, refusal

CLEAN = {"p": [0.25, 0.5, 0.75], "y": [0, 1, 1], "w": [1, 2, 3], "k": [7, 8, 7], "t": [10**9] * 3}


def scored(source, **options):
    accumulator = se.Windowed(se.Sliced(se.BinaryAccumulator()), size="1d")
    columns = {"prediction": "p", "actual": "y", "weight": "w", "by": "k", "time": "t", "time_unit": "s"}
    return se.accumulate(source, accumulator, **columns, **options).to_bytes()


def stored(columns, kind, folder):
    path = folder / f"rows.{kind}"
    if kind == "csv":
        pyarrow.csv.write_csv(pa.table(columns), path)
    elif kind == "parquet":
        pq.write_table(pa.table(columns), path)
    elif kind == "jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in pa.table(columns).to_pylist()))
    frames = {
        "pandas": pd.DataFrame,
        "objects": lambda columns: pd.DataFrame(columns, dtype=object),
        "categories": lambda columns: pd.DataFrame(columns, dtype="category"),
        "polars": pl.DataFrame,
        "numpy": lambda columns: {name: np.array(values) for name, values in columns.items()},
    }
    return frames[kind](columns) if kind in frames else path


@pytest.mark.mostly_long
@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl", "pandas", "objects", "categories", "polars", "numpy"])
@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize(("cell", "word"), [("?", "?"), (" None", ["x", "none"]), (-999, "-999"), ("-999.0", -999)])
def test_a_word_is_read_as_null_is(kind, name, cell, word, tmp_path):
    first, _, last = CLEAN[name]
    spelt = [str(first), cell, str(last)] if isinstance(cell, str) else [first, cell, last]
    expected = scored(pa.table(CLEAN | {name: [first, None, last]}))
    assert scored(stored(CLEAN | {name: spelt}, kind, tmp_path), missing_values=word) == expected


@pytest.mark.parametrize("word", [".*", "(", "[0-9]", "a|0.5", "\\", "."])
def test_a_word_is_never_a_pattern(write, word):
    path = write(f"score,label,key\n0.5,1,a\n{word},{word},{word}\n")
    assert read(path, [SCORE, LABEL, KEY], missing_values=word) == [(0.5, 1, "a"), (None, None, None)]


@pytest.mark.parametrize(
    ("values", "word"),
    [
        (np.float32([-999.9, 1]), "-999.9"),
        (np.float32([9.96921e36, 1]), 9.96921e36),
        (np.array([np.inf, 1]), "inf"),
        (np.uint8([255, 1]), [255, -1, 1000]),
        (np.array([False, True]), 0),
        (np.array([1e30, 1], object), "1e30"),
        (pa.array([Decimal("-9.00"), Decimal(1)]), -9),
    ],
)
def test_a_number_matches_in_every_type(values, word):
    assert read({"score": values}, [SCORE], missing_values=word) == [(None,), (1,)]


def test_a_number_matches_no_other(write):
    assert read({"score": np.float32([0, np.inf])}, [SCORE], missing_values=[1e-300, 1e300]) == [(0,), (np.inf,)]
    ids = [2**62, 2**62 + 1]
    assert read({"key": ids}, [KEY], missing_values=ids[0]) == [(None,), (ids[1],)]
    path = write(f"key\n{ids[0]}\n{ids[1]}\n007\n7.0\n")
    assert read(path, [KEY], missing_values=[ids[0], 7]) == [(None,), (str(ids[1]),), ("007",), (None,)]


@pytest.mark.parametrize(
    "times",
    [
        pa.array([datetime(1900, 1, 1), datetime(2024, 1, 1)]),
        pa.array([datetime(1900, 1, 1, tzinfo=UTC), datetime(2024, 1, 1, tzinfo=UTC)]),
        pa.array([date(1900, 1, 1), date(2024, 1, 1)]),
        np.array(["1900-01-01", "2024-01-01"], "M8[ns]"),
        [datetime(1900, 1, 1), datetime(2024, 1, 1)],
    ],
    ids=str,
)
def test_a_date_matches_typed_times(times):
    def state(times, **options):
        windowed = se.Windowed(se.MeanAccumulator(), size="1d")
        return se.accumulate({"v": [1, 2], "t": times}, windowed, value="v", time="t", **options).to_bytes()

    assert state(times, missing_values="1900-01-01") == state([None, "2024-01-01"])


def test_a_folder_may_name_a_missing_value(write):
    path = write("score\n0.5\n", "label=unknown/a.csv")
    assert read(path, missing_values="unknown") == [(0.5, None)]


def test_a_label_that_the_settings_name_stays(write):
    path = write("score,label\n0.9,?\n?,no\n0.1,no\n")
    total = se.accumulate(
        path, se.BinaryAccumulator(positive="?"), prediction="score", actual="label", missing_values="?"
    )
    assert (total.compute().auc, total.compute().skipped) == (1, 1)


def test_a_word_may_have_a_decimal_comma(write):
    path = write("score;label\n0,5;1\n-99,9;0\n")
    assert read(path, missing_values="-99,9") == read(path, missing_values=-99.9) == [(0.5, 1), (None, 0)]


def test_the_errors(write):
    path = write("score,label\n0.5,1\n?,0\n")
    refusal(path, "line 3", "'?' is not a number", "--missing-value")
    with pytest.raises(se.InputError, match="a word or a number"):
        binary(path, missing_values=[["?"]])
