"""Checks a monitor's settings against each other, before anything is opened."""

import logging
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval import storage
from streameval.accumulators.accumulator import LIMITS, Accumulator, description_of, layers_of, store_of
from streameval.accumulators.sliced import Sliced
from streameval.accumulators.windowed import Windowed, timeline_of
from streameval.inputs import settings
from streameval.inputs.calendar import DAY, Duration
from streameval.inputs.defaults import BUCKET_BUDGET
from streameval.inputs.errors import InputError, StreamevalError, quoted
from streameval.inputs.files import PathLike, real_path
from streameval.inputs.timeline import Timeline
from streameval.jobs.columns import Columns
from streameval.jobs.drift import has_labels, has_scores, is_of_scores, reference_of
from streameval.jobs.useless import possible_formats, refuse_useless, useless_for_formats
from streameval.jobs.wrapping import wrapped
from streameval.metrics.scores import ScoreAccumulator
from streameval.monitor.alerts import Judging
from streameval.monitor.database import REJECTS, Database
from streameval.monitor.join import JoinPlan
from streameval.monitor.logs import FeedOptions, refuse_overlap
from streameval.monitor.outlook import SavedReference
from streameval.monitor.receivers import Receiver, receivers_of
from streameval.monitor.rules import AlertRule
from streameval.monitor.scorer import Scorer, Scoring
from streameval.monitor.screen import Screen
from streameval.options.monitor import MonitorOptions
from streameval.options.shared import FormatOptions
from streameval.sources.chunks import Need, ReadAs
from streameval.sources.options import ReadOptions
from streameval.state.kind import Form

logger = logging.getLogger("streameval")

Logs: TypeAlias = PathLike | Sequence[PathLike]

_LIKE_A_SPAN = re.compile(r"[0-9]+ ?[a-z]{1,5}")
# The buckets of a monitor that has scores and no labels.
_BUCKETS_OF_SCORES_ALONE = 8192
# A monitor cannot read a window twice, and its bins may not be known until later. So it keeps every distinct score
# of a window, up to the first of these, for which drift is exact. Without a reference, a pane keeps the second.
_EXACT_SCORES, _ROUGH_SCORES = 1 << 20, 1 << 17
# In seconds, the most by which one row alone moves the event clock.
_LONGEST_LEAP = 300


class Plan(NamedTuple):
    """A monitor's settings, once they have been checked."""

    # The paths of the predictions, and of the labels if they have their own. None if the program adds those rows.
    logs: list[list[str] | None]
    feeding: FeedOptions
    scoring: Scoring
    judging: Judging
    receivers: Sequence[Receiver]
    folder: Path | None
    rejects: Path | None
    # What a folder's content depends on, so that it may not change between runs.
    fixed_settings: dict[str, Any]
    may_drop_history: bool


def plan_of(log: Logs | None, given: Accumulator[Any], keywords: Mapping[str, Any]) -> Plan:
    _require_platform()
    options = MonitorOptions.of(keywords)
    accumulator = _watched(given, options, has_actual=keywords.get("actual") is not None)
    columns = Columns.of(accumulator, keywords, options)
    join = _join(accumulator, columns, options, has_log=log is not None)
    confidence = settings.confidence_level(options.confidence)
    reference = _reference(options.reference, timeline_of(accumulator), confidence)
    scoring = _scoring(accumulator, columns, join, options, has_reference=reference is not None)
    columns.require_distinct(has_labels=scoring.waits_for_labels)
    min_rows = None if options.min_rows is None else settings.whole(options.min_rows, "min_rows", 0)
    judging = Judging((), min_rows, reference, confidence)
    reading, folder = ReadOptions.of(keywords), None if options.state_dir is None else Path(options.state_dir)
    logs = _log_paths(log, options)[: len(scoring.needs())]
    return Plan(
        logs=logs,
        feeding=FeedOptions(reading, options.unwrap),
        scoring=scoring,
        judging=judging._replace(rules=_rules(settings.several(options.alerts), scoring, judging, has_files=any(logs))),
        receivers=receivers_of(options.webhook, options.notify),
        folder=folder,
        rejects=Path(options.rejects) if options.rejects else folder and folder / REJECTS,
        fixed_settings=_fixed_settings(scoring, reading, options.unwrap),
        may_drop_history=settings.flag(options.drop_history, "drop_history"),
    )


