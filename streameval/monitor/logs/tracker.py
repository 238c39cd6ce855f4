"""Keeps the ledger in step with the files, as they appear, grow, move and go."""

import os
from collections.abc import Callable

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.monitor.logs import identity
from streameval.monitor.logs.folders import TICK_NANOSECONDS
from streameval.monitor.logs.found import Found, Stamp
from streameval.monitor.logs.ledger import Content, FileState, Ledger
from streameval.monitor.logs.ledger_fields import UNKNOWN_LENGTH
from streameval.monitor.logs.listing import Listing
from streameval.monitor.logs.opened import Opened
from streameval.monitor.logs.request import Request
from streameval.monitor.logs.rotations import generation
from streameval.monitor.logs.text import ChangedError

# What can go wrong with one file. None of it stops the monitor.
FAILURES = (ChangedError, InputError, OSError, pa.ArrowException)


class Tracker:
    def __init__(self, listing: Listing, ledger: Ledger, request: Request) -> None:
        self.listing = listing
        self.ledger = ledger
        # Rotations that were last written up to this time, in nanoseconds, are from before the first start.
        self.since = 0
        # Files as they were before they were deleted, cut short or given other content.
        self.departed: list[FileState] = []
        self._request = request

    def scan(self) -> None:
        files = self.ledger.files
        self.listing.scan(lambda path: path in files and files[path].is_done)

    def refresh(self) -> list[str]:
        """Lists the files, and looks at each local one that has changed. Returns the paths that are new."""
        self.scan()
        stamps, files = self.listing.stamps, self.ledger.files
        changed = [
            path
            for path, stamp in stamps.items()
            if (file := files.get(path)) is None or file.stamp != stamp or file.is_doubtful
        ]
        new = [path for path in changed if path not in files or files[path].stamp[0] != stamps[path][0]]
        old = [files[path] for path in (*(files.keys() - stamps.keys()), *changed) if path in files]
        by_inode = {file.stamp[0]: file for file in old if file.stamp[0]}
        for file in old:
            if file.path not in stamps:
                self.ledger.unsee(file.path)
                self.departed.append(file)
        earlier = {path: by_inode.get(stamps[path][0]) or files.get(path) for path in changed}
        unknown = [path for path in changed if not self._is_only_renamed(path, earlier[path])]
        # A rotation that is passed over must not hide a log of which it is a copy.
        for path in sorted(unknown, key=lambda path: (self.listing.found[path].is_neighbour, self.age(path))):
            self._identify(path, earlier[path])
        return new

    def age(self, path: str) -> tuple[int, bool, tuple[int, ...], str]:
        """Sorts oldest first, also within one tick of the clock."""
        found = self.listing.found[path]
        order = generation(os.path.basename(path), os.path.basename(found.log)) if found.is_rotation else ()
        return self.listing.stamps[path][2], not found.is_rotation, order, path

    def open(self, found: Found, stamp: Stamp) -> Opened:
        return Opened(found, stamp, self.listing.open(found, stamp), self._request)

    def look(
        self, path: str, before: FileState | None = None, is_old: Callable[[Opened], bool] | None = None
    ) -> Opened:
        """Opens a listed file and records which content it holds. New content that `is_old` is passed over."""
        file = self.open(self.listing.found[path], self.listing.stamps[path])
        before = before or self.ledger.files.get(path) or FileState(path, file.stamp)
        seen = self._sighting(path)._replace(is_refused=before.is_refused and before.stamp[0] == file.stamp[0])
        content = identity.known_content(self.ledger, file, before) if file.opening else None
        if file.opening and self._is_rewritten(file, content, before):
            self._warn_of_change(file)
            self._record(seen._replace(is_done=True))
            return file
        if file.opening and content is None:
            content = identity.new_content(self.ledger, file, before)
            if not content.offset and self._is_edited(file, before):
                self._warn_of_change(file)
                # The earlier version is replaced, which is no loss.
                self.ledger.unsee(path)
                content = identity.passed_over(content, file.text)
            elif (is_old or self._predates_first_start)(file):
                content = identity.passed_over(content, file.text)
        if content is not None:
            content = self.ledger.put(self._updated(content, file))
            shared = identity.shared_part(file, content, before)
            seen = seen._replace(content=content.id, length=file.length, shared=shared)
        self._record(seen)
        return file

    def _predates_first_start(self, file: Opened) -> bool:
        """A log that was empty at the first start may have been filled within the same tick of the clock."""
        written = file.stamp[2]
        return file.found.is_neighbour and (written <= self.since if file.found.is_learned else written < self.since)

    def _identify(self, path: str, before: FileState | None) -> None:
        """An object costs requests, so it is looked at only when its turn comes to be read."""
        try:
            if not self.listing.found[path].bucket:
                self.look(path, before)
                return
        except FAILURES:
            pass
        self.ledger.see((self.ledger.files.get(path) or self._sighting(path))._replace(is_done=False))

    def _sighting(self, path: str) -> FileState:
        found, stamp = self.listing.found[path], self.listing.stamps[path]
        is_doubtful = not found.bucket and abs(self.listing.time - stamp[2]) < TICK_NANOSECONDS
        return FileState(path, stamp, live_as=None if found.is_rotation else found.log, is_doubtful=is_doubtful)

    def _is_only_renamed(self, path: str, before: FileState | None) -> bool:
        """If so, records that, without opening the file."""
        if before is None or before.stamp != self.listing.stamps[path] or before.is_doubtful:
            return False
        self._record(before._replace(path=path, live_as=self._sighting(path).live_as))
        if before.content is not None and (content := self.ledger.contents[before.content]).counts_once:
            self.ledger.put(content._replace(log=path))
        return True

    def _is_rewritten(self, file: Opened, content: Content | None, before: FileState) -> bool:
        """Whether a file that counts once has been given other rows since any of it was read."""
        counted = self.ledger.counted_at.get(file.found.path)
        if not file.counts_once or counted is None or not self.ledger.contents[counted].offset:
            return False
        if content is None or file.is_parquet:
            return content is None
        is_same_object = before.content == content.id and before.stamp[1] == file.stamp[1]
        return content.id == counted and not is_same_object and file.length != content.offset

    def _is_edited(self, file: Opened, before: FileState) -> bool:
        """Whether a text file in a folder, such as a day's export, opens as it did but goes on in another way.

        A log that is given by name may instead have been truncated by a writer that always starts alike.
        """
        if before.content is None or file.found.is_named or file.counts_once:
            return False
        earlier = self.ledger.contents[before.content]
        return identity.opens_alike(file, earlier) and earlier.offset >= before.length

    def _warn_of_change(self, file: Opened) -> None:
        self._request.warn_once(f"{file.found.name} has changed since it was counted, and is not counted again")

    def _updated(self, content: Content, file: Opened) -> Content:
        has_moved = content.counts_once and content.log not in self.listing.stamps
        log = file.found.path if has_moved else content.log
        return content._replace(opening=max(content.opening, file.opening, key=len), log=log)

    def _record(self, seen: FileState) -> None:
        if before := self.ledger.files.get(seen.path):
            has_shrunk = seen.length < before.length < UNKNOWN_LENGTH
            was_blank = before.content is None and before.stamp != seen.stamp
            if before.content != seen.content or has_shrunk or was_blank:
                self.departed.append(before)
        self.ledger.see(seen)
