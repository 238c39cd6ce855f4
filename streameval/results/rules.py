"""Rules such as ``auc >= 0.7``, for gates and alerts, and the names in them. They are parsed, never run as code."""

import operator
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.errors import InputError, listed, quoted
from streameval.inputs.key_columns import key_phrase, texts_among
from streameval.inputs.keys import key_text
from streameval.results.breakdown import Breakdown
from streameval.results.disparity import Contrast, Disparities
from streameval.results.estimate import Estimates
from streameval.results.group_by import GroupBy
from streameval.results.members import metric_name, parse_number
from streameval.results.metric import SHARE, Unit

_MAX_LENGTH = 1000
_COMPARISON = re.compile(r"(.*?)(>=|<=|==|!=|>|<)([^<>=!]*)")
_PREFIXES = re.compile(
    r"(overall\.|slices\.|windows\.)?(?:(gap|ratio|average)\.)?(.*)", re.IGNORECASE | re.ASCII | re.DOTALL
)
# The brackets follow the metric's name, or else its @. A key may itself hold commas and brackets, as (0, 2] does.
_NAMED_SLICE = re.compile(r"(?P<before>[^\[]*)\[(?P<key>[^=]+=.*)\](?P<after> *@[^\]]*)?", re.DOTALL)
_NEXT_COLUMN = re.compile(r",(?=[^,=]+=)")
_OPERATORS: dict[str, Callable[[Floats, float], Mask]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Subject:
    """What stands before a rule's comparison: a number, and the groups of rows in which it is read."""

    # As tables have it.
    metric: str
    # "overall.", "slices.", "windows." or nothing.
    scope: str = ""
    # The slices' gap, ratio or average in the metric is meant.
    contrast: Contrast | None = None
    # Only the slices with this text in each of these columns are meant.
    key: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        if not isinstance(text, str):
            raise InputError(f"a number's name such as 'auc' or 'recall@0.5' is needed, not {quoted(text)}")
        scope, contrast, name = _PREFIXES.findall(text.strip())[0]
        key = []
        if named := _NAMED_SLICE.fullmatch(name):
            name = named["before"] + (named["after"] or "")
            pairs = (pair.partition("=") for pair in _NEXT_COLUMN.split(named["key"]))
            key = [(key_text(column.strip()), key_text(value.strip())) for column, _, value in pairs]
        # A class may have any name, even one with a line break.
        stem, _, at = name.partition("@")
        metric = f"{metric_name(stem)}@{at.strip()}" if at.strip() else metric_name(name)
        return cls(metric, scope.lower(), Contrast(contrast.lower()) if contrast else None, tuple(key))

    def __str__(self) -> str:
        """A monitor's folder holds its verdicts under this spelling, so it must not change."""
        key = ",".join(f"{column}={value}" for column, value in self.key)
        return self.scope + self.quantity + (f"[{key}]" if key else "")

    @property
    def quantity(self) -> str:
        return f"{self.contrast}.{self.metric}" if self.contrast else self.metric

    @property
    def is_about_skipping(self) -> bool:
        return self.metric.partition("@")[0] in ("skipped", "skipped_share") and not self.contrast

    @property
    def in_each_slice(self) -> Self:
        """What a gap, a ratio or an average is taken of."""
        return replace(self, contrast=None, scope="" if self.scope in ("", "windows.") else "slices.")

    def require_in(self, rows: Breakdown) -> None:
        """Raises InputError if it is about groups that such a result cannot have."""
        name, is_about_slices = quoted(str(self)), bool(self.scope == "slices." or self.key or self.contrast)
        if self.scope == "windows." and not rows.is_windowed:
            raise InputError(f"{name} is about windows, but there is no --window, or in Python window")
        if is_about_slices and not rows.is_sliced:
            raise InputError(f"{name} is about slices, but there is no --by, or in Python by")
        if self.key and self.scope == "windows." and not self.contrast:
            raise InputError("windows. means all slices together; without it, a rule reads one slice in each window")
        if rows.is_of_whole(self.metric) and (is_about_slices or self.scope == "windows."):
            raise InputError(f"{self.metric} counts rows that are in no window or slice, so write it alone")
        if self.key and rows.is_of_all_slices(self.metric):
            raise InputError(f"{self.metric} is about all slices together, so it cannot name one")
        if self.contrast and rows.is_of_all_slices(self.metric):
            raise InputError(f"{self.metric} is about all slices together, so it has no {self.contrast} between them")
        self.require_key_among(rows.snapshot.store.key_names)

    def require_key_among(self, columns: Collection[str]) -> None:
        """No columns are known while there are no rows."""
        for column, _ in self.key:
            if columns and column.casefold() not in map(str.casefold, columns):
                raise InputError(f"{quoted(column)} is not one of the columns of by (--by): {listed(columns)}")

    def grouping(self, rows: Breakdown) -> tuple[bool, bool]:
        """Whether it has a value in each window, and in each slice."""
        if rows.is_of_whole(self.metric):
            return False, False
        by_window = rows.is_windowed and self.scope in ("", "windows.")
        by_slice = rows.is_sliced and (bool(self.key) or self.scope in ("", "slices."))
        return by_window, by_slice and not (self.contrast or rows.is_of_all_slices(self.metric))

    def groups(self, rows: Breakdown) -> GroupBy:
        """Those in each of which it has a value."""
        by_window, by_slice = self.grouping(rows)
        groups = rows.group_by(by_window, by_slice)
        return groups.take(np.flatnonzero(self.matches(groups))) if self.key and by_slice else groups

    def matches(self, groups: GroupBy) -> Mask:
        """Which of these have its key. Without one, all do."""
        is_match = np.ones(len(groups), np.bool_)
        for column, text in self.key:
            columns = {name.casefold(): texts for name, texts in groups.key_columns.items()}
            texts = groups.key_columns.get(column, columns.get(column.casefold()))
            is_match &= False if texts is None else texts_among(texts, [text])
        return is_match

    def value(self, rows: Breakdown) -> float:
        """Raises InputError unless it means just one number."""
        self.require_in(rows)
        name, (by_window, by_slice) = quoted(str(self)), self.grouping(rows)
        if by_window or (by_slice and not self.key):
            raise InputError(
                f"{name} means a number for each {'window' if by_window else 'slice'}; "
                f"write {quoted(str(replace(self, scope='')))} for that of all rows, or use to_table() for each"
            )
        if self.contrast:
            return float(self.disparities(rows, 1).estimates.value[0])
        if not by_slice:
            return rows.get(rows.whole, [self.metric])[0].value.item(0)
        slices = self.groups(rows)
        number, key = slices.number(self.metric), key_phrase(self.key)
        if not len(slices):
            raise InputError(f"no slice has {key}; to_table() lists those that there are")
        if len(slices) > 1:
            raise InputError(f"{len(slices):,} slices have {key}; name a value in each of {listed(slices.key_columns)}")
        return number.values()[0]

    def disparities(self, rows: Breakdown, min_rows: int) -> Disparities:
        """Of a gap, a ratio or an average, which passes over slices under `min_rows`."""
        assert self.contrast is not None
        slices = self.in_each_slice.groups(rows)
        [estimates] = rows.get(slices, [self.metric])
        return Disparities(self.contrast, slices, estimates, min_rows, self.groups(rows))


@dataclass(frozen=True)
class Rule:
    # As it was written.
    text: str
    subject: Subject
    operator: str
    limit: float
    # The limit was written with a %.
    is_in_percent: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _COMPARISON.fullmatch(text.strip()) if isinstance(text, str) and len(text) <= _MAX_LENGTH else None
        if not match:
            raise InputError(f"{quoted(text)} is not a rule; write a metric, a comparison and a number: 'auc >= 0.7'")
        subject, limit = Subject.parse(match[1]), parse_number(match[3].removesuffix("%"))
        return cls(text.strip(), subject, match[2], limit, match[3].endswith("%"))

    @property
    def is_ceiling(self) -> bool:
        return self.operator in ("<", "<=", "==")

    def require_able_to_fail(self, rows: Breakdown) -> None:
        """Raises InputError for a gate such as ``fpr <= 5``, which was meant in percent and would pass any model."""
        metric = rows.overall.about.metric(self.subject.metric)
        is_share = metric.is_share or metric.limits == SHARE
        if is_share and self.operator in ("<", "<=") and self.limit > 1 and not self.is_in_percent:
            raise InputError(f"{quoted(self.text)} could never fail, since {self.subject.quantity} is from 0 to 1")

    def require_unit(self, unit: Unit) -> None:
        """Raises InputError if the limit may have been meant on another scale than that of the number."""
        quantity, is_percent = (
            self.subject.quantity,
            unit is Unit.PERCENT and self.subject.contrast is not Contrast.RATIO,
        )
        if self.is_in_percent and not is_percent:
            raise InputError(f"{quantity} is not in percent; write its limit without %, and a share from 0 to 1")
        if is_percent and not self.is_in_percent and 0 < abs(self.limit) <= 1:
            raise InputError(
                f"{quoted(self.text)} is ambiguous, since {quantity} is in percent; "
                f"write {100 * self.limit:.12g}% or {self.limit:.12g}%"
            )

    def decide(self, estimates: Estimates) -> tuple[Mask, Mask]:
        """Where it is true, and where it is false, for every value that the bounds allow. For NaN it is neither."""
        value, low, high, _ = estimates
        compare = _OPERATORS[self.operator]
        cases = np.array([compare(x, self.limit) for x in (low, high, np.clip(self.limit, low, high))])
        is_defined = (low == low) & (value == value)
        return is_defined & cases.all(axis=0), is_defined & ~cases.any(axis=0)
