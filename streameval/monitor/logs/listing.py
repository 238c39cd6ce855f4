"""Which files a log has at present, on disk and in buckets."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from streameval.monitor.database import Database
from streameval.monitor.logs import MissingLogError
from streameval.monitor.logs.folders import FolderSurvey
from streameval.monitor.logs.found import Found, Stamp, stamp_of
from streameval.monitor.logs.objects import Objects
from streameval.monitor.logs.rotations import NamingScheme
from streameval.monitor.logs.text import ChangedError
from streameval.sources.files.paths import WILDCARD, fixed_part, is_remote, without_file_scheme, without_secrets

_MOST_HELD = 64
# How long a log that was deleted or moved out of sight is watched for a late writer.
_HOLD_NANOSECONDS = 60 * 10**9


class _Held(NamedTuple):
    raw: pa.NativeFile
    # Of the same file. Before version 25, pyarrow cannot give the descriptor of a file that it opened.
    descriptor: int
    found: Found


class Listing:
    def __init__(self, sources: Sequence[str], database: Database, warn: Callable[[str], None]) -> None:
        self.name = ", ".join(map(without_secrets, sources[:3]))
        self.found: dict[str, Found] = {}
        self.stamps: dict[str, Stamp] = {}
        # When the stamps were taken, in nanoseconds.
        self.time = 0
        self.forms: list[NamingScheme] = []
        sources = list(map(without_file_scheme, sources))
        self._given = [os.path.expanduser(source) for source in sources if not is_remote(source)]
        self._paths = list(map(os.path.abspath, self._given))
        self._unshown = "" if any(map(os.path.isabs, self._given)) else os.path.join(os.getcwd(), "")
        self._objects = Objects(list(filter(is_remote, sources)), warn)
        self._database = database
        self._warn = warn
        self._survey = FolderSurvey((), (), warn)
        self._local: dict[str, Found] = {}
        self._named: list[Found] = []
        self._trusts_survey = False
        # By inode, open files that are or lately were a named log.
        self._held: dict[int, _Held] = {}

    def require_sources(self) -> None:
        """A glob may match nothing yet, but its folder must be there."""
        for given in self._given:
            if not os.path.exists(given) and not (WILDCARD.search(given) and os.path.isdir(fixed_part(given) or ".")):
                raise MissingLogError(f"{given}: there is no such file; create it empty if nothing has been logged yet")
        for found in self._named:
            with suppress(FileNotFoundError):
                os.close(os.open(found.path, os.O_RDONLY))
        self._objects.require_named()

    def start_afresh(self) -> None:
        """Nothing that is remembered of the folders is trusted. Raises InputError if a bucket cannot be listed."""
        self.distrust_folders()
        self._objects.list_now()

    def distrust_folders(self) -> None:
        self._trusts_survey = False

    def learn(self, log: str, rotated: str) -> None:
        """From now on, names of the form of `rotated` are rotations. Forms that no file has any more are dropped."""
        learned = [found for found in self._local.values() if found.is_learned]
        names = {os.path.basename(found.path) for found in learned}
        kept = [form for form in self.forms if form.pattern.count("(.+)") or any(map(form.original, names))]
        self.forms = list(dict.fromkeys([*kept, NamingScheme.of(log, rotated)]))
        self.distrust_folders()

    def scan(self, is_read: Callable[[str], bool]) -> None:
        """`is_read` tells whether the file at a path has been read to its end."""
        self._objects.refresh()
        if not self._trusts_survey or self._survey.is_outdated():
            self._take_survey()
        self.time = time.time_ns()
        self.found = self._local | self._objects.found
        self.stamps = stamps = dict(self._objects.stamps)
        for path in self._local:
            # A context manager here would add a third to an idle poll.
            try:
                status = os.stat(path)
            except OSError:
                continue
            stamps[path] = status.st_ino, status.st_size, status.st_mtime_ns
        self._hold_named()
        self._list_held(is_read)

    def unfollowed_near(self, path: str) -> Iterator[tuple[Found, Stamp]]:
        """The other files in the folder of `path` and in the folders directly below that."""
        survey, home = FolderSurvey((), (), lambda _: None), os.path.dirname(path)
        for folder in (home, *survey.subfolders(home)):
            for other in map(partial(os.path.join, folder), survey.entries(folder).files):
                if other not in self.found:
                    with suppress(OSError):
                        yield Found(other, self.shown(other), path, is_rotation=True), stamp_of(os.stat(other))

    def open(self, found: Found, stamp: Stamp) -> pa.NativeFile:
        """The file stays open while anything refers to it."""
        if found.is_held:
            return self._held[stamp[0]].raw
        try:
            raw = found.file(stamp[1]).open()
            is_replaced = not found.bucket and os.stat(found.path).st_ino != stamp[0]
        except FileNotFoundError:
            if found.bucket:
                raise
            raise ChangedError from None
        if is_replaced:
            raise ChangedError
        return raw

    def shown(self, path: str) -> str:
        return path.removeprefix(self._unshown)

    def close(self) -> None:
        for held in self._held.values():
            held.raw.close()
            os.close(held.descriptor)
        self._held.clear()

    def _take_survey(self) -> None:
        self._survey = FolderSurvey(self._paths, self.forms, self._warn)
        self._trusts_survey = True
        own = self._rejects_files()
        self._local = {
            path: found._replace(name=self.shown(found.name))
            for path, found in self._survey.found.items()
            if found.is_named or not path.startswith(own)
        }
        self._named = [found for found in self._local.values() if found.is_named]

    def _rejects_files(self) -> tuple[str, ...]:
        """The monitor's file of rejected lines, if it is among those found. Its rotations start with its path."""
        journal = self._database.get("rejects")
        paths = []
        for path in self._survey.found if journal else ():
            if path.endswith(journal["name"]):
                with suppress(OSError):
                    paths += [path] if os.stat(path).st_ino == journal["inode"] else []
        return tuple(paths)

    def _hold_named(self) -> None:
        """An open file can be read to its end wherever it is moved, and after it is deleted."""
        for found in self._named[:_MOST_HELD]:
            if (stamp := self.stamps.get(found.path)) and stamp[0] not in self._held:
                with suppress(OSError, ChangedError):
                    self._hold(found, stamp)

    def _hold(self, found: Found, stamp: Stamp) -> None:
        raw = self.open(found, stamp)
        descriptor = os.open(found.path, os.O_RDONLY)
        if os.fstat(descriptor).st_ino == stamp[0]:
            self._held[stamp[0]] = _Held(raw, descriptor, found)
        else:
            os.close(descriptor)

    def _list_held(self, is_read: Callable[[str], bool]) -> None:
        moved = [inode for inode, held in self._held.items() if self.stamps.get(held.found.path, (0,))[0] != inode]
        listed = {stamp[0] for stamp in self.stamps.values()} if moved else set()
        for inode in moved:
            _, descriptor, was = self._held[inode]
            status, path = os.fstat(descriptor), f"{was.path}#{inode}"
            if self.time - status.st_ctime_ns > _HOLD_NANOSECONDS and (inode in listed or is_read(path)):
                del self._held[inode]
                os.close(descriptor)
            elif inode not in listed:
                self.found[path] = Found(path, was.name, was.log, is_rotation=True, is_held=True)
                self.stamps[path] = stamp_of(status)
