"""One metric across slices, in the order of their table: over all time, and over time."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.inputs.key_columns import are_bands
from streameval.report import dates
from streameval.report.drawing import (
    BESIDE_NAMES,
    BLUE,
    BOUNDS,
    COLOURS,
    GREY,
    ORANGE,
    REFERENCE,
    NothingToDrawError,
    OnPage,
    Spot,
    as_text,
    heading,
    legend_below,
    name_rows,
)
from streameval.report.formatting import amount, level
from streameval.report.names import short, short_names
from streameval.report.periods import Periods, periods
from streameval.report.plotted import Plotted
from streameval.report.slice_order import SliceOrder, slice_order, too_small
from streameval.report.slices import key_cells
from streameval.report.words import for_a_page, label_of
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.members import metric_name
from streameval.results.metric import Better, Unit
from streameval.results.sliced_result import SlicedResult
from streameval.results.windowed_result import WindowedResult

_MAX_SLICES = 15
_MAX_STRIPS = 10
_MAX_LINES = 4
_MAX_POINTS = 31
# A heat map has at most this many columns, and this many characters across.
_MAX_COLUMNS = 14
_MAP_WIDTH = 70
_MARKERS = "osD^"


class _Weakest(NamedTuple):
    ranked: SliceOrder
    # Among all slices, in the order in which they are drawn.
    places: Integers
    groups: GroupBy
    # The keys of every slice that some plot may show, by its place.
    keys: dict[int, str]
    # Which slices these are, as in "Weakest 4 of 30 slices", and a sentence on any that are too small.
    title: str
    remark: str
    # No slice was passed over for one that stands out or is larger.
    are_first: bool

    @property
    def name(self) -> str:
        """Of the metric."""
        return self.ranked.name

    def names(self, width: int) -> list[str]:
        """A name is not shortened to one that would fit a slice in another plot."""
        names = dict(zip(self.keys, short_names(list(self.keys.values()), width), strict=True))
        return [names[place] for place in self.places.tolist()]


def _weakest(snapshot: Snapshot, name: str | None, min_rows: int, count: int, periods: int = 1) -> _Weakest:
    """As in their table, bands keep their own order unless a metric is asked for."""
    groups = snapshot.slices
    ranked = slice_order(groups, None if name is None else metric_name(name), min_rows)
    places = ranked.first(count, max(periods, 1))
    named = np.union1d(places, ranked.first(_MAX_SLICES))
    columns = list(groups.take(named).key_columns.values())
    keys = (", ".join(map(for_a_page, key)) for key in zip(*map(key_cells, columns), strict=True))
    is_by_band = name is None and any(map(are_bands, columns))
    places = np.sort(places) if is_by_band else places

    word, are_first = ranked.word, bool(np.isin(places, ranked.places[:count]).all())
    title = "Slices, in order of bands" if is_by_band else f"Slices, {word} first"
    if len(places) < len(groups):
        title = f"{word.title() if are_first else 'Notable'} {len(places)} of {len(groups):,} slices"
    remark = f"Left out as too small to judge: {ranked.unjudged:,}." if ranked.unjudged else ""
    if ranked.are_all_small:
        remark = f"Every slice has {ranked.reason}."
    by_place = dict(zip(named.tolist(), keys, strict=True))
    return _Weakest(ranked, places, groups.take(places), by_place, title, remark, are_first)


def slices(
    ax: Axes, result: SlicedResult[object], metric: str | None = None, min_rows: int = 0, candidate: str = ""
) -> None:
    weakest = _weakest(result.snapshot, metric, min_rows, _MAX_SLICES)
    _dots(ax, weakest, weakest.name, result[weakest.name])
    heading(ax, weakest.title, candidate and f"Candidate {short(candidate)}.", weakest.remark, width=BESIDE_NAMES)


def moves(ax: Axes, result: SlicedResult[object], name: str, metric: str | None = None, min_rows: int = 0) -> None:
    """The same slices as in `slices`, with another number of each beside its reference's."""
    _dots(ax, _weakest(result.snapshot, metric, min_rows, _MAX_SLICES), name, math.nan)
    heading(ax, label_of(result.snapshot.about, name), "From the reference to now.")


