"""The four counts at a threshold, and every rate that follows from them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from streameval.inputs.arrays import Floats
from streameval.results.intervals import wilson
from streameval.results.readings import bounds_of
from streameval.results.record import Interval, Record
from streameval.state.arithmetic import chosen, larger, ratio, root, smaller

Count = TypeVar("Count", float, Floats)

_COUNTS = ("tp", "fp", "fn", "tn", "predicted_positives", "predicted_negatives")
_PROPORTIONS = (
    "accuracy",
    "error_rate",
    "recall",
    "sensitivity",
    "specificity",
    "fpr",
    "precision",
    "npv",
    "neg_rate",
    "false_omission_rate",
)
_NUMBERS = (*_COUNTS, *_PROPORTIONS, "f1", "mcc", "balanced_accuracy")
CONFUSION_NAMES = ("threshold", "exact", *_NUMBERS, *(f"{name}_ci" for name in _PROPORTIONS), "bounds")


@dataclass(frozen=True, eq=False)
class Counts(Generic[Count]):
    """Weighted counts: numbers for one threshold, or arrays for many. A rate with nothing to divide by is NaN."""

    tp: Count
    fp: Count
    fn: Count
    tn: Count

    @property
    def predicted_positives(self) -> Count:
        return self.tp + self.fp

    @property
    def predicted_negatives(self) -> Count:
        return self.tn + self.fn

    @property
    def accuracy(self) -> Count:
        return self._share(self.tp + self.tn, self.fp + self.fn)

    @property
    def error_rate(self) -> Count:
        return self._share(self.fp + self.fn, self.tp + self.tn)

    @cached_property
    def recall(self) -> Count:
        return self._share(self.tp, self.fn)

    @property
    def sensitivity(self) -> Count:
        return self.recall

    @property
    def specificity(self) -> Count:
        return self._share(self.tn, self.fp)

    @property
    def fpr(self) -> Count:
        return self._share(self.fp, self.tn)

    @property
    def precision(self) -> Count:
        return self._share(self.tp, self.fp)

    @property
    def npv(self) -> Count:
        return self._share(self.tn, self.fn)

    @property
    def false_omission_rate(self) -> Count:
        """The share of positives among the rows that are predicted negative: the bad rate among the approved."""
        return self._share(self.fn, self.tn)

    @property
    def f1(self) -> Count:
        return self._share(2 * self.tp, self.fp + self.fn)

    @property
    def iou(self) -> Count:
        """Intersection over union, which is Jaccard's index."""
        return self._share(self.tp, self.fp + self.fn)

    @property
    def balanced_accuracy(self) -> Count:
        return (self.recall + self.specificity) / 2

    @property
    def neg_rate(self) -> Count:
        """The share of all rows that are predicted negative."""
        return self._share(self.predicted_negatives, self.predicted_positives)

    def _share(self, part: Count, rest: Count) -> Count:
        share: Count = ratio(part, part + rest)
        return share


def covariances(counts: Counts[Count]) -> tuple[Count, Count, Count]:
    """The covariance of actual and predicted class, then the variance of each, all times the total weight squared.

    Neither product in the covariance exceeds the geometric mean of the variances, so their difference is good to
    the last digits of a correlation.
    """
    actual_spread = (counts.tp + counts.fn) * (counts.tn + counts.fp)
    predicted_spread = counts.predicted_positives * counts.predicted_negatives
    return counts.tp * counts.tn - counts.fp * counts.fn, actual_spread, predicted_spread


def matthews(agreement: Any, actual_spread: Any, predicted_spread: Any) -> Any:
    """The correlation of actual and predicted classes, from their covariance and variances on one scale."""
    return smaller(larger(ratio(agreement, root(actual_spread * predicted_spread)), -1.0), 1.0)


def _interval(rate: str, total: Callable[[Counts[float]], float]) -> Any:
    def wilson_interval(entry: "Confusion") -> Interval:
        if entry.bounds is None:
            return wilson(getattr(entry, rate), total(entry), entry.z)
        return _hull(
            [end for corner in _corners(entry) for end in wilson(getattr(corner, rate), total(corner), entry.z)]
        )

    wilson_interval.__doc__ = f"The Wilson interval of `{rate}`, widened by `bounds` if not exact."
    return cached_property(wilson_interval)


def _hull(values: list[Any]) -> Interval:
    return reduce(smaller, values), reduce(larger, values)


def _all_rows(counts: Counts[float]) -> float:
    return counts.predicted_positives + counts.predicted_negatives


@dataclass(frozen=True, eq=False)
class Confusion(Record, Counts[float], names=CONFUSION_NAMES, tag="threshold", counts=_COUNTS):
    """Counts and rates at one threshold.

    If the threshold falls inside a bucket of several scores, `exact` is false, `bounds` holds the entries
    at that bucket's lower and upper edge, and the counts are those of the nearer one.
    """

    threshold: float
    exact: bool
    bounds: "tuple[Confusion, Confusion] | None"
    # The critical value of the confidence intervals.
    z: float = field(repr=False)

    accuracy_ci: ClassVar[Interval] = _interval("accuracy", _all_rows)
    error_rate_ci: ClassVar[Interval] = _interval("error_rate", _all_rows)
    recall_ci: ClassVar[Interval] = _interval("recall", lambda counts: counts.tp + counts.fn)
    specificity_ci: ClassVar[Interval] = _interval("specificity", lambda counts: counts.tn + counts.fp)
    fpr_ci: ClassVar[Interval] = _interval("fpr", lambda counts: counts.tn + counts.fp)
    precision_ci: ClassVar[Interval] = _interval("precision", lambda counts: counts.predicted_positives)
    npv_ci: ClassVar[Interval] = _interval("npv", lambda counts: counts.predicted_negatives)
    neg_rate_ci: ClassVar[Interval] = _interval("neg_rate", _all_rows)
    false_omission_rate_ci: ClassVar[Interval] = _interval(
        "false_omission_rate", lambda counts: counts.predicted_negatives
    )

    @cached_property
    def sensitivity_ci(self) -> Interval:
        return self.recall_ci

    @property
    def mcc(self) -> float:
        correlation: float = matthews(*covariances(self))
        return correlation


def _corners(entry: Confusion) -> list[Confusion]:
    """The extremes that the true counts may take. Every rate is monotonic in each class's count."""
    ends = entry.bounds or (entry,)
    return [replace(a, fp=b.fp, tn=b.tn) for a in ends for b in ends]


@bounds_of.register
def _(entry: Confusion, name: str) -> Interval | None:
    if not entry.bounds or name not in _NUMBERS:
        return None
    values = [getattr(corner, name) for corner in _corners(entry)]
    low, high = _hull(values)
    # A rate that is undefined at only some corners may have any value.
    is_open = np.isnan(low) & ~np.isnan(values).all(axis=0)
    return chosen(is_open, -1.0 if name == "mcc" else 0.0, low), chosen(is_open, 1.0, high)


@dataclass(frozen=True, eq=False)
class BestThreshold(Confusion, names=(*CONFUSION_NAMES, "value", "value_bounds")):
    """The best bucket edge and its `value`: F1, recall - FPR, or the total cost.

    The best value of any threshold, also one inside a bucket, certainly lies in `value_bounds`.
    """

    value: float
    value_bounds: Interval
