"""Refuses files whose rows a commit log does not vouch for: those of Delta, Hudi, Iceberg, Spark and Databricks.

A table is known by ``_delta_log``, ``.hoodie``, or ``metadata/*.metadata.json`` beside ``data``, and its files also
hold rows that were deleted. A job's output is known by ``_spark_metadata``, by ``_committed_*`` and ``_started_*``, or
by ``_temporary`` without ``_SUCCESS``. In a bucket, the search takes a few requests for each folder above the path.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import PurePath, PurePosixPath
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.sources.files.buckets import Bucket
from streameval.sources.files.file import File
from streameval.sources.options import Allow


class _TableFormat(NamedTuple):
    kind: str
    remedy: str


DELTA_LOG = "_delta_log"

_REMOVED = "deleted rows and old versions of updated ones"
_READ_WITH = "read it with {} and pass the frame to streameval.accumulate"
_TABLES = {
    DELTA_LOG: _TableFormat("a Delta table", f"to leave them out, pass the very folder that has {DELTA_LOG} in it"),
    ".hoodie": _TableFormat("a Hudi table", _READ_WITH.format("a Hudi library")),
}
_ICEBERG = _TableFormat("an Iceberg table", _READ_WITH.format("an Iceberg library"))
_ICEBERG_VERSION = re.compile(r"(v[0-9]+|[0-9]+-[0-9a-z-]+)(\.gz)?\.metadata\.json(\.gz)?")
_STREAMING_LOG = "_spark_metadata"
_AS_THEY_ARE = f"or to count the files as they are, use {Allow.TABLE_FILES.flag}"


class _Disk:
    """Answers for local folders what a `Bucket` answers for its own."""

    scheme = ""

    def holds(self, folder: str, name: str) -> bool:
        return os.path.lexists(PurePath(folder, name))

    def names_in(self, folder: str) -> Collection[str]:
        with suppress(OSError):
            return os.listdir(folder)  # noqa: PTH208
        return []

    def open(self, path: str) -> pa.NativeFile:
        return pa.OSFile(os.fsencode(path))


_Filesystem: TypeAlias = Bucket | _Disk
_DISK = _Disk()


def refuse_table_log(root: str, parts: Sequence[str]) -> None:
    """Raises InputError if a file, found at these parts below `root`, belongs to a table's log."""
    tables = [_TABLES[part] for part in parts if part in _TABLES]
    if "metadata" in parts[-2:-1] and _ICEBERG_VERSION.fullmatch(parts[-1]):
        tables.append(_ICEBERG)
    if tables:
        raise InputError(f"{root or '.'} holds {tables[0].kind}, whose files also keep {_REMOVED}; {tables[0].remedy}")


def refuse_uncommitted(files: Sequence[File]) -> None:
    """Raises InputError if a log beside or above any of the files does not vouch for all their rows."""
    beside: dict[tuple[_Filesystem, PurePath], dict[str, File]] = defaultdict(dict)
    below: dict[tuple[_Filesystem, PurePath], dict[str, File]] = defaultdict(dict)
    for file in files:
        if file.size is not None and not file.members:
            # A relative path or a link can lead into a table without naming it.
            path = PurePosixPath(file.path) if file.filesystem else PurePath(os.path.realpath(file.path))
            beside[file.filesystem or _DISK, path.parent][path.name] = file
    for (filesystem, folder), named in beside.items():
        for above in (folder, *folder.parents):
            if above.parts:
                below[filesystem, above] |= named
    for (filesystem, folder), named in below.items():
        if table := _table_at(filesystem, folder):
            raise InputError(
                f"{next(iter(named.values())).name} is inside {table.kind}, whose files also keep {_REMOVED}; "
                f"{table.remedy}, {_AS_THEY_ARE}"
            )
        if filesystem.holds(str(folder), _STREAMING_LOG):
            _refuse_any(named, named.keys() - _streamed(filesystem, folder / _STREAMING_LOG), _STREAMING_LOG)
        # An engine names its files as parts, and looking for its markers takes requests.
        if any(name.startswith("part-") for name in named):
            if (filesystem, folder) in beside:
                _refuse_any(
                    named, _not_committed(filesystem, folder, beside[filesystem, folder]), "Databricks' _committed_*"
                )
            if filesystem.holds(str(folder), "_temporary") and not filesystem.holds(str(folder), "_SUCCESS"):
                raise InputError(
                    f"{filesystem.scheme}{folder} has _temporary and no _SUCCESS, so the job that writes it has not "
                    f"finished; run that job to its end, {_AS_THEY_ARE}"
                )


def _refuse_any(files: dict[str, File], names: Collection[str], log: str) -> None:
    if names:
        raise InputError(
            f"{files[min(names)].name}: by the log in {log}, its rows were never committed or have been replaced; "
            f"read the folder with Spark and pass the frame to streameval.accumulate, {_AS_THEY_ARE}"
        )


def _table_at(filesystem: _Filesystem, folder: PurePath) -> _TableFormat | None:
    # Iceberg keeps its log in `metadata`, beside `data`.
    if folder.name == "data" and len(folder.parts) > 1:
        names = filesystem.names_in(str(folder.parent / "metadata"))
        if any(map(_ICEBERG_VERSION.fullmatch, names)):
            return _ICEBERG
    return next((table for name, table in _TABLES.items() if filesystem.holds(str(folder), name)), None)


def _streamed(filesystem: _Filesystem, log: PurePath) -> set[str]:
    """The names of the files that a streaming job has committed. A compacted batch holds all those before it."""
    batches = sorted(
        (int(found[1]), found[0])
        for name in filesystem.names_in(str(log))
        if (found := re.fullmatch(r"([0-9]+)(\.compact)?", name))
    )
    first = max((number for number, name in batches if name.endswith(".compact")), default=0)
    texts = (_text(filesystem, log / name) for number, name in batches if number >= first)
    return {unquote(name) for text in texts for name in re.findall(r'"path" *: *"[^"]*/([^"/]*)"', text)}


def _not_committed(filesystem: _Filesystem, folder: PurePath, names: Collection[str]) -> set[str]:
    """Databricks marks the start of each transaction, names its files after it, and at its commit lists them."""
    markers = filesystem.names_in(str(folder))
    added, removed = set(), set()
    for marker in (marker for marker in markers if marker.startswith("_committed_")):
        # A marker that cannot be read commits nothing.
        with suppress(ValueError):
            commit = json.loads(_text(filesystem, folder / marker))
            added.update(commit.get("added", ()))
            removed.update(commit.get("removed", ()))
    transactions = {name: found[1] for name in names if (found := re.search("-tid-([0-9]+)-", name))}
    started = {name for name, transaction in transactions.items() if f"_started_{transaction}" in markers}
    return (started - added) | removed.intersection(names)


def _text(filesystem: _Filesystem, path: PurePath) -> str:
    with filesystem.open(str(path)) as raw:
        return str(raw.read().decode(errors="replace"))
