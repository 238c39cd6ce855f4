"""The parts of an open monitor, and the three things that they do together: a step, a review and a commit."""

import math
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import Any

from streameval.accumulators.windowed import windowed_snapshot
from streameval.inputs.arrays import Integers
from streameval.inputs.calendar import SECOND
from streameval.inputs.errors import InputError, StateError
from streameval.kernel import NEVER
from streameval.monitor.alerts import Alert, Alerts
from streameval.monitor.database import ALERTS, Database, Journal
from streameval.monitor.health import MAX_REJECTS_BYTES, Health, Rejects, counts_of
from streameval.monitor.join import waiting
from streameval.monitor.logs import Events, Feed
from streameval.monitor.outbox import Outbox
from streameval.monitor.outlook import Outlook
from streameval.monitor.plan import Plan
from streameval.monitor.program import Program, events_of, position_as_json
from streameval.monitor.result import MonitorResult
from streameval.monitor.scorer import Scorer
from streameval.storage.checkpoint import failures, restoring

# The numbers of the logs.
PREDICTIONS, LABELS = 0, 1

_REMEMBERED_ALERTS = 100
# A review that is slow, as when labels trickle into many large windows, waits this many times as long as it took.
_REVIEW_PAUSE = 4
_QUICK_REVIEW_SECONDS = 0.25
# In a backlog, the labels are read only once this many predictions wait.
_HEAD_START = 50_000
# A table or a page of the recent windows reads no more predictions than the first, into the second's buckets.
_RECENT_ROWS, _RECENT_SCORE_BUCKETS = 1 << 23, 1 << 20


