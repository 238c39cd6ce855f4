"""What the commands that watch a live model add to a monitor's options."""

from dataclasses import dataclass, field, make_dataclass
from typing import Annotated

from streameval.cli.entry import KindEntry, column
from streameval.cli.options import BandFlags, not_negative
from streameval.options import Option, Options, Topic
from streameval.options.monitor import MonitorOptions


@dataclass(frozen=True, kw_only=True)
class MonitorFlags(BandFlags, MonitorOptions):
    logs: Annotated[list[str], Option(None, "LOG...", "Files, globs, folders or s3:// URIs, or - for standard input.")]
    time: Annotated[str, Option(Topic.TIME, "COLUMN", "Each prediction's time.")] = field()
    window: Annotated[str, Option(Topic.TIME, "SPAN", "A window's length: 15m, 1h, 1d, 1w, 1mo...")] = "1h"
    json: Annotated[bool, Option(Topic.OUTPUT, "", "Print the final result as one line of JSON.")] = False
    listen: Annotated[str | None, Option(Topic.OUTPUT, "HOST:PORT", "Serve /metrics, /healthz and a report.")] = None
    max_exported_slices: Annotated[
        int, Option(Topic.OUTPUT, "N", "The largest slices get series.", parse=not_negative, needs=("listen",))
    ] = 100
    once: Annotated[bool, Option(Topic.RUNNING, "", "Stop at the logs' present end.")] = False


def flags_for(kind: type[KindEntry]) -> dict[str, type[Options]]:
    """A monitor can watch some kinds' scores without any labels."""
    if not kind.has_scores:
        return {"kind": kind}
    optional = Annotated[str | None, column("What really happened. [default: watch the scores alone]")]
    return {
        "kind": make_dataclass(kind.__name__, [("actual", optional, None)], bases=(kind,), frozen=True, kw_only=True)
    }
