"""Cuts a stream whose groups come in runs into chunks of whole groups."""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval.inputs.arrays import Integers, column, to_arrow
from streameval.inputs.errors import listed
from streameval.inputs.whole_groups import GroupKeys, run_starts
from streameval.jobs.join.carriers import carried, carried_id, in_one_type, restored
from streameval.jobs.join.staging import locating
from streameval.sources.chunks import CellError, Chunk, Place


def cut_between_groups(chunks: Iterable[Chunk], are_runs_certain: bool) -> Iterator[Chunk]:
    """The chunks must be `plain`."""
    runs = GroupRuns(None if are_runs_certain else "leave out grouped (--grouped), and its rows are brought together")
    yield from map(runs.add, chunks)
    if runs.held:
        yield joined(runs.held)


class GroupRuns:
    """Holds back the latest run, since the next chunk may go on with it."""

    def __init__(self, remedy: str | None) -> None:
        """With a `remedy`, a group that has a second run is refused."""
        self.held: list[Chunk] = []
        self._held_key: list[str] | None = None
        self._remedy = remedy
        self.seen = Hashes()

    def add(self, chunk: Chunk) -> Chunk:
        """Takes a `plain` chunk, and gives the rows whose groups have ended."""
        keys = keys_of(chunk)
        # A row without a key belongs to no run, and ends none.
        keyed = np.flatnonzero(~keys.missing)
        if not len(keyed):
            return joined([chunk])
        starts = keyed[run_starts(keys.numbers[keyed])]
        new_starts = starts[1:] if keys.of_row(starts[0]) == self._held_key else starts
        if self._remedy:
            self._require_new(chunk, keys, new_starts)
        is_held = ~keys.missing
        is_held[: starts[-1]] = False
        ready = [taken(chunk, np.flatnonzero(~is_held))]
        if len(new_starts):
            ready, self.held = [*self.held, *ready], []
        self.held.append(joined([taken(replace(chunk, size=0), np.flatnonzero(is_held))]))
        self._held_key = keys.of_row(starts[-1])
        return joined(ready)

    def _require_new(self, chunk: Chunk, keys: GroupKeys, starts: Integers) -> None:
        if (repeat := self.seen.add(keys.hashes(starts))) is not None:
            row = int(starts[repeat])
            raise CellError(
                chunk.place(row),
                ", ".join(need.name for need in chunk.columns if need.is_group),
                f"the group {listed(keys.of_row(row))} comes again after other groups; {self._remedy}",
            )


class Hashes:
    """A set that takes eight bytes for each member: a few sorted arrays, each over twice as long as the next."""

    def __init__(self) -> None:
        self._levels: list[NDArray[np.uint64]] = []

    def members(self) -> NDArray[np.uint64]:
        return np.concatenate([np.zeros(0, np.uint64), *self._levels])

    def add(self, hashes: NDArray[np.uint64]) -> int | None:
        """Gives the place of the first that is known or repeated, and then adds none."""
        order = hashes.argsort(kind="stable")
        ascending = hashes[order]
        is_repeat = np.zeros(len(hashes), np.bool_)
        is_repeat[1:] = ascending[1:] == ascending[:-1]
        for level in self._levels:
            is_repeat |= level.take(level.searchsorted(ascending), mode="clip") == ascending
        if is_repeat.any():
            return int(order[is_repeat].min())
        while self._levels and len(self._levels[-1]) <= 2 * len(ascending):
            ascending = np.concatenate([self._levels.pop(), ascending])
            ascending.sort(kind="stable")
        self._levels += [ascending] if len(ascending) else []
        return None


def keys_of(chunk: Chunk) -> GroupKeys:
    return GroupKeys({need.name: column(part, need.name) for need, part in chunk.columns.items() if need.is_group})


def plain(chunk: Chunk) -> Chunk:
    """With Arrow columns of the few types that can be cut and joined."""
    columns = {}
    for need, values in chunk.columns.items():
        with locating(chunk, need):
            columns[need] = carried_id(values, need) if need.is_group else restored(*carried(values, need))
    return replace(chunk, columns=columns)


def joined(chunks: Sequence[Chunk]) -> Chunk:
    """A copy, which stays whole if the source fills its arrays again."""
    starts = [0, *accumulate(chunk.rows for chunk in chunks)]
    columns = {need: pa.concat_arrays(in_one_type([it.columns[need] for it in chunks])) for need in chunks[0].columns}
    place = partial(_place_among, starts, [chunk.place for chunk in chunks])
    return Chunk(columns, starts[-1], place, sum(chunk.size for chunk in chunks))


def taken(chunk: Chunk, rows: Integers) -> Chunk:
    if np.array_equal(rows, np.arange(len(rows))):
        return replace(chunk, columns={need: part[: len(rows)] for need, part in chunk.columns.items()}, rows=len(rows))
    columns = {need: part.take(to_arrow(rows)) for need, part in chunk.columns.items()}
    return Chunk(columns, len(rows), partial(_place_at, chunk.place, rows), chunk.size)


# Unlike closures, these two can be pickled with the rows that a training loop's metric holds back.


def _place_among(starts: list[int], places: list[Place], row: int) -> str:
    at = bisect.bisect_right(starts, row, hi=len(places)) - 1
    return places[at](row - starts[at])


def _place_at(place: Place, rows: Integers, row: int) -> str:
    return place(int(rows[row]))
