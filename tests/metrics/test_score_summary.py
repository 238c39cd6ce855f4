"""Scores without labels, against NumPy."""

import numpy as np
import pytest

import streameval as se
from tests import shapes


@pytest.mark.parametrize("max_buckets", [None, 64])
@pytest.mark.parametrize("shape", shapes.EVERYDAY + shapes.HARD)
def test_every_shape(shape, max_buckets):
    scores = shapes.rows(shape, 2_000)[0].astype(float)
    weight = np.random.default_rng(1).integers(1, 4, 2_000)
    repeated, threshold = np.repeat(scores, weight), scores[0]
    result = se.ScoreAccumulator(thresholds=threshold, max_buckets=max_buckets).update(scores, weight=weight).compute()
    assert (result.mean, result.std) == pytest.approx((repeated.mean(), repeated.std()))
    assert (result.min, result.max) == (scores.min(), scores.max())
    assert result.share_at_least == {threshold: (repeated >= threshold).mean()}
    assert result.notes == ()
    for quantile in result.quantiles:
        low, high = quantile.bounds
        assert low <= np.quantile(repeated, quantile.q, method="inverted_cdf") <= high
        assert quantile.exact or max_buckets


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extreme", [np.inf, 1.7e308, 1e61])
def test_a_huge_score_leaves_only_the_mean_and_std_undefined(extreme):
    result = se.ScoreAccumulator().update([-extreme, 1e-300, extreme]).compute()
    assert np.isnan([result.mean, result.std]).all()
    assert [quantile.value for quantile in result.quantiles] == [-extreme, -extreme, 1e-300, extreme, extreme]
    assert "mean and std are undefined" in str(result)


def test_a_collapse_gets_a_note():
    result = se.ScoreAccumulator().update([0.3, 0.3, 0.3]).compute()
    assert (result.std, result.notes) == (0, ("Every row has the same score.",))
