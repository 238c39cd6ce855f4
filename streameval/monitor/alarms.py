"""What an alert's rule is about: the metrics, their change, the scores, their drift, or the input's health."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from streameval.inputs.errors import InputError, quoted
from streameval.monitor.outlook import Outlook
from streameval.results.breakdown import Breakdown
from streameval.results.doubts import Doubts
from streameval.results.estimate import Estimates
from streameval.results.findings import Findings, judge
from streameval.results.group_by import GroupBy
from streameval.results.metric import Unit
from streameval.results.rules import Rule

_HEALTH_NAMES = ("silence", "rejected_share")
# These are about drift without saying so. Its `ks` must say so, since a binary result has one too.
_DRIFT_NAMES = ("psi", "js", "estimated")
_PREFIXES = ("change", "scores", "drift")
_OPPOSITES = {">=": "<", "<=": ">", ">": "<=", "<": ">=", "==": "!=", "!=": "=="}


def drift_name(name: str) -> str:
    """What a monitor calls a number of a drift result."""
    return name if re.split("[._@]", name)[0] in _DRIFT_NAMES else f"drift.{name}"


def stored_name(rule: Rule) -> str:
    """Folders hold their verdicts under this text, so its spelling must not change."""
    return f"{rule.subject} {rule.operator} {rule.limit!r}"


def source_of(rule: Rule) -> str:
    """One of "metrics", "change", "scores", "drift" and "health"."""
    name = rule.subject.metric
    if name.partition("@")[0] in _HEALTH_NAMES:
        return "health"
    if drift_name(name) == name:
        return "drift"
    first, _, rest = name.partition(".")
    return first if rest and first in _PREFIXES else "metrics"


def needs_labels(rule: Rule) -> bool:
    return source_of(rule) in ("metrics", "change")


def findings_of(rule: Rule, every_rule: Sequence[Rule], outlook: Outlook, min_rows: int) -> Iterator[Findings]:
    """In each window: of the wholes, and then of the slices. Another rule may allow for missing predictions."""
    rows = _rows_for(rule, outlook)
    # An alert on skipped rows says what is wrong, so it allows for them where its opposite is true.
    allowances = [replace(_in_each_window(it, rows)[-1], operator=_OPPOSITES[it.operator]) for it in every_rule]
    doubts = Doubts(rows, allowances, min_rows)
    if source_of(rule) == "change":
        rows = _Change(rows, outlook)
    for each in _in_each_window(rule, rows):
        yield judge(each, rows, min_rows)._replace(doubts=list(doubts.within_groups(each.subject)))


def require_answerable(rule: Rule, empty: Outlook, key_columns: Collection[str]) -> None:
    """Raise InputError now for a rule that could never have a verdict."""
    text, own = quoted(rule.text), _without_source(rule)
    if source_of(rule) == "health":
        if str(rule.subject) not in _HEALTH_NAMES:
            raise InputError(f"{text} is about the whole monitor, so it takes no window, slice or @")
        rule.require_unit(Unit.RATE)
        return
    if own.subject.metric == "expired":
        raise InputError(f"{text} cannot be an alert: expired rows belong to no window")
    judge(own, _rows_for(rule, empty), 1)
    own.subject.require_key_among(key_columns)
    if own.subject.metric.startswith("estimated.") and not empty.has_estimates:
        raise InputError(f"{text} needs a reference with labels, such as a state from `streameval binary`")
    if source_of(rule) == "change":
        if empty.reference is None:
            raise InputError(f"{text} needs a reference (--reference): a span such as 7d, or a state")
        try:
            list(findings_of(rule, (), empty, 1))
        except InputError as error:
            raise InputError(f"{text} cannot be read in the reference: {error}") from None


class _Change(Breakdown):
    """Each number is less that of the reference."""

    def __init__(self, rows: Breakdown, outlook: Outlook) -> None:
        super().__init__(rows.overall, is_windowed=rows.is_windowed, is_sliced=rows.is_sliced)
        self._outlook = outlook

    def get(self, groups: GroupBy, names: Sequence[str]) -> list[Estimates]:
        return [self._outlook.change(groups, name) for name in names]


def _rows_for(rule: Rule, outlook: Outlook) -> Breakdown:
    """Raises InputError if this monitor keeps nothing that the rule could read."""
    snapshot = outlook.metrics if needs_labels(rule) else outlook.scores
    if snapshot is None:
        raise InputError(f"{quoted(rule.text)} is about scores, which only a prediction of one number has")
    if source_of(rule) == "drift" and (snapshot := outlook.drift) is None:
        raise InputError(
            f"{quoted(rule.text)} needs a reference (--reference): a span such as 7d, "
            "or a state from `streameval scores` or `streameval binary`"
        )
    return Breakdown(snapshot.whole, is_windowed=True, is_sliced=snapshot.is_sliced)


def _without_source(rule: Rule) -> Rule:
    first, _, rest = rule.subject.metric.partition(".")
    return replace(rule, subject=replace(rule.subject, metric=rest)) if rest and first in _PREFIXES else rule


def _in_each_window(rule: Rule, rows: Breakdown) -> list[Rule]:
    """As the rules of a gate. An alert without a scope is about each window's whole as well as each of its slices."""
    subject = _without_source(rule).subject
    _, by_slice = subject.grouping(rows)
    scopes = ["windows."] if not by_slice else [""] if subject.scope or subject.key else ["windows.", ""]
    return [replace(rule, subject=replace(subject, scope=scope)) for scope in scopes]
