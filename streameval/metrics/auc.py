"""AUC, average precision and KS, each with bounds that certainly hold the exact value.

The sums over buckets are the kernel's, in formulas/auc.cpp. This module turns them into estimates.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streameval import kernel
from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimate, Estimates, Intervals, exactly, is_wide
from streameval.results.intervals import around, either, variance_of_mean, wilson
from streameval.state.histogram import CROWD, Counts, Histograms

# A spread this small is the rounding of placements that are all equal.
_ROUNDING = 1e-14


def rounding_slack(buckets: ArrayLike, rounded_rows: ArrayLike) -> Floats:
    """Covers the rounding of a sum over the buckets, and of totals that were added up from `rounded_rows` weights."""
    slack: Floats = (np.add(buckets, rounded_rows) + 64) * 2.0**-51
    return slack


def estimate(value: Floats, low: Floats, high: Floats, slack: Floats) -> Estimates:
    """Of a metric that runs from 0 to 1. `slack` is 0 where the histogram is exact."""
    value = np.minimum(value, 1.0)
    if not np.any(slack):
        return exactly(value)
    return Estimate(value, np.minimum(np.maximum(low - slack, 0.0), value), np.minimum(high + slack, 1.0))


class RankSums(NamedTuple):
    """The columns of `Ranks` in the kernel's formulas/auc.h, which explains them."""

    positives: Floats
    negatives: Floats
    mixed_buckets: Floats
    auc: Floats
    auc_low: Floats
    auc_high: Floats
    average_precision: Floats
    average_precision_low: Floats
    average_precision_high: Floats
    ks: Floats
    ks_high: Floats
    positive_mean: Floats
    positive_squares: Floats
    negative_mean: Floats
    negative_squares: Floats
    most_pairs_at: Floats
    most_weight_at: Floats


def rank_sums(histograms: Histograms, tier: tuple[float, float, float, float] | None = None) -> RankSums:
    """A `tier` is part of a longer ranking: the positives and negatives above it, and then those of the whole."""
    ties = histograms.ties
    return RankSums(*kernel.rank(histograms.table, histograms.offsets, ties.table, ties.offsets, tier).T)


def concatenated(parts: Sequence[RankSums]) -> RankSums:
    return RankSums(*np.concatenate(parts, axis=1))


class Ranks(NamedTuple):
    """Everything that depends on the order of the rows, with a row for each histogram."""

    positives: Floats
    negatives: Floats
    exact: Mask
    auc: Estimates
    average_precision: Estimates
    ks: Estimates
    # For DeLong's interval: the sum of squared deviations of the positives' placements, and of the negatives'.
    squares: tuple[Floats, Floats]
    # How far rounding may have moved the bounds. It is 0 where no bucket has several scores.
    slack: Floats
    # The place of the bucket that does most to make the bounds wide.
    most_crowded: Integers


def ranks_of(histograms: Histograms, rounded_rows: Callable[[], Floats]) -> Ranks:
    """`rounded_rows` is called only if some bucket has several scores, which spares small slices a pass."""
    sums = rank_sums(histograms)
    exact = sums.mixed_buckets == 0
    slack = np.zeros(len(exact)) if exact.all() else rounding_slack(histograms.sizes, rounded_rows()) * ~exact
    auc = estimate(sums.auc, sums.auc_low, sums.auc_high, slack)
    return Ranks(
        positives=sums.positives,
        negatives=sums.negatives,
        exact=exact,
        auc=auc,
        average_precision=estimate(
            sums.average_precision, sums.average_precision_low, sums.average_precision_high, slack
        ),
        ks=estimate(sums.ks, sums.ks, sums.ks_high, slack),
        squares=(sums.positive_squares, sums.negative_squares),
        slack=slack,
        most_crowded=np.where(is_wide(auc), sums.most_pairs_at, sums.most_weight_at).astype(np.int64),
    )


def is_crowd(shares: Floats, bucket_limits: Floats | float) -> Mask:
    """Whether buckets with these shares of the rows need a focus. Otherwise it is only the budget that is too small."""
    return shares >= CROWD / bucket_limits


class Crowds(NamedTuple):
    """For each histogram, the bucket that does most to make its bounds wide. `share` leaves out a known tie."""

    low: Floats
    high: Floats
    share: Floats

    @classmethod
    def of(cls, histograms: Histograms, ranks: Ranks) -> "Crowds":
        if not ranks.slack.any():
            return cls(*np.zeros((3, len(histograms))))
        bucket, ties = histograms.buckets_at(ranks.most_crowded[:, None]), histograms.ties
        tie = ties.buckets_at(ties.count_below(bucket.low))
        rest = bucket.weights - np.where(tie.low <= bucket.high, tie.weights, 0)
        share = ratio(rest[:, 0], ranks.positives + ranks.negatives)
        return cls(bucket.low[:, 0], bucket.high[:, 0], share)

    def of_widest(self, auc: Estimates) -> "Crowds":
        """For each row of a matrix of AUCs, one for each histogram: that of the least certain."""
        widths = np.nan_to_num(auc.high - auc.low)
        widest = widths.argmax(axis=1) + widths.shape[1] * np.arange(len(widths))
        return Crowds(*(column[widest] for column in self))


def made_exact(ranks: Ranks, tiers: Sequence[RankSums]) -> Ranks:
    """The ranks of one histogram, with what its rows gave when they were ranked tier by tier."""
    sums = concatenated(tiers)

    def point(value: float) -> Estimates:
        return exactly(np.array([min(value, 1.0)]))

    def total_squares(weights: Floats, means: Floats, squares: Floats) -> Floats:
        """The squares within the tiers, and those between them."""
        mean = ratio(math.fsum(weights * means), math.fsum(weights))
        return np.array([math.fsum(squares + weights * (means - mean) ** 2)])

    return ranks._replace(
        exact=np.array([True]),
        auc=point(math.fsum(sums.auc)),
        average_precision=point(math.fsum(sums.average_precision)),
        ks=point(sums.ks.max()),
        squares=(
            total_squares(sums.positives, sums.positive_mean, sums.positive_squares),
            total_squares(sums.negatives, sums.negative_mean, sums.negative_squares),
        ),
    )


def auc_interval(ranks: Ranks, z: Floats) -> Intervals:
    """DeLong's interval, unless it finds no spread, as it does if the classes are apart or all scores tie.

    Wilson's interval then stands in, with the smaller class for its trials. No AUC has a larger variance than that.
    """
    classes = zip(ranks.squares, (ranks.positives, ranks.negatives), strict=True)
    reach = z * np.sqrt(sum(variance_of_mean(ratio(squares, weight), weight) for squares, weight in classes))
    trials = np.minimum(ranks.positives, ranks.negatives)
    wilsons = wilson(ranks.auc.low, trials, z)[0], wilson(ranks.auc.high, trials, z)[1]
    return either(reach < _ROUNDING, wilsons, around(ranks.auc.bounds, reach, 0.0, 1.0))


def placements(histograms: Histograms) -> tuple[Floats, Floats]:
    """For a positive and a negative in each bucket: the share of its pairs that are in the right order."""
    counts = Counts(*histograms.edge_counts.T)
    under = np.arange(len(histograms.table)) + histograms.owners
    lowest = histograms.edge_offsets[histograms.owners]
    negatives_above, positives_above = (above[under + 1] + above[under] for above in (counts.fp, counts.tp))
    return 1 - ratio(negatives_above, 2 * counts.fp[lowest]), ratio(positives_above, 2 * counts.tp[lowest])


def running(weights: Floats) -> Floats:
    """0, and the total after each weight."""
    return np.concatenate([[0.0], weights.cumsum()])
