"""What the metrics and the notes of a multilabel result share. Each label's are the binary kind's.

A matrix here has a row for each group and a column for each label.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.labels import Label
from streameval.metrics.auc import Crowds, Ranks, ranks_of
from streameval.metrics.averages import labels_note, wide_note
from streameval.metrics.binary.aggregates import BinaryAggregates
from streameval.metrics.binary.notes import no_threshold_note
from streameval.metrics.repeats import Repeats
from streameval.results.aggregates import Aggregates, Part, cached
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimates, Intervals, combined, is_wide
from streameval.results.metric import SHARE
from streameval.results.notes import Note
from streameval.results.text import Text
from streameval.state.histogram import Counts, Histograms
from streameval.state.summaries import Summaries

# In the kernel's order: the weight and that of the rows that are all right, and then these for each label.
_SHARED_SUMS = 2
# A binary model's four, the rows that skip the label, and those of them that lack its score.
_LABEL_SUMS = 6

_LEFT_OUT = "undefined and left out of the macro and weighted averages."
_NO_POSITIVE = "No row is positive for {}, whose `auc`, `average_precision` and `recall` are " + _LEFT_OUT
_NO_NEGATIVE = "No row is negative for {}, whose `auc` is " + _LEFT_OUT
_MISSED = "No row is predicted positive for {}, whose `precision` is undefined and counts as 0 in the averages."
_UNUSED = "No row is predicted positive for {}, whose `precision` and `f1` are " + _LEFT_OUT
_INCOMPLETE = "Some rows skip {}. They count for their other labels, and `subset_accuracy` judges only those."
_SEVERAL_THRESHOLDS = (
    "The averages, `hamming_loss` and `subset_accuracy` are at the lowest threshold, {!r}. "
    "Each label's result has its counts at every threshold."
)


class MultilabelAggregates(Aggregates):
    @cached
    def places(self) -> dict[Label, int]:
        return {label: at for at, label in enumerate(self.settings["labels"])}

    def labels(self) -> list["LabelAggregates"]:
        return [LabelAggregates(self, at, suffix=f"@{label}") for label, at in self.places.items()]

    def histograms(self, place: int) -> Histograms:
        """Each summary has a histogram for each label, and then one that pools them."""
        return self.summaries.histograms.take(np.arange(len(self)) * (len(self.places) + 1) + place)

    @cached
    def counts(self) -> Counts:
        """At the lowest threshold."""
        each = [label.cuts[self.settings["thresholds"][0]].counts for label in self.labels()]
        return Counts(*map(np.column_stack, zip(*each, strict=True)))

    @cached
    def pooled_counts(self) -> Counts:
        return Counts(*(count.sum(axis=1) for count in self.counts))

    @cached
    def auc(self) -> Estimates:
        return combined([label.ranks.auc for label in self.labels()], np.column_stack)

    def macro_auc_interval(self) -> Intervals:
        """The mean of the labels' intervals. It is wider than need be, unless their errors all move together."""
        ends = np.stack([label.auc_interval for label in self.labels()], axis=2)
        is_defined = ~np.isnan(self.auc.value) & ~np.isnan(self.z)[:, None]
        ends = np.where(np.isnan(ends), np.reshape(SHARE, (2, 1, 1)), ends)
        low, high = ratio((ends * is_defined).sum(axis=2), is_defined.sum(axis=1))
        return low, high

    @cached
    def average_precision(self) -> Estimates:
        return combined([label.ranks.average_precision for label in self.labels()], np.column_stack)

    @cached
    def pooled_ranks(self) -> Ranks:
        return ranks_of(self.histograms(len(self.places)), lambda: self.summaries.rounded_rows * len(self.places))

    @cached
    def subset_accuracy(self) -> Floats:
        weight, all_right = self.summaries.sums[:_SHARED_SUMS]
        return all_right / weight

    @property
    def has_default_threshold(self) -> bool:
        return BinaryAggregates(self.groups).has_default_threshold

    @property
    def are_probabilities(self) -> Mask:
        return np.asarray(np.all([label.are_probabilities for label in self.labels()], axis=0))

    def own_notes(self) -> Iterator[Note]:
        names, labels = self.settings["labels"], self.labels()
        is_incomplete = np.column_stack([label.rows < self.rows for label in labels])
        yield from _notes(names, self.counts, is_incomplete, self.settings["thresholds"])
        yield no_threshold_note(self.lacks_threshold)
        if is_wide(self.auc).any():
            crowds = np.stack([Crowds.of(label.summaries.histograms, label.ranks) for label in labels], axis=2)
            yield wide_note(
                names, self.auc, Crowds(*crowds.reshape(3, -1)).of_widest(self.auc), self.groups.bucket_limits
            )
        yield Repeats(*np.stack([label.repeats for label in labels], axis=2)).note(self.is_weighted, names)
        yield self.weights_note()


class LabelAggregates(Part[MultilabelAggregates, int], BinaryAggregates):
    _summaries: Summaries | None = None

    @property
    def summaries(self) -> Summaries:
        """What a binary accumulator would hold of this label's two columns."""
        if self._summaries is None:
            whole, first = self.parent.summaries, _SHARED_SUMS + self.place * _LABEL_SUMS
            sums = whole.sums[first : first + _LABEL_SUMS]
            skipped, unscored = (count.rounded().astype(np.uint64) for count in sums[-2:])
            self._summaries = whole.replace(
                rows=whole.rows - skipped,
                skipped=whole.skipped + skipped,
                unscored=whole.unscored + unscored,
                sums=sums[:-2],
                histograms=partial(self.parent.histograms, self.place),
            )
        return self._summaries


def _notes(labels: Sequence[Label], counts: Counts, is_incomplete: Mask, thresholds: Sequence[float]) -> Iterator[Note]:
    is_unpredicted = counts.predicted_positives == 0
    yield labels_note(_NO_POSITIVE, labels, counts.tp + counts.fn == 0)
    yield labels_note(_NO_NEGATIVE, labels, counts.tn + counts.fp == 0)
    yield labels_note(_MISSED, labels, is_unpredicted & (counts.fn > 0))
    yield labels_note(_UNUSED, labels, is_unpredicted & (counts.fn == 0))
    yield labels_note(_INCOMPLETE, labels, is_incomplete)
    yield Note(np.full(len(is_incomplete), len(thresholds) > 1), Text(_SEVERAL_THRESHOLDS, thresholds[0]))
