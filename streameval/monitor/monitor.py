"""The public face of a monitor, and its loop: read a batch of each log, and now and then review and commit."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, Self, Unpack

from streameval.accumulators.accumulator import Accumulator
from streameval.accumulators.windowed import Windowed, timeline_of
from streameval.inputs import settings
from streameval.inputs.files import PathLike
from streameval.jobs.columns import Columns, inputs_of
from streameval.monitor import plan
from streameval.monitor.alerts import Alert, Judging
from streameval.monitor.logs import FeedOptions
from streameval.monitor.monitor_state import MonitorState, Setup
from streameval.monitor.outbox import receivers_of
from streameval.monitor.references import references_from
from streameval.monitor.result import MonitorResult
from streameval.monitor.scoring import Scoring
from streameval.options import require_known
from streameval.options.monitor import MonitorKeywords, MonitorOptions
from streameval.sources.options import ReadOptions
from streameval.storage.checkpoint import failures

if TYPE_CHECKING:
    from streameval.monitor.collector import MonitorCollector

_POLL_SECONDS = 0.1
_COMMIT_SECONDS = 1.0
# A window that a backlog has half filled would raise false alarms, but a monitor that is always behind must speak.
_MAX_UNREVIEWED_SECONDS = 60.0


def _print_alert(alert: dict[str, Any]) -> None:
    print(json.dumps(alert), file=sys.stdout, flush=True)


class Monitor:
    """Scores a model's logs as they grow. `run` may be on one thread, and the other methods on any.

    Args:
        log: A path, glob, folder or s3:// URI, or a list of them; "-" for standard input.
        accumulator: Without rows. It gives the settings, and is either `Windowed` or comes with a `window`.
        prediction, actual: The field for each input of the accumulator; a mean has `value`.
            Without `actual`, a binary or regression monitor keeps only the scores.
        time: The field of each prediction's time. It, and the options for weights, slices, clusters, windows and
            formats, are as for `accumulate`.
        unwrap: The field that holds each record as text, as `log` does in Docker's logs.
        labels, id, label_id: Other logs that hold `actual`, the field on which they join, and its name in them.
        label_timeout: How long, in event time, a prediction waits for its label and a repeat is recognised; 7d.
        default_label: The label of a prediction that times out.
        label_policy: "last" holds each row until its time-out, so that the last label stands.
        state_dir: A folder in which all progress is committed, and from which a restart goes on.
        alerts, min_rows, on_alert: Rules such as "auc < 0.7", the rows that a window or slice needs for a
            verdict, and what is called with each alert. By default it is printed as a line of JSON.
        reference: What drift, estimates and changes are measured against: a state or its path, or a span such
            as "7d" for the window that long before.
        webhook: A URL to which each alert is also posted.
        notify: An Apprise URL, or a list of them, to which each alert is also sent. Needs the extra `notify`.
        rejects: The file for bad lines; by default rejects.jsonl in `state_dir`.
        max_future: A time further ahead of the clock makes a bad line. By default a tenth of `keep` or of the
            time-out, whichever is shorter, within one minute and one day.
        confidence: The level of the intervals.
    """

    def __init__(
        self, log: PathLike | Sequence[PathLike], accumulator: Accumulator[Any], **keywords: Unpack[MonitorKeywords]
    ) -> None:
        plan.require_platform()
        require_known(Monitor, keywords, MonitorKeywords.__optional_keys__, inputs_of(accumulator))
        options = MonitorOptions.of(keywords)
        accumulator = plan.watched(accumulator, options, has_actual=keywords.get("actual") is not None)
        columns = Columns.of(accumulator, keywords, options)
        join = plan.join(accumulator, columns, options)
        columns.require_distinct(has_labels=join is not None)
        confidence, reference = settings.confidence_level(options.confidence), options.reference
        references = None if reference is None else references_from(reference, timeline_of(accumulator), confidence)
        alarms = plan.alarms(accumulator, columns, references, options.alerts, confidence)
        folder = None if options.state_dir is None else Path(options.state_dir)
        setup = Setup(
            logs=plan.log_paths(log, options),
            feeding=FeedOptions(ReadOptions.of(keywords), options.unwrap),
            scoring=Scoring(accumulator, columns, plan.max_future(accumulator, join, options.max_future)),
            join=join,
            judging=Judging(alarms, settings.whole(options.min_rows, "min_rows", 0), confidence, references),
            receivers=receivers_of(options.webhook, options.notify),
            folder=folder,
            rejects=Path(options.rejects) if options.rejects else folder and folder / "rejects.jsonl",
            fixed_settings=plan.fixed_settings(accumulator, columns, join),
        )
        self._on_alert = options.on_alert or _print_alert
        self._stopping = False
        with failures(folder):
            self._monitor_state = MonitorState(setup)

    def run(self, *, once: bool = False) -> None:
        """Follow the logs until `stop` is called, or with `once` to their present end. Commits before it returns.

        An error, such as a full disk, closes the monitor and leaves the last commit as it was.
        """
        with self._running() as monitor_state:
            self._announce(monitor_state.begin(once))
            due = reviewed = monotonic()
            is_done, is_unsaved = False, True
            while not is_done:
                next_poll = monotonic() + _POLL_SECONDS
                has_changed, is_caught_up = monitor_state.step()
                is_unsaved |= has_changed or not is_caught_up
                is_done = self._stopping or (is_caught_up and (once or monitor_state.have_logs_ended))
                if is_done or (is_unsaved and monotonic() >= due):
                    began = monotonic()
                    if review := is_caught_up or began > reviewed + _MAX_UNREVIEWED_SECONDS:
                        reviewed = began
                    self._announce(monitor_state.checkpoint(review))
                    # However much a checkpoint has to do, it gets at most a third of the time.
                    due, is_unsaved = monotonic() + max(_COMMIT_SECONDS, 2 * (monotonic() - began)), not review
                if is_caught_up and not is_done:
                    # A pipe has done its waiting in `read`, and any more would block its writer.
                    sleep(max(0, next_poll - monotonic()))
            monitor_state.finish()
            self._stopping = False

    def stop(self) -> None:
        """Make `run` commit and return. Safe in a signal handler."""
        self._stopping = True

    def compute(self) -> MonitorResult:
        """Every kept window with its label coverage, scores and drift, and the counts of events."""
        with self._monitor_state.reading():
            return self._monitor_state.result()

    def accumulator(self) -> Windowed[Any]:
        """A copy of the state so far, to save, or to merge with other replicas'."""
        with self._monitor_state.reading():
            return self._monitor_state.scorer.metrics.copy()

    def collector(self, *, max_slices: int = 100, labels: Mapping[str, str] | None = None) -> "MonitorCollector":
        """For a prometheus_client registry. Only the largest `max_slices` slices of a window get series.

        Every series gets the constant `labels`, such as ``{"model": "fraud"}``, so monitors can share a registry.
        """
        from streameval.monitor.collector import MonitorCollector

        return MonitorCollector(self._monitor_state, settings.whole(max_slices, "max_slices", 0), labels or {})

    def close(self) -> None:
        """Release the folder and the logs, once `run` has returned."""
        self._monitor_state.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _announce(self, alerts: Iterable[Alert]) -> None:
        """Only after their commit, so that a restart cannot announce one again."""
        for alert in alerts:
            self._on_alert(alert)

    @contextmanager
    def _running(self) -> Iterator[MonitorState]:
        """After an error, what is in memory may be ahead of the last commit, and must never be committed."""
        monitor_state = self._monitor_state
        monitor_state.require_open()
        monitor_state.is_running = True
        try:
            with failures(monitor_state.folder):
                yield monitor_state
        except BaseException:
            self.close()
            raise
        finally:
            monitor_state.is_running = False


def state_of(monitor: Monitor) -> MonitorState:
    """The command and the server reach a monitor's inside through this, so that the public class shows none of it."""
    return monitor._monitor_state
