"""A file that is followed, as a listing describes it."""

import os
import re
from typing import NamedTuple, TypeAlias

from streameval.sources.files.buckets import Bucket
from streameval.sources.files.file import File
from streameval.sources.options import Format, ReadOptions, format_of

# The inode, the size and the time of the last write in nanoseconds. An object has the inode 0.
Stamp: TypeAlias = tuple[int, int, int]


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns


class Found(NamedTuple):
    # Absolute and with its last link resolved, or a URI without credentials.
    path: str
    # For messages.
    name: str
    # The path of the log that it is, or of which it is a rotation.
    log: str
    is_rotation: bool = False
    # Given by its own name, and not by a folder or glob.
    is_named: bool = False
    # Followed only because it is a rotation of a file that was asked for; and only by a form that was learned.
    is_neighbour: bool = False
    is_learned: bool = False
    # It has left every followed name, and is read through a descriptor that was kept open.
    is_held: bool = False
    bucket: Bucket | None = None

    def file(self, size: int) -> File:
        path = self.path.removeprefix(self.bucket.scheme) if self.bucket else self.path
        return File(self.name, path, size, self.bucket)

    def format(self, options: ReadOptions) -> Format:
        """The last known extension counts, wherever a rotation or a backup has left it."""
        name = os.path.basename(self.name)
        given, named = format_of(options.format or ""), format_of(name)
        words = re.findall(r"\.([A-Za-z]+)(?![A-Za-z])", f"{os.path.basename(self.log)} {name}")
        inner = next((kind for word in reversed(words) if (kind := format_of(word).name) in ("csv", "jsonl")), None)
        has_extension = "." in name
        kind = given.name or (has_extension and named.name) or inner or "jsonl"
        return Format(kind, given.compression or (named.compression if has_extension else None))
