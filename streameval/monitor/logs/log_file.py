"""An open file of a log: its format, its text by offset, and the fingerprint and checksums that identify it."""

import codecs
import hashlib
import re
import time
import zlib

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.monitor.logs import parsers
from streameval.monitor.logs.parsers import ReadConfig, is_object, is_wide, whole_lines
from streameval.monitor.logs.registry import HASH_DIGITS, UNKNOWN_LENGTH, Position
from streameval.monitor.logs.scanner import FileInfo, StaleError, Stamp
from streameval.sources.files.file import File
from streameval.sources.formats.blocks import NOT_TEXT, is_binary

# Enough to get past a title and a header, which many files share.
FINGERPRINT_LINES = 16
# A file that nobody has written to for this long is taken to be finished.
STILL_SECONDS = 600
_PARQUET_END_BYTES = 64 << 10
_JSON_ARRAY = re.compile(rb"\s*\[\s*\{")
_FORMATS = "a monitor reads JSON Lines and CSV, also as .gz or .zst, and Parquet"
_EDGE_BYTES = 1024
_KEPT_CHECKSUMS = 64
_HEAD_BYTES = 4096
# What a stream gives in a read that meets damage is lost with it, so the reads are small.
_PIECE_BYTES = 16 << 10
_BUFFER_BYTES = 1 << 20


