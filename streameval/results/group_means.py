"""The mean of one metric over slices, each weighted by its rows, as in ``group_auc``."""

from typing import Any, NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Floats, Integers
from streameval.results.fields import GroupMean
from streameval.results.parts import Parts
from streameval.results.readings import Measure, Reading
from streameval.state.arithmetic import ratio


def is_named_by(mean: GroupMean, measure: Measure) -> bool:
    names = [f"group_{mean.name}{end}" for end in ("", "_bounds_low", "_bounds_high")]
    return measure.at is None and measure.name in names


class GroupMeans(NamedTuple):
    """With a row for each window, or one row for all time."""

    reading: Reading
    slices: Integers
    # The slices in which the metric is undefined.
    left_out: Integers

    @classmethod
    def of(cls, mean: GroupMean, parts: Parts[Any], count: int) -> Self:
        """`parts` are the slices of `count` windows, or those of all time with a count of 1."""
        reading = parts.readout.read(Measure(mean.name))
        is_defined = ~np.isnan(reading.value)
        rows = parts.readout.rows * is_defined
        windows = np.zeros(len(parts), np.int64) if parts.windows is None else parts.windows
        edges = windows.searchsorted(np.arange(count + 1))
        slices = np.diff(edges)

        def totals(values: Floats) -> Floats:
            return np.where(slices > 0, np.add.reduceat(np.append(values, 0.0), edges[:-1]), 0)

        value, low, high = (
            ratio(totals(np.nan_to_num(x) * rows), totals(rows)) for x in (reading.value, *reading.bounds)
        )
        # A mean of bounds is rounded too, so it moves outward unless every slice's value is exact.
        slack = (totals(reading.bounds[0] < reading.bounds[1]) > 0) * (slices + 1) * 2.0**-52
        bounds = low - slack * np.abs(low), high + slack * np.abs(high)
        return cls(Reading(value, bounds, None, True), slices, totals(~is_defined).astype(np.int64))

    def read(self, measure: Measure, rows: Integers | int) -> Reading:
        """The mean, or the one of its bounds that the measure names."""
        reading = self.reading.mapped(lambda column: column[rows])
        low, high = reading.bounds
        end = {"low": low, "high": high}.get(measure.name.rpartition("_")[2])
        return reading if end is None else Reading(end, (end, end))
