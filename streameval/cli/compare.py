"""The commands that compare models. Each kind's is made from its entry."""

from dataclasses import dataclass
from typing import Annotated

import streameval as se
from streameval.cli.entry import KindEntry, beside_output, column, setting
from streameval.cli.extras import Extras
from streameval.cli.flags import without
from streameval.cli.options import JobFlags, usage
from streameval.cli.output_options import Output
from streameval.options import Options
from streameval.options.job import CompareKeywords, JobOptions

_EXAMPLES = {
    "binary": """
      streameval compare binary scores.csv --baseline v1 --candidate v2 --actual label --require 'auc.ci_low > 0'
      streameval compare binary old.csv --candidate-source new.csv --id order --baseline p --candidate p --actual y
    """,
    "regression": """
      streameval compare regression sales.parquet --baseline v1 --candidate v2 --candidate v3 --actual sales --by store
    """,
    "multiclass": """
      streameval compare multiclass pets.csv --baseline old_guess --candidate new_guess --actual species
      streameval compare multiclass pets.csv --baseline 'old_{class}' --candidate 'new_{class}' \\
        --class cat --class dog --actual species --cluster owner
    """,
    "multilabel": """
      streameval compare multilabel comments.csv --baseline 'old_{label}' --candidate 'new_{label}' \\
        --actual toxic --actual spam --cluster author
    """,
    "forecast": """
      streameval compare forecast sales.csv --baseline 'old_{level}' --candidate 'new_{level}' \\
        --level 0.1=p10 --level 0.9=p90 --actual sales --cluster item
    """,
    "ranking": """
      streameval compare ranking old.csv --candidate-source new.csv --labels grades.csv --id query --id item \\
        --baseline score --candidate score --actual grade --group query
    """,
}
# The inputs that are one model's output.
_OUTPUTS = {"prediction", "value"}


@dataclass(frozen=True, kw_only=True)
class ModelFlags(Options):
    baseline: Annotated[str, column("The present model's output.")]
    candidate: Annotated[list[str], column("A new model's output.")]
    lower_is_positive_for: Annotated[
        list[str] | None, setting("COLUMN", "As --lower-is-positive, for this model alone.")
    ] = None


def help_for(kind: type[KindEntry]) -> str:
    on_auc = ", and DeLong's test on the AUC" if kind.name == "binary" else ""
    examples = f"\b\n    Examples:{_EXAMPLES[kind.name]}" if kind.name in _EXAMPLES else ""
    return f"""Paired t tests on the means of 'streameval {kind.name}'{on_auc}.

    With --cluster, every smooth metric is tested.

    {examples}"""


def flags_for(kind: type[KindEntry]) -> dict[str, type[Options]]:
    """The flags that name a model's output give way to --baseline and --candidate. No test suits a quantile."""
    own = kind.declared().keys()
    unsuited = JobOptions.declared().keys() - CompareKeywords.__optional_keys__ - {"by"}
    return {
        "models": ModelFlags if "higher_is_positive" in own else without(ModelFlags, "lower_is_positive_for"),
        "kind": without(kind, "probability", "quantiles", **dict.fromkeys(own & _OUTPUTS, "")),
        "flags": without(JobFlags, *unsuited, *kind.unsuited_options()),
        "output": without(Output, "save"),
    }


def compare(models: ModelFlags, kind: KindEntry, flags: JobFlags, output: Output) -> None:
    from streameval.cli.running import delivery_for, join_answers, run
    from streameval.jobs.compare import by_name

    shared = {name: columns for name, columns in kind.inputs().items() if name not in _OUTPUTS}
    with usage():
        job = se.Comparison(
            flags.source,
            kind.build(),
            baseline=kind.output_columns(models.baseline),
            candidates={name: kind.output_columns(name) for name in by_name(models.candidate)},
            lower_is_positive=models.lower_is_positive_for or (),
            **(shared | flags.keywords()),
        )
    delivery = delivery_for(job, output, Extras(), job.empty_result, has_labels=flags.labels is not None)
    found = run(job, output)
    noun = "Candidates" if len(models.candidate) > 1 else "Candidate"
    about = f"{noun} {', '.join(models.candidate)} and baseline {models.baseline}{beside_output(shared)}"
    delivery.deliver(found.state, found.result, f"{about}, from {found.origin}", join_answers(found))
