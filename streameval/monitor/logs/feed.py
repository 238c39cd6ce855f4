"""One of a monitor's inputs as a stream of events: from files, from pipes, or from a batch in memory."""

import io
import itertools
import math
import os
import select
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.monitor.database import Database
from streameval.monitor.logs import migration, parsers
from streameval.monitor.logs.containers import STREAM, Pieces, Unwrapper
from streameval.monitor.logs.events import Events
from streameval.monitor.logs.harvester import FileInput
from streameval.monitor.logs.parsers import CsvParser, JsonParser, Parser, Paths, ReadConfig, Reject
from streameval.monitor.logs.registry import Registry
from streameval.monitor.logs.scanner import Scanner
from streameval.monitor.logs.tracker import OnFault, Tracker
from streameval.sources import missing
from streameval.sources.chunks import Chunk, Need
from streameval.sources.files.file import File, standard_input
from streameval.sources.files.paths import is_remote, without_secrets
from streameval.sources.options import Format, ReadOptions, format_of
from streameval.sources.scan import Chunker
from streameval.storage.checkpoint import restoring

_BATCH = "the batch"
_GATHER_SECONDS = 0.1


@dataclass(frozen=True)
class FeedOptions:
    reading: ReadOptions
    # The field that holds each record as text, or "cri" for the logs of Kubernetes.
    unwrap: str | None


class Feed:
    """The predictions or the labels. `number` tells the two apart in the database.

    `reject` takes a file's name, a reason and a line. `on_fault` is told once of each counted file that has "changed",
    and of lines that are "lost".
    """

    def __init__(
        self,
        number: int,
        sources: Sequence[str],
        needs: Sequence[Need],
        options: FeedOptions,
        database: Database,
        reject: Reject,
        on_fault: OnFault,
    ) -> None:
        self.name = without_secrets(sources[0]) if sources[0] != "-" else "standard input"
        if len(sources) > 1:
            self.name += f" and {len(sources) - 1:,} more"
        self._marked = _with_missing_words(needs, options.reading)
        config = ReadConfig(list(self._marked.values()), options.reading, reject)
        unwrapper = None if options.unwrap is None else Unwrapper(options.unwrap, config)
        config = unwrapper.outer if unwrapper else config
        self._inputs: list[FileInput | PipeInput] = []
        self._registry = None
        with ExitStack() as resources:
            if paths := [source for source in sources if not _is_pipe(source)]:
                with restoring("its registry of files"):
                    finish_upgrade = migration.upgrade(database, number)
                    self._registry = registry = Registry(database, number)
                scanner = Scanner(paths, registry.forms, database, config.warn_once)
                tracker = Tracker(scanner, registry, config, on_fault)
                self._inputs.append(files := FileInput(tracker, config, unwrapper))
                resources.callback(files.close)
                scanner.start_afresh()
                tracker.scan()
                if finish_upgrade is not None:
                    finish_upgrade(tracker)
                elif registry.is_new:
                    tracker.start()
            for path in filter(_is_pipe, dict.fromkeys(sources)):
                self._inputs.append(pipe := PipeInput(path, config, unwrapper))
                resources.callback(pipe.close)
            self._resources = resources.pop_all()

    @property
    def has_read(self) -> bool:
        """The last read has changed something that a commit must record."""
        return any(each.has_read for each in self._inputs)

    @property
    def at_end(self) -> bool:
        """The last read left no whole line behind."""
        return all(each.at_end for each in self._inputs)

    @property
    def ended(self) -> bool:
        """No more will ever come."""
        return all(each.ended for each in self._inputs)

    @property
    def read_until(self) -> float:
        """Every whole line that the logs held at this `time.time()` has been handed out, except in refused files."""
        return min(each.read_until for each in self._inputs)

    def stop_at_present_end(self, stop: bool) -> None:
        for each in self._inputs:
            each.stop_at_present_end(stop)

    def read(self) -> Iterator[Events]:
        """A bounded batch. What it holds depends only on the files and on what was read before."""
        return _blanked(itertools.chain.from_iterable(each.read() for each in self._inputs), self._marked)

    def record_progress(self) -> None:
        """Inside the database's transaction, just before a commit."""
        if self._registry is not None:
            self._registry.save()

    def close(self) -> None:
        self._resources.close()


