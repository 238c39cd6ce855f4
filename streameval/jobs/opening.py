"""Opens what a job is to read: a source, or a query, and perhaps the labels that are joined to it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any, TypedDict, cast

from streameval.inputs.errors import InputError
from streameval.inputs.settings import memory_size
from streameval.jobs.fold import thread_count
from streameval.jobs.join.by_id import JoinedById
from streameval.jobs.join.by_position import JoinedByPosition
from streameval.jobs.join.options import JoinOptions
from streameval.sources.chunks import Side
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
    allow: str | Sequence[str]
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
    def of(
        cls, arguments: ReadingArguments, memory: str | int, threads: int | None, candidate_source: Any = None
    ) -> "Opening":
        for name in arguments.keys() - ReadingArguments.__optional_keys__:
            raise TypeError(f"got an unexpected keyword argument {name!r}")

        def chosen(options: Any, **more: Any) -> Any:
            names = {field.name for field in fields(options)}
            return options(**{name: value for name, value in arguments.items() if name in names}, **more)

        return cls(
            chosen(ReadOptions), chosen(JoinOptions, candidate_source=candidate_source), memory_size(memory), threads
        )

    @property
    def is_join(self) -> bool:
        return self.join.is_join

    @contextmanager
    def opened(self, data: Any, progress: Progress | None = None) -> Iterator[Source]:
        """Any temporary files are gone once this is left."""
        if self.is_join and set(map(library_of, [data, self.join.labels, self.join.candidate_source])) & ENGINES.keys():
            raise InputError(
                "labels or candidates cannot be joined to or from a Dask or Spark frame here; join them in that "
                "engine, as with merge() or join(), and pass the joined frame"
            )
        with ExitStack() as stack:
            rows, join = self._source(stack, data, progress), self.join
            if join.candidate_source is not None:
                candidates = self._other(join.candidate_source, rows.progress, "the candidates")
                rows = self._joined(
                    stack, rows, candidates, Side.CANDIDATES, replace(join, label_id=None, default_label=None)
                )
            if join.has_labels:
                rows = self._joined(
                    stack, rows, self._other(join.labels, rows.progress, "the labels"), Side.LABELS, join
                )
            rows.memory = self.memory
            yield rows

    def _source(self, stack: ExitStack, data: Any, progress: Progress | None) -> Source:
        if not isinstance(data, Query):
            return Source(data, self.reading, progress)
        return QuerySource(self._database(stack), data.text, self.reading, progress)

    def _joined(self, stack: ExitStack, source: Source, other: Source, side: Side, join: JoinOptions) -> Source:
        if join.by_position:
            return JoinedByPosition(source, other, side)
        return JoinedById(source, other, side, join, self._database(stack), self.memory)

    def _other(self, data: Any, progress: Progress, name: str) -> Source:
        """A format that was given may be meant for the first source alone, so this one's own extensions come first."""
        other = Source(data, self.reading, progress, name)
        if other.are_formats_named:
            other.options = replace(self.reading, format=None)
        return other

    def _database(self, stack: ExitStack) -> Any:
        return stack.enter_context(database(self.memory, thread_count(self.threads)))
