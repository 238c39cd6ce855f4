"""The setting `focus`: its forms, its limits, and its place in a state."""

import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import streameval as se
from tests import shapes
from tests.kernel.stored import body_of, sealed


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (0.3, [(0.3, 0.3), 0.3]),
        ((0.1, 0.2), [[0.1, 0.2]]),
        ([0.5, (0, 1), -0.0], [(0.0, 1.0), 0, 0.5]),
        (np.array([[1, 2], [3, 4]]), [(3, 4), (1, 2)]),
        (None, []),
    ],
)
def test_forms_that_mean_the_same(one, other):
    assert se.BinaryAccumulator(focus=one) == se.BinaryAccumulator(focus=other)


def test_a_list_of_two_scores_is_no_range():
    with pytest.raises(se.MergeError, match="focus is"):
        se.BinaryAccumulator(focus=[0.1, 0.2]).merge(se.BinaryAccumulator(focus=(0.1, 0.2)))


@pytest.mark.parametrize(
    ("focus", "reason"),
    [
        ("0.3", "must be a number"),
        ([np.nan], "must be a number"),
        ([(2, 1)], "lowest and then its highest"),
        ([(1, 2, 3)], "lowest and then its highest"),
        ([()], "lowest and then its highest"),
        ([(0, 2), (1, 3)], "overlap"),
        ([(0, 1), (1, 2)], "overlap"),
        ([(-size, size) for size in range(5)], "more than 4 deep"),
        (range(16_385), "the limit is 16,384"),
    ],
)
def test_what_is_refused(focus, reason):
    with pytest.raises(se.InputError, match=reason):
        se.ScoreAccumulator(focus=focus)


def test_a_state_without_a_focus_does_not_name_one():
    assert b"focus" not in se.BinaryAccumulator().to_bytes() + se.MulticlassAccumulator().to_bytes()


def test_a_stored_bucket_must_be_at_its_own_depth():
    body = body_of(se.BinaryAccumulator(focus=(2, 4)).update([1, 3], [0, 1]).to_bytes())
    assert se.from_bytes(sealed(body.replace(b"4.0]", b"5.0]"), 3)).compute().auc == 1
    with pytest.raises(se.StateError, match="wrong depth"):
        se.from_bytes(sealed(body.replace(b"4.0]", b"2.5]"), 3))


def advised(result):
    [ends] = re.findall(r"--focus (\S+):([^)]+)\)", " ".join(result.notes))
    return tuple(map(float, ends))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_focus_in_a_note_settles_the_auc(sign):
    scores, labels = shapes.rows("crowd", 200_000)
    settings = {"higher_is_positive": sign > 0}
    first = se.BinaryAccumulator(**settings).update(sign * scores, labels).compute()
    low, high = (
        se.BinaryAccumulator(**settings, focus=advised(first)).update(sign * scores, labels).compute().auc_bounds
    )
    assert low <= roc_auc_score(labels, scores) <= high < low + 1e-4


def test_a_multiclass_note_gives_a_focus_too():
    scores, labels = shapes.rows("crowd", 100_000)
    matrix = np.column_stack([np.full(len(scores), 0.0), scores, 1 - scores])
    result = se.MulticlassAccumulator(classes=3).update(matrix, 2 - labels).compute()
    low, high = advised(result)
    assert any(low <= score <= high < low + 0.001 for score in (0.137, 1 - 0.137))
