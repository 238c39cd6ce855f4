"""What a regression accumulator reports."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streameval.inputs.arrays import Floats
from streameval.metrics.moments import Moments
from streameval.metrics.quantiles import Quantile, quantiles
from streameval.metrics.regression.extra import loss_named, spelling
from streameval.metrics.regression.sums import Sums, named_sums
from streameval.results.about import About
from streameval.results.aggregates import Aggregates, cached
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Intervals
from streameval.results.metric import (
    AT_MOST_ONE,
    CORRELATION,
    NOT_NEGATIVE,
    Better,
    Metric,
    Number,
    Unit,
    interval,
    metric,
    stand_in,
)
from streameval.results.notes import Note
from streameval.results.record import FrozenDict
from streameval.results.result import PlainResult
from streameval.results.text import MetricName, Text, interval_of
from streameval.state.exact import Exact

_NO_SPREAD = Text(
    "{} and {} are undefined: they need at least two rows whose errors differ.", interval_of("mae"), interval_of("bias")
)
_ONE_SIZE = Text("{} is undefined: every error has the same size.", interval_of("mae"))
_ALL_ZERO = "Every actual is 0, so `mape`, `wape` and `bias_percent` are undefined; `mae` is not."
_SOME_ZERO = "`mape` leaves out the rows whose actual is 0 ({:,} of {:,}); `wape` counts every row."
_CONSTANT_ACTUAL = (
    "The actual is constant, so `r2`, `adjusted_r2`, `explained_variance` and `correlation` are undefined."
)
_CONSTANT_PREDICTION = "The prediction is constant, so `correlation` is undefined."
_FEW_ROWS = "`adjusted_r2` is undefined: with predictors={} it needs more than {} rows."


class RegressionAggregates(Aggregates):
    @property
    def named(self) -> Sums:
        return named_sums(self.summaries.sums)

    @cached
    def squared_error(self) -> Exact:
        return self.named.squared_error

    @cached
    def spreads(self) -> tuple[Exact, Exact]:
        """Of the actuals, and what the predictions leave of that."""
        return self.named.actual_spread, self.named.weight * self.squared_error

    @cached
    def zero_actuals(self) -> NDArray[np.uint64]:
        return np.fmin(self.named.zero_rows.rounded(), self.rows).astype(np.uint64)

    @cached
    def bias_interval(self) -> Intervals:
        return Moments(self.named.weight, self.named.error, self.squared_error).interval(self.z, self.groups.confidence)

    @cached
    def mae_interval(self) -> Intervals:
        # Each size was rounded before it was summed, which gives errors that are all alike a false spread.
        z = np.where(np.isnan(self.bias_interval[0]), np.nan, self.z)
        sizes = Moments(self.named.weight, self.named.absolute_error, self.squared_error)
        return sizes.interval(z, self.groups.confidence, NOT_NEGATIVE)

    def wape_interval(self) -> Intervals:
        """Wider than need be, since no sum says how the errors' sizes go with the actuals'."""
        actuals = Moments(self.named.weight, self.named.absolute_actual, self.named.actual_squared)
        least, most = actuals.interval(self.z, self.groups.confidence, NOT_NEGATIVE)
        low, high = self.mae_interval
        return 100 * ratio(low, np.fmax(most, actuals.mean)), 100 * ratio(high, np.fmin(least, actuals.mean))

    def extra_loss(self, name: str) -> Floats:
        weight, total = (
            self.named.weight,
            self.summaries.sums[len(Sums._fields) + list(self.settings["extra"]).index(name)],
        )
        return total.root_over(weight) if loss_named(name).is_root else total / weight

    def own_notes(self) -> Iterator[Note]:
        sums, rows, zero_actuals, predictors = self.named, self.rows, self.zero_actuals, self.settings["predictors"]
        yield Note(zero_actuals == rows, _ALL_ZERO)
        yield Note((zero_actuals > 0) & (zero_actuals < rows), _SOME_ZERO, (zero_actuals, rows))
        is_constant = sums.actual_spread.signs() == 0
        yield Note(is_constant, _CONSTANT_ACTUAL)
        yield Note(~is_constant & (sums.prediction_spread.signs() == 0), _CONSTANT_PREDICTION)
        yield Note(rows <= predictors + 1, Text(_FEW_ROWS, predictors, predictors + 1))
        lacks_bias_interval = np.isnan(self.bias_interval[0])
        yield Note(lacks_bias_interval & ~np.isnan(self.z), _NO_SPREAD)
        yield Note(np.isnan(self.mae_interval[0]) & ~lacks_bias_interval, _ONE_SIZE)
        for name in self.settings["extra"]:
            needs = f"{domain}, and " if (domain := loss_named(name).domain) else ""
            reason = Text("{} is undefined: every row needs {}a loss of at most 1e60.", MetricName(name), needs)
            yield Note(np.isnan(self.extra_loss(name)), reason)
        yield self.weights_note()


class _ByName(FrozenDict[str, float]):
    """Finds ``huber@1`` under any spelling."""

    def __missing__(self, name: str) -> float:
        if not isinstance(name, str) or spelling(name) not in self:
            raise KeyError(name)
        return self[spelling(name)]


class _ExtraLosses(Metric[Mapping[str, float]]):
    """Its places are whole names, such as ``rmsle`` and ``huber@1``, and each is a metric of its own."""

    def by_place(self, aggregates: Aggregates) -> dict[Hashable, Number]:
        numbers: dict[Hashable, Number] = {}
        for name in aggregates.settings["extra"]:
            stem, sign, at = name.partition("@")
            numbers[name] = Number(stem, sign + at, _loss_metric(name), aggregates, (name,))
        return numbers

    def metrics(self, aggregates: Aggregates, prefix: str) -> dict[str, Metric[Any]]:
        return {number.stem: number.metric for number in self.numbers(aggregates)}

    def mapping(self, items: Iterable[tuple[Any, Any]]) -> _ByName:
        return _ByName(items)


@cache
def _loss_metric(name: str) -> Metric[float]:
    loss, formula = loss_named(name), RegressionAggregates.extra_loss
    return Metric(loss.label, loss.meaning, formula, name, loss.unit, Better.LOWER, NOT_NEGATIVE)


class RegressionResult(PlainResult):
    """With e = prediction - actual. Means are weighted; `mape`, `wape`, `smape` and `bias_percent` are in percent."""

    aggregates_class = RegressionAggregates

    @metric("MAPE", unit=Unit.PERCENT, better=Better.LOWER, limits=NOT_NEGATIVE, remark="accuracy {mape_accuracy}")
    @staticmethod
    def mape(agg: RegressionAggregates) -> Floats:
        """The average miss as a percentage of its own actual, so small actuals weigh heavily."""
        return 100 * agg.named.relative_error / (agg.named.weight - agg.named.zero_weight)

    @metric("Forecast accuracy", unit=Unit.PERCENT)
    @staticmethod
    def mape_accuracy(agg: RegressionAggregates) -> Floats:
        """100% less the MAPE."""
        weight = agg.named.weight - agg.named.zero_weight
        return 100 * (weight - agg.named.relative_error) / weight

    @metric("Zero actuals", unit=Unit.TOTAL, better=Better.NEITHER)
    @staticmethod
    def zero_actuals(agg: RegressionAggregates) -> NDArray[np.uint64]:
        """The rows whose actual is 0, which MAPE leaves out."""
        return agg.zero_actuals

    @metric("WAPE", unit=Unit.PERCENT, better=Better.LOWER, limits=NOT_NEGATIVE)
    @staticmethod
    def wape(agg: RegressionAggregates) -> Floats:
        """The total miss as a percentage of the total actual."""
        return 100 * agg.named.absolute_error / agg.named.absolute_actual

    _wape = stand_in("wape", wape, RegressionAggregates.wape_interval)

    @metric("sMAPE", unit=Unit.PERCENT, better=Better.LOWER, limits=NOT_NEGATIVE)
    @staticmethod
    def smape(agg: RegressionAggregates) -> Floats:
        """The average miss as a percentage of the midpoint of prediction and actual."""
        return 200 * agg.named.symmetric_error / agg.named.weight

    @metric("MSE", unit=Unit.DATA, better=Better.LOWER, limits=NOT_NEGATIVE)
    @staticmethod
    def mse(agg: RegressionAggregates) -> Floats:
        """The mean squared miss."""
        return agg.squared_error / agg.named.weight

    @metric("RMSE", unit=Unit.DATA, better=Better.LOWER, limits=NOT_NEGATIVE, remark="MSE {mse}")
    @staticmethod
    def rmse(agg: RegressionAggregates) -> Floats:
        """The typical miss, with large misses counting more."""
        return agg.squared_error.root_over(agg.named.weight)

    @metric("MAE", unit=Unit.DATA, better=Better.LOWER, limits=NOT_NEGATIVE)
    @staticmethod
    def mae(agg: RegressionAggregates) -> Floats:
        """The average miss, in the actual's own unit."""
        return agg.named.absolute_error / agg.named.weight

    mae_ci = interval(mae, lambda agg: agg.mae_interval)

    @metric(
        "Bias",
        unit=Unit.DATA,
        better=Better.NEARER_ZERO,
        remark="{bias_percent} of the actuals; prediction minus actual",
    )
    @staticmethod
    def bias(agg: RegressionAggregates) -> Floats:
        """How far predictions run above the actuals on average; negative means below."""
        return agg.named.error / agg.named.weight

    bias_ci = interval(bias, lambda agg: agg.bias_interval)

    @metric("Bias in percent", unit=Unit.PERCENT, better=Better.NEARER_ZERO)
    @staticmethod
    def bias_percent(agg: RegressionAggregates) -> Floats:
        """The bias as a percentage of the actuals."""
        return 100 * agg.named.error / agg.named.absolute_actual

    @metric("Max error", unit=Unit.DATA, better=Better.LOWER, is_smooth=False)
    @staticmethod
    def max_error(agg: RegressionAggregates) -> Floats:
        """The largest single miss."""
        return np.where(agg.rows > 0, agg.summaries.max_error, np.nan)

    @metric("R²", limits=AT_MOST_ONE)
    @staticmethod
    def r2(agg: RegressionAggregates) -> Floats:
        """How much of the actuals' variation is predicted; 0 is no better than their mean, 1 is perfect."""
        total, residual = agg.spreads
        return (total - residual) / total

    @metric("Adjusted R²", limits=AT_MOST_ONE, remark="predictors: {predictors}")
    @staticmethod
    def adjusted_r2(agg: RegressionAggregates) -> Floats:
        """R², less an allowance for the number of predictors."""
        (total, residual), spent = agg.spreads, np.uint64(agg.settings["predictors"] + 1)
        total_by_freedom = total * (np.maximum(agg.rows, spent) - spent)
        return (total_by_freedom - residual * (Exact.of(agg.rows) - 1)) / total_by_freedom

    @metric("Predictors", unit=Unit.DATA, is_smooth=False)
    @staticmethod
    def predictors(agg: RegressionAggregates) -> NDArray[np.uint64]:
        """The number of the model's inputs, as given for the adjusted R²."""
        return np.full(len(agg), agg.settings["predictors"], np.uint64)

    @metric("Correlation", limits=CORRELATION, defined_with="r2")
    @staticmethod
    def correlation(agg: RegressionAggregates) -> Floats:
        """How closely predictions rise and fall with the actuals; 1 is in step."""
        sums = agg.named
        covariance = sums.weight * sums.product - sums.prediction * sums.actual
        size = covariance.squared().root_over(agg.spreads[0] * sums.prediction_spread)
        return np.where(covariance.signs() < 0, -size, size)

    @metric("Explained variance", limits=AT_MOST_ONE)
    @staticmethod
    def explained_variance(agg: RegressionAggregates) -> Floats:
        """What R² would be if the bias were removed."""
        total, residual = agg.spreads
        return (total - residual + agg.named.error.squared()) / total

    quantiles = quantiles(lambda agg: agg.settings["quantiles"])
    extra = _ExtraLosses("", "", RegressionAggregates.extra_loss, places=lambda agg: agg.settings["extra"])

    # For the plots of the forecast against the actual.
    _mean_prediction = Metric[float](
        "", "", lambda agg: agg.named.prediction / agg.named.weight, is_smooth=False, is_public=False
    )
    _mean_actual = Metric[float](
        "", "", lambda agg: agg.named.actual / agg.named.weight, is_smooth=False, is_public=False
    )

    def _about(self) -> About:
        settings, percentages = self.aggregates.settings, ["mape", "wape", "smape"]
        fits = ["r2", "adjusted_r2", "explained_variance", "correlation"]
        levels, rest = [f"quantile@{q}" for q in settings["quantiles"]], ["max_error", "bias", *settings["extra"]]
        meaning = "The miss that a share {at} of the rows do not exceed."
        return About(
            "Regression",
            figures=[*percentages, *fits, "rmse", "mae", *levels, *rest],
            headlines=["wape", "mae", "bias", "r2"],
            exported=[*percentages, "r2", "rmse", "mae", *rest],
            metrics={"quantile": Quantile.value.but("Error quantile {at}", meaning=meaning, better=Better.LOWER)},
            tested_by="_wape",
            summary="the predictions miss by {mae} on average{mae:ci}, which is {wape} of the actuals",
            detail="Their bias, prediction minus actual, is {bias}{bias:ci}, or {bias_percent} of the actuals.",
        )
