"""The parts of an open monitor, and the two things that they do together: a step, and a commit."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from streameval.accumulators.windowed import windowed_snapshot
from streameval.inputs.arrays import Integers
from streameval.inputs.errors import StateError
from streameval.monitor.alerts import Alert, Alerts, Judging
from streameval.monitor.database import Database
from streameval.monitor.health import Health, Tally
from streameval.monitor.joining import Join, JoiningScorer
from streameval.monitor.journal import Journal
from streameval.monitor.logs import Feed, FeedOptions
from streameval.monitor.outbox import Outbox, Receiver
from streameval.monitor.outlook import Outlook
from streameval.monitor.rejects import MAX_FILE_BYTES, Rejects
from streameval.monitor.result import MonitorResult, counts_of
from streameval.monitor.scoring import Scorer, Scoring
from streameval.storage.checkpoint import failures, restoring

_REMEMBERED_ALERTS = 100


class Setup(NamedTuple):
    """A monitor's settings, once they have been checked."""

    # Those of the predictions, and those of the labels if they have their own.
    logs: list[list[str]]
    feeding: FeedOptions
    scoring: Scoring
    join: Join | None
    judging: Judging
    receivers: list[Receiver]
    folder: Path | None
    rejects: Path | None
    fixed_settings: dict[str, Any]


class MonitorState:
    """One thread steps and commits. Any other looks only inside `reading`."""

    def __init__(self, setup: Setup) -> None:
        self.folder = setup.folder
        self.is_open = True
        self.is_running = False
        self._judging = setup.judging
        self._lock = threading.RLock()
        self._stepped = monotonic()
        # Those that have been found but not yet committed.
        self._health_alerts: list[Alert] = []
        with ExitStack() as resources:
            self._database = Database(setup.folder)
            resources.callback(self._database.close)
            with restoring("what it holds of the last run"):
                self._restore(setup, resources)
            self._commit([])
            self._resources = resources.pop_all()

    def _restore(self, setup: Setup, resources: ExitStack) -> None:
        database, folder = self._database, setup.folder
        database.require_settings(setup.fixed_settings)
        self._rejects = Rejects(
            Journal(setup.rejects, database.get("rejects"), MAX_FILE_BYTES) if setup.rejects else None
        )
        self._history = Journal(folder / "alerts.jsonl", database.get("alerts")) if folder else None
        self.recent_alerts = deque[Alert](map(dict, database.get("recent alerts") or ()), _REMEMBERED_ALERTS)
        if setup.join is None:
            self.scorer = Scorer(setup.scoring, database)
        else:
            self.scorer = JoiningScorer(setup.scoring, database, setup.join, self._rejects.add)
        self._rejects.counts = self.scorer.counts
        self._logs: list[Feed] = []
        for number, (sources, needs) in enumerate(zip(setup.logs, self.scorer.needs(), strict=True)):
            self._logs.append(Feed(number, sources, needs, setup.feeding, database, self._rejects.add, lambda *_: None))
            resources.callback(self._logs[-1].close)
        self.health = Health(len(self._logs), database.get("health"))
        self.alerts = Alerts(setup.judging, self.scorer, database)
        self.outbox = Outbox(setup.receivers, database.db)
        self.has_receivers = bool(setup.receivers)
        resources.callback(self.outbox.close)

    def begin(self, once: bool) -> list[Alert]:
        """Returns what newly added rules have to say."""
        for log in self._logs:
            log.stop_at_present_end(once)
        with self._lock:
            return self._commit(alerts) if (alerts := self.alerts.introduce()) else []

    def step(self) -> tuple[bool, bool]:
        """Whether there is something new to commit, and whether nothing is left to do.

        What a step does depends only on the logs and on the state before it, and commits fall between steps.
        So a run that is killed and restarted takes the same steps as an unbroken one.
        """
        for number, log in enumerate(self._logs):
            self._read(number, log)
        self._stepped = monotonic()
        with self._lock:
            self._health_alerts += self.alerts.check_health(self.health)
            has_delivered = self.outbox.exchange()
            has_changed = any(log.has_read for log in self._logs) or bool(self._health_alerts) or has_delivered
            are_at_end = all(log.at_end for log in self._logs)
            return has_changed, are_at_end and self.scorer.catch_up([log.name for log in self._logs])

    def checkpoint(self, review: bool) -> list[Alert]:
        """Returns the alerts, which have been committed."""
        with self._lock:
            self.alerts.watch(*self.scorer.record_progress())
            alerts, self._health_alerts = self._health_alerts, []
            return self._commit(alerts + (self.alerts.review() if review else []))

    def finish(self) -> None:
        """After the last checkpoint of a run."""
        if self.has_receivers:
            self.outbox.finish(self._lock)
            with self._lock:
                self._database.commit()

    def close(self) -> None:
        with self._lock:
            self.is_open = False
            self._resources.close()

    @property
    def have_logs_ended(self) -> bool:
        return all(log.ended for log in self._logs)

    @property
    def seconds_since_step(self) -> float:
        return monotonic() - self._stepped

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._lock, failures(self.folder):
            self.require_open()
            yield

    def require_open(self) -> None:
        if not self.is_open:
            raise StateError("the monitor is closed; a new one on the same folder goes on from the last commit")

    def outlook(self, spans: Integers) -> Outlook:
        return self._judging.outlook(self.scorer, spans).detached()

    def result(self) -> MonitorResult:
        """Of every kept row."""
        scorer = self.scorer
        spans = scorer.metrics.spans(scorer.panes())
        whole = windowed_snapshot(scorer.metrics.accumulator, self._judging.confidence, spans)
        return self._result(self._judging.outlook(scorer, spans).having(whole).detached())

    def recent(self, count: int) -> MonitorResult:
        """As if no rows lay outside the last `count` windows. The counts are of all events."""
        with self.reading():
            return self._result(self.outlook(self.scorer.metrics.spans(self.scorer.panes())[-count:]))

    def _result(self, outlook: Outlook) -> MonitorResult:
        scorer, keep = self.scorer, self.scorer.metrics.timeline.keep
        progress, counts = scorer.progress(outlook.spans), counts_of(scorer.counts)
        return MonitorResult(outlook.metrics, keep and str(keep), progress, counts, outlook)

    def _read(self, number: int, log: Feed) -> None:
        counts, accepted = self.scorer.counts, 0
        rejected_at_first = counts["rejected"]
        for events in log.read():
            with self._lock:
                rejected_before = counts["rejected"]
                self.scorer.add(number, events)
                accepted += max(len(events) - (counts["rejected"] - rejected_before), 0)
        rejected = counts["rejected"] - rejected_at_first
        self.health.add(number, Tally(accepted + rejected, rejected), self._rejects.latest)

    def _commit(self, alerts: list[Alert]) -> list[Alert]:
        database = self._database
        if self._history is not None:
            for alert in alerts:
                self._history.add(alert)
        if alerts:
            self.recent_alerts.extend(alerts)
            database.put("recent alerts", list(self.recent_alerts))
        self.outbox.add(alerts)
        for name, journal in (("alerts", self._history), ("rejects", self._rejects.journal)):
            database.put(name, journal and journal.flush())
        for log in self._logs:
            log.record_progress()
        database.put("health", self.health.facts())
        self.alerts.watch(*self.scorer.record_progress())
        database.commit()
        return alerts
