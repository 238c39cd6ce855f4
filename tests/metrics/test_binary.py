"""A binary result against scikit-learn, and what it says when a metric is undefined."""

import math

import numpy as np
import pytest
from sklearn import metrics

import streameval as se
from tests import shapes

WEIGHTS = {
    "unweighted": lambda rng, n: None,
    "whole": lambda rng, n: rng.integers(1, 9, n),
    "fractional": lambda rng, n: rng.lognormal(0, 2, n),
}


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=1e-12)


@pytest.fixture(params=WEIGHTS)
def weight(request):
    return WEIGHTS[request.param](np.random.default_rng(1), 3_000)


@pytest.mark.parametrize("shape", shapes.EVERYDAY + shapes.HARD)
def test_ranking_and_curves(shape, weight):
    scores, labels = shapes.rows(shape, 3_000)
    result = se.BinaryAccumulator().update(scores, labels, weight=weight).compute()
    scores = scores.astype(np.float64)
    roc = metrics.roc_curve(labels, scores, sample_weight=weight, drop_intermediate=False)
    pr = metrics.precision_recall_curve(labels, scores, sample_weight=weight)
    auc = metrics.roc_auc_score(labels, scores, sample_weight=weight)
    assert result.exact
    assert (result.auc, result.gini, result.ks) == close((auc, 2 * auc - 1, np.abs(roc[1] - roc[0]).max()))
    assert result.average_precision == close(metrics.average_precision_score(labels, scores, sample_weight=weight))
    for found, expected in zip((*result.roc_curve(), *result.pr_curve()), (*roc, *pr), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=0)


@pytest.mark.parametrize("shape", ["ordinary", "rare", "saturated", "overconfident", "float32", "logits"])
def test_probability_metrics(shape, weight):
    scores, labels = shapes.rows(shape, 3_000)
    result = se.BinaryAccumulator(logits=shape == "logits").update(scores, labels, weight=weight).compute()
    p = 1 / (1 + np.exp(-scores)) if shape == "logits" else scores.astype(np.float64)
    assert result.log_loss == close(metrics.log_loss(labels, p, sample_weight=weight))
    assert result.brier == close(metrics.brier_score_loss(labels, p, sample_weight=weight))
    assert result.mean_prediction == close(np.average(p, weights=weight))
    assert result.base_rate == close(np.average(labels, weights=weight))
    assert (result.negatives, result.positives) == close(tuple(np.bincount(labels, weight)))
    assert (result.n, result.skipped) == (3_000, 0)


@pytest.mark.parametrize("inclusive", [True, False])
def test_declared_thresholds_are_exact_even_in_few_buckets(inclusive, weight):
    scores, y = shapes.rows("rounded", 3_000)
    acc = se.BinaryAccumulator(thresholds=[0.7, 0.123, 0.7], inclusive=inclusive, max_buckets=16)
    result = acc.update(scores, y, weight=weight).compute()
    assert [entry.threshold for entry in result.confusion] == [0.123, 0.7]
    assert not result.exact
    for entry in result.confusion:
        guess = scores >= entry.threshold if inclusive else scores > entry.threshold
        tn, fp, fn, tp = metrics.confusion_matrix(y, guess, sample_weight=weight).ravel()

        def score(metric, guess=guess, **options):
            return metric(y, guess, sample_weight=weight, **options)

        expected = {
            **{"tp": tp, "fp": fp, "fn": fn, "tn": tn},
            "predicted_positives": tp + fp,
            "predicted_negatives": tn + fn,
            "accuracy": score(metrics.accuracy_score),
            "error_rate": score(metrics.zero_one_loss),
            "recall": score(metrics.recall_score),
            "sensitivity": score(metrics.recall_score),
            "specificity": score(metrics.recall_score, pos_label=0),
            "fpr": 1 - score(metrics.recall_score, pos_label=0),
            "precision": score(metrics.precision_score),
            "npv": score(metrics.precision_score, pos_label=0),
            "f1": score(metrics.f1_score),
            "mcc": score(metrics.matthews_corrcoef),
            "balanced_accuracy": score(metrics.balanced_accuracy_score),
            "neg_rate": np.average(~guess, weights=weight),
        }
        assert {name: entry.to_dict()[name] for name in expected} == close(expected)
        assert entry.exact
        assert result.at(entry.threshold) == entry


