"""A log of CSV or its kin, parsed by the batch reader with each bad row set aside."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from streameval.inputs.errors import InputError
from streameval.monitor.events import Events
from streameval.monitor.logs.lines import Lines, whole_lines
from streameval.monitor.logs.request import Request, converted
from streameval.sources.chunks import Need
from streameval.sources.dialect import Dialect
from streameval.sources.formats import header_checks
from streameval.sources.formats.blocks import Block, quote_problem, scan_records, split_lines
from streameval.sources.formats.csv.first_lines import FirstLines
from streameval.sources.formats.csv.header import CsvHeader, find_header
from streameval.sources.formats.csv.parser import RowParser
from streameval.sources.formats.row_checks import ClassWords
from streameval.sources.names import present

_REST_OF_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")


class CsvLines(Lines):
    def __init__(self, origin: str, request: Request, optional: Collection[Need] = ()) -> None:
        """The `optional` columns are read only if the file has them. Call `find_header` or `resume` next."""
        super().__init__(origin, request)
        self._required = [need for need in request.needs if need not in optional]
        self._optional = optional

    def find_header(self, head: bytes, earlier: Callable[[], dict[str, Any] | None] = lambda: None) -> None:
        """A writer does not repeat its header after a rotation, so the log's `earlier` layout may serve."""
        text = self.as_utf8(head)
        try:
            names = [need.name for need in self._required]
            header = find_header(FirstLines(text, True), names, self.request.options, self.origin)
        except InputError:
            if not (layout := earlier()) or not _starts_with_row(text, layout):
                raise
            self.resume({**layout, "start": 0, "line": 1})
            return
        start = sum(map(len, itertools.islice(split_lines(head), header.lines)))
        layout = {"names": header.names, "dialect": header.dialect, "decimal": self.request.options.decimal}
        self.resume({**layout, "start": start, "line": header.lines + 1})

    def resume(self, layout: dict[str, Any]) -> None:
        self.start = layout["start"]
        self._line: int = layout["line"]
        # None until a number has shown it.
        self._decimal: str | None = self.request.options.decimal or layout["decimal"]
        self._header = CsvHeader(layout["names"], Dialect(*layout["dialect"]), 0, 0, 0)
        needs = [*self._required, *present(self._optional, self._header.names)]
        self._parser = RowParser(self.origin, self._header, needs, self.request.options)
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
                self.request.warn_once(doubt)
            yield Events(chunk.columns, np.arange(chunk.rows), self._rejecting(block), self.origin)

    def _without_misfits(self, block: Block) -> Block:
        lines = block.text.tobytes().splitlines()
        return self._parser.without_misfits(block, lambda at, reason: self.reject(reason, lines[at - block.first_line]))

    def _rejecting(self, block: Block) -> Callable[[int, str], None]:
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
