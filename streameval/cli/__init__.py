"""The ``streameval`` command. Its modules import NumPy and pyarrow only once a command runs."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

import streameval
from streameval.cli import compare, drift, evaluate, monitor, states
from streameval.cli.command import Command
from streameval.cli.entry import KindEntry
from streameval.cli.flags import with_flags
from streameval.cli.kinds import KINDS
from streameval.inputs.errors import DataWarning
from streameval.options import Options


def _show_version(asked: bool) -> None:
    if asked:
        print(f"streameval {streameval.__version__}")
        raise typer.Exit


def _top(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Score a model's predictions as a stream, in memory that does not grow with the rows.

    \b
    Examples:
      streameval binary scores.csv --prediction score --actual label
      streameval regression 'logs/*.parquet' --prediction forecast --actual sales --save day1.state
      streameval merge day1.state day2.state --json
      streameval query states --by country --from 2026-03-01 --to 2026-04-01

    Exit codes: 0 done, 1 bad data or state, 2 bad usage, 3 a --require rule failed.
    """


def _watch(kind: KindEntry, flags: monitor.MonitorFlags) -> None:
    from streameval.cli.watch import watch

    watch(kind, flags)


def _app(words: Sequence[str]) -> typer.Typer:
    """Only the command that the words name gets its flags, since building all would take longer than --help."""
    plain: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None}
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, context_settings=settings, **plain)
    app.callback()(_top)
    comparisons = typer.Typer(help="Test whether one model beats another on the same rows.", **plain)
    monitors = typer.Typer(help="Watch a live model through its logs.", **plain)
    app.add_typer(comparisons, name="compare")
    app.add_typer(monitors, name="monitor")

    def add(
        group: typer.Typer,
        name: str,
        help: str | None,
        command: Callable[..., None],
        chosen: Callable[[], dict[str, type[Options]]],
    ) -> None:
        group.command(name, cls=Command, help=help)(with_flags(command, **chosen()) if name in words else lambda: None)

    for kind in KINDS:
        add(app, kind.name, kind.help, evaluate.evaluate, partial(evaluate.flags_for, kind))
        add(monitors, kind.name, kind.monitor_help, _watch, partial(monitor.flags_for, kind))
        add(comparisons, kind.name, compare.help_for(kind), compare.compare, partial(compare.flags_for, kind))
    add(app, "drift", drift.drift.__doc__, drift.drift, drift.flags_for)
    add(app, "merge", states.merge.__doc__, states.merge, dict)
    add(app, "query", states.query.__doc__, states.query, dict)
    return app


@contextmanager
def _printed_warnings() -> Iterator[None]:
    """Each distinct warning goes to standard error once, without Python's file name and line."""
    printed: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        from streameval.report.formatting import printable

        if str(message) not in printed:
            printed.add(str(message))
            print(f"Warning: {printable(str(message))}", file=sys.stderr)

    with warnings.catch_warnings(action="always", category=DataWarning):
        warnings.showwarning = show
        yield


def _prepare_streams() -> None:
    """Python has None for a stream that was closed at the start. What would have gone there is dropped."""
    sys.stdout = sys.stdout or _nowhere()
    sys.stderr = sys.stderr or _nowhere()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _nowhere() -> TextIO:
    return Path(os.devnull).open("w", errors="backslashreplace")


def main() -> None:
    _prepare_streams()
    # No matrix is ever multiplied, and BLAS's idle threads would spin on the cores that reading needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # At the default rate, the collector would walk the results of 100,000 slices again and again.
    gc.set_threshold(100_000)
    # Unwinding removes temporary files, which the default action would leave behind.
    for ending in (number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")):
        # Under nohup, a hang-up is to be ignored.
        if signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        with _printed_warnings():
            _app(sys.argv[1:])(prog_name="streameval")
    except (streameval.StreamevalError, OSError, MemoryError) as error:
        from streameval.report.formatting import printable

        named = isinstance(error, OSError) and error.filename
        reason = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else str(error)
        sys.exit(f"Error: {printable('out of memory' if isinstance(error, MemoryError) else reason)}")
