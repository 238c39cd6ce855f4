"""Calibration, gains, partial AUC, costs and rules: right when exact, and inside their bounds with 16 buckets."""

import itertools
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.calibration import calibration_curve

import streameval as se
from tests.by_name import verdict

N = 240
RATES = ("accuracy", "error_rate", "recall", "specificity", "fpr", "precision", "npv", "neg_rate")


class Sample(NamedTuple):
    scores: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    sign: int
    logits: bool

    def result(self, max_buckets, **settings):
        acc = se.BinaryAccumulator(
            higher_is_positive=self.sign > 0, logits=self.logits, max_buckets=max_buckets, **settings
        )
        result = acc.update(self.scores, self.labels, weight=self.weights).compute()
        assert result.exact == (max_buckets is None)
        return result

    @property
    def probabilities(self):
        return expit(self.sign * self.scores) if self.logits else self.scores if self.sign > 0 else 1 - self.scores

    @property
    def ranks(self):
        """Finite, for scikit-learn, and higher for a likelier positive."""
        return np.unique(self.sign * self.scores, return_inverse=True)[1]

    def steps(self):
        """Without rounding, (TP, FP) above every score and then under each."""
        steps = [[Fraction(), Fraction()] for _ in range(self.ranks.max() + 2)]
        for rank, label, weight in zip(self.ranks.max() + 1 - self.ranks, self.labels, self.weights, strict=True):
            steps[rank][0 if label else 1] += Fraction(weight)
        return np.cumsum(np.array(steps), axis=0)


@pytest.fixture(
    params=itertools.product(
        ["spread", "tied", "crowded", "logits"], ["plain", "whole", "fractional", "wild"], [1, -1]
    ),
    ids=lambda param: "-".join(map(str, param)),
)
def sample(request):
    shape, weighting, sign = request.param
    rng = np.random.default_rng(request.param_index)
    scores = {
        "spread": rng.beta(0.7, 0.7, N),
        "tied": rng.integers(0, 41, N) / 40,
        "crowded": np.where(rng.random(N) < 0.7, rng.normal(0.3, 1e-6, N), rng.random(N)),
        "logits": np.append(rng.normal(0, 3, N - 5), [np.inf, np.inf, -np.inf, 800, -800]),
    }[shape]
    weights = {
        "plain": np.ones(N),
        "whole": rng.integers(1, 6, N).astype(float),
        "fractional": rng.uniform(0.1, 2, N),
        "wild": 10 ** rng.uniform(-25, 25, N),
    }[weighting]
    rows = Sample(scores, None, weights, sign, shape == "logits")
    return rows._replace(labels=rng.random(N) < 0.1 + 0.7 * rows.probabilities)


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


def test_ranking_and_losses_in_either_orientation(sample):
    result, weights = sample.result(None), {"sample_weight": sample.weights}
    assert result.auc == close(metrics.roc_auc_score(sample.labels, sample.ranks, **weights))
    assert result.average_precision == close(metrics.average_precision_score(sample.labels, sample.ranks, **weights))
    assert result.brier == close(metrics.brier_score_loss(sample.labels, sample.probabilities, **weights))
    assert result.mean_prediction == close(np.average(sample.probabilities, weights=sample.weights))


@pytest.mark.parametrize("inclusive", [True, False])
def test_a_found_threshold_is_on_the_users_scale(sample, inclusive):
    for buckets in (None, 16):
        entry = sample.result(buckets, inclusive=inclusive).best_threshold("youden")
        flagged = (np.greater_equal if inclusive else np.greater)(
            sample.sign * sample.scores, sample.sign * entry.threshold
        )
        assert entry.tp == close(sample.weights[flagged & sample.labels].sum())
        assert entry.tn == close(sample.weights[~flagged & ~sample.labels].sum())


