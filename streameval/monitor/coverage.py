"""How many predictions each pane has had, and how many of them got a label."""

import sqlite3

import numpy as np

from streameval.grouping.calendar import Calendar
from streameval.grouping.times import SECOND


class Coverage:
    def __init__(self, db: sqlite3.Connection, calendar: Calendar) -> None:
        self._db, self._calendar = db, calendar

    def add(self, times: list[int], *, predictions: int, labelled: int) -> None:
        """Each time adds that many of both."""
        panes, counts = np.unique(self._calendar.pane_numbers(np.array(times, np.int64) // SECOND), return_counts=True)
        self._db.executemany(
            "INSERT INTO coverage VALUES (?, ?, ?) ON CONFLICT (start) DO UPDATE "
            "SET predictions = predictions + excluded.predictions, labelled = labelled + excluded.labelled",
            [
                (self._calendar.pane_start(pane), count * predictions, count * labelled)
                for pane, count in zip(panes.tolist(), counts.tolist(), strict=True)
            ],
        )

    def forget_before(self, start: int) -> None:
        self._db.execute("DELETE FROM coverage WHERE start < ?", [start])

    def panes(self) -> list[int]:
        return [start for (start,) in self._db.execute("SELECT start FROM coverage")]

    def between(self, start: int, end: int) -> tuple[int, int]:
        query = "SELECT total(predictions), total(labelled) FROM coverage WHERE start >= ? AND start < ?"
        predictions, labelled = self._db.execute(query, (start, end)).fetchone()
        return int(predictions), int(labelled)
