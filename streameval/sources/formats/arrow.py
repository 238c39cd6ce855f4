"""Arrow IPC files and streams."""

import struct
from collections.abc import Iterator, Mapping

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.sources.chunks import Chunk, Need, Piece, one_piece_each
from streameval.sources.files.file import File
from streameval.sources.names import FieldPath
from streameval.sources.options import Allow
from streameval.sources.scan import Chunker, Scan

# Between a file's last batch and its footer, a writer puts only an end marker and padding.
_MAX_GAP_BYTES = 128


def pieces(scan: Scan) -> Iterator[Piece]:
    with scan.file.open_unchanged() as raw:
        has_index = scan.file.size is not None and raw.read_at(6, 0) == b"ARROW1"
        yield from one_piece_each(_file_chunks(raw, scan) if has_index else _stream_chunks(raw, scan))


def _validated_chunks(batch: pa.RecordBatch, paths: Mapping[Need, FieldPath], size: float, chunker: Chunker) -> Piece:
    # Arrow trusts the offsets in a file, and would read out of bounds on damaged ones.
    batch.validate(full=True)
    return chunker.cut_batch(batch, paths, size / max(len(batch), 1))


def _file_chunks(raw: pa.NativeFile, scan: Scan) -> Iterator[Chunk]:
    schema = pa.ipc.open_file(raw).schema
    if _unindexed_bytes(raw) > _MAX_GAP_BYTES:
        raise InputError(
            f"{scan.file.name}: its index covers only a part of it, as when Arrow files are joined with cat; "
            "pass those files separately, or write Arrow streams, which can be joined"
        )
    paths, chunker = scan.paths_in(schema), scan.chunker()
    included = sorted({schema.get_field_index(path[0]) for path in paths.values()})
    reader = pa.ipc.open_file(raw, options=pa.ipc.IpcReadOptions(included_fields=included, use_threads=False))
    for at in range(reader.num_record_batches):
        yield from _validated_chunks(reader.get_batch(at), paths, raw.size() / reader.num_record_batches, chunker)


def _unindexed_bytes(raw: pa.NativeFile) -> int:
    """Between the last block that the footer lists and the footer itself. Arrow verifies the footer, but hides it.

    The file ends with the footer, its length in 4 bytes, and "ARROW1". The footer is a FlatBuffers table, whose
    third and fourth fields list the dictionaries and the batches, each as an offset and two lengths.
    """
    (length,) = struct.unpack("<i", raw.read_at(4, raw.size() - 10))
    start: int = raw.size() - 10 - length
    footer = raw.read_at(length, start)

    def number(at: int, size: int = 4) -> int:
        return int.from_bytes(footer[at : at + size], "little", signed=size == 4)

    table, ends = number(0), []
    slots = table - number(table)
    for slot in (8, 10):
        if slot < number(slots, 2) and (field := number(slots + slot, 2)):
            vector = table + field + number(table + field)
            ends += [sum(block) for block in struct.iter_unpack("<qi4xq", footer[vector + 4 :][: 24 * number(vector)])]
    # Without blocks, the file holds only its schema, as the footer does.
    return start - int(max(ends, default=length))


def _stream_chunks(raw: pa.NativeFile, scan: Scan) -> Iterator[Chunk]:
    """Appending to a file, or joining files with ``cat``, leaves several streams, each with its own schema."""
    file, chunker = scan.file, scan.chunker()
    if file.size is not None:
        raw.seek(0)
    while (stream := _next_stream(raw, file)) is not None:
        paths = scan.paths_in(stream.schema)
        end = raw.tell()
        for batch in stream:
            end = raw.tell()
            yield from _validated_chunks(batch, paths, batch.nbytes, chunker)
        if raw.tell() == end and Allow.UNFINISHED not in scan.options.allow:
            raise InputError(
                f"{file.name}: the Arrow stream has no end marker, so it may be cut off; close its writer, or if it "
                f"is whole, use {Allow.UNFINISHED.flag}"
            )


def _next_stream(raw: pa.NativeFile, file: File) -> pa.RecordBatchReader | None:
    end = raw.tell()
    try:
        return pa.ipc.open_stream(raw)
    except (pa.ArrowInvalid, OSError) as error:
        if end == 0 and file.size is None:
            raise InputError(
                f"{file.name}: it is not an Arrow stream ({error}); an Arrow or Feather file keeps its index at the "
                "end, so it cannot be read from a pipe; pass its path"
            ) from error
        # A pipe shows that it had more only by having moved.
        if end < (raw.tell() if file.size is None else raw.size()):
            part = f"what follows byte {end:,}" if end else "it"
            raise InputError(f"{file.name}: {part} is cut off, damaged or not an Arrow stream ({error})") from error
        return None