def _require_platform() -> None:
    """On Windows a pipe cannot be polled, and a file that is held open cannot be renamed by whoever rotates it."""
    if sys.platform == "win32":
        raise StreamevalError(
            "the monitor runs only on Linux and macOS, because on Windows it cannot follow pipes and rotating files; "
            "run it in WSL or in a container"
        )


def _watched(given: Accumulator[Any], options: MonitorOptions, has_actual: bool) -> Windowed[Any]:
    """The accumulator that gives the settings. Without an actual, it is one for the scores alone."""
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
    timeline = timeline_of(accumulator)
    if timeline.keep and _is_shorter(timeline.keep, timeline.calendar.size):
        raise InputError(
            f"keep (--keep), {timeline.keep}, is shorter than a window of {timeline.calendar.size}, so no window "
            "would be kept whole. m is minutes, and mo months"
        )
    if has_actual or "actual" not in store_of(accumulator).kind.inputs:
        return accumulator
    return _of_scores(accumulator, _BUCKETS_OF_SCORES_ALONE) or accumulator


def _is_shorter(span: Duration, other: Duration) -> bool:
    """Or may be, where one is in months."""
    return span.amount < other.amount if span.unit == other.unit else span.least_seconds < other.seconds


def _of_scores(accumulator: Windowed[Any], max_buckets: int, **changed: object) -> Windowed[Any] | None:
    """With the same windows and slices. None unless the kind's prediction is one number."""
    store = store_of(accumulator)
    prediction, own = store.kind.inputs.get("prediction"), store.kind.settings
    if prediction is None or prediction.form is not Form.NUMBER or prediction.matrix_columns is not None:
        return None
    scores: Any = ScoreAccumulator(
        thresholds=own.get("thresholds", ()),
        max_buckets=max_buckets,
        bucket_budget=store.bucket_budget if "bucket_budget" in own else BUCKET_BUDGET,
        focus=own.get("focus", ()),
        frequency_weights=own["frequency_weights"],
    )
    prototype = scores if store.max_keys is None else Sliced(scores, max_slices=store.max_keys)
    return Windowed(**description_of(accumulator)["settings"] | {"prototype": prototype, **changed})


def _join(accumulator: Windowed[Any], columns: Columns, options: MonitorOptions, has_log: bool) -> JoinPlan | None:
    last_stands = settings.choice(options.label_policy, "label_policy", ("first", "last")) == "last"
    min_coverage = settings.number(options.min_coverage, "min_coverage", 0, 1)
    timeout = Duration.parse("7d" if options.label_timeout is None else options.label_timeout, "label_timeout")
    needs_labels = last_stands or any(
        it is not None for it in (options.labels, options.label_id, options.default_label)
    )
    if options.id is None and not needs_labels and options.label_timeout is None:
        return None
    obstacle = _why_no_labels_can_join(accumulator, columns)
    if needs_labels and obstacle:
        raise InputError(obstacle)
    # A program that gives ids may add labels at any time.
    has_labels = options.labels is not None or not (has_log or obstacle)
    if options.id is None or (needs_labels and not has_labels):
        raise InputError("to join labels, give both labels (--labels) and id (--id)")
    id = Need(str(options.id), ReadAs.TEXT)
    if not has_labels:
        return JoinPlan(id, None, timeout)

    if (actual := columns.needs["actual"].name) in (need.name for need in columns.by):
        raise InputError(
            f"by (--by) cannot be the actual, {quoted(actual)}, since a row needs its slice before its label comes"
        )
    keep, size, default = timeline_of(accumulator).keep, timeline_of(accumulator).calendar.size, options.default_label
    if keep and _is_shorter(keep, timeout):
        raise InputError(
            f"keep (--keep), {keep}, must cover label_timeout (--label-timeout), {timeout}, "
            "or late labels would find their window gone"
        )
    if keep and default is not None and not last_stands and keep.seconds < timeout.seconds + size.seconds:
        logger.warning(
            f"with a default label, a window is provisional until label_timeout, {timeout}, after its end, and keep "
            f"(--keep), {keep}, drops it by then. Alerts still judge it before it goes, but no result shows it "
            f"final; make keep at least {size} longer than the time-out"
        )
    screen = Screen(store_of(accumulator).kind)
    label = None if default is None else screen.default_label(default, columns.needs["actual"])
    label_id = id if options.label_id is None else Need(str(options.label_id), ReadAs.TEXT)
    return JoinPlan(id, label_id, timeout, label, last_stands, min_coverage)


