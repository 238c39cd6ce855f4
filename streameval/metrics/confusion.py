"""The four counts at a threshold, and every rate that follows from them."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias, Unpack

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.results.about import MAX_LISTED_THRESHOLDS
from streameval.results.aggregates import Aggregates, Part
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimate, Estimates, Interval, Intervals, exactly
from streameval.results.intervals import wilson
from streameval.results.members import Detail, Metrics
from streameval.results.metric import CORRELATION, SHARE, Better, Ends, Metric, Traits, Unit, flag, interval
from streameval.state.histogram import Counts


def _share(part: Floats, rest: Floats) -> Floats:
    return ratio(part, part + rest)


def covariances(counts: Counts) -> tuple[Floats, Floats, Floats]:
    """The covariance of actual and predicted class, then the variance of each, all times the total weight squared.

    Neither product in the covariance exceeds the geometric mean of the variances, so their difference is good to
    the last digits of a correlation.
    """
    actual_spread = counts.positives * counts.negatives
    predicted_spread = counts.predicted_positives * counts.predicted_negatives
    return counts.tp * counts.tn - counts.fp * counts.fn, actual_spread, predicted_spread


def matthews(agreement: Floats, actual_spread: Floats, predicted_spread: Floats) -> Floats:
    """The correlation of actual and predicted classes, from their covariance and variances on one scale."""
    return np.clip(ratio(agreement, np.sqrt(actual_spread * predicted_spread)), -1.0, 1.0)


def iou(counts: Counts) -> Floats:
    """Intersection over union, which is Jaccard's index."""
    return _share(counts.tp, counts.fp + counts.fn)


class Cut(NamedTuple):
    """Where a threshold cuts each of some histograms."""

    counts: Counts
    threshold: Floats
    is_exact: Mask
    # Unless all are exact: the cuts at the two bucket edges between which the threshold lies.
    ends: "tuple[Cut, Cut] | None" = None
    # With `ends`: their counts, less any tie between them whose side is known.
    extremes: tuple[Counts, ...] = ()

    def only_where(self, holds: Mask) -> "Cut":
        """Elsewhere every count is NaN."""

        def masked(counts: Counts) -> Counts:
            return Counts(*(np.where(holds, count, np.nan) for count in counts))

        ends = self.ends and (self.ends[0].only_where(holds), self.ends[1].only_where(holds))
        return self._replace(counts=masked(self.counts), ends=ends, extremes=tuple(map(masked, self.extremes)))

    def corners(self) -> list[Counts]:
        """The extremes that the true counts may take. Every rate is monotonic in each class's count."""
        extremes = self.extremes or [self.counts]
        return [one._replace(fp=other.fp, tn=other.tn) for one in extremes for other in extremes]


AtCut: TypeAlias = Part[Aggregates, Cut]


class Rate:
    """The formula of a metric at a threshold. `of` gives it for any counts."""

    def __init__(self, of: Callable[[Counts], Floats], lowest: float = 0.0) -> None:
        self.of, self._lowest = of, lowest

    def __call__(self, part: AtCut) -> Estimates:
        value = self.of(part.place.counts)
        if part.place.ends is None:
            return exactly(value)
        values = list(map(self.of, part.place.corners()))
        low, high = _hull(values)
        # A rate that is undefined at only some corners may have any value.
        is_open = np.isnan(low) & ~np.isnan(values).all(axis=0)
        return Estimate(value, np.where(is_open, self._lowest, low), np.where(is_open, 1.0, high))


def _hull(values: Sequence[Floats]) -> Intervals:
    return reduce(np.minimum, values), reduce(np.maximum, values)


def _count(label: str, meaning: str, of: Callable[[Counts], Floats], better: Better = Better.HIGHER) -> Metric[float]:
    return Metric(label, meaning, Rate(of), unit=Unit.TOTAL, better=better, is_count=True, is_at_threshold=True)


def _rate(label: str, meaning: str, of: Callable[[Counts], Floats], **traits: Unpack[Traits]) -> Metric[float]:
    formula = Rate(of, traits.get("limits", SHARE)[0])
    return Metric[float](label, meaning, formula, limits=SHARE, is_share=True, is_at_threshold=True).but(**traits)


def rate_of(metric: Metric[float], counts: Counts) -> Floats:
    """A metric of `Confusion`, for any counts."""
    assert isinstance(metric.formula, Rate)
    return metric.formula.of(counts)


def _wilson(metric: Metric[float], trials: Callable[[Counts], Floats]) -> Ends[Interval]:
    """Wilson's interval, widened by the bounds if the counts are not exact."""

    def formula(part: AtCut) -> Intervals:
        if part.place.ends is None:
            return wilson(metric.of(part).value, trials(part.place.counts), part.z)
        corners = part.place.corners()
        return _hull([end for counts in corners for end in wilson(rate_of(metric, counts), trials(counts), part.z)])

    return interval(metric, formula)


