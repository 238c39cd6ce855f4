"""Reads a column as keys, which are text so that every kind of source gives the same ones."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval.inputs.arrays import Array, Integers, Mask, arrow_texts, packed_texts, to_arrow, unwrap
from streameval.inputs.columns import categories, is_null
from streameval.inputs.errors import ConflictError, InputError, quoted
from streameval.inputs.places import AnyKeyArrays, KeyArrays
from streameval.inputs.spelling import spelling

_EDGE = r"(-?(?:inf|[0-9]+(?:\.[0-9]+)?(?:e[+-][0-9]+)?))"
_BAND = re.compile(rf"[\[(]{_EDGE}, {_EDGE}[\])]")


def key_text(value: object, argument: str = "by") -> str:
    """Text is never parsed. A missing value is empty text, since CSV cannot tell the two apart."""
    if type(value) is int:
        return str(value)
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        plain = type(value) is str and value.isascii()
        return value if plain else unicodedata.normalize("NFC", value.encode(errors="backslashreplace").decode())
    if is_null(value):
        return ""
    try:
        text = spelling(value)
    except OverflowError:
        raise InputError(f"{argument} holds {quoted(value)}, which in UTC is outside the years 1 to 9999") from None
    if text is None:
        raise InputError(
            f"{argument} holds {quoted(value)}; a key is text, a number, a boolean, a date, a duration, a UUID, a band "
            "or a period. To slice by several values, give each as a column of its own"
        )
    return text


def key_arrays(values: Array, rows: Mask | None, argument: str = "by") -> KeyArrays:
    """Integers and ASCII text, which is what ids are, reach the kernel without a Python object for any key."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        if not np.ma.isMaskedArray(values) and (np.can_cast(values.dtype, np.int64) or values.max(initial=0) < 2**63):
            return np.ascontiguousarray(values, np.int64), None, None
        encoded = to_arrow(np.ma.getdata(values)).dictionary_encode()
        return _coded(encoded.indices, encoded.dictionary.cast(pa.large_string()), np.ma.getmaskarray(values))
    if isinstance(values, pa.Array) and is_text(values.type):
        encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
        arrays = _coded(encoded.indices, encoded.dictionary.cast(pa.large_string()), False)
        if not encoded.dictionary.null_count and arrays[2] is not None and arrays[2].max(initial=0) < 128:
            return arrays
    found = categories(values, argument)
    occurs = np.bincount(found.codes if rows is None else found.codes[rows], minlength=len(found.values)).tolist()
    return found.codes, *packed_texts(
        [key_text(x, argument) if count else "" for x, count in zip(found.values, occurs, strict=True)]
    )


def require_same_bands(name: str, keys_of_states: Iterable[pa.Array]) -> None:
    """Raises ConflictError if the states have cut a key column into bands at different edges, so that some overlap."""
    bands: set[tuple[float, float, str]] = set()
    for keys in keys_of_states:
        # A missing value has the empty key. Looking at two keys spares the search of a column that has no bands.
        if not any(_BAND.fullmatch(key) or not key for key in keys[:2].to_pylist()):
            return
        matches = filter(None, map(_BAND.fullmatch, keys.unique().to_pylist()))
        own = {(float(found[1]), float(found[2]), found[0]) for found in matches}
        # Ranges that overlap within one state are meant to.
        if _overlap(own):
            return
        bands |= own
    if pair := _overlap(bands):
        raise ConflictError(f"the bands of {quoted(name)} have different edges: {pair[0]} overlaps {pair[1]}")


def _overlap(bands: set[tuple[float, float, str]]) -> tuple[str, str] | None:
    pairs = pairwise(sorted(bands))
    return next(((lower, upper) for (_, end, lower), (start, _, upper) in pairs if start < end), None)


def is_text(kind: pa.DataType) -> bool:
    return is_plain_text(kind.value_type if pa.types.is_dictionary(kind) else kind)


def is_plain_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def _coded(indices: pa.Array, texts: pa.Array, is_missing: Mask | bool) -> KeyArrays:
    """A missing key gets the code of an empty text after the others."""
    starts, data = laid_out(texts)
    codes = np.ma.filled(unwrap(indices, "by").astype(np.int64), len(texts))
    codes[is_missing] = len(texts)
    return codes, np.append(starts, starts[-1]), data


def laid_out(texts: pa.Array) -> tuple[Integers, NDArray[np.uint8]]:
    """The offsets and the bytes of large strings."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset) if len(texts) else np.zeros(1, np.int64)
    return starts - starts[0], np.frombuffer(data or b"", np.uint8, starts[-1])[starts[0] :]


def key_numbers(arrays: AnyKeyArrays) -> Integers:
    """A number for each row. Two rows have the same number if they have the same key."""
    codes, offsets, data = arrays
    if offsets is None or data is None:
        assert codes is not None
        return codes
    numbers: Integers = unwrap(arrow_texts(offsets, data).dictionary_encode().indices, "by").astype(np.int64)
    return numbers if codes is None else numbers[codes]


def texts_at(arrays: KeyArrays, rows: Integers | Mask) -> pa.Array:
    """The keys of these rows."""
    codes, offsets, data = arrays
    own = to_arrow(codes[rows])
    return own.cast(pa.large_string()) if offsets is None or data is None else arrow_texts(offsets, data).take(own)
