"""AUC, average precision and KS, each with bounds that certainly hold the exact value.

The sums over buckets are the kernel's, in ranking.cpp. This module turns them into estimates.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streameval import kernel
from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.results.intervals import around, either, variance_of_mean, wilson
from streameval.state.arithmetic import larger, ratio, root, smaller
from streameval.state.histogram import EdgeCounts, Histograms

# Bounds further apart than this get a note, and are printed before the estimate.
WIDE = 0.001
# A spread this small is the rounding of placements that are all equal.
_ROUNDING = 1e-14
# The one remedy that narrows any bounds: doubling the buckets does little for scores that crowd.
KEEP_EVERY_SCORE = "max_buckets=None (--max-buckets none) keeps every score, in memory that grows with them"


class Estimate(NamedTuple):
    """Numbers, or columns of them."""

    value: Any
    low: Any
    high: Any

    @property
    def bounds(self) -> tuple[Any, Any]:
        return self.low, self.high

    @property
    def is_wide(self) -> Any:
        return self.high - self.low > WIDE


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def rounding_slack(buckets: Any, rounded_rows: Any) -> Any:
    """Covers the rounding of a sum over the buckets, and of totals that were added up from `rounded_rows` weights."""
    return (buckets + rounded_rows + 64) * 2.0**-51


def estimate(value: Any, low: Any, high: Any, slack: Any) -> Estimate:
    """Of a metric that runs from 0 to 1. `slack` is 0 where the histogram is exact."""
    value = smaller(value, 1.0)
    if not np.any(slack):
        return Estimate(value, value, value)
    return Estimate(value, smaller(larger(low - slack, 0.0), value), smaller(high + slack, 1.0))


class RankSums(NamedTuple):
    """The columns of `Ranks` in the kernel's ranking.h, which explains them."""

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
    return RankSums(*kernel.rank(histograms.table, histograms.offsets, tier).T)


class Ranks(NamedTuple):
    """Everything that depends on the order of the rows, with a row for each histogram."""

    positives: Floats
    negatives: Floats
    exact: Mask
    auc: Estimate
    average_precision: Estimate
    ks: Estimate
    auc_error: Floats
    # How far rounding may have moved the bounds. It is 0 where no bucket has several scores.
    slack: Floats
    # The place of the bucket that does most to make the bounds wide.
    most_crowded: Integers


def ranks_of(histograms: Histograms, rounded_rows: Floats) -> Ranks:
    sums = rank_sums(histograms)
    exact = sums.mixed_buckets == 0
    slack = rounding_slack(histograms.sizes, rounded_rows) * ~exact
    auc = estimate(sums.auc, sums.auc_low, sums.auc_high, slack)
    spreads = ratio(sums.positive_squares, sums.positives), ratio(sums.negative_squares, sums.negatives)
    return Ranks(
        positives=sums.positives,
        negatives=sums.negatives,
        exact=exact,
        auc=auc,
        average_precision=estimate(
            sums.average_precision, sums.average_precision_low, sums.average_precision_high, slack
        ),
        ks=estimate(sums.ks, sums.ks, sums.ks_high, slack),
        auc_error=_delong_error(spreads, sums.positives, sums.negatives),
        slack=slack,
        most_crowded=np.where(auc.is_wide, sums.most_pairs_at, sums.most_weight_at).astype(np.int64),
    )


def crowded_ends(histograms: Histograms, ranks: Ranks, each: int) -> Floats:
    """For summaries with `each` histograms: the ends of the most crowded bucket of the least certain AUC."""
    widest = np.nan_to_num(ranks.auc.high - ranks.auc.low).reshape(-1, each).argmax(axis=1)
    ends = np.hstack(histograms.buckets_at(ranks.most_crowded[:, None])[:2])
    chosen: Floats = ends[np.arange(len(widest)) * each + widest]
    return chosen


