"""The stored verdicts of one rule.

For each slice, a window starts with the verdict of the last window before it that has one, or with false.
So a run of bad windows fires once, the first good one after it resolves, and late labels can do either.
"""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from streameval.kernel import NEVER
from streameval.monitor.series import Span

_SELECT = "SELECT start, verdict, value, reference_start, reference_end FROM verdicts WHERE rule = ? AND key = ?"


class Stored(NamedTuple):
    # Of the window. For a rule that is about no window, it is when the verdict was reached.
    start: int
    is_true: bool
    value: float | None = None
    # If it is true against a rolling reference: the window that was the reference.
    reference: Span | None = None


class Firing(NamedTuple):
    # The start of the first window of this run of true verdicts.
    since: int
    latest: Stored


class VerdictTable:
    """Keys are JSON. `firing` has those whose last verdict is true."""

    def __init__(self, db: sqlite3.Connection, rule: str) -> None:
        self._db, self._rule = db, rule
        self.firing: dict[str, Firing] = {}
        for key in self.keys_that_fired(NEVER):
            self.refresh(key)

    def standing(self, key: str, start: int) -> Stored:
        """The verdict of that window, or else of the last one before it."""
        return self._one("AND start <= ? ORDER BY start DESC", key, start) or Stored(NEVER, False)

    def following(self, key: str, start: int) -> Stored | None:
        return self._one("AND start > ? ORDER BY start", key, start)

    def is_overshadowed(self, key: str, start: int) -> bool:
        """Whether that window is an earlier one that touches a run of bad ones, or lies before one that goes on.

        A change of its verdict then alters nothing that has been told.
        """
        if (following := self.following(key, start)) is None:
            return False
        return following.is_true or self.standing(key, start - 1).is_true or self.standing(key, -NEVER).is_true

    def record(self, key: str, verdict: Stored) -> None:
        """Call `refresh` afterwards."""
        row = self._rule, key, *verdict[:3], *(verdict.reference or (None, None))
        self._db.execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def replace_all(self, key: str, verdict: Stored) -> None:
        self._db.execute("DELETE FROM verdicts WHERE rule = ?", [self._rule])
        self.record(key, verdict)
        self.refresh(key)

    def record_false(self, keys: Iterable[str], starts: Iterable[int]) -> None:
        """Of groups that have no true verdict. One late row has all slices judged again, which must cost no write."""
        rows = ((self._rule, *address) for address in zip(keys, starts, strict=True))
        self._db.executemany("INSERT OR IGNORE INTO verdicts (rule, key, start, verdict) VALUES (?, ?, ?, 0)", rows)

    def refresh(self, key: str) -> None:
        self.firing.pop(key, None)
        if (latest := self.standing(key, -NEVER)).is_true:
            good = self._one("AND NOT verdict AND start < ? ORDER BY start DESC", key, latest.start)
            first = self.following(key, good.start if good else NEVER)
            self.firing[key] = Firing((first or latest).start, latest)

    def keys_that_fired(self, since: int) -> set[str]:
        query = "SELECT DISTINCT key FROM verdicts INDEXED BY true_verdicts WHERE rule = ? AND verdict AND start >= ?"
        return {key for (key,) in self._db.execute(query, (self._rule, since))}

    def references(self) -> list[Span]:
        query = "SELECT DISTINCT reference_start, reference_end FROM verdicts INDEXED BY true_verdicts"
        return self._db.execute(
            f"{query} WHERE rule = ? AND verdict AND reference_start NOT NULL", [self._rule]
        ).fetchall()

    def forget_references(self) -> None:
        query = "UPDATE verdicts SET reference_start = NULL, reference_end = NULL WHERE rule = ? AND verdict"
        self._db.execute(query, [self._rule])

    def forget_before(self, oldest: int) -> None:
        """Of the earlier windows, only a run of true verdicts that lasts until then matters: its first and last."""
        old = "FROM verdicts WHERE rule = :rule AND key = old.key AND start < :oldest"
        self._db.execute(
            "DELETE FROM verdicts AS old WHERE rule = :rule AND start < :oldest AND ("
            f"EXISTS (SELECT 1 {old} AND start >= old.start AND NOT verdict) OR ("
            f"EXISTS (SELECT 1 {old} AND start > old.start) AND "
            f"(SELECT verdict {old} AND start < old.start ORDER BY start DESC LIMIT 1)))",
            {"rule": self._rule, "oldest": oldest},
        )

    def _one(self, condition: str, key: str, start: int) -> Stored | None:
        for found, verdict, value, *span in self._db.execute(
            f"{_SELECT} {condition} LIMIT 1", (self._rule, key, start)
        ):
            return Stored(found, bool(verdict), value, None if span[0] is None else (span[0], span[1]))
        return None
