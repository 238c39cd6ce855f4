"""For a kind that scores rows together, as the items of one query are.

The store takes one row for each group, and one for each skipped row. So it counts groups as its used rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Array, Floats, Integers, Mask
from streameval.inputs.errors import RowError, listed, quoted
from streameval.inputs.keys import key_arrays, key_numbers, laid_out, texts_at
from streameval.inputs.places import AnyKeyArrays, Places
from streameval.inputs.selection import require_one_length

# Multiplying by it mixes the bits of a hash, and loses none.
_ODD = np.uint64(0x9E3779B97F4A7C15)


class GroupKeys:
    """The columns that name each row's group. They are compared as the keys of slices are."""

    def __init__(self, columns: Mapping[str, Array]) -> None:
        require_one_length({f"group {quoted(name)}": len(values) for name, values in columns.items()})
        self._arrays = [key_arrays(values, None, "group") for values in columns.values()]

    @cached_property
    def missing(self) -> Mask:
        """The rows that lack a key in some column, and so belong to no group."""
        missing = np.zeros(len(self.numbers), np.bool_)
        for codes, offsets, _ in self._arrays:
            if offsets is not None:
                missing |= (np.diff(offsets) == 0)[codes]
        return missing

    @cached_property
    def numbers(self) -> Integers:
        """The rows of one group, and no others, have the same number."""
        numbers, *others = map(key_numbers, self._arrays)
        for other in others:
            numbers = _ranks(numbers) * len(other) + _ranks(other)
        return numbers

    def texts(self, rows: Integers) -> list[pa.Array]:
        """The keys of these rows, column by column."""
        return [texts_at(arrays, rows) for arrays in self._arrays]

    def hashes(self, rows: Integers) -> NDArray[np.uint64]:
        """Of the keys of these rows. Unlike `numbers`, they are the same in every chunk."""
        hashes = np.zeros(len(rows), np.uint64)
        for texts in self.texts(rows):
            hashes = (hashes ^ hashes >> np.uint64(32)) * _ODD + kernel.hash_texts(*laid_out(texts))
        return hashes

    def of_row(self, row: int) -> list[str]:
        return [texts[0].as_py() for texts in self.texts(np.array([row]))]


def _ranks(numbers: Integers) -> Integers:
    return np.unique(numbers, return_inverse=True)[1]


def run_starts(numbers: Integers) -> Integers:
    """Where each run of equal numbers begins."""
    is_start = np.ones(len(numbers), np.bool_)
    is_start[1:] = numbers[1:] != numbers[:-1]
    return np.flatnonzero(is_start)


@dataclass(frozen=True)
class Members:
    """Group i is the chunk's rows ``rows[offsets[i]:offsets[i + 1]]``."""

    keys: GroupKeys
    rows: Integers
    offsets: Integers

    @classmethod
    def of(cls, keys: GroupKeys, used: Mask) -> "Members":
        rows, numbers = np.flatnonzero(used), keys.numbers[used]
        starts = run_starts(numbers)
        # If each group is one run already, the rows can stay where they are.
        if not np.diff(np.sort(numbers[starts])).all():
            order = numbers.argsort()
            rows, starts = rows[order], run_starts(numbers[order])
        return cls(keys, rows, np.append(starts, len(rows)))

    @property
    def firsts(self) -> Integers:
        """A row of each group."""
        return self.rows[self.offsets[:-1]]

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each group, from one for each row of the chunk."""
        return operation.reduceat(values[self.rows], self.offsets[:-1])

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each of `rows`, from one for each group."""
        return values.repeat(np.diff(self.offsets))

    def among(self, chosen: Mask) -> "Members":
        """`chosen` has a value for each of `rows`. A group of which none is chosen is left out."""
        if chosen.all():
            return self
        return Members(self.keys, self.rows[chosen], np.unique(np.append(0, chosen.cumsum())[self.offsets]))

    def as_mask(self, rows_in_chunk: int) -> Mask:
        is_member = np.full(rows_in_chunk, len(self.rows) == rows_in_chunk)
        if len(self.rows) < rows_in_chunk:
            is_member[self.rows] = True
        return is_member

    def require_alike(self, values: NDArray[np.generic], what: str, remedy: str) -> None:
        """`values` has one for each row of the chunk."""
        ordered = values[self.rows]
        differs = ordered[1:] != ordered[:-1]
        differs[self.offsets[1:-1] - 1] = False
        if differs.any():
            row = int(self.rows[differs.argmax() + 1])
            problem = f"the rows of the group {listed(self.keys.of_row(row))} differ in {what}"
            raise RowError("group", row, problem, remedy)


@dataclass(frozen=True)
class WholeGroups:
    """What the store is to take in the place of a chunk's rows: first the groups, and then the skipped rows."""

    # For each, the row of the chunk that has its key, time and cluster.
    origins: Integers
    fates: NDArray[np.uint8]
    # One for each group.
    weights: Floats | None
    # The rows that must share their group's place. None if each row of the chunk is a whole group, as in a matrix.
    members: Members | None

    @classmethod
    def of(
        cls,
        firsts: Integers,
        weights: Floats | None,
        skipped: Integers,
        fates_of_skipped: NDArray[np.uint8],
        members: Members | None,
    ) -> "WholeGroups":
        used = np.full(len(firsts), kernel.Fate.USED, np.uint8)
        return cls(np.concatenate([firsts, skipped]), np.concatenate([used, fates_of_skipped]), weights, members)

    def placed(self, places: Places) -> Places:
        """From the places of the chunk's rows. Raises InputError if those of one group differ."""
        if self.members is not None:
            _require_one_place(self.members, places)
        return places._replace(
            fates=self.fates,
            panes=None if places.panes is None else places.panes[self.origins],
            keys=list(map(self._taken, places.keys)),
            clusters=places.clusters and self._taken(places.clusters),
        )

    def _taken(self, arrays: AnyKeyArrays) -> AnyKeyArrays:
        codes, offsets, data = arrays
        return self.origins if codes is None else codes[self.origins], offsets, data


def _require_one_place(members: Members, places: Places) -> None:
    apart = "to score the parts of a group apart, add {} to group (--group)"
    for name, arrays in zip(places.names, places.keys, strict=False):
        members.require_alike(key_numbers(arrays), f"their slice of {quoted(name)}", apart.format("that column"))
    if places.panes is not None:
        remedy = "give them one time, such as the query's, or " + apart.format("a column such as the day")
        members.require_alike(places.panes, "their window of time", remedy)
    if places.clusters is not None:
        members.require_alike(key_numbers(places.clusters), "their cluster", "a cluster must hold whole groups")
