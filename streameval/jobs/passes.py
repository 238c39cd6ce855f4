"""Checks that a further pass over a source met the rows of the one before."""

from typing import Any

import numpy as np

from streameval.accumulators.accumulator import Accumulator, snapshot_of, store_of
from streameval.inputs.arrays import Floats, Integers
from streameval.inputs.errors import InputError
from streameval.metrics.auc import rounding_slack
from streameval.state.histogram import Histograms
from streameval.state.store import Store
from streameval.state.summaries import Summaries


def require_same_rows(name: str, first: Accumulator[Any], second: Accumulator[Any]) -> None:
    """The two may differ in focus. `name` is the source's."""
    cells = store_of(first), store_of(second)
    before, after = (snapshot_of(each).group_by().summaries() for each in (first, second))
    differences = np.concatenate([(x - y).signs() for x, y in zip(before.sums, after.sums, strict=True)])
    # Exact sums of the scores show any change. They are undefined for scores that are no probabilities.
    has_sums = len(differences) > 1 and not np.isnan(differences).any()
    is_same = (
        cells[0].rows_seen == cells[1].rows_seen
        and np.array_equal(_sizes(cells[0]), _sizes(cells[1]))
        and not (np.abs(differences) > 0).any()
        and (has_sums or _buckets_agree(before, after))
    )
    if not is_same:
        raise InputError(f"{name} changed between the two passes; run again on a copy that stays as it is")


def _sizes(store: Store) -> Integers:
    """The cells' numbers depend on the order of the rows, and so does how many have expired."""
    used = store.addresses().used
    return np.sort(used[used > 0]).astype(np.int64)


def _buckets_agree(before: Summaries, after: Summaries) -> bool:
    pairs = (before.histograms, after.histograms), (after.histograms, before.histograms)
    slack = rounding_slack(len(before.histograms.table) + len(after.histograms.table), before.rounded_rows[0])
    return all(_holds_ends(*pair) and _allows_weights(*pair, slack) for pair in pairs)


def _holds_ends(ours: Histograms, theirs: Histograms) -> bool:
    """Both ends of a bucket are scores of rows, so each of theirs must lie in one of our buckets."""
    starts = ours.over_edges(ours.buckets.low)
    return all((starts[_edges(ours, ours.buckets.high, theirs, ends)] <= ends).all() for ends in theirs.buckets[:2])


def _allows_weights(ours: Histograms, theirs: Histograms, slack: Floats) -> bool:
    """An edge of theirs may divide a bucket of ours. Its counts then lie between those at that bucket's two edges."""
    scores = theirs.buckets.low
    under, over = (ours.edge_counts[_edges(ours, ends, theirs, scores)] for ends in ours.buckets[:2])
    counts = theirs.edge_counts[np.arange(len(scores)) + theirs.owners]
    least, most = np.minimum(under, over) * (1 - slack), np.maximum(under, over) * (1 + slack)
    return bool(((least <= counts) & (counts <= most)).all())


def _edges(ours: Histograms, ends: Floats, theirs: Histograms, scores: Floats) -> Integers:
    return ours.find_edges(np.ascontiguousarray(ends), theirs, np.ascontiguousarray(scores), np.arange(len(ours)))
