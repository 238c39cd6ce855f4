"""Checks a monitor's settings against each other, before anything is opened."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from streameval.core import settings
from streameval.core.errors import InputError
from streameval.core.files import PathLike
from streameval.grouping.calendar import DAY, Duration
from streameval.grouping.windowed import Windowed
from streameval.jobs.columns import Columns, layers
from streameval.monitor.joining import Join
from streameval.monitor.screen import checked_default
from streameval.rules import Rule
from streameval.sources.chunks import Kind, Need


def join(
    accumulator: Windowed[Any],
    columns: Columns,
    labels: PathLike | None,
    id: str | None,
    timeout: str | None,
    default_label: object,
    policy: str,
) -> Join | None:
    last_stands = settings.choice(policy, "label_policy", ("first", "last")) == "last"
    if labels is None and id is None and timeout is None and default_label is None and not last_stands:
        return None
    if labels is None or id is None:
        raise InputError("to join labels, give both labels (--labels) and id (--id)")
    span, keep = Duration.parse("7d" if timeout is None else timeout, "label_timeout"), accumulator._keep
    if keep and (keep.amount < span.amount if keep.unit == span.unit else keep.least_seconds < span.seconds):
        raise InputError(f"keep, {keep}, must cover label_timeout, {span}, or late labels would find their window gone")
    default = None if default_label is None else checked_default(layers(accumulator)[-1], columns, default_label)
    return Join(Need(str(id), Kind.TEXT), span, default, last_stands)


def rules(accumulator: Windowed[Any], texts: Iterable[str]) -> list[Rule]:
    parsed, empty = [Rule.parse(text) for text in settings.several(texts)], accumulator.empty().compute().overall
    for rule in parsed:
        rule.validate(empty)
    return parsed


def max_future(accumulator: Windowed[Any], join: Join | None, given: str | None) -> Duration:
    if given is not None:
        return Duration.parse(given, "max_future")
    spans = [span.seconds // 10 for span in (accumulator._keep, join and join.timeout) if span]
    return Duration(max(60, min([DAY, *spans])), "s")


def log_paths(log: PathLike, labels: PathLike | None, rejects: PathLike | None) -> list[str]:
    paths = [os.fspath(path) for path in (log, labels) if path is not None]
    files = [Path(path).resolve() for path in (*paths, rejects) if path is not None]
    if len(set(files)) < len(files):
        raise InputError("the log, the labels and the rejects must be different files")
    return paths


def fixed_settings(accumulator: Windowed[Any], columns: Columns, join: Join | None) -> dict[str, Any]:
    """What a folder's content depends on. Paths, alerts and limits may change between runs."""
    parts = layers(accumulator)
    return {
        "kind": [part._kind for part in parts],
        **{name: value for part in parts for name, value in part._settings.items() if name != "prototype"},
        **{name: columns.name_of(name) if name in columns.needs else None for name in ("actual", "time", "weight")},
        "prediction": columns.name_of("prediction"),
        "by": [need.name for need in columns.by],
        **columns.options,
        "id": join and join.id.name,
        "label_timeout": join and str(join.timeout),
        "default_label": join and join.default_label,
        "label_policy": "last" if join and join.last_label_stands else "first",
    }
