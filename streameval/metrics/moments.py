"""The mean of some value of each row, with its spread and its confidence interval."""

import math
from dataclasses import dataclass

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.results.estimate import Intervals
from streameval.results.intervals import around, critical_t, either, variance_of_mean, wilson
from streameval.state.exact import Exact


@dataclass(frozen=True, eq=False)
class Moments:
    """The weighted sums of 1, of a value and of its square."""

    weight: Exact
    total: Exact
    squares: Exact

    @property
    def mean(self) -> Floats:
        return self.total / self.weight

    @property
    def spread(self) -> Exact:
        """The variance, times the weight squared."""
        return self.weight * self.squares - self.total.squared()

    @property
    def std(self) -> Floats:
        return self.spread.root_over(self.weight.squared())

    def interval(
        self,
        z: Floats,
        confidence: float,
        limits: tuple[float, float] = (-math.inf, math.inf),
        *,
        is_within_0_and_1: Mask | bool = False,
    ) -> Intervals:
        """Student's interval, or Wilson's for a mean of zeros and ones. It is NaN where the normal `z` is.

        Values from 0 to 1 are all zeros and ones exactly if their sum is that of their squares.
        """
        count = self.weight.rounded()
        error = np.sqrt(variance_of_mean(self.spread / self.weight.squared(), count))
        t = critical_t(confidence, np.where(np.isnan(z), np.nan, count - 1))
        mean = self.mean
        students = around((mean, mean), t * error, *limits)
        if not np.any(is_within_0_and_1):
            return students
        is_binary = is_within_0_and_1 & ((self.total - self.squares).signs() == 0)
        # A damaged state may hold a total weight so small that the interval would overflow.
        return either(is_binary, wilson(mean.clip(0, 1), count.clip(1), z), students)