class MonitorState:
    """Whoever changes it is inside `writing`, so a commit falls between steps. Others look only inside `reading`."""

    def __init__(self, plan: Plan, on_alert: Callable[[Alert], object]) -> None:
        self.plan = plan
        self._on_alert = on_alert
        self.is_open = True
        self.is_running = False
        # The last step has left something for the next.
        self.is_busy = False
        # A reader may take the second while a step waits for its files.
        self._writer, self._lock = threading.RLock(), threading.RLock()
        self._stepped = self._next_review = monotonic()
        # Those that have been found but not yet committed, and those that have been committed but not yet announced.
        self._new_alerts: list[Alert] = []
        self._committed_alerts = deque[Alert]()
        self._has_read = False
        # By whether the windows need labels: how far their logs had been read at the last end or review.
        self._reviewed_until = {False: -math.inf, True: -math.inf}
        with ExitStack() as resources, failures(plan.folder):
            self._database = Database(plan.folder, plan.fixed_settings)
            resources.callback(self._database.close)
            with restoring("what it holds of the last run"):
                self._restore(resources)
            self.commit()
            self._resources = resources.pop_all()

    def _restore(self, resources: ExitStack) -> None:
        plan, database, folder = self.plan, self._database, self.plan.folder
        rejects = Journal(plan.rejects, database.get("rejects"), MAX_REJECTS_BYTES) if plan.rejects else None
        self._rejects = Rejects(rejects)
        self._history = Journal(folder / ALERTS, database.get("alerts")) if folder else None
        self.recent_alerts = deque[Alert](map(dict, database.get("recent alerts") or ()), _REMEMBERED_ALERTS)
        self.scorer = Scorer(plan.scoring, database, self._rejects.add)
        if not plan.may_drop_history:
            self._require_history_kept()
        # Those that go with the rows in memory. `positions` has those of the last commit.
        self._new_positions: list[Any] = [*(database.get("positions") or [None, None])]
        self._program = Program(self.scorer)
        self.health = Health(self.scorer, len(plan.logs), database.get("health"))
        self._feeds: dict[int, Feed] = {}
        for log, (sources, needs) in enumerate(zip(plan.logs, plan.scoring.needs(), strict=True)):
            if sources is not None:
                feed = Feed(log, sources, needs, plan.feeding, database, self._reject, self.health.add_fault)
                resources.callback(feed.close)
                self._feeds[log], self.health.names[log] = feed, feed.name
        self._logs: list[Feed | Program] = [self._feeds.get(log, self._program) for log in range(len(plan.logs))]
        self.alerts = Alerts(plan.judging, self.scorer, self.health, database)
        self.outbox = Outbox(plan.receivers, database.db)
        resources.callback(self.outbox.close)

    def _require_history_kept(self) -> None:
        scorer = self.scorer
        keep, old_keep, now = scorer.timeline.keep, scorer.metrics.stored_keep, scorer.clock.now // SECOND
        if keep is None or keep == old_keep or not scorer.clock.is_running:
            return
        kept_from = scorer.calendar.floor(scorer.calendar.before(now, old_keep)) if old_keep else NEVER
        if len(lost := scorer.coverage.panes(kept_from, scorer.timeline.horizon(now))):
            raise StateError(
                f"keep (--keep), {keep}, would delete {len(lost):,} panes from {self.plan.folder}, which go back to "
                f"{scorer.calendar.local(int(lost[0])).isoformat()}; if you mean it, add drop_history (--drop-history)"
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """After an error, what is in memory may be ahead of the last commit, and must never be committed."""
        with self._writer:
            self.require_open()
            try:
                with failures(self.plan.folder):
                    yield
            except BaseException:
                self.close()
                raise

    def begin_run(self, once: bool) -> None:
        for log in self._logs:
            log.stop_at_present_end(once)
        with self._lock:
            self.alerts.failure = None
            self._new_alerts += self.alerts.introduce()

    def step(self) -> bool:
        """Reads a batch of each log. Returns whether nothing is left to do.

        What a step does depends only on the logs and on the state before it.
        So a run that is killed and restarted takes the same steps as an unbroken one.
        """
        for log, feed in self._feeds.items():
            if not (log == LABELS and self._are_predictions_behind):
                self._take(log, feed.read())
        self._stepped = monotonic()
        return self._settle()

    def add(self, log: int, batch: object, position: object) -> None:
        """Rows from the program, which are committed at once."""
        if log >= len(self._logs):
            raise InputError("to add labels, say how they join with id, and which of their fields is the actual")
        if log in self._feeds:
            raise InputError(f"this monitor reads those rows from {self._feeds[log].name}, so they cannot be added")
        stored, scoring = position_as_json(position), self.plan.scoring
        may_bring_labels = log == PREDICTIONS and scoring.waits_for_labels
        optional = [scoring.columns.needs["actual"]] if may_bring_labels else []
        with self._writer:
            # A batch that is refused as a whole must leave the monitor open.
            events = list(events_of(batch, scoring.needs()[log], optional, self.plan.feeding.reading, self._reject))
            with self.writing():
                self._commit_batch(log, events, stored)
            is_active = bool(events or self._committed_alerts)
            self.announce()
            if is_active:
                # The time of a commit and of the callback is no pause of the program's.
                self._program.note_activity()

    def _commit_batch(self, log: int, events: list[Events], position: Any) -> None:
        with self._lock:
            self._new_alerts += self.alerts.introduce()
            self._take(log, events)
            if events:
                self._program.note_rows()
            if position is not None and position != self._new_positions[log]:
                self._new_positions[log], self._has_read = position, True
            self.review(is_caught_up=self._settle())
            if self.has_changed:
                self.commit()

    def review(self, is_caught_up: bool, is_last: bool = False) -> None:
        """A window that a backlog has half filled would raise false alarms. So logs that are behind must have got
        through all that they held at some moment since the last review.
        """
        if (began := monotonic()) < self._next_review and not is_last:
            return
        with self._lock:
            self.alerts.queue_changed_windows()
            for needs_labels in False, True:
                read_until = min(log.read_until for log in self._logs_for(needs_labels))
                is_read = is_caught_up if needs_labels else self._logs[PREDICTIONS].at_end
                if is_read or read_until > self._reviewed_until[needs_labels]:
                    self._reviewed_until[needs_labels] = read_until
                    self._new_alerts += self.alerts.review(needs_labels, int(max(read_until, NEVER)))
        if (spent := monotonic() - began) > _QUICK_REVIEW_SECONDS:
            self._next_review = monotonic() + _REVIEW_PAUSE * spent

    @property
    def has_changed(self) -> bool:
        """Since the last commit."""
        return self._has_read or bool(self._new_alerts) or self._database.has_changed

    def commit(self) -> None:
        with self._lock:
            database, alerts, self._new_alerts, self._has_read = self._database, self._new_alerts, [], False
            for alert in alerts:
                if self._history:
                    self._history.add(alert)
            if alerts:
                self.recent_alerts.extend(alerts)
                database.put("recent alerts", list(self.recent_alerts))
            self.outbox.add(alerts)
            for name, journal in (("alerts", self._history), ("rejects", self._rejects.journal)):
                database.put(name, journal and journal.flush())
            for feed in self._feeds.values():
                feed.record_progress()
            database.put("positions", self._new_positions)
            database.put("health", self.health.facts())
            self.alerts.save()
            database.commit()
            self.positions = list(self._new_positions)
            self._committed_alerts += alerts
            self.outbox.exchange()

    def announce(self) -> None:
        """Only after their commit, so that a restart cannot announce an alert again, and in order whatever the thread.

        If the callback raises, the monitor stays open, and the other alerts wait for the next call.
        """
        with self._writer:
            while self._committed_alerts:
                self._on_alert(self._committed_alerts.popleft())

    def end_run(self) -> None:
        """After its last commit."""
        self._program.stop_at_present_end(False)
        self.outbox.finish(self._lock)
        with self._lock:
            self.alerts.end_run()
            self.health.end_run()
            self._database.commit()

    def close(self) -> None:
        with self._lock:
            self.is_open = False
            self._resources.close()

    @property
    def have_logs_ended(self) -> bool:
        return len(self._feeds) == len(self._logs) and all(feed.ended for feed in self._feeds.values())

    @property
    def seconds_since_step(self) -> float:
        return monotonic() - self._stepped

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._lock, failures(self.plan.folder):
            self.require_open()
            yield

    def require_open(self) -> None:
        if not self.is_open:
            raise StateError("the monitor is closed; a new one on the same folder goes on from the last commit")

    def result(self) -> MonitorResult:
        """Of every kept row."""
        with self.reading():
            outlook = self.plan.judging.outlook(self.scorer, self._kept_spans())
            outlook.metrics = windowed_snapshot(self.scorer.accumulator(), self.plan.judging.confidence, outlook.spans)
            return self._result(outlook)

    def recent(self, count: int) -> MonitorResult:
        """As if no rows lay outside the last `count` windows, or fewer if they are large. The counts are of all."""
        with self.reading():
            spans = self._kept_spans(last_panes=count * self.scorer.calendar.most_windows_of_a_pane)[-count:]
            rows = self.scorer.coverage.within(spans).predictions[::-1].cumsum()
            spans = spans[-max(int(rows.searchsorted(_RECENT_ROWS)), 2) :]
            return self._result(self.plan.judging.outlook(self.scorer, spans, _RECENT_SCORE_BUCKETS))

    def _kept_spans(self, last_panes: int = -1) -> Integers:
        scorer = self.scorer
        return scorer.timeline.spans(scorer.coverage.panes(last=last_panes), scorer.kept_from(scorer.metrics))

    def _result(self, outlook: Outlook) -> MonitorResult:
        scorer, spans, keep = self.scorer, outlook.spans, self.scorer.timeline.keep
        return MonitorResult(
            outlook.metrics,
            keep and str(keep),
            self.alerts.schedule.labelling(spans),
            counts_of(scorer.counts),
            None if scorer.plan.is_of_scores else outlook.scores,
            outlook.drift,
            scorer.kept_from(scorer.series[-1]),
        )

    @property
    def _are_predictions_behind(self) -> bool:
        """A label costs half as much if its prediction is there, so in a backlog the predictions get a head start."""
        feed = self._feeds.get(PREDICTIONS)
        return feed is not None and not feed.at_end and waiting(self.scorer.counts) < _HEAD_START

    def _logs_for(self, needs_labels: bool) -> list[Feed | Program]:
        return self._logs if needs_labels else [self._logs[PREDICTIONS]]

    def _reject(self, log: str, reason: str, line: bytes | None) -> None:
        """A whole file is one rejected line, which no share would show."""
        self._rejects.add(log, reason, line)
        if line is None:
            self.health.add_fault("unread", f"{log}: {reason}")

    def _take(self, log: int, batches: Iterable[Events]) -> None:
        counts = self.scorer.counts
        before = counts.copy()
        for events in batches:
            with self._lock:
                (self.scorer.add_labels if log == LABELS else self.scorer.add_predictions)(events)
        with self._lock:
            self._database.size_cache()
            counts["rejected"] += self._rejects.take_count()
            gained = Counter({name: counts[name] - before[name] for name in counts})
            self.health.add_lines(log, gained, self._rejects.latest)
            self._has_read |= counts != before or (log in self._feeds and self._feeds[log].has_read)

    def _settle(self) -> bool:
        """What follows the reading in a step. Returns whether nothing is left to do."""
        with self._lock:
            for needs_labels in False, True:
                logs = self._logs_for(needs_labels)
                if all(log.at_end for log in logs):
                    self._reviewed_until[needs_labels] = min(log.read_until for log in logs)
            are_at_end = all(log.at_end for log in self._logs)
            is_caught_up = are_at_end and self.scorer.apply_time_outs()
            self.is_busy = are_at_end != is_caught_up or not all(feed.at_end for feed in self._feeds.values())
            self.scorer.counts["rejected"] += self._rejects.take_count()
            self._new_alerts += self.alerts.check_health(is_caught_up)
            self.outbox.exchange()
            return is_caught_up
