"""Recognises folders in which a log, and not the list of files, says which rows exist."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePath, PurePosixPath
from typing import NamedTuple

from streameval.core.errors import InputError, warn
from streameval.sources.buckets import Bucket
from streameval.sources.files import File


class Log(NamedTuple):
    # What a folder with this log is, and which rows it holds that the log leaves out.
    folder: str
    extra_rows: str
    remedy: str


DELTA_LOG = "_delta_log"

_READ_WITH = "read it with {} and pass the frame to streameval.accumulate"
_REMOVED = "deleted rows and old versions of updated ones"
_DELTA = Log("a Delta table", _REMOVED, f"to leave them out, pass the very folder that has {DELTA_LOG} in it")
_HUDI = Log("a Hudi table", _REMOVED, _READ_WITH.format("a Hudi library"))
_ICEBERG = Log("an Iceberg table", _REMOVED, _READ_WITH.format("an Iceberg library"))
_STREAMING = Log(
    "a streaming job's output, with a _spark_metadata log", "rows that were never committed", _READ_WITH.format("Spark")
)
_DATABRICKS = Log(
    "a Databricks job's output, with _committed_* or _started_* markers",
    "rows that were overwritten or never committed",
    _READ_WITH.format("Spark on Databricks"),
)

_TABLE_LOGS = {DELTA_LOG: _DELTA, ".hoodie": _HUDI}
_LOG_FOLDERS = {**_TABLE_LOGS, "_spark_metadata": _STREAMING}
_ICEBERG_VERSION = re.compile(r"(v[0-9]+|[0-9]+-[0-9a-z-]+)(\.gz)?\.metadata\.json(\.gz)?")


class _Disk:
    """Answers for local folders what a `Bucket` answers for its own."""

    scheme = ""

    def holds(self, folder: str, name: str) -> bool:
        return os.path.lexists(PurePath(folder, name))

    def names_in(self, folder: str) -> Collection[str]:
        with suppress(OSError):
            return os.listdir(folder)  # noqa: PTH208
        return []


_DISK = _Disk()


def refuse_table_log(root: str, parts: Sequence[str]) -> None:
    """Raises InputError if a file, found at these parts below `root`, belongs to a table's log."""
    logs = [_TABLE_LOGS[part] for part in parts if part in _TABLE_LOGS]
    if "metadata" in parts[-2:-1] and _ICEBERG_VERSION.fullmatch(parts[-1]):
        logs.append(_ICEBERG)
    if logs:
        log = logs[0]
        raise InputError(f"{root or '.'} holds {log.folder}, whose files also keep {log.extra_rows}; {log.remedy}")


def warn_of_logs(files: Sequence[File]) -> None:
    """One warning for each kind of log that lies beside or above any of the files."""
    folders: dict[Log, set[str]] = {}
    for log, folder in _logs_round(files):
        folders.setdefault(log, set()).add(folder)
    for log, found in folders.items():
        others = f" (like {len(found) - 1:,} more of the folders read)" if len(found) > 1 else ""
        warn(
            f"{min(found)}{others} is {log.folder}. Reading its files directly can count {log.extra_rows}; {log.remedy}"
        )


def _logs_round(files: Sequence[File]) -> Iterator[tuple[Log, str]]:
    stored = [file for file in files if file.size is not None and not file.members]
    located = [(file.filesystem or _DISK, _folder_of(file), file.is_part) for file in stored]
    # Listing a folder can be slow, so it is not done for a lone file that no engine wrote.
    for store, folder in {(store, folder) for store, folder, is_part in located if is_part}:
        if any(name.startswith(("_committed_", "_started_")) for name in store.names_in(str(folder))):
            yield _DATABRICKS, f"{store.scheme}{folder}"
    nearest = {(store, folder) for store, folder, _ in located}
    enclosing = {(store, above) for store, folder in nearest for above in (folder, *folder.parents) if above.parts}
    for store, folder in enclosing:
        yield from _logs_at(store, folder)


def _logs_at(store: Bucket | _Disk, folder: PurePath) -> Iterator[tuple[Log, str]]:
    for name, log in _LOG_FOLDERS.items():
        if store.holds(str(folder), name):
            yield log, f"{store.scheme}{folder}"
    # Iceberg keeps its log in `metadata`, beside `data`.
    if folder.name == "data" and len(folder.parts) > 1:
        names = store.names_in(str(folder.parent / "metadata"))
        if any(map(_ICEBERG_VERSION.fullmatch, names)):
            yield _ICEBERG, f"{store.scheme}{folder.parent}"


def _folder_of(file: File) -> PurePath:
    """A relative path or a link can lead into a table without naming it."""
    return (PurePosixPath(file.path) if file.filesystem else PurePath(os.path.realpath(file.path))).parent
