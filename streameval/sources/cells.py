"""Converts the cells of a stored column to what is needed of it: numbers, labels or keys."""

import os
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.inputs.arrays import Array, Mask, column, to_arrow
from streameval.inputs.errors import quoted
from streameval.inputs.keys import is_text
from streameval.sources import lists, missing
from streameval.sources.chunks import CellError, Need, Place, ReadAs
from streameval.sources.names import FieldPath, element_index

MISSING = ("", "NA", "NaN", "null", "n/a", "#N/A")
# Where one of these is the decimal mark, the other may separate thousands.
OTHER_MARK = {".": ",", ",": "."}

_MISSING = "(?i)^(" + "|".join(MISSING) + ")$"
_NUMBER = r"(?i)^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)$"


def fraction(decimal: str) -> str:
    """The pattern of a number that has this decimal mark."""
    return rf"^[+-]?[0-9]*[{decimal}][0-9]+([eE][+-]?[0-9]+)?$"


def grouped(decimal: str) -> str:
    """The pattern of a number whose thousands are separated by the other mark."""
    return rf"^[+-]?[1-9][0-9]{{0,2}}([{OTHER_MARK[decimal]}][0-9]{{3}})+([{decimal}][0-9]*)?$"


def is_missing(cell: str) -> bool:
    return bool(re.match(_MISSING, cell))


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return any(re.match(pattern, cell) for pattern in (_NUMBER, fraction(","), grouped(",")))


def matching(texts: pa.Array, pattern: str, if_null: bool = False) -> Mask:
    """Which of the texts hold this regular expression."""
    return np.asarray(np.ma.filled(column(pc.match_substring_regex(texts, pattern), "text"), if_null))


def one_cell(text: bytes | memoryview) -> pa.Array:
    """Without a copy, and without ``pa.array``, which would import pandas."""
    offsets = pa.py_buffer(np.array([0, len(text)], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(text)])


def converted(columns: Mapping[Need, Array], paths: Mapping[Need, FieldPath], place: Place) -> dict[Need, Array]:
    """The columns of a source that has types of its own. `paths` has the field at which each was found."""
    return {
        need: _typed(values, need, place, element_index(need.name, paths[need])) for need, values in columns.items()
    }


def _typed(values: Array, need: Need, place: Place, element: int | None) -> Array:
    """The column, or one `element` of its lists. Numbers that are stored as text are parsed."""
    if isinstance(values, pa.ExtensionArray) and lists.holds_lists(values.storage):
        values = values.storage
    if element is not None:
        values = lists.element(values, element, need, place)
    if isinstance(values, pa.Array) and values.null_count == len(values) and lists.holds_lists(values):
        return pa.nulls(len(values))
    if need.kind is not ReadAs.NUMBER:
        if need.holds_classes and lists.holds_lists(values):
            return lists.map_elements(values, need, place, lambda scores, at: _parsed_if_text(scores, need, at))
        return values
    if lists.holds_lists(values) or (lists.is_matrix(values) and values.shape[1] > 1):
        raise lists.not_one_number(values, need, place)
    if _has_python_text(values):
        values = pa.array(lists.as_texts(values.tolist()), pa.string())
    return _parsed_if_text(values, need, place)


def _parsed_if_text(values: Array, need: Need, place: Place) -> Array:
    return parse_numbers(values, need, place) if isinstance(values, pa.Array) and is_text(values.type) else values


def _has_python_text(values: Array) -> bool:
    if not isinstance(values, np.ndarray) or values.ndim != 1:
        return False
    return values.dtype.kind in "UT" or (values.dtype == object and str in map(type, values))


def decoded(cells: pa.Array, need: Need, place: Place) -> pa.Array:
    """Bytes as text without the spaces round it."""
    try:
        return pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    except pa.ArrowInvalid:
        for row, cell in enumerate(cells.cast(pa.large_binary()).to_pylist()):
            if cell and cell.decode(errors="ignore").encode() != cell:
                problem = f"{quoted(cell)} is not UTF-8; name the encoding with --encoding, such as cp1252"
                raise CellError(place(row), need.name, problem) from None
        raise


