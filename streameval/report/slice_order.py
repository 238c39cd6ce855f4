"""The one order of slices that every table, plot and sentence follows, and which slices can be judged."""

from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Integers, Mask
from streameval.report.chance import Standouts, classes_behind, counts_behind, first_with_interval, standouts
from streameval.report.formatting import counted
from streameval.report.headlines import headlines
from streameval.results.group_by import GroupBy
from streameval.results.metric import Better, Unit
from streameval.results.text import MetricName, Text

# Below these, chance alone puts a slice among the weakest. They are the usual rules of thumb.
_ENOUGH_ROWS = 30
_ENOUGH_OF_A_CLASS = 5


class SliceOrder(NamedTuple):
    slices: GroupBy
    # Of the metric that ranks them.
    name: str
    # The places of the slices that are ranked: those with no prediction, the weakest, and those with no value.
    places: Integers
    # Likewise those that are set apart as too small to judge. Slices under `min_rows` are in neither list.
    small: Integers
    # What makes a slice too small, as in "fewer than 30 rows".
    reason: str
    # No slice is large enough, so the small ones are ranked after all.
    are_all_small: bool
    standouts: Standouts | None

    @property
    def word(self) -> str:
        """What the slices that come first are called."""
        metric = self.slices.snapshot.about.metric(self.name)
        return "weakest" if metric.has_direction else "lowest" if metric.better is Better.HIGHER else "highest"

    @property
    def mark(self) -> str:
        """What is said beside a slice that stands out. It names the metric, unless that is the one that ranks."""
        assert self.standouts is not None
        name, _, _, mark = self.standouts
        return mark if name == self.name else Text("{} in {}", mark, MetricName(name))

    @property
    def unjudged(self) -> int:
        return len(self.slices) - (0 if self.are_all_small else len(self.places))

    def are_marked(self, places: Integers) -> Mask:
        return np.isin(places, self.standouts.places if self.standouts else [])

    def first(self, count: int, periods: int = 1) -> Integers:
        """In order. Those that stand out are sure of a place, and next those that can be judged in so many periods."""
        is_needed = self.are_marked(self.places) | self.slices.has_no_prediction[self.places]
        is_thin = too_small(self.slices, self.name, periods=periods)[0][self.places] & (periods > 1)
        return self.places[np.sort(np.lexsort([is_thin, ~is_needed])[:count])]


def slice_order(slices: GroupBy, name: str | None = None, min_rows: int = 0) -> SliceOrder:
    """By the metric of this name, or else the first headline. Where neither way is better, the largest come first."""
    snapshot, about = slices.snapshot, slices.snapshot.about
    main = headlines(snapshot)[0]
    name = name or main
    tested = first_with_interval(
        snapshot, (it for it in (name, main, about.tested_by) if about.metric(it).has_direction)
    )
    # One pass serves all that follows.
    needed = [each for it in filter(None, [name, tested]) for each in (it, *classes_behind(snapshot, it))]
    values = slices.get(needed, with_intervals=True)[0].value.astype(np.float64)

    order = np.lexsort([about.metric(name).better.strength(values, name), ~slices.has_no_prediction])
    order = order[slices.sizes[order] >= min_rows]
    is_small, reason = too_small(slices, name, min_rows)
    is_small &= ~slices.has_no_prediction
    places, small = order[~is_small[order]], order[is_small[order]]
    if len(small) and not len(places):
        return SliceOrder(slices, name, small, places, reason, True, None)
    judged = places[~too_small(slices, tested or name, min_rows)[0][places]]
    return SliceOrder(slices, name, places, small, reason, False, standouts(snapshot.whole, slices, tested, judged))


def too_small(groups: GroupBy, name: str, min_rows: int = 0, periods: int = 1) -> tuple[Mask, str]:
    """Which slices or windows are too small to judge, and why. A `min_rows` above 1 is the user's own answer.

    Each is taken to be divided evenly among the `periods`.
    """
    about = groups.snapshot.about
    if min_rows > 1 or about.metric(name).unit is Unit.TOTAL:
        return groups.sizes < min_rows, f"fewer than {counted(min_rows, about.noun)}"
    counts, reason = counts_behind(groups, name) / periods, f"fewer than {counted(_ENOUGH_ROWS, about.noun)}"
    if classes := classes_behind(groups.snapshot, name):
        reason += f", or fewer than {_ENOUGH_OF_A_CLASS} {' or '.join(classes)}"
    return (counts[0] < _ENOUGH_ROWS) | (counts[1:] < _ENOUGH_OF_A_CLASS).any(axis=0), reason
