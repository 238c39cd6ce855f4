"""The performance that unlabelled scores would have, if each score still meant what it meant in a reference.

An isotonic regression of the reference's labels gives each score a chance c of being positive. A new row then counts
as c positives and 1 - c negatives, ranked by its raw score. Histograms here are on the scale where higher is positive.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from streameval import kernel
from streameval.inputs import settings
from streameval.inputs.arrays import Floats, Integers
from streameval.inputs.errors import InputError, listed
from streameval.metrics.auc import Estimate, estimate, rank_sums, rounding_slack
from streameval.metrics.binary.scale import Scale
from streameval.metrics.confusion import Confusion, Counts
from streameval.results.record import Interval, Record
from streameval.state.arithmetic import ratio
from streameval.state.histogram import Histograms

ASSUMPTION = "assumes that a score still means what it meant in the reference"
RATES = ("accuracy", "recall", "precision", "specificity", "fpr", "npv", "f1", "balanced_accuracy", "neg_rate")


@dataclass(frozen=True, eq=False)
class EstimatedRates(Record, tag="threshold"):
    """The rates of `Confusion`, from the expected counts at one threshold."""

    threshold: float
    accuracy: float
    accuracy_bounds: Interval
    recall: float
    recall_bounds: Interval
    precision: float
    precision_bounds: Interval
    specificity: float
    specificity_bounds: Interval
    fpr: float
    fpr_bounds: Interval
    npv: float
    npv_bounds: Interval
    f1: float
    f1_bounds: Interval
    balanced_accuracy: float
    balanced_accuracy_bounds: Interval
    neg_rate: float
    neg_rate_bounds: Interval


@dataclass(frozen=True, eq=False)
class Estimated(Record):
    """It assumes that a score still means what it meant in the reference, and cannot see a change in that.

    The bounds hold what the same calibration would give on the current rows one by one. They say nothing of how far
    the estimate is from the truth. `confusion` has an entry for each declared threshold, ascending.
    """

    auc: float
    auc_bounds: Interval
    base_rate: float
    base_rate_bounds: Interval
    confusion: tuple[EstimatedRates, ...]

    def at(self, threshold: float) -> EstimatedRates:
        """The entry of a declared threshold."""
        entries = {entry.threshold: entry for entry in self.confusion}
        if settings.number(threshold, "threshold") not in entries:
            raise InputError(f"rates are estimated at the declared thresholds, [{listed(entries)}], not at {threshold}")
        return entries[threshold]


class Calibrations:
    """The isotonic regression of each of some histograms: level within each pool of buckets, and straight between."""

    def __init__(self, histograms: Histograms, scale: Scale) -> None:
        table, offsets = kernel.pool_violators(histograms.table, histograms.offsets)
        self.scale = scale
        self._pools = pools = Histograms(table.copy(), offsets)
        low, high, negatives, positives = pools.buckets
        chances = positives / (positives + negatives)
        under, over = pools.under_edges(chances), pools.over_edges(chances)
        # For each edge between pools, the line across it. Beyond the first and the last pool the line is level.
        self._starts, self._ends = pools.under_edges(high), pools.over_edges(low)
        self._first_chances, self._last_chances = np.fmin(under, over), np.fmax(under, over)

    def chances(self, which: Integers, current: Histograms, scores: Floats) -> Floats:
        """For a score of each current bucket. NaN where the reference is empty."""
        edges = self._pools.find_edges(self._pools.buckets.high, current, scores, which)
        start, end = self._starts[edges], self._ends[edges]
        first, last = self._first_chances[edges], self._last_chances[edges]
        # Halves cannot overflow. A line from minus infinity gives NaN, and has reached its end at any finite score.
        with np.errstate(all="ignore"):
            reached = np.fmin((scores / 2 - start / 2) / (end / 2 - start / 2), 1)
        chances: Floats = np.minimum(first + (last - first) * reached, last)
        return chances


def estimated(
    calibrations: Calibrations, which: Integers, current: Histograms, rounded_rows: Floats, thresholds: Sequence[float]
) -> Estimated:
    """Of each current histogram under ``calibrations[which]``, as one record of columns."""
    low, high, negatives, positives = current.buckets
    weights = negatives + positives
    least = calibrations.chances(which, current, low)
    most = least if (low == high).all() else calibrations.chances(which, current, high)
    chances = (least + most) / 2
    expected = Histograms(np.column_stack([low, high, weights * (1 - chances), weights * chances]), current.offsets)
    # The most by which the rows' places inside their buckets could move any expected count.
    doubt = current.reduce(np.add, weights * (most - least) / 2)
    slack = rounding_slack(current.sizes, rounded_rows)

    sums = rank_sums(expected)
    total = sums.positives + sums.negatives
    share, moved = ratio(sums.positives, total), ratio(doubt, total)
    base_rate = _within(share, share - moved, share + moved, slack)
    auc = _auc(sums.auc, sums.positives, sums.negatives, doubt, slack)
    entries = calibrations.scale.confusion(expected, thresholds, np.full(len(current), np.nan))
    confusion = tuple(_rates(entry, doubt, slack) for entry in entries)
    return Estimated(auc.value, auc.bounds, base_rate.value, base_rate.bounds, confusion)


def unknown_estimates(count: int, thresholds: Sequence[float]) -> Estimated:
    nothing: Any = np.full(count, np.nan)
    rates: Any = [nothing, (nothing, nothing)] * len(RATES)
    confusion = tuple(EstimatedRates(threshold, *rates) for threshold in thresholds)
    return Estimated(nothing, (nothing, nothing), nothing, (nothing, nothing), confusion)


def _auc(auc: Floats, positives: Floats, negatives: Floats, doubt: Floats, slack: Floats) -> Estimate:
    """Chances rise with the score, so AUC - 1/2 is the sum over pairs of rows of their chances' distance, over 2PN.

    Each row is in as many pairs as there are rows, so that sum moves by at most the doubt times their total.
    """
    lead = (auc - 0.5) * positives * negatives
    moved = doubt * (positives + negatives) / 2
    low = 0.5 + ratio(np.maximum(lead - moved, 0), (positives + doubt) * (negatives + doubt))
    high = 0.5 + ratio(lead + moved, np.maximum(positives - doubt, 0) * np.maximum(negatives - doubt, 0))
    return _within(auc, np.where(doubt > 0, low, auc), np.where(doubt > 0, high, auc), slack)


def _rates(entry: Confusion, doubt: Floats, slack: Floats) -> EstimatedRates:
    """Every rate but one is at its extremes when all four counts are at their best or at their worst."""
    sides = entry.bounds or (entry,)

    def least(name: str) -> Floats:
        counts: Floats = reduce(np.minimum, [getattr(side, name) for side in sides]) - doubt
        return counts.clip(0)

    def most(name: str) -> Floats:
        counts: Floats = reduce(np.maximum, [getattr(side, name) for side in sides]) + doubt
        return counts

    extremes = (
        Counts(tp=most("tp"), fp=least("fp"), fn=least("fn"), tn=most("tn")),
        Counts(tp=least("tp"), fp=most("fp"), fn=most("fn"), tn=least("tn")),
    )
    fields: dict[str, Any] = {}
    for name in RATES:
        # The share that is predicted negative does not depend on the chances.
        ends = [getattr(counts, name) for counts in (sides if name == "neg_rate" else extremes)]
        rate = _within(getattr(entry, name), reduce(np.minimum, ends), reduce(np.maximum, ends), slack)
        fields |= {name: rate.value, f"{name}_bounds": rate.bounds}
    return EstimatedRates(entry.threshold, **fields)


def _within(value: Floats, low: Floats, high: Floats, slack: Floats) -> Estimate:
    """A bound that had nothing to divide by leaves the whole range open."""
    low, high = np.fmax(low, 0), np.fmin(high, 1)
    is_undefined = np.isnan(value)
    low, high = np.where(is_undefined, np.nan, low), np.where(is_undefined, np.nan, high)
    return estimate(value, low, high, slack * (low < high))
