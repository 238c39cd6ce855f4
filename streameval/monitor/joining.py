"""Scores predictions whose labels come in another log, earlier or later."""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from streameval.core.arrays import Array, column
from streameval.core.columns import Categories, categories, numbers
from streameval.core.labels import Label, in_order, label_column
from streameval.grouping.calendar import Duration
from streameval.grouping.keys import crossed, key_text, keys_of
from streameval.grouping.times import SECOND
from streameval.grouping.windowed import NEVER, Windowed
from streameval.jobs.columns import Columns
from streameval.monitor.coverage import Coverage
from streameval.monitor.events import Events
from streameval.monitor.scoring import MICROS, Scorer
from streameval.monitor.screen import Screen
from streameval.monitor.waiting import Row, Waiting
from streameval.sources.chunks import Need

_ID = "id text"


@dataclass(frozen=True)
class Join:
    id: Need
    timeout: Duration
    default_label: Label | None
    last_label_stands: bool


class JoiningScorer(Scorer):
    def __init__(
        self,
        accumulator: Windowed[Any],
        columns: Columns,
        max_future: Duration,
        facts: dict[str, Any],
        join: Join,
        db: sqlite3.Connection,
        reject: Callable[[str, str, bytes], None],
    ) -> None:
        super().__init__(accumulator, columns, max_future, facts)
        self._join, self._reject, self._actual = join, reject, columns.needs["actual"]
        self._waiting = Waiting(db, self.counts, join.last_label_stands)
        self._coverage = Coverage(db, accumulator._calendar)
        # Every prediction up to this time has had its time-out.
        self._settled: int = facts.get("settled", NEVER)
        self._screen, self._default = Screen(accumulator._slicer._metric, columns, facts.get("labels", ())), None
        if join.default_label is not None:
            self._screen.check_labels(default := np.array([join.default_label], object))
            self._default = self._screen.stored(default)[0]

    def facts(self) -> dict[str, Any]:
        return {**super().facts(), "settled": self._settled, "labels": in_order(self._screen.metric._labels)}

    def needs(self) -> list[list[Need]]:
        return [
            [self._join.id, *(need for need in self._columns.all if need != self._actual)],
            [self._join.id, self._actual],
        ]

    def add(self, log: int, events: Events) -> None:
        ids = categories(column(events.columns[self._join.id], "id"), "id")
        texts = np.array(list(map(key_text, ids.values)), object)[ids.codes]
        events = events.adding(_ID, texts).without(texts == "", lambda _: f"{self._join.id.name}: there is no id")
        if log == 0:
            self._timed(events).sift(self._add_predictions, self._columns.name_of)
        else:
            missing = np.equal(self._screen.stored(events.columns[self._actual]), np.array(None))
            labelled = events.without(missing, lambda _: f"{self._actual.name}: there is no label")
            labelled.sift(self._add_labels, self._columns.name_of)

    def catch_up(self) -> bool:
        if self.clock == NEVER:
            return True
        second, fraction = divmod(self.clock, SECOND)
        deadline = self.accumulator._calendar.before(second, self._join.timeout) * SECOND + fraction
        rows, has_more = self._waiting.expire(self.clock, deadline)
        held = [row for row in rows if row[4] is not None] if self._join.last_label_stands else []
        unlabelled = [(*row[:4], self._default) for row in rows if row[4] is None] if self._default is not None else []
        self._score(held + unlabelled)
        self._coverage.forget_before(self.accumulator._oldest())
        self._settled = self._settled if has_more else max(self._settled, deadline)
        return not has_more

    def panes(self) -> set[int]:
        return super().panes().union(self._coverage.panes())

    def coverage(self, start: int, end: int) -> tuple[int, int]:
        return self._coverage.between(start, end)

    def is_provisional(self, end: int) -> bool:
        return (self._join.last_label_stands or self._default is not None) and end * SECOND > self._settled

    def _add_predictions(self, events: Events) -> None:
        arguments = self._arguments(Events({**events.columns, self._actual: None}, events.numbers, events.rejected))
        prediction, weight = arguments["prediction"], arguments.get("weight")
        self._screen.check_predictions(prediction, weight)

        texts = [Categories([()], np.zeros(len(events), np.int64))]
        texts += [
            keys_of(column(keys, "by"), np.ones(len(events), np.bool_)) for keys in arguments.get("by", {}).values()
        ]
        values = [np.ones(len(events)) if weight is None else numbers(column(weight, "weight"), "weight")]
        if self._screen.predicts_labels:
            labels = label_column(column(prediction, "prediction"), "prediction")
            texts.append(Categories([(label,) for label in labels.values], labels.codes))
        else:
            values.append(
                prediction if self._columns.probabilities else numbers(column(prediction, "prediction"), "prediction")
            )
        table, words = np.column_stack(values).astype("<f8", order="C"), reduce(crossed, texts)
        rows = zip(
            events.columns[_ID].tolist(),
            events.columns[MICROS].tolist(),
            table.view(f"V{8 * table.shape[1]}").ravel().tolist(),
            np.array(list(map(json.dumps, words.values)), object)[words.codes].tolist(),
            strict=True,
        )
        times, matches = self._waiting.add_predictions(rows)
        self._coverage.add(times, predictions=1, labelled=0)
        self.clock = max(self.clock, max(times, default=NEVER))
        self._matched(matches)

    def _add_labels(self, events: Events) -> None:
        actual = events.columns[self._actual]
        self._screen.check_labels(actual)
        labels = self._screen.stored(actual).tolist()
        self._matched(self._waiting.add_labels(list(zip(events.columns[_ID].tolist(), labels, strict=True))))

    def _matched(self, rows: list[Row]) -> None:
        self._coverage.add([row[1] for row in rows], predictions=0, labelled=1)
        if not self._join.last_label_stands:
            self._score(rows)

    def _score(self, rows: list[Row]) -> None:
        if not rows:
            return
        ids, times, blobs, texts, labels = zip(*rows, strict=True)
        table, words = np.frombuffer(b"".join(blobs), "<f8").reshape(len(rows), -1), _decoded(texts)
        columns = {
            MICROS: np.array(times),
            "weight": table[:, 0],
            "prediction": words[:, -1] if self._screen.predicts_labels else table[:, 1:],
            "actual": np.array(labels) if self._screen.is_numeric else _decoded(labels),
            "keys": words,
        }

        def accept(events: Events) -> None:
            by = {need.name: events.columns["keys"][:, at] for at, need in enumerate(self._columns.by)}
            self._file({**events.columns, "by": by or None}, events.columns[MICROS])

        def rejected(row: int, reason: str) -> None:
            self._reject("the join", reason, json.dumps({self._join.id.name: ids[row]}).encode())

        Events(columns, np.arange(len(rows)), rejected).sift(accept, self._columns.name_of)


def _decoded(texts: tuple[Any, ...]) -> Array:
    """JSON texts, few of them distinct, as an array of objects."""
    distinct = categories(np.array(texts, object), "words")
    return np.array(list(map(json.loads, distinct.values)), object)[distinct.codes]
