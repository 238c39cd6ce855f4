"""The gains table: what acting on the top tenth, fifth and so on would catch."""

from dataclasses import dataclass

import numpy as np

from streameval.core.result import Interval, Record
from streameval.metrics.thresholds import Scores


@dataclass(frozen=True, eq=False)
class Gain(Record):
    """One group of `weight` rows that ends at the score `threshold`, with the top `share` of all rows taken.

    A tie that a cut divides is shared out in proportion. `lift` is the group's rate of positives over the base rate.
    The bounds cover every order of the rows in a bucket of several scores.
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


def gains(scores: Scores, groups: int) -> tuple[Gain, ...]:
    """Empty if no row is positive."""
    ranking = scores.ranking()
    if not ranking.positives:
        return ()
    totals, shares = ranking.tp + ranking.fp, np.arange(groups + 1) / groups
    depths = totals[-1] * np.arange(groups + 1) / groups
    at = np.clip(totals.searchsorted(depths) - 1, 0, len(ranking.pos) - 1)
    pos, neg, mixed = ranking.pos[at], ranking.neg[at], ranking.mixed[at]
    taken = np.clip(depths - totals[at], 0, pos + neg)
    even = pos * taken / (pos + neg)
    fewest, most = np.where(mixed, np.maximum(taken - neg, 0), even), np.where(mixed, np.minimum(taken, pos), even)
    recall, low, high = ((ranking.tp[at] + part) / ranking.positives for part in (even, fewest, most))
    if not ranking.exact:
        low, high = np.maximum(low - ranking.slack, 0), np.minimum(high + ranking.slack, 1)
    return tuple(
        Gain(
            share=float(shares[end]),
            threshold=scores.on_scale(float(ranking.low[at[end]])),
            weight=float(totals[-1]) / groups,
            positives=float(recall[end] - recall[end - 1]) * ranking.positives,
            lift=float(recall[end] - recall[end - 1]) * groups,
            lift_bounds=(max(float(low[end] - high[end - 1]), 0) * groups, float(high[end] - low[end - 1]) * groups),
            cumulative_lift=float(recall[end] / shares[end]),
            cumulative_recall=float(recall[end]),
            cumulative_recall_bounds=(float(low[end]), float(high[end])),
        )
        for end in range(1, groups + 1)
    )
