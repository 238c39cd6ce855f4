"""One file to read: local, in a bucket, or a pipe. A Delta table is read as if it were one file."""

import io
import os
import select
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import cast
from urllib.parse import unquote

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.sources.chunks import Need
from streameval.sources.files.buckets import Bucket
from streameval.sources.names import matches

_READ_BYTES = 16 << 20
_TAIL_BYTES = 64 << 10
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class File:
    # For messages: a URI comes without its credentials.
    name: str
    path: str
    # None for a pipe, which can be read only once.
    size: int | None
    # None for a local file.
    filesystem: Bucket | None = None
    # Found through a folder or glob, or named as one of an engine's outputs. An empty file is normal there.
    is_part: bool = False
    # If this is the root folder of a Delta table, every file below it, whether or not its rows still count.
    members: tuple["File", ...] = field(default=(), repr=False)
    # The version that was read first, which every later pass must read too.
    pinned: dict[str, object] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def is_on_disk(self) -> bool:
        return self.size is not None and self.filesystem is None

    def open(self) -> pa.NativeFile:
        if self.filesystem is not None:
            return self.filesystem.open(self.path)
        if self.size is None:
            owned = self.path != "-"
            stream = Path(self.path).open("rb") if owned else standard_input()  # noqa: SIM115
            return pa.PythonFile(_Pipe(stream, owned), mode="r")
        return pa.OSFile(os.fsencode(self.path))

    @contextmanager
    def open_unchanged(self, may_grow: bool = False) -> Iterator[pa.NativeFile]:
        """Raises InputError unless all that is read comes from the version that was first opened in this way."""
        with self.open() as raw:
            self._require_pinned(raw, may_grow)
            try:
                yield raw
            except Exception:
                # A mix of two versions can fail in any way.
                self._check_again(raw, may_grow)
                raise
            self._check_again(raw, may_grow)

    def _check_again(self, raw: pa.NativeFile, may_grow: bool) -> None:
        """An open local file stays the same file, whereas each read of an object gets the latest one of its name."""
        with self.open() if self.filesystem else nullcontext(raw) as latest:
            self._require_pinned(latest, may_grow)

    def _require_pinned(self, raw: pa.NativeFile, may_grow: bool) -> None:
        if self.size is None:
            return
        if self.filesystem is not None:
            # S3 gives times only to the second, but its ETag follows the content. Google's metadata has a generation.
            version = raw.metadata().get("ETag") or raw.metadata()
        elif may_grow:
            # Appending leaves the bytes before the old end as they were.
            version = zlib.crc32(raw.read_at(min(self.size, _TAIL_BYTES), max(self.size - _TAIL_BYTES, 0)))
            raw.seek(0)
        else:
            status = os.fstat(raw.fileno())
            version = status.st_ino, status.st_size, status.st_mtime_ns
        if self.pinned.setdefault("version", version) != version:
            raise InputError(
                f"{self.name} changed between the first read and the last; run again on a copy that stays as it is"
            )

    def change_times(self) -> tuple[int, int]:
        """When it was written, which on a disk can be set back, and when it last changed at all. In nanoseconds."""
        if self.filesystem is not None:
            return self.filesystem.times[self.path], self.filesystem.times[self.path]
        status = Path(self.path).stat()
        return status.st_mtime_ns, status.st_ctime_ns

    def content(self) -> bytes:
        with self.open_unchanged() as raw:
            return b"".join(iter(lambda: raw.read(_READ_BYTES), b""))

    def partition_values(self, needs: Sequence[Need]) -> dict[Need, str]:
        """The columns that ``key=value`` folders above the file give. Hive's name for null becomes empty text."""
        pairs = (map(unquote, folder.split("=", 1)) for folder in PurePath(self.path).parts[:-1] if "=" in folder)
        folders = {key: "" if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
        keys = list(folders)
        return {need: folders[keys[found[-1]]] for need in needs if (found := matches(need.name, keys))}


def file_names(files: Sequence[File]) -> str:
    """Without folders, since a report is sent on."""
    first = PurePath(files[0].name).name if files else "no file"
    return first + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")


def standard_input() -> io.BufferedReader:
    """Python has None for a stream that was closed at the start, and a stand-in may give only text."""
    if not hasattr(sys.stdin, "buffer"):
        raise InputError("standard input: it is closed, or gives no bytes; pipe the rows in, or name a file")
    return cast(io.BufferedReader, sys.stdin.buffer)


class _Pipe(io.RawIOBase):
    """Polls, since a blocking read misses a Ctrl-C that came just before it or went to another thread."""

    def __init__(self, stream: io.BufferedIOBase, owned: bool) -> None:
        self._stream = stream
        self._owned = owned
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        """Short only at the end, as Arrow expects."""
        parts = []
        while size and (part := self._read_some(size)):
            parts.append(part)
            size -= len(part)
            self._position += len(part)
        return b"".join(parts)

    def close(self) -> None:
        if self._owned:
            self._stream.close()
        super().close()

    def _read_some(self, size: int) -> bytes:
        # Windows cannot poll a pipe, and a stand-in for standard input may have no descriptor.
        with suppress(OSError, ValueError):
            while not select.select([self._stream], [], [], _POLL_SECONDS)[0]:
                pass
        return self._stream.read1(min(size, 1 << 18))
