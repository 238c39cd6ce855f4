"""The loop: read a batch of each log, score it, and now and then review the alerts and commit."""

import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, Literal, Self

from streameval.checkpoint import failures
from streameval.core import settings
from streameval.core.errors import InputError, StateError, quoted
from streameval.core.files import PathLike
from streameval.grouping.windowed import Windowed
from streameval.jobs.columns import Columns, Prediction
from streameval.monitor import plan
from streameval.monitor.alerts import Alerts
from streameval.monitor.events import Parser
from streameval.monitor.follow import FileLog
from streameval.monitor.joining import JoiningScorer
from streameval.monitor.journal import Journal
from streameval.monitor.logs import Log, PipeLog
from streameval.monitor.rejects import MAX_FILE_BYTES, Rejects
from streameval.monitor.result import Counts, MonitorResult, MonitorWindow, windows_of
from streameval.monitor.scoring import Scorer
from streameval.monitor.store import Store

if TYPE_CHECKING:
    from prometheus_client.registry import Collector

_POLL_SECONDS = 0.1
_COMMIT_SECONDS = 1.0
# A window that a backlog has half filled would raise false alarms, but a monitor that is always behind must speak.
_MAX_UNREVIEWED_SECONDS = 60.0


def _print_alert(alert: dict[str, Any]) -> None:
    print(json.dumps(alert), file=sys.stdout, flush=True)


