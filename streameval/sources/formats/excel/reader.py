"""Workbooks. Finds the sheet and the header, and reads the cells below by the rules of delimited text."""

import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.inputs.arrays import Integers, to_arrow
from streameval.inputs.errors import InputError, listed, quoted
from streameval.inputs.extras import require
from streameval.sources import cells
from streameval.sources.chunks import Chunk, Need, Piece, Place, ReadAs
from streameval.sources.formats.excel.sheet import Sheet, SheetColumn
from streameval.sources.formats.excel.workbook import Workbook
from streameval.sources.formats.header_checks import (
    MAX_TITLE_LINES,
    SAMPLE_ROWS,
    column_names,
    may_be_a_row,
    refuse_row_as_header,
    refuse_rows_above_header,
)
from streameval.sources.names import absent, matches, positions, unknown_column
from streameval.sources.options import Allow, ReadOptions
from streameval.sources.scan import Scan

# Excel keeps 15 digits of a number.
_LONG_NUMBER = 1e15
# What reading a damaged archive raises. RuntimeError stands for a password or an unknown compression.
_DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, ParseError)


class _SheetTable(NamedTuple):
    """The cells of a sheet below one row, which may be the header."""

    sheet: Sheet
    names: list[str]
    first_row: int
    # The wanted names that are not among `names`.
    absent: list[str]

    def merit(self, wanted: list[str]) -> tuple[int, bool, int]:
        """Short of a match, the row that looks most like a header serves the error message."""
        return -len(self.absent), wanted[0] not in self.absent, sum(map(bool, self.names))


def pieces(scan: Scan) -> Iterator[Piece]:
    file, options = scan.file, scan.options
    fastexcel = require("fastexcel", "excel")
    try:
        table = _find_table(Workbook(fastexcel, file.content(), file.name), scan.names, options)
        column_at = positions(scan.needs_among(table.names), table.names, table.sheet.origin)
        found = table.sheet.columns(list(column_at.values()))
    except BaseException as error:
        # Some damage makes fastexcel panic, and that exception has no class that could be imported.
        if isinstance(error, (fastexcel.FastExcelError, *_DAMAGE)) or type(error).__name__ == "PanicException":
            raise _unreadable(file.name, str(error).partition("\n")[0]) from error
        raise
    columns = {need: found[at] for need, at in column_at.items()}
    rows = table.sheet.filled_rows(table.first_row)
    if Allow.TITLES not in options.allow:
        _check_titles(table, column_at)
    for need, at in column_at.items():
        _require_calculated(table, at, need)
        if need.kind is not ReadAs.NUMBER and not need.is_time:
            _require_every_digit(table, columns[need].numbers, need)
    for start in range(0, len(rows), scan.chunk_rows):
        part = rows[start : start + scan.chunk_rows]
        yield _piece(columns, part, table.sheet.origin, scan.row_size(len(rows)), options.decimal)


def _unreadable(file_name: str, reason: str) -> InputError:
    if newer_error := re.search(r"Unsupported cell error value ('.*')", reason):
        return InputError(
            f"{file_name}: a cell holds {newer_error[1]}, which stops its whole sheet from being read; "
            "correct the cell, or choose another sheet with --sheet"
        )
    return InputError(
        f"{file_name}: it is cut off, damaged, has a password or is not an .xlsx, .xls or .ods workbook ({reason}); "
        "if it is delimited text, use --format csv; if it is HTML or another kind of workbook, save it as .xlsx"
    )


def _require_calculated(table: _SheetTable, at: int, need: Need) -> None:
    formulas = table.sheet.formulas
    if formulas is not None and (cell := formulas.uncalculated_cell(at, table.first_row)):
        raise InputError(
            f"{table.sheet.origin}, column {quoted(need.name)}: the formula in {cell} was never calculated; open the "
            "workbook in a spreadsheet, recalculate it (Ctrl+Shift+F9 in LibreOffice) and save it, or write values"
        )


def _require_every_digit(table: _SheetTable, numbers: pa.Array, need: Need) -> None:
    """A spreadsheet turns every digit after the 15th into 0. A script keeps them, as far as a float is exact."""
    sizes = np.abs(numbers[table.first_row :].fill_null(0).to_numpy())
    is_long = sizes >= _LONG_NUMBER
    is_rounded = sizes >= 2**53 if (sizes[is_long] % 10).any() else is_long
    if is_rounded.any():
        raise InputError(
            f"{table.sheet.origin}, row {table.first_row + is_rounded.argmax() + 1:,}, column {quoted(need.name)}: "
            "a spreadsheet keeps only 15 digits of a number, so this one may have lost some; "
            "write the column again from its source, as text"
        )


