"""A workbook's sheets, as the exact text of their cells.

fastexcel gives a column one type. As text it rounds numbers to nine decimals, and as numbers it drops the words. So a
column is read as several types, and each cell is taken from the type that keeps it whole.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.inputs.arrays import Integers, Mask, column
from streameval.sources.cells import matching
from streameval.sources.formats.excel.workbook import Workbook

_ERROR_WORDS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}
_ERROR_KIND = re.compile(r"Error\((\w+)\)")
_MOMENT = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9:.]+$"
# From fastexcel's text of a date cell to the text that such a value has as a key.
_MOMENT_RESPELLINGS = {
    " ": "T",
    r"(\.[0-9]{3})$": r"\1000",
    # A time of day alone is stored as a time on day zero.
    "^1899-12-31T": "",
    "T00:00:00$": "",
}
# Day zero is in 1899 or 1904, so a moment this early is a time of day or a duration.
_NEAR_DAY_ZERO = "^(1899|190[0-9])-"


class SheetColumn(NamedTuple):
    # What the cells hold other than numbers, with "" for none.
    words: pa.Array
    # The cells that are stored as numbers, with null for the others. A time of day has both a word and a number.
    numbers: pa.Array


class Sheet:
    """Rows and columns count from 0, at cell A1."""

    def __init__(self, workbook: Workbook, name: str) -> None:
        self.name, self.origin = name, workbook.origin(name)
        self.formulas = workbook.formulas(name)
        self._reader = workbook.reader
        loaded = self._load("string", None)
        batch, errors = loaded.to_arrow_with_errors()
        texts = _with_error_words(batch.columns, errors.errors if errors else [])
        positions = [info.absolute_index for info in loaded.selected_columns]
        self._texts = {
            at: pc.utf8_trim_whitespace(text.fill_null("")) for at, text in zip(positions, texts, strict=True)
        }
        self._height = len(batch)
        self.width = max(positions, default=-1) + 1

    def first_rows(self, count: int) -> list[list[str]]:
        blank = [""] * min(count, self._height)
        columns = [self._texts[at][:count].to_pylist() if at in self._texts else blank for at in range(self.width)]
        return [list(row) for row in zip(*columns, strict=True)]

    def filled_rows(self, first: int) -> Integers:
        """The rows from `first` on that hold anything, in any column."""
        is_filled: Mask = np.zeros(self._height, np.bool_)
        for text in self._texts.values():
            is_filled |= column(pc.binary_length(text), self.name) > 0
        return np.flatnonzero(is_filled[first:]) + first

    def columns(self, positions: Sequence[int]) -> dict[int, SheetColumn]:
        empty = SheetColumn(pa.repeat("", self._height), pa.nulls(self._height, pa.float64()))
        found = dict.fromkeys(positions, empty)
        used = [at for at in self._texts if at in positions]
        if not used:
            return found
        floats, flags = self._read("float", used), self._read("boolean", used)
        moments = self._read("datetime", used) if self._holds(_MOMENT, used) else {}
        durations = self._read("duration", used) if moments and self._holds(_NEAR_DAY_ZERO, used) else {}
        for at in used:
            text = self._texts[at]
            # Only numbers and booleans can be read as booleans, whereas text such as "007" can be read as a float.
            is_number = pc.and_(flags[at].is_valid(), pc.invert(pc.is_in(text, pa.array(["true", "false"]))))
            numbers = pc.if_else(is_number, floats[at], None)
            if durations:
                days = pc.divide(durations[at].cast(pa.duration("ms")).cast(pa.int64()), 86_400_000.0)
                numbers = pc.if_else(pc.match_substring_regex(text, _NEAR_DAY_ZERO), days, numbers)
            if moments:
                text = pc.if_else(moments[at].is_valid(), _respelled(text), text)
            found[at] = SheetColumn(pc.if_else(is_number, "", text), numbers)
        return found

    def _holds(self, pattern: str, positions: list[int]) -> bool:
        return any(matching(self._texts[at], pattern).any() for at in positions)

    def _read(self, kind: str, positions: list[int]) -> dict[int, pa.Array]:
        loaded = self._load(kind, lambda info: info.absolute_index in positions)
        return dict(zip(positions, loaded.to_arrow().columns, strict=True))

    def _load(self, kind: str, use_columns: Any) -> Any:
        # Without skip_rows, blank rows at the top would be left out, and row numbers would be off.
        return self._reader.load_sheet(self.name, header_row=None, skip_rows=0, dtypes=kind, use_columns=use_columns)


def _with_error_words(texts: list[pa.Array], errors: Sequence[Any]) -> list[pa.Array]:
    """fastexcel gives null for a cell such as #DIV/0!, and lists it apart."""
    patched: dict[int, list[str | None]] = {}
    for error in errors:
        row, at = error.offset_position
        if at not in patched:
            patched[at] = texts[at].to_pylist()
        kind = found[1] if (found := _ERROR_KIND.search(error.detail)) else "Value"
        patched[at][row] = _ERROR_WORDS.get(kind, f"#{kind.upper()}!")
    return [pa.array(patched[at], pa.string()) if at in patched else text for at, text in enumerate(texts)]


def _respelled(moments: pa.Array) -> pa.Array:
    for pattern, replacement in _MOMENT_RESPELLINGS.items():
        moments = pc.replace_substring_regex(moments, pattern, replacement)
    return moments
