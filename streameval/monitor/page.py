"""The report that a running monitor serves."""

import threading
from collections.abc import Iterable, Mapping
from datetime import datetime
from time import monotonic

from streameval.monitor.alerts import Alert
from streameval.monitor.monitor_state import MonitorState
from streameval.report.extra import require_extra
from streameval.report.formatting import TextTable, amount

_WINDOWS = 200
# Drawing a page takes the monitor's time, so one page serves for this many times as long as it took.
_REUSE = 5


class LivePage:
    def __init__(self, monitor_state: MonitorState, about: str) -> None:
        self._monitor_state = monitor_state
        self._about = about
        self._lock = threading.Lock()
        self._html = ""
        self._stale_at = monotonic()

    def html(self) -> str:
        with self._lock:
            if (began := monotonic()) >= self._stale_at:
                self._html = self._drawn()
                self._stale_at = monotonic() + _REUSE * (monotonic() - began)
            return self._html

    def _drawn(self) -> str:
        require_extra()
        from streameval.report.page import page

        monitor_state = self._monitor_state
        with monitor_state.reading():
            result, firing, alerts = (
                monitor_state.recent(_WINDOWS),
                monitor_state.alerts.firing(),
                list(monitor_state.recent_alerts),
            )
        about = f"{self._about}, in the latest {len(result.progress):,} windows. "
        about += f"The last prediction was read {monitor_state.health.silence:,.0f} seconds ago."
        if firing:
            about += f" Rules that are firing: {sum(map(bool, firing.values()))} of {len(firing)}."
        tables = [_rule_table(firing), _alert_table(reversed(alerts))]
        return page(result, None, about, rules=[table for table in tables if table.rows])


def _rule_table(firing: Mapping[str, int]) -> TextTable:
    rows = [(rule, "firing" if count else "quiet", amount(count)) for rule, count in firing.items()]
    flagged = [at for at, count in enumerate(firing.values()) if count]
    return TextTable(
        rows, ["rule", "status", "slices, with the whole as one"], "Alert rules", "<<", noun="rule", flagged=flagged
    )


def _alert_table(alerts: Iterable[Alert]) -> TextTable:
    rows = [
        (
            f"{datetime.fromisoformat(alert['start']):%Y-%m-%d %H:%M:%S}".removesuffix(":00"),
            alert["status"],
            alert["rule"],
            ", ".join(f"{name}={text}" for name, text in alert["key"].items()),
            "undefined" if alert["value"] is None else amount(alert["value"]),
        )
        for alert in alerts
    ]
    return TextTable(
        rows,
        ["window", "status", "rule", "slice", "value"],
        "Latest alerts",
        "<<<<",
        order="the newest first",
        noun="alert",
    )
