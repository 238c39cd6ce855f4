"""The commands that compare two models."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from streameval.cli.options import Reading, Report, usage
from streameval.cli.settings import RowSettings, ScoreSettings


@dataclass
class Models:
    baseline: Annotated[str, Option(metavar="COLUMN", help="The present model's output.", show_default=False)]
    candidate: Annotated[str, Option(metavar="COLUMN", help="The new model's output.", show_default=False)]


def binary(models: Models, settings: ScoreSettings, reading: Reading, output: Report) -> None:
    """DeLong's paired test on AUC, and paired tests on log loss and Brier score.

    \b
    Example:
      streameval compare binary scores.csv --baseline v1 --candidate v2 --actual label --require 'auc.ci_low > 0'
    """
    _compare(models, settings, reading, output)


def regression(models: Models, settings: RowSettings, reading: Reading, output: Report) -> None:
    """Paired tests on MAE and MSE.

    \b
    Example:
      streameval compare regression sales.parquet --baseline v1 --candidate v2 --actual sales
    """
    _compare(models, settings, reading, output)


def _compare(models: Models, settings: RowSettings, reading: Reading, output: Report) -> None:
    from streameval.cli.gates import Gates
    from streameval.cli.output import local, origin, show, write_page
    from streameval.cli.progress import progress_bar
    from streameval.jobs.compare import Comparison
    from streameval.report.slices import View
    from streameval.report.tables import tables
    from streameval.sources.source import Source

    columns = models.baseline, models.candidate, settings.actual, settings.weight
    with usage():
        comparison = Comparison(settings.build(), *columns, output.confidence)
    gates = Gates(output, comparison.run(Source([]), 1))
    with progress_bar() as progress:
        source = reading.source(progress)
        output.protect(local(source.files))
        result = comparison.run(source, reading.threads)
    show(result, tables(result, View()), result.to_dict() if output.json else None)
    if output.html:
        about = f"Candidate {models.candidate} and baseline {models.baseline} against {settings.actual}"
        write_page(output.html, result, f"{about}, from {origin(source.files)}", View())
    gates.enforce(result)
