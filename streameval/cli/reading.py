"""Opens what a command is to read, and says afterwards where its rows came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from streameval.cli.extras import Answer
from streameval.cli.options import Reading
from streameval.cli.output import origin
from streameval.cli.output_options import Output
from streameval.cli.progress import progress_bar
from streameval.jobs.join.joined import Joined
from streameval.jobs.opening import Query
from streameval.report.formatting import Table
from streameval.sources.chunks import Side
from streameval.sources.source import Source


@contextmanager
def opened(reading: Reading, output: Output, grouped: bool = False) -> Iterator[Source]:
    """With a progress bar, and after a check that no output would overwrite a file that is read."""
    data = reading.sources if reading.sql is None else Query(reading.sql)
    with progress_bar() as progress, reading.opening(grouped).opened(data, progress) as source:
        output.protect(source.local_paths)
        yield source


def origin_of(source: Source) -> str:
    if isinstance(source, Joined):
        return f"{origin_of(source.predictions)}, with {source.side.name.lower()} from {origin_of(source.labels)}"
    return source.name if source.files is None else origin(source.files)


def join_answers(source: Source) -> list[Answer]:
    if not isinstance(source, Joined) or source.side is not Side.LABELS:
        return []
    counts = asdict(source.counts)
    rows = [[name.replace("_", " ").capitalize(), f"{count:,}"] for name, count in counts.items()]
    return [Answer("join", counts, Table(rows, title="Join"))]
