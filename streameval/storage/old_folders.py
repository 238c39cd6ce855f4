"""Reads the panes in a monitor's folder of schema 1 or 2, where each cell is a row with a plain accumulator's state."""

import itertools
import json
import operator
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from streameval import kernel
from streameval.accumulators.accumulator import description_of, layers_of, store_of
from streameval.accumulators.windowed import Windowed
from streameval.state import encoding, layout
from streameval.state.store import Store
from streameval.storage import old_formats
from streameval.storage.segments import pane_store
from streameval.storage.states import empty_like, refusing_malformed

# By series.
TABLES = {"metrics": "panes", "scores": "score_panes"}


def panes_of(db: sqlite3.Connection, series: str, head: Windowed[Any], span: tuple[int, int] | None) -> Iterator[Store]:
    """A `pane_store` for each pane, or for those in the span."""
    header, plain = store_of(head).header, layers_of(head)[-1]
    descriptions = [description_of(plain)]
    where = "WHERE ? <= start AND start < ?" if span else ""
    rows = db.execute(f"SELECT start, key, state FROM {TABLES[series]} {where} ORDER BY start", span or ())
    for start, cells in itertools.groupby(rows, operator.itemgetter(0)):
        layout.require(isinstance(start, int) and kernel.NEVER < start < kernel.NO_TIME, "a pane is out of place")
        store = pane_store(store_of(head), None)
        with refusing_malformed():
            for _, key_json, state in cells:
                key, group = _address(key_json, store.is_clustered)
                layout.require(isinstance(state, bytes), "a pane has no state")
                reader = layout.Reader(memoryview(state)).verify()
                if (stored := reader.json(dict)) not in descriptions and empty_like(stored) == plain:
                    descriptions.append(stored)
                fits = stored in descriptions and len(key) == len(header.names) and reader.version < layout.VERSION
                layout.require(fits, "a pane does not fit the monitor's accumulator")
                own = old_formats.stored_cells(reader, store_of(plain))
                layout.require(own.header.labels <= header.labels, "a pane has a label that the monitor has not seen")
                encoding.decode(store, _placed(own, start, dict(zip(header.names, key, strict=True)), group))
            encoding.finish(store, header._replace(expired=0), kernel.NEVER)
        yield store


def _address(key_json: Any, is_clustered: bool) -> tuple[list[str], int | None]:
    """The key's texts, and the group of clusters, which is stored after them."""
    key: Any = None
    with suppress(ValueError, TypeError, RecursionError):
        key = json.loads(key_json)
    layout.require(isinstance(key, list) and all(isinstance(text, str) for text in key), "a pane's key is invalid")
    if not is_clustered:
        return key, None
    layout.require(bool(key) and key[-1] in map(str, range(kernel.GROUPS)), "a pane lacks its group of clusters")
    return key[:-1], int(key[-1])


def _placed(stored: encoding.StoredCells, pane: int, key: Mapping[str, str], group: int | None) -> encoding.StoredCells:
    """A plain accumulator's one cell, as a cell with a pane and a key. The number of cells comes before those."""
    data = stored.blocks.data.tobytes()
    block = data[:1] + old_formats.address(key.values(), group) + data[1:]
    return stored._replace(header=stored.header._replace(names=tuple(key)), blocks=encoding.Blocks.of({pane: block}))
