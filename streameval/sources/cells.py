"""Turns cells of text into numbers and labels."""

import os
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.inputs.arrays import Array, column, to_arrow
from streameval.inputs.errors import quoted
from streameval.sources import lists, missing
from streameval.sources.chunks import Cell, Need, Place, cell_error

MISSING = ("", "NA", "NaN", "null", "n/a", "#N/A")

_MISSING = "(?i)^(" + "|".join(MISSING) + ")$"
NUMBER = r"(?i)^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)$"


def fraction(decimal: str) -> str:
    """The pattern of a number that has this decimal mark."""
    return rf"^[+-]?[0-9]*[{decimal}][0-9]+([eE][+-]?[0-9]+)?$"


def grouped(separator: str, decimal: str) -> str:
    """The pattern of a number whose thousands are separated."""
    return rf"^[+-]?[1-9][0-9]{{0,2}}([{separator}][0-9]{{3}})+([{decimal}][0-9]*)?$"


def is_missing(cell: str) -> bool:
    return bool(re.match(_MISSING, cell))


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return any(re.match(pattern, cell) for pattern in (NUMBER, fraction(","), grouped(".", ",")))


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def one_cell(text: bytes | memoryview) -> pa.Array:
    """Without a copy, and without ``pa.array``, which would import pandas."""
    offsets = pa.py_buffer(np.array([0, len(text)], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(text)])


def typed(values: Any, need: Need, place: Place, element: int | None = None) -> Array:
    """A column of a source that has types of its own, or one `element` of its lists. Numbers may still be text."""
    if isinstance(values, pa.ExtensionArray) and lists.holds_lists(values.storage):
        values = values.storage
    if element is not None:
        values = lists.element(values, element, need, place)
    if isinstance(values, pa.Array) and values.null_count == len(values) and lists.holds_lists(values):
        return pa.nulls(len(values))
    if need.kind is not Cell.NUMBER:
        return _class_scores(values, need, place) if need.holds_classes and lists.holds_lists(values) else values
    if lists.holds_lists(values) or (lists.is_matrix(values) and values.shape[1] > 1):
        raise lists.not_one_number(values, need, place)
    if _has_python_text(values):
        values = pa.array(lists.as_texts(values.tolist()), pa.string())
    return parse_numbers(values, need, place) if isinstance(values, pa.Array) and is_text(values.type) else values


def _has_python_text(values: Array) -> bool:
    if not isinstance(values, np.ndarray) or values.ndim != 1:
        return False
    return values.dtype.kind in "UT" or (values.dtype == object and str in map(type, values))


def _class_scores(values: Array, need: Need, place: Place) -> pa.Array:
    """As Arrow lists of one length."""
    scores, width, known = lists.whole(values, need, place)
    if is_text(scores.type):
        scores = parse_numbers(scores, need, lambda at: place(int(np.flatnonzero(known)[at // width])))
    return lists.assembled(scores, width, known)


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
    original = text = missing.blanked(decoded(cells, need, place), need)
    if need.takes_booleans:
        text = pc.replace_substring_regex(pc.replace_substring_regex(text, "(?i)^true$", "1"), "(?i)^false$", "0")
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
        is_number = np.ma.filled(column(pc.match_substring_regex(text, NUMBER), need.name), True)

    def problem(row: int) -> str:
        cell = original[row].as_py()
        return (
            f"{quoted(cell)} repeats the header; delete the row" if cell == need.name else _not_a_number(cell, decimal)
        )

    first = int(is_number.argmin())
    error = cell_error(place(first), need.name, problem(first))
    error.problems = lambda: {row: problem(row) for row in np.flatnonzero(~is_number).tolist()}
    raise error


def _not_a_number(cell: str, decimal: str | None) -> str:
    if decimal == "." and re.fullmatch(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}", cell):
        return ambiguous(cell)
    # The mark is suggested only if it would read this cell.
    for mark, separator in (".,", ",.") if decimal else ():
        if re.fullmatch(fraction(mark), cell) or re.fullmatch(grouped(separator, mark), cell):
            return (
                f"{quoted(cell)} is not a number with the decimal mark {decimal!r}; set the mark with --decimal {mark}"
            )
    return (
        f"{quoted(cell)} is not a number; a missing value is an empty cell or one of {', '.join(MISSING[1:])}, "
        "or a word that you name with --missing-value"
    )


def ambiguous(cell: str) -> str:
    """Of a number such as 1,234 or 1.234."""
    name, mark, other = ("comma", ",", ".") if "," in cell else ("point", ".", ",")
    remedy = f"use --decimal {mark} if the {name} is the decimal mark, or --decimal {other} if it is not"
    return f"{quoted(cell)} is ambiguous; {remedy}"


def parse_words(cells: pa.Array, need: Need, decimal: str = ".") -> pa.Array:
    """Labels or keys, as a dictionary array in which a missing value is empty text."""
    encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    words = pc.utf8_trim_whitespace(encoded.dictionary)
    if need.kind is Cell.LABEL:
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
    if need.kind is Cell.NUMBER:
        return parse_numbers(cell, need, place).take(firsts)
    # No writer names a folder NA for a missing value.
    words = need.words | {text} if text.lower() == "na" else need.words
    return parse_words(pa.DictionaryArray.from_arrays(firsts, cell), need._replace(words=words))
