"""An alert's rule: what it is about, the groups that are large enough for it, and its verdict in each."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array, Floats, Integers, Mask
from streameval.inputs.errors import InputError, quoted
from streameval.jobs.drift import is_binary
from streameval.monitor.health import COUNTS, SIGNALS
from streameval.monitor.outlook import Outlook, drift_name
from streameval.results.arithmetic import ratio
from streameval.results.breakdown import Breakdown
from streameval.results.disparity import Disparities
from streameval.results.doubts import Doubts
from streameval.results.estimate import Estimates, combined, exactly
from streameval.results.findings import JOIN, judge
from streameval.results.group_by import GroupBy
from streameval.results.metric import Unit
from streameval.results.reference import Reference
from streameval.results.rules import Rule

# The key of all rows together, as JSON.
WHOLE = json.dumps({})

# Unless `min_rows` says otherwise, a slice needs this many rows: for most rules, for drift, and of each of two classes.
SLICE_ROWS, DRIFT_ROWS, CLASS_ROWS = 200, 500, 30

NO_REFERENCE_YET = "the earlier window that is its reference has too few rows, or none"

# Numbers of a window as a whole, which follow from its tallies.
_TALLIED = ("predictions", "coverage", "missing_share")
_OPPOSITES = {">=": "<", "<=": ">", ">": "<=", "<": ">=", "==": "!=", "!=": "=="}


class Source(Enum):
    """Where a rule's number is read."""

    METRICS = auto()
    CHANGE = auto()
    SCORES = auto()
    DRIFT = auto()
    TALLIES = auto()
    # Of the whole monitor, and of no window: its health, and its counts of events.
    MONITOR = auto()


_PREFIXES = {"change": Source.CHANGE, "scores": Source.SCORES, "drift": Source.DRIFT}


class Verdicts(NamedTuple):
    """A rule in some windows, with a row for each group: first the wholes, and then the slices."""

    # By their places among the outlook's.
    windows: Integers
    # As JSON.
    keys: Array
    rows: Floats
    estimates: Estimates
    # A group that cannot be judged is neither.
    is_true: Mask
    is_false: Mask
    # For each window whose whole cannot be judged, why not.
    obstacles: dict[int, str]
    # Of a gap, a ratio or an average.
    disparities: Disparities | None = None


