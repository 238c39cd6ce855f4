"""A set of metrics as an object, the sets inside it, and how a name finds its number among them."""

import difflib
import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import FrozenInstanceError
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from streameval.inputs.errors import InputError, quoted
from streameval.results.aggregates import Aggregates, Part
from streameval.results.metric import Ends, Member, Metric, Number, is_same_place
from streameval.results.record import Record

V = TypeVar("V")
M = TypeVar("M", bound="Metrics")

_NAME = re.compile(r"([a-z][a-z0-9_.]*)(?: *@(.+))?", re.IGNORECASE | re.ASCII)


def metric_name(text: str) -> str:
    """A name that a user wrote, in the spelling of tables. It cannot be that of a metric which is not public."""
    match = _NAME.fullmatch(text.strip()) if isinstance(text, str) else None
    if not match:
        raise InputError(f"{quoted(text)} is not the name of a metric, such as auc or recall@0.5")
    return match[1].lower() + (f"@{match[2].strip()}" if match[2] else "")


def parse_number(text: str) -> float:
    with suppress(ValueError):
        if not math.isnan(number := float(text)):
            return number
    raise InputError(f"{quoted(text.strip())} is not a number")


class Metrics(Record):
    """One group's row of some aggregates. A subclass declares its members, in the order of JSON and tables."""

    # The members that go at the start and at the end, in this order, wherever they are declared.
    first: ClassVar[Sequence[str]] = ()
    last: ClassVar[Sequence[str]] = ()

    # All the members that it declares or inherits.
    declared: ClassVar[Sequence[Member[Any]]]

    aggregates: Aggregates
    row: int

    def __init_subclass__(cls) -> None:
        attributes = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}
        names = [*cls.first, *(name for name in attributes if name not in (*cls.first, *cls.last)), *cls.last]
        cls.declared = [attributes[name] for name in names if isinstance(attributes[name], Member)]

    def __init__(self, aggregates: Aggregates, row: int) -> None:
        vars(self).update(aggregates=aggregates, row=row)

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to {name!r}: a result cannot be changed")

    def __reduce__(self) -> tuple[object, ...]:
        """With its numbers, since a stored state may add up fractional weights in another order."""
        return type(self), (self.aggregates, self.row), {name: getattr(self, name) for name in self._public_names()}

    def __repr__(self) -> str:
        members = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._public_names())
        return f"{type(self).__name__}({members})"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            """Clusters give an interval to metrics that have none otherwise."""
            further = [it for it in _members(type(self), self.aggregates) if it.attribute == name]
            # This raises the usual error, or again the one that a property raised.
            return further[0].value(self.aggregates, self.row) if further else object.__getattribute__(self, name)

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self._public_names()}

    def _public_names(self) -> Iterable[str]:
        return (member.attribute for member in _members(type(self), self.aggregates) if member.is_public)


def _members(kind: type[Metrics], aggregates: Aggregates) -> Sequence[Member[Any]]:
    if not aggregates.has_jackknife:
        return kind.declared
    members = []
    for member in kind.declared:
        members.append(member)
        if isinstance(member, Metric) and member.is_smooth and not member.interval_formula:
            members += [_jackknife_interval(member)] if member.by_place(aggregates) else []
    return members


@cache
def _jackknife_interval(metric: Metric[Any]) -> Ends[Any]:
    ends = Ends[Any](metric, "ci")
    ends.attribute = f"{metric.attribute}_ci"
    return ends


def metrics_of(kind: type[Metrics], aggregates: Aggregates, prefix: str = "") -> dict[str, Metric[Any]]:
    """By each name that results of this class answer to, without its @. Of two with one name, the first."""
    metrics: dict[str, Metric[Any]] = {}
    for member in _members(kind, aggregates):
        for stem, metric in member.metrics(aggregates, prefix).items():
            metrics.setdefault(stem, metric)
    return metrics


def numbers_of(kind: type[Metrics], aggregates: Aggregates) -> Iterator[Number]:
    """The columns of its table. Nothing is worked out until a number is asked for its estimates."""
    return (it for member in _members(kind, aggregates) if member.is_public for it in member.numbers(aggregates))


