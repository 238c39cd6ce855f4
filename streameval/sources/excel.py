"""Workbooks. Finds the sheet and the header, and reads the cells below by the rules of delimited text."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from streameval.core.arrays import Integers, to_arrow
from streameval.core.errors import InputError, listed, quoted, warn
from streameval.core.extras import require
from streameval.sources import cells
from streameval.sources.chunks import Cell, Chunk, Need, Piece, Place
from streameval.sources.files import File
from streameval.sources.header import MAX_TITLE_LINES
from streameval.sources.headerless import column_names, is_data
from streameval.sources.names import found_apart, loose, matches, position, present, unknown_column
from streameval.sources.options import ReadOptions
from streameval.sources.sheets import Sheet, SheetColumn

# Excel keeps 15 digits of a number.
_LONG_NUMBER = 1e15


class _Table(NamedTuple):
    sheet: Sheet
    names: list[str]
    first_row: int
    # The wanted names that are not among `names`.
    missing: list[str]

    def merit(self, wanted: list[str]) -> tuple[int, bool, int]:
        """Short of a match, the row that looks most like a header serves the error message."""
        return -len(self.missing), wanted[0] not in self.missing, sum(map(bool, self.names))


def excel_pieces(
    file: File, needs: Sequence[Need], optional: Sequence[Need], chunk_rows: int, options: ReadOptions
) -> Iterator[Piece]:
    fastexcel = require("fastexcel", "excel")
    try:
        table = _find_table(fastexcel.read_excel(file.content()), [need.name for need in needs], options, file.name)
        origin = _origin(file.name, table.sheet)
        needs = [*needs, *present(optional, table.names)]
        positions = found_apart(needs, lambda name: position(name, table.names, origin), origin)
        found = table.sheet.columns(list(positions.values()))
    except BaseException as error:
        # Some damage makes fastexcel panic, and that exception has no class that could be imported.
        if isinstance(error, fastexcel.FastExcelError) or type(error).__name__ == "PanicException":
            raise _unreadable(file.name, str(error).partition("\n")[0]) from error
        raise
    columns = {need: found[at] for need, at in positions.items()}
    rows = table.sheet.filled_rows(table.first_row)
    for start in range(0, len(rows), chunk_rows):
        yield _piece(columns, rows[start : start + chunk_rows], origin, (file.size or 0) / len(rows), options)


def _unreadable(file_name: str, reason: str) -> InputError:
    if newer_error := re.search(r"Unsupported cell error value ('.*')", reason):
        return InputError(
            f"{file_name}: a cell holds {newer_error[1]}, which stops its whole sheet from being read; "
            "correct the cell, or choose another sheet with --sheet"
        )
    return InputError(f"{file_name}: the workbook is cut off, damaged or has a password ({reason})")


def _origin(file_name: str, sheet: Sheet) -> str:
    return f"{file_name}, sheet {quoted(sheet.name)}"


def _find_table(workbook: Any, wanted: list[str], options: ReadOptions, file_name: str) -> _Table:
    names = _sheets_to_search(workbook.sheet_names, options.sheet, file_name)
    best: _Table | None = None
    suitable = []
    for name in names:
        for table in _best_table(Sheet(workbook, name), wanted, options.header):
            if not table.missing:
                suitable.append(name)
            if best is None or table.merit(wanted) > best.merit(wanted):
                best = table
    if len(suitable) > 1:
        raise InputError(f"{file_name}: the sheets {listed(suitable)} all have these columns; choose one with --sheet")
    if best is None:
        raise InputError(f"{file_name}: there is nothing in the first {MAX_TITLE_LINES:,} rows of {listed(names)}")
    if best.missing:
        hint = f" None of the sheets {listed(names)} has all of {listed(wanted)}." if len(names) > 1 else ""
        if options.header and all(name.isdecimal() for name in wanted):
            hint += " If the sheet has no header, use --no-header; its columns are then 1, 2 and so on."
        raise unknown_column(best.missing[0], [*filter(None, best.names)], _origin(file_name, best.sheet), hint)
    if options.header and _may_be_a_row(best.names, wanted):
        place = f"{_origin(file_name, best.sheet)}, row {best.first_row:,}"
        warn(f"{place}: this row is taken for the header; if it is data, use --no-header")
    return best


def _may_be_a_row(names: list[str], wanted: list[str]) -> bool:
    """Whether the names could be data that holds the numbers of the wanted columns by chance."""
    return all(name.isdecimal() for name in wanted) and is_data(names)


def _sheets_to_search(names: list[str], chosen: str | None, file_name: str) -> list[str]:
    if chosen is None:
        return names
    if not (found := matches(str(chosen), names)):
        raise InputError(f"{file_name}: there is no sheet {quoted(chosen)}. The sheets are {listed(names)}.")
    return [names[at] for at in found]


def _best_table(sheet: Sheet, wanted: list[str], has_header: bool) -> list[_Table]:
    """The table under the first row that holds the wanted names, or else the nearest miss, if there is one."""
    if has_header:
        headers = {at + 1: names for at, names in enumerate(sheet.first_rows(MAX_TITLE_LINES + 1))}
    else:
        headers = {0: column_names(sheet.width)}
    tables = []
    for first_row, names in headers.items():
        known = set(map(loose, names))
        table = _Table(sheet, names, first_row, [name for name in wanted if loose(name) not in known])
        if not table.missing:
            return [table]
        if any(names):
            tables.append(table)
        # No header comes below the first row of data.
        if _may_be_a_row(names, wanted):
            break
    return [max(tables, key=lambda table: table.merit(wanted))] if tables else []


def _piece(
    columns: dict[Need, SheetColumn], rows: Integers, origin: str, row_size: float, options: ReadOptions
) -> Piece:
    def place(row: int) -> str:
        return f"{origin}, row {rows[row] + 1:,}"

    parsed = {}
    for need, (words, numbers) in columns.items():
        part = SheetColumn(words.take(to_arrow(rows)), numbers.take(to_arrow(rows)))
        if need.kind is Cell.NUMBER:
            parsed[need] = _numbers(part, need, place, options.decimal)
        else:
            parsed[need] = _words(part, need, origin, options.decimal)
    yield Chunk(parsed, len(rows), place, len(rows) * row_size)


def _numbers(column: SheetColumn, need: Need, place: Place, decimal: str | None) -> pa.Array:
    """A number's shortest text gives the same number back, so every cell goes through the one parser."""
    numbers = pc.replace_substring(column.numbers.cast(pa.string()), ".", decimal or ".")
    words = pc.replace_substring_regex(pc.replace_substring_regex(column.words, "^true$", "1"), "^false$", "0")
    return cells.parse_numbers(pc.coalesce(numbers, words), need, place, decimal or ".", decimal is not None)


def _words(column: SheetColumn, need: Need, origin: str, decimal: str | None) -> pa.Array:
    numbers = column.numbers
    size = pc.abs(numbers)
    if pc.any(pc.greater_equal(size, _LONG_NUMBER)).as_py():
        warn(
            f"{origin}, column {quoted(need.name)}: spreadsheets keep only 15 digits of a number, and some here have "
            "more; store long ids as text"
        )
    # Arrow would give a float of eleven digits an exponent.
    is_whole = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(size, 2.0**63))
    wholes = pc.if_else(is_whole, numbers, None).cast(pa.int64(), safe=False)
    text = pc.coalesce(wholes.cast(pa.string()), numbers.cast(pa.string()), column.words)
    return cells.parse_words(text, need, decimal or ".")
