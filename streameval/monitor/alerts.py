"""Judges a monitor's windows by its rules, and speaks only when a verdict changes."""

import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.kernel import NEVER
from streameval.monitor.alarms import Alarm, Topic
from streameval.monitor.health import Health
from streameval.monitor.outlook import Outlook
from streameval.monitor.references import References
from streameval.monitor.scoring import Scorer
from streameval.monitor.series import FOREVER
from streameval.monitor.store import Store
from streameval.monitor.verdicts import Address, VerdictTable
from streameval.results.doubts import Doubts, in_doubt
from streameval.results.record import plain
from streameval.results.rules import Check
from streameval.results.windowed_result import WindowedResult

Alert: TypeAlias = dict[str, Any]
Span: TypeAlias = tuple[int, int]

# Limits the memory of a review, which holds a verdict for each slice of this many windows.
_WINDOWS_AT_ONCE = 64
_WHOLE = json.dumps({})


class Judging(NamedTuple):
    alarms: Sequence[Alarm]
    min_rows: int
    confidence: float
    references: References | None

    def outlook(self, scorer: Scorer, spans: Integers) -> Outlook:
        return Outlook(scorer.metrics, scorer.scores, self.references, spans, self.confidence)


class _Judgement(NamedTuple):
    address: Address
    span: Span
    check: Check