def _dots(ax: Axes, weakest: _Weakest, name: str, overall: float) -> None:
    groups, about, ranked = weakest.groups, weakest.groups.snapshot.about, weakest.ranked
    plotted, rows, are_marked = Plotted.of(groups, name), np.arange(len(groups)), ranked.are_marked(weakest.places)
    ax.plot(plotted.values, rows, "o", color=BLUE, markersize=5)
    if are_marked.any():
        ax.plot(plotted.values[are_marked], rows[are_marked], "D", color=ORANGE, label=for_a_page(ranked.mark, about))
    if plotted.has_intervals:
        ax.hlines(rows, *plotted.intervals, color=BLUE, zorder=1.8, label=level(groups.confidence))
    if plotted.are_bounds_wide.any():
        ax.hlines(rows, *plotted.bounds, linewidth=9, zorder=1, **BOUNDS)
    for row in rows[np.isnan(plotted.values)]:
        ax.text(0.02, row, "undefined", transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    if name in about.references:
        [earlier] = groups.get([about.references[name]])
        ax.hlines(rows, earlier.value, plotted.values, color=GREY, linewidth=1, zorder=1.8)
        ax.plot(earlier.value, rows, "o", color=GREY, markerfacecolor="white", zorder=1.9, label="reference")
    if plotted.metric.unit is not Unit.TOTAL and math.isfinite(overall):
        ax.axvline(overall, **REFERENCE, label="overall")
    if plotted.metric.is_difference:
        ax.axvline(0, color="black", linewidth=1, zorder=1.5, label="no difference")
    elif plotted.metric.better.has_target:
        ax.axvline(plotted.metric.better.target(name), color="black", linewidth=1, zorder=1.5, label="ideal")

    sizes = (amount(int(size)) for size in plotted.rows)
    name_rows(ax, [f"{key} ({size})" for key, size in zip(weakest.names(18), sizes, strict=True)])
    plotted.label_axis(ax.xaxis)
    columns = short(", ".join(groups.key_columns), 30)
    ax.set_ylabel(f"{columns} ({about.noun}s)", **as_text([columns]))
    ax.locator_params(axis="x", nbins=4)
    # A mark that names its metric leaves no room for a second column.
    _, labels = ax.get_legend_handles_labels()
    legend_below(ax, columns=2 if max(map(len, labels), default=0) < 16 else 1)


class _Grid(NamedTuple):
    """The cells of a grid with a row for each of some slices, and a column for each period."""

    periods: Periods
    plotted: Plotted
    # Of each cell that has rows.
    rows: Integers
    windows: Integers
    is_small: Mask
    reason: str

    @property
    def columns(self) -> Integers:
        return self.periods.columns[self.windows]

    @property
    def is_set_apart(self) -> Mask:
        """The cells that are too small to judge, unless that would leave none."""
        return self.is_small & ~self.is_small.all()

    def remark_on_small(self, cell: str, some_have: str) -> str:
        if not self.is_small.any():
            return ""
        return f"Every {cell} has {self.reason}." if self.is_small.all() else f"{some_have} {self.reason}."

    def laid_out(self, values: Floats, height: int) -> Floats:
        grid = np.full((height, self.periods.width), np.nan)
        grid[self.rows, self.columns] = values
        return grid

    def spots(self, x: Floats, y: Floats, names: list[str]) -> list[Spot]:
        def text(at: int) -> str:
            when = dates.window_text(self.periods.snapshot, self.windows[at])
            caution = ": too small to judge" if self.is_small[at] else ""
            return f"{names[self.rows[at]]}\n{when}\n{self.plotted.described(at)}{caution}"

        return [Spot(x[at], y[at], text(at)) for at in np.flatnonzero(np.isfinite(y)).tolist()]


def _grid(snapshot: Snapshot, weakest: _Weakest, most: int) -> _Grid:
    """Only these slices are read out."""
    if not len(snapshot.windows) or not len(weakest.places):
        raise NothingToDrawError("There are no rows.")
    joined = periods(snapshot, most)
    every = joined.snapshot.group_by(by_window=True, by_slice=True)
    assert weakest.groups.grouping.keys is not None
    rows, places = np.nonzero(weakest.groups.grouping.keys[:, None] == every.grouping.keys)
    cells = every.take(places)
    is_small, reason = too_small(cells, weakest.name)
    plotted = Plotted.of(cells, weakest.name)
    return _Grid(joined, plotted, rows, cells.window_places, is_small, reason)


def heat_map(ax: Axes, result: WindowedResult[object], metric: str | None = None, min_rows: int = 0) -> OnPage:
    """Each slice is a strip under its name, so that names and values both have the whole width."""
    weakest = _weakest(result.snapshot, metric, min_rows, _MAX_STRIPS, min(len(result.windows), _MAX_COLUMNS))
    grid = _grid(result.snapshot, weakest, _MAX_COLUMNS)
    while grid.periods.width > 2 and (fitting := _fitting_columns(grid.plotted)) < grid.periods.width:
        grid = _grid(result.snapshot, weakest, max(fitting, 2))
    plotted, names = grid.plotted, weakest.names(56)
    is_plain = grid.is_set_apart | ~np.isfinite(plotted.values)
    shades = _shades(plotted, is_plain)
    has_direction = plotted.metric.better is not Better.NEITHER
    colours = colormaps["Oranges" if has_direction else "Blues"](0.05 + 0.85 * shades)
    colours[is_plain] = 1
    ax.bar(grid.columns, 0.56, 0.96, grid.rows - 0.28, color=colours, edgecolor="#dddddd", linewidth=0.5)
    for at, text in enumerate(plotted.brief_texts()):
        style: dict[str, Any] = {"color": "white" if shades[at] > 0.75 else "black"}
        if is_plain[at]:
            style = {"color": GREY, "fontstyle": "italic"}
        ax.text(grid.columns[at], grid.rows[at], text, ha="center", va="center_baseline", fontsize=8.5, **style)
    for row, name in enumerate(names):
        ax.text(-0.48, row - 0.31, name, va="bottom", fontsize=9, **as_text([name]))

    key = "Darker is weaker." if has_direction else "Darker is higher."
    small = grid.remark_on_small("cell", "A white cell has")
    remark = f"{weakest.title}. {key} {small} {grid.periods.remark}"
    heading(ax, f"{plotted.label} by slice over time", remark)
    _date_columns(ax, grid.periods)
    ax.set(ylim=(len(names) - 0.65, -0.75), yticks=[])
    ax.spines[:].set_visible(False)
    ax.grid(visible=False)
    spots = grid.spots(grid.columns.astype(np.float64), grid.rows.astype(np.float64), weakest.names(80))
    return OnPage(spots, height=1.7 + 0.45 * len(names))


def _fitting_columns(plotted: Plotted) -> int:
    return _MAP_WIDTH // (max(map(len, plotted.brief_texts())) + 1)


def _shades(plotted: Plotted, is_plain: Mask) -> Floats:
    """From 0 for the strongest of the shaded cells to 1 for the weakest."""
    weakness = np.where(is_plain, np.nan, -plotted.metric.better.strength(plotted.values, plotted.name))
    if is_plain.all():
        return np.zeros(len(weakness))
    low, high = np.nanmin(weakness), np.nanmax(weakness)
    shades: Floats = np.nan_to_num((weakness - low) / (high - low or 1))
    return shades


def _date_columns(ax: Axes, joined: Periods) -> None:
    apart = math.ceil(joined.width / dates.MAX_TICKS)
    windows = [0]
    for window, column in enumerate(joined.columns.tolist()):
        if column >= joined.columns[windows[-1]] + apart:
            windows.append(window)
    moments = [joined.snapshot.span(window)[0] for window in windows]
    ax.set_xticks(joined.columns[windows], dates.tick_texts(moments), fontsize=9)
    ax.set(xlim=(-0.5, joined.width - 0.5), xlabel=dates.axis_label(joined.snapshot))


def weakest_lines(ax: Axes, result: WindowedResult[object], metric: str | None = None, min_rows: int = 0) -> OnPage:
    weakest = _weakest(result.snapshot, metric, min_rows, _MAX_LINES, min(len(result.windows), _MAX_POINTS))
    grid = _grid(result.snapshot, weakest, _MAX_POINTS)
    plotted, snapshot, names = grid.plotted, grid.periods.snapshot, weakest.names(22)
    assert snapshot.spans is not None
    days = dates.days_of(snapshot.spans[:, 0])
    # An empty column has no value either, and so breaks each line.
    x = np.interp(np.arange(grid.periods.width), grid.periods.columns, days)
    # Points of a few rows would swing wider than all the others, and hide them.
    values = np.where(grid.is_set_apart, np.nan, plotted.values)
    lines = []
    for row, line in enumerate(grid.laid_out(values, len(names))):
        lines += ax.plot(x, line, color=COLOURS[row], marker=_MARKERS[row], markersize=3.5, linewidth=1.2)
        if np.isnan(line).all():
            names[row] += " (no points)"
    if plotted.metric.unit is not Unit.TOTAL:
        overall = np.full(len(x), np.nan)
        overall[grid.periods.columns] = snapshot.windows.get([weakest.name])[0].value
        lines += ax.plot(x, overall, **REFERENCE)
        names.append("all slices")

    among = "" if weakest.are_first else "Those that are large enough to follow come first."
    small = grid.remark_on_small("point", "A point is left out if it has")
    heading(ax, f"The {weakest.ranked.word} slices over time", f"{among} {small} {grid.periods.remark}")
    plotted.label_axis(ax.yaxis)
    dates.time_axis(ax, snapshot)
    legend_below(ax, dates.LEGEND_INCHES, columns=2, entries=(lines, names))
    return OnPage(grid.spots(days[grid.windows], values, weakest.names(80)), height=4.6)
