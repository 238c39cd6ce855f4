"""The commands that read rows or states and print one result."""

from dataclasses import dataclass
from typing import Annotated

import typer
from typer import Option

from streameval.cli.options import Lending, Output, Reading, usage
from streameval.cli.settings import BinarySettings, MulticlassSettings, RegressionSettings, Settings, Slicing, Windowing


@dataclass
class Exactness:
    exact: Annotated[
        bool, Option("--exact", help="Exact AUC, average precision and KS at any size, by a second pass if needed.")
    ] = False
    memory: Annotated[str, Option(metavar="SIZE", help="For --exact; rows beyond it go to temporary files.")] = "1GB"


def binary(
    settings: BinarySettings,
    exactness: Exactness,
    lending: Lending,
    slicing: Slicing,
    windowing: Windowing,
    reading: Reading,
    output: Output,
) -> None:
    """AUC, log loss and confusion counts of a two-class model.

    \b
    Examples:
      streameval binary scores.csv --prediction score --actual label --html report.html
      streameval binary logs/ --prediction p --actual outcome --positive fraud --threshold-for recall=0.8
      streameval binary scores.csv --prediction score --actual label --by region --require 'auc >= 0.7'
    """
    if exactness.exact and (slicing.by or windowing.window):
        raise typer.BadParameter("--exact ranks the rows as one; for exact slices or windows use --max-buckets none")
    _evaluate(settings, slicing, windowing, reading, output, lending, exactness.memory if exactness.exact else None)


def regression(
    settings: RegressionSettings, slicing: Slicing, windowing: Windowing, reading: Reading, output: Output
) -> None:
    """MAPE, RMSE, R² and their kin for a numeric prediction.

    \b
    Example:
      streameval regression 'logs/*.parquet' --prediction forecast --actual sales --by store --quantile 0.99
    """
    _evaluate(settings, slicing, windowing, reading, output, Lending())


def multiclass(
    settings: MulticlassSettings, slicing: Slicing, windowing: Windowing, reading: Reading, output: Output
) -> None:
    """Accuracy, F1 and AUC of a model with several classes.

    \b
    Examples:
      streameval multiclass pets.csv --prediction guess --actual species
      streameval multiclass pets.csv --actual species --probability cat=p_cat --probability dog=p_dog
    """
    _evaluate(settings, slicing, windowing, reading, output, Lending())


def merge(
    states: Annotated[
        list[str], typer.Argument(metavar="STATE...", help="Files from --save, monitors' folders, or globs.")
    ],
    lending: Lending,
    output: Output,
) -> None:
    """Combine saved states and print the result. One state is just printed.

    \b
    Example:
      streameval merge 'shards/*.state' --save all.state
    """
    from streameval.cli.output import Delivery, local, origin, warn
    from streameval.jobs.merge import merge_states, read_states
    from streameval.sources.paths import expand

    files = expand(states)
    output.protect_states(local(files))
    parts = read_states(states, warn)
    _, total = next(parts)
    delivery = Delivery(total, output, lending)
    delivery.deliver(merge_states(total, parts), about=f"From {origin(files)}")


def _evaluate(
    settings: Settings,
    slicing: Slicing,
    windowing: Windowing,
    reading: Reading,
    output: Output,
    lending: Lending,
    memory: str | None = None,
) -> None:
    from streameval.cli.output import Delivery, local, origin
    from streameval.cli.progress import progress_bar
    from streameval.jobs import exact
    from streameval.jobs.accumulate import run
    from streameval.jobs.columns import Columns

    accumulator = windowing.wrap(slicing.wrap(settings.build()))
    delivery = Delivery(accumulator, output, lending)
    with usage():
        times = windowing.time, windowing.time_unit, windowing.time_format
        columns = Columns.of(accumulator, settings.predicted(), settings.actual, settings.weight, slicing.by, *times)
        budget = None if memory is None else exact.parse_memory(memory)
    with progress_bar() as progress:
        source = reading.source(progress)
        output.protect(local(source.files))
        total = run(source, accumulator, columns, reading.threads)
        result = exact.refine(source, total, columns, budget, reading.threads, output.confidence) if budget else None
    predicted = settings.predicted()
    scored = predicted if isinstance(predicted, str) else "Class probabilities"
    weighted = f", weighted by {settings.weight}" if settings.weight else ""
    delivery.deliver(total, result, f"{scored} against {settings.actual}{weighted}, from {origin(source.files)}")
