"""What a binary accumulator reports."""

from functools import cached_property, partial
from typing import Literal

import numpy as np

from streameval.inputs import settings
from streameval.inputs.arrays import Floats
from streameval.inputs.errors import InputError
from streameval.metrics.binary.aggregates import BinaryAggregates
from streameval.metrics.binary.calibration import Calibration, calibration, expected_calibration_error, no_calibration
from streameval.metrics.binary.gains import Gains, gains
from streameval.metrics.binary.goals import Goal
from streameval.metrics.binary.ranked_buckets import PrecisionRecallCurve, RankedBuckets, RocCurve
from streameval.metrics.confusion import Confusion, Cut, listed_rates, rate_of
from streameval.results.about import About, GroupMean
from streameval.results.aggregates import Aggregates, Part
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimate, Estimates, Interval, Intervals
from streameval.results.intervals import wilson
from streameval.results.members import EntryTuple, parse_number
from streameval.results.metric import CORRELATION, NOT_NEGATIVE, SHARE, Better, Unit, bounds, flag, interval, metric
from streameval.results.result import PlainResult

MAX_GROUPS = 100_000
_BOTH_CLASSES = "positives", "negatives"
_REVERSED = "the AUC is clearly under 0.5, and ks is as large for scores that rank the positives last"


class BestThreshold(Confusion):
    """The best bucket edge and its `value`: F1, recall - FPR, or the total cost.

    The best value of any threshold, also one inside a bucket, certainly lies in `value_bounds`.
    With weights far apart, rounding chooses among thresholds whose values agree to the last digits.
    """

    def __init__(self, aggregates: Aggregates, best: Estimate[float]) -> None:
        super().__init__(aggregates, 0)
        vars(self).update(_best=best)

    _best: Estimate[float]

    @property
    def value(self) -> float:
        return self._best.value

    @property
    def value_bounds(self) -> Interval:
        return self._best.bounds

    def __reduce__(self) -> tuple[object, ...]:
        return BestThreshold, (self.aggregates, self._best)

    def _public_names(self) -> list[str]:
        return [*super()._public_names(), "value", "value_bounds"]


class _Thresholds(EntryTuple[Confusion]):
    def choose(self, agg: BinaryAggregates, stem: str, at: str | None) -> Aggregates | None:
        """A rate may be read at any threshold, or at the one for a goal. It needs no @ if only one is declared."""
        if at is None:
            thresholds = agg.settings["thresholds"]
            if len(thresholds) != 1:
                example = f"{agg.suffix}@{thresholds[0]}" if agg.suffix else "@0.5"
                raise InputError(f"say at which threshold {stem} is meant, as in {stem}{example}")
            return super().choose(agg, stem, repr(thresholds[0]))
        if "=" in at:
            return Part(agg, agg.scale.cut_for_goal(agg.summaries.histograms, Goal.parse(at)), is_declared=False)
        threshold = parse_number(at)
        return super().choose(agg, stem, at) or _at_any_threshold(agg, threshold)


def _at_any_threshold(agg: BinaryAggregates, threshold: float) -> Aggregates:
    return Part(agg, agg.scale.cuts(agg.summaries.histograms, [threshold])[0], is_declared=False)


def _gini_interval(agg: BinaryAggregates) -> Intervals:
    low, high = agg.auc_interval
    return 2 * low - 1, 2 * high - 1


def _base_rate_interval(agg: BinaryAggregates) -> Intervals:
    return wilson(BinaryResult.base_rate.of(agg).value, agg.ranks.positives + agg.ranks.negatives, agg.z)


