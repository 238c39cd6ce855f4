"""One of a monitor's two inputs, the predictions or the labels, as a stream of events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from streameval.monitor.database import Database
from streameval.monitor.events import Events
from streameval.monitor.logs import Log, MissingLogError
from streameval.monitor.logs.files import FileSet
from streameval.monitor.logs.pipes import PipeLog, is_pipe
from streameval.monitor.logs.request import Reject, Request
from streameval.monitor.logs.unwrapping import Unwrapper
from streameval.sources import missing
from streameval.sources.chunks import Need
from streameval.sources.files.paths import without_secrets
from streameval.sources.options import ReadOptions

__all__ = ["Feed", "FeedOptions", "MissingLogError"]


@dataclass(frozen=True)
class FeedOptions:
    reading: ReadOptions
    # The field that holds each record as text.
    unwrap: str | None


class Feed:
    """`number` tells the two inputs apart in the store. `reject` takes a file's name, a reason and a line."""

    def __init__(
        self,
        number: int,
        sources: Sequence[str],
        needs: Sequence[Need],
        options: FeedOptions,
        database: Database,
        reject: Reject,
    ) -> None:
        self.name = without_secrets(sources[0]) if sources[0] != "-" else "standard input"
        if len(sources) > 1:
            self.name += f" and {len(sources) - 1:,} more"
        self._marked = {need: missing.with_words(need, options.reading.missing_values) for need in needs}
        request = Request(list(self._marked.values()), options.reading, reject)
        self._unwrapper = None if options.unwrap is None else Unwrapper(options.unwrap, request)
        request = self._unwrapper.outer_request if self._unwrapper else request

        paths = [source for source in sources if not is_pipe(source)]
        self._logs: list[Log] = []
        try:
            if paths:
                self._logs.append(FileSet(number, paths, request, database))
            for pipe in filter(is_pipe, dict.fromkeys(sources)):
                self._logs.append(PipeLog(pipe, request))
        except BaseException:
            self.close()
            raise

    @property
    def has_read(self) -> bool:
        """The last read has changed something that a commit must record."""
        return any(log.has_read for log in self._logs)

    @property
    def at_end(self) -> bool:
        """The last read left no whole line behind."""
        return all(log.at_end for log in self._logs)

    @property
    def ended(self) -> bool:
        """No more will ever come."""
        return all(log.ended for log in self._logs)

    def stop_at_present_end(self, stop: bool) -> None:
        for log in self._logs:
            log.stop_at_present_end(stop)

    def read(self) -> Iterator[Events]:
        """A bounded batch. What it holds depends only on the files and on what was read before."""
        for log in self._logs:
            for outer in filter(len, log.read()):
                for events in filter(len, self._unwrapper.events(outer) if self._unwrapper else [outer]):
                    yield self._without_missing_words(events)

    def record_progress(self) -> None:
        """Inside the store's transaction, just before a commit."""
        for log in self._logs:
            log.record_progress()

    def close(self) -> None:
        for log in self._logs:
            log.close()

    def _without_missing_words(self, events: Events) -> Events:
        columns = {need: missing.blanked(events.columns[marked], marked) for need, marked in self._marked.items()}
        return Events(columns, events.numbers, events.rejected, events.origin)
