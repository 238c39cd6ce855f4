"""Score histograms as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streameval import kernel
from streameval.inputs.arrays import Floats, Integers, Mask

# Scores crowd into a bucket if it has this many times an equal share of the rows.
CROWD = 64


class Buckets(NamedTuple):
    """Within a histogram, scores ascend, no bucket is empty, and no two overlap."""

    low: Floats
    high: Floats
    negatives: Floats
    positives: Floats

    @property
    def weights(self) -> Floats:
        return self.negatives + self.positives

    def likely_scores(self, cuts: Floats) -> Floats:
        """Of a crowd in a bucket that holds a cut, which is most likely a fallback score that equals the cut.

        An estimate cannot ask the known ties, since they may depend on the order of the rows.
        """
        with np.errstate(over="ignore"):
            low, high, rounded = (column.astype(np.float32) for column in (self.low, self.high, cuts))
        return np.where((low == self.low) & (high == self.high), rounded, cuts)


class Counts(NamedTuple):
    """The weights that a threshold predicts rightly and wrongly, as columns."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @property
    def positives(self) -> Floats:
        return self.tp + self.fn

    @property
    def negatives(self) -> Floats:
        return self.tn + self.fp

    @property
    def predicted_positives(self) -> Floats:
        return self.tp + self.fp

    @property
    def predicted_negatives(self) -> Floats:
        return self.tn + self.fn

    @property
    def total(self) -> Floats:
        return self.predicted_positives + self.predicted_negatives

    def moved(self, negatives: Floats | float, positives: Floats | float) -> "Counts":
        """With this much more of each class predicted positive. Rounding takes no count under 0."""
        moved = self.tp + positives, self.fp + negatives, self.fn - positives, self.tn - negatives
        return Counts(*(np.maximum(count, 0) for count in moved))


class Masses(NamedTuple):
    """For each histogram: its weight, that of its heaviest bucket, and that of the heaviest with several scores."""

    total: Floats
    heaviest: Floats
    heaviest_mixed: Floats


