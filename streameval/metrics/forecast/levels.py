"""The levels of a forecast's quantiles, and which column holds each."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streameval.inputs import settings
from streameval.inputs.errors import InputError, listed, quoted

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


def columns_of(levels: Sequence[float], names: Sequence[object]) -> list[int] | None:
    """Where each level is among some columns, which may be more. None if no column is named for a level."""
    places = {level: at for at, name in enumerate(names) if (level := _level_named(name)) is not None}
    if not places:
        return None
    wanted = [round(level, _DIGITS) for level in levels]
    if not places.keys() >= set(wanted):
        raise _not_the_levels(levels, names)
    return [places[level] for level in wanted]


def in_order_of(levels: Sequence[float], columns: Sequence[Any] | Mapping[Any, Any]) -> list[Any]:
    """From a mapping by level, or from the names of columns. Names that are not levels are in order already."""
    names = list(columns) if isinstance(columns, Mapping) else settings.several(columns)
    order = columns_of(levels, names)
    if order is None and (isinstance(columns, Mapping) or len(names) != len(levels)):
        raise _not_the_levels(levels, names)
    values = list(columns.values()) if isinstance(columns, Mapping) else names
    return values if order is None else [values[at] for at in order]


def _not_the_levels(levels: Sequence[float], names: Sequence[object]) -> InputError:
    return InputError(f"prediction needs one column for each of levels=[{listed(levels)}], not {quoted(names)}")


def _level_named(name: Any) -> float | None:
    try:
        level = round(float(name), _DIGITS)
    except (TypeError, ValueError):
        return None
    return level if 0 < level < 1 else None
