"""Looks for a file that has gone from its place, and warns if lines may have gone with it."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress

from streameval.monitor.logs import identity
from streameval.monitor.logs.found import Found, Stamp
from streameval.monitor.logs.ledger import FileState
from streameval.monitor.logs.rotations import originals, stem_of, uncompressed
from streameval.monitor.logs.tracker import FAILURES, Tracker

logger = logging.getLogger("streameval")


def poll(tracker: Tracker) -> None:
    """Brings the ledger up to date."""
    new = tracker.refresh()
    if tracker.departed:
        _account_for_departed(tracker, new)
    tracker.ledger.forget_long_gone()


def _account_for_departed(tracker: Tracker, new: list[str]) -> None:
    found = tracker.listing.found
    rotated = {found[path].log for path in new if found[path].is_rotation and not found[path].is_held}
    blank = [file for file in tracker.departed if file.content is None and file.live_as not in rotated]
    missed = [file for file in tracker.departed if _loss(tracker, file, trusts_descriptors=False)]
    tracker.departed.clear()
    learned = [_search_blank(tracker, file) for file in blank if _is_watched(tracker, file)]
    for file in missed:
        _search(tracker, file)
    if missed or any(learned):
        # A listing that was taken in the middle of a rotation may also have overlooked a file.
        tracker.refresh()
    for loss in {file.content: _loss(tracker, file, trusts_descriptors=True) for file in missed}.values():
        if loss:
            logger.warning("%s", loss)


def _is_watched(tracker: Tracker, file: FileState) -> bool:
    """Whether it was a local log, and not a file that has simply been cleared away."""
    is_expected = file.path in tracker.listing.found or file.live_as != file.path
    return file.live_as is not None and bool(file.stamp[0]) and is_expected


def _loss(tracker: Tracker, file: FileState, trusts_descriptors: bool) -> str | None:
    """The warning that is due if no other file has what this one had."""
    content = tracker.ledger.contents.get(file.content or 0)
    if content is None:
        return None
    found = tracker.listing.found
    holders = [each for each in tracker.ledger.holders(content.id) if each.path in found]
    longest = max((each.length for each in holders if trusts_descriptors or not found[each.path].is_held), default=-1)
    name = tracker.listing.shown(file.live_as or file.path)
    if _is_watched(tracker, file) and not content.counts_once and longest < content.offset <= file.length:
        return (
            f"{name} was truncated or replaced, and no copy of it was found, so any lines not yet read are lost "
            "and what it now holds counts as new; if it was moved to another folder, give that folder as a log too"
        )
    if file.length > max(content.offset, content.rejected_end, longest):
        return f"{name} was removed or cut short before it was read to its end, so its last lines are lost"
    return None


def nearby(tracker: Tracker, path: str, inode: int, log: str) -> Iterator[tuple[Found, Stamp]]:
    """The files that are not followed, but could be the one that was at `path`."""
    stem = stem_of(os.path.basename(path))
    for found, stamp in tracker.listing.unfollowed_near(path):
        if stamp[1] and (stamp[0] == inode or stem in os.path.basename(found.path)):
            yield found._replace(log=log), stamp


def _search(tracker: Tracker, file: FileState) -> None:
    """Learns the form of each name under which the file's content is found."""
    content = tracker.ledger.contents[file.content or 0]
    if content.counts_once:
        return
    log = file.live_as or content.log
    for found, stamp in list(nearby(tracker, file.path, file.stamp[0], log)):
        with suppress(*FAILURES):
            other = tracker.open(found, stamp)
            if other.opening and identity.holds(other, content) and other.length >= content.offset:
                # A link that now leads elsewhere has left its old target under the old name.
                is_link_target = found.path == file.path and file.path != log
                tracker.listing.learn(log if is_link_target or not file.live_as else file.path, found.path)


def _search_blank(tracker: Tracker, file: FileState) -> bool:
    """A log that was empty has no content to be known by. Returns whether a rotation of it was found."""
    inode, _, written = file.stamp
    home, name = os.path.split(file.path)
    inode_now, size_now, _ = tracker.listing.stamps.get(file.path, (0, 0, 0))
    was_rotated = inode_now != inode or not size_now
    has_learned = False
    for found, stamp in list(nearby(tracker, file.path, inode, file.path)):
        folder, other = os.path.split(found.path)
        is_renamed = stamp[0] == inode and other.startswith(name)
        if stamp[2] < written or not (is_renamed or name in originals(other, doubtful=True)):
            continue
        if folder != home:
            # A folder with a log of the same name is another replica's.
            is_rotation = not os.path.exists(os.path.join(folder, name))
        else:
            is_rotation = was_rotated or uncompressed(other) != other or other == name
            if not is_rotation:
                logger.warning("%s is not read; if it is a rotation of %s, give both with a glob", found.name, name)
        if is_rotation:
            # A link that now leads elsewhere has left its old target under the old name.
            tracker.listing.learn((found.path == file.path and file.live_as) or file.path, found.path)
            has_learned = True
    return has_learned
