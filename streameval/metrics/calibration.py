"""Whether predicted probabilities come true as often as they say."""

import math
from dataclasses import dataclass

import numpy as np

from streameval.core.arrays import Floats, Integers
from streameval.core.result import UNDEFINED, Interval, Record
from streameval.metrics.thresholds import Scores


@dataclass(frozen=True, eq=False)
class Calibration(Record):
    """For each bin that holds rows: the observed rate, the mean prediction, and the rows' weight.

    A bin includes its upper edge, as in scikit-learn. The bounds, of shape (bins, 2), cover wherever in their
    buckets the scores lie. Bins of equal count end at bucket edges, and the bounds are those of these bins.
    With scores that are not probabilities there are no bins, and `ece` is NaN.
    """

    prob_true: Floats
    prob_pred: Floats
    weight: Floats
    prob_true_bounds: Floats
    prob_pred_bounds: Floats
    ece: float
    ece_bounds: Interval


def calibration(scores: Scores, bins: int, by_count: bool) -> Calibration:
    if not scores.proper or not scores.rows:
        return Calibration(
            np.empty(0), np.empty(0), np.empty(0), np.empty((0, 2)), np.empty((0, 2)), math.nan, UNDEFINED
        )
    buckets, ranking = scores.buckets, scores.ranking()
    low, high = _probabilities(scores, buckets.low), _probabilities(scores, buckets.high)
    pos, neg = buckets.positives, buckets.negatives
    weights, middle = pos + neg, (low + high) / 2
    edges = _equal_count_edges(weights, high, bins, scores) if by_count else np.linspace(0, 1, bins + 1)
    first, home, last = (edges[1:-1].searchsorted(values) for values in (low, middle, high))
    inside = first == last

    def per_bin(values: Floats) -> Floats:
        return np.bincount(home, values, bins).astype(np.float64)

    weight, hits, predicted = per_bin(weights), per_bin(pos), per_bin(weights * middle)
    ece = float(np.abs(hits - predicted).sum() / weight.sum())
    # A row may lie anywhere in its bucket, and one whose bucket spans an edge may belong to another bin.
    moved = (weights * (high - low)).sum() / 2 + 2 * (pos * (1 - low) + neg * high)[~inside].sum()
    doubt = float(moved / weight.sum())

    sure, sure_hits = per_bin(weights * inside), per_bin(pos * inside)
    stray_pos, stray_neg = (_touching(first[~inside], last[~inside], part[~inside], bins) for part in (pos, neg))
    strays, kept = stray_pos + stray_neg, weight > 0

    def bounds(lowest: tuple[Floats, Floats], highest: tuple[Floats, Floats]) -> Floats:
        ends = [
            np.divide(*pair, out=np.full(bins, end), where=pair[1] > 0) for end, pair in ((0.0, lowest), (1.0, highest))
        ]
        slack = 0 if ranking.exact else ranking.slack
        widened: Floats = np.column_stack(ends)[kept] + [-slack, slack]
        return np.clip(widened, 0, 1)

    return Calibration(
        prob_true=hits[kept] / weight[kept],
        prob_pred=predicted[kept] / weight[kept],
        weight=weight[kept],
        prob_true_bounds=bounds((sure_hits, sure + stray_neg), (sure_hits + stray_pos, sure + stray_pos)),
        prob_pred_bounds=bounds(
            (per_bin(weights * low * inside) + strays * edges[:-1], sure + strays),
            (per_bin(weights * high * inside) + strays * edges[1:], sure + strays),
        ),
        ece=ece,
        ece_bounds=ranking.estimate(ece, ece - doubt, ece + doubt).bounds,
    )


def _probabilities(scores: Scores, values: Floats) -> Floats:
    if scores.logits:
        with np.errstate(over="ignore"):
            sigmoids: Floats = 1 / (1 + np.exp(-values))
        return sigmoids
    return values if scores.sign > 0 else 1 + values


def _equal_count_edges(weights: Floats, high: Floats, bins: int, scores: Scores) -> Floats:
    totals = np.cumsum(weights)
    # Where weights count rows, the cuts fall as NumPy's percentiles do.
    span = totals[-1] if math.isnan(scores.z) else max(totals[-1] - 1, 0)
    at = totals.searchsorted(span * np.arange(1, bins) / bins, "left" if math.isnan(scores.z) else "right")
    return np.concatenate([[0], high[np.minimum(at, len(high) - 1)], [1]])


def _touching(first: Integers, last: Integers, weights: Floats, bins: int) -> Floats:
    """For each bin, the weight of the buckets that reach into it, each of which spans an edge.

    Nothing is subtracted, which would lose a light bucket beside a heavy one.
    """
    totals = (np.bincount(first, weights, bins) + np.bincount(last, weights, bins)).astype(np.float64)
    # Buckets do not overlap, so at most one passes right through a bin.
    every = np.arange(bins)
    before = first.searchsorted(every) - 1
    return totals + np.where(np.append(last, 0)[before] > every, np.append(weights, 0)[before], 0)
