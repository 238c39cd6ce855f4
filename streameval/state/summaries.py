"""The summaries of many cells, or runs of cells, as columns. This is all that a kind's formulas see."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.state.exact import Exact
from streameval.state.histogram import Histograms


class Runs(NamedTuple):
    """Run i is the cells ``members[firsts[i]:lasts[i]]``, which are read out as one."""

    members: Integers
    firsts: Integers
    lasts: Integers

    @classmethod
    def each(cls, cells: Integers) -> "Runs":
        places = np.arange(len(cells) + 1)
        return cls(cells, places[:-1], places[1:])

    @classmethod
    def together(cls, cells: Integers) -> "Runs":
        return cls(cells, np.array([0]), np.array([len(cells)]))

    def take(self, which: Integers | slice) -> "Runs":
        return Runs(self.members, self.firsts[which], self.lasts[which])

    def totals(self, counts: NDArray[np.uint64]) -> Floats:
        """A total for each run, from a count for each of `members`."""
        running = np.concatenate([np.zeros(1, np.uint64), counts.cumsum()])
        totals: Floats = (running[self.lasts] - running[self.firsts]).astype(np.float64)
        return totals


class ClassPairs(NamedTuple):
    """Confusion matrices without their zeros. Summary i has the entries from offsets[i] up to offsets[i + 1]."""

    actual_ids: Integers
    predicted_ids: Integers
    weights: Floats
    offsets: Integers


@dataclass(frozen=True, eq=False)
class Summaries:
    rows: NDArray[np.uint64]
    skipped: NDArray[np.uint64]
    # The skipped rows that lack a prediction.
    unscored: NDArray[np.uint64]
    # Those of them that lack another value too, such as their label.
    blank: NDArray[np.uint64]
    # Ranking: the groups that were left out because they have no grade.
    ungraded: NDArray[np.uint64]
    # Some weight was not 1.
    weighted: Mask
    # Mean: some value was neither 0 nor 1.
    non_binary: Mask
    # In the order of the recipe. The first is the total weight.
    sums: list[Exact]
    # All of the first summary's, then all of the second's, and so on.
    histograms: Histograms
    # Regression: the largest absolute error.
    max_error: Floats
    # Multiclass: the confusion matrices, and a row of the weights at each rank of the actual class.
    pairs: ClassPairs
    ranks: Floats
    # Reads one summary again. It is set where keeping the buckets of all would take far more memory than the state.
    read_again: Callable[[int], "Summaries"] | None = None
    # The rows come in clusters, so an interval that takes them for independent would be too narrow.
    is_clustered: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def read(cls, store: kernel.Store, runs: Runs, expected_buckets: int = 0) -> "Summaries":
        counts, max_error, sums, buckets, offsets, pairs, pair_offsets, ranks = store.read(*runs, expected_buckets)
        rows, skipped, unscored, blank, ungraded, weighted, non_binary = counts.T
        return cls(
            rows=rows,
            skipped=skipped,
            unscored=unscored,
            blank=blank,
            ungraded=ungraded,
            weighted=weighted > 0,
            non_binary=non_binary > 0,
            sums=list(map(Exact, sums)),
            histograms=Histograms(buckets, offsets),
            max_error=max_error,
            pairs=ClassPairs(pairs[:, 0], pairs[:, 1], pairs[:, 2].view(np.float64), pair_offsets),
            ranks=ranks,
        )

    @property
    def rounded_rows(self) -> Floats:
        """How many weights were added up, each with a rounding, to give the totals of the buckets."""
        return np.where(self.weighted, self.rows, 0.0)
