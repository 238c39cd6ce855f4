"""Judges a monitor's windows by its rules, and speaks only when a verdict changes."""

import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.kernel import NEVER
from streameval.monitor.alarms import findings_of, needs_labels, source_of, stored_name
from streameval.monitor.database import Database
from streameval.monitor.health import Health
from streameval.monitor.outlook import Outlook
from streameval.monitor.references import References
from streameval.monitor.scoring import Scorer
from streameval.monitor.series import FOREVER
from streameval.monitor.verdicts import Address, VerdictTable
from streameval.results.estimate import exactly
from streameval.results.findings import Finding, Findings
from streameval.results.record import plain
from streameval.results.rules import Rule

Alert: TypeAlias = dict[str, Any]
Span: TypeAlias = tuple[int, int]

# Limits the memory of a review, which holds a verdict for each slice of this many windows.
_WINDOWS_AT_ONCE = 64
_WHOLE = json.dumps({})


class Judging(NamedTuple):
    rules: Sequence[Rule]
    min_rows: int
    confidence: float
    references: References | None

    def outlook(self, scorer: Scorer, spans: Integers) -> Outlook:
        return Outlook(scorer.metrics, scorer.scores, self.references, spans, self.confidence)


class _Judgement(NamedTuple):
    rule: Rule
    address: Address
    span: Span
    finding: Finding


class Alerts:
    def __init__(self, judging: Judging, scorer: Scorer, database: Database) -> None:
        self._rules = list({stored_name(rule): rule for rule in judging.rules}.values())
        self._judging = judging
        self._scorer = scorer
        self._database = database
        self._verdicts = VerdictTable(database.db)
        self._labelled = [rule for rule in self._rules if needs_labels(rule)]
        self._unlabelled = [rule for rule in self._rules if source_of(rule) in ("scores", "drift")]
        # What the next review looks at: the panes that changed, and the windows that were still provisional.
        # A commit may have come before its review, so a start looks at everything.
        self._metric_panes = set(scorer.panes() if self._labelled else ())
        self._score_panes = set(scorer.panes() if self._unlabelled else ())
        self._provisional: set[Span] = set()
        self._new = [rule for rule in self._rules if not self._is_known(rule)]
        if self._labelled and scorer.final_until != FOREVER:
            scorer.metrics.hold_from(NEVER)

    def watch(self, metric_panes: Iterable[int], score_panes: Iterable[int]) -> None:
        """These panes have changed."""
        self._metric_panes.update(metric_panes if self._labelled else ())
        self._score_panes.update(score_panes if self._unlabelled else ())

    def introduce(self) -> list[Alert]:
        """Rules that are new to the folder judge its past in silence, and then say only what holds at its end."""
        new, self._new = self._new, []
        self._database.put("rules", {stored_name(rule): self._terms(rule) for rule in self._rules})
        alerts: list[Alert] = []
        for rule in (rule for rule in new if source_of(rule) != "health"):
            was_firing, last = self._verdicts.firing(stored_name(rule)), {}
            spans = self._final_spans() if needs_labels(rule) else self._score_spans()
            for judgement in self._judgements([rule], spans):
                self._verdicts.record(judgement.address, bool(judgement.finding.holds))
                last[judgement.address.key] = judgement
            changed = self._verdicts.firing(stored_name(rule)) ^ was_firing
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
        changed = [each for each in judgements if self._verdicts.record(each.address, bool(each.finding.holds))]
        # Made only now, when it is known which window is the latest with a verdict.
        alerts = list(map(self._alert, changed))
        self._let_judged_windows_go()
        if final or scored:
            self._verdicts.forget_before(self._scorer.metrics.store.horizon)
        return alerts

    def check_health(self, health: Health) -> list[Alert]:
        """These rules are about no window, so their alerts run from the last prediction's reading until now."""
        alerts = []
        for rule in (rule for rule in self._rules if source_of(rule) == "health"):
            value, address = getattr(health, rule.subject.metric), Address(stored_name(rule), _WHOLE, FOREVER)
            is_true, is_false = (bool(it[0]) for it in rule.decide(exactly(np.array([value]))))
            if is_false if self._verdicts.standing(address) else is_true:
                self._verdicts.record(address, is_true)
                finding = Finding(None, {}, health.recent_lines, exactly(value), is_true)
                span = datetime.fromtimestamp(health.heard, UTC), datetime.now(UTC)
                alerts.append(_alert_of(rule, finding, span, None, is_latest=True))
        return alerts

    def firing(self) -> dict[str, int]:
        """For each rule, how many slices (the whole counts as one) have it true in their last window with a verdict."""
        return {rule.text: len(self._verdicts.firing(stored_name(rule))) for rule in self._rules}

    def _is_known(self, rule: Rule) -> bool:
        """A folder of schema 1 shows its rules only by their verdicts."""
        known = self._database.get("rules")
        return (
            stored_name(rule) in self._verdicts.rules()
            if known is None
            else known.get(stored_name(rule)) == self._terms(rule)
        )

    def _terms(self, rule: Rule) -> list[object]:
        """What a rule's verdicts depend on beside its text. If that changes, the rule counts as new."""
        references = self._judging.references if source_of(rule) in ("change", "drift") else None
        return [self._judging.min_rows, self._judging.confidence, references and references.name]

    def _metric_spans(self) -> set[Span]:
        metrics = self._scorer.metrics
        spans = {(start, end) for start, end in metrics.spans(self._metric_panes, with_held=True).tolist()}
        return spans | {(start, end) for start, end in self._provisional if start >= metrics.store.horizon}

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

    def _judgements(self, rules: Sequence[Rule], spans: Sequence[Span]) -> Iterator[_Judgement]:
        """By window, then by rule, with the whole before its slices."""
        for first in range(0, len(spans), _WINDOWS_AT_ONCE):
            outlook = self._judging.outlook(self._scorer, np.array(spans[first : first + _WINDOWS_AT_ONCE], np.int64))
            each = [
                _with_a_verdict(rule, outlook, findings)
                for rule in rules
                for findings in findings_of(rule, self._rules, outlook, self._judging.min_rows)
            ]
            yield from heapq.merge(*each, key=lambda judgement: judgement.span)

    def _alert(self, judgement: _Judgement) -> Alert:
        (progress,) = self._scorer.progress(np.array([judgement.span]))
        start, end = map(self._scorer.calendar.local, judgement.span)
        is_latest = self._verdicts.is_latest(judgement.address)
        return _alert_of(judgement.rule, judgement.finding, (start, end), progress.coverage, is_latest)


