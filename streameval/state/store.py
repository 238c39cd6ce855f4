"""One summary for each pane and key, and the labels seen. A plain accumulator is the case of one cell.

Every change is one call of the kernel, which does all of it or nothing, and which an interrupt cannot divide.
Whatever else is kept here can be worked out again from the kernel's store, `native`.
"""

import math
import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Floats, Integers, Mask, arrow_texts, column
from streameval.inputs.class_spellings import Spellings, with_spellings
from streameval.inputs.errors import ConflictError, InputError, listed
from streameval.inputs.key_columns import keys_in_order, texts_among
from streameval.inputs.keys import require_same_bands
from streameval.inputs.labels import Label, Labels
from streameval.inputs.places import Keys, Places, clustered, keyed, timed
from streameval.inputs.timeline import Timeline
from streameval.inputs.times import Times
from streameval.state.cell_filter import CellFilter
from streameval.state.kind import Batch, Kind
from streameval.state.layout import MAX_ROWS
from streameval.state.locks import rest_during_forks, while_holding
from streameval.state.panes import Panes
from streameval.state.summaries import Runs, Summaries

_NO_CELLS = np.empty(0, np.int64)
# Expired cells keep their numbers until they are this many, and more than the others.
_TOLERATED_EXPIRED_CELLS = 1024


class Header(NamedTuple):
    """What is known of the rows, apart from their cells. The kernel's store swaps it in with the rows."""

    # The negative label of a binary kind, or the classes that were learned.
    labels: Labels = frozenset()
    # The key columns, once a row has had a key.
    names: tuple[str, ...] = ()
    # Expired rows that the present store never held.
    expired: int = 0
    # The skipped rows that have no cell, and how many of those lack a prediction. Formats 1 and 2 kept no key for a
    # row without a time.
    keyless: int = 0
    keyless_unscored: int = 0
    # The two limits, of which a merge may raise the first and lower the second. They are stored among the settings.
    max_keys: int | None = None
    bucket_budget: int | None = None


class Addresses(NamedTuple):
    """A column for some cells: each one's pane, the number of its key, and its rows."""

    panes: Integers
    keys: Integers
    used: NDArray[np.uint64]
    skipped: NDArray[np.uint64]


