"""A result as one HTML page that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from streameval import __version__
from streameval.report.formatting import UNDEFINED, Heading, TextTable
from streameval.report.kinds import report_of
from streameval.report.page_table import PageTable, page_table
from streameval.report.parts import Drawing, View
from streameval.report.plots import by_slice, drawings, over_time
from streameval.report.summary import summary, usual_sentences
from streameval.report.svg import Picture, picture
from streameval.report.tables import tables
from streameval.report.templating import asset, render
from streameval.report.words import for_a_page
from streameval.results.result import Result
from streameval.results.sliced_result import SlicedResult
from streameval.results.windowed_result import WindowedResult, whole_of

# These keep a page small however many slices, windows, classes or thresholds there are.
_MAX_ROWS = 500
_KEY_WIDTH = 100
# The table of classes has these rows beside its classes.
_AVERAGES = 2


class Section(NamedTuple):
    heading: str
    pictures: list[Picture]
    tables: list[PageTable]


class Live(NamedTuple):
    """What a page that reloads itself opens with. Its tables take the place of the result's that have their title."""

    status: str
    tables: Sequence[TextTable]
    reload_seconds: int


def page(
    result: Result,
    title: str | None = None,
    about: str = "",
    view: View | None = None,
    more: Sequence[TextTable] = (),
    rules: Sequence[TextTable] = (),
    live: Live | None = None,
) -> str:
    """`about` says where the rows came from, `more` are tables that were asked for, and `rules` hold verdicts."""
    view = (view or View())._replace(top=_MAX_ROWS, key_width=_KEY_WIDTH, is_page=True)
    whole = whole_of(result)
    report = report_of(whole)
    own = report.page_parts(whole, view)
    # The tables come first, since the pass that ranks the slices serves their plots and the notes too.
    shown = list(tables(result, view))
    figures = own.figures or shown.pop(0)
    group_pictures = dict(_group_pictures(result, view))
    shown += (table for table in own.tables if table not in more)
    leading = [table._replace(section="") for table in live.tables] if live else []
    replaced = {table.caption or table.title for table in leading}
    shown = [table for table in shown if (table.caption or table.title) not in replaced]

    def page_tables(chosen: Iterable[TextTable], section: str = "") -> list[PageTable]:
        return [page_table(_capped(table), whole.about) for table in chosen if table.rows and table.section == section]

    groups = [
        Section(heading, group_pictures.get(heading, []), page_tables(shown, section))
        for section, heading in (("windows", "Over time"), ("slices", "Slices"))
    ]
    opening, answers, details = page_tables(leading), page_tables(more), page_tables(shown)
    plots = {name: draw for name, draw in {**own.plots, **drawings(whole)}.items() if name not in own.replaced_plots}
    script = asset("page.js") + asset("plots.js")
    return render(
        "page.html",
        title=whole.about.title if title is None else title,
        about=about,
        sentences=summary(result, view, (report.sentences or usual_sentences)(whole)),
        live=live,
        opening=opening,
        rules=page_tables(rules),
        tiles=_tiles(figures),
        notes=[for_a_page(note, whole.about) for note in result.notes],
        groups=[group for group in groups if group.pictures or group.tables],
        answers=answers,
        panel_template=own.template,
        panel=own.panel,
        pictures=_pictures(plots),
        details=details,
        glossary=_glossary([*opening, *(table for group in groups for table in group.tables), *answers, *details]),
        style=asset("page.css") + asset("plots.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def _tiles(figures: TextTable) -> list[tuple[str, str, str]]:
    """An undefined figure gets none; a note says why it is undefined."""
    defined = ((heading, value, remark) for heading, value, remark in figures.rows if value is not UNDEFINED)
    return [(heading, for_a_page(value), for_a_page(remark)) for heading, value, remark in defined]


def _glossary(shown: Iterable[PageTable]) -> list[Heading]:
    headings = (column.heading for table in shown for column in table.columns)
    return list({heading.label: heading for heading in headings if heading.meaning}.values())


def _group_pictures(result: Result, view: View) -> Iterator[tuple[str, list[Picture]]]:
    """The heading and pictures of each grouping that has groups, the outermost first."""
    if isinstance(result, WindowedResult):
        if result.windows:
            yield "Over time", _pictures(over_time(result, view))
        result = result.overall
    if isinstance(result, SlicedResult) and result.slices:
        yield "Slices", _pictures(by_slice(result, view))


def _pictures(plots: dict[str, Drawing]) -> list[Picture]:
    return [drawn for name, draw in plots.items() if (drawn := picture(draw, name))]


def _capped(table: TextTable) -> TextTable:
    """For the tables that `View.top` does not limit, which have no footer of their own."""
    if table.footer or len(table.rows) <= _MAX_ROWS + _AVERAGES:
        return table
    footer = f"These are the first {_MAX_ROWS} of {len(table.rows):,} rows; --json gives them all."
    return table._replace(rows=table.rows[:_MAX_ROWS], footer=footer)
