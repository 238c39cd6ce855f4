"""Quantiles of what a one-class histogram holds, such as absolute errors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from streameval import kernel
from streameval.inputs import settings
from streameval.inputs.arrays import Floats, Mask
from streameval.metrics.auc import rounding_slack
from streameval.results.record import Interval, Record
from streameval.state.arithmetic import ratio
from streameval.state.exact import Exact
from streameval.state.summaries import Summaries


@dataclass(frozen=True, eq=False)
class Quantile(Record, tag="q", column_names={"value": "quantile", "bounds": "quantile_bounds", "exact": None}):
    """The smallest value that at least the share `q` of the rows do not exceed; it is certainly within `bounds`."""

    q: float
    value: float
    bounds: Interval
    exact: bool


def quantile_levels(levels: Iterable[float]) -> list[float]:
    return sorted({settings.number(level, "a quantile", 0, 1) for level in settings.several(levels)})


def quantiles_of(summaries: Summaries, levels: Sequence[float]) -> tuple[Quantile, ...]:
    """For each level, one record of columns."""
    if not levels:
        return ()
    total = summaries.histograms.counts_at(summaries.histograms.sizes[:, None]).tn[:, 0]
    is_whole = _is_whole(summaries, total)
    return tuple(_quantile(summaries, q, total, is_whole) for q in levels)


def _quantile(summaries: Summaries, q: float, total: Floats, is_whole: Mask) -> Quantile:
    histograms = summaries.histograms
    top = np.maximum(histograms.sizes - 1, 0)[:, None]
    if q in (0, 1):
        end: Any = (histograms.buckets_at(top).high if q else histograms.buckets_at(0 * top).low)[:, 0]
        return Quantile(q, end, (end, end), True)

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
    columns: Any = value, (low, high), ~(low < high)
    return Quantile(q, *columns)


def _is_whole(summaries: Summaries, total: Floats) -> Mask:
    """Whether the buckets' weights are whole numbers that were added up without rounding.

    A bucket that has swallowed a far lighter row looks whole too, but then the exact sum of the weights differs.
    """
    histograms = summaries.histograms
    fractions = np.flatnonzero(histograms.buckets.negatives % 1)
    has_fraction = np.diff(fractions.searchsorted(histograms.offsets)) > 0
    is_whole: Mask = (total < 2**53) & ~has_fraction & ((summaries.sums[0] - total).signs() == 0)
    return is_whole
