"""The slices or windows of a result: as columns, or as objects that are made when they are asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar, overload

import pyarrow as pa

from streameval.inputs.arrays import Integers, arrow_texts
from streameval.results.readout import Readout
from streameval.results.record import FrozenDict
from streameval.results.result import R

T = TypeVar("T", covariant=True)


class OnDemand(Sequence[T]):
    """Reads, slices, compares and adds as a tuple does, but makes an item only when it is asked for."""

    def __init__(self, count: int, item: Callable[[int], T]) -> None:
        self._places = range(count)
        self._item = item

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[T]:
        return map(self._item, self._places)

    @overload
    def __getitem__(self, at: int) -> T: ...
    @overload
    def __getitem__(self, at: slice) -> tuple[T, ...]: ...
    def __getitem__(self, at: int | slice) -> T | tuple[T, ...]:
        return tuple(map(self._item, self._places[at])) if isinstance(at, slice) else self._item(self._places[at])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, tuple | OnDemand):
            return NotImplemented
        return len(self) == len(other) and all(mine == theirs for mine, theirs in zip(self, other, strict=True))

    def __add__(self, other: Sequence[Any]) -> tuple[Any, ...]:
        return (*self, *other)

    def __radd__(self, other: Sequence[Any]) -> tuple[Any, ...]:
        return (*other, *self)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self[:],)

    def __repr__(self) -> str:
        return repr(self[:])


class _Results(Generic[R]):
    """Keeps the latest block of results. Blocks grow while they are read in order, so no order is slow."""

    def __init__(self, readout: Readout[R]) -> None:
        self._readout = readout
        # Its first place and its results, as one value, so that threads may share this.
        self._block: tuple[int, list[R]] = 0, []

    def __call__(self, at: int) -> R:
        first, results = self._block
        if not first <= at < first + len(results):
            is_next = at == first + len(results)
            count = min(4 * len(results) + 1, self._readout.results_at_once) if is_next else 1
            self._block = first, results = at, self._readout.take(slice(at, at + count)).results()
        return results[at - first]


@dataclass(frozen=True, eq=False)
class Parts(Generic[R]):
    """In order of time, and within a window in order of their keys."""

    readout: Readout[R]
    # Each part's key, by the store's number for it. None if a part covers all slices.
    keys: Integers | None
    # Each part's window, by its place among the result's. None if a part covers all time.
    windows: Integers | None

    def __len__(self) -> int:
        return len(self.readout)

    def take(self, which: Integers | slice) -> "Parts[R]":
        keys, windows = (None if numbers is None else numbers[which] for numbers in (self.keys, self.windows))
        return Parts(self.readout.take(which), keys, windows)

    @cached_property
    def result(self) -> Callable[[int], R]:
        return _Results(self.readout)

    @cached_property
    def key_columns(self) -> dict[str, pa.Array]:
        """By name."""
        cells = self.readout.cells
        if self.keys is None:
            return {}
        texts = (arrow_texts(*cells.store.key_texts(at, self.keys)) for at in range(len(cells.header.names)))
        return dict(zip(cells.header.names, texts, strict=True))

    def key(self, at: int) -> Mapping[str, str]:
        return FrozenDict({name: texts[at].as_py() for name, texts in self.key_columns.items()})
