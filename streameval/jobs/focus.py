"""Further passes over a source, each with a focus on the buckets that left the last one's AUC in doubt."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from streameval.accumulators.accumulator import Accumulator, snapshot_of, store_of, with_settings
from streameval.accumulators.windowed import Windowed, windowed_snapshot
from streameval.inputs.arrays import Floats, Integers
from streameval.inputs.focus import MAX_DEPTH, MAX_RANGES
from streameval.jobs.passes import require_same_rows
from streameval.metrics.auc import is_crowd, rank_sums
from streameval.results.arithmetic import ratio
from streameval.results.group_by import GroupBy
from streameval.state.summaries import Summaries

A = TypeVar("A", bound=Accumulator[Any])

MAX_FURTHER_PASSES = 4
# The tolerance is meant for this many buckets. Fewer give wider bounds on any scores, so it grows in proportion.
_FULL_BUCKETS = 65_536
# A pass takes so few ranges that each can become this many buckets.
_BUCKETS_PER_RANGE = 64
# The buckets that are left alone may use up this share of the tolerance. The rest is for what remains of the others.
_SHARE_LEFT = 0.8
# Bounds are wide for want of buckets, and not because scores crowd, if a pass could not take away this share of them.
_LEAST_GAIN = 0.25


def refined(firsts: Sequence[A], read: Callable[[list[A]], Sequence[A]], name: str, tolerance: float) -> list[A]:
    """Accumulators of the same rows as `firsts`, with their AUCs' bounds within the tolerance if passes can do that.

    Args:
        firsts: What one pass over a source gave. They hold no other rows, and stay as they are.
        read: Reads the source again. It is given an empty accumulator for each of `firsts`, and returns them filled.
        name: Of the source, for the InputError if it has changed.
    """
    latest = list(firsts)
    for _ in range(MAX_FURTHER_PASSES):
        further = [crowded_ranges(accumulator, tolerance) for accumulator in latest]
        if not any(further):
            break
        earlier, latest = latest, list(read(list(map(_with_more_focus, latest, further))))
        for before, after in zip(earlier, latest, strict=True):
            require_same_rows(name, before, after)
    return latest


def crowded_ranges(accumulator: Accumulator[Any], tolerance: float) -> list[list[float]]:
    """The ranges that the next pass should add to the focus. There are none if no pass is called for."""
    kind = store_of(accumulator).kind
    if "focus" not in kind.settings or (max_buckets := kind.settings["max_buckets"]) is None:
        return []
    focus = np.array(kind.settings["focus"]).reshape(-1, 2)
    most = min(max(max_buckets // _BUCKETS_PER_RANGE, 1), MAX_RANGES // 16, MAX_RANGES - len(focus))
    if most == 0:
        return []
    choose = partial(_crowded_buckets, focus=focus, mirrored=kind.recipe.mirrored, most=most)
    found = np.empty((0, 3))
    for groups in _inexact_groups(accumulator, max_buckets):
        for budgeted in np.unique(groups.bucket_limits).tolist():
            limit = tolerance * max(_FULL_BUCKETS / min(max_buckets, budgeted), 1)
            alike = groups.take(np.flatnonzero(groups.bucket_limits == budgeted))
            for batch in alike.summarise(partial(choose, limit=limit, budgeted=budgeted)):
                found = _joined(np.concatenate([found, batch]))
    ranges: list[list[float]] = found[np.argsort(-found[:, 2], kind="stable")[:most], :2].tolist()
    return ranges


def _inexact_groups(accumulator: Accumulator[Any], max_buckets: int) -> Iterator[GroupBy]:
    """The whole, slices and windows that have more rows than buckets. The others' results are exact."""

    def large(groups: GroupBy) -> GroupBy:
        return groups.take(np.flatnonzero(groups.rows > np.minimum(groups.bucket_limits, max_buckets)))

    snapshot = windowed_snapshot(accumulator) if isinstance(accumulator, Windowed) else snapshot_of(accumulator)
    store = snapshot.store
    yield large(snapshot.group_by())
    _, keys, used, _ = store.addresses()
    # Putting a great many small slices in order would take longer than all the rest.
    has_large_slices = store.is_keyed and (store.is_coarsened or np.bincount(keys, used).max(initial=0) > max_buckets)
    for by_window, by_slice in (True, False), (False, True), (True, True):
        if (snapshot.is_windowed or not by_window) and (has_large_slices or not by_slice):
            yield large(snapshot.group_by(by_window=by_window, by_slice=by_slice))


