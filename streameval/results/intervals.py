"""Confidence intervals: how far a metric might lie from its value on endless rows of the same kind.

No formula gives a single point: rows that all agree prove no certainty.
"""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Intervals


@lru_cache(16)
def critical_value(confidence: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def critical_t(confidence: float, freedom: Floats) -> Floats:
    """Likewise under Student's distribution. It is NaN unless the degrees of freedom are above 0."""
    if not (freedom > 0).any():
        return np.full(len(freedom), np.nan)
    # SciPy takes a fifth of a second to load, which a result without such an interval is spared.
    from scipy.special import stdtrit

    distinct, places = np.unique(np.where(freedom > 0, freedom, np.nan), return_inverse=True)
    values: Floats = -stdtrit(distinct, (1 - confidence) / 2)[places]
    return values


def two_sided_p_value(t: Floats, freedom: Floats) -> Floats:
    """Under Student's distribution, which with infinite degrees of freedom is the normal one."""
    from scipy.special import stdtr

    p_values: Floats = 2 * stdtr(np.where(freedom > 0, freedom, np.nan), -np.abs(t))
    return p_values


def wilson(rate: Floats, total: Floats, z: Floats) -> Intervals:
    pull = ratio(z * z, total)
    upper = rate + pull / 2 + np.sqrt(pull * rate * (1 - rate) + pull * pull / 4)
    # The two ends multiply to rate² / (1 + pull). This gives the lower one without a subtraction.
    low = ratio(rate * rate, upper + (rate == 0))
    return np.minimum(low, rate), np.minimum(np.maximum(upper / (1 + pull), rate), 1.0)


def around(bounds: Intervals, reach: Floats, lowest: float = -math.inf, highest: float = math.inf) -> Intervals:
    """NaN where the reach is 0, or so small that the ends round to one number."""
    low, high = np.maximum(bounds[0] - reach, lowest), np.minimum(bounds[1] + reach, highest)
    is_defined = (reach > 0) & (low < high)
    return np.where(is_defined, low, np.nan), np.where(is_defined, high, np.nan)


def either(condition: Mask, if_so: Intervals, otherwise: Intervals) -> Intervals:
    return np.where(condition, if_so[0], otherwise[0]), np.where(condition, if_so[1], otherwise[1])


def variance_of_mean(spread: Floats, count: Floats) -> Floats:
    """Of the mean of `count` values whose mean squared deviation is `spread`."""
    return ratio(np.maximum(spread, 0.0), np.maximum(count - 1, 0.0))
