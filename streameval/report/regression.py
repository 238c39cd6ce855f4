"""What is shown of a regression."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from streameval.metrics.regression.result import RegressionResult
from streameval.report import regression_plots
from streameval.report.drawing import BLUE, BOUNDS, NothingToDrawError, at_most, legend_below, name_rows, plain_ticks
from streameval.report.figures import opening
from streameval.report.formatting import TextTable, amount
from streameval.report.parts import KindReport, PageParts, View

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_QUANTILES = 12


def _tables(result: RegressionResult, view: View) -> Iterator[TextTable]:
    left_out = "; leaves out {zero_actuals} with an actual of 0" if result.zero_actuals else ""
    yield opening(result, {"mape": RegressionResult.mape.but(remark=RegressionResult.mape.remark + left_out)})


def _errors(ax: Axes, result: RegressionResult) -> None:
    if not result.n:
        raise NothingToDrawError("There are no rows.")
    quantiles = at_most(result.quantiles, _MAX_QUANTILES)
    within = ((f"{100 * q.q:.6g}% are within", q.value) for q in quantiles)
    sizes = [("Average (MAE)", result.mae), ("RMSE", result.rmse), *within]
    names, values = zip(*sizes, ("Largest", result.max_error), strict=True)
    ax.bar_label(ax.barh(range(len(names)), values, 0.6, color=BLUE), list(map(amount, values)), padding=4)
    if wide := [(row, *q.bounds) for row, q in enumerate(quantiles, 2) if q.bounds[1] > 1.01 * q.bounds[0]]:
        ax.hlines(*zip(*wide, strict=True), linewidth=8, **{**BOUNDS, "alpha": 0.7})
    name_rows(ax, list(names))
    ax.set(title="Size of the errors", xlabel="Miss, in the actual's unit", xlim=(0, 1.3 * max(values) or 1))
    ax.xaxis.set_major_formatter(plain_ticks())
    ax.locator_params(axis="x", nbins=4)
    ax.grid(visible=False, axis="y")
    legend_below(ax)


def _page_parts(result: RegressionResult, view: View) -> PageParts:
    if view.by_size is None:
        return PageParts()
    plots = regression_plots.forecast_against_actual, regression_plots.bias_by_size, regression_plots.error_by_size
    return PageParts(plots={draw.__name__: partial(draw, by_size=view.by_size) for draw in plots})


REPORT = KindReport(_tables, {"errors": _errors}, _page_parts, {"forecast": regression_plots.forecast_over_time})
