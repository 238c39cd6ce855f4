"""The --require rules: refused early if they make no sense, and turned into an exit code at the end."""

import sys
from collections.abc import Sequence
from dataclasses import replace

import typer

from streameval.cli.extras import Answer
from streameval.inputs.errors import InputError
from streameval.metrics.comparison.candidates import Candidates
from streameval.report.disparities import disparity_table
from streameval.report.formatting import printable
from streameval.results.join_counts import JoinCounts
from streameval.results.result import Result
from streameval.results.rules import Rule
from streameval.results.verdicts import Verdicts
from streameval.results.windowed_result import whole_of

GATE_FAILED = 3


def require_answerable(
    rules: Sequence[str], empty: Result, key_columns: Sequence[str], has_join: bool, goals: Sequence[str]
) -> None:
    """`empty` is a result of the right kind. `goals` come from --threshold-for."""
    empty.check(*rules, join=JoinCounts() if has_join else None)
    about = whole_of(empty).about
    for subject in (Rule.parse(rule).subject for rule in rules):
        subject.require_key_among(key_columns)
        # Beside a goal, a rate without an @ seems to be at the threshold that is found.
        if goals and about.has_default_threshold and about.needs_threshold(name := subject.metric):
            raise InputError(
                f"with --threshold-for, say at which threshold {name} is meant: {name}@{goals[0]}, or {name}@0.5"
            )


def disparity_answers(rules: Sequence[str], result: Result, min_rows: int) -> list[Answer]:
    """The gaps, ratios and averages that the rules name, over all time, since the result does not show them."""
    subjects = [replace(Rule.parse(rule).subject, scope="") for rule in rules]
    results = {"": result}
    if isinstance(result, Candidates):
        results = {f"candidate {candidate.name}: ": candidate.result for candidate in result.candidates}
    found = {
        f"{whose}{subject}": replace(subject, scope="overall.").disparities(each.breakdown(), min_rows).at(0)
        for whose, each in results.items()
        for subject in subjects
        if subject.contrast
    }
    return [Answer("disparities", found, disparity_table(found))] if found else []


def enforce(verdicts: Verdicts) -> None:
    notes = [f"Note: {verdict.note}" for verdict in verdicts if verdict.note]
    failures = [line for verdict in verdicts if not verdict for line in verdict.lines()]
    rules = "; ".join(dict.fromkeys(verdict.rule for verdict in verdicts))
    for line in notes + (failures or [f"Passed: {rules}"]):
        print(printable(line), file=sys.stderr)
    if failures:
        raise typer.Exit(GATE_FAILED)
