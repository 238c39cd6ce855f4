"""Every binary read-out against fractions, with weights up to 1e60 apart, in full and with 17 buckets."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import streameval as se
from tests.metrics import far_weights as reference
from tests.metrics.far_weights import CASES, Z, assert_bounded, close, exactly, mean

N = 36
# What rounding may cost a figure that is a difference of two shares.
ROUNDING = 1e-14


class Sample:
    def __init__(self, case):
        rng, self.given = reference.draw(case, N)
        shapes = [rng.beta(0.5, 0.5, N), rng.integers(0, 65, N) / 64, rng.random(N) ** 12, rng.random(N)]
        self.scores = shapes[case[1] % len(shapes)]
        self.labels = np.append([True, False], rng.random(N - 2) < 0.1 + 0.7 * self.scores[2:])
        self.baseline = np.clip(self.scores + rng.normal(0, 0.2, N), 0.01, 0.99)
        self.groups = rng.integers(0, 4, N)
        self.weights = exactly(self.given)
        self.rows = self.scores, self.labels, self.weights
        self.steps = reference.steps_of(*self.rows)
        self.accumulators = [se.BinaryAccumulator(max_buckets=limit, frequency_weights=True) for limit in (None, 17)]
        self.results = [
            empty.empty().update(self.scores, self.labels, weight=self.given).compute() for empty in self.accumulators
        ]
        self.table = pa.table({"p": self.scores, "b": self.baseline, "y": self.labels, "w": self.given})

    def counts_at(self, threshold):
        return self.steps[min(score for score in self.steps if score >= threshold)]


@pytest.fixture(scope="module", params=CASES)
def sample(request):
    return Sample(request.param)


def assert_ranking(result, sample):
    auc = reference.auc(*sample.rows)
    ks = max(abs(step.rate("recall") - step.rate("fpr")) for step in sample.steps.values())
    for name, expected, absolute in [
        ("auc", auc, 0),
        ("average_precision", reference.average_precision(*sample.rows), 0),
        ("gini", 2 * auc - 1, ROUNDING),
        ("ks", ks, ROUNDING),
    ]:
        bounds = getattr(result, f"{name}_bounds")
        assert_bounded(getattr(result, name), bounds, expected, exact=result.exact, absolute=absolute)
    if result.exact and min(result.positives, result.negatives) > 1.5:
        reach = Z * reference.delong_error(reference.placements(*sample.rows), sample.labels, sample.weights)
        assert result.auc_ci == close([max(auc - reach, 0), min(auc + reach, 1)], ROUNDING)


def test_the_fields(sample):
    scores, labels, weights = exactly(sample.scores), sample.labels, sample.weights
    losses = reference.log_losses(np.where(labels, sample.scores, 1 - sample.scores))
    for result in sample.results:
        assert_ranking(result, sample)
        assert (result.positives, result.negatives) == close([weights[labels].sum(), weights[~labels].sum()])
        assert result.base_rate == close(mean(labels, weights))
        assert result.mean_prediction == close(mean(scores, weights))
        assert result.brier == close(mean((scores - labels) ** 2, weights))
        assert result.log_loss == close(mean(losses, weights), 1e-15)


def test_the_exact_ranking(sample):
    result = se.exact_ranking(sample.table, sample.accumulators[1], prediction="p", actual="y", weight="w", threads=1)
    assert result.exact
    assert_ranking(result, sample)


def test_counts_rates_and_intervals_at_a_threshold(sample):
    for result, threshold in itertools.product(sample.results, [0.5, *np.sort(sample.scores)[1::11].tolist()]):
        entry, counts = result.at(threshold), sample.counts_at(threshold)
        tp, fp, fn, tn = counts
        if not entry.exact:
            for end in entry.bounds:
                assert (end.tp, end.fp, end.fn, end.tn) == close(sample.counts_at(end.threshold))
            assert entry.bounds[0].threshold <= threshold <= entry.bounds[1].threshold
            continue
        assert (entry.tp, entry.fp, entry.fn, entry.tn) == close(counts)
        assert entry.f1 == close(counts.rate("f1"))
        assert entry.balanced_accuracy == close((counts.rate("recall") + counts.rate("specificity")) / 2)
        mcc = reference.correlation(tp * tn - fp * fn, (tp + fn) * (tn + fp), (tp + fp) * (tn + fn))
        assert entry.mcc == close(mcc, ROUNDING)
        for name, (hits, misses) in counts.proportions().items():
            assert getattr(entry, name) == close(reference.share(hits, hits + misses)), name
            assert getattr(entry, f"{name}_ci") == close(reference.wilson(hits, misses)), name


def test_the_curves(sample):
    assert sample.results[0].roc_curve().thresholds.tolist() == list(sample.steps)
    for result in sample.results:
        fpr, tpr, thresholds = result.roc_curve()
        assert fpr.tolist() == close([sample.steps[threshold].rate("fpr") for threshold in thresholds])
        assert tpr.tolist() == close([sample.steps[threshold].rate("recall") for threshold in thresholds])
        precision, recall, thresholds = result.pr_curve()
        assert precision.tolist() == close([*(sample.steps[x].rate("precision") for x in thresholds), 1])
        assert recall.tolist() == close([*(sample.steps[x].rate("recall") for x in thresholds), 0])


def test_partial_auc(sample):
    points = [(step.rate("fpr"), step.rate("recall")) for step in sample.steps.values()]
    for limit in map(Fraction, (1e-12, 0.1, 0.5, 1)):
        area = 0
        for (left, bottom), (right, top) in itertools.pairwise(points):
            if (width := min(right, limit) - left) > 0:
                area += width * (bottom + (top - bottom) * width / (right - left) / 2)
        expected = (1 + (area - limit**2 / 2) / (limit - limit**2 / 2)) / 2
        for result in sample.results:
            value, bounds = result.partial_auc(float(limit)), result.partial_auc_bounds(float(limit))
            assert_bounded(value, bounds, expected, exact=result.exact, absolute=ROUNDING)


@pytest.mark.parametrize(
    ("arguments", "value_of", "best_of", "absolute"),
    [
        ({"metric": "f1"}, lambda counts: counts.rate("f1"), max, 0),
        ({"metric": "youden"}, lambda counts: counts.rate("recall") - counts.rate("fpr"), max, ROUNDING),
        ({"fp_cost": 1, "fn_cost": 5}, lambda counts: counts.fp + 5 * counts.fn, min, 0),
    ],
    ids=["f1", "youden", "cost"],
)
def test_the_best_threshold(sample, arguments, value_of, best_of, absolute):
    best = best_of(map(value_of, sample.steps.values()))
    for result in sample.results:
        entry = result.best_threshold(**arguments)
        assert entry.value == close(value_of(sample.steps[entry.threshold]), absolute)
        assert_bounded(entry.value, entry.value_bounds, best, exact=result.exact, absolute=absolute)


@pytest.mark.parametrize("rate", ["recall", "precision", "fpr", "neg_rate"])
def test_the_threshold_for_a_goal(sample, rate):
    # The inner goals are no ratio of a few equal weights, which a rate could meet or miss by rounding alone.
    for result, goal in itertools.product(sample.results, [0, 0.3183, 0.7853, 1]):
        rates = {threshold: sample.steps[threshold].rate(rate) for threshold in result.roc_curve().thresholds}
        meeting = [
            threshold for threshold, value in rates.items() if (value <= goal if rate == "fpr" else value >= goal)
        ]
        if not meeting:
            with pytest.raises(se.InputError, match="no threshold reaches"):
                result.threshold_for(**{rate: goal})
            continue
        expected = max(
            meeting, key=lambda threshold: (0 if rate == "recall" else sample.steps[threshold].tp, threshold)
        )
        assert result.threshold_for(**{rate: goal}).threshold == expected


def bins_of(scores, labels, weights, home):
    """For each bin that holds a row: its weight, its rate of positives and its mean score. Then the ECE."""
    bins = {}
    for number in np.unique(home).tolist():
        rows = home == number
        bins[number] = (
            weights[rows].sum(),
            mean(labels[rows], weights[rows]),
            mean(exactly(scores[rows]), weights[rows]),
        )
    return bins, sum(weight * abs(true - predicted) for weight, true, predicted in bins.values()) / weights.sum()


def assert_is_curve(curve, bins, ece):
    for found, expected in zip(
        (curve.weight, curve.prob_true, curve.prob_pred), zip(*bins.values(), strict=True), strict=True
    ):
        assert found.tolist() == close(expected)
    assert_bounded(curve.ece, curve.ece_bounds, ece, exact=True, absolute=ROUNDING)


@pytest.mark.parametrize("count", [10, 64])
def test_calibration_in_bins_of_equal_width(sample, count):
    edges = np.linspace(0, 1, count + 1)[1:-1]
    bins, ece = bins_of(*sample.rows, edges.searchsorted(sample.scores))
    assert_is_curve(sample.results[0].calibration_curve(count), bins, ece)
    result = sample.results[1]
    curve = result.calibration_curve(count)
    assert_bounded(curve.ece, curve.ece_bounds, ece, exact=result.exact, absolute=ROUNDING)
    assert curve.weight.sum() == close(sample.weights.sum())
    # The mean of scores on a bin's upper edge may round to just above it.
    for at, number in enumerate(edges.searchsorted(curve.prob_pred * (1 - 1e-14)).tolist()):
        assert number in bins, "a bin that holds no row"
        assert_bounded(curve.prob_true[at], curve.prob_true_bounds[at], bins[number][1], exact=result.exact)
        assert_bounded(curve.prob_pred[at], curve.prob_pred_bounds[at], bins[number][2], exact=result.exact)


def test_calibration_in_bins_of_equal_weight(sample):
    # Equal heavy rows could tie on a cut, which rounding would then decide. So each weight is nudged.
    given = np.clip(sample.given * np.linspace(0.9, 1, N) ** 0.5, 1e-30, 1e30)
    weights = exactly(given)
    order = sample.scores.argsort()
    totals = weights[order].cumsum()
    edges = [sample.scores[order][totals >= totals[-1] * k / 4][0] for k in (1, 2, 3)]
    home = np.searchsorted(edges, sample.scores)
    result = se.BinaryAccumulator().update(sample.scores, sample.labels, weight=given).compute()
    expected = bins_of(sample.scores, sample.labels, weights, home)
    assert_is_curve(result.calibration_curve(4, strategy="quantile"), *expected)


@pytest.mark.parametrize("groups", [2, 7, 10])
def test_gains(sample, groups):
    points = [(step.tp + step.fp, step.rate("recall")) for step in sample.steps.values()]

    def recall_at(depth):
        (top, above), (bottom, under) = next(pair for pair in itertools.pairwise(points) if pair[1][0] >= depth)
        return above + (under - above) * (depth - top) / (bottom - top)

    recalls = [recall_at(sample.weights.sum() * k / groups) for k in range(groups + 1)]
    for result in sample.results:
        table = result.gains_table(groups)
        assert (table[-1].cumulative_recall, table[-1].cumulative_lift) == (1, 1)
        assert sum(gain.positives for gain in table) == close(sample.weights[sample.labels].sum())
        for gain, (before, recall) in zip(table, itertools.pairwise(recalls), strict=True):
            assert gain.weight == close(sample.weights.sum() / groups)
            assert gain.cumulative_lift == close(gain.cumulative_recall / gain.share)
            for value, (low, high), expected in [
                (gain.cumulative_recall, gain.cumulative_recall_bounds, recall),
                (gain.lift, gain.lift_bounds, (recall - before) * groups),
            ]:
                allowance = 1e-12 if result.exact else 0
                assert low <= value <= high
                assert low - allowance <= expected <= high + allowance


def test_group_auc(sample):
    parts = [sample.groups == group for group in np.unique(sample.groups)]
    aucs = [(reference.auc(*(column[part] for column in sample.rows)), int(part.sum())) for part in parts]
    defined = np.array([pair for pair in aucs if not math.isnan(pair[0])], object)
    for empty in sample.accumulators:
        result = se.Sliced(empty).update(sample.scores, sample.labels, weight=sample.given, by=sample.groups).compute()
        exact = all(part.result.exact for part in result.slices)
        assert_bounded(result.group_auc, result.group_auc_bounds, mean(*defined.T), exact=exact)
        assert_ranking(result.overall, sample)


def test_a_comparison(sample):
    labels, weights, models = sample.labels, sample.weights, (sample.baseline, sample.scores)
    placed = [reference.placements(scores, labels, weights) for scores in models]
    aucs = [mean(values[labels], weights[labels]) for values in placed]
    losses = {
        "brier": [(exactly(scores) - labels) ** 2 for scores in models],
        "log_loss": [reference.log_losses(np.where(labels, scores, 1 - scores)) for scores in models],
    }
    for empty in sample.accumulators:
        result = se.compare(sample.table, empty, baseline="b", candidate="p", actual="y", weight="w", threads=1)
        found = result.auc
        for name, expected in ("baseline", aucs[0]), ("candidate", aucs[1]), ("difference", aucs[1] - aucs[0]):
            bounds = getattr(found, f"{name}_bounds")
            assert_bounded(getattr(found, name), bounds, expected, exact=bounds[0] == bounds[1], absolute=ROUNDING)
        if result.exact and min(weights[labels].sum(), weights[~labels].sum()) > 1.5:
            reach = Z * reference.delong_error(placed[1] - placed[0], labels, weights)
            assert found.ci == close([aucs[1] - aucs[0] - reach, aucs[1] - aucs[0] + reach], ROUNDING)
        for name, (baseline, candidate) in losses.items():
            reference.assert_paired(getattr(result, name), baseline, candidate, weights)


def gains_of(labels, weights, groups):
    scores = np.linspace(0.9, 0.1, len(labels))
    return se.BinaryAccumulator().update(scores, labels, weight=weights).compute().gains_table(groups)


def test_a_light_positive_at_the_bottom_is_in_the_last_group():
    table = gains_of([0, 1], [1e8, 1e-9], 10)
    assert [gain.cumulative_recall_bounds for gain in table] == [(0, 0)] * 9 + [(1, 1)]
    assert (table[-1].threshold, table[-1].positives, table[-1].lift_bounds) == (0.1, 1e-9, (10, 10))


def test_a_light_group_keeps_its_positives():
    assert [gain.positives for gain in gains_of([1, 0, 1], [1e17, 3e17, 3], 2)] == [1e17, 3]


def test_a_cut_that_rounding_cannot_place_has_wide_bounds():
    """The cut halves the one positive row, but the next float after either heavy weight would move it off that row."""
    assert gains_of([0, 1, 0], [1e17, 1, 1e17], 2)[0].cumulative_recall_bounds == (0, 1)


def test_ordinary_weights_leave_the_gains_without_bounds():
    rng = np.random.default_rng(0)
    for gain in gains_of(rng.random(5_000) < 0.02, rng.uniform(0.1, 10, 5_000), 100):
        assert np.isfinite([gain.lift, gain.cumulative_recall]).all()
        assert gain.lift_bounds == (gain.lift, gain.lift)
        assert gain.cumulative_recall_bounds == (gain.cumulative_recall, gain.cumulative_recall)


def test_a_precision_just_short_of_the_goal_is_not_printed_as_the_goal():
    result = se.BinaryAccumulator().update([0.5, 0.5], [1, 0], weight=[1e17, 1]).compute()
    with pytest.raises(se.InputError, match=r"precision 1; the highest is 0\.9999999"):
        result.threshold_for(precision=1)
