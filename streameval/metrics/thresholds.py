"""Confusion counts at the edges of buckets: looking one up, searching them, and curves through them."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Mask
from streameval.core.errors import InputError
from streameval.core.histogram import Buckets
from streameval.metrics.confusion import BestThreshold, Confusion, Counts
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

    # Of the user's scores times `sign`, so that higher always means positive.
    buckets: Buckets
    sign: int
    inclusive: bool
    rows: int
    weighted: bool
    logits: bool
    # Every score is a probability or a logit.
    proper: bool
    # The critical value of confidence intervals.
    z: float

    def on_scale(self, score: Any) -> Any:
        """From the buckets' scale to the user's, and back."""
        return self.sign * score + 0.0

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
        edges = np.append(math.inf, ranking.low) if self.scores.inclusive else np.append(ranking.high, -math.inf)
        thresholds: Floats = self.scores.on_scale(edges)
        return thresholds

    def at(self, threshold: float) -> Confusion:
        buckets, inclusive, cut = self.scores.buckets, self.scores.inclusive, self.scores.on_scale(threshold)
        below = int(buckets.low.searchsorted(cut, "left" if inclusive else "right"))
        edge = len(buckets.low) - below
        # The next bucket down starts on the negative side of the threshold, but may reach across it.
        high = float(buckets.high[below - 1]) if below else math.nan
        if not (high >= cut if inclusive else high > cut):
            return self._entry(edge, threshold)
        is_nearer_low = cut - float(buckets.low[below - 1]) < high - cut
        lower, upper = [self.entry(edge + 1), self.entry(edge)][:: self.scores.sign]
        return self._entry(edge + is_nearer_low, threshold, (lower, upper))

    def entry(self, edge: int) -> Confusion:
        return self._entry(edge, float(self.thresholds[edge]))

    def _entry(self, edge: int, threshold: float, bounds: tuple[Confusion, Confusion] | None = None) -> Confusion:
        counts, kind = self.counts, float if self.scores.weighted else int
        tp, fp, fn, tn = kind(counts.tp[edge]), kind(counts.fp[edge]), kind(counts.fn[edge]), kind(counts.tn[edge])
        return Confusion(tp, fp, fn, tn, threshold, bounds is None, bounds, self.scores.z)

    def best(self, merit: Floats, allowed: Mask | bool = True) -> Confusion | None:
        """The allowed edge of greatest merit; of equals, the one that includes the fewest rows."""
        merit = np.where(allowed & ~np.isnan(merit), merit, -math.inf)
        # No threshold leaves out a score of infinity, or takes in minus infinity when exclusive.
        if self.scores.inclusive and self.ranking.high[0] == math.inf:
            merit[0] = -math.inf
        if not self.scores.inclusive and self.ranking.low[-1] == -math.inf:
            merit[-1] = -math.inf
        edge = int(merit.argmax())
        return None if merit[edge] == -math.inf else self.entry(edge)

    def optimum(self, merit: Callable[[Counts[Floats]], Floats], unit: float) -> BestThreshold:
        """The edge of greatest merit, which must rise with TP and fall with FP. Its value is the merit over `unit`."""
        counts, mixed = self.counts, self.ranking.mixed
        entry = self.best(merit(counts))
        assert entry is not None
        value = float(merit(entry))  # type: ignore[arg-type]
        # A threshold inside a bucket can at best take in all of its positives and none of its negatives.
        hopes = merit(Counts(counts.tp[1:], counts.fp[:-1], counts.fn[1:], counts.tn[:-1]))[mixed]
        low, high = sorted([value / unit + 0.0, float(hopes.max(initial=value)) / unit + 0.0])
        if not self.ranking.exact:
            # A cost rounds in proportion to its size, and a rate in proportion to 1.
            slack = self.ranking.slack
            low, high = (
                (low * (1 - slack), high * (1 + slack)) if unit < 0 else self.ranking.estimate(low, low, high).bounds
            )
        return BestThreshold(**vars(entry), value=value / unit + 0.0, value_bounds=(low, high))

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
