"""The four counts at a threshold, and every rate that follows from them."""

import math
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.result import Record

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
    return float(np.clip(ratio(agreement, math.sqrt(actual_spread * predicted_spread)), -1, 1))


@dataclass(frozen=True, eq=False)
class Confusion(Counts[float], Record):
    """Counts and rates at one threshold.

    If the threshold falls inside a bucket of several scores, `exact` is false, `bounds` holds the entries
    at that bucket's lower and upper edge, and the counts are those of the nearer one.
    """

    threshold: float
    exact: bool = True
    bounds: "tuple[Confusion, Confusion] | None" = None

    @property
    def mcc(self) -> float:
        actual_spread = (self.tp + self.fn) * (self.tn + self.fp)
        predicted_spread = self.predicted_positives * self.predicted_negatives
        return matthews(self.tp * self.tn - self.fp * self.fn, actual_spread, predicted_spread)

    @classmethod
    def _names(cls) -> list[str]:
        return _NAMES


_NAMES = [
    *("threshold", "exact", "tp", "fp", "fn", "tn", "predicted_positives", "predicted_negatives"),
    *("accuracy", "error_rate", "recall", "sensitivity", "specificity", "fpr", "precision", "npv"),
    *("f1", "mcc", "balanced_accuracy", "neg_rate", "bounds"),
]
