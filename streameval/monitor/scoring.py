"""Checks events and files them in the accumulator. Here each event brings its own label."""

import time
from collections import Counter
from typing import Any

import numpy as np

from streameval.core.arrays import Integers, column
from streameval.grouping.calendar import Duration
from streameval.grouping.keys import Key
from streameval.grouping.times import SECOND, TimeReader, Times
from streameval.grouping.windowed import NEVER, Windowed
from streameval.jobs.columns import Columns
from streameval.monitor.events import Events
from streameval.sources.chunks import Chunk, Need

MICROS = "micros"


class Scorer:
    def __init__(
        self, accumulator: Windowed[Any], columns: Columns, max_future: Duration, facts: dict[str, Any]
    ) -> None:
        """`facts` are those of the last commit, if there was one."""
        self.accumulator, self._columns, self._max_future = accumulator, columns, max_future
        options = columns.options
        self._times = TimeReader(accumulator._calendar.zone, options["time_unit"], options["time_format"])
        self.counts: Counter[str] = Counter(facts.get("counts", {}))
        # The newest prediction's time, in microseconds.
        self.clock: int = facts.get("clock", NEVER)
        # The cells that changed since someone last emptied this.
        self.changed: set[tuple[int, Key]] = set()

    def facts(self) -> dict[str, Any]:
        return {"counts": self.counts, "clock": self.clock}

    def needs(self) -> list[list[Need]]:
        """The fields of each log."""
        return [self._columns.all]

    def add(self, log: int, events: Events) -> None:
        self._timed(events).sift(self._add_labelled, self._columns.name_of)

    def catch_up(self) -> bool:
        """Every log has been read to its end. Returns whether there is nothing more to do about that."""
        return True

    def panes(self) -> set[int]:
        return set(self.accumulator._panes)

    def coverage(self, start: int, end: int) -> tuple[int, int]:
        """The predictions in a span, and how many of them have a label."""
        panes = self.accumulator._panes
        rows = sum(x.rows + x.skipped for pane in panes.irange(start, end - 1) for x in panes[pane].values())
        return rows, rows

    def is_provisional(self, end: int) -> bool:
        return False

    def _add_labelled(self, events: Events) -> None:
        self._file(self._arguments(events), events.columns[MICROS])
        self.clock = max(self.clock, int(events.columns[MICROS].max()))
        self.counts.update(dict.fromkeys(("predictions", "labels", "matched"), len(events)))

    def _arguments(self, events: Events) -> dict[str, Any]:
        return self._columns.arguments(Chunk(events.columns, len(events), str))

    def _file(self, arguments: dict[str, Any], micros: Integers) -> None:
        none = np.zeros(len(micros), np.bool_)
        rows = arguments["prediction"], arguments["actual"], Times(micros, none, none, str)
        self.changed.update(self.accumulator._file(*rows, arguments.get("by"), arguments.get("weight")))

    def _timed(self, events: Events) -> Events:
        """A time far in the future would expire every real row, so it makes a bad line as a missing one does."""
        need = self._columns.needs["time"]
        times = self._times.read(column(events.columns[need], "time"))
        early = times.micros > (time.time() + self._max_future.seconds) * SECOND

        def reason(row: int) -> str:
            if early[row]:
                return f"{need.name}: the time is more than {self._max_future} in the future (--max-future)"
            return f"{need.name}: {'there is no time' if times.missing[row] else times.problem(row)}"

        return events.adding(MICROS, times.micros).without(times.missing | times.invalid | early, reason)
