"""Quantile forecasts, against scikit-learn, SciPy and values worked out by hand."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.metrics import mean_pinball_loss

import streameval as se

LEVELS = [0.05, 0.1, 0.5, 0.9, 0.95, 0.99]
RNG = np.random.default_rng(3)
ACTUAL = RNG.normal(3, 4, 1500).round()
QUANTILES = (stats.norm(3, 4).ppf(LEVELS) + RNG.normal(0, 1, (1500, 6))).round()
WEIGHTS = RNG.uniform(0, 3, 1500)


@pytest.mark.parametrize("weight", [None, WEIGHTS], ids=["plain", "weighted"])
def test_every_number(weight, instruction_set):
    result = se.ForecastAccumulator(LEVELS).update(QUANTILES, ACTUAL, weight=weight).compute()
    columns = dict(zip(LEVELS, QUANTILES.T, strict=True))

    def mean(values):
        return pytest.approx(np.average(values, weights=weight), rel=1e-13)

    pinball = {q: mean_pinball_loss(ACTUAL, columns[q], alpha=q, sample_weight=weight) for q in LEVELS}
    assert result.pinball == pytest.approx(pinball, rel=1e-13)
    assert result.coverage == {q: mean(columns[q] >= ACTUAL) for q in LEVELS}
    size = np.average(abs(ACTUAL), weights=weight)
    assert result.weighted_quantile_loss == pytest.approx(2 * np.mean([*pinball.values()]) / size, rel=1e-13)
    ends = {0.8: (columns[0.1], columns[0.9]), 0.9: (columns[0.05], columns[0.95])}
    assert result.interval_width == {share: mean(high - low) for share, (low, high) in ends.items()}
    assert result.interval_coverage == {
        share: mean((low <= ACTUAL) & (high >= ACTUAL)) for share, (low, high) in ends.items()
    }
    is_crossed = (np.sort(QUANTILES) != QUANTILES).any(axis=1)
    assert result.crossed == pytest.approx(np.sum(is_crossed * (1 if weight is None else weight)), rel=1e-13)
    assert isinstance(result.crossed, int) == (weight is None)
    assert any("above that of a higher level" in note for note in result.notes)
    assert math.isnan(result.pinball_ci[0.5][0]) == (weight is not None)


def test_intervals():
    result = se.ForecastAccumulator(LEVELS).update(QUANTILES, ACTUAL).compute(confidence=0.9)
    losses = abs(QUANTILES[:, 2] - ACTUAL) / 2
    assert result.pinball_ci[0.5] == pytest.approx(stats.t.interval(0.9, 1499, losses.mean(), stats.sem(losses)))
    covered = QUANTILES[:, 3] >= ACTUAL
    inside = covered & (QUANTILES[:, 1] <= ACTUAL)
    for interval, hits in (result.coverage_ci[0.9], covered), (result.interval_coverage_ci[0.8], inside):
        assert interval == pytest.approx(tuple(stats.binomtest(hits.sum(), 1500).proportion_ci(0.9, "wilson")))


def test_copies_of_a_row_in_one_cluster_do_not_narrow_the_intervals():
    def clustered(copies):
        rows = np.arange(1500).repeat(copies)
        return (
            se.Clustered(se.ForecastAccumulator(LEVELS)).update(QUANTILES[rows], ACTUAL[rows], cluster=rows).compute()
        )

    once, often = clustered(1), clustered(9)
    assert often.pinball_ci[0.9] == pytest.approx(once.pinball_ci[0.9])
    assert often.weighted_quantile_loss_ci == pytest.approx(once.weighted_quantile_loss_ci)
    low, high = often.interval_width_ci[0.8]
    assert high - low == pytest.approx(2 * 2.04 * stats.sem(QUANTILES[:, 3] - QUANTILES[:, 1]), rel=0.4)


LOW, HIGH = [1, 2, None], [4, 6, 5]
ROWS = [[1, 4], [2, 6], [None, 5]]


@pytest.mark.parametrize(
    "prediction",
    [
        ROWS,
        np.array(ROWS, np.float32),
        np.ma.masked_invalid(np.array(ROWS, float)),
        {0.9: HIGH, "0.10": LOW},
        pd.DataFrame({"p10": LOW, "p90": HIGH}),
        pd.DataFrame({0.9: HIGH, 0.1: LOW}),
        pl.DataFrame({"0.9": HIGH, "0.1": LOW}),
        pa.array([[1, 4], [2, 6], None]),
        pd.Series([[1, 4], [2, 6], None]),
    ],
    ids=lambda prediction: type(prediction).__name__,
)
def test_each_way_to_hold_quantiles(prediction):
    result = se.ForecastAccumulator([0.1, 0.9]).update(prediction, [3, 7, 1]).compute()
    assert (result.n, result.skipped, result.crossed, result.interval_width) == (2, 1, 0, {0.8: 3.5})
    assert result.pinball == pytest.approx({0.1: 0.35, 0.9: 0.5})


def test_one_row_one_level_and_no_rows():
    assert se.ForecastAccumulator().update([1, 2, 4], 3).update([], []).compute().pinball[0.5] == 0.5
    result = se.ForecastAccumulator([0.75]).update([1, 2], [5, 2]).compute()
    assert (result.pinball, result.coverage, result.interval_width) == ({0.75: 1.5}, {0.75: 0.5}, {})


def test_the_order_of_the_levels_does_not_stop_a_merge():
    up, down = se.ForecastAccumulator([0.1, 0.9]).update([1, 4], 3), se.ForecastAccumulator([0.9, 0.1])
    assert up + down.update([6, 2], 7) == up.empty().update([[1, 4], [2, 6]], [3, 7])


@pytest.mark.parametrize("levels", [np.linspace(0.1, 0.9, 9), np.arange(1, 10, dtype=np.float32) / 10])
def test_levels_that_were_worked_out_still_pair_up(levels):
    assert list(se.ForecastAccumulator(levels).compute().interval_width) == [0.2, 0.4, 0.6, 0.8]


def test_actuals_of_zero_and_the_largest_values():
    result = se.ForecastAccumulator([0.25, 0.75]).update([[-1e60, 1e60]] * 2, [0, 0]).compute()
    assert (result.pinball[0.25], result.interval_width[0.5]) == (0.25e60, 2e60)
    assert math.isnan(result.weighted_quantile_loss)
    assert result.notes == (
        "Every actual is 0, so weighted_quantile_loss is undefined; pinball is not.",
        "pinball_ci is undefined at some level: it needs at least two rows whose losses differ.",
    )


@pytest.mark.parametrize("levels", [[], [0], [1], [10, 90], [0.5, 0.5], ["0.5"], [math.nan], np.arange(1, 300) / 300])
def test_bad_levels(levels):
    with pytest.raises(se.InputError, match="level"):
        se.ForecastAccumulator(levels)


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        ([1, 2], r"has 1 in each row, but one for each of levels=\[0.1, 0.5, 0.9\]"),
        (np.ones((3, 2)), "transpose it"),
        (np.ones((4, 3)), "prediction has 4, actual has 2"),
        ([[1, 2, 3], [1, math.inf, 3]], r"prediction\[1\].*beyond the limit"),
        ([[1, 2, 3], [1, None, 3]], r"prediction\[1\].*missing"),
        ({0.1: [1, 2], 0.5: [1, 2], 0.8: [1, 2]}, "one column for each of levels"),
        ({0.1: [1, 2], 0.5: [1, 2], 0.9: [1]}, "level 0.9 has 1"),
    ],
)
def test_bad_predictions(prediction, message):
    accumulator = se.ForecastAccumulator(missing="error")
    with pytest.raises(se.InputError, match=message):
        accumulator.update(prediction, [1, 2])
    assert accumulator == accumulator.empty()


@pytest.mark.parametrize("columns", [["low", "high"], {0.9: "high", 0.1: "low"}, ["both[0]", "both[1]"]], ids=str)
def test_a_job_takes_columns_in_order_or_by_level_or_out_of_lists(columns):
    rows = pa.table({"low": LOW, "high": HIGH, "both": ROWS, "sales": [3, 7, 1]})
    found = se.accumulate(rows, se.ForecastAccumulator([0.1, 0.9]), prediction=columns, actual="sales")
    assert found == found.empty().update(ROWS, [3, 7, 1])


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table, dict])
def test_a_frame_with_further_columns_is_read_by_level(frame):
    columns = {"item": ["a", "b"], "mean": [10.0, 6], "0.9": [14.0, 8], "0.5": [9.0, 5], "0.1": [8.0, 4]}
    result = se.ForecastAccumulator(levels=[0.1, 0.9]).update(frame(columns), [11, 9]).compute()
    assert (result.interval_coverage[0.8], result.interval_width[0.8]) == (0.5, 5)


@pytest.mark.parametrize("names", [["mean", "0.9"], ["0.05", "0.95"]])
def test_a_frame_that_is_named_for_other_levels_is_refused(names):
    with pytest.raises(se.InputError, match=r"one column for each of levels=\[0\.1, 0\.9\]"):
        se.ForecastAccumulator(levels=[0.1, 0.9]).update(pd.DataFrame([[8, 14], [4, 8]], columns=names), [11, 9])
