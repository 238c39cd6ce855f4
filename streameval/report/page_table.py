"""A table as a page shows it: with the reader's words, and with what its layout must know of its width."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rich.cells import cell_len

from streameval.report.formatting import UNDEFINED, Aside, Heading, TextTable, counted
from streameval.report.words import capitalised, for_a_page, in_a_sentence
from streameval.results.about import About

# Words can wrap, so a column of them needs no more characters than this.
_WORDS_WIDTH = 12
_PADDING = 2
# The characters that fit across a phone.
_PHONE_WIDTH = 34
# Those that fit across a sheet of A4, in type of 7 points.
_SHEET_WIDTH = 98
_MIN_ROWS_TO_SORT = 3


class PageColumn(NamedTuple):
    heading: Heading
    cells: Sequence[str]
    has_words: bool
    # The column that qualifies this one. Each of its cells goes beneath the value, so that the two cannot part.
    aside: "PageColumn | None" = None

    @property
    def width(self) -> int:
        """In characters, if it wraps at every space."""
        heading = [self.heading.label, *self.heading.name.split("_")]
        widest = max((cell_len(word) for text in (*heading, *self.cells) for word in text.split()), default=0)
        own = _PADDING + (min(widest, _WORDS_WIDTH) if self.has_words else widest)
        return max(own, self.aside.width) if self.aside else own


@dataclass(frozen=True)
class PageTable:
    caption: str
    order: str
    size: str
    columns: list[PageColumn]
    has_header: bool
    is_sortable: bool
    footer: str
    flagged: Sequence[int]
    # The places of the rows that can be sorted, and of the averages under them.
    body: range
    averages: range

    @cached_property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @cached_property
    def is_wide(self) -> bool:
        """Whether it would not fit a phone with its sentences on lines of a fair length. Every cell asks."""
        texts = (column.cells for column in self.columns if column.has_words)
        has_sentences = any(len(cell) > _PHONE_WIDTH for cells in texts for cell in cells)
        return self.has_header and (has_sentences or self.width > _PHONE_WIDTH)

    @property
    def is_wider_than_a_sheet(self) -> bool:
        return self.is_wide and self.width > _SHEET_WIDTH


def page_table(table: TextTable, about: About) -> PageTable:
    columns = _columns(table, about)
    has_numbers = not all(column.has_words for column in columns)
    named, size = columns[0].heading.label if columns else "", len(table.rows) - table.averages
    return PageTable(
        caption=table.caption or for_a_page(table.title, about) or f"By {in_a_sentence(named)}",
        order=for_a_page(table.order, about),
        size=counted(size, table.noun),
        columns=columns,
        has_header=bool(table.header),
        is_sortable=bool(table.header) and has_numbers and not table.is_matrix and size >= _MIN_ROWS_TO_SORT,
        footer=for_a_page(table.footer, about).replace("\n", " "),
        flagged=table.flagged,
        body=range(size),
        averages=range(size, len(table.rows)),
    )


def _columns(table: TextTable, about: About) -> list[PageColumn]:
    """Without those that have nothing to show."""
    columns: list[PageColumn] = []
    is_shown = False
    for at, cells in enumerate(zip(*table.rows, strict=True)):
        heading, has_words = table.header[at] if table.header else "", table.has_words(at)
        is_aside = is_shown and isinstance(heading, Aside)
        if not isinstance(heading, Heading):
            heading = Heading(heading, heading if has_words or is_aside else capitalised(heading))
        column = PageColumn(heading, [for_a_page(cell, about) for cell in cells], has_words)
        is_shown = has_words or any(cell and cell is not UNDEFINED for cell in cells)
        if is_shown and is_aside:
            columns[-1] = columns[-1]._replace(aside=column)
        elif is_shown:
            columns.append(column)
    return columns
