"""One side of a join by id, or rows that are to be sorted by group, read by our readers into a DuckDB table.

Every name in the SQL is made here from a number, so no text of the user's is ever part of it.
"""

import bisect
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Array
from streameval.inputs.errors import ColumnError, RowError
from streameval.jobs.fold import fold
from streameval.jobs.join.carriers import CarrierForm, LabelCodes, carried, carried_id, restored
from streameval.sources.chunks import CellError, Chunk, Need, Piece
from streameval.sources.source import Source

# Each insertion has a fixed cost of about a millisecond.
_CHUNK_ROWS = 1 << 19


@dataclass(frozen=True)
class _NumberedChunk(Chunk):
    # The piece's place in its source, and the chunk's in its piece.
    number: tuple[int, int] = (0, 0)


class _Numbered(Source):
    """The same chunks, each of which says where it can be found again."""

    def __init__(self, source: Source) -> None:
        super().__init__((), source.options, source.progress)
        self._source = source

    @property
    def size(self) -> int | None:
        return self._source.size

    @property
    def lends_buffers(self) -> bool:
        return self._source.lends_buffers

    def pieces(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Generator[Piece, None, None]:
        def numbered(piece: Piece, at: int) -> Piece:
            return (_NumberedChunk(**vars(chunk), number=(at, inside)) for inside, chunk in enumerate(piece))

        with closing(self._source.pieces(needs, threads, chunk_rows)) as pieces:
            yield from (numbered(piece, at) for at, piece in enumerate(pieces))


class Staged:
    """The table has a column for each id and each need, in each form that it has come in.

    A row's `rowid` tells which chunk it came from, and so the forms of its columns and its place in the source.
    """

    def __init__(
        self, table: str, source: Source, ids: list[Need], needs: list[Need], codes: Mapping[Need, LabelCodes]
    ) -> None:
        """`codes` are for the needs that hold labels."""
        self.table = table
        self.source = source
        self.ids = ids
        self.needs = needs
        self.rows = 0
        self._codes = codes
        self._lock = threading.Lock()
        self._threads = 1
        # For each need, the forms that it has come in.
        self.forms: list[list[CarrierForm]] = [[] for _ in needs]
        self._columns: set[str] = set()
        # For each chunk in the order of insertion: its first rowid, its number, and the place of each need's form.
        self._starts: list[int] = []
        self._numbers: list[tuple[int, int]] = []
        self._chunk_forms: list[list[int]] = []

    def load(self, connection: Any, threads: int) -> None:
        def insert(_: None, chunk: Chunk) -> None:
            if chunk.rows:
                assert isinstance(chunk, _NumberedChunk)
                self._insert(connection, chunk)

        self._threads = threads
        fold(_Numbered(self.source), [*self.ids, *self.needs], lambda: None, insert, threads, _CHUNK_ROWS)

    def has_only_numbers(self, id_at: int) -> bool:
        return f"text_{id_at}" not in self._columns

    def key(self, id_at: int, as_number: bool) -> str:
        """SQL for one id column. A text meets a number only if it is that number's plain spelling, as keys do."""
        number, text = f"number_{id_at}", f"text_{id_at}"
        parsed = f"TRY_CAST({text} AS BIGINT)"
        spelt = {number: number, text: f"CASE WHEN {parsed}::VARCHAR = {text} THEN {parsed} END"}
        if not as_number:
            spelt = {number: f"{number}::VARCHAR", text: text}
        return f"coalesce({', '.join(sql for name, sql in spelt.items() if name in self._columns)})"

    def carriers(self, need: Need) -> list[str]:
        at = self.needs.index(need)
        return [f"{self.table}_{at}_{form}" for form in range(len(self.forms[at]))]

    @property
    def has_several_forms(self) -> bool:
        return any(len(forms) > 1 for forms in self.forms)

    def forms_of(self, rowids: Array) -> Array:
        """A row for each of these rows, with the place of each need's form."""
        chunks = np.searchsorted(self._starts, rowids, "right") - 1
        return np.array(self._chunk_forms, np.int64).reshape(len(self._starts), -1)[chunks]

    def columns(self, batch: pa.RecordBatch, forms: Sequence[int]) -> dict[Need, Array]:
        """From rows that all came in these forms."""
        return {
            need: restored(batch.column(self.carriers(need)[form]), known[form])
            for need, known, form in zip(self.needs, self.forms, forms, strict=True)
        }

    def place(self, rowid: int) -> str:
        """For an error. The chunk is read again, since keeping its text would take as much memory as the file."""
        at = bisect.bisect_right(self._starts, rowid) - 1
        row, (piece, inside) = rowid - self._starts[at], self._numbers[at]
        if not self.source.is_repeatable:
            sizes = np.diff([*self._starts, self.rows]).tolist()
            before = sum(size for size, number in zip(sizes, self._numbers, strict=True) if number < (piece, inside))
            return f"{self.source.name}, row {before + row + 1:,}"
        with closing(self.source.pieces([*self.ids, *self.needs], self._threads, _CHUNK_ROWS)) as pieces:
            return next(islice(next(islice(pieces, piece, None)), inside, None)).place(row)

    def _insert(self, connection: Any, chunk: _NumberedChunk) -> None:
        arrays, carriers = {}, []
        for at, need in enumerate(self.ids):
            with locating(chunk, need):
                ids = carried_id(chunk.columns[need], need)
            arrays[f"number_{at}" if pa.types.is_integer(ids.type) else f"text_{at}"] = ids
        for need in self.needs:
            with locating(chunk, need):
                carriers.append(self._carried(chunk.columns[need], need))
        with self._lock:
            forms = [_place_in(known, form) for known, (_, form) in zip(self.forms, carriers, strict=True)]
            for need, form, (carrier, _) in zip(self.needs, forms, carriers, strict=True):
                arrays[self.carriers(need)[form]] = carrier
            self._append(connection, pa.Table.from_arrays(list(arrays.values()), list(arrays)))
            self._starts.append(self.rows)
            self._numbers.append(chunk.number)
            self._chunk_forms.append(forms)
            self.rows += chunk.rows

    def _carried(self, values: Array, need: Need) -> tuple[pa.Array, CarrierForm]:
        if need not in self._codes:
            return carried(values, need)
        return self._codes[need].encoded(values), CarrierForm(pa.int32())

    def _append(self, connection: Any, rows: pa.Table) -> None:
        # To scan a bare stream, DuckDB does not load pandas.
        relation = connection.from_arrow(rows.to_reader().__arrow_c_stream__())
        if not self._columns:
            relation.create(self.table)
        else:
            for name, kind in zip(relation.columns, relation.types, strict=True):
                if name not in self._columns:
                    connection.execute(f"ALTER TABLE {self.table} ADD COLUMN {name} {kind}")
            relation.query("chunk", f"INSERT INTO {self.table} BY NAME FROM chunk")
        self._columns.update(rows.column_names)


def _place_in(known: list[CarrierForm], form: CarrierForm) -> int:
    if form not in known:
        known.append(form)
    return known.index(form)


@contextmanager
def locating(chunk: Chunk, need: Need) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise CellError(chunk.place(error.row), need.name, error.explanation) from None
    except ColumnError as error:
        raise CellError(chunk.place(0), need.name, f"it {error.problem}") from None
