"""The commands that read rows or states and print one result."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import streameval as se
from streameval.cli.entry import KindEntry, heading
from streameval.cli.extras import BinaryQuestions, Extras
from streameval.cli.flags import without
from streameval.cli.options import JobFlags, usage
from streameval.cli.output_options import Output
from streameval.options import Option, Options, Topic


def flags_for(kind: type[KindEntry]) -> dict[str, type[Options]]:
    flags = without(JobFlags, "candidate_source", *kind.unsuited_options())
    return {"kind": kind, "flags": flags, "extras": kind.extras}


def evaluate(kind: KindEntry, flags: JobFlags, output: Output, extras: Extras) -> None:
    """The command of every kind."""
    from streameval.cli.running import delivery_for, join_answers, run

    with usage():
        # The bands would keep the rows that expire from the result.
        by_size = kind.by_size() if output.html and flags.keep is None else None
        job = se.Job(flags.source, kind.build(), by_size=by_size, **(kind.inputs() | flags.keywords()))
    delivery = delivery_for(job, output, extras, job.empty_result, has_labels=flags.labels is not None)
    found = run(job, output)
    if found.by_size is not None:
        delivery.show_sizes(found.by_size.compute(confidence=output.confidence).snapshot)
    about = f"{heading(kind.inputs(), flags.weight)}, from {found.origin}"
    delivery.deliver(found.state, found.result, about, join_answers(found))


def _merge_allowances(words: list[str]) -> list[str]:
    if unknown := set(words) - {"copies", "running-total"}:
        raise ValueError(f"{min(unknown)!r} is neither 'copies' nor 'running-total'")
    return words


@dataclass(frozen=True, kw_only=True)
class MergeFlags(Options):
    states: Annotated[list[str], Option(None, "STATE...", "Files from --save, monitors' folders, or globs.")]
    allow: Annotated[
        list[str] | None,
        Option(
            Topic.READING, "copies|running-total", "What would count rows twice by mistake.", parse=_merge_allowances
        ),
    ] = None


def merge(flags: MergeFlags, output: Output, questions: BinaryQuestions) -> None:
    """Combine saved states and print the result. One state is just printed.

    \b
    Example:
      streameval merge 'shards/*.state' --save all.state
    """
    from streameval.accumulators.accumulator import store_of
    from streameval.cli.output import Delivery
    from streameval.jobs.merge import merge_states, read_states
    from streameval.jobs.opening import file_names
    from streameval.sources.files.paths import expand, local_paths

    states, allowed = flags.states, flags.allow or ()
    files = expand(states)
    output.protect_states(local_paths(files), "running-total" in allowed)
    parts = read_states(states, allows_copies="copies" in allowed)
    _, total = next(parts)
    empty_result = partial(total.empty().compute, confidence=output.confidence)
    delivery = Delivery(empty_result, output, questions, store_of(total).key_names)
    # A monitor's folder is one state, whatever files it holds.
    named = Path(states[0]).resolve().name if len(states) == 1 and Path(states[0]).is_dir() else file_names(files)
    merged = merge_states(total, parts)
    delivery.deliver(merged, merged.compute(confidence=output.confidence), f"From {named}")
