"""What a multiclass accumulator reports."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from streameval.inputs.arrays import Floats, Integers
from streameval.inputs.errors import InputError, listed, quoted
from streameval.inputs.labels import Label, to_label
from streameval.metrics.averages import average, average_estimate, precision_to_average
from streameval.metrics.confusion import Confusion, iou, rate_of
from streameval.metrics.multiclass.aggregates import MulticlassAggregates
from streameval.metrics.multiclass.classes import MAX_CLASSES
from streameval.results.about import About
from streameval.results.aggregates import Aggregates, Part
from streameval.results.estimate import Estimates, exactly
from streameval.results.intervals import wilson
from streameval.results.members import Detail, EntryTuple, Metrics, Nested
from streameval.results.metric import (
    CORRELATION,
    NOT_NEGATIVE,
    SHARE,
    Better,
    Metric,
    Unit,
    bounds,
    flag,
    interval,
    metric,
)
from streameval.results.record import Record
from streameval.results.result import PlainResult
from streameval.state.histogram import Counts

_MOST_CONFUSED = 10

# Its place is that of one class, None for a class that has not come yet, or each class's weight in an average.
OfClasses: TypeAlias = Part[MulticlassAggregates, int | Floats | None]


def _rate(part: OfClasses, of: Callable[[Counts], Floats]) -> Floats:
    if part.place is None:
        return np.full(len(part), np.nan)
    rates = part.parent.once(of, of, part.parent.counts)
    return rates[:, part.place] if isinstance(part.place, int) else average(rates, part.place)


def _ranked(part: OfClasses, estimates: Estimates) -> Estimates:
    place = part.place
    if place is None:
        return exactly(np.full(len(part), np.nan))
    return estimates.mapped(lambda x: x[:, place]) if isinstance(place, int) else average_estimate(estimates, place)


def _support(counts: Counts) -> Floats:
    return counts.positives


_PRECISION, _RECALL, _F1 = (partial(rate_of, it) for it in (Confusion.precision, Confusion.recall, Confusion.f1))


class ClassMetrics(Metrics):
    """Of one class against the rest, or an average over the classes for which each is defined.

    In an average of precision, a class that has rows but is never predicted counts as 0.
    """

    @metric("Precision", limits=SHARE, is_share=True, defined_with="recall")
    @staticmethod
    def precision(part: OfClasses) -> Floats:
        """The share of the rows predicted as a class that belong to it."""
        return _rate(part, _PRECISION if isinstance(part.place, int) else precision_to_average)

    @metric("Recall", limits=SHARE, is_share=True)
    @staticmethod
    def recall(part: OfClasses) -> Floats:
        """The share of a class's rows that are predicted as that class."""
        return _rate(part, _RECALL)

    f1 = Metric[float]("F1", Confusion.f1.meaning, lambda part: _rate(part, _F1), limits=SHARE)

    @metric("IoU", limits=SHARE)
    @staticmethod
    def iou(part: OfClasses) -> Floats:
        """Of the rows that are predicted as a class or belong to it, the share that do both."""
        return _rate(part, iou)

    @metric("AUC", limits=SHARE)
    @staticmethod
    def auc(part: OfClasses) -> Estimates:
        """How often a row of the class is ranked above one of another; 0.5 is chance."""
        return _ranked(part, part.parent.ranks.auc)

    auc_bounds = bounds(auc)

    @metric("Average precision", limits=SHARE)
    @staticmethod
    def average_precision(part: OfClasses) -> Estimates:
        """A class's precision, averaged over thresholds; 1 is perfect."""
        return _ranked(part, part.parent.ranks.average_precision)

    average_precision_bounds = bounds(average_precision)


class ClassResult(ClassMetrics):
    """`support` is the weight of the rows that have this label."""

    first = "label", "support"

    label = Detail[Label](lambda part, row: part.parent.classes.labels[part.place])

    @metric("Actual rows", unit=Unit.TOTAL, better=Better.NEITHER, is_count=True)
    @staticmethod
    def support(part: OfClasses) -> Floats:
        """The rows that belong to the class."""
        return _rate(part, _support)


class _Classes(EntryTuple[ClassResult]):
    def choose(self, agg: MulticlassAggregates, stem: str, at: str | None) -> Aggregates | None:
        if at is None:
            return None
        places = agg.classes.places
        label = to_label(at, "a rule", places)
        if label is not None and label in places:
            return self.part(agg, label, places[label])
        if agg.settings["classes"]:
            raise InputError(f"{quoted(at)} is not one of the classes {listed(places, 10)}")
        # A class that is learned from the rows may not have come yet.
        return Part(agg, None, is_declared=False)


@dataclass(frozen=True, eq=False)
class ConfusedPair(Record):
    """`count` is the weight of the rows with these two classes, and `share` is its part of the actual class's."""

    actual: Label
    predicted: Label
    count: float
    share: float


def _entries(agg: MulticlassAggregates, row: int) -> tuple[Integers, Integers, Floats]:
    """One group's confusion matrix without its zeros: the places of the actual and predicted class, and the weight."""
    own = slice(*agg.summaries.pairs.offsets[row : row + 2])
    return agg.pair_places[0][own], agg.pair_places[1][own], agg.summaries.pairs.weights[own]


def _confusion(agg: MulticlassAggregates, row: int) -> tuple[tuple[float, ...], ...]:
    if (classes := len(agg.classes.labels)) > MAX_CLASSES:
        return ()
    actual, predicted, weights = _entries(agg, row)
    matrix = np.zeros((classes, classes), np.float64 if agg.is_weighted[row] else np.uint64)
    matrix[actual, predicted] = weights
    return tuple(tuple(counts.tolist()) for counts in matrix)


