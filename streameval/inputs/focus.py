"""The setting `focus`: scores and ranges of scores whose rows get buckets of their own.

A range includes both its ends. Up to 16,384 ranges lie apart or one inside another, and each of up to four depths has
its own `max_buckets` buckets. A focus applies to every class or label.
"""

from collections.abc import Iterable
from numbers import Real

from streameval.inputs import settings
from streameval.inputs.errors import InputError, quoted

Focus = Iterable[float | tuple[float, float]] | float

MAX_DEPTH = 4
MAX_RANGES = 16_384


def focus_ranges(focus: object) -> list[list[float]]:
    """Each range as its two ends, in ascending order, and before the ranges that it holds."""
    is_one_range = isinstance(focus, tuple) and len(focus) == 2 and all(isinstance(end, Real) for end in focus)
    given = [focus] if is_one_range else settings.several(() if focus is None else focus)
    ranges = sorted(set(map(_ends, given)), key=lambda ends: (ends[0], -ends[1]))
    if len(ranges) > MAX_RANGES:
        raise InputError(f"focus has {len(ranges):,} scores and ranges, and the limit is {MAX_RANGES:,}")
    _require_nested(ranges)
    return list(map(list, ranges))


def _ends(given: object) -> tuple[float, float]:
    ends = [settings.number(end, "a score in focus") for end in settings.several(given)]
    if len(ends) not in (1, 2) or ends[0] > ends[-1]:
        raise InputError(f"a range in focus is its lowest and then its highest score, not {quoted(given)}")
    return ends[0], ends[-1]


def _require_nested(ranges: Iterable[tuple[float, float]]) -> None:
    around: list[tuple[float, float]] = []
    for low, high in ranges:
        while around and around[-1][1] < low:
            around.pop()
        if around and around[-1][1] < high:
            raise InputError(
                f"the ranges {around[-1]} and {(low, high)} in focus overlap; join them, or put one inside the other"
            )
        around.append((low, high))
        if len(around) > MAX_DEPTH:
            raise InputError(f"the range {(low, high)} in focus is nested more than {MAX_DEPTH} deep")
