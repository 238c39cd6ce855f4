"""The options that say what is printed, written and required of a result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from streameval.inputs.files import real_path


def _writable(path: Path | None) -> Path | None:
    """Found out before a long pass, not after it."""
    if path is not None and (path.is_dir() or not path.parent.is_dir()):
        raise typer.BadParameter(f"{str(path)!r} " + ("is a folder" if path.is_dir() else "is in no existing folder"))
    if path is not None and path.exists():
        from streameval.storage.checkpoint import DATABASE

        if real_path(path).name.startswith(DATABASE) or path.name.startswith(DATABASE):
            raise typer.BadParameter(f"{str(path)!r} is a monitor's database, and would be overwritten")
    return path


def _table_file(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in (".csv", ".parquet", ".json"):
        raise typer.BadParameter("the name must end in .csv, .parquet or .json")
    return _writable(path)


def _page_file(path: Path | None) -> Path | None:
    if path is not None:
        from streameval.inputs.extras import MissingExtraError
        from streameval.report.extra import require_extra

        try:
            require_extra()
        except MissingExtraError as error:
            raise typer.BadParameter(str(error)) from None
    return _writable(path)


def _replaced(sources: Iterable[str], *targets: Path | None) -> str | None:
    existing = [path for path in targets if path and path.is_file()]
    found = (source for source in sources if existing and Path(source).exists())
    return next((source for source in found if any(path.samefile(source) for path in existing)), None)


def _spare(sources: Iterable[str], *targets: Path | None) -> None:
    if source := _replaced(sources, *targets):
        raise typer.BadParameter(f"{source!r} is read by this command, and would be overwritten")


@dataclass
class Output:
    json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False
    require: Annotated[
        list[str] | None, Option(metavar="RULE", help="Exit with 3 unless this holds, as in 'auc >= 0.7'. Repeatable.")
    ] = None
    confidence: Annotated[float, Option(metavar="LEVEL", help="Of the confidence intervals.")] = 0.95
    html: Annotated[
        Path | None, Option(metavar="PATH", callback=_page_file, help="Write a report with plots, as one HTML file.")
    ] = None
    title: Annotated[str | None, Option(metavar="TEXT", help="The heading of the --html report.")] = None
    min_rows: Annotated[
        int,
        Option(
            metavar="N", min=0, help="Rules and the table pass over smaller slices. Rows that lack a prediction count."
        ),
    ] = 1
    sort_by: Annotated[
        str | None,
        Option(metavar="METRIC", help="What makes a slice weak. [default: auc, wape, macro.f1, mean or psi]"),
    ] = None
    show: Annotated[
        list[str] | None,
        Option(metavar="METRIC,...", help="The columns of slices and windows, such as gini,ks. The first ranks them."),
    ] = None
    top: Annotated[int, Option(metavar="N", min=0, help="How many slices, windows or classes to print.")] = 20
    output: Annotated[
        Path | None, Option(metavar="PATH", callback=_table_file, help="Write every result to .csv, .parquet or .json.")
    ] = None
    save: Annotated[
        Path | None, Option(metavar="PATH", callback=_writable, help="Write the state, for a later merge.")
    ] = None

    def __post_init__(self) -> None:
        paths = [real_path(path) for path in (self.html, self.output, self.save) if path]
        if len(set(paths)) < len(paths):
            raise typer.BadParameter("each of --html, --output and --save needs a file of its own")

    def protect(self, sources: Iterable[str]) -> None:
        """Refuse to write over the rows that are to be read."""
        _spare(sources, self.html, self.output, self.save)

    def protect_states(self, states: Sequence[str], is_running_total: bool) -> None:
        """Only a running total may be saved over one of the merged states, and never over a monitor's file."""
        from streameval.storage.checkpoint import DATABASE

        _spare(states, self.html, self.output)
        monitors = [Path(state).parent for state in states if Path(state).name == DATABASE]
        _spare((str(path) for folder in monitors for path in folder.iterdir()), self.save)
        if len(states) > 1 and not is_running_total and _replaced(states, self.save):
            raise typer.BadParameter(
                f"{str(self.save)!r} is among the states, so each run would add the others to it again; save the total "
                "elsewhere, or if the others are new each time, use --allow running-total"
            )
