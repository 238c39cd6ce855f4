"""Results as Arrow tables. NaN becomes null, and the columns have the names that rules use.

Arrays are built from their buffers, which copies nothing and does not load pandas as ``pa.array`` would.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval.inputs.arrays import Integers, Mask, to_arrow
from streameval.results.aggregates import Aggregates
from streameval.results.estimate import Interval
from streameval.results.members import Metrics, number_named, numbers_of

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

# A table of fewer rows than this is made contiguous.
_SMALL_TABLE_ROWS = 1 << 16
_TABLES_IN_A_PIECE = 8
_SMALL_PIECE_ROWS = 1 << 13


def arrow_column(array: NDArray[Any]) -> pa.Array:
    if array.dtype.kind == "b":
        return pa.Array.from_buffers(pa.bool_(), len(array), [None, _bitmap(array)])
    if array.dtype.kind in "iu":
        return to_arrow(array.astype(np.int64, copy=False))
    array = np.ascontiguousarray(array, np.float64)
    is_defined = array == array
    validity = None if is_defined.all() else _bitmap(is_defined)
    return pa.Array.from_buffers(pa.float64(), len(array), [validity, pa.py_buffer(array)])


def _bitmap(flags: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def arrow_table(columns: Mapping[str, NDArray[Any]]) -> pa.Table:
    return pa.Table.from_arrays(list(map(arrow_column, columns.values())), list(columns))


def records_table(kind: "type[DataclassInstance]", records: Sequence[object]) -> pa.Table:
    """A row of floats for each record, with two columns for each pair of bounds."""
    columns = {}
    for field in fields(kind):
        values = np.array([getattr(record, field.name) for record in records], np.float64)
        if field.type == Interval:
            columns[f"{field.name}_low"], columns[f"{field.name}_high"] = values.reshape(-1, 2).T
        else:
            columns[field.name] = values
    return arrow_table(columns)


def result_table(kind: type[Metrics], aggregates: Aggregates, names: Sequence[str] | None) -> pa.Table:
    """These numbers, or all and the notes. Columns that are one array share its memory."""
    if names is None:
        numbers = {number.name: number for number in numbers_of(kind, aggregates)}
    else:
        numbers = {name: number_named(kind, aggregates, name) for name in names}
    columns, converted = {}, {}
    for name, number in numbers.items():
        values = number.estimates().value
        if id(values) not in converted:
            is_whole = number.metric.is_count and not (
                number.end_of or aggregates.is_weighted.any() or np.isnan(values).any()
            )
            converted[id(values)] = values, arrow_column(values.astype(np.int64) if is_whole else values)
        columns[name] = converted[id(values)][1]
    if names is None:
        columns["notes"] = aggregates.all_notes().to_arrow()
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def stacked(tables: Iterator[pa.Table], order: Integers | None) -> pa.Table:
    """The tables of some batches as one, with its rows in this order."""
    # Many small arrays that outlive their batches' large ones would keep the allocator from using that room again.
    pieces = iter(lambda: list(islice(tables, _TABLES_IN_A_PIECE)), [])
    table = _concatenated(_contiguous_under(_SMALL_PIECE_ROWS, _concatenated(some)) for some in pieces)
    return _contiguous_under(_SMALL_TABLE_ROWS, table if order is None else table.take(to_arrow(order)))


def _concatenated(given: Iterable[pa.Table]) -> pa.Table:
    """Counts become floats throughout if the rows of any table had weights."""
    tables = list(given)
    if any(table.schema != tables[0].schema for table in tables):
        has_floats = max(tables, key=lambda table: table.schema.types.count(pa.float64()))
        tables = [table.cast(has_floats.schema, safe=False) for table in tables]
    return pa.concat_tables(tables)


def _contiguous_under(rows: int, table: pa.Table) -> pa.Table:
    return table.combine_chunks() if len(table) < rows else table


def with_leading(table: pa.Table, columns: Sequence[tuple[str, pa.Array]]) -> pa.Table:
    """A leading column whose name is taken gets ``key.`` before it."""
    for at, (name, values) in enumerate(columns):
        while name in table.column_names:
            name = f"key.{name}"
        table = table.add_column(at, name, values)
    return table
