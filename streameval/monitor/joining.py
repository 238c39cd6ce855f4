"""Scores predictions whose labels come in another log, earlier or later."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array, column
from streameval.inputs.calendar import SECOND, Duration
from streameval.inputs.columns import Categories, categories, numbers
from streameval.inputs.errors import RowError, quoted
from streameval.inputs.keys import key_text
from streameval.inputs.labels import Label, in_order, label_column
from streameval.kernel import NEVER
from streameval.monitor.database import Database
from streameval.monitor.logs import Events
from streameval.monitor.scoring import MICROS, Scorer, Scoring, stored_count, stored_time
from streameval.monitor.screen import Screen, has_label
from streameval.monitor.series import FOREVER
from streameval.monitor.waiting import Row, Waiting
from streameval.sources.chunks import Need
from streameval.storage.checkpoint import restoring

logger = logging.getLogger("streameval")

_ID = "id text"
_WAITING_ROW = "a row that waits for its label"
# So many ids on each side, with no match among them, are no accident.
_MANY_IDS = 100


@dataclass(frozen=True)
class Join:
    id: Need
    label_id: Need
    timeout: Duration
    default_label: Label | None
    last_label_stands: bool

    @property
    def holds_rows_back(self) -> bool:
        """A window gets its last rows only when its time-out passes."""
        return self.last_label_stands or self.default_label is not None


class JoiningScorer(Scorer):
    def __init__(
        self, plan: Scoring, database: Database, join: Join, reject: Callable[[str, str, bytes], None]
    ) -> None:
        super().__init__(plan, database)
        facts = database.get("scorer") or {}
        self._join = join
        self._reject = reject
        self._actual = self.columns.needs["actual"]
        self._waiting = Waiting(database.db, self.counts, join.last_label_stands)
        # Every prediction up to this time has had its time-out.
        self._settled = stored_time(facts, "settled")
        # The counts of predictions, labels and matches when two ids were last seen to meet.
        self._last_met = [stored_count(count) for count in facts.get("last met", (0, 0, 0))]
        self._has_warned_of_ids = False
        self._has_warned_of_scores = False
        self._screen = Screen(self.metrics.store.kind, self.columns, facts.get("labels", ()))
        # The kind's other inputs, such as a scale, are numbers that come with the prediction.
        self._further = [name for name in self.metrics.store.kind.inputs if name not in ("prediction", "actual")]
        # A waiting prediction holds its weight, those numbers, and then its score or its row of a matrix.
        scores = len(self.columns.matrices["prediction"]) if self.columns.matrices else 1
        self._numbers_in_a_row = 1 + len(self._further) + (0 if self._screen.predicts_labels else scores)
        self._default = None
        if join.default_label is not None:
            if bad_rows := self._screen.check_labels(default := np.array([join.default_label], object)):
                raise bad_rows[0]
            self._default = self._screen.stored(default)[0]

    def facts(self) -> dict[str, Any]:
        own = {"settled": self._settled, "labels": in_order(self._screen.labels), "last met": self._last_met}
        return super().facts() | own

    def needs(self) -> list[list[Need]]:
        return [
            [self._join.id, *(need for need in self.columns.all if need != self._actual)],
            [self._join.label_id, self._actual],
        ]

    def add(self, log: int, events: Events) -> None:
        if log == 0:
            events = _identified(events, self._join.id, "id (--id)")
            self.timed(events).sift(self._add_predictions, self.columns.name_of)
        else:
            events = _identified(events, self._join.label_id, "id (--id) or label_id (--label-id)")
            missing = ~has_label(events.columns[self._actual], self._actual)
            reason = f"{self._actual.name}: there is no label; check actual (--actual)"
            events.without(missing, lambda _: reason).sift(self._add_labels, self.columns.name_of)

    def catch_up(self, names: Sequence[str]) -> bool:
        self._warn_if_no_ids_meet(*names)
        if self.clock == NEVER:
            return True
        second, fraction = divmod(self.clock, SECOND)
        deadline = self.calendar.before(second, self._join.timeout) * SECOND + fraction
        rows, has_more = self._waiting.expire(self.clock, deadline)
        held = [row for row in rows if row[4] is not None] if self._join.last_label_stands else []
        unlabelled = [(*row[:4], self._default) for row in rows if row[4] is None] if self._default is not None else []
        self._score(held + unlabelled)
        self._settled = self._settled if has_more else max(self._settled, deadline)
        return not has_more

    @property
    def final_until(self) -> int:
        if not self._join.holds_rows_back:
            return FOREVER
        return NEVER if self._settled == NEVER else self._settled // SECOND

    def _warn_if_no_ids_meet(self, log: str, labels: str) -> None:
        counts = [self.counts[name] for name in ("predictions", "labels", "matched")]
        predictions, outcomes, matches = (now - then for now, then in zip(counts, self._last_met, strict=True))
        if matches:
            self._last_met = counts
            self._has_warned_of_ids = False
        elif min(predictions, outcomes) >= _MANY_IDS and not self._has_warned_of_ids:
            self._has_warned_of_ids = True
            examples = " and ".join(map(quoted, self._waiting.newest_ids()))
            logger.warning(
                f"none of the last {predictions:,} ids in {log} has met any of the last {outcomes:,} in {labels}. "
                f"They look like {examples}; check id (--id) and label_id (--label-id)"
            )

    def _add_predictions(self, events: Events) -> list[RowError]:
        arguments = self.arguments({**events.columns, self._actual: None}, len(events))
        prediction, weight = arguments["prediction"], arguments.get("weight")
        inputs = {name: arguments[name] for name in ("prediction", *self._further)}
        if bad_rows := self._screen.check_predictions(inputs, weight):
            return bad_rows

        texts = [Categories([()], np.zeros(len(events), np.int64))]
        texts += map(_key_tuples, arguments.get("by", {}).values())
        if "cluster" in arguments:
            texts.append(_key_tuples(arguments["cluster"]))
        values = [np.ones(len(events)) if weight is None else numbers(column(weight, "weight"), "weight")]
        values += [numbers(column(arguments[name], name), name) for name in self._further]
        if self._screen.predicts_labels:
            labels = label_column(column(prediction, "prediction"), "prediction", self._screen.words)
            texts.append(Categories([(label,) for label in labels.values], labels.codes))
        else:
            values.append(
                prediction if self.columns.matrices else numbers(column(prediction, "prediction"), "prediction")
            )
        table, words = np.column_stack(values).astype("<f8", order="C"), reduce(_crossed, texts)
        rows = zip(
            events.columns[_ID].tolist(),
            events.columns[MICROS].tolist(),
            table.view(f"V{8 * table.shape[1]}").ravel().tolist(),
            np.array(list(map(json.dumps, words.values)), object)[words.codes].tolist(),
            range(len(events)),
            strict=True,
        )
        repeats, matches = self._waiting.add_predictions(rows)
        fresh = events.take(np.delete(np.arange(len(events)), repeats)) if repeats else events
        self.count_predictions(fresh.columns[MICROS], labelled=0)
        if self.scores is not None:
            replace(fresh, rejected=self._warn_of_lost_scores).sift(self._add_scores, self.columns.name_of)
        self._matched(matches)
        return []

    def _add_scores(self, events: Events) -> list[RowError]:
        assert self.scores is not None
        return self.scores.add(
            self.arguments({**events.columns, self._actual: None}, len(events)), events.columns[MICROS]
        )

    def _warn_of_lost_scores(self, number: int, reason: str) -> None:
        """The prediction itself still waits for its label, and is rejected only if its slice has no room then."""
        if not self._has_warned_of_scores:
            self._has_warned_of_scores = True
            logger.warning(f"some predictions are left out of the windows' scores: {reason}")

    def _add_labels(self, events: Events) -> list[RowError]:
        actual = events.columns[self._actual]
        if bad_rows := self._screen.check_labels(actual):
            return bad_rows
        labels = self._screen.stored(actual).tolist()
        self._matched(self._waiting.add_labels(list(zip(events.columns[_ID].tolist(), labels, strict=True))))
        return []

    def _matched(self, rows: list[Row]) -> None:
        with restoring(_WAITING_ROW):
            self.coverage.add(np.array([row[1] for row in rows], np.int64), predictions=0, labelled=1)
        if not self._join.last_label_stands:
            self._score(rows)

    def _score(self, rows: list[Row]) -> None:
        if not rows:
            return
        ids, times, blobs, texts, labels = zip(*rows, strict=True)
        with restoring(_WAITING_ROW):
            table = np.frombuffer(b"".join(blobs), "<f8").reshape(len(rows), self._numbers_in_a_row)
            words = _decoded(texts).reshape(len(rows), len(self.columns.keys) + self._screen.predicts_labels)
            columns = {
                MICROS: np.array(times, np.int64),
                **{name: table[:, at] for at, name in enumerate(["weight", *self._further])},
                "prediction": words[:, -1] if self._screen.predicts_labels else table[:, 1 + len(self._further) :],
                "actual": np.array(labels) if self._screen.is_numeric else _decoded(labels),
                "keys": words,
            }

        def accept(events: Events) -> list[RowError]:
            by = {need.name: events.columns["keys"][:, at] for at, need in enumerate(self.columns.by)}
            cluster = events.columns["keys"][:, len(by)] if "cluster" in self.columns.needs else None
            return self.metrics.add({**events.columns, "by": by, "cluster": cluster}, events.columns[MICROS])

        def rejected(row: int, reason: str) -> None:
            self._reject("the join", reason, json.dumps({self._join.id.name: ids[row]}).encode())

        Events(columns, np.arange(len(rows)), rejected).sift(accept, self.columns.name_of)


def _identified(events: Events, id: Need, setting: str) -> Events:
    """With each event's id as text, and without those that have none."""
    ids = categories(column(events.columns[id], "id"), "id")
    texts = np.array(list(map(key_text, ids.values)), object)[ids.codes]
    return events.adding(_ID, texts).without(texts == "", lambda _: f"{id.name}: there is no id; check {setting}")


def _key_tuples(values: Array) -> Categories:
    """A key column, with each text in a tuple of its own."""
    keys = categories(column(values, "by"), "by").among(None)
    return Categories([(key_text(value),) for value in keys.values], keys.codes)


def _crossed(first: Categories, second: Categories) -> Categories:
    """Of two columns of tuples, the joined tuples that occur."""
    width = len(second.values)
    pairs = categories(first.codes * width + second.codes, "by").among(None)
    return Categories([first.values[pair // width] + second.values[pair % width] for pair in pairs.values], pairs.codes)


def _decoded(texts: tuple[Any, ...]) -> Array:
    """JSON texts, few of them distinct, as an array of objects."""
    distinct = categories(np.array(texts, object), "words")
    return np.array(list(map(json.loads, distinct.values)), object)[distinct.codes]
