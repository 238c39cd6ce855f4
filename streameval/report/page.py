"""A result as one HTML page that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, cast

from streameval import __version__
from streameval.report.dates import moment_text
from streameval.report.formatting import UNDEFINED, Heading, TextTable
from streameval.report.kinds import report_of, sliced_results
from streameval.report.page_table import PageTable, page_table
from streameval.report.parts import Drawing, View
from streameval.report.plots import by_slice, drawings, over_time
from streameval.report.slice_order import slice_order
from streameval.report.slice_summary import slice_sentences
from streameval.report.summary import usual_sentences
from streameval.report.svg import Picture, picture
from streameval.report.tables import tables
from streameval.report.templating import asset, render
from streameval.report.time_summary import time_sentences
from streameval.report.words import for_a_page
from streameval.results.about import About
from streameval.results.result import Result
from streameval.results.windowed_result import WindowedResult, whole_of

# These keep a page small however many slices, windows, classes or thresholds there are.
_MAX_ROWS = 500
_KEY_WIDTH = 100
# So few figures come before the first picture, beside the count of rows.
_LEADING_FIGURES = 4


class Section(NamedTuple):
    heading: str
    pictures: list[Picture]
    tables: list[PageTable]


class Tile(NamedTuple):
    heading: Heading
    value: str
    remark: str


class Origin(NamedTuple):
    # Where the rows came from.
    about: str = ""
    # The command that made the page, without its secrets.
    command: str = ""


class Live(NamedTuple):
    """What a page that reloads itself opens with. Its tables take the place of the result's that have their title."""

    status: str
    tables: Sequence[TextTable]
    reload_seconds: int


def page(
    result: Result,
    title: str | None = None,
    origin: Origin | None = None,
    view: View | None = None,
    more: Sequence[TextTable] = (),
    rules: Sequence[TextTable] = (),
    live: Live | None = None,
) -> str:
    """`more` are tables that were asked for, and `rules` hold verdicts."""
    view = (view or View())._replace(top=_MAX_ROWS, key_width=_KEY_WIDTH, is_page=True)
    whole = whole_of(result)
    own = report_of(whole).page_parts(whole, view)
    # The tables come first, since the pass that ranks the slices serves their plots and the notes too.
    shown = list(tables(result, view))
    figures = own.figures or shown.pop(0)
    group_pictures = _group_pictures(result, view)
    shown += (table for table in own.tables if table not in more)
    leading = [table._replace(section="") for table in live.tables] if live else []
    replaced = {table.caption or table.title for table in leading}
    shown = [table for table in shown if (table.caption or table.title) not in replaced]

    def page_tables(chosen: Iterable[TextTable], section: str = "") -> list[PageTable]:
        return [page_table(_capped(table), whole.about) for table in chosen if table.rows and table.section == section]

    groups = [
        Section(heading, group_pictures[section], page_tables(shown, section))
        for section, heading in (("windows", "Over time"), ("slices", "Slices"))
    ]
    opening, answers, details = page_tables(leading), page_tables(more), page_tables(shown)
    plots = {name: draw for name, draw in {**own.plots, **drawings(whole)}.items() if name not in own.replaced_plots}
    leading_tiles, further_tiles = _tiles(figures, whole.about)
    script = asset("page.js") + asset("plots.js")
    return render(
        "page.html",
        title=whole.about.title if title is None else title,
        origin=origin or Origin(),
        made=moment_text(datetime.now(UTC).replace(second=0, microsecond=0)),
        paragraphs=list(_paragraphs(result, view)),
        live=live,
        opening=opening,
        rules=page_tables(rules),
        leading_tiles=leading_tiles,
        further_tiles=further_tiles,
        notes=[for_a_page(note, whole.about) for note in result.notes],
        groups=[group for group in groups if group.pictures or group.tables],
        answers=answers,
        panel_template=own.template,
        panel=own.panel,
        pictures=_pictures(plots),
        details=details,
        glossary=_glossary([*opening, *(table for group in groups for table in group.tables), *answers, *details]),
        style=asset("page.css") + asset("plots.css"),
        cards=asset("cards.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def _paragraphs(result: Result, view: View) -> Iterator[Iterable[str]]:
    """The sentences that open the page: on all rows, on slices, and on windows."""
    whole = whole_of(result)
    report = report_of(whole)
    yield (report.sentences or usual_sentences)(whole)
    for name, sliced in sliced_results(result).items():
        ranked = slice_order(sliced.groups, view.sort_by, view.min_rows)
        sentences = slice_sentences(ranked, report.slice_findings(ranked))
        yield [f"Candidate {name}.", *sentences] if name else sentences
    if isinstance(result, WindowedResult) and result.windows:
        yield time_sentences(result.snapshot, view)


def _tiles(figures: TextTable, about: About) -> tuple[list[Tile], list[Tile]]:
    """Those that lead, which are the headlines first, and the rest. A note says why an undefined figure has none."""
    tiles = [
        Tile(cast(Heading, heading), for_a_page(value), for_a_page(remark))
        for heading, value, remark in figures.rows
        if value is not UNDEFINED
    ]
    ranks = {name: rank for rank, name in enumerate(about.headlines)}
    ranked = sorted(tiles, key=lambda tile: ranks.get(tile.heading.name, len(ranks)))
    leading = [tile for tile in ranked if tile.heading.name != "n"][:_LEADING_FIGURES]
    leading += (tile for tile in tiles if tile.heading.name == "n")
    return leading, [tile for tile in tiles if tile not in leading]


def _glossary(shown: Iterable[PageTable]) -> list[Heading]:
    headings = (column.heading for table in shown for column in table.columns)
    return list({heading.label: heading for heading in headings if heading.meaning}.values())


def _group_pictures(result: Result, view: View) -> dict[str, list[Picture]]:
    """By section."""
    of_windows = over_time(result, view) if isinstance(result, WindowedResult) and result.windows else {}
    of_slices = {
        f"{name} {kind}": draw
        for name, sliced in sliced_results(result).items()
        for kind, draw in by_slice(sliced, view, name).items()
    }
    return {"windows": _pictures(of_windows), "slices": _pictures(of_slices)}


def _pictures(plots: dict[str, Drawing]) -> list[Picture]:
    return [drawn for name, draw in plots.items() if (drawn := picture(draw, name))]


def _capped(table: TextTable) -> TextTable:
    """For the tables that `View.top` does not limit, which have no footer of their own."""
    if table.footer or len(table.rows) <= _MAX_ROWS + table.averages:
        return table
    footer = f"These are the first {_MAX_ROWS} of {len(table.rows):,} rows; --json gives them all."
    return table._replace(rows=table.rows[:_MAX_ROWS], footer=footer)
