"""The command that holds a source's scores against a reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from streameval.cli.extras import Answer, Extras
from streameval.cli.kinds import BinarySettings, UnlabelledSettings
from streameval.cli.options import Reading, usage
from streameval.cli.output_options import Output
from streameval.cli.settings import Settings, Slicing, Windowing, banded_column

if TYPE_CHECKING:
    from streameval.jobs.columns import Columns
    from streameval.sources.files import File

# Each cut costs every slice and pane up to two buckets. This many serve a reference of about 100 slices.
_MAX_CUTS = 1_024
# The settings that say how to read labels, and what they mean. A state has its own.
_LABEL_SETTINGS = ("positive", "negative", "ignore_label", "logits", "lower_is_positive", "exclusive")


@dataclass(kw_only=True)
class DriftSettings(BinarySettings):
    reference: Annotated[
        list[str],
        Option(
            metavar="STATE|SOURCE",
            help="A state of scores or binary, a monitor's folder, or rows with the same columns. Repeatable.",
            show_default=False,
        ),
    ]
    actual: Annotated[
        str | None, Option(metavar="COLUMN", help="The labels of a reference that is a source, for the estimates.")
    ] = None  # type: ignore[assignment]
    threshold: Annotated[
        list[float] | None, Option(metavar="NUMBER", help="Estimate rates here. Repeatable. [default: the reference's]")
    ] = None

    def unlabelled(self, cuts: Sequence[float] = ()) -> UnlabelledSettings:
        return UnlabelledSettings(
            prediction=self.prediction,
            threshold=[*(self.threshold or ()), *cuts],
            max_buckets=self.max_buckets,
            focus=self.focus,
            weight=self.weight,
            frequency_weights=self.frequency_weights,
            missing=self.missing,
        )


def drift(settings: DriftSettings, slicing: Slicing, windowing: Windowing, reading: Reading, output: Output) -> None:
    """How far scores have moved from a reference, which needs no labels.

    If the reference has labels, the AUC and the rates are estimated too. That assumes that a score still means what it
    meant in the reference. --actual, --labels and the flags about labels apply to a reference that is a source.
    A --band on the prediction makes no slices, and gives the bins of psi and js.

    \b
    Examples:
      streameval drift today.parquet --prediction score --reference launch.state --require 'psi < 0.25'
      streameval drift today.csv --prediction score --reference test.csv --actual label --by region
    """
    from streameval.cli.gates import Evidence
    from streameval.cli.output import Delivery, origin
    from streameval.cli.reading import opened, origin_of
    from streameval.jobs.accumulate import run
    from streameval.jobs.drift import cuts_for, drift_result, load_reference, reference_of
    from streameval.sources.paths import expand, local_paths

    def current_with(cuts: Sequence[float]) -> Any:
        return windowing.wrap(slicing.wrap(settings.unlabelled(cuts).build()))

    slicing, edges = _without_band_on(settings.prediction, slicing)
    files = expand(settings.reference)
    is_state = _are_states(files)
    _check_flags(settings, reading, is_state)
    output.protect(local_paths(files))
    columns = _columns(current_with(()), settings.unlabelled(), slicing, windowing)
    # A focus keeps the reference's buckets from reaching across an edge, and adds no threshold to the estimates.
    focused = replace(settings, focus=[*(settings.focus or ()), *map(repr, edges or ())])
    labelling = focused if settings.actual else focused.unlabelled()
    state = load_reference(settings.reference) if is_state else slicing.wrap(labelling.build())
    # A source has not been read yet, but its empty state is enough to check the rules' names.
    reference = reference_of(state)
    with usage():
        reference.require_keys(slicing.names)
    thresholds = settings.threshold or ()
    results = partial(drift_result, reference, thresholds=thresholds, edges=edges)
    keeps_every_score = settings.max_buckets.lower() == "none"
    evidence = Evidence(slicing.names, keeps_every_score, has_labels_joined=reading.opening().join.has_labels)
    delivery = Delivery(current_with(()), output, Extras(), evidence, results)
    answers: list[Answer] = []
    if not is_state:
        own_reading = replace(reading, sources=settings.reference, sql=None)
        state, answers = _read_reference(state, labelling, slicing, own_reading, output)
        reference = reference_of(state)

    current = current_with(cuts_for(reference, bool(slicing.keys), _MAX_CUTS, edges))
    unjoined = replace(reading, labels=None, id=None, label_id=None, by_position=False, default_label=None)
    with opened(unjoined, output) as source:
        total = run(source, current, columns, reading.threads)
    result = drift_result(reference, total, thresholds, output.confidence, edges)
    about = f"{settings.prediction}, from {origin_of(source)}, against {origin(files)}"
    delivery.deliver(total, result, about, answers)


def _without_band_on(prediction: str, slicing: Slicing) -> tuple[Slicing, Sequence[float] | None]:
    """The other slices, and the edges of that band. Within one band, scores could drift only a little."""
    from streameval.inputs.bands import STEPS
    from streameval.sources.names import loose

    bands = {text: banded_column(text) for text in slicing.band or ()}
    own = {text: band.edges or STEPS for text, band in bands.items() if loose(band.name) == loose(prediction)}
    if len(set(own.values())) > 1:
        raise typer.BadParameter(f"--band gives the bins of {prediction!r} in two ways; give it once")
    return replace(slicing, band=[text for text in bands if text not in own]), next(iter(own.values()), None)


def _are_states(files: Sequence["File"]) -> bool:
    """A pipe cannot be looked into beforehand, and counts as a source."""
    from streameval.state.layout import MAGIC
    from streameval.storage.checkpoint import DATABASE

    names = [PurePath(file.path) for file in files]
    if any(name.name == DATABASE or name.suffix == ".state" for name in names):
        return True
    if files[0].size is None or files[0].members:
        return False
    with files[0].open() as raw:
        return bool(raw.read(len(MAGIC)) == MAGIC)


def _check_flags(settings: DriftSettings, reading: Reading, is_state: bool) -> None:
    flags = [f"--{name.replace('_', '-')}" for name in _LABEL_SETTINGS if getattr(settings, name)]
    if reading.opening().is_join:
        flags.append("--labels")
    if is_state and (flags or settings.actual):
        raise typer.BadParameter(
            f"{[*flags, '--actual'][0]} is for a --reference that is a source; a state has its own labels and settings"
        )
    if flags and not settings.actual:
        raise typer.BadParameter(f"{flags[0]} is about the reference's labels, so it needs --actual COLUMN")
    if "-" in (reading.sources or ()) and "-" in settings.reference:
        raise typer.BadParameter("only one of the source and --reference can be standard input")


def _columns(accumulator: Any, settings: Settings, slicing: Slicing, windowing: Windowing) -> "Columns":
    from streameval.jobs.columns import Columns

    times = windowing.time, windowing.time_unit, windowing.time_format, windowing.naive_timezone
    with usage():
        return Columns.of(accumulator, settings.inputs(), settings.weight, slicing.keys, *times)


def _read_reference(
    blank: Any, settings: Settings, slicing: Slicing, reading: Reading, output: Output
) -> tuple[Any, list[Answer]]:
    """With the counts of its join, if it has one."""
    from streameval.cli.reading import join_answers, opened
    from streameval.jobs.accumulate import run

    columns = _columns(blank, settings, slicing, Windowing())
    with usage():
        columns.require_distinct(reading.opening().join.has_labels)
    with opened(reading, output) as source:
        return run(source, blank, columns, reading.threads), join_answers(source)
