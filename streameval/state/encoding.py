"""Writes and reads cells: all of a state that follows its description. docs/format.md draws it."""

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa

from streameval import kernel
from streameval.inputs.arrays import Integers, arrow_texts
from streameval.inputs.labels import Labels, in_order, label_setting
from streameval.state import format1, layout
from streameval.state.cells import Cells, Header
from streameval.state.summaries import Runs

# The cells of an accumulator that has none.
NO_CELLS = format1.varint(0)

# The sums of a stored state are checked about this many at a time.
_CHECKED_AT_ONCE = 1 << 18
_TIMES = "<qQQQ"
_SURROGATE = re.compile("[\ud800-\udfff]")


def write_cells(writer: layout.Writer, cells: Cells) -> None:
    """The caller holds the lock."""
    cells.store.settle()
    write_header(writer, cells)
    summaries, reasons = cells.store.encode(cells.kind.class_ids(cells.header.labels))
    writer.raw(summaries)
    writer.raw(reasons)


def write_header(writer: layout.Writer, cells: Cells) -> None:
    header = cells.header
    writer.json(in_order(header.labels))
    if cells.max_keys is not None:
        writer.json(header.names)
    if cells.timeline is not None:
        writer.pack(_TIMES, cells.store.newest, cells.expired, header.untimed, header.untimed_unscored)


def read_cells(reader: layout.Reader, cells: Cells) -> None:
    """Fills empty cells, from any format."""
    header, newest, data = read_parts(reader, cells)
    decode(cells, data, len(header.names), header.labels, reader.version)
    finish(cells, header, newest)


def read_parts(reader: layout.Reader, cells: Cells) -> tuple[Header, int, bytes | memoryview]:
    """The header, the time of the newest row, and the cells' bytes in the present format."""
    labels = read_labels(reader, cells)
    is_timed = cells.timeline is not None
    has_names = cells.max_keys is not None or (is_timed and reader.version == 1)
    names = reader.json(list) if has_names else []
    are_names = all(map(_is_key, names)) and names == sorted(set(names))
    layout.require(are_names and (cells.max_keys is not None or not names), "its key columns are invalid")
    data: bytes | memoryview
    if reader.version == 1:
        times, data = format1.converted(reader, cells.kind.recipe, len(names) if has_names else None, is_timed)
    else:
        times, data = reader.unpack(_TIMES) if is_timed else (kernel.NEVER,), reader.rest()
    newest, *counts = times
    return Header(labels, tuple(names), *counts), newest, data


def read_labels(reader: layout.Reader, cells: Cells) -> Labels:
    labels = frozenset(label_setting(label, "a label") for label in reader.json(list))
    conflict = cells.kind.conflict(labels)
    layout.require(conflict is None, str(conflict))
    return labels


def decode(cells: Cells, data: bytes | memoryview, key_columns: int, labels: Labels, version: int) -> None:
    kind = cells.kind
    try:
        cells.store.decode(np.frombuffer(data, np.uint8), key_columns, kind.class_ids(labels), kind.sums_in(version))
    except kernel.Malformed as error:
        layout.require(False, str(error))


def finish(cells: Cells, header: Header, newest: int) -> None:
    """Checks what the kernel cannot, once every cell is decoded."""
    store = cells.store
    has_cells = store.used + store.skipped > 0
    layout.require(cells.max_keys is None or header.names or not has_cells, "it has slices but no key columns")
    layout.require(header.untimed_unscored <= header.untimed, "more rows lack a prediction than were skipped")
    if cells.timeline is not None:
        layout.require(cells.timeline.can_hold(newest, np.unique(store.addresses(0)[0])), "a pane is out of place")
    for column in range(len(header.names) if has_cells else 0):
        _check_keys(*store.key_texts(column, store.keys_in_order()))
    cells.restore(header, newest)
    layout.require(cells.rows_seen <= layout.MAX_ROWS, "it counts too many rows")
    _check_sums(cells)


def _check_sums(cells: Cells) -> None:
    cells.settle()
    step = _CHECKED_AT_ONCE // cells.kind.recipe.sums + 1
    for first in range(0, cells.size, step):
        summaries = cells.summaries(Runs.each(np.arange(first, min(first + step, cells.size))))
        layout.require(((summaries.sums[0].signs() <= 0) == (summaries.rows == 0)).all(), "its sums and rows differ")
        for magnitude in cells.kind.magnitudes(summaries.sums):
            layout.require(not (magnitude.signs() < 0).any(), "a sum of magnitudes is negative")


def _is_key(text: object) -> bool:
    return isinstance(text, str) and not _SURROGATE.search(text) and unicodedata.is_normalized("NFC", text)


def _check_keys(offsets: Integers, data: Any) -> None:
    if data.max(initial=0) < 128:
        return
    texts = arrow_texts(offsets, data)
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        layout.require(False, "a key is not UTF-8")
    layout.require(all(map(_is_key, texts.unique().to_pylist())), "a key is invalid")


def place_cell(pane: int, key: list[str], group: int | None, data: bytes | memoryview) -> bytes:
    """The bytes of a plain accumulator's one cell, as those of a cell with a pane, a key and perhaps a group."""
    address = format1.address(pane - kernel.NEVER, key) + (b"" if group is None else format1.varint(group))
    return format1.varint(1) + address + bytes(data[1:])
