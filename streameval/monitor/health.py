"""What can be wrong with a monitor's input as a whole: its lines are rejected, or they have stopped coming."""

import logging
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from streameval.monitor.scoring import stored_count

logger = logging.getLogger("streameval")

# The recent lines of a log are the latest ones, at least this many once it has had them.
_RECENT_LINES = 1000
# Fewer lines than this say little of a log.
_ENOUGH_LINES = 20


class Tally(NamedTuple):
    lines: int = 0
    rejected: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.lines + other.lines, self.rejected + other.rejected)

    @property
    def is_mostly_rejected(self) -> bool:
        return 2 * self.rejected > self.lines


class _Log:
    def __init__(self, stored: Sequence[Sequence[int]]) -> None:
        # The recent lines are those of a block that has filled, and of one that is filling.
        self.filled, self.filling = (Tally(*map(stored_count, block)) for block in stored)
        self.of_this_run = Tally()
        self.has_warned = False
        # The file and the reason of the last bad line.
        self.last_rejection = "", ""

    @property
    def recent(self) -> Tally:
        return self.filled.plus(self.filling)

    def add(self, tally: Tally) -> None:
        self.of_this_run = self.of_this_run.plus(tally)
        self.filling = self.filling.plus(tally)
        if self.filling.lines >= _RECENT_LINES:
            self.filled, self.filling = self.filling, Tally()

    def complaint(self, tally: Tally, which: str) -> str:
        name, reason = self.last_rejection
        share = f"{tally.rejected:,} of {which} {tally.lines:,} lines"
        return f"{name}: {share} were rejected. The last was for this reason: {reason}"


class Health:
    """`facts` are those of the last commit, if there was one. The first log is that of the predictions."""

    def __init__(self, logs: int, facts: dict[str, Any] | None) -> None:
        facts = facts or {"recent": [[Tally(), Tally()]] * logs, "heard": time.time()}
        self._logs = [_Log(facts["recent"][at]) for at in range(logs)]
        # When a prediction was last read, by the clock. Before the first, it is when the monitor first started.
        self.heard = float(facts["heard"])

    def facts(self) -> dict[str, Any]:
        return {"recent": [[log.filled, log.filling] for log in self._logs], "heard": self.heard}

    def add(self, number: int, tally: Tally, last_rejection: tuple[str, str]) -> None:
        """Some lines of one log have been read."""
        log = self._logs[number]
        log.add(tally)
        if number == 0 and tally.rejected < tally.lines:
            self.heard = time.time()
        if not log.recent.is_mostly_rejected:
            log.has_warned = False
        if tally.rejected:
            log.last_rejection = last_rejection
            if log.recent.is_mostly_rejected and log.recent.lines >= _ENOUGH_LINES and not log.has_warned:
                log.has_warned = True
                logger.warning(log.complaint(log.recent, "the latest"))

    @property
    def silence(self) -> float:
        return max(time.time() - self.heard, 0.0)

    @property
    def recent_lines(self) -> int:
        return sum(log.recent.lines for log in self._logs)

    @property
    def rejected_share(self) -> float:
        """Of the recent lines of whichever log is worse, so that many good predictions cannot hide bad labels."""
        tallies = [log.recent for log in self._logs]
        return max((tally.rejected / tally.lines for tally in tallies if tally.lines), default=math.nan)

    def failure(self) -> str | None:
        """What to say if most lines since the start were rejected: of all logs, or of one that has had enough."""
        whole = Tally(*map(sum, zip(*(log.of_this_run for log in self._logs), strict=True)))
        for log in self._logs:
            own = log.of_this_run
            if own.is_mostly_rejected and (whole.is_mostly_rejected or own.lines >= _ENOUGH_LINES):
                return log.complaint(own, "its")
        return None
