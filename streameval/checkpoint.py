"""Reads the accumulator in a monitor's folder. monitor/store.py writes it, and has the schema."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from streameval import storage
from streameval.core import layout
from streameval.core.errors import StateError
from streameval.grouping.windowed import Windowed

DATABASE = "monitor.sqlite"
SCHEMA_VERSION = 1


def read_folder(folder: Path) -> Windowed[Any]:
    """The accumulator as of the last commit, whether or not the monitor is running."""
    uri = f"{(folder / DATABASE).absolute().as_uri()}?mode=ro"
    with failures(folder), closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as db:
        db.execute("BEGIN")
        accumulator = assemble(db) if schema_version(db) else None
    if accumulator is None:
        raise StateError(f"{folder}: the monitor has not committed anything yet")
    return accumulator


@contextmanager
def failures(folder: Path | None) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise StateError(f"{folder or 'the temporary folder'}: {error}; the last commit is intact") from error
        raise StateError(f"{folder or 'the temporary folder'}: {error}") from error


def schema_version(db: sqlite3.Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise layout.newer(f"its folder has schema {version}, where this one reads up to {SCHEMA_VERSION}")
    return version


def fact(db: sqlite3.Connection, name: str) -> Any:
    return (db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone() or [None])[0]


def assemble(db: sqlite3.Connection) -> Windowed[Any] | None:
    head = fact(db, "accumulator")
    if head is None:
        return None
    accumulator: Windowed[Any] = storage.from_bytes(head)
    layout.require(isinstance(accumulator, Windowed), "the monitor's accumulator is not windowed")
    for start, key, state in db.execute("SELECT start, key, state FROM panes"):
        accumulator._summary(start, tuple(json.loads(key))).merge(storage.from_bytes(state)._summary)
    return accumulator
