"""A table as a page shows it: with the reader's words, and with what its layout must know of its width."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rich.cells import cell_len

from streameval.report.formatting import Table, Term, counted
from streameval.report.words import as_percentages, in_a_sentence, reworded, term, without_inf
from streameval.results.about import About

_INTERVAL = "% CI"
# Words can wrap, so a column of them needs no more characters than this.
_WORDS_WIDTH = 12
_PADDING = 2
# The characters that fit across a phone.
_PHONE_WIDTH = 34
_MIN_ROWS_TO_SORT = 3


class Column(NamedTuple):
    term: Term
    cells: Sequence[str]
    has_words: bool

    @property
    def width(self) -> int:
        """In characters, if it wraps at every space."""
        heading = [*self.term.label.split(), *self.term.name.split("_")]
        widest = max((cell_len(word) for text in (*heading, *self.cells) for word in text.split()), default=0)
        return _PADDING + (min(widest, _WORDS_WIDTH) if self.has_words else widest)


@dataclass(frozen=True)
class Listing:
    caption: str
    order: str
    size: str
    columns: list[Column]
    has_header: bool
    is_sortable: bool
    footer: str
    flagged: Sequence[int]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @cached_property
    def is_wide(self) -> bool:
        """Whether it would not fit a phone with its sentences on lines of a fair length. Every cell asks."""
        texts = (column.cells for column in self.columns if column.has_words)
        has_sentences = any(len(cell) > _PHONE_WIDTH for cells in texts for cell in cells)
        return self.has_header and (has_sentences or self.width > _PHONE_WIDTH)


def listing(table: Table, about: About) -> Listing:
    columns = _columns(table, about)
    has_numbers = not all(column.has_words for column in columns)
    named = columns[0].term.label if columns else ""
    return Listing(
        caption=table.caption or table.title or f"By {in_a_sentence(named)}",
        order=reworded(table.order, about),
        size=counted(len(table.rows), table.noun),
        columns=columns,
        has_header=bool(table.header),
        is_sortable=bool(table.header) and has_numbers and not table.is_matrix and len(table.rows) >= _MIN_ROWS_TO_SORT,
        footer=reworded(table.footer, about).replace("\n", " "),
        flagged=table.flagged,
    )


def _columns(table: Table, about: About) -> list[Column]:
    """Without those that have nothing to show."""
    columns: list[Column] = []
    is_share = False
    for at, cells in enumerate(zip(*table.rows, strict=True)):
        name = table.header[at] if table.header else ""
        if table.align[at : at + 1] == "<":
            columns.append(Column(Term(name), cells, has_words=True))
            continue
        heading = Term(name) if table.is_matrix else table.terms.get(name) or _term_of(name, about)
        # An interval is in the unit of the column before it.
        is_share = is_share if name.endswith(_INTERVAL) else heading.is_share
        if set(cells) - {"n/a", ""}:
            columns.append(Column(heading, list(map(as_percentages if is_share else without_inf, cells)), False))
    return columns


def _term_of(heading: str, about: About) -> Term:
    found = term(about, heading)
    return found if found.meaning else Term(heading[:1].upper() + heading[1:].replace("_", " "))
