"""Delivers a result: on the terminal, and in the files that were asked for."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from streameval.accumulators.accumulator import Accumulator
from streameval.cli.extras import Answer, Extras
from streameval.cli.gates import disparity_answers, enforce, require_answerable
from streameval.cli.options import usage
from streameval.cli.output_options import Output
from streameval.inputs.errors import InputError
from streameval.inputs.files import replacing
from streameval.report import text
from streameval.report.formatting import TextTable, printable
from streameval.report.parts import View
from streameval.report.tables import tables
from streameval.report.verdicts import verdict_table
from streameval.results.group_by import Snapshot
from streameval.results.join_counts import JoinCounts
from streameval.results.members import metric_name
from streameval.results.record import plain
from streameval.results.result import Result
from streameval.results.rules import Subject
from streameval.results.windowed_result import whole_of


def show(result: Result, about: str, parts: Iterator[TextTable], document: dict[str, Any] | None) -> None:
    """A reader that stops early, as `head` does, stops neither the notes nor the gates."""
    try:
        shown = f"{printable(about)}\n\n{text.laid_out(parts)}" if document is None else json.dumps(document, indent=2)
        print(shown, flush=True)
    except BrokenPipeError:
        # Python flushes standard output once more when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if result.notes:
        print(text.notes(result.notes), file=sys.stderr)


def _view_of(output: Output, empty: Result) -> View:
    """Raises InputError for a name that results like this one do not have."""
    whole = whole_of(empty)
    sort_by = None if output.sort_by is None else metric_name(output.sort_by)
    show = [metric_name(name) for names in output.show or () for name in names.split(",")]
    for metric in filter(None, [sort_by, *show]):
        if Subject.parse(metric).contrast:
            raise InputError(f"{metric} is about all slices together, so it is no column; name it in a --require rule")
        whole[metric]
    if show and whole is empty:
        raise InputError("--show chooses the columns of slices and windows, so it needs --by, --band or --window")
    if sort_by and whole is empty:
        raise InputError("--sort-by ranks slices and windows, so it needs --by, --band or --window")
    # Slices are ranked by a column that is shown, if any says which are weak.
    merits = (name for name in show if whole.about.metric(name).has_direction)
    return View(sort_by or next(merits, None), output.min_rows, output.top, show=show)


class Delivery:
    """Made before any row is read, so that a mistake in the options costs no pass over the data."""

    def __init__(
        self,
        empty_result: Callable[[], Result],
        output: Output,
        extras: Extras,
        key_columns: Sequence[str],
        has_labels: bool = False,
    ) -> None:
        """`empty_result` has the names of the one that will be delivered. `has_labels` says that labels are joined."""
        self._output = output
        self._extras = extras
        with usage():
            empty = empty_result()
            self._view = _view_of(output, empty)
            extras.validate(empty)
            if output.require:
                require_answerable(output.require, empty, key_columns, has_labels, extras.threshold_goals)

    def show_sizes(self, by_size: Snapshot) -> None:
        self._view = self._view._replace(by_size=by_size)

    def deliver(self, accumulator: Accumulator[Any], result: Result, about: str, more: Sequence[Answer] = ()) -> None:
        """The files come first, so that a closed pipe loses none. If one fails, the result is still printed."""
        output = self._output
        rules, min_rows = output.require or (), output.min_rows
        join = next((JoinCounts(**answer.value) for answer in more if answer.name == "join"), None)
        with usage():
            verdicts = result.check(*rules, min_rows=min_rows, join=join) if rules else None
        answers = [*self._extras.answers(whole_of(result)), *disparity_answers(rules, result, min_rows), *more]
        parts = [answer.table for answer in answers]
        values = {answer.name: answer.value for answer in answers}
        if verdicts is not None:
            values["requirements"] = verdicts.requirements
        as_json = output.json or (output.output and output.output.suffix.lower() == ".json")
        document = result.to_dict() | plain(values) if as_json else None
        try:
            if output.save:
                accumulator.save(output.save)
            if output.output:
                from streameval.report.export import export

                export(result, document, output.output)
            if output.html:
                from streameval.cli.command_line import command_line
                from streameval.report.page import Origin, page

                view = self._view._replace(goals=values.get("threshold_for", {}))
                requirements = [] if verdicts is None else [verdict_table(verdicts, whole_of(result).about)]
                html = page(result, output.title, Origin(about, command_line()), view, parts, requirements)
                with replacing(output.html) as file:
                    file.write(html.encode())
        finally:
            show(result, about, chain(tables(result, self._view), parts), document if output.json else None)
        if verdicts is not None:
            enforce(verdicts)
