"""Turns log lines into columns, and sets each bad line aside without losing those round it."""

import codecs
import json
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.core.arrays import Array, Integers, Mask, to_arrow
from streameval.core.errors import InputError, RowError, listed, quoted
from streameval.monitor.logs import BATCH_BYTES, Lines
from streameval.sources import cells
from streameval.sources.chunks import Kind, Need
from streameval.sources.jsonl import leaves, line_problem, read_typed, value_at
from streameval.sources.names import FieldPath, dotted, follow

logger = logging.getLogger("streameval")

_ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_MISSING_WORDS = {word.lower() for word in cells.MISSING}
# After this many faults in one run of events, it is halved, so that a flood of them costs linear time.
_RETRIES = 4
_SLOW_BYTES = 64 << 10


@dataclass(frozen=True)
class Events:
    columns: Mapping[Any, Array]
    # Each event's number among the lines that `rejected` knows.
    numbers: Integers
    rejected: Callable[[int, str], None]

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Integers) -> "Events":
        columns = {
            name: values[rows] if isinstance(values, np.ndarray) else values.take(to_arrow(rows))
            for name, values in self.columns.items()
        }
        return Events(columns, self.numbers[rows], self.rejected)

    def adding(self, name: str, values: Array) -> "Events":
        return Events({**self.columns, name: values}, self.numbers, self.rejected)

    def without(self, bad: Mask, reason: Callable[[int], str]) -> "Events":
        for row in np.flatnonzero(bad).tolist():
            self.rejected(int(self.numbers[row]), reason(row))
        return self.take(np.flatnonzero(~bad)) if bad.any() else self

    def sift(self, accept: Callable[["Events"], object], name_of: Callable[[str], str]) -> None:
        """Hand every event that it will take to `accept`, in order. It must change nothing when it refuses."""
        events, faults = self, 0
        while len(events):
            try:
                accept(events)
                return
            except InputError as error:
                if isinstance(error, RowError) and (faults < _RETRIES or len(events) == 1):
                    events, faults = events._without_blamed(error, name_of(error.argument)), faults + 1
                elif len(events) == 1:
                    events.rejected(int(events.numbers[0]), str(error))
                    return
                else:
                    break
        for half in np.array_split(np.arange(len(events)), 2) if len(events) else ():
            events.take(half).sift(accept, name_of)

    def _without_blamed(self, error: RowError, name: str) -> "Events":
        problems = error.problems()
        return self.without(np.isin(np.arange(len(self)), list(problems)), lambda row: f"{name}: {problems[row]}")


class Parser:
    """Arrow parses a batch of clean lines; any other is halved until it is small enough to go line by line."""

    def __init__(self, origin: str, needs: Sequence[Need], reject: Callable[[str, str, bytes], None]) -> None:
        self._origin, self._needs, self._reject = origin, list(dict.fromkeys(needs)), partial(reject, origin)
        self._has_checked_names = False

    def parse(self, lines: Lines) -> Iterator[Events]:
        if lines.overlong:
            self._reject(f"the line is longer than {BATCH_BYTES >> 20} MB", lines.text[:1000])
        else:
            text = lines.text.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
            yield from self._parse(text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text)

    def _parse(self, text: bytes) -> Iterator[Events]:
        split = cache(lambda: [line for line in text.split(b"\n") if line.strip()])

        def rejected(number: int, reason: str) -> None:
            self._reject(reason, split()[number])

        if not text or text.isspace():
            return
        try:
            columns = self._read_typed(text)
            rows = len(columns[self._needs[0]])
        except (pa.ArrowException, ValueError, RecursionError):
            columns, rows = {}, 0
        middle = text.find(b"\n", len(text) // 2, -1) + 1
        # Arrow also takes objects that share a line, which would put the rows out of step with the lines.
        if rows and (rows == text.count(b"\n") or rows == len(split())):
            yield Events(columns, np.arange(rows), rejected)
        elif middle and len(text) > _SLOW_BYTES:
            yield from self._parse(text[:middle])
            yield from self._parse(text[middle:])
        else:
            yield self._read_each(split(), rejected)

    def _read_typed(self, text: bytes) -> dict[Need, Array]:
        """With the types of the first line."""
        first = _record(text[: text.find(b"\n") + 1 or None])
        self._check_names(first, text)
        paths = {need: _path(first, need.name) for need in self._needs}
        types = {path: _ARROW_TYPES.get(type(value_at(first, path)), pa.string()) for path in paths.values()}
        types.update({path: pa.float64() for need, path in paths.items() if need.kind is Kind.NUMBER})
        table = read_typed(text, types)
        columns = {need: follow(table, path).combine_chunks() for need, path in paths.items()}
        if any("." in need.name and values.null_count for need, values in columns.items()):
            raise ValueError("a name with a dot may be nested in some lines and not in others")
        if any(pc.any(pc.is_inf(values)).as_py() for need, values in columns.items() if need.kind is Kind.NUMBER):
            raise ValueError("older versions of Arrow read a number that is too long as infinity")
        return columns

    def _read_each(self, lines: list[bytes], rejected: Callable[[int, str], None]) -> Events:
        numbers, rows = [], []
        for number, line in enumerate(lines):
            try:
                record = _record(line)
            except (ValueError, RecursionError) as error:
                rejected(number, _problem(line, error))
                continue
            try:
                rows.append([_cell(value_at(record, _path(record, need.name)), need) for need in self._needs])
                numbers.append(number)
            except InputError as error:
                rejected(number, str(error))
        table = np.array(rows, object).reshape(len(rows), len(self._needs))
        return Events(dict(zip(self._needs, table.T, strict=True)), np.array(numbers, np.int64), rejected)

    def _check_names(self, first: dict[str, Any], text: bytes) -> None:
        """A misspelt field would otherwise show only as rows that are skipped."""
        if not self._has_checked_names:
            self._has_checked_names, fields = True, dotted(dict(leaves(first)))
            for name in (need.name for need in self._needs):
                if name not in fields and f'{name.rpartition(".")[2]}"'.encode() not in text:
                    logger.warning("%s has no field %s so far; it has %s", self._origin, quoted(name), listed(fields))


def _record(line: bytes) -> dict[str, Any]:
    record = json.loads(line.decode())
    if not isinstance(record, dict):
        raise ValueError("it is not an object")
    return record


def _problem(line: bytes, error: Exception) -> str:
    if b"\0" in line:
        return "it holds NUL bytes; a writer that does not append leaves them after a truncation"
    return "it is not UTF-8" if isinstance(error, UnicodeError) else line_problem(line, error)


def _path(record: dict[str, Any], name: str) -> FieldPath:
    return (name,) if name in record else tuple(name.split("."))


def _cell(value: Any, need: Need) -> Any:
    if isinstance(value, dict | list):
        raise InputError(f"{need.name}: {quoted(value)} is not a single value")
    if need.kind is not Kind.NUMBER or type(value) is float:
        return value
    if value is None or (isinstance(value, str) and value.strip().lower() in _MISSING_WORDS):
        return math.nan
    with suppress(ValueError, OverflowError):
        if not isinstance(value, str) or "_" not in value:
            return float(value)
    raise InputError(f"{need.name}: {quoted(value)} is not a number")
