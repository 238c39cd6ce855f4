"""One metric of some slices or windows as a plot needs it: its numbers, and its name and values in a reader's words."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.report.drawing import SUFFIXES, NothingToDrawError, as_text, percent_ticks, plain_ticks
from streameval.report.formatting import UNDEFINED, counted, in_unit, interval_in_unit, level, printable
from streameval.report.headlines import count_of
from streameval.report.words import for_a_page, label_of
from streameval.results.estimate import WIDE
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.metric import Metric, Unit

if TYPE_CHECKING:
    from matplotlib.axis import Axis

# Past these, a brief value is written with an exponent.
_HUGE = 1e15
_MAX_DECIMALS = 6


class Plotted(NamedTuple):
    snapshot: Snapshot
    name: str
    rows: Floats
    values: Floats
    # Each of these two has a row of lows and a row of highs. An interval that does not exist is NaN.
    bounds: Floats
    intervals: Floats

    @classmethod
    def of(cls, groups: GroupBy, name: str) -> Plotted:
        [estimates] = groups.get([name], with_intervals=True)
        values = estimates.value.astype(np.float64)
        if not np.isfinite(values).any():
            raise NothingToDrawError("The metric is undefined in every part." if len(groups) else "There are no rows.")
        bounds = np.array(estimates.bounds, np.float64)
        intervals = np.full_like(bounds, np.nan) if estimates.interval is None else np.array(estimates.interval)
        return cls(groups.snapshot, name, groups.rows, values, bounds, intervals)

    def take(self, places: Integers) -> Plotted:
        columns = self.rows[places], self.values[places], self.bounds[:, places], self.intervals[:, places]
        return Plotted(self.snapshot, self.name, *columns)

    @property
    def metric(self) -> Metric[Any]:
        return self.snapshot.about.metric(self.name)

    @property
    def label(self) -> str:
        return printable(label_of(self.snapshot.about, self.name))

    @property
    def has_intervals(self) -> bool:
        return not np.isnan(self.intervals).all()

    @property
    def are_bounds_wide(self) -> Mask:
        low, high = self.bounds
        are_wide: Mask = high - low > WIDE * np.maximum(np.abs(high), 1)
        return are_wide

    def text(self, value: float) -> str:
        return for_a_page(in_unit(value, self.metric))

    def described(self, at: int) -> str:
        """One group's value, how certain it is, and its rows, on a line each."""
        value = float(self.values[at])

        def between(ends: Floats) -> str:
            low, high = ends[:, at].tolist()
            return for_a_page(interval_in_unit(value, (low, high), self.metric))

        lines = [] if self.name == count_of(self.snapshot.about) else [f"{self.label} {self.text(value)}"]
        if self.are_bounds_wide[at]:
            lines.append(f"certainly {between(self.bounds)}")
        if not math.isnan(self.intervals[0, at]):
            lines.append(f"{level(self.snapshot.confidence)} {between(self.intervals)}")
        return "\n".join([*lines, counted(int(self.rows[at]), self.snapshot.about.noun)])

    def brief_texts(self) -> list[str]:
        """Of about four characters, or more if the values would otherwise all look alike."""
        scale = self._percent_scale()
        values = self.values * (scale or 1)
        finite = values[np.isfinite(values)]
        largest = np.abs(finite).max()
        # A suffix leaves at least two digits before the point.
        power = next((power for power in SUFFIXES if 10.0 ** (power + 1) <= largest < _HUGE), 0)
        decimals = self._decimals(finite / 10**power)
        style = "z.2g" if decimals > _MAX_DECIMALS or largest >= _HUGE else f"z,.{decimals}f"
        end = SUFFIXES.get(power, "") + ("%" if scale else "")
        return [f"{value / 10**power:{style}}{end}" if math.isfinite(value) else UNDEFINED for value in values.tolist()]

    def label_axis(self, axis: Axis) -> None:
        scale = self._percent_scale()
        axis.set_major_formatter(percent_ticks(100 / scale) if scale else plain_ticks())
        axis.set_label_text(self.label, **as_text([self.label]))

    def _percent_scale(self) -> int:
        """What turns a value into a percentage, or 0 if it is not shown as one."""
        return 100 if self.metric.is_share else int(self.metric.unit is Unit.PERCENT)

    def _decimals(self, values: Floats) -> int:
        """Enough for two digits of the largest value, and for one or two of the differences between the values."""
        if self.metric.unit is Unit.TOTAL and not (values % 1).any():
            return 0
        largest = np.abs(values).max()
        size = min(2 * np.ptp(values), largest) or largest or 1
        is_rate = self.metric.unit is Unit.RATE and not self._percent_scale() and largest < 10
        return max(1 - math.floor(math.log10(size)), 2 if is_rate else 0)
