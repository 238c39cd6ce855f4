"""The summaries of many cells, or runs of cells, as columns. This is all that a kind's formulas see."""

import copy
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.state.exact import Exact
from streameval.state.histogram import Histograms

T = TypeVar("T")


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


class _OnDemand(Generic[T]):
    """A column of `Summaries`. Unlike `cached_property` in Python 3.11, it takes no lock that all threads share."""

    def __init__(self, read_part: Callable[["Summaries"], dict[str, object]]) -> None:
        self._read_part = read_part

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, summaries: "Summaries", owner: type) -> T:
        columns = summaries._columns
        if self._name not in columns:
            columns.update(self._read_part(summaries) | columns)
        if callable(make := columns[self._name]):
            columns[self._name] = make()
        return cast(T, columns[self._name])


class Summaries:
    """The counts, the sums, the histograms and the pairs are each read only when a formula asks for one of them."""

    def __init__(self, store: kernel.Store, runs: Runs, expected_buckets: int = 0) -> None:
        """The store must be settled, and must not change any more."""
        self._store = store
        self._runs = runs
        self._expected_buckets = expected_buckets
        self._columns: dict[str, object] = {}

    def __len__(self) -> int:
        return len(self._runs.firsts)

    def _counts(self) -> dict[str, object]:
        *counts, weighted = self._store.read_counts(*self._runs)
        names = "rows", "skipped", "unscored", "blank", "ungraded"
        return dict(zip(names, counts, strict=True), weighted=weighted > 0)

    def _sums(self) -> dict[str, object]:
        sums, max_error, non_binary = self._store.read_sums(*self._runs)
        return {"sums": list(map(Exact, sums)), "max_error": max_error, "non_binary": non_binary > 0}

    def _histograms(self) -> dict[str, object]:
        return {"histograms": Histograms.of(*self._store.read_histograms(*self._runs, self._expected_buckets))}

    def _pairs(self) -> dict[str, object]:
        pairs, offsets, ranks = self._store.read_pairs(*self._runs)
        return {"pairs": ClassPairs(pairs[:, 0], pairs[:, 1], pairs[:, 2].view(np.float64), offsets), "ranks": ranks}

    rows = _OnDemand[NDArray[np.uint64]](_counts)
    skipped = _OnDemand[NDArray[np.uint64]](_counts)
    # The skipped rows that lack a prediction.
    unscored = _OnDemand[NDArray[np.uint64]](_counts)
    # Those of them that lack another value too, such as their label.
    blank = _OnDemand[NDArray[np.uint64]](_counts)
    # Ranking: the groups that were left out because they have no grade.
    ungraded = _OnDemand[NDArray[np.uint64]](_counts)
    # Some weight was not 1.
    weighted = _OnDemand[Mask](_counts)
    # In the order of the recipe. The first is the total weight.
    sums = _OnDemand[list[Exact]](_sums)
    # Mean: some value was neither 0 nor 1.
    non_binary = _OnDemand[Mask](_sums)
    # Regression: the largest absolute error.
    max_error = _OnDemand[Floats](_sums)
    # All of the first summary's, then all of the second's, and so on.
    histograms = _OnDemand[Histograms](_histograms)
    # Multiclass: the confusion matrices, and a row of the weights at each rank of the actual class.
    pairs = _OnDemand[ClassPairs](_pairs)
    ranks = _OnDemand[Floats](_pairs)

    def replace(self, **columns: object) -> "Summaries":
        """With other values in some columns. One may be given as a function, which is called on demand."""
        twin = copy.copy(self)
        twin._columns = self._columns | columns
        return twin

    @property
    def rounded_rows(self) -> Floats:
        """How many weights were added up, each with a rounding, to give the totals of the buckets."""
        return np.where(self.weighted, self.rows, 0.0)