def test_a_worked_example():
    counts = [20, 8, 32, 131]
    acc = se.BinaryAccumulator().update(np.repeat([0.1, 0.1, 0.9, 0.9], counts), np.repeat([0, 1, 0, 1], counts))
    [entry] = acc.compute().confusion
    assert [entry.tn, entry.fn, entry.fp, entry.tp] == counts
    rates = entry.accuracy, entry.recall, entry.precision, entry.specificity, entry.neg_rate
    assert [round(rate, 4) for rate in rates] == [0.7906, 0.9424, 0.8037, 0.3846, 0.1466]


def test_logits_leave_ranking_and_thresholds_on_the_raw_scale():
    result = se.BinaryAccumulator(logits=True).update([-0.1, 0.2, 50, 60], [0, 1, 0, 1]).compute()
    [entry] = result.confusion
    assert (entry.threshold, entry.tp, entry.fp, result.auc) == (0, 2, 1, 0.75)


@pytest.mark.parametrize("stray", [-5e-324, 1 + 2**-52, math.inf])
def test_one_score_outside_the_unit_range_is_no_probability(stray):
    result = se.BinaryAccumulator().update([0.2, 0.8], [0, 1]).update(stray, int(stray > 0)).compute()
    assert np.isnan([result.log_loss, result.brier, result.mean_prediction]).all()
    [note] = [note for note in result.notes if "outside [0, 1]" in note]
    assert ("logits=True" in note) == (result.pr_curve().thresholds[0] < 0)
    assert result.auc == 1


@pytest.mark.parametrize(
    ("scores", "labels"),
    [
        ([0.2, 0.8], [0, 0]),
        ([0.2, 0.8], [1, 1]),
        ([0.2, 0.3], [0, 1]),
        ([0.7, 0.8], [0, 1]),
        ([0.2, 0.3], [0, 0]),
        ([0.7, 0.8], [1, 1]),
        ([-2, 3], [0, 1]),
    ],
)
def test_a_note_names_each_undefined_metric(scores, labels):
    result = se.BinaryAccumulator().update(scores, labels).compute()
    names = ["auc", "gini", "ks", "average_precision", "log_loss", "brier", "mean_prediction", "base_rate"]
    rates = ["accuracy", "recall", "specificity", "fpr", "precision", "npv", "f1", "mcc", "balanced_accuracy"]
    undefined = [name for name in names if math.isnan(getattr(result, name))]
    undefined += [name for name in rates if math.isnan(getattr(result.confusion[0], name))]
    assert undefined
    assert [name for name in undefined if name not in " ".join(result.notes)] == []


def test_an_ordinary_result_has_no_notes():
    assert se.BinaryAccumulator().update(*shapes.rows("ordinary", 5_000)).compute().notes == ()


def test_no_rows():
    result = se.BinaryAccumulator().update([math.nan], [1]).compute()
    assert (result.n, result.skipped, result.at(0.3).tp) == (0, 1, 0)
    assert np.isnan([result.auc, *result.auc_bounds, result.log_loss, result.at(0.3).accuracy]).all()
    assert result.notes
    assert result.to_dict()["auc"] is None
    assert len(result.pr_curve().thresholds) == 0
    assert result.roc_curve().thresholds.tolist() == [math.inf]


def test_a_light_row_is_not_lost_beside_a_heavy_one():
    acc = se.BinaryAccumulator().update([0.1, 0.2, 0.8, 0.9], [0, 1, 0, 1], weight=[1e-30, 1e-30, 1e30, 1e30])
    [entry] = acc.compute().confusion
    assert (entry.tn, entry.fn, entry.fp, entry.tp, entry.npv) == (1e-30, 1e-30, 1e30, 1e30, 0.5)


def test_changing_a_curve_does_not_change_the_result():
    result = se.BinaryAccumulator().update([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1]).compute()
    for array in (*result.roc_curve(), *result.pr_curve()):
        if array.flags.writeable:
            array[:] = -1
    assert result.roc_curve().tpr.tolist() == [0, 0.5, 0.5, 1, 1]
    assert result.best_threshold("f1").threshold == 0.35
