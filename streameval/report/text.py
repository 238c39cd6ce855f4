"""A result as plain text."""

from collections.abc import Iterable

from streameval.core.result import Result
from streameval.report.formatting import printable, table
from streameval.report.tables import Table, tables


def describe(result: Result) -> str:
    return "\n\n".join(filter(None, [laid_out(tables(result)), notes(result.notes)]))


def laid_out(parts: Iterable[Table]) -> str:
    return "\n\n".join(map(_laid_out, parts))


def notes(texts: Iterable[str]) -> str:
    return "\n".join(f"Note: {printable(text)}" for text in texts)


def _laid_out(part: Table) -> str:
    body = table([part.header, *part.rows] if part.header else part.rows, part.align)
    return "\n".join(filter(None, [printable(part.title), body]))
