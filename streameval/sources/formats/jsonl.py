"""JSON Lines. Arrow parses a block whose fields keep one type; Python's json takes any other, and words the errors."""

import itertools
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from streameval.inputs.arrays import Array
from streameval.inputs.errors import InputError, quoted
from streameval.sources import cells, lists
from streameval.sources.chunks import CellError, Chunk, Need, OnBad, Piece, ReadAs
from streameval.sources.formats.blocks import Block, TextFile, split_lines
from streameval.sources.formats.json_array import json_blocks
from streameval.sources.names import (
    FieldPath,
    dotted,
    element_index,
    field_paths,
    follow,
    loose,
    stored_name,
    unknown_column,
)
from streameval.sources.scan import Scan

# Writers may leave out a null field, so a name is unknown only if this much text goes by without it.
MAX_SEARCH_BYTES = 16 << 20

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_SAMPLE_RECORDS = 1000
_ONE_OBJECT = (
    "the whole file is one JSON object, and so one row; write one object for each row, "
    "as pandas does with to_json(orient='records', lines=True)"
)


class JsonReader:
    """Reads the JSON Lines files of one source, and remembers which fields any of them has had."""

    def __init__(self) -> None:
        self._seen: dict[FieldPath, None] = {}
        # Each name that a file has lacked, with that file and a hint.
        self._unseen: dict[str, tuple[str, str]] = {}
        self._searched = 0

    def pieces(self, scan: Scan, text: TextFile) -> Iterator[Piece]:
        paths: dict[Need, FieldPath] = {}
        for block in json_blocks(text):
            if not all(need in paths for need in scan.needs):
                self._find_fields(scan, block, paths)
            yield _parse(scan.file.name, block, scan.needs, dict(paths))

    def finish(self) -> None:
        """Refuses a name that no file has had."""
        for name, (origin, hint) in self._unseen.items():
            if not stored_name(name, dotted(self._seen)):
                raise unknown_column(name, dotted(self._seen), origin, hint)

    def _find_fields(self, scan: Scan, block: Block, paths: dict[Need, FieldPath]) -> None:
        """Adds to `paths` the needed fields that the block's records have."""
        origin, needs = scan.file.name, scan.needs
        shapes = set()
        for _, record in records_in(block, _refusal(origin, block)):
            if (shape := tuple(fields_of(record))) in shapes:
                continue
            shapes.add(shape)
            self._seen.update(dict.fromkeys(shape))
            sought = (need for need in (*needs, *scan.optional) if need not in paths)
            found = [need for need in sought if stored_name(need.name, dotted(shape))]
            paths |= field_paths(found, shape, origin)
            if all(need in paths for need in needs):
                return
        for need in needs:
            if need not in paths:
                self._unseen.setdefault(need.name, (origin, f" Here {_ONE_OBJECT}." if _is_one_line(block) else ""))
        self._searched += len(block.text)
        if self._searched > MAX_SEARCH_BYTES:
            self.finish()


def _is_one_line(block: Block) -> bool:
    return block.first_line == block.lines == 1 and block.line_word == "line"


def _leaves(record: Mapping[str, object], parent: FieldPath = ()) -> Iterator[tuple[FieldPath, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*parent, name))
        else:
            yield (*parent, name), value


def fields_of(record: Mapping[str, object]) -> list[FieldPath]:
    """Those of its leaves, and of its Spark ML vectors."""
    paths = [path for path, _ in _leaves(record)]
    with_type = [path[:-1] for path in paths if len(path) > 1 and path[-1] == "type"]
    return paths + [path for path in with_type if lists.is_list(_value_at(record, path))]


def _value_at(record: object, path: FieldPath) -> object:
    for name in path:
        record = record.get(name) if isinstance(record, dict) else None
    return record


def _parse(origin: str, block: Block, needs: Sequence[Need], paths: Mapping[Need, FieldPath]) -> Piece:
    refuse = _refusal(origin, block)

    def place(row: int) -> str:
        return f"{origin}, {block.line_word} {next(itertools.islice(records_in(block, refuse), row, None))[0]:,}"

    def refuse_cell(need: Need, row: int, problem: str) -> None:
        if _is_one_line(block):
            problem = f"{problem}. Here {_ONE_OBJECT}"
        raise CellError(place(row), need.name, problem)

    if found := uniform_columns(block, paths, refuse):
        rows = len(next(iter(found.values())))
    else:
        records = [record for _, record in records_in(block, refuse, paths.values())]
        rows = len(records)
        found = {need: gather(records, path, need, partial(refuse_cell, need)) for need, path in paths.items()}
    absent = {need: pa.nulls(rows) for need in needs if need not in found}
    yield Chunk(cells.converted(found, paths, place) | absent, rows, place, block.size)


def _refusal(origin: str, block: Block) -> OnBad:
    def refuse(number: int, problem: str) -> None:
        raise InputError(f"{origin}, {block.line_word} {number:,}: {problem}") from None

    return refuse


def uniform_columns(block: Block, paths: Mapping[Need, FieldPath], on_bad: OnBad) -> dict[Need, Array] | None:
    """None unless every line is good, and each field keeps one type and one spelling."""
    try:
        types = _sampled_types(block, paths, on_bad)
        table = _read_typed(block.text, types)
    except pa.ArrowException:
        return None
    found = {need: follow(table, path).combine_chunks() for need, path in paths.items()}
    if any(found[need].null_count and _may_be_respelled(block, path) for need, path in paths.items()):
        return None
    return found


def _sampled_types(block: Block, paths: Mapping[Need, FieldPath], on_bad: OnBad) -> dict[FieldPath, pa.DataType]:
    """From each field's first value. A wrong guess costs only time."""
    types = {}
    for need, path in paths.items():
        values = (_value_at(record, path) for _, record in itertools.islice(records_in(block, on_bad), _SAMPLE_RECORDS))
        first = next((value for value in values if value is not None and value == value), 0)
        types[path] = _type_like(first, need, path)
    return types


