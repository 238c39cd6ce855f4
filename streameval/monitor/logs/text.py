"""A file's text by position, whether or not it is compressed."""

import zlib

import pyarrow as pa

# A mark covers this many bytes at the start of a text, and as many before a position.
MARK_BYTES = 1024
_HEAD_BYTES = 4096
# What a stream gives in a read that meets damage is lost with it, so the reads are small.
_PIECE_BYTES = 16 << 10
_BUFFER_BYTES = 1 << 20


class ChangedError(Exception):
    """The file is no longer the one that was listed."""


class LogText:
    """Keeps the first bytes and the latest read, so a mark is taken of the very bytes that were read.

    Going back in compressed text costs a pass from its start.
    """

    def __init__(self, raw: pa.NativeFile, size: int, compression: str | None, encoding: str | None) -> None:
        """Only the first `size` stored bytes count. With an `encoding`, the text is turned into UTF-8."""
        self.is_plain = not compression and not encoding
        # None until the end has been met.
        self.length = size if self.is_plain or not size else None
        # Why a stream stops short of its end. It may still be being written.
        self.damage: str | None = None
        self._raw = raw
        self._size = size
        self._compression = compression
        self._encoding = encoding
        self._stream: pa.NativeFile | None = None
        self._start = 0
        self._window = b""
        self.head = b""
        self.head = self.read(0, _HEAD_BYTES)

    def read(self, start: int, size: int) -> bytes:
        """Short only at the end."""
        end = start + size if self.length is None else min(start + size, self.length)
        if start >= end or end <= len(self.head):
            return self.head[start:end]
        if start < self._start or end > self._start + len(self._window):
            move = self._move_plain if self.is_plain else self._move_stream
            move(max(0, start - MARK_BYTES), end)
        return self._window[start - self._start : end - self._start]

    def mark(self, offset: int) -> int | None:
        """A checksum that tells the text up to `offset` from others. None if the text is shorter."""
        size = min(offset, MARK_BYTES)
        last = self.read(offset - size, size)
        return zlib.crc32(last, zlib.crc32(self.head[:size])) if len(last) == size else None

    def _move_plain(self, start: int, end: int) -> None:
        window = self._raw.read_at(end - start, start)
        if len(window) < end - start or not window.startswith(self.head[start:end]):
            raise ChangedError
        self._start, self._window = start, window

    def _move_stream(self, start: int, end: int) -> None:
        if self._stream is None or start < self._start:
            self._stream, self._start, self._window = self._opened(), 0, b""
        position = self._start + len(self._window)
        window = bytearray(self._window[start - self._start :])
        while position < end:
            try:
                piece = self._stream.read(_PIECE_BYTES)
            except (OSError, UnicodeError, pa.ArrowException) as error:
                piece, self.damage = b"", str(error).strip()
            if not piece:
                self.length = position
                break
            window += piece[max(0, start - position) :]
            position += len(piece)
        self._start, self._window = position - len(window), bytes(window)

    def _opened(self) -> pa.NativeFile:
        stream = pa.BufferedInputStream(self._raw.get_stream(0, self._size), min(self._size, _BUFFER_BYTES))
        if self._compression:
            stream = pa.CompressedInputStream(stream, self._compression)
        return pa.transcoding_input_stream(stream, self._encoding, "utf-8") if self._encoding else stream
