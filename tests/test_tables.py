"""Every kind's columns, alone and in each wrapper, against its objects and against accumulators of the same rows."""

import math

import numpy as np
import pytest

import streameval as se
from tests import shapes
from tests.by_name import number
from tests.cases import CASES, PLAIN_CASES, WRAPPED_CASES, sliced, take, windowed


def named(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def leaves(result):
    """Each row that a table should have: its leading columns, and the result that gives the others."""
    if isinstance(result, se.WindowedResult):
        for window in result.windows:
            yield from (
                ({"start": window.start, "end": window.end, **key}, leaf) for key, leaf in leaves(window.result)
            )
    elif isinstance(result, se.SlicedResult):
        yield from ((part.key, part.result) for part in result.slices)
    else:
        yield {}, result


@pytest.mark.mostly_long
@pytest.mark.usefixtures("batches")
@named({case.name: case for case in CASES + WRAPPED_CASES}.values())
def test_a_table_has_the_numbers_of_the_objects(case):
    result = case.filled(150).compute()
    table = result.to_table()
    table.validate(full=True)
    assert len(table)
    for row, (leading, leaf) in zip(table.to_pylist(), leaves(result), strict=True):
        assert {name: row.pop(name) for name in leading} == leading
        assert row.pop("notes") == " ".join(leaf.notes)
        assert leaf.to_dict(flat=True) == {name: x for name, x in row.items() if x is not None and math.isfinite(x)}
        fields = leaf.to_dict()
        assert all(row[name] == fields[name] for name in row.keys() & fields.keys() if fields[name] is not None)
    for name, value in row.items():
        np.testing.assert_equal(number(leaf, name), np.nan if value is None else value, name)


@named(WRAPPED_CASES)
@pytest.mark.parametrize("n", [0, 150])
def test_a_flat_dict_has_finite_numbers_about_all_rows(case, n):
    whole = result = case.filled(n).compute()
    expected = {}
    while hasattr(whole, "overall"):
        if hasattr(whole, "expired"):
            expected["expired"] = whole.expired
        if not math.isnan(getattr(whole, "group_auc", math.nan)):
            low, high = whole.group_auc_bounds
            expected |= {"group_auc": whole.group_auc, "group_auc_bounds_low": low, "group_auc_bounds_high": high}
        whole = whole.overall
    [row] = whole.to_table().drop_columns(["notes"]).to_pylist()
    expected |= {name: value for name, value in row.items() if value is not None and math.isfinite(value)}
    flat = result.to_dict(flat=True)
    assert flat == expected
    assert len(flat) > 5 or not n
    assert {type(value) for value in flat.values()} <= {int, float}


def without_classes_of_other_rows(result):
    """A part lists every class that the whole has learned, where an accumulator of its rows knows only its own."""
    return {name: value for name, value in result.to_dict(flat=True).items() if "@" not in name}


@pytest.mark.mostly_long
@pytest.mark.usefixtures("batches")
@named(PLAIN_CASES)
def test_each_slice_is_the_result_of_its_own_rows(case):
    # The slices range from one row, which is kept raw, to enough for a summary.
    rows, keys = case.sample(3_000), np.random.default_rng(0).geometric(0.6, 3_000)
    acc = se.Sliced(case.make())
    for part in np.array_split(np.arange(3_000), 3):
        acc.update(**take(rows, part), by=keys[part])
    view = without_classes_of_other_rows if "learned" in case.name else lambda result: result.to_dict()
    for part in acc.compute().slices:
        assert view(part.result) == view(case.make().update(**take(rows, keys == int(part.key["key"]))).compute())


@pytest.mark.long
@pytest.mark.usefixtures("batches")
@named([windowed(c, size="30h", step="6h") for c in PLAIN_CASES + [sliced(c) for c in PLAIN_CASES[::4]]])
def test_a_sliding_window_is_what_lies_between_its_edges(case):
    acc = case.filled(1_500)
    windows = acc.compute().windows
    assert len(windows) == 24
    for window in windows:
        assert window.result.to_dict() == acc.between(window.start, window.end).compute().to_dict()


@pytest.fixture(scope="module")
def coarse():
    return se.BinaryAccumulator(max_buckets=16).update(*shapes.rows("ordinary", 500)).compute()


def test_curves_as_tables(coarse):
    roc, precision_recall = coarse.roc_curve(), coarse.pr_curve()
    assert roc.to_table().to_pydict() == {name: column.tolist() for name, column in roc._asdict().items()}
    assert precision_recall.to_table().to_pydict() == {
        "precision": precision_recall.precision.tolist(),
        "recall": precision_recall.recall.tolist(),
        "thresholds": [*precision_recall.thresholds, None],
    }


def test_calibration_as_a_table(coarse):
    curve = coarse.calibration_curve(5)
    expected = {name: getattr(curve, name).tolist() for name in ("prob_true", "prob_pred", "weight")}
    for name in ("prob_true_bounds", "prob_pred_bounds"):
        expected[f"{name}_low"], expected[f"{name}_high"] = getattr(curve, name).T.tolist()
    assert curve.to_table().to_pydict() == expected


def test_gains_as_a_table(coarse):
    gains = coarse.gains_table(4)
    for row, gain in zip(gains.to_table().to_pylist(), gains, strict=True):
        for name in ("lift_bounds", "cumulative_recall_bounds"):
            row[name] = [row.pop(f"{name}_low"), row.pop(f"{name}_high")]
        assert row == gain.to_dict()


def test_too_many_windows_are_refused():
    days = np.datetime64("2000-01-01") + 2 * np.arange(700)
    acc = se.Windowed(se.MeanAccumulator(), size="24h", step="1s").update(np.ones(700), time=days)
    with pytest.raises(se.InputError, match=r"60,48\d,\d+ windows, and the limit is 50,000,000"):
        acc.compute()


def test_too_many_slices_of_windows_are_refused_and_the_rows_can_still_be_read():
    acc = se.Windowed(se.Sliced(se.MeanAccumulator()), size="1000h", step="1h")
    acc.update(np.ones(60_000), by=np.arange(60_000), time=np.full(60_000, np.datetime64("2024-01-01")))
    with pytest.raises(se.InputError, match="60,000,000 slices of windows, and the limit is 50,000,000"):
        acc.compute()
    assert acc.between().compute().overall.sum == 60_000
