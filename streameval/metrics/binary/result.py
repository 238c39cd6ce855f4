"""What a binary accumulator reports."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from streameval.inputs import settings
from streameval.inputs.errors import InputError
from streameval.inputs.labels import Label
from streameval.metrics.auc import Estimate
from streameval.metrics.binary.calibration import Calibration, calibration
from streameval.metrics.binary.gains import Gains, gains
from streameval.metrics.binary.goals import Goal
from streameval.metrics.binary.scale import Scores
from streameval.metrics.binary.thresholds import Edges, PrecisionRecallCurve, RocCurve
from streameval.metrics.confusion import CONFUSION_NAMES, BestThreshold, Confusion
from streameval.metrics.meanings import BINARY, explained
from streameval.results.fields import (
    CORRELATION,
    MAX_LISTED_THRESHOLDS,
    NOT_NEGATIVE,
    SHARE,
    About,
    Better,
    Field,
    GroupMean,
    Unit,
)
from streameval.results.readings import Measure, entry_for, parse_number
from streameval.results.record import Interval, names_of
from streameval.results.result import Metrics

MAX_GROUPS = 100_000
_REVERSED = "the AUC is clearly under 0.5, and ks is as large for scores that rank the positives last"


@dataclass(frozen=True, eq=False)
class BinaryResult(Metrics, counts=("positives", "negatives"), last=("confidence", "confusion", "notes")):
    """A classifier's metrics. One that is undefined is NaN, with the reason in `notes`.

    `auc`, `ks` and `average_precision` are exact when `exact` is true. Otherwise their ``_bounds`` certainly
    hold the exact value for these rows; that is arithmetic, where `auc_ci` is DeLong's interval at the level
    `confidence`. `confusion` has one entry per declared threshold, ascending, and is always exact.
    `ece` is the expected calibration error over ten bins of equal width. `positives` and `negatives` are weighted.
    `normalized_entropy` is `log_loss` over that of always predicting `base_rate`, and `calibration_ratio` is
    `mean_prediction` over `base_rate`.
    """

    positives: float
    negatives: float
    exact: bool
    auc: float
    auc_bounds: Interval
    auc_ci: Interval
    gini: float
    gini_bounds: Interval
    gini_ci: Interval
    ks: float
    ks_bounds: Interval
    average_precision: float
    average_precision_bounds: Interval
    log_loss: float
    normalized_entropy: float
    brier: float
    ece: float
    ece_bounds: Interval
    mean_prediction: float
    calibration_ratio: float
    base_rate: float
    base_rate_ci: Interval
    confusion: tuple[Confusion, ...]
    scores: Scores = field(repr=False)
    # The AUC is clearly under 0.5.
    is_reversed: bool = field(repr=False)

    def at(self, threshold: float) -> Confusion:
        """Counts and rates at any threshold. Check the entry's `exact` unless the threshold was declared."""
        threshold = settings.number(threshold, "threshold")
        declared = (entry for entry in self.confusion if entry.threshold == threshold)
        return next(declared, None) or self.scores.at(threshold)

    def roc_curve(self) -> RocCurve:
        """``(fpr, tpr, thresholds)`` at every bucket edge, from the highest threshold down."""
        return Edges(self.scores).roc_curve()

    def pr_curve(self) -> PrecisionRecallCurve:
        """``(precision, recall, thresholds)`` by rising threshold. The last point, (1, 0), has no threshold."""
        return Edges(self.scores).pr_curve()

    def partial_auc(self, max_fpr: float) -> float:
        """The area under the ROC curve up to `max_fpr`, standardised as in scikit-learn: chance is 0.5."""
        return float(self._partial_auc(max_fpr).value)

    def partial_auc_bounds(self, max_fpr: float) -> Interval:
        """Bounds that certainly hold the exact `partial_auc`."""
        return self._partial_auc(max_fpr).bounds

    def calibration_curve(self, bins: int = 10, *, strategy: Literal["uniform", "quantile"] = "uniform") -> Calibration:
        """Observed against predicted rates, in bins of equal width ("uniform") or equal count ("quantile")."""
        by_count = settings.choice(strategy, "strategy", ("uniform", "quantile")) == "quantile"
        return calibration(self.scores, settings.whole(bins, "bins", 1, MAX_GROUPS), by_count)

    def gains_table(self, groups: int = 10) -> Gains:
        """Lift and cumulative recall in groups of equal size, from the scores most likely to be positive."""
        return gains(self.scores, settings.whole(groups, "groups", 1, MAX_GROUPS))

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
        edges, ranking = Edges(self.scores), self.scores.ranking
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
        return Edges(self.scores).reaching(Goal(rate, settings.number(goal, rate, 0, 1)))

    def _partial_auc(self, max_fpr: float) -> Estimate:
        return self.scores.ranking.partial_auc(settings.number(max_fpr, "max_fpr", 1e-12, 1))


