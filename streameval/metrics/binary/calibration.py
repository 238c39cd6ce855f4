"""Whether predicted probabilities come true as often as they say."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from streameval import kernel
from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.metrics.auc import estimate
from streameval.metrics.binary.ranked_buckets import RankedBuckets
from streameval.metrics.binary.scale import Scale
from streameval.results.estimate import Estimates, Interval
from streameval.results.record import Record
from streameval.results.table import arrow_table
from streameval.state.histogram import Buckets, Histograms

_TEN_BINS = np.linspace(0, 1, 11)
# Rounding to these turns the edge 0.30000000000000004 into the score 0.3.
_EDGE_DIGITS = 12


@dataclass(frozen=True, eq=False)
class Calibration(Record):
    """For each bin that holds rows: the observed rate, the mean prediction, and the rows' weight.

    A bin includes its upper edge, as in scikit-learn. The bounds, of shape (bins, 2), cover wherever in their
    buckets the scores lie. Bins of equal count end at bucket edges, and the bounds are those of these bins.
    A bucket that spans several bins counts in that of its lowest or its highest score.
    With scores that are not probabilities there are no bins, and `ece` is NaN.
    """

    prob_true: Floats
    prob_pred: Floats
    weight: Floats
    prob_true_bounds: Floats
    prob_pred_bounds: Floats
    ece: float
    ece_bounds: Interval

    def to_table(self) -> pa.Table:
        """A row for each bin."""
        columns = {"prob_true": self.prob_true, "prob_pred": self.prob_pred, "weight": self.weight}
        for name, bounds in ("prob_true", self.prob_true_bounds), ("prob_pred", self.prob_pred_bounds):
            columns |= {f"{name}_bounds_low": bounds[:, 0], f"{name}_bounds_high": bounds[:, 1]}
        return arrow_table(columns)


def expected_calibration_error(
    histograms: Histograms, scale: Scale, are_probabilities: Mask, slack: Floats, edges: Floats = _TEN_BINS
) -> Estimates:
    """As columns, with a row for each histogram."""
    errors = kernel.calibration_errors(*_in_bins(histograms, scale, edges))
    ece, doubt = np.where(are_probabilities, errors.T, np.nan)
    return estimate(ece, ece - doubt, ece + doubt, slack)


def no_calibration() -> Calibration:
    none, no_pairs = np.empty(0), np.empty((0, 2))
    return Calibration(none, none, none, no_pairs, no_pairs, math.nan, (math.nan, math.nan))


def calibration(ranking: RankedBuckets, bins: int, by_count: bool, counts_rows: bool) -> Calibration:
    """Of probabilities or logits. `counts_rows` says whether the weights do."""
    histogram, scale = ranking.histogram, ranking.scale
    pos, neg, weights = histogram.buckets.positives, histogram.buckets.negatives, histogram.buckets.weights
    edges = np.linspace(0, 1, bins + 1)
    if by_count:
        edges = _equal_count_edges(weights, _probabilities(histogram, scale, edges)[2], bins, counts_rows)
    low, typical, high = _probabilities(histogram, scale, edges)
    at_tie = _probabilities(histogram.tied, scale, edges)[0]
    first, home, last, tie_bin = (edges[1:-1].searchsorted(values) for values in (low, typical, high, at_tie))
    # The rows that are certainly in the bin that they are counted in.
    inside, tied = first == last, histogram.tied.buckets
    sure_pos, sure_neg = np.where(inside, [pos, neg], np.where(tie_bin == home, [tied.positives, tied.negatives], 0))
    slack = 0 if ranking.exact else ranking.slack
    ece = expected_calibration_error(histogram, scale, np.array([True]), np.array([slack]), edges)

    def per_bin(values: Floats) -> Floats:
        return np.bincount(home, values, bins).astype(np.float64)

    weight, hits, predicted = per_bin(weights), per_bin(pos), per_bin(weights * typical)
    sure, sure_hits = per_bin(sure_pos + sure_neg), per_bin(sure_pos)
    stray_pos, stray_neg = (
        _touching(first[~inside], last[~inside], part[~inside], bins) for part in (pos - sure_pos, neg - sure_neg)
    )
    strays, kept = stray_pos + stray_neg, weight > 0

    def bounds(lowest: tuple[Floats, Floats], highest: tuple[Floats, Floats]) -> Floats:
        ends = [
            np.divide(*pair, out=np.full(bins, end), where=pair[1] > 0) for end, pair in ((0.0, lowest), (1.0, highest))
        ]
        widened: Floats = np.column_stack(ends)[kept] + [-slack, slack]
        return np.clip(widened, 0, 1)

    return Calibration(
        prob_true=hits[kept] / weight[kept],
        prob_pred=predicted[kept] / weight[kept],
        weight=weight[kept],
        prob_true_bounds=bounds((sure_hits, sure + stray_neg), (sure_hits + stray_pos, sure + stray_pos)),
        prob_pred_bounds=bounds(
            (per_bin((sure_pos + sure_neg) * low) + strays * edges[:-1], sure + strays),
            (per_bin((sure_pos + sure_neg) * high) + strays * edges[1:], sure + strays),
        ),
        ece=ece.value.item(),
        ece_bounds=(ece.low.item(), ece.high.item()),
    )


def _probabilities(histogram: Histograms, scale: Scale, edges: Floats) -> Floats:
    """Three rows: each bucket's lowest probability, the one at which its rows are counted, and its highest."""
    return kernel.bucket_probabilities(*_in_bins(histogram, scale, edges)).T


def _in_bins(
    histograms: Histograms, scale: Scale, edges: Floats
) -> tuple[Floats, Integers, Floats, Integers, Floats, bool, float]:
    """The kernel's arguments. A crowded bucket that spans one edge is counted where a fallback score would lie."""
    inner = edges[1:-1]

    def bin_of(scores: Floats) -> Integers:
        return inner.searchsorted(scores + scale.shift)

    places = np.flatnonzero(histograms.is_crowded & (not scale.logits))
    places = places[np.diff(bin_of(histograms.table[places, :2]))[:, 0] == 1]
    crowds = np.empty((len(places), 4))
    if len(places):
        buckets, tied = (Buckets(*each.table[places].T) for each in (histograms, histograms.tied))
        edge = np.round(inner[bin_of(buckets.low)] - scale.shift, _EDGE_DIGITS)
        likely = buckets.likely_scores(edge).clip(buckets.low, buckets.high)
        is_there = bin_of(tied.low) == bin_of(likely)
        crowds = np.column_stack([likely, likely, tied.negatives * is_there, tied.positives * is_there])
    return (
        histograms.table,
        histograms.offsets,
        crowds,
        places.searchsorted(histograms.offsets),
        inner,
        scale.logits,
        scale.shift,
    )


def _equal_count_edges(weights: Floats, high: Floats, bins: int, counts_rows: bool) -> Floats:
    totals = np.cumsum(weights)
    # Where weights count rows, the cuts fall as NumPy's percentiles do.
    span = max(totals[-1] - 1, 0) if counts_rows else totals[-1]
    at = totals.searchsorted(span * np.arange(1, bins) / bins, "right" if counts_rows else "left")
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
