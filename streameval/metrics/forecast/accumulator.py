"""Forecasts that give several quantiles for each row: their loss, and whether they hold as often as they claim."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from streameval.accumulators.accumulator import PairAccumulator
from streameval.inputs.arrays import Array, Floats, column, column_names, column_or_matrix
from streameval.inputs.columns import numbers
from streameval.inputs.errors import ColumnError, listed
from streameval.inputs.selection import Selection, require_one_length
from streameval.metrics.forecast.levels import central_intervals, columns_of, forecast_levels, in_order_of
from streameval.metrics.forecast.result import ForecastResult
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Input
from streameval.state.terms import TermsKind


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
        super().__init__(kind, ForecastResult)


class ForecastKind(TermsKind):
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

    def compared_settings(self) -> Mapping[str, Any]:
        """The order of the levels says only how to read a matrix, so it does not stop a merge."""
        return {**self.settings, "levels": self._levels}

    def unwrap(self, given: Sequence[object]) -> list[Array]:
        actual = column(given[1], "actual")
        return [self._matrix(given[0], len(actual)), actual]

    def batch(self, selection: Selection, used: Mapping[str, Floats]) -> Batch:
        checked = {name: selection.within_limits(name, used[name]) for name in ("actual", "prediction")}
        return super().batch(selection, checked)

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
