"""Turns a chunk's columns into the few plain types that pass through DuckDB unchanged, and back.

A column's type may differ from chunk to chunk, as it does between a CSV file and a Parquet file. So each chunk has a
`CarrierForm` for each column, and a column has one carrier for each of its forms.
"""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.inputs.arrays import Array, arrow_texts, column, column_or_matrix, packed_texts, to_arrow, unwrap
from streameval.inputs.arrow_types import TIME_UNITS
from streameval.inputs.class_spellings import Spellings, spellings_in, with_spellings
from streameval.inputs.columns import Categories, categories, numbers
from streameval.inputs.errors import ColumnError, RowError, quoted
from streameval.inputs.keys import key_arrays, laid_out
from streameval.inputs.labels import Label, to_label
from streameval.sources.chunks import Need, ReadAs

# Far more than any kind takes. It stops a column of scores that was named as the labels.
_MAX_LABELS = 100_000
_NO_LABEL = -1
_DATE_END = len("2024-03-01")
_TIME = (
    r"^(?P<clock>[12]\d{3}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d)?)(?:\.(?P<fraction>\d*?)0*)? ?"
    r"(?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?$"
)


class CarrierForm(NamedTuple):
    # The carrier's type.
    carried_as: pa.DataType
    # The type of a time, which travels as its count of units.
    time: pa.DataType | None = None


def carried(values: Array, need: Need) -> tuple[pa.Array, CarrierForm]:
    """A missing value becomes null."""
    array = column_or_matrix(values, need.name) if need.holds_classes else column(values, need.name)
    if need.kind is ReadAs.NUMBER or getattr(array, "ndim", 1) == 2:
        carrier = _from_numpy(numbers(array, need.name).astype(np.float64, copy=False))
    elif isinstance(array, np.ndarray) and array.dtype.kind in "iuf":
        carrier = _from_numpy(array.astype(np.float32) if array.dtype == np.float16 else array)
    elif (times := _arrow_times(array)) is not None:
        counts = times.view(pa.int64() if times.type.bit_width == 64 else pa.int32())
        return counts, CarrierForm(counts.type, times.type)
    else:
        carrier = _texts(array)
    return carrier, CarrierForm(carrier.type)


def restored(carrier: pa.Array, form: CarrierForm) -> Array:
    return carrier.view(form.time) if form.time else carrier


def restored_together(carriers: Sequence[pa.Array], forms: Sequence[CarrierForm]) -> pa.Array:
    """One column, from carriers of which each is null in the rows that came in another form."""
    first, *others = in_one_type(list(map(restored, carriers, forms)))
    return pc.coalesce(first, *others) if others else first


def in_one_type(parts: list[pa.Array]) -> list[pa.Array]:
    """Keys or times whose types differ become their texts."""
    is_mixed = len({part.type for part in parts}) > 1
    return [_texts(column(part, "a column")) for part in parts] if is_mixed else parts


def carried_id(values: Array, need: Need) -> pa.Array:
    """As int64 if the ids are whole numbers, and otherwise as the texts that they have as keys."""
    array = column(values, need.name)
    if isinstance(array, np.ndarray) and array.dtype.kind == "f":
        _require_whole_digits(array, need)
        known = np.ma.masked_invalid(array)
        if not (np.ma.filled(known, 0) % 1).any() and not np.isinf(np.ma.filled(array, 0)).any():
            array = np.ma.MaskedArray(known.filled(0).astype(np.int64), known.mask)
    if isinstance(array, np.ndarray) and array.dtype.kind in "iu" and np.ma.filled(array, 0).max(initial=0) < 2**63:
        return _from_numpy(array.astype(np.int64, copy=False))
    return _texts(array) if need.is_group else _with_times_alike(_texts(array), need)


