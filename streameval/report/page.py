"""A result as one HTML page that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import streameval
from streameval.core.result import Result
from streameval.grouping.sliced import SlicedResult
from streameval.grouping.windowed_result import WindowedResult
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.comparison import BinaryComparison, RegressionComparison
from streameval.metrics.multiclass_result import MulticlassResult
from streameval.metrics.regression import RegressionResult
from streameval.report import binary
from streameval.report.formatting import Table, row_counts
from streameval.report.plots import drawings
from streameval.report.slices import View
from streameval.report.slider import slider
from streameval.report.svg import Picture, picture
from streameval.report.tables import tables
from streameval.report.templating import asset, render
from streameval.report.windows import unsliced

# These keep a page small however many slices, windows, classes or thresholds there are.
_MAX_ROWS = 500
_KEY_WIDTH = 100
# The table of classes has these rows beside its classes.
_AVERAGES = 2
_TITLES = {
    BinaryResult: "Binary classification",
    MulticlassResult: "Multiclass classification",
    RegressionResult: "Regression",
    BinaryComparison: "Two classifiers compared",
    RegressionComparison: "Two regressions compared",
}


class Section(NamedTuple):
    heading: str
    pictures: list[Picture]
    table: Table


def page(
    result: Result, title: str | None = None, about: str = "", view: View | None = None, more: Sequence[Table] = ()
) -> str:
    """`about` says where the rows came from, and `more` are tables to show after the result's own."""
    view = (view or View())._replace(top=_MAX_ROWS, key_width=_KEY_WIDTH)
    overall = unsliced(unsliced(result))
    first, *rest = map(_capped, tables(result, view))
    groups = list(_groups(result, view, rest))
    is_binary = isinstance(overall, BinaryResult) and overall.n > 0
    # The slider shows a binary result's confusion matrix.
    shown = {kind: draw for kind, draw in drawings(overall).items() if not (is_binary and kind == "confusion")}
    if first.header:
        rest.insert(0, first)
    if is_binary and overall.positives and (gains := binary.gains(overall)) not in more:
        more = [*more, gains]
    script = asset("page.js")
    return render(
        "page.html",
        title=_TITLES[type(overall)] if title is None else title,
        about=about,
        figures=_differences(first, overall) if first.header else first.rows,
        notes=result.notes,
        groups=groups,
        slider=slider(overall) if is_binary else None,
        pictures=_pictures(shown),
        details=[*rest, *more],
        style=asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=streameval.__version__,
    )


def _groups(result: Any, view: View, rest: list[Table]) -> Iterator[Section]:
    """Takes their tables from the end of `rest`, where each grouping adds its own, the outermost last."""
    metric = view.sort_by and str(view.sort_by)
    if isinstance(result, WindowedResult):
        if result.windows:
            draw = drawings(result)["time"]
            plots = {"time": partial(draw, metric=metric), "rows": partial(draw, metric="n")}
            yield Section("Over time", _pictures(plots), rest.pop())
        result = result.overall
    if isinstance(result, SlicedResult) and result.slices:
        draw = partial(drawings(result)["slices"], metric=metric, min_rows=view.min_rows)
        yield Section("Slices", _pictures({"slices": draw}), rest.pop())


def _pictures(plots: dict[str, Any]) -> list[Picture]:
    return [drawn for name, draw in plots.items() if (drawn := picture(draw, name))]


def _differences(table: Table, result: Any) -> list[Sequence[str]]:
    """The headline of a comparison, whose table is too wide for a first glance."""
    verdicts = {"candidate": "candidate is better", "baseline": "baseline is better", "unclear": "no clear winner"}
    cards = [
        (f"{name}: {verdicts.get(better, 'not tested')}", change, f"from {old} to {new}; {table.header[4]} {interval}")
        for name, old, new, change, interval, *_, better in table.rows
    ]
    return [*cards, row_counts(result.n, result.skipped)]


def _capped(table: Table) -> Table:
    """For the tables that `View.top` does not limit, which have no footer of their own."""
    if table.footer or len(table.rows) <= _MAX_ROWS + _AVERAGES:
        return table
    footer = f"These are the first {_MAX_ROWS} of {len(table.rows):,} rows; --json or to_dict() gives them all."
    return table._replace(rows=table.rows[:_MAX_ROWS], footer=footer)
