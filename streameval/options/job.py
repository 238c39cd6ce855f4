"""The options of a job, and for editors the keywords of each function that runs one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Required

from streameval.inputs.files import PathLike
from streameval.options import Option, Options, Topic
from streameval.options.shared import (
    By,
    FormatKeywords,
    FormatOptions,
    GroupingOptions,
    InputKeywords,
    IntervalOptions,
    TimeKeywords,
)

_JOINED = ("labels", "candidate_source")


@dataclass(frozen=True, kw_only=True)
class SourceOptions(FormatOptions):
    sheet: Annotated[
        str | None,
        Option(Topic.READING, "NAME", "Of a workbook. [default: the one with the columns]", formats=("xlsx",)),
    ] = None
    allow: Annotated[
        str | Sequence[str],
        Option(
            Topic.READING, "WHAT", "Read what only looks like a mistake. A refusal says which word.", takes=list[str]
        ),
    ] = ()
    grouped: Annotated[
        bool, Option(Topic.READING, "", "Each group's rows follow one another, so they need no sorting.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class JoinOptions(Options):
    """`labels` and `candidate_source` are sources."""

    labels: Annotated[
        object, Option(Topic.LABELS, "SOURCE", "Holds --actual, and any column that the source lacks.", takes=list[str])
    ] = None
    candidate_source: Annotated[
        object,
        Option(Topic.LABELS, "SOURCE", "Holds --candidate, and is joined by --id or --by-position.", takes=list[str]),
    ] = None
    id: Annotated[
        str | Sequence[str] | None,
        Option(Topic.LABELS, "COLUMN", "Join --labels by this key.", takes=list[str], needs=_JOINED),
    ] = None
    label_id: Annotated[
        str | Sequence[str] | None,
        Option(
            Topic.LABELS, "COLUMN", "The key's name in --labels, if it differs.", takes=list[str], needs=("labels",)
        ),
    ] = None
    by_position: Annotated[bool, Option(Topic.LABELS, "", "Join --labels row by row.", needs=_JOINED)] = False
    default_label: Annotated[
        object,
        Option(
            Topic.LABELS, "LABEL", "For an id that is not in --labels. [default: skip]", takes=str, needs=("labels",)
        ),
    ] = None

    @property
    def is_join(self) -> bool:
        return self.labels is not None or self.candidate_source is not None


@dataclass(frozen=True, kw_only=True)
class JobOptions(IntervalOptions, JoinOptions, SourceOptions, GroupingOptions):
    tolerance: Annotated[
        float,
        Option(
            Topic.PRECISION,
            "",
            "Do not read the source again, even if crowded scores leave an AUC in doubt.",
            "--one-pass",
            parse=lambda _: math.inf,
        ),
    ] = 1e-4
    exact: Annotated[
        bool,
        Option(Topic.PRECISION, "", "Exact AUC, average precision and KS at any size, by a second pass if needed."),
    ] = False
    save_each: Annotated[
        PathLike | None,
        Option(Topic.RUNNING, "DIR", "Keep a state for each file here, and read only what has changed.", takes=str),
    ] = None
    removed: Annotated[
        str | None,
        Option(Topic.RUNNING, "keep|drop", "What --save-each does with a file that has gone.", needs=("save_each",)),
    ] = None
    threads: Annotated[int | None, Option(Topic.RUNNING, "N", "[default: every core]")] = None
    memory: Annotated[
        str | int,
        Option(Topic.RUNNING, "SIZE", "For a join, a sort, a query or --exact; the rest goes to files.", takes=str),
    ] = "1GB"


class SourceKeywords(FormatKeywords, total=False):
    """Those that every function with a source takes."""

    weight: str | None
    sheet: str | None
    allow: str | Sequence[str]
    labels: object
    id: str | Sequence[str] | None
    label_id: str | Sequence[str] | None
    by_position: bool
    default_label: object
    threads: int | None
    memory: str | int


class _AnyKindKeywords(SourceKeywords, InputKeywords, total=False):
    grouped: bool
    max_slices: int | None


class AccumulateKeywords(_AnyKindKeywords, TimeKeywords, total=False):
    """Beside `by`, `cluster` and `window`."""

    save_each: PathLike | None
    removed: str | None


class EvaluateKeywords(AccumulateKeywords, total=False):
    """Beside `by` and `window`."""

    cluster: str | None
    confidence: float
    tolerance: float


class JobKeywords(EvaluateKeywords, total=False):
    by: By | None
    window: str | None
    exact: bool


class ExactKeywords(SourceKeywords, total=False):
    prediction: Required[str]
    actual: Required[str]
    cluster: str | None
    confidence: float


class CompareKeywords(_AnyKindKeywords, total=False):
    """Beside `by`."""

    candidate_source: object
    cluster: str | None
    confidence: float
    tolerance: float
