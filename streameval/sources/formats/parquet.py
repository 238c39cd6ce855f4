"""Parquet files."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from streameval.inputs.errors import InputError
from streameval.sources.chunks import Chunk, Need, Piece, one_piece_each
from streameval.sources.names import FieldPath, dotted, field_at, paths_in
from streameval.sources.scan import Scan

_PIECE_ROWS = 1 << 18
# Larger row groups than this, if they are too few to keep every thread busy, are shared out chunk by chunk.
_LARGE_ROW_GROUP = 1 << 21
_DICTIONARY_BYTES = 4 << 20
_SPARK_KEYS = (b"org.apache.spark.version", b"org.apache.spark.sql.parquet.row.metadata")


def pieces(scan: Scan) -> Iterator[Piece]:
    file = scan.file
    if file.size is None:
        raise InputError(
            f"{file.name}: Parquet keeps its index at the end, so it cannot be read from a pipe; pass its path"
        )
    with file.open_unchanged() as raw:
        opened = pq.ParquetFile(raw)
        metadata, schema = opened.metadata, opened.schema_arrow
    if not metadata.num_rows and not schema.names:
        return
    paths, first_row = scan.paths_in(schema), 0
    instants = _int96_instants(metadata, paths)
    for groups, rows in _runs(metadata):
        piece = (_in_utc(chunk, instants) for chunk in _read_groups(scan, metadata, groups, paths, first_row))
        if rows > _LARGE_ROW_GROUP and metadata.num_row_groups <= scan.spare_threads:
            yield from one_piece_each(piece)
        else:
            yield piece
        first_row += rows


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
    scan: Scan, metadata: pq.FileMetaData, groups: list[int], paths: Mapping[Need, FieldPath], first_row: int
) -> Piece:
    columns = list(dict.fromkeys(dotted(paths.values())))
    chunker, row_size = scan.chunker(first_row), scan.row_size(metadata.num_rows)
    with scan.file.open_unchanged() as raw:
        # Buffered and without read-ahead, memory does not depend on the size of a row group.
        reader = pq.ParquetFile(
            raw,
            metadata=metadata,
            buffer_size=max(1 << 14, min(1 << 20, (16 << 20) // len(columns))),
            pre_buffer=False,
            read_dictionary=_dictionary_columns(metadata, groups, columns),
            page_checksum_verification=True,
            # Nanoseconds, the default, wrap round outside the years 1677 to 2262.
            coerce_int96_timestamp_unit="us",
        )
        for batch in reader.iter_batches(scan.chunk_rows, groups, columns, use_threads=False):
            batch.validate(full=True)
            yield from chunker.cut_batch(batch, paths, row_size)


def _dictionary_columns(metadata: pq.FileMetaData, groups: list[int], columns: list[str]) -> list[str]:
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
    key_values = metadata.metadata or {}
    if not int96 or any(key in key_values for key in _SPARK_KEYS):
        return int96
    if b"ARROW:schema" not in key_values:
        return []
    written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(key_values[b"ARROW:schema"])))
    types = {path: field_at(written, path).type for path in paths_in(written) if path in paths.values()}
    return [need for need in int96 if getattr(types.get(paths[need]), "tz", None)]


def _in_utc(chunk: Chunk, instants: Sequence[Need]) -> Chunk:
    zoned = {need: chunk.columns[need].view(pa.timestamp("us", "UTC")) for need in instants}
    return replace(chunk, columns={**chunk.columns, **zoned})
