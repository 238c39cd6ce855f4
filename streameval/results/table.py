"""Results as Arrow tables. NaN becomes null, and the columns have the names that rules use.

Arrays are built from their buffers, which copies nothing and does not load pandas as ``pa.array`` would.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import arrow_texts, packed_texts, to_arrow
from streameval.results.notes import Notes
from streameval.results.record import Record, numbers_in


def arrow_column(values: Any) -> pa.Array:
    array = np.atleast_1d(values)
    if array.dtype.kind == "b":
        return pa.Array.from_buffers(pa.bool_(), len(array), [None, _bitmap(array)])
    if array.dtype.kind in "iu":
        return to_arrow(array.astype(np.int64, copy=False))
    array = np.ascontiguousarray(array, np.float64)
    is_defined = array == array
    validity = None if is_defined.all() else _bitmap(is_defined)
    return pa.Array.from_buffers(pa.float64(), len(array), [validity, pa.py_buffer(array)])


def _bitmap(flags: Any) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def arrow_table(columns: Mapping[str, Any]) -> pa.Table:
    return pa.Table.from_arrays(list(map(arrow_column, columns.values())), list(columns))


def records_table(records: Iterable[Record], example: Record) -> pa.Table:
    """A row of floats for each record. `example` names the columns, since there may be no record."""
    names = [number.name for number in numbers_in(example)]
    rows = np.reshape([[number.value for number in numbers_in(record)] for record in records], (-1, len(names)))
    return arrow_table(dict(zip(names, rows.T, strict=True)))


def result_table(result: Any, rows: int = 1) -> pa.Table:
    """A row for each of the results that a record holds. Columns that are one array share its memory."""
    has_weights = np.any(result.weighted_rows)
    numbers = list(numbers_in(result))
    arrays: dict[int, pa.Array] = {}
    for _, value, is_count, _ in numbers:
        if id(value) not in arrays:
            values = value if isinstance(value, np.ndarray) else np.full(rows, value)
            arrays[id(value)] = arrow_column(values.astype(np.int64) if is_count and not has_weights else values)
    columns = [arrays[id(number.value)] for number in numbers]
    return pa.Table.from_arrays([*columns, _notes(result)], [*(number.name for number in numbers), "notes"])


def _notes(result: Any) -> pa.Array:
    if isinstance(result.notes, Notes):
        return result.notes.to_arrow()
    return arrow_texts(*packed_texts([" ".join(result.notes)])).cast(pa.string())


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Counts become floats throughout if the rows of any table had weights."""
    if any(table.schema != tables[0].schema for table in tables):
        has_floats = max(tables, key=lambda table: table.schema.types.count(pa.float64()))
        tables = [table.cast(has_floats.schema, safe=False) for table in tables]
    return pa.concat_tables(tables)


def with_leading(table: pa.Table, columns: Sequence[tuple[str, pa.Array]]) -> pa.Table:
    """A leading column whose name is taken gets ``key.`` before it."""
    for at, (name, values) in enumerate(columns):
        while name in table.column_names:
            name = f"key.{name}"
        table = table.add_column(at, name, values)
    return table