@dataclass(frozen=True)
class AlertRule:
    # As it was written, and as its source names the number.
    written: Rule
    rule: Rule
    source: Source
    # A count is exact however few the rows are, so it needs no minimum.
    is_count: bool

    @classmethod
    def parse(cls, text: str, empty: Outlook, key_columns: Collection[str]) -> "AlertRule":
        """Raises InputError for a rule that a monitor with this outlook on no rows could never judge."""
        written = Rule.parse(text)
        source, name = _source_of(written, empty)
        rule = replace(written, subject=replace(written.subject, metric=name))
        if source in (Source.MONITOR, Source.TALLIES):
            _require_whole(rule, source)
            return cls(written, rule, source, name == "predictions")
        if name == "expired":
            raise InputError(f"{quoted(text)} cannot be an alert: expired rows belong to no window")
        rows = _rows_for(rule, source, empty)
        judge(rule, rows, 1)
        rule.subject.require_key_among(key_columns)
        _require_reference(rule, source, empty)
        metric = rows.overall.about.metric(name)
        is_count = metric.is_count or name.partition("@")[0] in ("n", "skipped")
        columns = {column.casefold(): column for column in key_columns}
        key = {column if column in key_columns else columns[column.casefold()]: it for column, it in rule.subject.key}
        rule = replace(rule, subject=replace(rule.subject, key=tuple(sorted(key.items()))))
        return cls(written, rule, source, is_count and source is not Source.CHANGE and not rule.subject.contrast)

    @property
    def name(self) -> str:
        """Folders hold their verdicts under this text, so its spelling must not change."""
        return f"{self.written.subject} {self.rule.operator} {self.rule.limit!r}"

    @property
    def number(self) -> str:
        return self.rule.subject.metric

    @property
    def needs_labels(self) -> bool:
        is_coverage = self.source is Source.TALLIES and self.number == "coverage"
        return is_coverage or self.source in (Source.METRICS, Source.CHANGE)

    @property
    def has_reference(self) -> bool:
        return self.source in (Source.CHANGE, Source.DRIFT)

    def decide(self, values: Floats) -> tuple[Mask, Mask]:
        """Where it is true, and where it is false. The estimate decides, wherever its bounds lie."""
        return self.rule.decide(exactly(values))

    def verdicts(self, outlook: Outlook, min_rows: int | None, every_rule: Sequence["AlertRule"]) -> Verdicts:
        """Another of the monitor's rules may allow for missing predictions."""
        if self.source is Source.TALLIES:
            return self._tallied(outlook)
        rows = _rows_for(self.rule, self.source, outlook)
        judged = _LargeGroups(rows, self, outlook, min_rows)
        allowances = [rule.allowance(rows) for rule in every_rule]
        doubts = Doubts(rows, allowances, judged.least_rows)
        parts = [self._verdicts_in(rule, judged, doubts) for rule in _in_each_window(self.rule, rows)]
        parts += self._absent_slice(parts[-1], outlook, rows)
        windows, keys, sizes, estimates, is_true, is_false, _, _ = zip(*parts, strict=True)
        return parts[0]._replace(
            windows=np.concatenate(windows),
            keys=np.concatenate(keys),
            rows=np.concatenate(sizes),
            estimates=combined(estimates),
            is_true=np.concatenate(is_true),
            is_false=np.concatenate(is_false),
        )

    def allowance(self, rows: Breakdown) -> Rule:
        """As a gate. An alert on skipped rows says what is wrong, so it allows for them where its opposite is true."""
        rule = self.rule
        if self.number == "missing_share":
            rule = replace(rule, subject=replace(rule.subject, metric="skipped_share", scope=""))
        return replace(_in_each_window(rule, rows)[-1], operator=_OPPOSITES[rule.operator])

    def _verdicts_in(self, rule: Rule, judged: "_LargeGroups", doubts: Doubts) -> Verdicts:
        """A group that is in doubt, as one with missing predictions is, may raise an alert, but it resolves none."""
        findings = judge(rule, judged, 0)
        if not self.is_count:
            findings = findings._replace(doubts=list(doubts.within_groups(rule.subject)))
        groups, estimates = findings.groups, findings.estimates
        is_true, is_false = self.decide(estimates.value)
        is_false &= ~findings.is_in_doubt
        obstacles = {}
        if not groups.by_slice:
            for finding in findings.at(np.flatnonzero(~is_true & ~is_false)):
                assert finding.window is not None
                obstacles[finding.window] = judged.obstacles.get(finding.window) or str(
                    finding.doubt or f"{rule.subject.quantity} is undefined in that window"
                )
        estimates = estimates.mapped(lambda column: column.astype(np.float64))
        keys, windows = _keys_of(groups), groups.window_places
        return Verdicts(windows, keys, groups.rows, estimates, is_true, is_false, obstacles, findings.disparities)

    def _absent_slice(self, found: Verdicts, outlook: Outlook, rows: Breakdown) -> list[Verdicts]:
        """A count of the one slice that a rule names is 0 in a window that lacks the slice."""
        key = dict(self.rule.subject.key)
        if not (self.is_count and key and tuple(key) == rows.snapshot.store.key_names):
            return []
        windows = np.setdiff1d(np.arange(len(outlook.spans)), found.windows)
        zeros, keys = np.zeros(len(windows)), np.full(len(windows), json.dumps(key), object)
        return [Verdicts(windows, keys, zeros, exactly(zeros), *self.decide(zeros), {})]

    def _tallied(self, outlook: Outlook) -> Verdicts:
        tallies = outlook.tallies
        shares = {"coverage": tallies.coverage, "missing_share": ratio(tallies.missing, tallies.predictions)}
        rows = tallies.predictions.astype(np.float64)
        values, keys = shares.get(self.number, rows), np.full(len(rows), WHOLE, object)
        return Verdicts(np.arange(len(rows)), keys, rows, exactly(values), *self.decide(values), {})


