"""One metric over time."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from streameval.inputs.arrays import Floats, Integers
from streameval.report.change import Change, followed_over_time, largest_change
from streameval.report.dates import LEGEND_INCHES, days_of, time_axis, window_text
from streameval.report.drawing import (
    BLUE,
    BOUNDS,
    ORANGE,
    REFERENCE,
    NothingToDrawError,
    OnPage,
    Spot,
    heading,
    legend_below,
    thinned,
)
from streameval.report.formatting import level
from streameval.report.plotted import Plotted
from streameval.report.windows import partial_marks
from streameval.results.members import metric_name
from streameval.results.metric import Unit
from streameval.results.windowed_result import WindowedResult

_MAX_WINDOWS = 50_000
# Up to this many windows, each gets a marker that can be told from its neighbours'.
_FEW_WINDOWS = 60


def time(ax: Axes, result: WindowedResult[object], metric: str | None = None) -> OnPage:
    snapshot = result.snapshot
    assert snapshot.spans is not None
    name = followed_over_time(snapshot) if metric is None else metric_name(metric)
    overall = float(snapshot.group_by().get([name])[0].value[0])
    if not len(snapshot.windows):
        raise NothingToDrawError("There are no rows.")
    first = max(len(snapshot.windows) - _MAX_WINDOWS, 0)
    windows = snapshot.windows.take(slice(first, None)) if first else snapshot.windows
    every = Plotted.of(windows, name)
    starts, ends = snapshot.spans[first:].T
    kept = thinned(starts.astype(np.float64), every.values)
    plotted = every.take(kept)
    x = days_of(starts[kept])
    # A line across windows that have no rows would suggest values there.
    gaps_before = np.cumsum(np.append(0, starts[1:] > ends[:-1]))
    _draw(ax, plotted, x, np.flatnonzero(np.diff(gaps_before[kept])) + 1)
    marks = partial_marks(snapshot)[first:][kept]
    if (is_partial := marks != "").any():
        label = max(marks.tolist(), key=len)
        ax.plot(x[is_partial], plotted.values[is_partial], "o", color=BLUE, markerfacecolor="white", label=label)
    if plotted.metric.unit is Unit.TOTAL:
        _from_zero(ax, plotted.values)
    elif math.isfinite(overall):
        ax.axhline(overall, **REFERENCE, label="overall")

    remarks = [f"These are the latest {len(windows):,} windows."] if first else []
    change = largest_change(snapshot, name)
    if change is not None and change.after.first > first:
        remarks.append(_mark(ax, plotted, change))
    heading(ax, f"{plotted.label} over time", *remarks)
    plotted.label_axis(ax.yaxis)
    time_axis(ax, snapshot, first)
    legend_below(ax, LEGEND_INCHES)
    # A window without a value is read out at the foot of the plot.
    y = np.where(np.isfinite(plotted.values), plotted.values, ax.get_ylim()[0])
    texts = (
        f"{window_text(snapshot, first + window)}{f', {marks[at]}' if marks[at] else ''}\n{plotted.described(at)}"
        for at, window in enumerate(kept)
    )
    return OnPage(list(map(Spot, x, y, texts)))


def _draw(ax: Axes, plotted: Plotted, x: Floats, breaks: Integers) -> None:
    def broken(values: Floats) -> Floats:
        return np.insert(values, breaks, np.nan, axis=-1)

    few = len(x) <= _FEW_WINDOWS
    size: dict[str, Any] = {"markersize": 3.5, "linewidth": 1.5} if few else {"markersize": 1, "linewidth": 1}
    ax.plot(broken(x), broken(plotted.values), color=BLUE, marker="o", **size)
    if plotted.has_intervals:
        ax.vlines(
            x, *plotted.intervals, color=BLUE, alpha=0.4 if few else 0.15, label=level(plotted.snapshot.confidence)
        )
    if plotted.are_bounds_wide.any():
        ax.fill_between(broken(x), *broken(plotted.bounds), **BOUNDS)


def _mark(ax: Axes, plotted: Plotted, change: Change) -> str:
    """Draws a step from the average before the change to the average after it, and returns that in words."""
    spans = plotted.snapshot.spans
    assert spans is not None
    before, after = change
    first, last_before, first_after, last = days_of(spans[[before.first, before.last, after.first, after.last], 0])
    between = (last_before + first_after) / 2
    style: dict[str, Any] = {"color": ORANGE, "linewidth": 2, "zorder": 3, "capstyle": "projecting"}
    ax.hlines([before.value, after.value], [first, between], [between, last], **style)
    ax.vlines(between, before.value, after.value, label="largest change", **style)
    averaged = " on average" if before.first < before.last or after.first < after.last else ""
    values = f"from {plotted.text(before.value)} to {plotted.text(after.value)}{averaged}"
    move = f"it {'rose' if change.is_rise else 'fell'} {values}, which is beyond chance"
    return f"{window_text(plotted.snapshot, after.first)}: {move}."


def _from_zero(ax: Axes, totals: Floats) -> None:
    """Totals are compared by their size, so the axis includes zero. A sum may be negative."""
    low, high = min(np.nanmin(totals), 0), max(np.nanmax(totals), 0)
    ax.set_ylim(1.05 * low, 1.05 * high if low < high else 1)
