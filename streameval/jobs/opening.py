"""Opens what a job is to read: a source or a query, and the labels and candidates that are joined to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from streameval.inputs import settings
from streameval.inputs.errors import InputError
from streameval.jobs.executors import is_on_engine
from streameval.jobs.join.by_id import JoinedById, id_columns
from streameval.jobs.join.by_position import JoinedByPosition
from streameval.jobs.join.joined import Joined
from streameval.options.job import JoinOptions
from streameval.sources.chunks import Side
from streameval.sources.database import QuerySource, database
from streameval.sources.files.file import file_names
from streameval.sources.options import ReadOptions
from streameval.sources.source import ProgressListener, Source


@dataclass(frozen=True)
class Query:
    """DuckDB's SQL as a source. It runs within the job's `memory`, in a database that ends with the job."""

    text: str


def require_joinable(data: object, join: JoinOptions) -> None:
    if not join.is_join:
        return
    ids, label_ids = id_columns(join)
    if bool(ids) == settings.flag(join.by_position, "by_position"):
        raise InputError(
            f"say how the {'candidates' if join.labels is None else 'labels'} meet the predictions: either by a key, "
            "with id (--id COLUMN), or row by row, with by_position (--by-position)"
        )
    if join.by_position and (label_ids or join.default_label is not None):
        raise InputError("label_id and default_label (--label-id, --default-label) need a join by id (--id)")
    if len(ids) != len(label_ids):
        raise InputError("label_id (--label-id) must name one column for each id (--id), in the same order")
    if any(map(is_on_engine, [data, join.labels, join.candidate_source])):
        raise InputError(
            "labels or candidates cannot be joined to or from a Dask or Spark frame here; join them in that "
            "engine, as with merge() or join(), and pass the joined frame"
        )


@contextmanager
def opened(
    data: object, reading: ReadOptions, join: JoinOptions, memory: int, threads: int, progress: ProgressListener | None
) -> Iterator[Source]:
    """Any temporary files are gone once this is left."""

    def connect() -> Any:
        return stack.enter_context(database(memory, threads))

    def joined(source: Source, other: object, side: Side, options: JoinOptions) -> Source:
        theirs = Source(other, reading, source.progress, f"the {side.name.lower()}")
        # A format that was given may be meant for the first source alone, so this one's own extensions come first.
        if theirs.are_formats_named:
            theirs.options = replace(reading, format=None)
        if options.by_position:
            return JoinedByPosition(source, theirs, side)
        return JoinedById(source, theirs, side, options, connect(), memory)

    with ExitStack() as stack:
        if isinstance(data, Query):
            source: Source = QuerySource(connect(), data.text, reading, progress)
        else:
            source = Source(data, reading, progress)
        if join.candidate_source is not None:
            unlabelled = replace(join, label_id=None, default_label=None)
            source = joined(source, join.candidate_source, Side.CANDIDATES, unlabelled)
        if join.labels is not None:
            source = joined(source, join.labels, Side.LABELS, join)
        source.memory = memory
        yield source


def origin_of(source: Source) -> str:
    if isinstance(source, Joined):
        return f"{origin_of(source.predictions)}, with {source.side.name.lower()} from {origin_of(source.labels)}"
    return source.name if source.files is None else file_names(source.files)
