"""A windowed accumulator as a monitor's folder keeps it: a head, and for each pane some segments.

The head is the accumulator without its cells. A segment has the cells of some of one pane's rows, so a commit writes
only what is new, and the pane is the merge of its segments. docs/format.md draws one.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from streameval.accumulators.accumulator import description_of, store_of, with_store
from streameval.accumulators.windowed import Windowed
from streameval.inputs.labels import in_order
from streameval.inputs.timeline import Timeline
from streameval.kernel import NEVER
from streameval.state import encoding, layout
from streameval.state.cell_filter import ALL_CELLS, CellFilter
from streameval.state.store import Header, Store
from streameval.storage.states import refusing_malformed

# A monitor keeps to its limit on slices before a row reaches a store.
_ANY_NUMBER_OF_KEYS = 2**53
# Parts are merged once they have this many rows, so that the budget limits what is in memory.
_ROWS_IN_A_MERGE = 1 << 19


class Segment(NamedTuple):
    # Of its pane.
    start: int
    # Used and skipped.
    rows: int
    data: bytes


class _SeparatePanes(Timeline):
    """No pane expires, and each has the store's whole budget."""

    most_panes = 1


def pane_store(model: Store, budget: int | None) -> Store:
    """An empty store in which no pane affects another, so that each can be stored alone. `budget` is for each."""
    assert model.timeline is not None
    return _empty(model, _SeparatePanes(model.timeline.calendar, None), budget)


def head_of(model: Windowed[Any], header: Header, newest: int) -> bytes:
    """It has the newest time in any case, since a monitor may be given a `keep` later."""
    store, writer = store_of(model).empty(), layout.Writer()
    store.restore(header, NEVER)
    writer.json(description_of(model))
    encoding.write_header(writer, store, newest)
    encoding.write_blocks(writer, encoding.Blocks.of({}))
    return b"".join(writer.sealed())


def segments_of(store: Store) -> Iterator[Segment]:
    """One for each pane of a `pane_store`."""
    blocks = encoding.Blocks(*store.encoded())
    panes, _, used, skipped = store.addresses()
    rows = np.bincount(blocks.panes.searchsorted(panes), used + skipped, len(blocks.panes))
    for start, count, block in zip(blocks.panes.tolist(), rows.tolist(), blocks.each(), strict=False):
        writer = layout.Writer()
        writer.json(in_order(store.labels))
        writer.raw(block)
        yield Segment(start, int(count), b"".join(writer.sealed()))


def decoded(model: Store, names: tuple[str, ...], start: int, data: bytes, wanted: CellFilter = ALL_CELLS) -> Store:
    """A segment as a `pane_store`. `names` are the key columns."""
    layout.require(isinstance(start, int) and isinstance(data, bytes), "a pane is out of place, or has no state")
    store, reader = pane_store(model, None), layout.Reader(memoryview(data)).verify()
    with refusing_malformed():
        header = Header(encoding.read_labels(reader, store), names)
        blocks = encoding.Blocks.of({start: reader.rest()})
        encoding.decode(store, encoding.StoredCells(header, NEVER, blocks, store.kind.recipe.sums, wanted=wanted))
        store.restore(header, NEVER)
    return store


def assembled(model: Windowed[Any], parts: Iterable[Store], header: Header, newest: int = NEVER) -> Windowed[Any]:
    """The merge of some `pane_store`s, with the settings of `model`. Its `keep` counts from `newest`."""
    settings = store_of(model)
    store = _empty(settings, settings.timeline, settings.bucket_budget)
    waiting: list[Store] = []
    rows = 0
    for part in parts:
        layout.require(part.labels <= header.labels, "a pane has a label that the monitor has not seen")
        waiting.append(part)
        if (rows := rows + part.rows_seen) >= _ROWS_IN_A_MERGE:
            store.merge(waiting)
            waiting, rows = [], 0
    store.merge(waiting)
    with refusing_malformed():
        encoding.finish(store, header, NEVER)
        store.restore(header, newest)
    store.limit_keys(settings.max_keys)
    return with_store(model, store)


def _empty(model: Store, timeline: Timeline | None, budget: int | None) -> Store:
    return Store(model.kind, _ANY_NUMBER_OF_KEYS if model.is_keyed else None, timeline, model.is_clustered, budget)
