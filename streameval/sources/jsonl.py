"""JSON Lines. Arrow parses a slab whose fields keep one type; Python's json takes one with NaN or mixed types."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from streameval.core.arrays import Array
from streameval.core.errors import InputError, quoted
from streameval.sources import cells
from streameval.sources.chunks import Chunk, Kind, Need, Piece, Place, cell_error
from streameval.sources.names import FieldPath, field_path, follow, matches, unknown_column
from streameval.sources.slabs import NO_QUOTING, Slab, TextFile

# Writers may leave out a null field, so a name is unknown only if this much text goes by without it.
MAX_SEARCH_BYTES = 16 << 20

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


class JsonReader:
    """Reads the JSON Lines files of one source, and remembers which fields any of them has had."""

    def __init__(self) -> None:
        self._seen: dict[FieldPath, None] = {}
        self._unseen: dict[str, str] = {}
        self._searched = 0

    def pieces(self, file: TextFile, needs: Sequence[Need]) -> Iterator[Piece]:
        fields: dict[Need, tuple[FieldPath, pa.DataType]] = {}
        for slab in file.slabs(NO_QUOTING):
            if len(fields) < len(needs):
                self._search(file.name, slab, needs, fields)
            yield _parse(file.name, slab, needs, dict(fields))

    def finish(self) -> None:
        for name, origin in self._unseen.items():
            if not matches(name, names := [".".join(path) for path in self._seen]):
                raise unknown_column(name, names, origin)

    def _search(
        self, origin: str, slab: Slab, needs: Sequence[Need], fields: dict[Need, tuple[FieldPath, pa.DataType]]
    ) -> None:
        shapes = set()
        for _, record in _records(origin, slab):
            values = dict(leaves(record))
            if (shape := tuple(values)) in shapes:
                continue
            shapes.add(shape)
            self._seen.update(dict.fromkeys(shape))
            for need in needs:
                if need not in fields and matches(need.name, [".".join(path) for path in shape]):
                    path = field_path(need.name, shape, origin)
                    fields[need] = path, _arrow_type(values[path], need)
            if len(fields) == len(needs):
                return
        for need in needs:
            if need not in fields:
                self._unseen.setdefault(need.name, origin)
        self._searched += len(slab.text)
        if self._searched > MAX_SEARCH_BYTES:
            self.finish()


def leaves(record: Mapping[str, Any], parent: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from leaves(value, (*parent, name))
        else:
            yield (*parent, name), value


def _arrow_type(sample: object, need: Need) -> pa.DataType:
    if need.kind is Kind.NUMBER and not isinstance(sample, str):
        return pa.float64()
    return _TYPES.get(type(sample), pa.string() if need.kind is Kind.TEXT else pa.int64())


def _parse(origin: str, slab: Slab, needs: Sequence[Need], fields: dict[Need, tuple[FieldPath, pa.DataType]]) -> Piece:
    def place(row: int) -> str:
        return f"{origin}, line {next(itertools.islice(_records(origin, slab), row, None))[0]:,}"

    try:
        table = read_typed(slab.text, dict(fields.values()))
        rows, found = len(table), {need: follow(table, path).combine_chunks() for need, (path, _) in fields.items()}
    except pa.ArrowException:
        records = [record for _, record in _records(origin, slab, {path[-1] for path, _ in fields.values()})]
        rows, found = len(records), {need: _gather(records, path, need, place) for need, (path, _) in fields.items()}
    columns = {need: cells.typed(found.get(need, pa.nulls(rows)), need, place) for need in needs}
    yield Chunk(columns, rows, place, slab.size)


def read_typed(text: bytes | memoryview, types: Mapping[FieldPath, pa.DataType]) -> pa.Table:
    """Raises an ArrowException unless every line is standard JSON, with these fields of these types or null."""
    if not types:
        raise pa.ArrowInvalid("there is no field to count rows by")
    table = pyarrow.json.read_json(
        pa.BufferReader(pa.py_buffer(text)),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
        pyarrow.json.ParseOptions(pa.schema(_fields(types)), unexpected_field_behavior="ignore"),
    )
    table.validate(full=True)
    return table


def _fields(types: Mapping[FieldPath, pa.DataType]) -> list[tuple[str, pa.DataType]]:
    def inside(name: str) -> pa.DataType:
        return pa.struct(_fields({path[1:]: kind for path, kind in types.items() if path[0] == name}))

    return [(name, types[name,] if (name,) in types else inside(name)) for name in dict.fromkeys(p[0] for p in types)]


def _records(origin: str, slab: Slab, unique: set[str] | None = None) -> Iterator[tuple[int, dict[str, Any]]]:
    def checked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if unique and len(record) < len(pairs):
            for name in unique:
                if sum(key == name for key, _ in pairs) > 1:
                    raise ValueError(f"the field {quoted(name)} is doubled")
        return record

    decode = json.JSONDecoder(object_pairs_hook=checked).decode
    for number, line in enumerate(slab.text.tobytes().splitlines(), slab.first_line):
        if line.strip():
            try:
                record = decode(line.decode())
                if not isinstance(record, dict):
                    raise ValueError("it is not an object")
            except (ValueError, RecursionError) as error:
                raise InputError(f"{origin}, line {number:,}: {line_problem(line, error)}") from None
            yield number, record


def line_problem(line: bytes, error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError) or b"\0" in line:
        return "this is not UTF-8 text; name its --encoding or its --format"
    reason = f"{error.msg} at character {error.colno:,}" if isinstance(error, json.JSONDecodeError) else str(error)
    return f"expected one JSON object a line, but found {quoted(line[:200].decode(errors='replace'))} ({reason})"


def value_at(record: Any, path: FieldPath) -> Any:
    for name in path:
        record = record.get(name) if isinstance(record, dict) else None
    return record


def _gather(records: list[dict[str, Any]], path: FieldPath, need: Need, place: Place) -> Array:
    values = [value_at(record, path) for record in records]
    kinds = list(map(type, values))
    for row in sorted(kinds.index(kind) for kind in (dict, list) if kind in kinds):
        raise cell_error(place(row), need.name, f"{quoted(values[row])} is not a single value")
    if need.kind is Kind.NUMBER and str in kinds:
        texts = (int(value) if isinstance(value, bool) else value for value in values)
        return pa.array([None if text is None else str(text).encode(errors="replace") for text in texts]).cast("string")
    return np.array(values, object)
