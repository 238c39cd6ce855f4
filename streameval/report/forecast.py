"""What is shown of a quantile forecast."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from streameval.metrics.forecast.result import ForecastResult
from streameval.report.drawing import BLUE, REFERENCE, NothingToDrawError, legend_below, percent_ticks
from streameval.report.figures import opening
from streameval.report.formatting import TableColumn, TextTable, level, span, table_of
from streameval.report.headlines import metric_column
from streameval.report.parts import KindReport, View
from streameval.results.estimate import Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _tables(result: ForecastResult, view: View) -> Iterator[TextTable]:
    def columns(name: str, values: Mapping[float, float], intervals: Mapping[float, Interval]) -> Iterator[TableColumn]:
        yield metric_column(result.about, name, values.values())
        if any(not math.isnan(low) for low, _ in intervals.values()):
            metric = result.about.metric(name)
            yield TableColumn(level(result.confidence), [span(ends, metric=metric) for ends in intervals.values()])

    yield opening(result)
    yield table_of(
        TableColumn("level", [f"{q:g}" for q in result.pinball]),
        *columns("pinball", result.pinball, result.pinball_ci),
        *columns("coverage", result.coverage, result.coverage_ci),
    )._replace(title="Quantiles")
    if result.interval_coverage:
        yield table_of(
            TableColumn("level", [f"{held:g}" for held in result.interval_coverage]),
            *columns("interval_coverage", result.interval_coverage, result.interval_coverage_ci),
            metric_column(result.about, "interval_width", result.interval_width.values()),
        )._replace(title="Central intervals")


def _coverage(ax: Axes, result: ForecastResult) -> None:
    if not result.n:
        raise NothingToDrawError("There are no rows.")
    levels = list(result.coverage)
    ax.plot([0, 1], [0, 1], **REFERENCE, label="perfect")
    ax.plot(levels, list(result.coverage.values()), "o-", color=BLUE, markersize=4, clip_on=False, label="forecast")
    ax.vlines(levels, *zip(*result.coverage_ci.values(), strict=True), color=BLUE, linewidth=1)
    ax.set(title="Coverage of the quantiles", xlabel="Level of the quantile", ylabel="Share of actuals at or below")
    ax.set(xlim=(0, 1), ylim=(0, 1))
    ax.xaxis.set_major_formatter(percent_ticks())
    ax.yaxis.set_major_formatter(percent_ticks())
    legend_below(ax)


REPORT = KindReport(_tables, {"coverage": _coverage})
