"""What can be wrong with a monitor's input as a whole. Each signal is a number that a rule can name."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from streameval.inputs.errors import quoted
from streameval.monitor.database import Journal
from streameval.monitor.join import waiting
from streameval.monitor.scorer import Scorer, stored_count
from streameval.results.record import Record

logger = logging.getLogger("streameval")

MAX_REJECTS_BYTES = 16 << 20
_MAX_LINE_BYTES = 64 << 10
_LOGGED_REJECTS = 5

# A share is of the last block of lines and of the one that is filling. A block is full at the first size,
# unless its share is near enough to 1% for chance to cross it, and otherwise at the second.
_SMALL_BLOCK, _LARGE_BLOCK = 1_000, 10_000
_NEAR_ONE_PERCENT = 0.001, 0.05
# A file that has changed, was lost or cannot be read counts until a prediction is read this much later,
# or in a later run.
_FAULT_SECONDS = 600

_SHARES = ("rejected", "conflicts", "late_labels")
SIGNALS = (
    "silence",
    "rejected_share",
    "conflict_share",
    "late_label_share",
    "unmatched_ids",
    "changed_files",
    "lost_files",
    "unread_files",
)


@dataclass(frozen=True, eq=False)
class MonitorCounts(Record):
    """Since the monitor's state began. `predictions` and `labels` leave out repeats and bad lines."""

    predictions: int
    labels: int
    matched: int
    waiting: int
    waiting_labels: int
    timed_out: int
    timed_out_labels: int
    late_labels: int
    duplicates: int
    conflicts: int
    rejected: int
    unlabelled: int


COUNTS = tuple(field.name for field in fields(MonitorCounts))


def counts_of(events: Counter[str]) -> MonitorCounts:
    return MonitorCounts(**{name: events[name] for name in COUNTS} | {"waiting": waiting(events)})


class Signal(NamedTuple):
    value: float
    # The lines that it rests on.
    lines: int
    # What to tell someone if it is too high.
    complaint: Callable[[], str] | None = None
    # Of a share: that among the lines of this run alone, if it has had any.
    in_this_run: float | None = None


class Rejects:
    """Every bad line is counted, the first few are logged, and as many as fit are written with their reason."""

    def __init__(self, journal: Journal | None) -> None:
        self.journal = journal
        self._count = 0
        # The file and the reason of the last one.
        self.latest = "", ""
        self._logged = 0
        self._is_full = False

    def take_count(self) -> int:
        """Since the last call."""
        count, self._count = self._count, 0
        return count

    def add(self, log: str, reason: str, line: bytes | None) -> None:
        """Without a line it is about a whole file, of which its reader has warned."""
        self._count += 1
        self.latest = log, reason
        if line is not None and self._logged < _LOGGED_REJECTS:
            self._logged += 1
            if self._logged < _LOGGED_REJECTS:
                logger.warning("%s: a line is rejected: %s", log, reason)
            else:
                logger.warning("%s: a line is rejected: %s (more are not logged)", log, reason)
        if self.journal is not None:
            text = (line or b"")[:_MAX_LINE_BYTES].rstrip().decode(errors="backslashreplace")
            if not self.journal.add({"log": log, "reason": reason, "line": text}) and not self._is_full:
                self._is_full = True
                logger.warning("the file of rejected lines is full; they are only counted until it is emptied")


class _RecentShare:
    """Of one log's latest lines."""

    def __init__(self, facts: Sequence[int]) -> None:
        # The bad lines and all lines: of the last full block, and of the one that is filling.
        self.facts = list(map(stored_count, facts))
        self.bad_in_run = self.lines_in_run = 0

    def add(self, bad: int, lines: int) -> None:
        self.bad_in_run += bad
        self.lines_in_run += lines
        full_bad, full_lines, filling_bad, filling_lines = self.facts
        bad, lines = filling_bad + bad, filling_lines + lines
        is_clear = not _NEAR_ONE_PERCENT[0] * lines < bad < _NEAR_ONE_PERCENT[1] * lines
        is_full = lines >= (_SMALL_BLOCK if is_clear else _LARGE_BLOCK)
        self.facts = [bad, lines, 0, 0] if is_full else [full_bad, full_lines, bad, lines]

    @property
    def bad(self) -> int:
        return self.facts[0] + self.facts[2]

    @property
    def lines(self) -> int:
        return self.facts[1] + self.facts[3]

    @property
    def share(self) -> float:
        return self.bad / self.lines if self.lines else -math.inf


