"""Finds the local files that some paths, globs and folders name, with their rotations."""

import fnmatch
import os
import re
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from streameval.monitor.logs.found import Found
from streameval.monitor.logs.rotations import NamingScheme, originals
from streameval.sources.files.commit_logs import refuse_table_log
from streameval.sources.files.paths import SIDE_FILES, WILDCARD, fixed_part, is_hidden, is_marker
from streameval.sources.options import format_of
from streameval.storage.checkpoint import DATABASE

# A file system's clock moves in ticks, so a time this recent may stay the same through another write.
TICK_NANOSECONDS = 20_000_000
RELIST_SECONDS = 10.0
_NAMES_A_TURN = 1000

_MONITORS_OWN = re.compile(rf"lock|({re.escape(DATABASE)}|alerts\.jsonl|rejects\.jsonl).*")
# A Parquet file under a temporary name may be about to replace one that has been counted.
_UNFINISHED_PARQUET = re.compile(r".*\.parquet[._~-][^.]*")


class FolderEntries(NamedTuple):
    files: list[str]
    folders: list[str]
    links: set[str]


class FolderSurvey:
    """One look at the folders. It stays good until one of them changes."""

    def __init__(self, sources: Sequence[str], forms: Sequence[NamingScheme], warn: Callable[[str], None]) -> None:
        """The sources are absolute. Each `Found` has an absolute name too."""
        self.found: dict[str, Found] = {}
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
        paths = (os.path.join(folder, name) for name in self.entries(folder).folders)
        return (path for path in paths if not os.path.exists(os.path.join(path, DATABASE)))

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
            files = [name for name in files if not _MONITORS_OWN.fullmatch(name)]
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
        if is_named or path not in self.found:
            self.found[path] = Found(path, given, log, is_named=is_named)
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
        if path not in self.found:
            given = os.path.join(folder, name)
            self.found[path] = Found(path, given, log, is_rotation=True, is_neighbour=True, is_learned=is_learned)
        elif self.found[path].log == path != log:
            self.found[path] = self.found[path]._replace(log=log, is_rotation=True)


def _time_of(folder: str) -> int | None:
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return None
