"""What all parts of a result share: they cannot be changed, and they turn into values that JSON can hold."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from streameval.results.text import Text

K = TypeVar("K")
V = TypeVar("V")


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    raise TypeError("a result cannot be changed")


class FrozenDict(dict[K, V]):
    """Prints, compares and pickles as a dict does, but cannot be changed."""

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (dict(self),)


class Record:
    """Unless it says otherwise, a subclass is a dataclass, whose fields with ``repr=False`` are not public."""

    def to_dict(self) -> dict[str, Any]:
        """The fields by name, safe for JSON: NaN and infinity become None, and tuples lists."""
        return {name: plain(getattr(self, name)) for name in self._public_names()}

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, type(self)) else NotImplemented

    def _public_names(self) -> Iterable[str]:
        assert dataclasses.is_dataclass(self)
        return (field.name for field in dataclasses.fields(self) if field.repr)


def plain(value: object) -> Any:
    """As JSON can hold it."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Text):
        # Some writers, such as YAML's, refuse a subclass.
        return str(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, Sequence):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    return {str(key): plain(item) for key, item in value.items()} if isinstance(value, Mapping) else value
