"""One metric across slices, or over time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from streameval.core.arrays import Floats
from streameval.core.errors import InputError
from streameval.grouping.sliced import SlicedResult
from streameval.grouping.windowed_result import WindowedResult
from streameval.metrics.binary_notes import WIDE
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.multiclass_result import MulticlassResult
from streameval.report.curves import thinned
from streameval.report.formatting import amount, level, printable
from streameval.report.plots.style import (
    BLUE,
    BOUNDS,
    REFERENCE,
    NothingToDrawError,
    as_text,
    legend_below,
    name_rows,
    short,
)
from streameval.report.slices import View, weakest
from streameval.report.windows import unsliced
from streameval.rules import Measure

_MAX_SLICES = 15
_MAX_WINDOWS = 50_000
# Totals grow with the rows, so the overall value is no yardstick for a part.
_TOTALS = {"n", "skipped", "positives", "negatives", "support", "zero_actuals", "tp", "fp", "fn", "tn"}


def slices(ax: Axes, result: SlicedResult[Any], metric: str | None = None, min_rows: int = 0) -> None:
    measure = _measure(metric, result.overall)
    shown = weakest(result, View(measure, min_rows))[:_MAX_SLICES]
    value, bounds, intervals = _readings(measure, [part.result for part in shown])
    rows = np.arange(len(shown))
    ax.plot(value, rows, "o", color=BLUE, markersize=5)
    if not np.isnan(intervals).all():
        ax.hlines(rows, *intervals, color=BLUE, label=level(result.overall.confidence))
    if _are_wide(bounds):
        ax.hlines(rows, *bounds, linewidth=9, zorder=1, **BOUNDS)
    for row in rows[np.isnan(value)]:
        ax.text(0.02, row, "undefined", transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    if math.isfinite(overall := _overall(measure, result.overall)):
        ax.axvline(overall, **REFERENCE, label="overall")
    keys = [short(", ".join(text or "(empty)" for text in part.key.values()), 18) for part in shown]
    name_rows(ax, [f"{key} ({amount(part.result.n)})" for key, part in zip(keys, shown, strict=True)])
    whole = len(shown) == len(result.slices)
    ax.set_title("Slices, weakest first" if whole else f"Weakest {len(shown)} of {len(result.slices):,} slices")
    ax.set_xlabel(printable(str(measure)), **as_text([str(measure)]))
    names = short(", ".join(shown[0].key), 30)
    ax.set_ylabel(f"{names} (rows)", **as_text([names]))
    ax.locator_params(axis="x", nbins=4)
    legend_below(ax)


def time(ax: Axes, result: WindowedResult[Any], metric: str | None = None) -> None:
    overall, windows = unsliced(result.overall), result.windows[-_MAX_WINDOWS:]
    whole = metric is not None and isinstance(result.overall, SlicedResult) and metric.startswith("group_auc")
    measure = _measure(metric, result.overall if whole else overall)
    parts = [window.result if whole else unsliced(window.result) for window in windows]
    starts, ends = (np.array([getattr(w, edge).timestamp() for w in windows]) for edge in ("start", "end"))
    kept = thinned(starts, np.array([measure.read(part).value for part in parts], dtype=float))
    value, bounds, intervals = _readings(measure, [parts[at] for at in kept])
    # A line across windows that have no rows would suggest values there.
    gaps = np.flatnonzero(np.diff(np.cumsum(np.append(0, starts[1:] > ends[:-1]))[kept])) + 1
    x = np.asarray(dates.date2num([windows[at].start for at in kept]))  # type: ignore[no-untyped-call]

    def broken(values: Floats) -> Floats:
        return np.insert(values, gaps, np.nan, axis=-1)

    few = len(kept) <= 60
    ax.plot(broken(x), broken(value), color=BLUE, marker="o", markersize=3.5 if few else 1, linewidth=1.5 if few else 1)
    if not np.isnan(intervals).all():
        ax.vlines(x, *intervals, color=BLUE, alpha=0.4 if few else 0.15, label=level(overall.confidence))
    if _are_wide(bounds):
        ax.fill_between(broken(x), *broken(bounds), **BOUNDS)
    if math.isfinite(mean := _overall(measure, result.overall if whole else overall)):
        ax.axhline(mean, **REFERENCE, label="overall")
    if measure.name in _TOTALS:
        ax.set_ylim(0, 1.05 * np.nanmax(value) or 1)
    name = "Rows" if measure.name == "n" else printable(str(measure))
    latest = "" if len(windows) == len(result.windows) else f", latest {len(windows):,} windows"
    ax.set_title(f"{name} over time{latest}", **as_text([name]))
    ax.set_ylabel(name, **as_text([name]))
    _time_axis(ax, windows[0].start.tzinfo, x, (ends[0] - starts[0]) / 86_400)
    legend_below(ax)


def _time_axis(ax: Axes, zone: Any, days: Floats, window: float) -> None:
    calendar: Any = dates
    locator = calendar.AutoDateLocator(zone, minticks=3, maxticks=7)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(calendar.ConciseDateFormatter(locator, zone))
    margin = max((days[-1] - days[0]) / 30, window / 2, 2 / 86_400)
    first, last = calendar.date2num(np.array(["0001-01-02", "9999-12-30"], "datetime64[D]"))
    ax.set(xlim=(max(days[0] - margin, first), min(days[-1] + margin, last)), xlabel=f"Window start, {zone}")


def _measure(metric: str | None, overall: Any) -> Measure:
    """By default, the one of this kind that has a confidence interval."""
    usual = (
        "auc" if isinstance(overall, BinaryResult) else "accuracy" if isinstance(overall, MulticlassResult) else "mae"
    )
    measure = Measure.parse(usual if metric is None else str(metric))
    measure.read(overall)
    return measure


def _overall(measure: Measure, overall: Any) -> float:
    return math.nan if measure.name in _TOTALS else measure.read(overall).value


def _readings(measure: Measure, parts: Sequence[Any]) -> tuple[Floats, Floats, Floats]:
    """The values, their certain bounds and their confidence intervals; the last two as rows of lows and highs."""
    readings = [measure.read(part) for part in parts]
    values = np.array([reading.value for reading in readings], dtype=float)
    if np.isnan(values).all():
        raise NothingToDrawError("The metric is undefined in every part." if parts else "There are no rows.")
    bounds = np.array([reading.bounds for reading in readings], dtype=float).T
    ends = [Measure(f"{measure.name}_ci_{end}", measure.at) for end in ("low", "high")]
    try:
        return values, bounds, np.array([[end.read(part).value for part in parts] for end in ends])
    except InputError:  # This metric has no interval.
        return values, bounds, np.full_like(bounds, math.nan)


def _are_wide(bounds: Floats) -> bool:
    return bool((bounds[1] - bounds[0] > WIDE * np.maximum(np.abs(bounds[1]), 1)).any())
