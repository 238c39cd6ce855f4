"""What has been read of every content ever seen, and which content each present file holds.

A content is what a file holds, under whatever names: renamed, copied or compressed, it has one position.
"""

import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

from sortedcontainers import SortedList

from streameval.monitor.logs.found import Stamp
from streameval.monitor.logs.ledger_fields import are_valid
from streameval.storage.checkpoint import damaged

FORGET_SECONDS = 30 * 86_400
# The hexadecimal digits of one line's hash in an opening.
HASH_DIGITS = 16


class Content(NamedTuple):
    id: int
    # The hashes of its first lines, or of a Parquet file's ends.
    opening: str
    # The path of the log that it belongs to, or of the file itself if that counts once.
    log: str
    counts_once: bool = False
    # The bytes of text, or the rows of Parquet, that have been read; and the text's mark there.
    offset: int = 0
    mark: int = 0
    # The marks at 2 kB, 4 kB, 8 kB and so on, by which a copy that stops short of the offset is known.
    milestones: tuple[int, ...] = ()
    is_skipping: bool = False
    # The end of a last line that was rejected as cut off. It still counts if a late writer completes it.
    rejected_end: int = 0
    # Of CSV: its header, its dialect and the number of the next line.
    layout: dict[str, Any] | None = None
    # Since when no file holds it, in seconds.
    gone_since: float | None = None


class FileState(NamedTuple):
    """A file as it was last seen."""

    path: str
    stamp: Stamp
    # None while it has no whole record.
    content: int | None = None
    # In the unit of a content's offset.
    length: int = 0
    # An offset up to which it held the content, and the mark there.
    shared: tuple[int, int] = (0, 0)
    # The path of the log that it is, or None for a rotation.
    live_as: str | None = None
    # Nothing is left to do until the stamp changes.
    is_done: bool = False
    # The stamp may stay the same through another write.
    is_doubtful: bool = False
    is_refused: bool = False


Row = TypeVar("Row", Content, FileState)


class Ledger:
    """Held in memory. `save` writes the rows that have changed."""

    def __init__(self, db: sqlite3.Connection, feed: int) -> None:
        self.contents: dict[int, Content] = {}
        self.files: dict[str, FileState] = {}
        # By path, the content that was counted there once and for all.
        self.counted_at: dict[str, int] = {}
        self._db = db
        self._feed = feed
        self._openings = SortedList()
        self._holders: dict[int, set[str]] = defaultdict(set)
        self._gone: dict[int, float] = {}
        self._changed_contents: set[int] = set()
        self._changed_files: set[str] = set()
        self._load()
        self._next_id = max(self.contents, default=0) + 1

    @property
    def has_changed(self) -> bool:
        return bool(self._changed_contents or self._changed_files)

    def add(self, opening: str, log: str, counts_once: bool) -> Content:
        self._next_id += 1
        return self.put(Content(self._next_id, opening, log, counts_once))

    def put(self, content: Content) -> Content:
        if self.contents.get(content.id) != content:
            self._remove(content.id)
            self.contents[content.id] = content
            self._openings.add((content.opening, content.id))
            if content.counts_once:
                self.counted_at[content.log] = content.id
            if content.gone_since is not None:
                self._gone[content.id] = content.gone_since
        return content

    def see(self, file: FileState) -> None:
        if self.files.get(file.path) != file:
            self.unsee(file.path)
            self.files[file.path] = file
            if file.content is not None:
                self._holders[file.content].add(file.path)

    def unsee(self, path: str) -> None:
        self._changed_files.add(path)
        if (file := self.files.pop(path, None)) and file.content is not None:
            self._holders[file.content].discard(path)

    def holders(self, content: int) -> list[FileState]:
        return [self.files[path] for path in self._holders.get(content, ())]

    def alike(self, opening: str) -> Iterator[Content]:
        """Those whose opening starts with this one, and then those with which it starts."""
        for _, longer in self._openings.irange((opening,), (opening + "~",)):
            yield self.contents[longer]
        for end in range(len(opening) - HASH_DIGITS, 0, -HASH_DIGITS):
            for _, shorter in self._openings.irange((opening[:end],), (opening[:end] + " ",)):
                yield self.contents[shorter]

    def forget_long_gone(self) -> None:
        """A content is gone from the first call at which no file holds it."""
        now = time.time()
        for id in [id for id, paths in self._holders.items() if not paths]:
            del self._holders[id]
            self.put(self.contents[id]._replace(gone_since=now))
        for id, since in list(self._gone.items()):
            if id in self._holders:
                self.put(self.contents[id]._replace(gone_since=None))
            elif now - since > FORGET_SECONDS:
                self._remove(id)

    def save(self) -> None:
        for id in self._changed_contents:
            self._write("contents", id, self.contents.get(id))
        for path in self._changed_files:
            self._write("files", os.fsencode(path), self.files.get(path))
        self._changed_contents.clear()
        self._changed_files.clear()

    def _remove(self, id: int) -> None:
        self._changed_contents.add(id)
        if content := self.contents.pop(id, None):
            self._openings.remove((content.opening, id))
            self._gone.pop(id, None)
            if self.counted_at.get(content.log) == id:
                del self.counted_at[content.log]

    def _write(self, table: str, key: int | bytes, row: Content | FileState | None) -> None:
        if row is None:
            self._db.execute(f"DELETE FROM {table} WHERE feed = ? AND key = ?", [self._feed, key])
        else:
            facts = json.dumps(row._asdict())
            self._db.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", [self._feed, key, facts])

    def _load(self) -> None:
        for content in self._rows("contents", Content):
            self.put(content)
            if content.gone_since is None:
                self._holders[content.id] = set()
        for file in self._rows("files", FileState):
            self.see(file)
        if not self._holders.keys() <= self.contents.keys():
            raise damaged("the position in a file")
        self._changed_contents.clear()
        self._changed_files.clear()

    def _rows(self, table: str, kind: type[Row]) -> Iterator[Row]:
        for (text,) in self._db.execute(f"SELECT facts FROM {table} WHERE feed = ? ORDER BY key", [self._feed]):
            stored = json.loads(text)
            facts = {name: stored[name] for name in kind._fields}
            if not are_valid(facts):
                raise damaged("its ledger of files")
            values: list[Any] = [tuple(value) if type(value) is list else value for value in facts.values()]
            yield kind(*values)
