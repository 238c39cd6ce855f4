"""Columns with a list or a Spark ML vector in each row: one element of each, or all of them as class scores."""

from collections.abc import Callable, Collection, Iterable, Sized
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import ARROW_LISTS, Array, Integers, Mask, to_arrow, unwrap
from streameval.inputs.arrow_types import without_views
from streameval.inputs.columns import is_null
from streameval.inputs.errors import InputError, quoted
from streameval.sources.chunks import CellError, Need, Place

# How Spark stores a vector. A dense one has only its type and its values.
VECTOR = pa.struct(
    {"type": pa.int64(), "size": pa.int64(), "indices": pa.list_(pa.int64()), "values": pa.list_(pa.float64())}
)
_SPARSE, _DENSE = 0, 1
_REFUSALS = (pa.ArrowException, OverflowError, TypeError, UnicodeError)
# Far more than a chunk of class scores ever has. Sparse features, named by mistake, would fill the memory.
_MAX_DENSE_CELLS = 1 << 26


def _is_vector(fields: Collection[str]) -> bool:
    """Whether a struct or object with these fields is a Spark ML vector."""
    return {"type", "values"} <= set(fields) <= set(VECTOR.names)


def is_list(value: object) -> bool:
    """Whether one Python value is a list or a vector."""
    if isinstance(value, dict):
        return _is_vector(value)
    return isinstance(value, list | tuple) or hasattr(value, "toArray") or getattr(value, "ndim", 0) > 0


def holds_lists(values: Array) -> bool:
    if isinstance(values, pa.StructArray):
        return _is_vector(values.type.names)
    if isinstance(values, np.ndarray):
        return values.dtype == object and values.ndim == 1 and is_list(_first_known(values))
    return isinstance(values, ARROW_LISTS) and not isinstance(values, pa.MapArray)


def is_matrix(values: Array) -> bool:
    return isinstance(values, np.ndarray) and values.ndim == 2


def element(values: Array, at: int, need: Need, place: Place) -> Array:
    """Element `at` of each row. That of a null list is null."""
    if is_matrix(values):
        _require_element(np.full(len(values), values.shape[1]), np.ones(len(values), bool), at, need, place)
        return values[:, at]
    values = _as_arrow(values, need, place)
    if values.null_count == len(values):
        return pa.nulls(len(values))
    if not holds_lists(values):
        row = int(_known(values).argmax())
        raise _not_a_list(values[row].as_py(), need, place(row))
    if isinstance(values, pa.StructArray):
        vectors = _Vectors(values, need, place)
        _require_element(vectors.sizes, vectors.known, at, need, place)
        return vectors.element(at)
    lengths, known = _lengths(values), _known(values)
    _require_element(lengths, known, at, need, place)
    return taken(without_views(values.flatten()), np.cumsum(lengths) - lengths + at, known)


