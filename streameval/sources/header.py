"""Finds a delimited file's header: the first line that holds the names the user gave."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from streameval.inputs.errors import InputError, quoted
from streameval.sources import headerless
from streameval.sources.dialect import WHITESPACE, Dialect, flag
from streameval.sources.first_lines import CsvRecord, FirstLines
from streameval.sources.names import absent, loose, matches, unknown_column
from streameval.sources.options import Allow, ReadOptions
from streameval.sources.slabs import SLAB_BYTES
from streameval.sources.table_checks import MAX_TITLE_LINES

MAX_COLUMNS = 100_000
_DELIMITERS = ",;\t|"
_NO_HEADER = "use --no-header, which names the columns 1, 2, ..."
# The line that aligned tables draw under their header.
_RULE = re.compile(rb"(?=.*(--|==))[-=\s]+")


class Header(NamedTuple):
    names: list[str]
    dialect: Dialect
    # The header's first line, and the line after its last, counted from 0.
    start: int
    lines: int
    # The bytes up to the header's end.
    size: int


class _Merit(NamedTuple):
    """How much a line is like the header, with the weightiest sign first."""

    names_found: int
    fits_rows: bool
    width: int


def find_header(start: bytes, is_whole: bool, wanted: Sequence[str], options: ReadOptions, origin: str) -> Header:
    return header_in(FirstLines(start, is_whole), wanted, options, origin)


def header_in(lines: FirstLines, wanted: Sequence[str], options: ReadOptions, origin: str) -> Header:
    """Also finds the dialect. A file without a header gets one of no lines."""
    delimiters = [options.delimiter] if options.delimiter else dict.fromkeys(lines.declared_delimiter + _DELIMITERS)
    dialects = [options.dialect(mark) for mark in delimiters if mark not in (options.quote, options.escape)]
    if options.header:
        record, dialect = _named_header(lines, dialects, wanted, origin)
        if Allow.NUMERIC_HEADER not in options.allow:
            _refuse_row_as_header(lines, record, dialect, wanted, origin)
    else:
        record, dialect = _numbered_header(lines, dialects, wanted, options.decimal, origin)
    if len(record.cells) > MAX_COLUMNS:
        raise InputError(f"{origin}: it has {len(record.cells):,} columns, and the limit is {MAX_COLUMNS:,}")
    return Header(record.cells, dialect, record.start, record.end, lines.offsets[record.end])


def _named_header(
    lines: FirstLines, dialects: list[Dialect], wanted: Sequence[str], origin: str
) -> tuple[CsvRecord, Dialect]:
    best = _likeliest(lines, dialects, wanted)
    if best is None:
        raise InputError(
            f"{origin}: no header was found in the first {MAX_TITLE_LINES:,} lines or {SLAB_BYTES >> 20} MB"
        )
    record, dialect = best
    if unknown := absent(wanted, record.cells):
        raise unknown_column(unknown[0], record.cells, origin, _hint(lines, record, dialect, dialects, wanted))
    return best


def _numbered_header(
    lines: FirstLines, dialects: list[Dialect], wanted: Sequence[str], decimal: str | None, origin: str
) -> tuple[CsvRecord, Dialect]:
    row, dialect = headerless.first_row(lines, dialects, wanted, decimal, origin)
    names = headerless.column_names(len(row.cells))
    if unknown := absent(wanted, names):
        widths = {len(record.cells) for record in lines.sample(row.start, dialect._replace(delimiter=WHITESPACE), 3)}
        if len(widths) == 1 and matches(unknown[0], headerless.column_names(*widths)):
            hint = " If runs of spaces part the columns, use --delimiter whitespace."
        else:
            line = quoted(lines.lines[row.start].decode(errors="replace").strip())
            hint = f" With --no-header, the first row is {line}, and its cells are counted from 1."
        raise unknown_column(unknown[0], names, origin, hint)
    return CsvRecord(names, row.start, row.start), dialect


def _likeliest(lines: FirstLines, dialects: list[Dialect], wanted: Sequence[str]) -> tuple[CsvRecord, Dialect] | None:
    """The first line that holds every name. Short of that, the one most like a header serves the error message."""
    keys = set(map(loose, wanted))
    best, best_merit = None, _Merit(0, False, 0)
    for at in range(min(len(lines.lines), MAX_TITLE_LINES + 1)):
        for dialect in dialects:
            record, fits = lines.record(at, dialect), True
            if dialect.delimiter == WHITESPACE and keys.intersection(loose(cell).lstrip("#") for cell in record.cells):
                record, fits = _above_spaced_rows(lines, record, dialect, keys)
            merit = _Merit(len(keys.intersection(map(loose, record.cells))), fits, len(record.cells))
            if any(record.cells) and merit > best_merit:
                best, best_merit = (record, dialect), merit
        # Spaces part the words of a title too, so there a line must also be as wide as the row below it.
        if best_merit.names_found == len(keys) and best_merit.fits_rows:
            break
    return best


def _above_spaced_rows(
    lines: FirstLines, header: CsvRecord, dialect: Dialect, keys: set[str]
) -> tuple[CsvRecord, bool]:
    """The header as NumPy, R and aligned tables mean it, and whether it is as wide as the row below."""
    names, start, end = header
    if end < len(lines.lines) and _RULE.fullmatch(lines.lines[end]):
        end += 1
    row = next(lines.records(end, dialect), header)
    is_quoted = all(lines.lines[at].lstrip().startswith(dialect.quote.encode()) for at in (start, row.start))
    if names[0] == "#" and len(names) == len(row.cells) + 1:
        names = names[1:]
    elif loose(names[0]) not in keys:
        names = [names[0].removeprefix("#"), *names[1:]]
    # R gives the rows' names no heading. Without quotes, the extra cell could as well be half of a date and time.
    if is_quoted and len(row.cells) == len(names) + 1:
        names = ["", *names]
    return CsvRecord(names, start, end), len(names) == len(row.cells)


def _refuse_row_as_header(
    lines: FirstLines, header: CsvRecord, dialect: Dialect, wanted: Sequence[str], origin: str
) -> None:
    if not headerless.may_be_a_row(header.cells, wanted):
        return
    first = next(lines.records(0, dialect))
    if first.start < header.start and len(first.cells) == len(header.cells) and headerless.is_data(first.cells):
        raise unknown_column(wanted[0], first.cells, origin, f" The first line is all data; {_NO_HEADER}")
    headerless.refuse_row_as_header(header.cells, wanted, f"{origin}, line {header.start + 1:,}")


def _hint(lines: FirstLines, best: CsvRecord, dialect: Dialect, tried: list[Dialect], wanted: Sequence[str]) -> str:
    unknown, spaced = absent(wanted, best.cells), dialect._replace(delimiter=WHITESPACE)
    if option := _option_that_finds(lines, best, dialect, wanted):
        return f" To read the header as it is written, use {option}."
    if any(headerless.starts_with_data(lines, each) for each in tried):
        return f" The first line looks like data; {_NO_HEADER}"
    if len(best.cells) == 1 and headerless.starts_with_data(lines, spaced):
        return f" The first line looks like data; with --delimiter whitespace, {_NO_HEADER}"
    if all(name.isdecimal() for name in wanted):
        return f" If the first line is data, {_NO_HEADER}"
    if "\N{REPLACEMENT CHARACTER}" in "".join(best.cells) and not unknown[0].isascii():
        return " The header is not UTF-8; name its --encoding, such as cp1252."
    if len(unknown) == len(wanted) and len(lines.lines) > MAX_TITLE_LINES:
        return f" At most {MAX_TITLE_LINES:,} lines may come before the header."
    return ""


def _option_that_finds(lines: FirstLines, header: CsvRecord, dialect: Dialect, wanted: Sequence[str]) -> str | None:
    """Another delimiter or quote, with which a header would hold every wanted name."""
    text = b"".join(lines.lines[header.start : header.end]).decode("ascii", "ignore")
    marks = dict.fromkeys(re.findall(r"[^\w\r\n\0\"'\x7f]", text))
    # A tab serves better than whitespace where it will do, since cells may then hold spaces.
    others = {flag("--delimiter", mark): dialect._replace(delimiter=mark) for mark in marks if mark != " "}
    others |= {flag("--quote", mark): dialect._replace(quote=mark) for mark in "\"'"}
    for option, other in others.items():
        if other.delimiter != other.quote and not absent(wanted, lines.record(header.start, other).cells):
            return option
    # A row can hold a number by chance.
    if all(name.isdecimal() for name in wanted):
        return None
    spaced = _likeliest(lines, [dialect._replace(delimiter=WHITESPACE)], wanted)
    return flag("--delimiter", WHITESPACE) if spaced and not absent(wanted, spaced[0].cells) else None
