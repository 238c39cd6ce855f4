"""What a binary accumulator reports."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from streameval.core import settings
from streameval.core.errors import InputError
from streameval.core.result import Interval, Result
from streameval.metrics.confusion import Confusion
from streameval.metrics.thresholds import Edges, PrecisionRecallCurve, RocCurve, Scores


@dataclass(frozen=True, eq=False)
class BinaryResult(Result):
    """A classifier's metrics. One that is undefined is NaN, with the reason in `notes`.

    `auc`, `ks` and `average_precision` are exact when `exact` is true. Otherwise their ``_bounds`` certainly
    hold the exact value for these rows; that is arithmetic, not a confidence interval. `confusion` has one
    entry per declared threshold, ascending, and is always exact. `positives` and `negatives` are weighted.
    """

    n: int
    skipped: int
    positives: float
    negatives: float
    exact: bool
    auc: float
    auc_bounds: Interval
    gini: float
    ks: float
    ks_bounds: Interval
    average_precision: float
    average_precision_bounds: Interval
    log_loss: float
    brier: float
    mean_prediction: float
    base_rate: float
    confusion: tuple[Confusion, ...]
    notes: tuple[str, ...]
    _scores: Scores = field(repr=False)

    def at(self, threshold: float) -> Confusion:
        """Counts and rates at any threshold. Check the entry's `exact` unless the threshold was declared."""
        return self._edges.at(settings.number(threshold, "threshold"))

    def roc_curve(self) -> RocCurve:
        """``(fpr, tpr, thresholds)`` at every bucket edge, from the highest threshold down."""
        return Edges(self._scores).roc_curve()

    def pr_curve(self) -> PrecisionRecallCurve:
        """``(precision, recall, thresholds)`` by rising threshold. The last point, (1, 0), has no threshold."""
        return Edges(self._scores).pr_curve()

    def best_threshold(self, metric: Literal["f1", "youden"] = "f1") -> Confusion:
        """The bucket edge with the best F1, or the best recall - FPR; of equals, the highest.

        Raises InputError if a class that the metric needs has no rows.
        """
        edges, youden = self._edges, settings.choice(metric, "metric", ("f1", "youden")) == "youden"
        edges.require_rows(negatives=youden)
        entry = edges.best(edges.ranking.gaps() if youden else edges.counts.f1)
        assert entry is not None
        return entry

    def threshold_for(
        self,
        *,
        recall: float | None = None,
        precision: float | None = None,
        fpr: float | None = None,
        neg_rate: float | None = None,
    ) -> Confusion:
        """The bucket edge that meets one goal: an `fpr` of at most, or another rate of at least, the given value.

        For `recall` it is the highest such threshold; for the others, the one with the most recall, and of
        equals the highest. Raises InputError if no threshold meets the goal.
        """
        given = {"recall": recall, "precision": precision, "fpr": fpr, "neg_rate": neg_rate}
        goals = [(rate, goal) for rate, goal in given.items() if goal is not None]
        if len(goals) != 1:
            raise InputError("threshold_for takes exactly one of recall, precision, fpr and neg_rate")
        [(rate, goal)] = goals
        return self._edges.reaching(rate, settings.number(goal, rate, 0, 1))

    @cached_property
    def _edges(self) -> Edges:
        return Edges(self._scores)