@dataclass(frozen=True, eq=False)
class Histograms:
    """Any number of histograms, end to end. Each method takes and gives a row for each of them."""

    # A row for each bucket, with the four columns of `Buckets`.
    table: Floats
    # Histogram i has the buckets from offsets[i] up to offsets[i + 1].
    offsets: Integers
    # None if there are no `ties`.
    _ties: "Histograms | None" = None

    @classmethod
    def of(cls, buckets: tuple[Floats, Integers], ties: tuple[Floats, Integers]) -> "Histograms":
        """From what the kernel reads."""
        return cls(*buckets, cls(*ties) if len(ties[0]) else None)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def one(self, at: int) -> "Histograms":
        first, last = self.offsets[at : at + 2].tolist()
        return Histograms(self.table[first:last], np.array([0, last - first]), self._ties and self._ties.one(at))

    def take(self, which: Integers) -> "Histograms":
        sizes = self.sizes[which]
        offsets = np.concatenate([[0], sizes.cumsum()])
        places = np.arange(offsets[-1]) + np.repeat(self.offsets[which] - offsets[:-1], sizes)
        return Histograms(self.table.take(places, axis=0), offsets, self._ties and self._ties.take(which))

    @cached_property
    def sizes(self) -> Integers:
        return np.diff(self.offsets)

    @property
    def buckets(self) -> Buckets:
        return Buckets(*self.table.T)

    @cached_property
    def owners(self) -> Integers:
        """The histogram of each bucket."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def mirrored(self) -> "Histograms":
        """With every score negated."""
        opposite = (self.offsets[:-1] + self.offsets[1:] - 1)[self.owners] - np.arange(len(self.table))
        low, high, negatives, positives = self.table[opposite].T
        table = np.column_stack([0.0 - high, 0.0 - low, negatives, positives])
        return Histograms(table, self.offsets, self._ties and self._ties.mirrored())

    @property
    def ties(self) -> "Histograms":
        """For some buckets of several scores, one of those scores, with the rows that are known to have it."""
        return self._ties or Histograms(np.empty((0, 4)), np.zeros_like(self.offsets))

    @cached_property
    def tied(self) -> "Histograms":
        """The same buckets with only the rows that certainly share one score: all, those of a known tie, or none."""
        table, ties, each = self.table.copy(), self.ties, np.arange(len(self))
        table[table[:, 0] < table[:, 1], 2:] = 0
        table[kernel.search_runs(self.buckets.high, self.offsets, ties.buckets.low, ties.offsets, each)] = ties.table
        return Histograms(table, self.offsets)

    @cached_property
    def masses(self) -> Masses:
        return Masses(*kernel.weigh(self.table, self.offsets).T)

    @cached_property
    def is_crowded(self) -> Mask:
        """For each bucket: it has several scores, and far more than an equal share of the rows."""
        buckets, least = self.buckets, CROWD * self.masses.total / np.maximum(self.sizes, 1)
        if not (self.masses.heaviest_mixed >= least)[self.sizes > 0].any():
            return np.zeros(len(self.table), np.bool_)
        return (buckets.low < buckets.high) & (buckets.weights >= least.repeat(self.sizes))

    def reduce(self, operation: np.ufunc, values: Floats) -> Floats:
        """The sum or the maximum, over each histogram, of a value for each bucket. An empty one gives 0."""
        reduced = np.zeros(len(self))
        has_buckets = self.sizes > 0
        reduced[has_buckets] = operation.reduceat(values, self.offsets[:-1][has_buckets])
        return reduced

    def count_below(self, scores: Floats, *, or_equal: bool = False) -> Integers:
        """How many buckets start below each of these scores."""
        limits = np.ascontiguousarray(np.broadcast_to(scores, (len(self), scores.shape[-1])))
        return kernel.count_below(self.table[:, 0], self.offsets, limits, or_equal)

    def buckets_at(self, places: Integers) -> Buckets:
        """A place counts from its histogram's lowest bucket. One that is outside the histogram gives NaN."""
        is_inside = (places >= 0) & (places < self.sizes[:, None])
        found = np.full((*places.shape, 4), np.nan)
        found[is_inside] = self.table[(self.offsets[:-1, None] + places)[is_inside]]
        return Buckets(*found.transpose(2, 0, 1))

    def counts_at(self, edges: Integers) -> Counts:
        """Edge k predicts the k lowest buckets negative."""
        found = self.edge_counts.take(self.edge_offsets[:-1, None] + edges, axis=0)
        return Counts(*found.transpose(2, 0, 1))

    @cached_property
    def edge_counts(self) -> Floats:
        """A row for each edge, with the four columns of `Counts`. A histogram has one more edge than buckets."""
        return kernel.count_edges(self.table, self.offsets)

    @cached_property
    def edge_offsets(self) -> Integers:
        return self.offsets + np.arange(len(self.offsets))

    def over_edges(self, values: Floats) -> Floats:
        """From a value for each bucket: that of the bucket just above each edge, and NaN at a histogram's top."""
        return np.insert(values, self.offsets[1:], np.nan)

    def under_edges(self, values: Floats) -> Floats:
        """Likewise for the bucket just under each edge."""
        return np.insert(values, self.offsets[:-1], np.nan)

    def find_edges(self, ends: Floats, others: "Histograms", scores: Floats, which: Integers) -> Integers:
        """Finds a score of each bucket of ``others[i]`` among the `ends` of the buckets of ``self[which[i]]``.

        Gives the row of `edge_counts` for the edge under the first bucket whose end is not below the score.
        """
        return kernel.search_runs(ends, self.offsets, scores, others.offsets, which) + which[others.owners]


def histogram_of(max_buckets: int | None, tables: Iterable[tuple[int, Floats]]) -> Histograms:
    """One histogram, with no sums. Each table comes with the class of its rows, and has scores and perhaps weights."""
    store = kernel.Store(kernel.Recipe.terms(max_buckets, [], 2, [], [[0, 1]], False), False, False, None)
    for actual, table in tables:
        terms = np.column_stack([table[:, 0], np.full(len(table), float(actual))])
        weights = np.ascontiguousarray(table[:, 1]) if table.shape[1] > 1 else None
        store.add((terms, None, weights), len(table), None, None)
    store.settle(1)
    return Histograms.of(*store.read_histograms(np.array([0]), np.array([0]), np.array([1]), 0))
