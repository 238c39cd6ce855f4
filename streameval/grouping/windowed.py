"""One summary for each pane of time. A window is a merge of panes, so a row that leaves it leaves no trace."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from sortedcontainers import SortedDict

from streameval.core import layout
from streameval.core.accumulator import Accumulator, R
from streameval.core.arrays import column
from streameval.core.columns import Categories, categories
from streameval.core.errors import InputError, RowError, quoted
from streameval.core.summary import MAX_ROWS
from streameval.grouping.calendar import DAY, Calendar, Duration, time_zone
from streameval.grouping.keys import Key, crossed, key_columns, keys_of
from streameval.grouping.sliced import Sliced, Slices, blank_copy, rows_seen
from streameval.grouping.sliding import merged, slide
from streameval.grouping.times import EARLIEST, LATEST, SECOND, TimeReader, Times
from streameval.grouping.windowed_result import Window, WindowedResult
from streameval.metrics.base import Metric

# Before any time that a row can have.
NEVER = -(2**62)
# None will not do, since it may be one row's key.
_NOT_GIVEN: Any = object()


class Windowed(Accumulator[WindowedResult[R]]):
    """Keeps another accumulator's metrics apart by event time. Rows may come in any order.

    Args:
        prototype: An accumulator without rows, sliced or not, whose settings every window takes.
        size: A window's length: a whole number and s, m, h, d, w or mo. Days and longer follow the calendar.
        step: How far apart windows start, if they are to overlap.
        keep: Panes that end this long or longer before the newest used row are dropped.
        timezone: Of the calendar, and of times that carry no offset.

    >>> from streameval import RegressionAccumulator
    >>> daily = Windowed(RegressionAccumulator(), size="1d")
    >>> _ = daily.update([1, 2, 7], [1, 4, 6], time=["2024-05-01T09:00", "2024-05-02T09:00", "2024-05-01T23:00"])
    >>> [(window.start.day, window.result.mae) for window in daily.compute().windows]
    [(1, 0.5), (2, 2.0)]
    """

    _kind = "windowed"

    def __init__(
        self,
        prototype: Accumulator[R],
        *,
        size: str = "1h",
        step: str | None = None,
        keep: str | None = None,
        timezone: str = "UTC",
    ) -> None:
        if not isinstance(prototype, Metric | Sliced):
            raise InputError(f"Windowed wraps an accumulator that is not itself windowed, not {quoted(prototype)}")
        length = Duration.parse(size, "size")
        stride = length if step is None else Duration.parse(step, "step")
        self._keep = None if keep is None else Duration.parse(keep, "keep")
        self._calendar, self._is_sliced = Calendar(length, stride, time_zone(timezone)), isinstance(prototype, Sliced)
        super().__init__(
            prototype=blank_copy(prototype),
            size=str(length),
            step=str(stride),
            keep=self._keep and str(self._keep),
            timezone=timezone,
        )

    def update(
        self,
        prediction: Any,
        actual: Any,
        *,
        time: Any,
        by: Any = _NOT_GIVEN,
        weight: Any = None,
        time_unit: str | None = None,
        time_format: str | None = None,
    ) -> Self:
        """Add rows as the prototype would, each to the pane of its `time`. A row without a time is skipped.

        Times are timestamps, dates or ISO 8601 text; numbers since 1970 need a `time_unit` (s, ms, us or ns),
        and other text a strptime `time_format`. Raises InputError, and changes nothing, if any row is refused.
        """
        if (by is _NOT_GIVEN) == self._is_sliced and by is not None:
            raise InputError("`by` and Sliced go together: by holds the keys of Windowed(Sliced(accumulator))")
        times = TimeReader(self._calendar.zone, time_unit, time_format).read(column(time, "time"))
        self._file(prediction, actual, times, by, weight)
        return self

    def between(self, start: Any = None, end: Any = None) -> Any:
        """An accumulator of the prototype's kind with the kept rows from `start` up to `end`; None is no limit.

        Both must be edges of panes. Takes time in proportion to the panes between them.
        """
        first, last = self._edge(start, "start"), self._edge(end, "end")
        if first is not None and last is not None and first > last:
            raise InputError(f"start, {quoted(start)}, is after end, {quoted(end)}")
        with self._lock:
            part = self._slicer.copy()
            part._slices = merged(self._panes[start] for start in self._panes.irange(first, last, (True, False)))
        if self._is_sliced:
            return part
        part._metric._summary = part._total(part._slices.values(), 0)
        return part._metric

    def _edge(self, moment: Any, name: str) -> int | None:
        if moment is None:
            return None
        times = TimeReader(self._calendar.zone).read(column(moment, name))
        if len(times.micros) != 1 or times.missing[0] or times.invalid[0]:
            raise InputError(f"{name} must be one timestamp, date or ISO 8601 time, not {quoted(moment)}")
        edge = self._calendar.floor(int(times.micros[0]) // SECOND)
        if edge * SECOND != times.micros[0]:
            inside = f"the pane of {self._calendar.pane} from {self._calendar.local(edge).isoformat()}"
            raise InputError(f"{name}, {quoted(moment)}, falls inside {inside}, which cannot be divided")
        return edge

    def _file(self, prediction: Any, actual: Any, times: Times, by: Any, weight: Any) -> list[tuple[int, Key]]:
        """Returns the pane and key of each summary that changed."""
        columns = key_columns(by) if self._is_sliced else {}
        batch = self._slicer._batch(prediction, actual, weight, columns, {"time": times.missing})
        used, skipped = batch.selection.used, batch.selection.skipped
        for row in np.flatnonzero(times.invalid & used)[:1].tolist():
            raise RowError("time", row, times.problem(row))
        live, seconds = (used | skipped) & ~times.missing & ~times.invalid, times.micros // SECOND
        numbers = categories(self._calendar.pane_numbers(seconds[live]), "time").among(None)
        starts = Categories([(self._calendar.pane_start(number),) for number in numbers.values], numbers.codes)
        groups = reduce(crossed, (keys_of(values, live) for values in columns.values()), starts)
        cells = [(group[0], group[1:]) for group in groups.values]
        with self._lock:
            slicer, newest = self._slicer, int(seconds.max(where=used, initial=self._newest))
            labels, names = slicer._metric._admit(batch), slicer._admit_names(tuple(columns), bool(cells))
            slicer._require_room(self._count_keys(cells, newest), names, InputError)
            slicer._metric._remember(labels)
            slicer._names = names
            slicer._fill(Categories([self._summary(*cell) for cell in cells], groups.codes), batch, live)
            self._untimed += int(np.count_nonzero(skipped & ~live))
            self._advance(newest)
        return cells

    def _summary(self, start: int, key: Key) -> Any:
        slices = self._panes.setdefault(start, {})
        if key not in slices:
            slices[key] = self._slicer._metric._blank.copy()
            self._keys[key] += 1
        return slices[key]

    def _horizon(self, newest: int) -> int:
        """The start of the oldest pane that is kept."""
        if self._keep is None or newest == NEVER:
            return NEVER
        return self._calendar.floor(self._calendar.before(newest, self._keep))

    def _oldest(self) -> int:
        return self._horizon(self._newest)

    def _count_keys(self, cells: Sequence[tuple[int, Key]], newest: int) -> int:
        """How many keys will be kept once these cells are added and the panes that are then too old have gone."""
        horizon = self._horizon(newest)
        arriving = {key for start, key in cells if start >= horizon}
        leaving = Counter(key for start in self._panes.irange(maximum=horizon - 1) for key in self._panes[start])
        gone = sum(count == self._keys[key] and key not in arriving for key, count in leaving.items())
        return len(self._keys) + sum(key not in self._keys for key in arriving) - gone

    def _advance(self, newest: int) -> None:
        self._newest, horizon = newest, self._horizon(newest)
        while self._panes and self._panes.peekitem(0)[0] < horizon:
            _, slices = self._panes.popitem(0)
            self._expired += rows_seen(slices)
            for key in slices:
                self._keys[key] -= 1
                if not self._keys[key]:
                    del self._keys[key]

    def _spans(self, panes: Iterable[int]) -> list[tuple[int, int]]:
        """The windows that hold any of these panes and have lost none."""
        oldest = self._oldest()
        return [span for span in self._calendar.windows(sorted(panes)) if span[0] >= oldest]

    def _result(self, slices: Slices, confidence: float, skipped: int = 0) -> Any:
        if self._is_sliced:
            return self._slicer._result(slices, confidence, skipped)
        return self._slicer._metric._result(self._slicer._total(slices.values(), skipped), confidence)

    def _windows(self, spans: Sequence[tuple[int, int]], confidence: float) -> Iterator[Window[R]]:
        for (start, end), slices in zip(spans, slide(self._panes, spans), strict=True):
            yield Window(self._calendar.local(start), self._calendar.local(end), self._result(slices, confidence))

    def _overall(self, confidence: float) -> tuple[R, tuple[str, ...]]:
        """With the notes."""
        overall = self._result(merged(self._panes.values()), confidence, self._untimed)
        expiry = f"{self._expired:,} rows are older than keep={self._keep} and count in no metric."
        return overall, (*overall.notes, expiry) if self._expired else overall.notes

    def _compute(self, confidence: float) -> WindowedResult[R]:
        overall, notes = self._overall(confidence)
        return WindowedResult(overall, tuple(self._windows(self._spans(self._panes), confidence)), self._expired, notes)

    def _without_panes(self) -> Self:
        head = self.empty()
        head._slicer, head._newest, head._expired, head._untimed = (
            self._slicer,
            self._newest,
            self._expired,
            self._untimed,
        )
        return head

    def _cell(self, start: int, key: Key) -> Metric[Any] | None:
        """One slice of one pane as an accumulator that shares its summary; None if the pane has expired."""
        if start not in self._panes:
            return None
        cell = self._slicer._metric.copy()
        cell._summary = self._panes[start][key]
        return cell

    def _clear(self) -> None:
        prototype = self._settings["prototype"]
        # Holds the labels and key columns that every pane shares, and no rows. Unsliced, the one key is ().
        self._slicer: Sliced[Any] = prototype.empty() if self._is_sliced else Sliced(prototype)
        self._panes: SortedDict[int, Slices] = SortedDict()
        # How many panes have each key.
        self._keys: Counter[Key] = Counter()
        self._newest, self._expired, self._untimed = NEVER, 0, 0

    def _rows_used(self) -> int:
        return sum(summary.rows for slices in self._panes.values() for summary in slices.values())

    def _rows_seen(self) -> int:
        return sum(map(rows_seen, self._panes.values())) + self._expired + self._untimed

    def _absorb(self, others: Sequence[Self]) -> None:
        newest = max(part._newest for part in (self, *others))
        cells = [(start, key) for other in others for start, slices in other._panes.items() for key in slices]
        self._slicer._adopt([other._slicer for other in others], self._count_keys(cells, newest))
        for other in others:
            for start, slices in other._panes.items():
                for key, summary in slices.items():
                    self._summary(start, key).merge(summary)
            self._expired, self._untimed = self._expired + other._expired, self._untimed + other._untimed
        self._advance(newest)

    def _write(self, writer: layout.Writer) -> None:
        self._slicer._write(writer)
        writer.pack("<qQQ", self._newest, self._expired, self._untimed)
        writer.pack("<Q", len(self._panes))
        for start, slices in self._panes.items():
            writer.pack("<q", start)
            self._slicer._write_slices(writer, slices)

    def _read(self, reader: layout.Reader) -> None:
        self._slicer._read(reader)
        self._newest, self._expired, self._untimed = reader.unpack("<qQQ")
        layout.require(not self._slicer._slices, "it has rows outside its panes")
        layout.require(self._newest == NEVER or _is_time(self._newest, 0), "its newest time is out of range")
        previous = self._oldest() - 1
        for _ in range(*reader.unpack("<Q")):
            (start,) = reader.unpack("<q")
            in_range = _is_time(start, self._calendar.pane.seconds) and start > previous
            layout.require(in_range and self._calendar.floor(start) == start, "a pane is out of place")
            self._panes[start], previous = self._slicer._read_slices(reader), start
            layout.require(self._panes[start], "a pane is empty")
            self._keys.update(self._panes[start].keys())
        layout.require(self._rows_seen() <= MAX_ROWS, "it counts too many rows")
        self._slicer._require_room(len(self._keys), self._slicer._names, InputError)
        layout.require(
            bool(self._slicer._names) == self._is_sliced or not self._rows_used(), "its key columns are wrong"
        )


def _is_time(second: int, slack: int) -> bool:
    return EARLIEST // SECOND - slack - 2 * DAY <= second <= LATEST // SECOND + DAY
