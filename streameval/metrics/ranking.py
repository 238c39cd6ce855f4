"""AUC, average precision and KS from buckets, each with bounds that certainly hold the exact value."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.histogram import Buckets
from streameval.core.result import Interval
from streameval.metrics.intervals import variance_of_mean


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def bounds(self) -> Interval:
        return self.low, self.high


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


class Ranks(NamedTuple):
    """Everything that depends on the order of the rows."""

    exact: bool
    auc: Estimate
    average_precision: Estimate
    ks: Estimate
    auc_error: float


class Shares(NamedTuple):
    """One band's part in an exact ranking."""

    auc: float
    average_precision: float
    ks: float
    positive_spread: float
    negative_spread: float


def combined(bands: Sequence[Shares], positives: float, negatives: float, centre: float) -> Ranks:
    """`centre` is the value about which the bands took their spreads."""
    auc, average_precision, _, *spreads = (math.fsum(column) for column in zip(*bands, strict=True))
    values = min(auc, 1.0), min(average_precision, 1.0), max(band.ks for band in bands)
    error = delong_error([spread - (auc - centre) ** 2 for spread in spreads], positives, negatives)
    first, second, third = (Estimate(value, value, value) for value in values)
    return Ranks(True, first, second, third, error)


def delong_error(spreads: Sequence[float], positives: float, negatives: float) -> float:
    """The standard error of an AUC, or of a difference of two, from the spread of each class's placements."""
    return math.sqrt(variance_of_mean(spreads[0], positives) + variance_of_mean(spreads[1], negatives))


def running(weights: Floats, start: float = 0) -> Floats:
    """`start`, and the total after each weight."""
    totals = np.empty(len(weights) + 1)
    totals[0], totals[1:] = start, weights
    return np.add.accumulate(totals, out=totals)


class Ranking:
    """Buckets from the highest score down. Edge k lies under the first k of them.

    Only the order of rows inside a `mixed` bucket, one of several scores, is unknown.

    The buckets may be one band of a longer ranking, under rows that weigh `above` and in a whole that weighs
    `totals` (both as positives, negatives). AUC and average precision are then the band's share.
    """

    def __init__(
        self,
        buckets: Buckets,
        *,
        rounded_rows: int = 0,
        above: tuple[float, float] = (0, 0),
        totals: tuple[float, float] | None = None,
    ) -> None:
        self.low, self.high = buckets.low[::-1], buckets.high[::-1]
        self.pos, self.neg = buckets.positives[::-1], buckets.negatives[::-1]
        self.tp, self.fp = running(self.pos, above[0]), running(self.neg, above[1])
        self.positives, self.negatives = totals or (float(self.tp[-1]), float(self.fp[-1]))
        self.pairs = self.positives * self.negatives
        self.mixed = self.low != self.high
        self.exact = not np.count_nonzero(self.mixed)
        # Covers the rounding of the sums here, and of totals that were added up from `rounded_rows` weights.
        self.slack = (len(self.low) + rounded_rows + 64) * 2.0**-51

    def ranks(self) -> Ranks:
        auc = self.auc()
        error = delong_error(self.spreads(auc.value), self.positives, self.negatives)
        return Ranks(self.exact, auc, self.average_precision(), self.ks(), error)

    def shares(self, centre: float) -> Shares:
        return Shares(self.auc().value, self.average_precision().value, self.ks().value, *self.spreads(centre))

    @cached_property
    def placements(self) -> tuple[Floats, Floats]:
        """For a positive and a negative in each bucket: the share of its pairs that are in the right order."""
        negatives_above, positives_above = self.fp[:-1] + self.fp[1:], self.tp[:-1] + self.tp[1:]
        return 1 - negatives_above / (2 * self.negatives), positives_above / (2 * self.positives)

    def spreads(self, centre: float) -> tuple[float, float]:
        """Each class's mean squared distance of its placements from `centre`."""
        if not self.pairs:
            return math.nan, math.nan
        of_positives, of_negatives = self.placements
        return (
            float(np.add.reduce(self.pos * np.square(of_positives - centre))) / self.positives,
            float(np.add.reduce(self.neg * np.square(of_negatives - centre))) / self.negatives,
        )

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

    def auc(self) -> Estimate:
        if not self.pairs:
            return UNKNOWN
        value = float(np.add.reduce(self.neg * (self.tp[:-1] + self.tp[1:]))) / (2 * self.pairs)
        doubt = 0 if self.exact else float(self.unknown_pairs().sum()) / (2 * self.pairs)
        return self.estimate(value, value - doubt, value + doubt)

    def unknown_pairs(self) -> Floats:
        return np.where(self.mixed, self.pos * self.neg, 0.0)

    def average_precision(self) -> Estimate:
        if not self.positives:
            return UNKNOWN
        tp, fp = self.tp[1:], self.fp[1:]
        steps = self.pos * (tp / (tp + fp))
        value = float(np.add.reduce(steps)) / self.positives
        if self.exact:
            return self.estimate(value, value, value)
        # At best a bucket's positives are one tie above its negatives; at worst they trail them one by one.
        at = np.flatnonzero(self.mixed & (self.pos > 0))
        pos, tp, fp, steps = self.pos[at], tp[at], fp[at], steps[at]
        ahead = self.tp[at] + fp
        best = pos * (tp / (tp + self.fp[at]))
        worst = pos - fp * np.log1p(pos / np.where(ahead > 0, ahead, 1))
        loss, gain = float((steps - worst).sum()), float((best - steps).sum())
        return self.estimate(value, value - loss / self.positives, value + gain / self.positives)

    def ks(self) -> Estimate:
        if not self.pairs:
            return UNKNOWN
        gaps = self.gaps(self.tp, self.fp)
        value = float(np.maximum.reduce(np.abs(gaps))) / self.pairs
        if self.exact:
            return self.estimate(value, value, value)
        # Inside a bucket the gap is widest if one class comes first.
        rise = (gaps[:-1] + self.pos * self.negatives * self.mixed).max()
        fall = (gaps[:-1] - self.neg * self.positives * self.mixed).min()
        return self.estimate(value, value, max(value, float(max(rise, -fall)) / self.pairs))

    def gaps(self, tp: Floats, fp: Floats) -> Floats:
        """TPR - FPR, times `pairs`: whole counts then compare without rounding."""
        return tp * self.negatives - fp * self.positives

    def estimate(self, value: float, low: float, high: float) -> Estimate:
        """Of a metric that runs from 0 to 1."""
        value = min(value, 1.0)
        if self.exact:
            return Estimate(value, value, value)
        return Estimate(value, max(low - self.slack, 0.0), min(high + self.slack, 1.0))
