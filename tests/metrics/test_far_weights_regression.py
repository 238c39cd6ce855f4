"""Every regression read-out against fractions, with weights up to 1e60 apart."""

import math
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import streameval as se
from tests.metrics import far_weights as reference
from tests.metrics.far_weights import CASES, close, exactly, mean

N = 30
LEVELS = [0, 1e-20, 0.1, 0.25, 1 / 3, 0.5, 0.9, 1]


@pytest.mark.parametrize("case", CASES)
def test_the_fields(case):
    rng, given = reference.draw(case, N)
    actuals = rng.normal(3, 2, N)
    predictions = actuals + rng.normal(0.2, 1, N)
    result = se.RegressionAccumulator(frequency_weights=True).update(predictions, actuals, weight=given).compute()
    prediction, actual, weights = map(exactly, (predictions, actuals, given))
    error = prediction - actual

    def covariance(first, second):
        return mean(first * second, weights) - mean(first, weights) * mean(second, weights)

    mae, mse, spread = mean(abs(error), weights), mean(error**2, weights), covariance(actual, actual)
    mape = 100 * mean(abs(error / actual), weights)
    mae_error = math.sqrt(reference.variance_of_mean(abs(error), weights))
    expected = {
        "mae": mae,
        "mse": mse,
        "rmse": math.sqrt(mse),
        "max_error": max(abs(error)),
        "bias": mean(error, weights),
        "bias_percent": 100 * mean(error, weights) / mean(abs(actual), weights),
        "mape": mape,
        "mape_accuracy": 100 - mape,
        "wape": 100 * mae / mean(abs(actual), weights),
        "smape": 200 * mean(abs(error) / (abs(actual) + abs(prediction)), weights),
        "r2": 1 - mse / spread,
        "adjusted_r2": 1 - mse / spread * (N - 1) / (N - 2),
        "explained_variance": 1 - covariance(error, error) / spread,
        "correlation": reference.correlation(
            covariance(prediction, actual), spread, covariance(prediction, prediction)
        ),
    }
    assert {name: getattr(result, name) for name in expected} == {name: close(x) for name, x in expected.items()}
    if weights.sum() > 1.5:
        assert result.mae_ci == close(np.maximum(reference.students(mae, mae_error, weights), 0), 1e-14)


def assert_quantiles(errors, given, limit, levels):
    empty = se.RegressionAccumulator(quantiles=levels, max_buckets=limit)
    totals = exactly(given)[errors.argsort()].cumsum()
    for found in empty.update(errors, np.zeros(len(errors)), weight=given).compute().quantiles:
        low, high = found.bounds
        assert low <= np.sort(errors)[totals >= Fraction(str(found.q)) * totals[-1]][0] <= high
        assert low <= found.value <= high
        assert found.exact == (low == high)


@pytest.mark.parametrize("case", CASES)
def test_quantiles(case):
    rng, given = reference.draw(case, N)
    assert_quantiles(rng.lognormal(0, 2, N), given, 17, LEVELS)
    assert_quantiles(rng.lognormal(0, 2, N), given, None, LEVELS)
    assert_quantiles(rng.integers(0, 4, N), given, None, LEVELS)


@pytest.mark.parametrize(
    ("errors", "weights", "level"),
    [
        ([1, 2, 2], [1, 1, 1e-30], 0.5),
        ([1, 2], [7e15, 1e15 + 1], 0.875),
        ([1, 2], [7e15 + 2, 1e15], 0.8750000000000001),
    ],
)
def test_a_quantile_that_the_last_digit_decides(errors, weights, level):
    assert_quantiles(np.array(errors), weights, None, [level])


@pytest.mark.parametrize("case", CASES)
def test_a_comparison(case):
    rng, given = reference.draw(case, N)
    columns = {name: rng.normal(0, 1, N) for name in ("baseline", "candidate", "actual")} | {"weight": given}
    empty = se.RegressionAccumulator(frequency_weights=True)
    result = se.compare(pa.table(columns), empty, **{name: name for name in columns}, threads=1)
    baseline, candidate = (
        abs(exactly(columns[name]) - exactly(columns["actual"])) for name in ("baseline", "candidate")
    )
    reference.assert_paired(result.mae, baseline, candidate, exactly(given))
    reference.assert_paired(result.mse, baseline**2, candidate**2, exactly(given))
