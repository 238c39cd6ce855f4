"""Turns cells of text into numbers and labels."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.core.arrays import Array, column
from streameval.core.errors import quoted
from streameval.sources.chunks import Kind, Need, Place, cell_error

MISSING = ("", "NA", "NaN", "null", "n/a", "#N/A")

_MISSING = "(?i)^(" + "|".join(MISSING) + ")$"
_NUMBER = r"(?i)^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)$"
COMMA_NUMBER = r"^[+-]?[0-9]*,[0-9]+([eE][+-]?[0-9]+)?$"


def grouped(separator: str, decimal: str) -> str:
    """The pattern of a number whose thousands are separated."""
    return rf"^[+-]?[1-9][0-9]{{0,2}}([{separator}][0-9]{{3}})+([{decimal}][0-9]*)?$"


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def one_cell(text: bytes | memoryview) -> pa.Array:
    """Without a copy, and without ``pa.array``, which would import pandas."""
    offsets = pa.py_buffer(np.array([0, len(text)], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(text)])


def typed(values: Any, need: Need, place: Place) -> Array:
    """A column of a source that has types of its own. Numbers may still come as text."""
    if need.kind is Kind.NUMBER and isinstance(values, pa.Array) and is_text(values.type):
        return parse_numbers(values, need, place)
    return values


def decoded(cells: pa.Array, need: Need, place: Place) -> pa.Array:
    """Bytes as text without the spaces round it."""
    try:
        return pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    except pa.ArrowInvalid:
        for row, cell in enumerate(cells.cast(pa.large_binary()).to_pylist()):
            if cell and cell.decode(errors="ignore").encode() != cell:
                problem = f"{quoted(cell)} is not UTF-8; name the encoding with --encoding, such as cp1252"
                raise cell_error(place(row), need.name, problem) from None
        raise


def parse_numbers(
    cells: pa.Array, need: Need, place: Place, decimal: str | None = None, declared: bool = False
) -> pa.Array:
    """`decimal` is None where no option sets it. Only once it is `declared` may the other mark separate thousands."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary.cast(pa.large_string()).take(cells.indices)
    original = text = decoded(cells, need, place)
    if decimal and declared:
        other = "," if decimal == "." else "."
        is_grouped = pc.match_substring_regex(text, grouped(other, decimal))
        text = pc.if_else(is_grouped, pc.replace_substring(text, other, ""), text)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    text = pc.if_else(pc.match_substring_regex(text, _MISSING), pa.nulls(len(text), text.type), text)
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        row = int(np.ma.filled(column(pc.match_substring_regex(text, _NUMBER), need.name), True).argmin())
        raise cell_error(place(row), need.name, _not_a_number(original[row].as_py(), decimal)) from None


def _not_a_number(cell: str, decimal: str | None) -> str:
    if decimal == "." and re.fullmatch(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}", cell):
        return ambiguous(cell)
    if decimal and re.fullmatch(r"[+-]?[.,]*[0-9][0-9.,]*([eE][+-]?[0-9]+)?", cell):
        return f"{quoted(cell)} is not a number with the decimal mark {decimal!r}; set the mark with --decimal"
    return f"{quoted(cell)} is not a number; a missing value is an empty cell or one of {', '.join(MISSING[1:])}"


def ambiguous(cell: str) -> str:
    return f"{quoted(cell)} is ambiguous; use --decimal , if the comma is the decimal mark, or --decimal . if it is not"


def parse_words(cells: pa.Array, need: Need, decimal: str = ".") -> pa.Array:
    """Labels or keys, as a dictionary array in which a missing value is empty text."""
    encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    words = pc.utf8_trim_whitespace(encoded.dictionary)
    if need.kind is Kind.LABEL:
        spellings = [word for word in MISSING if word.lower() not in {named.lower() for named in need.words}]
        words = pc.replace_substring_regex(words, f"(?i)^({'|'.join(spellings)})$", "")
        if decimal == ",":
            words = pc.replace_substring_regex(words, r"^([+-]?[0-9]+),([0-9]+([eE][+-]?[0-9]+)?)$", r"\1.\2")
    return pa.DictionaryArray.from_arrays(encoded.indices, words, safe=False)
