"""One result's buckets in order of rank: searches among their edges, and the curves through them."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Floats
from streameval.inputs.errors import InputError
from streameval.metrics.auc import estimate, rounding_slack
from streameval.metrics.binary.goals import Goal, best_inside, has_threshold
from streameval.metrics.binary.scale import Scale
from streameval.metrics.confusion import Confusion, Cut, rate_of
from streameval.results.estimate import Estimate, exactly, picked
from streameval.results.table import arrow_table
from streameval.state.histogram import Buckets, Counts, Histograms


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


class RankedBuckets:
    """One histogram's buckets from the highest score down. Edge k predicts the first k of them positive.

    Only the order of rows inside a `mixed` bucket, one of several scores, is unknown. Some of its rows may be known to
    tie, and the rest may then lie before that tie, after it or on it. A bucket of one score is all tie.
    """

    def __init__(self, histogram: Histograms, scale: Scale, rounded_rows: float) -> None:
        self.histogram, self.scale = histogram, scale
        self.low, self.high, self.neg, self.pos = histogram.table[::-1].T
        self.counts = Counts(*histogram.edge_counts[::-1].T)
        self.tp = self.counts.tp
        self.fp = self.counts.fp
        self.positives = float(self.tp[-1])
        self.negatives = float(self.fp[-1])
        self.pairs = self.positives * self.negatives
        self.mixed = self.low != self.high
        self.exact = not self.mixed.any()
        self.slack = float(rounding_slack(len(self.low), rounded_rows))

    @cached_property
    def tie(self) -> Buckets:
        return Buckets(*self.histogram.tied.table[::-1].T)

    @cached_property
    def rest(self) -> Buckets:
        return Buckets(self.low, self.high, self.neg - self.tie.negatives, self.pos - self.tie.positives)

    def partial_auc(self, max_fpr: float) -> Estimate[float]:
        """The area left of `max_fpr`, rescaled so that chance gives 0.5 and a perfect model 1 (McClish)."""
        if not self.pairs:
            return exactly(math.nan)
        width = np.clip(max_fpr * self.negatives - self.fp[:-1], 0, self.neg)
        tie, rest = self.tie, self.rest

        def area_over(start: Floats, positives: Floats, negatives: Floats) -> Floats:
            """Under the part of the curve that a tie adds, if the tie starts this far into its bucket."""
            rising = np.clip(width - start, 0, negatives)
            beyond = np.maximum(width - start - negatives, 0)
            return positives * (rising * (rising / np.where(negatives > 0, negatives, 1) / 2) + beyond)

        start = np.zeros_like(width)
        added = (
            area_over(start, self.pos, self.neg),
            area_over(rest.negatives, tie.positives, tie.negatives),
            area_over(start, tie.positives, tie.negatives) + width * rest.positives,
        )
        areas = (float((width * self.tp[:-1] + area).sum()) / self.pairs for area in added)
        chance = max_fpr**2 / 2
        return self.estimate(*((1 + (area - chance) / (max_fpr - chance)) / 2 for area in areas))

    def gaps(self, tp: Floats, fp: Floats) -> Floats:
        """TPR - FPR, times `pairs`: whole counts then compare without rounding."""
        return tp * self.negatives - fp * self.positives

    def estimate(self, value: float, low: float, high: float) -> Estimate[float]:
        return picked(estimate(*np.array([[value], [low], [high], [0 if self.exact else self.slack]])), 0)

    @cached_property
    def thresholds(self) -> Floats:
        from_the_top = np.arange(len(self.low), -1, -1)
        thresholds: Floats = self.scale.thresholds(self.histogram, from_the_top[None])[0]
        return thresholds

    def optimum(self, merit: Callable[[Counts], Floats], unit: float) -> tuple[Cut, Estimate[float]]:
        """The edge of greatest merit, and of equals the one with the fewest rows. Its value is the merit over `unit`.

        The merit must rise with TP and fall with FP.
        """
        merits = merit(self.counts)
        is_allowed = has_threshold(self.histogram, self.scale.inclusive)[::-1] & ~np.isnan(merits)
        best = int(np.where(is_allowed, merits, -math.inf).argmax())
        value = float(merits[best])
        hopes = np.concatenate([merit(best)[self.mixed[::-1]] for best in best_inside(self.histogram)])
        low, high = sorted([value / unit + 0.0, float(hopes.max(initial=value)) / unit + 0.0])
        if not self.exact:
            # A cost rounds in proportion to its size, and a rate in proportion to 1.
            slack = self.slack
            low, high = (low * (1 - slack), high * (1 + slack)) if unit < 0 else self.estimate(low, low, high).bounds
        return self._cut(len(self.low) - best), Estimate(value / unit + 0.0, low, high)

    def reaching(self, goal: Goal) -> Cut:
        self.require_rows(negatives=goal.rate == "fpr")
        edge = int(goal.edges(self.histogram, self.scale.inclusive)[0])
        if edge < 0:
            highest = _short_of(goal.value, float(np.nanmax(goal.rates(self.counts))))
            nearest = f"; the highest is {highest}" if goal.rate == "precision" else ""
            raise InputError(f"no threshold reaches {goal.rate} {goal.value:g}{nearest}")
        return self._cut(edge)

    def require_rows(self, *, negatives: bool) -> None:
        if not self.positives or (negatives and not self.negatives):
            lacking = "negative" if self.positives else "positive"
            raise InputError(f"no threshold can be chosen, since no row is {lacking}")

    def roc_curve(self) -> RocCurve:
        return RocCurve(rate_of(Confusion.fpr, self.counts), rate_of(Confusion.recall, self.counts), self.thresholds)

    def pr_curve(self) -> PrecisionRecallCurve:
        precision = np.append(rate_of(Confusion.precision, self.counts)[:0:-1], 1.0)
        return PrecisionRecallCurve(precision, rate_of(Confusion.recall, self.counts)[::-1], self.thresholds[:0:-1])

    def _cut(self, lowest: int) -> Cut:
        """At the edge that predicts this many of the lowest buckets negative."""
        return self.scale.cut_at_edges(self.histogram, np.array([lowest]))


def _short_of(goal: float, rate: float) -> str:
    """The rate in six digits, or in full if six would seem to meet the goal."""
    rounded = f"{rate:.6g}"
    return rounded if float(rounded) < goal else repr(rate)