def _most_confused(agg: MulticlassAggregates, row: int) -> tuple[ConfusedPair, ...]:
    """Equals come in the order of their classes."""
    (actual, predicted, weights), labels = _entries(agg, row), agg.classes.labels
    support = agg.once(_support, _support, agg.counts)[row]
    wrong = np.flatnonzero(actual != predicted)
    largest = wrong[np.lexsort([predicted[wrong], actual[wrong], -weights[wrong]])[:_MOST_CONFUSED]]
    as_count = float if agg.is_weighted[row] else int
    return tuple(
        ConfusedPair(
            labels[actual[at]], labels[predicted[at]], as_count(weights[at]), float(weights[at] / support[actual[at]])
        )
        for at in largest
    )


def _equal_weights(agg: MulticlassAggregates) -> Floats:
    return np.ones((len(agg), 1)) * agg.is_counted


def _cutoffs(agg: MulticlassAggregates) -> range:
    return range(1, len(agg.settings["classes"] or ()) + 1)


class MulticlassResult(PlainResult):
    """`confusion[i][j]` counts the rows of class `classes[i]` that were predicted as `classes[j]`; classes are sorted.

    It is empty beyond 5,000 classes. `most_confused` has its ten largest entries off the diagonal, at any size.
    `log_loss`, `brier`, `top_k_accuracy` (by k) and each `auc` and `average_precision` need probabilities.
    """

    aggregates_class = MulticlassAggregates

    @metric("Accuracy", limits=SHARE, is_share=True)
    @staticmethod
    def accuracy(agg: MulticlassAggregates) -> Floats:
        """The share of rows that are predicted right."""
        return agg.accuracy

    accuracy_ci = interval(accuracy, lambda agg: wilson(agg.accuracy, agg.counts.positives.sum(axis=1), agg.z))

    @metric("Balanced accuracy", limits=SHARE, is_share=True)
    @staticmethod
    def balanced_accuracy(agg: MulticlassAggregates) -> Floats:
        """Accuracy as if every class were equally common."""
        return average(_RECALL(agg.counts), _equal_weights(agg))

    mcc = Metric[float](
        "MCC", Confusion.mcc.meaning, lambda agg: agg.agreement[0], limits=CORRELATION, defined_with="kappa"
    )

    @metric("Kappa", limits=CORRELATION)
    @staticmethod
    def kappa(agg: MulticlassAggregates) -> Floats:
        """Accuracy beyond what guessing would give; 0 is chance and 1 is perfect."""
        return agg.agreement[1]

    @metric("Log loss", better=Better.LOWER, limits=NOT_NEGATIVE, is_optional=True)
    @staticmethod
    def log_loss(agg: MulticlassAggregates) -> Floats:
        """A penalty on the probabilities that is heaviest for confident mistakes; 0 is perfect."""
        weight, log_loss, _ = agg.summaries.sums
        return log_loss / weight

    @metric("Brier score", better=Better.LOWER, limits=NOT_NEGATIVE, is_optional=True)
    @staticmethod
    def brier(agg: MulticlassAggregates) -> Floats:
        """The mean squared gap between the probability and the outcome; 0 is perfect."""
        weight, _, brier = agg.summaries.sums
        return brier / weight

    @metric("Top-{at} accuracy", limits=SHARE, is_share=True, is_optional=True).at_each(_cutoffs)
    @staticmethod
    def top_k_accuracy(agg: MulticlassAggregates, k: int) -> Floats:
        """The share of rows whose class is among the {at} most probable."""
        return agg.top_k_shares[:, k - 1]

    exact = flag(lambda agg: agg.ranks.exact)
    macro = Nested(ClassMetrics, _equal_weights)
    weighted = Nested(ClassMetrics, lambda agg: agg.counts.positives)
    classes = _Classes(ClassResult, lambda agg: agg.classes.places)
    confusion = Detail(_confusion)
    most_confused = Detail(_most_confused)

    def _about(self) -> About:
        settings = self.aggregates.settings
        auc = ["macro.auc"] if settings["auc"] else []
        top_k = [f"top_k_accuracy@{k}" for k in (2, 5) if k < len(settings["classes"] or ())]
        accuracies, losses = ["accuracy", "balanced_accuracy", "macro.f1"], [*auc, "log_loss", "brier"]
        return About(
            "Multiclass classification",
            figures=[*accuracies, "macro.iou", "mcc", "kappa", *losses, *top_k],
            headlines=["macro.f1", "accuracy", *auc, "log_loss"],
            exported=[*accuracies, "mcc", *losses],
            metrics={it.name: it for it in _MACRO_AVERAGES},
            tested_by="accuracy",
            summary="the model names the right class {accuracy} of the time{accuracy:ci}",
        )


_MACRO_AVERAGES = (
    ClassMetrics.f1.but(
        "Macro F1",
        name="macro.f1",
        meaning="Precision and recall in one number, with every class counting alike; 1 is perfect.",
    ),
    ClassMetrics.iou.but(
        "Mean IoU",
        name="macro.iou",
        meaning="The overlap of predicted and actual rows, with every class counting alike.",
    ),
    ClassMetrics.auc.but(
        "Macro AUC",
        name="macro.auc",
        meaning="How well each class is ranked above the rest, on average; 0.5 is chance.",
        is_optional=True,
    ),
)
