"""What is asked of a source, and what it gives."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from streameval.core.arrays import Array
from streameval.core.errors import InputError, quoted

CHUNK_ROWS = 1 << 17


class Kind(Enum):
    """How a column's text is read."""

    NUMBER = auto()
    LABEL = auto()
    TEXT = auto()


class Need(NamedTuple):
    name: str
    kind: Kind
    # Text labels that the settings name. They stay labels even if, like NA, they spell a missing value.
    words: frozenset[str] = frozenset()


Place: TypeAlias = Callable[[int], str]


@dataclass(frozen=True)
class Chunk:
    columns: Mapping[Need, Array]
    rows: int
    # Names a row of this chunk for an error message, as in "scores.csv, line 12".
    place: Place
    # The stored bytes that the chunk stands for, to measure progress.
    size: float = 0


# A lazy run of chunks. Different threads may read different pieces of one source at once.
Piece: TypeAlias = Iterator[Chunk]


def by_row(origin: str, first: int) -> Place:
    return lambda row: f"{origin}, row {first + row + 1:,}"


def cell_error(place: str, column: str, problem: str) -> InputError:
    return InputError(f"{place}, column {quoted(column)}: {problem}")
