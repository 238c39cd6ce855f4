"""Rules such as ``auc >= 0.7`` or ``recall@0.1 >= 0.9``, for gates and alerts. They are parsed, never run as code.

A rule is true or false only if it is so for every value that the metric's bounds allow. Otherwise, and for NaN,
it is unknown.
"""

import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.inputs.errors import InputError, listed, quoted
from streameval.inputs.key_columns import texts_equal_to
from streameval.inputs.keys import key_text
from streameval.results.about import About
from streameval.results.disparity import Contrast, Disparities, Disparity
from streameval.results.estimate import Estimates, exactly
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.members import metric_name, parse_number
from streameval.results.metric import Unit
from streameval.results.sliced_result import SlicedResult
from streameval.results.windowed_result import WindowedResult

_MAX_LENGTH = 1000
_COMPARISON = re.compile(r"(.*?)(>=|<=|==|!=|>|<)([^<>=!]*)")
_SCOPE = re.compile(r"((?:overall\.){1,2}|slices\.|windows\.)?(.*)", re.IGNORECASE | re.ASCII | re.DOTALL)
_CONTRAST = re.compile(r"(?:(gap|ratio|average)\.)?(.*)", re.IGNORECASE | re.ASCII | re.DOTALL)
# The brackets follow the metric's name, or else its @. A key may itself hold commas and brackets, as (0, 2] does.
_NAMED_SLICE = re.compile(r"(?P<before>[^\[]*)\[(?P<key>[^=]+=.*)\](?P<after> *@[^\]]*)?", re.DOTALL)
_NEXT_COLUMN = re.compile(r",(?=[^,=]+=)")
_OPERATORS: dict[str, Callable[[Any, float], Any]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}

Reader: TypeAlias = Callable[[GroupBy, str], Estimates]


class Check(NamedTuple):
    """A rule's verdict on one part of a result."""

    rule: "Rule"
    # The part's place among the result's windows, if it is in one, and its key, if it is a slice.
    window: int | None
    key: Mapping[str, str]
    # None is unknown.
    verdict: bool | None
    value: float
    bounds: tuple[float, float]
    rows: int
    # For a gap, a ratio or an average, the slices that gave it.
    disparity: Disparity | None = None


class Verdicts(NamedTuple):
    """A rule's verdicts on many parts, as columns. Without `parts`, the one row is the whole result."""

    rule: "Rule"
    parts: GroupBy | None
    estimates: Estimates
    # The used rows, and those that `min_rows` counts.
    rows: Floats
    sizes: Floats
    is_true: Mask
    is_false: Mask
    disparities: Disparities | None = None

    def checks(self, places: Integers) -> Iterator[Check]:
        parts = None if self.parts is None else self.parts.take(places)
        columns = (self.is_true, self.is_false, self.estimates.value, *self.estimates.bounds, self.rows)
        for at, row in enumerate(zip(*(column[places].tolist() for column in columns), strict=True)):
            is_true, is_false, value, low, high, rows = row
            window = None if parts is None or not parts.by_window else int(parts.window_places[at])
            verdict = is_true if is_true or is_false else None
            key = {} if parts is None else parts.key(at)
            disparity = self.disparities.at(int(places[at])) if self.disparities else None
            yield Check(self.rule, window, key, verdict, value, (low, high), int(rows), disparity)


