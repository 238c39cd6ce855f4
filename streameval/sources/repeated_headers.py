"""Finds the lines of delimited text that repeat its header, as joining files with ``cat`` leaves them."""

import codecs
import re
from collections.abc import Mapping
from itertools import accumulate

from streameval.inputs.errors import InputError
from streameval.sources import cells, headerless
from streameval.sources.chunks import Cell, Need
from streameval.sources.first_lines import CsvRecord, FirstLines
from streameval.sources.header import Header
from streameval.sources.options import Allow, ReadOptions
from streameval.sources.slabs import Slab


class RepeatedHeaders:
    def __init__(
        self, lines: FirstLines, header: Header, positions: Mapping[Need, int], options: ReadOptions, origin: str
    ) -> None:
        self._origin = origin
        self._line = b"".join(lines.lines[header.start : header.lines]).rstrip(b"\r\n")
        first = next(lines.records(header.lines, header.dialect), CsvRecord([], 0, 0)).cells[: len(header.names)]
        numeric = {at for need, at in positions.items() if need.kind is Cell.NUMBER}
        numeric |= {at for at, cell in enumerate(first) if cells.is_number(cell)}
        # Only a word in a column of numbers shows for certain that such a line is no row.
        self._is_certain = not all(cells.is_number(header.names[at]) for at in numeric)
        self._is_ambiguous = headerless.is_data(header.names) and Allow.NUMERIC_HEADER not in options.allow

    def blanked(self, slab: Slab) -> tuple[Slab, list[int]]:
        """The slab with blank lines in their place, and the numbers of those lines."""
        if not (self._is_certain or self._is_ambiguous) or not re.search(re.escape(self._line), slab.text):
            return slab, []
        line = rb"(?<![^\r\n])(?:%b)?%b(?![^\r\n])" % (codecs.BOM_UTF8, re.escape(self._line))
        *tables, last = re.split(line, slab.text)
        blank = re.sub(rb"[^\r\n]+", b" ", self._line)
        height = len(blank.splitlines()) - 1
        ends = accumulate(len(table.splitlines()) + height for table in tables)
        numbers = [slab.first_line + end - height for end in ends]
        if tables and not self._is_certain:
            raise InputError(
                f"{self._origin}, line {numbers[0]:,}: this line may be a row, or the header again; pass files "
                f"themselves and do not join them, or if it is a row, use {Allow.NUMERIC_HEADER.flag}"
            )
        return slab._replace(text=memoryview(blank.join([*tables, last]))), numbers
