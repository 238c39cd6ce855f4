"""Which cells of a store make up each slice, each window, or each slice of each window."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Floats, Integers
from streameval.inputs.ranges import spread
from streameval.state.store import Store
from streameval.state.summaries import Runs


class Grouping(NamedTuple):
    """Groups come in order of time, and within a window in order of their keys."""

    runs: Runs
    # Each group's used rows.
    rows: Floats
    # The fewest buckets that the budget has left a cell of each group. Infinity where it has coarsened none.
    bucket_limits: Floats
    # Each group's key, by the store's number for it. None if a group covers all slices.
    keys: Integers | None
    # Each group's window, by its place among the snapshot's. None if a group covers all time.
    windows: Integers | None

    def take(self, which: Integers | slice) -> "Grouping":
        keys, windows = (None if numbers is None else numbers[which] for numbers in (self.keys, self.windows))
        return Grouping(self.runs.take(which), self.rows[which], self.bucket_limits[which], keys, windows)


class _LiveCells(NamedTuple):
    """In order of key, time and group of clusters. Weights then add up alike, whatever numbers the cells have."""

    numbers: Integers
    panes: Integers
    # The place of each one's key in the order of keys.
    key_places: Integers


class CellIndex:
    """Of a store that does not change. `spans` has the start and end of each window."""

    def __init__(self, store: Store, spans: Integers | None) -> None:
        self._store, self._spans = store, spans
        # The cells then have the numbers of their keys.
        self._has_a_cell_a_key = store.timeline is None and not store.is_clustered

    def grouping(self, by_window: bool, by_slice: bool) -> Grouping:
        if by_window:
            return self._slices_of_windows() if by_slice else self._windows()
        return self._slices() if by_slice else self._everything()

    def _everything(self) -> Grouping:
        if not self._has_a_cell_a_key:
            cells = self._live.numbers
        else:
            cells = np.arange(1) if self._store.max_keys is None else self._keys
        runs = Runs.together(cells)
        whole = self._store.whole()
        limits = whole.bucket_limits(Runs.together(np.array([0]))) if whole else self._store.bucket_limits(runs)
        return Grouping(runs, np.array([float(self._store.rows_used)]), limits, None, None)

    def _slices(self) -> Grouping:
        if self._has_a_cell_a_key:
            return self._counted(Runs.each(self._keys), self._keys, None)
        edges = self._live.key_places.searchsorted(np.arange(len(self._keys) + 1))
        return self._counted(Runs(self._live.numbers, edges[:-1], edges[1:]), self._keys, None)

    def _windows(self) -> Grouping:
        order = self._live.panes.argsort(kind="stable")
        firsts, lasts = (self._live.panes[order].searchsorted(edges) for edges in self._edges)
        return self._counted(Runs(self._live.numbers[order], firsts, lasts), None, np.arange(len(firsts)))

    def _slices_of_windows(self) -> Grouping:
        """Those that have a row."""
        live, (starts, ends) = self._live, self._edges
        # A cell brings the windows that hold it, less those that the cell before it has brought for the same key.
        first = np.maximum.accumulate(ends).searchsorted(live.panes, "right")
        end = starts.searchsorted(live.panes, "right")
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
        return self._counted(runs, self._keys[live.key_places[bringers[order]]], windows[order])

    def _counted(self, runs: Runs, keys: Integers | None, windows: Integers | None) -> Grouping:
        rows = runs.totals(self._store.used_rows(runs.members))
        return Grouping(runs, rows, self._store.bucket_limits(runs), keys, windows)

    @cached_property
    def _keys(self) -> Integers:
        """The store's numbers of the keys, in order."""
        return self._store.keys_in_order()

    @cached_property
    def _live(self) -> _LiveCells:
        panes, keys, used, skipped = self._store.addresses()
        numbers = np.flatnonzero(used | skipped)
        places = np.empty(keys.max(initial=0) + 1, np.int64)
        places[self._keys] = np.arange(len(self._keys))
        clusters = [self._store.cluster_groups(numbers)] if self._store.is_clustered else []
        numbers = numbers[np.lexsort([*clusters, panes[numbers], places[keys[numbers]]])]
        return _LiveCells(numbers, panes[numbers], places[keys[numbers]])

    @property
    def _edges(self) -> tuple[Integers, Integers]:
        assert self._spans is not None
        starts, ends = np.ascontiguousarray(self._spans.T)
        return starts, ends
