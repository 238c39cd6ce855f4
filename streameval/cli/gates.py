"""Applies the --require rules to a result, and says why each passed or failed."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import typer

from streameval.cli.extras import Answer
from streameval.cli.options import usage
from streameval.cli.output_options import Output
from streameval.inputs.arrays import Integers
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.key_columns import key_phrase
from streameval.jobs.join.joined import JoinCounts
from streameval.metrics.comparison.candidates import Candidates
from streameval.report.dates import moment_text
from streameval.report.disparities import disparity_table
from streameval.report.formatting import Table, amount, printable, span
from streameval.report.words import reworded
from streameval.results.about import About
from streameval.results.disparity import Disparity
from streameval.results.doubts import Doubt, Doubts, in_doubt
from streameval.results.metric import Unit
from streameval.results.result import Result
from streameval.results.rules import Check, Rule, Verdicts
from streameval.results.windowed_result import whole_of

GATE_FAILED = 3
_MAX_LISTED = 20
_MAX_ON_A_PAGE = 3
_JOIN = "join."


@dataclass(frozen=True)
class Evidence:
    """What the gates need to know of a run, beside its result."""

    # None if they are not known before the rows are read.
    key_columns: Sequence[str] | None = None
    # Every distinct score has its own bucket, so more buckets would narrow no bounds.
    keeps_every_score: bool = False
    # The rows are no longer at hand.
    is_merged: bool = False
    # Labels are joined to the rows, so rules can name the join's counts.
    has_labels_joined: bool = False


class Outcome(NamedTuple):
    """One rule's verdict. Its findings are the ends of sentences that start with the rule."""

    rule: str
    failures: Sequence[str]
    failed_parts: int = 0
    # Some failure is certain, as opposed to unknown.
    is_false: bool = False
    # The finding of a rule that holds.
    support: str = ""
    note: str = ""
    # The words that start a line about one of several candidates.
    whose: str = ""


def enforce(outcomes: Sequence[Outcome]) -> None:
    notes = [f"Note: {outcome.note}" for outcome in outcomes if outcome.note]
    failures = [f"Failed: {it.whose}{it.rule} {failure}" for it in outcomes for failure in it.failures]
    for line in notes + failures:
        print(printable(line), file=sys.stderr)
    if failures:
        raise typer.Exit(GATE_FAILED)


def outcome_table(outcomes: Sequence[Outcome], about: About) -> Table:
    """For a page."""
    rows = []
    for outcome in outcomes:
        verdict = "Failed" if outcome.is_false else "Unknown, so failed" if outcome.failures else "Passed"
        findings = list(outcome.failures[:_MAX_ON_A_PAGE]) or [outcome.support]
        if outcome.failed_parts > _MAX_ON_A_PAGE:
            findings.append(f"also fails for {outcome.failed_parts - _MAX_ON_A_PAGE:,} more")
        why = reworded(" ".join(f"It {finding.removesuffix('.')}." for finding in findings), about)
        rows.append((outcome.whose + outcome.rule, verdict, f"{why} {outcome.note}".strip()))
    failed = [at for at, outcome in enumerate(outcomes) if outcome.failures]
    title = f"Requirements: {len(failed):,} failed" if failed else "Requirements: all passed"
    return Table(rows, ("Rule", "Verdict", "Why"), title, "<<<", noun="rule", flagged=failed)


