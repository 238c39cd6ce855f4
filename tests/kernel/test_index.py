"""Scores built to defeat the histogram's index must still land in the right buckets."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import streameval as se
from tests import shapes


def sharing_their_low_bits(count):
    """Pairs of neighbours, so that the level rises a little and the keys then differ only far above the slot's bits."""
    values = 2.0 ** np.arange(-count // 2, count // 2)
    return np.concatenate([values, np.nextafter(np.nextafter(values, np.inf), np.inf)])


@pytest.mark.parametrize("values", [shapes.colliding(1000), sharing_their_low_bits(1000)], ids=["spread", "low"])
def test_colliding_scores_give_the_state_that_sorted_ones_do(values):
    rng = np.random.default_rng(0)
    scores, labels = rng.choice(values, 60_000), rng.random(60_000) < 0.3
    order = scores.argsort()
    shuffled, ascending = (se.BinaryAccumulator(max_buckets=1500).update(scores[at], labels[at]) for at in (..., order))
    assert shuffled == ascending
    low, high = shuffled.compute().auc_bounds
    assert low - 1e-12 <= roc_auc_score(labels, np.unique(scores, return_inverse=True)[1]) <= high + 1e-12
    assert high - low < 1e-3
