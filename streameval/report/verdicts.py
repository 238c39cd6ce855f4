"""A gate's findings, in words."""

import numpy as np

from streameval.inputs.key_columns import key_phrase
from streameval.metrics.remedies import NO_BUCKET_LIMIT
from streameval.report.dates import window_text
from streameval.report.formatting import TextTable, amount, counted, span
from streameval.report.words import for_a_page
from streameval.results.about import About
from streameval.results.disparity import Disparity
from streameval.results.findings import JOIN, Finding, Findings
from streameval.results.rules import Rule
from streameval.results.text import LARGER_BUDGET, MetricName, Text, TextPart, Wording, setting
from streameval.results.verdicts import Verdict, Verdicts

_MAX_LISTED = 20
_MAX_ON_A_PAGE = 3
_MIN_ROWS = setting("min_rows", "--min-rows")
_ON_A_PAGE = {"true": "Passed", "false": "Failed", "unknown": "Unknown, so failed"}


def verdict_from(findings: Findings, min_rows: int) -> Verdict:
    verdict, failed = findings.outcome()
    if len(failed):
        grounds = [_failure(findings, finding) for finding in findings.at(failed[:_MAX_LISTED])]
    elif verdict == "true":
        grounds = [_support(findings, min_rows)]
    elif findings.rule.subject.key and not len(findings.groups):
        grounds = ["is unknown: there is no such slice"]
    elif min_rows <= 1:
        grounds = ["is unknown: there are no rows"]
    else:
        grounds = [
            Text("is unknown: nothing has the {} that {} asks for", counted(min_rows, _noun(findings)), _MIN_ROWS)
        ]
    unlisted, unknown = len(failed[_MAX_LISTED:]), len(failed) - int(findings.is_false.sum())
    return Verdict(findings.rule.text, verdict, tuple(grounds), unlisted, unknown, _note(findings))


def verdict_table(verdicts: Verdicts, about: About) -> TextTable:
    """For a page."""
    rows = [(it.heading, _ON_A_PAGE[it.verdict], for_a_page(it.explanation(_MAX_ON_A_PAGE), about)) for it in verdicts]
    failed = [at for at, verdict in enumerate(verdicts) if not verdict]
    title = f"Requirements: {len(failed):,} failed" if failed else "Requirements: all passed"
    return TextTable(rows, ("Rule", "Verdict", "Why"), title, "<<<", noun="rule", flagged=failed)


def _support(findings: Findings, min_rows: int) -> str:
    """For a rule that holds: the value that comes nearest to its limit."""
    rule, places = findings.rule, np.flatnonzero(findings.is_judged)
    with np.errstate(invalid="ignore"):
        nearest = np.abs(findings.estimates.value[places] - rule.limit).argmin(axis=0, keepdims=True)
    [finding] = findings.at(places[nearest])
    cases = f" in all {len(places):,} cases, and most narrowly" if len(places) > 1 else ""
    support = Text("is true{}{}: {} is {}", cases, _place(findings, finding), _quantity(rule), _value(rule, finding))
    if min_rows <= 1 or findings.is_judged.all():
        return support
    words = "{}. Another {:,} are not judged, for lack of the {} that {} asks for"
    return Text(words, support, len(findings.groups) - len(places), counted(min_rows, _noun(findings)), _MIN_ROWS)


def _noun(findings: Findings) -> str:
    return findings.groups.snapshot.about.noun


def _failure(findings: Findings, finding: Finding) -> str:
    rule, place, (low, high) = findings.rule, _place(findings, finding), finding.estimate.bounds
    if finding.doubt:
        return Text("is unknown{}: {}", place, finding.doubt)
    if finding.holds is False:
        failure = Text("is false{}: {} is {}", place, _quantity(rule), _value(rule, finding))
    elif low < high:
        failure = Text(
            "is unknown{}: {} is {}{}", place, _quantity(rule), span((low, high), 6), _remedy(findings, finding)
        )
    else:
        failure = Text("is unknown{}: {} is undefined", place, _quantity(rule))
    return Text.joined(". ", [failure, *(_extremes(finding.disparity) if finding.disparity else ())])


def _remedy(findings: Findings, finding: Finding) -> str:
    """For bounds on both sides of the limit."""
    snapshot, at = findings.groups.snapshot, findings.rule.subject.metric.partition("@")[2]
    if snapshot.store.kind.settings.get("max_buckets") is None:
        return ""
    if at and "=" not in at and snapshot.about.at_label == "threshold":
        remedy: TextPart = setting(f"thresholds=[{at}]", f"--threshold {at}")
    elif finding.is_coarsened:
        remedy = LARGER_BUDGET
    else:
        remedy = NO_BUCKET_LIMIT
    return Text("; to settle that, score the rows again with {}", remedy)


def _extremes(disparity: Disparity) -> list[str]:
    """Sentences on the slices that gave a gap, a ratio or an average, without their full stops."""
    extremes = {"lowest": disparity.lowest, "highest": disparity.highest}
    sentences = [
        f"The {end} is {amount(it.value)}, for {key_phrase(it.key.items())}" for end, it in extremes.items() if it
    ]
    return [*sentences, *(note.removesuffix(".") for note in disparity.notes)]


def _note(findings: Findings) -> str:
    """A gap, a ratio or an average may pass without the slices where its metric is undefined."""
    if findings.disparities and (count := int(findings.disparities.undefined.sum())):
        rule, metric = findings.rule.text, MetricName(findings.rule.subject.metric)
        return Text("{} leaves out the slices whose {} is undefined, {:,} in all.", rule, metric, count)
    return ""


def _quantity(rule: Rule) -> TextPart:
    subject = rule.subject
    if subject.contrast:
        return Wording(subject.quantity, Text("the {} for {}", subject.contrast, MetricName(subject.metric)))
    return subject.metric if subject.metric.startswith(JOIN) else MetricName(subject.metric)


def _value(rule: Rule, finding: Finding) -> str:
    """With every digit if the rounded value would seem to be the limit, and is not."""
    value, limit = finding.estimate.value, rule.limit
    return repr(value).removesuffix(".0") if amount(value) == amount(limit) and value != limit else amount(value)


def _place(findings: Findings, finding: Finding) -> str:
    """The window and the slice, as the end of a phrase."""
    places: list[TextPart] = [key_phrase(finding.key.items())] if finding.key else []
    if finding.window is not None:
        snapshot, window = findings.groups.snapshot, finding.window
        start = snapshot.span(window)[0].isoformat()
        places.insert(0, Wording(f"window={start!r}", f"the window of {window_text(snapshot, window)}"))
    return Text(" for {}", Text.joined(" and ", places)) if places else ""
