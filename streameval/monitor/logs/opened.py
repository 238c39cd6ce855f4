"""An open file of a log: its format, and the opening by which its content is looked up."""

import codecs
import hashlib
import re
import time

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.monitor import logs
from streameval.monitor.logs.found import Found, Stamp
from streameval.monitor.logs.json_lines import is_object
from streameval.monitor.logs.ledger import HASH_DIGITS
from streameval.monitor.logs.ledger_fields import UNKNOWN_LENGTH
from streameval.monitor.logs.lines import is_wide, whole_lines
from streameval.monitor.logs.request import Request
from streameval.monitor.logs.text import LogText
from streameval.sources.files.file import File
from streameval.sources.formats.blocks import NOT_TEXT, is_binary

# Enough to get past a title and a header, which many files share.
OPENING_LINES = 16
# A file that nobody has written to for this long is taken to be finished.
STILL_SECONDS = 600
_PARQUET_END_BYTES = 64 << 10
_JSON_ARRAY = re.compile(rb"\s*\[\s*\{")
_FORMATS = "a monitor reads JSON Lines and CSV, also as .gz or .zst, and Parquet"


class Opened:
    def __init__(self, found: Found, stamp: Stamp, raw: pa.NativeFile, request: Request) -> None:
        """Raises InputError if the file is of a kind that cannot be read."""
        options = request.options
        self.found = found
        self.stamp = stamp
        self.file = found.file(stamp[1])
        self.partitions = File(found.name, found.name, 0).partition_values(request.needs) if "=" in found.name else {}
        kind, compression = found.format(options)
        self.is_parquet = kind == "parquet"
        self.counts_once = self.is_parquet or found.bucket is not None
        self.is_compressed = compression is not None
        if kind not in ("jsonl", "csv", "parquet") or (self.is_parquet and compression):
            raise InputError(f"{found.name}: {_FORMATS}")
        encoding = options.encoding if is_wide(options) and not self.is_parquet else None
        self.text = LogText(raw, stamp[1], compression, encoding)
        if not self.is_parquet and is_binary(self.text.head):
            raise InputError(f"{found.name}: {NOT_TEXT}")
        # A log of JSON Lines may be called anything, also scores.txt.
        self.is_csv = kind == "csv" and (options.format is not None or not _looks_like_json_lines(self.text.head))
        if kind == "jsonl" and _JSON_ARRAY.match(self.text.head) and not _looks_like_json_lines(self.text.head):
            raise InputError(f"{found.name}: it is a JSON array; {_FORMATS}")
        self._has_header = self.is_csv and options.header
        self._rows = _rows_if_whole(raw) if self.is_parquet else None
        # Empty while the file has no whole record.
        self.opening = "".join(map(_hashed, self._opening_parts()))

    @property
    def length(self) -> int:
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

    def _opening_parts(self) -> list[bytes]:
        """Equal rows in different partitions are different rows."""
        parts = self._ends() if self.is_parquet else self._first_lines()
        return [ascii([*self.partitions.values()]).encode(), *parts] if parts and self.partitions else parts

    def _ends(self) -> list[bytes]:
        size = self.stamp[1]
        if not self._rows:
            return []
        starts = 0, max(0, size - _PARQUET_END_BYTES)
        return [b"%d" % size + b"".join(self.text.read(start, _PARQUET_END_BYTES) for start in starts)]

    def _first_lines(self) -> list[bytes]:
        size = len(self.text.head)
        while True:
            size = min(size, logs.BATCH_BYTES)
            data = self.text.read(0, size)
            end = whole_lines(data)
            lines = [line for line in data[:end].splitlines() if line.strip()]
            if len(lines) >= OPENING_LINES or size in (0, logs.BATCH_BYTES) or len(data) < size:
                break
            size *= 8
        fewest = 1 + self._has_header
        rest = data[end:]
        is_all_there_is = len(lines) < fewest and self.is_finished
        if rest.strip() and (len(data) == logs.BATCH_BYTES or is_all_there_is or is_object(rest)):
            lines.append(rest)
        return lines[:OPENING_LINES] if len(lines) >= fewest else []


def _looks_like_json_lines(head: bytes) -> bool:
    head = head.removeprefix(codecs.BOM_UTF8)
    return head.startswith(b'{"') or any(map(is_object, head.splitlines()[:OPENING_LINES]))


def _hashed(part: bytes) -> str:
    return hashlib.blake2b(part, digest_size=HASH_DIGITS // 2).hexdigest()


def _rows_if_whole(raw: pa.NativeFile) -> int | None:
    # Parquet's libraries take 15 MB, which a monitor of text is spared.
    import pyarrow.parquet as pq

    try:
        return int(pq.ParquetFile(raw).metadata.num_rows)
    except (pa.ArrowException, OSError):
        return None
