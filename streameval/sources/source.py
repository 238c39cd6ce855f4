"""Anything that rows can be read from, behind one interface."""

import itertools
import os
import re
from collections.abc import Generator, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.sources import cells, frames, missing
from streameval.sources.chunks import Need, Piece
from streameval.sources.delimited import delimited_pieces
from streameval.sources.delta import delta_pieces
from streameval.sources.excel import excel_pieces
from streameval.sources.files import File
from streameval.sources.ipc import ipc_pieces
from streameval.sources.json_array import json_slabs
from streameval.sources.jsonl import JsonReader
from streameval.sources.npy import npy_pieces
from streameval.sources.options import FORMAT_CHOICES, Allow, Format, ReadOptions, format_of
from streameval.sources.parquet import parquet_pieces
from streameval.sources.paths import expand, is_alphabetical, local_paths, natural_order
from streameval.sources.relations import why_unordered
from streameval.sources.slabs import TextFile
from streameval.sources.table_checks import TableChecks
from streameval.sources.tables import refuse_uncommitted


class Progress:
    """Hears how far a pass has come, from any thread. This one does nothing about it."""

    def start(self, size: float | None) -> None:
        """A pass begins, over this many stored bytes if that is known."""

    def advance(self, rows: int, size: float) -> None: ...


class Source:
    # The bytes that a job may spend on holding these rows.
    memory = 10**9

    def __init__(
        self,
        data: Any,
        options: ReadOptions | None = None,
        progress: Progress | None = None,
        data_name: str = frames.UNNAMED,
    ) -> None:
        """`data_name` is what errors call data that is not in files."""
        self._data_name = data_name
        self.options, self.progress = options or ReadOptions(), progress or Progress()
        self.data = data = _listed_if_paths(data)
        is_paths = isinstance(data, list | tuple) and data and all(map(_is_path, data))
        self.files: list[File] | None = expand(data) if is_paths else None
        # Files without one usable row are far more often a mistake than a result.
        self.must_have_rows = self.files is not None
        for file in self.files or ():
            if file.size != 0 and self._format(file).name is None:
                raise self._unknown_format(file)
        if Allow.TABLE_FILES not in self.options.allow:
            refuse_uncommitted(self.files or ())

    @property
    def name(self) -> str:
        if not self.files:
            return self._data_name
        return self.files[0].name + (f" and {len(self.files) - 1:,} more" if len(self.files) > 1 else "")

    @property
    def size(self) -> int | None:
        sizes = [file.size for file in self.files or ()]
        return None if not sizes or None in sizes else sum(size or 0 for size in sizes)

    @property
    def is_repeatable(self) -> bool:
        return not frames.is_one_shot(self.data) if self.files is None else self.size is not None

    @property
    def why_unordered(self) -> str | None:
        """Why the rows may come in another order than the user expects, with the remedy."""
        if self.files is None:
            return why_unordered(self.data)
        if any(file.members for file in self.files):
            return "the rows of a Delta table have no fixed order; join them with --id"
        if is_alphabetical([file.name for file in self.files]):
            return (
                "the files are given in alphabetical order, which puts part 10 before part 2; pass their folder, or a "
                "glob in quotes, which is read in the order of the numbers"
            )
        return None

    @property
    def local_paths(self) -> list[str]:
        """What no output may replace."""
        return local_paths(self.files or ())

    @property
    def are_formats_named(self) -> bool:
        """Whether every file's own name tells its format."""
        return all(format_of(PurePath(file.path).name).name for file in self.files or ())

    @property
    def lends_buffers(self) -> bool:
        """An iterable may fill the same arrays again for its next batch, so none may wait for a thread."""
        return self.files is None and (isinstance(self.data, pa.RecordBatchReader) or not frames.is_frame(self.data))

    def pieces(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Generator[Piece, None, None]:
        words = tuple(self.options.missing_values)
        return missing.applied(words, needs, lambda marked: self._pieces(marked, threads, chunk_rows))

    def _pieces(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Generator[Piece, None, None]:
        needs = list(dict.fromkeys(needs))
        if self.files is None:
            yield from frames.frame_pieces(self.data, needs, chunk_rows, self.name)
            return
        json, checks, spare_threads = JsonReader(), TableChecks(needs, self.options), threads - len(self.files)
        for file in self.files:
            values = file.partition_values(needs)
            inside = [need for need in needs if need not in values]
            if not inside:
                raise InputError(f"{file.name}: every column is a folder's name; at least one must be in the file")
            with self._reading(file):
                pieces = self._file_pieces(file, inside, list(values), json, chunk_rows, spare_threads)
                for piece in checks.checked(pieces, inside) if self._format(file).name in ("csv", "xlsx") else pieces:
                    yield self._completed(piece, file, values)
        json.finish()

    def _format(self, file: File) -> Format:
        if file.members:
            return Format("delta", None)
        path = PurePath(file.path)
        named = format_of(path.name if path.suffix else "csv" if file.size is None else "")
        given = format_of(self.options.format or "")
        return Format(given.name or named.name, given.compression or named.compression)

    def _unknown_format(self, file: File) -> InputError:
        advice = f"set --format to {FORMAT_CHOICES}"
        # One --format would apply to all the files.
        if file.is_part and any(self._format(other).name for other in self.files or ()):
            advice = "if it is not data, name the other files with a glob, and otherwise rename it"
        return InputError(f"{file.name}: the extension does not tell the format; {advice}")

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
            yield from ipc_pieces(file, needs, optional, chunk_rows, self.options)
        elif kind == "xlsx":
            yield from excel_pieces(file, needs, optional, chunk_rows, self.options)
        elif kind == "npy":
            yield from npy_pieces(file, needs, optional, chunk_rows)
        elif kind == "delta":
            yield from delta_pieces(file, needs, optional, chunk_rows)
        else:
            with file.open_unchanged(may_grow=True) as raw:
                text = TextFile(file, raw, compression, self.options)
                if text.ended and not text.pending.strip():
                    return _accept_empty(file)
                if kind == "jsonl":
                    yield from json.pieces(file.name, json_slabs(file, text), needs, optional)
                else:
                    yield from delimited_pieces(text, needs, optional, self.options)

    def _completed(self, piece: Piece, file: File, partitions: dict[Need, str]) -> Piece:
        """Adds the columns that only the file's folders name, and puts the file's name on errors."""
        with self._reading(file):
            for chunk in (chunk for chunk in piece if chunk.rows):
                absent = (need for need in partitions if need not in chunk.columns)
                constants = {need: cells.constant(partitions[need], need, chunk.rows, chunk.place) for need in absent}
                yield replace(chunk, columns={**chunk.columns, **constants})

    @contextmanager
    def _reading(self, file: File) -> Iterator[None]:
        try:
            yield
        except (UnicodeError, OSError, pa.ArrowException) as error:
            if isinstance(error, OSError) and error.errno:
                raise InputError(f"{file.name}: {os.strerror(error.errno)}") from error
            reason = str(error).strip().rstrip(".")
            if re.search("AWS Error|google::cloud", reason):
                raise InputError(f"{file.name}: {reason}") from error
            if isinstance(error, UnicodeError) and self.options.encoding:
                raise InputError(f"{file.name}: {reason}; check --encoding") from None
            problem = f"the file is cut off or damaged, or is not what its name or --format says ({reason})"
            raise InputError(f"{file.name}: {problem}") from error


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
    return sorted(items, key=lambda path: natural_order(str(path))) if first and _is_path(first[0]) else items


def _accept_empty(file: File) -> None:
    if not file.is_part:
        raise InputError(f"{file.name}: the file is empty")
