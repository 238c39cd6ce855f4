"""The one way out of a store: a snapshot's cells, grouped by window, by slice, by both or by neither.

`GroupBy.get` works out only what the names that it is given need. Tables, rules, plots and Prometheus all use it.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from streameval import kernel
from streameval.inputs.arrays import Floats, Integers, Mask, to_arrow
from streameval.inputs.calendar import SECOND, Calendar
from streameval.inputs.labels import Labels
from streameval.results.about import About, KindMetrics
from streameval.results.aggregates import Aggregates
from streameval.results.batches import BATCH_SIZE, MAX_SLIDING_BATCH_SIZE, batches, on_every_core
from streameval.results.cell_index import CellIndex, Grouping
from streameval.results.estimate import Estimates, combined, exactly
from streameval.results.group_means import GroupMeans, group_means
from streameval.results.jackknife import Replicates, leaving_out_each
from streameval.results.members import number_named, numbers_of
from streameval.results.metric import Number
from streameval.results.notes import Note
from streameval.results.record import FrozenDict
from streameval.results.table import result_table, stacked, with_leading
from streameval.results.text import LARGER_BUDGET, Text
from streameval.state.kind import Kind
from streameval.state.store import Store
from streameval.state.summaries import Runs, Summaries

T = TypeVar("T")

# At most this many result objects share their aggregates.
_MAX_BLOCK = 1024
# About this many rows of a cell are kept raw, if its summary would have no histogram.
_MOST_RAW_ROWS = 256
# A formula's columns on the way to its own.
_NUMBERS_BEHIND_A_NAME = 16


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An accumulator's store as it was, and how it is to be read. Nothing is read until it is asked for.

    It keeps what has been worked out, but no object that refers back to it. So it is freed with its last result.
    """

    # Gives a store that nothing else changes. Unlike the store, it can be pickled.
    load: Callable[[], Store]
    result_class: type[KindMetrics]
    confidence: float
    calendar: Calendar | None = None
    # The start and end of each window, in seconds since 1970.
    spans: Integers | None = None
    # Makes the aggregates where they need more than these cells, as those of a drift or a comparison do.
    aggregate: Callable[["GroupBy"], Aggregates] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Snapshot, (self.load, self.result_class, self.confidence, self.calendar, self.spans, self.aggregate)

    @cached_property
    def store(self) -> Store:
        store = self.load()
        # Only one that was unpickled needs it.
        store.settle()
        return store

    @cached_property
    def whole_store(self) -> Store | None:
        return self.store.whole()

    @property
    def is_sliced(self) -> bool:
        return self.store.max_keys is not None

    @property
    def is_windowed(self) -> bool:
        return self.spans is not None

    @property
    def whole(self) -> KindMetrics:
        """The result of all rows."""
        return self.result_class(self.group_by().aggregates(), 0)

    @cached_property
    def about(self) -> About:
        return self.whole.about

    @property
    def slices(self) -> "GroupBy":
        return self.group_by(by_slice=True)

    @property
    def windows(self) -> "GroupBy":
        return self.group_by(by_window=True)

    def group_by(self, *, by_window: bool = False, by_slice: bool = False) -> "GroupBy":
        if (by_window, by_slice) not in self._groupings:
            self._groupings[by_window, by_slice] = self._index.grouping(by_window, by_slice), {}
        grouping, cache = self._groupings[by_window, by_slice]
        is_sliding = by_window and self.calendar is not None and self.calendar.step != self.calendar.size
        return GroupBy(self, grouping, None, is_sliding, cache=cache)

    def span(self, window: int) -> tuple[datetime, datetime]:
        assert self.calendar is not None
        assert self.spans is not None
        start, end = map(self.calendar.local, self.spans[window].tolist())
        return start, end

    def is_group_mean(self, name: str) -> bool:
        """Whether it is a number such as ``group_auc``, which is about a window's or the whole's slices together."""
        if not (self.is_sliced and name.startswith("group_")) or (mean := self.about.group_mean) is None:
            return False
        return name in (f"group_{mean.name}{end}" for end in ("", "_bounds_low", "_bounds_high"))

    def group_means(self, *, by_window: bool) -> GroupMeans:
        """With a row for each window, or one row for all time."""
        assert self.about.group_mean is not None
        slices, wholes = (self.group_by(by_window=by_window, by_slice=by_slice) for by_slice in (True, False))
        if GroupMeans not in wholes.cache:
            [estimates] = slices.get([self.about.group_mean.name])
            wholes.cache[GroupMeans] = group_means(estimates, slices.rows, slices.window_places, len(wholes))
        means: GroupMeans = wholes.cache[GroupMeans]
        return means

    @cached_property
    def numbers_in_a_result(self) -> int:
        return sum(1 for _ in numbers_of(self.result_class, self.group_by().take(slice(0)).aggregates()))

    @cached_property
    def _index(self) -> CellIndex:
        return CellIndex(self.store, self.spans)

    @cached_property
    def _groupings(self) -> dict[tuple[bool, bool], tuple[Grouping, dict[Hashable, Any]]]:
        return {}