class Gates:
    def __init__(self, options: Output, empty: Result, evidence: Evidence, goals: Sequence[str]) -> None:
        """`empty` is a result of the right kind, to check the rules' names on. `goals` come from --threshold-for."""
        self._evidence = evidence
        self._about: About = whole_of(empty).about
        with usage():
            self._rules = [Rule.parse(rule) for rule in options.require or ()]
            for rule in self._rules:
                if rule.name.startswith(_JOIN):
                    _validate_join_rule(rule, evidence)
                    continue
                rule.validate(empty, evidence.key_columns)
                if goals:
                    _require_named_threshold(rule, self._about, goals[0])

    def answers(self, result: Result, min_rows: int) -> list[Answer]:
        """The gaps, ratios and averages that the rules name, over all time, since the result does not show them."""
        rules = [replace(rule, scope="") for rule in self._rules if rule.contrast]
        found: dict[str, Disparity] = {}
        for (whose, judged), rule in product(_judged(result), rules):
            disparities = replace(rule, scope="overall.").verdicts(judged, min_rows).disparities
            assert disparities is not None
            found[whose + rule.subject] = disparities.at(0)
        return [Answer("disparities", found, disparity_table(found))] if found else []

    def judge(
        self, result: Result, min_rows: int, join_counts: Mapping[str, int], is_page: bool = False
    ) -> list[Outcome]:
        outcomes = []
        for whose, judged in _judged(result):
            doubts, place_of = Doubts(judged, self._rules, min_rows=min_rows), partial(_place_of, judged, is_page)
            for rule in self._rules:
                if rule.name.startswith(_JOIN):
                    verdicts, found = rule.on_count(join_counts[rule.name.removeprefix(_JOIN)]), []
                else:
                    verdicts = rule.verdicts(judged, min_rows)
                    found = doubts.about(verdicts)
                outcomes.append(self._outcome(verdicts, found, min_rows, place_of)._replace(whose=whose))
        return outcomes

    def _outcome(
        self, verdicts: Verdicts, doubts: Sequence[Doubt], min_rows: int, place_of: Callable[[Check], str]
    ) -> Outcome:
        rule, is_judged, is_in_doubt = verdicts.rule, verdicts.sizes >= min_rows, in_doubt(doubts)
        outcome = Outcome(rule.text, [], note=_note_on_undefined_slices(verdicts))
        if rule.key and not len(is_judged):
            return outcome._replace(failures=["is unknown: there is no such slice"])
        if not is_judged.any():
            return outcome._replace(
                failures=[f"is unknown: nothing has the {min_rows:,} rows that --min-rows asks for"]
            )
        failed = np.flatnonzero(is_judged & (is_in_doubt | ~verdicts.is_true))
        if not len(failed):
            return outcome._replace(support=_support(verdicts, np.flatnonzero(is_judged), place_of))
        failures, listed = [], failed[:_MAX_LISTED]
        for at, check in zip(listed.tolist(), verdicts.checks(listed), strict=True):
            if reason := next((doubt.reason(at) for doubt in doubts if doubt.holds[at]), None):
                failures.append(f"is unknown{place_of(check)}: {reason}")
            else:
                failures.append(self._failure(check, place_of(check)) + _explanation(check.disparity))
        if len(failed) > _MAX_LISTED:
            failures.append(f"also fails for {len(failed) - _MAX_LISTED:,} more")
        return outcome._replace(
            failures=failures,
            failed_parts=len(failed),
            is_false=bool((is_judged & verdicts.is_false & ~is_in_doubt).any()),
        )

    def _failure(self, check: Check, where: str) -> str:
        low, high = check.bounds
        metric, quantity = check.rule.name, check.rule.quantity
        if check.verdict is False:
            return f"is false{where}: {quantity} is {_value(check)}"
        if not low < high:
            return f"is unknown{where}: {quantity} is undefined"
        return f"is unknown{where}: {quantity} is {span((low, high), 6)}{self._remedy(metric)}"

    def _remedy(self, metric: str) -> str:
        if self._evidence.keeps_every_score:
            return ""
        at = metric.partition("@")[2]
        is_at_threshold = at and "=" not in at and self._about.at_label == "threshold"
        flag = f"--threshold {at}" if is_at_threshold else "--max-buckets none"
        return f"; to settle that, {'score the rows again with' if self._evidence.is_merged else 'use'} {flag}"


def _validate_join_rule(rule: Rule, evidence: Evidence) -> None:
    names = [_JOIN + field.name for field in fields(JoinCounts)]
    if not evidence.has_labels_joined:
        raise InputError(
            f"{quoted(rule.text)} is about a join with --labels, and this run has none; a state keeps no such counts"
        )
    if rule.subject.removeprefix("overall.") not in names:
        raise InputError(f"a join's counts are {', '.join(names)}; they take no slice, window or @")
    rule.require_unit(Unit.TOTAL)


def _require_named_threshold(rule: Rule, about: About, goal: str) -> None:
    """Beside --threshold-for, a rate without an @ seems to be at the threshold that is found."""
    if about.has_default_threshold and about.needs_threshold(rule.name):
        name = rule.name
        raise InputError(f"with --threshold-for, say at which threshold {name} is meant: {name}@{goal}, or {name}@0.5")


def _judged(result: Result) -> list[tuple[str, Result]]:
    """The results that every rule must hold for, each with the words that start a line about it."""
    if isinstance(result, Candidates):
        return [(f"candidate {candidate.name}: ", candidate.result) for candidate in result.candidates]
    return [("", result)]


def _value(check: Check) -> str:
    """With every digit if the rounded value would seem to be the limit, and is not."""
    value, limit = check.value, check.rule.limit
    return repr(value).removesuffix(".0") if amount(value) == amount(limit) and value != limit else amount(value)


def _support(verdicts: Verdicts, places: Integers, place_of: Callable[[Check], str]) -> str:
    """For a rule that holds: the value that comes nearest to its limit."""
    with np.errstate(invalid="ignore"):
        nearest = np.abs(verdicts.estimates.value[places] - verdicts.rule.limit).argmin(axis=0, keepdims=True)
    check = next(verdicts.checks(places[nearest]))
    value = f"{check.rule.quantity} is {_value(check)}"
    if len(places) == 1:
        return f"is true{place_of(check)}: {value}"
    return f"is true in all {len(places):,} cases, and most narrowly{place_of(check)}: {value}"


def _note_on_undefined_slices(verdicts: Verdicts) -> str:
    """A gap, a ratio or an average may pass without them, which must not go unsaid."""
    if verdicts.disparities and (count := int(verdicts.disparities.undefined.sum())):
        rule = verdicts.rule
        return f"{rule.text} leaves out the slices whose {rule.name} is undefined, {count:,} in all."
    return ""


def _explanation(disparity: Disparity | None) -> str:
    """Further sentences, on the slices that gave a gap, a ratio or an average."""
    if disparity is None:
        return ""
    extremes = {"lowest": disparity.lowest, "highest": disparity.highest}
    sentences = [
        f"The {end} is {amount(it.value)}, for {key_phrase(it.key.items())}." for end, it in extremes.items() if it
    ]
    return " ".join([".", *sentences, *disparity.notes])


def _place_of(result: Any, is_page: bool, check: Check) -> str:
    """The window and the slice that a verdict is about, as the end of a phrase."""
    places = [key_phrase(check.key.items())] if check.key else []
    if check.window is not None:
        start, _ = result.snapshot.span(check.window)
        places.insert(0, f"the window from {moment_text(start)}" if is_page else f"window={start.isoformat()!r}")
    return f" for {' and '.join(places)}" if places else ""
