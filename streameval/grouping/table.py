"""Many results as one Arrow table, whose column names are those that rules use."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from streameval.core.result import Record, is_interval


def arrow_table(rows: Sequence[tuple[Mapping[str, Any], Record]], example: Record) -> pa.Table:
    """Each row is some leading cells and a result. NaN becomes null. `example` gives the columns if there is no row."""
    columns: dict[str, list[Any]] = {name: [] for name, _ in _cells(example)}
    for _, result in rows:
        for name, value in _cells(result):
            columns[name].append(None if value != value else value)
    types = {name: _type(value) for name, value in _cells(example)}
    names = rows[0][0] if rows else ()
    leading: dict[str, list[Any]] = {}
    for name in names:
        title = name
        while title in columns or title in leading:
            title = f"key.{title}"
        leading[title] = [cells[name] for cells, _ in rows]
    return pa.table({**leading, **{name: pa.array(values, types[name]) for name, values in columns.items()}})


def _type(value: object) -> pa.DataType:
    if isinstance(value, str | bool):
        return pa.string() if isinstance(value, str) else pa.bool_()
    return pa.int64() if isinstance(value, int) else pa.float64()


def _cells(record: Record, before: str = "", after: str = "") -> Iterator[tuple[str, Any]]:
    for name in record._names():
        value = getattr(record, name)
        if name == record._tag:
            continue
        if isinstance(value, int | float):
            yield f"{before}{name}{after}", value
        elif is_interval(name) and value is not None:
            yield f"{before}{name}_low{after}", value[0]
            yield f"{before}{name}_high{after}", value[1]
        elif isinstance(value, Record):
            yield from _cells(value, f"{name}.")
        elif isinstance(value, Mapping):
            yield from ((f"{name}@{key}", item) for key, item in value.items())
        elif name == "notes":
            yield name, " ".join(value)
        elif name == "quantiles":
            for entry in value:
                names = (f"quantile{end}@{entry.q}" for end in ("", "_bounds_low", "_bounds_high"))
                yield from zip(names, (entry.value, *entry.bounds), strict=True)
        elif value and isinstance(value[0], Record):
            for entry in value:
                yield from _cells(entry, after=f"@{getattr(entry, entry._tag)}")
