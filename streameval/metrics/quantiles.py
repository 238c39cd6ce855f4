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

    def quantile(q: float) -> Quantile:
        # As the decimal that was written: 0.07 of 100 rows is 7, where the float product is just above.
        goal = float(Fraction(repr(q)) * Fraction(totals[-1]))
        at = len(totals) - 1 if q == 1 else int(totals.searchsorted(goal))
        low, high = float(errors.low[at]), float(errors.high[at])
        low, high = high if q == 1 else low, low if q == 0 else high
        reached = min(max(1 - float(totals[at] - goal) / float(errors.negatives[at]), 0), 1)
        return Quantile(q, min(low + (high - low) * reached, high), (low, high), low == high)

    return tuple(map(quantile, levels))