def _find_table(workbook: Workbook, wanted: list[str], options: ReadOptions) -> _SheetTable:
    file_name = workbook.name
    names = _sheets_to_search(workbook.sheet_names, options.sheet, file_name)
    best: _SheetTable | None = None
    suitable = []
    # A sheet can be large, so only the best so far stays in memory.
    for name in names:
        table = _best_table(Sheet(workbook, name), wanted, options.header)
        if table is None:
            continue
        if not table.absent:
            suitable.append(name)
        if best is None or table.merit(wanted) > best.merit(wanted):
            best = table
    if len(suitable) > 1:
        raise InputError(f"{file_name}: the sheets {listed(suitable)} all have these columns; choose one with --sheet")
    if best is None:
        raise InputError(f"{file_name}: there is nothing in the first {MAX_TITLE_LINES:,} rows of {listed(names)}")
    if best.absent:
        hint = f" None of the sheets {listed(names)} has all of {listed(wanted)}." if len(names) > 1 else ""
        if options.header and all(name.isdecimal() for name in wanted):
            hint += " If the sheet has no header, use --no-header; its columns are then 1, 2 and so on."
        raise unknown_column(best.absent[0], [*filter(None, best.names)], best.sheet.origin, hint)
    if options.header and Allow.NUMERIC_HEADER not in options.allow:
        refuse_row_as_header(best.names, wanted, f"{best.sheet.origin}, row {best.first_row:,}")
    return best


def _check_titles(table: _SheetTable, columns: dict[Need, int]) -> None:
    rows = table.sheet.first_rows(table.first_row + SAMPLE_ROWS)
    above = {f"{table.sheet.origin}, row {at + 1:,}": rows[at] for at in range(table.first_row - 1)}
    refuse_rows_above_header(above, table.names, rows[table.first_row :], columns)


def _sheets_to_search(names: list[str], chosen: str | None, file_name: str) -> list[str]:
    if chosen is None:
        return names
    if not (found := matches(str(chosen), names)):
        raise InputError(f"{file_name}: there is no sheet {quoted(chosen)}. The sheets are {listed(names)}.")
    return [names[at] for at in found]


def _best_table(sheet: Sheet, wanted: list[str], has_header: bool) -> _SheetTable | None:
    """The table under the first row that holds the wanted names, or else the nearest miss, if there is one."""
    if has_header:
        headers = {at + 1: names for at, names in enumerate(sheet.first_rows(MAX_TITLE_LINES + 1))}
    else:
        headers = {0: column_names(sheet.width)}
    tables = []
    for first_row, names in headers.items():
        table = _SheetTable(sheet, names, first_row, absent(wanted, names))
        if not table.absent:
            return table
        if any(names):
            tables.append(table)
        # No header comes below the first row of data.
        if may_be_a_row(names, wanted):
            break
    return max(tables, key=lambda table: table.merit(wanted), default=None)


def _piece(
    columns: dict[Need, SheetColumn], rows: Integers, origin: str, row_size: float, decimal: str | None
) -> Piece:
    def place(row: int) -> str:
        return f"{origin}, row {rows[row] + 1:,}"

    parsed = {}
    for need, (words, numbers) in columns.items():
        part = SheetColumn(words.take(to_arrow(rows)), numbers.take(to_arrow(rows)))
        if need.kind is ReadAs.NUMBER:
            parsed[need] = _numbers(part, need, place, decimal)
        else:
            parsed[need] = _words(part, need, decimal)
    yield Chunk(parsed, len(rows), place, len(rows) * row_size)


def _numbers(column: SheetColumn, need: Need, place: Place, decimal: str | None) -> pa.Array:
    """A number's shortest text gives the same number back, so every cell goes through the one parser."""
    numbers = pc.replace_substring(column.numbers.cast(pa.string()), ".", decimal or ".")
    words = pc.replace_substring_regex(pc.replace_substring_regex(column.words, "^true$", "1"), "^false$", "0")
    return cells.parse_numbers(pc.coalesce(numbers, words), need, place, decimal or ".", decimal is not None)


def _words(column: SheetColumn, need: Need, decimal: str | None) -> pa.Array:
    numbers = pc.if_else(pc.equal(column.words, ""), column.numbers, None)
    # Arrow would give a float of eleven digits an exponent.
    is_whole = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), 2.0**63))
    wholes = pc.if_else(is_whole, numbers, None).cast(pa.int64(), safe=False)
    text = pc.coalesce(wholes.cast(pa.string()), numbers.cast(pa.string()), column.words)
    return cells.parse_words(text, need, decimal or ".")
