"""A metric's value for each of some groups, with how far off it can be."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from streameval.inputs.arrays import Floats, Mask

N = TypeVar("N")
M = TypeVar("M")

Interval: TypeAlias = tuple[float, float]
# A column of low ends, and one of high ends.
Intervals: TypeAlias = tuple[Floats, Floats]

# Bounds further apart than this get a note, and are printed before the value.
WIDE = 0.001


class Estimate(NamedTuple, Generic[N]):
    """Each part is a column with a row for each group, or the number of one group."""

    value: N
    # They certainly hold the value that a sort of all rows would give.
    low: N
    high: N
    # The confidence interval, if the metric has one and it was asked for.
    interval: tuple[N, N] | None = None

    @property
    def bounds(self) -> tuple[N, N]:
        return self.low, self.high

    def mapped(self, change: Callable[[N], M]) -> "Estimate[M]":
        """With the same change to the value, and to each end of the bounds and the interval."""
        value = change(self.value)
        low, high = (value if end is self.value else change(end) for end in self.bounds)
        return Estimate(value, low, high, self.interval and (change(self.interval[0]), change(self.interval[1])))


Estimates: TypeAlias = Estimate[Floats]


def exactly(value: N) -> Estimate[N]:
    return Estimate(value, value, value)


def is_wide(estimates: Estimates) -> Mask:
    return estimates.high - estimates.low > WIDE


def picked(estimates: Estimates, row: int) -> Estimate[float]:
    return estimates.mapped(lambda column: column.item(row))


def subtracted(new: Estimates, old: Estimates) -> Estimates:
    return Estimate(new.value - old.value, new.low - old.high, new.high - old.low)


def combined(parts: Sequence[Estimates], join: Callable[[list[Floats]], Floats] = np.concatenate) -> Estimates:
    """The values of all the parts as one array, and likewise each end."""
    value = join([part.value for part in parts])
    is_exact = all(part.low is part.value is part.high for part in parts)
    low, high = (value, value) if is_exact else (join([it.low for it in parts]), join([it.high for it in parts]))
    intervals = [part.interval for part in parts if part.interval]
    if not intervals:
        return Estimate(value, low, high)
    return Estimate(value, low, high, (join([ends[0] for ends in intervals]), join([ends[1] for ends in intervals])))
