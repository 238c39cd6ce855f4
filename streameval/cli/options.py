"""Options that several commands share, in groups."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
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
    flat.sort(key=lambda parameter: parameter.default is not parameter.empty)
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


@contextmanager
def usage(but: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    """A setting that the library refuses is a mistake in the command line, not in the data."""
    try:
        yield
    except but:
        raise
    except se.InputError as error:
        raise typer.BadParameter(str(error)) from None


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


def _table_file(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in (".csv", ".parquet", ".json"):
        raise typer.BadParameter("the name must end in .csv, .parquet or .json")
    return _writable(path)


def _page_file(path: Path | None) -> Path | None:
    if path is not None:
        from streameval.report.extra import MissingExtraError, require_extra

        try:
            require_extra()
        except MissingExtraError as error:
            raise typer.BadParameter(str(error)) from None
    return _writable(path)


def _spare(sources: Iterable[str], *targets: Path | None) -> None:
    existing = [path for path in targets if path and path.is_file()]
    for source in sources:
        if any(Path(source).exists() and path.samefile(source) for path in existing):
            raise typer.BadParameter(f"{source!r} is a source, and would be overwritten")


@dataclass
class Verdict:
    json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False
    require: Annotated[
        list[str] | None, Option(metavar="RULE", help="Exit with 3 unless this holds, as in 'auc >= 0.7'. Repeatable.")
    ] = None
    confidence: Annotated[float, Option(metavar="LEVEL", help="Of the confidence intervals.")] = 0.95


@dataclass
class Report(Verdict):
    html: Annotated[
        Path | None, Option(metavar="PATH", callback=_page_file, help="Write a report with plots, as one HTML file.")
    ] = None

    def protect(self, sources: Iterable[str]) -> None:
        """Refuse to write over the rows that are to be read."""
        _spare(sources, self.html)


@dataclass
class Output(Report):
    min_rows: Annotated[int, Option(metavar="N", min=0, help="Rules and the table pass over smaller slices.")] = 1
    sort_by: Annotated[
        str | None, Option(metavar="METRIC", help="What makes a slice weak. [default: auc, wape or macro.f1]")
    ] = None
    top: Annotated[int, Option(metavar="N", min=0, help="How many slices, windows or classes to print.")] = 20
    output: Annotated[
        Path | None, Option(metavar="PATH", callback=_table_file, help="Write every result to .csv, .parquet or .json.")
    ] = None
    save: Annotated[
        Path | None, Option(metavar="PATH", callback=_writable, help="Write the state, for a later merge.")
    ] = None

    def __post_init__(self) -> None:
        paths = [path.resolve() for path in (self.html, self.output, self.save) if path]
        if len(set(paths)) < len(paths):
            raise typer.BadParameter("each of --html, --output and --save needs a file of its own")

    def protect(self, sources: Iterable[str]) -> None:
        _spare(sources, self.html, self.output, self.save)

    def protect_states(self, states: Sequence[str]) -> None:
        """--save may replace one of the merged states, which is how a running total is kept, but no monitor's file."""
        from streameval.checkpoint import DATABASE

        _spare(states, self.html, self.output)
        monitors = [Path(state).parent for state in states if Path(state).name == DATABASE]
        _spare((str(path) for folder in monitors for path in folder.iterdir()), self.save)


@dataclass
class Lending:
    threshold_for: Annotated[
        list[str] | None,
        Option(metavar="RATE=GOAL", help="Find the threshold for a recall, precision, fpr or neg_rate. Repeatable."),
    ] = None
    gains: Annotated[bool, Option("--gains", help="Show lift and cumulative recall by tenths.")] = False
