"""Small inputs that are easy to score wrongly. Every answer was worked out by hand."""

import math
from itertools import permutations

import numpy as np
import pytest

import streameval as se


def binary(scores, labels, weight=None, **settings):
    return se.BinaryAccumulator(**settings).update(scores, labels, weight=weight)


def regression(prediction, actual, weight=None, **settings):
    weights = None if weight is None else np.full(len(actual), weight)
    return se.RegressionAccumulator(**settings).update(prediction, actual, weight=weights).compute()


def noted(result, word):
    return any(word in note for note in result.notes)


AUCS = {
    "tiny scores": ([0.001, 0.002, 0.003, 0.004], [0, 0, 1, 1], 1),
    "subnormal scores": ([0, 5e-324, 1e-323], [0, 0, 1], 1),
    "scores next to 1": ([1 - 2**-52, 1 - 2**-53, 1, 1 + 2**-52], [0, 1, 0, 1], 0.75),
    "one score in the unit range": ([1.3, 0.95, 1.6], [1, 0, 1], 1),
    "large logits": (np.float32([97, 98]), [0, 1], 1),
    "infinities": ([-math.inf, -1.7e308, 1.7e308, math.inf], [0, 1, 0, 1], 0.75),
    "top edge": ([1, 1], [0, 1], 0.5),
    "signed zeros": ([-0.0, 0.0], [0, 1], 0.5),
    "ties": ([0.5, 0.9, 0.5], [0, 1, 1], 0.75),
    "a bad model": ([0.9, 0.1], [0, 1], 0),
}


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize(("scores", "labels", "auc"), AUCS.values(), ids=AUCS)
def test_auc_in_one_chunk_and_row_by_row_in_any_order(scores, labels, auc, logits):
    assert binary(scores, labels, logits=logits).compute().auc == auc
    for rows in permutations(zip(scores, labels, strict=True)):
        acc = se.BinaryAccumulator(logits=logits)
        for score, label in rows:
            acc.update(score, label)
        assert acc.compute().auc == auc


@pytest.mark.parametrize("edge", [0, 1])
def test_log_loss_is_finite_at_either_edge(edge):
    assert binary([edge, edge], [0, 1]).compute().log_loss == pytest.approx(26 * math.log(2), rel=1e-15)


@pytest.mark.parametrize("at", range(4))
def test_a_constant_model_has_the_base_rate_as_average_precision(at):
    assert binary([0.5] * 4, np.arange(4) == at).compute().average_precision == 0.25


def test_ks_is_an_absolute_gap():
    assert binary([0.9, 0.1], [0, 1]).compute().ks == 1


def test_no_cut_falls_inside_a_tie():
    for rows in permutations([(0.7, 1), (0.6, 0), (0.8, 1), (0.7, 0)]):
        entry = binary(*zip(*rows, strict=True)).compute().best_threshold("f1")
        assert (entry.f1, entry.threshold) == (0.8, 0.7)


@pytest.mark.parametrize("cut", [0.5, 0, -0.0, 1, 0.1, -3, 5e-324, math.inf, -math.inf])
def test_a_score_on_the_threshold(cut):
    assert binary(cut, 1, thresholds=[cut]).compute().confusion[0].tp == 1
    assert binary(cut, 1, thresholds=[cut], inclusive=False).compute().confusion[0].fn == 1


@pytest.mark.parametrize(("cut", "inclusive", "tp"), [(0.7, True, 0), (0.9, True, 0), (0.1, False, 1)])
def test_a_float32_beside_the_threshold_gets_a_note(cut, inclusive, tp):
    result = binary(np.float32([cut]), [1], thresholds=[cut], inclusive=inclusive).compute()
    assert (result.confusion[0].tp, result.confusion[0].fn) == (tp, 1 - tp)
    assert noted(result, "float32")
    assert not noted(binary([cut], [1], thresholds=[cut], inclusive=inclusive).compute(), "float32")


def test_shards_are_pooled_and_not_averaged():
    assert (binary([0.1, 0.2], [0, 1]) + binary([0.8, 0.9], [0, 1])).compute().auc == 0.75


def test_one_class_in_each_shard():
    shards = binary([0.1, 0.4], [0, 0]), binary([0.35, 0.8], [1, 1])
    assert sum(shards).compute().auc == 0.75
    for shard in shards:
        assert math.isnan(shard.compute().auc)
        assert noted(shard.compute(), "auc")