def _ends(part: AtCut, row: int) -> "tuple[Confusion, Confusion] | None":
    if part.place.ends is None or part.place.is_exact[row]:
        return None
    first, second = (Confusion(Part(part.parent, end, is_declared=False), row) for end in part.place.ends)
    return first, second


def threshold_of(part: AtCut, row: int) -> float:
    return float(part.place.threshold[row])


class Confusion(Metrics):
    """Counts and rates at one threshold. A rate with nothing to divide by is NaN.

    If the threshold falls inside a bucket of several scores, `exact` is false, `bounds` holds the entries
    at that bucket's lower and upper edge, and the counts are those of the nearer one.
    """

    threshold = Detail(threshold_of)
    exact = flag(lambda part: part.place.is_exact)

    tp = _count("Caught", "The positives that are predicted positive.", lambda c: c.tp)
    fp = _count("False alarms", "The negatives that are predicted positive.", lambda c: c.fp, Better.LOWER)
    fn = _count("Missed", "The positives that are predicted negative.", lambda c: c.fn, Better.LOWER)
    tn = _count("Rightly cleared", "The negatives that are predicted negative.", lambda c: c.tn)
    predicted_positives = _count("Alarms", "The rows that are predicted positive.", lambda c: c.predicted_positives)
    predicted_negatives = _count("Cleared", "The rows that are predicted negative.", lambda c: c.predicted_negatives)

    accuracy = _rate(
        "Accuracy", "The share of rows that are predicted right.", lambda c: _share(c.tp + c.tn, c.fp + c.fn)
    )
    error_rate = _rate(
        "Error rate",
        "The share of rows that are predicted wrong.",
        lambda c: _share(c.fp + c.fn, c.tp + c.tn),
        better=Better.LOWER,
    )
    recall = _rate("Recall", "The share of positives that are caught.", lambda c: _share(c.tp, c.fn))
    sensitivity = recall.but("Sensitivity")
    specificity = _rate("Specificity", "The share of negatives that are cleared.", lambda c: _share(c.tn, c.fp))
    fpr = _rate(
        "False alarm rate",
        "The share of negatives that raise a false alarm.",
        lambda c: _share(c.fp, c.tn),
        better=Better.LOWER,
    )
    precision = _rate(
        "Precision", "The share of alarms that are right.", lambda c: _share(c.tp, c.fp), defined_with="recall"
    )
    npv = _rate(
        "Cleared rightly",
        "The share of cleared rows that are negative.",
        lambda c: _share(c.tn, c.fn),
        defined_with="specificity",
    )
    neg_rate = _rate(
        "Share cleared",
        "The share of all rows that are predicted negative.",
        lambda c: _share(c.predicted_negatives, c.predicted_positives),
        is_merit=False,
    )
    false_omission_rate = _rate(
        "Cleared wrongly",
        "The share of cleared rows that are positive.",
        lambda c: _share(c.fn, c.tn),
        better=Better.LOWER,
        defined_with="specificity",
    )
    f1 = _rate(
        "F1",
        "Precision and recall in one number, which is high only if both are; 1 is perfect.",
        lambda c: _share(2 * c.tp, c.fp + c.fn),
        is_share=False,
    )
    mcc = _rate(
        "MCC",
        "How well predictions and outcomes agree; 0 is chance and 1 is perfect.",
        lambda c: matthews(*covariances(c)),
        is_share=False,
        limits=CORRELATION,
        defined_with="balanced_accuracy",
    )
    balanced_accuracy = _rate(
        "Balanced accuracy",
        "Accuracy as if positives and negatives were equally common.",
        lambda c: (rate_of(Confusion.recall, c) + rate_of(Confusion.specificity, c)) / 2,
    )

    accuracy_ci = _wilson(accuracy, lambda c: c.total)
    error_rate_ci = _wilson(error_rate, lambda c: c.total)
    recall_ci = _wilson(recall, lambda c: c.positives)
    sensitivity_ci = _wilson(sensitivity, lambda c: c.positives)
    specificity_ci = _wilson(specificity, lambda c: c.negatives)
    fpr_ci = _wilson(fpr, lambda c: c.negatives)
    precision_ci = _wilson(precision, lambda c: c.predicted_positives)
    npv_ci = _wilson(npv, lambda c: c.predicted_negatives)
    neg_rate_ci = _wilson(neg_rate, lambda c: c.total)
    false_omission_rate_ci = _wilson(false_omission_rate, lambda c: c.predicted_negatives)

    bounds = Detail(_ends)


def listed_rates(thresholds: Sequence[float]) -> list[str]:
    """The rates that comparisons and exporters list at each threshold."""
    rates = "accuracy", "recall", "precision", "fpr", "neg_rate"
    return [f"{rate}@{threshold!r}" for threshold in thresholds[:MAX_LISTED_THRESHOLDS] for rate in rates]
