"""Parquet and Arrow IPC files."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from streameval.core.errors import InputError
from streameval.sources.chunks import Need, Piece
from streameval.sources.frames import batch_chunks
from streameval.sources.names import FieldPath, dotted, field_path, paths_in, present
from streameval.sources.paths import File

_PIECE_ROWS = 1 << 18
# Larger row groups than this, if they are too few to keep every thread busy, are shared out chunk by chunk.
_LARGE_ROW_GROUP = 1 << 21
_DICTIONARY_BYTES = 4 << 20


def parquet_pieces(
    file: File, needs: Sequence[Need], optional: Sequence[Need], chunk_rows: int, spare_threads: int
) -> Iterator[Piece]:
    if file.size is None:
        raise InputError(f"{file.name}: Parquet keeps its index at the end, so it cannot be read from a pipe")
    with file.open() as raw:
        opened = pq.ParquetFile(raw)
        metadata, schema = opened.metadata, opened.schema_arrow
    if not metadata.num_rows and not schema.names:
        return
    paths = _paths(schema, needs, optional, file)
    size, first = file.size / max(metadata.num_rows, 1), 0
    for groups, rows in _runs(metadata):
        piece = _read_groups(file, metadata, groups, paths, first, size, chunk_rows)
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
    first: int,
    size: float,
    chunk_rows: int,
) -> Piece:
    columns = list(dict.fromkeys(dotted(paths.values())))
    with file.open() as raw:
        # Buffered and without read-ahead, memory does not depend on the size of a row group.
        reader = pq.ParquetFile(
            raw,
            metadata=metadata,
            buffer_size=max(1 << 14, min(1 << 20, (16 << 20) // len(columns))),
            pre_buffer=False,
            read_dictionary=_repetitive(metadata, groups, columns),
            page_checksum_verification=True,
        )
        for batch in reader.iter_batches(chunk_rows, groups, columns, use_threads=False):
            batch.validate(full=True)
            yield from batch_chunks(batch, paths, file.name, first, chunk_rows, size)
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


def ipc_pieces(file: File, needs: Sequence[Need], optional: Sequence[Need], chunk_rows: int) -> Iterator[Piece]:
    with file.open() as raw:
        if file.size is None or raw.read_at(6, 0) != b"ARROW1":
            if file.size is not None:
                raw.seek(0)
            stream = pa.ipc.open_stream(raw)
            paths = _paths(stream.schema, needs, optional, file)
            batches = ((batch, batch.nbytes) for batch in stream)
        else:
            schema = pa.ipc.open_file(raw).schema
            paths = _paths(schema, needs, optional, file)
            included = sorted({schema.get_field_index(path[0]) for path in paths.values()})
            reader = pa.ipc.open_file(raw, options=pa.ipc.IpcReadOptions(included_fields=included, use_threads=False))
            count = reader.num_record_batches
            batches = ((reader.get_batch(at), file.size / count) for at in range(count))
        first = 0
        for batch, size in batches:
            # Arrow trusts the offsets in a file, and would read out of bounds on damaged ones.
            batch.validate(full=True)
            chunks = batch_chunks(batch, paths, file.name, first, chunk_rows, size / max(len(batch), 1))
            yield from (iter([chunk]) for chunk in chunks)
            first += len(batch)


def _paths(schema: pa.Schema, needs: Sequence[Need], optional: Sequence[Need], file: File) -> dict[Need, FieldPath]:
    known = paths_in(schema)
    return {need: field_path(need.name, known, file.name) for need in (*needs, *present(optional, dotted(known)))}
