"""Options that several commands share, in groups."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import streameval as se

if TYPE_CHECKING:
    from streameval.sources.source import Progress, Source


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each dataclass parameter of a command as that class's fields."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in parameters.items() if dataclasses.is_dataclass(p.annotation)
    }

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
        command(**given)

    flat = [
        member.replace(kind=member.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for member in (inspect.signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


@contextmanager
def usage() -> Iterator[None]:
    """A setting that the library refuses is a mistake in the command line, not in the data."""
    try:
        yield
    except se.InputError as error:
        raise typer.BadParameter(str(error)) from None


class Missing(StrEnum):
    skip = "skip"
    error = "error"


Prediction = Annotated[str, Option(metavar="COLUMN", help="The model's output.", show_default=False)]
Actual = Annotated[str, Option(metavar="COLUMN", help="What really happened.", show_default=False)]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="Row weights; 0 masks a row.")]
MissingPolicy = Annotated[Missing, Option(help="Count a row with a missing value as skipped, or stop.")]


def bucket_limit(text: str) -> int | None:
    if text.lower() != "none" and not text.isdecimal():
        raise typer.BadParameter(f"--max-buckets takes a whole number or 'none', not {text!r}")
    return None if text.lower() == "none" else int(text)


@dataclass
class BinarySettings:
    threshold: Annotated[
        list[float] | None, Option(metavar="NUMBER", help="Count the confusion matrix here. Repeatable. [default: 0.5]")
    ] = None
    exclusive: Annotated[bool, Option("--exclusive", help="A score equal to the threshold is negative.")] = False
    positive: Annotated[str | None, Option(metavar="LABEL", help="The positive label, unless it is 1 or true.")] = None
    ignore_label: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Skip the rows with this label. Repeatable.")
    ] = None
    logits: Annotated[bool, Option("--logits", help="Scores are logits; the default threshold becomes 0.")] = False
    max_buckets: Annotated[
        str, Option(metavar="N|none", help="Exact up to this many distinct scores, and bounded beyond.")
    ] = "65536"
    missing: MissingPolicy = Missing.skip

    def build(self) -> "se.BinaryAccumulator":
        with usage():
            return se.BinaryAccumulator(
                thresholds=self.threshold or None,
                inclusive=not self.exclusive,
                positive=self.positive,
                ignore_labels=self.ignore_label or (),
                logits=self.logits,
                max_buckets=bucket_limit(self.max_buckets),
                missing=self.missing.value,
            )


@dataclass
class RegressionSettings:
    predictors: Annotated[int, Option(metavar="N", help="The model's number of features, for adjusted R².")] = 1
    missing: MissingPolicy = Missing.skip

    def build(self) -> "se.RegressionAccumulator":
        with usage():
            return se.RegressionAccumulator(predictors=self.predictors, missing=self.missing.value)


@dataclass
class Reading:
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Files, globs, folders, s3:// or gs:// URIs, or - for standard input."
        ),
    ]
    format: Annotated[
        str | None, Option(metavar="NAME", help="parquet, csv, tsv, jsonl or arrow, in place of the extension.")
    ] = None
    delimiter: Annotated[str | None, Option(metavar="CHAR", help="In place of the one the header shows.")] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: a point or a comma.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="Of text files. [default: utf-8]")] = None
    threads: Annotated[int | None, Option(metavar="N", min=1, max=1024, help="[default: every core]")] = None

    def source(self, progress: "Progress") -> "Source":
        from streameval.sources.options import ReadOptions
        from streameval.sources.source import Source

        with usage():
            options = ReadOptions(self.format, self.delimiter, self.decimal, self.encoding)
        return Source(self.sources, options, progress)


def _writable(path: Path | None) -> Path | None:
    """Found out before a long pass, not after it."""
    if path is not None and (path.is_dir() or not path.parent.is_dir()):
        raise typer.BadParameter(f"{str(path)!r} " + ("is a folder" if path.is_dir() else "is in no existing folder"))
    return path


@dataclass
class Output:
    json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False
    save: Annotated[
        Path | None, Option(metavar="PATH", callback=_writable, help="Write the state, for a later merge.")
    ] = None
