"""Anything that rows can be read from, behind one interface."""

import itertools
import os
import re
from collections.abc import Generator, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.core.arrays import to_arrow
from streameval.core.errors import InputError
from streameval.sources import cells, frames
from streameval.sources.chunks import Chunk, Kind, Need, Piece
from streameval.sources.columnar import ipc_pieces, parquet_pieces
from streameval.sources.delimited import delimited_pieces
from streameval.sources.jsonl import JsonReader
from streameval.sources.names import matches
from streameval.sources.options import FORMAT_CHOICES, Format, ReadOptions, format_of
from streameval.sources.paths import File, expand
from streameval.sources.slabs import TextFile


class Progress:
    """Hears how far a pass has come, from any thread. This one does nothing about it."""

    def start(self, size: float | None) -> None:
        """A pass begins, over this many stored bytes if that is known."""

    def advance(self, rows: int, size: float) -> None: ...


class Source:
    def __init__(self, data: Any, options: ReadOptions | None = None, progress: Progress | None = None) -> None:
        self.options, self.progress = options or ReadOptions(), progress or Progress()
        self.data = data = _listed_if_paths(data)
        is_paths = isinstance(data, list | tuple) and data and all(map(_is_path, data))
        self.files: list[File] | None = expand(data) if is_paths else None
        for file in self.files or ():
            if file.size != 0:
                self._format(file)

    @property
    def name(self) -> str:
        if not self.files:
            return "the data"
        return self.files[0].name + (f" and {len(self.files) - 1:,} more" if len(self.files) > 1 else "")

    @property
    def size(self) -> int | None:
        sizes = [file.size for file in self.files or ()]
        return None if not sizes or None in sizes else sum(size or 0 for size in sizes)

    @property
    def is_repeatable(self) -> bool:
        return not frames.is_one_shot(self.data) if self.files is None else self.size is not None

    @property
    def lends_buffers(self) -> bool:
        """An iterable may fill the same arrays again for its next batch, so none may wait for a thread."""
        return self.files is None and (isinstance(self.data, pa.RecordBatchReader) or not frames.is_frame(self.data))

    def pieces(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Generator[Piece, None, None]:
        needs = list(dict.fromkeys(needs))
        if self.files is None:
            yield from frames.frame_pieces(self.data, needs, chunk_rows)
            return
        json, spare_threads = JsonReader(), threads - len(self.files)
        for file in self.files:
            folders = file.partitions()
            values = {need: [*folders.values()][at] for need in needs for at in matches(need.name, [*folders])[-1:]}
            inside = [need for need in needs if need not in values]
            if not inside:
                raise InputError(f"{file.name}: every column is a folder's name; at least one must be in the file")
            with _reading(file):
                for piece in self._file_pieces(file, inside, list(values), json, chunk_rows, spare_threads):
                    yield _completed(piece, file, values)
        json.finish()

    def _format(self, file: File) -> Format:
        path = PurePath(file.path)
        named = format_of(path.name if path.suffix else "csv" if file.size is None else "")
        given = format_of(self.options.format or "")
        found = Format(given.name or named.name, given.compression or named.compression)
        if found.name is None:
            raise InputError(f"{file.name}: the extension does not tell the format; set --format to {FORMAT_CHOICES}")
        return found

    def _file_pieces(
        self,
        file: File,
        needs: Sequence[Need],
        optional: Sequence[Need],
        json: JsonReader,
        chunk_rows: int,
        spare_threads: int,
    ) -> Iterator[Piece]:
        """The `optional` columns are read only if the file has them."""
        if file.size == 0:
            return _accept_empty(file)
        kind, compression = self._format(file)
        if kind == "parquet":
            yield from parquet_pieces(file, needs, optional, chunk_rows, spare_threads)
        elif kind == "arrow":
            yield from ipc_pieces(file, needs, optional, chunk_rows)
        else:
            with file.open() as raw:
                text = TextFile(file, raw, compression, self.options)
                if text.ended and not text.pending.strip():
                    return _accept_empty(file)
                if kind == "jsonl":
                    yield from json.pieces(text, needs, optional)
                else:
                    yield from delimited_pieces(text, needs, optional, self.options)


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _listed_if_paths(data: Any) -> Any:
    """One path, a set of them or an iterator such as ``Path.glob`` becomes a list."""
    if _is_path(data):
        return [data]
    if hasattr(data, "read") and hasattr(data, "close"):
        raise InputError("cannot read an open file; pass its path, or '-' for standard input")
    if frames.is_frame(data) or not isinstance(data, Iterator | Set):
        return data
    rest = iter(data)
    first = list(itertools.islice(rest, 1))
    items = itertools.chain(first, rest)
    return sorted(items, key=str) if first and _is_path(first[0]) else items


def _accept_empty(file: File) -> None:
    if not file.is_part:
        raise InputError(f"{file.name}: the file is empty")


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{file.name}: {error}; check --encoding") from None
    except (OSError, pa.ArrowException) as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"{file.name}: {os.strerror(error.errno)}") from error
        reason = str(error).strip().rstrip(".")
        if re.search("AWS Error|google::cloud", reason):
            raise InputError(f"{file.name}: {reason}") from error
        raise InputError(f"{file.name}: the file is cut off, damaged or of another --format ({reason})") from error


def _completed(piece: Piece, file: File, partitions: dict[Need, str]) -> Piece:
    """Adds the columns that only the file's folders name, and puts the file's name on errors."""
    with _reading(file):
        for chunk in (chunk for chunk in piece if chunk.rows):
            constants = {
                need: _constant(text, need, chunk) for need, text in partitions.items() if need not in chunk.columns
            }
            yield replace(chunk, columns={**chunk.columns, **constants})


def _constant(text: str, need: Need, chunk: Chunk) -> pa.Array:
    cell = cells.decoded(cells.one_cell(os.fsencode(text)), need, chunk.place)
    rows = to_arrow(np.zeros(chunk.rows, np.int8))
    if need.kind is Kind.NUMBER:
        return cells.parse_numbers(cell, need, chunk.place).take(rows)
    return cells.parse_words(pa.DictionaryArray.from_arrays(rows, cell), need)
