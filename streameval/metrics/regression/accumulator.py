"""Errors of a numeric prediction, from exact sums."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np

from streameval import kernel
from streameval.accumulators.accumulator import PairAccumulator, store_of
from streameval.inputs import settings
from streameval.inputs.arrays import Floats
from streameval.inputs.defaults import BUCKET_BUDGET
from streameval.inputs.errors import ArgumentsError, InputError
from streameval.inputs.selection import Selection
from streameval.metrics.quantiles import quantile_levels
from streameval.metrics.regression.extra import extra_names, loss_named, terms_of
from streameval.metrics.regression.result import RegressionResult
from streameval.metrics.regression.sums import named_sums
from streameval.results.arithmetic import ratio
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Input, Kind

# In a comparison, the square of an error is itself squared for its variance.
_MAX_COMPARED = kernel.MAX_VALUE**0.5 * (1 - 1e-15)


class RegressionAccumulator(PairAccumulator[RegressionResult], stored_name="regression"):
    """MAPE, RMSE, R² and their kin, in constant memory and with no rounding until the end.

    Args:
        predictors: The number of features in the model, for `adjusted_r2`.
        quantiles: Quantiles of the absolute error to report, such as ``[0.5, 0.99]``.
        extra: Further losses, for `result.extra`: "rmsle", "poisson_deviance", "gamma_deviance",
            "tweedie_deviance@POWER", "huber@DELTA", and "mase" or "rmsse", for which `update` needs `scale`.
        max_buckets: Quantiles are exact up to this many distinct errors, and bounded beyond.
        bucket_budget: The buckets that all slices and windows share. None is no limit.
        frequency_weights: Each weight counts repeats of its row. Otherwise weights leave intervals undefined.
        missing: Whether a row with a null or NaN is counted in `skipped` or refused.

    Magnitudes over 1e60 are refused, and those under 1e-60 count as zero.

    >>> RegressionAccumulator().update([110, 180], [100, 200]).compute().mape
    10.0
    """

    def __init__(
        self,
        *,
        predictors: int = 1,
        quantiles: Iterable[float] = (),
        extra: Iterable[str] = (),
        max_buckets: int | None = 65_536,
        bucket_budget: int | None = BUCKET_BUDGET,
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        kind = RegressionKind(
            predictors=settings.whole(predictors, "predictors", 0),
            quantiles=quantile_levels(quantiles),
            extra=extra_names(extra),
            max_buckets=settings.bucket_limit(max_buckets),
            bucket_budget=settings.bucket_budget(bucket_budget),
            frequency_weights=frequency_weights,
            missing=missing,
        )
        if {"mase", "rmsse"} <= set(kind.settings["extra"]):
            raise InputError(
                "mase and rmsse cannot share one scale (--scale): mase divides by a naive forecast's mean absolute "
                "error, and rmsse by its root mean squared error; score each in a run of its own"
            )
        super().__init__(kind, RegressionResult)

    def update(self, prediction: object, actual: object, *, weight: object = None, scale: object = None) -> Self:
        """Add a chunk of rows, or one row. Takes time in proportion to the chunk.

        Columns may be lists, scalars, or arrays of NumPy, Arrow, pandas, Polars or PyTorch; no reference
        to them is kept. A row with a missing value is counted in `skipped`, and a zero weight masks its
        row. Raises InputError, and changes nothing, if any row is refused.

        `scale` is the column by which "mase" or "rmsse" divides each error, in the unit of the actual.
        """
        store = store_of(self)
        if scale is not None or not store.offer(prediction, actual, weight):
            store.update(store.kind.bind([prediction, actual], {} if scale is None else {"scale": scale}), weight)
        return self


class RegressionKind(Kind):
    newer_settings: ClassVar[Mapping[str, Any]] = {"extra": []}

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        self._losses = {name: loss_named(name) for name in given["extra"]}
        self.inputs = {"prediction": Input(), "actual": Input()}
        if any(loss.needs_scale for loss in self._losses.values()):
            self.inputs = {**self.inputs, "scale": Input()}
        self.recipe = kernel.Recipe.regression(given["max_buckets"], bool(given["quantiles"]), len(self._losses))

    def bind(self, positional: Sequence[object], named: Mapping[str, object]) -> list[object]:
        if "scale" in self.inputs and "scale" not in named:
            raise ArgumentsError(
                "mase and rmsse need scale (--scale): for each row, the size of a naive forecast's errors in its series"
            )
        if "scale" in named and "scale" not in self.inputs:
            raise ArgumentsError("scale (--scale) is used only by mase and rmsse; name one of them in extra (--extra)")
        return super().bind(positional, named)

    def batch(self, selection: Selection, used: Mapping[str, Any]) -> Batch:
        prediction, actual, *scale = (selection.within_limits(name, values) for name, values in used.items())
        if not self._losses:
            return Batch(selection, prediction, actual)
        columns = [values.astype(np.float64, copy=False) for values in (prediction, actual, *scale)]
        return Batch(selection, np.column_stack([columns[0], *terms_of(self._losses.values(), *columns)]), actual)

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        # With `extra`, each loss's terms follow the predictions in a matrix.
        prediction, *terms = batch.first.T if self._losses else [batch.first]
        prediction, actual = (values.astype(np.float64, copy=False) for values in (prediction, batch.second))
        error = prediction - actual
        size = np.abs(error)
        batch.selection.refuse("prediction", size > _MAX_COMPARED, lambda _: "errors beyond 1e30 cannot be compared")
        batch.selection.raise_first()
        mape = 100 * ratio(size, np.abs(actual))
        smape = 200 * np.nan_to_num(ratio(size, np.abs(actual) + np.abs(prediction)))
        extra = {name: term for (name, loss), term in zip(self._losses.items(), terms, strict=True) if not loss.is_root}
        percentages = {"mape": mape, "mape_accuracy": 100 - mape, "smape": smape}
        return {"mae": size, "mse": error * error, "bias": error, **percentages, **extra}

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        named = named_sums(sums)
        return *sums[6:], named.squared_error, named.actual_spread, named.prediction_spread
