"""Errors of a numeric prediction, from exact sums."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.core import settings
from streameval.core.arrays import Array, Mask
from streameval.core.columns import numbers
from streameval.core.result import Interval, Result
from streameval.core.selection import Selection
from streameval.core.sums import ONE, quotient, root, sums_of
from streameval.metrics.base import NO_ROWS, Batch, Metric, Target, require_added
from streameval.metrics.intervals import WEIGHTED, around, variance_of_mean
from streameval.metrics.quantiles import Quantile, quantiles_of


@dataclass(frozen=True, eq=False)
class RegressionResult(Result):
    """With e = prediction - actual. Means are weighted; `mape`, `wape`, `smape` and `bias_percent` are in percent."""

    n: int
    skipped: int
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
    bias_percent: float
    max_error: float
    r2: float
    adjusted_r2: float
    predictors: int
    correlation: float
    explained_variance: float
    quantiles: tuple[Quantile, ...]
    confidence: float
    notes: tuple[str, ...]


class Sums(NamedTuple):
    """Weighted sums, in the kernel's order. A spread is a sum of squares about the mean, times `weight`."""

    weight: int
    actual: int
    prediction: int
    actual_squared: int
    prediction_squared: int
    product: int
    absolute_error: int
    absolute_actual: int
    relative_error: int
    symmetric_error: int
    zero_weight: int
    zero_rows: int

    @property
    def squared_error(self) -> int:
        return self.prediction_squared - 2 * self.product + self.actual_squared

    @property
    def actual_spread(self) -> int:
        return self.weight * self.actual_squared - self.actual**2

    @property
    def prediction_spread(self) -> int:
        return self.weight * self.prediction_squared - self.prediction**2


class RegressionAccumulator(Metric[RegressionResult]):
    """MAPE, RMSE, R² and their kin, in constant memory and with no rounding until the end.

    Args:
        predictors: The number of features in the model, for `adjusted_r2`.
        quantiles: Quantiles of the absolute error to report, such as ``[0.5, 0.99]``.
        max_buckets: Quantiles are exact up to this many distinct errors, and bounded beyond.
        frequency_weights: Each weight counts repeats of its row. Otherwise weights leave `mae_ci` undefined.
        missing: Whether a row with a null or NaN is counted in `skipped` or refused.

    Magnitudes over 1e60 are refused, and those under 1e-60 count as zero.

    >>> RegressionAccumulator().update([110, 180], [100, 200]).compute().mape
    10.0
    """

    _kind = "regression"

    def __init__(
        self,
        *,
        predictors: int = 1,
        quantiles: Iterable[float] = (),
        max_buckets: int | None = 65_536,
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        levels = sorted({settings.number(level, "a quantile", 0, 1) for level in settings.several(quantiles)})
        max_buckets = settings.bucket_limit(max_buckets)
        super().__init__(
            kernel.Summary(len(Sums._fields), 1 if levels else 0, max_buckets),
            predictors=settings.whole(predictors, "predictors", 0),
            quantiles=levels,
            max_buckets=max_buckets,
            frequency_weights=settings.flag(frequency_weights, "frequency_weights"),
            missing=settings.missing_policy(missing),
        )

    def _add_plain(self, prediction: Any, actual: Any, weight: Any) -> bool:
        return self._summary.add_regression(prediction, actual, weight)

    def _prepare(self, prediction: Array, actual: Array, weight: Array | None, missing: Mapping[str, Mask]) -> Batch:
        columns = {"prediction": numbers(prediction, "prediction"), "actual": numbers(actual, "actual")}
        absent = {name: np.isnan(values) for name, values in columns.items()}
        selection = Selection({**absent, **missing}, weight, self._settings["missing"])
        return Batch(selection, *(_in_range(selection, name, values) for name, values in columns.items()))

    def _add(self, target: Target, batch: Batch) -> None:
        require_added(target.add_regression(batch.prediction, batch.actual, batch.selection.weights))

    def _result(self, summary: kernel.Summary, confidence: float) -> RegressionResult:
        sums, n, predictors = Sums(*sums_of(summary)), summary.rows, self._settings["predictors"]
        weight, nonzero_weight = sums.weight, sums.weight - sums.zero_weight
        error, squared_error = sums.prediction - sums.actual, sums.squared_error
        total, residual, prediction_spread = sums.actual_spread, weight * squared_error, sums.prediction_spread
        covariance = weight * sums.product - sums.prediction * sums.actual
        freedom, zero_actuals = max(n - predictors - 1, 0), sums.zero_rows // ONE
        mae, z = quotient(sums.absolute_error, weight), self._critical_value(summary, confidence)
        mae_variance = variance_of_mean(quotient(residual - sums.absolute_error**2, weight**2), weight / ONE)
        notes = (*_notes(n, zero_actuals, predictors, total, prediction_spread), *([WEIGHTED] if math.isnan(z) else []))
        return RegressionResult(
            n=n,
            skipped=summary.skipped,
            mape=quotient(100 * sums.relative_error, nonzero_weight),
            mape_accuracy=quotient(100 * (nonzero_weight - sums.relative_error), nonzero_weight),
            zero_actuals=zero_actuals,
            wape=quotient(100 * sums.absolute_error, sums.absolute_actual),
            smape=quotient(200 * sums.symmetric_error, weight),
            mse=quotient(squared_error, weight),
            rmse=root(squared_error, weight),
            mae=mae,
            mae_ci=around((mae, mae), z * math.sqrt(mae_variance), 0.0),
            bias=quotient(error, weight),
            bias_percent=quotient(100 * error, sums.absolute_actual),
            max_error=summary.max_error if n else math.nan,
            r2=quotient(total - residual, total),
            adjusted_r2=quotient(total * freedom - residual * (n - 1), total * freedom),
            predictors=predictors,
            correlation=root(covariance**2, total * prediction_spread) * (-1 if covariance < 0 else 1),
            explained_variance=quotient(total - residual + error**2, total),
            quantiles=quantiles_of(summary, self._settings["quantiles"]),
            confidence=confidence,
            notes=notes if n else (NO_ROWS,),
        )

    def _magnitudes(self, sums: list[int]) -> Iterable[int]:
        named = Sums(*sums)
        return named.weight, *named[6:], named.squared_error, named.actual_spread, named.prediction_spread


def _in_range(selection: Selection, name: str, values: NDArray[Any]) -> NDArray[np.float64]:
    kept: NDArray[np.float64] = selection.keep(values).astype(np.float64, copy=False)
    limit = kernel.MAX_VALUE
    selection.refuse(name, np.abs(kept) > limit, lambda at: f"{kept[at]} is beyond the limit of ±{limit:g}")
    return kept


def _notes(n: int, zero_actuals: int, predictors: int, actual_spread: int, prediction_spread: int) -> Iterator[str]:
    if zero_actuals == n:
        yield "Every actual is 0, so mape, wape and bias_percent are undefined; mae is not."
    elif zero_actuals:
        yield f"mape leaves out the rows whose actual is 0 ({zero_actuals:,} of {n:,}); wape counts every row."
    if actual_spread == 0:
        yield "The actual is constant, so r2, adjusted_r2, explained_variance and correlation are undefined."
    elif prediction_spread == 0:
        yield "The prediction is constant, so correlation is undefined."
    if n <= predictors + 1:
        yield f"adjusted_r2 is undefined: with predictors={predictors} it needs more than {predictors + 1} rows."
