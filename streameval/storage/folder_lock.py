"""Keeps a second process from writing to a folder."""

import sqlite3
from pathlib import Path

from streameval.inputs.errors import StateError


def lock(file: Path, if_held: str) -> sqlite3.Connection:
    """SQLite's own file lock, which every system releases when the process dies. Closing it does too.

    Raises StateError with the message `if_held` if another has it.
    """
    connection = sqlite3.connect(file, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        connection.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise StateError(if_held) from None
    return connection
