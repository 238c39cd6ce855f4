"""A block of rows with few classes is tallied before it enters the confusion matrix and the ranks."""

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import streameval as se


@pytest.mark.parametrize("classes", [2, 10, 16, 17])
def test_tallied_rows_against_scikit_learn_and_weighted_rows(classes):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 5, (1_300, classes))
    matrix, actual = counts / counts.sum(axis=1, keepdims=True), rng.integers(0, classes, len(counts))
    tallied = se.MulticlassAccumulator(classes=range(classes)).update(matrix, actual).compute()
    halves = se.MulticlassAccumulator(classes=range(classes))
    for _ in range(2):
        halves.update(matrix, actual, weight=np.full(len(actual), 0.5))
    np.testing.assert_array_equal(tallied.confusion, confusion_matrix(actual, matrix.argmax(axis=1)))
    assert tallied.top_k_accuracy == halves.compute().top_k_accuracy
