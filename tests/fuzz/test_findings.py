"""The stored registry's findings are among the damages of tests/monitor/test_folder.py."""

import numpy as np
import pytest

import streameval as se
from tests.fuzz.rules import KEYS, LABELS, SCORES
from tests.kernel.stored import body_of, sealed


@pytest.mark.parametrize("name", ["n", "auc", "log_loss"])
def test_a_number_of_all_thresholds_is_refused_at_one(name):
    result = se.Sliced(se.BinaryAccumulator()).update(SCORES, LABELS, by=KEYS).compute()
    for scope in "overall.", "slices.", "gap.":
        with pytest.raises(se.InputError, match=f"{name} takes no @ here"):
            result.check(f"{scope}{name}@0.5 == 2")


def test_a_multilabel_state_cannot_have_more_right_rows_than_rows():
    state = se.MultilabelAccumulator(2).update([[0.9, 0.1]] * 3, [[1, 0], [1, 0], [0, 0]]).to_bytes()
    # An exact sum is its length, its place and its digits. The weight, 3, comes before that of the right rows.
    weight, two, ten = (b"\x02\x88\x01" + bytes([value]) for value in (3, 2, 10))
    assert body_of(state).count(weight + two) == 1
    with pytest.raises(se.StateError, match="malformed"):
        se.from_bytes(sealed(body_of(state).replace(weight + two, weight + ten), version=2))


@pytest.mark.parametrize("span", [1, 29])
def test_weights_that_are_all_on_right_rows_still_load(span):
    weights = 10.0 ** np.random.default_rng(0).uniform(-span, span, 1500)
    state = se.MultilabelAccumulator(2).update([[0.9, 0.1]] * 1500, [[1, 0]] * 1500, weight=weights).to_bytes()
    assert se.from_bytes(state).compute().subset_accuracy == 1
