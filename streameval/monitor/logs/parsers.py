"""Turns JSON Lines, CSV and Arrow columns into events with the batch readers, and rejects each bad row."""

import codecs
import itertools
import json
import logging
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Array
from streameval.inputs.errors import InputError, listed, quoted
from streameval.monitor.logs.events import Events, converted
from streameval.sources import cells
from streameval.sources.chunks import Chunk, Need, OnBad, ReadAs
from streameval.sources.dialect import Dialect
from streameval.sources.files.file import File
from streameval.sources.formats import header_checks, jsonl
from streameval.sources.formats.blocks import Block, quote_problem, scan_records, split_lines
from streameval.sources.formats.csv.first_lines import FirstLines
from streameval.sources.formats.csv.header import CsvHeader, find_header
from streameval.sources.formats.csv.parser import RowParser
from streameval.sources.formats.row_checks import ClassWords
from streameval.sources.names import FieldPath, dotted, field_path, list_name, present, stored_name
from streameval.sources.options import ReadOptions
from streameval.sources.scan import Scan

logger = logging.getLogger("streameval")

# Takes a file's name, a reason and a line, or None for the whole file.
Reject: TypeAlias = Callable[[str, str, bytes | None], None]
Paths: TypeAlias = Mapping[Need, FieldPath]

# Also the longest line.
BATCH_BYTES = 1 << 20
BATCH_ROWS = 1 << 14
TOO_LONG = "the line is longer than 1 MB"
# A batch that Arrow cannot parse is halved down to this size, and then goes line by line.
_SLOW_BYTES = 64 << 10
_SEARCHED_RECORDS = 100
_REMEMBERED_WARNINGS = 10_000
_REST_OF_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")


@dataclass
class ReadConfig:
    """What is asked of every file of a feed."""

    needs: Sequence[Need]
    options: ReadOptions
    reject: Reject
    has_checked_names: bool = False
    _warnings: set[str] = field(default_factory=set)

    def required(self, optional: Collection[Need]) -> list[Need]:
        return [need for need in self.needs if need not in optional]

    def warn_once(self, message: str) -> None:
        """For what would otherwise be said at every poll."""
        if message not in self._warnings:
            if len(self._warnings) == _REMEMBERED_WARNINGS:
                self._warnings.clear()
            self._warnings.add(message)
            logger.warning("%s", message)


class WholeLines(NamedTuple):
    text: bytes
    # The bytes that are used up, which include those of a line that is too long.
    size: int
    # It ends inside a line that is too long, whose rest is to be skipped.
    is_skipping: bool


def is_wide(options: ReadOptions) -> bool:
    """Whether the encoding, as UTF-16 does, hides the line ends until the text is decoded."""
    return not options.is_utf8 and "\n".encode(options.encoding or "utf-8") != b"\n"


def whole_lines(data: bytes) -> int:
    """The bytes up to the last line end."""
    return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1


class Parser(ABC):
    """The records of one file or pipe, in some format of text."""

    # The bytes above the first record.
    start = 0

    def __init__(self, origin: str, config: ReadConfig, optional: Collection[Need] = ()) -> None:
        """The `optional` needs are read only if the records have them."""
        self.origin = origin
        self.config = config
        self._optional = optional

    @abstractmethod
    def events(self, text: bytes) -> Iterator[Events]:
        """Of whole records. Each bad one is rejected."""

    @abstractmethod
    def is_record(self, line: bytes, is_finished: bool) -> bool:
        """Whether a last line that lacks its line end can be taken as it is."""

    def whole_records(self, data: bytes, is_finished: bool) -> int:
        return whole_lines(data)

    def layout(self) -> dict[str, Any] | None:
        """What a later run needs in order to read on."""
        return None

    def cut(self, data: bytes, is_skipping: bool, is_finished: bool) -> WholeLines:
        """From at most BATCH_BYTES. `is_finished` says that the writer seems to be done with the file."""
        if is_skipping:
            line_end = re.search(rb"[\r\n]", data)
            return WholeLines(b"", line_end.end() if line_end else len(data), not line_end)
        is_full = len(data) == BATCH_BYTES
        end = self.whole_records(data, is_finished and not is_full)
        if is_full and not end:
            self.reject(TOO_LONG, data[:1000])
            return self.cut(data, True, is_finished)
        if not is_full and end == whole_lines(data) < len(data) and self.is_record(data[end:], is_finished):
            end = len(data)
        return WholeLines(data[:end], end, False)

    def reject(self, reason: str, line: bytes) -> None:
        self.config.reject(self.origin, reason, line)

    def as_utf8(self, text: bytes) -> bytes:
        """A byte that the encoding lacks stays as it is, and so spoils only its own line."""
        options = self.config.options
        if options.encoding and not options.is_utf8 and not is_wide(options):
            text = text.decode(options.encoding, "surrogateescape").encode(errors="surrogateescape")
        return text.removeprefix(codecs.BOM_UTF8)


