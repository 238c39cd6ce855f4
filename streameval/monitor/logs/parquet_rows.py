"""A Parquet file, read by the batch reader with each bad row set aside."""

import json
from collections.abc import Collection, Generator
from functools import partial

import numpy as np
import pyarrow.parquet as pq

from streameval.inputs.arrays import Array
from streameval.monitor.events import Events
from streameval.monitor.logs.request import Request, converted
from streameval.sources import cells
from streameval.sources.chunks import Chunk, Need, ReadAs
from streameval.sources.files.file import File
from streameval.sources.formats import parquet
from streameval.sources.scan import Scan

BATCH_ROWS = 1 << 14


def parquet_batches(
    file: File, request: Request, optional: Collection[Need], done: int
) -> Generator[tuple[list[Events], int], None, None]:
    """The batches after the first `done` rows, each with the number of rows up to its end."""
    with file.open() as raw:
        schema = pq.ParquetFile(raw).schema_arrow
    paths = Scan(file, [need for need in request.needs if need not in optional], [*optional]).paths_in(schema)
    # Asked for as text, a column comes as it is stored, so no bad cell fails the whole chunk.
    stored = {need: Need(".".join(path), ReadAs.TEXT) for need, path in paths.items()}

    def reject(chunk: Chunk, row: int, reason: str) -> None:
        values = {need.name: _shown(column, row) for need, column in chunk.columns.items()}
        request.reject(chunk.place(row), reason, json.dumps(values, default=str).encode())

    end = 0
    for piece in parquet.pieces(Scan(file, list(dict.fromkeys(stored.values())), chunk_rows=BATCH_ROWS)):
        for chunk in piece:
            start, end = end, end + chunk.rows
            if end > done:
                columns = {need: chunk.columns[stored[need]] for need in paths}
                events = Events(columns, np.arange(chunk.rows), partial(reject, chunk), file.name)
                unread = events if done <= start else events.take(np.arange(done - start, chunk.rows))
                yield converted(unread, partial(cells.converted, paths=paths, place=str)), end


def _shown(column: Array, row: int) -> object:
    try:
        return column[row].as_py()
    except (OverflowError, ValueError):  # A time that Python cannot hold.
        return column[row].value
