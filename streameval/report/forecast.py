"""What is shown of a quantile forecast."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from streameval.metrics.forecast.result import ForecastResult
from streameval.report.drawing import BLUE, REFERENCE, NothingToDrawError, legend_below, percent_ticks
from streameval.report.figures import opening
from streameval.report.formatting import Table, amount, level, rate, span
from streameval.report.parts import KindReport, View
from streameval.results.estimate import Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _tables(result: ForecastResult, view: View) -> Iterator[Table]:
    def intervals(by_level: Mapping[float, Interval]) -> list[list[str]]:
        """A column, unless it would be empty."""
        is_defined = any(not math.isnan(low) for low, _ in by_level.values())
        return [[level(result.confidence), *map(span, by_level.values())]] if is_defined else []

    yield opening(result)
    yield _table(
        "Quantiles",
        ["level", *(f"{q:g}" for q in result.pinball)],
        ["pinball", *map(amount, result.pinball.values())],
        *intervals(result.pinball_ci),
        ["coverage", *map(rate, result.coverage.values())],
        *intervals(result.coverage_ci),
    )
    if result.interval_coverage:
        yield _table(
            "Central intervals",
            ["level", *(f"{share:g}" for share in result.interval_coverage)],
            ["interval_coverage", *map(rate, result.interval_coverage.values())],
            *intervals(result.interval_coverage_ci),
            ["interval_width", *map(amount, result.interval_width.values())],
        )


def _table(title: str, *columns: list[str]) -> Table:
    """Each column starts with its name."""
    header, *rows = zip(*columns, strict=True)
    return Table(rows, header, title)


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
