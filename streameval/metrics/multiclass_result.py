"""What a multiclass accumulator reports, from its confusion matrix and a ranking for each class."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.errors import listed
from streameval.core.labels import Label
from streameval.core.result import Interval, Record, Result
from streameval.metrics.binary_notes import WIDE
from streameval.metrics.confusion import Counts, matthews, ratio
from streameval.metrics.ranking import Estimate


@dataclass(frozen=True, eq=False)
class ClassMetrics(Record):
    """Of one class against the rest, or an average over the classes for which each is defined."""

    precision: float
    recall: float
    f1: float
    auc: float
    auc_bounds: Interval
    average_precision: float
    average_precision_bounds: Interval


@dataclass(frozen=True, eq=False)
class ClassResult(ClassMetrics):
    """`support` is the weight of the rows that have this label."""

    label: Label
    support: float
    _tag = "label"

    @classmethod
    def _names(cls) -> list[str]:
        return ["label", "support", *ClassMetrics._names()]


@dataclass(frozen=True, eq=False)
class MulticlassResult(Result):
    """`confusion[i][j]` counts the rows of class `classes[i]` that were predicted as `classes[j]`; classes are sorted.

    `log_loss`, `brier`, `top_k_accuracy` (by k) and each `auc` and `average_precision` need probabilities.
    """

    n: int
    skipped: int
    accuracy: float
    accuracy_ci: Interval
    balanced_accuracy: float
    mcc: float
    kappa: float
    log_loss: float
    brier: float
    top_k_accuracy: Mapping[int, float]
    exact: bool
    macro: ClassMetrics
    weighted: ClassMetrics
    classes: tuple[ClassResult, ...]
    confusion: tuple[tuple[float, ...], ...]
    confidence: float
    notes: tuple[str, ...]


class Agreement(NamedTuple):
    accuracy: float
    mcc: float
    kappa: float


def agreement(matrix: Floats) -> Agreement:
    actual, predicted = matrix.sum(axis=1), matrix.sum(axis=0)
    total, correct = float(actual.sum()), float(matrix.trace())

    def unlike(first: Floats, second: Floats) -> float:
        """The weight of the pairs, one from each, whose classes differ."""
        return float((first * (second.sum() - second)).sum())

    covariance = correct * total - float((actual * predicted).sum())
    mcc = matthews(covariance, unlike(actual, actual), unlike(predicted, predicted))
    return Agreement(min(ratio(correct, total), 1.0), mcc, ratio(covariance, unlike(actual, predicted)))


def class_metrics(matrix: Floats, aucs: Sequence[Estimate], precisions: Sequence[Estimate]) -> Floats:
    """A row for each class, which `unpacked` names."""
    tp, errors = matrix.diagonal(), matrix - np.diag(matrix.diagonal())
    counts = Counts(tp, errors.sum(axis=0), errors.sum(axis=1), np.zeros_like(tp))
    rankings = np.reshape(aucs, (-1, 3)), np.reshape(precisions, (-1, 3))
    return np.column_stack([counts.precision, counts.recall, counts.f1, *rankings])


def unpacked(row: Floats) -> tuple[float, float, float, float, Interval, float, Interval]:
    precision, recall, f1, auc, auc_low, auc_high, average, average_low, average_high = row.tolist()
    return precision, recall, f1, auc, (auc_low, auc_high), average, (average_low, average_high)


def averaged(table: Floats, weights: Floats) -> ClassMetrics:
    counted = np.where(np.isnan(table), 0, weights[:, None])
    return ClassMetrics(*unpacked(ratio((np.nan_to_num(table) * counted).sum(axis=0), counted.sum(axis=0))))


def class_notes(classes: Sequence[ClassResult], scores: Agreement, has_scores: bool) -> Iterator[str]:
    if absent := [entry.label for entry in classes if not entry.support]:
        metrics = "recall, auc and average_precision are" if has_scores else "recall is"
        yield f"No row has the class {listed(absent, 10)}, whose {metrics} undefined and left out of the averages."
    if unpredicted := [entry.label for entry in classes if math.isnan(entry.precision)]:
        yield (
            f"No row is predicted as {listed(unpredicted, 10)}, whose precision (and f1, if no row has it either) "
            "is undefined and left out of the averages."
        )
    if math.isnan(scores.mcc):
        also = " So is auc." if has_scores and len(absent) == len(classes) - 1 else ""
        undefined = "mcc and kappa are" if math.isnan(scores.kappa) else "mcc is"
        yield f"The actual or the predicted class is the same in every row, so {undefined} undefined.{also}"
    if not has_scores:
        yield "auc, average_precision, log_loss, brier and top_k_accuracy need probabilities for every row."
    if wide := [entry.label for entry in classes if entry.auc_bounds[1] - entry.auc_bounds[0] > WIDE]:
        yield (
            f"The AUC bounds of {listed(wide, 10)} are more than {WIDE} apart, because many scores share a bucket; "
            "raise max_buckets (--max-buckets) to narrow them."
        )
