"""How far each distinct file has been read, and the state in which each path was last seen.

An entry belongs to a file's bytes and not to its name, so a renamed, copied or compressed file resumes at its offset.
"""

import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from operator import call
from typing import Any, NamedTuple, TypeAlias

from sortedcontainers import SortedList

from streameval.monitor.database import Database
from streameval.monitor.logs.rotations import NamingScheme
from streameval.monitor.logs.scanner import Stamp
from streameval.storage.checkpoint import damaged

FORGET_SECONDS = 30 * 86_400
# The hexadecimal digits of one line's hash in a fingerprint.
HASH_DIGITS = 16
# That of a compressed file whose end has not been reached. No offset is larger.
UNKNOWN_LENGTH = 1 << 62
# The offsets at which an entry keeps a checksum, against which a copy that stops short of it is checked.
MILESTONES = [2048 << power for power in range(52)]


class Position(NamedTuple):
    """An offset in a file, with the checksums of what comes before it."""

    offset: int = 0
    quick_checksum: int = 0
    # None until it has been computed.
    checksum: int | None = 0


class Entry(NamedTuple):
    id: int
    # The hashes of its first lines, or of a Parquet file's ends.
    fingerprint: str
    # The path of the log that it belongs to.
    log: str
    # Parquet and objects are not appended to.
    counts_once: bool = False
    # The position up to which it has been read. Parquet has rows for an offset, and the checksum of the whole file.
    offset: int = 0
    quick_checksum: int = 0
    checksum: int | None = None
    milestones: tuple[int, ...] = ()
    # The offset is inside a line that is too long.
    is_skipping: bool = False
    # The end of a last line that was rejected as cut off. It still counts if a late writer completes it.
    rejected_end: int = 0
    # Of CSV: its header, its dialect and the number of the next line.
    layout: dict[str, Any] | None = None
    # Since when no file holds it, in seconds.
    gone_since: float | None = None

    @property
    def position(self) -> Position:
        return Position(self.offset, self.quick_checksum, self.checksum)


class FileState(NamedTuple):
    path: str
    stamp: Stamp
    # None while it has no whole record.
    entry: int | None = None
    # In the unit of an entry's offset.
    length: int = 0
    # Up to where it is known to hold what was read of its entry.
    shared: Position = Position()
    # The path of the log that it is, or None for a rotation.
    live_as: str | None = None
    # Nothing is left to do until the stamp changes.
    is_done: bool = False
    # The stamp may stay the same through another write.
    is_doubtful: bool = False
    is_refused: bool = False


