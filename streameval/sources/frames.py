"""Data that is already in the process: frames, relations, Arrow streams and iterables of batches."""

import itertools
import re
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Array, is_polars_only, unwrap
from streameval.inputs.arrow_types import unreadable
from streameval.inputs.errors import InputError, quoted
from streameval.sources.chunks import CHUNK_ROWS, Chunk, Need, Piece, one_piece_each
from streameval.sources.names import (
    FieldPath,
    field_paths,
    follow,
    list_name,
    matches,
    paths_in,
    position,
    stored_name,
    unknown_column,
)
from streameval.sources.scan import Chunker

# The module in `jobs` that serves each library's distributed frames.
ENGINES = {"dask": "dask", "dask_expr": "dask", "pyspark": "spark"}
UNNAMED = "the data"
MAY_REORDER = "the query has a step, such as a grouping or a join, that may reorder its rows; end it with ORDER BY"

# A pandas column may have a name that is no text.
Name = TypeVar("Name")

# The steps that set an order or lose it. A plan prints its last step first. DuckDB 1 writes HASH_JOIN, DuckDB 2 writes
# Hash Join, and Polars INNER JOIN. The letter before such a word keeps a column of that name from matching.
_ORDERING_STEP = re.compile(
    r"(?P<sorts>ORDER_BY|Order By|TOP_N|Top N|SORT BY)"
    r"|GROUP_BY|Group By|[A-Z][_ ]JOIN|[a-z] Join|CROSS_PRODUCT|Cross Product|\bWINDOW\b|─ Window|_SAMPLE|r Sample"
    r"|maintain_order: false"
)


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


def why_unordered(data: Any) -> str | None:
    """By the plan of a DuckDB or Polars query. Scans, filters and projections keep the order of rows."""
    if library_of(data) not in ("duckdb", "polars") or not hasattr(data, "explain"):
        return None
    step = _ORDERING_STEP.search(data.explain())
    return MAY_REORDER if step and not step["sorts"] else None


def frame_pieces(data: object, needs: Sequence[Need], chunk_rows: int, origin: str) -> Generator[Piece, None, None]:
    """Of one frame, or of an iterable of them."""
    if library_of(data) in ENGINES:
        raise InputError("a Dask or Spark frame cannot be read here; write the columns to Parquet first")
    frames = [data] if is_frame(data) else data
    if not isinstance(frames, Iterable):
        raise InputError(f"cannot read a {type(data).__name__}; pass paths, a frame, or an iterable of batches")
    chunker = Chunker(origin, chunk_rows)
    for frame in frames:
        if library_of(frame) in ENGINES:
            raise InputError(
                "a Dask or Spark frame cannot be one of several batches; make one frame of them in that engine, as "
                "with concat() or union(), and pass it alone"
            )
        yield from one_piece_each(_chunks(frame, needs, chunker))


def frame_chunks(frame: object, needs: Sequence[Need], first: int, chunk_rows: int, origin: str) -> Iterator[Chunk]:
    """Of one frame, whose rows are numbered from `first` on."""
    return _chunks(frame, needs, Chunker(origin, chunk_rows, first))


def _chunks(frame: object, needs: Sequence[Need], chunker: Chunker) -> Iterator[Chunk]:
    if not is_frame(frame):
        raise InputError(f"a batch must be a table, frame or dict of named columns, not a {type(frame).__name__}")
    for part in _projected(frame, needs):
        if has_python_columns(part):
            yield from chunker.cut(*_pick(part, needs))
            continue
        reader = arrow_stream(part)
        paths = field_paths(needs, paths_in(reader.schema), chunker.origin)
        for batch in reader:
            _require_valid(batch)
            yield from chunker.cut_batch(batch, paths)


def has_python_columns(frame: object) -> bool:
    """A dict or a pandas frame, whose columns need not fit any Arrow type."""
    return isinstance(frame, Mapping) or hasattr(frame, "iloc")


def _require_valid(batch: pa.RecordBatch) -> None:
    """Arrow trusts what another library exports. Polars before 1.43 exports a sliced struct with rows out of step."""
    try:
        batch.validate()
    except pa.ArrowInvalid as error:
        raise InputError(f"{UNNAMED} is not valid Arrow ({error}); upgrade the library that made it") from error


