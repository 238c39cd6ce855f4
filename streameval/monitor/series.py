"""What a monitor keeps of each pane. It is all in the database, and memory holds only the rows since a commit."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.accumulators.accumulator import store_of
from streameval.accumulators.windowed import Windowed, timeline_of
from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.inputs.calendar import Calendar
from streameval.inputs.errors import RowError
from streameval.inputs.key_columns import ClusterColumn, KeyColumns
from streameval.inputs.times import Times
from streameval.kernel import NEVER, NO_TIME
from streameval.monitor.database import Database
from streameval.monitor.screen import admitted
from streameval.results.arithmetic import ratio
from streameval.state.store import Header, Store
from streameval.storage import segments
from streameval.storage.checkpoint import (
    Shelf,
    damaged,
    put_segment,
    require_all_segments,
    stored_head,
    stored_segments,
)

# The start and the end of some time, in seconds since 1970.
Span: TypeAlias = tuple[int, int]

# New rows are written out once they are this many, even before a commit.
_MOST_NEW_ROWS = 1 << 18
# A new segment takes in the one before it unless that is this many times larger, so a pane has few.
_COMPACTION_RATIO = 2


class Series:
    """A windowed accumulator whose panes are segments in the database.

    `model` gives the settings of what is loaded, and `pane_budget` the buckets that one stored pane may have.
    """

    def __init__(self, shelf: Shelf, model: Windowed[Any], pane_budget: int | None, database: Database) -> None:
        self.model = model
        self._shelf, self._pane_budget, self._database, self._db = shelf, pane_budget, database, database.db
        head, self.horizon = stored_head(self._db, shelf) or (model, NEVER)
        stored = store_of(head)
        # That of the last run.
        self.stored_keep = timeline_of(head).keep
        # The time of the newest used row, in seconds since 1970.
        self.newest = stored.newest
        self._expired = stored.expired
        self._stored_rows = require_all_segments(self._db, shelf, self.horizon)
        self._new = self._empty_store(stored)

    @property
    def header(self) -> Header:
        return Header(self._new.labels, self._new.key_names, self._expired)

    def add(self, arguments: Mapping[str, Any], micros: Integers) -> list[RowError]:
        """Adds rows whose times are valid, from the arguments of ``update``, or else returns the bad ones."""
        store = self._new
        batch = store.prepare([arguments[name] for name in store.kind.inputs], arguments.get("weight"))
        _, bad_rows = admitted(store.kind, store.labels, batch)
        if not bad_rows:
            none = np.zeros(len(micros), np.bool_)
            keys = KeyColumns(arguments["by"]) if store.is_keyed else None
            clusters = ClusterColumn(arguments["cluster"]) if store.is_clustered else None
            store.add(batch, keys, Times(micros, none, none, str), clusters)
            self.newest = max(self.newest, store.newest)
            if store.rows_seen >= _MOST_NEW_ROWS:
                self._write_new_rows()
        return bad_rows

    def load(self, spans: Integers, model: Windowed[Any] | None = None) -> Windowed[Any]:
        """The rows of these windows, whose starts ascend. `model` may give it another budget."""
        return segments.assembled(model or self.model, self._parts(_covered(spans)), self.header._replace(expired=0))

    def load_all(self, newest: int) -> Windowed[Any]:
        """With `keep` counted from this time."""
        accumulator = segments.assembled(self.model, self._parts([(self.horizon, NO_TIME)]), self.header, newest)
        store_of(accumulator).expire_before(self.horizon)
        return accumulator

    def last_pane(self, until: int) -> int | None:
        """The start of the last one with rows, up to this time."""
        query = "SELECT max(start) FROM segments WHERE series = ? AND start BETWEEN ? AND ?"
        (stored,) = self._db.execute(query, (self._shelf.series, self.horizon, until)).fetchone()
        new = [start for start in self._new.panes.starts() if self.horizon <= start <= until]
        return max(new if stored is None else [*new, stored], default=None)

    def rows_before(self, start: int) -> int:
        """With those that have been dropped."""
        query = "SELECT total(rows) FROM segments WHERE series = ? AND ? <= start AND start < ?"
        return self._expired + int(self._db.execute(query, (self._shelf.series, self.horizon, start)).fetchone()[0])

    def drop_before(self, horizon: int, spared: Sequence[Span]) -> None:
        """Its rows count as expired from now on. Those in the `spared` spans can still be loaded."""
        if horizon > self.horizon:
            self._write_new_rows()
            expired = self.rows_before(horizon)
            self._stored_rows -= expired - self._expired
            self._expired, self.horizon = expired, horizon
            edges = [NEVER, *(edge for span in _covered(np.array(sorted(spared))) for edge in span), horizon]
            self._db.executemany(
                "DELETE FROM segments WHERE series = ? AND ? <= start AND start < min(?, ?)",
                ((self._shelf.series, *gap, horizon) for gap in zip(edges[::2], edges[1::2], strict=True)),
            )

    def save(self, newest: int) -> None:
        """Just before a commit. A reader of the folder counts `keep` from `newest`."""
        self._write_new_rows()
        self._database.put(self._shelf.head, segments.head_of(self.model, self.header, newest))
        self._database.put(self._shelf.horizon, self.horizon)
        self._database.put(self._shelf.rows, self._stored_rows)

    def _empty_store(self, like: Store) -> Store:
        """With the labels and key columns of another."""
        store = segments.pane_store(store_of(self.model), self._pane_budget)
        store.restore(Header(like.labels, like.key_names), NEVER)
        return store

    def _decoded(self, start: int, data: bytes) -> Store:
        return segments.decoded(store_of(self.model), self._new.key_names, start, data)

    def _parts(self, spans: Sequence[Span]) -> Iterator[Store]:
        new = self._new
        for start, end in spans:
            for segment in stored_segments(self._db, self._shelf, start, end):
                yield self._decoded(*segment)
            if len(cells := new.panes.cells(max(start, self.horizon), end)):
                yield new.chosen(cells, segments.pane_store(new, None), new.key_names)

    def _write_new_rows(self) -> None:
        if not self._new.rows_seen:
            return
        for segment in segments.segments_of(self._new):
            if segment.start < self.horizon:
                self._expired += segment.rows
            else:
                self._stored_rows += segment.rows
                put_segment(self._db, self._shelf, self._compacted(segment))
        self._new = self._empty_store(self._new)

    def _compacted(self, segment: segments.Segment) -> segments.Segment:
        """Merged with the pane's latest segments of its own order of size, which leave the table."""
        query = "SELECT number, length(data) FROM segments WHERE series = ? AND start = ? ORDER BY number DESC"
        size, taken = len(segment.data), [segment.data]
        for number, length in self._db.execute(query, (self._shelf.series, segment.start)).fetchall():
            if length > _COMPACTION_RATIO * size:
                break
            size += length
            taken += self._db.execute("DELETE FROM segments WHERE number = ? RETURNING data", [number]).fetchall()[0]
        if len(taken) == 1:
            return segment
        merged = self._empty_store(self._new)
        merged.merge([self._decoded(segment.start, data) for data in taken])
        return next(segments.segments_of(merged))


