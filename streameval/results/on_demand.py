"""The slices or windows of a result, as objects that are made when they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, overload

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
