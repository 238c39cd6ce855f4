"""The gains table: what acting on the top tenth, fifth and so on would catch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Floats, Integers
from streameval.metrics.binary.ranked_buckets import RankedBuckets
from streameval.results.estimate import Interval
from streameval.results.record import Record
from streameval.results.table import records_table
from streameval.state.histogram import Buckets

# A cut that moves by some share of the weight moves the recall by that share times the lift at the cut. Up to this
# lift, the rounding of a cut costs three digits at most, and an exact ranking reports no bounds for it.
_HARMLESS_LIFT = 1_000


@dataclass(frozen=True, eq=False)
class Gain(Record):
    """One group of `weight` rows that ends at the score `threshold`, with the top `share` of all rows taken.

    A tie that a cut divides is shared out in proportion. `lift` is the group's rate of positives over the base rate.
    The bounds cover every order of the rows in a bucket of several scores. They also cover the rounding of
    the weights, where a cut falls among rows that are too light to place beside the rest.
    `threshold` has no bounds.
    """

    share: float
    threshold: float
    weight: float
    positives: float
    lift: float
    lift_bounds: Interval
    cumulative_lift: float
    cumulative_recall: float
    cumulative_recall_bounds: Interval


class Gains(tuple[Gain, ...]):
    def to_table(self) -> pa.Table:
        """A row for each group."""
        return records_table(Gain, self)


class _Cuts(NamedTuple):
    """For each cut through a ranking: the bucket that it falls in, and the share of that bucket above it."""

    bucket: Integers
    taken: Floats


def gains(ranking: RankedBuckets, groups: int, is_weighted: bool) -> Gains:
    """Empty if no row is positive."""
    if not ranking.positives:
        return Gains()
    cuts = _cuts(ranking, groups)
    recall = _recall(ranking, cuts, cuts.taken * ranking.pos[cuts.bucket])
    low, high = _recall_bounds(ranking, groups, recall, is_weighted)
    positives = _positives_between(ranking, cuts)
    lift = positives / ranking.positives * groups
    least_lift, most_lift = _lift_bounds(lift, low, high)
    return Gains(
        Gain(
            share=end / groups,
            threshold=ranking.scale.turned(float(ranking.low[cuts.bucket[end]])),
            weight=(ranking.positives + ranking.negatives) / groups,
            positives=float(positives[end - 1]),
            lift=float(lift[end - 1]),
            lift_bounds=(float(least_lift[end - 1]), float(most_lift[end - 1])),
            cumulative_lift=float(recall[end]) / (end / groups),
            cumulative_recall=float(recall[end]),
            cumulative_recall_bounds=(float(low[end]), float(high[end])),
        )
        for end in range(1, groups + 1)
    )


def _cuts(ranking: RankedBuckets, groups: int, shift: float = 0) -> _Cuts:
    """The cuts above, between and under the groups. The inner ones move down by `shift` of the total weight."""
    # Weights are multiplied by `groups`, so that whole counts are cut without rounding.
    totals = ranking.tp + ranking.fp
    depths = totals[-1] * (np.arange(1, groups) + shift * groups)
    tops = totals[:-1] * groups
    bucket = np.maximum(tops.searchsorted(depths) - 1, 0)
    sizes = (ranking.pos[bucket] + ranking.neg[bucket]) * groups
    taken = np.clip((depths - tops[bucket]) / sizes, 0, 1)
    # The outer cuts are not searched for, because the last rows may be too light to show in the totals.
    last = len(ranking.pos) - 1
    return _Cuts(np.concatenate([[0], bucket, [last]]), np.concatenate([[0], taken, [1]]))


def _recall(ranking: RankedBuckets, cuts: _Cuts, caught: Floats) -> Floats:
    """The recall at each cut, if it catches the weight `caught` of the positives in its own bucket."""
    return (ranking.tp[cuts.bucket] + caught) / ranking.positives


def _recall_in_order(ranking: RankedBuckets, cuts: _Cuts, *, positives_first: bool) -> Floats:
    """The recall at each cut, if one class comes first in every bucket of several scores, and the other last."""
    pos, neg = ranking.pos[cuts.bucket], ranking.neg[cuts.bucket]
    tie, rest = (Buckets(*(column[cuts.bucket] for column in part)) for part in (ranking.tie, ranking.rest))
    depth = cuts.taken * (pos + neg)
    if positives_first:
        caught, before_tie = np.minimum(depth, rest.positives), rest.positives
    else:
        caught, before_tie = np.maximum(rest.positives - (1 - cuts.taken) * (pos + neg), 0), rest.negatives
    caught += tie.positives * np.clip((depth - before_tie) / np.where(tie.weights > 0, tie.weights, 1), 0, 1)
    return _recall(ranking, cuts, np.where(ranking.mixed[cuts.bucket], caught, cuts.taken * pos))


def _recall_bounds(ranking: RankedBuckets, groups: int, recall: Floats, weighted: bool) -> tuple[Floats, Floats]:
    # Totals of weights are rounded, so a cut may truly lie this share of the weight higher or lower.
    shift = ranking.slack if weighted else 0
    low = _recall_in_order(ranking, _cuts(ranking, groups, -shift), positives_first=False)
    high = _recall_in_order(ranking, _cuts(ranking, groups, shift), positives_first=True)
    is_sharp = ranking.exact & (high - low <= 2 * shift * _HARMLESS_LIFT)
    low = np.where(is_sharp, recall, np.maximum(low - ranking.slack, 0))
    high = np.where(is_sharp, recall, np.minimum(high + ranking.slack, 1))
    return low, high


def _lift_bounds(lift: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """`low` and `high` bound the recall at each cut. A group between two cuts that are certain is certain too."""
    groups = len(lift)
    is_certain = (low[:-1] == high[:-1]) & (low[1:] == high[1:])
    least = np.clip((low[1:] - high[:-1]) * groups, 0, lift)
    most = np.maximum((high[1:] - low[:-1]) * groups, lift)
    return np.where(is_certain, lift, least), np.where(is_certain, lift, most)


def _positives_between(ranking: RankedBuckets, cuts: _Cuts) -> Floats:
    """The weight of each group's positives. It is summed, since a difference of recalls would lose a light group."""
    uncut = ranking.pos.copy()
    uncut[cuts.bucket] = 0
    whole_buckets = np.add.reduceat(uncut, cuts.bucket[:-1])
    pos = ranking.pos[cuts.bucket]
    across_buckets = pos[:-1] * (1 - cuts.taken[:-1]) + whole_buckets + pos[1:] * cuts.taken[1:]
    within_one_bucket = pos[1:] * np.diff(cuts.taken)
    positives: Floats = np.where(np.diff(cuts.bucket) > 0, across_buckets, within_one_bucket)
    return positives
