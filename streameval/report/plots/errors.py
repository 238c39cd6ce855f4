"""The size of a regression's errors, and the differences between two models."""

import math

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from streameval.metrics.comparison import BinaryComparison, Difference, RegressionComparison
from streameval.metrics.regression import RegressionResult
from streameval.report.formatting import amount, level
from streameval.report.plots.style import BLUE, BOUNDS, REFERENCE, NothingToDrawError, legend_below, name_rows

_MAX_QUANTILES = 12


def errors(ax: Axes, result: RegressionResult) -> None:
    if not result.n:
        raise NothingToDrawError("There are no rows.")
    quantiles = result.quantiles[:: -(len(result.quantiles) // -_MAX_QUANTILES) or 1]
    sizes = [("MAE", result.mae), ("RMSE", result.rmse), *((f"Quantile {q.q:g}", q.value) for q in quantiles)]
    names, values = zip(*sizes, ("Max error", result.max_error), strict=True)
    ax.bar_label(ax.barh(range(len(names)), values, 0.6, color=BLUE), list(map(amount, values)), padding=4)
    if wide := [(row, *q.bounds) for row, q in enumerate(quantiles, 2) if q.bounds[1] > 1.01 * q.bounds[0]]:
        ax.hlines(*zip(*wide, strict=True), linewidth=8, **{**BOUNDS, "alpha": 0.7})
    name_rows(ax, list(names))
    ax.set(title="Size of the errors", xlabel="Absolute error, in the actual's unit", xlim=(0, 1.3 * max(values) or 1))
    ax.locator_params(axis="x", nbins=5)
    ax.grid(visible=False, axis="y")
    legend_below(ax)


def differences(ax: Axes, result: BinaryComparison | RegressionComparison) -> None:
    """As shares of the baseline, so that metrics of different units can share an axis."""
    found = {name: entry for name, entry in vars(result).items() if isinstance(entry, Difference)}
    shown = {name: entry for name, entry in found.items() if entry.baseline and math.isfinite(entry.difference)}
    if not shown:
        raise NothingToDrawError("No metric has a baseline to compare with.")
    rows = range(len(shown))
    relative = ([x / entry.baseline for x in (entry.difference, *entry.ci)] for entry in shown.values())
    change, low, high = zip(*relative, strict=True)
    ax.plot(change, rows, "o", color=BLUE)
    if not all(map(math.isnan, low)):
        ax.hlines(rows, low, high, color=BLUE, label=level(result.confidence))
    ax.axvline(0, **REFERENCE, label="no change")
    name_rows(ax, [f"{name}\n({'higher' if name == 'auc' else 'lower'} is better)" for name in shown])
    ax.set(title="Candidate minus baseline", xlabel="Change, as a share of the baseline")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.locator_params(axis="x", nbins=5)
    legend_below(ax)
