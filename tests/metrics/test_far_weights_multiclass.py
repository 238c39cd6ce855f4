"""Every multiclass read-out against fractions, with weights up to 1e60 apart, in full and with 17 buckets."""

import math

import numpy as np
import pytest

import streameval as se
from tests.metrics import far_weights as reference
from tests.metrics.far_weights import CASES, assert_bounded, close, exactly, mean, share


def assert_agreement(result, predicted, actual, weights):
    labels = [entry.label for entry in result.classes]
    matrix = np.array([[weights[(actual == i) & (predicted == j)].sum() for j in labels] for i in labels], object)
    total, correct = matrix.sum(), matrix.trace()
    actuals, predictions = matrix.sum(axis=1) / total, matrix.sum(axis=0) / total
    chance = actuals @ predictions
    mcc = reference.correlation(correct / total - chance, 1 - actuals @ actuals, 1 - predictions @ predictions)
    assert np.ravel(result.confusion).tolist() == close(matrix.ravel())
    assert result.accuracy == close(correct / total)
    assert result.accuracy_ci == close(reference.wilson(correct, total - correct))
    assert result.mcc == close(mcc, 1e-14)
    assert result.kappa == close(share(correct / total - chance, 1 - chance), 1e-14)


def per_class_and_averaged(result, values, supports, averaged=None):
    """Each entry of the result with its expected value. The averages leave out the classes that have none."""
    defined = [at for at, value in enumerate(averaged or values) if not math.isnan(value)]
    kept = np.array(averaged or values, object)[defined]
    macro, weighted = share(kept.sum(), len(kept)), mean(kept, np.array(supports, object)[defined])
    return zip([*result.classes, result.macro, result.weighted], [*values, macro, weighted], strict=True)


@pytest.mark.parametrize(("rows", "classes"), [(4, 2), (6, 3), (30, 5)])
@pytest.mark.parametrize("case", CASES)
def test_from_labels(case, rows, classes):
    rng, given = reference.draw(case, rows)
    actual = rng.integers(0, classes, rows)
    predicted = np.where(rng.random(rows) < 0.4, actual, rng.integers(0, classes, rows))
    result = se.MulticlassAccumulator(frequency_weights=True).update(predicted, actual, weight=given).compute()
    weights = exactly(given)
    assert_agreement(result, predicted, actual, weights)
    counts = [reference.counts_of(predicted == entry.label, actual == entry.label, weights) for entry in result.classes]
    supports = [each.tp + each.fn for each in counts]
    assert [entry.support for entry in result.classes] == close(supports)
    assert result.balanced_accuracy == result.macro.recall
    for name in ("precision", "recall", "f1"):
        values = [each.rate(name) for each in counts]
        # A class that has rows, but is never predicted, counts as 0.
        averaged = [0 if math.isnan(value) and rows else value for value, rows in zip(values, supports, strict=True)]
        for entry, expected in per_class_and_averaged(result, values, supports, averaged):
            assert getattr(entry, name) == close(expected), name


# In the added cases a heavy class has the upper bound 1, which leaves no room for the rounding of an average.
@pytest.mark.parametrize("case", [*CASES, ("one heavy", 5), ("anywhere", 13)])
def test_from_probabilities(case):
    rng, given = reference.draw(case, 24)
    matrix, actual, weights = rng.dirichlet([0.7] * 3, 24), rng.integers(0, 3, 24), exactly(given)
    of_actual = matrix[np.arange(24), actual]
    ranks = (matrix > of_actual[:, None]).sum(axis=1)
    brier = sum((exactly(matrix[:, k]) - (actual == k)) ** 2 for k in range(3))
    supports = [weights[actual == k].sum() for k in range(3)]
    rankings = {
        "auc": [reference.auc(matrix[:, k], actual == k, weights) for k in range(3)],
        "average_precision": [reference.average_precision(matrix[:, k], actual == k, weights) for k in range(3)],
    }
    for limit in (None, 17):
        empty = se.MulticlassAccumulator(classes=[0, 1, 2], max_buckets=limit, frequency_weights=True)
        result = empty.update(matrix, actual, weight=given).compute()
        assert result.exact == (limit is None)
        assert_agreement(result, matrix.argmax(axis=1), actual, weights)
        assert result.log_loss == close(mean(reference.log_losses(of_actual), weights))
        assert result.brier == close(mean(brier, weights))
        assert [result.top_k_accuracy[k] for k in (1, 2, 3)] == close([mean(ranks < k, weights) for k in (1, 2, 3)])
        for name, values in rankings.items():
            for entry, expected in per_class_and_averaged(result, values, supports):
                assert_bounded(getattr(entry, name), getattr(entry, f"{name}_bounds"), expected, exact=result.exact)


def test_one_heavy_row_worked_by_hand():
    """With tn = 1e17, both tend to tp / (tp + 1), which is 3 / 4."""
    result = se.MulticlassAccumulator().update([0, 1, 1, 0], [0, 1, 0, 1], weight=[1e17, 3, 1, 1]).compute()
    assert (result.mcc, result.kappa) == close([0.75, 0.75])
