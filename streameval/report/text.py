"""A result as plain text."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from streameval.report.formatting import Table, printable
from streameval.report.parts import View
from streameval.report.tables import tables
from streameval.results.result import Result


def describe(result: Result) -> str:
    return "\n\n".join(filter(None, [laid_out(tables(result, View())), notes(result.notes)]))


def laid_out(parts: Iterable[Table]) -> str:
    return "\n\n".join(map(_laid_out, parts))


def notes(texts: Iterable[str]) -> str:
    return "\n".join(f"Note: {printable(text)}" for text in texts)


def _laid_out(part: Table) -> str:
    body = _aligned([part.header, *part.rows] if part.header else part.rows, part.align)
    return "\n".join(filter(None, [printable(part.heading), body, *map(printable, part.footer.split("\n"))]))


def _aligned(rows: Iterable[Sequence[str]], align: str = "<") -> str:
    """`align` has a < or > for each column; columns beyond it are right-aligned."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, at: int) -> str:
        space = " " * (widths[at] - cell_len(cell))
        return cell + space if align[at : at + 1] == "<" else space + cell

    return "\n".join("  ".join(padded(cell, at) for at, cell in enumerate(row)).rstrip() for row in cells)
