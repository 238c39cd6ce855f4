"""Confidence intervals against their textbook forms, and how often they cover."""

import numpy as np
import pytest
from scipy import stats

import streameval as se
from tests import shapes
from tests.references import delong


@pytest.mark.parametrize("shape", ["ordinary", "rounded", "spike", "logits"])
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_auc_ci_is_delongs(shape, confidence):
    scores, labels = shapes.rows(shape, 400)
    [auc], [[variance]] = delong(labels, scores)
    expected = stats.norm.interval(confidence, auc, variance**0.5)
    for sign in (1, -1):
        exact, coarse = (
            se.BinaryAccumulator(higher_is_positive=sign > 0, max_buckets=buckets)
            .update(sign * scores, labels)
            .compute(confidence=confidence)
            for buckets in (None, 16)
        )
        assert exact.auc_ci == pytest.approx(expected, abs=1e-12)
        assert exact.gini_ci == pytest.approx(stats.norm.interval(confidence, 2 * auc - 1, 2 * variance**0.5))
        assert coarse.gini_ci[0] < exact.gini_ci[0] < exact.gini_ci[1] < coarse.gini_ci[1]
        assert coarse.auc_ci[0] < expected[0] < expected[1] < coarse.auc_ci[1]


@pytest.mark.parametrize(("tp", "fp", "fn", "tn"), [(131, 32, 8, 20), (5, 0, 0, 3), (0, 2, 4, 1)])
def test_rates_have_wilson_intervals(tp, fp, fn, tn):
    rows = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [tp, fp, fn, tn], axis=0)
    entry, n = se.BinaryAccumulator().update(*rows.T).compute(confidence=0.9).at(0.5), len(rows)
    for name, (hits, total) in {
        "accuracy": (tp + tn, n),
        "error_rate": (fp + fn, n),
        "recall": (tp, tp + fn),
        "sensitivity": (tp, tp + fn),
        "specificity": (tn, tn + fp),
        "fpr": (fp, tn + fp),
        "precision": (tp, tp + fp),
        "npv": (tn, tn + fn),
        "neg_rate": (tn + fn, n),
        "false_omission_rate": (fn, tn + fn),
    }.items():
        expected = stats.binomtest(hits, total).proportion_ci(0.9, "wilson")
        assert getattr(entry, f"{name}_ci") == pytest.approx(tuple(expected), abs=1e-12), name


@pytest.mark.parametrize(
    ("kind", "read"),
    [
        (
            se.BinaryAccumulator,
            lambda result: result.auc_ci + result.gini_ci + result.base_rate_ci + result.at(0.5).recall_ci,
        ),
        (se.RegressionAccumulator, lambda result: result.mae_ci + result.bias_ci),
        (se.MulticlassAccumulator, lambda result: result.accuracy_ci),
    ],
)
def test_weights_void_intervals_unless_they_are_repeats(kind, read):
    prediction, actual, weight = np.random.default_rng(0).integers([0, 0, 1], [2, 2, 5], (80, 3)).T
    sampled = kind().update(prediction, actual, weight=weight).compute()
    assert np.isnan(read(sampled)).all()
    assert any("frequency_weights" in note for note in sampled.notes)
    counted = kind(frequency_weights=True).update(prediction, actual, weight=weight).compute()
    assert read(counted) == pytest.approx(
        read(kind().update(prediction.repeat(weight), actual.repeat(weight)).compute())
    )


def test_the_base_rate_has_wilsons_interval_and_the_bias_students():
    scores, labels = shapes.rows("ordinary", 90)
    binary = se.BinaryAccumulator(higher_is_positive=False).update(scores, labels).compute(confidence=0.9)
    assert binary.base_rate_ci == pytest.approx(stats.binomtest(int(labels.sum()), 90).proportion_ci(0.9, "wilson"))
    # The errors are small beside the values, so a variance from rounded sums would be lost.
    prediction, actual = 1e9 + scores, 1e9 + labels
    errors = prediction - actual
    regression = se.RegressionAccumulator().update(prediction, actual).compute(confidence=0.9)
    assert regression.bias_ci == pytest.approx(stats.t.interval(0.9, 89, errors.mean(), stats.sem(errors)))


def test_one_row_gives_no_interval_of_errors():
    result = se.RegressionAccumulator().update([3], [1]).compute()
    assert np.isnan(result.bias_ci + result.mae_ci).all()
    assert any("mae_ci and bias_ci" in note for note in result.notes)


def test_one_positive_gives_no_auc_interval():
    result = se.BinaryAccumulator().update([0.1, 0.6, 0.7], [0, 1, 0]).compute()
    assert np.isnan(result.auc_ci).all()
    assert any("auc_ci" in note for note in result.notes)


@pytest.mark.parametrize(("passes", "trials"), [(20, 20), (0, 20), (13, 15), (1, 1)])
def test_a_mean_of_zeros_and_ones_has_wilsons_interval(passes, trials):
    values = np.arange(trials) < passes
    expected = pytest.approx(tuple(stats.binomtest(passes, trials).proportion_ci(0.95, "wilson")), abs=1e-12)
    state = se.MeanAccumulator().update(values * 1.0)
    assert state.compute().mean_ci == se.from_bytes(state.to_bytes()).compute().mean_ci == expected
    hits = se.RankingAccumulator(1).update([[2, 1]] * trials, np.column_stack([values, ~values]))
    assert hits.compute().hit_rate_ci[1] == expected


def test_other_values_with_the_same_sums_have_students():
    values = [0.5, 0.5, 0.5, -0.5, 1, 0]
    state = se.MeanAccumulator().update(values[4:]) + se.MeanAccumulator().update(values[:4])
    assert state.compute().mean_ci == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


