"""Confidence intervals for rows that belong together, from leaving out one group of clusters at a time.

With g groups, the variance of a smooth metric is g - 1 times the population variance of its g values without one
group, and the interval is Student's on g - 1 degrees of freedom. Only the groups that have rows count.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streameval import kernel
from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.inputs.ranges import spread
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Interval, Intervals
from streameval.results.intervals import around, critical_t
from streameval.results.notes import Note
from streameval.state.store import Store
from streameval.state.summaries import Runs

# Student's t allows for how little the spread between a few groups says.
MIN_GROUPS = 3
# Values that differ by no more than this share of their size are equal but for rounding, and have no spread.
_ROUNDING = 2.0**-50
_FEW_GROUPS = (
    f"Confidence intervals are undefined: the clusters fill only {{}} of {kernel.GROUPS} groups, "
    f"and {MIN_GROUPS} are needed."
)
_NO_SPREAD = (
    "Some confidence intervals are undefined, because without one group of clusters the metric is undefined, "
    "or because it is the same without each."
)


class Replicates(NamedTuple):
    """The smooth numbers of some runs without each group in turn. A matrix has a row a run and a column a group."""

    # By the names of tables and rules. All are NaN in a run with too few groups.
    numbers: Mapping[str, Floats]
    has_rows: Mask
    confidence: float

    @property
    def groups(self) -> Integers:
        counts: Integers = self.has_rows.sum(axis=1)
        return counts

    @property
    def freedom(self) -> Floats:
        """The degrees of freedom of each run's standard errors."""
        return np.where(self.groups >= MIN_GROUPS, self.groups - 1.0, np.nan)

    def standard_error(self, values: Floats, baseline: Floats | float = 0.0) -> Floats:
        """`values` is one of `numbers`. With another model's as `baseline`, the error is that of their difference."""
        groups, rounding = self.groups, _ROUNDING * (np.abs(values) + np.abs(baseline))
        values = values - baseline
        first = np.take_along_axis(values, self.has_rows.argmax(axis=1)[:, None], axis=1)
        offsets = np.where(self.has_rows, values - first, 0)
        offsets[(~self.has_rows | (np.abs(offsets) <= rounding)).all(axis=1)] = 0
        deviations = (offsets - ratio(offsets.sum(axis=1), groups)[:, None]) * self.has_rows
        error: Floats = np.hypot.reduce(deviations, axis=1) * np.sqrt(ratio(np.maximum(groups - 1, 0), groups))
        return error

    def interval(self, name: str, bounds: Intervals, limits: Interval) -> Intervals:
        """It starts from the number's bounds."""
        reach = critical_t(self.confidence, self.freedom) * self.standard_error(self.numbers[name])
        return around(bounds, reach, *limits)

    def few_groups_note(self) -> Note:
        groups = self.groups
        return Note((groups < MIN_GROUPS) & (groups > 0), _FEW_GROUPS, (groups,))

    def no_spread_note(self, lacks_an_interval: Mask) -> Note:
        return Note(lacks_an_interval & (self.groups >= MIN_GROUPS), _NO_SPREAD)


def leaving_out_each(runs: Runs, store: Store) -> tuple[Runs, Mask, Mask]:
    """The runs that lack one group each, which groups have rows, and which of those the new runs leave out.

    A run's cells are listed by group, twice over. Each new run is then a stretch of that list, and since the
    stretches slide, the kernel shares their merges.
    """
    places, owners = spread(runs.firsts, runs.lasts, "cells")
    cells = runs.members[places]
    is_used = store.used_rows(cells) > 0
    cells, owners = cells[is_used], owners[is_used]
    slots = owners * kernel.GROUPS + store.cluster_groups(cells)
    sizes = np.bincount(slots, minlength=len(runs.firsts) * kernel.GROUPS).reshape(-1, kernel.GROUPS)
    has_rows = sizes > 0
    is_left_out = has_rows & (has_rows.sum(axis=1, keepdims=True) >= MIN_GROUPS)

    order = slots.argsort(kind="stable")
    twice = np.tile(cells[order], 2)[np.tile(owners[order], 2).argsort(kind="stable")]
    totals = sizes.sum(axis=1, keepdims=True)
    firsts = 2 * (totals.cumsum(axis=0) - totals) + sizes.cumsum(axis=1)
    return Runs(twice, firsts[is_left_out], (firsts + totals - sizes)[is_left_out]), has_rows, is_left_out
