"""AUC, average precision and KS from buckets, each with bounds that certainly hold the exact value."""

import math
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.histogram import Buckets
from streameval.core.result import Interval


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def bounds(self) -> Interval:
        return self.low, self.high


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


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
        self._slack = (len(self.low) + rounded_rows + 64) * 2.0**-51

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
        gaps = self.gaps()
        value = float(np.maximum.reduce(np.abs(gaps))) / self.pairs
        if self.exact:
            return self.estimate(value, value, value)
        # Inside a bucket the gap is widest if one class comes first.
        rise = (gaps[:-1] + self.pos * self.negatives * self.mixed).max()
        fall = (gaps[:-1] - self.neg * self.positives * self.mixed).min()
        return self.estimate(value, value, max(value, float(max(rise, -fall)) / self.pairs))

    def gaps(self) -> Floats:
        """TPR - FPR at each edge, times `pairs`: whole counts then compare without rounding."""
        return self.tp * self.negatives - self.fp * self.positives

    def estimate(self, value: float, low: float, high: float) -> Estimate:
        """Of a metric that runs from 0 to 1."""
        value = min(value, 1.0)
        if self.exact:
            return Estimate(value, value, value)
        return Estimate(value, max(low - self._slack, 0.0), min(high + self._slack, 1.0))
