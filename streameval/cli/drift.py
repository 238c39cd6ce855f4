"""The command that holds a source's scores against a reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

import typer

import streameval as se
from streameval.cli.entry import KindEntry, column, setting
from streameval.cli.extras import Answer, Extras
from streameval.cli.flags import without
from streameval.cli.kinds import BinaryEntry, ScoresEntry
from streameval.cli.options import JobFlags, usage
from streameval.cli.output_options import Output
from streameval.options import Options
from streameval.options.job import JobOptions, JoinOptions
from streameval.options.shared import TimeKeywords

if TYPE_CHECKING:
    from streameval.sources.files.file import File

# Each cut costs every slice and pane up to two buckets. This many serve a reference of about 100 slices.
_MAX_CUTS = 1_024


@dataclass(frozen=True, kw_only=True)
class ReferenceFlags(Options):
    reference: Annotated[
        list[str],
        setting("STATE|SOURCE", "A state of scores or binary, a monitor's folder, or rows with the same columns."),
    ]


@dataclass(frozen=True, kw_only=True)
class DriftEntry(BinaryEntry):
    prediction: Annotated[str | None, column("The model's output, unless both sides are states.")] = None  # type: ignore[assignment]
    actual: Annotated[str | None, column("The labels of a reference that is a source, for the estimates.")] = None  # type: ignore[assignment]
    thresholds: Annotated[
        list[float] | None, setting("NUMBER", "Estimate rates here. [default: the reference's]", "--threshold")
    ] = None

    def unlabelled(self, cuts: Sequence[float] = ()) -> ScoresEntry:
        return ScoresEntry.of(vars(self) | {"thresholds": [*(self.thresholds or ()), *cuts]})


def flags_for() -> dict[str, type[Options]]:
    """A drift has no confidence intervals, and reads each source once."""
    unsuited = "confidence", "cluster", "candidate_source", *KindEntry.unsuited_options()
    return {
        "flags": without(JobFlags, *unsuited, "tolerance", "save_each", "removed"),
        "output": without(Output, "confidence"),
    }


def drift(against: ReferenceFlags, kind: DriftEntry, flags: JobFlags, output: Output) -> None:
    """How far scores have moved from a reference, which needs no labels.

    If the reference has labels, the AUC and the rates are estimated too. That assumes that a score still means what it
    meant in the reference. --actual, --labels and the flags about labels apply to a reference that is a source.
    A --band on the prediction makes no slices, and gives the bins of psi and js. SOURCE may be a state too, such as
    one that a query has saved.

    \b
    Examples:
      streameval drift today.parquet --prediction score --reference launch.state --require 'psi < 0.25'
      streameval drift today.csv --prediction score --reference test.csv --actual label --by region
      streameval drift april.state --reference march.state
    """
    from streameval.accumulators.accumulator import store_of
    from streameval.cli.output import Delivery
    from streameval.cli.running import join_answers, run
    from streameval.jobs.drift import cuts_for, drift_result, load_scores, reference_of
    from streameval.jobs.saved_states import states_among
    from streameval.sources.files.file import file_names
    from streameval.sources.files.paths import expand, local_paths

    flags, edges = _without_band_on(kind.prediction, flags)
    files, own_files = expand(against.reference), expand(flags.sources or ())
    is_state, is_own_state = _are_states(files), _are_states(own_files)
    _check_flags(against, kind, flags, is_state)
    if is_state and is_own_state:
        _refuse_flags_about_rows(kind, flags, has_bins=edges is not None)
    elif kind.prediction is None:
        raise typer.BadParameter("rows need --prediction COLUMN")
    output.protect(local_paths([*files, *own_files]))
    # A focus keeps the reference's buckets from reaching across an edge, and adds no threshold to the estimates.
    focused = replace(kind, focus=[*(kind.focus or ()), *([edge] for edge in edges or ())])
    labelling = focused if kind.actual else focused.unlabelled()
    with usage():
        keywords, past_keywords = _keywords_of_each(flags, labelling, None if is_state else against.reference)
        job = None if is_own_state else se.Job(flags.source, kind.unlabelled().build(), **keywords)
        past = None if is_state else se.Job(against.reference, labelling.build(), **past_keywords)
    # A source has not been read yet, but its empty state is enough to check the rules' names.
    reference = reference_of(past.accumulator if past else load_scores(states_among(files), "the reference"))
    current = job.accumulator if job else load_scores(states_among(own_files), "the current side")
    key_columns = [need.name for need in job.columns.by] if job else store_of(current).key_names
    with usage():
        reference.require_keys(key_columns)
    result_of = partial(drift_result, thresholds=kind.thresholds or (), edges=edges)
    empty_result = partial(result_of, reference, current.empty())
    delivery = Delivery(empty_result, output, Extras(), key_columns, has_labels=flags.labels is not None)
    answers: list[Answer] = []
    if past is not None:
        found = run(past, output)
        reference, answers = reference_of(found.state), join_answers(found)

    about = f"From {file_names(own_files)}"
    if job is not None:
        cuts = cuts_for(reference, bool(flags.by), _MAX_CUTS, edges)
        found = run(se.Job(flags.source, kind.unlabelled(cuts).build(), **keywords), output)
        current, about = found.state, f"{kind.prediction}, from {found.origin}"
    delivery.deliver(current, result_of(reference, current), f"{about}, against {file_names(files)}", answers)


def _keywords_of_each(
    flags: JobFlags, labelling: KindEntry, reference: list[str] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """For the current rows, which have no labels, and for those of the reference, which have no time.

    An option that suits only one of the two, as a delimiter may, goes only to that one.
    """
    from streameval.jobs.useless import useless_for_job

    given, accumulator = flags.keywords() | {"tolerance": math.inf}, labelling.build()
    current = {name: given[name] for name in given.keys() - JoinOptions.declared().keys()}
    current["prediction"] = labelling.inputs().get("prediction")
    if reference is None:
        return current, {}
    past = {name: given[name] for name in given.keys() - TimeKeywords.__optional_keys__ - {"window"}}
    useless_now = useless_for_job(flags.source, accumulator, JobOptions.of(current)).keys()
    useless_then = useless_for_job(reference, accumulator, JobOptions.of(past)).keys()
    # What suits neither stays with the reference, whose job refuses it.
    return (
        {name: current[name] for name in current.keys() - useless_now},
        labelling.inputs() | {name: past[name] for name in past.keys() - (useless_then - useless_now)},
    )


def _without_band_on(prediction: str | None, flags: JobFlags) -> tuple[JobFlags, Sequence[float] | None]:
    """The other slices, and the edges of that band. Within one band, scores could drift only a little."""
    from streameval.inputs.bands import STEPS
    from streameval.sources.names import loose

    if prediction is None:
        return flags, None
    keys = flags.given().get("by", ())
    own = {key: key.edges or STEPS for key in keys if not isinstance(key, str) and loose(key.name) == loose(prediction)}
    if len(set(own.values())) > 1:
        raise typer.BadParameter(f"--band gives the bins of {prediction!r} in two ways; give it once")
    with usage():
        return replace(flags, by=[key for key in keys if key not in own]), next(iter(own.values()), None)


def _are_states(files: Sequence["File"]) -> bool:
    """A pipe cannot be looked into beforehand, and counts as a source."""
    from streameval.state.layout import MAGIC
    from streameval.storage.checkpoint import DATABASE
    from streameval.storage.manifest import MANIFEST

    names = [PurePath(file.path) for file in files]
    if any(name.name in (DATABASE, MANIFEST) or name.suffix == ".state" for name in names):
        return True
    if not files or files[0].size is None or files[0].members:
        return False
    with files[0].open() as raw:
        return bool(raw.read(len(MAGIC)) == MAGIC)


def _refuse_flags_about_rows(kind: DriftEntry, flags: JobFlags, has_bins: bool) -> None:
    useful = ("sources", "thresholds", "prediction") if has_bins else ("sources", "thresholds")
    if useless := [group.flag(name) for group in (kind, flags) for name in group.given() if name not in useful]:
        raise typer.BadParameter(
            f"{useless[0]} has no effect, since both sides are states; `streameval query` chooses their groups"
        )


def _check_flags(against: ReferenceFlags, kind: DriftEntry, flags: JobFlags, is_state: bool) -> None:
    # The settings that say how to read labels, and what they mean. A state has its own.
    of_labels = [kind.flag(name) for name in kind.settings() if name not in ScoresEntry.declared()]
    if flags.is_join:
        of_labels.append("--labels")
    if is_state and (of_labels or kind.actual):
        raise typer.BadParameter(
            f"{[*of_labels, '--actual'][0]} is for a --reference that is a source; "
            "a state has its own labels and settings"
        )
    if of_labels and not kind.actual:
        raise typer.BadParameter(f"{of_labels[0]} is about the reference's labels, so it needs --actual COLUMN")
    if "-" in (flags.sources or ()) and "-" in against.reference:
        raise typer.BadParameter("only one of the source and --reference can be standard input")
