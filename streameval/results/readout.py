"""The results of many runs of cells, worked out a batch at a time and only when asked for."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from streameval import kernel
from streameval.inputs.arrays import Floats, Integers, Mask, to_arrow
from streameval.results.fields import About
from streameval.results.jackknife import Replicates, add_intervals, leaving_out_each, smooth_numbers
from streameval.results.readings import Measure, Reading
from streameval.results.record import numbers_in, split
from streameval.results.result import R
from streameval.results.table import result_table, stacked
from streameval.state.cells import Cells
from streameval.state.summaries import Runs, Summaries

T = TypeVar("T")

# A batch holds about this many buckets and numbers.
# That is few enough for the cache, and enough to spread Python's cost.
_BATCH_SIZE = 1 << 19
_MAX_SLIDING_BATCH_SIZE = 1 << 21
# A table of fewer rows than this is made contiguous.
_SMALL_TABLE_ROWS = 1 << 16
_TABLES_IN_A_PIECE = 8


class Formulas(Protocol):
    """Reads some runs in another way than their kind would, perhaps with something of its own for each run."""

    @property
    def about(self) -> About: ...

    @property
    def further_buckets(self) -> Floats | float:
        """How many buckets `read` loads for each run, beside the run's own."""

    def take(self, which: Integers | slice) -> "Formulas":
        """For these of the runs."""

    def read(self, summaries: Summaries, confidence: float) -> Any:
        """The result of every run, as one record of columns."""


def read_together(cells: Cells[R], confidence: float) -> R:
    """The result of all cells of a settled store as one."""
    if cells.is_clustered:
        return Readout.together(cells, confidence).whole_result()
    summaries = Summaries.read(cells.store, Runs.together(np.arange(1)))
    return split(cells.kind.read(summaries, cells.header.labels, confidence), summaries.weighted)[0]


