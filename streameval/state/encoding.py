"""Writes and reads cells: all of a state that follows its description. docs/format.md draws it."""

import re
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Integers, arrow_texts
from streameval.inputs.labels import Labels, in_order, label_setting
from streameval.state import layout
from streameval.state.cell_filter import ALL_CELLS, CellFilter
from streameval.state.store import Header, Store
from streameval.state.summaries import Runs

# The sums of a stored state are checked about this many at a time.
_CHECKED_AT_ONCE = 1 << 18
_TIMES = "<qQQQ"
_INDEX_ENTRY = np.dtype([("pane", "<i8"), ("size", "<u8"), ("checksum", "<u4")])
_SURROGATE = re.compile("[\ud800-\udfff]")


class Blocks(NamedTuple):
    """Block i has the cells of ``panes[i]``, and runs from ``offsets[i]`` up to ``offsets[i + 1]`` in `data`."""

    data: NDArray[np.uint8]
    panes: Integers
    offsets: Integers

    @classmethod
    def of(cls, blocks: Mapping[int, bytes | memoryview]) -> "Blocks":
        """From the bytes of each pane."""
        data = np.frombuffer(b"".join(blocks.values()), np.uint8)
        return cls(data, np.array([*blocks], np.int64), np.cumsum([0, *map(len, blocks.values())]))

    def each(self) -> Iterator[memoryview]:
        return (self.data.data[start:end] for start, end in pairwise(self.offsets.tolist()))


class StoredCells(NamedTuple):
    """A state's cells, read but not yet decoded."""

    header: Header
    # The time of the newest used row, if it was stored.
    newest: int
    blocks: Blocks
    # Each summary has this many of the recipe's sums. Any others are undefined for its rows.
    sums: int
    version: int = layout.VERSION
    wanted: CellFilter = ALL_CELLS


def write_cells(writer: layout.Writer, store: Store, is_complete: bool) -> None:
    """The caller holds the lock. Unless the state `is_complete`, it lacks the repeated scores and the whole."""
    # Only expiry needs the time, and a state that is added up from panes could not tell it.
    write_header(writer, store, store.newest if store.timeline and store.timeline.keep else kernel.NEVER)
    write_blocks(writer, Blocks(*store.encoded(is_complete)))


def write_header(writer: layout.Writer, store: Store, newest: int) -> None:
    header = store.header
    writer.json(in_order(header.labels))
    if store.is_keyed:
        writer.json(header.names)
    if store.timeline is not None:
        writer.pack(_TIMES, newest, store.expired, header.keyless, header.keyless_unscored)


def write_blocks(writer: layout.Writer, blocks: Blocks) -> None:
    """After an index, whose checksums let a reader trust one block without reading the others."""
    index = np.empty(len(blocks.panes), _INDEX_ENTRY)
    index["pane"], index["size"] = blocks.panes, np.diff(blocks.offsets)
    index["checksum"] = list(map(zlib.crc32, blocks.each()))
    writer.pack("<Q", len(index))
    writer.raw(index.tobytes())
    writer.pack("<I", writer.checksum())
    writer.raw(blocks.data.data)


def stored_cells(reader: layout.Reader, store: Store, wanted: CellFilter = ALL_CELLS) -> StoredCells:
    """The rest of a state that has the settings of `store`. Only the blocks that may hold wanted cells are read."""
    header, newest = read_header(reader, store)
    index = np.frombuffer(reader.raw(reader.unpack("<Q")[0] * _INDEX_ENTRY.itemsize), _INDEX_ENTRY)
    reader.verify_so_far()
    panes, sizes = index["pane"].copy(), index["size"]
    layout.require(sum(sizes.tolist()) == reader.remaining, "its index does not fit its blocks")
    layout.require((panes[:-1] < panes[1:]).all(), "a pane is out of place")

    if header.expired and store.timeline and store.timeline.keep is None:
        # Only its first pane tells how far back it is whole.
        wanted = ALL_CELLS
    chosen = slice(0, len(panes)) if wanted == ALL_CELLS else wanted.blocks_among(panes)
    offsets = np.append(0, sizes[chosen].astype(np.int64).cumsum())
    reader.skip(int(sizes[: chosen.start].sum()))
    blocks = Blocks(np.frombuffer(reader.raw(int(offsets[-1])), np.uint8), panes[chosen], offsets)
    reader.skip(reader.remaining)
    if not reader.is_verified:
        for block, checksum in zip(blocks.each(), index["checksum"][chosen].tolist(), strict=True):
            layout.require_checksum(block, checksum)
    return StoredCells(header, newest, blocks, store.kind.recipe.sums, wanted=wanted)


