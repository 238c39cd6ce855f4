"""The commands that watch a live model."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streameval.cli.settings import BinarySettings, Clock, MulticlassSettings, RegressionSettings, Slicing


class LabelPolicy(StrEnum):
    first = "first"
    last = "last"


@dataclass(kw_only=True)
class Watching(Clock):
    log: Annotated[str, Argument(metavar="LOG", help="A JSON Lines file to follow, or - for standard input.")]
    time: Annotated[str, Option(metavar="COLUMN", help="Each prediction's time.", show_default=False)]
    window: Annotated[str, Option(metavar="SPAN", help="A window's length: 15m, 1h, 1d, 1w, 1mo...")] = "1h"
    keep: Annotated[str | None, Option(metavar="SPAN", help="Drop panes older than this. [default: keep all]")] = None
    labels: Annotated[str | None, Option(metavar="LOG", help="A second log, which holds --actual.")] = None
    id: Annotated[str | None, Option(metavar="COLUMN", help="The field on which the two logs join.")] = None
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
    confidence: Annotated[float, Option(metavar="LEVEL", help="Of the confidence intervals.")] = 0.95
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="Serve /metrics and /healthz.")] = None
    max_exported_slices: Annotated[int, Option(metavar="N", min=0, help="The largest slices get series.")] = 100
    once: Annotated[bool, Option("--once", help="Stop at the logs' present end.")] = False
    json: Annotated[bool, Option("--json", help="Print the final result as one line of JSON.")] = False


def binary(settings: BinarySettings, slicing: Slicing, watching: Watching) -> None:
    """Watch a two-class model.

    \b
    Example:
      streameval monitor binary scores.jsonl --prediction score --time at --state-dir state \\
        --labels outcomes.jsonl --id order --actual fraud --label-timeout 7d --alert 'auc < 0.7' --min-rows 500
    """
    from streameval.cli.watch import watch

    watch(settings, slicing, watching)


def regression(settings: RegressionSettings, slicing: Slicing, watching: Watching) -> None:
    """Watch a numeric prediction.

    \b
    Example:
      streameval monitor regression trips.jsonl --prediction eta --actual took --time at --window 15m --keep 1d
    """
    from streameval.cli.watch import watch

    watch(settings, slicing, watching)


def multiclass(settings: MulticlassSettings, slicing: Slicing, watching: Watching) -> None:
    """Watch a model with several classes.

    \b
    Example:
      streameval monitor multiclass tickets.jsonl --prediction routed --actual team --time at --listen 127.0.0.1:9464
    """
    from streameval.cli.watch import watch

    watch(settings, slicing, watching)
