"""Lists the files that some paths, globs, folders and buckets name, with their rotations."""

import fnmatch
import itertools
import os
import re
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.inputs.files import real_path
from streameval.monitor.database import OWN_FILE, Database
from streameval.monitor.logs.rotations import NamingScheme, generation, originals, stem_of
from streameval.sources.files import paths
from streameval.sources.files.buckets import Bucket
from streameval.sources.files.commit_logs import DELTA_LOG, refuse_table_log
from streameval.sources.files.file import File
from streameval.sources.files.paths import SIDE_FILES, WILDCARD, fixed_part, is_hidden, is_marker, is_remote
from streameval.sources.options import Format, ReadOptions, format_of
from streameval.storage.checkpoint import DATABASE

# The inode, the size and the time of the last write in nanoseconds. An object has the inode 0.
Stamp: TypeAlias = tuple[int, int, int]

# A file system's clock moves in ticks, so a time this recent may stay the same through another write.
TICK_NANOSECONDS = 20_000_000
RELIST_SECONDS = 10.0
BUCKET_SECONDS = 10.0
_NAMES_A_TURN = 1000
_MOST_HELD = 64
# How long a log that was deleted or moved out of sight is watched for a late writer.
_HOLD_NANOSECONDS = 60 * 10**9

# A Parquet file under a temporary name may be about to replace one that has been counted.
_UNFINISHED_PARQUET = re.compile(r".*\.parquet[._~-][^.]*")


class MissingLogError(InputError):
    pass


class StaleError(Exception):
    """The file is no longer the one that was listed."""


class FileInfo(NamedTuple):
    """A file that is followed."""

    # Absolute and with its last link resolved, or a URI without credentials.
    path: str
    # For messages.
    name: str
    # The path of the log that it is, or of which it is a rotation.
    log: str
    is_rotation: bool = False
    # Given by its own name, and not by a folder or glob.
    is_named: bool = False
    # Followed only because it is a rotation of a file that was asked for; and only by a form that was learned.
    is_neighbour: bool = False
    is_learned: bool = False
    # It has left every followed name, and is read through a descriptor that was kept open.
    is_held: bool = False
    bucket: Bucket | None = None

    def file(self, size: int) -> File:
        path = self.path.removeprefix(self.bucket.scheme) if self.bucket else self.path
        return File(self.name, path, size, self.bucket)

    def format(self, options: ReadOptions) -> Format:
        """The last known extension counts, wherever a rotation or a backup has left it."""
        name = os.path.basename(self.name)
        given, named = format_of(options.format or ""), format_of(name)
        words = re.findall(r"\.([A-Za-z]+)(?![A-Za-z])", f"{os.path.basename(self.log)} {name}")
        inner = next((kind for word in reversed(words) if (kind := format_of(word).name) in ("csv", "jsonl")), None)
        has_extension = "." in name
        kind = given.name or (has_extension and named.name) or inner or "jsonl"
        return Format(kind, given.compression or (named.compression if has_extension else None))


