"""Arrow IPC files and streams."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from streameval.core.errors import warn
from streameval.sources.chunks import Need, Piece
from streameval.sources.files import File
from streameval.sources.frames import batch_chunks
from streameval.sources.names import FieldPath, needed_paths


class _Batch(NamedTuple):
    rows: pa.RecordBatch
    paths: Mapping[Need, FieldPath]
    stored_bytes: float


def ipc_pieces(file: File, needs: Sequence[Need], optional: Sequence[Need], chunk_rows: int) -> Iterator[Piece]:
    with file.open() as raw:
        has_index = file.size is not None and raw.read_at(6, 0) == b"ARROW1"
        read_batches = _file_batches if has_index else _stream_batches
        first = 0
        for batch, paths, size in read_batches(raw, file, needs, optional):
            # Arrow trusts the offsets in a file, and would read out of bounds on damaged ones.
            batch.validate(full=True)
            chunks = batch_chunks(batch, paths, file.name, first, chunk_rows, size / max(len(batch), 1))
            yield from (iter([chunk]) for chunk in chunks)
            first += len(batch)


def _file_batches(raw: pa.NativeFile, file: File, needs: Sequence[Need], optional: Sequence[Need]) -> Iterator[_Batch]:
    schema = pa.ipc.open_file(raw).schema
    paths = needed_paths(schema, needs, optional, file.name)
    included = sorted({schema.get_field_index(path[0]) for path in paths.values()})
    reader = pa.ipc.open_file(raw, options=pa.ipc.IpcReadOptions(included_fields=included, use_threads=False))
    for at in range(reader.num_record_batches):
        yield _Batch(reader.get_batch(at), paths, raw.size() / reader.num_record_batches)


def _stream_batches(
    raw: pa.NativeFile, file: File, needs: Sequence[Need], optional: Sequence[Need]
) -> Iterator[_Batch]:
    """Appending to a file, or joining files with ``cat``, leaves several streams, each with its own schema."""
    if file.size is not None:
        raw.seek(0)
    stream = pa.ipc.open_stream(raw)
    while stream is not None:
        paths = needed_paths(stream.schema, needs, optional, file.name)
        for batch in stream:
            yield _Batch(batch, paths, batch.nbytes)
        stream = _next_stream(raw, file)


def _next_stream(raw: pa.NativeFile, file: File) -> pa.RecordBatchReader | None:
    end = raw.tell()
    try:
        return pa.ipc.open_stream(raw)
    except (pa.ArrowInvalid, OSError) as error:
        # A pipe shows that it had more only by having moved.
        if end < (raw.tell() if file.size is None else file.size):
            warn(
                f"{file.name}: what follows byte {end:,} could not be read as an Arrow stream ({error}); "
                "any rows there are not counted"
            )
        return None
