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
_ONLY_FOR_CURRENT_ROWS = {*TimeKeywords.__optional_keys__, "window", "save_each", "removed"}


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
        "flags": without(JobFlags, *unsuited, "tolerance"),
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
    from streameval.jobs.drift import cuts_for, drift_result, reference_of
    from streameval.sources.files.file import file_names
    from streameval.sources.files.paths import expand, local_paths

    flags, edges = _without_band_on(kind.prediction, flags)
    past_files, current_files = expand(against.reference), expand(flags.sources or ())
    past_is_state, current_is_state = _are_states(past_files), _are_states(current_files)
    _check_flags(against, kind, flags, past_is_state)
    if current_is_state:
        _check_flags_for_a_current_state(kind, flags, past_is_state, has_bins=edges is not None)
    if kind.prediction is None and not (past_is_state and current_is_state):
        raise typer.BadParameter("rows need --prediction COLUMN")
    output.protect(local_paths([*past_files, *current_files]))
    # A focus keeps the reference's buckets from reaching across an edge, and adds no threshold to the estimates.
    focused = replace(kind, focus=[*(kind.focus or ()), *([edge] for edge in edges or ())])
    labelling = focused if kind.actual else focused.unlabelled()
    with usage():
        keywords, past_keywords = _keywords_of_each(flags, labelling, None if past_is_state else against.reference)

    # Rows are not read yet, but their empty states are enough to check the rules' names.
    if current_is_state:
        current, about = _loaded(flags.sources or [], current_files, "the current side")
        key_columns: Sequence[str] = store_of(current).key_names
        if flags.by and not key_columns:
            raise typer.BadParameter(f"--by has no effect, since {about} has no slices")
    else:
        with usage():
            job = se.Job(flags.source, kind.unlabelled().build(), **keywords)
        current, key_columns = job.accumulator, [need.name for need in job.columns.by]
    if past_is_state:
        past, origin = _loaded(against.reference, past_files, "the reference")
    else:
        with usage():
            past_job = se.Job(against.reference, labelling.build(), **past_keywords)
        past = past_job.accumulator
    reference, result_of = reference_of(past), partial(drift_result, thresholds=kind.thresholds or (), edges=edges)
    with usage():
        reference.require_keys(key_columns)
    empty_result = partial(result_of, reference, current.empty())
    delivery = Delivery(empty_result, output, Extras(), key_columns, has_labels=flags.labels is not None)

    answers: list[Answer] = []
    if not past_is_state:
        found = run(past_job, output)
        reference, answers, origin = reference_of(found.state), join_answers(found), file_names(past_files)
    if not current_is_state:
        cuts = cuts_for(reference, bool(flags.by), _MAX_CUTS, edges)
        found = run(se.Job(flags.source, kind.unlabelled(cuts).build(), **keywords), output)
        current, about = found.state, f"{kind.prediction}, from {found.origin}"
    delivery.deliver(current, result_of(reference, current), f"{about}, against {origin}", answers)


def _loaded(paths: Sequence[str], files: Sequence["File"], side: str) -> tuple["se.Accumulator[Any]", str]:
    """The sum of one side's states, and their names."""
    from streameval.jobs.drift import load_scores
    from streameval.jobs.saved_states import origin_of_states, states_among

    states = states_among(files)
    return load_scores(states, side), origin_of_states(paths, states)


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
    past = {name: given[name] for name in given.keys() - _ONLY_FOR_CURRENT_ROWS}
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


def _check_flags_for_a_current_state(kind: DriftEntry, flags: JobFlags, past_is_state: bool, has_bins: bool) -> None:
    given = {name: group.flag(name) for group in (kind, flags) for name in group.given()}
    if past_is_state:
        useful = {"sources", "thresholds", "prediction"} if has_bins else {"sources", "thresholds"}
    else:
        useful = given.keys() - _ONLY_FOR_CURRENT_ROWS
    if "by" in given and past_is_state:
        raise typer.BadParameter(
            "--by and --band make no slices of states; `streameval query` chooses those. For bins of your own, name "
            "the scores with --prediction, and give --band that name"
        )
    if useless := [flag for name, flag in given.items() if name not in useful]:
        raise typer.BadParameter(f"{useless[0]} has no effect on a state; `streameval query` chooses its groups")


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
