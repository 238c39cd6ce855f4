"""The multiclass metrics, from sparse confusion matrices and a histogram for each class.

A matrix of numbers here has a row for each summary and a column for each class.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.inputs.errors import listed
from streameval.inputs.labels import Label, Labels
from streameval.metrics.auc import Estimate, crowded_ends, ranks_of
from streameval.metrics.averages import average, average_estimate, precision_to_average, wide_note
from streameval.metrics.confusion import Counts, covariances, matthews
from streameval.metrics.multiclass.classes import MAX_CLASSES, Classes
from streameval.metrics.multiclass.result import ClassMetrics, ClassResult, ConfusedPair
from streameval.results.intervals import wilson
from streameval.results.notes import Note
from streameval.results.record import PerResult
from streameval.state.arithmetic import ratio
from streameval.state.summaries import Summaries

_MOST_CONFUSED = 10
_COUNTS_AS_ZERO = "whose precision is undefined and counts as 0 in the averages"
_LEFT_OUT = "whose precision, f1 and iou are undefined and left out of the averages"


@dataclass(frozen=True, eq=False)
class _Matrices(PerResult):
    """The confusion matrices. One is filled out with its zeros only when its result is made."""

    summaries: Summaries
    classes: int
    # The places of each entry's two classes.
    actual: Integers
    predicted: Integers

    def each(self) -> list[tuple[tuple[float, ...], ...]]:
        return [self._dense(at) if self.classes <= MAX_CLASSES else () for at in range(len(self.summaries))]

    def _dense(self, at: int) -> tuple[tuple[float, ...], ...]:
        pairs = self.summaries.pairs
        entries = slice(*pairs.offsets[at : at + 2])
        matrix = np.zeros((self.classes, self.classes), np.float64 if self.summaries.weighted[at] else np.uint64)
        matrix[self.actual[entries], self.predicted[entries]] = pairs.weights[entries]
        return tuple(tuple(row.tolist()) for row in matrix)

    def class_counts(self) -> Counts[Floats]:
        """The counts of each class against the rest.

        Taking `tn` from the grand total would lose light classes beside a heavy one. The other classes are summed
        instead, which gives tn + fp by actual class and tn + fn by predicted class. Only the smaller of fp and fn is
        subtracted, so the rounding of `tn` is small beside both of these sums, which the formulas divide by.
        """
        pairs, shape = self.summaries.pairs, (len(self.summaries), self.classes)
        summary = np.repeat(np.arange(shape[0]), np.diff(pairs.offsets))

        def by_class(places: Integers, weights: Floats) -> Floats:
            totals = np.bincount(summary * self.classes + places, weights, shape[0] * shape[1])
            return totals.astype(np.float64).reshape(shape)

        is_right = self.actual == self.predicted
        tp = by_class(self.actual, pairs.weights * is_right)
        fp = by_class(self.predicted, pairs.weights * ~is_right)
        fn = by_class(self.actual, pairs.weights * ~is_right)
        tn = np.where(fp <= fn, _sum_of_others(tp + fn) - fp, _sum_of_others(tp + fp) - fn)
        return Counts(tp, fp, fn, np.maximum(tn, 0))


@dataclass(frozen=True, eq=False)
class _MostConfused(PerResult):
    matrices: _Matrices
    labels: list[Label]
    support: Floats

    def each(self) -> list[tuple[ConfusedPair, ...]]:
        return [tuple(self._largest(at)) for at in range(len(self.support))]

    def _largest(self, at: int) -> Iterator[ConfusedPair]:
        """Equals come in the order of their classes."""
        summaries = self.matrices.summaries
        actual, predicted, weights = self.matrices.actual, self.matrices.predicted, summaries.pairs.weights
        entries = np.arange(*summaries.pairs.offsets[at : at + 2])
        wrong = entries[actual[entries] != predicted[entries]]
        order = np.lexsort([predicted[wrong], actual[wrong], -weights[wrong]])
        for entry in wrong[order[:_MOST_CONFUSED]]:
            count = float(weights[entry]) if summaries.weighted[at] else int(weights[entry])
            share = float(count / self.support[at, actual[entry]])
            yield ConfusedPair(self.labels[actual[entry]], self.labels[predicted[entry]], count, share)


def _sum_of_others(weights: Floats) -> Floats:
    others = np.zeros_like(weights)
    others[:, 1:] += weights[:, :-1].cumsum(axis=1)
    others[:, :-1] += weights[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return others


def multiclass_fields(
    summaries: Summaries, classes: Classes, ignored: Labels, z: Floats, has_auc: bool
) -> tuple[dict[str, Any], list[Note]]:
    """The fields of `MulticlassResult` as columns, and its notes."""
    pairs, (weight, log_loss, brier) = summaries.pairs, summaries.sums
    matrices = _Matrices(summaries, len(classes.labels), *map(classes.places_of, pairs[:2]))
    counts = matrices.class_counts()
    support = counts.tp + counts.fn
    covariance, actual_spread, predicted_spread = (terms.sum(axis=1) for terms in covariances(counts))
    accuracy = ratio(counts.tp.sum(axis=1), support.sum(axis=1))
    mcc = matthews(covariance, actual_spread, predicted_spread)
    kappa = np.clip(ratio(covariance, (support * counts.predicted_negatives).sum(axis=1)), -1, 1)

    rates = counts.precision, counts.recall, counts.f1, counts.iou
    auc, average_precision, exact, crowding = _rankings(summaries, support.shape)
    columns = (matrix.T for matrix in (*rates, *auc, *average_precision, support))
    averaged_rates = precision_to_average(counts), *rates[1:]
    # An ignored class has no rows, and so no support, but it may be predicted.
    is_counted = np.ones(len(classes.labels), np.bool_)
    is_counted[[classes.places[label] for label in ignored if label in classes.places]] = False
    macro = _averaged(averaged_rates, [auc, average_precision], np.ones_like(support) * is_counted)
    hits = summaries.ranks.cumsum(axis=1)
    fields = {
        "accuracy": accuracy,
        "accuracy_ci": wilson(accuracy, support.sum(axis=1), z),
        "balanced_accuracy": macro.recall,
        "mcc": mcc,
        "kappa": kappa,
        "log_loss": log_loss / weight,
        "brier": brier / weight,
        "top_k_accuracy": dict(enumerate(ratio(hits, hits[:, -1:]).T, 1)),
        "exact": exact,
        "macro": macro,
        "weighted": _averaged(averaged_rates, [auc, average_precision], support),
        "classes": tuple(map(_class_result, classes.labels, *columns)),
        "confusion": matrices,
        "most_confused": _MostConfused(matrices, classes.labels, support),
    }
    has_scores = ~np.isnan(weight.signs())
    notes = _notes(classes.labels, is_counted, counts, np.isnan(mcc), np.isnan(kappa), has_scores, has_auc)
    return fields, [*notes, wide_note(classes.labels, auc, crowding)]


def _rankings(summaries: Summaries, shape: tuple[int, ...]) -> tuple[Estimate, Estimate, Mask, Floats]:
    """Each class's AUC and average precision against the rest.

    Then whether all of a summary's are exact, and the ends of the bucket that widens its widest bounds most.
    """
    if not len(summaries.histograms):
        unknown = Estimate(*[np.full(shape, np.nan)] * 3)
        return unknown, unknown, np.ones(shape[0], np.bool_), np.full((shape[0], 2), np.nan)
    ranks = ranks_of(summaries.histograms, np.repeat(summaries.rounded_rows, shape[1]))
    auc, precision = (Estimate(*(part.reshape(shape) for part in x)) for x in (ranks.auc, ranks.average_precision))
    return (
        auc,
        precision,
        np.asarray(ranks.exact.reshape(shape).all(axis=1)),
        crowded_ends(summaries.histograms, ranks, shape[1]),
    )


def _class_result(label: Label, *columns: Any) -> ClassResult:
    precision, recall, f1, iou, auc, auc_low, auc_high, average, average_low, average_high, support = columns
    return ClassResult(
        precision, recall, f1, iou, auc, (auc_low, auc_high), average, (average_low, average_high), label, support
    )


def _averaged(rates: tuple[Floats, ...], estimates: list[Estimate], weights: Floats) -> ClassMetrics:
    """Each over the classes for which it is defined."""
    fields = [average(rate, weights) for rate in rates]
    for estimate in estimates:
        mean = average_estimate(estimate, weights)
        fields += [mean.value, mean.bounds]
    return ClassMetrics(*fields)


def _notes(
    labels: list[Label],
    is_counted: Mask,
    counts: Counts[Floats],
    lacks_mcc: Mask,
    lacks_kappa: Mask,
    has_scores: Mask,
    has_auc: bool,
) -> Iterator[Note]:
    absent, unpredicted = counts.tp + counts.fn == 0, counts.predicted_positives == 0
    unseen, missed, unused = absent & is_counted, unpredicted & ~absent, unpredicted & absent & is_counted
    yield Note(unseen.any(axis=1), partial(_absent, labels), (unseen, has_scores & has_auc))
    yield Note(missed.any(axis=1), partial(_unpredicted, _COUNTS_AS_ZERO, labels), (missed,))
    yield Note(unused.any(axis=1), partial(_unpredicted, _LEFT_OUT, labels), (unused,))
    yield Note(
        np.full_like(has_scores, not is_counted.all()),
        f"The ignored class {listed(compress(labels, ~is_counted), 10)} is left out of every average.",
    )
    yield Note(lacks_mcc, _constant, (lacks_kappa, has_scores & has_auc & (absent.sum(axis=1) == len(labels) - 1)))
    ranked = "auc, average_precision, " if has_auc else ""
    yield Note(~has_scores, f"{ranked}log_loss, brier and top_k_accuracy need probabilities for every row.")
    yield Note(
        np.full_like(has_scores, not has_auc), "auc and average_precision are undefined with auc=False (--no-auc)."
    )
    yield Note(
        np.full_like(has_scores, len(labels) > MAX_CLASSES),
        f"confusion is left empty beyond {MAX_CLASSES:,} classes; most_confused has its largest errors.",
    )


def _absent(labels: list[Label], where: list[bool], has_scores: bool) -> str:
    metrics = "recall, auc and average_precision are" if has_scores else "recall is"
    named = listed(compress(labels, where), 10)
    return f"No row has the class {named}, whose {metrics} undefined and left out of the averages."


def _unpredicted(outcome: str, labels: list[Label], where: list[bool]) -> str:
    return f"No row is predicted as {listed(compress(labels, where), 10)}, {outcome}."


def _constant(lacks_kappa: bool, lacks_auc: bool) -> str:
    undefined = "mcc and kappa are" if lacks_kappa else "mcc is"
    also = " So is auc." if lacks_auc else ""
    return f"The actual or the predicted class is the same in every row, so {undefined} undefined.{also}"
