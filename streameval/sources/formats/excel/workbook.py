"""Opens a workbook, and searches each stored sheet for what fastexcel does not tell.

It does not say which cells are formulas. It also allocates the whole rectangle round a sheet's cells, and aborts the
process if that fails.
"""

import html
import io
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.inputs.arrays import Integers, Mask
from streameval.inputs.errors import InputError, quoted
from streameval.sources.cells import matching

# A sheet's rectangle may have this many cells, or this many for each cell that is filled. One takes 32 bytes.
_MAX_CELLS, _MAX_CELLS_PER_FILLED = 10_000_000, 20

_XLSX_FILLED = rb'<c r="%s"[^>]*(?<!/)>\s*<[^/]'
_XLSX_FORMULA = re.compile(
    rb'<c r="([A-Z]+)([0-9]+)"([^>]*)>\s*'
    # An array formula fills a range, of which this is the last column.
    rb'<f(?=[^>]* ref="\w+:([A-Z]+))?[^>]*(?:/>|>[^<]*</f>)\s*'
    # The result's tag, and enough of it to tell 0 and nothing from the rest.
    rb"(?:<(v|is)[^>]*>([^<\s]{0,2}))?"
)
# Asks the spreadsheet to calculate on opening. The second is how XlsxWriter sets manual calculation.
_XLSX_UNCALCULATED = rb'fullCalcOnLoad="(1|true)"|calcId="124519"[^>]*calcOnSave="0"'
_XLSX_DURATION_FORMAT = rb'(?i)(?<=numFmtId=")4[567](?=")|(?<=formatCode=")[^"]*\[(h+|m+|s+)\][^"]*'

_ODS_ROW_OR_CELL = rb"<table:(?:covered-)?table-(?:row|cell)(?![\w-])[^<]*(?:</table:table-cell>)?"
_ODS_DURATION = rb'office:time-value="(-?)P(?:([0-9]+)D)?T?(?:([0-9]+)H)?(?:([0-9]+)M)?(?:([0-9]+\.?[0-9]*)S)?"'

_XLS_SIGNATURE, _XLS_SHEET_START = b"\xd0\xcf\x11\xe0", b"\x09\x08\x10\x00\x00\x06\x10\x00"
# A FORMULA record, with its row and column, whose result is empty text. xlwt gives every formula that result.
_XLS_EMPTY_FORMULA = rb"(?s)\x06\x00..(...\x00)..\x03\x00{5}\xff\xff"
# Spreadsheet programs save this stream, and xlwt does not.
_XLS_SUMMARY = "SummaryInformation".encode("utf-16-le")


class FormulaCells(NamedTuple):
    """An element for each formula of a sheet."""

    rows: Integers
    first_columns: Integers
    last_columns: Integers
    has_no_result: Mask
    # Its result is 0, in a file that no spreadsheet has calculated.
    may_be_placeholder: Mask

    def uncalculated_cell(self, at: int, first_row: int) -> str | None:
        """The address of a formula in this column, from `first_row` on, that was never calculated."""
        is_used = (self.rows >= first_row) & (self.first_columns <= at) & (at <= self.last_columns)
        # A script that supplies results does so for the whole column, and some of them may truly be 0.
        is_uncalculated = is_used if self.may_be_placeholder[is_used].all() else is_used & self.has_no_result
        return f"{_letters(at)}{self.rows[is_uncalculated.argmax()] + 1}" if is_uncalculated.any() else None