class Store:
    """The cells of one accumulator. `max_keys` is None if they have no keys, and `timeline` if they have no time.

    If the rows come in clusters, each pane and key has a cell for each group of clusters.
    """

    def __init__(
        self,
        kind: Kind,
        max_keys: int | None = None,
        timeline: Timeline | None = None,
        is_clustered: bool = False,
        bucket_budget: int | None = None,
    ) -> None:
        self.kind = kind
        self.is_keyed = max_keys is not None
        self.timeline = timeline
        self.is_clustered = is_clustered
        # Held round every use of the store. The methods that take it are those that say so.
        self.lock = threading.Lock()
        self.native = self._new_native(Header(max_keys=max_keys, bucket_budget=bucket_budget))
        self.compaction: kernel.Tasks | None = None
        rest_during_forks(self)
        self._panes = Panes(self.native)
        self._spellings: Spellings = {}
        # As of the last commit. Unlike the kernel's own flag, it can be read without the lock.
        self._is_behind = False
        self._renew_offer()

    @property
    def header(self) -> Header:
        header: Header = self.native.header
        return header

    @property
    def max_keys(self) -> int | None:
        return self.header.max_keys

    @property
    def bucket_budget(self) -> int | None:
        return self.header.bucket_budget

    @property
    def panes(self) -> Panes:
        """The index is another object once the cells have new numbers."""
        if self._panes.native is not self.native:
            self._panes = Panes(self.native)
        return self._panes

    @property
    def expired(self) -> int:
        return self.header.expired + self.native.expired

    @property
    def rows_used(self) -> int:
        return self.native.used

    @property
    def rows_seen(self) -> int:
        """The used, skipped and expired rows together."""
        return self.native.used + self.native.skipped + self.expired + self.header.keyless

    @property
    def rows_skipped(self) -> int:
        """Those that have a cell."""
        return self.native.skipped

    @property
    def untimed_unscored(self) -> int:
        """The rows that lack both a time and a prediction."""
        cells = np.flatnonzero(self.addresses().panes == kernel.NO_TIME) if self.rows_skipped else _NO_CELLS
        return self.header.keyless_unscored + int(self.unscored_rows(cells).sum())

    @property
    def labels(self) -> Labels:
        """The negative label of a binary kind, or the classes that were learned."""
        return self.header.labels

    @property
    def key_names(self) -> tuple[str, ...]:
        """The key columns, once a row has had a key."""
        return self.header.names

    @property
    def newest(self) -> int:
        """The time of the newest used row, in seconds since 1970. Without `keep`, a loaded state has only its pane."""
        return self.native.newest

    @property
    def horizon(self) -> int:
        """The start of the oldest pane that is kept."""
        return self.native.horizon

    @property
    def size(self) -> int:
        """The cells are numbered from 0 up to this. One that has expired keeps its number, and has no rows."""
        return self.native.size

    def addresses(self, first: int = 0) -> Addresses:
        """Of the cells from this number on."""
        return Addresses(*self.native.addresses(first))

    def pane_starts(self) -> Integers:
        """Of every cell that has a time, ascending."""
        return np.setdiff1d(self.addresses().panes, [kernel.NO_TIME])

    def bucket_limits(self, runs: Runs) -> Floats:
        """For each run, the lowest limit to which a budget has coarsened one of its cells, or else infinity."""
        lowest = np.full(len(runs.firsts), np.inf)
        if self.is_coarsened:
            limits = self.native.bucket_limits(runs.members)
            for limit in np.unique(limits[limits > 0])[::-1]:
                lowest[runs.totals((limits == limit).astype(np.uint64)) > 0] = limit
        return lowest

    @property
    def is_coarsened(self) -> bool:
        """Of a settled store: a budget has coarsened some cell."""
        return self.native.is_coarsened

    def whole(self) -> "Store | None":
        """Once the budget coarsens the cells, one more has all their rows at full resolution, unless rows expire."""
        if (native := self.native.whole()) is None:
            return None
        whole = Store(self.kind)
        native.header = Header(self.labels)
        whole._use(native, {})
        return whole

    def cluster_groups(self, cells: Integers) -> Integers:
        return self.native.groups(cells)

    def used_rows(self, cells: Integers) -> NDArray[np.uint64]:
        return self.native.used_rows(cells)

    def unscored_rows(self, cells: Integers) -> NDArray[np.uint64]:
        return self.native.unscored_rows(cells)

    def keys_in_order(self) -> Integers:
        """The numbers of the keys, in the order of a result's slices."""
        return keys_in_order(self.native, len(self.key_names))

    def key_texts(self, keys: Integers) -> dict[str, pa.Array]:
        """By key column."""
        return {name: arrow_texts(*self.native.key_texts(at, keys)) for at, name in enumerate(self.key_names)}

    def settle(self) -> None:
        """Files the rows that still wait in the backlog, as `summaries` needs."""
        self.native.settle(pa.cpu_count())

    def encoded(self, is_complete: bool = True) -> tuple[NDArray[np.uint8], Integers, Integers]:
        """Settles the cells, and gives their stored bytes, the pane of each block, and the blocks' offsets."""
        self.settle()
        return self.native.encode(self.kind.class_ids(self.labels), is_complete, pa.cpu_count())

    def summaries(self, runs: Runs, expected_buckets: int = 0) -> Summaries:
        """They are read on demand, so this must be a settled copy that does not change any more."""
        return Summaries(self.native, runs, expected_buckets)

    def empty(self) -> "Store":
        return Store(self.kind, self.max_keys, self.timeline, self.is_clustered, self.bucket_budget)

    def copy(self, *, is_for_reading: bool = True) -> "Store":
        """Takes the lock, and time in proportion to the cells: their rows are shared until either side changes.

        For reading, this store is settled first, so that the next copy need not do that work again.
        """
        twin = self.empty()
        with self.lock:
            if is_for_reading:
                self.settle()
            twin._use(self.native.copy(), self._spellings)
        return twin

    def clear(self) -> None:
        """Takes the lock."""
        with self.lock:
            self._use(self._new_native(self._with_limits(Header())), {})

    def prepare(self, given: Sequence[object], weight: object = None, missing: Mapping[str, Mask] = {}) -> Batch:
        """`given` are the kind's inputs, as ``update`` got them. The batch's selection lists any bad rows."""
        return self.kind.prepare(self.kind.unwrap(given), None if weight is None else column(weight, "weight"), missing)

    def update(
        self,
        given: Sequence[object],
        weight: object,
        keys: Keys | None = None,
        times: Times | None = None,
        clusters: Keys | None = None,
    ) -> None:
        """`prepare` and then `add`."""
        columns = self.kind.unwrap(given)
        weights = None if weight is None else column(weight, "weight")
        # Out of their containers, most columns are plain numbers.
        is_plain = keys is None and times is None and clusters is None
        if is_plain and self.offer(columns[0], columns[1] if len(columns) > 1 else None, weights):
            return
        batch = self.kind.prepare(columns, weights, {} if times is None else {"time": times.missing})
        self.add(batch, keys, times, clusters)

    def add(
        self, batch: Batch, keys: Keys | None = None, times: Times | None = None, clusters: Keys | None = None
    ) -> None:
        """Raises InputError, and changes nothing, if any row is refused.

        It takes the lock only to commit the rows. It sorts them by cell before that, and helps to compact them after.
        """
        selection = batch.selection
        selection.raise_first()
        rows, weights = selection.rows, selection.weights
        places = timed(selection, times, self.timeline) if times and self.timeline else Places(selection.fates)
        if keys is not None:
            places = keyed(places, keys, rows)
        if clusters is not None:
            places = clustered(places, clusters, rows)
        if batch.groups is not None:
            places, rows, weights = batch.groups.placed(places), len(batch.groups.origins), batch.groups.weights
        columns = batch.first, batch.second, None if batch.holds_weights else weights
        chunk = None
        if not self.native.has_one_cell:
            where = places.fates, places.panes, places.keys, places.clusters
            chunk = self.native.sort_chunk(columns, rows, *where, self._is_behind)
        with self.lock:
            header, spellings = self._admitted(batch, keys, places)
            if chunk is None:
                self.native.add(columns, rows, places.fates, header)
            else:
                self._commit(chunk, places.newest, header)
            self._spellings = spellings
            self._after_change()
            self.compaction = compaction = self.native.compaction
            self._is_behind = self.native.is_behind
        if compaction:
            # So that the compaction can free the rows once it has filed them.
            del chunk
            compaction.help()

    def merge(self, others: Sequence["Store"]) -> None:
        """Takes every lock. Raises MergeError, and changes nothing, if the labels or the keys do not go together."""
        others = [other.copy() if other is self else other for other in others]
        while_holding((part.lock for part in (self, *others)), lambda: self._merge(others))

    def wanted_cells(self, wanted: CellFilter) -> Integers:
        """It settles the store, since until then the budget's effect on a cell depends on when its rows came."""
        self.settle()
        panes, keys, used, skipped = self.addresses()
        start, end = wanted.stored_span
        cells = np.flatnonzero(((used | skipped) > 0) & (start <= panes) & (panes < end))
        for name, texts in wanted.keys.items():
            cells = cells[texts_among(self.key_texts(keys[cells])[name], texts)] if len(cells) else cells
        return cells

    def distinct_keys(self, name: str, cells: Integers) -> list[str]:
        """The texts that these cells have in one key column."""
        if not len(cells):
            return []
        texts: list[str] = self.key_texts(self.addresses().keys[cells])[name].unique().to_pylist()
        return texts

    def chosen(self, cells: Integers, into: "Store", names: tuple[str, ...]) -> "Store":
        """Fills an empty store with these cells, in its own panes and under the named key columns alone.

        Cells that are then alike are joined.
        """
        names = names if len(cells) else ()
        header, columns = into._with_limits(Header(self.labels, names)), list(map(self.key_names.index, names))
        panes = None
        if into.timeline is not None and into.timeline is not self.timeline:
            panes = into.timeline.panes_of_panes(self.addresses().panes[cells])
        self.settle()
        into.native.merge_cells(self.native, cells, columns, panes, into._limits(kernel.NEVER, header), header)
        into.native.finish_compaction(pa.cpu_count())
        into._after_change()
        return into

    def take_keyless_rows(self, other: "Store") -> None:
        """They have no cell, so `chosen` leaves them out."""
        theirs = other.header
        self.native.header = self.header._replace(keyless=theirs.keyless, keyless_unscored=theirs.keyless_unscored)

    def restore(self, header: Header, newest: int) -> None:
        """Completes a store into which stored cells were decoded."""
        self._set_header(self._with_limits(header), newest)

    def set_bucket_budget(self, budget: int | None) -> None:
        """A larger one divides no bucket that was joined."""
        self._set_header(self.header._replace(bucket_budget=budget), self.newest)

    def limit_keys(self, most: int | None) -> None:
        """Sets `max_keys`, but to no less than the keys that there are."""
        if most is not None:
            self.native.header = self.header._replace(max_keys=max(most, len(self.native.keys_in_order())))
            self._renew_offer()

    def expire_before(self, horizon: int) -> None:
        """Takes the lock. Drops the earlier panes, and their rows to come, even if the timeline would keep them."""
        with self.lock:
            if horizon > self.horizon:
                limits = self._native_limits(self.newest, horizon, self.panes.cells(None, horizon), self.header)
                self.native.merge([], limits, self.header)
                self._after_change()

    def _admitted(self, batch: Batch, keys: Keys | None, places: Places) -> tuple[Header, Spellings]:
        """What will be known of the rows with this batch. Raises InputError if it does not go with them."""
        known = self.header
        if keys is not None and known.names and known.names != tuple(keys.lengths):
            raise InputError(
                f"the slices so far are by {listed(known.names)}, but this chunk is by {listed(keys.lengths)}"
            )
        header = known._replace(labels=self.kind.admit(known.labels, batch), names=known.names or places.names)
        batch.selection.raise_first()
        return header, with_spellings(self._spellings, batch.spellings)

    def _commit(self, chunk: kernel.SortedChunk, newest: int, header: Header) -> None:
        if not self.native.commit(chunk, self._limits(newest, header), header):
            raise InputError(_too_many_keys(header))

    def _merge(self, others: Sequence["Store"]) -> None:
        if sum(part.rows_seen for part in (self, *others)) > MAX_ROWS:
            raise ConflictError("the result would count more than 2**63 rows")
        header = self._joined_header(others)
        try:
            spellings = with_spellings(self._spellings, (item for other in others for item in other._spellings.items()))
        except InputError as error:
            raise ConflictError(str(error)) from None
        filled = [part for part in (self, *others) if part.rows_seen]
        for other in others:
            other.settle()
        if len(filled) == 1 and filled[0] is not self and filled[0].bucket_budget == header.bucket_budget:
            native = filled[0].native.copy()
            native.header = filled[0].header._replace(max_keys=header.max_keys)
            self._use(native, spellings)
            return
        for at, name in enumerate(header.names):
            require_same_bands(name, (_key_texts(part.native, at) for part in reversed(filled) if part.header.names))
        limits = self._limits(max(part.native.newest for part in (self, *others)), header)
        if not self.native.merge([other.native for other in others], limits, header):
            raise ConflictError(_too_many_keys(header))
        self._spellings = spellings
        self.native.finish_compaction(pa.cpu_count())
        self._after_change()

    def _set_header(self, header: Header, newest: int) -> None:
        if not self.native.merge([], self._limits(newest, header), header):
            raise InputError(_too_many_keys(header))
        self._after_change()

    def _with_limits(self, header: Header) -> Header:
        return header._replace(max_keys=self.max_keys, bucket_budget=self.bucket_budget)

    def _new_native(self, header: Header) -> kernel.Store:
        is_timed = self.timeline is not None
        return kernel.Store(self.kind.recipe, self.is_keyed, is_timed, header, self.is_clustered, self._budget(header))

    def _budget(self, header: Header) -> kernel.Budget:
        buckets, panes = header.bucket_budget, self.timeline and self.timeline.most_panes
        return kernel.Budget(buckets and buckets // (panes or 1), bool(panes))

    def _native_limits(self, newest: int, horizon: int, expiring: Integers, header: Header) -> kernel.Limits:
        return self.native.limits(newest, horizon, expiring, header.max_keys or 1, self._budget(header))

    def _limits(self, newest: int, header: Header) -> kernel.Limits:
        native = self.native
        horizon, expiring = native.horizon, _NO_CELLS
        if self.timeline and newest > native.newest and (horizon := self.timeline.horizon(newest)) > native.horizon:
            expiring = self.panes.cells(None, horizon)
        return self._native_limits(max(newest, native.newest), horizon, expiring, header)

    def _joined_header(self, others: Sequence["Store"]) -> Header:
        headers = [part.header for part in (self, *others)]
        labels = frozenset[Label]().union(*(header.labels for header in headers))
        if conflict := self.kind.conflict(labels):
            raise ConflictError(conflict)
        names, *different = sorted({header.names for header in headers} - {()}) or [()]
        if different:
            raise ConflictError(f"one is sliced by {listed(names)} and the other by {listed(different[0])}")
        return Header(
            labels,
            names,
            expired=self.header.expired + sum(other.expired for other in others),
            keyless=sum(header.keyless for header in headers),
            keyless_unscored=sum(header.keyless_unscored for header in headers),
            max_keys=max(header.max_keys or 0 for header in headers) or None,
            bucket_budget=min(filter(None, (header.bucket_budget for header in headers)), default=None),
        )

    def _after_change(self) -> None:
        """The rows are in, and this changes none of them, so it may be cut short."""
        native = self.native
        if native.expired_cells > max(_TOLERATED_EXPIRED_CELLS, native.size // 2):
            self._renumber()
        self._renew_offer()

    def _use(self, native: kernel.Store, spellings: Spellings) -> None:
        """Another thread may be about to offer rows to the store that this replaces, which must then decline them."""
        self.native.expect_nothing()
        self.native, self._panes, self._spellings = native, Panes(native), spellings
        self._renew_offer()

    def _renew_offer(self) -> None:
        header = self.header
        classes = self.kind.two_classes(header.labels)
        numbers = _as_number(classes[0]), _as_number(classes[1])
        consecutive = self.kind.consecutive_classes(header.labels)
        self.native.expect(numbers, classes, consecutive, header.names, header.max_keys or 1, self.lock)
        # The one short cut past `prepare`, which costs more than a few rows do: plain numbers, all of them used.
        self.offer = self.native.offer

    def _renumber(self) -> None:
        """Moves the cells that are kept to a new store, which frees the keys of the others."""
        old, new = self.native, self._new_native(self.header)
        limits = self._native_limits(old.newest, old.horizon, _NO_CELLS, self.header)
        try:
            self.settle()
            new.merge([old], limits, self.header._replace(expired=self.expired))
        except MemoryError:
            return
        self._use(new, self._spellings)


def _too_many_keys(header: Header) -> str:
    return (
        f"slicing by {listed(header.names)} gives more than {header.max_keys:,} slices; "
        "use a column with fewer values, or raise max_slices (--max-slices)"
    )


def _key_texts(native: kernel.Store, column: int) -> pa.Array:
    return arrow_texts(*native.key_texts(column, native.keys_in_order()))


def _as_number(label: Label | None) -> float:
    """For the kernel, to which NaN matches no row."""
    return float(label) if isinstance(label, int) and abs(label) <= 2**53 else math.nan
