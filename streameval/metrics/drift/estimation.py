"""The performance that unlabelled scores would have, if each score still meant what it meant in a reference.

An isotonic regression of the reference's labels gives each score a chance c of being positive. A new row then counts
as c positives and 1 - c negatives, ranked by its raw score. Histograms here are on the scale where higher is positive.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streameval import kernel
from streameval.inputs import settings
from streameval.inputs.arrays import Floats, Integers
from streameval.inputs.errors import InputError, listed
from streameval.metrics.auc import estimate, rank_sums, rounding_slack
from streameval.metrics.binary.result import BinaryResult
from streameval.metrics.binary.scale import Scale
from streameval.metrics.confusion import Confusion, Cut, rate_of, threshold_of
from streameval.results.aggregates import Aggregates, Part
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimates, exactly
from streameval.results.members import Detail, EntryTuple, Metrics
from streameval.results.metric import (
    Metric,
    bounds,
)
from streameval.state.histogram import Counts, Histograms

ASSUMPTION = "assumes that a score still means what it meant in the reference"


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


class Expected(NamedTuple):
    """What some histograms would hold if their rows had labels. All is NaN without a calibration."""

    auc: Estimates
    base_rate: Estimates
    cuts: dict[float, Cut]
    # The most by which the rows' places inside their buckets could move any count, and by which rounding could.
    doubt: Floats
    slack: Floats


def expected(
    calibrations: Calibrations, which: Integers, current: Histograms, rounded_rows: Floats, thresholds: Sequence[float]
) -> Expected:
    """Of each current histogram under ``calibrations[which]``."""
    low, high, negatives, positives = current.buckets
    weights = negatives + positives
    least = calibrations.chances(which, current, low)
    most = least if (low == high).all() else calibrations.chances(which, current, high)
    chances = (least + most) / 2
    labelled = Histograms(np.column_stack([low, high, weights * (1 - chances), weights * chances]), current.offsets)
    doubt = current.reduce(np.add, weights * (most - least) / 2)
    slack = rounding_slack(current.sizes, rounded_rows)

    sums = rank_sums(labelled)
    total = sums.positives + sums.negatives
    share, moved = ratio(sums.positives, total), ratio(doubt, total)
    base_rate = _within(share, share - moved, share + moved, slack)
    auc = _auc(sums.auc, sums.positives, sums.negatives, doubt, slack)
    cuts = dict(zip(thresholds, calibrations.scale.cuts(labelled, thresholds), strict=True))
    return Expected(auc, base_rate, cuts, doubt, slack)


def nothing_expected(count: int, thresholds: Sequence[float]) -> Expected:
    unknown = np.full(count, np.nan)
    cuts = {at: Cut(Counts(*[unknown] * 4), np.full(count, at), np.ones(count, np.bool_)) for at in thresholds}
    return Expected(exactly(unknown), exactly(unknown), cuts, unknown, unknown)


def _auc(auc: Floats, positives: Floats, negatives: Floats, doubt: Floats, slack: Floats) -> Estimates:
    """Chances rise with the score, so AUC - 1/2 is the sum over pairs of rows of their chances' distance, over 2PN.

    Each row is in as many pairs as there are rows, so that sum moves by at most the doubt times their total.
    """
    lead = (auc - 0.5) * positives * negatives
    moved = doubt * (positives + negatives) / 2
    low = 0.5 + ratio(np.maximum(lead - moved, 0), (positives + doubt) * (negatives + doubt))
    high = 0.5 + ratio(lead + moved, np.maximum(positives - doubt, 0) * np.maximum(negatives - doubt, 0))
    return _within(auc, np.where(doubt > 0, low, auc), np.where(doubt > 0, high, auc), slack)


def _estimated(model: Metric[float], formula: Callable[..., Estimates]) -> Metric[float]:
    label, meaning = f"{model.label}, estimated", f"{model.meaning} Estimated without labels."
    return Metric(label, meaning, formula, better=model.better, is_share=model.is_share, remark=ASSUMPTION)


def _estimated_rate(model: Metric[float]) -> Metric[float]:
    """Every rate but one is at its extremes when all four counts are at their best or at their worst."""

    def formula(part: Part[Part[Aggregates, Expected], Cut]) -> Estimates:
        cut, doubt, slack = part.place, part.parent.place.doubt, part.parent.place.slack
        sides = [side.counts for side in cut.ends or (cut,)]
        least, most = Counts(*(np.min(sides, axis=0) - doubt).clip(0)), Counts(*(np.max(sides, axis=0) + doubt))
        extremes = most._replace(fp=least.fp, fn=least.fn), least._replace(fp=most.fp, fn=most.fn)
        # The share that is predicted negative does not depend on the chances.
        ends = [rate_of(model, counts) for counts in (sides if model is Confusion.neg_rate else extremes)]
        return _within(rate_of(model, cut.counts), np.min(ends, axis=0), np.max(ends, axis=0), slack)

    return _estimated(model, formula)


class EstimatedRates(Metrics):
    """The rates of `Confusion`, from the expected counts at one threshold."""

    threshold = Detail(threshold_of)
    accuracy = _estimated_rate(Confusion.accuracy)
    accuracy_bounds = bounds(accuracy)
    recall = _estimated_rate(Confusion.recall)
    recall_bounds = bounds(recall)
    precision = _estimated_rate(Confusion.precision)
    precision_bounds = bounds(precision)
    specificity = _estimated_rate(Confusion.specificity)
    specificity_bounds = bounds(specificity)
    fpr = _estimated_rate(Confusion.fpr)
    fpr_bounds = bounds(fpr)
    npv = _estimated_rate(Confusion.npv)
    npv_bounds = bounds(npv)
    f1 = _estimated_rate(Confusion.f1)
    f1_bounds = bounds(f1)
    balanced_accuracy = _estimated_rate(Confusion.balanced_accuracy)
    balanced_accuracy_bounds = bounds(balanced_accuracy)
    neg_rate = _estimated_rate(Confusion.neg_rate)
    neg_rate_bounds = bounds(neg_rate)


class Estimated(Metrics):
    """It assumes that a score still means what it meant in the reference, and cannot see a change in that.

    The bounds hold what the same calibration would give on the current rows one by one. They say nothing of how far
    the estimate is from the truth. `confusion` has an entry for each declared threshold, ascending.
    """

    auc = _estimated(BinaryResult.auc, lambda part: part.place.auc)
    auc_bounds = bounds(auc)
    base_rate = _estimated(BinaryResult.base_rate, lambda part: part.place.base_rate)
    base_rate_bounds = bounds(base_rate)
    confusion = EntryTuple(EstimatedRates, lambda part: part.place.cuts)

    def at(self, threshold: float) -> EstimatedRates:
        """The entry of a declared threshold."""
        entries = {entry.threshold: entry for entry in self.confusion}
        if settings.number(threshold, "threshold") not in entries:
            raise InputError(f"rates are estimated at the declared thresholds, [{listed(entries)}], not at {threshold}")
        return entries[threshold]


def _within(value: Floats, low: Floats, high: Floats, slack: Floats) -> Estimates:
    """A bound that had nothing to divide by leaves the whole range open."""
    low, high = np.fmax(low, 0), np.fmin(high, 1)
    is_undefined = np.isnan(value)
    low, high = np.where(is_undefined, np.nan, low), np.where(is_undefined, np.nan, high)
    return estimate(value, low, high, slack * (low < high))
