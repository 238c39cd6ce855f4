"""Finds the cells that have gained rows since the last commit, without looking at the others."""

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.state.store import Store
from streameval.storage.pane_states import addresses_of


class Changes:
    """A cell only gains rows, so it has changed exactly if its count of rows has."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._touched: set[int] = set()
        # The count of rows that each cell had when it was last taken, by the numbers that this index of panes uses.
        self._panes = store.panes
        self._rows = addresses_of(store, np.arange(store.size))[2]

    def touch(self, panes: Integers) -> None:
        """Rows have gone to the panes with these starts."""
        self._touched.update(np.unique(panes).tolist())

    def take(self) -> tuple[Integers, Integers]:
        """The numbers of the kept cells that changed since the last call, and the starts of their panes."""
        store, panes = self._store, self._store.panes
        if panes is not self._panes:
            # The cells have new numbers. Until a cell is next taken, a change to its pane counts as its own.
            self._panes = panes
            self._rows = np.zeros(store.size, np.int64)
        if len(self._rows) < store.size:
            self._rows = np.concatenate([self._rows, np.zeros(store.size, np.int64)])
        touched = [panes.cells(start, start + 1) for start in sorted(self._touched)]
        self._touched.clear()
        numbers = np.concatenate([np.empty(0, np.int64), *touched])
        starts, _, rows = addresses_of(store, numbers)
        has_changed = rows != self._rows[numbers]
        self._rows[numbers] = rows
        return numbers[has_changed], np.unique(starts[has_changed])
