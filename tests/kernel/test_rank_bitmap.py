"""A long tail is put in place by a bitmap of its keys, which must give what the twin's sorting does."""

import math

import numpy as np
import pytest

import streameval as se
from tests import shapes
from tests.kernel import twin
from tests.kernel.test_histogram import LANDMARKS, assert_like_twin, histogram_of


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("max_buckets", [16, 100, 700])
def test_empty_binades_between_the_scores(max_buckets):
    rng = np.random.default_rng(0)
    islands = rng.uniform(1, 2, 3_000) * rng.choice([-1e200, -3, 1e-100, 0.25, 0.5, 1e9], 3_000)
    assert_like_twin(rng.permutation([*islands, *LANDMARKS]), max_buckets, [0, 0.5, math.inf, *islands[:5]])


@pytest.mark.parametrize("offset", range(0, 128, 13))
def test_keys_that_start_anywhere_in_a_word(offset):
    steps = np.random.default_rng(offset).integers(0, 2_000, 1_500) + offset
    assert_like_twin(3 + steps * 2.0**-50, 50)


def test_several_cuts_inside_one_key():
    scores = np.random.default_rng(0).random(3_000).round(4)
    assert_like_twin(scores, 40, np.sort(scores)[1_000:1_020].tolist())


def test_keys_that_fit_at_a_finer_level_than_the_bitmap_has():
    rng = np.random.default_rng(0)
    scores = rng.choice(rng.random(90), 2_000) + rng.integers(0, 4, 2_000) * 2.0**-40
    level, _ = assert_like_twin(scores, 100)
    assert 0 < level < 30


@pytest.mark.parametrize("shape", ["ordinary", "logits", "float32"])
def test_parts_at_different_levels_merge(shape):
    scores, labels = shapes.rows(shape, 9_000)
    parts = np.split(np.arange(len(scores)), [150, 400, 1_000, 6_000])
    first, *others = (se.BinaryAccumulator(max_buckets=300).update(scores[at], labels[at]) for at in parts)
    expected = twin.histogram(scores.tolist(), labels.tolist(), [1] * len(scores), 300, [0.5])
    assert histogram_of(first.merge(*others)) == expected
