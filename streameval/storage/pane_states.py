"""A windowed accumulator as many small states, so that a monitor stores only the cells that changed.

The head is the accumulator without its cells. Each cell is an ordinary state of the plain accumulator inside it.
So is the whole, if there is one, under the pane WHOLE.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from streameval import kernel
from streameval.accumulators.accumulator import Accumulator, description_of, layers_of, store_of
from streameval.accumulators.windowed import Windowed, timeline_of
from streameval.inputs.arrays import Integers
from streameval.inputs.errors import StateError
from streameval.inputs.labels import in_order
from streameval.inputs.timeline import Timeline
from streameval.state import encoding, layout
from streameval.state.store import Store
from streameval.storage import old_formats
from streameval.storage.states import empty_like, refusing_malformed

# A pane's start, a key's texts followed by the group of clusters if there is one, and the cell's state.
CellState: TypeAlias = tuple[int, list[str], bytes]


class HeldTimeline(Timeline):
    """Keeps panes as another timeline does, but never those before `earliest`, and always those from `latest` on.

    So a monitor can hold a window until it has judged it, and a longer `keep` brings back no pane that was dropped.
    """

    def __init__(self, usual: Timeline, earliest: int, latest: int) -> None:
        super().__init__(usual.calendar, usual.keep)
        self.earliest = earliest
        self.latest = latest

    def horizon(self, newest: int) -> int:
        return max(self.earliest, min(super().horizon(newest), self.latest))


def released(accumulator: Windowed[Any]) -> Windowed[Any]:
    """Takes over the cells of an accumulator with a `HeldTimeline`, and drops those that were only held."""
    store, held = store_of(accumulator), timeline_of(accumulator)
    store.timeline = Timeline(held.calendar, held.keep)
    store.expire()
    return accumulator


def addresses_of(store: Store, numbers: Integers) -> tuple[Integers, Integers, Integers]:
    """Each cell's pane, key, and count of used and skipped rows. The cells older than all of these cost no time."""
    first = int(numbers.min(initial=store.size))
    panes, keys, used, skipped = store.addresses(first)
    places = numbers - first
    return panes[places], keys[places], (used[places] + skipped[places]).astype(np.int64)


def head_state(accumulator: Windowed[Any]) -> bytes:
    writer = layout.Writer()
    writer.json(description_of(accumulator))
    store = store_of(accumulator)
    # With the newest time in any case, since a monitor may be given a `keep` later.
    encoding.write_header(writer, store, store.newest)
    encoding.write_blocks(writer, encoding.Blocks.of({}))
    return b"".join(writer.sealed())


def cell_states(accumulator: Windowed[Any], numbers: Integers) -> Iterator[CellState]:
    """Of these cells, by the store's numbers, and of the whole. The accumulator must not change meanwhile."""
    if not len(numbers):
        return
    store, description = store_of(accumulator), description_of(layers_of(accumulator)[-1])
    panes, keys, _ = addresses_of(store, numbers)
    texts = [column.to_pylist() for column in store.key_texts(keys).values()]
    if store.is_clustered:
        texts.append(list(map(str, store.cluster_groups(numbers)[0].tolist())))
    labels = in_order(store.labels)

    def state_of(block: memoryview) -> bytes:
        writer = layout.Writer()
        writer.json(description)
        writer.json(labels)
        encoding.write_blocks(writer, encoding.Blocks.of({0: block}))
        return b"".join(writer.sealed())

    for start, block, *key in zip(panes.tolist(), encoding.each_alone(store, numbers), *texts, strict=True):
        yield start, key, state_of(block)
    if whole := store.whole():
        yield kernel.WHOLE, [], state_of(*encoding.each_alone(whole, np.array([0])))


def assembled(empty: Accumulator[Any], states: Iterable[CellState], horizon: int | None) -> Windowed[Any]:
    """`empty` is the head. The cells may be of any formats. Without a `horizon`, it follows from `keep`."""
    if not isinstance(empty, Windowed):
        raise StateError("the state is malformed: the monitor's accumulator is not windowed")
    accumulator: Windowed[Any] = empty.empty()
    store, plain = store_of(accumulator), layers_of(accumulator)[-1]
    if horizon is not None:
        store.timeline = HeldTimeline(timeline_of(empty), horizon, horizon)
    header, descriptions = store_of(empty).header, [description_of(plain)]
    with refusing_malformed():
        for start, key, state in states:
            names = () if start == kernel.WHOLE else header.names
            key, group = _apart(key) if store.is_clustered and start != kernel.WHOLE else (key, None)
            reader = layout.Reader(memoryview(state)).verify()
            stored = reader.json(dict)
            if stored not in descriptions and empty_like(stored) == plain:
                descriptions.append(stored)
            layout.require(
                stored in descriptions and len(key) == len(names), "a pane does not fit the monitor's accumulator"
            )
            own = old_formats.stored_cells(reader, store_of(plain))
            layout.require(own.header.labels <= header.labels, "a pane has a label that the monitor has not seen")
            encoding.decode(store, _placed(own, start, dict(zip(names, key, strict=True)), group))
        encoding.finish(store, header, store_of(empty).newest)
    return accumulator


def _placed(stored: encoding.StoredCells, pane: int, key: Mapping[str, str], group: int | None) -> encoding.StoredCells:
    """A plain accumulator's one cell, as a cell with a pane, a key and perhaps a group of clusters."""
    data, place = stored.blocks.data.tobytes(), encoding.address(key.values(), group)
    # In format 2, the number of cells comes first.
    block = place + data if stored.version == layout.VERSION else data[:1] + place + data[1:]
    return stored._replace(header=stored.header._replace(names=tuple(key)), blocks=encoding.Blocks.of({pane: block}))


def _apart(key: list[str]) -> tuple[list[str], int]:
    layout.require(bool(key) and key[-1] in map(str, range(kernel.GROUPS)), "a pane lacks its group of clusters")
    return key[:-1], int(key[-1])