class _LargeGroups(Breakdown):
    """Gives a rule's number where the group, and its reference, have the rows for it. Elsewhere it is NaN."""

    def __init__(self, rows: Breakdown, rule: AlertRule, outlook: Outlook, min_rows: int | None) -> None:
        super().__init__(rows.overall, is_windowed=True, is_sliced=rows.is_sliced)
        self._rule, self._outlook, self._min_rows = rule, outlook, min_rows
        self.least_rows = (DRIFT_ROWS if rule.source is Source.DRIFT else SLICE_ROWS) if min_rows is None else min_rows
        self._needs_labelled_reference = rule.source is Source.CHANGE or rule.number.startswith("estimated.")
        self._reference = None
        if rule.has_reference:
            self._reference = outlook.reference if self._needs_labelled_reference else outlook.score_reference
        # By window, why its whole has no number.
        self.obstacles: dict[int, str] = {}

    def get(self, groups: GroupBy, names: Sequence[str]) -> list[Estimates]:
        is_change = self._rule.source is Source.CHANGE
        found = [self._outlook.change(groups, name) for name in names] if is_change else groups.get(names)
        if self._rule.is_count:
            return found
        is_large, has_reference = self._is_large(groups), self._has_reference(groups)
        if not groups.by_slice:
            too_few = f"it has fewer rows than min_rows (--min-rows), {self.least_rows:,}"
            self.obstacles.update(dict.fromkeys(np.flatnonzero(~is_large).tolist(), too_few))
            self.obstacles.update({at: self._why_no_reference(at) for at in np.flatnonzero(~has_reference).tolist()})
        return [each.mapped(lambda column: np.where(is_large & has_reference, column, np.nan)) for each in found]

    def _why_no_reference(self, window: int) -> str:
        outlook = self._outlook
        if outlook.lag is None or outlook.pinned:
            return "its reference has too few rows, or none"
        if self._needs_labelled_reference and not outlook.can_be_reference(outlook.earlier_spans[[window]]).item():
            return "its reference still waits for labels; make reference (--reference) longer than they take"
        return NO_REFERENCE_YET

    def _is_large(self, groups: GroupBy) -> Mask:
        if self._min_rows is not None:
            return groups.sizes >= self._min_rows
        if not groups.by_slice:
            return np.full(len(groups), True)
        rows = groups.sizes if self._rule.rule.subject.is_about_skipping else groups.rows
        return (rows >= self.least_rows) & self._has_both_classes(groups, None)

    def _has_reference(self, groups: GroupBy) -> Mask:
        """A rolling one may be a window in which the log began or stopped, and whose few rows would look like drift."""
        reference = self._reference
        if reference is None:
            return np.full(len(groups), True)
        rows = reference.get(groups, "n").value
        if self._min_rows is None and groups.by_slice and reference.snapshot.is_sliced:
            return (rows >= self.least_rows) & self._has_both_classes(groups, reference)
        if self._min_rows is None and self._outlook.lag is not None:
            return rows >= np.clip(groups.rows / 4, 1, self.least_rows)
        return rows > 0

    def _has_both_classes(self, groups: GroupBy, reference: Reference | None) -> Mask | bool:
        """With weights, a class has the larger of its weight and its share of the rows."""
        kind = groups.kind if reference is None else reference.snapshot.store.kind
        if not (self._rule.needs_labels and is_binary(kind)) or self._rule.rule.subject.is_about_skipping:
            return True
        names = "n", "positives", "negatives"
        found = groups.get(names) if reference is None else [reference.get(groups, name) for name in names]
        rows, positives, negatives = (each.value.astype(np.float64) for each in found)
        smaller = np.minimum(positives, negatives)
        return np.maximum(smaller, rows * ratio(smaller, positives + negatives)) >= CLASS_ROWS


