"""The first lines of a delimited file, split into cells in any dialect."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from streameval.sources.dialect import NO_MARK, WHITESPACE, Dialect, with_delimiters
from streameval.sources.formats.blocks import split_lines
from streameval.sources.formats.header_checks import MAX_TITLE_LINES, SAMPLE_ROWS

_MAX_RECORD_LINES = 20


class CsvRecord(NamedTuple):
    cells: list[str]
    # Its first line and the line after its last, counted from 0.
    start: int
    end: int


class FirstLines:
    def __init__(self, start: bytes, is_whole: bool, most: int = MAX_TITLE_LINES + SAMPLE_ROWS) -> None:
        """`start` is the file's first block, or all of it if `is_whole`."""
        self.lines = list(itertools.islice(split_lines(start), most))
        if not is_whole and sum(map(len, self.lines)) == len(start):
            self.lines.pop()
        # The bytes above each line.
        self.offsets = list(itertools.accumulate(map(len, self.lines), initial=0))
        found = re.fullmatch(rb'"?sep=([\t -!#-~])"?\s*', self.lines[0], re.IGNORECASE) if self.lines else None
        # Excel reads the delimiter from a first line such as "sep=;".
        self.declared_delimiter = found[1].decode() if found else ""

    def record(self, at: int, dialect: Dialect) -> CsvRecord:
        """The one that starts on this line."""
        lines = self.lines[at : at + _MAX_RECORD_LINES]
        if dialect.delimiter == WHITESPACE:
            lines = list(split_lines(with_delimiters(b"".join(lines), dialect)))
        reader = csv.reader(
            (dialect.with_doubled_quotes(line.decode(errors="replace")) for line in lines),
            delimiter=dialect.delimiter,
            quotechar=None if dialect.quote == NO_MARK else dialect.quote,
            quoting=csv.QUOTE_NONE if dialect.quote == NO_MARK else csv.QUOTE_MINIMAL,
            skipinitialspace=dialect.delimiter != " ",
        )
        try:
            return CsvRecord([cell.strip() for cell in next(reader)], at, at + reader.line_num)
        except csv.Error:  # A cell too long to be a name.
            return CsvRecord([], at, at + 1)

    def sample(self, at: int, dialect: Dialect, count: int = SAMPLE_ROWS) -> list[CsvRecord]:
        """The first few `records`."""
        return list(itertools.islice(self.records(at, dialect), count))

    def records(self, at: int, dialect: Dialect) -> Iterator[CsvRecord]:
        """From this line on, without the blank ones."""
        while at < len(self.lines):
            record = self.record(at, dialect)
            if any(record.cells):
                yield record
            at = record.end
