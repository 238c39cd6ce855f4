"""Finds the header and the dialect of delimited text.

The header is the first line that holds the names the user gave, and its delimiter is the one that shows them. Without a
header, the columns are named 1, 2 and so on, and the delimiter is the one that splits the first rows evenly.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from streameval.inputs.errors import InputError, quoted
from streameval.sources import cells
from streameval.sources.dialect import WHITESPACE, Dialect, flag
from streameval.sources.formats import header_checks
from streameval.sources.formats.blocks import BLOCK_BYTES
from streameval.sources.formats.csv.first_lines import CsvRecord, FirstLines
from streameval.sources.formats.header_checks import MAX_TITLE_LINES, SAMPLE_ROWS
from streameval.sources.names import absent, loose, matches, unknown_column
from streameval.sources.options import Allow, ReadOptions

MAX_COLUMNS = 100_000
_DELIMITERS = ",;\t|"
_NO_HEADER = "use --no-header, which names the columns 1, 2, ..."
# The line that aligned tables draw under their header.
_RULE = re.compile(rb"(?=.*(--|==))[-=\s]+")


class CsvHeader(NamedTuple):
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


def find_header(lines: FirstLines, wanted: Sequence[str], options: ReadOptions, origin: str) -> CsvHeader:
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
    return CsvHeader(record.cells, dialect, record.start, record.end, lines.offsets[record.end])


def _named_header(
    lines: FirstLines, dialects: list[Dialect], wanted: Sequence[str], origin: str
) -> tuple[CsvRecord, Dialect]:
    best = _likeliest(lines, dialects, wanted)
    if best is None:
        raise InputError(
            f"{origin}: no header was found in the first {MAX_TITLE_LINES:,} lines or {BLOCK_BYTES >> 20} MB"
        )
    record, dialect = best
    if unknown := absent(wanted, record.cells):
        raise unknown_column(unknown[0], record.cells, origin, _hint(lines, record, dialect, dialects, wanted))
    return best


def _numbered_header(
    lines: FirstLines, dialects: list[Dialect], wanted: Sequence[str], decimal: str | None, origin: str
) -> tuple[CsvRecord, Dialect]:
    row, dialect = _first_row(lines, dialects, wanted, decimal, origin)
    names = header_checks.column_names(len(row.cells))
    if unknown := absent(wanted, names):
        widths = {len(record.cells) for record in lines.sample(row.start, dialect._replace(delimiter=WHITESPACE), 3)}
        if len(widths) == 1 and matches(unknown[0], header_checks.column_names(*widths)):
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
    if not header_checks.may_be_a_row(header.cells, wanted):
        return
    first = next(lines.records(0, dialect))
    if first.start < header.start and len(first.cells) == len(header.cells) and header_checks.is_data(first.cells):
        raise unknown_column(wanted[0], first.cells, origin, f" The first line is all data; {_NO_HEADER}")
    header_checks.refuse_row_as_header(header.cells, wanted, f"{origin}, line {header.start + 1:,}")


def _hint(lines: FirstLines, best: CsvRecord, dialect: Dialect, tried: list[Dialect], wanted: Sequence[str]) -> str:
    unknown, spaced = absent(wanted, best.cells), dialect._replace(delimiter=WHITESPACE)
    if option := _option_that_finds(lines, best, dialect, wanted):
        return f" To read the header as it is written, use {option}."
    if any(_starts_with_data(lines, each) for each in tried):
        return f" The first line looks like data; {_NO_HEADER}"
    if len(best.cells) == 1 and _starts_with_data(lines, spaced):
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


def _starts_with_data(lines: FirstLines, dialect: Dialect) -> bool:
    """Whether the first row is all numbers, or has numbers in just the columns where the second has."""
    rows = [record.cells for record in lines.sample(0, dialect, 2)]
    numbers = [list(map(cells.is_number, row)) for row in rows]
    return bool(rows) and (header_checks.is_data(rows[0]) or (any(numbers[0]) and numbers[1:] == numbers[:1]))


def _first_row(
    lines: FirstLines, dialects: Sequence[Dialect], wanted: Sequence[str], decimal: str | None, origin: str
) -> tuple[CsvRecord, Dialect]:
    """The first row, in the one dialect that splits the first rows into columns."""
    top = 1 if lines.declared_delimiter else 0
    if lines.declared_delimiter:
        dialects = dialects[:1]
    samples = {dialect: _sample(lines, top, dialect) for dialect in dialects}
    # What is a row of bare separators in one dialect is text in the others, so it is left out of them too.
    plain_top = max((sample[0].start for sample in samples.values() if sample), default=top)
    samples = {dialect: [row for row in sample if row.start >= plain_top] for dialect, sample in samples.items()}
    if not all(samples.values()):
        raise InputError(f"{origin}: no row was found at the start of the file")
    if len(samples) > 1:
        _settle_commas(samples, wanted, decimal, origin)

    splitting = [dialect for dialect, rows in samples.items() if len(rows[0].cells) > 1]
    even = [dialect for dialect in splitting if len({len(row.cells) for row in samples[dialect]}) == 1]
    dialect, *others = even or splitting or list(samples)[:1]
    if others:
        flags = " or ".join(flag("--delimiter", each.delimiter) for each in (dialect, *others))
        raise InputError(f"{origin}: without a header, the delimiter is ambiguous; use {flags}")
    plain = samples[dialect][0]
    return next(row for row in lines.records(top, dialect) if not _is_comment(row, plain)), dialect


def _sample(lines: FirstLines, top: int, dialect: Dialect) -> list[CsvRecord]:
    """A line that starts with # may be a comment, which says nothing of the delimiter."""
    plain = (row for row in lines.records(top, dialect) if not row.cells[0].startswith("#"))
    return list(itertools.islice(plain, SAMPLE_ROWS)) or list(lines.records(top, dialect))


def _is_comment(line: CsvRecord, row: CsvRecord) -> bool:
    """A line above the first plain row may itself be a row that starts with a hashtag or with #N/A."""
    if line.start == row.start:
        return False
    if len(line.cells) != len(row.cells) or line.cells[0].startswith("# "):
        return True
    pairs = zip(line.cells, row.cells, strict=True)
    return any(
        cells.is_number(below) and not (cells.is_number(cell) or cells.is_missing(cell)) for cell, below in pairs
    )


def _settle_commas(
    samples: dict[Dialect, list[CsvRecord]], wanted: Sequence[str], decimal: str | None, origin: str
) -> None:
    """Takes the comma out of the choice if it is the decimal mark."""
    by_comma = next((dialect for dialect in samples if dialect.delimiter == ","), None)
    if by_comma is None:
        return
    for rows in [rows for dialect, rows in samples.items() if dialect != by_comma]:
        with_commas = [cell for row in rows for cell in row.cells if "," in cell]
        if not with_commas or not all(map(cells.is_number, with_commas)):
            continue
        if len(rows[0].cells) > 1 or decimal == ",":
            del samples[by_comma]
            return
        is_one_column = all(len(row.cells) == 1 for row in rows)
        if is_one_column and decimal is None and set(wanted) == {"1"} and not any("." in cell for cell in with_commas):
            raise InputError(
                f"{origin}: {quoted(with_commas[0])} may be one number or two cells; use --decimal , or --delimiter ,"
            )
