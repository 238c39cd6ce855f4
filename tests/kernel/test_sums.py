"""The kernel's exact sums against fractions, and its logarithm and exponential against decimals."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streameval as se
from streameval import kernel
from tests.kernel.stored import summary_in
from tests.kernel.twin import exact_sum

pytestmark = pytest.mark.usefixtures("instruction_set")

EPSILON = 2.0**-52
values = st.floats(1e-60, 1e60) | st.floats(-1e60, -1e-60) | st.just(0.0)


def sums_of(acc):
    return summary_in(acc).sums


def assert_moments_are_exact(p, y, w=None):
    acc = se.RegressionAccumulator().update(p, y, weight=w)
    w = np.ones(len(p)) if w is None else w
    expected = [exact_sum(w, *columns) for columns in ([], [y], [p], [y, y], [p, p], [p, y])]
    assert sums_of(acc)[:6] == expected
    assert sums_of(se.from_bytes(acc.to_bytes()))[:6] == expected


@given(st.lists(st.tuples(values, values, st.floats(1e-30, 1e30)), min_size=1, max_size=20))
def test_any_products_are_exact(rows):
    assert_moments_are_exact(*np.array(rows).T)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_whole_range_in_one_block(weighted):
    rng = np.random.default_rng(0)
    p, y = rng.choice([-1, 1], (2, 515)) * 10 ** rng.uniform(-60, 60, (2, 515))
    p[:4], y[:4] = [1e60, 1e-60, -1e60, 1e-60], [1e60, 1e-60, 1e-60, -1e60]
    assert_moments_are_exact(p, y, np.append([1e30, 1e-30], 10 ** rng.uniform(-30, 30, 513)) if weighted else None)


@pytest.mark.parametrize("value", [2 - EPSILON, -2 + EPSILON, 1.0, 1e60, -1e-60])
def test_a_full_block_of_the_largest_mantissa_does_not_overflow(value):
    column = np.full(512, value)
    assert_moments_are_exact(column, -column, np.full(512, 2 - EPSILON))


@pytest.mark.parametrize("n", range(1, 18))
def test_rows_past_the_end_are_not_read(n):
    p, y = np.append(np.arange(n) + 0.1, [1e50] * 8), np.append(np.arange(n) - 0.7, [0.0] * 8)
    assert_moments_are_exact(p[:n], y[:n])
    result = se.RegressionAccumulator().update(p[:n], y[:n]).compute()
    assert (result.max_error, result.zero_actuals) == (np.abs(p - y)[:n].max(), 0)


def test_large_terms_cancel_across_merges():
    parts = [se.RegressionAccumulator().update(value, 0.0) for value in (1e60, -1e-60, -1e60, 0.0)]
    assert sum(parts).compute().bias == -1e-60 / 4


@pytest.mark.parametrize(
    "scores",
    [
        np.arange(1, 600) * 5e-324,
        np.ldexp(1.0, np.arange(-1074, 1)),
        np.ldexp(1 - EPSILON / 2, np.random.default_rng(0).permutation(np.arange(-1074, 1))),
        np.array([1.0, 5e-324]),
    ],
    ids=["subnormals", "every power of two", "every exponent", "both ends"],
)
def test_probabilities_of_any_size_add_exactly(scores):
    acc = se.BinaryAccumulator().update(scores, np.arange(len(scores)) % 2)
    assert sums_of(acc)[3] == exact_sum(scores)
    assert acc.compute().mean_prediction == float(exact_sum(scores) / len(scores))


def single(score, label, **settings):
    return se.BinaryAccumulator(**settings).update(float(score), label).compute()


def ulps(found, expected: Decimal):
    return abs(Decimal(found) - expected) / Decimal(math.ulp(float(expected)))


def test_the_logarithm_is_right_to_the_last_places():
    rng = np.random.default_rng(0)
    # The range of the series ends at the square root of a half.
    seams = np.outer(2.0 ** -np.arange(0, 50, 7), np.sqrt(0.5) + np.arange(-2, 3) * EPSILON / 2).ravel()
    for p in [*rng.random(150), *2 ** rng.uniform(-52, 0, 80), *(1 - 2 ** rng.uniform(-52, -1, 80)), *seams]:
        assert ulps(single(p, 1).log_loss, -Decimal(p).ln()) <= 3, p


def test_the_sigmoid_is_right_to_the_last_places():
    rng = np.random.default_rng(0)
    seams = (np.arange(-40, 40, 3) + 0.5) * math.log(2)
    for z in [*rng.uniform(-40, 40, 150), *rng.uniform(-708, 0, 80), *seams, 0.0, 5e-324, -708.0]:
        with localcontext(prec=50):
            probability = 1 / (1 + Decimal(-z).exp())
            result = single(z, 1, logits=True)
            assert ulps(result.mean_prediction, probability) <= 3, z
            assert result.brier == pytest.approx(float((1 - probability) ** 2), rel=2e-15, abs=0), z
            clipped = min(max(probability, Decimal(EPSILON)), 1 - Decimal(EPSILON))
            assert result.log_loss == pytest.approx(float(-clipped.ln()), rel=1e-15, abs=2 * EPSILON), z


def test_the_logarithm_for_terms_is_right_over_every_exponent():
    rng = np.random.default_rng(0)
    values = np.concatenate([2 ** rng.uniform(-1074, 1024, 300), rng.uniform(0.5, 2, 100), [5e-324, 1.7e308]])
    for value, found in zip(values, kernel.log(values), strict=True):
        assert ulps(found, Decimal(value).ln()) <= 3, value
    edges = kernel.log(np.array([1, 0, -0.0, -1, np.inf, -np.inf, np.nan]))
    np.testing.assert_array_equal(edges, [0, -np.inf, -np.inf, np.nan, np.inf, np.nan, np.nan])


def test_the_exponential_for_terms_is_right_over_its_range():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.uniform(-708, 709, 300), rng.uniform(-1, 1, 100), [-708, 709]])
    for value, found in zip(values, kernel.exp(values), strict=True):
        assert ulps(found, Decimal(value).exp()) <= 3, value
    edges = kernel.exp(np.array([0, -800, 710, -np.inf, np.inf, np.nan]))
    np.testing.assert_array_equal(edges, [1, 0, np.inf, 0, np.inf, np.nan])


@pytest.mark.parametrize("size", [746, 1e19, 1.7e308, math.inf])
def test_the_sigmoid_saturates(size):
    low, high = single(-size, 1, logits=True), single(size, 1, logits=True)
    assert (low.mean_prediction, low.brier, high.mean_prediction, high.brier) == (0, 1, 1, 0)
    assert low.log_loss == pytest.approx(52 * math.log(2), rel=1e-15)
