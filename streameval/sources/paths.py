"""Expands paths, globs, folders and URIs into files."""

import fnmatch
import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa

from streameval.core.errors import InputError
from streameval.core.files import PathLike
from streameval.sources.pipes import Pipe

# A secret key may hold a slash or an at sign, and people paste it unescaped.
_URI = re.compile(
    r"(?P<scheme>[a-z][a-z0-9]+://)(?:(?P<login>[^/@:?]*:[^@]*(?:@[^/?@]*)*|[^/?]*)@)?"
    r"(?P<path>.*?)(?P<query>\?\w+=.*)?",
    re.IGNORECASE | re.DOTALL,
)
_MARKER = re.compile(r"_SUCCESS|_temporary|_(common_|spark_)?metadata|_(started|committed)_\w+|.*\.crc")
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class File:
    # For messages: a URI comes without its credentials.
    name: str
    path: str
    # None for a pipe, which can be read only once.
    size: int | None
    filesystem: Any = None
    # Found through a folder or glob, where an empty file is normal.
    is_part: bool = False

    def open(self) -> pa.NativeFile:
        if self.filesystem is not None:
            return self.filesystem.open_input_file(self.path)
        if self.size is None:
            owned = self.path != "-"
            return pa.PythonFile(Pipe(Path(self.path).open("rb") if owned else sys.stdin.buffer, owned), mode="r")
        return pa.OSFile(os.fsencode(self.path))

    def partitions(self) -> dict[str, str]:
        """The ``key=value`` folders above the file. Hive's name for null becomes empty text."""
        pairs = (map(unquote, folder.split("=", 1)) for folder in PurePath(self.path).parts[:-1] if "=" in folder)
        return {key: "" if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def expand(paths: Sequence[PathLike]) -> list[File]:
    """In a stable order. A file that is named twice is refused, since its rows would count twice."""
    files: dict[object, File] = {}
    for path in [os.fspath(path) for path in paths]:
        # The shell's own expansion of `output/*` includes Spark's markers.
        if len(paths) > 1 and _MARKER.fullmatch(PurePath(path).name):
            continue
        try:
            found = list(_remote(uri) if (uri := _URI.fullmatch(path)) else _local(path))
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        if not found:
            shown = f"{uri['scheme']}{uri['path']}" if uri else path
            fault = (
                "the pattern matches no file" if _WILDCARD.search(shown) else "there is no such file, or no data in it"
            )
            raise InputError(f"{shown}: {fault}")
        for file in found:
            identity = file.name if file.filesystem or file.path == "-" else os.path.realpath(file.path)
            if files.setdefault(identity, file) is not file:
                raise InputError(f"{file.name} is given twice, so its rows would count twice")
    return list(files.values())


def _local(path: str) -> Iterator[File]:
    if path == "-":
        yield File("standard input", path, None)
        return
    path = os.path.expanduser(path)  # noqa: PTH111
    if not path or not (os.path.lexists(path) or _WILDCARD.search(path)):
        raise InputError(f"{path or repr(path)}: there is no such file")
    if os.path.lexists(path) and not Path(path).is_dir():
        size = Path(path).stat().st_size
        yield File(path, path, size if Path(path).is_file() else None, is_part=PurePath(path).name.startswith("part-"))
        return
    if Path(path).is_dir():
        root, matched = path, [path]
    else:
        root, matched = _fixed_part(path), glob.glob(path, recursive=True)  # noqa: PTH207
    below = {found for match in matched for found in _walk(match)}
    for name in _data_files(below, root, path):
        yield File(name, name, Path(name).stat().st_size, is_part=True)


def _walk(path: str) -> Iterator[str]:
    if Path(path).is_dir():
        with os.scandir(path) as entries:
            for entry in entries:
                yield from _walk(entry.path)
    else:
        yield path


def _remote(uri: re.Match[str]) -> Iterator[File]:
    from pyarrow import fs

    scheme, pattern = uri["scheme"].lower(), uri["path"].rstrip("/")
    if scheme not in ("s3://", "gs://", "gcs://", "file://"):
        raise InputError(f"{scheme}{pattern}: only local paths, s3:// and gs:// can be read")
    root = _fixed_part(pattern)
    if not root:
        raise InputError(f"{scheme}{pattern}: name one bucket, without wildcards")
    login = ":".join(quote(unquote(part), safe="") for part in uri["login"].split(":", 1)) + "@" if uri["login"] else ""
    bucket = f"{scheme}{login}{root.split('/')[0]}/{uri['query'] or ''}"
    try:
        filesystem, _ = fs.FileSystem.from_uri(bucket)
        info = filesystem.get_file_info(root)
        listing = filesystem.get_file_info(fs.FileSelector(root, True, recursive=True)) if not info.is_file else []
    except (OSError, pa.ArrowException) as error:
        reason = str(error).replace(bucket, scheme + pattern).replace(login, "")
        raise InputError(f"{scheme}{pattern}: {reason}") from None
    if info.is_file and root == pattern:
        yield File(scheme + root, root, info.size, filesystem)
    sizes = {
        item.path: item.size for item in listing if item.is_file and _under(item.path.split("/"), pattern.split("/"))
    }
    for path in _data_files(sizes, root, pattern):
        yield File(scheme + path, path, sizes[path], filesystem, is_part=True)


def _fixed_part(pattern: str) -> str:
    """The folder above the first wildcard."""
    wildcard = _WILDCARD.search(pattern)
    return os.path.dirname(pattern[: wildcard.start()]) if wildcard else pattern  # noqa: PTH120


def _under(parts: list[str], pattern: list[str]) -> bool:
    """Whether a path, or a folder above it, matches a glob."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _under(parts, pattern[1:]) or _under(parts[1:], pattern)
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _under(parts[1:], pattern[1:])


def _data_files(paths: Iterable[str], root: str, pattern: str) -> Iterator[str]:
    """Leaves out what Spark and Hive write beside the data: names with a leading dot or underscore not asked for."""
    depth = len(PurePath(root).parts)
    asked = [part for part in PurePath(pattern).parts[depth:] if part.startswith((".", "_"))]
    for path in sorted(paths):
        parts = PurePath(path).parts[depth:]
        if "_delta_log" in parts or ".hoodie" in parts:
            raise InputError(
                f"{root} is a Delta or Hudi table, whose folder also holds deleted rows; "
                "read it with that format's library and pass the frame to streameval.accumulate"
            )
        hidden = (part for part in parts if part.startswith(".") or (part.startswith("_") and "=" not in part))
        wanted = all(any(fnmatch.fnmatchcase(part, name) for name in asked) for part in hidden)
        if wanted and not path.endswith((".crc", "_$folder$")):
            yield path
