"""The four counts at a threshold, and every rate that follows from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.result import UNDEFINED, Interval, Record
from streameval.metrics.intervals import wilson

Count = TypeVar("Count", float, Floats)


def ratio(part: Any, whole: Any) -> Any:
    """For numbers or arrays; NaN where the whole is zero."""
    if isinstance(part, np.ndarray):
        with np.errstate(invalid="ignore"):
            return part / whole
    return part / whole if whole else math.nan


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

    @property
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
    def f1(self) -> Count:
        return self._share(2 * self.tp, self.fp + self.fn)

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


def matthews(agreement: float, actual_spread: float, predicted_spread: float) -> float:
    """The correlation of actual and predicted classes, from their covariance and variances on one scale."""
    correlation: float = ratio(agreement, math.sqrt(actual_spread * predicted_spread))
    return math.copysign(1, correlation) if abs(correlation) > 1 else correlation


def _interval(rate: str, total: Callable[[Counts[float]], float]) -> Any:
    def wilson_interval(entry: "Confusion") -> Interval:
        ends = [end for corner in entry._corners() for end in wilson(getattr(corner, rate), total(corner), entry._z)]
        return _hull(ends)

    return property(wilson_interval, doc=f"The Wilson interval of `{rate}`, widened by `bounds` if not exact.")


def _hull(values: list[float]) -> Interval:
    return UNDEFINED if any(map(math.isnan, values)) else (min(values), max(values))


def _all_rows(counts: Counts[float]) -> float:
    return counts.predicted_positives + counts.predicted_negatives


@dataclass(frozen=True, eq=False)
class Confusion(Counts[float], Record):
    """Counts and rates at one threshold.

    If the threshold falls inside a bucket of several scores, `exact` is false, `bounds` holds the entries
    at that bucket's lower and upper edge, and the counts are those of the nearer one.
    """

    threshold: float
    exact: bool
    bounds: "tuple[Confusion, Confusion] | None"
    _z: float = field(repr=False)
    _tag = "threshold"

    accuracy_ci: ClassVar[Interval] = _interval("accuracy", _all_rows)
    error_rate_ci: ClassVar[Interval] = _interval("error_rate", _all_rows)
    recall_ci: ClassVar[Interval] = _interval("recall", lambda counts: counts.tp + counts.fn)
    sensitivity_ci: ClassVar[Interval] = recall_ci
    specificity_ci: ClassVar[Interval] = _interval("specificity", lambda counts: counts.tn + counts.fp)
    fpr_ci: ClassVar[Interval] = _interval("fpr", lambda counts: counts.tn + counts.fp)
    precision_ci: ClassVar[Interval] = _interval("precision", lambda counts: counts.predicted_positives)
    npv_ci: ClassVar[Interval] = _interval("npv", lambda counts: counts.predicted_negatives)
    neg_rate_ci: ClassVar[Interval] = _interval("neg_rate", _all_rows)

    @property
    def mcc(self) -> float:
        actual_spread = (self.tp + self.fn) * (self.tn + self.fp)
        predicted_spread = self.predicted_positives * self.predicted_negatives
        return matthews(self.tp * self.tn - self.fp * self.fn, actual_spread, predicted_spread)

    def _corners(self) -> "list[Confusion]":
        """The extremes that the true counts may take. Every rate is monotonic in each class's count."""
        if self.bounds is None:
            return [self]
        return [replace(a, fp=b.fp, tn=b.tn) for a in self.bounds for b in self.bounds]

    def _range(self, name: str) -> Interval:
        return _hull([getattr(corner, name) for corner in self._corners()])

    @classmethod
    def _names(cls) -> list[str]:
        return _NAMES


@dataclass(frozen=True, eq=False)
class BestThreshold(Confusion):
    """The best bucket edge and its `value`: F1, recall - FPR, or the total cost.

    The best value of any threshold, also one inside a bucket, certainly lies in `value_bounds`.
    """

    value: float
    value_bounds: Interval

    @classmethod
    def _names(cls) -> list[str]:
        return [*_NAMES, "value", "value_bounds"]


_PROPORTIONS = ("accuracy", "error_rate", "recall", "sensitivity", "specificity", "fpr", "precision", "npv", "neg_rate")
_NAMES = [
    *("threshold", "exact", "tp", "fp", "fn", "tn", "predicted_positives", "predicted_negatives"),
    *_PROPORTIONS,
    *("f1", "mcc", "balanced_accuracy"),
    *(f"{name}_ci" for name in _PROPORTIONS),
    "bounds",
]
