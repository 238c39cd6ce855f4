"""The page that a running monitor serves. It is for the person on call, so it opens with what is firing now."""

import json
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from streameval.inputs.calendar import SECOND, Calendar
from streameval.kernel import NEVER
from streameval.monitor.alerts import Alert
from streameval.monitor.monitor_state import MonitorState
from streameval.monitor.result import MonitorResult
from streameval.monitor.rules import AlertRule, Source
from streameval.report.extra import require_extra
from streameval.report.formatting import TextTable, amount, counted
from streameval.report.parts import View
from streameval.report.windows import counts_table, window_table

_WINDOWS = 200
_RELOAD_SECONDS = 30
# Drawing a page takes the monitor's time, so one page serves for this many times as long as it took.
_REUSE = 5


class LivePage:
    def __init__(self, state: MonitorState, about: str, command: str) -> None:
        self._state, self._about, self._command = state, about, command
        self._lock = threading.Lock()
        self._html = ""
        self._stale_at = time.monotonic()

    def html(self) -> str:
        with self._lock:
            if (began := time.monotonic()) >= self._stale_at:
                self._html = self._drawn()
                self._stale_at = time.monotonic() + _REUSE * (time.monotonic() - began)
            return self._html

    def _drawn(self) -> str:
        require_extra()
        from streameval.report.page import Live, Origin, page

        state, calendar = self._state, self._state.scorer.calendar
        with state.reading():
            result, now = state.recent(_WINDOWS), _moment(calendar, time.time())
            firing, unjudged, alerts = _firing_table(state), _unjudged_table(state), list(state.recent_alerts)
        verdict = f"{counted(len(firing.rows), 'alert')} firing" if firing.rows else "Nothing is firing"
        status = f"{verdict} as of {now}. All times are in {calendar.zone}. {_freshness(state)}"
        tables = [firing, unjudged, counts_table(result.counts.to_dict()), *_newest_first(result)]
        live = Live(status, [*tables, _alert_table(reversed(alerts), calendar)], _RELOAD_SECONDS)
        about = f"{self._about}, in the latest {counted(len(result.labelling), 'window')}."
        return page(result, None, Origin(about, self._command), live=live)


def _freshness(state: MonitorState) -> str:
    if (newest := state.scorer.clock.now) == NEVER:
        return "No prediction has been read yet."
    return (
        f"The newest prediction is from {_moment(state.scorer.calendar, newest / SECOND)}, "
        f"and the last was read {counted(round(state.health.silence), 'second')} ago."
    )


def _firing_table(state: MonitorState) -> TextTable:
    calendar = state.scorer.calendar
    rows = [
        (
            rule.written.text,
            _slice(json.loads(key)),
            _moment(calendar, firing.since),
            "now" if rule.source is Source.MONITOR else _moment(calendar, firing.latest.start),
            state.alerts.complaint(rule) or "",
            _value(state.health.signal(rule.number).value if rule.source is Source.MONITOR else firing.latest.value),
        )
        for rule in state.alerts.rules
        for key, firing in sorted(state.alerts.firing(rule).items(), key=lambda pair: (pair[0] != "{}", pair[1].since))
    ]
    header = ["rule", "slice", "since", "last judged", "cause", "latest value"]
    table = TextTable(rows, header, "Firing now", "<<<<<", noun="alert", flagged=range(len(rows)))
    if any(row[4] for row in rows):
        return table
    return table._replace(rows=[row[:4] + row[5:] for row in rows], header=header[:4] + header[5:], align="<<<<")


def _unjudged_table(state: MonitorState) -> TextTable:
    rules = (rule for rule in state.alerts.rules if rule.source is not Source.MONITOR)
    rows = [(rule.written.text, why) for rule in rules for why in _obstacles(state, rule)]
    return TextTable(rows, ["rule", "why"], "Not yet judged", "<<", noun="reason")


def _obstacles(state: MonitorState, rule: AlertRule) -> Iterator[str]:
    schedule, calendar, join = state.alerts.schedule, state.scorer.calendar, state.plan.scoring.join
    progress, due = state.alerts.progress[rule.name], schedule.due(rule.needs_labels)
    tallies = state.scorer.coverage.within(due)
    is_waiting = schedule.has_ended(due) & (due[:, 0] > progress.tried) & (tallies.predictions > 0)
    waiting, coverages = due[is_waiting], tallies.coverage[is_waiting]
    if rule.needs_labels and join and state.plan.scoring.waits_for_labels and len(waiting):
        needs = "" if join.last_label_stands else f"{join.min_coverage:.0%} of its labels, or "
        yield (
            f"It waits for labels in {counted(len(waiting), 'window')}, from {_moment(calendar, waiting[0, 0])} on. "
            f"A window needs {needs}its time-out of {join.timeout}; the first has {coverages[0]:.0%}."
        )
    elif progress.tried == NEVER:
        yield "No window has yet ended and been read."
    if progress.obstacle:
        yield f"In the window from {_moment(calendar, progress.tried)}, {progress.obstacle}."


def _newest_first(result: MonitorResult) -> Iterator[TextTable]:
    if result.windows:
        yield window_table(result, View(top=_WINDOWS, is_page=True), newest_first=True)


def _alert_table(alerts: Iterable[Alert], calendar: Calendar) -> TextTable:
    rows = [
        (
            _moment(calendar, datetime.fromisoformat(alert["start"]).timestamp()),
            alert["status"] + ("" if alert.get("latest", True) else ", for an earlier window"),
            alert["rule"],
            _slice(alert["key"]),
            _value(alert["value"]),
        )
        for alert in alerts
    ]
    header = ["from", "status", "rule", "slice", "value"]
    return TextTable(rows, header, "Latest alerts", "<<<<", order="the newest first", noun="alert")


def _moment(calendar: Calendar, second: float) -> str:
    return f"{calendar.local(int(second)):%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def _slice(key: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={text}" for name, text in key.items()) or "all rows"


def _value(value: float | None) -> str:
    return "" if value is None else amount(value)