def _source_of(rule: Rule, empty: Outlook) -> tuple[Source, str]:
    """With the name that the source has for the number."""
    name = rule.subject.metric
    first, _, rest = name.partition(".")
    if name.startswith(JOIN) or name.partition("@")[0] in SIGNALS:
        return Source.MONITOR, name
    if name == "coverage" and name in empty.metrics.about.metrics:
        raise InputError("coverage has two meanings here; write a level, as in coverage@0.9, or else label_coverage")
    if name in (*_TALLIED, "label_coverage"):
        return Source.TALLIES, name.removeprefix("label_")
    if name in COUNTS:
        return Source.MONITOR, JOIN + name
    if drift_name(name) == name:
        return Source.DRIFT, name
    return (_PREFIXES[first], rest) if rest and first in _PREFIXES else (Source.METRICS, name)


def _require_whole(rule: Rule, source: Source) -> None:
    subject, text = rule.subject, quoted(rule.text)
    has_parts = bool(subject.key or subject.contrast or subject.scope == "slices." or "@" in subject.metric)
    if source is Source.TALLIES and has_parts:
        raise InputError(f"{text} is about each window as a whole, so it takes no slice")
    if source is Source.MONITOR and (has_parts or subject.scope):
        raise InputError(f"{text} is about the whole monitor, so it takes no window, slice or @")
    if subject.metric.startswith(JOIN) and subject.metric.removeprefix(JOIN) not in COUNTS:
        raise InputError(f"a monitor's counts are {', '.join(JOIN + name for name in COUNTS)}")
    rule.require_unit(Unit.RATE)


def _require_reference(rule: Rule, source: Source, empty: Outlook) -> None:
    text = quoted(rule.text)
    if rule.subject.metric.startswith("estimated.") and not empty.has_estimates:
        raise InputError(f"{text} needs a reference with labels, such as a state from `streameval binary`")
    if source is Source.CHANGE:
        if empty.reference is None:
            raise InputError(f"{text} needs a reference (--reference): a span such as 7d, or a state")
        try:
            empty.change(empty.metrics.windows, rule.subject.metric)
        except InputError as error:
            raise InputError(f"{text} cannot be read in the reference: {error}") from None


def _rows_for(rule: Rule, source: Source, outlook: Outlook) -> Breakdown:
    """Raises InputError if this monitor keeps nothing that the rule could read."""
    snapshot = outlook.metrics if source in (Source.METRICS, Source.CHANGE) else outlook.scores
    if snapshot is None:
        raise InputError(f"{quoted(rule.text)} is about scores, which only a prediction of one number has")
    if source is Source.DRIFT and (snapshot := outlook.drift) is None:
        raise InputError(
            f"{quoted(rule.text)} needs a reference (--reference): a span such as 7d, "
            "or a state from `streameval scores` or `streameval binary`"
        )
    return Breakdown(snapshot.whole, is_windowed=True, is_sliced=snapshot.is_sliced)


def _in_each_window(rule: Rule, rows: Breakdown) -> list[Rule]:
    """As the rules of a gate. An alert without a scope is about each window's whole as well as each of its slices."""
    subject = rule.subject
    _, by_slice = subject.grouping(rows)
    scopes = ["windows."] if not by_slice else [""] if subject.scope or subject.key else ["windows.", ""]
    return [replace(rule, subject=replace(subject, scope=scope)) for scope in scopes]


def _keys_of(groups: GroupBy) -> Array:
    """As JSON."""
    if groups.grouping.keys is None:
        return np.full(len(groups), WHOLE, object)
    _, firsts, places = np.unique(groups.grouping.keys, return_index=True, return_inverse=True)
    columns = {name: texts.to_pylist() for name, texts in groups.take(firsts).key_columns.items()}
    keys = (dict(zip(columns, texts, strict=True)) for texts in zip(*columns.values(), strict=True))
    return np.array(list(map(json.dumps, keys)), object)[places]
