"""Multiclass metrics against scikit-learn, and the input that is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics

import streameval as se

CLASSES = np.array(["ant", "bee", "cat", "dog"])


def sample(n=600):
    rng = np.random.default_rng(0)
    actual = rng.choice(4, n, p=[0.5, 0.3, 0.15, 0.05])
    return rng.normal(size=(n, 4)) + 1.5 * np.eye(4)[actual], CLASSES[actual], rng.uniform(0.1, 3, n)


def close(expected):
    return pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("given", ["probabilities", "logits", "declared", "learned"])
def test_against_scikit_learn(given, weighted):
    logits, actual, weight = sample()
    weight, matrix, order = weight if weighted else None, softmax(logits, axis=1), [2, 0, 3, 1]
    predicted, extra = CLASSES[matrix.argmax(axis=1)], {"sample_weight": weight}
    acc = se.MulticlassAccumulator(classes=None if given == "learned" else CLASSES[order], logits=given == "logits")
    prediction = {"probabilities": matrix[:, order], "logits": logits[:, order]}.get(given, predicted)
    result = acc.update(prediction, actual, weight=weight).compute()

    assert [entry.label for entry in result.classes] == CLASSES.tolist()
    assert np.array(result.confusion) == pytest.approx(metrics.confusion_matrix(actual, predicted, **extra))
    assert result.accuracy == close(metrics.accuracy_score(actual, predicted, **extra))
    assert result.balanced_accuracy == close(metrics.balanced_accuracy_score(actual, predicted, **extra))
    assert result.mcc == close(metrics.matthews_corrcoef(actual, predicted, **extra))
    assert result.kappa == close(metrics.cohen_kappa_score(actual, predicted, **extra))
    has_scores, truth = prediction.ndim == 2, actual[:, None] == CLASSES
    for average, entries in {None: result.classes, "macro": [result.macro], "weighted": [result.weighted]}.items():
        rates = metrics.precision_recall_fscore_support(actual, predicted, average=average, **extra)[:3]
        assert np.array([(e.precision, e.recall, e.f1) for e in entries]) == close(np.column_stack(rates))
        for name, reference in (("auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score)):
            found, expected = [getattr(e, name) for e in entries], reference(truth, matrix, average=average, **extra)
            assert found == close(np.ravel(expected)) if has_scores else np.isnan(found).all()
    if has_scores:
        assert result.log_loss == close(metrics.log_loss(actual, matrix, **extra))
        assert result.brier == close(metrics.brier_score_loss(actual, matrix, **extra))
        for k in (1, 2, 3):
            assert result.top_k_accuracy[k] == close(metrics.top_k_accuracy_score(actual, matrix, k=k, **extra))
    else:
        assert np.isnan([result.log_loss, result.brier]).all()
        assert any("need probabilities" in note for note in result.notes)


def test_bounds_hold_with_16_buckets():
    logits, actual, weight = sample()
    acc = se.MulticlassAccumulator(classes=CLASSES, logits=True, max_buckets=16)
    result, rows = acc.update(logits, actual, weight=weight).compute(), (actual[:, None] == CLASSES, softmax(logits, 1))
    assert not result.exact
    assert any("max_buckets" in note for note in result.notes)
    for average, entries in {None: result.classes, "macro": [result.macro], "weighted": [result.weighted]}.items():
        for name, reference in (("auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score)):
            low, high = np.transpose([getattr(entry, f"{name}_bounds") for entry in entries])
            expected = reference(*rows, average=average, sample_weight=weight)
            assert ((low <= expected) & (expected <= high)).all()


def test_an_absent_class_is_left_out_of_the_averages():
    result = (
        se.MulticlassAccumulator(classes=list("abc")).update([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]], ["a", "b"]).compute()
    )
    assert np.isnan([result.classes[2].auc, result.classes[2].recall, result.classes[2].f1]).all()
    assert (result.macro.auc, result.macro.f1, result.balanced_accuracy) == (1, 1, 1)
    assert any("'c'" in note and "left out" in note for note in result.notes)


def test_the_order_of_classes_settles_no_tie_and_stops_no_merge():
    first = se.MulticlassAccumulator(classes=["a", "b", "c"]).update([[0.2, 0.4, 0.4]], ["c"])
    second = se.MulticlassAccumulator(classes=["c", "b", "a"]).update([0.4, 0.4, 0.2], "c")
    result = (first + second).compute()
    assert result.confusion[2] == (0, 2, 0)
    assert result.top_k_accuracy == {1: 0, 2: 1, 3: 1}
    assert se.from_bytes(second.to_bytes()).update([1, 0, 0], "c").compute().confusion[2] == (0, 1, 1)


def test_labels_beside_probabilities_void_the_scores_in_any_order():
    make = lambda: se.MulticlassAccumulator(classes=[0, 1])  # noqa: E731
    scored, labelled = make().update([[0.3, 0.7], [0.9, 0.1]], [1, 0]), make().update([0], [1])
    total = scored + labelled
    assert total == labelled + scored == scored.copy().update([0], [1]) == se.from_bytes(total.to_bytes())
    assert total.compute().accuracy == 2 / 3
    assert np.isnan(total.compute().macro.auc)


@pytest.mark.parametrize("convert", [lambda m: m.round(2), np.float16, np.asfortranarray, pd.DataFrame])
def test_rounded_and_strided_matrices_are_accepted(convert):
    logits, actual, _ = sample()
    matrix = convert(softmax(logits, axis=1))
    result = se.MulticlassAccumulator(classes=CLASSES).update(matrix, actual).compute()
    assert result.accuracy == close(np.mean(CLASSES[np.argmax(np.asarray(matrix), axis=1)] == actual))


@pytest.mark.parametrize(
    ("classes", "prediction", "actual", "message"),
    [
        ([0, 1], [[0.5, 0.52]], [0], "sum to 1.02"),
        ([0, 1], [[-1, 2]], [0], "logits=True"),
        ([0, 1], [[0.2, 0.3, 0.5]], [0], "3 columns"),
        ([0, 1], [[0.5, 0.5]], [2], "ignore_labels"),
        ([0, 1], [2], [0], "not one of the classes"),
        (None, [[0.5, 0.5]], [0], "classes"),
        (None, [0.7], [0], "fraction"),
        (None, [], [0], "same number of rows"),
        (None, np.empty((1, 0)), [0], "shape"),
        (None, np.arange(5_001), np.arange(5_001), "5,000"),
    ],
)
def test_refused_rows(classes, prediction, actual, message):
    with pytest.raises(se.InputError, match=message):
        se.MulticlassAccumulator(classes=classes).update(prediction, actual)


@pytest.mark.parametrize("classes", [[], ["a"], [1, "1"], ["a", None], 1, True, 5_001, ["a", " a"]])
def test_refused_classes(classes):
    with pytest.raises(se.InputError, match="class"):
        se.MulticlassAccumulator(classes=classes)


@pytest.mark.parametrize("classes", [None, list("abcz")])
@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_a_class_that_is_never_predicted_counts_as_0_and_an_ignored_one_not_at_all(classes, average):
    predicted, actual = list("aabzbaa"), list("aabbccz")
    result = se.MulticlassAccumulator(classes=classes, ignore_labels=["z"]).update(predicted, actual).compute()
    settings = {"labels": list("abc"), "average": average, "zero_division": 0}
    expected = metrics.precision_recall_fscore_support(actual[:-1], predicted[:-1], **settings)[:3]
    found = getattr(result, average)
    assert (found.precision, found.recall, found.f1) == close(expected)
    assert found.iou == close(metrics.jaccard_score(actual[:-1], predicted[:-1], **settings))
