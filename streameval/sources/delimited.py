"""CSV and its kin. Arrow parses a clean slab straight to numbers; any other is tidied and parsed as text."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streameval import kernel
from streameval.core.arrays import Array, Integers, column
from streameval.core.errors import InputError, quoted
from streameval.sources import cells
from streameval.sources.chunks import Chunk, Kind, Need, Piece, Place, cell_error
from streameval.sources.header import Header, find_header
from streameval.sources.names import position, present
from streameval.sources.options import ReadOptions
from streameval.sources.slabs import Slab, TextFile

_WORDS = pa.dictionary(pa.int32(), pa.string())


def delimited_pieces(
    file: TextFile, needs: Sequence[Need], optional: Sequence[Need], options: ReadOptions
) -> Iterator[Piece]:
    header = find_header(file.pending, file.ended, [need.name for need in needs], options.delimiter, file.name)
    file.skip(header.size, header.lines)
    parser = _Parser(file.name, header, [*needs, *present(optional, header.names)], options.decimal)
    for number, slab in enumerate(file.slabs(header.delimiter)):
        if number == 0 and options.decimal is None and header.delimiter != ",":
            parser.choose_decimal(slab)
        yield parser.parse(slab)


class _Tidy(NamedTuple):
    text: bytes
    lines: Integers


class _Parser:
    def __init__(self, origin: str, header: Header, needs: Sequence[Need], decimal: str | None) -> None:
        self._origin, self._header = origin, header
        self._names = [str(at) for at in range(len(header.names))]
        self._columns = {need: str(position(need.name, header.names, origin)) for need in needs}
        self._decimal, self._declared = decimal or ".", decimal is not None
        # The types to try, fastest first. One that fails for a slab is not tried for the next ones.
        bits = any(need.kind is Kind.LABEL and not need.words for need in needs)
        labels = (pa.bool_(), _WORDS) if bits else (_WORDS,)
        self._label_types = labels if len(set(self._columns.values())) == len(needs) else ()

    def choose_decimal(self, slab: Slab) -> None:
        """From the first slab alone, so that every thread reads the file alike. A later surprise is an error."""
        if not re.search(rb",[0-9]", slab.text):
            return
        tidy = self._tidy(slab)
        place, table = self._place(lambda: tidy), self._read_bytes(tidy)
        doubtful = None
        for need, name in self._columns.items():
            if need.kind is not Kind.TEXT:
                text = cells.decoded(table[name].combine_chunks(), need, place)
                comma = column(pc.match_substring_regex(text, cells.COMMA_NUMBER), need.name)
                if (comma & ~column(pc.match_substring_regex(text, cells.grouped(",", ".")), need.name)).any():
                    self._decimal = ","
                    return
                if comma.any() and need.kind is Kind.NUMBER and doubtful is None:
                    row = int(comma.argmax())
                    doubtful = cell_error(place(row), need.name, cells.ambiguous(text[row].as_py()))
        if doubtful:
            raise doubtful

    def parse(self, slab: Slab) -> Piece:
        tidy = cache(partial(self._tidy, slab))
        place = self._place(tidy)
        columns = None if slab.padded_quote else self._read_typed(slab.text)
        # A row of bare separators is no row, where one that lacks only the named columns is skipped.
        if columns is None or (all(map(_has_gaps, columns.values())) and len(tidy().lines) != _length(columns)):
            columns = self._read_typed(tidy().text) or self._read_text(tidy(), place)
        yield Chunk(columns, _length(columns), place, slab.size)

    def _place(self, tidy: Callable[[], _Tidy]) -> Place:
        return lambda row: f"{self._origin}, line {tidy().lines[row]:,}"

    def _tidy(self, slab: Slab) -> _Tidy:
        header = self._header
        text, starts, counts = kernel.tidy_records(np.frombuffer(slab.text, np.uint8), header.delimiter)
        lines, widths = np.frombuffer(starts, np.int64) + slab.first_line, np.frombuffer(counts, np.int64)
        for row in np.flatnonzero(widths != len(header.names))[:1]:
            line = slab.text.tobytes().splitlines()[lines[row] - slab.first_line].decode(errors="replace")
            raise InputError(
                f"{self._origin}, line {lines[row]:,}: expected {len(header.names):,} cells, as in the header, but "
                f"found {widths[row]:,} in {quoted(line)}; the file may be cut off, a cell may need quotes, or the "
                f"--delimiter may not be {header.delimiter!r}"
            )
        return _Tidy(text, lines)

    def _read_typed(self, text: bytes | memoryview) -> dict[Need, Array] | None:
        label_types = self._label_types
        for tried, labels in enumerate(label_types):
            types = {Kind.NUMBER: pa.float64(), Kind.LABEL: labels, Kind.TEXT: _WORDS}
            try:
                table = self._read(text, {name: types[need.kind] for need, name in self._columns.items()})
            except pa.ArrowInvalid:
                continue
            self._label_types = label_types[tried:]
            arrays = {need: table[name].combine_chunks() for need, name in self._columns.items()}
            return {
                need: cells.parse_words(array, need, self._decimal) if array.type == _WORDS else array
                for need, array in arrays.items()
            }
        return None

    def _read_text(self, tidy: _Tidy, place: Place) -> dict[Need, Array]:
        table = self._read_bytes(tidy)
        return {
            need: cells.parse_numbers(table[name].combine_chunks(), need, place, self._decimal, self._declared)
            if need.kind is Kind.NUMBER
            else cells.parse_words(cells.decoded(table[name].combine_chunks(), need, place), need, self._decimal)
            for need, name in self._columns.items()
        }

    def _read_bytes(self, tidy: _Tidy) -> pa.Table:
        return self._read(tidy.text or b"\n", dict.fromkeys(self._columns.values(), pa.binary()))

    def _read(self, text: bytes | memoryview, types: dict[str, pa.DataType]) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            pyarrow.csv.ReadOptions(column_names=self._names, use_threads=False, block_size=len(text) + 1),
            pyarrow.csv.ParseOptions(delimiter=self._header.delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=cells.MISSING,
                true_values=["1"],
                false_values=["0"],
                decimal_point=self._decimal,
            ),
        )


def _length(columns: dict[Need, Array]) -> int:
    return len(next(iter(columns.values())))


def _has_gaps(array: pa.Array) -> bool:
    if pa.types.is_dictionary(array.type):
        return not column(pc.binary_length(array.dictionary), "words").all()
    return bool(array.null_count)
