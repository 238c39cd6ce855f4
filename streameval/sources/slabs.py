"""Cuts a text file into slabs of whole records, which threads can parse independently."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streameval import kernel
from streameval.core.errors import InputError, quoted
from streameval.sources.options import ReadOptions
from streameval.sources.paths import File

SLAB_BYTES = 2 << 20
MAX_RECORD_BYTES = 32 << 20
NO_QUOTING = "\0"

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")


def split_lines(text: bytes | memoryview) -> Iterator[bytes]:
    """With their ends, and lazily, since most callers need only the first few."""
    return (line[0] for line in _LINE.finditer(text) if line[0])


class Slab(NamedTuple):
    text: memoryview
    first_line: int
    padded_quote: bool
    size: float


class TextFile:
    """A file's text as UTF-8, without a byte-order mark."""

    def __init__(self, file: File, raw: pa.NativeFile, compression: str | None, options: ReadOptions) -> None:
        self.name, self._raw, self._sized = file.name, raw, file.size is not None
        stream = pa.CompressedInputStream(raw, compression) if compression else raw
        self._stream = stream if options.is_utf8 else pa.transcoding_input_stream(stream, options.encoding, "utf-8")
        self.ended = False
        # Read and not yet handed out; it starts at a record, on this line.
        self.pending, self.line = b"", 1
        self.read_more()
        self.pending = self.pending.removeprefix(codecs.BOM_UTF8)

    def read_more(self) -> None:
        # A long record doubles the read, so that scanning it again and again stays linear.
        wanted = min(len(self.pending) + max(SLAB_BYTES, len(self.pending)), MAX_RECORD_BYTES)
        while not self.ended and len(self.pending) < wanted:
            more = self._stream.read(wanted - len(self.pending))
            self.pending, self.ended = self.pending + more, not more

    def skip(self, size: int, lines: int) -> None:
        self.pending, self.line = self.pending[size:], self.line + lines

    def slabs(self, delimiter: str) -> Iterator[Slab]:
        position = 0
        while self.pending or not self.ended:
            text = self.pending
            length, lines, padded, bad_quote = kernel.scan_records(np.frombuffer(text, np.uint8), delimiter, self.ended)
            if length:
                previous, position = position, self._raw.tell() if self._sized else 0
                yield Slab(memoryview(text)[:length], self.line, padded, position - previous)
            if bad_quote is not None:
                line, cell = self.line + len(text[: bad_quote + 1].splitlines()) - 1, text[bad_quote : bad_quote + 60]
                raise InputError(
                    f"{self.name}, line {line:,}: the quote that opens {quoted(cell.decode(errors='replace'))} is not "
                    'closed at the end of its cell; a quote inside a quoted cell is written twice ("")'
                )
            self.skip(length, lines)
            if len(self.pending) >= MAX_RECORD_BYTES:
                cause = "" if delimiter == NO_QUOTING else "; it may have a quote that is not closed"
                raise InputError(
                    f"{self.name}, line {self.line:,}: a row is longer than {MAX_RECORD_BYTES >> 20} MB{cause}"
                )
            self.read_more()
