"""A regression's forecast against the actual, and its errors: by size, by slice and over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streameval.inputs.arrays import Floats
from streameval.report import dates
from streameval.report.drawing import (
    BLUE,
    GREY,
    ORANGE,
    REFERENCE,
    NothingToDrawError,
    OnPage,
    Spot,
    heading,
    legend_below,
    name_rows,
    plain_ticks,
    round_number,
)
from streameval.report.formatting import amount, counted, level
from streameval.report.periods import periods
from streameval.report.plotted import Plotted
from streameval.report.sizes import sizes
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.windowed_result import WindowedResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PERIODS = 120
# Positive values that span more than this factor get logarithmic axes.
_WIDE_RANGE = 100


class _Means(NamedTuple):
    forecast: Floats
    actual: Floats
    rows: Floats

    def described(self, at: int) -> str:
        forecast, actual = amount(float(self.forecast[at])), amount(float(self.actual[at]))
        return f"average forecast {forecast}\naverage actual {actual}\n{counted(int(self.rows[at]))}"


def _means(groups: GroupBy) -> _Means:
    forecast, actual = (means.value for means in groups.get(["_mean_prediction", "_mean_actual"]))
    if np.isnan(forecast).all():
        raise NothingToDrawError("There are no rows.")
    return _Means(forecast, actual, groups.rows)


def forecast_against_actual(ax: Axes, by_size: Snapshot) -> OnPage:
    """Bands of the actual would make even a perfect forecast look biased, so these are bands of the forecast."""
    names, groups = sizes(by_size)
    means = _means(groups)
    ends = np.min([means.forecast, means.actual]), np.max([means.forecast, means.actual])
    ax.plot(means.forecast, means.actual, "o-", color=BLUE, markersize=5, label="a band of forecasts")
    ax.plot(ends, ends, **REFERENCE, label="no bias")
    if is_wide := ends[1] > _WIDE_RANGE * ends[0] > 0:
        ax.set(xscale="log", yscale="log")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter((lambda x, _: round_number(x)) if is_wide else plain_ticks())
    if not is_wide:
        ax.locator_params(nbins=5)
    heading(ax, "Forecast against actual", "Below the dashed line, the forecast is too high.")
    ax.set(xlabel="Average forecast", ylabel="Average actual")
    legend_below(ax)
    texts = (f"Forecasts of {name}\n{means.described(at)}" for at, name in enumerate(names))
    return OnPage(list(map(Spot, means.forecast, means.actual, texts)))


def bias_by_size(ax: Axes, by_size: Snapshot) -> None:
    _by_size(ax, by_size, "bias", "bias_percent", ORANGE)
    ax.axvline(0, color=GREY, linewidth=1)
    heading(
        ax, "Bias by size", "To the right of 0, the forecast is too high.", "In brackets, as a share of the actuals."
    )
    ax.set_xlabel("Forecast minus actual, on average")


def error_by_size(ax: Axes, by_size: Snapshot) -> None:
    _by_size(ax, by_size, "mae", "wape", BLUE)
    heading(ax, "Error by size", "How far the forecast misses, either way.", "In brackets, as a share of the actuals.")
    ax.set_xlabel("Average miss (MAE)")


def _by_size(ax: Axes, by_size: Snapshot, in_units: str, in_percent: str, colour: str) -> None:
    """A bar for each band, with its values in a column beside the plot."""
    names, groups = sizes(by_size)
    plotted, [percents], rows = Plotted.of(groups, in_units), groups.get([in_percent]), np.arange(len(names))
    ax.barh(rows, plotted.values, 0.6, color=colour, alpha=0.75)
    if plotted.has_intervals:
        ax.hlines(rows, *plotted.intervals, color="black", linewidth=1, label=level(by_size.confidence))
    place: dict[str, Any] = {"xycoords": ax.get_yaxis_transform(), "textcoords": "offset points", "va": "center"}
    for row, (value, percent) in enumerate(zip(plotted.values, percents.value, strict=True)):
        share = f" ({percent:z,.1f}%)" if abs(percent) < 1e4 else ""
        ax.annotate(round_number(float(f"{value:.3g}")) + share, (1, row), (4, 0), fontsize=9, **place)
    name_rows(ax, names)
    ax.set_ylabel("Forecast")
    ax.tick_params(labelsize=9)
    ax.xaxis.set_major_formatter(plain_ticks())
    ax.locator_params(axis="x", nbins=3)
    ax.grid(visible=False, axis="y")
    legend_below(ax)


def forecast_over_time(ax: Axes, result: WindowedResult[object]) -> OnPage:
    if not len(result.snapshot.windows):
        raise NothingToDrawError("There are no rows.")
    joined = periods(result.snapshot, _MAX_PERIODS)
    snapshot = joined.snapshot
    assert snapshot.spans is not None
    means, days = _means(snapshot.windows), dates.days_of(snapshot.spans[:, 0])
    breaks = np.flatnonzero(np.diff(joined.columns) > 1) + 1
    x, actual, forecast = np.insert([days, means.actual, means.forecast], breaks, np.nan, axis=1)
    ax.plot(x, actual, "o-", color=BLUE, markersize=3, label="actual")
    ax.plot(x, forecast, "s--", color=ORANGE, markersize=3, label="forecast")
    heading(ax, "Forecast and actual over time", joined.remark)
    ax.set_ylabel("Average of the rows")
    ax.yaxis.set_major_formatter(plain_ticks())
    dates.time_axis(ax, snapshot)
    legend_below(ax, dates.LEGEND_INCHES)
    shown = np.flatnonzero(means.rows).tolist()
    return OnPage(
        [Spot(days[at], means.actual[at], f"{dates.window_text(snapshot, at)}\n{means.described(at)}") for at in shown]
    )
