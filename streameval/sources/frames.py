"""Data that is already in the process: frames, relations, Arrow streams and iterables of batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Array, is_polars_only, unwrap
from streameval.inputs.arrow_types import unreadable, with_declared_type
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.selection import require_one_length
from streameval.sources import cells
from streameval.sources.chunks import CHUNK_ROWS, Chunk, Need, Piece, by_row
from streameval.sources.names import (
    FieldPath,
    element_index,
    field_path,
    field_paths,
    follow,
    list_name,
    matches,
    paths_in,
    stored_name,
)

# The module in `jobs` that serves each library's distributed frames.
ENGINES = {"dask": "dask", "dask_expr": "dask", "pyspark": "spark"}
UNNAMED = "the data"


def library_of(data: object) -> str:
    return type(data).__module__.partition(".")[0].lstrip("_")


def is_frame(data: object) -> bool:
    """As opposed to an iterable of frames."""
    has_arrow = hasattr(data, "__arrow_c_stream__") or hasattr(data, "to_batches")
    return has_arrow or isinstance(data, Mapping) or hasattr(data, "iloc") or library_of(data) in ("polars", "duckdb")


def is_one_shot(data: object) -> bool:
    return isinstance(data, Iterator | pa.RecordBatchReader) or _is_cursor(data)


def _is_cursor(data: object) -> bool:
    """What DuckDB's ``execute`` returns, as opposed to a relation."""
    return library_of(data) == "duckdb" and hasattr(type(data), "cursor")


def frame_pieces(data: Any, needs: Sequence[Need], chunk_rows: int, origin: str) -> Iterator[Piece]:
    if library_of(data) in ENGINES:
        raise InputError("only `accumulate` runs on Dask and Spark; for this, write the columns to Parquet first")
    if not is_frame(data) and not isinstance(data, Iterable):
        raise InputError(f"cannot read a {type(data).__name__}; pass paths, a frame, or an iterable of batches")
    first = 0
    for frame in [data] if is_frame(data) else data:
        for chunk in frame_chunks(frame, needs, first, chunk_rows, origin):
            first += chunk.rows
            yield iter([chunk])


def frame_chunks(frame: Any, needs: Sequence[Need], first: int, chunk_rows: int, origin: str) -> Iterator[Chunk]:
    if not is_frame(frame):
        raise InputError(f"a batch must be a table, frame or dict of named columns, not a {type(frame).__name__}")
    if isinstance(frame, Mapping) or hasattr(frame, "iloc"):
        columns, paths = _pick(frame, needs)
        yield from column_chunks(columns, origin, first, chunk_rows, paths=paths)
        return
    if library_of(frame) == "polars" and _needs_polars_only_types(frame, needs):
        for part in _polars_parts(frame, needs):
            yield from frame_chunks(part.to_dict(), needs, first, chunk_rows, origin)
            first += len(part)
        return
    schema, batches = _arrow_batches(frame, needs)
    paths = field_paths(needs, paths_in(schema), origin)
    for batch in batches:
        _require_sound(batch)
        yield from batch_chunks(batch, paths, origin, first, chunk_rows)
        first += len(batch)


def _require_sound(batch: pa.RecordBatch) -> None:
    """Arrow trusts what another library exports. Polars before 1.43 exports a sliced struct with rows out of step."""
    try:
        batch.validate()
    except pa.ArrowInvalid as error:
        raise InputError(f"{UNNAMED} is not valid Arrow ({error}); upgrade the library that made it") from error


def batch_chunks(
    batch: pa.RecordBatch,
    paths: Mapping[Need, FieldPath],
    origin: str,
    first: int,
    chunk_rows: int,
    row_size: float = 0,
) -> Iterator[Chunk]:
    columns = {need: _column_at(batch, path) for need, path in paths.items()}
    return column_chunks(columns, origin, first, chunk_rows, row_size, paths)


def _column_at(batch: pa.RecordBatch, path: FieldPath) -> pa.Array:
    field = batch.schema.field(path[0])
    for name in path[1:]:
        field = field.type.field(name)
    return with_declared_type(follow(batch, path), field)


def column_chunks(
    columns: Mapping[Need, Array],
    origin: str,
    first: int,
    chunk_rows: int,
    row_size: float = 0,
    paths: Mapping[Need, FieldPath] | None = None,
) -> Iterator[Chunk]:
    """`paths` has the field at which each column was found, if a name may pick an element of it."""
    elements = {need: element_index(need.name, path) for need, path in (paths or {}).items()}
    require_one_length({need.name: len(values) for need, values in columns.items()})
    total = len(next(iter(columns.values())))
    for start in range(0, total, chunk_rows):
        rows, place = min(chunk_rows, total - start), by_row(origin, first + start)
        part = {
            need: cells.typed(values[start : start + rows], need, place, elements.get(need))
            for need, values in columns.items()
        }
        yield Chunk(part, rows, place, rows * row_size)


def top_columns(names: Sequence[Any], needs: Sequence[Need]) -> list[Any]:
    """The columns that hold what is needed, themselves, in a nested field or as an element."""
    texts = list(map(str, names))
    wanted = set()
    for need in needs:
        dots = [at for at, letter in enumerate(need.name) if letter == "."]
        outer = [list_name(need.name), *(need.name[:dot] for dot in dots)]
        found = matches(need.name, texts) or [at for name in outer for at in matches(name, texts)]
        wanted.update(found or [texts.index(field_path(need.name, [(text,) for text in texts], UNNAMED)[0])])
    return [names[at] for at in sorted(wanted)]