def map_elements(values: Array, need: Need, place: Place, convert: Callable[[pa.Array, Place], pa.Array]) -> pa.Array:
    """Arrow lists of one length. `convert` gets the elements of all rows in one array, and the place of each."""
    elements, width, known = _flattened(values, need, place)
    elements = convert(elements, lambda at: place(int(np.flatnonzero(known)[at // width])))
    offsets = np.concatenate([[0], np.cumsum(known * width)])
    buffers = [_bitmap(known), pa.py_buffer(offsets)]
    return pa.Array.from_buffers(pa.large_list(elements.type), len(known), buffers, children=[elements])


def _flattened(values: Array, need: Need, place: Place) -> tuple[pa.Array, int, Mask]:
    """The elements of every list in turn, how many each list has, and which rows have a list."""
    values = _as_arrow(values, need, place)
    if not isinstance(values, pa.StructArray):
        known = _known(values)
        return without_views(values.flatten()), _one_length(_lengths(values), known, need, place), known
    vectors = _Vectors(values, need, place)
    width = _one_length(vectors.sizes, vectors.known, need, place)
    if width * len(values) > _MAX_DENSE_CELLS:
        raise CellError(place(0), need.name, f"a vector of {width:,} elements is too long to be class scores")
    return to_arrow(vectors.dense(width)[vectors.known].reshape(-1)), width, vectors.known


def not_one_number(values: Array, need: Need, place: Place) -> InputError:
    if is_matrix(values):
        row, value = 0, values[0].tolist()
    else:
        values = _as_arrow(values, need, place)
        row = int(_known(values).argmax())
        value = values[row].as_py()
    return CellError(place(row), need.name, picking_advice(value, need))


def picking_advice(value: Sized, need: Need) -> str:
    example = quoted(f"{need.name}[{0 if len(value) == 1 else 1}]")
    return f"{quoted(value)} is not a single value; pick one element, counted from 0, as in {example}"


def taken(values: pa.Array, positions: Integers, known: Mask) -> pa.Array:
    """The values at these positions, and null in the rows that are not `known`."""
    buffers = [_bitmap(known), pa.py_buffer(positions.astype(np.int64))]
    return values.take(pa.Array.from_buffers(pa.int64(), len(known), buffers))


class _Vectors:
    """Dense and sparse vectors alike, as the row, the position and the value of each stored element."""

    def __init__(self, vectors: pa.StructArray, need: Need, place: Place) -> None:
        fields = dict(zip(vectors.type.names, vectors.flatten(), strict=True))
        try:
            kinds, sizes, indices, values = (
                fields[field.name].cast(field.type) if field.name in fields else pa.nulls(len(vectors), field.type)
                for field in VECTOR
            )
        except pa.ArrowException:
            raise CellError(place(0), need.name, f"{vectors.type} is not a Spark ML vector") from None
        lengths, index_counts = _lengths(values), _lengths(indices)
        self.known = _known(values)
        is_sparse = self.known & (_filled(kinds, _DENSE) == _SPARSE)
        self.sizes = np.where(is_sparse, _filled(sizes, 0), lengths)
        self._rows = np.repeat(np.arange(len(vectors)), lengths)
        self._values = _filled(values.flatten(), np.nan)
        self._positions = np.arange(len(self._rows)) - (np.cumsum(lengths) - lengths)[self._rows]

        is_damaged = (index_counts != lengths * is_sparse) | (_known(vectors) & ~self.known)
        if not is_damaged.any():
            self._positions[is_sparse[self._rows]] = _filled(indices.flatten(), -1)
            is_damaged[self._rows[(self._positions < 0) | (self._positions >= self.sizes[self._rows])]] = True
        is_damaged |= self.sizes < 0
        if is_damaged.any():
            problem = "the vector's size, indices and values do not fit together"
            raise CellError(place(int(is_damaged.argmax())), need.name, problem)

    def element(self, at: int) -> Array:
        picked, is_wanted = np.where(self.known, 0.0, np.nan), self._positions == at
        picked[self._rows[is_wanted]] = self._values[is_wanted]
        return picked

    def dense(self, width: int) -> Array:
        matrix = np.zeros((len(self.known), width))
        matrix[self._rows, self._positions] = self._values
        return matrix


def _as_arrow(values: Array, need: Need, place: Place) -> pa.Array:
    """pandas and Python's json hold each list or vector as an object."""
    if isinstance(values, pa.Array):
        return values
    if hasattr(_first_known(values), "toArray"):
        values = [_plain_vector(value) for value in values]
    first = _first_known(values)
    kind = VECTOR if isinstance(first, dict) and _is_vector(first) else None
    with suppress(*_REFUSALS):
        return pa.array(values, kind, from_pandas=True)
    # Arrow does not tell which row it refused.
    for row, value in enumerate(values):
        is_like_the_first = _is_sound_vector(value) if kind else isinstance(value, list | tuple | np.ndarray)
        if not is_like_the_first and not is_null(value):
            raise _not_a_list(value, need, place(row))
    # What is left is lists whose elements are of several types, as in [0.5, "NA"].
    return pa.array([None if is_null(value) else as_texts(value) for value in values], pa.list_(pa.string()))


def as_texts(values: Iterable[object]) -> list[str | None]:
    """Python values of several types as text that Arrow accepts. True is 1."""
    plain = (int(value) if isinstance(value, bool | np.bool_) else value for value in values)
    return [None if is_null(value) else str(value).encode(errors="replace").decode() for value in plain]


def _plain_vector(vector: Any) -> object:
    """PySpark's DenseVector or SparseVector, as it is stored."""
    if hasattr(vector, "indices"):
        return {"type": _SPARSE, "size": vector.size, "indices": vector.indices.tolist(), "values": vector.values}
    return {"type": _DENSE, "values": vector.toArray()} if hasattr(vector, "toArray") else vector


def _is_sound_vector(value: object) -> bool:
    with suppress(*_REFUSALS):
        return isinstance(value, dict) and pa.array([value], VECTOR).null_count == 0
    return False


def _not_a_list(value: object, need: Need, place: str) -> InputError:
    return CellError(place, need.name, f"{quoted(value)} is not a list or a Spark ML vector")


def _require_element(lengths: Integers, known: Mask, at: int, need: Need, place: Place) -> None:
    is_short = known & (lengths <= at)
    if is_short.any():
        row = int(is_short.argmax())
        problem = f"the list's length is {lengths[row]:,}, so it has no element {at:,}; elements are counted from 0"
        raise CellError(place(row), need.name, problem)


def _one_length(lengths: Integers, known: Mask, need: Need, place: Place) -> int:
    first = int(lengths[known.argmax()])
    differs = known & (lengths != first)
    if differs.any():
        row = int(differs.argmax())
        problem = f"the lists differ in length: this one has {lengths[row]:,}, and those before it have {first:,}"
        raise CellError(place(row), need.name, problem)
    return first


def _first_known(values: Array) -> object:
    return next((value for value in values if not is_null(value)), None)


def _lengths(lists: pa.Array) -> Integers:
    return np.asarray(_filled(lists.value_lengths(), 0), np.int64)


def _known(values: pa.Array) -> Mask:
    return np.asarray(unwrap(values.is_valid(), "a list"))


def _filled(numbers: pa.Array, filler: float) -> Array:
    return np.ma.filled(unwrap(numbers, "a list"), filler)


def _bitmap(known: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(known, bitorder="little"))
