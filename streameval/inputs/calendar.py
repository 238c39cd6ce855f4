"""Where panes and windows start and end. Times here are whole seconds since 1970 in UTC."""

import calendar
import math
import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.inputs.columns import categories
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.ranges import spread

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# In seconds.
DAY = 86_400
# In microseconds, the unit of a row's time.
SECOND = 1_000_000
MAX_PANES_IN_WINDOW = 100_000

# Each unit as a multiple of seconds, calendar days or calendar months; the largest of a kind comes first.
_UNITS = {"h": (3600, "s"), "m": (60, "s"), "s": (1, "s"), "w": (7, "d"), "d": (1, "d"), "mo": (1, "mo")}
_MOST_SECONDS = {"s": 1, "d": DAY, "mo": 31 * DAY}
_FIRST_MONDAY = 4


class Duration(NamedTuple):
    amount: int
    unit: str

    @classmethod
    def parse(cls, text: object, name: str) -> "Duration":
        match = re.fullmatch(r"([0-9]{1,10}) ?(mo|[smhdw])", text.strip()) if isinstance(text, str) else None
        if match:
            factor, unit = _UNITS[match[2]]
            duration = cls(int(match[1]) * factor, unit)
            if 0 < duration.seconds <= 1200 * _MOST_SECONDS["mo"]:
                return duration
        raise InputError(
            f"{name} must be a whole number and a unit (s, m, h, d, w or mo), as in 15m for minutes, 3mo for months "
            f"or 12mo for a year, from one second to 100 years, not {quoted(text)}"
        )

    def __str__(self) -> str:
        fitting = ((factor, name) for name, (factor, unit) in _UNITS.items() if unit == self.unit)
        return next(f"{self.amount // factor}{name}" for factor, name in fitting if self.amount % factor == 0)

    @property
    def seconds(self) -> int:
        """With days of 24 hours and months of 31 days."""
        return self.amount * _MOST_SECONDS[self.unit]

    @property
    def least_seconds(self) -> int:
        """With months of 28 days."""
        return self.amount * min(_MOST_SECONDS[self.unit], 28 * DAY)


def time_zone(name: object, setting: str = "timezone") -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)  # type: ignore[arg-type]
    except (KeyError, ValueError, TypeError, OSError):
        raise InputError(f"{setting} must be a name such as UTC or Europe/Paris, not {quoted(name)}") from None


