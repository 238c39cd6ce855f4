"""A snapshot of an accumulator's cells, and the ways to divide it. Nothing is worked out until it is asked for."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from streameval.accumulators.accumulator import Accumulator, cells_of
from streameval.inputs.arrays import Integers, to_arrow
from streameval.inputs.calendar import Calendar
from streameval.inputs.key_columns import keys_in_order
from streameval.inputs.places import SECOND
from streameval.inputs.ranges import spread
from streameval.results.fields import About
from streameval.results.group_means import GroupMeans, is_named_by
from streameval.results.parts import Parts
from streameval.results.readings import Measure, Reading
from streameval.results.readout import Formulas, Readout
from streameval.results.table import with_leading
from streameval.state.cells import Cells
from streameval.state.summaries import Runs


class _LiveCells(NamedTuple):
    """In order of key, and then of time."""

    numbers: Integers
    panes: Integers
    # The place of each one's key in the order of keys.
    key_places: Integers


class Lens(Protocol):
    """Gives a survey other results than those of its kind, for the same parts."""

    @property
    def about(self) -> About: ...

    def formulas(self, survey: "Survey", parts: Parts[Any]) -> Formulas: ...


@dataclass(frozen=True, eq=False)
class Survey:
    """`snapshot` is an accumulator that nothing else holds, so later updates do not change what is read from it."""

    snapshot: Accumulator[Any]
    confidence: float
    calendar: Calendar | None = None
    # The start and end of each window, in seconds since 1970.
    spans: Integers | None = None
    lens: Lens | None = None

    def __post_init__(self) -> None:
        self.cells.store.settle()

    def __reduce__(self) -> tuple[Any, ...]:
        return Survey, (self.snapshot, self.confidence, self.calendar, self.spans, self.lens)

    @property
    def cells(self) -> Cells[Any]:
        return cells_of(self.snapshot)

    @property
    def about(self) -> About:
        return (self.lens or self.cells.kind).about

    @property
    def is_sliced(self) -> bool:
        return self.cells.max_keys is not None

    @property
    def is_windowed(self) -> bool:
        return self.spans is not None

    @cached_property
    def whole(self) -> Any:
        """The result of all rows."""
        return self.everything.readout.whole_result()

    @cached_property
    def everything(self) -> Parts[Any]:
        """All rows as one part."""
        if not self._has_a_cell_a_key:
            return self._parts(Runs.together(self._live.numbers), None, None)
        return self._parts(Runs.together(self._keys if self.is_sliced else np.arange(1)), None, None)

    @cached_property
    def slices(self) -> Parts[Any]:
        """Each slice over all time."""
        if self._has_a_cell_a_key:
            return self._parts(Runs.each(self._keys), self._keys, None)
        live = self._live
        edges = live.key_places.searchsorted(np.arange(len(self._keys) + 1))
        return self._parts(Runs(live.numbers, edges[:-1], edges[1:]), self._keys, None)

    @cached_property
    def windows(self) -> Parts[Any]:
        """Each window over all slices."""
        order = self._live.panes.argsort(kind="stable")
        firsts, lasts = (self._live.panes[order].searchsorted(edges) for edges in self._edges)
        return self._parts(Runs(self._live.numbers[order], firsts, lasts), None, np.arange(len(firsts)))

    @cached_property
    def window_slices(self) -> Parts[Any]:
        """Each slice of each window, if it has a row there."""
        live, (starts, ends) = self._live, self._edges
        # A cell brings the windows that hold it, less those that the cell before it has brought for the same key.
        first, end = (
            np.maximum.accumulate(ends).searchsorted(live.panes, "right"),
            starts.searchsorted(live.panes, "right"),
        )
        follows = np.flatnonzero(live.key_places[1:] == live.key_places[:-1]) + 1
        first[follows] = np.maximum(first[follows], end[follows - 1])
        windows, bringers = spread(first, end, "slices of windows")

        # The cells of one key in one window are neighbours, found by a number that rises with key and then pane.
        panes = np.unique(live.panes)
        by_key = live.key_places * (len(panes) + 1)
        addresses = by_key + panes.searchsorted(live.panes)
        firsts, lasts = (
            addresses.searchsorted(by_key[bringers] + panes.searchsorted(x)[windows]) for x in (starts, ends)
        )
        order = np.flatnonzero(firsts < lasts)
        order = order[windows[order].argsort(kind="stable")]
        runs = Runs(live.numbers, firsts[order], lasts[order])
        return self._parts(runs, self._keys[live.key_places[bringers[order]]], windows[order])

    def parts(self, *, by_window: bool, by_slice: bool) -> Parts[Any]:
        if by_window:
            return self.window_slices if by_slice else self.windows
        return self.slices if by_slice else self.everything

    def span(self, window: int) -> tuple[datetime, datetime]:
        assert self.calendar is not None
        start, end = (self.calendar.local(int(edges[window])) for edges in self._edges)
        return start, end

    def table(self, parts: Parts[Any]) -> pa.Table:
        """A row for each part, led by its window and its key."""
        leading = [(name, texts.cast(pa.string())) for name, texts in parts.key_columns.items()]
        if self.calendar is not None and parts.windows is not None:
            moment = pa.timestamp("us", str(self.calendar.zone))
            start, end = (to_arrow(edges[parts.windows] * SECOND).view(moment) for edges in self._edges)
            leading = [("start", start), ("end", end), *leading]
        return with_leading(parts.readout.table(), leading)

    def is_group_mean(self, measure: Measure) -> bool:
        """Whether it is a number such as ``group_auc``, which is about a window's or the whole's slices together."""
        mean = self.about.group_mean
        return mean is not None and self.is_sliced and is_named_by(mean, measure)

    def read(self, parts: Parts[Any], measure: Measure) -> Reading:
        """As columns. Each part gets the group mean of its window, or that of all time."""
        if not self.is_group_mean(measure):
            return parts.readout.read(measure)
        rows = np.zeros(len(parts), np.int64) if parts.windows is None else parts.windows
        return self.group_means(by_window=parts.windows is not None).read(measure, rows)

    def read_whole(self, measure: Measure) -> Reading:
        """Of all rows, with those that have no time."""
        return self._whole_mean.read(measure, 0) if self.is_group_mean(measure) else measure.read(self.whole)

    def group_means(self, *, by_window: bool) -> GroupMeans:
        """The mean over slices of the kind's `group_mean`, each weighted by its rows."""
        return self._window_means if by_window else self._whole_mean

    @cached_property
    def _whole_mean(self) -> GroupMeans:
        assert self.about.group_mean is not None
        return GroupMeans.of(self.about.group_mean, self.slices, 1)

    @cached_property
    def _window_means(self) -> GroupMeans:
        assert self.about.group_mean is not None
        return GroupMeans.of(self.about.group_mean, self.window_slices, len(self.windows))

    @cached_property
    def _keys(self) -> Integers:
        """The store's numbers of the keys, in order."""
        return keys_in_order(self.cells.store, len(self.cells.header.names))

    @cached_property
    def _live(self) -> _LiveCells:
        store = self.cells.store
        panes, keys, used, skipped = store.addresses(0)
        numbers = np.flatnonzero(used | skipped)
        places = np.empty(keys.max(initial=0) + 1, np.int64)
        places[self._keys] = np.arange(len(self._keys))
        numbers = numbers[np.lexsort([panes[numbers], places[keys[numbers]]])]
        return _LiveCells(numbers, panes[numbers], places[keys[numbers]])

    @cached_property
    def _edges(self) -> tuple[Integers, Integers]:
        assert self.spans is not None
        starts, ends = np.ascontiguousarray(self.spans.T)
        return starts, ends

    @property
    def _has_a_cell_a_key(self) -> bool:
        """The cells then have the numbers of their keys."""
        return not self.is_windowed and not self.cells.is_clustered

    @property
    def _is_sliding(self) -> bool:
        return self.calendar is not None and self.calendar.step != self.calendar.size

    def _parts(self, runs: Runs, keys: Integers | None, windows: Integers | None) -> Parts[Any]:
        readout = Readout.of(self.cells, runs, self.confidence, windows is not None and self._is_sliding)
        parts = Parts(readout, keys, windows)
        if self.lens is None:
            return parts
        return Parts(replace(readout, formulas=self.lens.formulas(self, parts)), keys, windows)
