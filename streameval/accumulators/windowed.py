"""One summary for each pane of time. A window is a merge of panes, so a row that leaves it leaves no trace."""

from dataclasses import replace
from typing import Any, Self, cast

from streameval.accumulators.accumulator import (
    Accumulator,
    blank_prototype,
    layers_of,
    result_class_of,
    snapshot_of,
    store_of,
    with_store,
)
from streameval.accumulators.arguments import NOT_GIVEN, add_rows, offer_row
from streameval.inputs.arrays import Integers, column
from streameval.inputs.calendar import Calendar, Duration, time_zone
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.key_columns import KeyColumns
from streameval.inputs.ranges import MAX_PARTS
from streameval.inputs.timeline import Timeline
from streameval.inputs.times import TimeReader, time_reader
from streameval.results.group_by import Snapshot
from streameval.results.result import R
from streameval.results.windowed_result import WindowedResult
from streameval.state.store import Store


class Windowed(Accumulator[WindowedResult[R]], stored_name="windowed"):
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

    def __init__(
        self,
        prototype: Accumulator[R],
        *,
        size: str = "1h",
        step: str | None = None,
        keep: str | None = None,
        timezone: str = "UTC",
    ) -> None:
        if not isinstance(prototype, Accumulator) or store_of(prototype).timeline is not None:
            raise InputError(f"Windowed wraps an accumulator that is not itself windowed, not {quoted(prototype)}")
        length = Duration.parse(size, "size")
        stride = length if step is None else Duration.parse(step, "step")
        kept = None if keep is None else Duration.parse(keep, "keep")
        self._calendar = Calendar(length, stride, time_zone(timezone))
        self._timeline = Timeline(self._calendar, kept)
        # The options of the latest update with their reader, since a stream of single rows repeats them.
        self._latest: tuple[object, TimeReader | None] = None, None
        inner = store_of(prototype)
        own = {"size": str(length), "step": str(stride), "keep": kept and str(kept), "timezone": timezone}
        super().__init__(
            Store(inner.kind, inner.max_keys, self._timeline, inner.is_clustered, inner.bucket_budget),
            {"prototype": blank_prototype(prototype), **own},
            result_class_of(prototype),
        )

    def update(
        self,
        prediction: object = NOT_GIVEN,
        actual: object = NOT_GIVEN,
        *,
        time: object,
        by: object = NOT_GIVEN,
        weight: object = None,
        time_unit: str | None = None,
        time_format: str | None = None,
        naive_timezone: str | None = None,
        **inputs: object,
    ) -> Self:
        """Add rows as the prototype would, each to the pane of its `time`. A row without a time is skipped.

        Times are timestamps, dates or text with one meaning, such as ISO 8601. Other text needs a strptime
        `time_format`. Numbers since 1970 need a `time_unit` (s, ms, us or ns), and those since any other start one such
        as "elapsed-s". A time that carries no zone is in `naive_timezone`, or else in the calendar's.

        Raises InputError, and changes nothing, if any row is refused.
        """
        store, options = store_of(self), (time_unit, time_format, naive_timezone)
        is_sliced = store.is_keyed
        if (by is NOT_GIVEN) == is_sliced and by is not None:
            raise InputError("`by` and Sliced go together: by holds the keys of Windowed(Sliced(accumulator))")
        latest_options, reader = self._latest
        if reader is None or options != latest_options:
            reader = time_reader(self._calendar.zone, *options)
            self._latest = options, reader
        elif not inputs and (second := reader.second_of(time)) is not None:
            moment = self._timeline.moment(second)
            if moment and offer_row(store, prediction, actual, weight, by, moment):
                return self
        times = reader.read(column(time, "time"))
        add_rows(store, prediction, actual, inputs, weight, KeyColumns(by) if is_sliced else None, times)
        return self

    def compute(self, *, confidence: float = 0.95) -> WindowedResult[R]:
        """The metrics of the rows so far, with intervals at that level. The state does not change, and may be empty.

        Raises InputError if there would be more than 50 million windows, or slices of windows.
        """
        snapshot = windowed_snapshot(self, confidence)
        if snapshot.is_sliced and snapshot.store.size * self._calendar.most_windows_of_a_pane > MAX_PARTS:
            # Counting them is what refuses too many, which should happen now and not at some later look.
            snapshot.group_by(by_window=True, by_slice=True)
        return WindowedResult(snapshot, self._timeline.keep and str(self._timeline.keep))

    def between(self, start: object = None, end: object = None) -> Any:
        """An accumulator of the prototype's kind with the kept rows from `start` up to `end`; None is no limit.

        Both must be edges of panes. Takes time in proportion to the panes between them.
        """
        store, prototype = store_of(self), layers_of(self)[1]
        span = self._timeline.span(start, end)
        with store.lock:
            joined = store.chosen(store.panes.cells(*span), store_of(prototype).empty(), store.key_names)
        return with_store(prototype, joined)


def timeline_of(accumulator: Windowed[Any]) -> Timeline:
    return cast(Timeline, store_of(accumulator).timeline)


def windowed_snapshot(accumulator: Windowed[Any], confidence: float = 0.95, spans: Integers | None = None) -> Snapshot:
    """Of all its rows, in these windows or else in all that hold a row."""
    snapshot, timeline = snapshot_of(accumulator, confidence), timeline_of(accumulator)
    if spans is None:
        spans = timeline.spans(snapshot.store.pane_starts(), snapshot.store.horizon)
    return replace(snapshot, calendar=timeline.calendar, spans=spans)
