"""Confidence intervals: how far a metric might lie from its value on endless rows of the same kind."""

import math
from functools import lru_cache
from statistics import NormalDist

from streameval.core.result import UNDEFINED, Interval

WEIGHTED = (
    "Confidence intervals are undefined with weights. If each weight counts repeats of its row, "
    "set frequency_weights=True (--frequency-weights)."
)


@lru_cache(16)
def critical_value(confidence: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def wilson(rate: float, total: float, z: float) -> Interval:
    if not total or math.isnan(z):
        return UNDEFINED
    pull = z * z / total
    centre, reach = rate + pull / 2, math.sqrt(pull * rate * (1 - rate) + pull * pull / 4)
    low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    return low if rate > 0 else 0.0, high if rate < 1 else 1.0


def around(bounds: Interval, reach: float, lowest: float = -math.inf, highest: float = math.inf) -> Interval:
    low, high = bounds[0] - reach, bounds[1] + reach
    return UNDEFINED if math.isnan(low) else (max(low, lowest), min(high, highest))


def variance_of_mean(spread: float, count: float) -> float:
    """`spread` is the mean squared deviation of `count` values."""
    return max(spread, 0) / (count - 1) if count > 1 else math.nan
