"""Estimated performance, against scikit-learn's isotonic regression and against simulated truth."""

import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import streameval as se
from tests import shapes
from tests.by_name import number
from tests.drift import oracle


def bounds(result, name):
    metric, at, threshold = name.partition("@")
    return [number(result, f"{metric}_bounds_{end}{at}{threshold}") for end in ("low", "high")]


def two_samples(shape, n=3_000):
    (old, labels), (new, _) = (shapes.rows(shape, n, seed) for seed in (1, 2))
    return old, labels, new, float(np.quantile(new, 0.3 if shape == "spike" else 0.8))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("shape", ["ordinary", "logits", "offset", "rounded", "narrow", "spike"])
def test_the_calibration_is_that_of_scikit_learn(shape, is_weighted, sign):
    old, labels, new, threshold = two_samples(shape)
    old, new, threshold = sign * old, sign * new, sign * threshold
    old_weight, new_weight = np.random.default_rng(3).uniform(0.1, 5, (2, len(old))) if is_weighted else (None, None)
    reference = se.BinaryAccumulator(thresholds=threshold, higher_is_positive=sign > 0, logits=shape == "logits")
    reference.update(old, labels, weight=old_weight)
    result = se.drift(reference, se.ScoreAccumulator().update(new, weight=new_weight))
    for name, expected in oracle.estimates(old, labels, new, threshold, sign, old_weight, new_weight).items():
        assert number(result, name) == pytest.approx(expected, abs=1e-9), name
        assert bounds(result, name) == [number(result, name)] * 2


@pytest.mark.parametrize("max_buckets", [16, 300])
@pytest.mark.parametrize("shape", shapes.EVERYDAY + shapes.HARD)
def test_the_bounds_hold_what_the_rows_would_give(shape, max_buckets):
    old, labels, new, threshold = two_samples(shape)
    reference = se.BinaryAccumulator(thresholds=threshold).update(old, labels)
    exact = se.drift(reference, se.ScoreAccumulator().update(new)).to_dict(flat=True)
    result = se.drift(reference, se.ScoreAccumulator(max_buckets=max_buckets).update(new))
    names = [name for name in exact if name.startswith("estimated.") and "_bounds" not in name]
    assert len(names) >= 10
    defined = [name for name in names if not np.isnan(number(result, name))]
    assert len(defined) >= 10
    for name in defined:
        low, high = bounds(result, name)
        # Where the bounds meet, the two sums differ only in their rounding.
        assert low - 1e-14 <= exact[name] <= high + 1e-14, name
        assert low <= number(result, name) <= high, name


def test_scores_between_and_beyond_those_of_the_reference():
    reference = se.BinaryAccumulator().update([-np.inf, 1, 1, 3, 3, 3, 3, np.inf], [0, 0, 1, 0, 1, 1, 1, 1])
    chances = [
        se.drift(reference, se.ScoreAccumulator().update(score)).estimated.base_rate
        for score in (-np.inf, -5, 1, 2, 3, 1e300, np.inf)
    ]
    assert chances == [0, 0.5, 0.5, 0.625, 0.75, 0.75, 1]


@pytest.mark.parametrize(("inclusive", "recall"), [(True, 1), (False, 2 / 3)])
def test_a_score_on_the_threshold_goes_as_in_the_reference(inclusive, recall):
    reference = se.BinaryAccumulator(inclusive=inclusive).update([0.5, 0.5, 0.9], [0, 1, 1])
    result = se.drift(reference, se.ScoreAccumulator().update([0.5, 0.9]))
    assert result.estimated.at(0.5).recall == pytest.approx(recall)


def test_rates_are_at_the_thresholds_of_both_sides():
    reference = se.BinaryAccumulator(thresholds=[0.3]).update([0.1, 0.9], [0, 1])
    estimated = se.drift(reference, se.ScoreAccumulator(thresholds=[0.8]).update([0.2, 0.9])).estimated
    assert [entry.threshold for entry in estimated.confusion] == [0.3, 0.8]
    with pytest.raises(se.InputError, match=r"\[0.3, 0.8\], not at 0.5"):
        estimated.at(0.5)


def simulated(rng, centre, spread, strength=1.0, n=40_000):
    """The score ranks as the input does, but is not calibrated. `strength` is how much the input really matters."""
    inputs = rng.normal(centre, spread, n)
    return 1 / (1 + np.exp(-0.5 * inputs)), rng.random(n) < 1 / (1 + np.exp(1 - 2 * strength * inputs))


@pytest.mark.parametrize(("centre", "spread"), [(0.5, 0.3), (-0.7, 0.5), (1, 0.6), (0, 1.6)])
def test_it_follows_a_shift_of_the_inputs(centre, spread):
    rng = np.random.default_rng(0)
    reference = se.BinaryAccumulator().update(*simulated(rng, 0, 1))
    new, labels = simulated(rng, centre, spread)
    estimated = se.drift(reference, se.ScoreAccumulator().update(new)).estimated
    truth = roc_auc_score(labels, new)
    assert abs(truth - reference.compute().auc) > 0.05
    assert estimated.auc == pytest.approx(truth, abs=0.015)
    assert estimated.at(0.5).recall == pytest.approx(recall_score(labels, new >= 0.5), abs=0.02)
    assert estimated.at(0.5).precision == pytest.approx(precision_score(labels, new >= 0.5), abs=0.02)


def test_it_misses_a_change_in_what_scores_mean_and_says_so():
    rng = np.random.default_rng(0)
    reference = se.BinaryAccumulator().update(*simulated(rng, 0, 1))
    new, labels = simulated(rng, 0, 1, strength=0.1)
    result = se.drift(reference, se.ScoreAccumulator().update(new))
    assert roc_auc_score(labels, new) < 0.6 < 0.85 < result.estimated.auc
    assert "assumes that a score still means what it meant" in " ".join(result.notes)


def test_without_labels_it_is_undefined():
    result = se.drift(se.ScoreAccumulator().update([0.1, 0.9]), se.ScoreAccumulator().update([0.2]))
    assert np.isnan([number(result, name) for name in ("estimated.auc", "estimated.recall@0.5")]).all()
    assert "needs a reference with labels" in " ".join(result.notes)


def test_a_reference_of_one_class_gives_no_auc():
    result = se.drift(se.BinaryAccumulator().update([0.1, 0.9], [0, 0]), se.ScoreAccumulator().update([0.2, 0.3]))
    assert np.isnan(result.estimated.auc)
    assert "only one class" in " ".join(result.notes)
    assert "no row is predicted positive" in " ".join(result.notes)
