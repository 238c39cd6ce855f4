"""Fills an empty ledger: for a new folder, or from the single position that a folder of schema 1 has."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from streameval.monitor.logs import identity
from streameval.monitor.logs.departures import nearby
from streameval.monitor.logs.folders import TICK_NANOSECONDS
from streameval.monitor.logs.found import Found, Stamp
from streameval.monitor.logs.opened import Opened
from streameval.monitor.logs.rotations import generation
from streameval.monitor.logs.tracker import FAILURES, Tracker
from streameval.storage.checkpoint import damaged

logger = logging.getLogger("streameval")

_POSITION = {"inode": int, "offset": int, "mark": int, "inside_overlong": bool, "copies_after": int | None}


def start(tracker: Tracker) -> None:
    """Rotations that are already there, and were not asked for, are passed over."""
    tracker.listing.require_sources()
    logs = _logs(tracker)
    newest = max((tracker.listing.stamps[path][2] for path in logs), default=tracker.listing.time - TICK_NANOSECONDS)
    tracker.since = min(newest, tracker.listing.time)
    _look_at_rotations(tracker, lambda file: file.found.is_neighbour)


def migrate(tracker: Tracker, position: dict[str, Any]) -> None:
    """Schema 1 read a log's files one after another, so all that are older than the position's file are done with."""
    if not isinstance(position, dict) or not all(isinstance(position.get(k), t) for k, t in _POSITION.items()):
        raise damaged("its position in the log")
    if (unread_after := position["copies_after"]) is not None:
        # Nothing had been read yet.
        tracker.since = unread_after
        _look_at_rotations(tracker, lambda file: file.found.is_rotation and file.stamp[2] <= unread_after)
        return
    path = _find(tracker, position)
    if path is None:
        name = next((found.name for found in tracker.listing.found.values() if found.is_named), "the log")
        logger.warning("%s was truncated or replaced, and is read from its start; lines not yet read are lost", name)
        tracker.since = tracker.listing.time
        _look_at_rotations(tracker, lambda file: file.found.is_rotation)
        return
    current = tracker.look(path, is_old=lambda _: False)
    if (id := tracker.ledger.files[path].content) is not None:
        content = identity.advanced(tracker.ledger.contents[id], current.text, position["offset"])
        tracker.ledger.put(content._replace(is_skipping=position["inside_overlong"]))
    tracker.since = min(current.stamp[2], tracker.listing.time)
    _look_at_rotations(tracker, lambda file: _is_older(file, current))


def _logs(tracker: Tracker) -> list[str]:
    """The local files that are named, or that have rotations."""
    found = tracker.listing.found
    rotated = {each.log for each in found.values() if each.is_rotation}
    present = (found[path] for path in tracker.listing.stamps)
    return [each.path for each in present if not each.is_rotation and (each.is_named or each.log in rotated)]


def _rotations(tracker: Tracker) -> list[str]:
    """Newest first."""
    paths = [path for path in tracker.listing.stamps if tracker.listing.found[path].is_rotation]
    return sorted(paths, key=tracker.age, reverse=True)


def _look_at_rotations(tracker: Tracker, is_old: Callable[[Opened], bool]) -> None:
    """The logs go first, since a rotation may be a copy of one that has not been truncated yet."""
    for path in (*_logs(tracker), *_rotations(tracker)):
        with suppress(*FAILURES):
            tracker.look(path, is_old=is_old)


def _find(tracker: Tracker, position: dict[str, Any]) -> str | None:
    """The file that holds what had been read. Where that is nothing, only the inode can tell."""
    listing, inode = tracker.listing, position["inode"]

    def holds_position(found: Found, stamp: Stamp) -> bool:
        with suppress(*FAILURES):
            text = tracker.open(found, stamp).text
            is_marked = text.mark(position["offset"]) == position["mark"]
            return is_marked and (position["offset"] > 0 or (stamp[0] == inode and text.is_plain))
        return False

    local = [path for path, stamp in listing.stamps.items() if stamp[0]]
    for path in sorted(local, key=lambda path: (listing.stamps[path][0] != inode, listing.found[path].is_rotation)):
        if holds_position(listing.found[path], listing.stamps[path]):
            return path
    for log in [found.path for found in listing.found.values() if found.is_named]:
        for found, stamp in list(nearby(tracker, log, inode, log)):
            if holds_position(found, stamp):
                listing.learn(log, found.path)
                tracker.scan()
                return found.path if found.path in listing.stamps else None
    return None


def _is_older(file: Opened, current: Opened) -> bool:
    """By the numbers in their names where those compare, since compressing a file may renew its time."""
    if file.found.log != current.found.log:
        return file.found.is_neighbour
    if not file.found.is_rotation or not current.found.is_rotation:
        return file.found.is_rotation
    log = os.path.basename(current.found.log)
    ours, theirs = (generation(os.path.basename(each.found.path), log) for each in (file, current))
    if ours and len(ours) == len(theirs) and (ours[0] > 0) == (theirs[0] > 0):
        return ours < theirs
    return file.stamp[2] < current.stamp[2]
