"""The public face of a monitor, and its loop: read a batch of each log, and now and then review and commit."""

import json
import sys
from collections.abc import Mapping
from copy import deepcopy
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, Self, Unpack

from streameval.accumulators.accumulator import Accumulator
from streameval.accumulators.windowed import Windowed
from streameval.inputs import settings
from streameval.jobs.columns import inputs_of
from streameval.monitor.monitor_state import LABELS, PREDICTIONS, MonitorState
from streameval.monitor.plan import Logs, plan_of
from streameval.monitor.result import MonitorResult
from streameval.options import require_known
from streameval.options.monitor import MonitorKeywords

if TYPE_CHECKING:
    from streameval.monitor.prometheus import MonitorCollector

_POLL_SECONDS = 0.1
_COMMIT_SECONDS = 1.0


def print_alert(alert: dict[str, Any]) -> None:
    print(json.dumps(alert), file=sys.stdout, flush=True)


class Monitor:
    """Scores a model's logs as they grow. `run` may be on one thread, and the other methods on any.

    Args:
        log: A path, glob, folder or s3:// URI, or a list of them; "-" for standard input. With None, the program
            hands over the rows with `add` and `add_labels`.
        accumulator: Without rows. It gives the settings, and is either `Windowed` or comes with a `window`.
        prediction, actual: The field for each input of the accumulator; a mean has `value`.
            Without `actual`, a binary or regression monitor keeps only the scores.
        time: The field of each prediction's time. It, and the options for weights, slices, clusters, windows and
            formats, are as for `accumulate`.
        unwrap: The field that holds each record as text, as `log` does in Docker's logs; or "cri" for Kubernetes'.
        labels, id, label_id: Other logs that hold `actual`, the field on which they join, and its name in them.
            An `id` alone drops the events that are delivered again.
        label_timeout: How long, in event time, a prediction waits for its label and a repeat is recognised; 7d.
        default_label: The label of a prediction that times out.
        label_policy: "last" holds each row until its time-out, so that the last label stands.
        state_dir: A folder in which all progress is committed, and from which a restart goes on.
        drop_history: Lets a shorter `keep` delete panes that the folder holds.
        alerts, on_alert: Rules such as "auc < 0.7", and what is called with each alert, also of the built-in rules.
            By default it is printed as a line of JSON.
        min_rows: The rows that a window or slice needs for a verdict. By default only a slice needs any.
        min_coverage: The share of its labels with which a window is judged before its time-out.
        reference: What drift, estimates and changes are measured against: a state or its path, or a span such
            as "7d" for the window that long before.
        webhook, notify: A URL to which each alert is also posted, and Apprise's URLs of chat services and the like.
        rejects: The file for bad lines; by default rejects.jsonl in `state_dir`.
        max_future: A time further ahead of the clock makes a bad line. By default a tenth of `keep` or of the
            time-out, whichever is shorter, within one minute and one day.
        confidence: The level of the intervals.
    """

    def __init__(self, log: Logs | None, accumulator: Accumulator[Any], **keywords: Unpack[MonitorKeywords]) -> None:
        require_known(Monitor, keywords, MonitorKeywords.__optional_keys__, inputs_of(accumulator))
        self._stopping = False
        self._state = MonitorState(plan_of(log, accumulator, keywords), keywords.get("on_alert") or print_alert)

    def run(self, *, once: bool = False) -> None:
        """Follow the logs until `stop` is called, or with `once` to their present end. Commits before it returns.

        An error, such as a full disk, closes the monitor and leaves the last commit as it was.
        """
        state = self._state
        state.is_running = True
        try:
            with state.writing():
                state.begin_run(once)
            self._loop(once)
            with state.writing():
                state.end_run()
        finally:
            state.is_running = self._stopping = False

    def add(self, batch: object, position: object = None) -> None:
        """Score some predictions: a frame, a dict of columns, or a list of records, as dicts or as JSON texts.

        When it returns, the rows are committed together with the `position`, which is any JSON value that says how
        far the program has read. None leaves the last one. A bad row is set aside, as a bad line of a log is.

        The newest window and the time-outs wait until the program has caught up. That is when no row has come for five
        seconds, at ``run(once=True)``, or after a minute in which the events' times advanced by at most two minutes,
        with at most two labels for each prediction.
        """
        self._state.add(PREDICTIONS, batch, position)

    def add_labels(self, batch: object, position: object = None) -> None:
        """As `add`, for rows that have an id and its actual. The position comes back as `label_position`."""
        self._state.add(LABELS, batch, position)

    @property
    def position(self) -> Any:
        """The last that `add` committed, in this run or an earlier one. None before the first."""
        return deepcopy(self._state.positions[PREDICTIONS])

    @property
    def label_position(self) -> Any:
        """The last that `add_labels` committed."""
        return deepcopy(self._state.positions[LABELS])

    def stop(self) -> None:
        """Make `run` commit and return. Safe in a signal handler."""
        self._stopping = True

    def compute(self) -> MonitorResult:
        """Every kept window with its label coverage, scores and drift, and the counts of events. It loads them all."""
        return self._state.result()

    def accumulator(self) -> Windowed[Any]:
        """A copy of the state so far, to save, or to merge with other replicas'."""
        with self._state.reading():
            return self._state.scorer.accumulator()

    def collector(self, *, max_slices: int = 100, labels: Mapping[str, str] | None = None) -> "MonitorCollector":
        """For a prometheus_client registry. Only the largest `max_slices` slices of a window get series.

        Every series gets the constant `labels`, such as ``{"model": "fraud"}``, so monitors can share a registry.
        """
        from streameval.monitor.prometheus import MonitorCollector

        return MonitorCollector(self._state, settings.whole(max_slices, "max_slices", 0), labels or {})

    def close(self) -> None:
        """Release the folder and the logs, once `run` has returned."""
        self._state.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _loop(self, once: bool) -> None:
        state, due, is_done = self._state, monotonic(), False
        while not is_done:
            next_poll = monotonic() + _POLL_SECONDS
            with state.writing():
                is_caught_up = state.step()
                is_done = self._stopping or (is_caught_up and (once or state.have_logs_ended))
                if (began := monotonic()) >= due or is_done:
                    state.review(is_caught_up, is_last=is_done)
                    if is_done or state.has_changed:
                        state.commit()
                    # However much a review and a commit have to do, they get at most a third of the time.
                    due = monotonic() + max(_COMMIT_SECONDS, 2 * (monotonic() - began))
            state.announce()
            if not is_done and not state.is_busy:
                # A pipe has done its waiting in `read`, and any more would block its writer.
                sleep(max(0, next_poll - monotonic()))


def state_of(monitor: Monitor) -> MonitorState:
    """The command and the server reach a monitor's inside through this, so that the public class shows none of it."""
    return monitor._state
