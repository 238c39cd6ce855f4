"""Unwraps whatever holds a column (list, tensor, pandas, Polars, Arrow) into a NumPy or Arrow array.

Other libraries are recognised by their methods and never imported. That includes pandas, which
pyarrow's ``to_numpy``, ``array`` and ``scalar`` would load; so Arrow's buffers are read directly.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval.core.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
# A NumPy array, masked or not, or an Arrow array of a type that NumPy lacks.
Array: TypeAlias = Any


def column(values: Any, name: str) -> Array:
    """One dimension. A scalar is one row, and shape (n, 1) is a column."""
    array = unwrap(values, name)
    if not isinstance(array, np.ndarray):
        return array
    if array.shape[1:] not in ((), (1,)):
        hint = "; of predict_proba's two columns, pass [:, 1]" if array.shape[1:] == (2,) else ""
        raise InputError(f"{name} has shape {array.shape}, but one value a row is needed{hint}")
    return array.reshape(-1)


def column_or_matrix(values: Any, name: str) -> Array:
    array = unwrap(values, name)
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _from_arrow_lists(array, name)
    if getattr(array, "dtype", None) == "O" and array.ndim == 1 and {list, np.ndarray} & set(map(type, array)):
        return _from_arrow_lists(pa.array(array, from_pandas=True), name)
    return array if getattr(array, "ndim", 1) == 2 and array.shape[1] > 1 else column(array, name)


def _from_arrow_lists(lists: pa.Array, name: str) -> Array:
    """A null list is a row of missing values."""
    lengths = _from_arrow(lists.value_lengths())
    widths, known = np.unique(np.ma.compressed(lengths)), ~np.ma.getmaskarray(lengths)
    values = _from_arrow(lists.flatten())
    if len(widths) > 1 or not isinstance(values, np.ndarray):
        raise InputError(f"{name} holds lists that differ in length or are not numbers")
    if not len(widths):
        return np.full(len(lists), np.nan)
    matrix = np.full((len(lists), widths[0]), np.nan)
    matrix[known] = np.ma.filled(values.astype(np.float64), np.nan).reshape(known.sum(), widths[0])
    return matrix


def unwrap(values: Any, name: str) -> Array:
    if isinstance(values, np.ndarray):
        return values if np.ma.isMaskedArray(values) else np.asarray(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _from_arrow(values)
    # Asked of the type, since pandas offers index labels as attributes.
    kind = type(values)
    if hasattr(kind, "detach"):
        narrow = values.is_floating_point() and values.element_size() < 4
        return (values.float() if narrow else values).numpy(force=True)
    if hasattr(kind, "columns"):
        return _from_frame(values, name)
    if isinstance(getattr(values, "dtype", None), np.dtype):
        return np.asarray(values)
    if hasattr(kind, "isna"):
        return _from_pandas_extension(values)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _from_arrow(pa.chunked_array(values if hasattr(values, "__arrow_c_stream__") else [pa.array(values)]))
    if isinstance(values, pa.Scalar):
        return unwrap([values.as_py()], name)
    if isinstance(values, Iterator | Mapping | Set):
        raise InputError(f"{name} is a {type(values).__name__}; pass a list, an array or one value")
    return np.asarray(values) if hasattr(values, "__array__") else _from_python(values, name)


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
        raise InputError(f"{name} has rows of different shapes") from error


def _from_frame(frame: Any, name: str) -> Array:
    if isinstance(frame, pa.Table | pa.RecordBatch):
        parts = frame.columns
    else:
        parts = [part for _, part in frame.items()] if hasattr(frame, "iloc") else frame.get_columns()
    columns = [column(part, name) for part in parts]
    if len(columns) == 1:
        return columns[0]
    if not columns or not all(isinstance(part, np.ndarray) for part in columns):
        raise InputError(f"{name} is a table of {len(columns)} columns, which are not all numbers")
    return np.ma.stack(columns, axis=1)


def _from_pandas_extension(values: Any) -> Array:
    try:
        return _from_arrow(pa.array(values, from_pandas=True))
    except (pa.ArrowException, TypeError):  # Sparse values, or categories of mixed types.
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
        return array
    return np.ma.MaskedArray(values, ~_bits(array, 0)) if array.null_count else values


def _bits(array: pa.Array, buffer: int) -> NDArray[Any]:
    first, skip = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer] if len(array) else b"", np.uint8)[first:]
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(np.bool_)
