"""Reads a pipe in a way that Ctrl-C always interrupts."""

import io
import select
import sys
from contextlib import suppress
from typing import cast

from streameval.inputs.errors import InputError

_POLL_SECONDS = 0.1


def standard_input() -> io.BufferedReader:
    """Python has None for a stream that was closed at the start, and a stand-in may give only text."""
    if not hasattr(sys.stdin, "buffer"):
        raise InputError("standard input: it is closed, or gives no bytes; pipe the rows in, or name a file")
    return cast(io.BufferedReader, sys.stdin.buffer)


class Pipe(io.RawIOBase):
    """A blocking read misses a signal that came just before it or went to another thread, so this one polls."""

    def __init__(self, stream: io.BufferedIOBase, owned: bool) -> None:
        self._stream = stream
        self._owned = owned
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        """Short only at the end, as Arrow expects."""
        parts = []
        while size and (part := self._read_some(size)):
            parts.append(part)
            size -= len(part)
            self._position += len(part)
        return b"".join(parts)

    def close(self) -> None:
        if self._owned:
            self._stream.close()
        super().close()

    def _read_some(self, size: int) -> bytes:
        # Windows cannot poll a pipe, and a stand-in for standard input may have no descriptor.
        with suppress(OSError, ValueError):
            while not select.select([self._stream], [], [], _POLL_SECONDS)[0]:
                pass
        return self._stream.read1(min(size, 1 << 18))
