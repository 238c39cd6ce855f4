"""What each group is held against: the whole of another snapshot, its same slice, or an earlier window."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Floats, Integers, to_arrow, unwrap
from streameval.inputs.calendar import Duration
from streameval.inputs.errors import InputError, listed
from streameval.inputs.key_columns import UNNAMED
from streameval.results.estimate import Estimates, exactly
from streameval.results.group_by import GroupBy, Snapshot
from streameval.state.kind import Kind
from streameval.state.summaries import Runs, Summaries

T = TypeVar("T")

# The place of a group that the reference lacks.
_ABSENT = -1


@dataclass(frozen=True, eq=False)
class Reference:
    """Without a `lag`, every window meets all of the reference's time. With one, it meets the window that starts
    that much earlier, and a group that covers all time meets nothing.

    A slice meets the slice with its key, or all of a reference that has no slices.
    """

    snapshot: Snapshot
    lag: Duration | None = None
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[object, ...]:
        return Reference, (self.snapshot, self.lag)

    def require_keys(self, names: Collection[str]) -> None:
        """Raises InputError unless slices by these columns can be found. A column without a name fits any one."""
        own = self.snapshot.store.key_names
        is_unnamed = len(own) == len(names) == 1 and UNNAMED in (*own, *names)
        if own and names and set(own) != set(names) and not is_unnamed:
            raise InputError(
                f"the reference is sliced by {listed(own)}, but the rows that are held against it by {listed(names)}; "
                "slice both by the same columns, or use a reference without slices"
            )

    def get(self, groups: GroupBy, name: str) -> Estimates:
        """The reference's own value for each of these groups, and NaN where it has no such group.

        Raises InputError if results of the reference's kind have no such number.
        """
        if groups.snapshot.is_group_mean(name) and not self.snapshot.is_sliced:
            return exactly(np.full(len(groups), np.nan))
        own, places = self._aligned(groups)
        if self.lag is not None:
            needed, places = _needed(places)
            own = own.take(needed)
        elif self.snapshot.is_group_mean(name):
            own, places = self.snapshot.group_by(), np.zeros_like(places)
        return own.get([name])[0].mapped(lambda values: np.append(values, np.nan)[places])

    def derived(self, groups: GroupBy, derive: Callable[[Kind, Summaries], T]) -> tuple[T, Integers]:
        """What `derive` makes of some of the reference's groups, and the place among those of each of these groups.

        Without a lag, it is called once for the whole and once for all slices, however often this is.
        """
        own, places = self._aligned(groups)
        if self.lag is not None:
            needed, places = _needed(places)
            return _derived_from(own.take(needed), derive), places % (len(needed) + 1)
        if (own.by_slice, derive) not in self._derived:
            self._derived[own.by_slice, derive] = _derived_from(own, derive)
        return self._derived[own.by_slice, derive], places % (len(own) + 1)

    def unmatched(self, slices: GroupBy) -> tuple[GroupBy, GroupBy]:
        """The reference's slices that have no rows among these, and those of these that have none in the reference."""
        own, places = self._aligned(slices)
        if not own.by_slice or self.lag is not None:
            return own.take(slice(0)), slices.take(slice(0))
        is_met = np.isin(np.arange(len(own)), places[slices.sizes > 0])
        is_new = (np.append(own.rows, 0)[places] == 0) & (slices.rows > 0)
        return own.take(np.flatnonzero(~is_met & (own.rows > 0))), slices.take(np.flatnonzero(is_new))

    def buckets(self, groups: GroupBy) -> Floats | float:
        """How many `derived` reads for each group."""
        own, places = self._aligned(groups)
        return 0 if self.lag is None else np.append(own.buckets(), 0)[places]

    def _aligned(self, groups: GroupBy) -> tuple[GroupBy, Integers]:
        """Groups of the reference, and the place among them of each of these. All of a snapshot's are found at once."""
        if self.lag is not None and not groups.by_window:
            return self.snapshot.group_by(), np.full(len(groups), _ABSENT)
        own = self.snapshot.group_by(by_window=bool(self.lag), by_slice=groups.by_slice and self.snapshot.is_sliced)
        every = groups.snapshot.group_by(by_window=groups.by_window, by_slice=groups.by_slice)
        if self not in every.cache:
            every.cache[self] = self._places(own, every)
        return own, every.cache[self] if groups.places is None else every.cache[self][groups.places]

    def _places(self, own: GroupBy, groups: GroupBy) -> Integers:
        if not (len(own) and len(groups)):
            return np.full(len(groups), _ABSENT)
        columns: list[tuple[pa.Array, pa.Array]] = []
        if own.by_slice:
            self.require_keys(groups.key_columns)
            columns += zip(own.key_columns.values(), groups.key_columns.values(), strict=True)
        if self.lag is not None:
            columns.append((to_arrow(_starts(own)), to_arrow(_earlier(groups, self.lag))))
        return matching_places(columns, len(own), len(groups))


def _derived_from(groups: GroupBy, derive: Callable[[Kind, Summaries], T]) -> T:
    """An empty run follows the groups' own, and stands for every absent one."""
    store, (members, firsts, lasts) = groups.cells()
    runs = Runs(members, np.append(firsts, 0), np.append(lasts, 0))
    return derive(groups.kind, store.summaries(runs, int(groups.buckets().sum())))


def _needed(places: Integers) -> tuple[Integers, Integers]:
    """The distinct places that are not absent, and the places among just those."""
    needed = np.unique(places[places != _ABSENT])
    return needed, np.where(places == _ABSENT, _ABSENT, needed.searchsorted(places))


def _starts(groups: GroupBy) -> Integers:
    assert groups.snapshot.spans is not None
    return groups.snapshot.spans[:, 0].take(groups.window_places)


def _earlier(groups: GroupBy, lag: Duration) -> Integers:
    """The start of the window that each group meets."""
    calendar = groups.snapshot.calendar
    assert calendar is not None
    starts, places = np.unique(_starts(groups), return_inverse=True)
    return np.array([calendar.before(start, lag) for start in starts.tolist()], np.int64)[places]


def matching_places(columns: Sequence[tuple[pa.Array, pa.Array]], known: int, sought: int) -> Integers:
    """For each sought row, the known row that equals it in every pair of a known and a sought column, or -1."""
    codes = np.zeros(known + sought, np.int64)
    for pair in columns:
        values = unwrap(pa.concat_arrays(pair).dictionary_encode().indices, "by")
        codes = np.unique(codes * len(codes) + values, return_inverse=True)[1]
    place_of_code = np.full(len(codes), _ABSENT)
    place_of_code[codes[:known]] = np.arange(known)
    return place_of_code[codes[known:]]
