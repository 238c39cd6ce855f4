"""The monitor's folder: one SQLite database, in which positions, waiting rows and panes are committed together."""

import json
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from streameval.checkpoint import DATABASE, SCHEMA_VERSION, assemble, fact, schema_version
from streameval.core.errors import StateError, quoted
from streameval.grouping.keys import Key
from streameval.grouping.windowed import Windowed

_SCHEMA = f"""
BEGIN;
PRAGMA user_version = {SCHEMA_VERSION};
CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL);
CREATE TABLE panes (start INTEGER, key TEXT, state BLOB NOT NULL, PRIMARY KEY (start, key));
CREATE TABLE coverage (start INTEGER PRIMARY KEY, predictions INTEGER NOT NULL, labelled INTEGER NOT NULL);
CREATE TABLE verdicts (
    rule TEXT, key TEXT, start INTEGER, verdict INTEGER NOT NULL, PRIMARY KEY (rule, key, start)
) WITHOUT ROWID;
CREATE TABLE waiting (id TEXT NOT NULL UNIQUE, time INTEGER, numbers BLOB, words TEXT, label);
CREATE INDEX waiting_by_time ON waiting (time);
COMMIT;
"""
_CACHE_KIB = 160_000


class Store:
    """Always inside a transaction. Without a folder the database is a temporary file, and keeps no panes."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self._lock = folder, None
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = _lock(folder)
        self.db = sqlite3.connect(folder / DATABASE if folder else "", isolation_level=None, check_same_thread=False)
        try:
            is_new = not schema_version(self.db)
            # In WAL mode a reader sees the last commit while the monitor goes on writing.
            self.db.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -{_CACHE_KIB};"
                f"PRAGMA journal_size_limit = {64 << 20}; {_SCHEMA if is_new else ''} BEGIN"
            )
        except BaseException:
            self.close()
            raise

    def get(self, name: str) -> Any:
        value = fact(self.db, name)
        return None if value is None else json.loads(value)

    def put(self, name: str, value: Any) -> None:
        text = value if isinstance(value, bytes) else json.dumps(value)
        self.db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, text))

    def require_settings(self, settings: dict[str, Any]) -> None:
        stored, given = self.get("settings"), json.loads(json.dumps(settings))
        if stored is None:
            self.put("settings", stored := given)
        for name in given:
            if stored.get(name, given[name]) != given[name]:
                raise StateError(
                    f"{self.folder} was started with other settings: {name} was {quoted(stored[name])} and is now "
                    f"{quoted(given[name])}; go back to them, or use a new folder"
                )

    def accumulator(self) -> Windowed[Any] | None:
        return assemble(self.db)

    def put_panes(self, accumulator: Windowed[Any], changed: Iterable[tuple[int, Key]]) -> None:
        """Each cell is stored as an ordinary state of its own, so a commit costs only the cells that changed."""
        if self.folder is not None:
            self.put("accumulator", accumulator._without_panes().to_bytes())
            self.db.execute("DELETE FROM panes WHERE start < ?", [accumulator._oldest()])
            cells = ((start, key, accumulator._cell(start, key)) for start, key in changed)
            rows = ((start, json.dumps(key), cell.to_bytes()) for start, key, cell in cells if cell is not None)
            self.db.executemany("INSERT OR REPLACE INTO panes VALUES (?, ?, ?)", rows)

    def commit(self) -> None:
        self.db.execute("COMMIT")
        self.db.execute("BEGIN")

    def close(self) -> None:
        """Drops what was not committed."""
        self.db.close()
        if self._lock is not None:
            self._lock.close()


def _lock(folder: Path) -> sqlite3.Connection:
    """SQLite's own file lock, which every system releases when the process dies."""
    lock = sqlite3.connect(folder / "lock", timeout=0, isolation_level=None, check_same_thread=False)
    try:
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise StateError(f"{folder} is in use by another monitor") from None
    return lock