def _covered(spans: Integers) -> list[Span]:
    """The time that these spans, whose starts ascend, cover: as spans that neither touch nor overlap."""
    covered: list[Span] = []
    for start, end in spans.tolist():
        if covered and start <= covered[-1][1]:
            covered[-1] = covered[-1][0], max(covered[-1][1], end)
        else:
            covered.append((start, end))
    return covered


class Tallies(NamedTuple):
    """For each of some windows: its predictions, how many of them have a label, and how many lack their value."""

    predictions: Integers
    labelled: Integers
    missing: Integers

    @property
    def coverage(self) -> Floats:
        return ratio(self.labelled, self.predictions)


class Coverage:
    """The `Tallies` of every pane that has had a prediction."""

    def __init__(self, db: sqlite3.Connection, calendar: Calendar) -> None:
        self._db = db
        self._calendar = calendar
        are_whole = " AND ".join(f"typeof({name}) = 'integer'" for name in Tallies._fields)
        if db.execute(f"SELECT 1 FROM coverage WHERE NOT ({are_whole}) OR abs(start) > 1e12").fetchone():
            raise damaged("its table of coverage")

    def add(self, seconds: Integers, *tallies: int | Mask) -> list[int]:
        """Each time adds that many to each of the `Tallies`. Returns the starts of their panes."""
        panes, places = np.unique(self._calendar.floors(seconds), return_inverse=True)
        totals = (np.bincount(places, np.broadcast_to(each, len(places))) for each in tallies)
        self._db.executemany(
            "INSERT INTO coverage VALUES (?1, ?2, ?3, ?4) ON CONFLICT (start) DO UPDATE "
            "SET predictions = predictions + ?2, labelled = labelled + ?3, missing = missing + ?4",
            np.column_stack([panes, *totals]).astype(np.int64).tolist(),
        )
        starts: list[int] = panes.tolist()
        return starts

    def drop_before(self, start: int) -> None:
        self._db.execute("DELETE FROM coverage WHERE start < ?", [start])

    def panes(self, start: int = NEVER, end: int = NO_TIME, last: int = -1) -> Integers:
        """The starts of those from `start` up to `end`, ascending; or of only the `last` so many."""
        query = "SELECT start FROM coverage WHERE ? <= start AND start < ? ORDER BY start DESC LIMIT ?"
        return np.array(self._db.execute(query, (start, end, last)).fetchall(), np.int64).ravel()[::-1].copy()

    def last_shared_pane(self) -> int:
        """The start of the last pane that has more than one prediction."""
        query = "SELECT start FROM coverage WHERE predictions > 1 ORDER BY start DESC LIMIT 1"
        return int((self._db.execute(query).fetchone() or [NEVER])[0])

    def first_two_panes(self) -> list[tuple[int, int]]:
        """The start of each, and its number of predictions."""
        return self._db.execute("SELECT start, predictions FROM coverage ORDER BY start LIMIT 2").fetchall()

    def within(self, spans: Integers) -> Tallies:
        query = "SELECT * FROM coverage WHERE start >= ? AND start < ? ORDER BY start"
        rows = self._db.execute(query, (int(spans.min(initial=-NEVER)), int(spans.max(initial=NEVER)))).fetchall()
        table = np.array([(NEVER, 0, 0, 0), *rows], np.int64)
        firsts, lasts = table[:, 0].searchsorted(spans).T - 1
        totals = table[:, 1:].cumsum(axis=0)
        return Tallies(*(totals[lasts] - totals[firsts]).T)
