"""The commands that read rows or states and print one result."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import streameval as se
from streameval.cli.extras import BinaryQuestions, Extras
from streameval.cli.options import Passes, Reading, usage
from streameval.cli.output_options import Output
from streameval.cli.settings import Grouping, Settings, Windowing, columns_of


def evaluate(
    settings: Settings,
    extras: Extras,
    slicing: Grouping,
    windowing: Windowing,
    reading: Reading,
    passes: Passes,
    output: Output,
) -> None:
    """The command of every kind. The kind's entry gives the classes of `settings` and `extras`, and the help."""
    from streameval.accumulators.accumulator import cells_of
    from streameval.cli.gates import Evidence
    from streameval.cli.output import Delivery
    from streameval.cli.reading import join_answers, opened, origin_of
    from streameval.jobs.accumulate import run
    from streameval.jobs.columns import Columns
    from streameval.jobs.evaluate import tightened
    from streameval.jobs.sizes import SizedColumns

    accumulator = windowing.wrap(slicing.wrap(settings.build()))
    opening = reading.opening()
    with usage():
        times = windowing.time, windowing.time_unit, windowing.time_format, windowing.naive_timezone
        columns = Columns.of(accumulator, slicing.inputs(settings), settings.weight, slicing.keys, *times)
        columns.require_distinct(opening.join.has_labels)
    keeps_every_score = cells_of(accumulator).kind.settings.get("max_buckets") is None
    evidence = Evidence(slicing.names, keeps_every_score, has_labels_joined=opening.join.has_labels)
    delivery = Delivery(accumulator, output, extras, evidence)
    by_size = _by_size(settings, slicing, windowing) if output.html else None
    feeding = columns if by_size is None else SizedColumns(**vars(columns), by_size=by_size)
    with opened(reading, output, settings.is_grouped) as source:
        total = run(source, accumulator, feeding, reading.threads)
        result = extras.second_pass(source, total, columns, opening, output.confidence)
        if result is None and not passes.one_pass:
            result = tightened(source, total, columns, reading.threads).compute(confidence=output.confidence)
    if by_size is not None:
        delivery.show_sizes(by_size.compute(confidence=output.confidence).survey)
    # It is the first pass's state that is saved, since only states with the same focus can merge.
    delivery.deliver(total, result, f"{columns_of(settings)}, from {origin_of(source)}", join_answers(source))


def _by_size(settings: Settings, slicing: Grouping, windowing: Windowing) -> Any:
    """With the same clusters, for its intervals. Windows make it skip the rows that lack a time, as the result does."""
    if (plain := settings.by_size()) is None:
        return None
    sliced = se.Sliced(plain if slicing.cluster is None else se.Clustered(plain))
    return sliced if windowing.time is None else replace(windowing, window="12mo", step=None).wrap(sliced)


class _Merging(StrEnum):
    COPIES = "copies"
    RUNNING_TOTAL = "running-total"


def merge(
    states: Annotated[
        list[str], typer.Argument(metavar="STATE...", help="Files from --save, monitors' folders, or globs.")
    ],
    questions: BinaryQuestions,
    output: Output,
    allow: Annotated[list[_Merging] | None, typer.Option(help="What would count rows twice by mistake.")] = None,
) -> None:
    """Combine saved states and print the result. One state is just printed.

    \b
    Example:
      streameval merge 'shards/*.state' --save all.state
    """
    from streameval.cli.gates import Evidence
    from streameval.cli.output import Delivery, origin
    from streameval.jobs.merge import merge_states, read_states
    from streameval.sources.paths import expand, local_paths

    files = expand(states)
    output.protect_states(local_paths(files), _Merging.RUNNING_TOTAL in (allow or ()))
    parts = read_states(states, allows_copies=_Merging.COPIES in (allow or ()))
    _, total = next(parts)
    delivery = Delivery(total, output, questions, Evidence(is_merged=True))
    # A monitor's folder is one state, whatever files it holds.
    named = Path(states[0]).resolve().name if len(states) == 1 and Path(states[0]).is_dir() else origin(files)
    delivery.deliver(merge_states(total, parts), about=f"From {named}")
