"""The ``streameval`` command. Its modules import NumPy and pyarrow only once a command runs."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import streameval
from streameval.cli import compare, evaluate, monitor
from streameval.cli.options import with_groups

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"streameval {streameval.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Score a model's predictions as a stream, in memory that does not grow with the rows.

    \b
    Examples:
      streameval binary scores.csv --prediction score --actual label
      streameval regression 'logs/*.parquet' --prediction forecast --actual sales --save day1.state
      streameval merge day1.state day2.state --json

    Exit codes: 0 done, 1 bad data or state, 2 bad usage, 3 a --require rule failed.
    """


for command in (evaluate.binary, evaluate.regression, evaluate.multiclass, evaluate.merge):
    app.command()(with_groups(command))


def _add_group(name: str, summary: str, *commands: Callable[..., None]) -> None:
    group = typer.Typer(help=summary, no_args_is_help=True, rich_markup_mode=None)
    for command in commands:
        group.command()(with_groups(command))
    app.add_typer(group, name=name)


_add_group("compare", "Test whether one model beats another on the same rows.", compare.binary, compare.regression)
_add_group("monitor", "Watch a live model through its logs.", monitor.binary, monitor.regression, monitor.multiclass)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # No matrix is ever multiplied, and BLAS's idle threads would spin on the cores that reading needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # At the default rate, the collector would walk the results of 100,000 slices again and again.
    gc.set_threshold(100_000)
    # Unwinding removes temporary files, which the default action would leave behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="streameval")
    except (streameval.StreamevalError, OSError, MemoryError) as error:
        from streameval.report.formatting import printable

        named = isinstance(error, OSError) and error.filename
        reason = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else str(error)
        sys.exit(f"Error: {printable('out of memory' if isinstance(error, MemoryError) else reason)}")
