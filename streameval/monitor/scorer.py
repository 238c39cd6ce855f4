"""Checks events, passes them through the join if there is one, and files them in their panes."""

import json
import time
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streameval.accumulators.accumulator import store_of
from streameval.accumulators.windowed import Windowed, timeline_of
from streameval.inputs.arrays import Array, Integers, Mask, column
from streameval.inputs.calendar import SECOND, Duration
from streameval.inputs.columns import Categories
from streameval.inputs.errors import RowError
from streameval.inputs.keys import key_arrays, texts_at
from streameval.inputs.labels import in_order, label_column
from streameval.inputs.times import time_reader
from streameval.jobs.columns import Columns
from streameval.jobs.drift import is_of_scores
from streameval.kernel import NEVER
from streameval.monitor.database import Database
from streameval.monitor.join import Join, JoinPlan, Packing, Rows
from streameval.monitor.logs import Events
from streameval.monitor.screen import Screen, SliceLimit, has_label, key_tuples
from streameval.monitor.series import Coverage, Series, Span
from streameval.sources.chunks import Chunk, Need
from streameval.storage.checkpoint import METRICS, SCORES, damaged, fact, stored_time

# The columns that events gain here.
_MICROS, _ID, _KEY = "micros", "id text", "key"


class Scoring(NamedTuple):
    """What is to be scored, and how. The accumulators give only their settings."""

    metrics: Windowed[Any]
    # Of every prediction, labelled or not, if it is one number; and the buckets that one pane of them may have.
    scores: Windowed[Any] | None
    score_buckets: int | None
    columns: Columns
    join: JoinPlan | None
    max_future: Duration
    # How far one row alone may move the clock.
    leap: Duration

    @property
    def is_of_scores(self) -> bool:
        return is_of_scores(store_of(self.metrics).kind)

    @property
    def waits_for_labels(self) -> bool:
        return self.join is not None and self.join.label_id is not None

    def needs(self) -> list[list[Need]]:
        """The fields of the predictions' log, and of the labels' if they have one."""
        if self.join is None or self.join.label_id is None:
            return [[self.join.id, *self.columns.all] if self.join else self.columns.all]
        actual = self.columns.needs["actual"]
        return [[self.join.id, *(need for need in self.columns.all if need != actual)], [self.join.label_id, actual]]


