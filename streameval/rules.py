"""Rules such as ``auc >= 0.7`` or ``recall@0.1 >= 0.9``, for gates and alerts. They are parsed, never run as code.

A rule is true or false only if it is so for every value that the metric's bounds allow. Otherwise, and for NaN,
it is unknown.
"""

import difflib
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from streameval.core.errors import InputError, listed, quoted
from streameval.core.labels import to_label
from streameval.core.result import UNDEFINED, Interval, Record, is_interval
from streameval.grouping.sliced import SlicedResult
from streameval.grouping.windowed_result import WindowedResult
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.confusion import Confusion
from streameval.metrics.multiclass_result import MulticlassResult
from streameval.metrics.regression import RegressionResult

_MAX_LENGTH = 1000
_MEASURE = re.compile(r"([a-z][a-z0-9_.]*)(?: *@(.+))?", re.IGNORECASE | re.ASCII)
_COMPARISON = re.compile(r"(.*?)(>=|<=|==|!=|>|<)([^<>=!]*)")
_QUANTILE_FIELDS = {"quantile": None, "quantile_bounds_low": 0, "quantile_bounds_high": 1}
_OPERATORS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}


class Reading(NamedTuple):
    value: float
    bounds: Interval


@dataclass(frozen=True)
class Measure:
    """A number in a result: a field, ``macro.f1``, ``auc_ci_low``, or one at a threshold, class, k or quantile."""

    name: str
    at: str | None

    @classmethod
    def parse(cls, text: str) -> "Measure":
        match = _MEASURE.fullmatch(text.strip())
        if not match:
            raise InputError(f"{quoted(text.strip())} is not the name of a metric, such as auc or recall@0.5")
        return cls(match[1].lower(), match[2] and match[2].strip())

    def __str__(self) -> str:
        return self.name if self.at is None else f"{self.name}@{self.at}"

    def is_about(self, grouped: object) -> bool:
        """Whether it names a field of a sliced or windowed result itself, and not of its parts."""
        return self.name.startswith("expired" if isinstance(grouped, WindowedResult) else "group_auc")

    def within_overall(self) -> "Measure":
        return Measure(self.name.removeprefix("overall."), self.at)

    def read(self, result: Record) -> Reading:
        """Raises InputError if results of this kind have no such number, whether or not they have rows."""
        name = self.name
        if isinstance(result, MulticlassResult) and name == "top_k_accuracy":
            return _point(result.top_k_accuracy[self._one_of(result.top_k_accuracy)])
        if isinstance(result, RegressionResult) and name in _QUANTILE_FIELDS:
            by_level = {entry.q: entry for entry in result.quantiles}
            entry = by_level[self._one_of(by_level)]
            end = _QUANTILE_FIELDS[name]
            return Reading(entry.value, entry.bounds) if end is None else _point(entry.bounds[end])
        if isinstance(result, BinaryResult) and (self.at is not None or not hasattr(result, name)):
            if self.at is not None:
                return _read(result.at(_number(self.at)), name)
            if name.removesuffix("_low").removesuffix("_high") in Confusion._names():
                if len(result.confusion) != 1:
                    raise InputError(f"say at which threshold {name} is meant, as in {name}@0.5")
                return _read(result.confusion[0], name)
        if isinstance(result, MulticlassResult) and self.at is not None:
            return self._of_class(result)
        if self.at is not None:
            raise InputError(f"{name} takes no @ here")
        return _read(result, name)

    def _of_class(self, result: MulticlassResult) -> Reading:
        label = to_label(self.at, "a rule")
        for entry in result.classes:
            if entry.label == label:
                return _read(entry, self.name)
        if result.top_k_accuracy:
            raise InputError(f"{quoted(self.at)} is not one of the classes {listed(c.label for c in result.classes)}")
        # A class that is learned from the rows may not have come yet.
        if self.name != "support":
            _read(result.macro, self.name)
        return Reading(math.nan, UNDEFINED)

    def _one_of(self, choices: Mapping[Any, object]) -> Any:
        if self.at is None or _number(self.at) not in choices:
            raise InputError(f"{self.name} needs an @ and one of [{listed(choices, 10)}], which the settings give")
        return _number(self.at)


