"""Standard input or a named pipe. What was read cannot be read again after a crash."""

import io
import os
import select
import time
from collections.abc import Iterator
from pathlib import Path

from streameval.inputs.errors import InputError
from streameval.monitor import logs
from streameval.monitor.events import Events
from streameval.monitor.logs.csv_lines import CsvLines
from streameval.monitor.logs.json_lines import JsonLines
from streameval.monitor.logs.lines import Lines, is_wide, whole_lines
from streameval.monitor.logs.request import Request
from streameval.sources.files.file import standard_input
from streameval.sources.files.paths import is_remote
from streameval.sources.options import Format, format_of

_GATHER_SECONDS = 0.1


def is_pipe(path: str) -> bool:
    return path == "-" or (not is_remote(path) and (Path(path).is_fifo() or Path(path).is_char_device()))


class PipeLog(logs.Log):
    def __init__(self, path: str, request: Request) -> None:
        self._name = "standard input" if path == "-" else path
        self._request = request
        kind = format_of(request.options.format or "jsonl")
        if kind not in (Format("jsonl", None), Format("csv", None)) or is_wide(request.options):
            raise InputError(f"{self._name}: a monitor reads a pipe only as plain JSON Lines or CSV; convert it first")
        # CSV has none until its header has come.
        self._lines: Lines | None = JsonLines(self._name, request) if kind.name == "jsonl" else None
        self._descriptor = _open_standard_input() if path == "-" else _open_pipe(path)
        self._pending = bytearray()
        self._is_closed = False
        self._is_skipping = False
        self._once = False

    def stop_at_present_end(self, stop: bool) -> None:
        self._once = stop

    def read(self) -> Iterator[Events]:
        self._gather()
        size = len(self._pending)
        is_full = size == logs.BATCH_BYTES
        if lines := self._lines or self._below_header():
            batch = lines.cut(bytes(self._pending), self._is_skipping, self._is_closed)
            takes_rest = self._is_closed and not self._is_skipping
            text = bytes(self._pending) if takes_rest else batch.text
            del self._pending[: len(text) or batch.size]
            self._is_skipping = batch.is_skipping
            yield from lines.events(text)
        self.has_read = len(self._pending) < size
        self.ended = self._is_closed and not self._pending
        self.at_end = self.ended or not (self._once or is_full or self._is_closed)

    def record_progress(self) -> None:
        """There is no position to go back to."""

    def close(self) -> None:
        os.close(self._descriptor)

    def _below_header(self) -> Lines | None:
        head = bytes(self._pending)
        if not self._is_closed and len(head) < logs.BATCH_BYTES:
            head = head[: whole_lines(head)]
        if not head:
            return None
        self._lines = lines = CsvLines(self._name, self._request)
        lines.find_header(head)
        del self._pending[: lines.start]
        return lines

    def _gather(self) -> None:
        deadline = time.monotonic() + _GATHER_SECONDS
        while not self._is_closed and len(self._pending) < logs.BATCH_BYTES and self._is_ready(deadline):
            more = os.read(self._descriptor, logs.BATCH_BYTES - len(self._pending))
            self._pending += more
            self._is_closed = not more

    def _is_ready(self, deadline: float) -> bool:
        seconds = deadline - time.monotonic()
        return seconds > 0 and bool(select.select([self._descriptor], [], [], seconds)[0])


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
