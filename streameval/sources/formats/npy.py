"""NumPy's .npy files. They are memory-mapped, which never unpickles anything."""

from collections.abc import Iterator
from pathlib import PurePath
from tokenize import TokenError

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Array, to_arrow
from streameval.inputs.arrow_types import TIME_UNITS
from streameval.inputs.errors import InputError, quoted
from streameval.sources.chunks import Piece
from streameval.sources.files.file import File
from streameval.sources.names import field_paths
from streameval.sources.scan import Scan

# A matrix of many classes gets fewer rows a chunk, so that a chunk takes at most 32 MB as float64.
_CHUNK_VALUES = 1 << 22
# NumPy's own limit would refuse a structured array of a few hundred fields.
_MAX_HEADER_BYTES = 1 << 20


def pieces(scan: Scan) -> Iterator[Piece]:
    file = scan.file
    array = _mapped(file)
    names = array.dtype.names or [PurePath(file.path).stem]
    paths = field_paths(scan.needs_among(names), [(name,) for name in names], file.name)
    columns = {name: array[name] if array.dtype.names else array for (name,) in paths.values()}
    for name, values in columns.items():
        _check(values, f"{file.name}, column {quoted(name)}")
    length = max(map(len, columns.values()))
    width = max(1, *(values[:1].size for values in columns.values()))
    rows = min(scan.chunk_rows, max(_CHUNK_VALUES // width, 1))

    def piece(first: int) -> Piece:
        batch = pa.record_batch({name: _column(values[first : first + rows]) for name, values in columns.items()})
        yield from scan.chunker(first).cut_batch(batch, paths, scan.row_size(length))

    return map(piece, range(0, length, rows))


def _mapped(file: File) -> Array:
    if not file.is_on_disk:
        raise InputError(f"{file.name}: a NumPy array is memory-mapped, so save it to a local file and pass that path")
    try:
        array = np.lib.format.open_memmap(file.path, mode="r", max_header_size=_MAX_HEADER_BYTES)
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        if "Python objects" in str(error):
            raise InputError(
                f"{file.name}: it holds pickled Python objects, which are never loaded; "
                "save the array as numbers or text, with astype(float) or astype(str)"
            ) from None
        raise InputError(
            f"{file.name}: it is cut off, damaged or not a .npy file ({error}); if it is an .npz archive, unzip it"
        ) from None
    # Arrays that were saved one after another may be more rows, or another column.
    if (end := array.offset + array.nbytes) < (file.size or 0):
        raise InputError(
            f"{file.name}: more follows the array that ends at byte {end:,}; "
            "save each array to a file of its own, or join them with np.concatenate and save once"
        )
    return np.asarray(array)


def _check(values: Array, place: str) -> None:
    if values.ndim not in (1, 2) or values.shape[1:] == (0,):
        raise InputError(f"{place}: the shape is {values.shape}, but must be (rows,) or (rows, classes)")
    if values.dtype.kind not in "biufSUM":
        raise InputError(f"{place}: it holds {values.dtype}, but must hold real numbers, booleans, text or times")


def _column(values: Array) -> pa.Array:
    """A matrix becomes a list a row, as Parquet would hold it. Shape (n, 1) is a plain column."""
    flat = _values(values.reshape(-1))
    return flat if values.shape[1:] in ((), (1,)) else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def _values(values: Array) -> pa.Array:
    kind = values.dtype.kind
    if kind == "b":
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    if kind == "f" and values.itemsize not in (4, 8):
        return to_arrow(values.astype(np.float64))
    if kind in "iuf":
        return to_arrow(values)
    if kind == "M" and np.datetime_data(values.dtype) not in TIME_UNITS:
        return pa.array(values.astype("M8[us]"))
    array = pa.array(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))
    return array.cast(pa.string()) if kind == "S" else array
