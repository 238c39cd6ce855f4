"""Follows a log file through growth, rotation and truncation, also across restarts.

A position is an offset and a checksum of the bytes at the file's start and just before that offset. The content
identifies the file, so the position can be found again in a renamed log or in the copy of a truncated one.
"""

import logging
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from streameval.core.errors import InputError
from streameval.monitor.logs import BATCH_BYTES, Lines, Log

logger = logging.getLogger("streameval")

_MARK_BYTES = 1024


class MissingLogError(InputError):
    pass


class FileLog(Log):
    def __init__(self, path: Path, position: dict[str, Any] | None) -> None:
        super().__init__(str(path))
        self._path, self._limit = path.absolute(), (0, 0)
        self._file: BinaryIO | None = None
        self._inode = self._offset = self._mark = 0
        # Until a byte is read there is no content to go by, so any copy made after this time is unread.
        self._copies_after: int | None = None
        if position:
            self._inode, self._offset, self._mark = position["inode"], position["offset"], position["mark"]
            self._inside_overlong, self._copies_after = position["inside_overlong"], position["copies_after"]
            self._find_again()
        elif self._open(self._path):
            self._copies_after = max((status.st_mtime_ns for _, status in self._rotated()), default=0)
        else:
            raise MissingLogError(f"{path}: there is no such file; create it empty if nothing has been logged yet")

    def position(self) -> dict[str, Any]:
        return {
            "inode": self._inode,
            "offset": self._offset,
            "mark": self._mark,
            "inside_overlong": self._inside_overlong,
            "copies_after": self._copies_after,
        }

    def stop_at_present_end(self, stop: bool) -> None:
        status = _status(self._path) if stop else None
        self._limit = (status.st_ino, status.st_size) if status else (0, 0)

    def read(self) -> Lines:
        self.at_end = True
        if (after := self._copies_after) is not None:
            copies = [path for path, status in self._rotated() if status.st_mtime_ns > after and status.st_size]
            if copies and self._open(copies[0]):
                self._copies_after = None
        if self._file is None and not self._open(self._path):
            return Lines(b"")
        assert self._file is not None
        # Asked first: once the writer has moved on, what is then read is all that this file will hold.
        successor = self._successor(self._file)
        room = max(self._limit[1] - self._offset, 0) if self._limit[0] == self._inode else BATCH_BYTES
        self._file.seek(self._offset)
        data = self._file.read(min(room, BATCH_BYTES))
        if _mark(self._file, self._offset) != self._mark:
            self._find_again()
            self.at_end = False
            return Lines(b"")
        is_drained, was_overlong = len(data) < BATCH_BYTES, self._inside_overlong
        lines, used = self._cut(data, is_drained and successor is not None)
        self._offset, self._copies_after = self._offset + used, None if used else self._copies_after
        self._mark = _mark(self._file, self._offset)
        self.at_end = is_drained and successor is None and not (was_overlong and used)
        if successor is not None and is_drained and used == len(data):
            self._open(successor)
        return lines

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _open(self, path: Path) -> bool:
        """From the start."""
        try:
            file = path.open("rb", buffering=0)
        except FileNotFoundError:
            return False
        self._use(file)
        self._offset, self._mark, self._inside_overlong = 0, 0, False
        return True

    def _use(self, file: BinaryIO) -> None:
        self.close()
        self._file, self._inode = file, os.fstat(file.fileno()).st_ino

    def _successor(self, file: BinaryIO) -> Path | None:
        """The file after this one, if this one was rotated away and the writer has moved on."""
        live, mine = _status(self._path), os.fstat(file.fileno())
        if live and os.path.samestat(live, mine):
            return None
        rotated = self._rotated()
        names = [path for path, status in rotated if os.path.samestat(status, mine)]
        age = _age(names[0], mine) if names else (mine.st_mtime_ns, 0, "")
        later = [path for path, status in rotated if _age(path, status) > age and status.st_size]
        return later[0] if later else self._path if live and live.st_size else None

    def _rotated(self) -> list[tuple[Path, os.stat_result]]:
        """Files such as events.jsonl.2 or events.jsonl-20240501, oldest first."""
        pattern = re.compile(re.escape(self._path.name) + r"[._-][0-9][0-9._-]*")
        found = [(path, status) for path, status in self._neighbours() if pattern.fullmatch(path.name)]
        return sorted(found, key=lambda entry: _age(*entry))

    def _neighbours(self) -> list[tuple[Path, os.stat_result]]:
        paths = self._path.parent.iterdir() if self._path.parent.is_dir() else ()
        return [(path, status) for path in paths if (status := _status(path)) and path.is_file()]

    def _find_again(self) -> None:
        """Go on in whichever file now holds what was read so far, or else from the start of the log."""
        neighbours = self._neighbours()
        same_inode = [path for path, status in neighbours if status.st_ino == self._inode]
        copies = [path for path, _ in neighbours if path.name.startswith(self._path.name) and self._offset]
        for path in [*same_inode, self._path, *sorted(copies)]:
            with suppress(OSError):
                file = path.open("rb", buffering=0)
                if _mark(file, self._offset) == self._mark:
                    return self._use(file)
                file.close()
        logger.warning(
            "%s was truncated or replaced, and is read from its start; lines not yet read are lost", self.name
        )
        self.close()
        self._offset, self._mark, self._limit = 0, 0, (0, 0)
        return None


def _mark(file: BinaryIO, offset: int) -> int:
    size, mark = min(offset, _MARK_BYTES), 0
    for start in (0, offset - size):
        file.seek(start)
        mark = zlib.crc32(file.read(size), mark)
    return mark


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None


def _age(path: Path, status: os.stat_result) -> tuple[int, int, str]:
    """Sorts oldest first. Within one tick of the clock, .2 is older than .1, and dates ascend."""
    number = path.suffix[1:]
    return status.st_mtime_ns, -int(number) if number.isdigit() and len(number) < 5 else 0, path.name
