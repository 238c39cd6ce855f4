"""One file to read: local, in a bucket, or a pipe. A Delta table is read as if it were one file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from urllib.parse import unquote

import pyarrow as pa

from streameval.sources.buckets import Bucket
from streameval.sources.chunks import Need
from streameval.sources.names import matches
from streameval.sources.pipes import START_BYTES, Pipe, standard_input

_READ_BYTES = 16 << 20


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
    _pipe_start: bytearray = field(default_factory=bytearray, compare=False, repr=False)

    @property
    def is_on_disk(self) -> bool:
        return self.size is not None and self.filesystem is None

    def open(self) -> pa.NativeFile:
        if self.filesystem is not None:
            return self.filesystem.open(self.path)
        if self.size is None:
            owned = self.path != "-"
            stream = Path(self.path).open("rb") if owned else standard_input()  # noqa: SIM115
            return pa.PythonFile(Pipe(stream, owned, self._pipe_start), mode="r")
        return pa.OSFile(os.fsencode(self.path))

    def content(self) -> bytes:
        with self.open() as raw:
            return b"".join(iter(lambda: raw.read(_READ_BYTES), b""))

    def start(self) -> bytes:
        """The first bytes. Of a pipe, these are only the ones that have been read."""
        if self.size is None:
            return bytes(self._pipe_start)
        try:
            with self.open() as raw:
                return bytes(raw.read(START_BYTES))
        except OSError:
            return b""

    def partition_values(self, needs: Sequence[Need]) -> dict[Need, str]:
        """The columns that the folders above the file give."""
        folders = self.partitions()
        return {need: [*folders.values()][at] for need in needs for at in matches(need.name, [*folders])[-1:]}

    def partitions(self) -> dict[str, str]:
        """The ``key=value`` folders above the file. Hive's name for null becomes empty text."""
        pairs = (map(unquote, folder.split("=", 1)) for folder in PurePath(self.path).parts[:-1] if "=" in folder)
        return {key: "" if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
