"""What the metrics and the notes of a multiclass result share: sparse confusion matrices, and each class's ranks.

A matrix here has a row for each group and a column for each class.
"""

from collections.abc import Iterator
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.inputs.errors import listed
from streameval.inputs.labels import Label
from streameval.metrics.auc import Crowds, ranks_of
from streameval.metrics.averages import labels_note, wide_note
from streameval.metrics.confusion import covariances, matthews
from streameval.metrics.multiclass.classes import MAX_CLASSES, Classes, classes_of
from streameval.metrics.repeats import Repeats
from streameval.results.aggregates import Aggregates, cached
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimates, exactly
from streameval.results.notes import Note
from streameval.results.text import Text, Wording, metric_names, setting
from streameval.state.histogram import Counts

_MISSED = "No row is predicted as {}, whose `precision` is undefined and counts as 0 in the averages."
_UNUSED = "No row is predicted as {}, whose `precision`, `f1` and `iou` are undefined and left out of the averages."
_IGNORED = "The ignored class {} is left out of every average."
_NO_SCORES = "{}, `brier` and `top_k_accuracy` need probabilities for every row."
_NO_AUC = Text("`auc` and `average_precision` are undefined with {}.", setting("auc=False", "--no-auc"))
_NO_MATRIX = Text(
    "{} is left empty beyond {:,} classes; {} has its largest errors.",
    Wording("confusion", "the confusion matrix"),
    MAX_CLASSES,
    Wording("most_confused", "the table of the most confused pairs"),
)


class ClassRanks(NamedTuple):
    """Of each class against the rest."""

    auc: Estimates
    average_precision: Estimates
    # For each group: whether all of those are exact, and the bucket that widens its widest bounds most.
    exact: Mask
    crowds: Crowds


