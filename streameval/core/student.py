"""Student's distribution, for a whole number of degrees of freedom."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from streameval.core.arrays import Floats

# Under this p-value, each term of Student's series is at most 0.6 of the last, so this many leave no error.
_SMALL_SHARE = 1e-5
_FURTHER_TERMS = 64


def critical_t(confidence: float, freedom: int) -> float:
    """The t within which that share of Student's distribution lies, by bisection on the angle atan(t / √freedom)."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _share_within(angle, freedom) < confidence else (low, angle)
    return math.sqrt(freedom) * math.tan(angle)


def _share_within(angle: Any, freedom: int) -> Any:
    """The share of Student's distribution with |t| under √freedom tan(angle). For whole freedom it is a finite sum."""
    total = np.sin(angle) * sum(islice(_series(np.cos(angle), freedom), freedom // 2))
    return (angle + total) * 2 / math.pi if freedom % 2 else total


def share_beyond(t: Floats, freedom: int) -> Floats:
    """The whole series gives 1, so a small share is the rest of it, which keeps the digits that 1 - x would lose."""
    angle = np.arctan2(np.abs(t), math.sqrt(freedom))
    share = 1 - _share_within(angle, freedom)
    is_small = share < _SMALL_SHARE
    series = _series(math.sqrt(freedom) / np.hypot(t[is_small], math.sqrt(freedom)), freedom)
    rest = np.sin(angle[is_small]) * sum(islice(series, freedom // 2, freedom // 2 + _FURTHER_TERMS))
    share[is_small] = rest * 2 / math.pi if freedom % 2 else rest
    return share  # type: ignore[no-any-return]


def _series(cosine: Any, freedom: int) -> Iterator[Any]:
    power = freedom % 2
    term = cosine**power
    while True:
        yield term
        term = term * cosine * cosine * (power + 1) / (power + 2)
        power += 2
