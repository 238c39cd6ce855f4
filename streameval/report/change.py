"""The largest change over time that the confidence intervals support.

At the start of each window, the 1, 2, 4... windows before are compared with as many from there on, or with all that
there are. That finds a dip of one window as well as a small lasting step.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Floats, Integers
from streameval.report.chance import (
    counts_behind,
    first_with_interval,
    strict_critical_value,
    usual_variances,
    variances,
)
from streameval.report.headlines import headlines
from streameval.results.group_by import Snapshot
from streameval.results.metric import Unit

# An interval from fewer rows than this, or fewer of a class that the metric rests on, is too rough to go by.
_MIN_ROWS = 30


class Stretch(NamedTuple):
    """Some neighbouring windows, given by their places in the snapshot."""

    first: int
    last: int
    # The mean of the windows' values, each weighted by its rows.
    value: float


class Change(NamedTuple):
    """The change most likely came in the window `after.first`, or in those that lie between the two stretches."""

    before: Stretch
    after: Stretch

    @property
    def is_rise(self) -> bool:
        return self.after.value > self.before.value


def followed_over_time(snapshot: Snapshot, chosen: Sequence[str] = ()) -> str:
    """The first of those chosen, or else of the headlines, that has an interval by which to judge a change."""
    names = [*chosen, *headlines(snapshot)]
    judged = (name for name in [*names, snapshot.about.tested_by] if snapshot.about.metric(name).unit is not Unit.TOTAL)
    return first_with_interval(snapshot, judged) or names[0]


def watched_over_time(snapshot: Snapshot, chosen: Sequence[str]) -> list[str]:
    """The metric that is followed, and the one that was asked for first.

    A bias or a coverage can go wrong while the losses hardly move, so one that has changed comes before them.
    """
    targeted = (name for name in headlines(snapshot) if snapshot.about.metric(name).better.has_target)
    changed = (name for name in targeted if largest_change(snapshot, name))
    return list(dict.fromkeys([*changed, followed_over_time(snapshot, chosen), *chosen[:1]]))


def can_judge_change(snapshot: Snapshot, name: str) -> bool:
    """Whether two windows that share no row have intervals. If not, finding no change says nothing."""
    return len(_usable_windows(snapshot, name)) > 1


def largest_change(snapshot: Snapshot, name: str) -> Change | None:
    """Of a windowed snapshot. The largest is the one that exceeds what chance could explain by the most."""
    places = _usable_windows(snapshot, name)
    if len(places) < 2:
        return None
    [estimates] = snapshot.windows.get([name], with_intervals=True)
    rows = snapshot.windows.rows[places]
    values = estimates.value[places]
    own = variances(estimates, snapshot.confidence)[places]
    variance = np.maximum(own, usual_variances(own, rows))
    slack = np.maximum(estimates.high[places] - values, values - estimates.low[places])
    counts = counts_behind(snapshot.windows, name)[:, places]

    def mean(starts: Integers, ends: Integers) -> tuple[Floats, Floats, Floats]:
        """Of each run of windows: the mean, its standard error, and how far buckets could have moved it."""
        terms = rows, rows * values, rows**2 * variance, rows * slack, *counts
        totals = (np.append(0, term.cumsum()) for term in terms)
        size, value, spread, moved, *counted = (total[ends] - total[starts] for total in totals)
        is_rough = np.min(counted, axis=0) < _MIN_ROWS
        return value / size, np.where(is_rough, np.inf, np.sqrt(spread) / size), moved / size

    starts, cuts, ends = _comparisons(len(places))
    before, error_before, slack_before = mean(starts, cuts)
    after, error_after, slack_after = mean(cuts, ends)
    z, strict_z = (strict_critical_value(snapshot.confidence, count) for count in (1, len(cuts)))
    by_chance = np.maximum(z * (error_before + error_after), strict_z * np.hypot(error_before, error_after))
    excess = np.abs(after - before) - by_chance - slack_before - slack_after
    best = int(np.nan_to_num(excess, nan=-np.inf).argmax())
    if not excess[best] > 0 or np.isclose(before[best], after[best], rtol=1e-9, atol=0):
        return None

    def stretch(start: int, end: int, value: float) -> Stretch:
        return Stretch(int(places[start]), int(places[end - 1]), float(value))

    return Change(stretch(starts[best], cuts[best], before[best]), stretch(cuts[best], ends[best], after[best]))


def _usable_windows(snapshot: Snapshot, name: str) -> Integers:
    """The places of windows that have an interval and, if the windows slide, are far enough apart to share no row."""
    assert snapshot.spans is not None
    if not len(snapshot.spans) or snapshot.about.metric(name).unit is Unit.TOTAL:
        return np.arange(0)
    [estimates] = snapshot.windows.get([name], with_intervals=True)
    if estimates.interval is None:
        return np.arange(0)
    places = np.flatnonzero(np.isfinite([estimates.value, *estimates.bounds, *estimates.interval]).all(axis=0))
    starts, ends = snapshot.spans[places].T
    stride = (starts.searchsorted(ends) - np.arange(len(places))).max(initial=1)
    return places[::-stride][::-1]


def _comparisons(count: int) -> Integers:
    """Three rows: where the earlier run of windows starts, where the later one starts, and where that one ends."""
    lengths = 2 ** np.arange((count - 1).bit_length() + 1)
    cuts, lengths = (grid.ravel() for grid in np.meshgrid(np.arange(1, count), lengths))
    # Once a length reaches both ends, a longer one would repeat its comparison.
    is_new = lengths // 2 < np.maximum(cuts, count - cuts)
    return np.array([np.maximum(cuts - lengths, 0), cuts, np.minimum(cuts + lengths, count)])[:, is_new]