def top_columns(names: Sequence[Name], needs: Sequence[Need]) -> list[Name]:
    """The columns that hold what is needed, themselves, in a nested field or as an element."""
    texts = list(map(str, names))
    wanted = set()
    for need in needs:
        dots = [at for at, letter in enumerate(need.name) if letter == "."]
        outer = [list_name(need.name), *(need.name[:dot] for dot in dots)]
        found = matches(need.name, texts) or [at for name in outer for at in matches(name, texts)]
        if not found:
            raise unknown_column(need.name, texts, UNNAMED)
        wanted.update(found)
    return [names[at] for at in sorted(wanted)]


def index_levels(names: Sequence[object], dtype: Any, columns: Sequence[object]) -> dict[str, int]:
    """The levels of a pandas index that can be asked for as columns, by name. A column of that name wins.

    An index of times that has no name is called "index", as it is after ``reset_index``.
    """
    if list(names) == [None] and (dtype.kind == "M" or dtype.name.startswith("period")):
        names = ["index"]
    texts = list(map(str, columns))
    return {str(name): level for level, name in enumerate(names) if name is not None and not matches(str(name), texts)}


def _pick(frame: Any, needs: Sequence[Need]) -> tuple[dict[Need, Array], dict[Need, FieldPath]]:
    """The columns of pandas or a dict, without a copy where the type allows, and the field of each."""
    names = list(frame.keys())
    levels = {} if isinstance(frame, Mapping) else index_levels(frame.index.names, frame.index.dtype, names)
    names.extend(levels)
    texts = list(map(str, names))
    for need in needs:
        if stored := stored_name(need.name, texts):
            position(stored, texts, UNNAMED)  # Refuses a doubled name, for which pandas would give a frame.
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


def _projected(frame: Any, needs: Sequence[Need]) -> Iterable[object]:
    """The frame, in one part or several. An engine is asked for the needed columns only."""
    if has_python_columns(frame):
        return [frame]
    if hasattr(frame, "scanner"):
        return [_dataset_reader(frame, top_columns(frame.schema.names, needs))]
    if hasattr(frame, "projected_schema"):
        return [frame.to_reader()]
    if hasattr(frame, "collect_schema"):
        return _polars_parts(frame, needs)
    if _is_cursor(frame):
        _duckdb_columns([name for name, *_ in frame.description or ()], needs)
        return [frame.to_arrow_reader(CHUNK_ROWS)]
    if library_of(frame) == "duckdb" and hasattr(frame, "project"):
        # By position, since DuckDB takes the name v for a column V.
        names = _duckdb_columns(frame.columns, needs)
        aliases = ((at + 1, name.replace('"', '""')) for at, name in enumerate(frame.columns) if name in names)
        return [frame.project(", ".join(f'#{number} AS "{alias}"' for number, alias in aliases))]
    return [frame]


def _polars_parts(frame: Any, needs: Sequence[Need]) -> Iterable[object]:
    schema = frame.collect_schema()
    names = top_columns(schema.names(), needs)
    frame, is_lazy = frame.select(names), hasattr(frame, "collect_batches")
    parts = frame.collect_batches() if is_lazy else [frame]
    if any(is_polars_only(schema[name]) for name in names):
        return (part.to_dict() for part in parts)
    # A query without rows has no parts, but its nested fields are looked up all the same.
    return itertools.chain([frame.clear().collect()], parts) if is_lazy else parts


def _dataset_reader(dataset: Any, columns: list[str]) -> pa.RecordBatchReader:
    """By default a dataset loads whole row groups of several files ahead."""
    from pyarrow.dataset import ParquetFileFormat, ParquetFragmentScanOptions

    options: dict[str, object] = {}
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


def arrow_stream(frame: object) -> pa.RecordBatchReader:
    if isinstance(frame, pa.RecordBatchReader):
        return frame
    if isinstance(frame, pa.RecordBatch):
        return pa.RecordBatchReader.from_batches(frame.schema, [frame])
    if not hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "dtype") or isinstance(frame, pa.ChunkedArray):
        raise InputError(f"cannot read a {type(frame).__name__}; pass a frame, a relation or an Arrow stream")
    try:
        return pa.RecordBatchReader.from_stream(frame)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise unreadable(f"a column of {UNNAMED}", error) from error
