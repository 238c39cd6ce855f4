"""What a monitor reads from: a log that yields whole lines as they come. This module has the one for pipes."""

import json
import os
import re
import select
import sys
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, NamedTuple

# Also the longest line.
BATCH_BYTES = 1 << 20
_GATHER_SECONDS = 0.1


class Lines(NamedTuple):
    text: bytes
    # `text` is only the start of one line, which is too long.
    overlong: bool = False


class Log(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        # The last read left no whole line behind; and none will ever come.
        self.at_end = self.ended = False
        self._inside_overlong = False

    @abstractmethod
    def read(self) -> Lines: ...

    @abstractmethod
    def close(self) -> None: ...

    def position(self) -> dict[str, Any] | None:
        """What a later run needs in order to go on from here."""
        return None

    def stop_at_present_end(self, stop: bool) -> None:
        self._once = stop

    def _cut(self, data: bytes, is_last: bool) -> tuple[Lines, int]:
        """The whole lines at the start of at most BATCH_BYTES, and the number of bytes that they use up."""
        if self._inside_overlong:
            end = found.end() if (found := re.search(rb"[\r\n]", data)) else 0
            self._inside_overlong = not end and not is_last
            return Lines(b""), end or len(data)
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) < BATCH_BYTES and end < len(data) and (is_last or _is_object(data[end:])):
            end = len(data)
        if not end and len(data) == BATCH_BYTES:
            self._inside_overlong = True
            return Lines(data, overlong=True), len(data)
        return Lines(data[:end]), end


def _is_object(line: bytes) -> bool:
    """A line that still lacks its line end is whole if it parses: no part of a JSON object is one."""
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def _open_pipe(path: str) -> int:
    """A blocking open would wait for a writer, and no signal could end that wait."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
    os.set_blocking(descriptor, True)
    return descriptor


class PipeLog(Log):
    """Standard input or a named pipe. What was read cannot be read again after a crash."""

    def __init__(self, path: str) -> None:
        super().__init__("standard input" if path == "-" else path)
        self._descriptor = os.dup(sys.stdin.fileno()) if path == "-" else _open_pipe(path)
        self._pending, self._closed, self._once = bytearray(), False, False

    def read(self) -> Lines:
        deadline = time.monotonic() + _GATHER_SECONDS
        while not self._closed and len(self._pending) < BATCH_BYTES and self._is_ready(deadline - time.monotonic()):
            more = os.read(self._descriptor, BATCH_BYTES - len(self._pending))
            self._pending += more
            self._closed = not more
        is_full = len(self._pending) == BATCH_BYTES
        lines, used = self._cut(bytes(self._pending), self._closed)
        del self._pending[:used]
        self.ended = self._closed and not self._pending
        self.at_end = self.ended or not (self._once or is_full or self._closed)
        return lines

    def close(self) -> None:
        os.close(self._descriptor)

    def _is_ready(self, seconds: float) -> bool:
        with suppress(OSError):  # Windows cannot poll a pipe.
            return seconds > 0 and bool(select.select([self._descriptor], [], [], seconds)[0])
        return True
