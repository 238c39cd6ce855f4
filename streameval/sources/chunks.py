"""What is asked of a source, and what it gives: pieces, which are runs of chunks of the needed columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from streameval.inputs.arrays import Array
from streameval.inputs.errors import InputError, quoted

CHUNK_ROWS = 1 << 17


class ReadAs(Enum):
    """What the text of a column's cells is read as."""

    NUMBER = auto()
    LABEL = auto()
    TEXT = auto()


class Side(Enum):
    """Where a column comes from, if labels are joined to the predictions."""

    PREDICTIONS = auto()
    LABELS = auto()
    # In a comparison, the candidates' own source.
    CANDIDATES = auto()
    # The predictions if they have it, and otherwise the labels.
    EITHER = auto()


class Need(NamedTuple):
    """A column that a job asks for, and how to read it."""

    name: str
    kind: ReadAs
    # Text labels that the settings name. They stay labels even if, like NA, they spell a missing value.
    words: frozenset[str] = frozenset()
    # A class a row, or a list of scores for the classes.
    holds_classes: bool = False
    # No classes are declared, so any word could name one.
    learns_classes: bool = False
    # The user's own words for a missing value. A `Source` fills them in for its readers.
    missing: tuple[str, ...] = ()
    side: Side = Side.EITHER
    # It names the rows that are scored together, which a job must therefore bring into one chunk.
    is_group: bool = False
    # In this column of numbers, the words true and false are 1 and 0.
    takes_booleans: bool = False
    # A missing value is an error here, so a join refuses a label that has no prediction.
    is_required: bool = False
    # It holds times, whose last digits matter less than those of an id.
    is_time: bool = False


Place: TypeAlias = Callable[[int], str]
# Is called with the number of a bad line or row, and its problem. A job raises an error here, and a monitor goes on.
OnBad: TypeAlias = Callable[[int, str], None]


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of the needed columns."""

    columns: Mapping[Need, Array]
    rows: int
    # Names a row of this chunk for an error message, as in "scores.csv, line 12".
    place: Place
    # The stored bytes that the chunk stands for, to measure progress.
    size: float = 0


# A lazy run of chunks. Different threads may read different pieces of one source at once.
Piece: TypeAlias = Iterator[Chunk]


def one_piece_each(chunks: Iterable[Chunk]) -> Iterator[Piece]:
    """For a reader that must go through its rows in turn, so that threads share only what follows the reading."""
    return (iter([chunk]) for chunk in chunks)


def rows_of(chunk: Chunk, start: int, end: int) -> Chunk:
    if end - start == chunk.rows:
        return chunk
    columns = {need: values[start:end] for need, values in chunk.columns.items()}
    # Offsets add up, so that a place is one call deep however often the chunk has been cut.
    place = chunk.place if isinstance(chunk.place, _OffsetPlace) else _OffsetPlace(chunk.place, 0)
    size = chunk.size * (end - start) / chunk.rows
    return Chunk(columns, end - start, _OffsetPlace(place.uncut, place.offset + start), size)


@dataclass(frozen=True)
class _OffsetPlace:
    uncut: Place
    offset: int

    def __call__(self, row: int) -> str:
        return self.uncut(self.offset + row)


class CellError(InputError):
    """One cell cannot be read."""

    def __init__(self, place: str, column: str, problem: str) -> None:
        super().__init__(place, column, problem)
        self.place = place
        self.column = column
        self.problem = problem
        # The problem of every row that the same check refuses, if it knows them, for a caller that sets them aside.
        self.problems: Callable[[], dict[int, str]] = dict

    def __reduce__(self) -> tuple[object, ...]:
        return CellError, self.args

    def __str__(self) -> str:
        return f"{self.place}, column {quoted(self.column)}: {self.problem}"
