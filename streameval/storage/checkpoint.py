"""Reads the accumulator in a monitor's folder. monitor/database.py writes it, and has the schema."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from streameval.accumulators.accumulator import store_of
from streameval.accumulators.windowed import Windowed
from streameval.inputs.errors import StateError, StreamevalError
from streameval.inputs.files import real_path
from streameval.kernel import NEVER, NO_TIME
from streameval.state import layout
from streameval.state.cell_filter import ALL_CELLS
from streameval.storage import old_folders, segments
from streameval.storage.states import Choose, from_bytes

DATABASE = "monitor.sqlite"
SCHEMA_VERSION = 3

# A read without locks is repeated if a monitor started meanwhile. The next read then has that monitor's locks.
_READ_ATTEMPTS = 3


class Shelf(NamedTuple):
    """Where a folder keeps one accumulator: its name in the table of segments, and the names of its facts."""

    series: str
    # The accumulator without its cells.
    head: str
    # The start of the oldest pane that has not been dropped. Schema 1 has none.
    horizon: str
    # The rows that its segments from then on have, by which a loss of segments is noticed.
    rows: str


METRICS = Shelf("metrics", "accumulator", "horizon", "rows")
SCORES = Shelf("scores", "scores", "scores horizon", "scores rows")


def read_folder(folder: Path, choose: Choose | None = None) -> Windowed[Any]:
    """The accumulator as of the last commit, whether or not the monitor is running. Needs no write access."""
    with failures(folder):
        accumulator = _last_commit(folder, choose)
    if accumulator is None:
        raise StateError(f"{folder}: the monitor has not committed anything yet")
    return accumulator


def _last_commit(folder: Path, choose: Choose | None) -> Windowed[Any] | None:
    """SQLite keeps its locks in files beside the database, which a monitor removes when it stops.

    A reader that cannot create them again reads without locks, and then checks that no file has changed.
    """
    database = real_path(folder / DATABASE)
    for _ in range(_READ_ATTEMPTS):
        try:
            return _read(database, "mode=ro", choose)
        except sqlite3.Error as error:
            if _primary_code(error) not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                raise
        before = _file_versions(database)
        try:
            has_log = _log_of(database).exists()
            accumulator = _read_copy(database, choose) if has_log else _read(database, "immutable=1", choose)
        except (sqlite3.Error, StateError):
            if _file_versions(database) == before:
                raise
        else:
            if _file_versions(database) == before:
                return accumulator
    raise StateError(
        f"{folder}: its files keep changing and cannot be locked; "
        f"stop the monitor, or get read access to {DATABASE}-shm and {DATABASE}-wal"
    )


def _read(database: Path, option: str, choose: Choose | None) -> Windowed[Any] | None:
    with closing(sqlite3.connect(f"{database.as_uri()}?{option}", uri=True, isolation_level=None)) as db:
        db.execute("BEGIN")
        return _assembled(db, choose)


def _read_copy(database: Path, choose: Choose | None) -> Windowed[Any] | None:
    """A killed monitor leaves its last commits in the log, which SQLite ignores in an "immutable" database."""
    try:
        with tempfile.TemporaryDirectory(prefix="streameval-") as temporary:
            copy = Path(temporary, DATABASE).absolute()
            shutil.copyfile(database, copy)
            shutil.copyfile(_log_of(database), _log_of(copy))
            return _read(copy, "mode=ro", choose)
    except OSError as error:
        raise StateError(
            f"{database.parent}: the last commits are in {_log_of(database).name}, and copying it with the database "
            f"to a temporary folder failed: {error}; make both files readable, and set TMPDIR to a folder with room"
        ) from error


def _log_of(database: Path) -> Path:
    """SQLite's write-ahead log."""
    return database.with_name(f"{database.name}-wal")


