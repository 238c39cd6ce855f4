"""The mean of any number that users work out for each row, such as profit, a loss of their own or latency."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from streameval.accumulators.accumulator import PlainAccumulator, cells_of
from streameval.inputs import settings
from streameval.inputs.arrays import Floats
from streameval.inputs.labels import Labels
from streameval.metrics.meanings import MEAN, explained
from streameval.metrics.moments import Moments
from streameval.metrics.quantiles import Quantile, quantile_levels, quantiles_of
from streameval.results.fields import NOT_NEGATIVE, About, Better, Field, Unit
from streameval.results.notes import Note
from streameval.results.record import Interval
from streameval.results.result import Metrics
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Input
from streameval.state.summaries import Summaries
from streameval.state.terms import TermsKind


@dataclass(frozen=True, eq=False)
class MeanResult(Metrics):
    """All are weighted. `std` divides by the total weight, as NumPy's does, and not by one less.

    `mean_ci` is Student's interval, or Wilson's if every value is 0 or 1.
    """

    mean: float
    mean_ci: Interval
    sum: float
    std: float
    quantiles: tuple[Quantile, ...]


class MeanAccumulator(PlainAccumulator[MeanResult], stored_name="mean"):
    """The mean, sum, standard deviation and quantiles of a number, with no rounding until the end.

    Args:
        higher_is_better: Decides which slices count as the weakest.
        quantiles: Quantiles of the value to report, such as ``[0.5, 0.99]``.
        max_buckets: Quantiles are exact up to this many distinct values, and bounded beyond.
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
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        kind = MeanKind(
            higher_is_better=settings.flag(higher_is_better, "higher_is_better"),
            quantiles=quantile_levels(quantiles),
            max_buckets=settings.bucket_limit(max_buckets),
            frequency_weights=frequency_weights,
            missing=missing,
        )
        super().__init__(kind)

    def update(self, value: Any, weight: Any = None) -> Self:
        """Add a column of values, or one value, in any of the containers that the other accumulators take."""
        cells_of(self).update([value], weight)
        return self


class MeanKind(TermsKind[MeanResult]):
    def __init__(self, **given: Any) -> None:
        self.inputs = {"value": Input()}
        sums = {"total": ["value"], "squares": ["value", "value"]}
        super().__init__(sums, histograms=[["value"]] if given["quantiles"] else [], checks_binary=True, **given)
        better = Better.HIGHER if given["higher_is_better"] else Better.LOWER
        fields = (
            Field("mean", "Mean", Unit.DATA, better, headline=1, is_exported=True),
            Field("sum", "Sum", Unit.TOTAL, better, headline=3, is_exported=True),
            Field(
                "std", "Standard deviation", Unit.DATA, Better.LOWER, headline=2, is_exported=True, limits=NOT_NEGATIVE
            ),
            *(
                Field(f"quantile@{q}", f"Quantile {q:g}", Unit.DATA, better, is_exported=True, is_smooth=False)
                for q in given["quantiles"]
            ),
        )
        summary = "the mean is {mean}{mean:ci} and the total is {sum}"
        detail = "A value typically lies {std} from the mean."
        self.about = About(
            "Mean of a value",
            explained(fields, MEAN),
            at_label="q",
            scored_input="value",
            summary=summary,
            detail=detail,
        )

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        return {"mean": self.term(batch, "value")}

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        return [Moments(*sums).spread]

    def read(self, summaries: Summaries, labels: Labels, confidence: float) -> MeanResult:
        moments = Moments(**self.sums(summaries))
        z = self.critical_values(summaries, confidence)
        interval = moments.interval(z, confidence, is_within_0_and_1=~summaries.non_binary)
        return self.result(
            MeanResult,
            summaries,
            confidence,
            [
                Note(
                    np.isnan(interval[0]) & ~np.isnan(z),
                    "mean_ci is undefined: it needs at least two rows that differ.",
                )
            ],
            mean=moments.mean,
            mean_ci=interval,
            sum=np.where(summaries.rows > 0, moments.total.rounded(), np.nan),
            std=moments.std,
            quantiles=quantiles_of(summaries, self.settings["quantiles"]),
        )
