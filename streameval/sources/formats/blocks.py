"""Cuts a text file into blocks of whole records, which threads can parse independently."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streameval import kernel
from streameval.inputs.errors import InputError, quoted
from streameval.sources.dialect import NO_MARK, STRAY_QUOTES, WHITESPACE, Dialect
from streameval.sources.files.file import File
from streameval.sources.options import FORMAT_CHOICES, ReadOptions

BLOCK_BYTES = 2 << 20
MAX_RECORD_BYTES = 32 << 20

NOT_TEXT = (
    "it holds binary bytes, and is not UTF-8 text; name its --encoding, such as utf-16, or unpack it if it is an "
    f"archive, or set --format to {FORMAT_CHOICES}"
)

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")


def split_lines(text: bytes | memoryview) -> Iterator[bytes]:
    """With their ends, and lazily, since most callers need only the first few."""
    return (line[0] for line in _LINE.finditer(text) if line[0])


class Block(NamedTuple):
    text: memoryview
    first_line: int
    line_ends: int
    # Arrow would misread it as it is: an opening quote has spaces before it, or a cell has an escape.
    is_irregular: bool
    # The stored bytes that it stands for, to measure progress.
    size: float
    # What messages call a line. The items of a JSON array are put one to a line.
    line_word: str = "line"

    @property
    def lines(self) -> int:
        """The last line of a file may have no end."""
        return self.line_ends + (self.text[-1] not in b"\r\n")


def is_binary(start: bytes) -> bool:
    """Whether a file's first bytes are not UTF-8 text. A log may start with NULs, and text may hold a stray one."""
    sample = start[:4096].lstrip(b"\0")
    # The sample may end inside a character.
    is_utf8 = "\N{REPLACEMENT CHARACTER}" not in sample.decode(errors="replace")[:-1]
    return sample.count(0) > (len(sample) // 4 if is_utf8 else 0)


def lines_before(text: bytes | memoryview, position: int) -> int:
    return len(bytes(text[: position + 1]).splitlines()) - 1


def scan_records(text: bytes, dialect: Dialect, is_last: bool) -> tuple[int, int, bool, int | None]:
    """The bytes and lines of the whole records at the start, whether they are irregular, and where a bad quote is."""
    # Records and quoted cells end at the same bytes whether a run of spaces is one delimiter or many.
    if dialect.delimiter == WHITESPACE:
        text, dialect = text.replace(b"\t", b" "), dialect._replace(delimiter=" ")
    return kernel.scan_records(np.frombuffer(text, np.uint8), dialect, is_last)


class TextFile:
    """A file's text as UTF-8, without a byte-order mark."""

    def __init__(self, file: File, raw: pa.NativeFile, compression: str | None, options: ReadOptions) -> None:
        self.file, self._raw = file, raw
        stream = pa.CompressedInputStream(raw, compression) if compression else raw
        self._stream = stream if options.is_utf8 else pa.transcoding_input_stream(stream, options.encoding, "utf-8")
        self.ended = False
        # Read and not yet handed out; it starts at a record, on this line.
        self.pending, self.line = b"", 1
        self.read_more()
        self.pending = self.pending.removeprefix(codecs.BOM_UTF8)
        if is_binary(self.pending):
            raise InputError(f"{self.file.name}: {NOT_TEXT}")

    def read_more(self) -> None:
        # A long record doubles the read, so that scanning it again and again stays linear.
        wanted = min(len(self.pending) + max(BLOCK_BYTES, len(self.pending)), MAX_RECORD_BYTES)
        while not self.ended and len(self.pending) < wanted:
            more = self._stream.read(wanted - len(self.pending))
            self.pending, self.ended = self.pending + more, not more

    def skip(self, size: int, lines: int) -> None:
        self.pending, self.line = self.pending[size:], self.line + lines

    def blocks(self, dialect: Dialect) -> Iterator[Block]:
        position = 0
        while self.pending or not self.ended:
            text = self.pending
            length, lines, is_irregular, bad_quote = scan_records(text, dialect, self.ended)
            if length:
                previous, position = position, self._raw.tell() if self.file.size is not None else 0
                yield Block(memoryview(text)[:length], self.line, lines, is_irregular, position - previous)
            if bad_quote is not None:
                raise self._bad_quote(bad_quote, dialect)
            self.skip(length, lines)
            if len(self.pending) >= MAX_RECORD_BYTES:
                raise self._too_long(dialect)
            self.read_more()

    def _too_long(self, dialect: Dialect) -> InputError:
        problem = f"{self.file.name}, line {self.line:,}: a row is longer than {MAX_RECORD_BYTES >> 20} MB"
        if dialect.quote != NO_MARK and dialect.quote.encode() in self.pending:
            return InputError(f"{problem}; it may have a quote that is not closed; {STRAY_QUOTES}")
        return InputError(problem)

    def _bad_quote(self, position: int, dialect: Dialect) -> InputError:
        line = self.line + lines_before(self.pending, position)
        return InputError(f"{self.file.name}, line {line:,}: {quote_problem(self.pending[position:], dialect)}")


def quote_problem(text: bytes, dialect: Dialect) -> str:
    """`text` starts with the bad quote."""
    rest = text.decode(errors="replace")
    # Up to the next quote is the cell as far as it was read, and may be several lines.
    cell = rest[: rest.find(dialect.quote, 1) + 1] or dialect.quote
    doubling = f"a quote inside a quoted cell is written twice ({dialect.quote * 2})"
    advice = dialect.advice(cell) or f"{doubling}; {STRAY_QUOTES}"
    return f"the quote that opens {quoted(rest[:60])} is not closed at the end of its cell; {advice}"
