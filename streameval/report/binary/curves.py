"""What the binary plots draw, as arrays: the envelopes that certainly hold the curves, and histograms of scores."""

from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Floats
from streameval.metrics.auc import running
from streameval.metrics.binary.ranked_buckets import RankedBuckets
from streameval.state.histogram import Buckets

_GRID = (np.arange(1000) + 0.5) / 1000
# Beyond this, the width of a range of scores or its margins could overflow.
_LARGEST = 1e300


class Envelope(NamedTuple):
    x: Floats
    low: Floats
    high: Floats


def roc_envelope(ranking: RankedBuckets) -> Envelope:
    """In a bucket of several scores, the curve may take any rising path between the bucket's two edges."""
    fp = _GRID * ranking.negatives
    at = ranking.fp.searchsorted(fp) - 1
    tie, mixed = np.clip((fp - ranking.fp[at]) / ranking.neg[at], 0, 1), ranking.mixed[at]
    low, high = (ranking.tp[at] + ranking.pos[at] * np.where(mixed, taken, tie) for taken in (0, 1))
    return Envelope(_GRID, low / ranking.positives, high / ranking.positives)


def precision_envelope(ranking: RankedBuckets) -> Envelope:
    """At best a bucket's positives are one tie above its negatives; at worst they trail them one by one."""
    tp = _GRID * ranking.positives
    at = ranking.tp.searchsorted(tp) - 1
    mixed, after = ranking.mixed[at], ranking.tp[at + 1]
    fewest, lightest = np.where(mixed, tp, after), np.where(mixed, ranking.fp[at], ranking.fp[at + 1])
    return Envelope(_GRID, fewest / (fewest + ranking.fp[at + 1]), after / (after + lightest))


def given_scores(ranking: RankedBuckets) -> Buckets:
    """The buckets on the user's own scale, by rising score."""
    low, high, negatives, positives = buckets = ranking.histogram.buckets
    return buckets if ranking.scale.sign > 0 else Buckets(-high[::-1], -low[::-1], negatives[::-1], positives[::-1])


def score_range(buckets: Buckets) -> tuple[float, float]:
    """Of the finite scores, less the last 0.1% of each class at both ends if those would squeeze the rest."""
    finite = np.flatnonzero((buckets.low >= -_LARGEST) & (buckets.high <= _LARGEST))
    if not len(finite):
        return -1.0, 1.0
    lows, highs = buckets.low[finite], buckets.high[finite]
    totals = [np.cumsum(weights[finite]) for weights in (buckets.negatives, buckets.positives)]
    ends = np.array([total.searchsorted(total[-1] * np.array([0.001, 0.999])) for total in totals if total[-1]])
    low, high = float(lows[ends.min()]), float(highs[ends.max()])
    if high == low or high - low > (highs[-1] - lows[0]) / 2:
        low, high = float(lows[0]), float(highs[-1])
    size = max(abs(low), abs(high))
    # An axis cannot resolve a range that is lost in rounding.
    margin = 0.0 if high - low > max(size * 1e-12, 1e-280) else max(size / 100, 0.5)
    return low - margin, high + margin


def score_shares(buckets: Buckets, weights: Floats, edges: Floats) -> tuple[Floats, Floats, Floats]:
    """The share of `weights` in each bin, then the least and most it can be. The end bins take what lies beyond."""
    low, high = (np.clip(ends, edges[0], edges[-1]) for ends in (buckets.low, buckets.high))
    totals, cuts = running(weights) / weights.sum(), edges[1:-1]
    wholly, partly = high.searchsorted(cuts), low.searchsorted(cuts)
    at = np.minimum(wholly, len(low) - 1)
    through = np.divide(cuts - low[at], high[at] - low[at], out=np.zeros_like(cuts), where=partly > wholly)
    least, most = (np.concatenate([[0], totals[count], [1]]) for count in (wholly, partly))
    spread = least + (most - least) * np.concatenate([[0], through, [0]])
    return np.diff(spread), np.maximum(least[1:] - most[:-1], 0), most[1:] - least[:-1]
