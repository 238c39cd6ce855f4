"""The mean of one metric over slices, each weighted by its rows, as in ``group_auc``."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streameval.inputs.arrays import Floats, Integers
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimate, Estimates


class GroupMeans(NamedTuple):
    estimates: Estimates
    slices: Integers
    # The slices in which the metric is undefined.
    left_out: Integers


def group_means(of_slices: Estimates, rows: Floats, windows: Integers, count: int) -> GroupMeans:
    """For each of `count` windows. `windows` has that of each slice, in rising order."""
    is_defined = ~np.isnan(of_slices.value)
    rows = rows * is_defined
    edges = windows.searchsorted(np.arange(count + 1))
    slices = np.diff(edges)

    def totals(values: NDArray[Any]) -> Floats:
        return np.where(slices > 0, np.add.reduceat(np.append(values, 0.0), edges[:-1]), 0)

    value, low, high, _ = of_slices.mapped(lambda column: ratio(totals(np.nan_to_num(column) * rows), totals(rows)))
    # A mean of bounds is rounded too, so it moves outward unless every slice's value is exact.
    slack = (totals(of_slices.low < of_slices.high) > 0) * (slices + 1) * 2.0**-52
    estimates = Estimate(value, low - slack * np.abs(low), high + slack * np.abs(high))
    return GroupMeans(estimates, slices, totals(~is_defined).astype(np.int64))
