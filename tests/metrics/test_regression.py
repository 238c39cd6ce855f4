"""A regression result against exact fractions and scikit-learn."""

import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import streameval as se

NAN = math.nan


def over(part, whole):
    return part / whole if whole else NAN


def rounded(value):
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def root(value):
    if not isinstance(value, Fraction):
        return NAN
    with localcontext(prec=80):
        return float((Decimal(value.numerator) / value.denominator).sqrt())


def by_definition(rows, predictors):
    """The metrics that are rounded only once, and those whose terms are rounded row by row."""
    p, y, w = (np.array(list(map(Fraction, column))) for column in zip(*rows, strict=True))
    e, n, nonzero = p - y, len(rows), y != 0

    def mean(values):
        return (w * values).sum() / w.sum()

    def covariance(a, b):
        return mean((a - mean(a)) * (b - mean(b)))

    unexplained = over(mean(e * e), covariance(y, y))
    once = {
        "mse": mean(e * e),
        "rmse": root(mean(e * e)),
        "bias": mean(e),
        "max_error": abs(e).max(),
        "r2": 1 - unexplained,
        "adjusted_r2": 1 - unexplained * (n - 1) / (n - predictors - 1) if n > predictors + 1 else NAN,
        "explained_variance": 1 - over(covariance(e, e), covariance(y, y)),
        "correlation": root(over(covariance(p, y) ** 2, covariance(p, p) * covariance(y, y)))
        * (-1 if covariance(p, y) < 0 else 1),
        "zero_actuals": n - nonzero.sum(),
    }
    by_row = {
        "mae": mean(abs(e)),
        "mape": 100 * over((w[nonzero] * abs(e[nonzero] / y[nonzero])).sum(), w[nonzero].sum()),
        "wape": 100 * over(mean(abs(e)), mean(abs(y))),
        "smape": 200 * mean(abs(e) / np.array([size or 1 for size in abs(y) + abs(p)])),
        "bias_percent": 100 * over(mean(e), mean(abs(y))),
    }
    return ({name: rounded(value) for name, value in group.items()} for group in (once, by_row))


def assert_like_definition(rows, predictors=1):
    p, y, w = zip(*rows, strict=True)
    result = se.RegressionAccumulator(predictors=predictors).update(p, y, weight=w).compute()
    once, by_row = by_definition(rows, predictors)
    assert {name: getattr(result, name) for name in once} == pytest.approx(once, rel=0, abs=0, nan_ok=True)
    assert {name: getattr(result, name) for name in by_row} == pytest.approx(by_row, rel=1e-15, abs=0, nan_ok=True)
    assert result.mape_accuracy == pytest.approx(100 - by_row["mape"], rel=1e-15, abs=1e-13, nan_ok=True)
    assert (result.n, result.predictors) == (len(rows), predictors)


VALUES = {
    "small": st.integers(-3, 3).map(float),
    "offset": st.floats(1e9, 1e9 + 1),
    "any": st.floats(1e-60, 1e60) | st.floats(-1e60, -1e-60) | st.just(0.0),
}


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("weights", [st.just(1.0), st.floats(1e-30, 1e30) | st.just(0.3)], ids=["plain", "weighted"])
@given(data=st.data(), predictors=st.integers(0, 3))
def test_against_fractions(values, weights, data, predictors):
    rows = data.draw(st.lists(st.tuples(VALUES[values], VALUES[values], weights), min_size=1, max_size=10))
    assert_like_definition(rows, predictors)


def test_against_fractions_at_the_limits():
    assert_like_definition([(1e60, 1e-60, 1e30), (-1e60, math.nextafter(1e-60, 1), 1e-30), (1e60, 1e-60, 1.0)])


@pytest.mark.parametrize("weighted", [False, True])
def test_against_scikit_learn(weighted):
    rng = np.random.default_rng(0)
    y = rng.lognormal(3, 1, 5_003) * rng.choice([-1, 1], 5_003)
    p, w = 0.9 * y + rng.normal(2, 5, 5_003), rng.random(5_003) if weighted else None
    result = se.RegressionAccumulator().update(p, y, weight=w).compute()
    references = {
        "mse": metrics.mean_squared_error,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
        "explained_variance": metrics.explained_variance_score,
    }
    expected = {name: metric(y, p, sample_weight=w) for name, metric in references.items()}
    expected["mape"] = 100 * metrics.mean_absolute_percentage_error(y, p, sample_weight=w)
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, rel=1e-12)
    assert result.max_error == metrics.max_error(y, p)
    assert weighted or result.notes == ()


@pytest.mark.parametrize("value", [math.nextafter(1e60, math.inf), -1e61, math.inf, -math.inf, np.float32("inf")])
def test_magnitudes_over_the_limit_are_refused(value):
    with pytest.raises(se.InputError, match=r"prediction\[1\]"):
        se.RegressionAccumulator().update([1.0, value], [1.0, 1.0])
    with pytest.raises(se.InputError, match="actual"):
        se.RegressionAccumulator().update(1.0, value)


@pytest.mark.parametrize("tiny", [math.nextafter(1e-60, 0), -1e-61, 5e-324, -0.0])
def test_magnitudes_under_the_limit_count_as_zero(tiny):
    assert se.RegressionAccumulator().update([tiny, 2], [3, tiny]) == se.RegressionAccumulator().update([0, 2], [3, 0])


@pytest.mark.parametrize(
    ("p", "y"), [([1, 2, 3], [0, 0, 0]), ([1, 2, 3], [5, 5, 5]), ([2, 2, 2], [1, 2, 3]), ([1, 2], [1, 3]), ([1], [2])]
)
def test_a_note_names_each_undefined_metric(p, y):
    result = se.RegressionAccumulator().update(p, y).compute()
    names = ["mape", "wape", "smape", "bias_percent", "r2", "adjusted_r2", "correlation", "explained_variance"]
    undefined = [name for name in names if math.isnan(getattr(result, name))]
    assert undefined
    assert [name for name in undefined if name not in " ".join(result.notes)] == []


def test_no_rows():
    result = se.RegressionAccumulator().update([NAN, 1], [1, None]).compute()
    assert (result.n, result.skipped, result.zero_actuals) == (0, 2, 0)
    assert np.isnan([result.mape, result.mse, result.rmse, result.max_error, result.r2, result.correlation]).all()
    assert result.notes
