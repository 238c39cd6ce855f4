"""Tells a real difference from chance, going by the confidence intervals of slices or windows.

Among many comparisons, chance alone would pass a few. So each must pass at a level that allows for their number
(Bonferroni's).
"""

from collections.abc import Iterable
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.results.about import KindMetrics
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimates
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.intervals import critical_value
from streameval.results.metric import Unit


class Standouts(NamedTuple):
    """The slices that a reader must not miss, the worst first. There may be none."""

    # Of the metric that was tested, and in how many slices it could be.
    name: str
    tested: int
    places: Integers
    # What a table says beside each.
    mark: str = "clearly worse"


def strict_critical_value(confidence: float, comparisons: int) -> float:
    return critical_value(1 - (1 - confidence) / comparisons)


def first_with_interval(snapshot: Snapshot, names: Iterable[str]) -> str | None:
    """Of these metrics, the first that has a confidence interval on all the rows together."""
    intervals = ((name, snapshot.whole.estimate(name, with_interval=True).interval) for name in filter(None, names))
    return next((name for name, interval in intervals if interval and not np.isnan(interval[0])), None)


def classes_behind(snapshot: Snapshot, name: str) -> tuple[str, ...]:
    """The counts that a metric rests on beside the rows. Weighted counts are not numbers of rows."""
    return () if snapshot.whole.is_weighted else snapshot.about.metric(name).rests_on


def counts_behind(groups: GroupBy, name: str) -> Floats:
    """A row with each group's rows, and one for each of the `classes_behind` the metric."""
    return np.array([groups.rows, *(count.value for count in groups.get(classes_behind(groups.snapshot, name)))])


def variances(estimates: Estimates, confidence: float) -> Floats:
    """From the longer arm of each interval, since that of a rate near 0 or 1 is lopsided."""
    assert estimates.interval is not None
    low, high = estimates.interval
    reach: Floats = np.maximum(high - estimates.value, estimates.value - low)
    return (reach / critical_value(confidence)) ** 2


def usual_variances(own: Floats, sizes: Floats) -> Floats:
    """For groups of these sizes. A small one can have a narrow interval by luck, and should not count as surer."""
    usual: Floats = np.nanmedian(own * sizes) / sizes
    return usual


@singledispatch
def standouts(whole: KindMetrics, slices: GroupBy, name: str | None, judged: Integers) -> Standouts | None:
    """The judged slices that are clearly worse than the others' average, or for a difference, worse than zero.

    The whole is no yardstick, since it includes the slice, and a pooled AUC can exceed that of every slice.
    `name` has intervals. None says that there was nothing to test. A kind may register a test of its own.
    """
    if name is None:
        return None
    metric, [estimates] = whole.about.metric(name), slices.get([name], with_intervals=True)
    places = judged[np.isfinite(estimates.value[judged])]
    own, rows = variances(estimates, slices.confidence)[places], slices.rows[places]
    if not np.isfinite(own).any() or len(places) < (1 if metric.is_difference else 2):
        return None
    usual = usual_variances(own, counts_behind(slices, name).min(axis=0)[places].clip(1))
    # A difference in the data's own unit has the scale of its slice. What is usual would hide it in a small one.
    has_own_scale = metric.is_difference and metric.unit is Unit.DATA
    variance = np.where(np.isnan(own), usual, own) if has_own_scale else np.fmax(own, usual)
    weakness = -metric.better.strength(estimates.value[places], name)
    z = strict_critical_value(slices.confidence, len(places))
    if metric.is_difference:
        is_worse = weakness > z * np.sqrt(variance)
    else:
        is_worse = _exceeds_the_others(weakness, variance, rows, z)
        # A very bad slice drags the average down, and could hide a second. So the worse half is tried without it.
        is_worse |= _exceeds_the_others(weakness, variance, rows * ~is_worse, z) & (weakness > np.median(weakness))
    worst_first = places[is_worse][np.argsort(-weakness[is_worse], kind="stable")]
    return Standouts(name.removeprefix("_"), len(places), worst_first)


def _exceeds_the_others(values: Floats, variance: Floats, weights: Floats, z: float) -> Mask:
    """Whether each value is above the weighted mean of the others by more than `z` standard errors."""
    weight, total, spread = (terms.sum() - terms for terms in (weights, weights * values, weights**2 * variance))
    return values - ratio(total, weight) > z * np.sqrt(variance + ratio(spread.clip(0), weight**2))