def is_object(line: bytes) -> bool:
    """A line that still lacks its line end is whole if it parses: no part of a JSON object is one."""
    try:
        return isinstance(json.loads(line.removeprefix(codecs.BOM_UTF8).decode(errors="replace")), dict)
    except (ValueError, RecursionError):
        return False


def mentions(text: bytes, need: Need) -> bool:
    """Whether JSON in lower case may have the field."""
    return f'{list_name(need.name).rpartition(".")[2]}"'.lower().encode() in text


class JsonParser(Parser):
    def is_record(self, line: bytes, is_finished: bool) -> bool:
        return is_object(line)

    def events(self, text: bytes) -> Iterator[Events]:
        text = self.as_utf8(text).lstrip(b"\r\n")
        return self.parse(text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text)

    def parse(self, text: bytes) -> Iterator[Events]:
        """UTF-8 whose lines end in a line feed."""
        if not text or text.isspace():
            return
        block = Block(memoryview(text), 0, text.count(b"\n"), False, 0)
        paths = self._usual_paths(block)
        lines = cache(lambda: [line for line in text.split(b"\n") if line.strip()])
        columns = jsonl.uniform_columns(block, paths, _ignore) or {}
        rows = len(next(iter(columns.values()), ()))
        # Arrow also takes objects that share a line, which would put the rows out of step with the lines.
        if rows and (rows == block.lines or rows == len(lines())):
            events = Events(columns, np.arange(rows), self._rejecting(lines), self.origin)
            yield from converted(events, partial(cells.converted, paths=paths, place=str))
        elif len(text) > _SLOW_BYTES and (middle := text.find(b"\n", len(text) // 2, -1) + 1):
            yield from self.parse(text[:middle])
            yield from self.parse(text[middle:])
        else:
            yield from self._parse_each(block, paths)

    def _rejecting(self, lines: Callable[[], list[bytes]]) -> OnBad:
        return lambda number, reason: self.reject(reason, lines()[number])

    def _usual_paths(self, block: Block) -> Paths:
        """Where the first lines have each field. One that they lack is expected under its plain name."""
        needs = self.config.needs
        paths: dict[Need, FieldPath] = {}
        fields: dict[FieldPath, None] = {}
        text = cache(lambda: block.text.tobytes().lower())
        for count, (_, record) in enumerate(jsonl.records_in(block, _ignore)):
            if count == _SEARCHED_RECORDS and not any(mentions(text(), need) for need in {*self._optional} - {*paths}):
                break
            shape = jsonl.fields_of(record)
            if not fields.keys() >= set(shape):
                fields.update(dict.fromkeys(shape))
                with suppress(InputError):
                    paths = {**self._paths_in(shape), **paths}
            if len(paths) == len(needs):
                break
        absent = [need for need in needs if need not in paths and need not in self._optional]
        if fields and not self.config.has_checked_names:
            self.config.has_checked_names = True
            # A misspelt field would otherwise show only as rows that are skipped.
            for name in (need.name for need in absent if not mentions(text(), need)):
                logger.warning(
                    "%s has no field %s so far; it has %s", self.origin, quoted(name), listed(dotted(fields))
                )
        return paths | {need: tuple(list_name(need.name).split(".")) for need in absent}

    def _paths_in(self, shape: list[FieldPath]) -> Paths:
        names = dotted(shape)
        present = (need for need in self.config.needs if stored_name(need.name, names))
        return {need: field_path(need.name, shape, "the line") for need in present}

    def _parse_each(self, block: Block, usual: Paths) -> Iterator[Events]:
        """Lines may spell a field in different ways, since a log outlives the versions of its writer."""
        rejected = self._rejecting(cache(lambda: block.text.tobytes().split(b"\n")))
        paths_of = cache(lambda shape: tuple({**usual, **self._paths_in(list(shape))}.items()))
        by_spelling: dict[Any, dict[int, dict[str, Any]]] = defaultdict(dict)
        for number, record in jsonl.records_in(block, rejected, usual.values()):
            try:
                by_spelling[paths_of(tuple(jsonl.fields_of(record)))][number] = record
            except (InputError, RecursionError) as error:
                rejected(number, str(error))
        for spelling, records in by_spelling.items():
            paths = dict(spelling)
            events = self._gathered(records, paths, rejected)
            yield from converted(events, partial(cells.converted, paths=paths, place=str))

    def _gathered(self, records: Mapping[int, dict[str, Any]], paths: Paths, rejected: OnBad) -> Events:
        reasons: dict[int, str] = {}

        def blame(need: Need, row: int, problem: str) -> None:
            reasons.setdefault(row, f"{need.name}: {problem}")

        rows = list(records.values())
        columns = {need: jsonl.gather(rows, path, need, partial(blame, need)) for need, path in paths.items()}
        events = Events(columns, np.array(list(records)), rejected, self.origin)
        return events.without(np.isin(np.arange(len(rows)), list(reasons)), reasons.__getitem__)


def _ignore(number: int, problem: str) -> None:
    """A bad line is rejected only in the pass that reads every line."""


class CsvParser(Parser):
    """Call `find_header` or `resume` first."""

    def find_header(self, head: bytes, earlier: Callable[[], dict[str, Any] | None] = lambda: None) -> None:
        """A writer does not repeat its header after a rotation, so the log's `earlier` layout may serve."""
        text = self.as_utf8(head)
        try:
            names = [need.name for need in self.config.required(self._optional)]
            header = find_header(FirstLines(text, True), names, self.config.options, self.origin)
        except InputError:
            if not (layout := earlier()) or not _starts_with_row(text, layout):
                raise
            self.resume({**layout, "start": 0, "line": 1})
            return
        start = sum(map(len, itertools.islice(split_lines(head), header.lines)))
        layout = {"names": header.names, "dialect": header.dialect, "decimal": self.config.options.decimal}
        self.resume({**layout, "start": start, "line": header.lines + 1})

    def resume(self, layout: dict[str, Any]) -> None:
        self.start = layout["start"]
        self._line: int = layout["line"]
        # None until a number has shown it.
        self._decimal: str | None = self.config.options.decimal or layout["decimal"]
        self._header = CsvHeader(layout["names"], Dialect(*layout["dialect"]), 0, 0, 0)
        needs = [*self.config.required(self._optional), *present(self._optional, self._header.names)]
        self._parser = RowParser(self.origin, self._header, needs, self.config.options)
        self._parser.decimal = self._decimal or "."

    def layout(self) -> dict[str, Any]:
        header = {"names": self._header.names, "dialect": list(self._header.dialect)}
        return {**header, "decimal": self._decimal, "start": self.start, "line": self._line}

    def is_record(self, line: bytes, is_finished: bool) -> bool:
        """Nothing shows whether the last cell is whole, so only the writer's being done does."""
        return is_finished and self._fits(line)

    def whole_records(self, data: bytes, is_finished: bool) -> int:
        """A quoted cell may hold line ends, so an open quote waits, unless whole rows follow it."""
        end = whole_lines(data)
        done = 0
        while True:
            length, _, _, bad_quote = scan_records(data[done:end] + b"\n", self._header.dialect, False)
            if bad_quote is not None:
                done = _line_end(data, done + bad_quote)
                continue
            done += length
            if done >= end:
                return end
            following = itertools.islice(split_lines(data[done:end]), 1, None)
            if not is_finished and not any(map(self._fits, following)):
                return done
            done = _line_end(data, done)

    def events(self, text: bytes) -> Iterator[Events]:
        text = self.as_utf8(text)
        while text:
            length, line_ends, is_irregular, bad_quote = scan_records(text, self._header.dialect, True)
            if length:
                yield from self._parse(Block(memoryview(text)[:length], self._line, line_ends, is_irregular, 0))
            self._line += line_ends
            if bad_quote is not None:
                end = _line_end(text, bad_quote)
                self.reject(quote_problem(text[bad_quote:end].rstrip(), self._header.dialect), text[length:end])
                self._line += len(text[length:end].splitlines())
                length = end
            text = text[length:]

    def _fits(self, line: bytes) -> bool:
        widths = self._parser.records(Block(memoryview(line), 0, 0, True, 0)).widths
        return np.array_equal(widths, [len(self._header.names)])

    def _parse(self, block: Block) -> Iterator[Events]:
        if self._decimal is None and self._header.dialect.delimiter != "," and re.search(rb"[.,][0-9]", block.text):
            block = self._without_misfits(block)
            # An ambiguous number settles nothing, and is rejected below.
            with suppress(InputError):
                self._parser.choose_decimal(block)
                self._decimal = self._parser.decimal
        try:
            chunk = self._parser.parse(block)
        except InputError:
            block = self._without_misfits(block)
            cells = self._parser.unconverted(block)
            events = Events(cells, np.arange(len(next(iter(cells.values())))), self._rejecting(block), self.origin)
            yield from converted(events, partial(self._parser.converted, place=str))
        else:
            doubts = [ClassWords(need).problem(chunk) for need in chunk.columns if need.learns_classes]
            for doubt in filter(None, [*doubts, self._parser.swallowed_rows(block, chunk.rows)]):
                self.config.warn_once(doubt)
            yield Events(chunk.columns, np.arange(chunk.rows), self._rejecting(block), self.origin)

    def _without_misfits(self, block: Block) -> Block:
        lines = block.text.tobytes().splitlines()
        return self._parser.without_misfits(block, lambda at, reason: self.reject(reason, lines[at - block.first_line]))

    def _rejecting(self, block: Block) -> OnBad:
        lines = cache(lambda: block.text.tobytes().splitlines())
        edges = cache(lambda: [*(self._parser.records(block).lines - block.first_line).tolist(), None])
        return lambda row, reason: self.reject(reason, b"\n".join(lines()[edges()[row] : edges()[row + 1]]))


def _line_end(text: bytes, position: int) -> int:
    rest = _REST_OF_LINE.match(text, position)
    assert rest is not None
    return rest.end()


def _starts_with_row(text: bytes, layout: dict[str, Any]) -> bool:
    """The first line may be the rest of one that the rotation has cut."""
    records = itertools.islice(FirstLines(text, True, 3).records(0, Dialect(*layout["dialect"])), 2)
    first = next((record for record in records if len(record.cells) == len(layout["names"])), None)
    return first is not None and any(header_checks.is_data([cell]) for cell in first.cells if cell)


def column_batches(
    file: File,
    schema: pa.Schema,
    read: Callable[[Paths], Iterable[Chunk]],
    config: ReadConfig,
    optional: Collection[Need],
    start: int = 0,
) -> Iterator[tuple[list[Events], int]]:
    """The rows of Parquet or Arrow from `start` on, each batch with the row at which it ends."""
    paths = Scan(file, config.required(optional), [*optional]).paths_in(schema)
    # Asked for as text, a column comes as it is stored, so no bad cell fails the whole chunk.
    stored = {need: Need(".".join(path), ReadAs.TEXT) for need, path in paths.items()}

    def reject(chunk: Chunk, row: int, reason: str) -> None:
        values = {need.name: _shown(column, row) for need, column in chunk.columns.items()}
        config.reject(chunk.place(row), reason, json.dumps(values, default=str).encode())

    end = 0
    for chunk in read({stored[need]: path for need, path in paths.items()}):
        first, end = end, end + chunk.rows
        if end > start:
            columns = {need: chunk.columns[stored[need]] for need in paths}
            events = Events(columns, np.arange(chunk.rows), partial(reject, chunk), file.name)
            unread = events if start <= first else events.take(np.arange(start - first, chunk.rows))
            yield converted(unread, partial(cells.converted, paths=paths, place=str)), end


def _shown(column: Array, row: int) -> object:
    try:
        return column[row].as_py()
    except (OverflowError, ValueError):  # A time that Python cannot hold.
        return column[row].value