@dataclass(frozen=True, eq=False)
class GroupBy:
    """Some or all of a snapshot's groups. Every column here has a row for each of them."""

    snapshot: Snapshot
    grouping: Grouping
    # Where these are among all the groups of their sort. None if they are all.
    places: Integers | None
    # The groups overlap, as sliding windows do.
    is_sliding: bool = False
    # Each lacks one group of clusters.
    is_replicate: bool = False
    cache: dict[Hashable, Any] = field(default_factory=dict)
    # Where the summaries are kept, if not in `cache`. Groups that share a place take turns in it.
    shelf: dict[Hashable, Any] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return _taken_from, (self.snapshot, self.by_window, self.by_slice, self.places)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def by_window(self) -> bool:
        return self.grouping.windows is not None

    @property
    def by_slice(self) -> bool:
        return self.grouping.keys is not None

    @property
    def kind(self) -> Kind:
        return self.snapshot.store.kind

    @property
    def labels(self) -> Labels:
        return self.snapshot.store.labels

    @property
    def confidence(self) -> float:
        return self.snapshot.confidence

    @property
    def is_clustered(self) -> bool:
        return self.snapshot.store.is_clustered

    @property
    def rows(self) -> Floats:
        """The used rows, or a ranking's groups."""
        return self.grouping.rows

    @property
    def bucket_limits(self) -> Floats:
        """The fewest buckets that the budget has left a cell of each group. Infinity where it has coarsened none."""
        return self.grouping.bucket_limits

    @property
    def unscored(self) -> Floats:
        """The rows that lack a prediction."""
        store, runs = self.snapshot.store, self.grouping.runs
        if "unscored" not in self.cache:
            in_cells = runs.totals(store.unscored_rows(runs.members)) if store.rows_skipped else np.zeros(len(self))
            self.cache["unscored"] = in_cells + self._keyless[1]
        unscored: Floats = self.cache["unscored"]
        return unscored

    @property
    def sizes(self) -> Floats:
        """What `min_rows` counts. A missing label is routine, but a missing prediction is a failure to be judged."""
        return self.rows + self.unscored

    @property
    def has_no_prediction(self) -> Mask:
        """Whether a group has rows that lack a prediction, and no used row."""
        has_none: Mask = (self.rows == 0) & (self.unscored > 0)
        return has_none

    @property
    def window_places(self) -> Integers:
        """Each group's window, by its place among the snapshot's. All time counts as one window."""
        return np.zeros(len(self), np.int64) if self.grouping.windows is None else self.grouping.windows

    @property
    def key_columns(self) -> Mapping[str, pa.Array]:
        """By name."""
        if self.grouping.keys is not None and "keys" not in self.cache:
            self.cache["keys"] = self.snapshot.store.key_texts(self.grouping.keys)
        columns: Mapping[str, pa.Array] = self.cache.get("keys", {})
        return columns

    def budget_notes(self) -> tuple[str, ...]:
        """For the result that these slices or windows are the parts of."""
        if (fewest := self.bucket_limits.min(initial=np.inf)) == np.inf:
            return ()
        words = (
            "The budget leaves each histogram of a {} as few as {:,.0f} buckets, which widens its bounds. "
            "To narrow them, score the rows again with {}."
        )
        return (Text(words, "slice" if self.by_slice else "window", fewest, LARGER_BUDGET),)

    def key(self, row: int) -> Mapping[str, str]:
        return FrozenDict({name: texts[row].as_py() for name, texts in self.key_columns.items()})

    def take(self, which: Integers | slice) -> "GroupBy":
        places = np.arange(*which.indices(len(self))) if isinstance(which, slice) else which
        places = places if self.places is None else self.places[places]
        return GroupBy(self.snapshot, self.grouping.take(which), places, self.is_sliding, self.is_replicate)

    def among(self, snapshot: Snapshot) -> "GroupBy":
        """The same groups of a snapshot that has the same keys and windows."""
        return _taken_from(snapshot, self.by_window, self.by_slice, self.places)

    def joined(self, firsts: Integers) -> "GroupBy":
        """Slices of all time, each joined with its neighbours up to the next of these places."""
        members, starts, ends = self.grouping.runs
        runs = Runs(members, starts[firsts], ends[np.append(firsts[1:], len(self)) - 1])
        rows, limits = np.add.reduceat(self.rows, firsts), np.minimum.reduceat(self.bucket_limits, firsts)
        grouping = self.grouping.take(firsts)._replace(runs=runs, rows=rows, bucket_limits=limits)
        return GroupBy(self.snapshot, grouping, None)

    def get(self, names: Sequence[str], *, with_intervals: bool = False) -> list[Estimates]:
        """The numbers with these names in tables, from one pass. Raises InputError if there is no such number."""
        known: dict[str, Estimates] = self.cache.setdefault((Estimates, with_intervals), {})
        wanted = [name for name in dict.fromkeys(names) if name not in known]
        known.update((name, self._group_mean(name)) for name in wanted if self.snapshot.is_group_mean(name))
        if wanted := [name for name in wanted if name not in known]:
            found = self._estimates(lambda batch: map(batch.number, wanted), with_intervals)
            known.update(zip(wanted, found, strict=True))
            plain = ((name, known[name]._replace(interval=None)) for name in wanted)
            self.cache.setdefault((Estimates, False), {}).update(plain)
        return [known[name] for name in names]

    def table(self, names: Sequence[str] | None = None, *, with_spans: bool = True) -> pa.Table:
        """A row for each group: its window and its key, and then these numbers, or all and the notes."""

        def work(batch: GroupBy) -> pa.Table:
            numbers = result_table(self.snapshot.result_class, batch.aggregates(), names)
            keys = [(name, texts.cast(pa.string())) for name, texts in batch.key_columns.items()]
            return with_leading(numbers, [*batch._span_columns(), *keys] if with_spans else keys)

        return stacked(*self._each_batch(work, names))

    def results(self) -> Callable[[int], KindMetrics]:
        """Gives the result object of a row. Neighbours share their aggregates, and only the latest keep buckets."""
        shelf: dict[Hashable, Any] = {}
        # Its first row and its aggregates, as one value, so that threads may share it.
        block = 0, self.take(slice(0)).aggregates()

        def result(row: int) -> KindMetrics:
            nonlocal block
            if read_ahead := self.cache.get(Aggregates):
                return self.snapshot.result_class(*read_ahead[row])
            start, aggregates = block
            if not start <= row < start + len(aggregates):
                # Blocks grow while they are read in order, so no order is slow.
                size = min(4 * len(aggregates) + 1, self._block_size()) if row == start + len(aggregates) else 1
                block = start, aggregates = row, replace(self.take(slice(row, row + size)), shelf=shelf).aggregates()
            return self.snapshot.result_class(aggregates, row - start)

        return result

    @contextmanager
    def reading_ahead(self) -> Iterator[None]:
        """For a caller that will ask `results` for everything. It is first worked out on every core."""

        def work(batch: GroupBy) -> list[tuple[Aggregates, int]]:
            shelf: dict[Hashable, Any] = {}
            aggregates = replace(batch, cache={}, shelf=shelf).aggregates()
            for number in numbers_of(self.snapshot.result_class, aggregates):
                number.estimates()
            if len(batch):
                aggregates.notes_of_row(0)
            shelf.clear()
            return [(aggregates, row) for row in range(len(batch))]

        found, order = self._each_batch(work)
        rows = list(chain.from_iterable(found))
        self.cache[Aggregates] = rows if order is None else [rows[at] for at in order]
        try:
            yield
        finally:
            # They refer back to the snapshot.
            self.cache.pop(Aggregates, None)

    def summarise(self, use: Callable[[Summaries], T]) -> Iterator[T]:
        """What `use` makes of each batch, in no certain order if the groups overlap. There is at least one batch."""
        return self._each_batch(lambda batch: use(batch.summaries()))[0]

    def buckets(self) -> Floats:
        """About the most that each group can have, but without a limit on buckets no more than would fill a batch."""
        recipe, runs = self.kind.recipe, self.grouping.runs
        most = np.minimum(
            self.bucket_limits * np.maximum(runs.lasts - runs.firsts, 1), min(recipe.most_buckets, BATCH_SIZE)
        )
        buckets: Floats = recipe.histograms * np.minimum(self.rows, most)
        return buckets

    def cells(self) -> tuple[Store, Runs]:
        """Where the groups' summaries are to be read."""
        if self._is_whole and (whole := self.snapshot.whole_store):
            return whole, Runs.together(np.array([0])).take(slice(len(self)))
        return self.snapshot.store, self.grouping.runs

    # The methods from here on read all the groups at once, so they are for a batch.

    def aggregates(self) -> Aggregates:
        aggregate = None if self.is_replicate else self.snapshot.aggregate
        return (aggregate or self.snapshot.result_class.aggregates_class)(self)

    def number(self, name: str) -> Number:
        return number_named(self.snapshot.result_class, self.aggregates(), name)

    def smooth_numbers(self) -> list[Number]:
        """Those that a jackknife suits: no count, no maximum, and no end of an interval."""
        return [number for number in numbers_of(self.snapshot.result_class, self.aggregates()) if number.is_smooth]

    def summaries(self) -> Summaries:
        shelf = self.cache if self.shelf is None else self.shelf
        grouping, summaries = shelf.get(Summaries, (None, None))
        if grouping is not self.grouping:
            store, runs = self.cells()
            summaries = store.summaries(runs, int(self.buckets().sum()))
            if self._keyless[0]:
                skipped, unscored = map(np.uint64, self._keyless)
                summaries = summaries.replace(
                    skipped=summaries.skipped + skipped, unscored=summaries.unscored + unscored
                )
            shelf[Summaries] = self.grouping, summaries
        assert isinstance(summaries, Summaries)
        return summaries

    def replicates(self) -> Replicates:
        """Of clustered cells: each group's smooth numbers without each group of clusters in turn."""
        if Replicates not in self.cache:
            runs, has_rows, is_left_out = leaving_out_each(self.grouping.runs, self.snapshot.store)
            owners = is_left_out.nonzero()[0]
            grouping = Grouping(runs, self.rows[owners], self.bucket_limits[owners], None, None)
            smaller = GroupBy(self.snapshot, grouping, None, is_sliding=True, is_replicate=True)
            numbers = {number.name: np.full(is_left_out.shape, np.nan) for number in self.smooth_numbers()}
            for matrix, found in zip(numbers.values(), smaller._estimates(GroupBy.smooth_numbers), strict=True):
                matrix[is_left_out] = found.value
            self.cache[Replicates] = Replicates(numbers, has_rows, self.confidence)
        replicates: Replicates = self.cache[Replicates]
        return replicates

    def jackknife_notes(self) -> list[Note]:
        lacking = [np.isnan(it.ends("ci")[0]) & ~np.isnan(it.estimates().value) for it in self.smooth_numbers()]
        return [self.replicates().few_groups_note(), self.replicates().no_spread_note(np.any(lacking, axis=0))]

    @property
    def _is_whole(self) -> bool:
        return not (self.by_window or self.by_slice or self.is_replicate)

    @property
    def _keyless(self) -> tuple[int, int]:
        """The skipped and the unscored rows that have no cell. They count only in the whole."""
        header = self.snapshot.store.header
        return (header.keyless, header.keyless_unscored) if self._is_whole else (0, 0)

    def _span_columns(self) -> list[tuple[str, pa.Array]]:
        if not self.by_window:
            return []
        assert self.snapshot.calendar is not None
        assert self.snapshot.spans is not None
        moment = pa.timestamp("us", str(self.snapshot.calendar.zone))
        start, end = (to_arrow(edges * SECOND).view(moment) for edges in self.snapshot.spans[self.window_places].T)
        return [("start", start), ("end", end)]

    def _group_mean(self, name: str) -> Estimates:
        means = self.snapshot.group_means(by_window=self.by_window).estimates.mapped(lambda x: x[self.window_places])
        return {"low": exactly(means.low), "high": exactly(means.high)}.get(name.rpartition("_")[2], means)

    def _estimates(self, numbers: Callable[["GroupBy"], Any], with_intervals: bool = False) -> list[Estimates]:
        def work(batch: GroupBy) -> list[Estimates]:
            # As columns of their own, which do not keep the batch's larger arrays alive.
            return [number.estimates(with_interval=with_intervals).mapped(np.array) for number in numbers(batch)]

        found, order = self._each_batch(work)
        estimates = [combined(parts) for parts in zip(*found, strict=True)]
        return estimates if order is None else [each.mapped(partial(np.take, indices=order)) for each in estimates]

    def _each_batch(
        self, work: Callable[["GroupBy"], T], names: Sequence[str] | None = None
    ) -> tuple[Iterator[T], Integers | None]:
        """With what puts the batches' rows back in order. If the work needs only some `names`, batches are larger."""
        chosen, order = (
            batches(self._costs(names), self.grouping.runs, self.is_sliding) if len(self) > 1 else ([], None)
        )
        if len(chosen) < 2:
            return iter([work(self)]), None
        return on_every_core(lambda which: work(self.take(which)), chosen), order

    def _costs(self, names: Sequence[str] | None = None) -> Floats:
        """How many buckets and numbers each group brings to a batch."""
        aggregates, runs, numbers = self.aggregates(), self.grouping.runs, self.snapshot.numbers_in_a_result
        # Without buckets, the work is in a small group's raw rows.
        own = self.buckets() if self.kind.recipe.histograms else np.minimum(self.rows, _MOST_RAW_ROWS)
        buckets = own + aggregates.further_buckets
        if aggregates.has_jackknife and not self.is_replicate:
            return buckets + numbers * kernel.GROUPS + (runs.lasts - runs.firsts)
        return buckets + (numbers if names is None else min(numbers, _NUMBERS_BEHIND_A_NAME * len(names)))

    def _block_size(self) -> int:
        if "block size" not in self.cache:
            self.cache["block size"] = np.clip(MAX_SLIDING_BATCH_SIZE // self._costs().mean(), 1, _MAX_BLOCK)
        return int(self.cache["block size"])


def _taken_from(snapshot: Snapshot, by_window: bool, by_slice: bool, places: Integers | None) -> GroupBy:
    groups = snapshot.group_by(by_window=by_window, by_slice=by_slice)
    return groups if places is None else groups.take(places)
