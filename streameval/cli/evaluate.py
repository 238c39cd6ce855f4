"""The commands that read rows or states and print one result."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from streameval.cli.options import Actual, BinarySettings, Output, Prediction, Reading, RegressionSettings, Weight

if TYPE_CHECKING:
    from streameval.core.accumulator import Accumulator


def binary(
    *,
    prediction: Prediction,
    actual: Actual,
    weight: Weight = None,
    settings: BinarySettings,
    reading: Reading,
    output: Output,
) -> None:
    """AUC, log loss and confusion counts of a two-class model.

    \b
    Examples:
      streameval binary scores.csv --prediction score --actual label
      streameval binary logs/ --prediction p --actual outcome --positive fraud --threshold 0.1 --threshold 0.5
    """
    _evaluate(settings.build(), prediction, actual, weight, reading, output)


def regression(
    *,
    prediction: Prediction,
    actual: Actual,
    weight: Weight = None,
    settings: RegressionSettings,
    reading: Reading,
    output: Output,
) -> None:
    """MAPE, RMSE, R² and their kin for a numeric prediction.

    \b
    Example:
      streameval regression 'logs/*.parquet' --prediction forecast --actual sales --predictors 12
    """
    _evaluate(settings.build(), prediction, actual, weight, reading, output)


def merge(
    *,
    states: Annotated[list[str], typer.Argument(metavar="STATE...", help="Files written by --save, or globs of them.")],
    output: Output,
) -> None:
    """Combine saved states and print the result. One state is just printed.

    \b
    Example:
      streameval merge 'shards/*.state' --save all.state
    """
    from streameval.cli.output import deliver, warn
    from streameval.jobs.merge import merge_files

    total = merge_files(states, warn)
    deliver(total, total.compute(), output)


def _evaluate(
    accumulator: "Accumulator[Any]", prediction: str, actual: str, weight: str | None, reading: Reading, output: Output
) -> None:
    from streameval.cli.output import deliver
    from streameval.cli.progress import progress_bar
    from streameval.jobs.accumulate import run
    from streameval.jobs.columns import Columns

    columns = Columns.of(accumulator, prediction, actual, weight)
    with progress_bar() as progress:
        total = run(reading.source(progress), accumulator, columns, reading.threads)
    deliver(total, total.compute(), output)
