"""Confusion counts at the edges of buckets: looking one up, searching them, and curves through them."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Mask
from streameval.core.errors import InputError
from streameval.core.histogram import Buckets
from streameval.metrics.confusion import Confusion, Counts
from streameval.metrics.ranking import Ranking, running


class RocCurve(NamedTuple):
    fpr: Floats
    tpr: Floats
    thresholds: Floats


class PrecisionRecallCurve(NamedTuple):
    precision: Floats
    recall: Floats
    thresholds: Floats


class Scores(NamedTuple):
    """What a binary result keeps, to answer later questions."""

    buckets: Buckets
    rows: int
    weighted: bool
    inclusive: bool

    def ranking(self) -> Ranking:
        return Ranking(self.buckets, rounded_rows=self.rows if self.weighted else 0)


class Edges:
    """Edge k predicts the k highest buckets positive."""

    def __init__(self, scores: Scores) -> None:
        self.scores = scores
        self.ranking = ranking = scores.ranking()
        # Summed from their own end: subtracting from the total would lose a light row beside a heavy one.
        fn, tn = running(scores.buckets.positives)[::-1], running(scores.buckets.negatives)[::-1]
        self.counts = Counts(ranking.tp, ranking.fp, fn, tn)

    @cached_property
    def thresholds(self) -> Floats:
        """The lowest score included at each edge; when exclusive, the highest excluded."""
        ranking = self.ranking
        return np.append(math.inf, ranking.low) if self.scores.inclusive else np.append(ranking.high, -math.inf)

    def at(self, threshold: float) -> Confusion:
        buckets, inclusive = self.scores.buckets, self.scores.inclusive
        below = int(buckets.low.searchsorted(threshold, "left" if inclusive else "right"))
        edge = len(buckets.low) - below
        # The next bucket down starts on the negative side of the threshold, but may reach across it.
        high = float(buckets.high[below - 1]) if below else math.nan
        if not (high >= threshold if inclusive else high > threshold):
            return self._entry(edge, threshold)
        is_nearer_low = threshold - float(buckets.low[below - 1]) < high - threshold
        return self._entry(edge + is_nearer_low, threshold, (self.entry(edge + 1), self.entry(edge)))

    def entry(self, edge: int) -> Confusion:
        return self._entry(edge, float(self.thresholds[edge]))

    def _entry(self, edge: int, threshold: float, bounds: tuple[Confusion, Confusion] | None = None) -> Confusion:
        counts, kind = self.counts, float if self.scores.weighted else int
        tp, fp, fn, tn = kind(counts.tp[edge]), kind(counts.fp[edge]), kind(counts.fn[edge]), kind(counts.tn[edge])
        return Confusion(tp, fp, fn, tn, threshold, bounds is None, bounds)

    def best(self, merit: Floats, allowed: Mask | bool = True) -> Confusion | None:
        """The allowed edge of greatest merit; of equals, the highest threshold that includes any row."""
        merit = np.where(allowed & ~np.isnan(merit), merit, -math.inf)
        # No threshold leaves out a score of infinity, or takes in minus infinity when exclusive.
        if self.scores.inclusive and self.ranking.high[0] == math.inf:
            merit[0] = -math.inf
        if not self.scores.inclusive and self.ranking.low[-1] == -math.inf:
            merit[-1] = -math.inf
        edge = int(merit[1:].argmax()) + 1
        edge = 0 if merit[0] > merit[edge] else edge
        return None if merit[edge] == -math.inf else self.entry(edge)

    def reaching(self, rate: str, goal: float) -> Confusion:
        """The edge that meets the goal with the most recall, or, for a goal of recall, with the fewest rows."""
        self.require_rows(negatives=rate == "fpr")
        rates: Floats = getattr(self.counts, rate)
        merit = np.zeros_like(rates) if rate == "recall" else self.counts.tp
        entry = self.best(merit, rates <= goal if rate == "fpr" else rates >= goal)
        if entry is None:
            nearest = f"; the highest is {np.nanmax(rates):.6g}" if rate == "precision" else ""
            raise InputError(f"no threshold reaches {rate} {goal:g}{nearest}")
        return entry

    def require_rows(self, *, negatives: bool) -> None:
        if not self.ranking.positives or (negatives and not self.ranking.negatives):
            lacking = "negative" if self.ranking.positives else "positive"
            raise InputError(f"no threshold can be chosen, since no row is {lacking}")

    def roc_curve(self) -> RocCurve:
        return RocCurve(self.counts.fpr, self.counts.recall, self.thresholds)

    def pr_curve(self) -> PrecisionRecallCurve:
        precision = np.append(self.counts.precision[:0:-1], 1.0)
        return PrecisionRecallCurve(precision, self.counts.recall[::-1], self.thresholds[:0:-1])