def _with_times_alike(ids: pa.Array, need: Need) -> pa.Array:
    """Ids that are ISO 8601 times, in one spelling. A midnight is its date, and a time with an offset is in UTC."""
    offsets, data = laid_out(ids)
    # Most ids are no times, which one byte of each shows far sooner than the pattern does.
    if not np.isin(data[offsets[:-1][np.diff(offsets) > _DATE_END] + _DATE_END], [*b"T "]).any():
        return ids
    padded = pc.replace_substring_regex(ids.cast(pa.string()), r"^(.{10} )(\d:)", r"\10\2")
    clock, fraction, zone = pc.extract_regex(padded, _TIME).flatten()
    offset = pc.replace_substring_regex(zone, "^(UTC)?$", "Z")
    try:
        seconds = pc.binary_join_element_wise(clock, offset, "").cast(pa.timestamp("s", "UTC"))
    except pa.ArrowInvalid:
        raise ColumnError(
            need.name, "holds times as ids, but one has a date or an offset that does not exist"
        ) from None
    mark = pc.replace_substring_regex(zone, ".+", "Z")
    texts = pc.binary_join_element_wise(seconds.cast(pa.timestamp("s")).cast(pa.string()), ".", fraction, mark, "")
    texts = pc.replace_substring_regex(texts, r"( 00:00:00)?\.$|\.(Z)", r"\2")
    return pc.coalesce(texts.cast(ids.type), ids)


class LabelCodes:
    """Numbers the labels, so that 1, "1" and true are one label whichever file holds them. Thread-safe."""

    def __init__(self, need: Need) -> None:
        self._need = need
        self._codes: dict[Label, int] = {}
        self._spellings: Spellings = {}
        self._lock = threading.Lock()

    def encoded(self, values: Array) -> pa.Array:
        name = self._need.name
        written = categories(column(values, name), name)
        found = Categories([to_label(value, name, self._need.words) for value in written.values], written.codes)
        if self._need.learns_classes:
            with self._lock:
                self._spellings = with_spellings(self._spellings, spellings_in(quoted(name), written, found))
        present = found.among(None)
        codes = np.array([self.code_of(label) for label in present.values], np.int32)[present.codes]
        return _from_numpy(np.ma.masked_equal(codes, _NO_LABEL, copy=False))

    def code_of(self, label: Label | None) -> int:
        if label is None:
            return _NO_LABEL
        with self._lock:
            if len(self._codes) >= _MAX_LABELS and label not in self._codes:
                raise ColumnError(self._need.name, f"has over {_MAX_LABELS:,} different values, so they are no labels")
            return self._codes.setdefault(label, len(self._codes))

    @property
    def labels(self) -> list[Label]:
        return list(self._codes)

    def decoded(self, codes: Array) -> pa.Array:
        """Integers stay integers, which the kernel takes fastest."""
        indices = _from_numpy(unwrap(codes, self._need.name))
        if all(isinstance(label, int) and abs(label) < 2**63 for label in self._codes):
            return to_arrow(np.array(self.labels, np.int64)).take(indices)
        return pa.DictionaryArray.from_arrays(indices, arrow_texts(*packed_texts(list(map(str, self._codes)))))


def _from_numpy(array: Any) -> pa.Array:
    data = to_arrow(np.ma.getdata(array).reshape(-1))
    if array.ndim == 2:
        return pa.LargeListArray.from_arrays(to_arrow(np.arange(len(array) + 1) * array.shape[1]), data)
    is_missing = np.ma.getmask(array) | (array.dtype.kind == "f" and np.isnan(np.ma.getdata(array)))
    if not np.any(is_missing):
        return data
    validity = pa.py_buffer(np.packbits(~is_missing, bitorder="little"))
    return pa.Array.from_buffers(data.type, len(data), [validity, data.buffers()[1]])


def _arrow_times(array: Array) -> pa.Array | None:
    """None unless the column holds timestamps or dates."""
    if isinstance(array, np.ndarray):
        is_known_unit = array.dtype.kind == "M" and np.datetime_data(array.dtype) in TIME_UNITS
        return pa.array(np.ma.filled(array, np.datetime64("NaT"))) if is_known_unit else None
    return array if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type) else None


def _texts(array: Array) -> pa.Array:
    codes, offsets, data = key_arrays(array, None)
    if offsets is None or data is None:
        return to_arrow(codes).cast(pa.large_string())
    is_empty = (np.diff(offsets) == 0)[codes]
    return pc.take(arrow_texts(offsets, data), _from_numpy(np.ma.MaskedArray(codes, is_empty)))


def _require_whole_digits(ids: Array, need: Need) -> None:
    """A float this large stands for several whole numbers, so it could meet another row's label."""
    limit = 2.0 ** (np.finfo(ids.dtype).nmant + 1)
    is_too_large = np.abs(np.ma.filled(ids, 0)) >= limit
    if is_too_large.any():
        row = int(is_too_large.argmax())
        problem = f"the id {ids[row]} is held as {ids.dtype}, which has lost its last digits"
        raise RowError(need.name, row, problem, "store ids as integers or text")
