"""The mean of any number that users work out for each row, such as profit, a loss of their own or latency."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from streameval.accumulators.accumulator import PlainAccumulator, store_of
from streameval.inputs import settings
from streameval.inputs.arrays import Floats
from streameval.inputs.defaults import BUCKET_BUDGET
from streameval.metrics.moments import Moments
from streameval.metrics.quantiles import Quantile, quantile_levels, quantiles
from streameval.results.about import About
from streameval.results.aggregates import Aggregates, cached
from streameval.results.estimate import Intervals
from streameval.results.metric import (
    NOT_NEGATIVE,
    Better,
    Unit,
    interval,
    metric,
)
from streameval.results.notes import Note
from streameval.results.result import PlainResult
from streameval.results.text import Text, interval_of
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Input
from streameval.state.terms import TermsKind


class MeanAggregates(Aggregates):
    scored_input = "value"

    @property
    def moments(self) -> Moments:
        return Moments(**self.sums)

    @cached
    def mean_interval(self) -> Intervals:
        return self.moments.interval(self.z, self.groups.confidence, is_within_0_and_1=~self.summaries.non_binary)

    def own_notes(self) -> Iterator[Note]:
        lacks_interval = np.isnan(self.mean_interval[0]) & ~np.isnan(self.z)
        yield Note(
            lacks_interval, Text("{} is undefined: it needs at least two rows that differ.", interval_of("mean"))
        )
        yield self.weights_note()


class MeanResult(PlainResult):
    """All are weighted. `std` divides by the total weight, as NumPy's does, and not by one less.

    `mean_ci` is Student's interval, or Wilson's if every value is 0 or 1.
    """

    aggregates_class = MeanAggregates

    @metric("Mean", unit=Unit.DATA)
    @staticmethod
    def mean(agg: MeanAggregates) -> Floats:
        """The average value."""
        return agg.moments.mean

    mean_ci = interval(mean, lambda agg: agg.mean_interval)

    @metric("Sum", unit=Unit.TOTAL)
    @staticmethod
    def sum(agg: MeanAggregates) -> Floats:
        """The total of the values."""
        return np.where(agg.rows > 0, agg.moments.total.rounded(), np.nan)

    @metric("Standard deviation", unit=Unit.DATA, better=Better.LOWER, limits=NOT_NEGATIVE)
    @staticmethod
    def std(agg: MeanAggregates) -> Floats:
        """How far a value typically lies from the mean."""
        return agg.moments.std

    quantiles = quantiles(lambda agg: agg.settings["quantiles"])

    def _about(self) -> About:
        settings = self.aggregates.settings
        figures = ["mean", "sum", "std", *(f"quantile@{q}" for q in settings["quantiles"])]
        better = Better.HIGHER if settings["higher_is_better"] else Better.LOWER
        return About(
            "Mean of a value",
            figures,
            headlines=["mean", "std", "sum"],
            exported=figures,
            metrics={it.name: it.but(better=better) for it in (MeanResult.mean, MeanResult.sum, Quantile.value)},
            at_label="q",
            summary="the mean is {mean}{mean:ci} and the total is {sum}",
            convention=f"taking {better.name.lower()} as better",
            detail="A value typically lies {std} from the mean.",
        )


class MeanAccumulator(PlainAccumulator[MeanResult], stored_name="mean"):
    """The mean, sum, standard deviation and quantiles of a number, with no rounding until the end.

    Args:
        higher_is_better: Decides which slices count as the weakest.
        quantiles: Quantiles of the value to report, such as ``[0.5, 0.99]``.
        max_buckets: Quantiles are exact up to this many distinct values, and bounded beyond.
        bucket_budget: The buckets that all slices and windows share. None is no limit.
        frequency_weights: Each weight counts repeats of its row. Otherwise weights leave `mean_ci` undefined.
        missing: Whether a row with a null or NaN is counted in `skipped` or refused.

    Magnitudes over 1e60 are refused, and those under 1e-60 count as zero.

    >>> MeanAccumulator().update([1e17, 3, -1e17]).compute().mean
    1.0
    """

    def __init__(
        self,
        higher_is_better: bool = True,
        quantiles: Iterable[float] = (),
        *,
        max_buckets: int | None = 65_536,
        bucket_budget: int | None = BUCKET_BUDGET,
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        kind = MeanKind(
            higher_is_better=settings.flag(higher_is_better, "higher_is_better"),
            quantiles=quantile_levels(quantiles),
            max_buckets=settings.bucket_limit(max_buckets),
            bucket_budget=settings.bucket_budget(bucket_budget),
            frequency_weights=frequency_weights,
            missing=missing,
        )
        super().__init__(kind, MeanResult)

    def update(self, value: object, weight: object = None) -> Self:
        """Add a column of values, or one value, in any of the containers that the other accumulators take."""
        store_of(self).update([value], weight)
        return self


class MeanKind(TermsKind):
    def __init__(self, **given: Any) -> None:
        self.inputs = {"value": Input()}
        sums = {"total": ["value"], "squares": ["value", "value"]}
        super().__init__(sums, histograms=[["value"]] if given["quantiles"] else [], checks_binary=True, **given)

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        return {"mean": self.term(batch, "value")}

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        return [Moments(*sums).spread]
