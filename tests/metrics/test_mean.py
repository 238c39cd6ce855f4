"""The mean kind against fractions and NumPy."""

import math

import numpy as np
import pytest
from scipy import stats

import streameval as se
from tests.kernel.twin import exact_sum

LEVELS = [0, 0.1, 0.5, 0.99, 1]


@pytest.mark.parametrize("offset", [0, 1e12])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_mean_sum_and_std_are_rounded_only_at_the_end(offset, is_weighted):
    rng = np.random.default_rng(0)
    values = rng.normal(offset, 1, 700)
    weights = rng.random(700) if is_weighted else np.ones(700)
    result = se.MeanAccumulator().update(values, weights).compute()
    weight, total, squares = (exact_sum(weights, *[values] * power) for power in range(3))
    assert (result.n, result.sum, result.mean) == (700, float(total), float(total / weight))
    assert result.std == pytest.approx(math.sqrt(squares / weight - (total / weight) ** 2), rel=3e-16, abs=0)
    assert math.isnan(result.mean_ci[0]) is is_weighted


def test_frequency_weights_give_the_interval_and_quantiles_of_repeated_rows():
    rng = np.random.default_rng(0)
    values, counts = rng.normal(0, 5, 300), rng.integers(0, 4, 300)
    repeated = np.repeat(values, counts)
    reach = stats.t.ppf(0.95, len(repeated) - 1) * repeated.std(ddof=1) / math.sqrt(len(repeated))
    prototype = se.MeanAccumulator(quantiles=LEVELS, frequency_weights=True)
    for acc in (prototype.empty().update(values, counts), prototype.empty().update(repeated)):
        result = acc.compute(confidence=0.9)
        assert result.mean_ci == pytest.approx((repeated.mean() - reach, repeated.mean() + reach))
        assert [q.value for q in result.quantiles] == np.quantile(repeated, LEVELS, method="inverted_cdf").tolist()


def test_the_bounds_of_coarse_quantiles_hold():
    values = np.random.default_rng(0).normal(0, 5, 3_001)
    found = se.MeanAccumulator(quantiles=LEVELS, max_buckets=16).update(values).compute().quantiles
    assert not found[2].exact
    for quantile, expected in zip(found, np.quantile(values, LEVELS, method="inverted_cdf"), strict=True):
        assert quantile.bounds[0] <= expected <= quantile.bounds[1]


def test_one_row_and_none():
    one, none = (se.MeanAccumulator(quantiles=[0.5]).update(values).compute() for values in ([3, None], [None]))
    assert (one.n, one.skipped, one.mean, one.std, one.quantiles[0].value) == (1, 1, 3, 0, 3)
    assert np.isnan([*one.mean_ci, none.mean, none.sum, none.std, none.quantiles[0].value]).all()
    assert "at least two rows" in one.notes[0]


def test_the_limits_on_magnitudes():
    acc = se.MeanAccumulator().update([1e60, 1e-61, -1e60])
    for value in (1.1e60, -math.inf, [0, math.inf]):
        with pytest.raises(se.InputError, match="beyond the limit"):
            acc.update(value)
    assert (acc.compute().n, acc.compute().sum) == (3, 0)
