"""Settings are checked at once, kept in one form, and compared in a merge."""

import math

import numpy as np
import pytest

import streameval as se

Binary, Regression = se.BinaryAccumulator, se.RegressionAccumulator


@pytest.mark.parametrize(
    ("kind", "name", "values"),
    [
        (Binary, "thresholds", [[math.nan], ["0.5"], "0.5", [None], [[0.5]], [10**400]]),
        (Binary, "inclusive", ["no", None]),
        (Binary, "logits", ["false", None]),
        (Binary, "positive", [0.5, math.nan, "", ["a"]]),
        (Binary, "ignore_labels", [[1], [math.nan], [["a"]]]),
        (Binary, "max_buckets", [15, 0, -1, 16.5, "16", True, 2**64]),
        (Binary, "missing", ["drop", None]),
        (Regression, "predictors", [-1, 1.5, "2", None]),
        (Regression, "missing", ["raise", ["skip"]]),
    ],
)
def test_a_bad_setting_is_refused_by_name(kind, name, values):
    for value in values:
        with pytest.raises(se.InputError, match=name.removesuffix("s")):
            kind(**{name: value})


@pytest.mark.parametrize("kind", [Binary, Regression])
def test_settings_are_keyword_only(kind):
    with pytest.raises(TypeError):
        kind(1)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"thresholds": [0.5]}),
        ({"logits": True}, {"logits": np.True_, "thresholds": [-0.0]}),
        ({"thresholds": [0.25, 1]}, {"thresholds": np.float32([1, 0.25, 1])}),
        ({"max_buckets": 16}, {"max_buckets": np.int8(16)}),
        ({"positive": "2"}, {"positive": np.float64(2)}),
        ({"ignore_labels": ["draw", 2, 0.5]}, {"ignore_labels": {"0.5", "2", np.str_("draw")}}),
        ({"ignore_labels": ["draw"]}, {"ignore_labels": "draw"}),
    ],
)
def test_a_setting_is_stored_in_one_form(one, other):
    assert Binary(**one).to_bytes() == Binary(**other).to_bytes()
    assert Binary(**one).merge(Binary(**other)) == Binary(**one)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (Binary, "thresholds", [0.9]),
        (Binary, "thresholds", [math.nextafter(0.5, 1)]),
        (Binary, "thresholds", []),
        (Binary, "inclusive", False),
        (Binary, "positive", 0),
        (Binary, "ignore_labels", [2]),
        (Binary, "logits", True),
        (Binary, "max_buckets", None),
        (Binary, "missing", "error"),
        (Regression, "predictors", 2),
        (Regression, "missing", "error"),
    ],
)
def test_a_merge_names_the_setting_that_differs(kind, name, value):
    changed = kind(**{name: value})
    assert changed == changed.empty() == se.from_bytes(changed.to_bytes()) != kind()
    with pytest.raises(se.MergeError, match=name):
        kind() + changed


def test_a_setting_is_copied():
    thresholds = [0.1]
    acc = Binary(thresholds=thresholds)
    thresholds.append(0.9)
    assert acc.empty() == Binary(thresholds=[0.1])


def test_errors_have_one_base():
    assert all(issubclass(error, se.StreamevalError) for error in (se.InputError, se.MergeError, se.StateError))
    assert all(issubclass(error, ValueError) for error in (se.InputError, se.MergeError))
