"""A progress bar for long runs, on a terminal only."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from streameval.sources.source import ProgressListener

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bar() -> Iterator[ProgressListener]:
    if not sys.stderr.isatty():
        yield ProgressListener()
        return
    bar = _Bar()
    try:
        yield bar
    finally:
        bar.stop()


class _Bar(ProgressListener):
    def __init__(self) -> None:
        from rich import console, progress

        self._display = progress.Progress(
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.description}"),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
            refresh_per_second=5,
            redirect_stdout=False,
        )
        self._lock = threading.Lock()
        self._shown = False

    def start(self, size: float | None) -> None:
        for task in self._display.task_ids:
            self._display.remove_task(task)
        self._task, self._rows, self._began = self._display.add_task("", total=size), 0, time.monotonic()

    def advance(self, rows: int, size: float) -> None:
        with self._lock:
            self._rows += rows
            elapsed = max(time.monotonic() - self._began, 1e-3)
            text = f"{self._rows:,} rows, {self._rows / elapsed:,.0f} a second"
            self._display.update(self._task, advance=size, description=text)
            if elapsed > _QUIET_SECONDS and not self._shown:
                self._shown = True
                self._display.start()

    def stop(self) -> None:
        if self._shown:
            self._display.stop()
