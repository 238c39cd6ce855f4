"""The options of a monitor. Its join is of its own sort: of logs, on one field, and with a time-out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from streameval.inputs.files import PathLike
from streameval.options import Option, Topic
from streameval.options.shared import (
    By,
    FormatKeywords,
    FormatOptions,
    GroupingOptions,
    InputKeywords,
    IntervalOptions,
    TimeKeywords,
)

if TYPE_CHECKING:
    from streameval.accumulators.accumulator import Accumulator


@dataclass(frozen=True, kw_only=True)
class MonitorOptions(IntervalOptions, FormatOptions, GroupingOptions):
    unwrap: Annotated[
        str | None, Option(Topic.READING, "FIELD|cri", "Each record is text in this field, or in a CRI log.")
    ] = None
    labels: Annotated[
        PathLike | Sequence[PathLike] | None, Option(Topic.LABELS, "LOG", "A log that holds --actual.", takes=list[str])
    ] = None
    id: Annotated[str | None, Option(Topic.LABELS, "COLUMN", "Joins the two logs, and tells a repeated event.")] = None
    label_id: Annotated[str | None, Option(Topic.LABELS, "COLUMN", "Its name in --labels, if that differs.")] = None
    default_label: Annotated[object, Option(Topic.LABELS, "LABEL", "For a prediction that times out.", takes=str)] = (
        None
    )
    label_timeout: Annotated[str | None, Option(Topic.LABELS, "SPAN", "How long a prediction waits. [default: 7d]")] = (
        None
    )
    label_policy: Annotated[
        Literal["first", "last"], Option(Topic.LABELS, "first|last", "Which of an id's labels stands.", takes=str)
    ] = "first"
    max_future: Annotated[str | None, Option(Topic.TIME, "SPAN", "A time further ahead makes a bad line.")] = None
    alerts: Annotated[
        Iterable[str],
        Option(Topic.GATES, "RULE", "Print a JSON line when this changes: 'auc < 0.7'.", "--alert", list[str]),
    ] = ()
    min_rows: Annotated[
        int | None, Option(Topic.GATES, "N", "Alerts pass over smaller groups. [default: 200 a slice, 500 for drift]")
    ] = None
    min_coverage: Annotated[
        float, Option(Topic.GATES, "SHARE", "With this share of its labels, a window is judged before its time-out.")
    ] = 0.9
    reference: Annotated[
        "PathLike | Accumulator[Any] | None",
        Option(
            Topic.GATES,
            "STATE|SPAN",
            "For psi, estimated.auc and change.auc: a state, or 7d for the window then.",
            takes=str,
        ),
    ] = None
    webhook: Annotated[
        str | None, Option(Topic.GATES, "URL", "Post each alert here.", is_secret=True, variable="STREAMEVAL_WEBHOOK")
    ] = None
    notify: Annotated[
        str | Sequence[str] | None,
        Option(
            Topic.GATES,
            "URL",
            "Send each alert through Apprise.",
            takes=list[str],
            is_secret=True,
            variable="STREAMEVAL_NOTIFY",
        ),
    ] = None
    on_alert: Callable[[dict[str, Any]], object] | None = None
    state_dir: Annotated[
        PathLike | None, Option(Topic.RUNNING, "DIR", "Commit progress here, and go on from it.", takes=str)
    ] = None
    drop_history: Annotated[
        bool, Option(Topic.RUNNING, "", "Let a shorter --keep delete what the folder holds.", needs=("state_dir",))
    ] = False
    rejects: Annotated[
        PathLike | None, Option(Topic.RUNNING, "PATH", "For bad lines. [default: DIR/rejects.jsonl]", takes=str)
    ] = None


class MonitorKeywords(InputKeywords, TimeKeywords, FormatKeywords, total=False):
    weight: str | None
    by: By | None
    max_slices: int | None
    cluster: str | None
    window: str | None
    confidence: float
    unwrap: str | None
    labels: PathLike | Sequence[PathLike] | None
    id: str | None
    label_id: str | None
    default_label: object
    label_timeout: str | None
    label_policy: Literal["first", "last"]
    max_future: str | None
    alerts: Iterable[str]
    min_rows: int | None
    min_coverage: float
    reference: "PathLike | Accumulator[Any] | None"
    webhook: str | None
    notify: str | Sequence[str] | None
    on_alert: Callable[[dict[str, Any]], object] | None
    state_dir: PathLike | None
    drop_history: bool
    rejects: PathLike | None
