"""What a binary result keeps of its histogram, to answer later questions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.metrics.auc import Ranking
from streameval.metrics.binary.goals import Goal
from streameval.metrics.confusion import Confusion
from streameval.results.record import PerResult, split
from streameval.state.histogram import Buckets, Histograms
from streameval.state.summaries import Summaries


@dataclass(frozen=True)
class Scale:
    """Histograms hold the user's scores times `sign`, so that higher always means positive."""

    sign: int
    inclusive: bool
    logits: bool

    def turned(self, score: Any) -> Any:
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

    def confusion(self, histograms: Histograms, thresholds: Sequence[float], z: Floats) -> list[Confusion]:
        """For each threshold, one record of columns."""
        cuts = self.turned(np.array(thresholds, np.float64))
        edges = histograms.count_below(cuts, or_equal=not self.inclusive)
        # The highest bucket that starts on the negative side of a threshold may reach across it.
        last = histograms.buckets_at(edges - 1)
        is_cut = last.high >= cuts if self.inclusive else last.high > cuts
        with np.errstate(invalid="ignore", over="ignore"):
            is_nearer_low = is_cut & (cuts - last.low < last.high - cuts)
        counts = histograms.counts_at(edges - is_nearer_low)

        def bounds(at: int) -> tuple[Confusion, Confusion]:
            return self.between_edges(histograms, edges[:, at] - is_cut[:, at], edges[:, at], z)

        has_bounds = is_cut.any(axis=0).tolist()
        columns: Any = zip(*(count.T for count in counts), thresholds, ~is_cut.T, strict=True)
        return [Confusion(*entry, bounds(at) if has_bounds[at] else None, z) for at, entry in enumerate(columns)]  # type: ignore[call-arg]

    def between_edges(
        self, histograms: Histograms, lower: Integers, upper: Integers, z: Floats
    ) -> tuple[Confusion, Confusion]:
        """The `bounds` of an entry whose threshold lies somewhere between these edges."""
        both = self.at_edges(histograms, lower, z), self.at_edges(histograms, upper, z)
        return both if self.sign > 0 else (both[1], both[0])

    def at_edges(self, histograms: Histograms, edges: Integers, z: Floats) -> Confusion:
        """One record of columns, from one edge of each histogram."""
        columns: Any = (*histograms.counts_at(edges[:, None]), self.thresholds(histograms, edges[:, None]))
        return Confusion(*(column[:, 0] for column in columns), True, None, z)  # type: ignore[call-arg]

    def at_goal(self, histograms: Histograms, goal: Goal, z: Floats) -> Confusion:
        """One record of columns, at each histogram's own threshold for the goal. It is NaN where there is none."""
        edges = goal.edges(histograms, self.inclusive)
        lower, upper = goal.reach(histograms, edges)
        is_met = edges >= 0

        def where_met(entry: Confusion) -> Confusion:
            counts: Any = {name: np.where(is_met, getattr(entry, name), np.nan) for name in ("tp", "fp", "fn", "tn")}
            return replace(entry, **counts)

        entry = where_met(self.at_edges(histograms, edges * is_met, z))
        if (lower == upper).all():
            return entry
        first, second = (where_met(end) for end in self.between_edges(histograms, lower, upper, z))
        return replace(entry, exact=lower == upper, bounds=(first, second))


@dataclass(frozen=True, eq=False)
class Scores:
    """Of one result."""

    load: Callable[[], Histograms]
    scale: Scale
    rows: int
    weighted: bool
    # Every score is a probability or a logit.
    are_probabilities: bool
    # The critical value of confidence intervals.
    z: float

    @cached_property
    def histogram(self) -> Histograms:
        return self.load()

    @property
    def buckets(self) -> Buckets:
        return self.histogram.buckets

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.histogram, self.rows if self.weighted else 0)

    def at(self, threshold: float) -> Confusion:
        return self._one(self.scale.confusion(self.histogram, [threshold], np.array([self.z]))[0])

    def at_edge(self, edge: int) -> Confusion:
        """The edge that predicts this many of the lowest buckets negative."""
        return self._one(self.scale.at_edges(self.histogram, np.array([edge]), np.array([self.z])))

    def at_goal(self, goal: Goal) -> Confusion:
        return self._one(self.scale.at_goal(self.histogram, goal, np.array([self.z])))

    def _one(self, columns: Confusion) -> Confusion:
        # Counts that are undefined cannot be integers.
        return split(columns, self.weighted | np.isnan(columns.tp))[0]

    def __reduce__(self) -> tuple[Any, ...]:
        load = partial(Histograms, self.histogram.table, self.histogram.offsets)
        return Scores, (load, self.scale, self.rows, self.weighted, self.are_probabilities, self.z)


@dataclass(frozen=True, eq=False)
class ScoreColumns(PerResult):
    """Of many results."""

    summaries: Summaries
    scale: Scale
    are_probabilities: Any
    z: Floats

    def at(self, threshold: float) -> Confusion:
        return self.scale.confusion(self.summaries.histograms, [threshold], self.z)[0]

    def at_goal(self, goal: Goal) -> Confusion:
        return self.scale.at_goal(self.summaries.histograms, goal, self.z)

    def each(self) -> list[Scores]:
        summaries = self.summaries
        columns = summaries.rows, summaries.weighted, self.are_probabilities, self.z
        rows = zip(*(column.tolist() for column in columns), strict=True)
        load = _loader(summaries)
        return [Scores(partial(load, at), self.scale, *row) for at, row in enumerate(rows)]


def _loader(summaries: Summaries) -> Callable[[int], Histograms]:
    """It keeps no more alive than the buckets, and not those if they can be read again."""
    read_again = summaries.read_again
    if read_again is None:
        return Histograms(summaries.histograms.table, summaries.histograms.offsets).one
    return lambda at: read_again(at).histograms
