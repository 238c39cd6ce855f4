"""Predictions and labels that wait for each other, on disk.

A prediction is known by its id and its slice, so two versions of a model may score one id. Its row stays until its
time-out, so that a repeat can be recognised. A label that comes first has a row with the empty slice, and no time
of its own: it takes the clock's when the logs are next read to their end, so that a backlog cannot age it.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from streameval.inputs.arrays import Array, Integers, column, column_or_matrix
from streameval.inputs.calendar import SECOND, Duration
from streameval.inputs.columns import Categories, categories, numbers
from streameval.inputs.labels import Label, label_column
from streameval.jobs.columns import Columns
from streameval.monitor.screen import crossed, key_tuples
from streameval.sources.chunks import Need, ReadAs
from streameval.state.kind import Kind
from streameval.storage.checkpoint import damaged, restoring

_WAITING_ROW = "a row that waits for its label"
_EXPIRY_ROWS = 20_000
# A late label is recognised among this many of the predictions that timed out last.
_REMEMBERED_TIME_OUTS = 1_000_000

_COLUMNS = "id, slice, time, numbers, words"
# SQLite does the look-ups, and reports each match and repeat through the functions of those names.
_ADD_PREDICTION = """
INSERT INTO waiting VALUES (?2, ?3, ?4, ?5, ?6, (SELECT label FROM waiting WHERE id = ?2))
ON CONFLICT DO UPDATE SET time = time WHERE repeated(?1, (time, numbers, words) IS NOT (?4, ?5, ?6))
"""
_ADD_WHOLE_ROW = """
INSERT INTO waiting VALUES (?2, ?3, ?4, ?5, ?6, ?7)
ON CONFLICT DO UPDATE SET time = time WHERE repeated(?1, (time, numbers, words, label) IS NOT (?4, ?5, ?6, ?7))
"""
_REPEATED_LABEL = "repeated(?3, label IS NOT ?2) OR ({replaces} AND label IS NOT ?2)"
_ADD_LABEL = f"""
UPDATE waiting SET label = ?2
WHERE id = ?1 AND CASE WHEN label IS NULL THEN matched(?3, {_COLUMNS}, ?2) ELSE {_REPEATED_LABEL} END
"""
_ADD_EARLY_LABEL = f"""
INSERT INTO waiting (id, slice, label) VALUES (?1, '', ?2) ON CONFLICT DO UPDATE SET label = ?2 WHERE {_REPEATED_LABEL}
"""


@dataclass(frozen=True)
class JoinPlan:
    id: Need
    # None if each prediction brings its own label, and the id only tells a repeat.
    label_id: Need | None
    timeout: Duration
    default_label: Label | None = None
    last_label_stands: bool = False
    # The share of its labels with which a window is mature before its time-out.
    min_coverage: float = 1.0

    @property
    def holds_rows_back(self) -> bool:
        """A window gets its last rows only when its time-out passes."""
        return self.last_label_stands or self.default_label is not None


class Rows(NamedTuple):
    """Some rows of the table, as columns. `Packing` explains them."""

    ids: Sequence[str] = ()
    slices: Sequence[str] = ()
    times: Sequence[int] = ()
    numbers: Sequence[bytes | bytearray] = ()
    words: Sequence[str] = ()
    labels: Sequence[Any] = ()

    @classmethod
    def of(cls, rows: Iterable[Sequence[Any]]) -> "Rows":
        return cls(*_columns(list(chain.from_iterable(rows)), len(cls._fields)))

    def seconds(self) -> Integers:
        with restoring(_WAITING_ROW):
            return np.array(self.times, np.int64) // SECOND

    def alike(self) -> list["Rows"]:
        """In parts whose rows have as many numbers, since one log may have both classes and lists of scores."""
        with restoring(_WAITING_ROW):
            sizes = set(map(len, self.numbers))
        if len(sizes) == 1:
            return [self]
        return [Rows.of(row for row in zip(*self, strict=True) if len(row[3]) == size) for size in sizes]


def _columns(cells: list[Any], width: int) -> list[list[Any]]:
    """Of rows that lie end to end. A tuple for each row would keep the garbage collector busy."""
    return [cells[at::width] for at in range(width)]


class Packing:
    """Turns the arguments of ``update`` into `Rows`, and back.

    `numbers` are doubles: the weight, any further inputs such as a scale, and then the score or its row of a matrix.
    `slices` and `words` are JSON lists. The words are the cluster, and the prediction if it is a class.
    A label is a number, or JSON.
    """

    def __init__(self, kind: Kind, columns: Columns) -> None:
        self._output, *self._further = (name for name in kind.inputs if name != "actual")
        self._columns = columns
        self._actual = columns.needs.get("actual")
        self._may_be_class = self._output in columns.needs and columns.needs[self._output].kind is ReadAs.LABEL

    def packed(self, ids: Array, keys: Categories, micros: Integers, arguments: Mapping[str, Any]) -> Rows:
        """Without labels."""
        output, count = column_or_matrix(arguments[self._output], self._output), len(micros)
        inputs = {"weight": np.ones(count), **arguments}
        values = [numbers(column(inputs[name], name), name) for name in ("weight", *self._further)]
        words = [key_tuples([arguments["cluster"]], count)] if "cluster" in arguments else []
        if self._may_be_class and getattr(output, "ndim", 1) == 1:
            labels = label_column(output, self._output, self._columns.needs[self._output].words)
            words.append(Categories(list(zip(labels.values)), labels.codes))
        else:
            values.append(numbers(output, self._output))
        table = np.column_stack(values).astype("<f8", order="C")
        # sqlite3 looks for an adapter for each bytes object, but takes a bytearray as it is.
        blobs = list(map(bytearray, table.view(f"V{8 * table.shape[1]}").ravel().tolist()))
        return Rows(ids.tolist(), _json(keys), micros.tolist(), blobs, _json(crossed(words, count)), [None] * count)

    def labels(self, actual: Array) -> list[Any]:
        """None for one that is missing."""
        assert self._actual is not None
        if self._actual.kind is ReadAs.NUMBER:
            values = numbers(column(actual, "actual"), "actual")
            return list(np.where(np.isnan(values), np.array(None), values.astype(object)))
        labels = label_column(column(actual, "actual"), "actual", self._actual.words)
        texts = np.array([None if label is None else json.dumps(label) for label in labels.values], object)
        packed: list[Any] = texts[labels.codes].tolist()
        return packed

    def unpacked(self, rows: Rows) -> tuple[Categories, Integers, dict[str, Array]]:
        """The key tuples, the times, and the other arguments, of rows that are `alike`."""
        assert self._actual is not None
        count, names = len(rows.ids), ["weight", *self._further]
        has_cluster = "cluster" in self._columns.needs
        with restoring(_WAITING_ROW):
            table = np.frombuffer(b"".join(rows.numbers), "<f8").reshape(count, -1)
            is_class = self._may_be_class and table.shape[1] == len(names)
            words = _objects(_parsed(rows.words)).reshape(count, has_cluster + is_class)
            keys = _parsed(rows.slices)
            if set(map(len, keys.values)) != {len(self._columns.by)} or table.shape[1] + is_class <= len(names):
                raise damaged(_WAITING_ROW)
            is_number = self._actual.kind is ReadAs.NUMBER
            arguments = {
                **{name: table[:, at] for at, name in enumerate(names)},
                **({"cluster": words[:, 0]} if has_cluster else {}),
                self._output: words[:, -1] if is_class else table[:, len(names) :],
                "actual": np.array(rows.labels) if is_number else _objects(_parsed(rows.labels)),
            }
            return keys.translated(map(tuple, keys.values)), np.array(rows.times, np.int64), arguments


def _json(tuples: Categories) -> list[str]:
    texts: list[str] = np.array(list(map(json.dumps, tuples.values)), object)[tuples.codes].tolist()
    return texts


def _parsed(texts: Sequence[str]) -> Categories:
    """JSON texts, few of them distinct."""
    distinct = categories(np.array(texts, object), "words").among(None)
    return Categories(list(map(json.loads, distinct.values)), distinct.codes)


def _objects(values: Categories) -> Array:
    return np.array(values.values, object)[values.codes]


def waiting(counts: Counter[str]) -> int:
    """The predictions that wait for a label."""
    return counts["predictions"] - counts["matched"] - counts["timed_out"] - counts["unlabelled"]


class Join:
    """It keeps the `counts` of what becomes of labels, of repeats, and of predictions that wait."""

    def __init__(self, plan: JoinPlan, db: sqlite3.Connection, counts: Counter[str]) -> None:
        self.plan = plan
        self._db = db
        self._counts = counts
        # By the place of an event among those being added: whether it differs from the one that it repeats.
        self._repeats: dict[int, bool] = {}
        # The place of each label that has met a prediction, and that row, end to end.
        self._matches: list[Any] = []
        db.create_function("repeated", 2, self._repeated)
        db.create_function("matched", 7, self._matched)
        if (waiting(counts) or counts["waiting_labels"]) and not self._last_row():
            raise damaged("its table of waiting rows, which is empty,")

    def add_predictions(self, rows: Rows) -> tuple[list[int], Rows]:
        """Returns the places of the repeats, and the rows whose label was there before them."""
        places, last = range(len(rows.ids)), self._last_row()
        if self.plan.label_id is None:
            self._db.executemany(_ADD_WHOLE_ROW, zip(places, *rows, strict=True))
            return self._take_repeats(), Rows()
        self._db.executemany(_ADD_PREDICTION, zip(places, *rows[:-1], strict=True))
        labelled = "FROM waiting WHERE rowid > ? AND label IS NOT NULL"
        matches = Rows.of(self._db.execute(f"SELECT {_COLUMNS}, label {labelled}", [last]))
        met = self._db.execute(f"DELETE FROM waiting WHERE slice = '' AND id IN (SELECT id {labelled})", [last])
        self._counts.update(matched=len(matches.ids), waiting_labels=-met.rowcount)
        return self._take_repeats(), matches

    def add_labels(self, ids: Sequence[str], labels: Sequence[Any]) -> Rows:
        """Returns the predictions that now have their first label."""
        replaces, last = self.plan.last_label_stands, self._last_row()
        events = ids, labels, range(len(ids))
        self._db.executemany(_ADD_LABEL.format(replaces=replaces), zip(*events, strict=True))
        places, *columns = _columns(self._matches, 1 + len(Rows._fields))
        self._matches, is_early = [], np.full(len(ids), True)
        is_early[[*places, *self._repeats]] = False
        early = compress(zip(*events, strict=True), is_early.tolist())
        self._db.executemany(_ADD_EARLY_LABEL.format(replaces=replaces), early)
        query = (
            "SELECT count(*), count(*) FILTER (WHERE waiting.label IS NOT timed_out.label AND timed_out.id NOT NULL) "
            "FROM waiting LEFT JOIN timed_out USING (id) WHERE waiting.rowid > ?"
        )
        unmatched, late = self._db.execute(query, [last]).fetchone()
        new = len(ids) - len(self._take_repeats())
        self._counts.update(labels=new, matched=len(places), waiting_labels=unmatched, late_labels=late)
        return Rows(*columns)

    def expire(self, clock: int, deadline: int, default_label: Any) -> tuple[Rows, bool]:
        """Removes some of the rows up to the deadline. Returns those that count only now, and whether more are due."""
        db, plan = self._db, self.plan
        db.execute("UPDATE waiting SET time = ? WHERE time IS NULL", [clock])
        are_due = "rowid IN (SELECT rowid FROM waiting WHERE time <= :deadline ORDER BY time, rowid LIMIT :most)"
        values = {"deadline": deadline, "most": _EXPIRY_ROWS, "default": default_label}
        rows = Rows()
        if plan.label_id is not None:
            query = f"SELECT total(slice = ''), total(label IS NULL) FROM waiting WHERE {are_due}"
            labels, predictions = map(int, db.execute(query, values).fetchone())
            self._counts.update(timed_out=predictions, timed_out_labels=labels, waiting_labels=-labels)
            unscored = f"FROM waiting WHERE {are_due} AND slice != '' AND (label IS NULL OR {plan.last_label_stands})"
            db.execute(f"REPLACE INTO timed_out SELECT id, coalesce(label, :default) {unscored}", values)
            forgotten = "DELETE FROM timed_out WHERE rowid <= (SELECT max(rowid) FROM timed_out) - ?"
            db.execute(forgotten, [_REMEMBERED_TIME_OUTS])
            query = f"SELECT {_COLUMNS}, coalesce(label, :default) AS final {unscored} AND final NOT NULL"
            rows = Rows.of(db.execute(query, values))
        return rows, db.execute(f"DELETE FROM waiting WHERE {are_due}", values).rowcount == _EXPIRY_ROWS

    def slices_between(self, start: int, end: int) -> list[list[str]]:
        """The keys of the predictions from those seconds that have not timed out."""
        query = "SELECT DISTINCT slice FROM waiting WHERE ? <= time AND time < ? AND slice != ''"
        with restoring(_WAITING_ROW):
            return [json.loads(key) for (key,) in self._db.execute(query, (start * SECOND, end * SECOND))]

    def newest_ids(self) -> list[str]:
        """Of a prediction that waits and of a label that waits, where there is one."""
        query = "SELECT id FROM waiting WHERE {} IS NULL ORDER BY rowid DESC LIMIT 1"
        return [id for lacking in ("label", "numbers") for (id,) in self._db.execute(query.format(lacking))]

    def _matched(self, *row: Any) -> bool:
        self._matches += row
        return True

    def _repeated(self, place: int, differs: bool) -> bool:
        self._repeats[place] = differs
        return False

    def _last_row(self) -> int:
        return self._db.execute("SELECT max(rowid) FROM waiting").fetchone()[0] or 0

    def _take_repeats(self) -> list[int]:
        repeats, self._repeats = self._repeats, {}
        conflicts = sum(repeats.values())
        self._counts.update(conflicts=conflicts, duplicates=len(repeats) - conflicts)
        return list(repeats)