class EventClock:
    """The time that the predictions have reached, in microseconds.

    It follows the newest of them, unless that is more than a leap beyond what three rows running have agreed on.
    """

    def __init__(self, leap: Duration, facts: Mapping[str, Any] | None) -> None:
        facts = facts or {"newest": NEVER, "agreed": NEVER, "last": [NEVER, NEVER]}
        self._leap = leap.seconds * SECOND
        times = facts["newest"], facts["agreed"], *facts["last"]
        self._newest, self._agreed, *self._last = (stored_time(moment, "its clock") for moment in times)

    def facts(self) -> dict[str, Any]:
        return {"newest": self._newest, "agreed": self._agreed, "last": self._last}

    def advance(self, micros: Integers) -> None:
        times = np.concatenate([self._last, micros])
        least_of_three = np.minimum(np.minimum(times[:-2], times[1:-1]), times[2:])
        self._agreed = int(least_of_three.max(initial=self._agreed))
        self._newest, self._last = int(micros.max(initial=self._newest)), times[-2:].tolist()

    @property
    def is_running(self) -> bool:
        """Until it is, nothing is dropped and nothing times out."""
        return self._agreed != NEVER

    @property
    def now(self) -> int:
        return self._newest if self._is_credible(self._newest) else self._agreed

    @property
    def latest_seconds(self) -> list[int]:
        """Its own time, and those of the last two rows, on which the next ones may yet agree."""
        return [micros // SECOND for micros in (self.now, *self._last)]

    def credible(self, second: int) -> int:
        """That time, or the clock's if it is a stray."""
        return second if self._is_credible(second * SECOND) else self._agreed // SECOND

    def _is_credible(self, micros: int) -> bool:
        return not self.is_running or micros <= self._agreed + self._leap


class Scorer:
    """Goes on from the last commit, if there was one. `reject` takes a log's name, a reason and a line."""

    def __init__(self, plan: Scoring, database: Database, reject: Callable[[str, str, bytes], None]) -> None:
        for name in () if database.is_new else ("scorer", METRICS.head):
            if fact(database.db, name) is None:
                raise damaged(f"its entry {name!r}")
        facts, store = database.get("scorer") or {}, store_of(plan.metrics)
        self.plan, self.timeline = plan, timeline_of(plan.metrics)
        self.calendar = self.timeline.calendar
        self.counts = Counter({name: stored_count(count) for name, count in facts.get("counts", {}).items()})
        self.clock = EventClock(plan.leap, facts.get("clock"))
        # Every prediction up to this time, in microseconds, has had its time-out.
        self.settled = stored_time(facts.get("settled", NEVER), "its time of the last time-out")
        share = store.bucket_budget and max(store.bucket_budget // (self.timeline.most_panes or 1), 1)
        self.metrics = Series(METRICS, plan.metrics, share, database)
        self.scores = None if plan.scores is None else Series(SCORES, plan.scores, plan.score_buckets, database)
        self.coverage = Coverage(database.db, self.calendar)
        if self.metrics.newest != NEVER and not len(self.coverage.panes(last=1)):
            raise damaged("its table of coverage, which is empty,")
        self.join = Join(plan.join, database.db, self.counts) if plan.join else None
        # The starts of the panes that have changed, by whether it is for numbers that need labels.
        self.changed_panes: dict[bool, set[int]] = {False: set(), True: set()}

        self._database, self._reject, self._columns = database, reject, plan.columns
        self._actual = plan.columns.needs.get("actual")
        self._times = time_reader(self.calendar.zone, **plan.columns.options)
        self._screen = Screen(store.kind, {*facts.get("labels", ()), *self.metrics.header.labels})
        self._packing = Packing(store.kind, plan.columns)
        names = [need.name for need in plan.columns.by]
        self._slices = None if store.max_keys is None else SliceLimit(database.db, names, store.max_keys)
        self._default_label = None
        if plan.join and plan.join.default_label is not None and self._actual:
            default = self._screen.default_label(plan.join.default_label, self._actual)
            [self._default_label] = self._packing.labels(np.array([default], object))

    @property
    def series(self) -> list[Series]:
        return [self.metrics] if self.scores is None else [self.metrics, self.scores]

    def kept_from(self, series: Series) -> int:
        """The start of the oldest pane that results show. The folder may hold earlier ones for the alerts."""
        return max(series.horizon, self.timeline.horizon(self.clock.credible(series.newest)))

    def accumulator(self) -> Windowed[Any]:
        return self.metrics.load_all(self.clock.credible(self.metrics.newest))

    def has_timed_out(self, spans: Integers) -> Mask:
        return spans[:, 1] <= self.settled // SECOND

    def is_mature(self, spans: Integers) -> Mask:
        """Whether each window has the labels for a verdict, or will get no more."""
        join = self.plan.join
        if join is None or not self.plan.waits_for_labels:
            return np.full(len(spans), True)
        tallies = self.coverage.within(spans)
        # Under the policy "last", no row counts before its time-out.
        is_covered = (tallies.coverage >= join.min_coverage) & (not join.last_label_stands)
        is_mature: Mask = is_covered | (tallies.predictions == 0) | self.has_timed_out(spans)
        return is_mature

    def add_predictions(self, events: Events) -> None:
        if self.join:
            events = events.through(partial(_identified, self.join.plan.id, "id (--id)"))
        events.through(self._timed).sift(self._accept_predictions, self._columns.name_of)

    def add_labels(self, events: Events) -> None:
        assert self.join and self.join.plan.label_id  # noqa: PT018
        events = events.through(partial(_identified, self.join.plan.label_id, "id (--id) or label_id (--label-id)"))
        events.through(self._labelled).sift(self._accept_labels, self._columns.name_of)

    def apply_time_outs(self) -> bool:
        """Once the logs have been read to their end. Returns whether none is left to apply."""
        if self.join is None or not self.clock.is_running:
            return True
        second, fraction = divmod(self.clock.now, SECOND)
        deadline = self.calendar.before(second, self.join.plan.timeout) * SECOND + fraction
        rows, has_more = self.join.expire(self.clock.now, deadline, self._default_label)
        for part in rows.alike():
            self._score(part)
        if not has_more:
            self.settled = max(self.settled, deadline)
        return not has_more

    def save(self, needed_from: int, references: Callable[[], list[Span]]) -> None:
        """Just before a commit. `keep` drops no pane that the alerts need: from that time on, or in those spans."""
        if self._slices:
            self._slices.save()
        horizon = min(series.horizon for series in self.series)
        for series in self.series:
            kept_from = min(self.kept_from(series), needed_from)
            if self.clock.is_running and kept_from > series.horizon:
                series.drop_before(kept_from, references())
            series.save(self.clock.credible(series.newest))
        self.coverage.drop_before(self.metrics.horizon)
        if self._slices and (moved := min(series.horizon for series in self.series)) > horizon:
            self._slices.drop_before(moved)
        labels = in_order(self._screen.labels)
        facts = {"counts": self.counts, "clock": self.clock.facts(), "settled": self.settled, "labels": labels}
        self._database.put("scorer", facts)

    def _timed(self, events: Events) -> Events:
        need, max_future = self._columns.needs["time"], self.plan.max_future
        times = self._times.read(column(events.columns[need], "time"))
        early = times.micros > (time.time() + max_future.seconds) * SECOND

        def reason(row: int) -> str:
            if early[row]:
                return f"{need.name}: the time is more than {max_future} in the future (--max-future)"
            if times.missing[row]:
                return f"{need.name}: there is no time; check time (--time)"
            return f"{need.name}: {times.problem(row)}"

        return events.adding(_MICROS, times.micros).without(times.missing | times.invalid | early, reason)

    def _labelled(self, events: Events) -> Events:
        assert self._actual is not None
        reason = f"{self._actual.name}: there is no label; check actual (--actual)"
        return events.without(~has_label(events.columns[self._actual], self._actual), lambda _: reason)

    def _arguments(self, events: Events) -> tuple[dict[str, Any], Categories]:
        """Those of ``update``, and the key tuples. The actual is there only if the events bring it."""
        columns = {self._actual: None, **events.columns}
        arguments = self._columns.arguments(Chunk(columns, len(events), str))
        keys = key_tuples(arguments.pop("by", {}).values(), len(events))
        return {name: values for name, values in arguments.items() if values is not None}, keys

    def _accept_predictions(self, events: Events) -> list[RowError]:
        arguments, keys = self._arguments(events)
        inputs = {name: arguments[name] for name in store_of(self.plan.metrics).kind.inputs if name in arguments}
        bad_rows, is_missing = self._screen.check(inputs, arguments.get("weight"))
        if bad_rows:
            return bad_rows
        if self.join is None:
            self._file_predictions(arguments, keys, events.columns[_MICROS], is_missing)
            return []
        rows = self._packing.packed(events.columns[_ID], keys, events.columns[_MICROS], arguments)
        if self._actual and not self.plan.waits_for_labels:
            rows = rows._replace(labels=self._packing.labels(arguments["actual"]))
        repeats, matches = self.join.add_predictions(rows)
        if len(fresh := np.delete(np.arange(len(events)), repeats)):
            own = self._arguments(events.take(fresh)) if repeats else (arguments, keys)
            self._file_predictions(*own, events.columns[_MICROS][fresh], is_missing[fresh])
        self._matched(matches)
        if self._actual and self.plan.waits_for_labels and "actual" in arguments:
            # A program may hand over a label with its prediction, even with a repeat of it.
            self._accept_labels(events.take(np.flatnonzero(has_label(arguments["actual"], self._actual))))
        return []

    def _file_predictions(
        self, arguments: dict[str, Any], keys: Categories, micros: Integers, is_missing: Mask
    ) -> None:
        arguments = {**arguments, "by": self._by(keys, micros)}
        is_labelled: Mask | int = 0
        if not self.plan.waits_for_labels:
            self.metrics.add(arguments, micros)
            is_labelled = self._has_own_label(arguments, len(micros))
            labels = int(is_labelled.sum())
            self.counts.update(labels=labels, matched=labels, unlabelled=len(micros) - labels)
        if self.scores is not None:
            self.scores.add(arguments, micros)
        self.counts["predictions"] += len(micros)
        self.clock.advance(micros)
        panes = self.coverage.add(micros // SECOND, 1, is_labelled, is_missing)
        for changed in self.changed_panes.values():
            changed.update(panes)

    def _has_own_label(self, arguments: Mapping[str, Any], rows: int) -> Mask:
        if self._actual:
            return has_label(arguments["actual"], self._actual)
        if matrix := self._columns.matrices.get("actual"):
            flags = label_column(arguments["actual"].reshape(-1), "actual", matrix[0].words)
            return ~np.asarray(flags.nulls().reshape(rows, -1).all(axis=1))
        # A value that is no prediction, such as a latency, is complete as it comes.
        return np.full(rows, not self.plan.is_of_scores)

    def _by(self, keys: Categories, micros: Integers) -> dict[str, Array] | None:
        if self._slices is None:
            return None
        return self._slices.limited(keys, self.calendar.floor(int(micros.max()) // SECOND))

    def _accept_labels(self, events: Events) -> list[RowError]:
        assert self.join is not None
        actual = events.columns[self._actual]
        if bad_rows := self._screen.check({"actual": actual}).bad_rows:
            return bad_rows
        self._matched(self.join.add_labels(events.columns[_ID].tolist(), self._packing.labels(actual)))
        return []

    def _matched(self, rows: Rows) -> None:
        if self.join and rows.ids:
            self.changed_panes[True].update(self.coverage.add(rows.seconds(), 0, 1, 0))
            for part in () if self.join.plan.last_label_stands else rows.alike():
                self._score(part)

    def _score(self, rows: Rows) -> None:
        """Each half has been checked, but the two may not go together, as an error may be too large."""
        assert self.join is not None
        keys, micros, arguments = self._packing.unpacked(rows)
        id_name = self.join.plan.id.name

        def accept(events: Events) -> list[RowError]:
            times, own = events.columns[_MICROS], Categories(keys.values, events.columns[_KEY]).among(None)
            return self.metrics.add({**events.columns, "by": self._by(own, times)}, times)

        def rejected(row: int, reason: str) -> None:
            self._reject("the join", reason, json.dumps({id_name: rows.ids[row]}).encode())

        columns = {**arguments, _MICROS: micros, _KEY: keys.codes}
        Events(columns, np.arange(len(micros)), rejected).sift(accept, self._columns.name_of)
        self.changed_panes[True].update(np.unique(self.calendar.floors(micros // SECOND)).tolist())


def _identified(id: Need, setting: str, events: Events) -> Events:
    """With each event's id as text, and without those that have none."""
    ids = key_arrays(column(events.columns[id], "id"), None, "id")
    texts = texts_at(ids, np.arange(len(events))).to_numpy(zero_copy_only=False)
    return events.adding(_ID, texts).without(texts == "", lambda _: f"{id.name}: there is no id; check {setting}")


def stored_count(count: object) -> int:
    if type(count) is not int or count < 0:
        raise damaged("a count of events")
    return count
