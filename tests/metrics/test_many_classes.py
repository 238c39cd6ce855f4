"""Intersection over union, one-hot actuals, the most confused pairs, and classes without an AUC."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics

import streameval as se


def sample(n, classes):
    rng = np.random.default_rng(0)
    actual = rng.integers(0, classes, n)
    logits = rng.normal(size=(n, classes)).astype(np.float32)
    logits[np.arange(n), actual] += 2
    return logits, actual


@pytest.mark.parametrize("is_weighted", [False, True])
def test_iou_is_jaccards_score(is_weighted):
    logits, actual = sample(500, 5)
    weight = np.random.default_rng(1).random(500) if is_weighted else None
    result = se.MulticlassAccumulator().update(logits.argmax(axis=1), actual, weight=weight).compute()
    found = {None: [entry.iou for entry in result.classes], "macro": result.macro.iou, "weighted": result.weighted.iou}
    for average, ours in found.items():
        assert ours == pytest.approx(
            metrics.jaccard_score(actual, logits.argmax(axis=1), average=average, sample_weight=weight)
        )


def test_the_most_confused_pairs_of_each_slice():
    logits, actual = sample(2000, 20)
    predicted, by = logits.argmax(axis=1), np.arange(2000) % 2
    result = se.Sliced(se.MulticlassAccumulator()).update(predicted, actual, by=by).compute()
    errors = Counter((a, p) for a, p in zip(actual[1::2].tolist(), predicted[1::2].tolist(), strict=True) if a != p)
    largest = sorted(errors.items(), key=lambda item: (-item[1], item[0]))[:10]
    expected = [(a, p, count, count / (actual[1::2] == a).sum()) for (a, p), count in largest]
    assert [tuple(pair.to_dict().values()) for pair in result.slices[1].result.most_confused] == expected
    assert "most often taken for" in str(result)


@pytest.mark.parametrize("as_labels", [False, True])
def test_one_hot_actuals_give_the_state_of_their_labels(as_labels):
    classes = np.array(["owl", "cat", "dog"])
    logits, actual = sample(300, 3)
    prediction = classes[logits.argmax(axis=1)] if as_labels else logits
    empty = se.MulticlassAccumulator(classes=classes, logits=True, ignore_labels=["dog"])
    one_hot = np.eye(3)[actual]
    one_hot[0, 1] = np.nan
    expected = empty.copy().update(prediction, [None, *classes[actual[1:]]])
    assert empty.copy().update(prediction, one_hot) == expected
    assert empty.copy().update(prediction, pd.DataFrame(one_hot, columns=classes)[sorted(classes)]) == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [([1, 1, 0], "not 2.*Multilabel"), ([0, 0, 0], "not 0"), ([0.1, 0.9, 0], "soft labels"), ([1, 0, -1], "0 or 1")],
)
def test_a_row_that_is_not_one_hot_is_named(row, message):
    acc = se.MulticlassAccumulator(classes=3)
    with pytest.raises(se.InputError, match=message) as raised:
        acc.update([0, 1], [[0, 1, 0], row])
    assert raised.value.row == 1
    assert acc.update([0, 1], [[0, 1, 0], row], weight=[1, 0]).compute().n == 1


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("classes", [3, 700])
def test_without_auc_every_other_number_is_the_same(classes):
    logits, actual = sample(603, classes)
    full, lean = (
        se.MulticlassAccumulator(classes=classes, logits=True, auc=auc).update(logits.round(1), actual).compute()
        for auc in (True, False)
    )
    numbers = full.to_dict(flat=True).items()
    assert lean.to_dict(flat=True) == {k: v for k, v in numbers if "auc" not in k and "average_precision" not in k}
    assert "Macro AUC" in str(full)
    assert "AUC" not in str(lean)


def test_more_classes_than_have_a_confusion_matrix():
    logits, actual = sample(50, 6000)
    logits[::2] *= 3
    acc = se.MulticlassAccumulator(classes=6000, logits=True, auc=False).update(logits, actual)
    result, labels = se.from_bytes(acc.to_bytes()).compute(), {"labels": np.arange(6000)}
    assert result.top_k_accuracy[100] == pytest.approx(metrics.top_k_accuracy_score(actual, logits, k=100, **labels))
    assert result.log_loss == pytest.approx(-np.log(softmax(logits.astype(float), 1)[range(50), actual]).mean())
    assert result.confusion == ()
    assert any("confusion is left empty" in note for note in result.notes)


def test_the_limits_on_classes():
    with pytest.raises(se.InputError, match=r"limit is 5,000 classes; auc=False \(--no-auc\) allows 250,000"):
        se.MulticlassAccumulator(classes=5001)
    with pytest.raises(se.InputError, match="250,000"):
        se.MulticlassAccumulator(classes=250_001, auc=False)
    assert se.MulticlassAccumulator(auc=False).update(range(5001), range(5001)).compute().accuracy == 1
    with pytest.raises(se.InputError, match="leave one out"):
        se.MulticlassAccumulator(auc=False, focus=[0.5])
