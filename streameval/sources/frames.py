"""Data that is already in the process: frames, relations, Arrow streams and iterables of batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.core.arrays import Array, unwrap
from streameval.core.errors import InputError
from streameval.core.selection import require_one_length
from streameval.sources import cells
from streameval.sources.chunks import CHUNK_ROWS, Chunk, Need, Piece, by_row
from streameval.sources.names import FieldPath, field_path, follow, matches, paths_in

# The module in `jobs` that serves each library's distributed frames.
ENGINES = {"dask": "dask", "dask_expr": "dask", "pyspark": "spark"}
_ORIGIN = "the data"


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


def frame_pieces(data: Any, needs: Sequence[Need], chunk_rows: int) -> Iterator[Piece]:
    if library_of(data) in ENGINES:
        raise InputError("only `accumulate` runs on Dask and Spark; for this, write the columns to Parquet first")
    if not is_frame(data) and not isinstance(data, Iterable):
        raise InputError(f"cannot read a {type(data).__name__}; pass paths, a frame, or an iterable of batches")
    first = 0
    for frame in [data] if is_frame(data) else data:
        for chunk in frame_chunks(frame, needs, first, chunk_rows):
            first += chunk.rows
            yield iter([chunk])


def frame_chunks(frame: Any, needs: Sequence[Need], first: int, chunk_rows: int) -> Iterator[Chunk]:
    if not is_frame(frame):
        raise InputError(f"a batch must be a table, frame or dict of named columns, not a {type(frame).__name__}")
    if isinstance(frame, Mapping) or hasattr(frame, "iloc"):
        yield from column_chunks(_pick(frame, needs), _ORIGIN, first, chunk_rows)
        return
    schema, batches = _arrow_batches(frame, needs)
    paths = {need: field_path(need.name, paths_in(schema), _ORIGIN) for need in needs}
    for batch in batches:
        yield from batch_chunks(batch, paths, _ORIGIN, first, chunk_rows)
        first += len(batch)


def batch_chunks(
    batch: pa.RecordBatch,
    paths: Mapping[Need, FieldPath],
    origin: str,
    first: int,
    chunk_rows: int,
    row_size: float = 0,
) -> Iterator[Chunk]:
    columns = {need: follow(batch, path) for need, path in paths.items()}
    return column_chunks(columns, origin, first, chunk_rows, row_size)


def column_chunks(
    columns: Mapping[Need, Array], origin: str, first: int, chunk_rows: int, row_size: float = 0
) -> Iterator[Chunk]:
    require_one_length({need.name: len(values) for need, values in columns.items()})
    total = len(next(iter(columns.values())))
    for start in range(0, total, chunk_rows):
        rows, place = min(chunk_rows, total - start), by_row(origin, first + start)
        part = {need: cells.typed(values[start : start + rows], need, place) for need, values in columns.items()}
        yield Chunk(part, rows, place, rows * row_size)


def top_columns(names: Sequence[Any], needs: Sequence[Need]) -> list[Any]:
    """The columns that hold what is needed, themselves or in a nested field."""
    texts = list(map(str, names))
    wanted = set()
    for need in needs:
        dots = [at for at, letter in enumerate(need.name) if letter == "."]
        found = matches(need.name, texts) or [at for dot in dots for at in matches(need.name[:dot], texts)]
        wanted.update(found or [texts.index(field_path(need.name, [(text,) for text in texts], _ORIGIN)[0])])
    return [names[at] for at in sorted(wanted)]


def _pick(frame: Any, needs: Sequence[Need]) -> dict[Need, Array]:
    """From pandas or a dict, by position and without a copy where the type allows."""
    names = list(frame.keys())
    for need in needs:
        if matches(need.name, texts := list(map(str, names))):
            field_path(need.name, [(text,) for text in texts], _ORIGIN)
    arrays: dict[FieldPath, Array] = {
        (str(name),): unwrap(frame[name], str(name)) for name in top_columns(names, needs)
    }
    for (name,), array in list(arrays.items()):
        # pandas holds a struct column as dicts.
        if isinstance(array, np.ndarray) and array.dtype == object and not any(matches(n.name, [name]) for n in needs):
            with suppress(pa.ArrowException, OverflowError):
                array = pa.array(array, from_pandas=True)
        if isinstance(array, pa.StructArray):
            batch = pa.record_batch([array], [name])
            arrays.update({path: follow(batch, path) for path in paths_in(batch.schema)})
    picked = {need: arrays[field_path(need.name, list(arrays), _ORIGIN)] for need in needs}
    return {need: array if getattr(array, "ndim", 1) else array.reshape(1) for need, array in picked.items()}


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
            parts = (batch for part in frame.collect_batches() for batch in pa.RecordBatchReader.from_stream(part))
            return pa.RecordBatchReader.from_stream(frame.clear().collect()).schema, parts
    elif _is_cursor(frame):
        frame = (frame.to_arrow_reader if hasattr(frame, "to_arrow_reader") else frame.fetch_record_batch)(CHUNK_ROWS)
    elif library_of(frame) == "duckdb" and hasattr(frame, "project"):
        names = [name.replace('"', '""') for name in top_columns(frame.columns, needs)]
        frame = frame.project(", ".join(f'"{name}"' for name in names))
    elif hasattr(frame, "projected_schema"):
        frame = frame.to_reader()
    if not hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "dtype") or isinstance(frame, pa.ChunkedArray):
        raise InputError(f"cannot read a {type(frame).__name__}; pass a frame, a relation or an Arrow stream")
    reader = frame if isinstance(frame, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(frame)
    return reader.schema, reader
