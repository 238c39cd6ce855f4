"""Follows a set of files. Each is read from its own position, and none is finished because another is newer."""

import math
import os
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from time import monotonic

from streameval.inputs.errors import InputError
from streameval.monitor import logs
from streameval.monitor.database import Database
from streameval.monitor.events import Events
from streameval.monitor.logs import departures, first_start
from streameval.monitor.logs.found import Stamp
from streameval.monitor.logs.ledger import Ledger
from streameval.monitor.logs.listing import Listing
from streameval.monitor.logs.opened import STILL_SECONDS
from streameval.monitor.logs.reading import Reading, Step
from streameval.monitor.logs.request import Request
from streameval.monitor.logs.rotations import NamingScheme
from streameval.monitor.logs.text import ChangedError
from streameval.monitor.logs.tracker import FAILURES, Tracker

# A read goes on to further files until it has half a batch, but opens no more than this many that have rows.
_FILES_A_READ = 32
# However many files there are, looking at them takes at most this share of the time.
_POLL_SHARE = 0.2
_QUICK_POLL_SECONDS = 0.02
# While a backlog is read, the files are listed again after this long, to keep track of rotations.
_BACKLOG_POLL_SECONDS = 5.0
_RETRY_SECONDS = 10.0


class FileSet(logs.Log):
    def __init__(self, number: int, sources: Sequence[str], request: Request, database: Database) -> None:
        self._request = request
        self._database = database
        self._fact = f"files {number}"
        self._ledger = Ledger(database.db, number)
        self._listing = Listing(sources, database, request.warn_once)
        self._tracker = Tracker(self._listing, self._ledger, request)
        # The paths to read, oldest first, and the steps that remain of the file in hand.
        self._queue: deque[str] = deque()
        self._steps: Generator[Step, None, None] | None = None
        self._in_hand: tuple[str, Stamp] = "", (0, 0, 0)
        # Files that are left alone until a time, unless their stamp changes.
        self._resting: dict[str, tuple[Stamp, float]] = {}
        self._once = False
        self._is_outdated = True
        self._next_poll = 0.0
        try:
            self._start(f"log {number}")
        except BaseException:
            self.close()
            raise

    def stop_at_present_end(self, stop: bool) -> None:
        self._once = stop
        self._is_outdated = True
        self._resting.clear()
        if stop:
            self._listing.start_afresh()
            self._poll()
            if not self._listing.stamps:
                self._request.warn_once(f"{self._listing.name}: there is no file to read")

    def read(self) -> Iterator[Events]:
        if self._is_outdated or self._is_poll_due():
            self._poll()
        work = 0
        while 2 * work < logs.BATCH_BYTES and (self._steps or self._queue) and not self._is_outdated:
            self._steps = self._steps or self._visit(self._queue.popleft())
            if step := next(self._steps, None):
                work += max(step.size, logs.BATCH_BYTES // (2 * _FILES_A_READ))
                yield from step.events
            else:
                self._steps = None
        self.has_read = self._ledger.has_changed
        self.at_end = not (self._steps or self._queue or self._is_outdated)

    def record_progress(self) -> None:
        self._ledger.save()
        facts = {"since": self._tracker.since, "forms": list(map(list, self._listing.forms))}
        if facts != self._database.get(self._fact):
            self._database.put(self._fact, facts)

    def close(self) -> None:
        self._steps = None
        self._listing.close()

    def _start(self, old_fact: str) -> None:
        facts, position = self._database.get(self._fact), self._database.get(old_fact)
        if facts is not None:
            self._tracker.since = int(facts["since"])
            self._listing.forms = [NamingScheme(*form) for form in facts["forms"]]
        self._listing.start_afresh()
        self._tracker.scan()
        if position is not None:
            first_start.migrate(self._tracker, position)
        elif facts is None:
            first_start.start(self._tracker)
        self._database.db.execute("DELETE FROM facts WHERE name = ?", [old_fact])

    def _is_poll_due(self) -> bool:
        is_busy = bool(self._steps or self._queue)
        return not self._once and monotonic() >= self._next_poll + is_busy * _BACKLOG_POLL_SECONDS

    def _poll(self) -> None:
        began = monotonic()
        departures.poll(self._tracker)
        stamps = self._listing.stamps
        self._resting = {
            path: (stamp, until)
            for path, (stamp, until) in self._resting.items()
            if stamps.get(path) == stamp and until > began
        }
        unread = [path for path, file in self._ledger.files.items() if not file.is_done and path not in self._resting]
        self._queue = deque(sorted(unread, key=self._tracker.age))
        self._keep_or_drop_steps()
        self._is_outdated = False
        spent = monotonic() - began
        self._next_poll = began + (min(spent / _POLL_SHARE, _RETRY_SECONDS) if spent > _QUICK_POLL_SECONDS else 0)

    def _keep_or_drop_steps(self) -> None:
        """Finding the position again in a compressed file is slow, so the file in hand is kept if it is unchanged."""
        if self._steps is None:
            return
        path, stamp = self._in_hand
        if self._listing.stamps.get(path) == stamp and path in self._queue and not self._is_outdated:
            self._queue.remove(path)
        else:
            self._steps = None

    def _visit(self, path: str) -> Generator[Step, None, None]:
        """Reads a file as far as it went when it was listed."""
        self._in_hand = path, self._listing.stamps[path]
        try:
            reading = Reading(path, self._tracker, self._request)
            yield from reading.steps()
        except ChangedError:
            self._is_outdated = True
            self._listing.distrust_folders()
        except FAILURES as error:
            self._fail(path, error)
        else:
            self._finish(path, reading)

    def _finish(self, path: str, reading: Reading) -> None:
        file, seen = reading.file, self._ledger.files[path]
        is_waiting = reading.has_half_line or bool(file.damage and file.stamp[1])
        length = seen.length if seen.content is None else file.length
        self._ledger.see(seen._replace(length=length, is_done=not is_waiting, is_refused=False))
        if not is_waiting:
            return
        is_hopeless = file.is_still and not file.found.bucket
        self._rest(path, math.inf if is_hopeless else _RETRY_SECONDS)
        if file.damage and (self._once or file.is_still):
            self._request.warn_once(
                f"{file.found.name} is cut off or damaged ({file.damage}); it is read once it is whole"
            )
        elif reading.has_half_line and file.is_csv and self._once:
            self._request.warn_once(
                f"{file.found.name}: the last row lacks its line end or a closing quote, so it waits; "
                f"it is taken as it is once the file has not changed for {STILL_SECONDS // 60} minutes"
            )

    def _fail(self, path: str, error: Exception) -> None:
        """Nothing more of the file is marked as read, so a start with other options reads it."""
        name, seen = self._listing.found[path].name, self._ledger.files[path]
        if isinstance(error, InputError):
            problem = str(error).removeprefix(f"{name}: ")
        else:
            problem = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else str(error).strip()
        self._request.warn_once(f"{name} is not read: {problem}")
        if not seen.is_refused:
            self._request.reject(name, f"the file is not read: {problem}", None)
            self._ledger.see(seen._replace(is_refused=True))
        self._rest(path, _RETRY_SECONDS if isinstance(error, OSError) else math.inf)

    def _rest(self, path: str, seconds: float) -> None:
        self._resting[path] = self._listing.stamps[path], monotonic() + seconds
