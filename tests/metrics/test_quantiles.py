"""Quantiles of the absolute error."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import streameval as se

LEVELS = [0, 0.07, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1]


def quantiles(errors, weights=None, **settings):
    acc = se.RegressionAccumulator(quantiles=LEVELS, **settings)
    return acc.update(errors, np.zeros(len(errors)), weight=weights).compute().quantiles


def test_exact_quantiles_are_numpys_inverted_cdf():
    rng = np.random.default_rng(0)
    errors, weights = rng.standard_cauchy(997).round(2), rng.integers(1, 5, 997)
    expected = np.quantile(np.abs(errors).repeat(weights), LEVELS, method="inverted_cdf")
    assert [(q.value, q.bounds, q.exact) for q in quantiles(errors, weights)] == [(x, (x, x), True) for x in expected]


def test_a_level_is_the_decimal_that_was_written():
    assert [q.value for q in quantiles(np.arange(1, 101))] == [1, 7, 10, 30, 50, 70, 90, 99, 100]


@pytest.mark.parametrize("max_buckets", [16, None])
@pytest.mark.parametrize("weight", [1, 3, 0.1, 0.3, 1e20 / 3, "mixed"])
def test_bounds_hold_the_exact_quantile(max_buckets, weight):
    rng = np.random.default_rng(1)
    errors = np.sort(rng.lognormal(0, 3, 200))
    weights = 10 ** rng.uniform(-20, 20, 200) if weight == "mixed" else np.full(200, weight)
    totals = list(itertools.accumulate(map(Fraction, weights.tolist())))
    for q, found in zip(LEVELS, quantiles(errors, weights, max_buckets=max_buckets), strict=True):
        expected = next(x for x, total in zip(errors, totals, strict=True) if total >= Fraction(str(q)) * totals[-1])
        assert found.bounds[0] <= expected <= found.bounds[1]
        assert found.bounds[0] <= found.value <= found.bounds[1]
        assert found.exact == (found.bounds[0] == found.bounds[1])


def test_quantiles_are_off_by_default_and_undefined_without_rows():
    assert se.RegressionAccumulator().update(1, 2).compute().quantiles == ()
    assert all(np.isnan(q.value) for q in quantiles([]))
    with pytest.raises(se.InputError, match="quantile"):
        se.RegressionAccumulator(quantiles=[99])
