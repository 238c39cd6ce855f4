"""The stored verdicts of a monitor's rules.

For each rule and slice, a window starts with the verdict of the last window before it that has one, or with false.
So a run of bad windows fires once, the first good one after it resolves, and late labels can do either.
"""

import sqlite3
from typing import NamedTuple


class Address(NamedTuple):
    rule: str
    # As JSON.
    key: str
    # Of the window.
    start: int


class VerdictTable:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def record(self, address: Address, verdict: bool) -> bool:
        """Returns whether the verdict differs from the one that stood."""
        before = self.standing(address)
        # One late row has every slice of its windows judged again, and a verdict that stands must cost no write.
        self._db.execute(
            "INSERT INTO verdicts VALUES (?, ?, ?, ?) ON CONFLICT (rule, key, start) "
            "DO UPDATE SET verdict = excluded.verdict WHERE verdict != excluded.verdict",
            (*address, verdict),
        )
        return verdict != before

    def standing(self, address: Address) -> bool:
        query = "SELECT verdict FROM verdicts WHERE rule = ? AND key = ? AND start <= ? ORDER BY start DESC LIMIT 1"
        (verdict,) = self._db.execute(query, address).fetchone() or [False]
        return bool(verdict)

    def is_latest(self, address: Address) -> bool:
        query = "SELECT 1 FROM verdicts WHERE rule = ? AND key = ? AND start > ? LIMIT 1"
        return not self._db.execute(query, address).fetchone()

    def firing(self, rule: str) -> set[str]:
        """The keys whose last verdict is true."""
        query = "SELECT key, verdict, max(start) FROM verdicts WHERE rule = ? GROUP BY key"
        return {key for key, verdict, _ in self._db.execute(query, [rule]) if verdict}

    def rules(self) -> list[str]:
        return [rule for (rule,) in self._db.execute("SELECT DISTINCT rule FROM verdicts")]

    def forget_before(self, oldest: int) -> None:
        """Of the expired windows, only a last verdict of true still matters: the next window starts with it."""
        self._db.execute(
            "DELETE FROM verdicts AS old WHERE start < :oldest AND EXISTS (SELECT 1 FROM verdicts "
            "WHERE rule = old.rule AND key = old.key AND start > old.start AND start < :oldest)",
            {"oldest": oldest},
        )
        self._db.execute("DELETE FROM verdicts WHERE start < ? AND NOT verdict", [oldest])
