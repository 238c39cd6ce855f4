"""Searches among the edges of one histogram's buckets, and the curves through them."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Floats
from streameval.inputs.errors import InputError
from streameval.metrics.binary.goals import Goal, has_threshold
from streameval.metrics.binary.scale import Scores
from streameval.metrics.confusion import Confusion, Counts, Cut, rate_of
from streameval.results.estimate import Estimate
from streameval.results.table import arrow_table


class RocCurve(NamedTuple):
    fpr: Floats
    tpr: Floats
    thresholds: Floats

    def to_table(self) -> pa.Table:
        """A row for each point."""
        return arrow_table(self._asdict())


class PrecisionRecallCurve(NamedTuple):
    precision: Floats
    recall: Floats
    thresholds: Floats

    def to_table(self) -> pa.Table:
        """A row for each point. The last one's threshold is null."""
        return arrow_table({**self._asdict(), "thresholds": np.append(self.thresholds, np.nan)})


class Edges:
    """Edge k predicts the k highest buckets positive."""

    def __init__(self, scores: Scores) -> None:
        self.scores = scores
        self.ranking = scores.ranking
        self.counts = Counts(*self.ranking.counts)

    @cached_property
    def thresholds(self) -> Floats:
        from_the_top = np.arange(len(self.ranking.low), -1, -1)
        thresholds: Floats = self.scores.scale.thresholds(self.scores.histogram, from_the_top[None])[0]
        return thresholds

    def optimum(self, merit: Callable[[Counts], Floats], unit: float) -> tuple[Cut, Estimate[float]]:
        """The edge of greatest merit, and of equals the one with the fewest rows. Its value is the merit over `unit`.

        The merit must rise with TP and fall with FP.
        """
        counts, merits = self.counts, merit(self.counts)
        is_allowed = has_threshold(self.scores.histogram, self.scores.scale.inclusive)[::-1] & ~np.isnan(merits)
        best = int(np.where(is_allowed, merits, -math.inf).argmax())
        value = float(merits[best])
        # A threshold inside a bucket can at best take in all of its positives and none of its negatives.
        hopes = merit(Counts(counts.tp[1:], counts.fp[:-1], counts.fn[1:], counts.tn[:-1]))[self.ranking.mixed]
        low, high = sorted([value / unit + 0.0, float(hopes.max(initial=value)) / unit + 0.0])
        if not self.ranking.exact:
            # A cost rounds in proportion to its size, and a rate in proportion to 1.
            slack = self.ranking.slack
            low, high = (
                (low * (1 - slack), high * (1 + slack)) if unit < 0 else self.ranking.estimate(low, low, high).bounds
            )
        return self._cut(len(self.ranking.low) - best), Estimate(value / unit + 0.0, low, high)

    def reaching(self, goal: Goal) -> Cut:
        self.require_rows(negatives=goal.rate == "fpr")
        edge = int(goal.edges(self.scores.histogram, self.scores.scale.inclusive)[0])
        if edge < 0:
            highest = _short_of(goal.value, float(np.nanmax(goal.rates(self.counts))))
            nearest = f"; the highest is {highest}" if goal.rate == "precision" else ""
            raise InputError(f"no threshold reaches {goal.rate} {goal.value:g}{nearest}")
        return self._cut(edge)

    def require_rows(self, *, negatives: bool) -> None:
        if not self.ranking.positives or (negatives and not self.ranking.negatives):
            lacking = "negative" if self.ranking.positives else "positive"
            raise InputError(f"no threshold can be chosen, since no row is {lacking}")

    def roc_curve(self) -> RocCurve:
        return RocCurve(rate_of(Confusion.fpr, self.counts), rate_of(Confusion.recall, self.counts), self.thresholds)

    def pr_curve(self) -> PrecisionRecallCurve:
        precision = np.append(rate_of(Confusion.precision, self.counts)[:0:-1], 1.0)
        return PrecisionRecallCurve(precision, rate_of(Confusion.recall, self.counts)[::-1], self.thresholds[:0:-1])

    def _cut(self, lowest: int) -> Cut:
        """At the edge that predicts this many of the lowest buckets negative."""
        return self.scores.scale.cut_at_edges(self.scores.histogram, np.array([lowest]))


def _short_of(goal: float, rate: float) -> str:
    """The rate in six digits, or in full if six would seem to meet the goal."""
    rounded = f"{rate:.6g}"
    return rounded if float(rounded) < goal else repr(rate)
