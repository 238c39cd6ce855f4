"""What the metrics and the notes of a binary result share."""

from collections.abc import Iterator

import numpy as np

from streameval.inputs.arrays import Mask
from streameval.inputs.labels import Label
from streameval.metrics.auc import Ranks, auc_interval, ranks_of
from streameval.metrics.binary import notes
from streameval.metrics.binary.scale import ChosenThresholds, Scale
from streameval.metrics.confusion import Cut
from streameval.metrics.repeats import Repeats
from streameval.results.aggregates import Aggregates, cached
from streameval.results.estimate import Intervals
from streameval.results.notes import Note
from streameval.results.text import Text

_NEED_PROBABILITIES = Text(
    "`log_loss`, `normalized_entropy`, `brier`, `ece`, `mean_prediction` and `calibration_ratio`"
)


class BinaryAggregates(Aggregates):
    """The kernel's sums are the weight, the log loss, the Brier score and the score, in this order.

    All four are undefined once a score was no probability.
    """

    @property
    def scale(self) -> Scale:
        return Scale.of(self.settings)

    @property
    def positive(self) -> Label:
        label: Label | None = self.settings.get("positive")
        return 1 if label is None else label

    @cached
    def ranks(self) -> Ranks:
        return ranks_of(self.summaries.histograms, lambda: self.summaries.rounded_rows)

    @cached
    def auc_interval(self) -> Intervals:
        return auc_interval(self.ranks, self.z)

    @cached
    def cuts(self) -> dict[float, Cut]:
        """By declared threshold."""
        thresholds = self.settings["thresholds"]
        return dict(zip(thresholds, self.scale.cuts(self.summaries.histograms, thresholds), strict=True))

    @cached
    def repeats(self) -> Repeats:
        score, share = Repeats.of(self.summaries.histograms, self.rows, self.is_weighted)
        return Repeats(self.scale.turned(score), share)

    @cached
    def is_reversed(self) -> Mask:
        return notes.is_reversed(self.ranks, self.summaries)

    @property
    def has_default_threshold(self) -> bool:
        return not isinstance(self.settings["thresholds"], ChosenThresholds)

    @property
    def are_probabilities(self) -> Mask:
        return ~np.isnan(self.summaries.sums[0].signs())

    @property
    def is_misleading(self) -> Mask:
        # A KS above the AUC can only come from negatives that outrank positives, however few the rows.
        auc, ks = self.ranks.auc, self.ranks.ks
        return self.is_reversed | ((auc.high < 0.5) & (auc.high < ks.low))

    def own_notes(self) -> Iterator[Note]:
        histograms, ranks, scale = self.summaries.histograms, self.ranks, self.scale
        yield from notes.class_notes(ranks, self.positive)
        yield from notes.crowding_notes(histograms, ranks, scale, self.groups.bucket_limits)
        yield self.repeats.note(self.is_weighted)
        yield notes.reversal_note(self.is_reversed, scale, self.positive)
        yield from notes.probability_notes(histograms, self.are_probabilities, scale, _NEED_PROBABILITIES)
        yield from notes.threshold_notes(histograms, ranks, self.cuts, scale, ~self.lacks_threshold)
        yield notes.no_threshold_note(self.lacks_threshold)
        yield notes.interval_note(ranks, self.z)
        yield self.weights_note()
