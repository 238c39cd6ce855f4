"""A bucket of an object store. Each question costs a request, so it remembers what it has listed."""

import posixpath
from collections.abc import Collection
from contextlib import suppress
from functools import cache

import pyarrow as pa


class Bucket:
    """A path starts with the bucket's name."""

    def __init__(self, scheme: str, uri: str) -> None:
        from pyarrow import fs

        self.scheme = scheme
        # It may hold credentials, so it is never shown.
        self.uri = uri
        self._filesystem, _ = fs.FileSystem.from_uri(uri)
        # The names directly inside each folder that has been listed.
        self._names: dict[str, set[str]] = {}
        self._info = cache(self._filesystem.get_file_info)
        # When each object that has been found was written, in nanoseconds.
        self.times: dict[str, int] = {}

    def forget(self) -> None:
        """The next questions go to the store again."""
        self._names.clear()
        self._info.cache_clear()
        self.times.clear()

    def open(self, path: str) -> pa.NativeFile:
        return self._filesystem.open_input_file(path)

    def size_of(self, path: str) -> int | None:
        """None if no object has exactly this key."""
        info = self._info(path)
        self.times[path] = info.mtime_ns or 0
        return int(info.size) if info.is_file else None

    def sizes_below(self, folder: str) -> dict[str, int]:
        """Of every object in a folder and its subfolders."""
        from pyarrow import fs

        listing = self._filesystem.get_file_info(fs.FileSelector(folder, allow_not_found=True, recursive=True))
        for item in listing:
            parent, name = posixpath.split(item.path)
            self._names.setdefault(parent, set()).add(name)
            self.times[item.path] = item.mtime_ns or 0
        return {item.path: item.size for item in listing if item.is_file}

    def holds(self, folder: str, name: str) -> bool:
        """False also where the credentials do not allow a look."""
        from pyarrow import fs

        if folder in self._names:
            return name in self._names[folder]
        with suppress(OSError):
            return bool(self._info(f"{folder}/{name}").type != fs.FileType.NotFound)
        return False

    def names_in(self, folder: str) -> Collection[str]:
        """Empty also where the credentials do not allow a look."""
        from pyarrow import fs

        if folder in self._names:
            return self._names[folder]
        with suppress(OSError):
            return [item.base_name for item in self._filesystem.get_file_info(fs.FileSelector(folder, True))]
        return []
