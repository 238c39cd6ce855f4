"""Confidence intervals: how far a metric might lie from its value on endless rows of the same kind.

Each formula takes numbers or columns.
"""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import Any

from streameval.core.arithmetic import larger, ratio, root, smaller

WEIGHTED = (
    "Confidence intervals are undefined with weights. If each weight counts repeats of its row, "
    "set frequency_weights=True (--frequency-weights). For sampling weights use Clustered (--cluster)."
)


@lru_cache(16)
def critical_value(confidence: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def wilson(rate: Any, total: Any, z: Any) -> tuple[Any, Any]:
    pull = ratio(z * z, total)
    upper = rate + pull / 2 + root(pull * rate * (1 - rate) + pull * pull / 4)
    # The two ends multiply to rate² / (1 + pull). This gives the lower one without a subtraction.
    low = ratio(rate * rate, upper + (rate == 0))
    return smaller(low, rate), smaller(larger(upper / (1 + pull), rate), 1.0)


def around(
    bounds: tuple[Any, Any], reach: Any, lowest: float = -math.inf, highest: float = math.inf
) -> tuple[Any, Any]:
    return larger(bounds[0] - reach, lowest), smaller(bounds[1] + reach, highest)


def standard_error(spread: Any, count: Any) -> Any:
    """Of the mean of `count` values whose mean squared deviation is `spread`."""
    return root(variance_of_mean(spread, count))


def variance_of_mean(spread: Any, count: Any) -> Any:
    return ratio(larger(spread, 0.0), larger(count - 1, 0.0))