def _why_no_labels_can_join(accumulator: Windowed[Any], columns: Columns) -> str | None:
    inputs = store_of(accumulator).kind.inputs
    if is_of_scores(store_of(accumulator).kind):
        return "to join labels, say which of their fields is the outcome with actual (--actual)"
    if "actual" not in inputs:
        return (
            f"late labels join an actual to a prediction, but this accumulator takes only {' and '.join(inputs)}; "
            "leave out labels (--labels) and the settings of labels"
        )
    if "actual" in columns.matrices or (inputs["actual"].form is Form.LABEL and inputs["actual"].matrix_columns):
        return (
            "late labels (--labels) bring one value for each id, but here the actual has several; "
            "log the actuals beside the predictions, or run a binary monitor for each label"
        )
    return None


def _scoring(
    accumulator: Windowed[Any], columns: Columns, join: JoinPlan | None, options: MonitorOptions, has_reference: bool
) -> Scoring:
    # The monitor applies `keep` to the scores, so that it does not divide their budget.
    scores = _of_scores(accumulator, _EXACT_SCORES, keep=None)
    buckets = store_of(scores).bucket_budget if scores else None
    if not has_reference:
        buckets = min(buckets or _ROUGH_SCORES, _ROUGH_SCORES)
    tenths = [span.seconds // 10 for span in (timeline_of(accumulator).keep, join and join.timeout) if span]
    slack = max(60, min([DAY, *tenths]))
    max_future = Duration.parse(f"{slack}s" if options.max_future is None else options.max_future, "max_future")
    return Scoring(accumulator, scores, buckets, columns, join, max_future, Duration(min(slack, _LONGEST_LEAP), "s"))


def _reference(
    given: PathLike | Accumulator[Any] | None, timeline: Timeline, confidence: float
) -> SavedReference | Duration | None:
    if given is None:
        return None
    if not isinstance(given, Accumulator | str | os.PathLike):
        raise InputError(f"reference is a state, its path, or a span such as 7d, not {quoted(given)}")
    if not (isinstance(given, str) and _LIKE_A_SPAN.fullmatch(given)):
        state = given if isinstance(given, Accumulator) else storage.load(given)
        digest = sha256(state.to_bytes()).hexdigest()
        return SavedReference(reference_of(state, confidence), digest, has_scores(state), has_labels(state))
    lag, size, step = Duration.parse(given, "reference"), timeline.calendar.size, timeline.calendar.step
    is_whole_steps = (lag.unit == "mo" and step.unit != "mo") or lag.seconds % step.seconds == 0
    if not is_whole_steps or (step.unit == "mo" and lag.unit != "mo"):
        raise InputError(f"reference, {lag}, must be a whole number of steps of {step}, or no window starts then")
    if timeline.keep and timeline.keep.seconds < lag.seconds + size.seconds:
        raise InputError(
            f"keep (--keep), {timeline.keep}, must cover reference (--reference), {lag}, and one window more; "
            "otherwise the earlier window is dropped before it is needed"
        )
    return lag


def _rules(texts: Sequence[str], scoring: Scoring, judging: Judging, has_files: bool) -> list[AlertRule]:
    """The user's, and then each built-in one unless the user has set another limit on its number."""
    built_in = ["missing_share >= 0.01", "rejected_share >= 0.01"]
    built_in += ["changed_files > 0", "lost_files > 0", "unread_files > 0"] if has_files else []
    built_in += ["conflict_share >= 0.01"] if scoring.join else []
    built_in += ["late_label_share >= 0.01", "unmatched_ids >= 100"] if scoring.waits_for_labels else []
    with closing(Database(None)) as database:
        empty = judging.outlook(Scorer(scoring, database, lambda *_: None), np.empty((0, 2), np.int64))
        names = [need.name for need in scoring.columns.by]
        own, others = ([AlertRule.parse(text, empty, names) for text in each] for each in (texts, built_in))
    subjects = [it.rule.subject for it in own if not it.rule.is_ceiling]
    limited = {it.metric for it in subjects if not (it.key or it.contrast or it.scope == "slices.")}
    if "skipped_share" in limited:
        limited.add("missing_share")
    return own + [rule for rule in others if rule.number not in limited]


def _log_paths(log: Logs | None, options: MonitorOptions) -> list[list[str] | None]:
    """Those of the predictions, and those of the labels."""
    each = [None if given is None else _paths(given) for given in (log, options.labels)]
    paths = [group for group in each if group]
    groups = [{real_path(path) for path in group} for group in paths]
    if options.rejects:
        groups.append({real_path(options.rejects)})
    if len(set[Path]().union(*groups)) < sum(map(len, groups)):
        raise InputError("the log, the labels and the rejects must be different files")
    if len(paths) == 2:
        refuse_overlap(*paths)
    if not paths and (unread := options.given().keys() & {"unwrap", *FormatOptions.declared()} - {"missing_values"}):
        raise InputError(f"{options.spelled(min(unread))} has no effect, since this monitor reads no file")
    # The name of a log says nothing of the records that are wrapped in it.
    if paths and options.unwrap is None:
        refuse_useless(options, useless_for_formats(options, possible_formats(options.format, *paths)))
    return each


def _paths(given: Logs) -> list[str]:
    paths = [given] if isinstance(given, str | os.PathLike) else list(given)
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"a monitor follows files, globs or folders, given by their paths, not {quoted(given)}")
    return [os.fspath(path) for path in paths]


def _fixed_settings(scoring: Scoring, reading: ReadOptions, unwrap: str | None) -> dict[str, Any]:
    """Every option that says what a row is, or where it counts. Paths, alerts, limits and spans are free to change."""
    accumulator, columns, join = scoring.metrics, scoring.columns, scoring.join
    layers = [description_of(layer) for layer in layers_of(accumulator)]
    left_out = "prototype", "keep", *LIMITS
    return {
        "kind": [layer["kind"] for layer in layers],
        **{name: value for layer in layers for name, value in layer["settings"].items() if name not in left_out},
        **{name: columns.name_of(name) for name in (*store_of(accumulator).kind.inputs, "time")},
        "weight": columns.name_of("weight") if "weight" in columns.needs else None,
        "cluster": columns.name_of("cluster") if "cluster" in columns.needs else None,
        "by": [need.name for need in columns.by],
        "bands": columns.bands or None,
        **columns.options,
        **{name: getattr(reading, name) for name in FormatOptions.declared()},
        "unwrap": unwrap,
        "id": join and join.id.name,
        "labels": scoring.waits_for_labels,
        "label_id": join and join.label_id and join.label_id.name,
        "default_label": join and join.default_label,
        "label_policy": "last" if join and join.last_label_stands else "first",
    }