class Registry:
    """Held in memory. `save` writes the rows that have changed."""

    def __init__(self, database: Database, feed: int) -> None:
        self.entries: dict[int, Entry] = {}
        self.states: dict[str, FileState] = {}
        # Rotations that were last written up to this time, in nanoseconds, are from before the first start.
        self.since = 0
        self.forms: list[NamingScheme] = []
        # By log, the pieces of records that a container's log has split, which lie before the offsets.
        self.pieces: dict[str, dict[str, str | None]] = {}
        self._database = database
        self._feed = feed
        self._fingerprints = SortedList()
        self._latest: dict[str, int] = {}
        self._holders: dict[int, set[str]] = defaultdict(set)
        self._gone: dict[int, float] = {}
        self._changed_entries: set[int] = set()
        self._changed_states: set[str] = set()
        self._saved = database.get(f"files {feed}")
        self.is_new = self._saved is None
        self._load()
        self._last_id = max(self.entries, default=0)

    @property
    def has_changed(self) -> bool:
        return bool(self._changed_entries or self._changed_states)

    def add(self, fingerprint: str, log: str, counts_once: bool) -> Entry:
        self._last_id += 1
        return self.put(Entry(self._last_id, fingerprint, log, counts_once))

    def put(self, entry: Entry) -> Entry:
        if self.entries.get(entry.id) != entry:
            self._remove(entry.id)
            self.entries[entry.id] = entry
            self._fingerprints.add((entry.fingerprint, entry.id))
            if entry.offset:
                self._latest[entry.log] = max(entry.id, self._latest.get(entry.log, 0))
            if entry.gone_since is not None:
                self._gone[entry.id] = entry.gone_since
        return entry

    def put_state(self, state: FileState) -> None:
        if self.states.get(state.path) != state:
            self.remove_state(state.path)
            self.states[state.path] = state
            if state.entry is not None:
                self._holders[state.entry].add(state.path)

    def remove_state(self, path: str) -> None:
        self._changed_states.add(path)
        if (state := self.states.pop(path, None)) and state.entry is not None:
            self._holders[state.entry].discard(path)

    def entry_of(self, state: FileState | None) -> Entry | None:
        return None if state is None or state.entry is None else self.entries[state.entry]

    def latest(self, log: str) -> Entry | None:
        """The newest of a log's entries of which anything has been read."""
        return self.entries[self._latest[log]] if log in self._latest else None

    def holders(self, entry: Entry) -> list[FileState]:
        return [self.states[path] for path in sorted(self._holders.get(entry.id, ()))]

    def alike(self, fingerprint: str) -> Iterator[Entry]:
        """Those whose fingerprint starts with this one, and then those with which it starts."""
        for _, longer in self._fingerprints.irange((fingerprint,), (fingerprint + "~",)):
            yield self.entries[longer]
        for end in range(len(fingerprint) - HASH_DIGITS, 0, -HASH_DIGITS):
            for _, shorter in self._fingerprints.irange((fingerprint[:end],), (fingerprint[:end] + " ",)):
                yield self.entries[shorter]

    def forget_long_gone(self) -> None:
        """An entry is gone from the first call at which no file holds it."""
        now = time.time()
        for id in [id for id, paths in self._holders.items() if not paths]:
            del self._holders[id]
            self.put(self.entries[id]._replace(gone_since=now))
        for id, since in list(self._gone.items()):
            if id in self._holders:
                self.put(self.entries[id]._replace(gone_since=None))
            elif now - since > FORGET_SECONDS:
                self._remove(id)

    def save(self) -> None:
        for id in self._changed_entries:
            self._write("contents", id, self.entries.get(id))
        for path in self._changed_states:
            self._write("files", os.fsencode(path), self.states.get(path))
        self._changed_entries.clear()
        self._changed_states.clear()
        facts = {
            "since": self.since,
            "forms": list(map(list, self.forms)),
            "pieces": {log: dict(pieces) for log, pieces in self.pieces.items() if pieces},
            "rows": self._row_counts(),
        }
        if facts != self._saved:
            self._database.put(f"files {self._feed}", facts)
            self._saved = facts

    def _row_counts(self) -> list[int]:
        """They are stored as `rows`, and any other numbers at a start are damage."""
        return [len(self.entries), len(self.states)]

    def _remove(self, id: int) -> None:
        self._changed_entries.add(id)
        if entry := self.entries.pop(id, None):
            self._fingerprints.remove((entry.fingerprint, id))
            self._gone.pop(id, None)
            if self._latest.get(entry.log) == id:
                del self._latest[entry.log]

    def _write(self, table: str, key: int | bytes, row: Entry | FileState | None) -> None:
        db = self._database.db
        if row is None:
            db.execute(f"DELETE FROM {table} WHERE feed = ? AND key = ?", [self._feed, key])
        else:
            db.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", [self._feed, key, json.dumps(row._asdict())])

    def _load(self) -> None:
        for facts in self._rows("contents", Entry._fields):
            entry = self.put(Entry(**facts))
            if entry.gone_since is None:
                self._holders[entry.id] = set()
        for facts in self._rows("files", FileState._fields):
            self.put_state(FileState(**facts)._replace(shared=Position(*facts["shared"])))
        if self._saved is not None:
            self.since = int(self._saved["since"])
            self.forms = [NamingScheme(*form) for form in self._saved["forms"]]
            self.pieces = {log: dict(pieces) for log, pieces in self._saved["pieces"].items()}
        texts = [text for pieces in self.pieces.values() for text in pieces.values()]
        if not all(map(_optional(_of_type(str)), texts)):
            raise damaged("the pieces of a record")
        # A file whose row has been lost would be counted again.
        expected = [0, 0] if self._saved is None else self._saved["rows"]
        if self._row_counts() != expected or not self._holders.keys() <= self.entries.keys():
            raise damaged("its registry of files")
        self._changed_entries.clear()
        self._changed_states.clear()

    def _rows(self, table: str, fields: tuple[str, ...]) -> Iterator[dict[str, Any]]:
        """SQLite has no checksums, so each field is checked."""
        select = f"SELECT facts FROM {table} WHERE feed = ? ORDER BY key"
        for (text,) in self._database.db.execute(select, [self._feed]):
            facts = json.loads(text)
            if not all(_FIELDS[name](facts[name]) for name in fields):
                raise damaged("its registry of files")
            yield {name: tuple(facts[name]) if type(facts[name]) is list else facts[name] for name in fields}


_Test: TypeAlias = Callable[[Any], bool]


def _of_type(kind: type) -> _Test:
    return lambda value: type(value) is kind


def _optional(test: _Test) -> _Test:
    return lambda value: value is None or test(value)


def _list_of(test: _Test) -> _Test:
    return lambda values: type(values) is list and all(map(test, values))


def _tuple_of(*tests: _Test) -> _Test:
    return lambda values: type(values) is list and len(values) == len(tests) and all(map(call, tests, values))


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value <= UNKNOWN_LENGTH


def _is_path(value: Any) -> bool:
    return type(value) is str and b"\0" not in os.fsencode(value)


def _is_character(value: Any) -> bool:
    return type(value) is str and len(value) == 1 and value.isascii()


_LAYOUT: Mapping[str, _Test] = {
    "names": _list_of(_of_type(str)),
    "dialect": _tuple_of(_is_character, _is_character, _is_character),
    "decimal": lambda value: value in (None, ".", ","),
    "start": _is_count,
    "line": _is_count,
}
_FIELDS: Mapping[str, _Test] = {
    **dict.fromkeys(["id", "offset", "quick_checksum", "rejected_end", "length"], _is_count),
    **dict.fromkeys(["counts_once", "is_skipping", "is_done", "is_doubtful", "is_refused"], _of_type(bool)),
    **dict.fromkeys(["checksum", "entry"], _optional(_is_count)),
    **dict.fromkeys(["log", "path"], _is_path),
    "fingerprint": _of_type(str),
    "milestones": _list_of(_is_count),
    "layout": _optional(lambda layout: all(test(layout[name]) for name, test in _LAYOUT.items())),
    "gone_since": _optional(_of_type(float)),
    "stamp": _tuple_of(_of_type(int), _is_count, _of_type(int)),
    "shared": _tuple_of(_is_count, _is_count, _optional(_is_count)),
    "live_as": _optional(_is_path),
}
