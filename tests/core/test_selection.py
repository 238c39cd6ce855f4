"""Weights, and which rows are used, skipped or masked."""

import math

import numpy as np
import pytest

import streameval as se
from tests import shapes


@pytest.fixture(params=[se.BinaryAccumulator, se.RegressionAccumulator], ids=["binary", "regression"])
def kind(request):
    return request.param


def test_weights_of_one_are_no_weights(kind):
    scores, labels = shapes.rows("ordinary", 1_001)
    assert kind().update(scores, labels, weight=np.ones(1_001)) == kind().update(scores, labels)


def test_a_whole_weight_repeats_its_row(kind):
    scores, labels, weights = np.array([0.125, 0.75, 0.5, 0.875]), np.array([0, 0, 1, 1]), np.array([1, 4, 2, 8])
    weighted = kind().update(scores, labels, weight=weights).compute()
    repeated = kind().update(scores.repeat(weights), labels.repeat(weights)).compute()
    names = ["auc", "ks", "log_loss", "positives"] if kind is se.BinaryAccumulator else ["mse", "r2", "mape", "smape"]
    assert [getattr(weighted, name) for name in names] == [getattr(repeated, name) for name in names]
    assert (weighted.n, repeated.n) == (4, 15)


@pytest.mark.parametrize("missing", ["skip", "error"])
@pytest.mark.parametrize("zero", [0, -0.0, False])
@pytest.mark.parametrize("row", [(0.5, 1), (math.nan, None), (math.inf, -1), (1e300, 0.5)], ids=str)
def test_a_zero_weight_masks_its_row_whatever_it_holds(kind, missing, zero, row):
    expected = kind(missing=missing).update(0.3, 0)
    assert expected.empty().update([0.3, row[0]], [0, row[1]], weight=[1, zero]) == expected
    assert expected.copy().update(*row, weight=zero) == expected


def test_a_masked_row_with_an_ignored_label_is_not_counted():
    assert se.BinaryAccumulator(ignore_labels=[2]).update([0.5, 0.5], [2, 2], weight=[0, 1]).compute().skipped == 1


@pytest.mark.parametrize("weight", [1e-30, 1e30])
def test_the_limits_of_a_weight_are_allowed(kind, weight):
    assert se.from_bytes(kind().update(0.5, 1, weight=weight).to_bytes()).compute().n == 1


@pytest.mark.parametrize(
    "weight", [-1, -5e-324, 5e-324, math.nextafter(1e-30, 0), math.nextafter(1e30, math.inf), math.inf, -math.inf]
)
def test_a_weight_out_of_range_is_refused_with_its_row(kind, weight):
    with pytest.raises(se.InputError, match=r"weight\[3\]"):
        kind().update([0.5, math.nan, 0.5, 0.5], [1, 1, 1, 1], weight=[0, 1, 1, weight])
    with pytest.raises(se.InputError, match="weight"):
        kind().update(0.5, 1, weight=weight)


def test_states_differ_if_their_rows_were_skipped_for_different_reasons(kind):
    assert kind().update([0.1, None], [0, 1]) != kind().update([0.1, 0.5], [0, None])


def test_a_skipped_row_leaves_only_its_count(kind):
    plain = kind().update([0.3, None, None], [0, None, None])
    assert kind().update([0.3, None, None], [0, None, None], weight=[1, 2.5, 9]) == plain
    assert kind().update([0.3, 7.0, None], [0, None, -1], weight=[1, 2.5, 9]) == kind().update(
        [0.3, 0.1, None], [0, None, 0]
    )
    assert (plain.compute().n, plain.compute().skipped) == (1, 2)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", ["prediction", "actual", "weight"])
def test_a_nan_is_found_at_any_place_in_a_chunk(kind, name, dtype):
    for at in [*range(9), 511, 512, *range(1_023, 1_029)]:
        columns = {column: np.ones(1_029, dtype) for column in ("prediction", "actual", "weight")}
        columns[name][at] = np.nan
        result = kind().update(**columns).compute()
        assert (result.n, result.skipped) == (1_028, 1), at
