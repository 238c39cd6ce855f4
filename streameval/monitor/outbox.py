"""Delivers alerts to each receiver, in order and at least once.

An alert enters the table `outbox` in the commit that records it, with a row for each receiver. A row leaves once its
receiver has taken it. One that is refused for good stays, with its `refusal`, and is not sent again.
"""

import json
import logging
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import count
from queue import SimpleQueue
from typing import Any, NamedTuple
from uuid import uuid4

from streameval.monitor.chat import chat_line, shortened
from streameval.monitor.receivers import Receiver

logger = logging.getLogger("streameval")

# The pause after a failure starts at the first of these, and doubles up to the second.
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 300.0
_LONGEST_RETRY_AFTER_SECONDS = 3600.0
# With those pauses, an alert is stuck after about four minutes.
_STUCK_AFTER_TRIES = 10
# The end of a run waits this long for alerts that are still on their way,
_LAST_WAIT_SECONDS = 5.0
# and longer by as many messages at the slowest receiver's pace as it takes to get past a stuck alert.
_LAST_MESSAGES = 5
_ALERTS_IN_MEMORY = 100
_KEPT_REFUSALS = 100


class _Row(NamedTuple):
    number: int
    body: str


class _Outcome(NamedTuple):
    number: int
    refusal: str | None


class Outbox:
    """Only the monitor's loop uses the database. Each receiver has a thread, so that none holds up another."""

    def __init__(self, receivers: Sequence[Receiver], db: sqlite3.Connection) -> None:
        self._db = db
        self._senders: list[_Sender] = []
        if not receivers:
            return
        waiting = self._waiting()
        self._senders = [_Sender(receiver, has_backlog=receiver.name in waiting) for receiver in receivers]
        for name in sorted(waiting.keys() - {receiver.name for receiver in receivers}):
            logger.warning(f"{waiting[name]:,} alerts wait for the receiver {name!r}, which this run does not have")

    def add(self, alerts: Iterable[Mapping[str, Any]]) -> None:
        """Just before a commit."""
        if not self._senders:
            return
        bodies = (json.dumps({"id": uuid4().hex, "text": chat_line(alert), **shortened(alert)}) for alert in alerts)
        rows = ((body, sender.receiver.name) for body in bodies for sender in self._senders)
        self._db.executemany("INSERT INTO outbox (body, receiver) VALUES (?, ?)", rows)

    def exchange(self) -> None:
        """Record what became of alerts, and hand over committed ones."""
        for sender in self._senders:
            for outcome in sender.outcomes():
                self._record(outcome, sender.receiver.name)
            if sender.is_idle:
                self._hand_over(sender)

    def undelivered(self) -> int:
        """An alert counts once for each of this run's receivers that has yet to take it."""
        waiting = self._waiting() if self._senders else {}
        return sum(waiting.get(sender.receiver.name, 0) for sender in self._senders)

    def finish(self, lock: AbstractContextManager[Any]) -> None:
        """Wait a little for what is left. `lock` guards the database, which then needs a commit."""
        if not self._senders:
            return
        pace = max(sender.receiver.pace for sender in self._senders)
        deadline = time.monotonic() + _LAST_WAIT_SECONDS + _LAST_MESSAGES * pace
        while True:
            with lock:
                self.exchange()
                if all(sender.is_idle for sender in self._senders) or time.monotonic() > deadline:
                    waiting = self._waiting()
                    break
            time.sleep(0.01)
        for name in (sender.receiver.name for sender in self._senders):
            if name in waiting:
                logger.warning(
                    f"the receiver {name!r} has not taken {waiting[name]:,} alerts yet; "
                    "a state folder keeps them for the next run"
                )

    def close(self) -> None:
        for sender in self._senders:
            sender.close()

    def _waiting(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT receiver, count(*) FROM outbox WHERE refusal IS NULL GROUP BY receiver"))

    def _hand_over(self, sender: "_Sender") -> None:
        rows = self._db.execute(
            "SELECT number, CAST(body AS TEXT) FROM outbox WHERE number > ? AND receiver = ? AND refusal IS NULL "
            "ORDER BY number LIMIT ?",
            (sender.position, sender.receiver.name, _ALERTS_IN_MEMORY),
        ).fetchall()
        for row in rows:
            sender.put(_Row(*row))
        if not rows:
            # The next step need not search another receiver's backlog again.
            (sender.position,) = self._db.execute("SELECT coalesce(max(number), 0) FROM outbox").fetchone()

    def _record(self, outcome: _Outcome, name: str) -> None:
        if outcome.refusal is None:
            self._db.execute("DELETE FROM outbox WHERE number = ?", [outcome.number])
            return
        logger.warning(f"the receiver {name!r} refused an alert for good ({outcome.refusal}), so it is set aside")
        self._db.execute(
            "DELETE FROM outbox WHERE number IN "
            "(SELECT number FROM outbox WHERE refusal IS NOT NULL ORDER BY number DESC LIMIT -1 OFFSET ?)",
            [_KEPT_REFUSALS - 1],
        )
        self._db.execute("UPDATE outbox SET refusal = ? WHERE number = ?", (outcome.refusal, outcome.number))


class _Sender:
    """A receiver's thread, which is handed rows and hands back their outcomes."""

    def __init__(self, receiver: Receiver, has_backlog: bool) -> None:
        self.receiver = receiver
        # Each of the receiver's rows up to this number has been handed over.
        self.position = 0
        self._unsettled = 0
        self._rows: SimpleQueue[_Row | None] = SimpleQueue()
        self._outcomes: SimpleQueue[_Outcome] = SimpleQueue()
        self._is_closed = threading.Event()
        threading.Thread(target=self._run, args=[has_backlog], name="streameval-outbox", daemon=True).start()

    @property
    def is_idle(self) -> bool:
        return not self._unsettled

    def put(self, row: _Row) -> None:
        self.position = row.number
        self._unsettled += 1
        self._rows.put(row)

    def outcomes(self) -> Iterator[_Outcome]:
        for _ in range(self._outcomes.qsize()):
            self._unsettled -= 1
            yield self._outcomes.get()

    def close(self) -> None:
        self._is_closed.set()
        self._rows.put(None)

    def _run(self, has_backlog: bool) -> None:
        # The alert on which an earlier run ended is stuck from the start, or short runs would never get past it.
        is_stuck = has_backlog
        while (row := self._rows.get()) and not self._is_closed.is_set():
            self._deliver(row, is_stuck)
            is_stuck = False

    def _deliver(self, row: _Row, is_stuck: bool) -> None:
        """Tries until the row has an outcome, or the outbox is closed."""
        pause = _FIRST_PAUSE_SECONDS
        for tries in count(1):
            failure = self.receiver.send(row.body, is_stuck or tries >= _STUCK_AFTER_TRIES)
            if failure is None or failure.is_for_good:
                self._outcomes.put(_Outcome(row.number, failure.reason if failure else None))
                return
            if tries == 1 and not self._is_closed.is_set():
                logger.warning(
                    f"the receiver {self.receiver.name!r} did not take an alert ({failure.reason}); it is tried again"
                )
            if self._is_closed.wait(max(pause, min(failure.retry_after, _LONGEST_RETRY_AFTER_SECONDS))):
                return
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
