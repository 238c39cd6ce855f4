"""The frozen dataclasses that results are made of.

A record comes in two forms. In the one that users see, each field holds a number. In the other, each holds a column
with a number for each of many cells, and an interval is a pair of columns. Formulas give the second form, and `split`
makes the first from it. The annotations describe the first.
"""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, NoReturn, TypeAlias, TypeVar

import numpy as np

from streameval.inputs.arrays import Mask

Interval: TypeAlias = tuple[float, float]
UNDEFINED: Interval = (math.nan, math.nan)

K = TypeVar("K")
V = TypeVar("V")
T = TypeVar("T")


class FrozenDict(dict[K, V]):
    """Prints, compares and pickles as a dict does, but cannot be changed."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a result cannot be changed")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


class NamedNumbers(FrozenDict[str, V]):
    """A field whose keys, such as ``rmsle`` and ``huber@1``, are its numbers' whole names in tables and rules."""

    @staticmethod
    def spelling(name: str) -> str:
        """The one that keys have, in which ``huber@1.0`` is ``huber@1``."""
        stem, sign, at = name.strip().lower().partition("@")
        with suppress(ValueError):
            at = repr(float(at) + 0.0).removesuffix(".0")
        return stem + sign + at

    def __missing__(self, name: str) -> V:
        if not isinstance(name, str) or self.spelling(name) not in self:
            raise KeyError(name)
        return self[self.spelling(name)]


class PerResult(ABC):
    """A field of many results that is not a column of numbers."""

    @abstractmethod
    def each(self) -> Sequence[Any]:
        """The field's value in each result."""


class _Shape(NamedTuple):
    names: Sequence[str] | None = None
    last: Sequence[str] = ("confidence", "notes")
    tag: str = ""
    counts: Sequence[str] = ()
    column_names: Mapping[str, str | None] = {}
    by_key: Sequence[str] = ()


class Record:
    """A dataclass field with ``repr=False`` is internal: it is not public, and is in no JSON or table.

    A subclass may give these keywords:
        names: The public fields, if they are not just the dataclass's own.
        last: The fields that go at the end, in this order, although some come from a base class.
        tag: In a record that is one of several, the field that tells it from the others, as a threshold does.
        counts: The fields that count rows. They are integers unless the rows had weights.
        column_names: Other names for fields in tables and rules, or None for a field that is left out of those.
        by_key: The fields that map keys to records, whose numbers are named as in ``auc@key``.
    """

    _shape = _Shape()
    # The intervals that this record was given beside the fields of its class; see `set_interval`.
    _further: tuple[str, ...] = ()

    def __init_subclass__(cls, **shape: Any) -> None:
        super().__init_subclass__()
        cls._shape = cls._shape._replace(**shape)

    def to_dict(self) -> dict[str, Any]:
        """The fields by name, safe for JSON: NaN and infinity become None, and tuples lists."""
        return {name: plain(getattr(self, name)) for name in _own_names(self)}

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, type(self)) else NotImplemented


@cache
def _all_fields(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


@cache
def _public_fields(kind: Any) -> Sequence[str]:
    names = [field.name for field in dataclasses.fields(kind) if field.repr]
    last = kind._shape.last
    return [name for name in names if name not in last] + [name for name in last if name in names]


def names_of(kind: Any) -> Sequence[str]:
    names: Sequence[str] = kind._shape.names or _public_fields(kind)
    return names


def _own_names(record: Record) -> Sequence[str]:
    """A further interval follows its number."""
    names = names_of(type(record))
    if not record._further:
        return names
    further = set(record._further).difference(names)
    return [each for name in names for each in (name, f"{name}_ci") if each == name or each in further]


def plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, Sequence):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return {str(key): plain(item) for key, item in value.items()} if isinstance(value, Mapping) else value


def split(columns: T, weighted: Mask) -> list[T]:
    """One record of numbers for each row of a record of columns. `weighted` says whose rows had weights."""
    return _split(columns, weighted.tolist())


