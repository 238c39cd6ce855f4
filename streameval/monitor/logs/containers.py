"""Records inside the logs of Docker and Kubernetes, which split a long line into pieces."""

import re
from collections.abc import Iterator
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Array, Mask
from streameval.inputs.errors import quoted
from streameval.monitor.logs import parsers
from streameval.monitor.logs.events import Events
from streameval.monitor.logs.parsers import JsonParser, Parser, ReadConfig, is_object
from streameval.sources.chunks import Need, ReadAs

# By stream, the start of a record whose end has not come; or None while the rest of one that is too long is skipped.
Pieces: TypeAlias = dict[str, str | None]

CRI = "cri"
STREAM = Need("stream", ReadAs.TEXT)
# The time, the stream, P for a partial line or F for a full one, and the text.
_CRI_LINE = re.compile(r"^[^ \n]+ (stdout|stderr) ([PF])(?::[^ \n]*)?(?: |$)(.*)", re.MULTILINE)
# A piece of 16 KiB has at least this many characters.
_PIECE_CHARACTERS = 4096


class CriParser(Parser):
    """Gives the columns of Docker's log, in which only the last piece of a record ends in a line feed."""

    def is_record(self, line: bytes, is_finished: bool) -> bool:
        return is_object(line.split(b" ", 3)[-1])

    def events(self, text: bytes) -> Iterator[Events]:
        lines = list(filter(bytes.strip, self.as_utf8(text).splitlines()))
        rows = _CRI_LINE.findall(b"\n".join(lines).decode(errors="surrogateescape"))
        if len(rows) < len(lines):
            for line in lines:
                if not _CRI_LINE.match(line.decode(errors="surrogateescape")):
                    self.reject("it is not a line of a CRI log: a time, a stream, P or F, and the text", line)
        if rows:
            streams, tags, texts = np.array(rows, object).T
            texts[tags == "F"] += "\n"
            columns = {Need(CRI, ReadAs.TEXT): texts, STREAM: streams}
            yield Events(
                columns, np.arange(len(rows)), lambda row, reason: self.reject(reason, lines[row]), self.origin
            )


class Unwrapper:
    """Parses the records that one field of other records holds as text."""

    def __init__(self, field: str, config: ReadConfig) -> None:
        self._field = Need(field, ReadAs.TEXT)
        self._config = config
        # CRI may split a character between two pieces, whose bytes must come together again.
        self._errors = "surrogateescape" if field == CRI else "surrogatepass"
        # What is asked of the files themselves.
        self.outer = ReadConfig([self._field, STREAM], config.options, config.reject)
        self.parser = CriParser if field == CRI else JsonParser

    def events(self, outer: Events, pieces: Pieces) -> Iterator[Events]:
        """`pieces` are those that the same log has left so far, and are brought up to date."""
        values = _objects(outer.columns[self._field])
        is_text = np.equal(np.fromiter(map(type, values), object, len(values)), np.array(str))
        outer = outer.without(
            ~is_text, lambda row: f"{self._field.name}: {quoted(values[row])} is not a record as text"
        )
        texts = values[is_text]
        is_piece = _may_be_pieces(texts)
        if pieces or is_piece.any():
            streams = _objects(outer.columns.get(STREAM, pa.nulls(len(texts)))).astype(str)
            for stream in dict.fromkeys(streams.tolist()):
                rows = np.flatnonzero(streams == stream)
                follows_piece = np.append(stream in pieces, is_piece[rows[:-1]])
                for row in rows[is_piece[rows] | follows_piece].tolist():
                    texts[row] = self._join(texts[row], stream, pieces, outer.origin)
        # JSON allows a line break only between values, where a space means the same.
        lines = "\n".join(map(str.replace, texts, repeat("\n"), repeat(" "))).replace("\r", " ")
        return JsonParser(outer.origin, self._config).parse(lines.encode(errors=self._errors))

    def abandon(self, pieces: Pieces, origin: str) -> None:
        """Rejects records whose end will never come."""
        for start in pieces.values():
            if start and not start.isspace():
                self._config.reject(origin, "the record lacks its last piece", start.encode(errors=self._errors))
        pieces.clear()

    def _join(self, text: str, stream: str, pieces: Pieces, origin: str) -> str:
        """The record that this text completes, or else nothing."""
        start = pieces.pop(stream, "")
        if start != "" and is_object(text.encode(errors=self._errors)):
            self.abandon({stream: start}, origin)
            return text
        record = None if start is None else start + text
        data = (record or "").encode(errors=self._errors)
        if len(data) > parsers.BATCH_BYTES:
            self._config.reject(origin, parsers.TOO_LONG, data[:1000])
            record = None
        if text.endswith("\n") or (record and text.rstrip().endswith("}") and is_object(data)):
            return record or ""
        pieces[stream] = record
        return ""


def _objects(column: Array) -> np.ndarray[Any, Any]:
    values = column.to_pylist() if isinstance(column, pa.Array) else column.tolist()
    return np.fromiter(values, object, len(values))


def _may_be_pieces(texts: np.ndarray[Any, Any]) -> Mask:
    """A text without a line feed is whole all the same if it is short and has the outline of a JSON object."""

    def each(method: Any, *arguments: str) -> np.ndarray[Any, Any]:
        return np.fromiter(map(method, texts, *map(repeat, arguments)), np.int64, len(texts))

    is_piece: Mask = each(str.endswith, "\n") == 0
    if is_piece.any():
        is_enclosed = (each(str.startswith, "{") & each(str.endswith, "}")) == 1
        is_piece &= ~(is_enclosed & (each(str.count, "{") == each(str.count, "}")) & (each(len) < _PIECE_CHARACTERS))
    return is_piece
