"""Slices against scikit-learn on each key's rows, the rule for keys, and the limit on their number."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import streameval as se
from tests import shapes
from tests.by_name import number
from tests.cases import CASES


def keys(by):
    result = se.Sliced(se.RegressionAccumulator()).update(np.ones(len(by)), np.ones(len(by)), by=by).compute()
    return {part.key["key"]: part.result.n for part in result.slices}


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_each_slice_and_the_group_auc(frame):
    (scores, labels), rng = shapes.rows("rounded", 900), np.random.default_rng(0)
    shop, day, weights = rng.choice([2, 10], 900), rng.choice(["mon", "tue"], 900, p=[0.8, 0.2]), rng.random(900)
    labels[(shop == 10) & (day == "tue")] = False
    acc = se.Sliced(se.BinaryAccumulator()).update(scores, labels, by=frame({"shop": shop, "day": day}), weight=weights)
    result, groups = acc.compute(), [("mon", 2), ("mon", 10), ("tue", 2), ("tue", 10)]
    masks = [(day == name) & (shop == number) for name, number in groups[:3]]
    aucs = [metrics.roc_auc_score(labels[rows], scores[rows], sample_weight=weights[rows]) for rows in masks]
    assert [part.key for part in result.slices] == [{"day": name, "shop": str(number)} for name, number in groups]
    assert [part.result.auc for part in result.slices] == pytest.approx([*aucs, np.nan], nan_ok=True)
    assert result.group_auc == pytest.approx(np.average(aucs, weights=np.sum(masks, axis=1)))
    assert any("1 of 4" in note for note in result.notes)


def test_group_auc_bounds_hold():
    (scores, labels), by = shapes.rows("ordinary", 900), np.arange(900) % 3
    low, high = se.Sliced(se.BinaryAccumulator(max_buckets=16)).update(scores, labels, by=by).compute().group_auc_bounds
    assert low < np.mean([metrics.roc_auc_score(labels[k::3], scores[k::3]) for k in range(3)]) < high


@pytest.mark.mostly_long
@pytest.mark.parametrize("case", [c for c in CASES if type(c.make()) is se.Sliced], ids=lambda case: case.name)
def test_overall_is_the_unsliced_result_and_the_table_has_every_slice(case):
    rows, result = case.sample(500), case.filled(500).compute()
    del rows["by"]
    assert result.overall == case.wrapped.make().update(**rows).compute()
    assert sum(part.result.skipped for part in result.slices) == result.overall.skipped > 0
    for row, part in zip(result.to_table().to_pylist(), result.slices, strict=True):
        assert {name: row.pop(name) for name in part.key} == part.key
        assert row.pop("notes") == " ".join(part.result.notes)
        for name, value in row.items():
            expected = number(part.result, name)
            assert np.isnan(expected) if value is None else value == expected, name
    assert case.make().compute().to_table().num_rows == 0


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ([7, 7.0, "7", np.int8(7), Decimal("7.00"), b"7"], {"7": 6}),
        (["007", "7.0", "NA", "null", "True"], {"007": 1, "7.0": 1, "NA": 1, "null": 1, "True": 1}),
        ([None, "", np.nan, pd.NA, pd.NaT], {"": 5}),
        ([True, np.True_, "true", 1], {"true": 3, "1": 1}),
        (["\u00e9", "e\u0301"], {"\u00e9": 2}),
        ([0.0, -0.0, 0.1, np.float32(0.1), Decimal("0.10"), np.inf], {"0": 2, "0.1": 3, "inf": 1}),
        ([np.int64(2**60 + 1), 2**60 + 1, np.uint64(2**60), "x"], {str(2**60 + 1): 2, str(2**60): 1, "x": 1}),
        (np.array([2**64 - 1, 2**64 - 2], np.uint64), {str(2**64 - 1): 1, str(2**64 - 2): 1}),
        (pd.array([2**60 + 1, None], "Int64"), {str(2**60 + 1): 1, "": 1}),
        ([Decimal(f"{10**18}.10"), Decimal(f"{10**18}.2")], {f"{10**18}.1": 1, f"{10**18}.2": 1}),
        (pd.Categorical(["a", None], categories=["unused", "a"]), {"a": 1, "": 1}),
        ([datetime.date(2024, 3, 1), np.datetime64("2024-03-01"), pd.Timestamp("2024-03-01")], {"2024-03-01": 3}),
        (pd.to_datetime(["2024-03-01T10:00+01:00"]), {"2024-03-01T09:00:00+00:00": 1}),
        (pa.array([datetime.date(2024, 3, 1), None]), {"2024-03-01": 1, "": 1}),
        (np.array([1, 2], "M8[ns]"), {"1970-01-01T00:00:00.000000001": 1, "1970-01-01T00:00:00.000000002": 1}),
    ],
)
def test_keys(by, expected):
    assert keys(by) == expected


def test_csv_and_parquet_give_one_state(tmp_path):
    (tmp_path / "rows.csv").write_text(
        "p,y,shop,code,land,open,day\n1,2,7,007,NA,true,2024-03-01\n3,5,,7,,false,\n4,4,-8,07,null,,2024-03-02\n"
    )
    by = {
        "shop": [7.0, None, -8.0],
        "code": ["007", "7", "07"],
        "land": pa.array(["NA", None, "null"]).dictionary_encode(),
        "open": [True, False, None],
        "day": [datetime.date(2024, 3, 1), None, datetime.date(2024, 3, 2)],
    }
    pq.write_table(pa.table({"p": [1, 3, 4], "y": [2, 5, 4], **by}), tmp_path / "rows.parquet")
    blank = se.Sliced(se.RegressionAccumulator())
    for name in ("rows.csv", "rows.parquet"):
        found = se.accumulate(tmp_path / name, blank, prediction="p", actual="y", by=list(by))
        assert found == blank.empty().update([1, 3, 4], [2, 5, 4], by=by)
        assert {"shop": "7", "code": "007", "land": "NA", "open": "true", "day": "2024-03-01"} in [
            part.key for part in found.compute().slices
        ]


def test_max_slices():
    acc = se.Sliced(se.RegressionAccumulator(), max_slices=2).update([1, 2], [1, 2], by={"user": ["a", "b"]})
    before = acc.to_bytes()
    with pytest.raises(se.InputError, match=r"'user'.*--max-slices"):
        acc.update([1, 2], [1, 2], by={"user": ["a", "c"]})
    with pytest.raises(se.MergeError, match=r"'user'.*--max-slices"):
        acc.merge(acc.empty().update(1, 1, by={"user": "c"}))
    assert acc.update(1, 1, by={"user": "masked"}, weight=0).to_bytes() == before


def test_labels_and_key_columns_belong_to_the_wrapper():
    acc = se.Sliced(se.BinaryAccumulator(positive="y")).update(0.5, "n", by={"shop": "a"})
    for actual, by, message in (("m", {"shop": "b"}, "two labels"), ("n", {"day": "a"}, "'day'")):
        with pytest.raises(se.InputError, match=message):
            acc.update(0.5, actual, by=by)
        with pytest.raises(se.MergeError, match=message):
            acc.merge(acc.empty().update(0.5, actual, by=by))


def test_a_key_column_does_not_hide_a_metric():
    table = se.Sliced(se.RegressionAccumulator()).update(1, 2, by={"n": "a", "key.n": "b"}).compute().to_table()
    assert table.select([0, 1, 2]).to_pylist() == [{"key.n": "b", "key.key.n": "a", "n": 1}]


@pytest.mark.parametrize("by", [{}, [(1, 2)], [{"a": 1}], [1j], np.array([5], "m8[M]")])
def test_refused_keys(by):
    with pytest.raises(se.InputError, match="by"):
        se.Sliced(se.RegressionAccumulator()).update([1], [1], by=by)
