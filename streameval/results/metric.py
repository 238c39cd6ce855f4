"""A metric is declared once, as a member of a result's class: its name, its words and its formula.

A formula takes `Aggregates` and gives a column, with a row for each group. On a result, the member is that result's
own number. In tables and rules it has a flat name, such as ``auc``, ``auc_ci_low``, ``macro.f1`` or ``recall@0.5``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from math import inf
from typing import Any, Generic, Literal, NamedTuple, Protocol, Self, TypedDict, TypeVar, Unpack, cast, overload

import numpy as np
from numpy.typing import NDArray

from streameval.inputs.arrays import Floats, Mask
from streameval.results.aggregates import Aggregates
from streameval.results.estimate import Estimate, Estimates, Interval, Intervals, exactly
from streameval.results.record import FrozenDict

V = TypeVar("V")
K = TypeVar("K", bound=Hashable)
A = TypeVar("A", bound=Aggregates)

# The usual limits.
SHARE = (0.0, 1.0)
CORRELATION = (-1.0, 1.0)
NOT_NEGATIVE = (0.0, inf)
AT_MOST_ONE = (-inf, 1.0)


class Unit(Enum):
    # A count of rows, or a sum over them. It grows with the rows, so the whole is no yardstick for a part.
    TOTAL = auto()
    # A number of the order of 1.
    RATE = auto()
    PERCENT = auto()
    P_VALUE = auto()
    # That of the data.
    DATA = auto()


class Better(Enum):
    HIGHER = auto()
    LOWER = auto()
    NEARER_ZERO = auto()
    NEARER_ONE = auto()
    # Nearer the number that follows the @, as a coverage is nearer its level.
    NEARER_LEVEL = auto()
    NEITHER = auto()

    @property
    def has_target(self) -> bool:
        return self in (Better.NEARER_ZERO, Better.NEARER_ONE, Better.NEARER_LEVEL)

    def strength(self, values: Floats, name: str) -> Floats:
        """Of the number with this name in tables: the higher, the better. If neither way is, the lower the value."""
        if self.has_target:
            return -np.abs(values - self.target(name))
        return values if self is Better.HIGHER else -values

    def target(self, name: str) -> float:
        """The best value, if it `has_target`."""
        return float(name.partition("@")[2]) if self is Better.NEARER_LEVEL else float(self is Better.NEARER_ONE)


class Row(Protocol):
    """One group among some aggregates."""

    @property
    def aggregates(self) -> Aggregates: ...
    @property
    def row(self) -> int: ...


class Member(ABC, Generic[V]):
    """An attribute of a result, which is worked out when it is first asked for."""

    attribute = ""
    # It is in `to_dict`, and its numbers are in tables.
    is_public = True

    def __set_name__(self, owner: type, attribute: str) -> None:
        self.attribute = attribute

    @overload
    def __get__(self, result: Row, owner: type) -> V: ...
    @overload
    def __get__(self, result: object, owner: type) -> Self: ...
    def __get__(self, result: Any, owner: type) -> Self | V:
        if result is None:
            return self
        value = vars(result)[self.attribute] = self.value(result.aggregates, result.row)
        return value

    @abstractmethod
    def value(self, aggregates: Aggregates, row: int) -> V:
        """In one group."""

    def metrics(self, aggregates: Aggregates, prefix: str) -> Mapping[str, "Metric[Any]"]:
        """By the names that it answers to, without their @."""
        return {}

    def answers_to(self, aggregates: Aggregates, stem: str) -> bool:
        return stem in self.metrics(aggregates, aggregates.prefix)

    def numbers(self, aggregates: Aggregates) -> Iterable["Number"]:
        """Its columns in a table."""
        return ()

    def find(self, aggregates: Aggregates, stem: str, at: str | None) -> "Number | None":
        """The number with one of those names, and with this after its @."""
        named = (number for number in self.numbers(aggregates) if number.stem == stem)
        return next((it for it in named if is_same_place(it.at.removeprefix(aggregates.suffix)[1:], at or "")), None)


def is_same_place(first: str, second: str) -> bool:
    """0.50 is the quantile 0.5."""
    try:
        return first == second or float(first) == float(second)
    except ValueError:
        return False


class Traits(TypedDict, total=False):
    """The optional fields of `Metric`."""

    name: str
    unit: Unit
    better: Better
    limits: Interval
    is_share: bool
    is_count: bool
    is_smooth: bool
    is_merit: bool
    is_difference: bool
    is_public: bool
    is_optional: bool
    remark: str
    rests_on: tuple[str, ...]
    is_at_threshold: bool
    misleads_if: str
    defined_with: str


@dataclass(eq=False)
class Metric(Member[V]):
    # What a page calls it, and one line for a reader who does not know it. {at} stands for what follows the @.
    label: str
    meaning: str
    formula: Callable[..., NDArray[Any] | Estimates]
    # In tables and rules, if that is not the attribute's.
    name: str = ""
    unit: Unit = Unit.RATE
    better: Better = Better.HIGHER
    # No interval reaches beyond these.
    limits: Interval = (-inf, inf)
    # A share of some rows, which a page shows as a percentage.
    is_share: bool = False
    # It counts rows, and so is an integer unless they had weights.
    is_count: bool = False
    # A few rows move it only a little. A maximum or a quantile is not smooth, and gets no interval from a jackknife.
    is_smooth: bool = True
    # It says how good a model is. A comparison's table leaves out one that only describes the rows or the scores.
    is_merit: bool = True
    # It is one model's value less another's, so its yardstick is 0.
    is_difference: bool = False
    is_public: bool = True
    # A report leaves it out while it is undefined.
    is_optional: bool = False
    # Shown beside it. Other metrics may be named in braces.
    remark: str = ""
    # The counts of which a slice needs some, beside its rows, before this metric can be judged.
    rests_on: tuple[str, ...] = ()
    # It is counted at a threshold, which is the result's own unless its name gives another.
    is_at_threshold: bool = False
    # In words, when it would mislead a rule. The aggregates' `is_misleading` says whether that is the case.
    misleads_if: str = ""
    # Names a metric that needs the same of the labels, as recall does for precision. Where only that one is defined,
    # the model is to blame, for predicting the same in every row.
    defined_with: str = ""
    # If it has a value at each of several places, such as k: those places. The formula then takes one.
    places: Callable[[Any], Iterable[Hashable]] | None = None
    # These two are set by `bounds` and `interval`.
    has_bounds: bool = False
    interval_formula: Callable[..., Intervals] | None = None

    def __post_init__(self) -> None:
        self.is_smooth &= self.unit is not Unit.TOTAL

    def __set_name__(self, owner: type, attribute: str) -> None:
        self.attribute, self.name = attribute, self.name or attribute

    @property
    def has_direction(self) -> bool:
        """Whether it can say that one group of rows is weaker than another."""
        return self.is_merit and self.better is not Better.NEITHER and self.unit is not Unit.TOTAL

    def but(self, label: str = "", meaning: str = "", **traits: Unpack[Traits]) -> Self:
        """The same formula, described in another way."""
        return replace(self, label=label or self.label, meaning=meaning or self.meaning, **traits)

    def of(self, aggregates: Aggregates) -> Estimates:
        """For a formula that rests on this metric."""
        return self.by_place(aggregates)[None].estimates()

    def value(self, aggregates: Aggregates, row: int) -> V:
        return cast(V, aggregates.once(self, self.listed, aggregates, Number.values)[row])

    def metrics(self, aggregates: Aggregates, prefix: str) -> Mapping[str, "Metric[Any]"]:
        return {prefix + self.name: self}

    def numbers(self, aggregates: Aggregates) -> Iterable["Number"]:
        return self.by_place(aggregates).values()

    def by_place(self, aggregates: Aggregates) -> Mapping[Hashable, "Number"]:
        stem, suffix = aggregates.prefix + self.name, aggregates.suffix
        if self.places is None:
            return {None: Number(stem, suffix, self, aggregates)}
        return {at: Number(stem, f"{suffix}@{at}", self, aggregates, (at,)) for at in self.places(aggregates)}

    def listed(self, aggregates: Aggregates, values: Callable[["Number"], list[Any]]) -> list[Any]:
        """For each group: what `values` gives of the one number, or a mapping from each place to that."""
        columns = {place: values(number) for place, number in self.by_place(aggregates).items()}
        if self.places is None:
            return columns[None]
        rows = zip(*columns.values(), strict=True) if columns else [()] * len(aggregates)
        return [self.mapping(zip(columns, row, strict=True)) for row in rows]

    def mapping(self, items: Iterable[tuple[Any, Any]]) -> Mapping[Any, Any]:
        return FrozenDict(items)


class _Declaration:
    """Turns a formula into a metric, whose type follows that of the formula's column."""

    def __init__(self, label: str, traits: Traits) -> None:
        self._label, self._traits = label, traits

    @overload
    def __call__(self, formula: Callable[[A], Floats | Estimates]) -> Metric[float]: ...
    @overload
    def __call__(self, formula: Callable[[A], Mask]) -> Metric[bool]: ...
    @overload
    def __call__(self, formula: Callable[[A], NDArray[np.uint64]]) -> Metric[int]: ...
    def __call__(self, formula: Callable[..., Any]) -> Metric[Any]:
        return Metric(self._label, formula.__doc__ or "", formula, **self._traits)

    def at_each(
        self, places: Callable[[A], Iterable[K]]
    ) -> Callable[[Callable[[A, K], Floats]], Metric[Mapping[K, float]]]:
        """For a metric such as ``ndcg@10``, whose attribute maps each of these places to its value."""
        return lambda formula: replace(self(cast(Any, formula)), places=places)


