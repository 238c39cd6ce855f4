"""What the commands that run a job share."""

import sys
from collections.abc import Callable
from dataclasses import asdict

import pyarrow as pa

from streameval.cli.extras import Answer, Extras
from streameval.cli.output import Delivery
from streameval.cli.output_options import Output
from streameval.cli.progress import progress_bar
from streameval.inputs.errors import listed
from streameval.jobs.job import Evaluation, Job
from streameval.report.formatting import TextTable, printable
from streameval.results.result import Result


def delivery_for(
    job: Job, output: Output, extras: Extras, empty_result: Callable[[], Result], has_labels: bool
) -> Delivery:
    return Delivery(empty_result, output, extras, [need.name for need in job.columns.by], has_labels)


def run(job: Job, output: Output) -> Evaluation:
    """With a progress bar, and after a check that no output would overwrite a file that is read."""
    if job.options.threads is not None:
        # Slices and windows are read out on as many threads as Arrow's own pool has.
        pa.set_cpu_count(job.options.threads)
    with progress_bar() as progress:
        found = job.run(progress=progress, on_open=output.protect)
    if found.scored is not None:
        news = listed(found.scored, 3) if found.scored else "no file, since none is new or has changed"
        print(f"Read {printable(news)}", file=sys.stderr)
    return found


def join_answers(found: Evaluation) -> list[Answer]:
    if found.join is None:
        return []
    counts = asdict(found.join)
    rows = [[name.replace("_", " ").capitalize(), f"{count:,}"] for name, count in counts.items()]
    return [Answer("join", counts, TextTable(rows, title="Join"))]
