"""The options that say what is printed, written and required of a result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from streameval.cli.options import not_negative
from streameval.inputs.files import real_path
from streameval.options import Option, Topic
from streameval.options.shared import IntervalOptions


def _writable(text: str) -> Path:
    """Found out before a long pass, not after it."""
    path = Path(text)
    if path.is_dir():
        raise ValueError(f"{text!r} is a folder")
    if not path.parent.is_dir():
        raise ValueError(f"{text!r} is in no existing folder")
    if path.exists():
        from streameval.storage.checkpoint import DATABASE

        if real_path(path).name.startswith(DATABASE) or path.name.startswith(DATABASE):
            raise ValueError(f"{text!r} is a monitor's database, and would be overwritten")
    return path


def _table_file(text: str) -> Path:
    if Path(text).suffix.lower() not in (".csv", ".parquet", ".json"):
        raise ValueError("the name must end in .csv, .parquet or .json")
    return _writable(text)


def _page_file(text: str) -> Path:
    from streameval.inputs.extras import MissingExtraError
    from streameval.report.extra import require_extra

    try:
        require_extra()
    except MissingExtraError as error:
        raise ValueError(str(error)) from None
    return _writable(text)


def _replaced(sources: Iterable[str], *targets: Path | None) -> str | None:
    existing = [path for path in targets if path and path.is_file()]
    found = (source for source in sources if existing and Path(source).exists())
    return next((source for source in found if any(path.samefile(source) for path in existing)), None)


def _spare(sources: Iterable[str], *targets: Path | None) -> None:
    if source := _replaced(sources, *targets):
        raise typer.BadParameter(f"{source!r} is read by this command, and would be overwritten")


@dataclass(frozen=True, kw_only=True)
class Output(IntervalOptions):
    require: Annotated[
        list[str] | None, Option(Topic.GATES, "RULE", "Exit with 3 unless this holds, as in 'auc >= 0.7'.")
    ] = None
    min_rows: Annotated[
        int,
        Option(
            Topic.GATES,
            "N",
            "Rules and the table pass over smaller slices. Rows that lack a prediction count. A ranking counts groups.",
            parse=not_negative,
        ),
    ] = 1
    json: Annotated[bool, Option(Topic.OUTPUT, "", "Print the result as JSON.")] = False
    html: Annotated[
        Path | None,
        Option(Topic.OUTPUT, "PATH", "Write a report with plots, as one HTML file.", takes=str, parse=_page_file),
    ] = None
    title: Annotated[str | None, Option(Topic.OUTPUT, "TEXT", "The heading of the --html report.", needs=("html",))] = (
        None
    )
    output: Annotated[
        Path | None,
        Option(Topic.OUTPUT, "PATH", "Write every result to .csv, .parquet or .json.", takes=str, parse=_table_file),
    ] = None
    save: Annotated[
        Path | None, Option(Topic.OUTPUT, "PATH", "Write the state, for a later merge.", takes=str, parse=_writable)
    ] = None
    show: Annotated[
        list[str] | None,
        Option(Topic.OUTPUT, "METRIC,...", "The columns of slices and windows, such as gini,ks. The first ranks them."),
    ] = None
    sort_by: Annotated[
        str | None,
        Option(Topic.OUTPUT, "METRIC", "What makes a slice weak. [default: auc, wape, macro.f1, mean or psi]"),
    ] = None
    top: Annotated[
        int, Option(Topic.OUTPUT, "N", "How many slices, windows or classes to print.", parse=not_negative)
    ] = 20

    def __post_init__(self) -> None:
        super().__post_init__()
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