class Scanner:
    def __init__(
        self, sources: Sequence[str], forms: list[NamingScheme], database: Database, warn: Callable[[str], None]
    ) -> None:
        """`forms` are the unusual names of rotations that have been learned. `learn` changes that list."""
        self.name = ", ".join(map(paths.without_secrets, sources[:3]))
        # By path. A log that is given by name is among the files even while it is absent, but then has no stamp.
        self.files: dict[str, FileInfo] = {}
        self.stamps: dict[str, Stamp] = {}
        # When the stamps were taken, in nanoseconds.
        self.time = 0
        # In seconds. The stamps cover all that had been written by then.
        self.complete_until = 0.0
        self._forms = forms
        sources = list(map(paths.without_file_scheme, sources))
        self._given = [os.path.expanduser(source) for source in sources if not is_remote(source)]
        self._absolute = list(map(os.path.abspath, self._given))
        self._unshown = "" if any(map(os.path.isabs, self._given)) else os.path.join(os.getcwd(), "")
        self._uris = list(filter(is_remote, sources))
        self._buckets: dict[str, Bucket] = {}
        self._objects: dict[str, FileInfo] = {}
        self._object_stamps: dict[str, Stamp] = {}
        self._objects_listed = self._objects_due = 0.0
        self._database = database
        self._warn = warn
        self._folders: FolderScan | None = None
        self._local: dict[str, FileInfo] = {}
        self._named: list[FileInfo] = []
        # By inode, open files that are or lately were a named log.
        self._held: dict[int, tuple[pa.NativeFile, FileInfo]] = {}

    def require_sources(self) -> None:
        """A glob may match nothing yet, but its folder must be there."""
        for given in self._given:
            if not os.path.exists(given) and not (WILDCARD.search(given) and os.path.isdir(fixed_part(given) or ".")):
                raise MissingLogError(f"{given}: there is no such file; create it empty if nothing has been logged yet")
        for info in self._named:
            with suppress(FileNotFoundError):
                os.close(os.open(info.path, os.O_RDONLY))
        for uri in self._uris:
            # A store has no empty folders, so only a final slash or a wildcard says that objects are yet to come.
            name = paths.without_secrets(uri)
            if not name.endswith("/") and not WILDCARD.search(name) and not paths.remote_files(uri, self._buckets):
                raise MissingLogError(f"{name}: there is no such object; end it with / if it is a folder yet to fill")

    def start_afresh(self) -> None:
        """Raises InputError if a bucket cannot be listed."""
        self.forget_folders()
        self._list_objects()

    def forget_folders(self) -> None:
        self._folders = None

    def learn(self, log: str, rotated: str) -> None:
        """From now on, names of the form of `rotated` are rotations. Forms that no file has any more are dropped."""
        names = {os.path.basename(info.path) for info in self._local.values() if info.is_learned}
        kept = [form for form in self._forms if form.pattern.count("(.+)") or any(map(form.original, names))]
        self._forms[:] = list(dict.fromkeys([*kept, NamingScheme.of(log, rotated)]))
        self.forget_folders()

    def scan(self, is_read: Callable[[str], bool]) -> None:
        """`is_read` tells whether the file at a path has been read to its end."""
        began = time.time()
        if self._uris and time.monotonic() >= self._objects_due:
            try:
                self._list_objects()
            except InputError as error:
                self._warn(f"{error}; the listing will be tried again")
        if self._folders is None or self._folders.is_outdated():
            self._list_folders()
        self.time = time.time_ns()
        self.complete_until = min(began, self._objects_listed) if self._uris else began
        self.files = self._local | self._objects
        self.stamps = stamps = dict(self._object_stamps)
        for path in self._local:
            # A context manager here would add a third to an idle poll.
            try:
                status = os.stat(path)
            except OSError:
                continue
            stamps[path] = status.st_ino, status.st_size, status.st_mtime_ns
        self._hold_named()
        self._list_held(is_read)

    def age(self, path: str) -> tuple[int, tuple[bool, tuple[int, ...]], str]:
        """Sorts oldest first, also within one tick of the clock."""
        return self.stamps[path][2], self.generation(path), path

    def generation(self, path: str) -> tuple[bool, tuple[int, ...]]:
        """Sorts the files of one log oldest first, by their names."""
        info = self.files[path]
        if not info.is_rotation:
            return True, ()
        return False, generation(os.path.basename(path), os.path.basename(info.log))

    def nearby(self, path: str, inode: int, log: str) -> list[tuple[FileInfo, Stamp]]:
        """The files that are not followed, but could be the one that was at `path`: in its folder or one below."""
        scan, (home, name) = FolderScan((), (), lambda _: None), os.path.split(path)
        nearby = []
        for folder in (home, *scan.subfolders(home)):
            for other in map(partial(os.path.join, folder), scan.entries(folder).files):
                if other in self.files:
                    continue
                with suppress(OSError):
                    stamp = _stamp_of(os.stat(other))
                    if stamp[1] and (stamp[0] == inode or stem_of(name) in os.path.basename(other)):
                        nearby.append((FileInfo(other, self.shown(other), log, is_rotation=True), stamp))
        return nearby

    def open(self, info: FileInfo, stamp: Stamp) -> pa.NativeFile:
        """The file stays open while anything refers to it."""
        if info.is_held:
            return self._held[stamp[0]][0]
        if info.bucket:
            return info.file(stamp[1]).open()
        with suppress(FileNotFoundError):
            raw = info.file(stamp[1]).open()
            if os.fstat(raw.fileno()).st_ino == stamp[0]:
                return raw
        raise StaleError

    def shown(self, path: str) -> str:
        return path.removeprefix(self._unshown)

    def close(self) -> None:
        for raw, _ in self._held.values():
            raw.close()
        self._held.clear()

    def _list_objects(self) -> None:
        """While the store is out of reach, the last listing stands."""
        began, objects, stamps = time.time(), {}, {}
        for bucket in self._buckets.values():
            bucket.forget()
        try:
            for file in (file for uri in self._uris for file in paths.remote_files(uri, self._buckets)):
                assert file.filesystem is not None
                if file.members:
                    refuse_table_log(file.name, [DELTA_LOG])
                objects[file.name] = FileInfo(file.name, file.name, file.name, bucket=file.filesystem)
                stamps[file.name] = 0, file.size or 0, file.filesystem.times[file.path]
        finally:
            self._objects_due = time.monotonic() + BUCKET_SECONDS
        self._objects, self._object_stamps, self._objects_listed = objects, stamps, began

    def _list_folders(self) -> None:
        self._folders = FolderScan(self._absolute, self._forms, self._warn)
        files, journal = self._folders.files, self._database.get("rejects")
        # The monitor's own file of rejected lines. Its rotations start with its path.
        own: tuple[str, ...] = ()
        for path in (path for path in files if journal and path.endswith(journal["name"])):
            with suppress(OSError):
                own += (path,) if os.stat(path).st_ino == journal["inode"] else ()
        self._local = {
            path: info._replace(name=self.shown(info.name))
            for path, info in files.items()
            if info.is_named or not path.startswith(own)
        }
        self._named = [info for info in self._local.values() if info.is_named]

    def _hold_named(self) -> None:
        """An open file can be read to its end wherever it is moved, and after it is deleted."""
        for info in self._named[:_MOST_HELD]:
            if (stamp := self.stamps.get(info.path)) and stamp[0] not in self._held:
                with suppress(OSError, StaleError):
                    self._held[stamp[0]] = self.open(info, stamp), info

    def _list_held(self, is_read: Callable[[str], bool]) -> None:
        moved = [inode for inode, (_, was) in self._held.items() if self.stamps.get(was.path, (0,))[0] != inode]
        listed = {stamp[0] for stamp in self.stamps.values()} if moved else set()
        for inode in moved:
            raw, was = self._held[inode]
            status, path = os.fstat(raw.fileno()), f"{was.path}#{inode}"
            if self.time - status.st_ctime_ns > _HOLD_NANOSECONDS and (inode in listed or is_read(path)):
                del self._held[inode]
            elif inode not in listed:
                self.files[path] = FileInfo(path, was.name, was.log, is_rotation=True, is_held=True)
                self.stamps[path] = _stamp_of(status)