def _type_like(value: object, need: Need, path: FieldPath) -> pa.DataType:
    if lists.is_list(value) and _takes_lists(need, path):
        is_scores = need.kind is ReadAs.NUMBER or element_index(need.name, path) is None
        return lists.VECTOR if isinstance(value, dict) else pa.list_(pa.float64() if is_scores else pa.int64())
    return pa.float64() if need.kind is ReadAs.NUMBER and type(value) is int else _TYPES.get(type(value), pa.null())


def _takes_lists(need: Need, path: FieldPath) -> bool:
    return need.holds_classes or element_index(need.name, path) is not None


def _read_typed(text: memoryview, types: Mapping[FieldPath, pa.DataType]) -> pa.Table:
    """Raises an ArrowException unless every line is one standard JSON object, with fields of these types or null."""
    if not types:
        raise pa.ArrowInvalid("there is no field to count rows by")
    objects = _count_objects(text)
    standard = pa.py_buffer(text)
    # Python's json writes NaN, which Arrow refuses. A quote that follows a letter cannot be inside a string.
    if re.search(b"NaN", text):
        standard = pc.replace_substring_regex(cells.one_cell(text), r'(\w" ?: ?)NaN', r"\1null")[0].as_buffer()
    table = pyarrow.json.read_json(
        pa.BufferReader(standard),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(standard) + 1),
        pyarrow.json.ParseOptions(pa.schema(_fields(types)), unexpected_field_behavior="ignore"),
    )
    if len(table) != objects:
        raise pa.ArrowInvalid("the objects are not one to a line")
    table.validate(full=True)
    return table


def _count_objects(text: memoryview) -> int:
    """Arrow pays no heed to lines, so its rows are checked against the lines that open an object."""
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


def _may_be_respelled(block: Block, path: FieldPath) -> bool:
    """Whether some key, in another case or nesting, could hold a value that was read as missing."""
    text = cells.one_cell(block.text)
    for name in path:
        words = "|".join(map(re.escape, {word.strip() for word in name.split(".")}))
        alike = pc.count_substring_regex(text, rf'(?i)[".] *({words})(\.[^"]*| *)"\s*:')[0].as_py()
        if alike > pc.count_substring_regex(text, rf'"{re.escape(name)}"\s*:')[0].as_py():
            return True
    return False


def records_in(block: Block, on_bad: OnBad, paths: Iterable[FieldPath] = ()) -> Iterator[tuple[int, dict[str, object]]]:
    """Each with the number of its line. No name in `paths` may be doubled."""
    unique = {name for path in paths for name in path}

    def checked(pairs: list[tuple[str, object]]) -> dict[str, object]:
        record = dict(pairs)
        if len(record) < len(pairs):
            for name in unique:
                if sum(key == name for key, _ in pairs) > 1:
                    raise ValueError(f"the field {quoted(name)} is doubled")
        return record

    decode = json.JSONDecoder(object_pairs_hook=checked).decode
    for number, line in enumerate(split_lines(block.text), block.first_line):
        if line.strip():
            try:
                record = decode(line.decode())
                if not isinstance(record, dict):
                    raise ValueError("it is not an object")
            except (ValueError, RecursionError) as error:
                on_bad(number, _line_problem(line.rstrip(), error))
            else:
                yield number, record


def _line_problem(line: bytes, error: Exception) -> str:
    if b"\0" in line:
        return "it holds NUL bytes, which JSON never does; the file may be damaged"
    if isinstance(error, UnicodeDecodeError):
        return "this is not UTF-8 text; name its --encoding, such as cp1252"
    if line.lstrip().startswith(b"{") and line.endswith((b"{", b"[", b",")):
        return "this object goes on over several lines; write one JSON object a line, or one array of objects"
    reason = f"{error.msg} at character {error.pos + 1:,}" if isinstance(error, json.JSONDecodeError) else str(error)
    return f"expected one JSON object a line, but found {quoted(line[:200].decode(errors='replace'))} ({reason})"


def gather(records: Sequence[dict[str, object]], path: FieldPath, need: Need, on_bad: OnBad) -> Array:
    """A field's values as Python objects. `on_bad` hears of rows, counted from 0."""
    values = [_value_at(record, path) for record in records]
    array = np.fromiter(values, object, len(values))
    takes_lists = _takes_lists(need, path)
    has_lists = takes_lists and lists.holds_lists(array)
    is_number = need.kind is ReadAs.NUMBER
    for row, value in enumerate(values):
        if isinstance(value, dict | list) and not (has_lists and lists.is_list(value)):
            can_pick = is_number and not takes_lists and lists.is_list(value)
            on_bad(row, lists.picking_advice(value, need) if can_pick else f"{quoted(value)} is not a single value")
        if is_number and type(value) is int and abs(value) > sys.float_info.max:
            on_bad(row, f"{quoted(value)} does not fit a float64")
        if value is None and (problem := _other_shape(records[row], path)):
            on_bad(row, problem)
    return array


def _other_shape(record: dict[str, object], path: FieldPath) -> str | None:
    """Why a record without a value at `path` cannot be taken to lack one."""
    fields, name = dict(_leaves(record)), loose(".".join(path))
    if path in fields:
        return None
    for other, value in fields.items():
        if value is None or value != value:
            continue
        if other == path[: len(other)]:
            return f"{quoted('.'.join(other))} is {quoted(value)} here, but an object on other lines"
        if loose(".".join(other)) == name:
            return f"the field is written {quoted(list(other))} here, but {quoted(list(path))} on other lines"
    return None
