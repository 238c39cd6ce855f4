"""Matches the listed files to the registry's entries as they appear, grow, move, change and go.

A file resumes at an entry's offset if it has that entry's fingerprint and checksum. Any other file is new, unless it
has taken the place of one that was counted and looks like a correction of it.
"""

import itertools
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeAlias

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.monitor.logs import parsers
from streameval.monitor.logs.containers import STREAM
from streameval.monitor.logs.log_file import FINGERPRINT_LINES, LogFile, LogText, hashed
from streameval.monitor.logs.parsers import ReadConfig, mentions
from streameval.monitor.logs.registry import (
    HASH_DIGITS,
    MILESTONES,
    UNKNOWN_LENGTH,
    Entry,
    FileState,
    Position,
    Registry,
)
from streameval.monitor.logs.rotations import are_related, originals, uncompressed
from streameval.monitor.logs.scanner import TICK_NANOSECONDS, FileInfo, Scanner, StaleError, Stamp

logger = logging.getLogger("streameval")

OnFault: TypeAlias = Callable[[Literal["changed", "lost"], str], None]

# What can go wrong with one file. None of it stops the monitor.
FAILURES = (StaleError, InputError, OSError, pa.ArrowException)
# A rewritten file that is still shorter than it was is judged once it has been left alone for this long.
SETTLE_SECONDS = 5.0
# Files with fewer records may be equal by chance.
_FEWEST_OF_A_COPY = 3
# Of entries with the same fingerprint, only this many are compared with a file.
_MOST_CANDIDATES = 1000
# Up to this size, a checksum is cheap enough to verify after every append.
_SMALL_BYTES = 64 << 10


