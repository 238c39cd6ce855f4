"""What a binary accumulator reports."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from streameval.core import settings
from streameval.core.errors import InputError
from streameval.core.result import Interval, Result
from streameval.metrics.calibration import Calibration, calibration
from streameval.metrics.confusion import BestThreshold, Confusion
from streameval.metrics.gains import Gain, gains
from streameval.metrics.ranking import Estimate
from streameval.metrics.thresholds import Edges, PrecisionRecallCurve, RocCurve, Scores

MAX_GROUPS = 100_000


@dataclass(frozen=True, eq=False)
class BinaryResult(Result):
    """A classifier's metrics. One that is undefined is NaN, with the reason in `notes`.

    `auc`, `ks` and `average_precision` are exact when `exact` is true. Otherwise their ``_bounds`` certainly
    hold the exact value for these rows; that is arithmetic, where `auc_ci` is DeLong's interval at the level
    `confidence`. `confusion` has one entry per declared threshold, ascending, and is always exact.
    `positives` and `negatives` are weighted.
    """

    n: int
    skipped: int
    positives: float
    negatives: float
    exact: bool
    auc: float
    auc_bounds: Interval
    auc_ci: Interval
    gini: float
    gini_bounds: Interval
    ks: float
    ks_bounds: Interval
    average_precision: float
    average_precision_bounds: Interval
    log_loss: float
    brier: float
    mean_prediction: float
    base_rate: float
    confidence: float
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

    def partial_auc(self, max_fpr: float) -> float:
        """The area under the ROC curve up to `max_fpr`, standardised as in scikit-learn: chance is 0.5."""
        return self._partial_auc(max_fpr).value

    def partial_auc_bounds(self, max_fpr: float) -> Interval:
        """Bounds that certainly hold the exact `partial_auc`."""
        return self._partial_auc(max_fpr).bounds

    def calibration_curve(self, bins: int = 10, *, strategy: Literal["uniform", "quantile"] = "uniform") -> Calibration:
        """Observed against predicted rates, in bins of equal width ("uniform") or equal count ("quantile")."""
        by_count = settings.choice(strategy, "strategy", ("uniform", "quantile")) == "quantile"
        return calibration(self._scores, settings.whole(bins, "bins", 1, MAX_GROUPS), by_count)

    @property
    def ece(self) -> float:
        """The expected calibration error over ten bins of equal width."""
        return self._ece[0]

    @property
    def ece_bounds(self) -> Interval:
        return self._ece[1]

    def gains_table(self, groups: int = 10) -> tuple[Gain, ...]:
        """Lift and cumulative recall in groups of equal size, from the scores most likely to be positive."""
        return gains(self._scores, settings.whole(groups, "groups", 1, MAX_GROUPS))

    def best_threshold(
        self,
        metric: Literal["f1", "youden"] | None = None,
        *,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
    ) -> BestThreshold:
        """The bucket edge with the best F1 (the default), the best recall - FPR, or the lowest total cost.

        Of equals, the highest; infinity means that no row is best predicted positive.
        Raises InputError if a class that is needed has no rows.
        """
        edges, ranking = self._edges, self._edges.ranking
        edges.require_rows(negatives=metric == "youden")
        if fp_cost is not None or fn_cost is not None:
            if metric is not None:
                raise InputError("best_threshold takes a metric, or fp_cost and fn_cost, not both")
            alarm, miss = settings.number(fp_cost, "fp_cost", 0, 1e100), settings.number(fn_cost, "fn_cost", 0, 1e100)
            return edges.optimum(lambda counts: -(alarm * counts.fp + miss * counts.fn), -1)
        if settings.choice("f1" if metric is None else metric, "metric", ("f1", "youden")) == "f1":
            return edges.optimum(lambda counts: counts.f1, 1)
        return edges.optimum(lambda counts: ranking.gaps(counts.tp, counts.fp), ranking.pairs)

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

    @cached_property
    def _ece(self) -> tuple[float, Interval]:
        curve = self.calibration_curve()
        return curve.ece, curve.ece_bounds

    def _partial_auc(self, max_fpr: float) -> Estimate:
        return self._edges.ranking.partial_auc(settings.number(max_fpr, "max_fpr", 1e-12, 1))

    @classmethod
    def _names(cls) -> list[str]:
        names = super()._names()
        after_brier = names.index("brier") + 1
        return [*names[:after_brier], "ece", "ece_bounds", *names[after_brier:]]
