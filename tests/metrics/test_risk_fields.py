"""Normalized entropy, the calibration ratio and the false omission rate."""

import math

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import d2_log_loss_score, precision_score

import streameval as se
from tests import shapes
from tests.by_name import number, verdict


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("higher_is_positive", [True, False])
def test_against_scikit_learn(is_weighted, higher_is_positive):
    scores, labels = shapes.rows("ordinary", 500)
    weight = np.random.default_rng(0).random(500) if is_weighted else None
    accumulator = se.BinaryAccumulator(higher_is_positive=higher_is_positive)
    result = accumulator.update(scores if higher_is_positive else 1 - scores, labels, weight=weight).compute()
    assert result.normalized_entropy == pytest.approx(1 - d2_log_loss_score(labels, scores, sample_weight=weight))
    expected, observed = (np.average(values, weights=weight) for values in (scores, labels))
    assert result.calibration_ratio == pytest.approx(expected / observed)
    npv = precision_score(labels, scores >= 0.5, pos_label=0, sample_weight=weight)
    assert result.at(0.5).false_omission_rate == pytest.approx(1 - npv)


def test_a_very_rare_class_keeps_its_entropy():
    result = se.BinaryAccumulator().update([0.5, 0.5], [0, 1], weight=[1e-20, 1]).compute()
    assert result.normalized_entropy == pytest.approx(math.log(2) / (stats.entropy([1e-20, 1]) + 1e-20))


@pytest.mark.parametrize(
    ("scores", "labels", "undefined"),
    [
        ([0.2, 0.7], [0, 0], {"normalized_entropy", "calibration_ratio"}),
        ([0.2, 0.7], [1, 1], {"normalized_entropy"}),
        ([0.2, 700], [0, 1], {"normalized_entropy", "calibration_ratio"}),
        ([0.6, 0.7], [0, 1], {"false_omission_rate"}),
    ],
)
def test_what_is_undefined_has_a_note(scores, labels, undefined):
    result = se.BinaryAccumulator().update(scores, labels).compute()
    for name in "normalized_entropy", "calibration_ratio", "false_omission_rate":
        assert math.isnan(number(result, name)) == (name in undefined)
        assert any(name in note for note in result.notes) == (name in undefined)


def test_inside_a_bucket_the_false_omission_rate_has_bounds():
    scores, labels = shapes.rows("ordinary", 2_000)
    result = se.BinaryAccumulator(max_buckets=16).update(scores, labels).compute()
    exact = labels[scores < 0.3].mean()
    # So the exact rate is strictly between the bounds, and they are no wider than a rate can be.
    assert [verdict(result, f"false_omission_rate@0.3 {sign} {exact}") for sign in (">=", "<=")] == ["unknown"] * 2
    assert verdict(result, "false_omission_rate@0.3 >= 0") == "true"
