"""The plainest CSV and JSON Lines, read by the kernel into the arrays that Arrow would give. Any other gives None."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from streameval import kernel
from streameval.core.arrays import Floats
from streameval.sources.dialect import Dialect
from streameval.sources.names import FieldPath

_FORMS = {pa.float64(): kernel.CellForm.NUMBER, pa.int64(): kernel.CellForm.WHOLE, pa.bool_(): kernel.CellForm.BIT}
# None of these can be part of a number.
_DELIMITERS = ",;|\t"


def csv_columns(
    text: bytes | memoryview, dialect: Dialect, names: Sequence[str], types: Mapping[str, pa.DataType]
) -> dict[str, pa.Array] | None:
    """`names` are those of all the columns, and `types` are for those to read."""
    if dialect.delimiter not in _DELIMITERS or not _FORMS.keys() >= set(types.values()):
        return None
    forms = [_FORMS[types[name]] if name in types else kernel.CellForm.UNUSED for name in names]
    columns = kernel.read_plain_csv(np.frombuffer(text, np.uint8), dialect, forms)
    if columns is None:
        return None
    read = (name for name in names if name in types)
    return {name: _as_arrow(values, types[name]) for name, values in zip(read, columns, strict=True)}


def json_columns(text: memoryview, types: Mapping[FieldPath, pa.DataType]) -> dict[FieldPath, pa.Array] | None:
    if not all(len(path) == 1 and path[0].isascii() and kind in _FORMS for path, kind in types.items()):
        return None
    names, forms = [name for (name,) in types], [_FORMS[kind] for kind in types.values()]
    columns = kernel.read_plain_json(np.frombuffer(text, np.uint8), names, forms)
    if columns is None:
        return None
    return {path: _as_arrow(values, kind) for (path, kind), values in zip(types.items(), columns, strict=True)}


def _as_arrow(values: Floats, kind: pa.DataType) -> pa.Array:
    """NaN becomes null."""
    is_known = values == values
    validity = None if is_known.all() else pa.py_buffer(np.packbits(is_known, bitorder="little"))
    if kind == pa.bool_():
        data = pa.py_buffer(np.packbits(values == 1, bitorder="little"))
    elif kind == pa.int64():
        data = pa.py_buffer((values if validity is None else np.where(is_known, values, 0)).astype(np.int64))
    else:
        data = pa.py_buffer(values)
    return pa.Array.from_buffers(kind, len(values), [validity, data])
