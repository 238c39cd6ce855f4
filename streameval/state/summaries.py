"""The summaries of many cells, or runs of cells, as columns. This is all that a kind's formulas see."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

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


class _Reader:
    """Reads each part of the runs' summaries from the store when it is first asked for."""

    def __init__(self, store: kernel.Store, runs: Runs, expected_buckets: int) -> None:
        self.runs = runs
        self._store = store
        self._expected_buckets = expected_buckets
        self._columns: dict[str, object] = {}

    def column(self, name: str, read: Callable[["_Reader"], dict[str, object]]) -> object:
        if name not in self._columns:
            self._columns.update(read(self))
        return self._columns[name]

    def counts(self) -> dict[str, object]:
        *counts, weighted = self._store.read_counts(*self.runs)
        names = "rows", "skipped", "unscored", "blank", "ungraded"
        return dict(zip(names, counts, strict=True), weighted=weighted > 0)

    def sums(self) -> dict[str, object]:
        sums, max_error, non_binary = self._store.read_sums(*self.runs)
        return {"sums": list(map(Exact, sums)), "max_error": max_error, "non_binary": non_binary > 0}

    def histograms(self) -> dict[str, object]:
        return {"histograms": Histograms(*self._store.read_histograms(*self.runs, self._expected_buckets))}

    def pairs(self) -> dict[str, object]:
        pairs, offsets, ranks = self._store.read_pairs(*self.runs)
        return {"pairs": ClassPairs(pairs[:, 0], pairs[:, 1], pairs[:, 2].view(np.float64), offsets), "ranks": ranks}


class _OnDemand(Generic[T]):
    """A column of `Summaries`. Unlike `cached_property` in Python 3.11, it takes no lock that all threads share."""

    def __init__(self, read: Callable[[_Reader], dict[str, object]]) -> None:
        self._read = read

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, summaries: "Summaries", owner: type) -> T:
        given = summaries.given.get(self._name)
        value: Any = summaries.reader.column(self._name, self._read) if given is None else given
        column: T = value() if callable(value) else value
        vars(summaries)[self._name] = column
        return column


@dataclass(init=False, eq=False, repr=False)
class Summaries:
    """The counts, the sums, the histograms and the pairs are each read only when a formula asks for them."""

    rows = _OnDemand[NDArray[np.uint64]](_Reader.counts)
    skipped = _OnDemand[NDArray[np.uint64]](_Reader.counts)
    # The skipped rows that lack a prediction.
    unscored = _OnDemand[NDArray[np.uint64]](_Reader.counts)
    # Those of them that lack another value too, such as their label.
    blank = _OnDemand[NDArray[np.uint64]](_Reader.counts)
    # Ranking: the groups that were left out because they have no grade.
    ungraded = _OnDemand[NDArray[np.uint64]](_Reader.counts)
    # Some weight was not 1.
    weighted = _OnDemand[Mask](_Reader.counts)
    # In the order of the recipe. The first is the total weight.
    sums = _OnDemand[list[Exact]](_Reader.sums)
    # Mean: some value was neither 0 nor 1.
    non_binary = _OnDemand[Mask](_Reader.sums)
    # Regression: the largest absolute error.
    max_error = _OnDemand[Floats](_Reader.sums)
    # All of the first summary's, then all of the second's, and so on.
    histograms = _OnDemand[Histograms](_Reader.histograms)
    # Multiclass: the confusion matrices, and a row of the weights at each rank of the actual class.
    pairs = _OnDemand[ClassPairs](_Reader.pairs)
    ranks = _OnDemand[Floats](_Reader.pairs)

    reader: _Reader
    # The columns that stand in for those of the store.
    given: dict[str, object]
    # Reads one summary again. It is set where keeping the buckets of all would take far more memory than the state.
    read_again: Callable[[int], "Summaries"] | None
    # The rows come in clusters, so an interval that takes them for independent would be too narrow.
    is_clustered: bool

    def __init__(
        self,
        reader: _Reader,
        given: dict[str, object],
        read_again: Callable[[int], "Summaries"] | None = None,
        is_clustered: bool = False,
        **columns: object,
    ) -> None:
        self.reader, self.given = reader, given | columns
        self.read_again, self.is_clustered = read_again, is_clustered

    def __len__(self) -> int:
        return len(self.reader.runs.firsts)

    @classmethod
    def of(cls, store: kernel.Store, runs: Runs, expected_buckets: int = 0) -> "Summaries":
        """The store must be settled, and must not change while these are in use."""
        return cls(_Reader(store, runs, expected_buckets), {})

    @classmethod
    def read(cls, store: kernel.Store, runs: Runs, expected_buckets: int = 0) -> "Summaries":
        """Reads every part at once, so that the store may change afterwards."""
        summaries = cls.of(store, runs, expected_buckets)
        _ = summaries.rows, summaries.sums, summaries.histograms, summaries.pairs
        return summaries

    def replace(self, **changes: object) -> "Summaries":
        """With other values for some attributes. A column may be given as a function, which is called on demand."""
        return replace(self, **changes)  # type: ignore[arg-type]

    @property
    def rounded_rows(self) -> Floats:
        """How many weights were added up, each with a rounding, to give the totals of the buckets."""
        return np.where(self.weighted, self.rows, 0.0)
