"""A store's cells by pane, in order of time."""

from array import array

import numpy as np
from sortedcontainers import SortedDict

from streameval import kernel
from streameval.inputs.arrays import Integers


class Panes:
    """An index that catches up with its store whenever it is asked, so a change to the store need not touch it.

    The cells of the rows without a time are in no pane.
    """

    def __init__(self, native: kernel.Store) -> None:
        self.native = native
        self._cells: SortedDict[int, array[int]] = SortedDict()
        # The cells before this one are in the index. It is None during a change, which an interrupt may cut short.
        self._indexed: int | None = 0

    def starts(self) -> list[int]:
        return list(self._current())

    def cells(self, start: int | None = None, end: int | None = None) -> Integers:
        """The cells of the panes from `start` up to `end`. Takes time in proportion to them."""
        panes = self._current()
        return np.frombuffer(b"".join(panes[pane] for pane in panes.irange(start, end, (True, False))), np.int64)

    def _current(self) -> "SortedDict[int, array[int]]":
        first, self._indexed = self._indexed, None
        if first is None:
            first, self._cells = 0, SortedDict()
        if first < self.native.size:
            self._add(first)
        while self._cells and self._cells.peekitem(0)[0] < self.native.horizon:
            self._cells.popitem(0)
        self._indexed = self.native.size
        return self._cells

    def _add(self, first: int) -> None:
        panes, *_ = self.native.addresses(first)
        order = panes.argsort(kind="stable")
        starts, places = np.unique(panes[order], return_index=True)
        for start, cells in zip(starts.tolist(), np.split(first + order, places[1:]), strict=True):
            self._cells.setdefault(start, array("q")).frombytes(cells.tobytes())
        self._cells.pop(kernel.NO_TIME, None)
