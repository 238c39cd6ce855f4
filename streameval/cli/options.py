"""The options that say what is read, and how."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import streameval as se

if TYPE_CHECKING:
    from streameval.jobs.opening import Opening


@contextmanager
def usage(but: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    """A setting that the library refuses is a mistake in the command line, not in the data."""
    try:
        yield
    except but:
        raise
    except se.InputError as error:
        raise typer.BadParameter(str(error)) from None


def _bound_threads(threads: int | None) -> int | None:
    """Slices and windows are read out on as many threads as Arrow's own pool has."""
    if threads is not None:
        import pyarrow as pa

        pa.set_cpu_count(threads)
    return threads


@dataclass(kw_only=True)
class Formats:
    """How files are read, where they do not show it themselves."""

    format: Annotated[
        str | None, Option(metavar="NAME", help="Such as csv, jsonl or xlsx, in place of the extension.")
    ] = None
    delimiter: Annotated[
        str | None, Option(metavar="CHAR|whitespace", help="In place of the one the header shows.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: a point or a comma.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="Of text files. [default: utf-8]")] = None
    quote: Annotated[str | None, Option(metavar="CHAR|none", help='Round a cell of CSV. [default: "]')] = None
    escape: Annotated[
        str | None, Option(metavar="CHAR", help="Before a quote inside a quoted cell, as Spark writes a backslash.")
    ] = None
    no_header: Annotated[bool, Option("--no-header", help="The first line is data, and columns are 1, 2, ...")] = False
    missing_value: Annotated[
        list[str] | None, Option(metavar="WORD", help="Also means a missing value, such as ? or -999. Repeatable.")
    ] = None

    def format_arguments(self) -> dict[str, Any]:
        """Under the names that the library's jobs take."""
        return {
            "format": self.format,
            "delimiter": self.delimiter,
            "decimal": self.decimal,
            "encoding": self.encoding,
            "quote": self.quote,
            "escape": self.escape,
            "header": not self.no_header,
            "missing_values": self.missing_value or (),
        }


@dataclass
class Reading(Formats):
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE...", help="Files, globs, folders, s3:// or gs:// URIs, or - for standard input."
        ),
    ] = None
    sql: Annotated[str | None, Option(metavar="QUERY", help="DuckDB's SQL, whose rows stand in for a source.")] = None
    labels: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="Holds --actual, and any column that the source lacks. Repeatable."),
    ] = None
    id: Annotated[list[str] | None, Option(metavar="COLUMN", help="Join --labels by this key. Repeatable.")] = None
    label_id: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The key's name in --labels, if it differs.")
    ] = None
    by_position: Annotated[bool, Option("--by-position", help="Join --labels row by row.")] = False
    default_label: Annotated[
        str | None, Option(metavar="LABEL", help="For an id that is not in --labels. [default: skip its row]")
    ] = None
    memory: Annotated[
        str, Option(metavar="SIZE", help="For a join, a sort, a query or --exact; the rest goes to temporary files.")
    ] = "1GB"
    sheet: Annotated[str | None, Option(metavar="NAME", help="Of a workbook. [default: the one with the columns]")] = (
        None
    )
    allow: Annotated[
        list[str] | None,
        Option(metavar="WHAT", help="Read what only looks like a mistake. A refusal says which word. Repeatable."),
    ] = None
    threads: Annotated[
        int | None, Option(metavar="N", min=1, max=1024, callback=_bound_threads, help="[default: every core]")
    ] = None

    def __post_init__(self) -> None:
        if bool(self.sources) == (self.sql is not None):
            raise typer.BadParameter(
                "give a SOURCE, or --sql QUERY in its place" + ", but not both" * bool(self.sources)
            )
        if sum("-" in (names or ()) for names in (self.sources, self.labels, self.candidate_sources)) > 1:
            raise typer.BadParameter("only one of the source and those that are joined to it can be standard input")

    @property
    def candidate_sources(self) -> list[str] | None:
        """Only a comparison has any."""
        return None

    def opening(self, grouped: bool = False) -> "Opening":
        from streameval.inputs.settings import memory_size
        from streameval.jobs.join.options import JoinOptions
        from streameval.jobs.opening import Opening
        from streameval.sources.options import ReadOptions

        with usage():
            reading = ReadOptions(**self.format_arguments(), sheet=self.sheet, grouped=grouped, allow=self.allow or ())
            pairing = self.id, self.label_id, self.by_position, self.default_label
            join = JoinOptions(self.labels or None, *pairing, self.candidate_sources or None)
            return Opening(reading, join, memory_size(self.memory), self.threads)


@dataclass
class Passes:
    one_pass: Annotated[
        bool, Option("--one-pass", help="Do not read the source again, even if crowded scores leave an AUC in doubt.")
    ] = False
