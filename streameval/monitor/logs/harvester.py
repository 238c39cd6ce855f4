"""Reads a set of files, each on from its own offset. None is finished because another is newer."""

import itertools
import math
import os
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from time import monotonic
from typing import Any, NamedTuple

from streameval.inputs.errors import InputError
from streameval.monitor.logs import parsers
from streameval.monitor.logs.containers import STREAM, Pieces, Unwrapper
from streameval.monitor.logs.events import Events, with_partitions
from streameval.monitor.logs.log_file import STILL_SECONDS
from streameval.monitor.logs.parsers import CsvParser, JsonParser, Parser, Paths, ReadConfig, whole_lines
from streameval.monitor.logs.registry import UNKNOWN_LENGTH, Entry
from streameval.monitor.logs.rotations import original_of
from streameval.monitor.logs.scanner import StaleError, Stamp
from streameval.monitor.logs.tracker import FAILURES, Tracker, advanced
from streameval.sources.chunks import Chunk, Need
from streameval.sources.scan import Scan

# A read goes on to further files until it has half a batch, but opens no more than this many that have rows.
_FILES_A_READ = 32
# However many files there are, looking at them takes at most this share of the time.
_POLL_SHARE = 0.2
_QUICK_POLL_SECONDS = 0.02
# While a backlog is read, the files are listed again after this long, to keep track of rotations.
_BACKLOG_POLL_SECONDS = 5.0
_RETRY_SECONDS = 10.0


class Step(NamedTuple):
    events: list[Events]
    # The bytes that it has read, or an equal amount of work.
    size: int


class Backlog(NamedTuple):
    """What was unread at one listing."""

    time: float
    # By entry, which outlasts a rename; and by path for a file whose entry is not certain yet.
    lengths: dict[str | int, int]


class Harvester:
    """Reads one file as far as it went when it was listed. Each step is in the registry before it is handed out."""

    def __init__(self, path: str, tracker: Tracker, config: ReadConfig, unwrapper: Unwrapper | None) -> None:
        self.file = tracker.identify(path)
        # The file ends in a line that has neither counted nor been rejected.
        self.has_half_line = False
        self._path = path
        self._scanner = tracker.scanner
        self._registry = tracker.registry
        self._config = config
        self._line_parser = unwrapper.parser if unwrapper else JsonParser
        self._optional: Collection[Need] = [*self.file.partitions, STREAM] if unwrapper else self.file.partitions

    def steps(self) -> Iterator[Step]:
        file = self.file
        if (entry := self._registry.entry_of(self._registry.states[self._path])) is None:
            head = file.text.head
            self.has_half_line = not file.is_parquet and bool(head[whole_lines(head) :].strip())
            return
        for events, size in self._parquet_steps(entry) if file.is_parquet else self._text_steps(entry):
            completed = (with_partitions(part, file.partitions) for part in events if len(part))
            yield Step(list(itertools.chain.from_iterable(completed)), size)

    def _update(self, entry: Entry, **changes: Any) -> Entry:
        """A poll between two steps may have changed other fields."""
        return self._registry.put(self._registry.entries[entry.id]._replace(**changes))

    def _parquet_steps(self, entry: Entry) -> Iterator[Step]:
        from streameval.sources.formats import parquet

        def chunks(paths: Paths) -> Iterator[Chunk]:
            return itertools.chain.from_iterable(parquet.pieces(Scan(file, [*paths], chunk_rows=parsers.BATCH_ROWS)))

        file, schema = self.file.info.file(self.file.stamp[1]), self.file.schema
        if entry.offset < self.file.length:
            for events, end in parsers.column_batches(file, schema, chunks, self._config, self._optional, entry.offset):
                self._update(entry, offset=end)
                yield Step(events, parsers.BATCH_BYTES)

    def _text_steps(self, entry: Entry) -> Iterator[Step]:
        text, registry = self.file.text, self._registry
        if not text.reaches(entry.offset + 1):
            return
        parser = self._parser(entry)
        if entry.offset < parser.start:
            entry = registry.put(advanced(entry, text, parser.start))
        while data := text.read(entry.offset, parsers.BATCH_BYTES):
            if text.quick_checksum(entry.offset) != entry.quick_checksum:
                raise StaleError
            batch = parser.cut(data, entry.is_skipping, self.file.is_finished)
            if not batch.size:
                self._leave_last_line(entry, parser, data)
                return
            entry = advanced(registry.entries[entry.id], text, entry.offset + batch.size)
            events = list(parser.events(batch.text))
            entry = registry.put(entry._replace(is_skipping=batch.is_skipping, layout=parser.layout()))
            registry.put_state(registry.states[self._path]._replace(shared=entry.position))
            yield Step(events, batch.size)

    def _parser(self, entry: Entry) -> Parser:
        file = self.file
        if not file.is_csv or self._line_parser is not JsonParser:
            return self._line_parser(file.info.name, self._config, self._optional)
        parser = CsvParser(file.info.name, self._config, self._optional)
        if entry.layout:
            parser.resume(entry.layout)
        else:
            head = file.text.read(0, parsers.BATCH_BYTES)
            whole = head if file.is_finished else head[: whole_lines(head)]
            parser.find_header(whole, lambda: self._earlier_layout(entry))
        return parser

    def _earlier_layout(self, entry: Entry) -> dict[str, Any] | None:
        earlier = [each for each in self._registry.entries.values() if each.log == entry.log and each.layout]
        return max(earlier, key=lambda each: each.id).layout if earlier else None

    def _leave_last_line(self, entry: Entry, parser: Parser, line: bytes) -> None:
        """The offset stays before it, so it still counts if a late writer completes it."""
        end = entry.offset + len(line)
        if end <= entry.rejected_end:
            return
        if not line.strip() or self.file.damage:
            self._update(entry, rejected_end=end)
        elif self._is_left_behind(entry) and not parser.is_record(line, is_finished=True):
            parser.reject("the line is cut off at the end of the file", line)
            self._update(entry, rejected_end=end)
        else:
            self.has_half_line = True

    def _is_left_behind(self, entry: Entry) -> bool:
        """Whether the writer has moved on from every file that holds the entry."""
        if any(state.live_as and state.path != self._path for state in self._registry.holders(entry)):
            return False
        info = self.file.info
        successor = self._scanner.stamps.get(info.log) if info.is_rotation else None
        return self.file.is_sealed or bool(successor and successor[1])