def _crowded_buckets(
    summaries: Summaries, focus: Floats, mirrored: bool, most: int, limit: float, budgeted: float
) -> Floats:
    """A row for each bucket that should be divided: its lowest and highest score, and its doubt.

    `budgeted` is the limit on buckets that the budget has set in these summaries, or infinity.
    """
    sums = rank_sums(summaries.histograms)
    widths = np.nan_to_num(sums.auc_high - sums.auc_low)
    if not (widths > limit).any():
        return np.empty((0, 3))
    histograms = summaries.histograms.mirrored() if mirrored else summaries.histograms
    buckets, tied = histograms.buckets, histograms.tied.buckets
    # A bucket's doubt is what it adds to the width of the AUC's bounds: the share of all pairs whose order it hides.
    per_pair = np.nan_to_num(ratio((widths > limit) * 1.0, sums.negatives * sums.positives))
    doubts = (buckets.negatives * buckets.positives - tied.negatives * tied.positives) * per_pair[histograms.owners]
    # Most buckets are too slight to be worth sorting: all such together are within the limit.
    places = np.flatnonzero(doubts > _SHARE_LEFT * limit / histograms.sizes.max())
    shares = (buckets.weights - tied.weights)[places] / (sums.negatives + sums.positives)[histograms.owners[places]]
    places = places[is_crowd(shares, budgeted) & (_depths(focus, buckets.low[places]) < MAX_DEPTH)]

    # Each histogram gives up its most doubtful buckets, until the others are well within the limit.
    places = places[np.lexsort([-doubts[places], histograms.owners[places]])]
    owners = histograms.owners[places]
    firsts = owners.searchsorted(owners)
    before = doubts[places].cumsum() - doubts[places]
    is_needed = widths[owners] - (before - before[firsts]) > _SHARE_LEFT * limit
    # One that is plainly crowded goes now in any case: adding it later would coarsen the others at its depth.
    is_needed |= doubts[places] > limit / most
    places = places[is_needed & (np.arange(len(places)) - firsts < most)]

    gains = np.bincount(histograms.owners[places], doubts[places], len(histograms))
    is_worthwhile = (gains >= _LEAST_GAIN * widths) | (widths - gains <= limit)
    places = places[is_worthwhile[histograms.owners[places]]]
    return np.column_stack([histograms.table[places, :2], doubts[places]])


def _depths(focus: Floats, scores: Floats) -> Integers:
    """How many ranges hold each score."""
    return np.sort(focus[:, 0]).searchsorted(scores, "right") - np.sort(focus[:, 1]).searchsorted(scores, "left")


def _joined(buckets: Floats) -> Floats:
    """Buckets of different histograms may overlap. Those that do become one, with the largest of their doubts.

    No bucket reaches across the end of a range of the focus, so neither does what they become.
    """
    if not len(buckets):
        return buckets
    low, high, doubts = buckets[buckets[:, 0].argsort()].T
    starts = np.flatnonzero(np.append(True, low[1:] > np.maximum.accumulate(high)[:-1]))
    return np.column_stack([low[starts], np.maximum.reduceat(high, starts), np.maximum.reduceat(doubts, starts)])


def _with_more_focus(accumulator: A, ranges: list[list[float]]) -> A:
    """An empty accumulator with the same settings otherwise."""
    if not ranges:
        return accumulator.empty()
    return with_settings(accumulator, focus=[*store_of(accumulator).kind.settings["focus"], *ranges])