class Tracker:
    def __init__(self, scanner: Scanner, registry: Registry, config: ReadConfig, on_fault: OnFault) -> None:
        self.scanner = scanner
        self.registry = registry
        # Files that may be in the middle of being rewritten, and must not be read yet.
        self.unsettled: set[str] = set()
        self._config = config
        self._on_fault = on_fault
        # The last states of files that have been deleted, cut short or given other bytes.
        self._removed: list[FileState] = []
        # The last states of files that are corrections, unless it turns out that they have been rotated.
        self._suspects: dict[str, FileState] = {}
        # By path, the size at which a file was last verified from its first byte.
        self._verified: dict[str, int] = {}

    def scan(self) -> None:
        states = self.registry.states
        self.scanner.scan(lambda path: path in states and states[path].is_done)

    def start(self) -> None:
        """At the first start, rotations that are already there and were not asked for are passed over."""
        scanner = self.scanner
        scanner.require_sources()
        newest = max((scanner.stamps[path][2] for path in self._logs()), default=scanner.time - TICK_NANOSECONDS)
        self.pass_over_rotations(newest, lambda file: file.info.is_neighbour)

    def pass_over_rotations(self, since: int, is_old: Callable[[LogFile], bool]) -> None:
        """The logs go first, since a rotation may be a copy of one that has not been truncated yet."""
        self.registry.since = min(since, self.scanner.time)
        rotations = [path for path in self.scanner.stamps if self.scanner.files[path].is_rotation]
        for path in (*self._logs(), *sorted(rotations, key=self.scanner.age, reverse=True)):
            with suppress(*FAILURES):
                self.identify(path, is_old=is_old)

    def poll(self, may_wait: bool) -> None:
        """Brings the registry up to date."""
        self.unsettled.clear()
        new = self._refresh()
        missed = self._search_for_removed(new) if self._removed else []
        suspects, self._suspects = self._suspects, {}
        for path, before in suspects.items():
            with suppress(*FAILURES):
                if path in self.scanner.stamps and self._settle(before, may_wait):
                    missed = [state for state in missed if state != before]
        for state in {state.entry or state.path: state for state in missed}.values():
            self._report_loss(state)
        self.registry.forget_long_gone()

    def open(self, info: FileInfo, stamp: Stamp) -> LogFile:
        return LogFile(info, stamp, self.scanner.open(info, stamp), self._config)

    def identify(
        self, path: str, before: FileState | None = None, is_old: Callable[[LogFile], bool] | None = None
    ) -> LogFile:
        """Opens a listed file and records its entry. A new file that `is_old` is passed over.

        `before` is the last state of the same inode. Raises StaleError if only the next poll can tell the entry.
        """
        file = self.open(self.scanner.files[path], self.scanner.stamps[path])
        replaced = self._suspects.get(path) or self.registry.states.get(path) or FileState(path, file.stamp)
        before = before or replaced
        self._skip_verified(file, before)
        if not file.fingerprint:
            self._record(self._blank(path, before))
        elif (match := self._match(file, before)) and not self._has_grown_in_bucket(file, match[0], before):
            if match[0].id != before.entry and self._continues(file, replaced):
                self.registry.remove_state(path)
            self._resume(file, before, *match)
        elif self._has_forked(file, before):
            self.registry.remove_state(path)
            self._begin(file, before, before.shared.offset)
        elif not (counted := self._corrected_entry(file, replaced)):
            is_passed_over = (is_old or self._predates_first_start)(file)
            self._begin(file, before, None if is_passed_over else 0)
        elif file.counts_once:
            self._pass_over_correction(file, before, counted)
        else:
            self._suspects[path] = replaced
            self._record(self._blank(path, before))
            raise StaleError
        return file

    def _logs(self) -> list[str]:
        """The files that are named, or that have rotations."""
        rotated = {info.log for info in self.scanner.files.values() if info.is_rotation}
        present = (self.scanner.files[path] for path in self.scanner.stamps)
        return [info.path for info in present if not info.is_rotation and (info.is_named or info.log in rotated)]

    def _refresh(self) -> list[str]:
        """Lists the files, and identifies each local one that has changed. Returns the paths that are new."""
        self.scan()
        files, stamps, states = self.scanner.files, self.scanner.stamps, self.registry.states
        changed = [
            path
            for path, stamp in stamps.items()
            if (state := states.get(path)) is None or state.stamp != stamp or state.is_doubtful
        ]
        new = [path for path in changed if path not in states or states[path].stamp[0] != stamps[path][0]]
        gone = [states[path] for path in states.keys() - stamps.keys()]
        old = [*gone, *(states[path] for path in changed if path in states)]
        by_inode = {state.stamp[0]: state for state in old if state.stamp[0]}
        for state in gone:
            self.registry.remove_state(state.path)
            self._verified.pop(state.path, None)
            self._removed.append(state)
        earlier = {path: by_inode.get(stamps[path][0]) or states.get(path) for path in changed}
        unknown = [path for path in changed if not self._follow_rename(path, earlier[path])]
        # A rotation that is passed over must not hide a log of which it is a copy.
        for path in sorted(unknown, key=lambda path: (files[path].is_neighbour, self.scanner.age(path))):
            # An object costs requests, so it is identified only when its turn comes to be read.
            if not files[path].bucket:
                with suppress(*FAILURES):
                    self.identify(path, earlier[path])
                    continue
            self.registry.put_state((states.get(path) or self._blank(path))._replace(is_done=False))
        return new

    def _follow_rename(self, path: str, before: FileState | None) -> bool:
        """A file with the same stamp under a new name need not be opened."""
        if before is None or before.stamp != self.scanner.stamps[path] or before.is_doubtful:
            return False
        self._record(before._replace(path=path, live_as=self._blank(path).live_as))
        if (entry := self.registry.entry_of(before)) and entry.counts_once:
            self.registry.put(entry._replace(log=path))
        return True

    def _blank(self, path: str, before: FileState | None = None) -> FileState:
        """The state of a listed file that has no entry."""
        info, stamp = self.scanner.files[path], self.scanner.stamps[path]
        return FileState(
            path,
            stamp,
            live_as=None if info.is_rotation else info.log,
            is_doubtful=not info.bucket and abs(self.scanner.time - stamp[2]) < TICK_NANOSECONDS,
            is_refused=before is not None and before.is_refused and before.stamp[0] == stamp[0],
        )

    def _record(self, state: FileState) -> None:
        if before := self.registry.states.get(state.path):
            has_shrunk = state.length < before.length < UNKNOWN_LENGTH
            was_blank = before.entry is None and before.stamp != state.stamp and bool(before.stamp[0])
            if (before.entry is not None and before.entry != state.entry) or has_shrunk or was_blank:
                self._removed.append(before)
        self.registry.put_state(state)

    def _begin(self, file: LogFile, before: FileState, offset: int | None) -> None:
        """Gives the file an entry of its own, at an offset or else at its end."""
        entry = self.registry.add(file.fingerprint, file.info.log, file.counts_once)
        if file.is_parquet:
            entry = entry._replace(offset=file.length if offset is None else offset)
        elif offset is None:
            entry = advanced(entry, file.text, file.text.end())
            entry = entry._replace(is_skipping=file.text.read(entry.offset - 1, 1) not in b"\r\n")
        else:
            entry = advanced(entry, file.text, offset)
        self._resume(file, before, entry, entry.offset)

    def _resume(self, file: LogFile, before: FileState, entry: Entry, shared_offset: int) -> None:
        shared = file.text.position(file.stamp[1] if file.is_parquet else shared_offset)
        if file.is_parquet:
            entry = entry._replace(checksum=shared.checksum)
        elif entry.checksum is None and shared.offset == entry.offset:
            entry = advanced(entry, file.text, entry.offset)
        if entry.counts_once and (entry.log == before.path or entry.log not in self.scanner.stamps):
            entry = entry._replace(log=file.info.log)
        self.registry.put(entry._replace(fingerprint=max(entry.fingerprint, file.fingerprint, key=len)))
        # This finds the end of compressed text that has nothing new.
        file.text.reaches(shared.offset + 1)
        self._record(self._blank(file.info.path, before)._replace(entry=entry.id, length=file.length, shared=shared))

    def _predates_first_start(self, file: LogFile) -> bool:
        """A log that was empty at the first start may have been filled within the same tick of the clock."""
        written, since = file.stamp[2], self.registry.since
        return file.info.is_neighbour and (written <= since if file.info.is_learned else written < since)

    # Copies

    def _skip_verified(self, file: LogFile, before: FileState) -> None:
        """A growing file is verified in full once after a start and whenever it has doubled, so appends stay cheap."""
        (inode, size, _), path = file.stamp, file.info.path
        has_grown = inode and inode == before.stamp[0] and before.stamp[1] < size < 2 * self._verified.get(path, 0)
        if before.shared.offset > _SMALL_BYTES and file.text.is_plain and (has_grown or file.stamp == before.stamp):
            file.text.trust(before.shared)
        else:
            self._verified[path] = size

    def _match(self, file: LogFile, before: FileState) -> tuple[Entry, int] | None:
        """The entry that the file holds, and the offset up to which it does."""
        last, matches = self.registry.entry_of(before), []
        if last and (shared := self._shared(file, last, before)) is not None:
            if file.counts_once or shared > _SMALL_BYTES:
                return last, shared
            # So short a start may be one that other entries have too.
            matches.append((last, shared))
        for entry in itertools.islice(self.registry.alike(file.fingerprint), _MOST_CANDIDATES):
            is_candidate = entry != last and self._may_be_copy(file, entry)
            if is_candidate and (shared := self._shared(file, entry, before)) is not None:
                matches.append((entry, shared))
        # The longest agreement wins, and then a file that reaches the offset over one that stops short of it.
        return max(matches, key=lambda match: (match[1], match[1] == match[0].offset), default=None)

    def _may_be_copy(self, file: LogFile, entry: Entry) -> bool:
        """A few equal lines prove nothing, unless the file's name or the original's going points to a copy."""
        if min(len(file.fingerprint), len(entry.fingerprint)) >= FINGERPRINT_LINES * HASH_DIGITS:
            return True
        if file.fingerprint == entry.fingerprint and file.first_records >= _FEWEST_OF_A_COPY:
            return True
        has_just_gone = entry.gone_since is None and not self.registry.holders(entry)
        return (has_just_gone and file.length >= entry.offset) or are_related(file.info.log, entry.log)

    def _shared(self, file: LogFile, entry: Entry, before: FileState) -> int | None:
        """The offset up to which the file holds the entry, or None if it holds something else."""
        if not (file.fingerprint.startswith(entry.fingerprint) or entry.fingerprint.startswith(file.fingerprint)):
            return None
        text = file.text
        if file.is_parquet:
            return entry.offset if entry.checksum in (None, text.checksum(file.stamp[1])) else None
        if text.has(entry.position):
            return entry.offset
        return None if text.reaches(entry.offset) else self._shared_by_prefix(file, entry, before)

    def _shared_by_prefix(self, file: LogFile, entry: Entry, before: FileState) -> int | None:
        """A file that stops short of the offset may be an earlier copy, or one that is still being made."""
        text, is_same = file.text, before.entry == entry.id
        has_lagged = is_same and file.stamp[1] >= before.stamp[1]
        if not file.info.is_rotation and not has_lagged and (is_same or file.info.log == entry.log):
            # The log itself has been cut short.
            return None
        passed = [offset for offset in MILESTONES[: len(entry.milestones)] if offset <= file.length]
        if _agreed_milestones(text, entry) < len(passed):
            return None
        end, known = text.end_of_records(), before.shared if has_lagged else Position()
        if not text.has(known):
            return None
        if end > known.offset and (checksum := self._checksum_in_holder(entry, end, file)) is not None:
            return end if checksum == text.checksum(end) else None
        # With nothing to compare the rest with, only its history or its name can speak for it.
        return known.offset if known.offset or are_related(file.info.log, entry.log) else None

    def _checksum_in_holder(self, entry: Entry, offset: int, file: LogFile) -> int | None:
        """From another file that still has all that was read of the entry."""
        for state in self.registry.holders(entry):
            if state.path != file.info.path and state.length >= entry.offset and state.path in self.scanner.stamps:
                with suppress(*FAILURES):
                    text = self.open(self.scanner.files[state.path], self.scanner.stamps[state.path]).text
                    checksum = text.checksum(offset)
                    if text.has(entry.position):
                        return checksum
        return None

    def _continues(self, file: LogFile, before: FileState) -> bool:
        """Whether it has only grown, although it may turn out to have another entry than it seemed to."""
        entry = self.registry.entry_of(before)
        if entry is None or file.counts_once or entry.fingerprint[:HASH_DIGITS] != file.fingerprint[:HASH_DIGITS]:
            return False
        return file.stamp[1] >= before.stamp[1] and file.text.has(before.shared)

    def _has_forked(self, file: LogFile, before: FileState) -> bool:
        """Whether it shared its entry with another file, and has gone on in its own way."""
        entry = self.registry.entry_of(before)
        was_shared = entry is not None and (entry.offset > 0 or len(self.registry.holders(entry)) > 1)
        return was_shared and self._continues(file, before)

    # Corrections

    def _has_grown_in_bucket(self, file: LogFile, entry: Entry, before: FileState) -> bool:
        """An object cannot be appended to, so a longer one has been written again."""
        if not file.info.bucket or file.is_parquet or entry.log != file.info.log or not entry.offset:
            return False
        return (before.entry, before.stamp[1]) != (entry.id, file.stamp[1]) and file.text.reaches(entry.offset + 1)

    def _corrected_entry(self, file: LogFile, replaced: FileState) -> Entry | None:
        """The entry that was counted at the file's path, if the file is another version of it."""
        if file.counts_once:
            return self.registry.latest(file.info.path)
        entry = self.registry.entry_of(replaced) or self.registry.latest(file.info.path)
        if entry is None or not entry.offset:
            return None
        others = (state.path for state in self.registry.holders(entry) if state.path != file.info.path)
        copies = [info for info in map(self.scanner.files.get, others) if info and not info.is_held]
        if any(info.is_rotation and not info.is_learned for info in copies):
            return None
        if self._starts_with_same_records(file, entry):
            return entry
        is_in_place = replaced.entry is not None and not copies and not file.info.is_rotation
        return entry if is_in_place and file.text.end() == replaced.length else None

    def _starts_with_same_records(self, file: LogFile, entry: Entry) -> bool:
        """Equal lines that are not records, such as the banner with which a program always starts, do not count."""
        hashes = [entry.fingerprint[at : at + HASH_DIGITS] for at in range(0, len(entry.fingerprint), HASH_DIGITS)]
        skipped = file.header_lines + bool(file.partitions)
        kept = [line for line in file.first_lines[file.header_lines :] if hashed(line) in hashes]
        if 2 * len(kept) <= min(file.first_records, len(hashes) - skipped):
            return False
        if agreed := _agreed_milestones(file.text, entry):
            kept.append(file.text.read(0, min(MILESTONES[agreed - 1], parsers.BATCH_BYTES)))
        return self._has_record(file, b"".join(kept))

    def _has_record(self, file: LogFile, text: bytes) -> bool:
        """Each line of a container's log has its own time, so it is no banner."""
        needs = self._config.needs
        return file.is_csv or STREAM in needs or any(mentions(text.lower(), need) for need in needs)

    def _settle(self, before: FileState, may_wait: bool) -> bool:
        """Judges a suspect, now that any rotation has been found. Returns whether it has not been truncated."""
        path = before.path
        file = self.open(self.scanner.files[path], self.scanner.stamps[path])
        if not file.fingerprint or self._match(file, self._blank(path)):
            self.identify(path)
            return False
        if not (counted := self._corrected_entry(file, before)):
            self._begin(file, before, 0)
            return False
        is_recent = abs(time.time() - file.stamp[2] / 1e9) < SETTLE_SECONDS
        if may_wait and is_recent and not file.text.reaches(counted.offset):
            self.registry.put_state(before._replace(is_doubtful=True))
            self.unsettled.add(path)
        else:
            self._pass_over_correction(file, before, counted)
        return True

    def _pass_over_correction(self, file: LogFile, before: FileState, counted: Entry) -> None:
        """If the old offset still falls on the same lines, what follows it is new."""
        message = f"{file.info.name} has changed since it was counted, and is not counted again"
        logger.warning("%s", message)
        self._on_fault("changed", message)
        is_in_step = not file.counts_once and file.text.quick_checksum(counted.offset) == counted.quick_checksum
        # The earlier version is replaced, which is no loss.
        self.registry.remove_state(file.info.path)
        self._begin(file, before, counted.offset if is_in_step else None)

    # Losses

    def _search_for_removed(self, new: list[str]) -> list[FileState]:
        """Looks for their rotations under names that are not followed. Returns those that needed looking for."""
        files = self.scanner.files
        rotated = {files[path].log for path in new if files[path].is_rotation and not files[path].is_held}
        removed, self._removed = self._removed, []
        blank = [state for state in removed if state.entry is None and state.live_as not in rotated]
        missed = [state for state in removed if any(self._losses(state, counts_held=False))]
        learned = [self._search_by_name(state) for state in blank if self._was_live(state)]
        for state in missed:
            self._search_by_checksum(state)
        if missed or any(learned):
            # A listing that was taken in the middle of a rotation may also have overlooked a file.
            self._refresh()
        return missed

    def _was_live(self, state: FileState) -> bool:
        """Whether it was a local log, and not a file that has simply been cleared away."""
        is_expected = state.path in self.scanner.files or state.live_as != state.path
        return state.live_as is not None and bool(state.stamp[0]) and is_expected

    def _losses(self, state: FileState, counts_held: bool) -> tuple[bool, bool]:
        """Whether a live log has left no copy, and whether lines that it was seen to have are gone unread."""
        entry = self.registry.entries.get(state.entry or 0)
        if entry is None:
            inode, size, _ = state.stamp
            is_unread_object = state.entry is None and not inode and size > 0
            return False, is_unread_object and not state.is_done and not state.is_refused
        files = self.scanner.files
        # Unless it has all that was read, it may only have started like this entry, and its copy may have another.
        entries = [entry] if state.shared.offset >= entry.offset else self.registry.alike(entry.fingerprint)
        holders = [each for alike in entries for each in self.registry.holders(alike) if each.path in files]
        longest = max((each.length for each in holders if counts_held or not files[each.path].is_held), default=-1)
        is_truncated = self._was_live(state) and not entry.counts_once and longest < entry.offset <= state.length
        return is_truncated, state.length > max(entry.offset, entry.rejected_end, longest)

    def _report_loss(self, state: FileState) -> None:
        is_truncated, is_lost = self._losses(state, counts_held=True)
        name = self.scanner.shown(state.live_as or state.path)
        message = f"{name} was removed or cut short before it was read to its end, so its last lines are lost"
        if is_truncated:
            logger.warning(
                "%s was truncated or replaced, and no copy of it was found, so any lines not yet read are lost and "
                "what it now holds counts as new; if it was moved to another folder, give that folder as a log too",
                name,
            )
        elif is_lost:
            logger.warning("%s", message)
        if is_lost:
            self._on_fault("lost", message)

    def _search_by_checksum(self, state: FileState) -> None:
        """Learns the form of each name under which the file's entry is found."""
        entry = self.registry.entry_of(state)
        if entry is None or entry.counts_once:
            return
        log = state.live_as or entry.log
        for info, stamp in self.scanner.nearby(state.path, state.stamp[0], log):
            with suppress(*FAILURES):
                other = self.open(info, stamp)
                if not other.fingerprint or self._shared(other, entry, state) != entry.offset:
                    continue
                # Another replica's log may start with the same banner.
                is_kin = stamp[0] == state.stamp[0] or os.path.basename(info.path).startswith(os.path.basename(log))
                seen = other.text.read(0, min(state.length, _SMALL_BYTES))
                if is_kin or state.length > _SMALL_BYTES or self._has_record(other, seen):
                    # A link that now leads elsewhere has left its old target under the old name.
                    is_link_target = info.path == state.path != log
                    self.scanner.learn(log if is_link_target or not state.live_as else state.path, info.path)

    def _search_by_name(self, state: FileState) -> bool:
        """A log that was empty has no fingerprint. Returns whether a rotation of it was found."""
        inode, _, written = state.stamp
        home, name = os.path.split(state.path)
        inode_now, size_now, _ = self.scanner.stamps.get(state.path, (0, 0, 0))
        was_rotated = inode_now != inode or not size_now
        has_learned = False
        for info, stamp in self.scanner.nearby(state.path, inode, state.path):
            folder, other = os.path.split(info.path)
            is_renamed = stamp[0] == inode and other.startswith(name)
            if stamp[2] < written or not (is_renamed or name in originals(other, doubtful=True)):
                continue
            if folder != home:
                # A folder with a log of the same name is another replica's.
                is_rotation = not os.path.exists(os.path.join(folder, name))
            else:
                is_rotation = was_rotated or uncompressed(other) != other or other == name
                if not is_rotation:
                    logger.warning("%s is not read; if it is a rotation of %s, give both with a glob", info.name, name)
            if is_rotation:
                self.scanner.learn((info.path == state.path and state.live_as) or state.path, info.path)
                has_learned = True
        return has_learned


def advanced(entry: Entry, text: LogText, offset: int) -> Entry:
    """The entry when it has been read up to `offset`."""
    passed = [text.checksum(each) or 0 for each in MILESTONES[len(entry.milestones) :] if each <= offset]
    _, quick_checksum, checksum = text.position(offset)
    milestones = (*entry.milestones, *passed)
    return entry._replace(offset=offset, quick_checksum=quick_checksum, checksum=checksum, milestones=milestones)


def _agreed_milestones(text: LogText, entry: Entry) -> int:
    agreements = (text.checksum(offset) == known for offset, known in zip(MILESTONES, entry.milestones, strict=False))
    return sum(itertools.takewhile(bool, agreements))
