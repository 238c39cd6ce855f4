"""CSV and its kin: finds the header, checks for titles and repeated headers, and makes a piece of each block."""

import codecs
import re
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise

from streameval.inputs.errors import InputError
from streameval.sources import cells
from streameval.sources.chunks import Need, Piece, ReadAs, rows_of
from streameval.sources.formats import header_checks
from streameval.sources.formats.blocks import Block, TextFile
from streameval.sources.formats.csv.first_lines import CsvRecord, FirstLines
from streameval.sources.formats.csv.header import CsvHeader, find_header
from streameval.sources.formats.csv.parser import RowParser
from streameval.sources.options import Allow
from streameval.sources.scan import Scan


def pieces(scan: Scan, text: TextFile) -> Iterator[Piece]:
    origin, options = scan.file.name, scan.options
    lines = FirstLines(text.pending, text.ended)
    header = find_header(lines, scan.names, options, origin)
    parser = RowParser(origin, header, scan.needs_among(header.names), options)
    repeats = None
    if options.header:
        parser.check_header(lines)
        if header.start and Allow.TITLES not in options.allow:
            _check_titles(lines, header, parser.positions, origin)
        repeats = _RepeatedHeaders(scan, lines, header, parser.positions)
    text.skip(header.size, header.lines)

    def piece(block: Block, header_lines: list[int]) -> Piece:
        chunk = parser.parse(block)
        if problem := parser.swallowed_rows(block, chunk.rows):
            raise InputError(problem)
        # Each of the tables that were joined is a chunk, since each may end in its total.
        starts = parser.records(block).lines.searchsorted(header_lines).tolist() if header_lines else []
        yield from (rows_of(chunk, start, end) for start, end in pairwise([0, *starts, chunk.rows]))

    knows_decimal = options.decimal is not None or header.dialect.delimiter == ","
    for stored in text.blocks(header.dialect):
        block, header_lines = repeats.blanked(stored) if repeats else (stored, [])
        # A point is in doubt only beside semicolons. With any other delimiter, a later comma is an error.
        knows_decimal = knows_decimal or parser.choose_decimal(block) or header.dialect.delimiter != ";"
        yield piece(block, header_lines)


def _check_titles(lines: FirstLines, header: CsvHeader, positions: Mapping[Need, int], origin: str) -> None:
    titles = (lines.record(at, header.dialect) for at in range(header.start))
    above = {f"{origin}, line {title.start + 1:,}": title.cells for title in titles}
    below = (row.cells for row in lines.sample(header.lines, header.dialect))
    header_checks.refuse_rows_above_header(above, header.names, below, positions)


class _RepeatedHeaders:
    """Finds the lines that repeat the header, as joining files with ``cat`` leaves them."""

    def __init__(self, scan: Scan, lines: FirstLines, header: CsvHeader, positions: Mapping[Need, int]) -> None:
        self._origin = scan.file.name
        self._line = b"".join(lines.lines[header.start : header.lines]).rstrip(b"\r\n")
        first = next(lines.records(header.lines, header.dialect), CsvRecord([], 0, 0)).cells[: len(header.names)]
        numeric = {at for need, at in positions.items() if need.kind is ReadAs.NUMBER}
        numeric |= {at for at, cell in enumerate(first) if cells.is_number(cell)}
        # Only a word in a column of numbers shows for certain that such a line is no row.
        self._is_certain = not all(cells.is_number(header.names[at]) for at in numeric)
        self._is_ambiguous = header_checks.is_data(header.names) and Allow.NUMERIC_HEADER not in scan.options.allow

    def blanked(self, block: Block) -> tuple[Block, list[int]]:
        """The block with blank lines in their place, and the numbers of those lines."""
        if not (self._is_certain or self._is_ambiguous) or not re.search(re.escape(self._line), block.text):
            return block, []
        line = rb"(?<![^\r\n])(?:%b)?%b(?![^\r\n])" % (codecs.BOM_UTF8, re.escape(self._line))
        *tables, last = re.split(line, block.text)
        blank = re.sub(rb"[^\r\n]+", b" ", self._line)
        height = len(blank.splitlines()) - 1
        ends = accumulate(len(table.splitlines()) + height for table in tables)
        numbers = [block.first_line + end - height for end in ends]
        if tables and not self._is_certain:
            raise InputError(
                f"{self._origin}, line {numbers[0]:,}: this line may be a row, or the header again; pass files "
                f"themselves and do not join them, or if it is a row, use {Allow.NUMERIC_HEADER.flag}"
            )
        return block._replace(text=memoryview(blank.join([*tables, last]))), numbers
