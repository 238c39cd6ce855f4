"""Unwraps whatever holds a column (list, tensor, pandas, Polars, Arrow) into a NumPy or Arrow array.

Other libraries are recognised by their methods and never imported. That includes pandas, which
pyarrow's ``to_numpy``, ``array`` and ``scalar`` would load; so Arrow's buffers are read directly.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np

# NumPy would load it on first use, and a child that is forked just then would wait for ever for that import.
import numpy.ma
import pyarrow as pa
from numpy.typing import NDArray

from streameval.inputs.arrow_types import simplified, unreadable
from streameval.inputs.errors import ColumnError

Floats: TypeAlias = NDArray[np.float64]
# The kernel takes float32 as it is.
Numbers: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
# A NumPy array, masked or not, or an Arrow array of a type that NumPy lacks.
Array: TypeAlias = Any

# Polars exports its objects as their addresses, and these integers in a form that Arrow refuses.
_POLARS_ONLY_TYPES = ("Object", "Int128", "UInt128")
ARROW_LISTS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray, pa.ListViewArray, pa.LargeListViewArray)


def column(values: object, name: str) -> Array:
    """One dimension. A scalar is one row, and shape (n, 1) is a column."""
    array = unwrap(values, name)
    if not isinstance(array, np.ndarray):
        return array
    if array.shape[1:] not in ((), (1,)):
        raise ColumnError(name, f"has shape {array.shape}, but one value a row is needed")
    return array.reshape(-1)


def column_or_matrix(values: object, name: str) -> Array:
    array = unwrap(values, name)
    if isinstance(array, ARROW_LISTS) and not isinstance(array, pa.MapArray):
        return _from_arrow_lists(array, name)
    if getattr(array, "dtype", None) == "O" and array.ndim == 1 and {list, np.ndarray} & set(map(type, array)):
        try:
            lists = pa.array(array, from_pandas=True)
        except (pa.ArrowException, OverflowError) as error:
            raise ColumnError(name, f"holds lists, but not a list of numbers in every row ({error})") from error
        return _from_arrow_lists(lists, name)
    return array if getattr(array, "ndim", 1) == 2 and array.shape[1] > 1 else column(array, name)


def column_names(frame: Any, most: int) -> list[Any]:
    """Of a table's columns, or of one row as a pandas Series of at most `most` values. Positions are no names."""
    if hasattr(type(frame), "iloc"):
        names = frame.axes[-1]
        return [] if type(names).__name__ == "RangeIndex" or len(names) > most else list(names)
    if hasattr(type(frame), "column_names"):
        return list(frame.column_names)
    return list(frame.columns) if hasattr(type(frame), "columns") else []


def _from_arrow_lists(lists: pa.Array, name: str) -> Array:
    """A null list is a row of missing values."""
    lengths = _from_arrow(lists.value_lengths())
    widths, known = np.unique(np.ma.compressed(lengths)), ~np.ma.getmaskarray(lengths)
    values = _from_arrow(lists.flatten())
    if len(widths) > 1 or not isinstance(values, np.ndarray):
        raise ColumnError(name, "holds lists that differ in length or are not numbers")
    if not len(widths):
        return np.full(len(lists), np.nan)
    matrix = np.full((len(lists), widths[0]), np.nan)
    matrix[known] = np.ma.filled(values.astype(np.float64), np.nan).reshape(known.sum(), widths[0])
    return matrix


def unwrap(values: object, name: str) -> Array:
    if isinstance(values, np.ndarray):
        return values if np.ma.isMaskedArray(values) else np.asarray(values)
    try:
        return _from_container(values, name)
    except pa.ArrowException as error:
        raise unreadable(name, error) from error


def is_polars_only(dtype: object) -> bool:
    """Whether a column of this Polars type cannot be read through Arrow."""
    return type(dtype).__name__ in _POLARS_ONLY_TYPES and type(dtype).__module__.startswith("polars")


