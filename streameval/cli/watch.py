"""Runs a monitor in the foreground: its signals, its server and its live table."""

import json
import logging
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import streameval as se
from streameval.cli.monitor import Watching
from streameval.cli.options import usage
from streameval.cli.output import warn
from streameval.cli.settings import Settings, Slicing
from streameval.monitor import Monitor
from streameval.monitor.follow import MissingLogError
from streameval.monitor.server import parse_address, serving
from streameval.report import text
from streameval.report.slices import View, slice_table
from streameval.report.windows import counts_table, window_table

_LIVE_WINDOWS = 10


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def watch(settings: Settings, slicing: Slicing, options: Watching) -> None:
    with ExitStack() as running:
        logging.getLogger("streameval").addHandler(handler := _Warnings())
        running.callback(logging.getLogger("streameval").removeHandler, handler)
        with usage():
            address = None if options.listen is None else parse_address(options.listen)
        # A signal during start-up must end the run as well as a later one does.
        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM):
            running.callback(signal.signal, number, signal.signal(number, lambda got, _: signals.append(got)))
        monitor = running.enter_context(_monitor(settings, slicing, options))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: monitor.stop())
        if signals:
            monitor.stop()
        if address:
            port = running.enter_context(serving(monitor, address, options.max_exported_slices))
            print(f"Serving /metrics and /healthz on {address[0]}:{port}", file=sys.stderr, flush=True)
        with _live_table(monitor):
            monitor.run(once=options.once)
        if options.json:
            print(json.dumps(monitor.compute().to_dict()))
        else:
            # With alerts, standard output is theirs alone, so that every line of it is JSON.
            print(_status(monitor, View().top, slices=True), file=sys.stderr if options.alert else sys.stdout)
        if options.once:
            _require_rows(monitor, options.log)


def _require_rows(monitor: Monitor, log: str) -> None:
    """A scheduled check with a wrong flag must not look healthy. An empty log, or one that waits for labels, may."""
    with monitor._reading():
        accumulator, counts = monitor._scorer.accumulator, monitor._counts()
        used, seen = accumulator._rows_used(), accumulator._rows_seen()
    if (seen or counts.rejected) and not (used or counts.waiting):
        raise se.InputError(
            f"{log}: there are no usable rows; {counts.rejected:,} lines were rejected, "
            f"and {seen:,} lack a value or have an ignored label"
        )


def _monitor(settings: Settings, slicing: Slicing, options: Watching) -> Monitor:
    with usage(but=MissingLogError):
        prototype, spans = slicing.wrap(settings.build()), {"step": options.step, "keep": options.keep}
        return Monitor(
            options.log,
            se.Windowed(prototype, size=options.window, timezone=options.timezone, **spans),
            prediction=settings.predicted(),
            actual=settings.actual,
            time=options.time,
            weight=settings.weight,
            by=slicing.by,
            time_unit=options.time_unit,
            time_format=options.time_format,
            labels=options.labels,
            id=options.id,
            label_timeout=options.label_timeout,
            default_label=options.default_label,
            label_policy=options.label_policy.value,
            state_dir=options.state_dir,
            alerts=options.alert or (),
            min_rows=options.min_rows,
            rejects=options.rejects,
            max_future=options.max_future,
            confidence=options.confidence,
        )


def _status(monitor: Monitor, count: int, slices: bool = False) -> str:
    with monitor._reading():
        windows, counts = monitor._recent(count), monitor._counts()
    parts = [window_table(windows, View(top=count))] if windows else []
    if slices and windows and getattr(latest := windows[-1].result, "slices", None):
        table = slice_table(latest, View(top=count))
        parts.append(table._replace(title=f"{table.title}, in the latest window"))
    return text.laid_out([*parts, counts_table(counts.to_dict())])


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
