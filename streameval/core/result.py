"""What every result can do: print itself and turn into JSON-safe values."""

import dataclasses
import math
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, NoReturn, TypeAlias, TypeVar

Interval: TypeAlias = tuple[float, float]
UNDEFINED: Interval = (math.nan, math.nan)


K = TypeVar("K")
V = TypeVar("V")


class FrozenDict(dict[K, V]):
    """Prints, compares and pickles as a dict does, but cannot be changed."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a result cannot be changed")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


@cache
def _public_fields(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if not field.name.startswith("_")]


class Record:
    """The base of frozen dataclasses whose public fields make up a result."""

    # In a record that is one of several, the field that tells it from the others.
    _tag: ClassVar[str] = ""

    @classmethod
    def _names(cls) -> list[str]:
        return _public_fields(cls)  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        """The fields by name, safe for JSON: NaN and infinity become None, and tuples lists."""
        return {name: plain(getattr(self, name)) for name in self._names()}

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, type(self)) else NotImplemented


class Result(Record):
    notes: tuple[str, ...]

    def __str__(self) -> str:
        from streameval.report.text import describe

        return describe(self)


def is_interval(name: str) -> bool:
    return name == "ci" or name.endswith(("_ci", "_bounds"))


def plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, Record):
        return value.to_dict()
    return {str(key): plain(item) for key, item in value.items()} if isinstance(value, Mapping) else value