def _from_container(values: Any, name: str) -> Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _from_arrow(values)
    # Asked of the type, since pandas offers index labels as attributes.
    kind = type(values)
    if hasattr(kind, "detach"):
        values = values.to_dense()
        narrow = values.is_floating_point() and values.element_size() < 4
        return (values.float() if narrow else values).numpy(force=True)
    if hasattr(kind, "toarray"):
        return values.toarray()
    if hasattr(kind, "columns"):
        return _from_frame(values, name)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        return np.asarray(values)
    if hasattr(kind, "isna"):
        return _from_pandas_extension(values)
    if dtype is not None and is_polars_only(dtype):
        return _from_python(values.to_list(), name)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _from_arrow(pa.chunked_array(values if hasattr(values, "__arrow_c_stream__") else [pa.array(values)]))
    if isinstance(values, pa.Scalar):
        return unwrap([values.as_py()], name)
    if isinstance(values, Iterator | Mapping | Set):
        raise ColumnError(name, f"is a {kind.__name__}; {_how_to_list(values)}")
    return np.asarray(values) if hasattr(values, "__array__") else _from_python(values, name)


def _how_to_list(values: object) -> str:
    """``list()`` of a mapping would give its keys, and of a set an order that matches no other column's."""
    if isinstance(values, Iterator):
        return "pass a list, an array or one value"
    if isinstance(values, Mapping):
        return "pass a list of its values, in the order of the other columns' rows"
    return "a set has no order and no repeats, so pass the list or array that it was made from"


def to_arrow(array: NDArray[Any]) -> pa.Array:
    """A NumPy array of numbers as Arrow, in place if it is contiguous and in native byte order."""
    native = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    return pa.Array.from_buffers(pa.from_numpy_dtype(native.dtype), len(native), [None, pa.py_buffer(native)])


def _from_python(values: Any, name: str) -> Array:
    items = values if isinstance(values, Sequence) and not isinstance(values, str | bytes) else [values]
    kinds = set(map(type, items))
    if any(hasattr(kind, "detach") for kind in kinds):
        items = [unwrap(item, name).tolist() if hasattr(item, "detach") else item for item in items]
    if kinds in ({float}, {bool}, set()):
        return np.array(items)
    try:
        # A mixed list stays objects: NumPy would turn [1, "a"] into text and [True, 2] into integers.
        return np.array(items, np.int64 if kinds == {int} else object)
    except OverflowError:
        return np.array(items, object)
    except ValueError as error:
        raise ColumnError(name, "has rows of different shapes") from error


def _from_frame(frame: Any, name: str) -> Array:
    if isinstance(frame, pa.Table | pa.RecordBatch):
        parts = frame.columns
    else:
        parts = [part for _, part in frame.items()] if hasattr(frame, "iloc") else frame.get_columns()
    columns = [column(part, name) for part in parts]
    if len(columns) == 1:
        return columns[0]
    if not columns or not all(isinstance(part, np.ndarray) for part in columns):
        raise ColumnError(name, f"is a table of {len(columns)} columns, which are not all numbers")
    return np.ma.stack(columns, axis=1)


def _from_pandas_extension(values: Any) -> Array:
    try:
        return _from_arrow(pa.array(values, from_pandas=True))
    except (pa.ArrowException, TypeError, OverflowError):  # Sparse values, or categories of mixed types.
        return np.asarray(values)


def _from_arrow(array: Any) -> Array:
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind, types = array.type, pa.types
    if types.is_null(kind):
        return np.ma.MaskedArray(np.zeros(len(array)), True)
    if types.is_boolean(kind):
        values = _bits(array, 1)
    elif types.is_integer(kind) or types.is_floating(kind):
        letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
        data = array.buffers()[1] if len(array) else b""
        values = np.frombuffer(data, f"{letter}{kind.byte_width}", len(data) // kind.byte_width)
        values = values[array.offset : array.offset + len(array)]
    else:
        simple = simplified(array)
        return array if simple is array else _from_arrow(simple)
    return np.ma.MaskedArray(values, ~_bits(array, 0)) if array.null_count else values


def _bits(array: pa.Array, buffer: int) -> NDArray[Any]:
    first, skip = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer] if len(array) else b"", np.uint8)[first:]
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(np.bool_)


def arrow_texts(offsets: Integers, data: NDArray[np.uint8]) -> pa.Array:
    """Text i runs from ``offsets[i]`` up to ``offsets[i + 1]`` in `data`."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def packed_texts(texts: Sequence[str]) -> tuple[Integers, NDArray[np.uint8]]:
    """The arguments of `arrow_texts`."""
    encoded = [text.encode() for text in texts]
    return np.cumsum([0, *map(len, encoded)]), np.frombuffer(b"".join(encoded), np.uint8)