def metric(label: str, **traits: Unpack[Traits]) -> _Declaration:
    """Decorates a formula, whose docstring is the metric's meaning."""
    return _Declaration(label, traits)


def flag(formula: Callable[[Any], Mask], name: str = "", *, is_public: bool = True) -> Metric[bool]:
    return Metric("", "", formula, name, is_smooth=False, is_public=is_public)


class Ends(Member[V]):
    """The bounds or the confidence interval of a metric: a pair on a result, and two columns in a table."""

    def __init__(self, of: Metric[Any], which: Literal["bounds", "ci"], name: str = "") -> None:
        self._metric, self._which, self._name = of, which, name

    def value(self, aggregates: Aggregates, row: int) -> V:
        return cast(V, aggregates.once(self, self._metric.listed, aggregates, self._pairs)[row])

    def metrics(self, aggregates: Aggregates, prefix: str) -> Mapping[str, Metric[Any]]:
        return {
            end: metric for stem, metric in self._metric.metrics(aggregates, prefix).items() for end in self._ends(stem)
        }

    def numbers(self, aggregates: Aggregates) -> Iterator["Number"]:
        for number in self._metric.numbers(aggregates):
            for side, stem in enumerate(self._ends(number.stem)):
                yield number._replace(stem=stem, end_of=(number, self._which, side))

    def _ends(self, stem: str) -> tuple[str, str]:
        name = stem.removesuffix(self._metric.name) + self._name if self._name else f"{stem}_{self._which}"
        return f"{name}_low", f"{name}_high"

    def _pairs(self, number: "Number") -> list[Interval]:
        low, high = number.ends(self._which)
        return list(zip(low.tolist(), high.tolist(), strict=True))