def test_partial_auc(sample):
    exact, coarse = sample.result(None), sample.result(16)
    for max_fpr in (1e-6, 0.03, 0.5, 1):
        expected = metrics.roc_auc_score(sample.labels, sample.ranks, sample_weight=sample.weights, max_fpr=max_fpr)
        low, high = coarse.partial_auc_bounds(max_fpr)
        assert exact.partial_auc(max_fpr) == close(expected)
        assert low <= expected <= high
        assert low <= coarse.partial_auc(max_fpr) <= high


def test_calibration(sample):
    exact, coarse, predicted = sample.result(None), sample.result(16), sample.probabilities
    for bins in (1, 3, 10, 50):
        home = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], predicted)
        weight, hits, total = (np.bincount(home, sample.weights * x) for x in (1, sample.labels, predicted))
        ece, kept = np.abs(hits - total).sum() / weight.sum(), weight > 0
        fine, rough = exact.calibration_curve(bins), coarse.calibration_curve(bins)
        assert fine.ece == close(ece)
        assert fine.prob_true == close(hits[kept] / weight[kept])
        assert fine.prob_pred == close(total[kept] / weight[kept])
        assert rough.ece_bounds[0] <= ece <= rough.ece_bounds[1]
        assert len(rough.prob_pred_bounds)
        for at, (low, high) in enumerate(rough.prob_pred_bounds):
            assert low <= rough.prob_pred[at] <= high
            # The mean of scores on a bin's upper edge may round to just above it.
            which = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], rough.prob_pred[at] * (1 - 1e-14))
            if which < len(kept) and kept[which]:
                assert low <= total[which] / weight[which] <= high
                assert rough.prob_true_bounds[at, 0] <= hits[which] / weight[which] <= rough.prob_true_bounds[at, 1]
    assert (coarse.ece, coarse.ece_bounds) == (coarse.calibration_curve().ece, coarse.calibration_curve().ece_bounds)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("digits", [1, 2, 9])
def test_calibration_bins_are_scikit_learns(strategy, digits):
    rng = np.random.default_rng(digits)
    for n, bins in itertools.product((7, 100, 101, 333), (2, 5, 10)):
        scores, labels, repeats = rng.random(n).round(digits), np.arange(n) % 2, rng.integers(1, 4, n)
        for weight in (np.ones(n, int), repeats):
            acc = se.BinaryAccumulator(frequency_weights=True).update(scores, labels, weight=weight)
            curve = acc.compute().calibration_curve(bins, strategy=strategy)
            true, predicted = calibration_curve(
                labels.repeat(weight), scores.repeat(weight), n_bins=bins, strategy=strategy
            )
            assert (curve.prob_true.tolist(), curve.prob_pred.tolist()) == (close(true), close(predicted)), (n, bins)


def test_equal_count_bins_end_at_bucket_edges(sample):
    curve = sample.result(16).calibration_curve(4, strategy="quantile")
    assert curve.weight.sum() == close(sample.weights.sum())
    assert curve.weight @ curve.prob_true == close(sample.weights @ sample.labels)
    assert (np.diff(curve.prob_pred) > 0).all()


def test_scores_that_are_no_probabilities_have_no_calibration():
    result = se.BinaryAccumulator().update([0.2, 1.5], [0, 1]).compute()
    assert np.isnan(result.ece)
    assert result.calibration_curve().to_dict()["prob_true"] == []


def test_gains(sample):
    steps = sample.steps()
    depths, caught = (steps.sum(axis=1) / steps[-1].sum()).tolist(), steps[:, 0] / steps[-1, 0]

    def recall_at(share):
        end = next(at for at, depth in enumerate(depths) if at and depth >= share)
        return caught[end] - (caught[end] - caught[end - 1]) * (depths[end] - share) / (depths[end] - depths[end - 1])

    for groups in (1, 7, 10):
        recalls = [recall_at(Fraction(k, groups)) for k in range(groups + 1)]
        tables = (sample.result(buckets).gains_table(groups) for buckets in (None, 16))
        for fine, rough, recall, lift in zip(*tables, recalls[1:], np.diff(recalls) * groups, strict=True):
            assert (fine.cumulative_recall, fine.lift) == close((float(recall), float(lift)))
            assert fine.cumulative_lift == close(float(recall) / fine.share)
            assert rough.cumulative_recall_bounds[0] <= recall <= rough.cumulative_recall_bounds[1]
            assert rough.lift_bounds[0] <= lift <= rough.lift_bounds[1]


