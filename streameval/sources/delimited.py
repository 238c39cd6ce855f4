"""CSV and its kin. Arrow parses a clean slab straight to numbers; any other is tidied and parsed as text."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streameval import kernel
from streameval.core.arrays import Array, Integers, column
from streameval.core.errors import InputError, quoted, warn
from streameval.sources import cells, plain_rows
from streameval.sources.chunks import Cell, Chunk, Need, OnBad, Piece, Place, cell_error
from streameval.sources.dialect import NO_MARK, STRAY_QUOTES, WHITESPACE
from streameval.sources.header import Header, find_header
from streameval.sources.names import found_apart, position, present
from streameval.sources.options import ReadOptions
from streameval.sources.slabs import Slab, TextFile, lines_before
from streameval.sources.whitespace import parted

_WORDS = pa.dictionary(pa.int32(), pa.string())
_HASHED_LINE = re.compile(rb"^#[^\r\n]*", re.MULTILINE)


def delimited_pieces(
    file: TextFile, needs: Sequence[Need], optional: Sequence[Need], options: ReadOptions
) -> Iterator[Piece]:
    header = find_header(file.pending, file.ended, [need.name for need in needs], options, file.name)
    parser = RowParser(file.name, header, [*needs, *present(optional, header.names)], options)
    parser.check_header(file.pending)
    file.skip(header.size, header.lines)
    for number, slab in enumerate(file.slabs(header.dialect)):
        if number == 0 and options.decimal is None and header.dialect.delimiter != ",":
            parser.choose_decimal(slab)
        yield parser.parse(slab)


class _Tidy(NamedTuple):
    text: bytes
    lines: Integers


class RowParser:
    def __init__(self, origin: str, header: Header, needs: Sequence[Need], options: ReadOptions) -> None:
        self._origin, self._header = origin, header
        self._sets_the_width = "the header" if options.header else "the first row"
        self._names = [str(at) for at in range(len(header.names))]
        self._columns = found_apart(needs, lambda name: str(position(name, header.names, origin)), origin)
        self.decimal = options.decimal or "."
        self._declared = options.decimal is not None
        numbers = {name for need, name in self._columns.items() if need.kind is Cell.NUMBER}
        self._missing = [*cells.MISSING, *{word for need in needs for word in need.missing}]
        self._is_number = [name in numbers for name in self._names]
        # A user who names the quote has vouched for it. Otherwise a file gets at most one warning.
        self._doubts_quotes = options.quote is None
        # The types to try, fastest first. One that fails for a slab is not tried for the next ones.
        bits = any(need.kind is Cell.LABEL and not need.words for need in needs)
        labels = (pa.bool_(), _WORDS) if bits else (_WORDS,)
        self._label_types = labels if len(set(self._columns.values())) == len(needs) else ()
        # The kernel knows nothing of the user's words for a missing value. Once it declines, it is not asked again.
        self._may_be_plain = not any(need.missing for need in needs)

    def check_header(self, start: bytes) -> None:
        """A stray quote in a column's name takes the first rows into the header."""
        header = self._header
        text = start[header.start : header.size]
        if self._doubts_quotes and self._swallowing_line(text, 1, [False] * len(header.names)):
            self._warn_of_swallowed_rows(1 + lines_before(start, header.start))

    def choose_decimal(self, slab: Slab) -> None:
        """From the first slab alone, so that every thread reads the file alike. A later surprise is an error."""
        if not re.search(rb",[0-9]", slab.text):
            return
        tidy = self._tidy(self._parted(slab))
        place, table = self._place(lambda: tidy), self._read_bytes(tidy)
        doubtful = None
        for need, name in self._columns.items():
            if need.kind is not Cell.TEXT:
                text = cells.decoded(table[name].combine_chunks(), need, place)
                comma = column(pc.match_substring_regex(text, cells.COMMA_NUMBER), need.name)
                if (comma & ~column(pc.match_substring_regex(text, cells.grouped(",", ".")), need.name)).any():
                    self.decimal = ","
                    return
                if comma.any() and need.kind is Cell.NUMBER and doubtful is None:
                    row = int(comma.argmax())
                    doubtful = cell_error(place(row), need.name, cells.ambiguous(text[row].as_py()))
        if doubtful:
            raise doubtful

    def parse(self, slab: Slab) -> Piece:
        slab = self._parted(slab)
        tidy = cache(partial(self._tidy, slab))
        place = self._place(tidy)
        columns = None if slab.needs_tidying else self._read_typed(slab.text)
        # A row of bare separators is no row, where one that lacks only the named columns is skipped.
        if columns is None or (all(map(_has_gaps, columns.values())) and len(tidy().lines) != _length(columns)):
            columns = self._read_typed(tidy().text) or self.converted(self._read_cells(tidy()), place)
        # With a row for each line, no cell spans lines, and the search is spared.
        may_have_lost_rows = self._doubts_quotes and _length(columns) < slab.lines
        if may_have_lost_rows and (line := self._swallowing_line(slab.text, slab.first_line, self._is_number)):
            self._warn_of_swallowed_rows(line)
        yield Chunk(columns, _length(columns), place, slab.size)

    def layout(self, slab: Slab) -> tuple[Integers, Integers]:
        """The line on which each row starts, and how many cells it has."""
        tidy, widths = self._measured(self._parted(slab))
        return tidy.lines, widths

    def without_misfits(self, slab: Slab, on_bad: OnBad) -> Slab:
        """With blank lines in place of each row that has too few or too many cells."""
        starts, widths = self.layout(slab)
        lines = slab.text.tobytes().splitlines()
        edges = [*(starts - slab.first_line).tolist(), len(lines)]
        for row in np.flatnonzero(widths != len(self._names)).tolist():
            start, end = edges[row : row + 2]
            on_bad(slab.first_line + start, self._width_problem(lines[start], int(widths[row]), False))
            lines[start:end] = [b""] * (end - start)
        return slab._replace(text=memoryview(b"\n".join([*lines, b""])))

    def unconverted(self, slab: Slab) -> dict[Need, Array]:
        """The cells as bytes. With `converted`, this is `parse` in two steps, between which rows may be dropped."""
        return self._read_cells(self._tidy(self._parted(slab)))

    def converted(self, columns: Mapping[Need, Array], place: Place) -> dict[Need, Array]:
        return {
            need: cells.parse_numbers(values, need, place, self.decimal, self._declared)
            if need.kind is Cell.NUMBER
            else cells.parse_words(cells.decoded(values, need, place), need, self.decimal)
            for need, values in columns.items()
        }

    def _parted(self, slab: Slab) -> Slab:
        dialect = self._header.dialect
        if dialect.delimiter != WHITESPACE:
            return slab
        text = parted(slab.text.tobytes(), dialect)
        return slab._replace(text=memoryview(_HASHED_LINE.sub(self._unless_comment, text) if b"#" in text else text))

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
            # The rows inside a quoted cell have not been parted yet.
            text = parted(bytes(text), dialect._replace(quote=NO_MARK))
        found = kernel.find_swallowed_rows(np.frombuffer(text, np.uint8), dialect, is_number)
        return None if found is None else first_line + lines_before(text, found)

    def _warn_of_swallowed_rows(self, line: int) -> None:
        if self._doubts_quotes:
            self._doubts_quotes = False
            warn(
                f"{self._origin}, line {line:,}: a quoted cell holds what look like whole rows, which are not "
                f"counted; {STRAY_QUOTES}, and if the cell is meant, use --quote '\"'"
            )

    def _place(self, tidy: Callable[[], _Tidy]) -> Place:
        return lambda row: f"{self._origin}, line {tidy().lines[row]:,}"

    def _tidy(self, slab: Slab) -> _Tidy:
        tidy, widths = self._measured(slab)
        for row in np.flatnonzero(widths != len(self._names))[:1]:
            number = int(tidy.lines[row])
            line = slab.text.tobytes().splitlines()[number - slab.first_line]
            swallows_rows = self._swallowing_line(slab.text, slab.first_line, self._is_number) == number
            problem = self._width_problem(line, int(widths[row]), swallows_rows)
            raise InputError(f"{self._origin}, line {number:,}: {problem}")
        return tidy

    def _measured(self, slab: Slab) -> tuple[_Tidy, Integers]:
        """The records, and how many cells each has."""
        text, starts, counts = kernel.tidy_records(np.frombuffer(slab.text, np.uint8), self._header.dialect)
        return _Tidy(text, np.frombuffer(starts, np.int64) + slab.first_line), np.frombuffer(counts, np.int64)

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
        label_types = self._label_types
        for tried, labels in enumerate(label_types):
            types = {Cell.NUMBER: pa.float64(), Cell.LABEL: labels, Cell.TEXT: _WORDS}
            wanted = {name: types[need.kind] for need, name in self._columns.items()}
            if found := self._read_plain(text, wanted):
                return {need: found[name] for need, name in self._columns.items()}
            try:
                table = self._read(text, wanted)
            except pa.ArrowInvalid:
                continue
            self._label_types = label_types[tried:]
            arrays = {need: table[name].combine_chunks() for need, name in self._columns.items()}
            return {
                need: cells.parse_words(array, need, self.decimal) if array.type == _WORDS else array
                for need, array in arrays.items()
            }
        return None

    def _read_plain(self, text: bytes | memoryview, types: dict[str, pa.DataType]) -> dict[str, pa.Array] | None:
        if not self._may_be_plain or self.decimal != "." or not len(text):
            return None
        found = plain_rows.csv_columns(text, self._header.dialect, self._names, types)
        self._may_be_plain = found is not None
        return found

    def _read_cells(self, tidy: _Tidy) -> dict[Need, Array]:
        table = self._read_bytes(tidy)
        return {need: table[name].combine_chunks() for need, name in self._columns.items()}

    def _read_bytes(self, tidy: _Tidy) -> pa.Table:
        return self._read(tidy.text or b"\n", dict.fromkeys(self._columns.values(), pa.binary()))

    def _read(self, text: bytes | memoryview, types: dict[str, pa.DataType]) -> pa.Table:
        delimiter, quote, _ = self._header.dialect
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            pyarrow.csv.ReadOptions(column_names=self._names, use_threads=False, block_size=len(text) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char=False if quote == NO_MARK else quote, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=self._missing,
                true_values=["1"],
                false_values=["0"],
                decimal_point=self.decimal,
            ),
        )


def _may_be_number(cell: str) -> bool:
    return cells.is_number(cell) or cell.lower() in ("true", "false")


def _length(columns: dict[Need, Array]) -> int:
    return len(next(iter(columns.values())))


def _has_gaps(array: pa.Array) -> bool:
    if pa.types.is_dictionary(array.type):
        return not column(pc.binary_length(array.dictionary), "words").all()
    return bool(array.null_count)
