"""The scale of a model's scores, and where thresholds cut their histograms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.metrics.binary.goals import Goal, Reach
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
        return self._is_positive(self.turned(scores.astype(np.float64, copy=False)), self.turned(threshold))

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
        is_divided = self._is_positive(last.high, scores)
        with np.errstate(invalid="ignore", over="ignore"):
            takes_last = is_divided & (scores - last.low < last.high - scores)
        left_out = taken_in = np.zeros((2, *edges.shape))
        if is_divided.any():
            is_crowded = is_divided & histograms.is_crowded.take(histograms.offsets[:-1, None] + edges - 1, mode="clip")
            takes_last = np.where(is_crowded, self._is_positive(last.likely_scores(scores), scores), takes_last)
            # A tie narrows the bounds only if it is on the side that the estimate took it for.
            tie = histograms.tied.buckets_at(edges - 1)
            agrees = is_divided & (self._is_positive(tie.low, scores) == takes_last)
            left_out, taken_in = (np.where(agrees & side, tie[2:], 0.0) for side in (~takes_last, takes_last))
        counts = histograms.counts_at(edges - takes_last)

        def cut(at: int) -> Cut:
            upper, divided = edges[:, at], is_divided[:, at]
            found = Cut(Counts(*(count[:, at] for count in counts)), np.full(len(upper), thresholds[at]), ~divided)
            reach = Reach(upper - divided, upper, left_out[..., at], taken_in[..., at])
            return self._within(found, histograms, reach) if divided.any() else found

        return list(map(cut, range(len(thresholds))))

    def cut_at_edges(self, histograms: Histograms, edges: Integers) -> Cut:
        """From one edge of each histogram."""
        counts = Counts(*(count[:, 0] for count in histograms.counts_at(edges[:, None])))
        return Cut(counts, self.thresholds(histograms, edges[:, None])[:, 0], np.ones(len(edges), np.bool_))

    def cut_for_goal(self, histograms: Histograms, goal: Goal) -> Cut:
        """At each histogram's own threshold for the goal. The counts are NaN where there is none."""
        edges = goal.edges(histograms, self.inclusive)
        reach, is_met = goal.reach(histograms, edges), edges >= 0
        cut = self.cut_at_edges(histograms, edges * is_met)
        if not (is_exact := reach.lower == reach.upper).all():
            cut = self._within(cut._replace(is_exact=is_exact), histograms, reach)
        return cut.only_where(is_met)

    def _is_positive(self, scores: Floats, thresholds: Floats | float) -> Mask:
        """Both are on the histograms' scale."""
        return scores >= thresholds if self.inclusive else scores > thresholds

    def _within(self, cut: Cut, histograms: Histograms, reach: Reach) -> Cut:
        """With its ends, by rising threshold on the user's scale."""
        lower, upper = self.cut_at_edges(histograms, reach.lower), self.cut_at_edges(histograms, reach.upper)
        extremes = lower.counts.moved(*-reach.left_out), upper.counts.moved(*reach.taken_in)
        return cut._replace(ends=(lower, upper) if self.sign > 0 else (upper, lower), extremes=extremes)


class ChosenThresholds(list[float]):
    """Thresholds that the user gave. They are compared and stored as any list, so a stored state loses this mark."""