def _split(value: Any, weighted: list[bool]) -> list[Any]:
    if isinstance(value, np.ndarray):
        listed: list[Any] = value.tolist()
        return listed
    if isinstance(value, PerResult):
        return list(value.each())
    if isinstance(value, Record):
        record: Any = type(value)
        fields = {name: _split(getattr(value, name), weighted) for name in _all_fields(record)}
        for name in fields.keys() & value._shape.counts:
            fields[name] = [x if is_float else int(x) for x, is_float in zip(fields[name], weighted, strict=True)]
        records = list(map(record, *fields.values()))
        for name in value._further:
            for each, interval in zip(records, _split(vars(value)[name], weighted), strict=True):
                vars(each).update({name: interval, "_further": value._further})
        return records
    if isinstance(value, tuple) and value:
        return list(zip(*(_split(item, weighted) for item in value), strict=True))
    if isinstance(value, Mapping):
        frozen = NamedNumbers if isinstance(value, NamedNumbers) else FrozenDict
        return [frozen(zip(value, row, strict=True)) for row in _split(tuple(value.values()), weighted)]
    return [value] * len(weighted)


class Home(NamedTuple):
    """Where a number lies. `key` is its place in the field, if that is a mapping."""

    record: Record
    field: str
    key: Any = None


def set_interval(home: Home, interval: tuple[Any, Any]) -> None:
    """Gives a number of a record that is still being made its ``_ci``, whether or not the class has that field."""
    name, own = f"{home.field}_ci", vars(home.record)
    if name not in home.record._further:
        own.update({name: {}, "_further": (*home.record._further, name)})
    by_key = NamedNumbers if isinstance(own.get(home.field), NamedNumbers) else dict
    own[name] = interval if home.key is None else by_key({**own[name], home.key: interval})


class Number(NamedTuple):
    """One number of a record, or its column, under the name that tables and rules use."""

    name: str
    value: Any
    is_count: bool = False
    # None for the end of an interval.
    home: Home | None = None

    @property
    def bounds(self) -> tuple[Any, Any]:
        """Both are the value, unless its record has bounds for it."""
        exact = self.value, self.value
        return getattr(self.home.record, f"{self.home.field}_bounds", exact) if self.home else exact


def numbers_in(record: Record, *, entries: bool = True, before: str = "", after: str = "") -> Iterator[Number]:
    """`entries` includes the numbers whose names have an @: those at a threshold, class, k or quantile."""
    shape = record._shape
    for field in _own_names(record):
        name = shape.column_names.get(field, field)
        if name is None or field == shape.tag:
            continue
        value = getattr(record, field)
        if isinstance(value, NamedNumbers):
            yield from (number for number in _named_numbers(record, field) if entries or "@" not in number.name)
        elif name == "ci" or name.endswith(("_ci", "_bounds")):
            is_by_key = isinstance(value, Mapping)
            pairs = {f"@{key}": pair for key, pair in value.items() if entries} if is_by_key else {after: value}
            for at, (low, high) in pairs.items():
                yield Number(f"{before}{name}_low{at}", low)
                yield Number(f"{before}{name}_high{at}", high)
        elif isinstance(value, int | float | np.ndarray):
            yield Number(f"{before}{name}{after}", value, field in shape.counts, Home(record, field))
        elif field in shape.by_key:
            for key, entry in value.items() if entries else ():
                yield from numbers_in(entry, before=before, after=f"@{key}")
        elif isinstance(value, Record):
            yield from numbers_in(value, entries=entries, before=f"{name}.")
        elif isinstance(value, Mapping) and isinstance(next(iter(value.values()), None), Record):
            for key, entry in value.items():
                stem, at, where = key.partition("@")
                yield from numbers_in(entry, before=f"{stem}.", after=at + where) if entries or not at else ()
        elif entries and isinstance(value, Mapping):
            yield from (
                Number(f"{before}{name}@{key}", item, False, Home(record, field, key)) for key, item in value.items()
            )
        elif entries and isinstance(value, tuple) and value and isinstance(value[0], Record):
            for entry in value:
                yield from numbers_in(entry, before=before, after=f"{after}@{getattr(entry, entry._shape.tag)}")


def _named_numbers(record: Record, field: str) -> Iterator[Number]:
    for name, value in getattr(record, field).items():
        if field.endswith("_ci"):
            stem, sign, at = name.partition("@")
            yield Number(f"{stem}_ci_low{sign}{at}", value[0])
            yield Number(f"{stem}_ci_high{sign}{at}", value[1])
        else:
            yield Number(name, value, False, Home(record, field, name))
