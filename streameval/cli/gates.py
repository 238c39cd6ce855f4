"""Applies the --require rules to a result, and says why one failed."""

import sys
from collections.abc import Iterator

import typer

from streameval.cli.options import Verdict, usage
from streameval.core.result import Result
from streameval.report.formatting import amount, printable, span
from streameval.rules import Check, Rule

GATE_FAILED = 3
_MAX_LISTED = 20


class Gates:
    def __init__(self, options: Verdict, empty: Result) -> None:
        """`empty` is a result of the right kind, on which the rules' names are checked."""
        with usage():
            self._rules = [Rule.parse(rule) for rule in options.require or ()]
            for rule in self._rules:
                rule.validate(empty)

    def enforce(self, result: Result, min_rows: int = 0) -> None:
        failures = [line for rule in self._rules for line in _failures(rule, result, min_rows)]
        for line in failures:
            print(f"Failed: {printable(line)}", file=sys.stderr)
        if failures:
            raise typer.Exit(GATE_FAILED)


def _failures(rule: Rule, result: Result, min_rows: int) -> Iterator[str]:
    checks = list(rule.checks(result, min_rows))
    failed = [check for check in checks if not check.verdict]
    if not checks:
        yield f"{rule.text} is unknown: nothing has the {min_rows:,} rows that --min-rows asks for"
    yield from map(_failure, failed[:_MAX_LISTED])
    if len(failed) > _MAX_LISTED:
        yield f"{rule.text} also fails for {len(failed) - _MAX_LISTED:,} more"


def _failure(check: Check) -> str:
    (value, (low, high)), measure = check.reading, check.rule.measure
    where = "".join(f" {'for' if at == 0 else 'and'} {n}={key!r}" for at, (n, key) in enumerate(check.key.items()))
    if check.verdict is False:
        # With every digit if the rounded value would seem to meet the rule.
        shown = repr(value) if amount(value) == amount(check.rule.limit) else amount(value)
        return f"{check.rule.text} is false{where}: {measure} is {shown}"
    if not low < high:
        return f"{check.rule.text} is unknown{where}: {measure} is undefined"
    remedy = "declare the --threshold" if measure.at else "raise --max-buckets"
    return f"{check.rule.text} is unknown{where}: {measure} is {span((low, high), 6)}; {remedy} to narrow that"
