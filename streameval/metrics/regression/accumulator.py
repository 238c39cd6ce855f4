"""Errors of a numeric prediction, from exact sums."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from streameval import kernel
from streameval.accumulators.accumulator import PairAccumulator, cells_of
from streameval.inputs import settings
from streameval.inputs.arrays import Array, Floats
from streameval.inputs.errors import ArgumentsError, InputError
from streameval.inputs.labels import Labels
from streameval.inputs.selection import Selection
from streameval.inputs.sifting import Sieve, number_sieve
from streameval.metrics.meanings import REGRESSION, explained
from streameval.metrics.moments import Moments
from streameval.metrics.quantiles import Quantile, quantile_levels, quantiles_of
from streameval.metrics.regression.extra import extra_names, loss_named, terms_of
from streameval.results.fields import AT_MOST_ONE, CORRELATION, NOT_NEGATIVE, About, Better, Field, Unit
from streameval.results.notes import Note
from streameval.results.record import Interval, NamedNumbers
from streameval.results.result import Metrics
from streameval.state.arithmetic import ratio
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Input, Kind
from streameval.state.summaries import Summaries

# The sums of the extra losses follow those that `Sums` names.
_NAMED_SUMS = 12
# In a comparison, the square of an error is itself squared for its variance.
_MAX_COMPARED = kernel.MAX_VALUE**0.5 * (1 - 1e-15)
_NO_SPREAD = "mae_ci and bias_ci are undefined: they need at least two rows whose errors differ."
_ONE_SIZE = "mae_ci is undefined: every error has the same size."


@dataclass(frozen=True, eq=False)
class RegressionResult(Metrics):
    """With e = prediction - actual. Means are weighted; `mape`, `wape`, `smape` and `bias_percent` are in percent."""

    mape: float
    mape_accuracy: float
    zero_actuals: int
    wape: float
    smape: float
    mse: float
    rmse: float
    mae: float
    mae_ci: Interval
    bias: float
    bias_ci: Interval
    bias_percent: float
    max_error: float
    r2: float
    adjusted_r2: float
    predictors: int
    correlation: float
    explained_variance: float
    quantiles: tuple[Quantile, ...]
    extra: Mapping[str, float]


class RegressionAccumulator(PairAccumulator[RegressionResult], stored_name="regression"):
    """MAPE, RMSE, R² and their kin, in constant memory and with no rounding until the end.

    Args:
        predictors: The number of features in the model, for `adjusted_r2`.
        quantiles: Quantiles of the absolute error to report, such as ``[0.5, 0.99]``.
        extra: Further losses, for `result.extra`: "rmsle", "poisson_deviance", "gamma_deviance",
            "tweedie_deviance@POWER", "huber@DELTA", and "mase" or "rmsse", for which `update` needs `scale`.
        max_buckets: Quantiles are exact up to this many distinct errors, and bounded beyond.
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
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        kind = RegressionKind(
            predictors=settings.whole(predictors, "predictors", 0),
            quantiles=quantile_levels(quantiles),
            extra=extra_names(extra),
            max_buckets=settings.bucket_limit(max_buckets),
            frequency_weights=frequency_weights,
            missing=missing,
        )
        if {"mase", "rmsse"} <= set(kind.settings["extra"]):
            raise InputError(
                "mase and rmsse cannot share one scale (--scale): mase divides by a naive forecast's mean absolute "
                "error, and rmsse by its root mean squared error; score each in a run of its own"
            )
        super().__init__(kind)

    @classmethod
    def _from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """A state of format 2 may have both mase and rmsse."""
        accumulator = cls(**{**stored, "extra": ()})
        checked = {**cells_of(accumulator).kind.settings, "extra": extra_names(stored.get("extra"))}
        PairAccumulator.__init__(accumulator, RegressionKind(**checked))
        return accumulator

    def update(self, prediction: Any, actual: Any, *, weight: Any = None, scale: Any = None) -> Self:
        """Add a chunk of rows, or one row. Takes time in proportion to the chunk.

        Columns may be lists, scalars, or arrays of NumPy, Arrow, pandas, Polars or PyTorch; no reference
        to them is kept. A row with a missing value is counted in `skipped`, and a zero weight masks its
        row. Raises InputError, and changes nothing, if any row is refused.

        `scale` is the column by which "mase" or "rmsse" divides each error, in the unit of the actual.
        """
        cells = cells_of(self)
        with cells.lock:
            if scale is None and cells.store.offer(prediction, actual, weight):
                return self
        cells.update(cells.kind.bind([prediction, actual], {} if scale is None else {"scale": scale}), weight)
        return self


