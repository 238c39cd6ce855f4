"""Seeded rows whose weights lie far apart, and textbook formulas on them that round nothing."""

import math
from fractions import Fraction
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

Z = NormalDist().inv_cdf(0.975)
SEEDS = range(4)

# Equal heavy rows make cuts and ties that only the light rows decide.
WEIGHTS = {
    "plain": lambda rng, n: np.ones(n),
    "one heavy": lambda rng, n: np.where(np.arange(n) == rng.integers(n), 1e17, rng.integers(1, 4, n)),
    "two sizes": lambda rng, n: rng.choice([1e8, 1e-9], n, p=[0.1, 0.9]),
    "whole and light": lambda rng, n: rng.choice([1, 1e-30], n),
    "the limits": lambda rng, n: rng.choice([1e-30, 1, 1e30], n, p=[0.6, 0.3, 0.1]),
    "anywhere": lambda rng, n: 10 ** rng.uniform(-30, 30, n),
}
CASES = [
    pytest.param((kind, seed), id=f"{kind}-{seed}", marks=[pytest.mark.long] if seed >= 2 else [])
    for kind in WEIGHTS
    for seed in SEEDS
]


def draw(case, n):
    """A generator for the rest of the case, and `n` weights."""
    kind, seed = case
    rng = np.random.default_rng([list(WEIGHTS).index(kind), seed])
    return rng, WEIGHTS[kind](rng, n)


def exactly(values):
    return np.array([Fraction(value) for value in np.asarray(values, float).tolist()], object)


def share(part, whole):
    return Fraction(part) / whole if whole else math.nan


def mean(values, weights):
    return share((values * weights).sum(), weights.sum())


def correlation(covariance, first_spread, second_spread):
    return math.copysign(math.sqrt(share(covariance**2, first_spread * second_spread)), covariance)


def close(expected, absolute=0):
    """Right to twelve digits, however small. A figure that is a difference also gets an `absolute` allowance."""
    return pytest.approx(np.asarray(expected, float).tolist(), rel=1e-12, abs=absolute, nan_ok=True)


def assert_bounded(value, bounds, expected, *, exact, absolute=0):
    low, high = bounds
    if math.isnan(expected):
        assert np.isnan([value, low, high]).all()
    elif exact:
        assert low == value == high
        assert value == close(expected, absolute)
    else:
        assert low <= value <= high
        assert low <= expected <= high


class Counts(NamedTuple):
    tp: Fraction
    fp: Fraction
    fn: Fraction
    tn: Fraction

    def proportions(self):
        """The hits and the misses of each rate that has a Wilson interval."""
        tp, fp, fn, tn = self
        return {
            "accuracy": (tp + tn, fp + fn),
            "error_rate": (fp + fn, tp + tn),
            "recall": (tp, fn),
            "sensitivity": (tp, fn),
            "specificity": (tn, fp),
            "fpr": (fp, tn),
            "precision": (tp, fp),
            "npv": (tn, fn),
            "neg_rate": (tn + fn, tp + fp),
        }

    def rate(self, name):
        hits, misses = (2 * self.tp, self.fp + self.fn) if name == "f1" else self.proportions()[name]
        return share(hits, hits + misses)


def counts_of(predicted, actual, weights):
    cells = predicted & actual, predicted & ~actual, ~predicted & actual, ~predicted & ~actual
    return Counts(*(sum(weights[cell], Fraction()) for cell in cells))


def steps_of(scores, labels, weights):
    """The counts at each threshold, from infinity down through every distinct score."""
    steps = {math.inf: counts_of(np.zeros_like(labels), labels, weights)}
    last = steps[math.inf]
    for score in np.unique(scores)[::-1].tolist():
        pos, neg = (weights[(scores == score) & side].sum() for side in (labels, ~labels))
        steps[score] = last = Counts(last.tp + pos, last.fp + neg, last.fn - pos, last.tn - neg)
    return steps


def placements(scores, labels, weights):
    """For each row, the share of the other class that it is rightly ordered against. A tie counts half."""
    steps = steps_of(scores, labels, weights)
    before = dict(zip(list(steps)[1:], steps.values(), strict=False))
    rates = ["specificity" if label else "recall" for label in labels]
    return np.array([(before[x].rate(rate) + steps[x].rate(rate)) / 2 for x, rate in zip(scores, rates, strict=True)])


def auc(scores, labels, weights):
    if labels.all() or not labels.any():
        return math.nan
    return mean(placements(scores, labels, weights)[labels], weights[labels])


def average_precision(scores, labels, weights):
    steps = steps_of(scores, labels, weights)
    return mean(np.array([steps[score].rate("precision") for score in scores[labels]]), weights[labels])


def variance_of_mean(values, repeats):
    count = repeats.sum()
    return mean((values - mean(values, repeats)) ** 2, repeats) / (count - 1) if count > 1 else math.nan


def delong_error(placed, labels, repeats):
    return math.sqrt(sum(variance_of_mean(placed[side], repeats[side]) for side in (labels, ~labels)))


def wilson(hits, misses):
    """The two roots of (p - rate)² = z² p (1 - p) / total, with a square root that is good to 300 digits."""
    total, square = hits + misses, Fraction(Z) ** 2
    if not total:
        return math.nan, math.nan
    root = Fraction(math.isqrt(int((square**2 + 4 * square * hits * misses / total) * 10**600)), 10**300)
    low, high = ((2 * hits + square + sign * root) / (2 * (total + square)) for sign in (-1, 1))
    return low if hits else 0, high


def log_losses(probabilities):
    """Of the probabilities given to the actual classes, clipped as the manual says."""
    return exactly(-np.log(np.clip(probabilities, 2.0**-52, 1 - 2.0**-52)))


def students(centre, error, repeats):
    """The interval of a mean, which is undefined if its ends are one float."""
    low, high = stats.t.interval(0.95, float(repeats.sum() - 1), float(centre), error)
    return (low, high) if low < high else (math.nan, math.nan)


def assert_paired(found, baseline, candidate, repeats):
    """`found` is the t test of the difference between two models' losses on each row."""
    difference = mean(candidate - baseline, repeats)
    error = math.sqrt(variance_of_mean(candidate - baseline, repeats))
    assert (found.baseline, found.candidate) == close([mean(baseline, repeats), mean(candidate, repeats)], 1e-15)
    assert found.difference == close(difference, 1e-14)
    if repeats.sum() > 1.5:
        assert found.ci == close(students(difference, error, repeats), 1e-14)
        assert found.z == pytest.approx(difference / error, rel=1e-9)
        assert found.p_value == pytest.approx(
            2 * stats.t.sf(abs(difference / error), float(repeats.sum() - 1)), abs=1e-9
        )
