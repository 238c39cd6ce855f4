"""A model's scores with no labels: all that can be known of it before the labels come."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from streameval import kernel
from streameval.accumulators.accumulator import PlainAccumulator, store_of
from streameval.inputs import settings
from streameval.inputs.arrays import Floats
from streameval.inputs.defaults import BUCKET_BUDGET
from streameval.inputs.focus import Focus
from streameval.metrics.moments import Moments
from streameval.metrics.quantiles import Quantile, quantile, quantiles
from streameval.metrics.repeats import Repeats
from streameval.results.about import MAX_LISTED_THRESHOLDS, About
from streameval.results.aggregates import Aggregates, cached
from streameval.results.arithmetic import ratio
from streameval.results.metric import (
    SHARE,
    Better,
    Unit,
    metric,
)
from streameval.results.notes import Note
from streameval.results.result import PlainResult
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Input
from streameval.state.terms import TermsKind

_LEVELS = (0.01, 0.1, 0.5, 0.9, 0.99)
_TOO_LARGE = f"`mean` and `std` are undefined: a score is infinite, or beyond ±{kernel.MAX_VALUE:g}."


class ScoreAggregates(Aggregates):
    @property
    def moments(self) -> Moments:
        return Moments(**self.sums)

    @cached
    def ends(self) -> tuple[Floats, Floats]:
        """The lowest and the highest score."""
        return quantile(self.summaries, 0).value, quantile(self.summaries, 1).value

    def own_notes(self) -> Iterator[Note]:
        yield Note(np.isnan(self.moments.mean), _TOO_LARGE)
        yield Note((self.ends[0] == self.ends[1]) & (self.rows > 1), "Every row has the same score.")
        yield Repeats.of(self.summaries.histograms, self.rows, self.is_weighted).note(self.is_weighted)


def _thresholds(agg: ScoreAggregates) -> list[float]:
    thresholds: list[float] = agg.settings["thresholds"]
    return thresholds


class ScoreResult(PlainResult):
    """All are weighted. `share_at_least` maps each declared threshold to the share of rows at or above it."""

    aggregates_class = ScoreAggregates

    @metric("Mean", unit=Unit.DATA, better=Better.NEITHER)
    @staticmethod
    def mean(agg: ScoreAggregates) -> Floats:
        """The average score."""
        return agg.moments.mean

    @metric("Standard deviation", unit=Unit.DATA, better=Better.NEITHER)
    @staticmethod
    def std(agg: ScoreAggregates) -> Floats:
        """How far a value typically lies from the mean."""
        return agg.moments.std

    @metric("Lowest", unit=Unit.DATA, better=Better.NEITHER, is_smooth=False)
    @staticmethod
    def min(agg: ScoreAggregates) -> Floats:
        """The lowest score."""
        return agg.ends[0]

    @metric("Highest", unit=Unit.DATA, better=Better.NEITHER, is_smooth=False)
    @staticmethod
    def max(agg: ScoreAggregates) -> Floats:
        """The highest score."""
        return agg.ends[1]

    quantiles = quantiles(lambda agg: _LEVELS)

    @metric("Share at {at} or more", better=Better.NEITHER, limits=SHARE, is_share=True).at_each(_thresholds)
    @staticmethod
    def share_at_least(agg: ScoreAggregates, threshold: float) -> Floats:
        """The share of rows whose score is {at} or more."""
        histograms = agg.summaries.histograms
        counts = histograms.counts_at(histograms.count_below(np.array([threshold])))
        return ratio(counts.fp, counts.fp + counts.tn)[:, 0]

    def _about(self) -> About:
        shares = [f"share_at_least@{at!r}" for at in self.aggregates.settings["thresholds"][:MAX_LISTED_THRESHOLDS]]
        figures = ["mean", "std", "min", *(f"quantile@{q}" for q in _LEVELS), "max", *shares]
        meaning = "The score that a share {at} of the rows do not exceed."
        return About(
            "Scores",
            figures,
            headlines=["mean", "std", "min", "max"],
            exported=figures,
            metrics={"quantile": Quantile.value.but(meaning=meaning, better=Better.NEITHER)},
            summary="the scores run from {min} to {max}, with a mean of {mean}{mean:ci}",
            detail="Half of them are at most {quantile@0.5}, and nine in ten at most {quantile@0.9}.",
        )


class ScoreAccumulator(PlainAccumulator[ScoreResult], stored_name="scores"):
    """The distribution of a model's scores, on any scale. `streameval.drift` compares two.

    Args:
        thresholds: Where the counts of rows below, at and above are kept exactly.
        max_buckets: Results are exact up to this many distinct scores, and bounded beyond. None keeps every score.
        bucket_budget: The buckets that all slices and windows share. None is no limit.
        focus: Scores, and (low, high) ranges of them, whose rows get `max_buckets` further buckets.
        frequency_weights: Each weight counts repeats of its row.
        missing: Whether a row with a null or NaN is counted in `skipped` or refused.

    >>> result = ScoreAccumulator(thresholds=[0.5]).update([0.25, 0.25, 0.5, 1]).compute()
    >>> result.mean, result.max, result.share_at_least[0.5]
    (0.5, 1.0, 0.5)
    """

    def __init__(
        self,
        *,
        thresholds: Iterable[float] | float = (),
        max_buckets: int | None = 65_536,
        bucket_budget: int | None = BUCKET_BUDGET,
        focus: Focus = (),
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        kind = ScoreKind(
            thresholds=sorted({settings.number(value, "a threshold") for value in settings.several(thresholds)}),
            max_buckets=settings.bucket_limit(max_buckets),
            bucket_budget=settings.bucket_budget(bucket_budget),
            focus=focus,
            frequency_weights=frequency_weights,
            missing=missing,
        )
        super().__init__(kind, ScoreResult)

    def update(self, prediction: object, *, weight: object = None) -> Self:
        """Add a column of scores, or one score, in any of the containers that the other accumulators take."""
        store_of(self).update([prediction], weight)
        return self


class ScoreKind(TermsKind):
    def __init__(self, **given: Any) -> None:
        self.inputs = {"prediction": Input()}
        sums = {"total": ["summable"], "squares": ["summable", "summable"]}
        super().__init__(sums, histograms=[["score"]], cuts=given["thresholds"], **given)

    def terms(self, used: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """The histogram takes any score, and the sums only those within their limit. Adding 0 turns -0 into 0."""
        scores = used["prediction"] + 0.0
        return {"score": scores, "summable": np.where(np.abs(scores) <= kernel.MAX_VALUE, scores, np.nan)}

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        scores, thresholds = self.term(batch, "score"), self.settings["thresholds"][:MAX_LISTED_THRESHOLDS]
        shares = {f"share_at_least@{threshold}": 1.0 * (scores >= threshold) for threshold in thresholds}
        return {"mean": self.term(batch, "summable"), **shares}

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        return [Moments(*sums).spread]
