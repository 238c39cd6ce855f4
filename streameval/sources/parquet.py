"""Parquet files."""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from streameval.inputs.errors import InputError
from streameval.sources.chunks import Chunk, Need, Piece
from streameval.sources.files import File
from streameval.sources.frames import batch_chunks
from streameval.sources.names import FieldPath, dotted, needed_paths

_PIECE_ROWS = 1 << 18
# Larger row groups than this, if they are too few to keep every thread busy, are shared out chunk by chunk.
_LARGE_ROW_GROUP = 1 << 21
_DICTIONARY_BYTES = 4 << 20
_SPARK_KEYS = (b"org.apache.spark.version", b"org.apache.spark.sql.parquet.row.metadata")


def parquet_pieces(
    file: File, needs: Sequence[Need], optional: Sequence[Need], chunk_rows: int, spare_threads: int
) -> Iterator[Piece]:
    if file.size is None:
        raise InputError(
            f"{file.name}: Parquet keeps its index at the end, so it cannot be read from a pipe; pass its path"
        )
    with file.open_unchanged() as raw:
        opened = pq.ParquetFile(raw)
        metadata, schema = opened.metadata, opened.schema_arrow
    if not metadata.num_rows and not schema.names:
        return
    paths = needed_paths(schema, needs, optional, file.name)
    instants = _int96_instants(metadata, paths)
    size, first = file.size / max(metadata.num_rows, 1), 0
    for groups, rows in _runs(metadata):
        piece = _read_groups(file, metadata, groups, paths, instants, first, size, chunk_rows)
        if rows > _LARGE_ROW_GROUP and metadata.num_row_groups <= spare_threads:
            yield from (iter([chunk]) for chunk in piece)
        else:
            yield piece
        first += rows


def _runs(metadata: pq.FileMetaData) -> Iterator[tuple[list[int], int]]:
    """Neighbouring row groups that together are worth a thread's while, and their rows."""
    groups, rows = [], 0
    for group in range(metadata.num_row_groups):
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        if rows >= _PIECE_ROWS or (rows and group == metadata.num_row_groups - 1):
            yield groups, rows
            groups, rows = [], 0


def _read_groups(
    file: File,
    metadata: pq.FileMetaData,
    groups: list[int],
    paths: Mapping[Need, FieldPath],
    instants: Sequence[Need],
    first: int,
    size: float,
    chunk_rows: int,
) -> Piece:
    columns = list(dict.fromkeys(dotted(paths.values())))
    with file.open_unchanged() as raw:
        # Buffered and without read-ahead, memory does not depend on the size of a row group.
        reader = pq.ParquetFile(
            raw,
            metadata=metadata,
            buffer_size=max(1 << 14, min(1 << 20, (16 << 20) // len(columns))),
            pre_buffer=False,
            read_dictionary=_repetitive(metadata, groups, columns),
            page_checksum_verification=True,
            # Nanoseconds, the default, wrap round outside the years 1677 to 2262.
            coerce_int96_timestamp_unit="us",
        )
        for batch in reader.iter_batches(chunk_rows, groups, columns, use_threads=False):
            batch.validate(full=True)
            for chunk in batch_chunks(batch, paths, file.name, first, chunk_rows, size):
                yield _in_utc(chunk, instants)
            first += len(batch)


def _repetitive(metadata: pq.FileMetaData, groups: list[int], columns: list[str]) -> list[str]:
    """The text columns to read as dictionaries. With many distinct values, one would grow with its row group."""

    def suits(stored: pq.ColumnChunkMetaData) -> bool:
        # Arrow cannot read the delta encodings into a dictionary.
        is_delta = any(encoding.startswith("DELTA") for encoding in stored.encodings)
        return not is_delta and stored.total_uncompressed_size < _DICTIONARY_BYTES

    return [
        leaf.path
        for at, leaf in enumerate(metadata.schema)
        if leaf.physical_type == "BYTE_ARRAY" and leaf.path in columns
        if all(suits(metadata.row_group(group).column(at)) for group in groups)
    ]


def _int96_instants(metadata: pq.FileMetaData, paths: Mapping[Need, FieldPath]) -> list[Need]:
    """The INT96 columns that hold UTC instants. The type does not say, so this depends on the writer.

    Spark uses INT96 only for instants. Arrow stores its own schema, in which an instant has a zone.
    Any other, such as Impala's or Arrow's from times without a zone, is taken for a clock reading.
    """
    leaves = {leaf.path for leaf in metadata.schema if leaf.physical_type == "INT96"}
    int96 = [need for need, path in paths.items() if ".".join(path) in leaves]
    notes = metadata.metadata or {}
    if not int96 or any(key in notes for key in _SPARK_KEYS):
        return int96
    if b"ARROW:schema" not in notes:
        return []
    written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(notes[b"ARROW:schema"])))
    zoned = set(_zoned_paths(written))
    return [need for need in int96 if paths[need] in zoned]


def _in_utc(chunk: Chunk, instants: Sequence[Need]) -> Chunk:
    zoned = {need: chunk.columns[need].view(pa.timestamp("us", "UTC")) for need in instants}
    return replace(chunk, columns={**chunk.columns, **zoned})


def _zoned_paths(fields: Iterable[pa.Field], parent: FieldPath = ()) -> Iterator[FieldPath]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _zoned_paths(field.type, (*parent, field.name))
        elif pa.types.is_timestamp(field.type) and field.type.tz:
            yield (*parent, field.name)
