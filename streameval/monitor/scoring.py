"""Checks events and files them in the accumulators. Here each event brings its own label, if it has one."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streameval.accumulators.windowed import Windowed
from streameval.inputs.arrays import Integers, Mask, column
from streameval.inputs.calendar import SECOND, Duration
from streameval.inputs.errors import RowError
from streameval.inputs.labels import label_column
from streameval.inputs.times import time_reader
from streameval.jobs.columns import Columns
from streameval.kernel import NEVER
from streameval.monitor.coverage import Coverage
from streameval.monitor.database import Database
from streameval.monitor.logs import Events
from streameval.monitor.scores import is_of_scores, scores_beside
from streameval.monitor.screen import has_label
from streameval.monitor.series import FOREVER, Series
from streameval.results.arithmetic import ratio
from streameval.sources.chunks import Chunk, Need
from streameval.storage.checkpoint import METRICS, SCORES, damaged, is_time

MICROS = "micros"


class Scoring(NamedTuple):
    """What is to be scored. The accumulator gives only its settings."""

    accumulator: Windowed[Any]
    columns: Columns
    max_future: Duration


class Progress(NamedTuple):
    """How far a window's labels have come. `MonitorWindow` explains the fields."""

    predictions: int
    coverage: float
    provisional: bool


def series_of(accumulator: Windowed[Any], database: Database | None = None) -> tuple[Series, Series | None]:
    """That of the metrics, and that of the scores if there is one. In a monitor of scores alone, they are the same."""
    metrics = Series(accumulator, database.accumulator(METRICS) if database else None)
    if (scores := scores_beside(accumulator)) is not None:
        return metrics, Series(scores, database.accumulator(SCORES) if database else None)
    return metrics, metrics if is_of_scores(accumulator) else None


class Scorer:
    def __init__(self, plan: Scoring, database: Database) -> None:
        """Goes on from the store's last commit, if there was one."""
        facts = database.get("scorer") or {}
        self.metrics, self.scores = series_of(plan.accumulator, database)
        self.calendar = self.metrics.timeline.calendar
        self.columns = plan.columns
        self.counts = Counter({name: stored_count(count) for name, count in facts.get("counts", {}).items()})
        self.coverage = Coverage(database.db, self.calendar)
        # The newest prediction's time, in microseconds.
        self.clock = stored_time(facts, "clock")
        self._database = database
        self._max_future = plan.max_future
        self._times = time_reader(self.calendar.zone, **self.columns.options)
        if database.stored_schema == 1 and not database.get("settings")["id"]:
            self._count_coverage_of_cells()

    def facts(self) -> dict[str, Any]:
        return {"counts": self.counts, "clock": self.clock}

    def needs(self) -> list[list[Need]]:
        """The fields of each log."""
        return [self.columns.all]

    def add(self, log: int, events: Events) -> None:
        self.timed(events).sift(self._add_rows, self.columns.name_of)

    def catch_up(self, names: Sequence[str]) -> bool:
        """The logs of these names have been read to their end. Returns whether there is no more to do about that."""
        return True

    @property
    def final_until(self) -> int:
        """The windows that end after this second are provisional."""
        return FOREVER

    def record_progress(self) -> tuple[list[int], list[int]]:
        """Puts what has changed in the store. Returns the panes that changed, of the metrics and of the scores."""
        cells, metric_panes = self.metrics.changes.take()
        self._database.put_panes(METRICS, self.metrics.accumulator, cells)
        score_panes = metric_panes
        if self.scores not in (None, self.metrics):
            cells, score_panes = self.scores.changes.take()
            self._database.put_panes(SCORES, self.scores.accumulator, cells)
        self._database.put("scorer", self.facts())
        self.coverage.forget_before(self.metrics.store.horizon)
        return metric_panes.tolist(), score_panes.tolist()

    def panes(self) -> Iterable[int]:
        """The starts of the panes that have had a prediction."""
        return self.coverage.panes()

    def progress(self, spans: Integers) -> list[Progress]:
        predictions, labelled = self.coverage.within(spans)
        provisional = spans[:, 1] > self.final_until
        return list(map(Progress, predictions.tolist(), ratio(labelled, predictions).tolist(), provisional.tolist()))

    def arguments(self, columns: Mapping[Any, Any], rows: int) -> dict[str, Any]:
        """The arguments of ``update``, from the fields of some events."""
        return self.columns.arguments(Chunk(columns, rows, str))

    def count_predictions(self, micros: Integers, *, labelled: int | Mask) -> None:
        self.counts["predictions"] += len(micros)
        self.coverage.add(micros, predictions=1, labelled=labelled)
        self.clock = int(micros.max(initial=self.clock))

    def timed(self, events: Events) -> Events:
        """A time far in the future would expire every real row, so it makes a bad line as a missing one does."""
        need = self.columns.needs["time"]
        times = self._times.read(column(events.columns[need], "time"))
        early = times.micros > (time.time() + self._max_future.seconds) * SECOND

        def reason(row: int) -> str:
            if early[row]:
                return f"{need.name}: the time is more than {self._max_future} in the future (--max-future)"
            if times.missing[row]:
                return f"{need.name}: there is no time; check time (--time)"
            return f"{need.name}: {times.problem(row)}"

        return events.adding(MICROS, times.micros).without(times.missing | times.invalid | early, reason)

    def _add_rows(self, events: Events) -> list[RowError]:
        """The scores take any row that the metrics have taken."""
        arguments, micros = self.arguments(events.columns, len(events)), events.columns[MICROS]
        if bad_rows := self.metrics.add(arguments, micros):
            return bad_rows
        if self.scores not in (None, self.metrics):
            self.scores.add(arguments, micros)
        if actual := self.columns.needs.get("actual"):
            is_labelled = has_label(arguments["actual"], actual)
        elif "actual" in self.columns.matrices:
            flags = label_column(arguments["actual"].reshape(-1), "actual", self.columns.matrices["actual"][0].words)
            is_labelled = ~np.asarray(flags.nulls().reshape(arguments["actual"].shape).all(axis=1))
        else:
            # A value that is no prediction, such as a latency, is complete as it comes.
            is_labelled = np.full(len(events), self.scores is None)
        self.count_predictions(micros, labelled=is_labelled)
        labels = int(is_labelled.sum())
        self.counts.update(labels=labels, matched=labels, unlabelled=len(events) - labels)
        return []

    def _count_coverage_of_cells(self) -> None:
        """With one log, schema 1 kept no coverage. Its skipped rows are taken to have lacked their label."""
        panes, _, used, skipped = self.metrics.store.addresses()
        has_rows = used + skipped > 0
        self.coverage.add_totals(panes[has_rows], (used + skipped)[has_rows], used[has_rows])


def stored_time(facts: Mapping[str, Any], name: str) -> int:
    if not is_time(moment := facts.get(name, NEVER)):
        raise damaged(f"its time {name!r}")
    return int(moment)


def stored_count(count: object) -> int:
    if type(count) is not int or count < 0:
        raise damaged("a count of events")
    return count
