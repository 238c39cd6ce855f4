"""Quantiles of the absolute error, from its histogram."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from streameval import kernel
from streameval.core.histogram import buckets_of
from streameval.core.result import UNDEFINED, Interval, Record


@dataclass(frozen=True, eq=False)
class Quantile(Record):
    """The smallest absolute error that at least the share `q` of the rows do not exceed; certainly within `bounds`."""

    q: float
    value: float
    bounds: Interval
    exact: bool


def quantiles_of(summary: kernel.Summary, levels: Sequence[float]) -> tuple[Quantile, ...]:
    if not levels or not summary.rows:
        return tuple(Quantile(q, math.nan, UNDEFINED, True) for q in levels)
    errors = buckets_of(summary)
    totals = np.cumsum(errors.negatives)
    # Totals of fractional weights are rounded, so a goal that close to a bucket's edge may lie on either side.
    rounded = totals[-1] > 2**53 or (errors.negatives % 1).any()
    slack = (summary.rows + 64) * 2.0**-51 if rounded else 0.0

    def quantile(q: float) -> Quantile:
        # As the decimal that was written: 0.07 of 100 rows is 7, where the float product is just above.
        goal = float(Fraction(repr(q)) * Fraction(totals[-1]))
        if q in (0, 1):
            end = float(errors.high[-1] if q else errors.low[0])
            return Quantile(q, end, (end, end), True)
        at, last = totals[:-1].searchsorted([goal * (1 - slack), goal * (1 + slack)])
        low, top, high = float(errors.low[at]), float(errors.high[at]), float(errors.high[last])
        reached = min(max(1 - float(totals[at] - goal) / float(errors.negatives[at]), 0), 1)
        return Quantile(q, min(low + (top - low) * reached, top), (low, high), low == high)

    return tuple(map(quantile, levels))