@entry_for.register
def _(result: BinaryResult, measure: Measure) -> Confusion | None:
    """A rate may be read at any threshold, or at the one for a goal. It needs no @ if only one is declared."""
    if measure.at is not None and "=" in measure.at:
        return result.scores.at_goal(Goal.parse(measure.at))
    if measure.at is not None:
        return result.at(parse_number(measure.at))
    stem = measure.name.removesuffix("_low").removesuffix("_high")
    if stem not in CONFUSION_NAMES or stem in names_of(BinaryResult):
        return None
    if len(result.confusion) != 1:
        raise InputError(f"say at which threshold {measure.name} is meant, as in {measure.name}@0.5")
    return result.confusion[0]


def about_binary(thresholds: list[float], are_default: bool, positive: Label) -> About:
    summary = "the model ranks a positive row above a negative one {auc:%} of the time{auc:ci}; guessing gives 50%"
    group_auc = GroupMean("auc", "Group AUC", "lack a class and so an AUC")
    return About(
        "Binary classification",
        explained(_fields(thresholds), BINARY),
        group_auc,
        at_label="threshold",
        summary=summary,
        convention=f"counting the label {positive!r} as positive",
        has_default_threshold=are_default,
    )


def _fields(thresholds: list[float]) -> Iterator[Field]:
    both = "positives", "negatives"
    yield Field("auc", "AUC", headline=1, is_exported=True, limits=SHARE, rests_on=both)
    yield Field("average_precision", "Average precision", headline=2, is_exported=True, limits=SHARE, rests_on=both)
    yield Field("ks", "KS", is_exported=True, is_smooth=False, rests_on=both, misleads_if=_REVERSED)
    yield Field("gini", "Gini", limits=CORRELATION, rests_on=both)
    yield Field("log_loss", "Log loss", better=Better.LOWER, headline=3, is_exported=True, limits=NOT_NEGATIVE)
    yield Field("normalized_entropy", "Normalized entropy", better=Better.LOWER, is_optional=True, limits=NOT_NEGATIVE)
    yield Field("brier", "Brier score", better=Better.LOWER, is_exported=True, limits=SHARE)
    yield Field("ece", "Calibration error", better=Better.LOWER, is_smooth=False)
    yield Field("mean_prediction", "Mean prediction", is_exported=True, is_merit=False, limits=SHARE)
    yield Field(
        "calibration_ratio", "Calibration ratio", better=Better.NEARER_ONE, is_optional=True, limits=NOT_NEGATIVE
    )
    yield Field(
        "base_rate",
        "Base rate",
        headline=4,
        remark="{positives} positive, {negatives} negative",
        is_exported=True,
        is_merit=False,
        limits=SHARE,
    )
    yield from (Field(name, unit=Unit.TOTAL, better=Better.NEITHER) for name in both)
    yield from (replace(each, is_at_threshold=True) for each in _fields_at_thresholds(thresholds))


def _fields_at_thresholds(thresholds: list[float]) -> Iterator[Field]:
    for threshold in thresholds[:MAX_LISTED_THRESHOLDS]:
        for rate in "accuracy", "recall", "precision", "fpr", "neg_rate":
            better = Better.LOWER if rate == "fpr" else Better.HIGHER
            yield Field(f"{rate}@{threshold!r}", better=better, is_exported=True, is_merit=rate != "neg_rate")
    for rate in "accuracy", "balanced_accuracy", "recall", "sensitivity", "specificity", "f1":
        yield Field(rate, limits=SHARE)
    yield Field("precision", limits=SHARE, defined_with="recall")
    yield Field("npv", limits=SHARE, defined_with="specificity")
    yield Field("false_omission_rate", better=Better.LOWER, limits=SHARE, defined_with="specificity")
    yield Field("neg_rate", limits=SHARE)
    yield Field("mcc", limits=CORRELATION, defined_with="balanced_accuracy")
    yield from (Field(name, better=Better.LOWER, limits=SHARE) for name in ("fpr", "error_rate"))
    yield from (Field(name, unit=Unit.TOTAL) for name in ("tp", "tn", "predicted_positives", "predicted_negatives"))
    yield from (Field(name, unit=Unit.TOTAL, better=Better.LOWER) for name in ("fp", "fn"))