class PipeInput:
    """Standard input or a named pipe. What was read cannot be read again after a crash."""

    def __init__(self, path: str, config: ReadConfig, unwrapper: Unwrapper | None) -> None:
        self.has_read = self.at_end = self.ended = False
        self.read_until = -math.inf
        self._name = "standard input" if path == "-" else path
        kind = format_of(config.options.format or "jsonl")
        if kind not in (Format("jsonl", None), Format("csv", None)) or parsers.is_wide(config.options):
            raise InputError(f"{self._name}: a monitor reads a pipe only as plain JSON Lines or CSV; convert it first")
        parser = CsvParser if kind.name == "csv" else unwrapper.parser if unwrapper else JsonParser
        self._parser: Parser = parser(self._name, config, [STREAM] if unwrapper else [])
        self._unwrapper = unwrapper
        self._pieces: Pieces = {}
        self._descriptor = _open_standard_input() if path == "-" else _open_pipe(path)
        self._pending = bytearray()
        self._found_empty = -math.inf
        self._has_header = self._is_closed = self._is_skipping = self._once = False

    def stop_at_present_end(self, stop: bool) -> None:
        self._once = stop

    def read(self) -> Iterator[Events]:
        self._gather()
        size, was_skipping = len(self._pending), self._is_skipping
        if self._pass_header():
            batch = self._parser.cut(bytes(self._pending), was_skipping, self._is_closed)
            text = bytes(self._pending) if self._is_closed and not was_skipping else batch.text
            del self._pending[: len(text) or batch.size]
            self._is_skipping = batch.is_skipping
            for events in self._parser.events(text):
                yield from self._unwrapper.events(events, self._pieces) if self._unwrapper else [events]
        self.has_read = len(self._pending) < size
        self.ended = self._is_closed and not self._pending
        self.at_end = self.ended or not (self._once or size == parsers.BATCH_BYTES or self._is_closed)
        if not (was_skipping and self._pending):
            self.read_until = time.time() if self.ended else self._found_empty
        if self.ended and self._unwrapper:
            self._unwrapper.abandon(self._pieces, self._name)

    def close(self) -> None:
        os.close(self._descriptor)

    def _pass_header(self) -> bool:
        """Returns False while a CSV header has yet to come."""
        if self._has_header or not isinstance(self._parser, CsvParser):
            return True
        head = bytes(self._pending)
        if not self._is_closed and len(head) < parsers.BATCH_BYTES:
            head = head[: parsers.whole_lines(head)]
        if head:
            self._parser.find_header(head)
            del self._pending[: self._parser.start]
            self._has_header = True
        return self._has_header

    def _gather(self) -> None:
        deadline = time.monotonic() + _GATHER_SECONDS
        while not self._is_closed and len(self._pending) < parsers.BATCH_BYTES and time.monotonic() < deadline:
            now = time.time()
            if select.select([self._descriptor], [], [], 0)[0]:
                more = os.read(self._descriptor, parsers.BATCH_BYTES - len(self._pending))
                self._pending += more
                self._is_closed = not more
            else:
                self._found_empty = now
                select.select([self._descriptor], [], [], max(0, deadline - time.monotonic()))


def records_as_events(
    lines: bytes, needs: Sequence[Need], optional: Collection[Need], options: ReadOptions, reject: Reject
) -> Iterator[Events]:
    """JSON Lines, read as a log would be. The `optional` needs are present only if the lines have them."""
    marked = _with_missing_words([*needs, *optional], options)
    parser = JsonParser(_BATCH, ReadConfig([*marked.values()], options, reject), [marked[need] for need in optional])
    lines, offset, is_skipping = lines + b"\n", 0, False
    while offset < len(lines):
        text, size, is_skipping = parser.cut(lines[offset : offset + parsers.BATCH_BYTES], is_skipping, True)
        offset += size
        yield from _blanked(parser.events(text), marked)


def table_as_events(
    table: pa.Table, needs: Sequence[Need], optional: Collection[Need], options: ReadOptions, reject: Reject
) -> Iterator[Events]:
    """A table, read as a Parquet log would be. A needed column that it lacks raises InputError before any event."""

    def chunks(paths: Paths) -> Iterator[Chunk]:
        chunker = Chunker(_BATCH, parsers.BATCH_ROWS)
        return (chunk for batch in table.to_batches() for chunk in chunker.cut_batch(batch, paths))

    marked = _with_missing_words([*needs, *optional], options)
    config, file = ReadConfig([*marked.values()], options, reject), File(_BATCH, "", None)
    for events, _ in parsers.column_batches(file, table.schema, chunks, config, [marked[need] for need in optional]):
        yield from _blanked(events, marked)


def _with_missing_words(needs: Iterable[Need], options: ReadOptions) -> dict[Need, Need]:
    return {need: missing.with_words(need, options.missing_values) for need in needs}


def _blanked(batches: Iterable[Events], marked: dict[Need, Need]) -> Iterator[Events]:
    """With null for each of the user's words for a missing value, and the columns under the caller's own needs."""
    for events in filter(len, batches):
        present = {need: each for need, each in marked.items() if each in events.columns}
        yield replace(
            events, columns={need: missing.blanked(events.columns[each], each) for need, each in present.items()}
        )


def _is_pipe(path: str) -> bool:
    return path == "-" or (not is_remote(path) and (Path(path).is_fifo() or Path(path).is_char_device()))


def _open_standard_input() -> int:
    try:
        return os.dup(standard_input().fileno())
    except io.UnsupportedOperation:
        raise InputError("standard input: it is no pipe or file, so a monitor cannot follow it; name a log") from None


def _open_pipe(path: str) -> int:
    """A blocking open would wait for a writer, and no signal could end that wait."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor
