"""What a multilabel accumulator reports."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np

from streameval.inputs.arrays import Floats
from streameval.inputs.errors import InputError, listed, quoted
from streameval.inputs.labels import Label, to_label
from streameval.metrics.averages import average, average_estimate, precision_to_average
from streameval.metrics.binary.result import BinaryResult
from streameval.metrics.confusion import Confusion, rate_of
from streameval.metrics.multilabel.aggregates import LabelAggregates, MultilabelAggregates
from streameval.results.about import About
from streameval.results.aggregates import Aggregates, Part
from streameval.results.estimate import Estimates
from streameval.results.intervals import wilson
from streameval.results.members import Entries, Metrics, Nested, find, number_named
from streameval.results.metric import (
    SHARE,
    Better,
    Metric,
    Number,
    bounds,
    flag,
    interval,
    metric,
    stand_in,
)
from streameval.results.record import FrozenDict
from streameval.results.result import PlainResult
from streameval.state.histogram import Counts

# The first this many labels are given to Prometheus, and get paired tests.
MAX_LISTED_LABELS = 100

# Its place is each label's weight in an average, or None for the cells of all labels pooled.
OfLabels: TypeAlias = Part[MultilabelAggregates, Floats | None]


def _averaged_rate(model: Metric[float], of: Callable[[Counts], Floats] | None = None) -> Metric[float]:
    rate = of or partial(rate_of, model)

    def formula(part: OfLabels) -> Floats:
        agg = part.parent
        return rate(agg.pooled_counts) if part.place is None else average(rate(agg.counts), part.place)

    return Metric(model.label, model.meaning, formula, limits=SHARE, is_share=model.is_share, is_at_threshold=True)


def _averaged_ranks(model: Metric[float]) -> Metric[float]:
    def formula(part: OfLabels) -> Estimates:
        estimates: Estimates = getattr(part.parent.pooled_ranks if part.place is None else part.parent, model.name)
        return estimates if part.place is None else average_estimate(estimates, part.place)

    return Metric(model.label, model.meaning, formula, limits=SHARE)


class LabelAverages(Metrics):
    """Of the labels for which each is defined, or of all their cells pooled.

    In an average of precision, a label that has positive rows but is never predicted counts as 0.
    """

    precision = _averaged_rate(Confusion.precision, precision_to_average)
    recall = _averaged_rate(Confusion.recall)
    f1 = _averaged_rate(Confusion.f1)
    auc = _averaged_ranks(BinaryResult.auc)
    auc_bounds = bounds(auc)
    average_precision = _averaged_ranks(BinaryResult.average_precision)
    average_precision_bounds = bounds(average_precision)


class _Labels(Entries[BinaryResult, Mapping[Label, BinaryResult]]):
    part_class = LabelAggregates

    def value(self, aggregates: Aggregates, row: int) -> Mapping[Label, BinaryResult]:
        return FrozenDict(self.entries(aggregates, row))

    def find(self, aggregates: Aggregates, stem: str, at: str | None) -> Number | None:
        """A rate may name a threshold after the label, as in ``recall@toxic@0.3``."""
        if at is None:
            return None
        places, (name, _, threshold) = self.places(aggregates), at.rpartition("@")
        for text, rest in (at, None), (name, threshold):
            if (label := to_label(text, "a rule", places)) in places:
                return find(BinaryResult, self.part(aggregates, label, places[label]), stem, rest)
        raise InputError(f"{quoted(at)} is not one of the labels {listed(places, 10)}")


class MultilabelResult(PlainResult):
    """`labels` has each label's binary result, by its name. A rule reads one as in ``auc@toxic``.

    `macro` counts each label alike, `weighted` counts each by its positives, and `micro` pools the cells of all.
    `hamming_loss` is the share of cells that are wrong at `threshold`, and `subset_accuracy` is the share of rows
    in which none is. Skipped cells count in neither.
    """

    aggregates_class = MultilabelAggregates

    threshold = Metric[float]("", "", lambda agg: np.full(len(agg), agg.settings["thresholds"][0]), is_smooth=False)

    @metric(
        "Hamming loss",
        better=Better.LOWER,
        limits=SHARE,
        is_share=True,
        is_at_threshold=True,
        remark="at threshold {threshold}",
    )
    @staticmethod
    def hamming_loss(agg: MultilabelAggregates) -> Floats:
        """The share of single label decisions that are wrong."""
        return rate_of(Confusion.error_rate, agg.pooled_counts)

    @metric("Subset accuracy", limits=SHARE, is_share=True, is_at_threshold=True)
    @staticmethod
    def subset_accuracy(agg: MultilabelAggregates) -> Floats:
        """The share of rows on which every label is right."""
        return agg.subset_accuracy

    subset_accuracy_ci = interval(
        subset_accuracy, lambda agg: wilson(agg.subset_accuracy, agg.summaries.sums[0].rounded(), agg.z)
    )
    exact = flag(lambda agg: agg.pooled_ranks.exact)
    macro = Nested(LabelAverages, lambda agg: np.ones((len(agg), len(agg.places))))
    micro = Nested(LabelAverages)
    weighted = Nested(LabelAverages, lambda agg: agg.counts.positives)
    _macro_auc = stand_in(
        "macro.auc",
        Metric[float]("Macro AUC", "", lambda agg: number_named(MultilabelResult, agg, "macro.auc").estimates()),
        MultilabelAggregates.macro_auc_interval,
    )
    labels = _Labels(BinaryResult, lambda agg: agg.places)

    def _about(self) -> About:
        labels = list(map(str, self.aggregates.settings["labels"]))
        figures = [*(it.name for it in _AVERAGES), "hamming_loss", "subset_accuracy"]
        return About(
            "Multilabel classification",
            figures,
            headlines=["macro.auc", "macro.f1", "micro.f1", "hamming_loss"],
            exported=[*figures, *(f"auc@{label}" for label in labels[:MAX_LISTED_LABELS])],
            # Only a label has counts of positives and negatives, so no metric can rest on those of a slice.
            metrics={it.name: it.but(rests_on=()) for it in (*_AVERAGES, *_RANKED)},
            tested_by="_macro.auc",
            at_label="label",
            summary=(
                "the model gets every label right on {subset_accuracy} of them{subset_accuracy:ci}, "
                "and {hamming_loss} of its single decisions are wrong"
            ),
            convention="counting the value 1 as positive",
            outputs=labels,
        )


_RANKED = BinaryResult.auc, BinaryResult.gini, BinaryResult.ks, BinaryResult.average_precision
_AVERAGES = (
    LabelAverages.auc.but(
        "Macro AUC",
        name="macro.auc",
        meaning="How well each label's rows are ranked above the rest, on average; 0.5 is chance.",
    ),
    LabelAverages.average_precision.but(
        "Macro average precision",
        name="macro.average_precision",
        meaning="The share of alarms that are right, averaged over thresholds and then labels.",
    ),
    LabelAverages.f1.but(
        "Macro F1",
        name="macro.f1",
        meaning="Precision and recall in one number, with every label counting alike; 1 is perfect.",
    ),
    LabelAverages.f1.but(
        "Micro F1", name="micro.f1", meaning="Precision and recall in one number, with common labels counting more."
    ),
)