def made_exact(ranks: Ranks, tiers: Sequence[RankSums]) -> Ranks:
    """The ranks of one histogram, with what its rows gave when they were ranked tier by tier."""
    sums = RankSums(*map(np.concatenate, zip(*tiers, strict=True)))

    def point(value: float) -> Estimate:
        return estimate(np.array([value]), None, None, 0)

    def spread(weights: Floats, means: Floats, squares: Floats) -> Any:
        """The squares within the tiers, and those between them."""
        mean = ratio(math.fsum(weights * means), math.fsum(weights))
        return ratio(math.fsum(squares + weights * (means - mean) ** 2), math.fsum(weights))

    spreads = (
        spread(sums.positives, sums.positive_mean, sums.positive_squares),
        spread(sums.negatives, sums.negative_mean, sums.negative_squares),
    )
    return ranks._replace(
        exact=np.array([True]),
        auc=point(math.fsum(sums.auc)),
        average_precision=point(math.fsum(sums.average_precision)),
        ks=point(sums.ks.max()),
        auc_error=_delong_error(spreads, ranks.positives, ranks.negatives),
    )


def _delong_error(spreads: Sequence[Any], positives: Any, negatives: Any) -> Any:
    """The standard error of an AUC, from the spread of each class's placements."""
    return root(variance_of_mean(spreads[0], positives) + variance_of_mean(spreads[1], negatives))


def auc_interval(ranks: Ranks, z: Floats) -> tuple[Floats, Floats]:
    """DeLong's interval, unless it finds no spread, as it does if the classes are apart or all scores tie.

    Wilson's interval then stands in, with the smaller class for its trials. No AUC has a larger variance than that.
    """
    trials = np.minimum(ranks.positives, ranks.negatives)
    wilsons = wilson(ranks.auc.low, trials, z)[0], wilson(ranks.auc.high, trials, z)[1]
    delongs = around(ranks.auc.bounds, z * ranks.auc_error, 0.0, 1.0)
    return either(z * ranks.auc_error < _ROUNDING, wilsons, delongs)


def placements(histograms: Histograms) -> tuple[Floats, Floats]:
    """For a positive and a negative in each bucket: the share of its pairs that are in the right order."""
    counts = EdgeCounts(*histograms.edge_counts.T)
    under = np.arange(len(histograms.table)) + histograms.owners
    lowest = histograms.edge_offsets[histograms.owners]
    negatives_above, positives_above = (above[under + 1] + above[under] for above in (counts.fp, counts.tp))
    return 1 - ratio(negatives_above, 2 * counts.fp[lowest]), ratio(positives_above, 2 * counts.tp[lowest])


def running(weights: Floats) -> Floats:
    """0, and the total after each weight."""
    return np.concatenate([[0.0], weights.cumsum()])


class Ranking:
    """One histogram's buckets from the highest score down. Edge k lies under the first k of them.

    Only the order of rows inside a `mixed` bucket, one of several scores, is unknown.
    """

    def __init__(self, histogram: Histograms, rounded_rows: float) -> None:
        self.low, self.high, self.neg, self.pos = histogram.table[::-1].T
        self.counts = EdgeCounts(*histogram.edge_counts[::-1].T)
        self.tp = self.counts.tp
        self.fp = self.counts.fp
        self.positives = float(self.tp[-1])
        self.negatives = float(self.fp[-1])
        self.pairs = self.positives * self.negatives
        self.mixed = self.low != self.high
        self.exact = not self.mixed.any()
        self.slack = float(rounding_slack(len(self.low), rounded_rows))

    def partial_auc(self, max_fpr: float) -> Estimate:
        """The area left of `max_fpr`, rescaled so that chance gives 0.5 and a perfect model 1 (McClish)."""
        if not self.pairs:
            return UNKNOWN
        width = np.clip(max_fpr * self.negatives - self.fp[:-1], 0, self.neg)
        rise = self.pos * width / np.where(self.neg > 0, self.neg, 1) / 2
        heights = rise, np.where(self.mixed, 0, rise), np.where(self.mixed, self.pos, rise)
        areas = (float((width * (self.tp[:-1] + height)).sum()) / self.pairs for height in heights)
        chance = max_fpr**2 / 2
        return self.estimate(*((1 + (area - chance) / (max_fpr - chance)) / 2 for area in areas))

    def gaps(self, tp: Floats, fp: Floats) -> Floats:
        """TPR - FPR, times `pairs`: whole counts then compare without rounding."""
        return tp * self.negatives - fp * self.positives

    def estimate(self, value: float, low: float, high: float) -> Estimate:
        return estimate(value, low, high, 0 if self.exact else self.slack)
