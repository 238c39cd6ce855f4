"""Arrow parses a block of CSV straight to numbers. If it cannot, one slow pass does, or names the bad line."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streameval import kernel
from streameval.inputs.arrays import Array, Integers, column
from streameval.inputs.errors import InputError, quoted
from streameval.sources import cells
from streameval.sources.chunks import CellError, Chunk, Need, OnBad, Place, ReadAs
from streameval.sources.dialect import NO_MARK, STRAY_QUOTES, WHITESPACE, with_delimiters
from streameval.sources.formats.blocks import Block, lines_before
from streameval.sources.formats.csv.first_lines import FirstLines
from streameval.sources.formats.csv.header import CsvHeader
from streameval.sources.names import positions
from streameval.sources.options import ReadOptions

_WORDS = pa.dictionary(pa.int32(), pa.string())
_HASHED_LINE = re.compile(rb"^#[^\r\n]*", re.MULTILINE)


class CsvRecords(NamedTuple):
    """A block's records, without blank ones."""

    # Rewritten in the plain form that Arrow parses.
    text: bytes
    # The line on which each starts, and how many cells it has.
    lines: Integers
    widths: Integers


class RowParser:
    """Parses the blocks below one header. Threads may share it."""

    def __init__(self, origin: str, header: CsvHeader, needs: Sequence[Need], options: ReadOptions) -> None:
        self._origin, self._header = origin, header
        self._sets_the_width = "the header" if options.header else "the first row"
        self._names = [str(at) for at in range(len(header.names))]
        self.positions = positions(needs, header.names, origin)
        self._columns = {need: str(at) for need, at in self.positions.items()}
        self.decimal = options.decimal or "."
        self._declared = options.decimal is not None
        numbers = {name for need, name in self._columns.items() if need.kind is ReadAs.NUMBER}
        self._missing = [*cells.MISSING, *{word for need in needs for word in need.missing}]
        self._is_number = [name in numbers for name in self._names]
        # A user who names the quote has vouched for it.
        self._doubts_quotes = options.quote is None

    def check_header(self, lines: FirstLines) -> None:
        """A stray quote in a column's name takes the first rows into the header."""
        header = self._header
        text = b"".join(lines.lines[header.start : header.lines])
        if self._doubts_quotes and self._swallowing_line(text, 1, [False] * len(header.names)):
            raise InputError(self._swallowing_problem(header.start + 1))

    def choose_decimal(self, block: Block) -> bool:
        """Whether the block's numbers show the decimal mark. Raises InputError if it could also separate thousands."""
        marks = ",." if self._header.dialect.delimiter == ";" else ","
        if not re.search(f"[{marks}][0-9]".encode(), block.text):
            return False
        records = self._fitting_records(self._delimited(block))
        place = self._place(lambda: records)
        texts = {
            need: cells.decoded(values, need, place)
            for need, values in self._read_cells(records).items()
            if need.kind is not ReadAs.TEXT
        }
        doubtful = None
        for mark, (need, text) in itertools.product(marks, texts.items()):
            has_mark = cells.matching(text, cells.fraction(mark))
            if (has_mark & ~cells.matching(text, cells.grouped(cells.OTHER_MARK[mark]))).any():
                self.decimal = mark
                return True
            if has_mark.any() and need.kind is ReadAs.NUMBER and doubtful is None:
                row = int(has_mark.argmax())
                doubtful = CellError(place(row), need.name, cells.ambiguous(text[row].as_py()))
        if doubtful:
            raise doubtful
        return False

    def parse(self, block: Block) -> Chunk:
        block = self._delimited(block)
        # A regular block is split into records only if a message needs a line number.
        records = cache(partial(self._fitting_records, block))
        place = self._place(records)
        columns = self._read_typed(records().text if block.is_irregular else block.text)
        # A row of bare separators is no row, where one that lacks only the named columns is skipped.
        if columns is None or (all(map(_has_gaps, columns.values())) and len(records().lines) != _length(columns)):
            columns = self.converted(self._read_cells(records()), place)
        return Chunk(columns, _length(columns), place, block.size)

    def swallowed_rows(self, block: Block, rows: int) -> str | None:
        """The problem, if quotes hide rows in a block that gave this many.

        A stray quote makes a cell run on to the next one. A cell is taken for that if most of its lines, and at least
        two, have as many cells as the header, with numbers in the numeric columns.
        """
        # With a row for each line, no cell spans lines, and the search is spared.
        if not self._doubts_quotes or rows >= block.lines:
            return None
        line = self._swallowing_line(block.text, block.first_line, self._is_number)
        return None if line is None else self._swallowing_problem(line)

    def records(self, block: Block) -> CsvRecords:
        return self._split(self._delimited(block))

    def without_misfits(self, block: Block, on_bad: OnBad) -> Block:
        """With blank lines in place of each row that has too few or too many cells."""
        records = self.records(block)
        lines = block.text.tobytes().splitlines()
        edges = [*(records.lines - block.first_line).tolist(), len(lines)]
        for row in np.flatnonzero(records.widths != len(self._names)).tolist():
            start, end = edges[row : row + 2]
            on_bad(block.first_line + start, self._width_problem(lines[start], int(records.widths[row]), False))
            lines[start:end] = [b""] * (end - start)
        return block._replace(text=memoryview(b"\n".join([*lines, b""])))

    def unconverted(self, block: Block) -> dict[Need, Array]:
        """The cells as bytes. With `converted`, this is `parse` in two steps, between which rows may be dropped."""
        return self._read_cells(self._fitting_records(self._delimited(block)))

    def converted(self, columns: Mapping[Need, Array], place: Place) -> dict[Need, Array]:
        return {
            need: cells.parse_numbers(values, need, place, self.decimal, self._declared)
            if need.kind is ReadAs.NUMBER
            else cells.parse_words(cells.decoded(values, need, place), need, self.decimal)
            for need, values in columns.items()
        }

    def _delimited(self, block: Block) -> Block:
        """With one delimiter in place of each run of spaces, if those separate the columns."""
        dialect = self._header.dialect
        if dialect.delimiter != WHITESPACE:
            return block
        text = with_delimiters(block.text.tobytes(), dialect)
        return block._replace(text=memoryview(_HASHED_LINE.sub(self._unless_comment, text) if b"#" in text else text))

    def _unless_comment(self, line: re.Match[bytes]) -> bytes:
        """Among spaced columns, a line that starts with # is a comment, unless it may be meant as a row."""
        found = line[0].decode(errors="replace").split(WHITESPACE)
        numbers = (cell for cell, is_number in zip(found, self._is_number, strict=False) if is_number)
        has_words = any(cell not in self._missing and not _may_be_number(cell) for cell in numbers)
        is_no_row = len(found) != len(self._names) or has_words
        is_prose = found[0] == "#" or not any(map(_may_be_number, found))
        # A quote may belong to a cell of several lines.
        return b"" if is_no_row and is_prose and self._header.dialect.quote not in "".join(found) else line[0]

    def _swallowing_line(self, text: bytes | memoryview, first_line: int, is_number: list[bool]) -> int | None:
        dialect = self._header.dialect
        if dialect.delimiter == WHITESPACE:
            # The rows inside a quoted cell have not been split yet.
            text = with_delimiters(bytes(text), dialect._replace(quote=NO_MARK))
        found = kernel.find_swallowed_rows(np.frombuffer(text, np.uint8), dialect, is_number)
        return None if found is None else first_line + lines_before(text, found)

    def _swallowing_problem(self, line: int) -> str:
        return (
            f"{self._origin}, line {line:,}: a quoted cell holds what look like whole rows, which would not be "
            f"counted; {STRAY_QUOTES}, and if the cell is meant, use --quote '\"'"
        )

    def _place(self, records: Callable[[], CsvRecords]) -> Place:
        return lambda row: f"{self._origin}, line {records().lines[row]:,}"

    def _fitting_records(self, block: Block) -> CsvRecords:
        """Raises InputError if one has too few or too many cells."""
        records = self._split(block)
        is_misfit = records.widths != len(self._names)
        if is_misfit.any():
            row = int(is_misfit.argmax())
            number = int(records.lines[row])
            line = block.text.tobytes().splitlines()[number - block.first_line]
            swallows_rows = self._swallowing_line(block.text, block.first_line, self._is_number) == number
            problem = self._width_problem(line, int(records.widths[row]), swallows_rows)
            raise InputError(f"{self._origin}, line {number:,}: {problem}")
        return records

    def _split(self, block: Block) -> CsvRecords:
        text, starts, widths = kernel.normalize_records(np.frombuffer(block.text, np.uint8), self._header.dialect)
        return CsvRecords(text, np.frombuffer(starts, np.int64) + block.first_line, np.frombuffer(widths, np.int64))

    def _width_problem(self, text: bytes, width: int, swallows_rows: bool) -> str:
        line = text.decode(errors="replace")
        if swallows_rows:
            advice = f"a quoted cell there holds what look like whole rows; {STRAY_QUOTES}"
        else:
            advice = self._header.dialect.advice(line) or "the file may be cut off, or a cell may need quotes"
        if self._header.dialect.delimiter == WHITESPACE:
            line = line.replace(WHITESPACE, " ")
            advice += "; with --delimiter whitespace, no cell or heading may be left blank"
        expected = f"expected {len(self._names):,} cells, as in {self._sets_the_width}"
        return f"{expected}, but found {width:,} in {quoted(line)}; {advice}"

    def _read_typed(self, text: bytes | memoryview) -> dict[Need, Array] | None:
        """None if some cell needs the slow pass, or if one column is needed both as numbers and as words."""
        types = {need: pa.float64() if need.kind is ReadAs.NUMBER else _WORDS for need in self._columns}
        by_name = {name: types[need] for need, name in self._columns.items()}
        if any(by_name[name] != types[need] for need, name in self._columns.items()):
            return None
        try:
            arrays = self._read(text, by_name)
        except pa.ArrowInvalid:
            return None
        return {
            need: cells.parse_words(array, need, self.decimal) if array.type == _WORDS else array
            for need, array in arrays.items()
        }

    def _read_cells(self, records: CsvRecords) -> dict[Need, Array]:
        return self._read(records.text or b"\n", dict.fromkeys(self._columns.values(), pa.binary()))

    def _read(self, text: bytes | memoryview, types: dict[str, pa.DataType]) -> dict[Need, Array]:
        delimiter, quote, _ = self._header.dialect
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            pyarrow.csv.ReadOptions(column_names=self._names, use_threads=False, block_size=len(text) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char=False if quote == NO_MARK else quote, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=self._missing, decimal_point=self.decimal
            ),
        )
        return {need: table[name].combine_chunks() for need, name in self._columns.items()}


def _may_be_number(cell: str) -> bool:
    return cells.is_number(cell) or cell.lower() in ("true", "false")


def _length(columns: dict[Need, Array]) -> int:
    return len(next(iter(columns.values())))


def _has_gaps(array: pa.Array) -> bool:
    if pa.types.is_dictionary(array.type):
        return not column(pc.binary_length(array.dictionary), "words").all()
    return bool(array.null_count)