@dataclass(frozen=True)
class Sums:
    """Weighted sums, in the kernel's order. A spread is a sum of squares about the mean, times `weight`."""

    weight: Exact
    actual: Exact
    prediction: Exact
    actual_squared: Exact
    prediction_squared: Exact
    product: Exact
    absolute_error: Exact
    absolute_actual: Exact
    relative_error: Exact
    symmetric_error: Exact
    zero_weight: Exact
    zero_rows: Exact

    @cached_property
    def error(self) -> Exact:
        return self.prediction - self.actual

    @cached_property
    def squared_error(self) -> Exact:
        return self.prediction_squared - 2 * self.product + self.actual_squared

    @cached_property
    def actual_spread(self) -> Exact:
        return self.weight * self.actual_squared - self.actual.squared()

    @cached_property
    def prediction_spread(self) -> Exact:
        return self.weight * self.prediction_squared - self.prediction.squared()


def named_sums(sums: Sequence[Exact]) -> Sums:
    return Sums(*sums[:_NAMED_SUMS])


class RegressionKind(Kind[RegressionResult]):
    newer_settings: ClassVar[Mapping[str, Any]] = {"extra": []}

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        self._losses = {name: loss_named(name) for name in given["extra"]}
        self.inputs = {"prediction": Input(), "actual": Input()}
        if any(loss.needs_scale for loss in self._losses.values()):
            self.inputs = {**self.inputs, "scale": Input()}
        self.recipe = kernel.Recipe.regression(given["max_buckets"], bool(given["quantiles"]), len(self._losses))
        extra = (loss.field(name) for name, loss in self._losses.items())
        summary = "the predictions miss by {mae} on average{mae:ci}, which is {wape} of the actuals"
        detail = "Their bias, prediction minus actual, is {bias}{bias:ci}, or {bias_percent} of the actuals."
        self.about = About(
            "Regression", explained([*_fields(given["quantiles"]), *extra], REGRESSION), summary=summary, detail=detail
        )

    def bind(self, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        if "scale" in self.inputs and "scale" not in named:
            raise ArgumentsError(
                "mase and rmsse need scale (--scale): for each row, the size of a naive forecast's errors in its series"
            )
        if "scale" in named and "scale" not in self.inputs:
            raise ArgumentsError("scale (--scale) is used only by mase and rmsse; name one of them in extra (--extra)")
        return super().bind(positional, named)

    def sieves(self, columns: Sequence[Array], labels: Labels) -> Sequence[Sieve | None]:
        return () if self._losses else list(map(number_sieve, columns, self.inputs))

    def batch(self, selection: Selection, used: Mapping[str, Any]) -> Batch:
        prediction, actual, *scale = (selection.within_limits(name, values) for name, values in used.items())
        if not self._losses:
            return Batch(selection, prediction, actual)
        terms = terms_of(self._losses.values(), prediction, actual, *scale)
        return Batch(selection, np.column_stack([prediction, *terms]), actual)

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        # With `extra`, each loss's terms follow the predictions in a matrix.
        prediction, *terms = batch.first.T if self._losses else [batch.first]
        actual, error = batch.second, prediction - batch.second
        size = np.abs(error)
        batch.selection.refuse("prediction", size > _MAX_COMPARED, lambda _: "errors beyond 1e30 cannot be compared")
        mape = 100 * ratio(size, np.abs(actual))
        smape = 200 * np.nan_to_num(ratio(size, np.abs(actual) + np.abs(prediction)))
        extra = {name: term for (name, loss), term in zip(self._losses.items(), terms, strict=True) if not loss.is_root}
        percentages = {"mape": mape, "mape_accuracy": 100 - mape, "smape": smape}
        return {"mae": size, "mse": error * error, "bias": error, **percentages, **extra}

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        named = named_sums(sums)
        return *sums[6:], named.squared_error, named.actual_spread, named.prediction_spread

    def read(self, summaries: Summaries, labels: Labels, confidence: float) -> RegressionResult:
        sums = named_sums(summaries.sums)
        rows, predictors = summaries.rows, self.settings["predictors"]
        weight, nonzero_weight = sums.weight, sums.weight - sums.zero_weight
        total, residual = sums.actual_spread, weight * sums.squared_error
        explained = total - residual
        covariance = weight * sums.product - sums.prediction * sums.actual
        correlation = covariance.squared().root_over(total * sums.prediction_spread)
        spent = np.uint64(predictors + 1)
        total_by_freedom = total * (np.maximum(rows, spent) - spent)
        zero_actuals = np.fmin(sums.zero_rows.rounded(), rows).astype(np.uint64)
        z = self.critical_values(summaries, confidence)
        errors, sizes = (Moments(weight, total, sums.squared_error) for total in (sums.error, sums.absolute_error))
        bias_ci = errors.interval(z, confidence)
        # Each size was rounded before it was summed, which gives errors that are all alike a false spread.
        mae_ci = sizes.interval(np.where(np.isnan(bias_ci[0]), np.nan, z), confidence, NOT_NEGATIVE)
        extra = NamedNumbers(
            (name, loss.value(total, weight))
            for (name, loss), total in zip(self._losses.items(), summaries.sums[_NAMED_SUMS:], strict=True)
        )
        notes = [
            *_notes(sums, rows, zero_actuals, predictors),
            Note(np.isnan(bias_ci[0]) & ~np.isnan(z), _NO_SPREAD),
            Note(np.isnan(mae_ci[0]) & ~np.isnan(bias_ci[0]), _ONE_SIZE),
            *(loss.note(name, extra[name]) for name, loss in self._losses.items()),
        ]
        return self.result(
            RegressionResult,
            summaries,
            confidence,
            notes,
            mape=100 * sums.relative_error / nonzero_weight,
            mape_accuracy=100 * (nonzero_weight - sums.relative_error) / nonzero_weight,
            zero_actuals=zero_actuals,
            wape=100 * sums.absolute_error / sums.absolute_actual,
            smape=200 * sums.symmetric_error / weight,
            mse=sums.squared_error / weight,
            rmse=sums.squared_error.root_over(weight),
            mae=sizes.mean,
            mae_ci=mae_ci,
            bias=errors.mean,
            bias_ci=bias_ci,
            bias_percent=100 * sums.error / sums.absolute_actual,
            max_error=np.where(rows > 0, summaries.max_error, np.nan),
            r2=explained / total,
            adjusted_r2=(total_by_freedom - residual * (Exact.of(rows) - 1)) / total_by_freedom,
            predictors=predictors,
            correlation=np.where(covariance.signs() < 0, -correlation, correlation),
            explained_variance=(explained + sums.error.squared()) / total,
            quantiles=quantiles_of(summaries, self.settings["quantiles"]),
            extra=extra,
        )


def _fields(quantiles: list[float]) -> Iterator[Field]:
    lower, zero = Better.LOWER, Better.NEARER_ZERO
    yield Field(
        "mape", "MAPE", Unit.PERCENT, lower, remark="accuracy {mape_accuracy}", is_exported=True, limits=NOT_NEGATIVE
    )
    yield Field("wape", "WAPE", Unit.PERCENT, lower, headline=1, is_exported=True, limits=NOT_NEGATIVE)
    yield Field("smape", "sMAPE", Unit.PERCENT, lower, is_exported=True, limits=NOT_NEGATIVE)
    yield Field("r2", "R²", headline=4, is_exported=True, limits=AT_MOST_ONE)
    yield Field("adjusted_r2", "Adjusted R²", remark="predictors: {predictors}", limits=AT_MOST_ONE)
    yield Field("explained_variance", "Explained variance", limits=AT_MOST_ONE)
    yield Field("correlation", "Correlation", limits=CORRELATION, defined_with="r2")
    yield Field("rmse", "RMSE", Unit.DATA, lower, remark="MSE {mse}", is_exported=True, limits=NOT_NEGATIVE)
    yield Field("mae", "MAE", Unit.DATA, lower, headline=2, is_exported=True, limits=NOT_NEGATIVE)
    yield from (Field(f"quantile@{q}", f"Error quantile {q:g}", Unit.DATA, lower, is_smooth=False) for q in quantiles)
    yield Field("max_error", "Max error", Unit.DATA, lower, is_exported=True, is_smooth=False)
    remark = "{bias_percent} of the actuals; prediction minus actual"
    yield Field("bias", "Bias", Unit.DATA, zero, headline=3, remark=remark, is_exported=True)
    yield Field("bias_percent", unit=Unit.PERCENT, better=zero)
    yield Field("mape_accuracy", unit=Unit.PERCENT)
    yield Field("mse", unit=Unit.DATA, better=lower, limits=NOT_NEGATIVE)
    yield Field("zero_actuals", unit=Unit.TOTAL, better=Better.NEITHER)
    yield Field("predictors", unit=Unit.DATA)


def _notes(sums: Sums, rows: Any, zero_actuals: Any, predictors: int) -> Iterator[Note]:
    yield Note(zero_actuals == rows, "Every actual is 0, so mape, wape and bias_percent are undefined; mae is not.")
    yield Note(
        (zero_actuals > 0) & (zero_actuals < rows),
        "mape leaves out the rows whose actual is 0 ({:,} of {:,}); wape counts every row.".format,
        (zero_actuals, rows),
    )
    is_constant = sums.actual_spread.signs() == 0
    yield Note(
        is_constant, "The actual is constant, so r2, adjusted_r2, explained_variance and correlation are undefined."
    )
    yield Note(
        ~is_constant & (sums.prediction_spread.signs() == 0), "The prediction is constant, so correlation is undefined."
    )
    yield Note(
        rows <= predictors + 1,
        f"adjusted_r2 is undefined: with predictors={predictors} it needs more than {predictors + 1} rows.",
    )
