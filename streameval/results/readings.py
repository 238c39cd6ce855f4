"""Finds the number that a name such as ``auc``, ``macro.f1`` or ``recall@0.1`` means, in one result or in many."""

import difflib
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, NamedTuple

from streameval.inputs.errors import InputError, listed, quoted
from streameval.results.record import Record, numbers_in

_MEASURE = re.compile(r"([a-z][a-z0-9_.]*)(?: *@(.+))?", re.IGNORECASE | re.ASCII)


class Reading(NamedTuple):
    """Each part is a number for one result, or a column for many."""

    value: Any
    # They certainly hold the exact value.
    bounds: tuple[Any, Any]
    # The confidence interval, if this number has one.
    interval: tuple[Any, Any] | None = None
    # Buckets could move this number, though they may not have.
    has_bounds: bool = False

    def mapped(self, change: Callable[[Any], Any]) -> "Reading":
        """With the same change to the value, and to each end of the bounds and the interval."""
        interval = self.interval and (change(self.interval[0]), change(self.interval[1]))
        return Reading(change(self.value), (change(self.bounds[0]), change(self.bounds[1])), interval, self.has_bounds)


@dataclass(frozen=True)
class Measure:
    """A number in a result: a field, ``macro.f1``, ``auc_ci_low``, or one at a threshold, class, k or quantile."""

    name: str
    at: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Measure":
        match = _MEASURE.fullmatch(text.strip())
        if not match:
            raise InputError(f"{quoted(text.strip())} is not the name of a metric, such as auc or recall@0.5")
        return cls(match[1].lower(), match[2] and match[2].strip())

    def __str__(self) -> str:
        return self.name if self.at is None else f"{self.name}@{self.at}"

    def read(self, result: Record) -> Reading:
        """Raises InputError if results of this kind have no such number, whether or not they have rows."""
        entry = entry_for(result, self)
        record = result if entry is None else entry
        is_tagged = self.at is not None and entry is None
        numbers = {number.name: number.value for number in numbers_in(record, entries=is_tagged)}
        at = self._declared_at(numbers) if is_tagged else ""
        if self.name + at not in numbers:
            raise _unknown(self.name, result, list(numbers))

        def pair(suffix: str) -> tuple[Any, Any] | None:
            low, high = (f"{self.name}_{suffix}_{end}{at}" for end in ("low", "high"))
            return (numbers[low], numbers[high]) if low in numbers else None

        value = numbers[self.name + at]
        bounds = pair("bounds") or bounds_of(record, self.name)
        interval = pair("ci") or interval_of(record, self.name)
        return Reading(value, bounds or (value, value), interval, bounds is not None)

    def _declared_at(self, numbers: dict[str, Any]) -> str:
        """The @ and its number as the result spells them, since 0.50 is the quantile 0.5."""
        choices = [name.partition("@")[2] for name in numbers if name.startswith(f"{self.name}@")]
        if not choices:
            raise InputError(f"{self.name} takes no @ here")
        wanted = parse_number(str(self.at))
        for choice in choices:
            if float(choice) == wanted:
                return f"@{choice}"
        known = listed((int(text) if text.isdigit() else float(text) for text in choices), 10)
        raise InputError(f"{self.name} needs an @ and one of [{known}]; to use another, declare it, as with --k")


class InternalMeasure(Measure):
    """A field that no rule can name, such as `unscored`."""

    def read(self, result: Record) -> Reading:
        value = getattr(entry_for(result, self) or result, self.name)
        return Reading(value, (value, value))


@singledispatch
def entry_for(result: Record, measure: Measure) -> Record | None:
    """The part of a result that a measure reads, where its kind has a way of its own to choose one."""
    return None


@singledispatch
def bounds_of(record: Record, name: str) -> tuple[Any, Any] | None:
    """A number's bounds, where a record keeps them in a way of its own."""
    return None


@singledispatch
def interval_of(record: Record, name: str) -> tuple[Any, Any] | None:
    """Likewise its confidence interval."""
    return None


def parse_number(text: str) -> float:
    try:
        if not math.isnan(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f"{quoted(text.strip())} is not a number")


def _unknown(name: str, result: Record, names: list[str]) -> InputError:
    tagged = list(dict.fromkeys(number.name.partition("@")[0] for number in numbers_in(result)))
    if name in tagged and name not in names:
        example = next((number.name for number in numbers_in(result) if number.name.startswith(f"{name}@")), None)
        return InputError(f"{name} needs an @ here, as in {example}" if example else f"{name} takes no @ here")
    names = list(dict.fromkeys([*tagged, *names]))
    meant = f"{name}.ci_low" if f"{name}.ci_low" in names else name
    guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(meant, names, 1))
    plain = [name for name in names if not name.endswith(("_low", "_high"))]
    ends = next((f", and the ends of intervals, such as {name}" for name in names if name.endswith("ci_low")), "")
    return InputError(f"there is no metric {quoted(name)}.{guess} The metrics are {', '.join(plain)}{ends}")