@dataclass(frozen=True)
class Rule:
    text: str
    # Of the number, as tables have it.
    name: str
    operator: str
    limit: float
    # What stands before the metric's name: "overall.", "slices.", "windows." or nothing.
    scope: str = ""
    # The key of the one slice that is meant, by column.
    key: tuple[tuple[str, str], ...] = ()
    # The rule is about the slices' gap, ratio or average in its measure. A key then chooses the slices.
    contrast: Contrast | None = None
    # The limit was written with a %.
    is_in_percent: bool = False

    @classmethod
    def parse(cls, text: str) -> "Rule":
        match = _COMPARISON.fullmatch(text.strip()) if len(text) <= _MAX_LENGTH else None
        if not match:
            raise InputError(f"{quoted(text)} is not a rule; write a metric, a comparison and a number: 'auc >= 0.7'")
        scope, subject = _SCOPE.findall(match[1].strip())[0]
        word, subject = _CONTRAST.findall(subject)[0]
        contrast = Contrast(word.lower()) if word else None
        key = []
        if named := _NAMED_SLICE.fullmatch(subject):
            subject = named["before"] + (named["after"] or "")
            pairs = (pair.partition("=") for pair in _NEXT_COLUMN.split(named["key"]))
            key = [(key_text(name.strip()), key_text(value.strip())) for name, _, value in pairs]
        name, limit = metric_name(subject), parse_number(match[3].removesuffix("%"))
        return cls(text.strip(), name, match[2], limit, scope.lower(), tuple(key), contrast, match[3].endswith("%"))

    @property
    def quantity(self) -> str:
        """The name of the number that is compared."""
        return f"{self.contrast}.{self.name}" if self.contrast else self.name

    @property
    def subject(self) -> str:
        """What stands before the comparison, in one spelling."""
        key = ",".join(f"{name}={value}" for name, value in self.key)
        return f"{self.scope}{self.quantity}" + (f"[{key}]" if key else "")

    @property
    def is_about_skipping(self) -> bool:
        return self.name.partition("@")[0] in ("skipped", "skipped_share") and not self.contrast

    def require_unit(self, unit: Unit) -> None:
        """Raises InputError if the limit may have been meant on another scale than that of the number."""
        is_percent = unit is Unit.PERCENT and self.contrast is not Contrast.RATIO
        if self.is_in_percent and not is_percent:
            raise InputError(f"{self.quantity} is not in percent; write its limit without %, and a share from 0 to 1")
        if is_percent and not self.is_in_percent and 0 < abs(self.limit) <= 1:
            raise InputError(
                f"{quoted(self.text)} is ambiguous, since {self.quantity} is in percent; "
                f"write {100 * self.limit:.12g}% or {self.limit:.12g}%"
            )

    def validate(self, empty: Any, key_columns: Collection[str] | None = None) -> None:
        """Raise InputError now for a name that the results of this accumulator will not have."""
        snapshot = snapshot_behind(empty)
        if self.scope == "windows." and not (snapshot and snapshot.is_windowed):
            raise InputError(f"{quoted(self.text)} is about windows, but there is no --window")
        if (self.scope == "slices." or self.key or self.contrast) and not (snapshot and snapshot.is_sliced):
            raise InputError(f"{quoted(self.text)} is about slices, but there is no --by")
        if self.key and self.scope == "windows." and not self.contrast:
            raise InputError("windows. means all slices together; without it, a rule reads one slice in each window")
        if self.key and snapshot and snapshot.is_group_mean(self.name):
            raise InputError(f"{self.name} is about all slices together, so it cannot name one")
        if self.contrast and snapshot and snapshot.is_group_mean(self.name):
            raise InputError(f"{self.name} is about all slices together, so it has no {self.contrast} between them")
        for name, _ in self.key:
            if key_columns is not None and name.casefold() not in map(str.casefold, key_columns):
                raise InputError(f"{quoted(name)} is not one of the --by columns {listed(key_columns)}")
        self.verdicts(empty)
        self.require_unit(about_of(empty).metric(self.name).unit)

    def verdicts(self, result: Any, min_rows: int = 1) -> Verdicts:
        """For a gate: on each part that the rule is about. A gap or a ratio passes over slices under `min_rows`."""
        snapshot = snapshot_behind(result)
        if snapshot is None:
            return self._judged(
                None, result.estimate(self.name).mapped(np.atleast_1d), result.n, result.n + result.unscored
            )
        by_window, by_slice = self.grouping(snapshot)
        if self.contrast:
            return self._between_slices(snapshot, by_window, min_rows)
        return self._on_parts(snapshot, by_window, by_slice)

    def on_count(self, count: int) -> Verdicts:
        """On a number that belongs to no rows, so that it is always judged."""
        return self._judged(None, exactly(np.array([count])), 0, np.inf)

    def grouping(self, snapshot: Snapshot) -> tuple[bool, bool]:
        """Whether a gate judges the rule in each window, and in each slice."""
        return snapshot.is_windowed and not self.scope.startswith(("overall.", "slices.")), self._is_about_slices(
            snapshot
        )

    def window_verdicts(self, snapshot: Snapshot, read: Reader | None = None, min_rows: int = 1) -> Iterator[Verdicts]:
        """For an alert: always within each window. A rule without a scope is about its whole as well as each slice.

        `read` gives the numbers, if they are not the snapshot's own.
        """
        if self.contrast:
            yield self._between_slices(snapshot, True, min_rows, read)
            return
        by_slice = self._is_about_slices(snapshot)
        if by_slice and not (self.scope or self.key):
            yield self._on_parts(snapshot, True, False, read)
        yield self._on_parts(snapshot, True, by_slice, read)

    def holds_for(self, value: float) -> bool | None:
        """None if the value is undefined."""
        return None if value != value else bool(self.compare(value))

    def compare(self, values: Any) -> Any:
        return _OPERATORS[self.operator](values, self.limit)

    def names(self, parts: GroupBy) -> Mask:
        """Which of these have the rule's key. Without one, all do."""
        is_named = np.ones(len(parts), np.bool_)
        columns = {name.casefold(): texts for name, texts in parts.key_columns.items()} | dict(parts.key_columns)
        for name, text in self.key:
            texts = columns.get(name, columns.get(name.casefold()))
            is_named &= False if texts is None else texts_equal_to(texts, text)
        return is_named

    def _is_about_slices(self, snapshot: Snapshot) -> bool:
        is_named = bool(self.key) or self.scope in ("", "slices.")
        return snapshot.is_sliced and is_named and not snapshot.is_group_mean(self.name)

    def _on_parts(self, snapshot: Snapshot, by_window: bool, by_slice: bool, read: Reader | None = None) -> Verdicts:
        is_expired = self.name == "expired" and snapshot.is_windowed
        if is_expired or not (by_window or by_slice):
            whole = snapshot.group_by()
            estimates = exactly(np.array([snapshot.cells.expired])) if is_expired else _get(whole, self.name)
            return self._judged(None, estimates, whole.rows, whole.sizes)
        parts = self._named(snapshot.group_by(by_window=by_window, by_slice=by_slice))
        return self._judged(parts, (read or _get)(parts, self.name), parts.rows, parts.sizes)

    def _between_slices(
        self, snapshot: Snapshot, by_window: bool, min_rows: int, read: Reader | None = None
    ) -> Verdicts:
        assert self.contrast is not None
        slices = self._named(snapshot.group_by(by_window=by_window, by_slice=True))
        metric = (read or _get)(slices, self.name)
        wholes = snapshot.group_by(by_window=by_window, by_slice=False)
        disparities = Disparities(self.contrast, slices, metric, min_rows, len(wholes) if by_window else None)
        verdicts = self._judged(wholes, disparities.estimates, wholes.rows, wholes.sizes)
        return verdicts._replace(disparities=disparities)

    def _named(self, parts: GroupBy) -> GroupBy:
        return parts.take(np.flatnonzero(self.names(parts))) if self.key else parts

    def _judged(self, parts: GroupBy | None, estimates: Estimates, rows: Any, sizes: Any) -> Verdicts:
        value, low, high, _ = estimates
        cases = np.array([self.compare(x) for x in (low, high, np.clip(self.limit, low, high))])
        is_defined = (low == low) & (value == value)
        is_true, is_false = is_defined & cases.all(axis=0), is_defined & ~cases.any(axis=0)
        counts = np.atleast_1d(rows), np.atleast_1d(sizes)
        return Verdicts(self, parts, estimates, *counts, is_true, is_false)


def _get(groups: GroupBy, name: str) -> Estimates:
    return groups.get([name])[0]


def snapshot_behind(result: Any) -> Snapshot | None:
    return result.snapshot if isinstance(result, SlicedResult | WindowedResult) else None


def about_of(result: Any) -> About:
    """Without working anything out."""
    about: About = (snapshot_behind(result) or result).about
    return about
