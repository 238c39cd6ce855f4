"""Quantiles of what a one-class histogram holds, such as absolute errors."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from streameval import kernel
from streameval.inputs import settings
from streameval.inputs.arrays import Floats, Mask
from streameval.metrics.auc import rounding_slack
from streameval.results.aggregates import Aggregates, Part
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimate, Estimates, exactly
from streameval.results.members import Detail, EntryTuple, Metrics
from streameval.results.metric import Unit, bounds, metric
from streameval.state.exact import Exact
from streameval.state.summaries import Summaries

AtLevel: TypeAlias = Part[Aggregates, float]


def _is_exact(part: AtLevel, row: int) -> bool:
    low, high = Quantile(part, row).bounds
    return not low < high


class Quantile(Metrics):
    """The smallest value that at least the share `q` of the rows do not exceed; it is certainly within `bounds`."""

    q = Detail[float](lambda part, row: part.place)

    @metric("Quantile {at}", name="quantile", unit=Unit.DATA, is_smooth=False)
    @staticmethod
    def value(part: AtLevel) -> Estimates:
        """The value that a share {at} of the rows do not exceed."""
        return quantile(part.parent.summaries, part.place)

    bounds = bounds(value)
    exact = Detail(_is_exact)


def quantiles(levels: Callable[[Aggregates], Iterable[float]]) -> EntryTuple[Quantile]:
    """The member of a result whose aggregates have these levels."""
    return EntryTuple(Quantile, lambda agg: {q: q for q in levels(agg)})


def quantile_levels(levels: Iterable[float]) -> list[float]:
    return sorted({settings.number(level, "a quantile", 0, 1) for level in settings.several(levels)})


def quantile(summaries: Summaries, q: float) -> Estimates:
    histograms = summaries.histograms
    top = np.maximum(histograms.sizes - 1, 0)[:, None]
    if q in (0, 1):
        return exactly((histograms.buckets_at(top).high if q else histograms.buckets_at(0 * top).low)[:, 0])

    total = histograms.counts_at(histograms.sizes[:, None]).tn[:, 0]
    is_whole = _is_whole(summaries, total)
    # As the decimal that was written: 0.07 of 100 rows is 7, where the float product is just above.
    numerator, denominator = Fraction(repr(q)).as_integer_ratio()
    scaled_goal = Exact.of(total) * numerator
    goal = scaled_goal / denominator
    whole_goal = np.ceil(goal)
    whole_goal += (scaled_goal - Exact.of(whole_goal) * denominator).signs() > 0
    # Totals of fractional weights are rounded, so a goal that close to a bucket's edge may lie on either side.
    slack = rounding_slack(0.0, summaries.rows)
    goals = np.column_stack([np.where(is_whole, whole_goal, goal * (1 + side * slack)) for side in (-1, 1)])
    edges_under = kernel.count_below(histograms.edge_counts[:, 3], histograms.edge_offsets, goals, False)
    places = np.clip(edges_under - 1, 0, top)

    found = histograms.buckets_at(places)
    low, first_high, high = found.low[:, 0], found.high[:, 0], found.high[:, 1]
    up_to_first = histograms.counts_at(np.minimum(places[:, :1] + 1, histograms.sizes[:, None])).tn[:, 0]
    reached = np.clip(1 - ratio(up_to_first - goal, found.negatives[:, 0]), 0, 1)
    # A bucket that ends at an infinity has no width to go along, and gives NaN, which `fmin` passes over.
    with np.errstate(invalid="ignore", over="ignore"):
        value = np.fmin(low + (first_high - low) * reached, first_high)
    return Estimate(value, low, high)


def _is_whole(summaries: Summaries, total: Floats) -> Mask:
    """Whether the buckets' weights are whole numbers that were added up without rounding.

    A bucket that has swallowed a far lighter row looks whole too, but then the exact sum of the weights differs.
    """
    histograms = summaries.histograms
    fractions = np.flatnonzero(histograms.buckets.negatives % 1)
    has_fraction = np.diff(fractions.searchsorted(histograms.offsets)) > 0
    is_whole: Mask = (total < 2**53) & ~has_fraction & ((summaries.sums[0] - total).signs() == 0)
    return is_whole
