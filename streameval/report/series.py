"""One metric of some slices or windows as a plot needs it: its numbers, and its name and values in a reader's words."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.metrics.auc import WIDE
from streameval.report.drawing import SUFFIXES, NothingToDrawError, as_text, percent_ticks, plain_ticks
from streameval.report.formatting import counted, in_unit, interval_in_unit, level, printable
from streameval.report.headlines import ROWS
from streameval.report.words import as_percentages, term, without_inf
from streameval.results.fields import Field, Unit
from streameval.results.readings import Measure, Reading
from streameval.results.survey import Survey

if TYPE_CHECKING:
    from matplotlib.axis import Axis

# Past these, a brief value is written with an exponent.
_HUGE = 1e15
_MAX_DECIMALS = 6


class Series(NamedTuple):
    survey: Survey
    measure: Measure
    rows: Floats
    values: Floats
    # Each of these two has a row of lows and a row of highs. An interval that does not exist is NaN.
    bounds: Floats
    intervals: Floats

    @classmethod
    def of(cls, survey: Survey, measure: Measure, rows: Floats, reading: Reading, places: Integers) -> Series:
        values = reading.value[places].astype(np.float64)
        if not np.isfinite(values).any():
            raise NothingToDrawError("The metric is undefined in every part." if len(places) else "There are no rows.")
        bounds = np.array(reading.bounds, np.float64)[:, places]
        intervals = np.full_like(bounds, np.nan) if reading.interval is None else np.array(reading.interval)[:, places]
        return cls(survey, measure, rows[places], values, bounds, intervals)

    @property
    def field(self) -> Field:
        return self.survey.about.field(str(self.measure))

    @property
    def name(self) -> str:
        return printable(term(self.survey.about, str(self.measure)).label)

    @property
    def has_intervals(self) -> bool:
        return not np.isnan(self.intervals).all()

    @property
    def are_bounds_wide(self) -> Mask:
        low, high = self.bounds
        are_wide: Mask = high - low > WIDE * np.maximum(np.abs(high), 1)
        return are_wide

    def text(self, value: float) -> str:
        return self._in_words(in_unit(value, self.field.unit))

    def described(self, at: int) -> str:
        """One part's value, how certain it is, and its rows, on a line each."""
        value, unit = float(self.values[at]), self.field.unit

        def between(ends: Floats) -> str:
            low, high = ends[:, at].tolist()
            return self._in_words(interval_in_unit(value, (low, high), unit))

        lines = [] if self.measure == ROWS else [f"{self.name} {self.text(value)}"]
        if self.are_bounds_wide[at]:
            lines.append(f"certainly {between(self.bounds)}")
        if not math.isnan(self.intervals[0, at]):
            lines.append(f"{level(self.survey.confidence)} {between(self.intervals)}")
        return "\n".join([*lines, counted(int(self.rows[at]))])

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
        return [f"{value / 10**power:{style}}{end}" if math.isfinite(value) else "n/a" for value in values.tolist()]

    def label_axis(self, axis: Axis) -> None:
        scale = self._percent_scale()
        axis.set_major_formatter(percent_ticks(100 / scale) if scale else plain_ticks())
        axis.set_label_text(self.name, **as_text([self.name]))

    def _percent_scale(self) -> int:
        """What turns a value into a percentage, or 0 if it is not shown as one."""
        return 100 if self.field.is_share else int(self.field.unit is Unit.PERCENT)

    def _decimals(self, values: Floats) -> int:
        """Enough for two digits of the largest value, and for one or two of the differences between the values."""
        if self.field.unit is Unit.TOTAL and not (values % 1).any():
            return 0
        largest = np.abs(values).max()
        size = min(2 * np.ptp(values), largest) or largest or 1
        is_rate = self.field.unit is Unit.RATE and not self._percent_scale() and largest < 10
        return max(1 - math.floor(math.log10(size)), 2 if is_rate else 0)

    def _in_words(self, text: str) -> str:
        return as_percentages(text) if self.field.is_share else without_inf(text)
