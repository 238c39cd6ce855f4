"""The classes of a multiclass state, and how its confusion cells and ranks are stored after its summary.

u64 cells | each, ascending: u32 actual, u32 predicted, f64 weight | u32 ranks | f64 weight at each rank
"""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.core import layout
from streameval.core.arrays import Floats
from streameval.core.labels import Label, in_order
from streameval.core.summary import MAX_ROWS, add_up_to

MAX_CLASSES = 5000

_KERNEL_CELL = np.dtype([("actual", "u8"), ("predicted", "u8"), ("weight", "f8")])
_STORED_CELL = np.dtype([("actual", "<u4"), ("predicted", "<u4"), ("weight", "<f8")])


@lru_cache(2 * MAX_CLASSES)
def class_id(label: Label | None) -> int:
    """The kernel's name for a class, which does not depend on what other classes there are."""
    return int.from_bytes(hashlib.blake2b(ascii(label).encode(), digest_size=8).digest())


def class_ids(labels: Iterable[Label | None]) -> NDArray[np.uint64]:
    return np.fromiter(map(class_id, labels), np.uint64)


class Classes:
    """In sorted order."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self.labels = in_order(labels)
        self.positions = {label: at for at, label in enumerate(self.labels)}
        self.ids = class_ids(self.labels)
        self._by_id = self.ids.argsort()

    def matrix(self, summary: kernel.Summary) -> Floats:
        cells, matrix = self._cells(summary), np.zeros((len(self.labels),) * 2)
        matrix[cells["actual"], cells["predicted"]] = cells["weight"]
        return matrix

    def _cells(self, summary: kernel.Summary) -> NDArray[Any]:
        named = np.frombuffer(summary.cells, _KERNEL_CELL)
        cells = named.astype(_STORED_CELL)
        for side in ("actual", "predicted"):
            cells[side] = self._by_id[self.ids.searchsorted(named[side], sorter=self._by_id)]
        return cells

    def write(self, writer: layout.Writer, summary: kernel.Summary) -> None:
        cells, ranks = self._cells(summary), summary.ranks
        writer.pack("<Q", len(cells))
        writer.raw(cells[np.lexsort([cells["predicted"], cells["actual"]])].tobytes())
        writer.pack(f"<I{len(ranks)}d", len(ranks), *ranks)

    def read(self, reader: layout.Reader, summary: kernel.Summary) -> None:
        cells = np.frombuffer(reader.raw(_STORED_CELL.itemsize * reader.unpack("<Q")[0]), _STORED_CELL)
        ranks = np.frombuffer(reader.raw(8 * reader.unpack("<I")[0]), "<f8")
        count, weights = len(self.labels), np.append(cells["weight"], ranks[ranks != 0])
        places = cells["actual"].astype(np.int64) * count + cells["predicted"]
        known = (cells["actual"] < count) & (cells["predicted"] < count)
        layout.require(known.all() and (np.diff(places) > 0).all() and len(ranks) <= count, "a class is out of place")
        in_range = (weights >= kernel.MIN_WEIGHT) & (weights <= 2 * kernel.MAX_WEIGHT * MAX_ROWS)
        layout.require(in_range.all() and min(summary.rows, 1) <= len(cells) <= summary.rows, "a count is invalid")
        layout.require(ranks[-1:].any() == bool(summary.rows and not summary.improper), "the ranks do not fit the rows")
        layout.require(summary.weighted or add_up_to(summary.rows, cells["weight"]), "the cells do not hold its rows")
        named = cells.astype(_KERNEL_CELL)
        for side in ("actual", "predicted"):
            named[side] = self.ids[cells[side]]
        summary.cells, summary.ranks = named.tobytes(), ranks.tolist()
