"""A result as plain text."""

from collections.abc import Iterable

from rich.cells import cell_len

from streameval.report.formatting import TextTable, printable
from streameval.report.parts import View
from streameval.report.tables import tables
from streameval.results.result import Result


def describe(result: Result) -> str:
    return "\n\n".join(filter(None, [laid_out(tables(result, View())), notes(result.notes)]))


def laid_out(shown: Iterable[TextTable]) -> str:
    return "\n\n".join(map(_laid_out, shown))


def notes(texts: Iterable[str]) -> str:
    return "\n".join(f"Note: {printable(text)}" for text in texts)


def _laid_out(table: TextTable) -> str:
    rows = [list(map(printable, row)) for row in ([table.header, *table.rows] if table.header else table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, at: int) -> str:
        space = " " * (widths[at] - cell_len(cell))
        return cell + space if table.has_words(at) else space + cell

    body = "\n".join("  ".join(padded(cell, at) for at, cell in enumerate(row)).rstrip() for row in rows)
    return "\n".join(filter(None, [printable(table.heading), body, *map(printable, table.footer.split("\n"))]))
