"""A JSON Lines file that is committed together with the monitor's state."""

import json
import os
from pathlib import Path
from typing import Any


class Journal:
    """Lines are written just before a commit, which records the file's size.

    After a crash the file is cut back to that size, since the lines beyond it are about to be found again.
    """

    def __init__(self, path: Path, committed: dict[str, Any] | None, cap: int | None = None) -> None:
        self._path, self._cap = path.absolute(), cap
        self._waiting = bytearray()
        with self._path.open("ab") as file:
            status = os.fstat(file.fileno())
            is_same = committed and (committed["name"], committed["inode"]) == (path.name, status.st_ino)
            if committed and is_same and committed["size"] < status.st_size:
                file.truncate(committed["size"])
        self._size = self._path.stat().st_size

    def add(self, entry: dict[str, Any]) -> bool:
        """False if the file has reached its cap."""
        line = json.dumps(entry).encode() + b"\n"
        fits = self._cap is None or self._size + len(self._waiting) + len(line) <= self._cap
        self._waiting += line if fits else b""
        return fits

    def flush(self) -> dict[str, Any]:
        """The file is opened anew each time, so it may be emptied or moved away to make room."""
        with self._path.open("ab") as file:
            file.write(self._waiting)
            file.flush()
            if self._waiting and self._path.is_file():
                os.fsync(file.fileno())
            status = os.fstat(file.fileno())
        self._waiting.clear()
        self._size = status.st_size
        return {"name": self._path.name, "inode": status.st_ino, "size": self._size}
