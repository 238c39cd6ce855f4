"""Reads one file on from its content's position, a batch at a time."""

import itertools
from collections.abc import Generator
from typing import Any, NamedTuple

from streameval.monitor import logs
from streameval.monitor.events import Events
from streameval.monitor.logs import identity
from streameval.monitor.logs.csv_lines import CsvLines
from streameval.monitor.logs.json_lines import JsonLines
from streameval.monitor.logs.ledger import Content
from streameval.monitor.logs.lines import Lines, whole_lines
from streameval.monitor.logs.request import Request, with_partitions
from streameval.monitor.logs.text import ChangedError
from streameval.monitor.logs.tracker import Tracker


class Step(NamedTuple):
    events: list[Events]
    # The bytes that it has read, or an equal amount of work.
    size: int


class Reading:
    """Each step is entered in the ledger before it is handed out."""

    def __init__(self, path: str, tracker: Tracker, request: Request) -> None:
        self.file = tracker.look(path)
        # The file ends in a line that has neither counted nor been rejected.
        self.has_half_line = False
        self._path = path
        self._tracker = tracker
        self._ledger = tracker.ledger
        self._request = request

    def steps(self) -> Generator[Step, None, None]:
        file, seen = self.file, self._ledger.files[self._path]
        if seen.content is None:
            head = file.text.head
            self.has_half_line = not seen.is_done and not file.is_parquet and bool(head[whole_lines(head) :].strip())
            return
        for events, size in self._parquet_steps(seen.content) if file.is_parquet else self._text_steps(seen.content):
            completed = (with_partitions(part, file.partitions) for part in events if len(part))
            yield Step(list(itertools.chain.from_iterable(completed)), size)

    def _parquet_steps(self, id: int) -> Generator[Step, None, None]:
        from streameval.monitor.logs.parquet_rows import parquet_batches

        done = self._ledger.contents[id].offset
        if done >= self.file.length:
            return
        for events, end in parquet_batches(self.file.file, self._request, self.file.partitions, done):
            self._ledger.put(self._ledger.contents[id]._replace(offset=end))
            yield Step(events, logs.BATCH_BYTES)

    def _text_steps(self, id: int) -> Generator[Step, None, None]:
        file, text = self.file, self.file.text
        content = self._ledger.contents[id]
        if not text.read(content.offset, 1):
            return
        lines = self._lines(content)
        if content.offset < lines.start:
            content = self._ledger.put(identity.advanced(content, text, lines.start))
        while data := text.read(content.offset, logs.BATCH_BYTES):
            if text.mark(content.offset) != content.mark:
                raise ChangedError
            batch = lines.cut(data, content.is_skipping, file.is_finished)
            if not batch.size:
                self._leave_last_line(content, lines, data)
                return
            content = identity.advanced(self._ledger.contents[id], text, content.offset + batch.size)
            events = list(lines.events(batch.text))
            content = self._ledger.put(content._replace(is_skipping=batch.is_skipping, layout=lines.layout()))
            seen = self._ledger.files[self._path]
            self._ledger.see(seen._replace(shared=identity.shared_part(file, content, seen)))
            yield Step(events, batch.size)

    def _lines(self, content: Content) -> Lines:
        file = self.file
        if not file.is_csv:
            return JsonLines(file.found.name, self._request, file.partitions)
        lines = CsvLines(file.found.name, self._request, file.partitions)
        if content.layout:
            lines.resume(content.layout)
        else:
            head = file.text.read(0, logs.BATCH_BYTES)
            whole = head if file.is_finished else head[: whole_lines(head)]
            lines.find_header(whole, lambda: self._earlier_layout(content))
        return lines

    def _earlier_layout(self, content: Content) -> dict[str, Any] | None:
        earlier = [each for each in self._ledger.contents.values() if each.log == content.log and each.layout]
        return max(earlier, key=lambda each: each.id).layout if earlier else None

    def _leave_last_line(self, content: Content, lines: Lines, line: bytes) -> None:
        """The position stays before it, so it still counts if a late writer completes it."""
        end = content.offset + len(line)
        if not line.strip() or self.file.damage:
            self._ledger.put(self._ledger.contents[content.id]._replace(rejected_end=max(end, content.rejected_end)))
        elif end <= content.rejected_end:
            return
        elif self._is_left_behind(content) and not lines.is_record(line, is_finished=True):
            lines.reject("the line is cut off at the end of the file", line)
            self._ledger.put(self._ledger.contents[content.id]._replace(rejected_end=end))
        else:
            self.has_half_line = True

    def _is_left_behind(self, content: Content) -> bool:
        """Whether the writer has moved on from every file that holds the content."""
        if any(each.live_as and each.path != self._path for each in self._ledger.holders(content.id)):
            return False
        found = self.file.found
        successor = self._tracker.listing.stamps.get(found.log) if found.is_rotation else None
        return self.file.is_sealed or bool(successor and successor[1])
