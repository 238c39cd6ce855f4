"""Opens what a job is to read: a source, or a query, and perhaps the labels that are joined to it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any, TypedDict, cast

from streameval.core.errors import InputError
from streameval.core.settings import memory_size
from streameval.jobs.fold import thread_count
from streameval.jobs.join.by_id import JoinedById
from streameval.jobs.join.by_position import JoinedByPosition
from streameval.jobs.join.options import JoinOptions
from streameval.sources.database import QuerySource, database
from streameval.sources.frames import ENGINES, library_of
from streameval.sources.options import ReadOptions
from streameval.sources.source import Progress, Source


class ReadingArguments(TypedDict, total=False):
    """The arguments that `accumulate` describes, for the jobs that share them."""

    format: str | None
    delimiter: str | None
    decimal: str | None
    encoding: str | None
    quote: str | None
    escape: str | None
    header: bool
    missing_values: Sequence[str]
    sheet: str | None
    grouped: bool
    labels: Any
    id: str | Sequence[str] | None
    label_id: str | Sequence[str] | None
    by_position: bool
    default_label: Any


def pop_reading_arguments(arguments: dict[str, Any]) -> ReadingArguments:
    """Those that stay behind name the accumulator's inputs."""
    names = ReadingArguments.__optional_keys__ & arguments.keys()
    return cast(ReadingArguments, {name: arguments.pop(name) for name in names})


@dataclass(frozen=True)
class Query:
    """SQL that stands in the place of a source."""

    text: str


@dataclass(frozen=True)
class Opening:
    reading: ReadOptions
    join: JoinOptions
    # In bytes.
    memory: int
    threads: int | None

    @classmethod
    def of(cls, arguments: ReadingArguments, memory: str | int, threads: int | None) -> "Opening":
        for name in arguments.keys() - ReadingArguments.__optional_keys__:
            raise TypeError(f"got an unexpected keyword argument {name!r}")

        def chosen(options: Any) -> Any:
            names = {field.name for field in fields(options)}
            return options(**{name: value for name, value in arguments.items() if name in names})

        return cls(chosen(ReadOptions), chosen(JoinOptions), memory_size(memory), threads)

    @property
    def is_join(self) -> bool:
        return self.join.labels is not None

    @contextmanager
    def opened(self, data: Any, progress: Progress | None = None) -> Iterator[Source]:
        """Any temporary files are gone once this is left."""
        if self.is_join and {library_of(data), library_of(self.join.labels)} & ENGINES.keys():
            raise InputError(
                "labels cannot be joined to or from a Dask or Spark frame here; join the two in that engine, "
                "as with merge() or join(), and pass the joined frame"
            )
        with ExitStack() as stack:
            source = self._source(stack, data, progress)
            rows = self._joined(stack, source) if self.is_join else source
            rows.memory = self.memory
            yield rows

    def _source(self, stack: ExitStack, data: Any, progress: Progress | None) -> Source:
        if not isinstance(data, Query):
            return Source(data, self.reading, progress)
        return QuerySource(self._database(stack), data.text, self.reading, progress)

    def _joined(self, stack: ExitStack, source: Source) -> Source:
        labels = self._labels(source.progress)
        if self.join.by_position:
            return JoinedByPosition(source, labels)
        return JoinedById(source, labels, self.join, self._database(stack), self.memory)

    def _labels(self, progress: Progress) -> Source:
        """A format that was given may be meant for the predictions alone, so the labels' own extensions come first."""
        labels = Source(self.join.labels, self.reading, progress, "the labels")
        if labels.are_formats_named:
            labels.options = replace(self.reading, format=None)
        return labels

    def _database(self, stack: ExitStack) -> Any:
        return stack.enter_context(database(self.memory, thread_count(self.threads)))
