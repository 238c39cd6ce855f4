"""A windowed accumulator's calendar, with how long it keeps its panes."""

import math
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from streameval import kernel
from streameval.inputs.arrays import Integers, column
from streameval.inputs.calendar import DAY, SECOND, Calendar, Duration
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.times import EARLIEST, LATEST, TimeReader

# The start of a row's pane, its time, and the latest horizon that a row of that pane can bring.
Moment: TypeAlias = tuple[int, int, int]

# Local days start on a quarter of an hour, so all the times of one quarter share a pane.
_QUARTER = 900
_REMEMBERED_PANES = 1 << 16


class Timeline:
    """Times here are whole seconds since 1970 in UTC."""

    def __init__(self, calendar: Calendar, keep: Duration | None) -> None:
        self.calendar = calendar
        self.keep = keep
        self._grain = calendar.pane.amount if calendar.pane.unit == "s" else _QUARTER
        self._pane_of_grain = lru_cache(_REMEMBERED_PANES)(self._find_pane)

    def __reduce__(self) -> tuple[object, ...]:
        return Timeline, (self.calendar, self.keep)

    @property
    def most_panes(self) -> int | None:
        """How many are kept at one time: those that `keep` spans, and the one that it starts in. None without it."""
        if self.keep is None:
            return None
        return math.ceil(self.keep.seconds / self.calendar.pane.seconds) + 1

    def panes_of(self, seconds: Integers) -> Integers:
        return self.calendar.floors(seconds)

    def panes_of_panes(self, starts: Integers) -> Integers:
        """The pane here that holds each of another timeline's. That of the rows without a time stays as it is."""
        panes, has_time = starts.copy(), starts != kernel.NO_TIME
        panes[has_time] = self.panes_of(starts[has_time])
        return panes

    def extent(self, starts: Integers) -> tuple[int, int] | None:
        """From the first of these panes, whose starts ascend, to the end of the last."""
        return (int(starts[0]), self.calendar.ceiling(int(starts[-1]) + 1)) if len(starts) else None

    def span(self, start: object, end: object) -> tuple[int, int]:
        """From a user's two times, which must be edges of panes. None is no limit."""
        first = kernel.NEVER if start is None else self._edge(start, "start")
        last = kernel.NO_TIME if end is None else self._edge(end, "end")
        if first > last:
            raise InputError(f"the start, {quoted(start)}, is after the end, {quoted(end)}")
        return first, last

    def _edge(self, moment: object, name: str) -> int:
        calendar = self.calendar
        times = TimeReader(calendar.zone).read(column(moment, name))
        if len(times.micros) != 1 or times.missing[0] or times.invalid[0]:
            raise InputError(
                f"the {name} must be one timestamp, date or ISO 8601 time before 9600, not {quoted(moment)}"
            )
        edge = calendar.floor(int(times.micros[0]) // SECOND)
        if edge * SECOND != times.micros[0]:
            before, after = (calendar.local(each).isoformat() for each in (edge, calendar.ceiling(edge + 1)))
            raise InputError(
                f"the {name}, {quoted(moment)}, falls inside the pane of {calendar.pane} from {before} to {after}, "
                "which cannot be divided"
            )
        return edge

    def horizon(self, newest: int) -> int:
        if self.keep is None or newest == kernel.NEVER:
            return kernel.NEVER
        return self.calendar.floor(self.calendar.before(newest, self.keep))

    def moment(self, second: int) -> Moment | None:
        """For one row, without the calendar. None in the rare case that only the calendar can tell its pane."""
        start, end, latest_horizon = self._pane_of_grain(second // self._grain)
        return (start, second, latest_horizon) if start <= second < end else None

    def _find_pane(self, grain: int) -> tuple[int, int, int]:
        start = self.calendar.floor(grain * self._grain)
        end = self.calendar.ceiling(start + 1)
        return start, end, self.horizon(end - 1)

    def can_hold(self, newest: int, panes: Integers) -> bool:
        # A pane starts before its rows, and a local day up to a day before or after that in UTC.
        earliest, latest = EARLIEST // SECOND - 2 * DAY, LATEST // SECOND + DAY
        if not (newest == kernel.NEVER or earliest <= newest <= latest):
            return False
        first = max(earliest - self.calendar.pane.seconds, self.horizon(newest))
        return bool(((panes >= first) & (panes <= latest)).all() and np.array_equal(self.panes_of(panes), panes))

    def spans(self, panes: Integers, horizon: int) -> Integers:
        """The start and end of each window that holds one of these panes, whose starts ascend, and has lost none."""
        spans = self.calendar.windows(panes)
        kept: Integers = spans[spans[:, 0] >= horizon]
        return kept
