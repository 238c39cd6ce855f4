"""The monitor's folder: one SQLite database, in which offsets, waiting rows and panes are committed together."""

import json
import os
import re
import sqlite3
import stat
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

from streameval.inputs.errors import StateError, quoted
from streameval.monitor import migration
from streameval.storage.checkpoint import (
    DATABASE,
    SCHEMA_VERSION,
    damaged,
    fact,
    json_fact,
    put_fact,
    restoring,
    schema_version,
)
from streameval.storage.folder_lock import lock

ALERTS, REJECTS, _LOCK = "alerts.jsonl", "rejects.jsonl", "lock"
# The name of any file that a monitor keeps in its folder.
OWN_FILE = re.compile(rf"{_LOCK}(-journal)?|({'|'.join(map(re.escape, (DATABASE, ALERTS, REJECTS)))}).*")

# docs/format.md explains each table.
_TABLES = {
    "facts": "(name TEXT PRIMARY KEY, value NOT NULL)",
    "segments": "(number INTEGER PRIMARY KEY, series TEXT, start INTEGER, rows INTEGER, data BLOB)",
    "coverage": "(start INTEGER PRIMARY KEY, predictions INTEGER, labelled INTEGER, missing INTEGER DEFAULT 0)",
    "slices": "(key TEXT PRIMARY KEY, time INTEGER) WITHOUT ROWID",
    "waiting": "(id TEXT NOT NULL, slice TEXT, time INTEGER, numbers BLOB, words TEXT, label, UNIQUE (id, slice))",
    "timed_out": "(id TEXT UNIQUE, label)",
    "due": "(needs_labels INTEGER, start INTEGER, end INTEGER, PRIMARY KEY (needs_labels, start)) WITHOUT ROWID",
    "verdicts": "(rule TEXT, key TEXT, start INTEGER, verdict INTEGER NOT NULL, value REAL, reference_start INTEGER, "
    "reference_end INTEGER, PRIMARY KEY (rule, key, start)) WITHOUT ROWID",
    "outbox": "(number INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL, "
    "receiver TEXT NOT NULL DEFAULT 'webhook', refusal TEXT)",
    "contents": "(feed INTEGER, key INTEGER, facts TEXT NOT NULL, PRIMARY KEY (feed, key))",
    "files": "(feed INTEGER, key BLOB, facts TEXT NOT NULL, PRIMARY KEY (feed, key))",
}
_INDEXES = {
    "segments_by_pane": "segments (series, start)",
    "waiting_by_time": "waiting (time)",
    "true_verdicts": "verdicts (rule, start) WHERE verdict",
}
# SQLite's cache fills with any pages that pass through it, so it is only as large as the waiting rows call for.
_CACHE_BYTES_A_WAITING_ROW = 100
_LEAST_CACHE_KIB, _MOST_CACHE_KIB = 8_000, 160_000


class Database:
    """Always inside a transaction. Without a folder the database is a temporary file.

    `settings` are those that the folder's content depends on. Raises StateError if it was started with others.
    """

    def __init__(self, folder: Path | None, settings: Mapping[str, Any] = {}) -> None:
        self.folder = folder
        self._lock = None
        if folder is not None:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = lock(folder / _LOCK, f"{folder} is in use by another monitor")
        try:
            if folder is not None and not (folder / DATABASE).exists():
                _create(folder)
            path = folder / DATABASE if folder else ""
            self.db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        except BaseException:
            self._unlock()
            raise
        try:
            self._begin(json.loads(json.dumps(settings)))
        except BaseException:
            self.close()
            raise

    def get(self, name: str) -> Any:
        return json_fact(self.db, name)

    def put(self, name: str, value: Any) -> None:
        put_fact(self.db, name, value)

    @property
    def has_changed(self) -> bool:
        """Since the last commit."""
        return self.db.total_changes != self._committed_changes

    def commit(self) -> None:
        self.db.execute("COMMIT")
        self.db.execute("BEGIN")
        self._committed_changes = self.db.total_changes

    def size_cache(self) -> None:
        query = "SELECT (SELECT max(rowid) FROM waiting) - (SELECT min(rowid) FROM waiting)"
        wanted = (self.db.execute(query).fetchone()[0] or 0) * _CACHE_BYTES_A_WAITING_ROW // 1024
        self.db.execute(f"PRAGMA cache_size = -{min(_LEAST_CACHE_KIB + wanted, _MOST_CACHE_KIB)}")

    def close(self) -> None:
        """Drops what was not committed."""
        self.db.close()
        self._unlock()

    def _unlock(self) -> None:
        if self._lock is not None:
            self._lock.close()

    def _begin(self, settings: dict[str, Any]) -> None:
        db = self.db
        if self.folder is None:
            _lay_out(db)
        version = schema_version(db)
        if version < SCHEMA_VERSION and self.folder is not None:
            _make_private(self.folder)
        # In WAL mode a reader sees the last commit while the monitor goes on writing.
        db.executescript(
            f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = {64 << 20}; BEGIN"
        )
        self._committed_changes = db.total_changes
        if fact(db, "settings") is None:
            raise damaged("its entry 'settings'")
        self.is_new = self.get("settings") is None
        if version < SCHEMA_VERSION:
            # It is part of the next commit, so it happens whole or not at all.
            with restoring("what an earlier release left in it"):
                migration.upgrade(db, version, _add_tables, settings)
        with restoring("its entry 'settings'"):
            self._require_settings(settings)
        self.size_cache()

    def _require_settings(self, given: dict[str, Any]) -> None:
        if self.is_new:
            self.put("settings", given)
        stored = self.get("settings")
        for name in given | stored:
            if stored.get(name) != given.get(name):
                raise StateError(
                    f"{self.folder} was started with other settings: {name} was {quoted(stored.get(name))} and is now "
                    f"{quoted(given.get(name))}. Its rows cannot be scored again from what it holds. Go back to the "
                    "old setting, or replay the logs: give a new --state-dir, and a glob such as 'scores.jsonl*' "
                    "that takes in the rotated files too"
                )


