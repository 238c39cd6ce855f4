"""A regression's exact sums, by name."""

from collections.abc import Sequence
from typing import NamedTuple

from streameval.state.exact import Exact


class Sums(NamedTuple):
    """Weighted sums, in the kernel's order. A spread is a sum of squares about the mean, times `weight`."""

    weight: Exact
    actual: Exact
    prediction: Exact
    actual_squared: Exact
    prediction_squared: Exact
    product: Exact
    absolute_error: Exact
    absolute_actual: Exact
    relative_error: Exact
    symmetric_error: Exact
    zero_weight: Exact
    zero_rows: Exact

    @property
    def error(self) -> Exact:
        return self.prediction - self.actual

    @property
    def squared_error(self) -> Exact:
        return self.prediction_squared - 2 * self.product + self.actual_squared

    @property
    def actual_spread(self) -> Exact:
        return self.weight * self.actual_squared - self.actual.squared()

    @property
    def prediction_spread(self) -> Exact:
        return self.weight * self.prediction_squared - self.prediction.squared()


def named_sums(sums: Sequence[Exact]) -> Sums:
    """The sums of the extra losses follow these."""
    return Sums(*sums[: len(Sums._fields)])