def _with_a_verdict(rule: Rule, outlook: Outlook, findings: Findings) -> Iterator[_Judgement]:
    """A group that is in doubt, as one with missing predictions is, may raise an alert, but it resolves none."""
    is_true, is_false = rule.decide(findings.estimates)
    has_verdict = findings.is_judged & (is_true | (is_false & ~findings.is_in_doubt))
    name = stored_name(rule)
    for finding in findings.at(np.flatnonzero(has_verdict)):
        assert finding.window is not None
        start, end = outlook.spans[finding.window].tolist()
        yield _Judgement(rule, Address(name, json.dumps(dict(finding.key)), start), (start, end), finding)


def _alert_of(
    rule: Rule, finding: Finding, span: tuple[datetime, datetime], coverage: float | None, is_latest: bool
) -> Alert:
    disparity = finding.disparity
    extremes = {"lowest": disparity.lowest, "highest": disparity.highest} if disparity else {}
    return {
        "status": "firing" if finding.holds else "resolved",
        "rule": rule.text,
        "start": span[0].isoformat(timespec="seconds"),
        "end": span[1].isoformat(timespec="seconds"),
        "key": dict(finding.key),
        "value": plain(finding.estimate.value),
        "n": finding.rows,
        "coverage": plain(coverage),
        "latest": is_latest,
        **plain(extremes),
    }
