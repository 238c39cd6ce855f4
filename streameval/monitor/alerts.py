"""Rules on windows, which speak only when a verdict changes.

For each rule and slice, a window starts with the verdict of the last window before it that has one, or with false.
So a run of bad windows fires once, the first good one after it resolves, and late labels can do either.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from streameval.core.result import plain
from streameval.grouping.sliced import SlicedResult
from streameval.monitor.result import MonitorWindow, windows_of
from streameval.monitor.scoring import Scorer
from streameval.rules import Check, Rule

_WINDOWS_AT_ONCE = 16


class Alerts:
    def __init__(self, rules: Sequence[Rule], min_rows: int, confidence: float, db: sqlite3.Connection) -> None:
        self._rules = {f"{rule.measure} {rule.operator} {rule.limit!r}": rule for rule in rules}
        self._min_rows, self._confidence, self._db = min_rows, confidence, db
        self._panes: set[int] = set()
        self._spans: set[tuple[int, int]] = set()

    def watch(self, panes: Iterable[int]) -> None:
        """These panes have changed."""
        if self._rules:
            self._panes.update(panes)

    def review(self, scorer: Scorer) -> list[dict[str, Any]]:
        """Look at each window that changed, once it is no longer provisional. Returns the alerts."""
        oldest = scorer.accumulator._oldest()
        spans = sorted(span for span in self._spans.union(scorer.accumulator._spans(self._panes)) if span[0] >= oldest)
        self._panes, self._spans = set(), {span for span in spans if scorer.is_provisional(span[1])}
        due = [span for span in spans if span not in self._spans]
        alerts: list[dict[str, Any]] = []
        for first in range(0, len(due), _WINDOWS_AT_ONCE):
            some = due[first : first + _WINDOWS_AT_ONCE]
            for (start, _), window in zip(some, windows_of(scorer, some, self._confidence), strict=True):
                alerts += self._judge(start, window)
        if due:
            self._forget_before(oldest)
        return alerts

    def firing(self) -> dict[str, int]:
        """For each rule, how many slices (the whole counts as one) have it true in their last window with a verdict."""
        query = "SELECT total(verdict) FROM (SELECT verdict, max(start) FROM verdicts WHERE rule = ? GROUP BY key)"
        return {rule.text: int(self._db.execute(query, [name]).fetchone()[0]) for name, rule in self._rules.items()}

    def _judge(self, start: int, window: MonitorWindow) -> Iterator[dict[str, Any]]:
        for name, rule in self._rules.items():
            for check in self._checks(rule, window.result):
                if check.verdict is None:
                    continue
                series, where = (name, json.dumps(dict(check.key)), start), "FROM verdicts WHERE rule = ? AND key = ?"
                before = self._db.execute(
                    f"SELECT verdict {where} AND start <= ? ORDER BY start DESC", series
                ).fetchone()
                self._db.execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?)", (*series, check.verdict))
                if check.verdict != bool(before and before[0]):
                    yield _alert(
                        check, window, not self._db.execute(f"SELECT 1 {where} AND start > ?", series).fetchone()
                    )

    def _checks(self, rule: Rule, result: Any) -> Iterator[Check]:
        if isinstance(result, SlicedResult) and not rule.measure.name.startswith(("overall.", "group_auc")):
            yield from rule.checks(result.overall, self._min_rows)
        yield from rule.checks(result, self._min_rows)

    def _forget_before(self, oldest: int) -> None:
        """Of the expired windows, only a last verdict of true still matters: the next window starts with it."""
        self._db.execute(
            "DELETE FROM verdicts AS old WHERE start < :oldest AND EXISTS (SELECT 1 FROM verdicts "
            "WHERE rule = old.rule AND key = old.key AND start > old.start AND start < :oldest)",
            {"oldest": oldest},
        )
        self._db.execute("DELETE FROM verdicts WHERE start < ? AND NOT verdict", [oldest])


def _alert(check: Check, window: MonitorWindow, is_latest: bool) -> dict[str, Any]:
    return {
        "status": "firing" if check.verdict else "resolved",
        "rule": check.rule.text,
        "start": window.start.isoformat(),
        "end": window.end.isoformat(),
        "key": dict(check.key),
        "value": plain(check.reading.value),
        "n": check.rows,
        "coverage": plain(window.coverage),
        "latest": is_latest,
    }
