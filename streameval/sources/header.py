"""Finds a delimited file's header: the first line that holds the names the user gave."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streameval.core.errors import InputError
from streameval.sources.names import loose, unknown_column
from streameval.sources.slabs import SLAB_BYTES, split_lines

MAX_TITLE_LINES = 1000
MAX_COLUMNS = 100_000
_MAX_HEADER_LINES = 20
_DELIMITERS = ",;\t|"


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    # The bytes and lines up to the header's end.
    size: int
    lines: int


def find_header(start: bytes, is_whole: bool, wanted: Sequence[str], delimiter: str | None, origin: str) -> Header:
    """`start` is the file's first slab, or all of it if `is_whole`."""
    lines = list(itertools.islice(split_lines(start), MAX_TITLE_LINES + 1))
    if not is_whole and sum(map(len, lines)) == len(start):
        lines.pop()
    declared = re.fullmatch(rb'"?sep=([\t -!#-~])"?\s*', lines[0], re.IGNORECASE) if lines else None
    delimiters = delimiter or (declared[1].decode() if declared else "") + _DELIMITERS

    keys = set(map(loose, wanted))
    best, best_merit = None, (0, 0)
    for readings in _readings(lines, delimiters):
        for header in readings:
            # Short of a match, the line that looks most like a header serves the error message.
            merit = len(keys.intersection(map(loose, header.names))), len(header.names)
            if merit > best_merit:
                best, best_merit = header, merit
        if best and best_merit[0] == len(keys):
            if len(best.names) > MAX_COLUMNS:
                raise InputError(f"{origin}: it has {len(best.names):,} columns, and the limit is {MAX_COLUMNS:,}")
            return best
    raise _not_found(best, wanted, start, origin)


def _readings(lines: list[bytes], delimiters: str) -> Iterator[list[Header]]:
    """For each line, the record that starts there under each delimiter."""
    ends = list(itertools.accumulate(map(len, lines)))
    for at in range(len(lines)):
        readings = []
        for delimiter in delimiters:
            text = (line.decode(errors="replace") for line in lines[at : at + _MAX_HEADER_LINES])
            reader = csv.reader(text, delimiter=delimiter, skipinitialspace=delimiter != " ")
            try:
                names = [name.strip() for name in next(reader)]
            except csv.Error:  # A cell too long to be a name.
                continue
            if any(names):
                readings.append(Header(names, delimiter, ends[at + reader.line_num - 1], at + reader.line_num))
        yield readings


def _not_found(best: Header | None, wanted: Sequence[str], start: bytes, origin: str) -> InputError:
    if b"\0" in start[:1000]:
        return InputError(f"{origin}: this is not UTF-8 text; name its --encoding (such as utf-16) or its --format")
    if best is None:
        return InputError(
            f"{origin}: no header was found in the first {MAX_TITLE_LINES:,} lines or {SLAB_BYTES >> 20} MB"
        )
    name = next(name for name in wanted if loose(name) not in map(loose, best.names))
    if "\N{REPLACEMENT CHARACTER}" in "".join(best.names):
        return unknown_column(name, best.names, origin, " The header is not UTF-8; name its --encoding.")
    hint = " If that is several columns, name the --delimiter." if len(best.names) == 1 else ""
    if start.lstrip().startswith(b'{"'):
        hint = " If this is JSON Lines, use --format jsonl."
    if not any(loose(name) in map(loose, best.names) for name in wanted) and start.count(b"\n") > MAX_TITLE_LINES:
        hint += f" At most {MAX_TITLE_LINES:,} lines may come before the header."
    return unknown_column(name, best.names, origin, hint)