@pytest.mark.parametrize(("scores", "pairs_right"), [(range(12), 4), (range(12, 0, -1), 0), ([3] * 12, 2)])
def test_an_auc_whose_placements_all_agree_has_wilsons_interval_on_the_smaller_class(scores, pairs_right):
    result = se.BinaryAccumulator().update(scores, [0] * 8 + [1] * 4).compute()
    assert result.auc_ci == pytest.approx(tuple(stats.binomtest(pairs_right, 4).proportion_ci(0.95, "wilson")))


ALIKE = {
    "mean": (se.MeanAccumulator(), [[0.1] * 40]),
    "binary": (se.BinaryAccumulator(), [[0, 1] * 20] * 2),
    "regression": (se.RegressionAccumulator(), [[0.3] * 40, [0.1] * 40]),
    "perfect regression": (se.RegressionAccumulator(), [range(40)] * 2),
    "errors of one size": (se.RegressionAccumulator(), [[0.1, -0.1] * 20, [0] * 40]),
    "multiclass": (se.MulticlassAccumulator(classes=2), [np.eye(2)[[0, 1] * 20], [0, 1] * 20]),
    "multilabel": (se.MultilabelAccumulator(2), [np.eye(2)[[0, 1] * 20]] * 2),
    "forecast": (se.ForecastAccumulator([0.1, 0.9]), [[[1, 3]] * 40, [2] * 40]),
    "ranking": (se.RankingAccumulator(2), [[[3, 2, 1]] * 40, [[0, 1, 0]] * 40]),
}

# The rows differ in these, or they are shares, which have Wilson's interval unless the rows are clustered.
STILL_DEFINED = {
    ("binary", False): ["auc_ci_low", "base_rate_ci_low", "accuracy_ci_low@0.5"],
    ("binary", True): ["base_rate_ci_low", "mean_prediction_ci_low"],
    ("errors of one size", False): ["bias_ci_low"],
    ("errors of one size", True): ["bias_ci_low"],
    ("multiclass", False): ["accuracy_ci_low"],
    ("multilabel", False): ["subset_accuracy_ci_low", "auc_ci_low@0"],
    ("multilabel", True): ["base_rate_ci_low@0"],
    ("forecast", False): ["coverage_ci_low@0.1", "interval_coverage_ci_low@0.8"],
    ("ranking", False): ["recall_ci_low@2", "hit_rate_ci_low@2"],
}


@pytest.mark.parametrize("is_clustered", [False, True])
@pytest.mark.parametrize("kind", ALIKE)
def test_rows_that_are_all_alike_give_no_single_point(kind, is_clustered):
    blank, rows = ALIKE[kind]
    state = se.Clustered(blank).update(*rows, cluster=range(40)) if is_clustered else blank.copy().update(*rows)
    result = state.compute()
    [row] = result.to_table().to_pylist()
    intervals = np.array([(row[name], row[name.replace("_low", "_high")]) for name in row if "ci_low" in name], float)
    widths = intervals[:, 1] - intervals[:, 0]
    assert not (widths <= 1e-6 * abs(intervals[:, 1])).any()
    for name in STILL_DEFINED.get((kind, is_clustered), []):
        assert row[name] < row[name.replace("_low", "_high")], name
    assert not np.isnan(widths).any() or "undefined" in str(result.notes)


def covered_share(values, truth):
    """Each row of `values` is a sample."""
    samples = np.arange(len(values)).repeat(values.shape[1])
    table = se.Sliced(se.MeanAccumulator()).update(values.ravel(), by=samples).compute().to_table().to_pandas()
    return ((table.mean_ci_low <= truth) & (truth <= table.mean_ci_high)).mean()


@pytest.mark.parametrize("rows", [4, 5, 10, 30])
def test_a_means_interval_covers_from_four_normal_rows(rows):
    # Three standard errors of a share of 4,000 samples.
    assert covered_share(np.random.default_rng(0).normal(3, 2, (4_000, rows)), 3) == pytest.approx(0.95, abs=0.011)


def test_and_for_fifteen_trials_at_a_rate_of_nine_in_ten():
    assert covered_share(1.0 * (np.random.default_rng(0).random((4_000, 15)) < 0.9), 0.9) >= 0.9


@pytest.mark.parametrize("confidence", [0, 1, 95, np.nan, "0.9"])
def test_a_level_lies_between_0_and_1(confidence):
    with pytest.raises(se.InputError, match="confidence"):
        se.BinaryAccumulator().compute(confidence=confidence)


@pytest.mark.long
def test_intervals_cover_about_95_percent():
    rng, runs, covered = np.random.default_rng(0), 1_000, np.zeros(7)
    auc, recall, specificity = stats.norm.cdf([1 / 2**0.5, 0.5, 0.5])
    omitted = 0.3 * (1 - recall) / (0.3 * (1 - recall) + 0.7 * specificity)
    truths = auc, 2 * auc - 1, 0.3, recall, omitted, (2 / np.pi) ** 0.5, 0
    for _ in range(runs):
        labels, noise = rng.random(400) < 0.3, rng.normal(size=400)
        binary = se.BinaryAccumulator().update(labels + noise, labels).compute()
        regression = se.RegressionAccumulator().update(labels + noise, labels).compute()
        [entry] = binary.confusion
        intervals = [binary.auc_ci, binary.gini_ci, binary.base_rate_ci, entry.recall_ci, entry.false_omission_rate_ci]
        intervals += [regression.mae_ci, regression.bias_ci]
        covered += [low <= truth <= high for (low, high), truth in zip(intervals, truths, strict=True)]
    # Three standard errors of a share of 1,000 runs.
    assert covered / runs == pytest.approx(0.95, abs=0.021)