@dataclass(frozen=True, eq=False)
class Readout(Generic[R]):
    """`cells` must be settled, and must not change. A batch's buckets are dropped as soon as it is read."""

    cells: Cells[R]
    runs: Runs
    # The used rows of each run.
    rows: Floats
    confidence: float
    # The runs overlap, as sliding windows do.
    is_sliding: bool = False
    # None stands for those of the cells' kind.
    formulas: Formulas | None = None
    # Each run lacks one group of clusters, and needs no intervals.
    is_replicate: bool = False

    @classmethod
    def of(cls, cells: Cells[R], runs: Runs, confidence: float, is_sliding: bool = False) -> "Readout[R]":
        _, _, used, _ = cells.store.addresses(0)
        return cls(cells, runs, runs.totals(used[runs.members]), confidence, is_sliding)

    @classmethod
    def together(cls, cells: Cells[R], confidence: float) -> "Readout[R]":
        """All cells as one run."""
        return cls.of(cells, Runs.together(np.arange(cells.store.size)), confidence)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def unscored(self) -> Floats:
        """The rows of each run that lack a prediction."""
        store = self.cells.store
        return self.runs.totals(store.unscored_rows(self.runs.members)) if store.skipped else np.zeros(len(self))

    @property
    def sizes(self) -> Floats:
        """What `min_rows` counts. A missing label is routine, but a missing prediction is a failure to be judged."""
        return self.rows + self.unscored

    @property
    def has_no_prediction(self) -> Mask:
        """Whether a run has rows that lack a prediction, and no used row."""
        has_none: Mask = (self.rows == 0) & (self.unscored > 0)
        return has_none

    def take(self, which: Integers | slice) -> "Readout[R]":
        formulas = self.formulas and self.formulas.take(which)
        return replace(self, runs=self.runs.take(which), rows=self.rows[which], formulas=formulas)

    def whole_result(self) -> R:
        """Of one run that has every cell. The rows that have no time, and so no cell, count as skipped."""
        summaries, header = self.summaries(), self.cells.header
        summaries = replace(
            summaries,
            skipped=summaries.skipped + np.uint64(header.untimed),
            unscored=summaries.unscored + np.uint64(header.untimed_unscored),
        )
        return split(self._columns(summaries), summaries.weighted)[0]

    def results(self) -> list[R]:
        """An object for each run."""
        batches = self._map(lambda columns, summaries: split(columns, summaries.weighted))
        results = [result for batch in batches for result in batch]
        return results if self._order is None else [results[at] for at in self._order.argsort().tolist()]

    def read(self, measure: Measure) -> Reading:
        """As columns."""
        return self.read_each([measure])[0]

    def read_each(self, wanted: Sequence[Measure]) -> list[Reading]:
        """In one pass. The first headline is kept from the same pass, since a report goes on to ask for it."""
        if not self._readings.keys() >= set(wanted):
            headline = (Measure.parse(field.name) for field in (self.formulas or self.cells.kind).about.headlines[:1])
            measures = list({*wanted, *headline} - self._readings.keys())
            batches = self._map(lambda columns, summaries: [_owned(m.read(columns), len(summaries)) for m in measures])
            self._readings.update(zip(measures, map(self._joined, zip(*batches, strict=True)), strict=True))
        return [self._readings[measure] for measure in wanted]

    def table(self) -> pa.Table:
        tables = self._map(lambda columns, summaries: result_table(columns, len(summaries)))
        table = stacked(list(_in_longer_pieces(tables) if self.is_sliding else tables))
        if self._order is not None:
            table = table.take(to_arrow(self._order.argsort()))
        return table.combine_chunks() if len(table) < _SMALL_TABLE_ROWS else table

    def summarise(self, use: Callable[[Summaries], T]) -> Iterator[T]:
        """What `use` makes of each batch, on every core. There is at least one batch, which may be empty."""
        return self._each_batch(lambda batch: use(batch.summaries()))

    def summaries(self) -> Summaries:
        """Of all the runs at once."""
        store, runs = self.cells.store, self.runs
        summaries = Summaries.read(store, runs, int(self.buckets().sum()))
        if self.cells.is_clustered:
            summaries = replace(summaries, is_clustered=True)
        if not self.is_sliding:
            return summaries
        return replace(summaries, read_again=lambda at: Summaries.read(store, runs.take(slice(at, at + 1))))

    def replicates(self) -> Replicates:
        """Of clustered cells: each run's smooth numbers without each group in turn."""
        store, about = self.cells.store, self.cells.kind.about
        runs, has_rows, is_left_out = leaving_out_each(self.runs, store)
        rows = np.broadcast_to(self.rows[:, None], is_left_out.shape)[is_left_out]
        readout = Readout(self.cells, runs, rows, self.confidence, is_sliding=True, is_replicate=True)
        batches = list(
            readout._map(lambda columns, _: {x.name: x.value.copy() for x in smooth_numbers(columns, about)})
        )
        numbers = {}
        for name in batches[0]:
            numbers[name] = np.full(is_left_out.shape, np.nan)
            numbers[name][is_left_out] = np.concatenate([batch[name] for batch in batches])
        return Replicates(numbers, has_rows)

    def buckets(self) -> Floats:
        """The most that each run can have, but without a limit on buckets no more than would fill a batch."""
        recipe = self.cells.kind.recipe
        buckets: Floats = recipe.histograms * np.minimum(self.rows, min(recipe.most_buckets, _BATCH_SIZE))
        return buckets

    @cached_property
    def results_at_once(self) -> int:
        """How many objects may be made together. One with many classes holds their whole confusion matrix."""
        classes = len(self.cells.kind.class_ids(self.cells.header.labels))
        return int(np.clip(_MAX_SLIDING_BATCH_SIZE // (self._costs().mean() + classes**2), 1, 1024))

    def _map(self, use: Callable[[Any, Summaries], T]) -> Iterator[T]:
        def work(batch: Readout[R]) -> T:
            summaries = batch.summaries()
            return use(batch._columns(summaries), summaries)

        return self._each_batch(work)

    def _columns(self, summaries: Summaries) -> R:
        columns: R
        if self.formulas is not None:
            columns = self.formulas.read(summaries, self.confidence)
            return columns
        columns = self.cells.kind.read(summaries, self.cells.header.labels, self.confidence)
        if self._needs_jackknife:
            add_intervals(columns, self.replicates(), self.confidence)
        return columns

    @property
    def _needs_jackknife(self) -> bool:
        return self.cells.is_clustered and self.formulas is None and not self.is_replicate

    def _each_batch(self, use: Callable[["Readout[R]"], T]) -> Iterator[T]:
        batches = self._batches()

        def work(batch: slice) -> T:
            return use(self.take(batch if self._order is None else self._order[batch]))

        if len(batches) == 1:
            yield work(batches[0])
            return
        pool = ThreadPoolExecutor(min(pa.cpu_count(), len(batches)), "streameval")
        try:
            yield from pool.map(work, batches)
        finally:
            pool.shutdown(cancel_futures=True)

    def _batches(self) -> list[slice]:
        """Of the runs in the order in which they are read."""
        costs = self._costs() if self._order is None else self._costs()[self._order]
        batch_of_run = (costs.cumsum() - costs) // self._batch_size(costs)
        starts = np.flatnonzero(np.diff(batch_of_run)) + 1
        return [slice(*ends) for ends in pairwise([0, *starts.tolist(), len(self)])]

    @cached_property
    def _readings(self) -> dict[Measure, Reading]:
        return {}

    @cached_property
    def _order(self) -> Integers | None:
        """Overlapping runs are read in the order in which they share most. None is their own order."""
        firsts = self.runs.firsts
        return firsts.argsort(kind="stable") if self.is_sliding and (np.diff(firsts) < 0).any() else None

    def _costs(self) -> Floats:
        buckets = self.buckets() + (self.formulas.further_buckets if self.formulas else 0)
        if len(self) < 2:
            return buckets + 1
        nothing = self.take(slice(0))
        example: Any = nothing._columns(nothing.summaries())
        numbers = sum(1 for _ in numbers_in(example))
        if self._needs_jackknife:
            return buckets + numbers * kernel.GROUPS + (self.runs.lasts - self.runs.firsts)
        return buckets + numbers

    def _batch_size(self, costs: Floats) -> float:
        """A batch of sliding windows starts by merging all of one window's panes, which more windows must share."""
        if not self.is_sliding or not len(self):
            return _BATCH_SIZE
        panes = (self.runs.lasts - self.runs.firsts).mean()
        return float(np.clip(costs.mean() * np.sqrt(panes), _BATCH_SIZE, _MAX_SLIDING_BATCH_SIZE))

    def _joined(self, readings: Sequence[Reading]) -> Reading:
        def column(parts: Sequence[Floats]) -> Floats:
            whole = np.concatenate(parts)
            return whole if self._order is None else whole[self._order.argsort()]

        def pair(pairs: Sequence[Any]) -> tuple[Floats, Floats]:
            return column([low for low, _ in pairs]), column([high for _, high in pairs])

        values, bounds, intervals, has_bounds = zip(*readings, strict=True)
        return Reading(column(values), pair(bounds), intervals[0] and pair(intervals), any(has_bounds))


def _in_longer_pieces(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Many small arrays that outlive their batches' large ones would keep the allocator from using that room again."""
    while some := list(islice(tables, _TABLES_IN_A_PIECE)):
        yield stacked(some).combine_chunks()


def _owned(reading: Reading, rows: int) -> Reading:
    """As columns of their own, which do not keep the batch's larger arrays alive."""
    return reading.mapped(lambda values: np.array(np.broadcast_to(values, rows)))


def summary_of(cells: Cells[Any]) -> Summaries:
    """Takes the lock, and reads all cells as one."""
    with cells.lock:
        cells.store.settle()
        return replace(
            Summaries.read(cells.store, Runs.together(np.arange(cells.store.size))), is_clustered=cells.is_clustered
        )