class FolderEntries(NamedTuple):
    files: list[str]
    folders: list[str]
    links: set[str]


class FolderScan:
    """One look at the folders. It stays good until one of them changes."""

    def __init__(self, sources: Sequence[str], forms: Sequence[NamingScheme], warn: Callable[[str], None]) -> None:
        """The sources are absolute. So are the names of the files."""
        self.files: dict[str, FileInfo] = {}
        self._warn = warn
        self._entries: dict[str, FolderEntries] = {}
        self._times: dict[str, int | None] = {}
        # When each folder is next to be listed, soonest first.
        self._turns: deque[tuple[float, str]] = deque()
        self._visited: set[tuple[int, int, tuple[str, ...]]] = set()
        # The logs in each folder, by name; and the patterns that a log which is absent for a moment would match.
        self._logs: dict[str, dict[str, str]] = defaultdict(dict)
        self._patterns: dict[str, set[str]] = defaultdict(set)
        for source in sources:
            if len(sources) == 1 or not is_marker(os.path.basename(source)):
                self._add_source(source)
        for home in {*self._logs, *self._patterns}:
            self._add_rotations(home, forms)

    def is_outdated(self) -> bool:
        return any(_time_of(folder) != seen for folder, seen in self._times.items()) or self._has_changed_quietly()

    def entries(self, folder: str) -> FolderEntries:
        """Without a monitor's own files."""
        if folder not in self._entries:
            written = _time_of(folder)
            is_recent = written is not None and abs(time.time_ns() - written) < TICK_NANOSECONDS
            self._times[folder] = -1 if is_recent else written
            self._entries[folder] = self._scan(folder)
            self._turns.append((time.monotonic() + RELIST_SECONDS, folder))
        return self._entries[folder]

    def subfolders(self, folder: str) -> Iterator[str]:
        """Without the folders of monitors."""
        below = (os.path.join(folder, name) for name in self.entries(folder).folders)
        return (path for path in below if not os.path.exists(os.path.join(path, DATABASE)))

    def _has_changed_quietly(self) -> bool:
        """Some file systems, such as mounted buckets, do not change a folder's time when it gains a file.

        So the folders are also listed again in turn, a few at each call.
        """
        names = 0
        while self._turns and self._turns[0][0] <= time.monotonic() and names < _NAMES_A_TURN:
            _, folder = self._turns.popleft()
            self._turns.append((time.monotonic() + RELIST_SECONDS, folder))
            if self._scan(folder) != self._entries[folder]:
                return True
            names += 1 + len(self._entries[folder].files)
        return False

    def _scan(self, folder: str) -> FolderEntries:
        try:
            with os.scandir(folder) as scan:
                entries = list(scan)
        except (FileNotFoundError, NotADirectoryError):
            entries = []
        except OSError as error:
            self._warn(f"{folder} cannot be listed: {error.strerror}")
            entries = []
        links = {entry.name for entry in entries if entry.is_symlink()}
        # For a link that leads in a circle, an entry's own test raises an error.
        files = [entry.name for entry in entries if (os.path.isfile(entry) if entry.name in links else entry.is_file())]
        folders = [entry.name for entry in entries if (os.path.isdir(entry) if entry.name in links else entry.is_dir())]
        if DATABASE in files:
            files = [name for name in files if not OWN_FILE.fullmatch(name)]
        return FolderEntries(sorted(files), sorted(folders), links)

    def _add_source(self, source: str) -> None:
        if os.path.isdir(source):
            self._descend(source, ())
        elif WILDCARD.search(source) and not os.path.lexists(source):
            root = fixed_part(source)
            self._descend(root, tuple(filter(None, source[len(root) :].split(os.sep))))
        else:
            self._add_log(*os.path.split(source), is_named=True)

    def _descend(self, folder: str, pattern: tuple[str, ...]) -> None:
        """`pattern` is what remains of a glob. A folder that it has matched gives all that is below it."""
        files, folders, _ = self.entries(folder)
        if not self._is_first_visit(folder, pattern):
            return
        for name in folders:
            refuse_table_log(folder, [name])
        if os.path.basename(folder) == "metadata":
            for name in files:
                refuse_table_log(os.path.dirname(folder), ["metadata", name])
        part, rest = (pattern[0], pattern[1:]) if pattern else ("*", ())
        if part == "**":
            self._descend(folder, rest)
            part, rest = "*", pattern

        def is_wanted(name: str) -> bool:
            is_shown = part.startswith((".", "_")) or not is_hidden(name)
            return is_shown and (part == "*" or fnmatch.fnmatchcase(name, part))

        for path in self.subfolders(folder):
            if is_wanted(os.path.basename(path)):
                self._descend(path, rest)
        if not rest:
            if part != "*":
                self._patterns[folder].add(part)
            for name in filter(is_wanted, files):
                if not name.endswith(SIDE_FILES) and not _UNFINISHED_PARQUET.fullmatch(name):
                    self._add_log(folder, name, is_named=False)

    def _is_first_visit(self, folder: str, pattern: tuple[str, ...]) -> bool:
        """Links may lead in a circle."""
        try:
            status = os.stat(folder)
        except OSError:
            return False
        visit = status.st_dev, status.st_ino, pattern
        is_first = visit not in self._visited
        self._visited.add(visit)
        return is_first

    def _add_log(self, folder: str, name: str, is_named: bool) -> None:
        given = os.path.join(folder, name)
        path = self._resolved(folder, name)
        log = given if is_named else path
        if is_named or path not in self.files:
            self.files[path] = FileInfo(path, given, log, is_named=is_named)
        self._logs[folder][name] = log
        if path != given:
            home, target = os.path.split(path)
            self._logs[home].setdefault(target, log)

    def _resolved(self, folder: str, name: str) -> str:
        path = os.path.join(folder, name)
        return os.path.realpath(path) if name in self.entries(folder).links else path

    def _add_rotations(self, home: str, forms: Sequence[NamingScheme]) -> None:
        for name in self.entries(home).files:
            for original in originals(name):
                self._add_rotation(home, original, home, name, is_learned=False)
        for form in forms:
            folder = os.path.normpath(os.path.join(home, form.folder))
            for name in self.entries(folder).files:
                if (learned := form.original(name)) is not None:
                    self._add_rotation(home, learned, folder, name, is_learned=True)

    def _add_rotation(self, home: str, original: str, folder: str, name: str, is_learned: bool) -> None:
        """If `original` is a log in `home`."""
        log = self._logs[home].get(original)
        if log is None and any(fnmatch.fnmatchcase(original, pattern) for pattern in self._patterns[home]):
            log = None if is_hidden(original) else os.path.join(home, original)
        if log is None or format_of(original).name == "parquet":
            return
        path = self._resolved(folder, name)
        if path not in self.files:
            given = os.path.join(folder, name)
            self.files[path] = FileInfo(path, given, log, is_rotation=True, is_neighbour=True, is_learned=is_learned)
        elif self.files[path].log == path != log and original in self._logs[home]:
            self.files[path] = self.files[path]._replace(log=log, is_rotation=True)


def _time_of(folder: str) -> int | None:
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return None


def _stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns


def refuse_overlap(predictions: Sequence[str], labels: Sequence[str]) -> None:
    """Where the labels lie among the predictions, each line would be read as both."""
    for one, other in itertools.product(map(_absolute, predictions), map(_absolute, labels)):
        if _takes_in(one, other) or _takes_in(other, one):
            raise InputError(
                f"the predictions, {one}, and the labels, {other}, share files; "
                "keep them in separate folders, or name each with a glob that leaves out the other"
            )


def _absolute(source: str) -> str:
    if is_remote(source):
        return paths.without_secrets(source)
    return str(real_path(os.path.expanduser(paths.without_file_scheme(source))))


def _takes_in(pattern: str, other: str) -> bool:
    parts = PurePath(other).parts
    below = parts[len(PurePath(fixed_part(pattern)).parts) :]
    return paths.is_under(list(parts), list(PurePath(pattern).parts)) and not any(map(is_hidden, below))
