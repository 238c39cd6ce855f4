"""What the command adds to the library's options: the sources as arguments, and bands as text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import typer

import streameval as se
from streameval.options import Option, Topic
from streameval.options.job import JobOptions
from streameval.options.shared import GroupingOptions


@contextmanager
def usage(but: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    """A setting that the library refuses is a mistake in the command line, not in the data."""
    try:
        yield
    except but:
        raise
    except se.InputError as error:
        raise typer.BadParameter(str(error)) from None


def not_negative(count: int) -> int:
    if count < 0:
        raise ValueError(f"{count} is negative")
    return count


def _banded_column(text: str) -> object:
    """The edges follow the last =, so a column whose name has one is written with another at its end."""
    name, _, listed = text.rpartition("=") if "=" in text else (text, "", "")
    try:
        return se.bands(name, [float(edge) for edge in listed.split(",")] if listed else None)
    except ValueError as error:
        reason = error if isinstance(error, se.InputError) else "write a column, or as in score=500,550,600"
        raise ValueError(f"{text!r}: {reason}") from None


@dataclass(frozen=True, kw_only=True)
class BandFlags(GroupingOptions):
    """The bands join `by`, as they are given in Python."""

    band: Annotated[
        Sequence[object],
        Option(
            Topic.SLICES,
            "COLUMN[=EDGES]",
            "Slice by ranges of a number, as in score=500,550,600, or by 1-2-5 steps.",
            takes=list[str],
            parse=lambda texts: list(map(_banded_column, texts)),
        ),
    ] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "by", [*self.given().get("by", ()), *self.band])
        object.__setattr__(self, "band", ())
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class JobFlags(BandFlags, JobOptions):
    sources: Annotated[
        list[str] | None,
        Option(None, "SOURCE...", "Files, globs, folders, s3:// or gs:// URIs, or - for standard input."),
    ] = None
    sql: Annotated[
        str | None, Option(Topic.READING, "QUERY", "DuckDB's SQL, whose rows stand in for a source.", is_secret=True)
    ] = None

    def __post_init__(self) -> None:
        if self.sources and self.sql is not None:
            raise typer.BadParameter("give a SOURCE, or --sql QUERY in its place, but not both")
        if not self.sources and self.sql is None:
            raise typer.BadParameter("give a SOURCE, or --sql QUERY in its place")
        sides = self.sources, self.labels, self.candidate_source
        if sum(isinstance(paths, list) and "-" in paths for paths in sides) > 1:
            raise typer.BadParameter("only one of the source and those that are joined to it can be standard input")
        super().__post_init__()

    @property
    def source(self) -> object:
        return self.sources if self.sql is None else se.Query(self.sql)

    def keywords(self) -> dict[str, Any]:
        return JobOptions.of(vars(self)).given()