def test_more_rows_than_a_float32_can_count():
    acc, scores, labels = binary(0.75, 1), np.full(2**20, 0.75, np.float32), np.ones(2**20, bool)
    for _ in range(16):
        acc.update(scores, labels)
    result = acc.compute()
    assert result.n == result.positives == result.confusion[0].tp == 2**24 + 1


@pytest.mark.parametrize("doublings", [31, 50])
def test_billions_of_rows_by_merging(doublings):
    acc, errors = binary([0.1, 0.6, 0.35, 0.8], [0, 0, 1, 1]), se.RegressionAccumulator().update([1, 5], [0, 4])
    for _ in range(doublings):
        acc, errors = acc + acc, errors + errors
    result, each = se.from_bytes(acc.update(0.9, 1).to_bytes()).compute(), 2**doublings
    assert (result.n, result.positives, result.negatives) == (4 * each + 1, 2 * each + 1, 2 * each)
    assert (result.confusion[0].tp, result.confusion[0].fp) == (each + 1, each)
    assert result.auc == pytest.approx((3 * each + 2) / (4 * each + 2), rel=1e-15)
    assert result.confusion[0].mcc == pytest.approx(1 / (4 * each + 2), rel=1e-12, abs=0)
    result = errors.compute()
    assert (result.n, result.zero_actuals, result.mse, result.r2) == (2 * each, each, 1, 0.75)


def test_a_row_count_never_wraps():
    acc = binary(0.5, 1)
    for _ in range(62):
        acc.merge(acc)
    with pytest.raises(se.MergeError, match="rows"):
        acc.merge(acc, acc, acc)
    assert acc.compute().n == 2**62


def test_a_missing_label():
    result = binary([0.1, 0.5, 0.9], [0, math.nan, 1]).compute()
    assert (result.auc, result.n, result.skipped) == (1, 2, 1)


@pytest.mark.parametrize("scale", [1, 0.5, 2.0**-90, 2.0**90])
def test_weights(scale):
    assert binary([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1], np.array([1, 3, 1, 1.0]) * scale).compute().auc == 0.625


def test_a_column_is_not_broadcast_against_a_row():
    values = np.array([1.0, 2.0, 4.0])
    for result in (regression(values[:, None], values), regression(values, values[:, None])):
        assert (result.n, result.mse) == (3, 0)


@pytest.mark.parametrize("weight", [None, 0.3])
@pytest.mark.parametrize("offset", [1e9, -1e9, 1e15])
def test_a_large_offset(offset, weight):
    actual = offset + np.arange(4)
    result = regression(actual + 0.5, actual, weight)
    assert (result.r2, result.correlation, result.explained_variance) == (0.8, 1, 1)


@pytest.mark.parametrize("unit", [1e-3, 1e-20, 1e-59, 1e59])
def test_small_and_large_units(unit):
    actual = unit * np.array([1, 2, 3])
    result = regression(actual[::-1], actual)
    assert (result.r2, result.mape) == pytest.approx((-3, 800 / 9), rel=1e-14)


@pytest.mark.parametrize("weight", [None, 0.3, [0.1, 0.7, 1e9]])
@pytest.mark.parametrize("target", [0.1, 1e9 + 0.1, -1e-50])
def test_a_constant_target(target, weight):
    result = regression([0.2] * 3, [target] * 3, weight)
    assert math.isnan(result.r2)
    assert noted(result, "r2")


def test_a_zero_actual_leaves_only_mape():
    result = regression([1, 110], [0, 100])
    assert (result.mape, result.zero_actuals, result.mae, result.wape) == (10, 1, 5.5, 11)
    assert noted(result, "wape")


def test_a_negative_actual():
    assert regression([-110, 110], [-100, 100]).mape == 10


@pytest.mark.parametrize(("predictors", "expected"), [(5, math.nan), (2, math.nan), (1, 0), (0, 0.5)])
def test_too_few_rows_for_adjusted_r2(predictors, expected):
    result = regression([1, 2, 4], [1, 2, 3], predictors=predictors)
    assert result.adjusted_r2 == pytest.approx(expected, nan_ok=True)