class MulticlassAggregates(Aggregates):
    """The kernel's sums are the weight, the log loss and the Brier score. All are undefined without probabilities."""

    @cached
    def classes(self) -> Classes:
        return classes_of(frozenset(self.settings["classes"] or self.groups.labels))

    @cached
    def pair_places(self) -> tuple[Integers, Integers]:
        """The places of the actual and the predicted class of each entry in the confusion matrices."""
        pairs = self.summaries.pairs
        return self.classes.places_of(pairs.actual_ids), self.classes.places_of(pairs.predicted_ids)

    @cached
    def counts(self) -> Counts:
        """The counts of each class against the rest.

        Taking `tn` from the grand total would lose light classes beside a heavy one. The other classes are summed
        instead, which gives tn + fp by actual class and tn + fn by predicted class. Only the smaller of fp and fn is
        subtracted, so the rounding of `tn` is small beside both of these sums, which the formulas divide by.
        """
        pairs, (actual, predicted), classes = self.summaries.pairs, self.pair_places, len(self.classes.labels)
        group = np.repeat(np.arange(len(self)), np.diff(pairs.offsets))

        def by_class(places: Integers, weights: Floats) -> Floats:
            totals = np.bincount(group * classes + places, weights, len(self) * classes)
            return totals.astype(np.float64).reshape(len(self), classes)

        is_right = actual == predicted
        tp = by_class(actual, pairs.weights * is_right)
        fp = by_class(predicted, pairs.weights * ~is_right)
        fn = by_class(actual, pairs.weights * ~is_right)
        tn = np.where(fp <= fn, _sum_of_others(tp + fn) - fp, _sum_of_others(tp + fp) - fn)
        return Counts(tp, fp, fn, np.maximum(tn, 0))

    @cached
    def accuracy(self) -> Floats:
        return ratio(self.counts.tp.sum(axis=1), self.counts.positives.sum(axis=1))

    @cached
    def agreement(self) -> tuple[Floats, Floats]:
        """Matthews' correlation and Cohen's kappa."""
        covariance, actual_spread, predicted_spread = (terms.sum(axis=1) for terms in covariances(self.counts))
        by_chance = (self.counts.positives * self.counts.predicted_negatives).sum(axis=1)
        return matthews(covariance, actual_spread, predicted_spread), np.clip(ratio(covariance, by_chance), -1, 1)

    @cached
    def ranks(self) -> ClassRanks:
        histograms, shape = self.summaries.histograms, (len(self), len(self.classes.labels))
        if not len(histograms):
            unknown = exactly(np.full(shape, np.nan))
            return ClassRanks(unknown, unknown, np.ones(len(self), np.bool_), Crowds(*np.zeros((3, len(self)))))
        ranks = ranks_of(histograms, lambda: np.repeat(self.summaries.rounded_rows, shape[1]))
        auc, precision = (each.mapped(lambda x: x.reshape(shape)) for each in (ranks.auc, ranks.average_precision))
        exact = np.asarray(ranks.exact.reshape(shape).all(axis=1))
        return ClassRanks(auc, precision, exact, Crowds.of(histograms, ranks).of_widest(auc))

    @cached
    def top_k_shares(self) -> Floats:
        """With a column for each k."""
        hits = self.summaries.ranks.cumsum(axis=1)
        return ratio(hits, hits[:, -1:])

    @cached
    def is_counted(self) -> Mask:
        """For each class, whether it is in the averages. An ignored class has no rows, but it may be predicted."""
        places, is_counted = self.classes.places, np.ones(len(self.classes.labels), np.bool_)
        is_counted[[places[label] for label in self.settings["ignore_labels"] if label in places]] = False
        return is_counted

    def own_notes(self) -> Iterator[Note]:
        labels, is_counted, has_auc = self.classes.labels, self.is_counted, self.settings["auc"]
        has_scores, (lacks_mcc, lacks_kappa) = ~np.isnan(self.summaries.sums[0].signs()), np.isnan(self.agreement)
        absent, unpredicted = self.counts.positives == 0, self.counts.predicted_positives == 0
        unseen, missed, unused = absent & is_counted, unpredicted & ~absent, unpredicted & absent & is_counted
        yield Note(unseen.any(axis=1), partial(_absent, labels), (unseen, has_scores & has_auc))
        yield labels_note(_MISSED, labels, missed)
        yield labels_note(_UNUSED, labels, unused)
        yield labels_note(_IGNORED, labels, np.tile(~is_counted, (len(self), 1)))
        lacks_auc = has_scores & has_auc & (absent.sum(axis=1) == len(labels) - 1)
        yield Note(lacks_mcc, _constant, (lacks_kappa, lacks_auc))
        lacking = ["auc", "average_precision", "log_loss"] if has_auc else ["log_loss"]
        yield Note(~has_scores, Text(_NO_SCORES, metric_names(lacking)))
        yield Note(np.full(len(self), not has_auc), _NO_AUC)
        yield Note(np.full(len(self), len(labels) > MAX_CLASSES), _NO_MATRIX)
        yield wide_note(labels, self.ranks.auc, self.ranks.crowds, self.groups.bucket_limits)
        if len(histograms := self.summaries.histograms):
            rows, is_weighted = self.rows.repeat(len(labels)), self.is_weighted.repeat(len(labels))
            yield Repeats.of(histograms, rows, is_weighted).note(self.is_weighted, labels)
        yield self.weights_note()


def _sum_of_others(weights: Floats) -> Floats:
    others = np.zeros_like(weights)
    others[:, 1:] += weights[:, :-1].cumsum(axis=1)
    others[:, :-1] += weights[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return others


def _absent(labels: list[Label], where: list[bool], has_scores: bool) -> Text:
    metrics = Text("`recall`, `auc` and `average_precision` are" if has_scores else "`recall` is")
    named = listed(compress(labels, where), 10)
    return Text("No row has the class {}, whose {} undefined and left out of the averages.", named, metrics)


def _constant(lacks_kappa: bool, lacks_auc: bool) -> Text:
    undefined = Text("`mcc` and `kappa` are" if lacks_kappa else "`mcc` is")
    text = Text("The actual or the predicted class is the same in every row, so {} undefined.", undefined)
    return Text("{} So is `auc`.", text) if lacks_auc else text