class Calendar:
    """Spans of hours or less are counted from 1970 in UTC, days and weeks from a local Monday, months from January."""

    def __init__(self, size: Duration, step: Duration, zone: tzinfo) -> None:
        self.size, self.step, self.zone = size, step, zone
        if step.seconds > size.seconds:
            raise InputError(f"the step, {step}, must be no longer than the size, {size}")
        if size.unit == "s" and step.unit != "s":
            raise InputError(
                f"the step, {step}, must be in no longer a unit than the size, {size}; "
                "give both in days (d), or both in hours (h)"
            )
        self.pane = _pane(size, step, zone)
        if not _fits(size, self.pane):
            raise InputError(
                f"a window of {size} with a step of {step} would have over {MAX_PANES_IN_WINDOW:,} panes of "
                f"{self.pane}; use a step that divides it into fewer, such as {_coarser_step(size, zone)}"
            )

    def local(self, second: int) -> datetime:
        return (EPOCH + timedelta(seconds=second)).astimezone(self.zone)

    def floors(self, seconds: Integers) -> Integers:
        """The start of the pane that holds each time."""
        if self._is_even(self.pane):
            length, origin = self.pane.seconds, self._start(0, self.pane)
            starts = seconds - origin
            starts //= length
            starts *= length
            starts += origin
            return starts
        return self._starts(self._numbers(seconds, self.pane), self.pane)

    def floor(self, second: int) -> int:
        return self._start(self._number(second, self.pane), self.pane)

    def ceiling(self, second: int) -> int:
        return self._start(self._number(second - 1, self.pane) + 1, self.pane)

    def windows(self, panes: Integers) -> Integers:
        """A row with the start and end of each window that holds one of these panes, whose starts ascend."""
        reach = self.size.seconds + (0 if self.size.unit == "s" else DAY)
        firsts, ends = self._numbers(panes - reach, self.step), self._numbers(panes, self.step) + 1
        firsts[1:] = np.maximum(firsts[1:], ends[:-1])
        starts = np.unique(self._starts(spread(firsts, ends, "windows")[0], self.step))
        spans = np.column_stack([starts, self._ends(starts)])
        first, last = panes.searchsorted(spans).T
        with_rows: Integers = spans[first < last]
        return with_rows

    @property
    def most_windows_of_a_pane(self) -> int:
        return self.size.seconds // self.step.least_seconds + 2

    def _is_even(self, span: Duration) -> bool:
        """Whether the span has the same number of seconds wherever it lies."""
        return span.unit == "s" or (span.unit == "d" and self.zone is UTC)

    def _starts(self, numbers: Integers, grid: Duration) -> Integers:
        if self._is_even(grid):
            return numbers * grid.seconds + self._start(0, grid)
        distinct = categories(numbers, "time").among(None)
        return np.array([self._start(number, grid) for number in distinct.values], np.int64)[distinct.codes]

    def _ends(self, starts: Integers) -> Integers:
        if self._is_even(self.size):
            return starts + self.size.seconds
        return np.array(list(map(self._end, starts.tolist())), np.int64)

    def before(self, second: int, span: Duration) -> int:
        """Never decreases as `second` grows, across short months and clock changes too: expiry relies on that."""
        if span.unit == "s":
            return second - span.amount
        today = self._day(second)
        day, was_clipped = _moved(today, span, -1)
        last = self._midnight(day + 1) - 1
        return last if was_clipped else min(self._midnight(day) + second - self._midnight(today), last)

    def _end(self, start: int) -> int:
        day, _ = _moved(self._day(start), self.size, 1)
        if self.pane.unit != "s":
            return self._midnight(day)
        return self.ceiling(_second(datetime.combine(_date(day), self.local(start).timetz())))

    def _number(self, second: int, grid: Duration) -> int:
        return second // grid.amount if grid.unit == "s" else int(self._numbers(np.array([second]), grid)[0])

    def _numbers(self, seconds: Integers, grid: Duration) -> Integers:
        if grid.unit == "s":
            return seconds // grid.amount
        days = self._days(seconds)
        units = days - _FIRST_MONDAY if grid.unit == "d" else days.astype("M8[D]").astype("M8[M]").astype(np.int64)
        return units // grid.amount

    def _start(self, number: int, grid: Duration) -> int:
        units = number * grid.amount
        if grid.unit == "s":
            return units
        return self._midnight(units + _FIRST_MONDAY if grid.unit == "d" else _moved(0, Duration(units, "mo"), 1)[0])

    def _day(self, second: int) -> int:
        return int(self._days(np.array([second]))[0])

    def _days(self, seconds: Integers) -> Integers:
        """Local dates, as days since 1970."""
        days = seconds // DAY
        if self.zone is UTC or not len(days):
            return days
        nearby = np.unique(np.add.outer(categories(days, "time").among(None).values, [-1, 0, 1]))
        midnights = np.array([self._midnight(day) for day in nearby.tolist()])
        local: Integers = nearby[midnights.searchsorted(seconds, "right") - 1]
        return local

    def _midnight(self, day: int) -> int:
        return _second(datetime.combine(_date(day), time(), self.zone))


def _pane(size: Duration, step: Duration, zone: tzinfo) -> Duration:
    """The longest span that divides both the size and the step."""
    if size.unit == step.unit:
        return Duration(math.gcd(size.amount, step.amount), size.unit)
    if step.unit == "s":
        return Duration(math.gcd(step.amount, DAY if zone is UTC else 3600), "s")
    return Duration(1, "d")


def _fits(size: Duration, pane: Duration) -> bool:
    return size.seconds // pane.seconds <= MAX_PANES_IN_WINDOW


def _coarser_step(size: Duration, zone: tzinfo) -> Duration:
    """The first of a minute, an hour and a day that gives few enough panes, or else the size itself."""
    steps = [Duration(60, "s"), Duration(3600, "s"), Duration(DAY, "s") if size.unit == "s" else Duration(1, "d")]
    return next((step for step in steps if _fits(size, _pane(size, step, zone))), size)


def _date(day: int) -> date:
    return EPOCH.date() + timedelta(day)


def _second(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(seconds=1)


def _moved(day: int, span: Duration, direction: int) -> tuple[int, bool]:
    """A day some days or months away, and whether it had to be the last of a shorter month."""
    if span.unit == "d":
        return day + direction * span.amount, False
    start = _date(day)
    year, month = divmod(12 * start.year + start.month - 1 + direction * span.amount, 12)
    length = calendar.monthrange(year, month + 1)[1]
    return (date(year, month + 1, min(start.day, length)) - EPOCH.date()).days, start.day > length
