"""Whether the rows of a DuckDB relation come in a fixed order."""

import re
from typing import Any

from streameval.sources.frames import library_of

# The steps of a plan, or the words of a query, after which DuckDB's threads give rows in any order.
_REORDERING = re.compile(r"group.by|\bwindow\b|(\b|_)join\b|cross.product|\bpivot\b", re.IGNORECASE)


def why_unordered(data: Any, query: str | None = None) -> str | None:
    """`query` is the relation's text, where the user gave one. Scans, filters and projections keep the order."""
    if library_of(data) != "duckdb" or not hasattr(data, "sql_query"):
        return None
    query = query or data.sql_query()
    *before, last = re.split(r"\border\s+by\b", query, flags=re.IGNORECASE)
    is_sorted = before and last.count(")") <= last.count("(")
    if is_sorted or not _REORDERING.search(query + data.explain()):
        return None
    return "a query that groups or joins gives its rows in any order; end it with ORDER BY, or join with --id"
