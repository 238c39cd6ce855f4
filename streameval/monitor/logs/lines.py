"""Cuts the text of a log into batches of whole records."""

import codecs
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from streameval.monitor import logs
from streameval.monitor.events import Events
from streameval.monitor.logs.request import Request
from streameval.sources.options import ReadOptions


class WholeLines(NamedTuple):
    text: bytes
    # The bytes that are used up, which include those of a line that is too long.
    size: int
    # It ends inside a line that is too long, whose rest is to be skipped.
    is_skipping: bool


def is_wide(options: ReadOptions) -> bool:
    """Whether the encoding, as UTF-16 does, hides the line ends until the text is decoded."""
    return not options.is_utf8 and "\n".encode(options.encoding or "utf-8") != b"\n"


def whole_lines(data: bytes) -> int:
    """The bytes up to the last line end."""
    return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1


class Lines(ABC):
    """The records of one file or pipe, in some format of text."""

    # The bytes above the first record.
    start = 0

    def __init__(self, origin: str, request: Request) -> None:
        self.origin = origin
        self.request = request

    @abstractmethod
    def events(self, text: bytes) -> Iterator[Events]:
        """Of whole records. Each bad one is rejected."""

    @abstractmethod
    def is_record(self, line: bytes, is_finished: bool) -> bool:
        """Whether a last line that lacks its line end can be taken as it is."""

    def whole_records(self, data: bytes, is_finished: bool) -> int:
        return whole_lines(data)

    def layout(self) -> dict[str, Any] | None:
        """What a later run needs in order to read on."""
        return None

    def cut(self, data: bytes, is_skipping: bool, is_finished: bool) -> WholeLines:
        """From at most BATCH_BYTES. `is_finished` says that the writer seems to be done with the file."""
        if is_skipping:
            line_end = re.search(rb"[\r\n]", data)
            return WholeLines(b"", line_end.end() if line_end else len(data), not line_end)
        is_full = len(data) == logs.BATCH_BYTES
        end = self.whole_records(data, is_finished and not is_full)
        if is_full and not end:
            self.reject(f"the line is longer than {logs.BATCH_BYTES >> 20} MB", data[:1000])
            return self.cut(data, True, is_finished)
        if not is_full and end == whole_lines(data) < len(data) and self.is_record(data[end:], is_finished):
            end = len(data)
        return WholeLines(data[:end], end, False)

    def reject(self, reason: str, line: bytes) -> None:
        self.request.reject(self.origin, reason, line)

    def as_utf8(self, text: bytes) -> bytes:
        """A byte that the encoding lacks stays as it is, and so spoils only its own line."""
        options = self.request.options
        if options.encoding and not options.is_utf8 and not is_wide(options):
            text = text.decode(options.encoding, "surrogateescape").encode(errors="surrogateescape")
        return text.removeprefix(codecs.BOM_UTF8)
