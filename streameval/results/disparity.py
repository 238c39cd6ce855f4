"""One metric across slices: the largest difference or the smallest ratio between any two, or their plain mean."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimate, Estimates, Interval
from streameval.results.group_by import GroupBy
from streameval.results.record import Record


class Contrast(StrEnum):
    GAP = "gap"
    RATIO = "ratio"
    AVERAGE = "average"


@dataclass(frozen=True, eq=False)
class Extreme(Record):
    """A slice, with its value of the metric and its rows."""

    key: Mapping[str, str]
    value: float
    n: int


@dataclass(frozen=True, eq=False)
class Disparity(Record):
    """`value` is that of `highest` less that of `lowest`, or for a ratio that of `lowest` over that of `highest`.
    For an average it is the plain mean of all the slices.

    `bounds` certainly hold the exact value, also if buckets hide which slices are the extremes. `slices` counts those
    that were compared. With fewer than two there are no extremes, and a gap or a ratio is NaN.
    """

    value: float
    bounds: Interval
    lowest: Extreme | None
    highest: Extreme | None
    slices: int
    notes: tuple[str, ...]


class Disparities:
    """One for each group of slices, as columns."""

    def __init__(self, contrast: Contrast, slices: GroupBy, metric: Estimates, min_rows: int, wholes: GroupBy) -> None:
        """`metric` has a row for each slice. `wholes` are the groups that the slices make up: windows, or just one."""
        self._contrast = contrast
        self._fewest = 1 if contrast is Contrast.AVERAGE else 2
        self._slices = slices
        self._values = metric.value.astype(np.float64)
        self._lows, self._highs = (end.astype(np.float64) for end in metric.bounds)
        self._min_rows = max(min_rows, 1)
        self._groups = wholes.window_places.searchsorted(slices.window_places)
        self._count = len(wholes)
        self._is_large = slices.sizes >= self._min_rows
        self._is_compared = self._is_large & ~np.isnan(self._values)
        self._compared = self._counts(self._is_compared)
        self._small = self._counts(~self._is_large)
        self.undefined = self._counts(self._is_large & ~self._is_compared)

    @cached_property
    def estimates(self) -> Estimates:
        """Subtraction and division round monotonically, so the bounds need no slack."""
        least, most = self._ends(self._values)
        # The true lowest value lies between the least low and the least high, and the highest likewise.
        (least_low, most_low), (least_high, most_high) = self._ends(self._lows), self._ends(self._highs)
        with np.errstate(invalid="ignore", over="ignore"):
            if self._contrast is Contrast.GAP:
                columns = most - least, np.maximum(most_low - least_high, 0), most_high - least_low
            elif self._contrast is Contrast.AVERAGE:
                columns = self._average()
            else:
                highest_ratio = np.where(least_high >= most_low, 1.0, ratio(least_high, most_low))
                columns = ratio(least, most), ratio(least_low, most_high), highest_ratio
        is_defined = (self._compared >= self._fewest) & ~self._lacks_ratio & ~np.isnan(columns[0])
        value, low, high = (np.where(is_defined, column, np.nan) for column in columns)
        return Estimate(value, low, high)

    def at(self, group: int) -> Disparity:
        value, low, high = (float(column[group]) for column in (self.estimates.value, *self.estimates.bounds))
        first, end = self._groups.searchsorted([group, group + 1])
        places = first + np.flatnonzero(self._is_compared[first:end])
        places = places[self._values[places].argsort(kind="stable")]
        lowest, highest = map(self._extreme, places[[0, -1]].tolist()) if len(places) > 1 else (None, None)
        return Disparity(value, (low, high), lowest, highest, len(places), tuple(self._notes(group)))

    def _average(self) -> tuple[Floats, Floats, Floats]:
        """A mean of bounds is rounded too, so it moves outward unless every slice's value is exact."""

        def mean(column: Floats) -> Floats:
            has_value = self._has_value(column)
            return ratio(np.bincount(self._groups[has_value], column[has_value], self._count), self._counts(has_value))

        value, low, high = map(mean, (self._values, self._lows, self._highs))
        slack = (low < high) * (self._compared + 1) * 2.0**-52 * np.nan_to_num(mean(np.abs(self._values)))
        return value, low - slack, high + slack

    def _extreme(self, place: int) -> Extreme:
        return Extreme(self._slices.key(place), float(self._values[place]), int(self._slices.rows[place]))

    def _notes(self, group: int) -> Iterator[str]:
        subject = f"The {self._contrast}"
        compared, small, undefined = (int(counts[group]) for counts in (self._compared, self._small, self.undefined))
        of_all = f"of {compared + small + undefined:,} slices"
        if compared < self._fewest:
            needed = "two slices to compare" if self._fewest > 1 else "a slice"
            yield f"{subject} is undefined: it needs {needed}, and has {compared}."
        elif self._lacks_ratio[group]:
            yield f"{subject} is undefined: it needs values of 0 or more, not all 0. A gap does not."
        elif math.isnan(self.estimates.value[group]):
            yield f"{subject} is undefined: the values are infinite."
        if small:
            noun = self._slices.snapshot.about.noun
            size = f"fewer than {self._min_rows:,} {noun}s" if self._min_rows > 1 else f"no usable {noun}"
            yield f"{subject} leaves out {small:,} {of_all}, with {size}."
        if undefined:
            yield f"{subject} leaves out {undefined:,} {of_all}, where the metric is undefined."

    @cached_property
    def _lacks_ratio(self) -> Mask:
        (least_low, _), (_, most) = self._ends(self._lows), self._ends(self._values)
        lacks: Mask = ((least_low < 0) | (most == 0)) & (self._contrast is Contrast.RATIO)
        return lacks

    def _ends(self, column: Floats) -> tuple[Floats, Floats]:
        """The least and the most in each group."""
        places = np.flatnonzero(self._has_value(column))
        least, most = np.full(self._count, np.inf), np.full(self._count, -np.inf)
        with np.errstate(invalid="ignore"):
            np.minimum.at(least, self._groups[places], column[places])
            np.maximum.at(most, self._groups[places], column[places])
        return least, most

    def _has_value(self, column: Floats) -> Mask:
        """A slice whose metric may or may not be defined has only bounds."""
        has_value: Mask = self._is_compared | (self._is_large & ~np.isnan(column))
        return has_value

    def _counts(self, chosen: Mask) -> Integers:
        return np.bincount(self._groups[chosen], minlength=self._count)
