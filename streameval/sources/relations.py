"""What a query's text and plan tell before it runs: the files that it reads, and whether its rows have an order."""

import glob
import os
import re
from typing import Any

from streameval.sources.frames import library_of
from streameval.sources.paths import without_file_scheme

_COMMENT_OR_STRING = re.compile(r"""--[^\n]*|/\*.*?\*/|'((?:[^']|'')*)'|"([^"]*)\"""", re.DOTALL)
# The steps that set an order or lose it. A plan prints its last step first. DuckDB 1 writes HASH_JOIN, DuckDB 2 writes
# Hash Join, and Polars INNER JOIN. The letter before such a word keeps a column of that name from matching.
_STEP = re.compile(
    r"(?P<sorts>ORDER_BY|Order By|TOP_N|Top N|SORT BY)"
    r"|GROUP_BY|Group By|[A-Z][_ ]JOIN|[a-z] Join|CROSS_PRODUCT|Cross Product|\bWINDOW\b|─ Window|_SAMPLE|r Sample"
    r"|maintain_order: false"
)


def paths_named_in(query: str) -> list[list[str]]:
    """The local files that each string or dotted name matches, in the order in which DuckDB reads them."""
    strings = [(single or double).replace("''", "'") for single, double in _COMMENT_OR_STRING.findall(query)]
    names = re.findall(r"\w+\.[\w.]+", _COMMENT_OR_STRING.sub(" ", query))
    patterns = (os.path.expanduser(without_file_scheme(text)) for text in (*strings, *names) if text != "*")  # noqa: PTH111
    matches = ({pattern, *glob.glob(pattern, recursive=True)} for pattern in patterns)  # noqa: PTH207
    return [sorted(filter(os.path.isfile, paths)) for paths in matches]


def is_sorted(query: str) -> bool:
    """Whether it has an ORDER BY outside all brackets."""
    *before, last = re.split(r"\bORDER\s+BY\b", _code(query))
    return bool(before) and last.count(")") <= last.count("(")


def why_unordered(data: Any, query: str = "") -> str | None:
    """`query` is a relation's text, where the user gave one. Scans, filters and projections keep the order."""
    if library_of(data) not in ("duckdb", "polars") or not hasattr(data, "explain"):
        return None
    # A PIVOT has run before there is a plan.
    if ((step := _STEP.search(data.explain())) and not step["sorts"]) or re.search(r"\bPIVOT\b", _code(query)):
        return "the query has a step, such as a grouping or a join, that may reorder its rows; end it with ORDER BY"
    return None


def _code(query: str) -> str:
    return _COMMENT_OR_STRING.sub(" ", query).upper()
