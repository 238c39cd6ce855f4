"""The commands that compare models. Each kind's is made from its entry."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, make_dataclass
from typing import Annotated, Any, ClassVar

import typer
from typer import Option

from streameval.cli.extras import Extras
from streameval.cli.options import Passes, Reading, usage
from streameval.cli.output_options import Output
from streameval.cli.settings import Grouping, Settings, beside_output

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
_CLASS = "{class}"
_LEVEL = "{level}"
_LABEL = "{label}"
# The flags that name one model's output.
_OUTPUT_FLAGS = ("prediction", "probability", "value")
# No test suits a quantile.
_UNUSED_FLAGS = ("quantile",)


@dataclass
class Models:
    baseline: Annotated[str, Option(metavar="COLUMN", help="The present model's output.", show_default=False)]
    candidate: Annotated[
        list[str], Option(metavar="COLUMN", help="A new model's output. Repeatable.", show_default=False)
    ]

    def reversed_columns(self) -> list[str]:
        return []


@dataclass
class ScoredModels(Models):
    lower_is_positive_for: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="As --lower-is-positive, for this model alone. Repeatable.")
    ] = None

    def reversed_columns(self) -> list[str]:
        return self.lower_is_positive_for or []


@dataclass
class StatelessOutput(Output):
    save: ClassVar[None] = None  # type: ignore[misc]


@dataclass
class PairedReading(Reading):
    candidate_source: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="Holds --candidate, and is joined by --id or --by-position. Repeatable."),
    ] = None

    @property
    def candidate_sources(self) -> list[str] | None:
        return self.candidate_source


def help_for(kind: type[Settings]) -> str:
    on_auc = ", and DeLong's test on the AUC" if kind.name == "binary" else ""
    examples = f"\b\n    Examples:{_EXAMPLES[kind.name]}" if kind.name in _EXAMPLES else ""
    return f"""Paired t tests on the means of 'streameval {kind.name}'{on_auc}.

    With --cluster, every smooth metric is tested.

    {examples}"""


def groups_for(kind: type[Settings]) -> dict[str, type]:
    """The classes of the command's flags. Those that name a model's output give way to --baseline and --candidate."""
    flags = {field.name for field in fields(kind)}
    # A class variable is no field, and so no flag. The kind's entry finds a prediction named, as it expects.
    hidden: Any = [
        (name, ClassVar[Any], "" if name in ("prediction", "value") else None)
        for name in flags & {*_OUTPUT_FLAGS, *_UNUSED_FLAGS}
    ]
    settings = make_dataclass(kind.__name__, hidden, bases=(kind,), kw_only=True)
    return {"settings": settings, "models": ScoredModels if "lower_is_positive" in flags else Models}


def compare(
    models: Models,
    settings: Settings,
    slicing: Grouping,
    passes: Passes,
    reading: PairedReading,
    output: StatelessOutput,
) -> None:
    from streameval.accumulators.accumulator import cells_of
    from streameval.cli.gates import Evidence
    from streameval.cli.output import Delivery
    from streameval.cli.reading import join_answers, opened, origin_of
    from streameval.jobs.compare import Comparison, by_name
    from streameval.jobs.focus import TOLERANCE
    from streameval.jobs.together import Local
    from streameval.sources.source import Source

    accumulator = slicing.wrap(settings.build())
    _, *shared = settings.inputs().items()
    join = reading.opening().join
    with usage():
        candidates = {name: _output(name, settings) for name in by_name(models.candidate)}
        named = _output(models.baseline, settings), candidates, dict(shared), settings.weight, slicing.keys
        comparison = Comparison(
            accumulator, *named, slicing.cluster, models.reversed_columns(), output.confidence, join
        )
    keeps_every_score = cells_of(accumulator).kind.settings.get("max_buckets") is None
    evidence = Evidence(slicing.names, keeps_every_score, has_labels_joined=join.has_labels)
    tolerance = math.inf if passes.one_pass else TOLERANCE
    empty = comparison.results(Local(Source([]), 1), tolerance)[0]
    delivery = Delivery(accumulator, output, Extras(), evidence, lambda *_, **__: empty)
    with opened(reading, output, settings.is_grouped) as source:
        result = comparison.run(Local(source, reading.threads), tolerance)
    about = f"Candidate{'s' * (len(candidates) > 1)} {', '.join(candidates)} and baseline {models.baseline}"
    about += beside_output(dict(shared))
    delivery.deliver(accumulator, result, f"{about}, from {origin_of(source)}", join_answers(source))


def _output(text: str, settings: Settings) -> str | Mapping[str, str]:
    """A name that holds {class} stands for a column of probabilities for each --class.

    One that holds {level} stands for a column for each --level, whose own column's name takes its place.
    One that holds {label} stands for a column for each label of a multilabel model.
    """
    if hasattr(settings, "label_names"):
        if _LABEL not in text:
            raise typer.BadParameter(f"{text!r} needs {_LABEL}: with --actual spam, 'old_{_LABEL}' reads old_spam")
        return {label: text.replace(_LABEL, label) for label in settings.label_names()}
    if hasattr(settings, "level_columns"):
        if _LEVEL not in text and len(settings.level_columns()) > 1:
            raise typer.BadParameter(f"{text!r} needs {_LEVEL}: with --level 0.9=p90, 'old_{_LEVEL}' reads old_p90")
        return {str(level): text.replace(_LEVEL, name) for level, name in settings.level_columns()}
    if _CLASS not in text or not hasattr(settings, "classes"):
        return text
    if not settings.classes:
        raise typer.BadParameter(f"{text!r} stands for a column for each class, so name each with --class")
    return {label: text.replace(_CLASS, label) for label in settings.classes}