def number_named(kind: type[Metrics], aggregates: Aggregates, name: str) -> Number:
    """Raises InputError if results of this class have no such number, whether or not they have rows."""
    stem, _, at = name.partition("@")
    if number := find(kind, aggregates, stem, at or None):
        return number
    metrics = metrics_of(kind, aggregates)
    if stem not in metrics:
        raise _unknown(stem, [name for name, metric in metrics.items() if metric.is_public])
    places = [number.at[1:] for number in numbers_of(kind, aggregates) if number.stem == stem]
    if places == [""]:
        raise InputError(f"{stem} takes no @ here")
    if places and not at:
        raise InputError(f"{stem} needs an @ here, as in {stem}@{places[0]}")
    known = ", ".join([place for place in places if place][:10])
    raise InputError(f"{stem} needs an @ and one of [{known}]; to use another, declare it, as with --k")


def find(kind: type[Metrics], aggregates: Aggregates, stem: str, at: str | None) -> Number | None:
    for member in _members(kind, aggregates):
        if member.answers_to(aggregates, stem) and (number := member.find(aggregates, stem, at)):
            return number
    return None


def _unknown(stem: str, names: list[str]) -> InputError:
    meant = f"{stem}.ci_low" if f"{stem}.ci_low" in names else stem
    guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(meant, names, 1))
    plain = [name for name in names if not name.endswith(("_low", "_high"))]
    ends = next((f", and the ends of intervals, such as {name}" for name in names if name.endswith("ci_low")), "")
    return InputError(f"there is no metric {quoted(stem)}.{guess} The metrics are {', '.join(plain)}{ends}")


class Detail(Member[V]):
    """An attribute that is no number, and so is in no table. `work` gives it for one row of the aggregates."""

    def __init__(self, work: Callable[[Any, int], V]) -> None:
        self._work = work

    def value(self, aggregates: Aggregates, row: int) -> V:
        return self._work(aggregates, row)


class Nested(Member[M]):
    """Metrics whose names start with this attribute's, as ``macro.f1`` does. `place` gives that of their `Part`."""

    def __init__(self, kind: type[M], place: Callable[[Any], object] = lambda _: None) -> None:
        self._kind, self._place = kind, place

    def value(self, aggregates: Aggregates, row: int) -> M:
        return self._kind(self._part(aggregates), row)

    def metrics(self, aggregates: Aggregates, prefix: str) -> Mapping[str, Metric[Any]]:
        return metrics_of(self._kind, aggregates, f"{prefix}{self.attribute}.")

    def numbers(self, aggregates: Aggregates) -> Iterable[Number]:
        return numbers_of(self._kind, self._part(aggregates))

    def find(self, aggregates: Aggregates, stem: str, at: str | None) -> Number | None:
        return find(self._kind, self._part(aggregates), stem, at)

    def _part(self, aggregates: Aggregates) -> Aggregates:
        return Part(aggregates, self._place(aggregates), prefix=f"{self.attribute}.")


class Entries(Member[V], Generic[M, V]):
    """A set of metrics for each threshold, class or quantile, whose names end as in ``recall@0.5``.

    `places` maps what follows each @ to the place of its `Part`.
    """

    part_class: ClassVar[type[Part[Any, Any]]] = Part

    def __init__(self, kind: type[M], places: Callable[[Any], Mapping[Any, object]]) -> None:
        self.kind, self.places = kind, places

    def entries(self, aggregates: Aggregates, row: int) -> dict[Any, M]:
        return {at: self.kind(self.part(aggregates, at, place), row) for at, place in self.places(aggregates).items()}

    def metrics(self, aggregates: Aggregates, prefix: str) -> Mapping[str, Metric[Any]]:
        return metrics_of(self.kind, aggregates, prefix)

    def numbers(self, aggregates: Aggregates) -> Iterator[Number]:
        for at, place in self.places(aggregates).items():
            yield from numbers_of(self.kind, self.part(aggregates, at, place))

    def find(self, aggregates: Aggregates, stem: str, at: str | None) -> Number | None:
        part = self.choose(aggregates, stem, at)
        return None if part is None else find(self.kind, part, stem, None)

    def choose(self, aggregates: Any, stem: str, at: str | None) -> Aggregates | None:
        """The part that a name means. A kind may allow other places than the declared ones."""
        declared = self.places(aggregates).items()
        return next((self.part(aggregates, *it) for it in declared if at and is_same_place(str(it[0]), at)), None)

    def part(self, aggregates: Aggregates, at: Hashable, place: object) -> Aggregates:
        return self.part_class(aggregates, place, suffix=f"@{at}")


class EntryTuple(Entries[M, tuple[M, ...]]):
    def value(self, aggregates: Aggregates, row: int) -> tuple[M, ...]:
        return tuple(self.entries(aggregates, row).values())
