"""Prints a result and writes the files that were asked for."""

import json
import sys
from typing import Any

from streameval.cli.options import Output
from streameval.core.accumulator import Accumulator
from streameval.core.result import Result
from streameval.report import text
from streameval.report.formatting import printable
from streameval.report.tables import tables


def deliver(accumulator: Accumulator[Any], result: Result, output: Output) -> None:
    """The result comes first, so that it is not lost if a file cannot be written."""
    print(json.dumps(result.to_dict(), indent=2) if output.json else text.laid_out(tables(result)), flush=True)
    if result.notes:
        print(text.notes(result.notes), file=sys.stderr)
    if output.save:
        accumulator.save(output.save)


def warn(message: str) -> None:
    print(f"Warning: {printable(message)}", file=sys.stderr)