class Alerts:
    def __init__(self, judging: Judging, scorer: Scorer, store: Store) -> None:
        self._alarms = list({alarm.name: alarm for alarm in judging.alarms}.values())
        self._judging = judging
        self._scorer = scorer
        self._store = store
        self._verdicts = VerdictTable(store.db)
        self._labelled = [alarm for alarm in self._alarms if alarm.needs_labels]
        self._unlabelled = [alarm for alarm in self._alarms if alarm.topic in (Topic.SCORES, Topic.DRIFT)]
        # What the next review looks at: the panes that changed, and the windows that were still provisional.
        # A commit may have come before its review, so a start looks at everything.
        self._metric_panes = set(scorer.panes() if self._labelled else ())
        self._score_panes = set(scorer.panes() if self._unlabelled else ())
        self._provisional: set[Span] = set()
        self._new = [alarm for alarm in self._alarms if not self._is_known(alarm)]
        if self._labelled and scorer.final_until != FOREVER:
            scorer.metrics.hold_from(NEVER)

    def watch(self, metric_panes: Iterable[int], score_panes: Iterable[int]) -> None:
        """These panes have changed."""
        self._metric_panes.update(metric_panes if self._labelled else ())
        self._score_panes.update(score_panes if self._unlabelled else ())

    def introduce(self) -> list[Alert]:
        """Rules that are new to the folder judge its past in silence, and then say only what holds at its end."""
        new, self._new = self._new, []
        self._store.put("rules", {alarm.name: self._terms(alarm) for alarm in self._alarms})
        alerts: list[Alert] = []
        for alarm in (alarm for alarm in new if alarm.topic is not Topic.HEALTH):
            was_firing, last = self._verdicts.firing(alarm.name), {}
            spans = self._final_spans() if alarm.needs_labels else self._score_spans()
            for judgement in self._judgements([alarm], spans):
                self._verdicts.record(judgement.address, bool(judgement.check.verdict))
                last[judgement.address.key] = judgement
            changed = self._verdicts.firing(alarm.name) ^ was_firing
            alerts += (self._alert(judgement) for key, judgement in last.items() if key in changed)
        return alerts

    def review(self) -> list[Alert]:
        """Look at each window that changed. A rule that needs labels waits until the window is not provisional."""
        final, scored = self._final_spans(), self._score_spans()
        self._provisional = self._metric_spans() - set(final)
        self._metric_panes.clear()
        self._score_panes.clear()
        judgements = heapq.merge(
            self._judgements(self._unlabelled, scored), self._judgements(self._labelled, final), key=lambda j: j.span
        )
        changed = [each for each in judgements if self._verdicts.record(each.address, bool(each.check.verdict))]
        # Made only now, when it is known which window is the latest with a verdict.
        alerts = list(map(self._alert, changed))
        self._let_judged_windows_go()
        if final or scored:
            self._verdicts.forget_before(self._scorer.metrics.cells.horizon)
        return alerts

    def check_health(self, health: Health) -> list[Alert]:
        """These rules are about no window, so their alerts run from the last prediction's reading until now."""
        alerts = []
        for alarm in (alarm for alarm in self._alarms if alarm.topic is Topic.HEALTH):
            value, address = getattr(health, alarm.rule.name), Address(alarm.name, _WHOLE, FOREVER)
            verdict = alarm.rule.holds_for(value)
            if verdict is not None and verdict != self._verdicts.standing(address):
                self._verdicts.record(address, verdict)
                check = Check(alarm.rule, None, {}, verdict, value, (value, value), health.recent_lines)
                span = datetime.fromtimestamp(health.heard, UTC), datetime.now(UTC)
                alerts.append(_alert_of(check, span, None, is_latest=True))
        return alerts

    def firing(self) -> dict[str, int]:
        """For each rule, how many slices (the whole counts as one) have it true in their last window with a verdict."""
        return {alarm.rule.text: len(self._verdicts.firing(alarm.name)) for alarm in self._alarms}

    def _is_known(self, alarm: Alarm) -> bool:
        """A folder of schema 1 shows its rules only by their verdicts."""
        known = self._store.get("rules")
        return alarm.name in self._verdicts.rules() if known is None else known.get(alarm.name) == self._terms(alarm)

    def _terms(self, alarm: Alarm) -> list[Any]:
        """What a rule's verdicts depend on beside its text. If that changes, the rule counts as new."""
        references = self._judging.references if alarm.topic in (Topic.CHANGE, Topic.DRIFT) else None
        return [self._judging.min_rows, self._judging.confidence, references and references.name]

    def _metric_spans(self) -> set[Span]:
        metrics = self._scorer.metrics
        spans = {(start, end) for start, end in metrics.spans(self._metric_panes, with_held=True).tolist()}
        return spans | {(start, end) for start, end in self._provisional if start >= metrics.cells.horizon}

    def _final_spans(self) -> list[Span]:
        return sorted((start, end) for start, end in self._metric_spans() if end <= self._scorer.final_until)

    def _score_spans(self) -> list[Span]:
        scores = self._scorer.scores
        return [] if scores is None else [(start, end) for start, end in scores.spans(self._score_panes).tolist()]

    def _let_judged_windows_go(self) -> None:
        """A provisional window is held beyond `keep`, since it would otherwise go without ever having been judged."""
        calendar, final_until = self._scorer.calendar, self._scorer.final_until
        if self._labelled and NEVER < final_until < FOREVER:
            self._scorer.metrics.hold_from(calendar.floor(calendar.before(final_until, calendar.size)))

    def _judgements(self, alarms: Sequence[Alarm], spans: Sequence[Span]) -> Iterator[_Judgement]:
        """By window, then by rule, with the whole before its slices."""
        for first in range(0, len(spans), _WINDOWS_AT_ONCE):
            outlook = self._judging.outlook(self._scorer, np.array(spans[first : first + _WINDOWS_AT_ONCE], np.int64))
            each = [self._judged(alarm, outlook, checks) for alarm in alarms for checks in self._checks(alarm, outlook)]
            yield from heapq.merge(*each, key=lambda judgement: judgement.span)

    def _checks(self, alarm: Alarm, outlook: Outlook) -> Iterator[Iterator[Check]]:
        """Those with a verdict and enough rows: of the wholes, and then of the slices.

        A part that is in doubt, as one with missing predictions is, may raise an alert, but it resolves none.
        """
        rules = [each.inner for each in self._alarms]
        doubts = Doubts(WindowedResult(alarm.snapshot(outlook), None), rules, are_alerts=True)
        for verdicts in alarm.verdicts(outlook, self._judging.min_rows):
            is_false = verdicts.is_false & ~in_doubt(doubts.about(verdicts))
            is_judged = (verdicts.is_true | is_false) & (verdicts.sizes >= self._judging.min_rows)
            yield verdicts.checks(np.flatnonzero(is_judged))

    def _judged(self, alarm: Alarm, outlook: Outlook, checks: Iterable[Check]) -> Iterator[_Judgement]:
        for check in checks:
            assert check.window is not None
            start, end = outlook.spans[check.window].tolist()
            yield _Judgement(Address(alarm.name, json.dumps(dict(check.key)), start), (start, end), check)

    def _alert(self, judgement: _Judgement) -> Alert:
        (progress,) = self._scorer.progress(np.array([judgement.span]))
        start, end = map(self._scorer.calendar.local, judgement.span)
        return _alert_of(judgement.check, (start, end), progress.coverage, self._verdicts.is_latest(judgement.address))


def _alert_of(check: Check, span: tuple[datetime, datetime], coverage: float | None, is_latest: bool) -> Alert:
    disparity = check.disparity
    extremes = {"lowest": disparity.lowest, "highest": disparity.highest} if disparity else {}
    return {
        "status": "firing" if check.verdict else "resolved",
        "rule": check.rule.text,
        "start": span[0].isoformat(timespec="seconds"),
        "end": span[1].isoformat(timespec="seconds"),
        "key": dict(check.key),
        "value": plain(check.value),
        "n": check.rows,
        "coverage": plain(coverage),
        "latest": is_latest,
        **plain(extremes),
    }
