"""The dates of windows, on an axis and beside a value."""

from __future__ import annotations

from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval.inputs.arrays import Floats, Integers
from streameval.inputs.calendar import DAY
from streameval.results.group_by import Snapshot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The dates that fit along an axis.
MAX_TICKS = 6
# Below an axis of dates, whose labels have two lines.
LEGEND_INCHES = 0.68


def days_of(seconds: Integers) -> Floats:
    """Times as matplotlib places them."""
    from matplotlib import dates

    return np.asarray(dates.date2num(seconds.astype("datetime64[s]")))  # type: ignore[no-untyped-call]


def moment_text(moment: datetime) -> str:
    return _day(moment) if moment.time() == time() else f"{_day(moment)}, {_clock(moment)}"


def window_text(snapshot: Snapshot, window: int) -> str:
    """Whole days are named by the first and the last of them."""
    start, end = snapshot.span(window)
    if start.time() != time() or end.time() != time():
        return f"{_day(start)}, {_clock(start)} to {_until(start, end)}"
    last = end - timedelta(days=1)
    if last.date() == start.date():
        return _day(start)
    return f"{_day(start).removesuffix(f' {last:%Y}')} to {_day(last)}"


def tick_texts(moments: list[datetime]) -> list[str]:
    """On two lines, and no finer than they need to be."""
    if any(moment.time() != time() for moment in moments):
        return [f"{_clock(moment)}\n{moment.day} {moment:%b}" for moment in moments]
    return [f"{moment.day} {moment:%b}\n{moment.year}" for moment in moments]


def axis_label(snapshot: Snapshot) -> str:
    return f"Start of the period, {snapshot.span(0)[0].tzinfo}"


def time_axis(ax: Axes, snapshot: Snapshot, first: int = 0) -> None:
    """For the starts of the windows from `first` on."""
    from matplotlib import dates, ticker

    assert snapshot.spans is not None
    calendar: Any = dates
    zone = snapshot.span(0)[0].tzinfo
    starts, ends = snapshot.spans[first:].T
    days = days_of(starts)

    class Dated(ticker.Formatter):
        def __call__(self, x: float, pos: int | None = None) -> str:
            return moment_text(calendar.num2date(x, zone))

        def format_ticks(self, values: list[float]) -> list[str]:
            return tick_texts([calendar.num2date(value, zone) for value in values])

    # A tick between a few windows would name a time that none of them has.
    is_even = len(days) < 3 or np.diff(days).min() * MAX_TICKS > days[-1] - days[0]
    automatic = calendar.AutoDateLocator(zone, minticks=3, maxticks=MAX_TICKS + 1, interval_multiples=True)
    ax.xaxis.set_major_locator(ticker.FixedLocator(days.tolist()) if is_even else automatic)
    ax.xaxis.set_major_formatter(Dated())
    ax.tick_params(axis="x", labelsize=9)
    margin = max((days[-1] - days[0]) / 30, min(ends[0] - starts[0], np.diff(starts).min(initial=DAY)) / DAY / 2)
    earliest, latest = days_of(np.array(["0001-01-02", "9999-12-30"], "datetime64[s]").astype(np.int64))
    ax.set(xlim=(max(days[0] - margin, earliest), min(days[-1] + margin, latest)), xlabel=axis_label(snapshot))


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"


def _clock(moment: datetime) -> str:
    return f"{moment:%H:%M:%S}".removesuffix(":00")


def _until(start: datetime, end: datetime) -> str:
    return _clock(end) if end - start < timedelta(days=1) else moment_text(end)
