"""Delivers a result: on the terminal, and in the files that were asked for."""

import json
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

from streameval.cli.gates import Gates
from streameval.cli.options import Lending, Output, usage
from streameval.core.accumulator import Accumulator
from streameval.core.errors import InputError
from streameval.core.files import replacing
from streameval.core.result import Result, plain
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.confusion import Confusion
from streameval.report import binary, text
from streameval.report.formatting import Table, printable
from streameval.report.slices import View
from streameval.report.tables import tables
from streameval.rules import Measure
from streameval.sources.paths import File


def warn(message: str) -> None:
    print(f"Warning: {printable(message)}", file=sys.stderr)


def show(result: Result, parts: Iterator[Table], document: dict[str, Any] | None) -> None:
    print(text.laid_out(parts) if document is None else json.dumps(document, indent=2), flush=True)
    if result.notes:
        print(text.notes(result.notes), file=sys.stderr)


def local(files: Sequence[File] | None) -> list[str]:
    return [file.path for file in files or () if file.filesystem is None]


def origin(files: Sequence[File] | None) -> str:
    """Without folders, since a report is sent on."""
    first, *rest = [PurePath(file.name).name for file in files or ()] or ["no file"]
    return first + (f" and {len(rest):,} more" if rest else "")


def write_page(path: Path, result: Result, about: str, view: View, more: Sequence[Table] = ()) -> None:
    from streameval.report.page import page

    html = page(result, None, about, view, more)
    with replacing(path) as file:
        file.write(html.encode())


class Delivery:
    """Made before any row is read, so that a mistake in the options costs no pass over the data."""

    def __init__(self, accumulator: Accumulator[Any], output: Output, lending: Lending) -> None:
        self._output, self._lending = output, lending
        with usage():
            empty = accumulator.empty().compute(confidence=output.confidence)
            sort_by = None if output.sort_by is None else Measure.parse(output.sort_by)
            if sort_by:
                sort_by.read(_overall(empty))
            self._goals = [_goal(goal) for goal in lending.threshold_for or ()]
            if (self._goals or lending.gains) and not isinstance(_overall(empty), BinaryResult):
                raise InputError("--threshold-for and --gains need a binary state")
        self._view, self._gates = View(sort_by, output.min_rows, output.top), Gates(output, empty)

    def deliver(self, accumulator: Accumulator[Any], result: Result | None = None, about: str = "") -> None:
        """The result is printed first, so that it is not lost if a file cannot be written."""
        output = self._output
        result = result or accumulator.compute(confidence=output.confidence)
        overall, parts, answers = _overall(result), [], {}
        if self._goals:
            found = {f"{rate}={goal:g}": _reaching(overall, rate, goal) for rate, goal in self._goals}
            answers["threshold_for"] = plain(found)
            parts.append(binary.goals(overall, found))
        if self._lending.gains:
            answers["gains"] = plain(overall.gains_table())
            parts.append(binary.gains(overall))
        as_json = output.json or (output.output and output.output.suffix.lower() == ".json")
        document = {**result.to_dict(), **answers} if as_json else None
        show(result, chain(tables(result, self._view), parts), document if output.json else None)
        if output.save:
            accumulator.save(output.save)
        if output.output:
            from streameval.report.export import export

            export(result, document, output.output)
        if output.html:
            write_page(output.html, result, about, self._view, parts)
        self._gates.enforce(result, output.min_rows)


def _overall(result: Any) -> Any:
    return _overall(result.overall) if hasattr(result, "overall") else result


def _goal(goal: str) -> tuple[str, float]:
    rate, _, number = (part.strip() for part in goal.partition("="))
    try:
        if rate in ("recall", "precision", "fpr", "neg_rate") and 0 <= float(number) <= 1:
            return rate, float(number)
    except ValueError:
        pass
    raise InputError(
        f"--threshold-for takes recall, precision, fpr or neg_rate and a share, as in recall=0.8, not {goal!r}"
    )


def _reaching(result: BinaryResult, rate: str, goal: float) -> Confusion | None:
    try:
        return result.threshold_for(**{rate: goal})
    except InputError as error:
        warn(str(error))
        return None