def _add_tables(db: sqlite3.Connection) -> None:
    for name, columns in _TABLES.items():
        db.execute(f"CREATE TABLE IF NOT EXISTS {name} {columns}")
    for name, columns in _INDEXES.items():
        db.execute(f"CREATE INDEX {name} ON {columns}")
    db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def _lay_out(db: sqlite3.Connection) -> None:
    db.execute("BEGIN")
    _add_tables(db)
    put_fact(db, "settings", None)
    db.execute("COMMIT")


def _create(folder: Path) -> None:
    """The database gets its name only once it has its tables, so one that lacks them has been damaged."""
    if any((folder / name).exists() for name in (ALERTS, f"{DATABASE}-wal")):
        raise damaged(f"{DATABASE}, which is gone,")
    unfinished = folder / f"{DATABASE}.new"
    for leftover in folder.glob(f"{unfinished.name}*"):
        leftover.unlink()
    unfinished.touch(0o600)
    with closing(sqlite3.connect(unfinished, isolation_level=None)) as db:
        _lay_out(db)
    unfinished.rename(folder / DATABASE)
    _make_private(folder)


def _make_private(folder: Path) -> None:
    """A folder that holds other files too, as the current one may, keeps its own mode."""
    paths = list(folder.iterdir())
    own = [path for path in paths if OWN_FILE.fullmatch(path.name)]
    for path in [*own, folder] if len(own) == len(paths) else own:
        _keep_to_owner(path)


def _keep_to_owner(path: Path) -> None:
    """Only the owner may change a mode. A device, such as /dev/null, is left alone."""
    status = path.stat()
    if status.st_uid == os.geteuid() and (path.is_file() or path.is_dir()):
        path.chmod(stat.S_IMODE(status.st_mode) & ~0o077)


class Journal:
    """A JSON Lines file whose lines are written just before a commit, which records the file's size.

    After a crash the file is cut back to that size, since the lines beyond it are about to be found again.
    """

    def __init__(self, path: Path, committed: dict[str, Any] | None, cap: int | None = None) -> None:
        self._path, self._cap = path.absolute(), cap
        self._waiting = bytearray()
        with self._opened() as file:
            status = os.fstat(file.fileno())
            is_same = committed and (committed["name"], committed["inode"]) == (path.name, status.st_ino)
            if committed and is_same and committed["size"] < status.st_size:
                file.truncate(committed["size"])
        _keep_to_owner(self._path)
        self._size = self._path.stat().st_size

    def add(self, entry: dict[str, Any]) -> bool:
        """False if the file has reached its cap."""
        line = json.dumps(entry).encode() + b"\n"
        fits = self._cap is None or self._size + len(self._waiting) + len(line) <= self._cap
        self._waiting += line if fits else b""
        return fits

    def flush(self) -> dict[str, Any]:
        """The file is opened anew each time, so it may be emptied or moved away to make room."""
        with self._opened() as file:
            file.write(self._waiting)
            file.flush()
            if self._waiting and self._path.is_file():
                os.fsync(file.fileno())
            status = os.fstat(file.fileno())
        self._waiting.clear()
        self._size = status.st_size
        return {"name": self._path.name, "inode": status.st_ino, "size": self._size}

    def _opened(self) -> BinaryIO:
        return open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600))