class Workbook:
    def __init__(self, fastexcel: Any, content: bytes, name: str) -> None:
        self.name = name
        self._archive: ZipFile | None = None
        self._formulas: dict[str, FormulaCells] = {}
        if content.startswith(_XLS_SIGNATURE):
            # This format has only 65,536 rows and 256 columns, which bounds the rectangle.
            self.reader = fastexcel.read_excel(content)
            scripted = [] if _XLS_SUMMARY in content else content.split(_XLS_SHEET_START)[1:]
            self._formulas = dict(zip(self.reader.sheet_names, map(_xls_formulas, scripted), strict=False))
        elif "content.xml" in (archive := ZipFile(io.BytesIO(content))).namelist():
            # Every sheet of an .ods file is loaded when it is opened.
            for xml in re.split(rb"<table:table\s", archive.read("content.xml"))[1:]:
                found = re.match(rb'[^>]*table:name="([^"]*)', xml)
                sheet = html.unescape(found[1].decode()) if found else ""
                self._formulas[sheet] = _ods_formulas(xml, self.origin(sheet))
            self.reader = fastexcel.read_excel(_rewritten(content, "content.xml", _ODS_DURATION, _ods_days))
        else:
            self._archive = archive
            self.reader = fastexcel.read_excel(_rewritten(content, "xl/styles.xml", _XLSX_DURATION_FORMAT, b"0"))
        self.sheet_names: list[str] = self.reader.sheet_names

    def origin(self, sheet: str) -> str:
        return f"{self.name}, sheet {quoted(sheet)}"

    def formulas(self, sheet: str) -> FormulaCells | None:
        """Call this before `reader` loads the sheet. Raises InputError if it is too sparse to load."""
        return _xlsx_formulas(self._archive, sheet, self.origin(sheet)) if self._archive else self._formulas.get(sheet)


