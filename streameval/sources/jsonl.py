"""JSON Lines. Arrow parses a slab whose fields keep one type; Python's json takes any other, and words the errors."""

import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from streameval.core.arrays import Array
from streameval.core.errors import InputError, quoted
from streameval.sources import cells
from streameval.sources.chunks import Chunk, Kind, Need, Piece, Place, cell_error
from streameval.sources.names import FieldPath, dotted, field_path, follow, loose, matches, unknown_column
from streameval.sources.slabs import NO_QUOTING, Slab, TextFile, split_lines

# Writers may leave out a null field, so a name is unknown only if this much text goes by without it.
MAX_SEARCH_BYTES = 16 << 20

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_SAMPLE_RECORDS = 1000


class JsonReader:
    """Reads the JSON Lines files of one source, and remembers which fields any of them has had."""

    def __init__(self) -> None:
        self._seen: dict[FieldPath, None] = {}
        self._unseen: dict[str, str] = {}
        self._searched = 0

    def pieces(self, file: TextFile, needs: Sequence[Need], optional: Sequence[Need]) -> Iterator[Piece]:
        paths: dict[Need, FieldPath] = {}
        for slab in file.slabs(NO_QUOTING):
            if not all(need in paths for need in needs):
                self._search(file.name, slab, needs, optional, paths)
            yield _parse(file.name, slab, needs, dict(paths))

    def finish(self) -> None:
        for name, origin in self._unseen.items():
            if not matches(name, dotted(self._seen)):
                raise unknown_column(name, dotted(self._seen), origin)

    def _search(
        self, origin: str, slab: Slab, needs: Sequence[Need], optional: Sequence[Need], paths: dict[Need, FieldPath]
    ) -> None:
        shapes = set()
        for _, record in _records(origin, slab):
            if (shape := tuple(dict(leaves(record)))) in shapes:
                continue
            shapes.add(shape)
            self._seen.update(dict.fromkeys(shape))
            for need in (*needs, *optional):
                if need not in paths and matches(need.name, dotted(shape)):
                    paths[need] = field_path(need.name, shape, origin)
            if all(need in paths for need in needs):
                return
        for need in needs:
            if need not in paths:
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


def value_at(record: Any, path: FieldPath) -> Any:
    for name in path:
        record = record.get(name) if isinstance(record, dict) else None
    return record


def _parse(origin: str, slab: Slab, needs: Sequence[Need], paths: Mapping[Need, FieldPath]) -> Piece:
    def place(row: int) -> str:
        return f"{origin}, line {next(itertools.islice(_records(origin, slab), row, None))[0]:,}"

    found = None
    with suppress(pa.ArrowException):
        table = _read_with_nan(slab.text, _sampled_types(origin, slab, paths))
        rows, found = len(table), {need: follow(table, path).combine_chunks() for need, path in paths.items()}
    if found is None or any(found[need].null_count and _may_be_respelled(slab, path) for need, path in paths.items()):
        records = [record for _, record in _records(origin, slab, {name for path in paths.values() for name in path})]
        rows, found = len(records), {need: _gather(records, path, need, place) for need, path in paths.items()}
    columns = dict.fromkeys(needs, pa.nulls(rows)) | found
    yield Chunk({need: cells.typed(values, need, place) for need, values in columns.items()}, rows, place, slab.size)


def _sampled_types(origin: str, slab: Slab, paths: Mapping[Need, FieldPath]) -> dict[FieldPath, pa.DataType]:
    """From each field's first value. A wrong guess costs only time."""
    types = {}
    for need, path in paths.items():
        values = (value_at(record, path) for _, record in itertools.islice(_records(origin, slab), _SAMPLE_RECORDS))
        kind = next((type(value) for value in values if value is not None and value == value), int)
        types[path] = pa.float64() if need.kind is Kind.NUMBER and kind is int else _TYPES.get(kind, pa.null())
    return types


def _read_with_nan(text: memoryview, types: Mapping[FieldPath, pa.DataType]) -> pa.Table:
    """Python's json writes NaN, which Arrow refuses. It is read as null, unless that may have changed a string."""
    try:
        return read_typed(text, types)
    except pa.ArrowException:
        if any(re.search("NaN|null", name) for name in dotted(types)):
            raise
        table = read_typed(text.tobytes().replace(b"NaN", b"null"), types)
        strings = (follow(table, path) for path, kind in types.items() if kind == pa.string())
        if any(pc.any(pc.match_substring(values, "null")).as_py() for values in strings):
            raise
        return table