class Monitor:
    """Scores a JSON Lines log as it grows. `run` may be on one thread, and the other methods on any.

    Args:
        log: A path, or "-" for standard input.
        accumulator: A `Windowed` accumulator without rows, which gives the settings.
        prediction, actual, time, weight, by, time_unit, time_format: The fields, as for `accumulate`.
        labels, id: A second log that holds `actual`, and the field on which it joins the first.
        label_timeout: How long, in event time, a prediction waits for its label and a repeat is recognised; 7d.
        default_label: The label of a prediction that times out.
        label_policy: "last" holds each row until its time-out, so that the last label stands.
        state_dir: A folder in which all progress is committed, and from which a restart goes on.
        alerts, min_rows, on_alert: Rules such as "auc < 0.7", the rows that a window or slice needs for a
            verdict, and what is called with each alert. By default it is printed as a line of JSON.
        rejects: The file for bad lines; by default rejects.jsonl in `state_dir`.
        max_future: A time further ahead of the clock makes a bad line. By default a tenth of `keep` or of the
            time-out, whichever is shorter, within one minute and one day.
        confidence: The level of the intervals.
    """

    def __init__(
        self,
        log: PathLike,
        accumulator: Windowed[Any],
        *,
        prediction: Prediction,
        actual: str,
        time: str,
        weight: str | None = None,
        by: str | Sequence[str] | None = None,
        time_unit: str | None = None,
        time_format: str | None = None,
        labels: PathLike | None = None,
        id: str | None = None,
        label_timeout: str | None = None,
        default_label: object = None,
        label_policy: Literal["first", "last"] = "first",
        state_dir: PathLike | None = None,
        alerts: Iterable[str] = (),
        min_rows: int = 1,
        on_alert: Callable[[dict[str, Any]], object] = _print_alert,
        rejects: PathLike | None = None,
        max_future: str | None = None,
        confidence: float = 0.95,
    ) -> None:
        if not isinstance(accumulator, Windowed) or accumulator._rows_seen():
            raise InputError(
                f"a monitor takes its settings from a Windowed accumulator without rows, not {quoted(accumulator)}"
            )
        columns = Columns.of(accumulator, prediction, actual, weight, by, time, time_unit, time_format)
        join = plan.join(accumulator, columns, labels, id, label_timeout, default_label, label_policy)
        rules, future = plan.rules(accumulator, alerts), plan.max_future(accumulator, join, max_future)
        min_rows, self._confidence = settings.whole(min_rows, "min_rows", 0), settings.confidence_level(confidence)
        paths, folder = plan.log_paths(log, labels, rejects), None if state_dir is None else Path(state_dir)
        rejects = rejects or (folder and folder / "rejects.jsonl")

        self._on_alert, self._lock, self._stopping = on_alert, threading.RLock(), False
        self._resources, self._is_open, self._stepped = ExitStack(), True, monotonic()
        self._folder = folder
        with self._guarded():
            self._store = store = Store(folder)
            self._resources.callback(store.close)
            store.require_settings(plan.fixed_settings(accumulator, columns, join))
            self._rejects = Rejects(Journal(Path(rejects), store.get("rejects"), MAX_FILE_BYTES) if rejects else None)
            self._history = Journal(folder / "alerts.jsonl", store.get("alerts")) if folder else None
            state = store.accumulator() or accumulator.empty(), columns, future, store.get("scorer") or {}
            self._scorer = JoiningScorer(*state, join, store.db, self._rejects.add) if join else Scorer(*state)
            self._rejects.counts = self._scorer.counts
            self._logs = [self._open(path, store.get(f"log {at}")) for at, path in enumerate(paths)]
            needs = zip(self._logs, self._scorer.needs(), strict=True)
            self._parsers = [Parser(source.name, fields, self._rejects.add) for source, fields in needs]
            self._alerts = Alerts(rules, min_rows, self._confidence, store.db)
            self._alerts.watch(self._scorer.panes())
            self._commit([])

    def run(self, *, once: bool = False) -> None:
        """Follow the logs until `stop` is called, or with `once` to their present end. Commits before it returns.

        An error, such as a full disk, closes the monitor and leaves the last commit as it was.
        """
        with self._guarded():
            for log in self._logs:
                log.stop_at_present_end(once)
            due = reviewed = monotonic()
            is_done, is_unsaved = False, True
            while not is_done:
                next_poll = monotonic() + _POLL_SECONDS
                has_read, is_caught_up = self._step()
                is_unsaved |= has_read or not is_caught_up
                has_ended = once or all(log.ended for log in self._logs)
                is_done = self._stopping or (is_caught_up and has_ended)
                if is_done or (is_unsaved and monotonic() >= due):
                    began = monotonic()
                    if review := is_caught_up or began > reviewed + _MAX_UNREVIEWED_SECONDS:
                        reviewed = began
                    self._checkpoint(review)
                    # However much a checkpoint has to do, it gets at most a third of the time.
                    due, is_unsaved = monotonic() + max(_COMMIT_SECONDS, 2 * (monotonic() - began)), not review
                if is_caught_up and not is_done:
                    # A pipe has done its waiting in `read`, and any more would block its writer.
                    sleep(max(0, next_poll - monotonic()))
            self._stopping = False

    def stop(self) -> None:
        """Make `run` commit and return. Safe in a signal handler."""
        self._stopping = True

    def compute(self) -> MonitorResult:
        """Every kept window with its label coverage, and the counts of events."""
        with self._reading():
            accumulator = self._scorer.accumulator
            overall, notes = accumulator._overall(self._confidence)
            return MonitorResult(overall, self._recent(None), accumulator._expired, notes, self._counts())

    def accumulator(self) -> Windowed[Any]:
        """A copy of the state so far, to save, or to merge with other replicas'."""
        with self._reading():
            return self._scorer.accumulator.copy()

    def collector(self, *, max_slices: int = 100) -> "Collector":
        """For a prometheus_client registry. Only the largest `max_slices` slices of a window get series."""
        from streameval.monitor.prometheus import MonitorCollector

        return MonitorCollector(self, settings.whole(max_slices, "max_slices", 0))

    def close(self) -> None:
        """Release the folder and the logs, once `run` has returned."""
        with self._lock:
            self._is_open = False
            self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _open(self, path: str, position: dict[str, Any] | None) -> Log:
        is_pipe = path == "-" or Path(path).is_fifo() or Path(path).is_char_device()
        log = PipeLog(path) if is_pipe else FileLog(Path(path), position)
        self._resources.callback(log.close)
        return log

    def _step(self) -> tuple[bool, bool]:
        """Whether anything was read, and whether nothing is left to do.

        What a step does depends only on the logs and on the state before it, and commits fall between steps.
        So a run that is killed and restarted takes the same steps as an unbroken one.
        """
        has_read = False
        for at, (log, parser) in enumerate(zip(self._logs, self._parsers, strict=True)):
            lines = log.read()
            has_read |= bool(lines.text)
            for events in filter(len, parser.parse(lines)):
                with self._lock:
                    self._scorer.add(at, events)
        self._stepped = monotonic()
        with self._lock:
            return has_read, all(log.at_end for log in self._logs) and self._scorer.catch_up()

    def _checkpoint(self, review: bool) -> None:
        with self._lock:
            self._alerts.watch(start for start, _ in self._scorer.changed)
            alerts = self._alerts.review(self._scorer) if review else []
            self._commit(alerts)
        # Only after the commit, so that a restart cannot send one again.
        for alert in alerts:
            self._on_alert(alert)

    def _commit(self, alerts: list[dict[str, Any]]) -> None:
        store, scorer = self._store, self._scorer
        if self._history:
            for alert in alerts:
                self._history.add(alert)
        for name, journal in (("alerts", self._history), ("rejects", self._rejects.journal)):
            store.put(name, journal and journal.flush())
        for at, log in enumerate(self._logs):
            store.put(f"log {at}", log.position())
        store.put("scorer", scorer.facts())
        store.put_panes(scorer.accumulator, scorer.changed)
        store.commit()
        scorer.changed.clear()

    def _recent(self, count: int | None) -> tuple[MonitorWindow, ...]:
        spans = self._scorer.accumulator._spans(self._scorer.panes())
        return windows_of(self._scorer, spans if count is None else spans[-count:], self._confidence)

    def _counts(self) -> Counts:
        return Counts._of(self._scorer.counts)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._lock, failures(self._folder):
            self._require_open()
            yield

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """After an error, what is in memory may be ahead of the last commit, and must never be committed."""
        self._require_open()
        try:
            with failures(self._folder):
                yield
        except BaseException:
            self.close()
            raise

    def _require_open(self) -> None:
        if not self._is_open:
            raise StateError("the monitor is closed; a new one on the same folder goes on from the last commit")
