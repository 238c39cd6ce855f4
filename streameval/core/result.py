"""What every result can do: print itself and turn into JSON-safe values."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

Interval: TypeAlias = tuple[float, float]
UNDEFINED: Interval = (math.nan, math.nan)


class Record:
    """The base of frozen dataclasses whose public fields make up a result."""

    @classmethod
    def _names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls) if field.name[0] != "_"]  # type: ignore[arg-type]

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


def plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, Record):
        return value.to_dict()
    return {key: plain(item) for key, item in value.items()} if isinstance(value, Mapping) else value
