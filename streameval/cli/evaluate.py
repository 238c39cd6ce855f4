"""The command of each kind, which reads rows and prints one result."""

import streameval as se
from streameval.cli.entry import KindEntry, heading
from streameval.cli.extras import Extras
from streameval.cli.flags import without
from streameval.cli.options import JobFlags, usage
from streameval.cli.output_options import Output
from streameval.options import Options


def flags_for(kind: type[KindEntry]) -> dict[str, type[Options]]:
    flags = without(JobFlags, "candidate_source", *kind.unsuited_options())
    return {"kind": kind, "flags": flags, "extras": kind.extras}


def evaluate(kind: KindEntry, flags: JobFlags, output: Output, extras: Extras) -> None:
    """The command of every kind."""
    from streameval.cli.running import delivery_for, join_answers, run

    with usage():
        # The bands would keep the rows that expire from the result, and lack those that are not read again.
        by_size = kind.by_size() if output.html and flags.keep is None and flags.save_each is None else None
        job = se.Job(flags.source, kind.build(), by_size=by_size, **(kind.inputs() | flags.keywords()))
    delivery = delivery_for(job, output, extras, job.empty_result, has_labels=flags.labels is not None)
    found = run(job, output)
    if found.by_size is not None:
        delivery.show_sizes(found.by_size.compute(confidence=output.confidence).snapshot)
    about = f"{heading(kind.inputs(), flags.weight)}, from {found.origin}"
    delivery.deliver(found.state, found.result, about, join_answers(found))