def _file_versions(database: Path) -> dict[Path, tuple[int, int, int]]:
    """A value that changes when the database or its log is written, created or removed."""
    versions = {}
    for path in (database, _log_of(database)):
        with suppress(FileNotFoundError):
            status = path.stat()
            versions[path] = (status.st_ino, status.st_size, status.st_mtime_ns)
    return versions


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def failures(folder: Path | None) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if _primary_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise StateError(f"{folder or 'the temporary folder'}: {error}; the last commit is intact") from error
        raise StateError(f"{folder or 'the temporary folder'}: {error}") from error


@contextmanager
def restoring(what: str) -> Iterator[None]:
    """Round code that takes stored values at their word. SQLite holds no column to its type, and has no checksums."""
    try:
        yield
    except StreamevalError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise damaged(what) from error


def damaged(what: str) -> StateError:
    return StateError(
        f"the monitor's folder is damaged: {what} cannot be read; restore it from a backup, "
        "or replay the logs into a new folder"
    )


def schema_version(db: sqlite3.Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise layout.newer(f"its folder has schema {version}, where this one reads up to {SCHEMA_VERSION}")
    if version < 1:
        raise damaged(f"{DATABASE}, which is empty,")
    return version


def fact(db: sqlite3.Connection, name: str) -> Any:
    return (db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone() or [None])[0]


def json_fact(db: sqlite3.Connection, name: str) -> Any:
    value = fact(db, name)
    with restoring(f"its entry {name!r}"):
        return None if value is None else json.loads(value)


def put_fact(db: sqlite3.Connection, name: str, value: Any) -> None:
    """As JSON, unless it is bytes."""
    stored = value if isinstance(value, bytes) else json.dumps(value)
    db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, stored))


def stored_time(value: object, what: str) -> int:
    if type(value) is not int or abs(value) > -NEVER:
        raise damaged(what)
    return value


def stored_head(db: sqlite3.Connection, shelf: Shelf) -> tuple[Windowed[Any], int] | None:
    """With the horizon. None if nothing has been committed."""
    data, horizon = fact(db, shelf.head), json_fact(db, shelf.horizon)
    if data is None and horizon is None:
        return None
    if not isinstance(data, bytes) or not isinstance(head := from_bytes(data), Windowed):
        raise damaged(f"its entry {shelf.head!r}")
    return head, store_of(head).horizon if horizon is None else stored_time(horizon, f"its entry {shelf.horizon!r}")


def require_all_segments(db: sqlite3.Connection, shelf: Shelf, horizon: int) -> int:
    """Returns their rows."""
    query = "SELECT total(rows) FROM segments WHERE series = ? AND start >= ?"
    rows = int(db.execute(query, [shelf.series, horizon]).fetchone()[0])
    if rows != (json_fact(db, shelf.rows) or 0):
        raise damaged("some of its panes")
    return rows


def put_segment(db: sqlite3.Connection, shelf: Shelf, segment: segments.Segment) -> None:
    db.execute("INSERT INTO segments VALUES (NULL, ?, ?, ?, ?)", (shelf.series, *segment))


def stored_segments(db: sqlite3.Connection, shelf: Shelf, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    """The pane and the data of each segment in a span of time."""
    query = "SELECT start, data FROM segments WHERE series = ? AND ? <= start AND start < ? ORDER BY start, number"
    return db.execute(query, [shelf.series, start, end])


def _assembled(db: sqlite3.Connection, choose: Choose | None) -> Windowed[Any] | None:
    version = schema_version(db)
    if (stored := stored_head(db, METRICS)) is None:
        return None
    head, horizon = stored
    model = store_of(head)
    wanted = choose(model) if choose else ALL_CELLS
    if version < SCHEMA_VERSION:
        parts = old_folders.panes_of(db, METRICS.series, head, wanted.span)
    else:
        if wanted == ALL_CELLS:
            require_all_segments(db, METRICS, horizon)
        start, end = wanted.span or (NEVER, NO_TIME)
        found = stored_segments(db, METRICS, max(start, horizon), end)
        parts = (segments.decoded(model, model.key_names, *segment, wanted) for segment in found)
    accumulator = segments.assembled(head, parts, model.header._replace(expired=model.expired), model.newest)
    store_of(accumulator).expire_before(horizon)
    return accumulator