def read_header(reader: layout.Reader, store: Store) -> tuple[Header, int]:
    """With the time of the newest used row."""
    labels = read_labels(reader, store)
    names = read_key_names(reader) if store.is_keyed else ()
    newest, *counts = (kernel.NEVER,) if store.timeline is None else reader.unpack(_TIMES)
    return Header(labels, names, *counts), newest


def read_key_names(reader: layout.Reader) -> tuple[str, ...]:
    names = reader.json(list)
    layout.require(all(map(_is_key, names)) and names == sorted(set(names)), "its key columns are invalid")
    return tuple(names)


def read_labels(reader: layout.Reader, store: Store) -> Labels:
    labels = frozenset(label_setting(label, "a label") for label in reader.json(list))
    conflict = store.kind.conflict(labels)
    layout.require(conflict is None, str(conflict))
    return labels


def decode(store: Store, stored: StoredCells) -> None:
    """Adds to cells that are being loaded, which `finish` then completes."""
    names, class_ids = stored.header.names, store.kind.class_ids(stored.header.labels)
    keys = {at: stored.wanted.keys[name] for at, name in enumerate(names) if name in stored.wanted.keys}
    try:
        store.native.decode(*stored.blocks, len(names), class_ids, stored.sums, stored.version, keys)
    except kernel.Malformed as error:
        layout.require(False, str(error))


def finish(store: Store, header: Header, newest: int) -> None:
    """Checks what the kernel cannot, once every cell is decoded."""
    native = store.native
    has_cells = native.used + native.skipped > 0
    layout.require(not store.is_keyed or header.names or not has_cells, "it has slices but no key columns")
    layout.require(header.keyless_unscored <= header.keyless, "more rows lack a prediction than were skipped")
    layout.require(native.agrees_with_whole, "the summary of all rows does not count those of the cells")
    if store.timeline is not None:
        layout.require(store.timeline.can_hold(newest, store.pane_starts()), "a pane is out of place")
        if newest == kernel.NEVER and store.timeline.keep is None:
            panes, _, used, _ = store.addresses()
            newest = int(panes.max(initial=newest, where=used > 0))
    for column in range(len(header.names) if has_cells else 0):
        _check_keys(*native.key_texts(column, native.keys_in_order()))
    store.restore(header, newest)
    layout.require(store.rows_seen <= layout.MAX_ROWS, "it counts too many rows")
    store.settle()
    for each in filter(None, [store, store.whole()]):
        _check_sums(each)


def _check_sums(store: Store) -> None:
    step = _CHECKED_AT_ONCE // store.kind.recipe.sums + 1
    for first in range(0, store.size, step):
        summaries = store.summaries(Runs.each(np.arange(first, min(first + step, store.size))))
        layout.require(((summaries.sums[0].signs() <= 0) == (summaries.rows == 0)).all(), "its sums and rows differ")
        for magnitude in store.kind.magnitudes(summaries.sums):
            layout.require(not (magnitude.signs() < 0).any(), "a sum of magnitudes is negative")


def _is_key(text: object) -> bool:
    return isinstance(text, str) and not _SURROGATE.search(text) and unicodedata.is_normalized("NFC", text)


def _check_keys(offsets: Integers, data: NDArray[np.uint8]) -> None:
    if data.max(initial=0) < 128:
        return
    texts = arrow_texts(offsets, data)
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        layout.require(False, "a key is not UTF-8")
    layout.require(all(map(_is_key, texts.unique().to_pylist())), "a key is invalid")
