"""Forecasts that give several quantiles for each row: their loss, and whether they hold as often as they claim."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from streameval.accumulators.accumulator import PairAccumulator
from streameval.inputs.arrays import Array, Floats, column, column_names, column_or_matrix
from streameval.inputs.columns import numbers
from streameval.inputs.errors import ColumnError, listed
from streameval.inputs.labels import Labels
from streameval.inputs.selection import Selection, require_one_length
from streameval.metrics.forecast.levels import central_intervals, columns_of, forecast_levels, in_order_of
from streameval.metrics.meanings import FORECAST, explained
from streameval.metrics.moments import Moments
from streameval.results.fields import NOT_NEGATIVE, SHARE, About, Better, Field, Unit
from streameval.results.intervals import wilson
from streameval.results.notes import Note
from streameval.results.record import Interval
from streameval.results.result import Metrics
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Input
from streameval.state.summaries import Summaries
from streameval.state.terms import TermsKind

_ALL_ZERO = "Every actual is 0, so weighted_quantile_loss is undefined; pinball is not."
_CROSSED = (
    "In some rows a quantile is above that of a higher level. They are scored as given, so an interval whose ends "
    "are reversed holds nothing and has a negative width."
)
_NO_SPREAD = "pinball_ci is undefined at some level: it needs at least two rows whose losses differ."


@dataclass(frozen=True, eq=False)
class ForecastResult(Metrics, counts=("crossed",)):
    """All are weighted, and pool the rows.

    `pinball` and `coverage` are by level. The `interval_` fields are by the share that a central interval should
    hold: 0.8 is the one from level 0.1 to level 0.9. `crossed` counts the rows whose quantiles are out of order.
    """

    weighted_quantile_loss: float
    pinball: Mapping[float, float]
    pinball_ci: Mapping[float, Interval]
    coverage: Mapping[float, float]
    coverage_ci: Mapping[float, Interval]
    interval_coverage: Mapping[float, float]
    interval_coverage_ci: Mapping[float, Interval]
    interval_width: Mapping[float, float]
    crossed: float


class ForecastAccumulator(PairAccumulator[ForecastResult], stored_name="forecast"):
    """The pinball loss, coverage and intervals of quantile forecasts, in constant memory.

    The prediction is a matrix or frame with a column for each level, in their order, or a mapping from level to
    column. A frame whose columns are named by the levels is read by name. A row that lacks any quantile is missing.

    Args:
        levels: Of the quantiles, each between 0 and 1.
        frequency_weights: Each weight counts repeats of its row. Otherwise weights leave intervals undefined.
        missing: Whether a row with a null or NaN is counted in `skipped` or refused.

    Magnitudes over 1e60 are refused, and those under 1e-60 count as zero.

    >>> result = ForecastAccumulator(levels=[0.25, 0.75]).update([[8, 12], [8, 12]], [10, 16]).compute()
    >>> result.pinball[0.75], result.interval_coverage[0.5]
    (1.75, 0.5)
    """

    def __init__(
        self,
        levels: Iterable[float] = (0.1, 0.5, 0.9),
        *,
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        kind = ForecastKind(levels=forecast_levels(levels), frequency_weights=frequency_weights, missing=missing)
        super().__init__(kind)


class ForecastKind(TermsKind[ForecastResult]):
    """Losses and widths are summed as halves, since a difference of two inputs may be twice the largest term."""

    def __init__(self, levels: list[float], **given: Any) -> None:
        self._given_order = levels
        self._levels = sorted(levels)
        self._intervals = central_intervals(levels)
        quantiles = Input(matrix_columns=list(map(str, levels)), arrange=partial(in_order_of, levels))
        self.inputs = {"prediction": quantiles, "actual": Input()}
        sums = {"size": ["size"], "crossed": ["crossed"]}
        for level in self._levels:
            loss, covered = f"loss@{level}", f"covered@{level}"
            sums |= {loss: [loss], f"squares@{level}": [loss, loss], covered: [covered]}
        for share in self._intervals:
            sums |= {name: [name] for name in (f"inside@{share}", f"width@{share}")}
        super().__init__(sums, levels=levels, **given)
        del self.settings["max_buckets"]
        fields = explained(_fields(self._levels, list(self._intervals)), FORECAST)
        summary = "the quantiles' weighted loss is {weighted_quantile_loss} of the actuals{weighted_quantile_loss:ci}"
        widest = max(self._intervals, default=None)
        held = f"{{interval_coverage@{widest}}}"
        detail = f"The interval that should hold {100 * widest:g}% of the actuals holds {held}." if widest else ""
        self.about = About("Forecast", fields, at_label="level", summary=summary, detail=detail)

    def compared_settings(self) -> Mapping[str, Any]:
        """The order of the levels says only how to read a matrix, so it does not stop a merge."""
        return {**self.settings, "levels": self._levels}

    def unwrap(self, given: Sequence[Any]) -> list[Array]:
        actual = column(given[1], "actual")
        return [self._matrix(given[0], len(actual)), actual]

    def batch(self, selection: Selection, used: Mapping[str, Floats]) -> Batch:
        selection.within_limits("actual", used["actual"])
        for quantile in used["prediction"].T:
            selection.within_limits("prediction", quantile)
        return super().batch(selection, used)

    def terms(self, used: Mapping[str, Floats]) -> Mapping[str, Floats]:
        actual = used["actual"]
        ascending = used["prediction"].T[np.argsort(self._given_order)]
        quantiles = dict(zip(self._levels, ascending, strict=True))
        terms: dict[str, Any] = {"size": np.abs(actual), "crossed": (ascending[:-1] > ascending[1:]).any(axis=0)}
        for level, quantile in quantiles.items():
            shortfall = (actual - quantile) / 2
            terms[f"loss@{level}"] = np.maximum(level * shortfall, (level - 1) * shortfall)
            terms[f"covered@{level}"] = actual <= quantile
        for share, (low, high) in self._intervals.items():
            terms[f"inside@{share}"] = (quantiles[low] <= actual) & (actual <= quantiles[high])
            terms[f"width@{share}"] = (quantiles[high] - quantiles[low]) / 2
        return terms

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        values = {}
        for level in self._levels:
            values[f"pinball@{level}"] = 2 * self.term(batch, f"loss@{level}")
            values[f"coverage@{level}"] = self.term(batch, f"covered@{level}")
        for share in self._intervals:
            values[f"interval_coverage@{share}"] = self.term(batch, f"inside@{share}")
            values[f"interval_width@{share}"] = 2 * self.term(batch, f"width@{share}")
        return values

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        named = self.named(sums)
        for name, total in named.items():
            if not name.startswith("width"):
                yield total
            if name.startswith(("covered", "inside", "crossed")):
                yield named["weight"] - total

    def read(self, summaries: Summaries, labels: Labels, confidence: float) -> ForecastResult:
        sums, z = self.sums(summaries), self.critical_values(summaries, confidence)
        weight, count = sums["weight"], sums["weight"].rounded()
        losses = {q: Moments(weight, 2 * sums[f"loss@{q}"], 4 * sums[f"squares@{q}"]) for q in self._levels}
        pinball = {level: loss.mean for level, loss in losses.items()}
        pinball_ci = {level: loss.interval(z, confidence, NOT_NEGATIVE) for level, loss in losses.items()}
        total_loss = sum((loss.total for loss in losses.values()), start=0 * weight)
        coverage = {level: sums[f"covered@{level}"] / weight for level in self._levels}
        inside = {share: sums[f"inside@{share}"] / weight for share in self._intervals}
        notes = [
            Note(sums["size"].signs() == 0, _ALL_ZERO),
            Note(sums["crossed"].signs() > 0, _CROSSED),
            Note(np.isnan([low for low, _ in pinball_ci.values()]).any(axis=0) & ~np.isnan(z), _NO_SPREAD),
        ]
        return self.result(
            ForecastResult,
            summaries,
            confidence,
            notes,
            weighted_quantile_loss=2 * total_loss / (sums["size"] * len(losses)),
            pinball=pinball,
            pinball_ci=pinball_ci,
            coverage=coverage,
            coverage_ci={level: wilson(rate, count, z) for level, rate in coverage.items()},
            interval_coverage=inside,
            interval_coverage_ci={share: wilson(rate, count, z) for share, rate in inside.items()},
            interval_width={share: 2 * sums[f"width@{share}"] / weight for share in self._intervals},
            crossed=sums["crossed"].rounded(),
        )

    def _matrix(self, prediction: Any, rows: int) -> Array:
        """With a column for each level, in the order in which they were given."""
        levels = self._given_order
        # A Series has a name for each column only if it is one row.
        names = column_names(prediction, sys.maxsize) if rows == 1 or getattr(prediction, "ndim", 2) == 2 else []
        if order := columns_of(levels, names):
            prediction = {level: prediction[names[at]] for level, at in zip(levels, order, strict=True)}
        if isinstance(prediction, Mapping):
            parts = [numbers(column(part, "prediction"), "prediction") for part in in_order_of(levels, prediction)]
            require_one_length({f"level {level}": len(part) for level, part in zip(levels, parts, strict=True)})
            return np.column_stack(parts)
        matrix = numbers(column_or_matrix(prediction, "prediction"), "prediction")
        if matrix.ndim == 1 and len(matrix) == rows and (len(levels) == 1 or np.isnan(matrix).all()):
            # Rows that lack their whole list of quantiles, like no rows at all, come with no width.
            return matrix[:, None].repeat(len(levels), axis=1)
        if matrix.ndim == 1:
            matrix = matrix[None] if rows == 1 else matrix[:, None]
        if matrix.shape[1] != len(levels):
            wanted = f"one for each of levels=[{listed(levels)}] is needed"
            remedy = "; transpose it" if len(matrix) == len(levels) and matrix.shape[1] == rows else ""
            raise ColumnError("prediction", f"has {matrix.shape[1]:,} in each row, but {wanted}{remedy}")
        return matrix


def _fields(levels: Sequence[float], shares: Sequence[float]) -> Iterator[Field]:
    """A coverage is best at its level, and a narrow interval is good only if it still covers."""
    exported = partial(Field, is_exported=True)
    lower, neither = Better.LOWER, Better.NEITHER
    yield exported("weighted_quantile_loss", "Weighted quantile loss", better=lower, headline=1, limits=NOT_NEGATIVE)
    middle = min(levels, key=lambda level: abs(level - 0.5))
    for level in levels:
        headline = 2 if level == middle else 0
        yield exported(f"pinball@{level}", unit=Unit.DATA, better=lower, headline=headline, limits=NOT_NEGATIVE)
    for level in levels:
        headline = 3 if level == middle and not shares else 0
        yield exported(f"coverage@{level}", better=neither, headline=headline, limits=SHARE)
    for share in shares:
        headline = 3 if share == shares[-1] else 0
        yield exported(f"interval_coverage@{share}", better=neither, headline=headline, limits=SHARE)
        yield exported(f"interval_width@{share}", unit=Unit.DATA, better=neither)
    yield exported("crossed", "Crossed quantiles", Unit.TOTAL, lower, remark="rows with quantiles out of order")