class Health:
    """Log 0 is that of the predictions, and log 1 that of the labels. `facts` are those of the last commit."""

    def __init__(self, scorer: Scorer, logs: int, facts: Mapping[str, Any] | None) -> None:
        facts = facts or {"heard": time.time()}
        self._scorer = scorer
        self.names = ["the batches of predictions", "the batches of labels"][:logs]
        # When a prediction was last read, by the wall clock. Before the first, it is when the monitor first started.
        self.heard = float(facts["heard"])
        shares = facts.get("shares") or dict.fromkeys(_SHARES, [[0, 0, 0, 0]] * logs)
        self._shares = {name: [_RecentShare(shares[name][log]) for log in range(logs)] for name in _SHARES}
        # For each log, the file and the reason of its last bad line.
        self._last_rejects = [(str(file), str(why)) for file, why in facts.get("last rejects", [("", "")] * logs)]
        # The counts when two ids were last seen to meet.
        self._last_met = {name: stored_count(count) for name, count in facts.get("last met", self._progress()).items()}
        # By kind, how many files have lately changed or been lost, with the last one's message.
        self._faults = {kind: (stored_count(n), str(words)) for kind, (n, words) in facts.get("faults", {}).items()}
        self._last_fault = -math.inf

    def facts(self) -> dict[str, Any]:
        return {
            "heard": self.heard,
            "shares": {name: [share.facts for share in shares] for name, shares in self._shares.items()},
            "last rejects": self._last_rejects,
            "last met": self._last_met,
            "faults": self._faults,
        }

    def end_run(self) -> None:
        self._last_fault = -math.inf
        for share in (share for shares in self._shares.values() for share in shares):
            share.bad_in_run = share.lines_in_run = 0

    def add_lines(self, log: int, gained: Mapping[str, int], last_reject: tuple[str, str]) -> None:
        """Some lines of one log have been read, by which the counts have `gained` this much."""
        good = gained["labels" if log else "predictions"]
        identified = good + gained["duplicates"] + gained["conflicts"]
        self._shares["rejected"][log].add(gained["rejected"], identified + gained["rejected"])
        join = self._scorer.plan.join
        # Under the policy "last", a label may well be reversed.
        if not (log and join and join.last_label_stands):
            self._shares["conflicts"][log].add(gained["conflicts"], identified)
        self._shares["late_labels"][-1].add(gained["late_labels"], gained["labels"])
        if gained["rejected"]:
            self._last_rejects[log] = last_reject
        if gained["matched"] or gained["late_labels"]:
            self._last_met = self._progress()
        if identified and not log:
            self.heard = time.time()
            if self.heard > self._last_fault + _FAULT_SECONDS:
                self._faults.clear()

    def add_fault(self, kind: str, message: str) -> None:
        """A file that was counted has "changed", lines are "lost", or a whole file is "unread"."""
        self._faults[kind] = self._faults.get(kind, (0, ""))[0] + 1, message
        self._last_fault = time.time()

    @property
    def silence(self) -> float:
        return max(time.time() - self.heard, 0.0)

    def signal(self, name: str) -> Signal:
        lines = sum(share.lines for share in self._shares["rejected"])
        match name:
            case "silence":
                return Signal(self.silence, lines)
            case "rejected_share":
                return self._worst_share("rejected", self._rejects_complaint)
            case "conflict_share":
                return self._worst_share("conflicts", self._conflicts_complaint)
            case "late_label_share":
                return self._worst_share("late_labels", self._late_labels_complaint)
            case "unmatched_ids":
                return Signal(min(self._unmatched()), sum(self._unmatched()), self._ids_complaint)
            case "changed_files" | "lost_files" | "unread_files":
                count, message = self._faults.get(name.removesuffix("_files"), (0, ""))
                return Signal(count, lines, lambda: message)
        return Signal(getattr(counts_of(self._scorer.counts), name.partition(".")[2]), lines)

    def _progress(self) -> dict[str, int]:
        return {name: self._scorer.counts[name] for name in ("predictions", "labels")}

    def _unmatched(self) -> list[int]:
        """The predictions and the labels since two last met."""
        return [count - self._last_met[name] for name, count in self._progress().items()]

    def _worst_share(self, name: str, complaint: Callable[[int, _RecentShare], str]) -> Signal:
        """Of whichever log is worse, so that many good predictions cannot hide bad labels."""
        log, worst = max(enumerate(self._shares[name]), key=lambda pair: pair[1].share)
        in_this_run = worst.bad_in_run / worst.lines_in_run if worst.lines_in_run else None
        return Signal(worst.share if worst.lines else math.nan, worst.lines, lambda: complaint(log, worst), in_this_run)

    def _rejects_complaint(self, log: int, recent: _RecentShare) -> str:
        name, reason = self._last_rejects[log]
        share = f"{recent.bad:,} of the latest {recent.lines:,} lines"
        return f"{name}: {share} were rejected. The last was for this reason: {reason}"

    def _conflicts_complaint(self, log: int, recent: _RecentShare) -> str:
        return (
            f"{self.names[log]}: {recent.bad:,} of the latest {recent.lines:,} lines repeat an id with other values, "
            "and only the first counts; check id (--id). If two versions of a model score one id, tell them apart "
            "with by (--by), and if labels are corrected, use label_policy (--label-policy) last"
        )

    def _late_labels_complaint(self, log: int, recent: _RecentShare) -> str:
        return (
            f"{self.names[log]}: {recent.bad:,} of the latest {recent.lines:,} labels came after their prediction's "
            "time-out, and do not count; raise label_timeout (--label-timeout), and to count these too, replay the "
            "logs into a new folder"
        )

    def _ids_complaint(self) -> str:
        predictions, labels = self._unmatched()
        examples = " and ".join(map(quoted, self._scorer.join.newest_ids() if self._scorer.join else ()))
        return (
            f"none of the last {predictions:,} ids in {self.names[0]} has met any of the last {labels:,} in "
            f"{self.names[-1]}. They look like {examples}; check id (--id) and label_id (--label-id)"
        )