def read_typed(text: bytes | memoryview, types: Mapping[FieldPath, pa.DataType]) -> pa.Table:
    """Raises an ArrowException unless every line is one standard JSON object, with fields of these types or null."""
    if not types:
        raise pa.ArrowInvalid("there is no field to count rows by")
    objects = _count_objects(text)
    table = pyarrow.json.read_json(
        pa.BufferReader(pa.py_buffer(text)),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
        pyarrow.json.ParseOptions(pa.schema(_fields(types)), unexpected_field_behavior="ignore"),
    )
    if len(table) != objects:
        raise pa.ArrowInvalid("the objects are not one to a line")
    table.validate(full=True)
    return table


def _count_objects(text: bytes | memoryview) -> int:
    """Arrow pays no heed to lines, so its rows are held against the lines that open an object."""
    codes = np.frombuffer(text, np.uint8)
    firsts = np.concatenate([codes[:1], codes[1:][codes[:-1] <= ord("\r")]])
    firsts = firsts[(firsts != ord("\n")) & (firsts != ord("\r"))]
    if (firsts != ord("{")).any():
        raise pa.ArrowInvalid("a line does not open with an object")
    return len(firsts)


def _fields(types: Mapping[FieldPath, pa.DataType]) -> list[tuple[str, pa.DataType]]:
    def inside(name: str) -> pa.DataType:
        return pa.struct(_fields({path[1:]: kind for path, kind in types.items() if path[0] == name}))

    return [(name, types[name,] if (name,) in types else inside(name)) for name in dict.fromkeys(p[0] for p in types)]


def _may_be_respelled(slab: Slab, path: FieldPath) -> bool:
    """Whether some key, in another case or nesting, could hold a value that was read as missing."""
    text = cells.one_cell(slab.text)
    for name in path:
        words = "|".join(map(re.escape, {word.strip() for word in name.split(".")}))
        alike = pc.count_substring_regex(text, rf'(?i)[".] *({words})(\.[^"]*| *)"\s*:')[0].as_py()
        if alike > pc.count_substring_regex(text, rf'"{re.escape(name)}"\s*:')[0].as_py():
            return True
    return False


def _records(origin: str, slab: Slab, unique: Collection[str] = ()) -> Iterator[tuple[int, dict[str, Any]]]:
    def checked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs):
            for name in unique:
                if sum(key == name for key, _ in pairs) > 1:
                    raise ValueError(f"the field {quoted(name)} is doubled")
        return record

    decode = json.JSONDecoder(object_pairs_hook=checked).decode
    for number, line in enumerate(split_lines(slab.text), slab.first_line):
        if line.strip():
            try:
                record = decode(line.decode())
                if not isinstance(record, dict):
                    raise ValueError("it is not an object")
            except (ValueError, RecursionError) as error:
                raise InputError(f"{origin}, line {number:,}: {line_problem(line.rstrip(), error)}") from None
            yield number, record


def line_problem(line: bytes, error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError) or b"\0" in line:
        return "this is not UTF-8 text; name its --encoding or its --format"
    reason = f"{error.msg} at character {error.pos + 1:,}" if isinstance(error, json.JSONDecodeError) else str(error)
    return f"expected one JSON object a line, but found {quoted(line[:200].decode(errors='replace'))} ({reason})"


def _gather(records: list[dict[str, Any]], path: FieldPath, need: Need, place: Place) -> Array:
    values = [value_at(record, path) for record in records]
    for row, value in enumerate(values):
        if isinstance(value, dict | list):
            raise cell_error(place(row), need.name, f"{quoted(value)} is not a single value")
        if value is None and (problem := _other_shape(records[row], path)):
            raise cell_error(place(row), need.name, problem)
    if need.kind is Kind.NUMBER and str in map(type, values):
        texts = (int(value) if isinstance(value, bool) else value for value in values)
        return pa.array([None if text is None else str(text).encode(errors="replace") for text in texts]).cast("string")
    return np.array(values, object)


def _other_shape(record: dict[str, Any], path: FieldPath) -> str | None:
    """Why a record without a value at `path` cannot be taken to lack one."""
    fields, name = dict(leaves(record)), loose(".".join(path))
    for other, value in fields.items() if path not in fields else ():
        if value is None or value != value:
            continue
        if other == path[: len(other)]:
            return f"{quoted('.'.join(other))} is {quoted(value)} here, but an object on other lines"
        if loose(".".join(other)) == name:
            return f"the field is written {quoted(list(other))} here, but {quoted(list(path))} on other lines"
    return None
