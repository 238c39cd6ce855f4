"""How many predictions each pane has had, and how many of them got a label."""

import sqlite3

import numpy as np

from streameval.inputs.arrays import Array, Integers, Mask
from streameval.inputs.calendar import SECOND, Calendar
from streameval.kernel import NEVER
from streameval.storage.checkpoint import damaged

_IS_DAMAGED = "typeof(predictions) != 'integer' OR typeof(labelled) != 'integer' OR abs(start) > 1e12"


class Coverage:
    def __init__(self, db: sqlite3.Connection, calendar: Calendar) -> None:
        self._db = db
        self._calendar = calendar
        if db.execute(f"SELECT 1 FROM coverage WHERE {_IS_DAMAGED}").fetchone():
            raise damaged("its table of coverage")

    def add(self, micros: Integers, *, predictions: int | Mask, labelled: int | Mask) -> None:
        """Each time adds that many of both."""
        panes, places = np.unique(self._calendar.floors(micros // SECOND), return_inverse=True)
        totals = (np.bincount(places, np.broadcast_to(each, len(places))) for each in (predictions, labelled))
        self.add_totals(panes, *totals)

    def add_totals(self, panes: Integers, predictions: Array, labelled: Array) -> None:
        self._db.executemany(
            "INSERT INTO coverage VALUES (?, ?, ?) ON CONFLICT (start) DO UPDATE "
            "SET predictions = predictions + excluded.predictions, labelled = labelled + excluded.labelled",
            np.column_stack([panes, predictions, labelled]).astype(np.int64).tolist(),
        )

    def forget_before(self, start: int) -> None:
        self._db.execute("DELETE FROM coverage WHERE start < ?", [start])

    def panes(self) -> list[int]:
        return [start for (start,) in self._db.execute("SELECT start FROM coverage")]

    def within(self, spans: Integers) -> tuple[Integers, Integers]:
        """The predictions in each span, and how many of them have a label."""
        query = "SELECT * FROM coverage WHERE start >= ? AND start < ? ORDER BY start"
        rows = self._db.execute(query, (int(spans.min(initial=-NEVER)), int(spans.max(initial=NEVER)))).fetchall()
        table = np.array([(NEVER, 0, 0), *rows], np.int64)
        firsts, lasts = table[:, 0].searchsorted(spans).T - 1
        totals = table[:, 1:].cumsum(axis=0)
        predictions, labelled = (totals[lasts] - totals[firsts]).T
        return predictions, labelled
