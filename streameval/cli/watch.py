"""Runs a monitor in the foreground: its signals, its server and its live table."""

import json
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import streameval as se
from streameval.cli.command_line import command_line
from streameval.cli.entry import KindEntry, heading
from streameval.cli.monitor import MonitorFlags
from streameval.cli.options import usage
from streameval.kernel import NEVER, NO_TIME
from streameval.monitor import Monitor
from streameval.monitor.alerts import Alert
from streameval.monitor.health import counts_of
from streameval.monitor.logs import MissingLogError
from streameval.monitor.monitor import print_alert, state_of
from streameval.monitor.server import parse_address, serving
from streameval.options.monitor import MonitorOptions
from streameval.report import text
from streameval.report.formatting import printable
from streameval.report.parts import View
from streameval.report.slices import slice_tables
from streameval.report.windows import counts_table, window_table

_LIVE_WINDOWS = 10


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"Warning: {printable(record.getMessage())}", file=sys.stderr)


def watch(kind: KindEntry, options: MonitorFlags) -> None:
    has_alerts = bool(options.alerts)

    def on_alert(alert: Alert) -> None:
        nonlocal has_alerts
        has_alerts = True
        print_alert(alert)

    with ExitStack() as running:
        logging.getLogger("streameval").addHandler(handler := _Warnings())
        running.callback(logging.getLogger("streameval").removeHandler, handler)
        with usage():
            address = None if options.listen is None else parse_address(options.listen)
        # A signal during start-up must end the run as well as a later one does.
        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM):
            running.callback(signal.signal, number, signal.signal(number, lambda got, _: signals.append(got)))
        monitor = running.enter_context(_monitor(kind, options, on_alert))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: monitor.stop())
        if signals:
            monitor.stop()
        about = heading(kind.inputs(), options.weight)
        if address:
            port = running.enter_context(serving(monitor, address, options.max_exported_slices, about, command_line()))
            print(f"Serving /metrics, /healthz and a report on {address[0]}:{port}", file=sys.stderr, flush=True)
        with _live_table(monitor):
            monitor.run(once=options.once)
        if options.json:
            print(json.dumps(monitor.compute().to_dict()))
        else:
            # With alerts, standard output is theirs alone, so that every line of it is JSON.
            status = f"{printable(about)}\n\n{_status(monitor, View().top, slices=True)}"
            print(status, file=sys.stderr if has_alerts else sys.stdout)
        if options.once:
            _require_sound_figures(monitor, ", ".join(options.logs))


def _require_sound_figures(monitor: Monitor, log: str) -> None:
    """A scheduled check with a wrong flag must not look healthy. An empty log, or one that waits for labels, may."""
    state = state_of(monitor)
    metrics, counts = state.scorer.metrics, counts_of(state.scorer.counts)
    seen = metrics.rows_before(NO_TIME)
    if (seen or counts.rejected) and metrics.newest == NEVER and not counts.waiting:
        raise se.InputError(
            f"{log}: there are no usable rows; {counts.rejected:,} lines were rejected, "
            f"and {seen:,} lack a value or have an ignored label"
        )
    if state.alerts.failure:
        raise se.InputError(state.alerts.failure)


def _monitor(kind: KindEntry, options: MonitorFlags, on_alert: Callable[[Alert], None]) -> Monitor:
    keywords = kind.inputs() | MonitorOptions.of(vars(options)).given()
    with usage(but=MissingLogError):
        return Monitor(options.logs, kind.build(), on_alert=on_alert, **keywords)


def _status(monitor: Monitor, count: int, slices: bool = False) -> str:
    recent = state_of(monitor).recent(count)
    windows = recent.windows
    parts = [window_table(recent, View(top=count))] if windows else []
    if slices and windows and getattr(latest := windows[-1].result, "slices", None):
        for table in slice_tables(latest, View(top=count)):
            parts.append(table._replace(order=f"{table.order}, in the latest window"))
    return text.laid_out([*parts, counts_table(recent.counts.to_dict())])


@contextmanager
def _live_table(monitor: Monitor) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    stopped = threading.Event()

    def refresh(live: Live) -> None:
        pause = 0.3
        while not stopped.wait(pause):
            began = time.monotonic()
            with suppress(se.StateError):
                live.update(Text(_status(monitor, _LIVE_WINDOWS), no_wrap=True, overflow="ellipsis"), refresh=True)
            pause = max(1, 10 * (time.monotonic() - began))

    console = Console(stderr=True, soft_wrap=True)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty()) as live:
        (painter := threading.Thread(target=refresh, args=[live], daemon=True)).start()
        try:
            yield
        finally:
            stopped.set()
            painter.join()
