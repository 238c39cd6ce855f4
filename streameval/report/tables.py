"""What is shown of a result, as tables of text that a terminal or a page can lay out."""

from collections.abc import Iterator

from streameval.report.figures import figure_row
from streameval.report.formatting import TextTable, figure
from streameval.report.kinds import report_of, sliced_results
from streameval.report.parts import View
from streameval.report.slices import slice_tables
from streameval.report.windows import counts_table, window_table
from streameval.results.estimate import Estimate
from streameval.results.result import Result
from streameval.results.sliced_result import SlicedResult
from streameval.results.text import Text
from streameval.results.windowed_result import WindowedResult


def tables(result: Result, view: View) -> Iterator[TextTable]:
    """The first one holds the opening figures. Those of slices and then of windows come after the kind's own."""
    if isinstance(result, WindowedResult):
        yield from _windowed(result, view)
    elif isinstance(result, SlicedResult):
        yield from _sliced(result, view)
    else:
        yield from report_of(result).tables(result, view)
        for candidate, sliced in sliced_results(result).items():
            yield from (it._replace(title=Text("{}: {}", candidate, it.title)) for it in slice_tables(sliced, view))


def _windowed(result: WindowedResult[Result], view: View) -> Iterator[TextTable]:
    yield from tables(result.overall, view)
    if result.windows:
        yield window_table(result, view)
    if hasattr(result, "counts"):
        yield counts_table(result.counts.to_dict())


def _sliced(result: SlicedResult[Result], view: View) -> list[TextTable]:
    # The slices are ranked first, so that one pass over them serves the group mean too.
    slices = slice_tables(result, view) if result.slices else []
    first, *rest = tables(result.overall, view)
    return [_with_group_mean(first, result), *rest, *slices, *report_of(result.overall).slice_tables(result)]


def _with_group_mean(figures: TextTable, result: SlicedResult[Result]) -> TextTable:
    """It follows the figure that it is the mean of."""
    about = result.snapshot.about
    if (mean := about.group_mean) is None:
        return figures
    value = figure(Estimate(result.group_auc, *result.group_auc_bounds), about.metric(mean.name))
    rows = list(figures.rows)
    place = [row[0] for row in rows].index(about.metric(mean.name).label) + 1
    rows.insert(place, figure_row(about, f"group_{mean.name}", value, "the slices' mean, weighted by rows"))
    return figures._replace(rows=rows)