def parse_numbers(
    cells: pa.Array, need: Need, place: Place, decimal: str | None = None, declared: bool = False
) -> pa.Array:
    """`decimal` is None where no option sets it. Only once it is `declared` may the other mark separate thousands."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary.cast(pa.large_string()).take(cells.indices)
    original = text = missing.blanked(decoded(cells, need, place), need)
    if need.takes_booleans:
        text = pc.replace_substring_regex(pc.replace_substring_regex(text, "(?i)^true$", "1"), "(?i)^false$", "0")
    if decimal and declared:
        is_grouped = pc.match_substring_regex(text, grouped(decimal))
        text = pc.if_else(is_grouped, pc.replace_substring(text, OTHER_MARK[decimal], ""), text)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    text = pc.if_else(pc.match_substring_regex(text, _MISSING), pa.nulls(len(text), text.type), text)
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        is_number = matching(text, _NUMBER, if_null=True)

    def problem(row: int) -> str:
        cell = original[row].as_py()
        if cell == need.name:
            return f"{quoted(cell)} repeats the header; delete the row"
        return _not_a_number(cell, decimal)

    first = int(is_number.argmin())
    error = CellError(place(first), need.name, problem(first))
    error.problems = lambda: {row: problem(row) for row in np.flatnonzero(~is_number).tolist()}
    raise error


def _not_a_number(cell: str, decimal: str | None) -> str:
    if decimal == "." and re.fullmatch(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}", cell):
        return ambiguous(cell)
    # The mark is suggested only if it would read this cell.
    marks = [mark for mark in ".," if re.fullmatch(fraction(mark), cell) or re.fullmatch(grouped(mark), cell)]
    if decimal and marks:
        remedy = f"set the mark with --decimal {marks[0]}"
        return f"{quoted(cell)} is not a number with the decimal mark {decimal!r}; {remedy}"
    return (
        f"{quoted(cell)} is not a number; a missing value is an empty cell or one of {', '.join(MISSING[1:])}, "
        "or a word that you name with --missing-value"
    )


def ambiguous(cell: str) -> str:
    """Of a number such as 1,234 or 1.234."""
    if "," in cell:
        remedy = "use --decimal , if the comma is the decimal mark, or --decimal . if it is not"
    else:
        remedy = "use --decimal . if the point is the decimal mark, or --decimal , if it is not"
    return f"{quoted(cell)} is ambiguous; {remedy}"


def parse_words(cells: pa.Array, need: Need, decimal: str = ".") -> pa.Array:
    """Labels or keys, as a dictionary array in which a missing value is empty text."""
    encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    words = pc.utf8_trim_whitespace(encoded.dictionary)
    if need.kind is ReadAs.LABEL:
        spellings = [word for word in MISSING if word.lower() not in {named.lower() for named in need.words}]
        pattern = f"(?i)^({'|'.join(spellings)})$"
        written, words = words, pc.replace_substring_regex(words, pattern, "")
        if need.learns_classes:
            # No row refers to these entries. They show `ClassWords` what was taken for a missing value.
            words = pa.concat_arrays([words, written.filter(pc.match_substring_regex(written, pattern))])
        if decimal == ",":
            words = pc.replace_substring_regex(words, r"^([+-]?[0-9]+),([0-9]+([eE][+-]?[0-9]+)?)$", r"\1.\2")
    return pa.DictionaryArray.from_arrays(encoded.indices, words, safe=False)


def constant(text: str, need: Need, rows: int, place: Place) -> pa.Array:
    """A column that has this text in every row."""
    cell = decoded(one_cell(os.fsencode(text)), need, place)
    firsts = to_arrow(np.zeros(rows, np.int8))
    if need.kind is ReadAs.NUMBER:
        return parse_numbers(cell, need, place).take(firsts)
    # No writer names a folder NA for a missing value.
    words = need.words | {text} if text.lower() == "na" else need.words
    return parse_words(pa.DictionaryArray.from_arrays(firsts, cell), need._replace(words=words))