class LogText:
    """Keeps the first bytes and the latest read, so a checksum is taken of the very bytes that were read.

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
        self._checksums = {0: 0}
        self.head = b""
        self.head = self.read(0, _HEAD_BYTES)

    def read(self, start: int, size: int) -> bytes:
        """Short only at the end."""
        end = start + size if self.length is None else min(start + size, self.length)
        if start >= end or end <= len(self.head):
            return self.head[start:end]
        if start < self._start or end > self._start + len(self._window):
            move = self._move_plain if self.is_plain else self._move_stream
            move(max(0, start - _EDGE_BYTES), end)
        return self._window[start - self._start : end - self._start]

    def quick_checksum(self, offset: int) -> int | None:
        """Of the first kilobyte and the last one before `offset`. None if the text is shorter."""
        size = min(offset, _EDGE_BYTES)
        last = self.read(offset - size, size)
        return zlib.crc32(last, zlib.crc32(self.head[:size])) if len(last) == size else None

    def checksum(self, offset: int) -> int | None:
        """Of all before `offset`, read on from the nearest one that is known. None if the text is shorter."""
        if self.length is not None and offset > self.length:
            return None
        done = max(known for known in self._checksums if known <= offset)
        checksum = self._checksums[done]
        while done < offset:
            if not (data := self.read(done, min(offset - done, _BUFFER_BYTES))):
                return None
            done, checksum = done + len(data), zlib.crc32(data, checksum)
        if len(self._checksums) > _KEPT_CHECKSUMS:
            self._checksums.popitem()
        self._checksums[offset] = checksum
        return checksum

    def position(self, offset: int) -> Position:
        checksum = self.checksum(offset)
        return Position(offset, self.quick_checksum(offset) or 0, checksum)

    def has(self, position: Position) -> bool:
        """Whether it starts with the very bytes that came before that position."""
        offset, quick_checksum, checksum = position
        # Only in plain text is the quick one quicker.
        if self.is_plain and self.quick_checksum(offset) != quick_checksum:
            return False
        is_same = checksum is None or self.checksum(offset) == checksum
        return is_same and self.quick_checksum(offset) == quick_checksum

    def trust(self, position: Position) -> None:
        """Takes the checksum there as it is given, so that the text before it is not read again."""
        if position.checksum is not None and self.quick_checksum(position.offset) == position.quick_checksum:
            self._checksums[position.offset] = position.checksum

    def reaches(self, offset: int) -> bool:
        if self.length is None and offset:
            return bool(self.read(offset - 1, 1))
        return offset <= (self.length or 0)

    def end(self) -> int:
        """The length, which in compressed text costs a pass."""
        while self.length is None:
            self.read(self._start + len(self._window), _BUFFER_BYTES)
        return self.length

    def end_of_records(self) -> int:
        """Before a last line that is half written."""
        start = max(0, self.end() - parsers.BATCH_BYTES)
        tail = self.read(start, parsers.BATCH_BYTES)
        return self.end() if is_object(tail[whole_lines(tail) :]) else start + whole_lines(tail)

    def _move_plain(self, start: int, end: int) -> None:
        window = self._raw.read_at(end - start, start)
        if len(window) < end - start or not window.startswith(self.head[start:end]):
            raise StaleError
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


class LogFile:
    def __init__(self, info: FileInfo, stamp: Stamp, raw: pa.NativeFile, config: ReadConfig) -> None:
        """Raises InputError if the file is of a kind that cannot be read."""
        options = config.options
        self.info = info
        self.stamp = stamp
        self.partitions = File(info.name, info.name, 0).partition_values(config.needs) if "=" in info.name else {}
        kind, compression = info.format(options)
        self.is_parquet = kind == "parquet"
        self.counts_once = self.is_parquet or info.bucket is not None
        self.is_compressed = compression is not None
        if kind not in ("jsonl", "csv", "parquet") or (self.is_parquet and compression):
            raise InputError(f"{info.name}: {_FORMATS}")
        encoding = options.encoding if is_wide(options) and not self.is_parquet else None
        self.text = LogText(raw, stamp[1], compression, encoding)
        if not self.is_parquet and is_binary(self.text.head):
            raise InputError(f"{info.name}: {NOT_TEXT}")
        # A log of JSON Lines may be called anything, also scores.txt.
        self.is_csv = kind == "csv" and (options.format is not None or not _looks_like_json_lines(self.text.head))
        if kind == "jsonl" and _JSON_ARRAY.match(self.text.head) and not _looks_like_json_lines(self.text.head):
            raise InputError(f"{info.name}: it is a JSON array; {_FORMATS}")
        self.header_lines = int(self.is_csv and options.header)
        self._rows, self.schema = _parquet_footer(raw) if self.is_parquet else (None, None)
        self.first_lines = [] if self.is_parquet else self._first_lines()
        parts = self._ends() if self.is_parquet else self.first_lines
        if parts and self.partitions:
            # Equal rows in different partitions are different rows.
            parts = [ascii([*self.partitions.values()]).encode(), *parts]
        # Empty while the file has no whole record.
        self.fingerprint = "".join(map(hashed, parts))

    @property
    def first_records(self) -> int:
        """How many records the fingerprint stands for."""
        return self.length if self.is_parquet else len(self.first_lines) - self.header_lines

    @property
    def length(self) -> int:
        """In the unit of an offset: bytes of uncompressed text, or rows of Parquet."""
        length = (self._rows or 0) if self.is_parquet else self.text.length
        return UNKNOWN_LENGTH if length is None else length

    @property
    def damage(self) -> str | None:
        """Why the file is not whole, which may be because it is still being written."""
        return "it has no Parquet footer" if self.is_parquet and self._rows is None else self.text.damage

    @property
    def is_sealed(self) -> bool:
        """Whether it is of a kind that is written in one go."""
        return (self.counts_once or self.is_compressed) and not self.damage

    @property
    def is_still(self) -> bool:
        return time.time() - self.stamp[2] / 1e9 > STILL_SECONDS

    @property
    def is_finished(self) -> bool:
        return self.is_sealed or (self.is_still and not self.damage)

    def _ends(self) -> list[bytes]:
        size = self.stamp[1]
        if not self._rows:
            return []
        starts = 0, max(0, size - _PARQUET_END_BYTES)
        return [b"%d" % size + b"".join(self.text.read(start, _PARQUET_END_BYTES) for start in starts)]

    def _first_lines(self) -> list[bytes]:
        size = len(self.text.head)
        while True:
            size = min(size, parsers.BATCH_BYTES)
            data = self.text.read(0, size)
            end = whole_lines(data)
            lines = [line for line in data[:end].splitlines() if line.strip()]
            if len(lines) >= FINGERPRINT_LINES or size in (0, parsers.BATCH_BYTES) or len(data) < size:
                break
            size *= 8
        fewest = 1 + self.header_lines
        rest = data[end:]
        is_all_there_is = len(lines) < fewest and self.is_finished
        if rest.strip() and (len(data) == parsers.BATCH_BYTES or is_all_there_is or is_object(rest)):
            lines.append(rest)
        return lines[:FINGERPRINT_LINES] if len(lines) >= fewest else []


def _looks_like_json_lines(head: bytes) -> bool:
    head = head.removeprefix(codecs.BOM_UTF8)
    return head.startswith(b'{"') or any(map(is_object, head.splitlines()[:FINGERPRINT_LINES]))


def hashed(part: bytes) -> str:
    return hashlib.blake2b(part, digest_size=HASH_DIGITS // 2).hexdigest()


def _parquet_footer(raw: pa.NativeFile) -> tuple[int | None, pa.Schema | None]:
    """The rows and the schema, if the file is whole."""
    # Parquet's libraries take 15 MB, which a monitor of text is spared.
    import pyarrow.parquet as pq

    try:
        footer = pq.ParquetFile(raw)
        return footer.metadata.num_rows, footer.schema_arrow
    except (pa.ArrowException, OSError):
        return None, None