def index_levels(names: Sequence[Any], dtype: Any, columns: Sequence[Any]) -> dict[str, int]:
    """The levels of a pandas index that can be asked for as columns, by name. A column of that name wins.

    An index of times that has no name is called "index", as it is after ``reset_index``.
    """
    if list(names) == [None] and (dtype.kind == "M" or dtype.name.startswith("period")):
        names = ["index"]
    texts = list(map(str, columns))
    return {str(name): level for level, name in enumerate(names) if name is not None and not matches(str(name), texts)}


def _pick(frame: Any, needs: Sequence[Need]) -> tuple[dict[Need, Array], dict[Need, FieldPath]]:
    """From pandas or a dict, by position and without a copy where the type allows."""
    names = list(frame.keys())
    levels = {} if isinstance(frame, Mapping) else index_levels(frame.index.names, frame.index.dtype, names)
    names.extend(levels)
    for need in needs:
        if stored_name(need.name, texts := list(map(str, names))):
            field_path(need.name, [(text,) for text in texts], UNNAMED)
    arrays: dict[FieldPath, Array] = {
        (str(name),): unwrap(frame.index.get_level_values(levels[name]) if name in levels else frame[name], str(name))
        for name in top_columns(names, needs)
    }
    for (name,), array in list(arrays.items()):
        # pandas holds a struct column as dicts.
        is_named = any(stored_name(need.name, [name]) for need in needs)
        if isinstance(array, np.ndarray) and array.dtype == object and not is_named:
            with suppress(pa.ArrowException, OverflowError):
                array = pa.array(array, from_pandas=True)
        if isinstance(array, pa.StructArray):
            batch = pa.record_batch([array], [name])
            arrays.update({path: follow(batch, path) for path in paths_in(batch.schema)})
    paths = field_paths(needs, list(arrays), UNNAMED)
    picked = {need: arrays[path] for need, path in paths.items()}
    return {need: array if getattr(array, "ndim", 1) else array.reshape(1) for need, array in picked.items()}, paths


def _needs_polars_only_types(frame: Any, needs: Sequence[Need]) -> bool:
    if not hasattr(frame, "collect_schema"):
        return False
    schema = frame.collect_schema()
    return any(is_polars_only(schema[name]) for name in top_columns(schema.names(), needs))


def _polars_parts(frame: Any, needs: Sequence[Need]) -> Iterable[Any]:
    """The needed columns of a Polars frame, lazy or not, as frames that are in memory."""
    frame = frame.select(top_columns(frame.collect_schema().names(), needs))
    return frame.collect_batches() if hasattr(frame, "collect_batches") else [frame]


def _stream(frame: Any) -> pa.RecordBatchReader:
    try:
        return pa.RecordBatchReader.from_stream(frame)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise unreadable(f"a column of {UNNAMED}", error) from error


def _scan(dataset: Any, columns: list[str]) -> pa.RecordBatchReader:
    """By default a dataset loads whole row groups of several files ahead."""
    from pyarrow.dataset import ParquetFileFormat, ParquetFragmentScanOptions

    options: dict[str, Any] = {}
    if isinstance(getattr(dataset, "format", None), ParquetFileFormat):
        # Options that the user set, such as for decryption, stay.
        if dataset.format.default_fragment_scan_options.equals(ParquetFragmentScanOptions()):
            buffered = ParquetFragmentScanOptions(use_buffered_stream=True, buffer_size=1 << 20, pre_buffer=False)
            options["fragment_scan_options"] = buffered
        options |= {"batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}
    return dataset.scanner(columns=columns, **options).to_reader()


def _duckdb_columns(columns: Sequence[str], needs: Sequence[Need]) -> list[str]:
    """As `top_columns`. If a file or a subquery has V and v, DuckDB renames v to v_1, and "v" would then find V."""
    for column in columns:
        old_name, _, suffix = column.rpartition("_")
        twins = matches(old_name, columns) if suffix == "1" and old_name not in columns else []
        if twins and old_name in top_columns([*columns, old_name], needs):
            raise InputError(
                f"{quoted(old_name)} could be the column {quoted(columns[twins[0]])} or {quoted(column)}, since DuckDB "
                "renames a column that differs from another only in case; name one of those two"
            )
    return top_columns(columns, needs)


def _arrow_batches(frame: Any, needs: Sequence[Need]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
    """Engines are asked for the needed columns only."""
    if isinstance(frame, pa.RecordBatch):
        return frame.schema, [frame]
    if hasattr(frame, "scanner"):
        frame = _scan(frame, top_columns(frame.schema.names, needs))
    elif hasattr(frame, "collect_schema"):
        names = top_columns(frame.collect_schema().names(), needs)
        frame = frame.select(names)
        if hasattr(frame, "collect_batches"):
            parts = (batch for part in frame.collect_batches() for batch in _stream(part))
            return _stream(frame.clear().collect()).schema, parts
    elif _is_cursor(frame):
        _duckdb_columns([name for name, *_ in frame.description or ()], needs)
        frame = frame.to_arrow_reader(CHUNK_ROWS)
    elif library_of(frame) == "duckdb" and hasattr(frame, "project"):
        # By position, since DuckDB takes the name v for a column V.
        names = _duckdb_columns(frame.columns, needs)
        aliases = ((at + 1, name.replace('"', '""')) for at, name in enumerate(frame.columns) if name in names)
        frame = frame.project(", ".join(f'#{position} AS "{alias}"' for position, alias in aliases))
    elif hasattr(frame, "projected_schema"):
        frame = frame.to_reader()
    if not hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "dtype") or isinstance(frame, pa.ChunkedArray):
        raise InputError(f"cannot read a {type(frame).__name__}; pass a frame, a relation or an Arrow stream")
    reader = frame if isinstance(frame, pa.RecordBatchReader) else _stream(frame)
    return reader.schema, reader
