"""A log of JSON Lines, parsed by the batch reader with each bad line set aside."""

import codecs
import itertools
import json
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from streameval.inputs.errors import InputError, listed, quoted
from streameval.monitor.events import Events
from streameval.monitor.logs.lines import Lines
from streameval.monitor.logs.request import Request, converted
from streameval.sources import cells
from streameval.sources.chunks import Need
from streameval.sources.formats import jsonl
from streameval.sources.formats.blocks import Block
from streameval.sources.names import FieldPath, dotted, field_path, list_name, stored_name

logger = logging.getLogger("streameval")

Paths: TypeAlias = Mapping[Need, FieldPath]

# A batch that Arrow cannot parse is halved down to this size, and then goes line by line.
_SLOW_BYTES = 64 << 10
_SEARCHED_RECORDS = 100


def is_object(line: bytes) -> bool:
    """A line that still lacks its line end is whole if it parses: no part of a JSON object is one."""
    try:
        return isinstance(json.loads(line.removeprefix(codecs.BOM_UTF8).decode(errors="replace")), dict)
    except (ValueError, RecursionError):
        return False


class JsonLines(Lines):
    def __init__(self, origin: str, request: Request, optional: Collection[Need] = ()) -> None:
        """The `optional` fields are read only if the lines have them."""
        super().__init__(origin, request)
        self._optional = optional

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

    def _rejecting(self, lines: Callable[[], list[bytes]]) -> Callable[[int, str], None]:
        return lambda number, reason: self.reject(reason, lines()[number])

    def _usual_paths(self, block: Block) -> Paths:
        """Where the first lines have each field. One that they lack is expected under its plain name."""
        needs = self.request.needs
        paths: dict[Need, FieldPath] = {}
        fields: dict[FieldPath, None] = {}
        for _, record in itertools.islice(jsonl.records_in(block, _ignore), _SEARCHED_RECORDS):
            shape = jsonl.fields_of(record)
            if not fields.keys() >= set(shape):
                fields.update(dict.fromkeys(shape))
                with suppress(InputError):
                    paths = {**self._paths_in(shape), **paths}
            if len(paths) == len(needs):
                break
        absent = [need for need in needs if need not in paths and need not in self._optional]
        if fields and not self.request.has_checked_names:
            self.request.has_checked_names = True
            self._warn_of_absent(absent, fields, block.text.tobytes().lower())
        return paths | {need: tuple(list_name(need.name).split(".")) for need in absent}

    def _paths_in(self, shape: list[FieldPath]) -> Paths:
        names = dotted(shape)
        present = (need for need in self.request.needs if stored_name(need.name, names))
        return {need: field_path(need.name, shape, "the line") for need in present}

    def _warn_of_absent(self, needs: list[Need], fields: Collection[FieldPath], text: bytes) -> None:
        """A misspelt field would otherwise show only as rows that are skipped."""
        for need in needs:
            if f'{list_name(need.name).rpartition(".")[2]}"'.lower().encode() not in text:
                names = listed(dotted(fields))
                logger.warning("%s has no field %s so far; it has %s", self.origin, quoted(need.name), names)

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

    def _gathered(
        self, records: Mapping[int, dict[str, Any]], paths: Paths, rejected: Callable[[int, str], None]
    ) -> Events:
        reasons: dict[int, str] = {}

        def blame(need: Need, row: int, problem: str) -> None:
            reasons.setdefault(row, f"{need.name}: {problem}")

        rows = list(records.values())
        columns = {need: jsonl.gather(rows, path, need, partial(blame, need)) for need, path in paths.items()}
        events = Events(columns, np.array(list(records)), rejected, self.origin)
        return events.without(np.isin(np.arange(len(rows)), list(reasons)), reasons.__getitem__)


def _ignore(number: int, problem: str) -> None:
    """A bad line is rejected only in the pass that reads every line."""
