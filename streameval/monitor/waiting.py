"""Predictions and labels that wait for each other, on disk.

An id has one row, which stays until its time-out so that a repeat can be recognised. `numbers` and `words` hold the
prediction, and are null while only the label has come. Such a label has no time of its own: it takes the clock's
when the logs are next read to their end, so that a backlog cannot age it.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeAlias

# id, time, numbers, words, label
Row: TypeAlias = tuple[str, int, bytes | None, str | None, Any]

_EXPIRY_ROWS = 20_000

_ADD_PREDICTION = """
INSERT INTO waiting (id, time, numbers, words) VALUES (?1, ?2, ?3, ?4)
ON CONFLICT (id) DO UPDATE SET time = excluded.time, numbers = excluded.numbers, words = excluded.words
WHERE CASE WHEN numbers IS NULL THEN matched(id, excluded.time, excluded.numbers, excluded.words, label)
    ELSE repeated((time, numbers, words) IS NOT (excluded.time, excluded.numbers, excluded.words), FALSE, ?5) END
"""
_ADD_LABEL = """
INSERT INTO waiting (id, label) VALUES (?, ?)
ON CONFLICT (id) DO UPDATE SET label = excluded.label
WHERE CASE WHEN label IS NULL THEN matched(id, time, numbers, words, excluded.label)
    ELSE repeated(label IS NOT excluded.label, {replace}, NULL) END
"""


class Waiting:
    """SQLite does the look-ups, and reports each match and repeat through the two functions in the statements."""

    def __init__(self, db: sqlite3.Connection, counts: Counter[str], last_label_stands: bool) -> None:
        self._db = db
        self._counts = counts
        self._add_label = _ADD_LABEL.format(replace=last_label_stands)
        self._matches: list[Row] = []
        self._repeats: list[int] = []
        db.create_function("matched", 5, self._matched)
        db.create_function("repeated", 3, self._repeated)

    def add_predictions(self, rows: Iterable[tuple[str, int, bytes, str, int]]) -> tuple[list[int], list[Row]]:
        """Each row ends with its place. Returns the places of the repeats, and the rows that now have both parts."""
        matches = self._add(_ADD_PREDICTION, rows)
        return self._repeats, matches

    def add_labels(self, rows: list[tuple[str, Any]]) -> list[Row]:
        matches = self._add(self._add_label, rows)
        self._counts["labels"] += len(rows) - len(self._repeats)
        return matches

    def newest_ids(self) -> list[str]:
        """Of a prediction that waits and of a label that waits, where there is one."""
        query = "SELECT id FROM waiting WHERE {} IS NULL ORDER BY rowid DESC LIMIT 1"
        return [id for lacking in ("label", "numbers") for (id,) in self._db.execute(query.format(lacking))]

    def expire(self, clock: int, deadline: int) -> tuple[list[Row], bool]:
        """Remove some of the rows up to the deadline. Returns those that had a prediction, and whether more are due."""
        self._db.execute("UPDATE waiting SET time = ? WHERE time IS NULL", [clock])
        due = "FROM waiting WHERE time <= ? ORDER BY time, rowid LIMIT ?"
        rows = self._db.execute(f"SELECT id, time, numbers, words, label {due}", (deadline, _EXPIRY_ROWS)).fetchall()
        self._db.execute(f"DELETE FROM waiting WHERE rowid IN (SELECT rowid {due})", (deadline, _EXPIRY_ROWS))
        predicted = [row for row in rows if row[2] is not None]
        self._counts["timed_out_labels"] += len(rows) - len(predicted)
        self._counts["timed_out"] += sum(row[4] is None for row in predicted)
        return predicted, len(rows) == _EXPIRY_ROWS

    def _add(self, statement: str, rows: Iterable[Any]) -> list[Row]:
        self._matches = []
        self._repeats = []
        self._db.executemany(statement, rows)
        self._counts["matched"] += len(self._matches)
        return self._matches

    def _matched(self, *row: Any) -> bool:
        self._matches.append(row)
        return True

    def _repeated(self, differs: bool, replaces: bool, place: int) -> bool:
        self._repeats.append(place)
        self._counts["conflicts" if differs else "duplicates"] += 1
        return differs and replaces