class Check(NamedTuple):
    rule: "Rule"
    key: Mapping[str, str]
    # None is unknown.
    verdict: bool | None
    reading: Reading
    rows: int


@dataclass(frozen=True)
class Rule:
    text: str
    measure: Measure
    operator: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Rule":
        match = _COMPARISON.fullmatch(text.strip()) if len(text) <= _MAX_LENGTH else None
        if not match:
            raise InputError(f"{quoted(text)} is not a rule; write a metric, a comparison and a number: 'auc >= 0.7'")
        return cls(text.strip(), Measure.parse(match[1]), match[2], _number(match[3]))

    def verdict(self, reading: Reading) -> bool | None:
        low, high = reading.bounds
        cases = (low, high, min(max(self.limit, low), high))
        verdicts = {_OPERATORS[self.operator](case, self.limit) for case in cases}
        return verdicts.pop() if len(verdicts) == 1 and not math.isnan(low + reading.value) else None

    def validate(self, empty: Any) -> None:
        """Raise InputError now for a name that the results of this accumulator will not have."""
        measure = self.measure
        while isinstance(empty, WindowedResult | SlicedResult) and not measure.is_about(empty):
            empty, measure = empty.overall, measure.within_overall()
        measure.read(empty)

    def checks(self, result: Any, min_rows: int) -> Iterator[Check]:
        """One for each window and slice of at least `min_rows`, or one for a result that has neither."""
        for key, part, measure in _parts(result, self.measure, {}):
            if _rows(part) >= min_rows:
                reading = measure.read(part)
                yield Check(self, key, self.verdict(reading), reading, _rows(part))


def _parts(result: Any, measure: Measure, key: dict[str, str]) -> Iterator[tuple[dict[str, str], Any, Measure]]:
    """Each ``overall.`` before the name passes over one grouping: first the windows, then the slices."""
    if not isinstance(result, WindowedResult | SlicedResult) or measure.is_about(result):
        yield key, result, measure
    elif measure.name.startswith("overall."):
        yield from _parts(result.overall, measure.within_overall(), key)
    elif isinstance(result, WindowedResult):
        for window in result.windows:
            yield from _parts(window.result, measure, {"window": window.start.isoformat()})
    else:
        yield from (({**key, **part.key}, part.result, measure) for part in result.slices)


def _rows(result: Any) -> int:
    return _rows(result.overall) if hasattr(result, "overall") else int(result.n)


def _point(value: float) -> Reading:
    return Reading(value, (value, value))


def _number(text: str) -> float:
    try:
        if not math.isnan(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f"{quoted(text.strip())} is not a number")


def _numbers(record: Record) -> list[str]:
    names = []
    for name in record._names():
        value = getattr(record, name)
        if is_interval(name):
            names += [f"{name}_low", f"{name}_high"]
        elif isinstance(value, Record):
            names += [f"{name}.{inner}" for inner in _numbers(value)]
        elif isinstance(value, int | float) and name != record._tag:
            names.append(name)
    return names


def _read(record: Record, name: str) -> Reading:
    head, _, rest = name.partition(".")
    stem, _, end = name.rpartition("_")
    known = record._names()
    if rest and head in known and isinstance(inner := getattr(record, head), Record):
        return _read(inner, rest)
    if end in ("low", "high") and stem in known and is_interval(stem):
        return _point(getattr(record, stem)[end == "high"])
    if name in known and name != record._tag and isinstance(value := getattr(record, name), int | float):
        if isinstance(record, Confusion) and name != "exact":
            return Reading(value, record._range(name))
        return Reading(value, getattr(record, f"{name}_bounds", (value, value)))
    names = _numbers(record)
    if isinstance(record, BinaryResult):
        names += [rate for rate in _numbers(record.at(0)) if rate not in names]
    meant = f"{name}.ci_low" if f"{name}.ci_low" in names else name
    guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(meant, names, 1))
    plain = [name for name in names if not name.endswith(("_low", "_high"))]
    ends = next((f", and the ends of intervals, such as {name}" for name in names if name.endswith("ci_low")), "")
    raise InputError(f"there is no metric {quoted(name)}.{guess} The metrics are {', '.join(plain)}{ends}")
