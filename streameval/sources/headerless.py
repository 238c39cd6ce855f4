"""Delimited text whose first line is already a row. Its columns are named 1, 2, and so on."""

import itertools
from collections.abc import Sequence

from streameval.inputs.errors import InputError, quoted
from streameval.sources import cells
from streameval.sources.dialect import Dialect, flag
from streameval.sources.first_lines import CsvRecord, FirstLines
from streameval.sources.options import Allow
from streameval.sources.table_checks import SAMPLE_ROWS


def column_names(count: int) -> list[str]:
    return [str(at + 1) for at in range(count)]


def is_data(row: Sequence[str]) -> bool:
    """Whether it holds a number, and otherwise only missing values."""
    known = [cell for cell in row if cell not in cells.MISSING]
    return bool(known) and all(map(cells.is_number, known))


def may_be_a_row(names: Sequence[str], wanted: Sequence[str]) -> bool:
    """Whether a header could be data that holds the numbers of the wanted columns by chance."""
    return all(name.isdecimal() for name in wanted) and is_data(names)


def refuse_row_as_header(names: Sequence[str], wanted: Sequence[str], place: str) -> None:
    """Raises InputError if the header is all numbers, and the wanted names could as well be positions."""
    numbers = list(filter(None, names))
    # pandas writes 0, 1, 2 above columns that have no names.
    is_from_pandas = numbers == [str(at) for at in range(len(numbers))]
    if is_data(names) and set(wanted) <= set(column_names(len(names))) and not is_from_pandas:
        raise InputError(
            f"{place}: these numbers may be the header or the first row; if they are a row, use --no-header, which "
            f"names the columns 1, 2, ..., and otherwise {Allow.NUMERIC_HEADER.flag}"
        )


def starts_with_data(lines: FirstLines, dialect: Dialect) -> bool:
    """Whether the first row is all numbers, or has numbers in just the columns where the second has."""
    rows = [record.cells for record in lines.sample(0, dialect, 2)]
    numbers = [list(map(cells.is_number, row)) for row in rows]
    return bool(rows) and (is_data(rows[0]) or (any(numbers[0]) and numbers[1:] == numbers[:1]))


def first_row(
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
