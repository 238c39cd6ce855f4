"""Writes and reads cells: all of a state that follows its description. docs/format.md draws it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Integers, arrow_texts
from streameval.inputs.labels import Labels, in_order, label_setting
from streameval.state import layout
from streameval.state.store import Header, Store
from streameval.state.summaries import Runs

# The cells of an accumulator that has none.
NO_CELLS = b"\0"

# The sums of a stored state are checked about this many at a time.
_CHECKED_AT_ONCE = 1 << 18
_TIMES = "<qQQQ"
_SURROGATE = re.compile("[\ud800-\udfff]")


class StoredCells(NamedTuple):
    """A state's cells, read but not yet decoded."""

    header: Header
    # The time of the newest used row.
    newest: int
    data: bytes | memoryview
    # Each summary has this many of the recipe's sums. Any others are undefined for its rows.
    sums: int


def write_cells(writer: layout.Writer, store: Store) -> None:
    """The caller holds the lock."""
    store.native.settle()
    write_header(writer, store)
    summaries, reasons = store.native.encode(store.kind.class_ids(store.header.labels))
    writer.raw(summaries)
    writer.raw(reasons)


def each_alone(store: Store, numbers: Integers) -> Iterator[bytes]:
    """Each of these cells, as a plain accumulator would store its one cell."""
    store.settle()
    return map(b"".join, store.native.encode_each(numbers, store.kind.class_ids(store.labels)))


def write_header(writer: layout.Writer, store: Store) -> None:
    header = store.header
    writer.json(in_order(header.labels))
    if store.is_keyed:
        writer.json(header.names)
    if store.timeline is not None:
        writer.pack(_TIMES, store.native.newest, store.expired, header.untimed, header.untimed_unscored)


def stored_cells(reader: layout.Reader, store: Store) -> StoredCells:
    """The rest of a state that has the settings of `cells`."""
    labels = read_labels(reader, store)
    names = read_key_names(reader) if store.is_keyed else ()
    newest, *counts = (kernel.NEVER,) if store.timeline is None else reader.unpack(_TIMES)
    return StoredCells(Header(labels, names, *counts), newest, reader.rest(), store.kind.recipe.sums)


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
    data, header = np.frombuffer(stored.data, np.uint8), stored.header
    try:
        store.native.decode(data, len(header.names), store.kind.class_ids(header.labels), stored.sums)
    except kernel.Malformed as error:
        layout.require(False, str(error))


def finish(store: Store, header: Header, newest: int) -> None:
    """Checks what the kernel cannot, once every cell is decoded."""
    native = store.native
    has_cells = native.used + native.skipped > 0
    layout.require(not store.is_keyed or header.names or not has_cells, "it has slices but no key columns")
    layout.require(header.untimed_unscored <= header.untimed, "more rows lack a prediction than were skipped")
    if store.timeline is not None:
        layout.require(store.timeline.can_hold(newest, np.unique(native.addresses(0)[0])), "a pane is out of place")
    for column in range(len(header.names) if has_cells else 0):
        _check_keys(*native.key_texts(column, native.keys_in_order()))
    store.restore(header, newest)
    layout.require(store.rows_seen <= layout.MAX_ROWS, "it counts too many rows")
    _check_sums(store)


def _check_sums(store: Store) -> None:
    store.settle()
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


def placed(stored: StoredCells, pane: int, key: Mapping[str, str], group: int | None) -> StoredCells:
    """A plain accumulator's one cell, as a cell with a pane, a key and perhaps a group of clusters."""
    place = address(pane - kernel.NEVER, key.values()) + (b"" if group is None else varint(group))
    header = stored.header._replace(names=tuple(key))
    return stored._replace(header=header, data=varint(1) + place + bytes(stored.data[1:]))


def address(rise: int | None, key: Iterable[str]) -> bytes:
    """What precedes a cell's summary. `rise` is how far its pane lies after that of the cell before."""
    texts = [text.encode(errors="surrogatepass") for text in key]
    return b"".join([b"" if rise is None else varint(rise), *(varint(len(text)) + text for text in texts)])


def varint(value: int) -> bytes:
    """Seven bits a byte from the lowest up, with the top bit set if more follow."""
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value >> 7)
