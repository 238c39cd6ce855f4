"""Anything that rows can be read from, behind one interface."""

import copy
import itertools
import os
import re
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence, Set
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Self

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.sources import cells, frames, missing
from streameval.sources.chunks import Need, Piece
from streameval.sources.files.commit_logs import refuse_uncommitted
from streameval.sources.files.file import File
from streameval.sources.files.paths import expand, is_alphabetical, local_paths, natural_order
from streameval.sources.formats import arrow, delta, npy, parquet
from streameval.sources.formats.blocks import TextFile
from streameval.sources.formats.csv import reader as csv
from streameval.sources.formats.excel import reader as excel
from streameval.sources.formats.jsonl import JsonReader
from streameval.sources.formats.row_checks import RowChecks
from streameval.sources.options import FORMAT_CHOICES, Allow, Format, ReadOptions, format_of
from streameval.sources.scan import Scan

_BINARY_READERS: dict[str | None, Callable[[Scan], Iterator[Piece]]] = {
    "parquet": parquet.pieces,
    "arrow": arrow.pieces,
    "xlsx": excel.pieces,
    "npy": npy.pieces,
    "delta": delta.pieces,
}
# People edit and join these by hand, so they may hold a total or a second header.
_HAND_EDITED = ("csv", "xlsx")


class ProgressListener:
    """Receives the progress of a pass, from any thread. This base class ignores it."""

    def start(self, size: float | None) -> None:
        """A pass begins, over this many stored bytes if that is known."""

    def advance(self, rows: int, size: float) -> None: ...


class Source:
    """Files, a frame or an iterable of batches, read as chunks of the columns that a job needs."""

    # The bytes that a job may spend on holding these rows.
    memory = 10**9

    def __init__(
        self,
        data: object,
        options: ReadOptions | None = None,
        progress: ProgressListener | None = None,
        data_name: str = frames.UNNAMED,
    ) -> None:
        """`data_name` is what errors call data that is not in files."""
        self._data_name = data_name
        self.options, self.progress = options or ReadOptions(), progress or ProgressListener()
        self.data = data = _listed_if_paths(data)
        self.files: list[File] | None = None
        if isinstance(data, list | tuple) and data and all(map(_is_path, data)):
            self.files = expand(data)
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
        first, others = self.files[0].name, len(self.files) - 1
        return f"{first} and {others:,} more" if others else first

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
            return frames.why_unordered(self.data)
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

    def part(self, files: list[File], progress: ProgressListener) -> Self:
        """Some of the files, which need not have a usable row among them."""
        part = copy.copy(self)
        part.files, part.progress, part.must_have_rows = files, progress, False
        return part

    def require_rows(self, used: int, seen: int) -> None:
        if self.must_have_rows and not used:
            reason = f"; all {seen:,} lack a value or have an ignored label" if seen else ""
            raise InputError(f"{self.name}: there are no usable rows{reason}")

    def pieces(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Generator[Piece, None, None]:
        """One pass over the rows, in their order. One thread lists the pieces, and any thread may read each."""
        words = self.options.missing_values
        marked = {need: missing.with_words(need, words) if words else need for need in needs}
        asked = list(dict.fromkeys(marked.values()))
        if self.files is None:
            pieces = frames.frame_pieces(self.data, asked, chunk_rows, self.name)
        else:
            pieces = self._pieces_of_files(self.files, asked, threads, chunk_rows)
        with closing(pieces):
            yield from map(partial(_without_missing_words, marked=marked), pieces) if words else pieces

    def _pieces_of_files(
        self, files: Sequence[File], needs: Sequence[Need], threads: int, chunk_rows: int
    ) -> Generator[Piece, None, None]:
        json, checks = JsonReader(), RowChecks(needs, self.options)
        for file in files:
            partitions = file.partition_values(needs)
            stored = [need for need in needs if need not in partitions]
            if not stored:
                raise InputError(f"{file.name}: every column is a folder's name; at least one must be in the file")
            scan = Scan(file, stored, list(partitions), self.options, chunk_rows, threads - len(files))
            file_format = self._format(file)
            with self._naming_errors(file):
                pieces = _read(scan, file_format, json)
                if file_format.name in _HAND_EDITED:
                    pieces = checks.checked(pieces, stored)
                for piece in pieces:
                    yield self._with_partitions(piece, file, partitions)
        json.finish()

    def _format(self, file: File) -> Format:
        if file.members:
            return Format("delta", None)
        path = PurePath(file.path)
        # A pipe whose name has no extension is taken for CSV.
        default = Format("csv" if file.size is None else None, None)
        named = format_of(path.name) if path.suffix else default
        given = format_of(self.options.format or "")
        return Format(given.name or named.name, given.compression or named.compression)

    def _unknown_format(self, file: File) -> InputError:
        advice = f"set --format to {FORMAT_CHOICES}"
        # One --format would apply to all the files.
        if file.is_part and any(self._format(other).name for other in self.files or ()):
            advice = "if it is not data, name the other files with a glob, and otherwise rename it"
        return InputError(f"{file.name}: the extension does not tell the format; {advice}")

    def _with_partitions(self, piece: Piece, file: File, partitions: Mapping[Need, str]) -> Piece:
        """Adds the columns that only the file's folders name."""
        with self._naming_errors(file):
            for chunk in (chunk for chunk in piece if chunk.rows):
                absent = (need for need in partitions if need not in chunk.columns)
                constants = {need: cells.constant(partitions[need], need, chunk.rows, chunk.place) for need in absent}
                yield replace(chunk, columns={**chunk.columns, **constants})

    @contextmanager
    def _naming_errors(self, file: File) -> Iterator[None]:
        """Turns the errors of Arrow and of the system into ones that name the file."""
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


def _read(scan: Scan, file_format: Format, json: JsonReader) -> Iterator[Piece]:
    """The pieces of one file, from the reader of its format."""
    if scan.file.size == 0:
        _require_part(scan.file)
    elif file_format.name in _BINARY_READERS:
        yield from _BINARY_READERS[file_format.name](scan)
    else:
        with scan.file.open_unchanged(may_grow=True) as raw:
            text = TextFile(scan.file, raw, file_format.compression, scan.options)
            if text.ended and not text.pending.strip():
                _require_part(scan.file)
            elif file_format.name == "jsonl":
                yield from json.pieces(scan, text)
            else:
                yield from csv.pieces(scan, text)


def _require_part(empty: File) -> None:
    """An empty file is normal only among the parts of an engine's output."""
    if not empty.is_part:
        raise InputError(f"{empty.name}: the file is empty")


def _without_missing_words(piece: Piece, marked: Mapping[Need, Need]) -> Piece:
    """`marked` maps each need to the one that was read for it, which holds the user's words for a missing value."""
    for chunk in piece:
        columns = {need: missing.blanked(chunk.columns[asked], asked) for need, asked in marked.items()}
        yield replace(chunk, columns=columns)


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _listed_if_paths(data: object) -> object:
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
