"""The scale of a model's scores, and where thresholds cut their histograms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.metrics.binary.goals import Goal
from streameval.metrics.confusion import Cut
from streameval.state.histogram import Counts, Histograms

N = TypeVar("N", float, Floats)


@dataclass(frozen=True)
class Scale:
    """Histograms hold the user's scores times `sign`, so that higher always means positive."""

    sign: int
    inclusive: bool
    logits: bool

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Scale":
        return cls(1 if settings.get("higher_is_positive", True) else -1, settings["inclusive"], settings["logits"])

    def turned(self, score: N) -> N:
        """From the histograms' scale to the user's, and back."""
        return self.sign * score + 0.0

    @property
    def shift(self) -> float:
        """What turns a histogram's score that is no logit into the probability of the positive class."""
        return 0.0 if self.sign > 0 else 1.0

    def predicts_positive(self, scores: Floats, threshold: float) -> Mask:
        """Both are on the user's scale."""
        compare = np.greater_equal if self.inclusive else np.greater
        is_positive: Mask = compare(self.turned(scores.astype(np.float64, copy=False)), self.turned(threshold))
        return is_positive

    def thresholds(self, histograms: Histograms, edges: Integers) -> Floats:
        """The lowest score that each edge includes; when exclusive, the highest that it excludes."""
        if self.inclusive:
            scores, beyond = histograms.buckets_at(edges).low, math.inf
        else:
            scores, beyond = histograms.buckets_at(edges - 1).high, -math.inf
        thresholds: Floats = self.turned(np.where(np.isnan(scores), beyond, scores))
        return thresholds

    def cuts(self, histograms: Histograms, thresholds: Sequence[float]) -> list[Cut]:
        """For each threshold."""
        scores = self.turned(np.array(thresholds, np.float64))
        edges = histograms.count_below(scores, or_equal=not self.inclusive)
        # The highest bucket that starts on the negative side of a threshold may reach across it.
        last = histograms.buckets_at(edges - 1)
        is_divided = last.high >= scores if self.inclusive else last.high > scores
        with np.errstate(invalid="ignore", over="ignore"):
            is_nearer_low = is_divided & (scores - last.low < last.high - scores)
        counts = histograms.counts_at(edges - is_nearer_low)

        def cut(at: int) -> Cut:
            upper, divided = edges[:, at], is_divided[:, at]
            ends = self._ends(histograms, upper - divided, upper) if divided.any() else None
            return Cut(Counts(*(count[:, at] for count in counts)), np.full(len(upper), thresholds[at]), ~divided, ends)

        return list(map(cut, range(len(thresholds))))

    def cut_at_edges(self, histograms: Histograms, edges: Integers) -> Cut:
        """From one edge of each histogram."""
        counts = Counts(*(count[:, 0] for count in histograms.counts_at(edges[:, None])))
        return Cut(counts, self.thresholds(histograms, edges[:, None])[:, 0], np.ones(len(edges), np.bool_))

    def cut_for_goal(self, histograms: Histograms, goal: Goal) -> Cut:
        """At each histogram's own threshold for the goal. The counts are NaN where there is none."""
        edges = goal.edges(histograms, self.inclusive)
        lower, upper, left_out, taken_in = goal.reach(histograms, edges)
        is_met = edges >= 0

        def where_met(cut: Cut) -> Cut:
            return cut._replace(counts=Counts(*(np.where(is_met, count, np.nan) for count in cut.counts)))

        cut = where_met(self.cut_at_edges(histograms, edges * is_met))
        if (lower == upper).all():
            return cut
        first, second = map(where_met, self._ends(histograms, lower, upper))
        most, fewest = (first.counts, second.counts)[:: self.sign]
        extremes = most.moved(*-left_out), fewest.moved(*taken_in)
        return cut._replace(is_exact=lower == upper, ends=(first, second), extremes=extremes)

    def _ends(self, histograms: Histograms, lower: Integers, upper: Integers) -> tuple[Cut, Cut]:
        """By rising threshold on the user's scale."""
        both = self.cut_at_edges(histograms, lower), self.cut_at_edges(histograms, upper)
        return both if self.sign > 0 else (both[1], both[0])


class ChosenThresholds(list[float]):
    """Thresholds that the user gave. They are compared and stored as any list, so a stored state loses this mark."""