def bounds(of: Metric[float]) -> Ends[Interval]:
    """For a metric whose formula gives an `Estimate`."""
    of.has_bounds = True
    return Ends(of, "bounds")


@overload
def interval(of: Metric[float], formula: Callable[[Any], Intervals], name: str = "") -> Ends[Interval]: ...
@overload
def interval(of: Metric[Mapping[K, float]], formula: Callable[[Any, K], Intervals]) -> Ends[Mapping[K, Interval]]: ...
def interval(of: Metric[Any], formula: Callable[..., Intervals], name: str = "") -> Ends[Any]:
    """The confidence interval for independent rows."""
    of.interval_formula = formula
    return Ends(of, "ci", name)


def stand_in(name: str, of: Metric[float], formula: Callable[[Any], Intervals]) -> Metric[float]:
    """A private twin, named with an underscore, whose rough interval lets a report test a metric that has none."""
    return replace(of, name=f"_{name}", is_public=False, is_smooth=False, interval_formula=formula)


class Number(NamedTuple):
    """One column of a table: a metric of some aggregates, or one end of its bounds or its interval."""

    stem: str
    # The rest of its name, from the @ on.
    at: str
    metric: Metric[Any]
    aggregates: Aggregates
    place: tuple[Hashable, ...] = ()
    end_of: "tuple[Number, str, int] | None" = None

    @property
    def name(self) -> str:
        return self.stem + self.at

    @property
    def is_smooth(self) -> bool:
        return self.metric.is_smooth and self.end_of is None

    def estimates(self, *, with_interval: bool = False) -> Estimates:
        if self.end_of:
            number, which, side = self.end_of
            return exactly(number.ends(which)[side])
        found = self._once(self.metric.formula)
        estimates = found if isinstance(found, Estimate) else exactly(found)
        return estimates._replace(interval=self._interval()) if with_interval else estimates

    def ends(self, which: str) -> Intervals:
        ends = self.estimates().bounds if which == "bounds" else self._interval()
        assert ends is not None
        return ends

    def values(self) -> list[float]:
        values: list[float] = self.estimates().value.tolist()
        if not self.metric.is_count:
            return values
        weighted = self.aggregates.is_weighted.tolist()
        return [x if is_weighted or x != x else int(x) for x, is_weighted in zip(values, weighted, strict=True)]

    def _interval(self) -> Intervals | None:
        aggregates, metric = self.aggregates, self.metric
        if aggregates.has_jackknife and metric.is_smooth:
            return aggregates.groups.replicates().interval(self.name, self.estimates().bounds, metric.limits)
        return None if metric.interval_formula is None else self._once(metric.interval_formula)

    def _once(self, formula: Callable[..., V]) -> V:
        return self.aggregates.once((formula, *self.place), formula, self.aggregates, *self.place)
