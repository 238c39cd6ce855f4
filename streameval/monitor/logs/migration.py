"""Takes over the positions that folders of schemas 1 and 2 have stored."""

import json
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from streameval.monitor.database import Database
from streameval.monitor.logs.log_file import LogFile
from streameval.monitor.logs.rotations import generation
from streameval.monitor.logs.scanner import FileInfo, Stamp
from streameval.monitor.logs.tracker import FAILURES, Tracker, advanced
from streameval.storage.checkpoint import damaged

logger = logging.getLogger("streameval")

_POSITION = {"inode": int, "offset": int, "mark": int, "inside_overlong": bool, "copies_after": int | None}


def upgrade(database: Database, feed: int) -> Callable[[Tracker], None] | None:
    """Call it before the registry is loaded. If the folder is old, returns what is left to do after the first scan."""
    if (position := database.get(f"log {feed}")) is not None:
        if not isinstance(position, dict) or not all(isinstance(position.get(k), t) for k, t in _POSITION.items()):
            raise damaged("its position in the log")
        database.db.execute("DELETE FROM facts WHERE name = ?", [f"log {feed}"])
        return partial(_resume_schema_1, position)
    if (facts := database.get(f"files {feed}")) is not None and "rows" not in facts:
        rows = [_rewrite(database, feed, "contents", _entry), _rewrite(database, feed, "files", _file_state)]
        database.put(f"files {feed}", {**facts, "pieces": {}, "rows": rows})
        return _require_rows
    return None


def _rewrite(database: Database, feed: int, table: str, change: Callable[[dict[str, Any]], dict[str, Any]]) -> int:
    rows = database.db.execute(f"SELECT key, facts FROM {table} WHERE feed = ?", [feed]).fetchall()
    changed = [(json.dumps(change(json.loads(text))), feed, key) for key, text in rows]
    database.db.executemany(f"UPDATE {table} SET facts = ? WHERE feed = ? AND key = ?", changed)
    return len(rows)


def _entry(old: dict[str, Any]) -> dict[str, Any]:
    """Schema 2 had only quick checksums, also at the milestones."""
    renamed = {"fingerprint": old.pop("opening"), "quick_checksum": old.pop("mark")}
    return {**old, **renamed, "checksum": None, "milestones": []}


def _file_state(old: dict[str, Any]) -> dict[str, Any]:
    """A doubtful file is opened at the first poll, which gives its entry a full checksum. Objects are spared that."""
    entry, is_local = old.pop("content"), bool(old["stamp"][0])
    return {**old, "entry": entry, "shared": [*old["shared"], None], "is_doubtful": is_local}


def _require_rows(tracker: Tracker) -> None:
    """Schema 2 did not count its rows, but it kept a state for each named log and for each entry that was not gone."""
    entries = tracker.registry.entries.values()
    is_named = any(info.is_named for info in tracker.scanner.files.values())
    expects_states = any(entry.gone_since is None for entry in entries) if entries else is_named
    if expects_states and not tracker.registry.states:
        raise damaged("its registry of files")


def _resume_schema_1(position: dict[str, Any], tracker: Tracker) -> None:
    """Schema 1 read a log's files one after another, so all that are older than the position's file are done with."""
    scanner, registry = tracker.scanner, tracker.registry
    if (unread_after := position["copies_after"]) is not None:
        # Nothing had been read yet.
        tracker.pass_over_rotations(unread_after, lambda file: file.info.is_rotation and file.stamp[2] <= unread_after)
    elif (path := _find(tracker, position)) is None:
        name = next((info.name for info in scanner.files.values() if info.is_named), "the log")
        logger.warning("%s was truncated or replaced, and is read from its start; lines not yet read are lost", name)
        tracker.pass_over_rotations(scanner.time, lambda file: file.info.is_rotation)
    else:
        current = tracker.identify(path, is_old=lambda _: False)
        if entry := registry.entry_of(registry.states[path]):
            entry = advanced(entry, current.text, position["offset"])
            registry.put(entry._replace(is_skipping=position["inside_overlong"]))
            registry.put_state(registry.states[path]._replace(shared=entry.position))
        tracker.pass_over_rotations(current.stamp[2], lambda file: _is_older(file, current))


def _find(tracker: Tracker, position: dict[str, Any]) -> str | None:
    """The file that holds what had been read. Where that is nothing, only the inode can tell."""
    scanner, inode = tracker.scanner, position["inode"]

    def holds_position(info: FileInfo, stamp: Stamp) -> bool:
        with suppress(*FAILURES):
            text = tracker.open(info, stamp).text
            is_same = text.quick_checksum(position["offset"]) == position["mark"]
            return is_same and (position["offset"] > 0 or (stamp[0] == inode and text.is_plain))
        return False

    local = [path for path, stamp in scanner.stamps.items() if stamp[0]]
    for path in sorted(local, key=lambda path: (scanner.stamps[path][0] != inode, scanner.files[path].is_rotation)):
        if holds_position(scanner.files[path], scanner.stamps[path]):
            return path
    for log in [info.path for info in scanner.files.values() if info.is_named]:
        for info, stamp in scanner.nearby(log, inode, log):
            if holds_position(info, stamp):
                scanner.learn(log, info.path)
                tracker.scan()
                return info.path if info.path in scanner.stamps else None
    return None


def _is_older(file: LogFile, current: LogFile) -> bool:
    """By the numbers in their names where those compare, since compressing a file may renew its time."""
    if file.info.log != current.info.log:
        return file.info.is_neighbour
    if not file.info.is_rotation or not current.info.is_rotation:
        return file.info.is_rotation
    log = os.path.basename(current.info.log)
    ours, theirs = (generation(os.path.basename(each.info.path), log) for each in (file, current))
    if ours and len(ours) == len(theirs) and (ours[0] > 0) == (theirs[0] > 0):
        return ours < theirs
    return file.stamp[2] < current.stamp[2]