class BinaryResult(PlainResult):
    """A classifier's metrics. One that is undefined is NaN, with the reason in `notes`.

    `auc`, `ks` and `average_precision` are exact when `exact` is true. Otherwise their ``_bounds`` certainly
    hold the exact value for these rows; that is arithmetic, where `auc_ci` is DeLong's interval at the level
    `confidence`. `confusion` has one entry per declared threshold, ascending, and is always exact.
    `ece` is the expected calibration error over ten bins of equal width. `positives` and `negatives` are weighted.
    `normalized_entropy` is `log_loss` over that of always predicting `base_rate`, and `calibration_ratio` is
    `mean_prediction` over `base_rate`.
    """

    aggregates: BinaryAggregates
    aggregates_class = BinaryAggregates
    last = "confidence", "confusion", "notes"

    @metric("Positives", unit=Unit.TOTAL, better=Better.NEITHER, is_count=True)
    @staticmethod
    def positives(agg: BinaryAggregates) -> Floats:
        """The rows whose outcome is positive."""
        return agg.ranks.positives

    @metric("Negatives", unit=Unit.TOTAL, better=Better.NEITHER, is_count=True)
    @staticmethod
    def negatives(agg: BinaryAggregates) -> Floats:
        """The rows whose outcome is negative."""
        return agg.ranks.negatives

    exact = flag(lambda agg: agg.ranks.exact)

    @metric("AUC", limits=SHARE, rests_on=_BOTH_CLASSES)
    @staticmethod
    def auc(agg: BinaryAggregates) -> Estimates:
        """How often a positive row outranks a negative one, with a tie as half; 0.5 is chance and 1 is perfect."""
        return agg.ranks.auc

    auc_bounds = bounds(auc)
    auc_ci = interval(auc, lambda agg: agg.auc_interval)

    @metric("Gini", limits=CORRELATION, rests_on=_BOTH_CLASSES)
    @staticmethod
    def gini(agg: BinaryAggregates) -> Estimates:
        """The AUC on a scale where 0 is chance and 1 is perfect."""
        return agg.ranks.auc.mapped(lambda auc: 2 * auc - 1)

    gini_bounds = bounds(gini)
    gini_ci = interval(gini, _gini_interval)

    @metric("KS", is_smooth=False, rests_on=_BOTH_CLASSES, misleads_if=_REVERSED)
    @staticmethod
    def ks(agg: BinaryAggregates) -> Estimates:
        """The widest gap between the shares of positives and of negatives flagged; 0 is chance."""
        return agg.ranks.ks

    ks_bounds = bounds(ks)

    @metric("Average precision", limits=SHARE, rests_on=_BOTH_CLASSES)
    @staticmethod
    def average_precision(agg: BinaryAggregates) -> Estimates:
        """The share of alarms that are right, averaged over thresholds; chance is the base rate."""
        return agg.ranks.average_precision

    average_precision_bounds = bounds(average_precision)

    @metric("Log loss", better=Better.LOWER, limits=NOT_NEGATIVE)
    @staticmethod
    def log_loss(agg: BinaryAggregates) -> Floats:
        """A penalty on the probabilities that is heaviest for confident mistakes; 0 is perfect."""
        weight, log_loss, _, _ = agg.summaries.sums
        return log_loss / weight

    @metric("Normalized entropy", better=Better.LOWER, limits=NOT_NEGATIVE, is_optional=True)
    @staticmethod
    def normalized_entropy(agg: BinaryAggregates) -> Floats:
        """The log loss over that of always predicting the base rate; under 1 is better than that."""
        # The entropy is worked out from the rarer class's share, since the other may round to 1.
        positives, negatives = agg.ranks.positives, agg.ranks.negatives
        rare = ratio(np.minimum(positives, negatives), positives + negatives)
        entropy = -rare * np.log(np.where(rare > 0, rare, 1)) - (1 - rare) * np.log1p(-rare)
        return ratio(BinaryResult.log_loss.of(agg).value, entropy)

    @metric("Brier score", better=Better.LOWER, limits=SHARE)
    @staticmethod
    def brier(agg: BinaryAggregates) -> Floats:
        """The mean squared gap between the probability and the outcome; 0 is perfect."""
        weight, _, brier, _ = agg.summaries.sums
        return brier / weight

    @metric("Calibration error", better=Better.LOWER, is_smooth=False, is_share=True)
    @staticmethod
    def ece(agg: BinaryAggregates) -> Estimates:
        """How far a predicted probability typically lies from the actual rate."""
        return expected_calibration_error(agg.summaries.histograms, agg.scale, agg.are_probabilities, agg.ranks.slack)

    ece_bounds = bounds(ece)

    @metric("Mean prediction", limits=SHARE, is_share=True, is_merit=False)
    @staticmethod
    def mean_prediction(agg: BinaryAggregates) -> Floats:
        """The share of rows that the model expects to be positive."""
        weight, _, _, score = agg.summaries.sums
        return (score if agg.scale.sign > 0 else weight - score) / weight

    @metric("Calibration ratio", better=Better.NEARER_ONE, limits=NOT_NEGATIVE, is_optional=True)
    @staticmethod
    def calibration_ratio(agg: BinaryAggregates) -> Floats:
        """Expected positives over actual ones; 1 is best."""
        return ratio(BinaryResult.mean_prediction.of(agg).value, BinaryResult.base_rate.of(agg).value)

    @metric(
        "Base rate", limits=SHARE, is_share=True, is_merit=False, remark="{positives} positive, {negatives} negative"
    )
    @staticmethod
    def base_rate(agg: BinaryAggregates) -> Floats:
        """The share of rows that are positive."""
        return ratio(agg.ranks.positives, agg.ranks.positives + agg.ranks.negatives)

    base_rate_ci = interval(base_rate, _base_rate_interval)
    confusion = _Thresholds(Confusion, lambda agg: agg.cuts)

    def _about(self) -> About:
        ranking = ["auc", "average_precision", "ks"]
        calibration = ["ece", "mean_prediction", "calibration_ratio", "base_rate"]
        rates = listed_rates(self.aggregates.settings["thresholds"])
        return About(
            "Binary classification",
            figures=[*ranking, "gini", "log_loss", "normalized_entropy", "brier", *calibration],
            headlines=["auc", "average_precision", "log_loss", "base_rate"],
            exported=[*ranking, "log_loss", "brier", "mean_prediction", "base_rate", *rates],
            group_mean=GroupMean("auc", "Group AUC", "lack a class and so an AUC"),
            at_label="threshold",
            summary=(
                "the model ranks a positive row above a negative one {auc:%} of the time{auc:ci}; guessing gives 50%"
            ),
            convention=f"counting the label {self.aggregates.positive!r} as positive",
        )

    @cached_property
    def ranked_buckets(self) -> RankedBuckets:
        summaries = self._own.summaries
        return RankedBuckets(summaries.histograms, self._own.scale, float(summaries.rounded_rows[0]))

    def at(self, threshold: float) -> Confusion:
        """Counts and rates at any threshold. Check the entry's `exact` unless the threshold was declared."""
        threshold = settings.number(threshold, "threshold")
        declared: list[float] = self.aggregates.settings["thresholds"]
        if threshold in declared:
            return self.confusion[declared.index(threshold)]
        return Confusion(_at_any_threshold(self._own, threshold), 0)

    def roc_curve(self) -> RocCurve:
        """``(fpr, tpr, thresholds)`` at every bucket edge, from the highest threshold down."""
        return self.ranked_buckets.roc_curve()

    def pr_curve(self) -> PrecisionRecallCurve:
        """``(precision, recall, thresholds)`` by rising threshold. The last point, (1, 0), has no threshold."""
        return self.ranked_buckets.pr_curve()

    def partial_auc(self, max_fpr: float) -> float:
        """The area under the ROC curve up to `max_fpr`, standardised as in scikit-learn: chance is 0.5."""
        return float(self._partial_auc(max_fpr).value)

    def partial_auc_bounds(self, max_fpr: float) -> Interval:
        """Bounds that certainly hold the exact `partial_auc`."""
        return self._partial_auc(max_fpr).bounds

    def calibration_curve(self, bins: int = 10, *, strategy: Literal["uniform", "quantile"] = "uniform") -> Calibration:
        """Observed against predicted rates, in bins of equal width ("uniform") or equal count ("quantile")."""
        by_count = settings.choice(strategy, "strategy", ("uniform", "quantile")) == "quantile"
        bins, own = settings.whole(bins, "bins", 1, MAX_GROUPS), self._own
        if not (self.n and own.are_probabilities[0]):
            return no_calibration()
        return calibration(self.ranked_buckets, bins, by_count, counts_rows=not own.is_sampled[0])

    def gains_table(self, groups: int = 10) -> Gains:
        """Lift and cumulative recall in groups of equal size, from the scores most likely to be positive."""
        return gains(self.ranked_buckets, settings.whole(groups, "groups", 1, MAX_GROUPS), self.is_weighted)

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
        ranking = self.ranked_buckets
        ranking.require_rows(negatives=metric == "youden")
        if fp_cost is not None or fn_cost is not None:
            if metric is not None:
                raise InputError("best_threshold takes a metric, or fp_cost and fn_cost, not both")
            alarm, miss = settings.number(fp_cost, "fp_cost", 0, 1e100), settings.number(fn_cost, "fn_cost", 0, 1e100)
            return self._best(*ranking.optimum(lambda counts: -(alarm * counts.fp + miss * counts.fn), -1))
        if settings.choice("f1" if metric is None else metric, "metric", ("f1", "youden")) == "f1":
            return self._best(*ranking.optimum(partial(rate_of, Confusion.f1), 1))
        return self._best(*ranking.optimum(lambda counts: ranking.gaps(counts.tp, counts.fp), ranking.pairs))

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
        return self._confusion(self.ranked_buckets.reaching(Goal(rate, settings.number(goal, rate, 0, 1))))

    @cached_property
    def _own(self) -> BinaryAggregates:
        return self.aggregates.only(self.row)

    def _confusion(self, cut: Cut) -> Confusion:
        return Confusion(Part(self._own, cut, is_declared=False), 0)

    def _best(self, cut: Cut, value: Estimate[float]) -> BestThreshold:
        return BestThreshold(Part(self._own, cut, is_declared=False), value)

    def _partial_auc(self, max_fpr: float) -> Estimate[float]:
        return self.ranked_buckets.partial_auc(settings.number(max_fpr, "max_fpr", 1e-12, 1))