def _xlsx_formulas(archive: ZipFile, sheet: str, origin: str) -> FormulaCells:
    """Refuses a sheet that is too sparse to load. Its declared dimension is often wrong, and counts formatted cells."""
    book = _member(archive, "workbook.xml")
    links = ElementTree.fromstring(_member(archive, "_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    entries = {entry.get("name"): entry for entry in ElementTree.fromstring(book).iterfind("{*}sheets/{*}sheet")}
    link_id = next((value for key, value in entries[sheet].items() if key.endswith("}id")), None)
    xml = _with_addresses(_member(archive, targets[link_id].lstrip("/")))

    filled = re.findall(_XLSX_FILLED % rb"([A-Z]+)[0-9]+", xml)
    if last := re.match(rb"(?s).*" + _XLSX_FILLED % rb"[A-Z]+([0-9]+)", xml):
        _require_compact(int(last[1]) - 1, max(map(_column_at, set(filled))), len(filled), origin)

    found = np.array(_XLSX_FORMULA.findall(xml), "S").reshape(-1, 6)
    firsts, rows, attributes, lasts, tags, results = found.T
    letters, codes = np.unique(np.concatenate([firsts, np.where(lasts == b"", firsts, lasts)]), return_inverse=True)
    first_columns, last_columns = np.array([*map(_column_at, letters)], np.int64)[codes].reshape(2, -1)
    # A formula of the type "str" can have empty text for its result.
    has_no_result = (tags == b"") | ((tags == b"v") & (results == b"") & (np.char.find(attributes, b"str") < 0))
    may_be_placeholder = (results == b"0") & bool(re.search(_XLSX_UNCALCULATED, book))
    return FormulaCells(rows.astype(np.int64) - 1, first_columns, last_columns, has_no_result, may_be_placeholder)


def _member(archive: ZipFile, ending: str) -> bytes:
    """Writers differ in the case of names, and in their slashes."""
    for name in archive.namelist():
        if PurePosixPath(name.lower().replace("\\", "/")).match(ending.lower()):
            return archive.read(name)
    raise KeyError(f"it has no {ending}")


def _with_addresses(xml: bytes) -> bytes:
    """The sheet as Excel writes it: without a namespace prefix, and with each cell's address first in its tag."""
    if prefix := re.search(rb"<(\w+:)worksheet", xml[:1000]):
        xml = xml.replace(b"<" + prefix[1], b"<").replace(b"</" + prefix[1], b"</")
    row = at = 0

    def addressed(tag: re.Match[bytes]) -> bytes:
        nonlocal row, at
        given = re.search(rb"\sr=.([A-Z]*)([0-9]+)", tag[0])
        if tag[1] == b"row":
            row, at = int(given[2]) if given else row + 1, -1
            return tag[0]
        row, at = (int(given[2]), _column_at(given[1])) if given else (row, at + 1)
        return f'<c r="{_letters(at)}{row}"'.encode() + tag[0].removeprefix(b"<c")

    return re.sub(rb"<(row|c)\b[^>]*", addressed, xml) if re.search(rb'<c\b(?! r=")', xml) else xml


def _ods_formulas(xml: bytes, origin: str) -> FormulaCells:
    """Refuses a sheet that is too sparse to load. A row or cell has no address, and stands for a run of equal ones."""
    tags = pa.array(re.findall(_ODS_ROW_OR_CELL, xml), pa.large_binary())

    def has(pattern: str) -> Mask:
        return matching(tags, pattern)

    counts = pc.struct_field(pc.extract_regex(tags, '-repeated="(?P<count>[0-9]+)"'), "count")
    runs = np.asarray(counts.cast(pa.int64()).fill_null(1))
    is_row, is_formula, has_value = has("^<table:table-row"), has("table:formula="), has(r"office:(\w+-)?value=")
    rows, cells_so_far = np.cumsum(runs * is_row) - 1, np.cumsum(runs * ~is_row)
    lasts = cells_so_far - np.maximum.accumulate(cells_so_far * is_row) - 1
    is_filled = is_formula | has_value | has('office:value-type="string"')
    if is_filled.any():
        _require_compact(int(rows[is_filled].max()), int(lasts[is_filled].max()), int(is_filled.sum()), origin)
    # A result of empty text has no value either, but it leaves a paragraph in the cell.
    bare = is_formula & ~has_value & has("/>|</table:table-cell>")
    return FormulaCells(rows[bare], (lasts - runs + 1)[bare], lasts[bare], bare[bare], ~bare[bare])


def _xls_formulas(records: bytes) -> FormulaCells:
    cells = np.frombuffer(b"".join(re.findall(_XLS_EMPTY_FORMULA, records)), "<u2").astype(np.int64)
    rows, columns = cells.reshape(-1, 2).T
    return FormulaCells(rows, columns, columns, np.full(len(rows), True), np.full(len(rows), False))


def _require_compact(last_row: int, last_column: int, filled: int, origin: str) -> None:
    if (last_row + 1) * (last_column + 1) > max(_MAX_CELLS, _MAX_CELLS_PER_FILLED * filled):
        letters = _letters(last_column)
        raise InputError(
            f"{origin}: its cells span A1:{letters}{last_row + 1}, which is nearly all empty and too large to load; "
            f"look for a stray cell in column {letters} or row {last_row + 1:,}, and delete it, "
            "or in an .xlsx file choose another sheet with --sheet"
        )


def _rewritten(
    content: bytes, member: str, pattern: bytes, replacement: bytes | Callable[[re.Match[bytes]], bytes]
) -> bytes:
    """Lets a duration be stored as a plain number, since fastexcel rounds one in .xlsx and drops one in .ods."""
    archive, sink = ZipFile(io.BytesIO(content)), io.BytesIO()
    if member not in archive.namelist() or not re.search(pattern, xml := archive.read(member)):
        return content
    with ZipFile(sink, "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, re.sub(pattern, replacement, xml) if name == member else archive.read(name))
    return sink.getvalue()


def _ods_days(duration: re.Match[bytes]) -> bytes:
    days, hours, minutes, seconds = (float(part or 0) for part in duration.groups()[1:])
    return b'office:value="%s%r"' % (duration[1], (((days * 24 + hours) * 60 + minutes) * 60 + seconds) / 86_400)


def _letters(at: int) -> str:
    return _letters(at // 26 - 1) + chr(ord("A") + at % 26) if at >= 0 else ""


def _column_at(letters: bytes) -> int:
    return (_column_at(letters[:-1]) + 1) * 26 + letters[-1] - ord("A") if letters else -1
