"""The levels of a forecast's quantiles, and which column holds each."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streameval.core import settings
from streameval.core.errors import InputError, listed, quoted

MAX_LEVELS = 200
# Levels that were worked out, or held as float32, are symmetric only to about this many digits.
_DIGITS = 7


def forecast_levels(given: Iterable[float]) -> list[float]:
    """In the order given, which is that of a matrix's columns."""
    levels = [settings.number(level, "a level") for level in settings.several(given)]
    if not 0 < len(levels) <= MAX_LEVELS:
        raise InputError(f"levels needs from 1 to {MAX_LEVELS} numbers, such as [0.1, 0.5, 0.9], not {len(levels):,}")
    for level in levels:
        if not 0 < level < 1:
            raise InputError(f"a level lies between 0 and 1, as 0.9 does for the 90th percentile, not {level:g}")
        if levels.count(level) > 1:
            raise InputError(f"the level {level} is given twice")
    return levels


def central_intervals(levels: Sequence[float]) -> dict[float, tuple[float, float]]:
    """The lower and upper level of each interval, by the share of the actuals that it should hold."""
    pairs = [(low, high) for low in levels for high in levels if low < high and round(low + high, _DIGITS) == 1]
    return dict(sorted((round(high - low, _DIGITS), (low, high)) for low, high in pairs))


def order_by_level(names: Sequence[object], levels: Sequence[float]) -> list[int] | None:
    """Where each level is among some columns, if their names are exactly the levels."""
    places = {_level_named(name): at for at, name in enumerate(names)}
    return [places[level] for level in levels] if len(names) == len(levels) and places.keys() == set(levels) else None


def in_order_of(levels: Sequence[float], columns: Sequence[Any] | Mapping[Any, Any]) -> list[Any]:
    """From a mapping by level, or from the names of columns. Names that are not the levels are in order already."""
    names = list(columns) if isinstance(columns, Mapping) else settings.several(columns)
    order = order_by_level(names, levels)
    if len(names) != len(levels) or (order is None and isinstance(columns, Mapping)):
        raise InputError(f"prediction needs one column for each of levels=[{listed(levels)}], not {quoted(names)}")
    values = list(columns.values()) if isinstance(columns, Mapping) else names
    return values if order is None else [values[at] for at in order]


def _level_named(name: Any) -> float | None:
    try:
        return float(name)
    except (TypeError, ValueError):
        return None