class FileInput:
    """Polls the files, and harvests those with something new, oldest first. `Feed` explains the members."""

    ended = False

    def __init__(self, tracker: Tracker, config: ReadConfig, unwrapper: Unwrapper | None) -> None:
        self.has_read = self.at_end = False
        self.read_until = -math.inf
        self._tracker = tracker
        self._scanner = tracker.scanner
        self._registry = tracker.registry
        self._config = config
        self._unwrapper = unwrapper
        # The paths to read. If there are steps, they are what remains of the first.
        self._queue: deque[str] = deque()
        self._steps: Iterator[Step] | None = None
        # Files that are left alone until a time, unless their stamp changes.
        self._resting: dict[str, tuple[Stamp, float]] = {}
        self._backlog = Backlog(-math.inf, {})
        self._once = False
        self._is_stale = True
        self._next_poll = 0.0

    def stop_at_present_end(self, stop: bool) -> None:
        self._once = stop
        self._is_stale = True
        self._resting.clear()
        if stop:
            self._scanner.start_afresh()
            self._poll()
            if not self._scanner.stamps:
                self._config.warn_once(f"{self._scanner.name}: there is no file to read")

    def read(self) -> Iterator[Events]:
        if self._is_stale or self._is_poll_due():
            self._poll()
        work = 0
        while 2 * work < parsers.BATCH_BYTES and self._queue and not self._is_stale:
            self._steps = self._steps or self._harvest(self._queue[0])
            if step := next(self._steps, None):
                work += max(step.size, parsers.BATCH_BYTES // (2 * _FILES_A_READ))
                yield from self._unwrapped(step.events, self._queue[0])
            else:
                self._steps = None
                self._queue.popleft()
        self.has_read = self._registry.has_changed
        self.at_end = not (self._queue or self._is_stale)
        if not self._is_stale:
            self._advance_backlog()

    def close(self) -> None:
        self._steps = None
        self._scanner.close()

    def _is_poll_due(self) -> bool:
        return not self._once and monotonic() >= self._next_poll + (_BACKLOG_POLL_SECONDS if self._queue else 0)

    def _poll(self) -> None:
        began = monotonic()
        in_hand = self._registry.states[self._queue[0]] if self._steps and not self._is_stale else None
        self._tracker.poll(may_wait=not self._once)
        stamps = self._scanner.stamps
        self._resting = {
            path: (stamp, until)
            for path, (stamp, until) in self._resting.items()
            if stamps.get(path) == stamp and until > began
        }
        waiting = self._resting.keys() | self._tracker.unsettled
        unread = [path for path, state in self._registry.states.items() if not state.is_done and path not in waiting]
        self._queue = deque(self._in_order(unread))
        # Finding the offset again in a compressed file is slow, so the file in hand is kept if it is unchanged.
        now = self._registry.states[in_hand.path] if in_hand and in_hand.path in unread else None
        if in_hand and now and (now.stamp, now.entry) == (in_hand.stamp, in_hand.entry):
            self._queue.remove(in_hand.path)
            self._queue.appendleft(in_hand.path)
        else:
            self._steps = None
        self._abandon_pieces()
        self._is_stale = False
        spent = monotonic() - began
        self._next_poll = began + (min(spent / _POLL_SHARE, _RETRY_SECONDS) if spent > _QUICK_POLL_SECONDS else 0)

    def _in_order(self, paths: list[str]) -> list[str]:
        """Oldest first, except that a log which keeps growing must not starve those of the older backlog."""
        files = self._scanner.files
        behind = {files[path].log for path in paths if self._is_in_backlog(path)}
        paths = sorted(paths, key=lambda path: (files[path].log not in behind, self._scanner.age(path)))
        if not self._unwrapper:
            return paths
        # Pieces must come in the order in which they were written, and compressing a file may renew its time.
        by_log: dict[str, deque[str]] = defaultdict(deque)
        for path in sorted(paths, key=self._scanner.generation):
            by_log[files[path].log].append(path)
        return [by_log[files[path].log].popleft() for path in paths]

    def _is_in_backlog(self, path: str) -> bool:
        entry, lengths = self._registry.entry_of(self._registry.states[path]), self._backlog.lengths
        if entry is None:
            return lengths.get(path, 0) > 0
        return entry.offset < max(lengths.get(entry.id, 0), lengths.get(path, 0))

    def _advance_backlog(self) -> None:
        """Once one listing's backlog has been read, that of the latest listing takes its place."""
        if any(map(self._is_in_backlog, self._queue)):
            return
        self.read_until = self._backlog.time if self._queue else self._scanner.complete_until
        lengths: dict[str | int, int] = {}
        for state in map(self._registry.states.__getitem__, self._queue):
            entry, stamp = self._registry.entry_of(state), self._scanner.stamps[state.path]
            if entry:
                lengths[entry.id] = max(state.length, lengths.get(entry.id, 0))
            if entry is None or state.stamp != stamp:
                lengths[state.path] = UNKNOWN_LENGTH if stamp[1] else 0
            elif len(self._registry.holders(entry)) > 1:
                lengths[state.path] = state.length
        self._backlog = Backlog(self._scanner.complete_until, lengths)

    def _unwrapped(self, batch: list[Events], path: str) -> Iterator[Events]:
        if self._unwrapper is None:
            yield from batch
            return
        pieces: Pieces = self._registry.pieces.setdefault(original_of(self._scanner.files[path].log), {})
        for outer in batch:
            yield from self._unwrapper.events(outer, pieces)

    def _abandon_pieces(self) -> None:
        """Those of logs of which no file is left."""
        unfinished = {log: pieces for log, pieces in self._registry.pieces.items() if pieces}
        if unfinished and self._unwrapper:
            for log in unfinished.keys() - {original_of(info.log) for info in self._scanner.files.values()}:
                self._unwrapper.abandon(unfinished[log], self._scanner.shown(log))
        self._registry.pieces = unfinished

    def _harvest(self, path: str) -> Iterator[Step]:
        try:
            harvester = Harvester(path, self._tracker, self._config, self._unwrapper)
            yield from harvester.steps()
        except StaleError:
            self._is_stale = True
            self._scanner.forget_folders()
        except FAILURES as error:
            self._refuse(path, error)
        else:
            self._finish(path, harvester)

    def _finish(self, path: str, harvester: Harvester) -> None:
        file, state = harvester.file, self._registry.states[path]
        is_waiting = harvester.has_half_line or bool(file.damage and file.stamp[1])
        length = state.length if state.entry is None else file.length
        self._registry.put_state(state._replace(length=length, is_done=not is_waiting, is_refused=False))
        if not is_waiting:
            return
        is_hopeless = file.is_still and not file.info.bucket
        self._rest(path, math.inf if is_hopeless else _RETRY_SECONDS)
        name = file.info.name
        if file.damage and (self._once or file.is_still):
            self._config.warn_once(f"{name} is cut off or damaged ({file.damage}); it is read once it is whole")
        elif harvester.has_half_line and file.is_csv and self._once:
            self._config.warn_once(
                f"{name}: the last row lacks its line end or a closing quote, so it waits; "
                f"it is taken as it is once the file has not changed for {STILL_SECONDS // 60} minutes"
            )

    def _refuse(self, path: str, error: Exception) -> None:
        """Nothing more of the file is marked as read, so a start with other options reads it."""
        name, state = self._scanner.files[path].name, self._registry.states[path]
        if isinstance(error, InputError):
            problem = str(error).removeprefix(f"{name}: ")
        else:
            problem = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else str(error).strip()
        self._config.warn_once(f"{name} is not read: {problem}")
        if not state.is_refused:
            self._config.reject(name, f"the file is not read: {problem}", None)
            self._registry.put_state(state._replace(is_refused=True))
        self._rest(path, _RETRY_SECONDS if isinstance(error, OSError) else math.inf)

    def _rest(self, path: str, seconds: float) -> None:
        self._resting[path] = self._scanner.stamps[path], monotonic() + seconds
