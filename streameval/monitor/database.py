"""The monitor's folder: one SQLite database, in which positions, waiting rows and panes are committed together."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from streameval.accumulators.accumulator import store_of
from streameval.accumulators.windowed import Windowed
from streameval.inputs.arrays import Integers
from streameval.inputs.errors import StateError, quoted
from streameval.kernel import WHOLE
from streameval.storage.checkpoint import (
    DATABASE,
    METRICS,
    SCHEMA_VERSION,
    Shelf,
    assemble,
    damaged,
    fact,
    json_fact,
    schema_version,
)
from streameval.storage.folder_lock import lock
from streameval.storage.pane_states import cell_states, head_state

# What each schema adds to the one before it.
_SCHEMAS = [
    [
        "CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL)",
        "CREATE TABLE panes (start INTEGER, key TEXT, state BLOB NOT NULL, PRIMARY KEY (start, key))",
        "CREATE TABLE coverage (start INTEGER PRIMARY KEY, predictions INTEGER NOT NULL, labelled INTEGER NOT NULL)",
        "CREATE TABLE verdicts (rule TEXT, key TEXT, start INTEGER, verdict INTEGER NOT NULL, "
        "PRIMARY KEY (rule, key, start)) WITHOUT ROWID",
        "CREATE TABLE waiting (id TEXT NOT NULL UNIQUE, time INTEGER, numbers BLOB, words TEXT, label)",
        "CREATE INDEX waiting_by_time ON waiting (time)",
    ],
    [
        "CREATE TABLE score_panes (start INTEGER, key TEXT, state BLOB NOT NULL, PRIMARY KEY (start, key))",
        "CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL, "
        "receiver TEXT NOT NULL DEFAULT 'webhook', refusal TEXT)",
        "CREATE TABLE contents (feed INTEGER, key INTEGER, facts TEXT NOT NULL, PRIMARY KEY (feed, key))",
        "CREATE TABLE files (feed INTEGER, key BLOB, facts TEXT NOT NULL, PRIMARY KEY (feed, key))",
    ],
]
# Every commit of every schema writes these, so a folder has all of them or none.
_CORE_FACTS = ("settings", "scorer", METRICS.head)
# Schema 1 stored these among the settings that could not change.
_CHANGEABLE = ("keep", "label_timeout")
_CACHE_KIB = 160_000


class Database:
    """Always inside a transaction. Without a folder the database is a temporary file, and keeps no panes."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._lock = None
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = lock(folder / "lock", f"{folder} is in use by another monitor")
        self.db = sqlite3.connect(folder / DATABASE if folder else "", isolation_level=None, check_same_thread=False)
        try:
            # That of the last commit. A migration is part of the next one, so it happens whole or not at all.
            self.stored_schema = schema_version(self.db)
            # In WAL mode a reader sees the last commit while the monitor goes on writing.
            self.db.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -{_CACHE_KIB};"
                f"PRAGMA journal_size_limit = {64 << 20}; BEGIN"
            )
            self._migrate()
            missing = [name for name in _CORE_FACTS if fact(self.db, name) is None]
            if 0 < len(missing) < len(_CORE_FACTS):
                raise damaged(f"its entry {missing[0]!r}")
            self.is_new = bool(missing)
        except BaseException:
            self.close()
            raise

    def get(self, name: str) -> Any:
        return json_fact(self.db, name)

    def put(self, name: str, value: Any) -> None:
        text = value if isinstance(value, bytes) else json.dumps(value)
        self.db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, text))

    def require_settings(self, settings: dict[str, Any]) -> None:
        given = json.loads(json.dumps(settings))
        if self.is_new:
            self.put("settings", given)
        stored = self.get("settings")
        for name in given | stored:
            # A setting that is newer than the folder had no value when the folder was started.
            if stored.get(name) != given.get(name) and name not in _CHANGEABLE:
                raise StateError(
                    f"{self.folder} was started with other settings: {name} was {quoted(stored.get(name))} and is now "
                    f"{quoted(given.get(name))}. Its rows cannot be scored again from what it holds. Go back to the "
                    "old setting, or replay the logs: give a new --state-dir, and a glob such as 'scores.jsonl*' "
                    "that takes in the rotated files too"
                )

    def accumulator(self, shelf: Shelf) -> Windowed[Any] | None:
        return assemble(self.db, shelf)

    def put_panes(self, shelf: Shelf, accumulator: Windowed[Any], changed: Integers) -> None:
        """Each cell is stored as an ordinary state of its own, so a commit costs only the cells that changed."""
        if self.folder is not None:
            store = store_of(accumulator)
            self.put(shelf.head, head_state(accumulator))
            self.put(shelf.horizon, store.horizon)
            self.db.execute(f"DELETE FROM {shelf.table} WHERE start < ?", [store.horizon])
            if not store.has_whole:
                self.db.execute(f"DELETE FROM {shelf.table} WHERE start = ?", [WHOLE])
            rows = ((start, json.dumps(key), state) for start, key, state in cell_states(accumulator, changed))
            self.db.executemany(f"INSERT OR REPLACE INTO {shelf.table} VALUES (?, ?, ?)", rows)

    def commit(self) -> None:
        self.db.execute("COMMIT")
        self.db.execute("BEGIN")

    def close(self) -> None:
        """Drops what was not committed."""
        self.db.close()
        if self._lock is not None:
            self._lock.close()

    def _migrate(self) -> None:
        for statements in _SCHEMAS[self.stored_schema :]:
            for statement in statements:
                self.db.execute(statement)
        self.db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
