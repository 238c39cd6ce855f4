"""Cuts a stream whose groups come in runs into chunks of whole groups."""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.core.arrays import Integers, arrow_texts, column, packed_texts, to_arrow, unwrap
from streameval.core.errors import listed
from streameval.core.whole_groups import GroupKeys, run_starts
from streameval.jobs.join.carriers import carried, carried_id, in_one_type, restored
from streameval.jobs.join.staging import locating
from streameval.sources.chunks import Chunk, cell_error

# To remember every group would take memory in proportion to them. Rows that are not in runs nearly always show it in
# the first groups, as shuffled rows do, and files that each have some rows of the same users.
_REMEMBERED_GROUPS = 65_536


def cut_between_groups(chunks: Iterable[Chunk], are_runs_certain: bool) -> Iterator[Chunk]:
    """The chunks must be `plain`. The latest run is held back, since the next chunk may go on with it."""
    held: list[Chunk] = []
    held_key, watch = None, _Watch()
    for chunk in chunks:
        keys = GroupKeys({need.name: column(part, need.name) for need, part in chunk.columns.items() if need.is_group})
        # A row without a key belongs to no run, and ends none.
        keyed = np.flatnonzero(~keys.missing)
        if not len(keyed):
            yield joined([chunk])
            continue
        starts = keyed[run_starts(keys.numbers[keyed])]
        new_starts = starts[1:] if keys.of_row(starts[0]) == held_key else starts
        if not are_runs_certain:
            watch.require_new(chunk, keys, new_starts)
        is_held = ~keys.missing
        is_held[: starts[-1]] = False
        ready = [_taken(chunk, np.flatnonzero(~is_held))]
        if len(new_starts):
            ready, held = [*held, *ready], []
        held.append(joined([_taken(replace(chunk, size=0), np.flatnonzero(is_held))]))
        held_key = keys.of_row(starts[-1])
        yield joined(ready)
    if held:
        yield joined(held)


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
    places = [chunk.place for chunk in chunks]

    def place(row: int) -> str:
        at = bisect.bisect_right(starts, row, hi=len(places)) - 1
        return places[at](row - starts[at])

    needs = chunks[0].columns
    columns = {need: pa.concat_arrays(in_one_type([chunk.columns[need] for chunk in chunks])) for need in needs}
    return Chunk(columns, starts[-1], place, sum(chunk.size for chunk in chunks))


def _taken(chunk: Chunk, rows: Integers) -> Chunk:
    """`rows` ascend."""
    is_prefix, place = not len(rows) or rows[-1] == len(rows) - 1, chunk.place
    if is_prefix:
        return replace(chunk, columns={need: part[: len(rows)] for need, part in chunk.columns.items()}, rows=len(rows))
    columns = {need: part.take(to_arrow(rows)) for need, part in chunk.columns.items()}
    return Chunk(columns, len(rows), lambda row: place(int(rows[row])), chunk.size)


class _Watch:
    """Refuses a group that has a second run, if its first is in the same chunk or among the earliest."""

    def __init__(self) -> None:
        self._earliest = arrow_texts(*packed_texts([]))

    def require_new(self, chunk: Chunk, keys: GroupKeys, starts: Integers) -> None:
        texts = pc.binary_join_element_wise(*keys.texts(starts), arrow_texts(*packed_texts(["\0"]))[0])
        known = pa.concat_arrays([self._earliest, texts])
        # Codes are given in order of first appearance, so the first that is not its own place is a repeat.
        is_repeat = unwrap(known.dictionary_encode().indices, "group") != np.arange(len(known))
        if is_repeat.any():
            row = int(starts[is_repeat.argmax() - len(self._earliest)])
            raise cell_error(
                chunk.place(row),
                ", ".join(need.name for need in chunk.columns if need.is_group),
                f"the group {listed(keys.of_row(row))} comes again after other groups; "
                "leave out grouped (--grouped), and its rows are brought together",
            )
        self._earliest = known[:_REMEMBERED_GROUPS]
