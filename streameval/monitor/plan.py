"""Checks a monitor's settings against each other, before anything is opened."""

import logging
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from streameval.accumulators.accumulator import Accumulator, description_of, layers_of, store_of
from streameval.accumulators.windowed import Windowed, timeline_of
from streameval.inputs import settings
from streameval.inputs.calendar import DAY, Duration
from streameval.inputs.errors import InputError, StreamevalError, quoted
from streameval.inputs.files import PathLike, real_path
from streameval.jobs.columns import Columns
from streameval.jobs.useless import possible_formats, refuse_useless, useless_for_formats
from streameval.jobs.wrapping import wrapped
from streameval.monitor.alarms import require_answerable
from streameval.monitor.joining import Join
from streameval.monitor.logs import refuse_overlap
from streameval.monitor.outlook import Outlook
from streameval.monitor.references import References
from streameval.monitor.scores import is_of_scores, scores_beside
from streameval.monitor.scoring import series_of
from streameval.monitor.screen import checked_default
from streameval.options.monitor import MonitorOptions
from streameval.results.rules import Rule
from streameval.sources.chunks import Need, ReadAs
from streameval.state.kind import Form

logger = logging.getLogger("streameval")

Logs: TypeAlias = PathLike | Sequence[PathLike]


def require_platform() -> None:
    """On Windows a pipe cannot be polled, and a file that is held open cannot be renamed by whoever rotates it."""
    if sys.platform == "win32":
        raise StreamevalError(
            "the monitor runs only on Linux and macOS, because on Windows it cannot follow pipes and rotating files; "
            "run it in WSL or in a container"
        )


def watched(given: Accumulator[Any], options: MonitorOptions, has_actual: bool) -> Windowed[Any]:
    """The accumulator that gives the settings. Without an actual, it is the one for the scores alone."""
    has_windows = isinstance(given, Windowed) or options.window is not None
    accumulator = wrapped(given, options) if has_windows else given
    if not isinstance(accumulator, Windowed) or store_of(accumulator).rows_seen:
        raise InputError(
            "a monitor takes its settings from a Windowed accumulator without rows, or from a plain one with time and "
            f"window, not {quoted(given)}"
        )
    if any(given.form is Form.GROUP for given in store_of(accumulator).kind.inputs.values()):
        raise InputError(
            "a monitor cannot score rankings, since a log never says that a group has all its rows; "
            "run accumulate (streameval ranking) on the finished logs, with windows if you want them"
        )
    return accumulator if has_actual else scores_beside(accumulator) or accumulator


def join(accumulator: Windowed[Any], columns: Columns, options: MonitorOptions) -> Join | None:
    labels, id, label_id = options.labels, options.id, options.label_id
    timeout, default_label = options.label_timeout, options.default_label
    last_stands = settings.choice(options.label_policy, "label_policy", ("first", "last")) == "last"
    if all(setting is None for setting in (labels, id, label_id, timeout, default_label)) and not last_stands:
        return None
    kind = store_of(accumulator).kind
    if is_of_scores(accumulator):
        raise InputError("to join labels, say which of their fields is the outcome with actual (--actual)")
    if not kind.inputs.keys() >= {"prediction", "actual"}:
        raise InputError(
            f"late labels join an actual to a prediction, but this accumulator takes only {' and '.join(kind.inputs)}; "
            "leave out labels (--labels), id (--id) and the settings of labels"
        )
    actual = kind.inputs["actual"]
    if "actual" in columns.matrices or (actual.form is Form.LABEL and actual.matrix_columns):
        raise InputError(
            "late labels (--labels) bring one value for each id, but here the actual has several; "
            "log the actuals beside the predictions, or run a binary monitor for each label"
        )
    if labels is None or id is None:
        raise InputError("to join labels, give both labels (--labels) and id (--id)")
    span, timeline = Duration.parse("7d" if timeout is None else timeout, "label_timeout"), timeline_of(accumulator)
    keep, size = timeline.keep, timeline.calendar.size
    if keep and (keep.amount < span.amount if keep.unit == span.unit else keep.least_seconds < span.seconds):
        raise InputError(
            f"keep (--keep), {keep}, must cover label_timeout (--label-timeout), {span}, "
            "or late labels would find their window gone"
        )
    default = None if default_label is None else checked_default(kind, columns, default_label)
    if keep and default is not None and not last_stands and keep.seconds < span.seconds + size.seconds:
        logger.warning(
            f"with a default label, a window is provisional until label_timeout, {span}, after its end, and keep "
            f"(--keep), {keep}, drops it by then. Alerts still judge it before it goes, but no result shows it "
            f"final; make keep at least {size} longer than the time-out"
        )
    own_id = Need(str(id), ReadAs.TEXT)
    return Join(own_id, own_id if label_id is None else Need(str(label_id), ReadAs.TEXT), span, default, last_stands)


def alarms(
    accumulator: Windowed[Any], columns: Columns, references: References | None, texts: Iterable[str], confidence: float
) -> list[Rule]:
    parsed = [Rule.parse(text) for text in settings.several(texts)]
    empty = Outlook(*series_of(accumulator), references, np.empty((0, 2), np.int64), confidence)
    for rule in parsed:
        require_answerable(rule, empty, [need.name for need in columns.by])
    return parsed


def max_future(accumulator: Windowed[Any], join: Join | None, given: str | None) -> Duration:
    if given is not None:
        return Duration.parse(given, "max_future")
    spans = [span.seconds // 10 for span in (timeline_of(accumulator).keep, join and join.timeout) if span]
    return Duration(max(60, min([DAY, *spans])), "s")


def log_paths(log: Logs, options: MonitorOptions) -> list[list[str]]:
    """Those of the predictions, and those of the labels if they have their own."""
    paths = [_paths(given) for given in (log, options.labels) if given is not None]
    groups = [{real_path(path) for path in group} for group in paths]
    if options.rejects:
        groups.append({real_path(options.rejects)})
    if len(set().union(*groups)) < sum(map(len, groups)):
        raise InputError("the log, the labels and the rejects must be different files")
    if options.labels is not None:
        refuse_overlap(*paths)
    # The name of a log says nothing of the records that are wrapped in it.
    if options.unwrap is None:
        refuse_useless(options, useless_for_formats(options, possible_formats(options.format, *paths)))
    return paths


def _paths(given: Logs) -> list[str]:
    paths = [given] if isinstance(given, str | os.PathLike) else list(given)
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"a monitor follows files, globs or folders, given by their paths, not {quoted(given)}")
    return [os.fspath(path) for path in paths]


def fixed_settings(accumulator: Windowed[Any], columns: Columns, join: Join | None) -> dict[str, Any]:
    """What a folder's content depends on. Paths, alerts, limits, `keep` and the time-out may change between runs."""
    layers = [description_of(layer) for layer in layers_of(accumulator)]
    left_out = "prototype", "bucket_budget"
    return {
        "kind": [layer["kind"] for layer in layers],
        **{name: value for layer in layers for name, value in layer["settings"].items() if name not in left_out},
        **{name: columns.name_of(name) for name in (*store_of(accumulator).kind.inputs, "time")},
        "weight": columns.name_of("weight") if "weight" in columns.needs else None,
        "cluster": columns.name_of("cluster") if "cluster" in columns.needs else None,
        "by": [need.name for need in columns.by],
        "bands": columns.bands or None,
        **columns.options,
        "id": join and join.id.name,
        "default_label": join and join.default_label,
        "label_policy": "last" if join and join.last_label_stands else "first",
    }
