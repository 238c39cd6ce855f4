"""The options of the commands that watch a live model."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from streameval.cli.options import Formats
from streameval.cli.settings import Clock, Settings


class LabelPolicy(StrEnum):
    first = "first"
    last = "last"


@dataclass(kw_only=True)
class Watching(Clock, Formats):
    logs: Annotated[
        list[str], Argument(metavar="LOG...", help="Files, globs, folders or s3:// URIs, or - for standard input.")
    ]
    time: Annotated[str, Option(metavar="COLUMN", help="Each prediction's time.", show_default=False)]
    window: Annotated[str, Option(metavar="SPAN", help="A window's length: 15m, 1h, 1d, 1w, 1mo...")] = "1h"
    keep: Annotated[str | None, Option(metavar="SPAN", help="Drop panes older than this. [default: keep all]")] = None
    unwrap: Annotated[str | None, Option(metavar="FIELD", help="Each record is text inside this field.")] = None
    labels: Annotated[list[str] | None, Option(metavar="LOG", help="A log that holds --actual. Repeatable.")] = None
    id: Annotated[str | None, Option(metavar="COLUMN", help="The field on which the two logs join.")] = None
    label_id: Annotated[str | None, Option(metavar="COLUMN", help="Its name in --labels, if that differs.")] = None
    label_timeout: Annotated[str | None, Option(metavar="SPAN", help="How long a prediction waits. [default: 7d]")] = (
        None
    )
    default_label: Annotated[str | None, Option(metavar="LABEL", help="For a prediction that times out.")] = None
    label_policy: Annotated[LabelPolicy, Option(help="Which of an id's labels stands.")] = LabelPolicy.first
    state_dir: Annotated[Path | None, Option(metavar="DIR", help="Commit progress here, and go on from it.")] = None
    rejects: Annotated[Path | None, Option(metavar="PATH", help="For bad lines. [default: DIR/rejects.jsonl]")] = None
    max_future: Annotated[str | None, Option(metavar="SPAN", help="A time further ahead makes a bad line.")] = None
    alert: Annotated[
        list[str] | None, Option(metavar="RULE", help="Print a JSON line when this changes: 'auc < 0.7'. Repeatable.")
    ] = None
    min_rows: Annotated[int, Option(metavar="N", min=0, help="Alerts pass over smaller windows and slices.")] = 1
    reference: Annotated[
        str | None,
        Option(metavar="STATE|SPAN", help="For psi, estimated.auc and change.auc: a state, or 7d for the window then."),
    ] = None
    webhook: Annotated[
        str | None, Option(metavar="URL", envvar="STREAMEVAL_WEBHOOK", hide_input=True, help="Post each alert here.")
    ] = None
    confidence: Annotated[float, Option(metavar="LEVEL", help="Of the confidence intervals.")] = 0.95
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="Serve /metrics, /healthz and a report.")] = None
    max_exported_slices: Annotated[int, Option(metavar="N", min=0, help="The largest slices get series.")] = 100
    once: Annotated[bool, Option("--once", help="Stop at the logs' present end.")] = False
    json: Annotated[bool, Option("--json", help="Print the final result as one line of JSON.")] = False


def watchable(kind: type[Settings]) -> type[Settings]:
    """The kind's flags for a monitor, which can watch some kinds' scores without any labels."""
    if not kind.has_scores:
        return kind
    base: Any = kind

    @dataclass(kw_only=True)
    class WithOptionalActual(base):  # type: ignore[misc]
        actual: Annotated[
            str | None, Option(metavar="COLUMN", help="What really happened. [default: watch the scores alone]")
        ] = None

        def inputs(self) -> Mapping[str, Any]:
            return {name: columns for name, columns in super().inputs().items() if columns is not None}

    return WithOptionalActual