def test_a_gains_table_worked_by_hand():
    result = se.BinaryAccumulator(higher_is_positive=False).update([500, 600, 600, 700], [1, 1, 0, 0]).compute()
    assert [(g.threshold, g.positives, g.lift) for g in result.gains_table(2)] == [(600, 1.5, 1.5), (700, 0.5, 0.5)]
    assert se.BinaryAccumulator().update([0.1], [0]).compute().gains_table() == ()


def test_the_best_threshold(sample):
    steps = sample.steps()
    positives, negatives = steps[-1]
    # No threshold leaves out a score of infinity.
    tp, fp = steps[int(sample.logits) :].T
    for arguments, best in [
        ({"metric": "f1"}, max(2 * tp / (tp + fp + positives))),
        ({"metric": "youden"}, max(tp / positives - fp / negatives)),
        ({"fp_cost": 1, "fn_cost": 5}, min(fp + 5 * (positives - tp))),
        ({"fp_cost": 0.7, "fn_cost": 0.1}, min(Fraction(0.7) * fp + Fraction(0.1) * (positives - tp))),
    ]:
        assert sample.result(None).best_threshold(**arguments).value == close(float(best))
        rough = sample.result(16).best_threshold(**arguments)
        assert rough.value_bounds[0] <= best <= rough.value_bounds[1]
        assert rough.value_bounds[0] <= rough.value <= rough.value_bounds[1]


@pytest.mark.long
def test_intervals_and_rules_inside_a_bucket_allow_for_the_exact_counts(sample):
    exact, coarse = (sample.result(buckets, frequency_weights=True) for buckets in (None, 16))
    thresholds, verdicts, compared = np.sort(sample.scores)[10::37].tolist(), set(), 0
    for threshold in thresholds:
        fine, rough = exact.at(threshold), coarse.at(threshold)
        for name in RATES:
            (low, high), (inner_low, inner_high) = getattr(rough, f"{name}_ci"), getattr(fine, f"{name}_ci")
            if not np.isnan(low):
                assert low - 1e-12 <= inner_low <= inner_high <= high + 1e-12, name
                compared += 1
        for name, shift in itertools.product((*RATES, "f1", "mcc", "balanced_accuracy"), (-0.3, -1e-9, 1e-9, 0.3)):
            if not np.isnan(value := getattr(fine, name)):
                found = verdict(coarse, f"{name}@{threshold!r} >= {value + shift!r}")
                assert found in ("unknown", "true" if shift < 0 else "false"), name
                verdicts.add(found)
    assert verdicts >= {"true", "false"}
    assert compared >= len(RATES) * len(thresholds) / 2


@pytest.mark.parametrize(
    "ask",
    [
        lambda result: result.partial_auc(0),
        lambda result: result.partial_auc(1.5),
        lambda result: result.calibration_curve(0),
        lambda result: result.calibration_curve(strategy="equal"),
        lambda result: result.gains_table(2.5),
        lambda result: result.best_threshold(fp_cost=1),
        lambda result: result.best_threshold(fp_cost=-1, fn_cost=1),
        lambda result: result.best_threshold("f1", fp_cost=1, fn_cost=1),
    ],
)
def test_a_senseless_question_is_refused(ask):
    with pytest.raises(se.InputError):
        ask(se.BinaryAccumulator().update([0.2, 0.7], [0, 1]).compute())
