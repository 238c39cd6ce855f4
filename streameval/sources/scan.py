"""What the readers of all formats share: the request that each gets, and how stored columns become chunks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from streameval.inputs.arrays import Array
from streameval.inputs.arrow_types import with_declared_type
from streameval.inputs.selection import require_one_length
from streameval.sources import cells
from streameval.sources.chunks import CHUNK_ROWS, Chunk, Need, Piece
from streameval.sources.files.file import File
from streameval.sources.names import FieldPath, dotted, field_at, field_paths, follow, paths_in, present
from streameval.sources.options import ReadOptions


@dataclass(frozen=True)
class Scan:
    """One pass over one file. A reader is a function from a scan to the file's pieces."""

    file: File
    needs: Sequence[Need]
    # The columns that partition folders give. They are read only if the file has them too.
    optional: Sequence[Need] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    chunk_rows: int = CHUNK_ROWS
    # The threads that are left if each file of the source gets one.
    spare_threads: int = 0

    @property
    def names(self) -> list[str]:
        """Of the columns that the file must have."""
        return [need.name for need in self.needs]

    def needs_among(self, names: Sequence[str]) -> list[Need]:
        """What to read from a file that has these columns."""
        return [*self.needs, *present(self.optional, names)]

    def paths_in(self, schema: pa.Schema) -> dict[Need, FieldPath]:
        """The field of each column to read from a file that has this schema."""
        known = paths_in(schema)
        return field_paths(self.needs_among(dotted(known)), known, self.file.name)

    def row_size(self, rows: int) -> float:
        """The stored bytes of a row in a file of this many, to measure progress. It is 0 if either is unknown."""
        return (self.file.size or 0) / rows if rows else 0

    def chunker(self, first_row: int = 0) -> "Chunker":
        return Chunker(self.file.name, self.chunk_rows, first_row)


class Chunker:
    """Cuts consecutive batches into chunks, and numbers their rows for error messages.

    Rows are numbered at once, but cells are converted lazily, on the thread that reads the piece.
    """

    def __init__(self, origin: str, chunk_rows: int, first_row: int = 0) -> None:
        self.origin = origin
        self._chunk_rows = chunk_rows
        self._next_row = first_row

    def cut_batch(self, batch: pa.RecordBatch, paths: Mapping[Need, FieldPath], row_size: float = 0) -> Piece:
        columns = {
            need: with_declared_type(follow(batch, path), field_at(batch.schema, path)) for need, path in paths.items()
        }
        return self.cut(columns, paths, row_size)

    def cut(self, columns: Mapping[Need, Array], paths: Mapping[Need, FieldPath], row_size: float = 0) -> Piece:
        """`paths` has the field at which each column was found, and `row_size` the stored bytes of a row."""
        require_one_length({need.name: len(values) for need, values in columns.items()})
        first, total = self._next_row, len(next(iter(columns.values())))
        self._next_row += total

        def chunk(start: int) -> Chunk:
            def place(row: int) -> str:
                return f"{self.origin}, row {first + start + row + 1:,}"

            rows = min(self._chunk_rows, total - start)
            stored = {need: values[start : start + rows] for need, values in columns.items()}
            return Chunk(cells.converted(stored, paths, place), rows, place, rows * row_size)

        return (chunk(start) for start in range(0, total, self._chunk_rows))
