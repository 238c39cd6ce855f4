"""Writes a result to a CSV, Parquet or JSON file."""

import json
import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from streameval.core.files import replacing
from streameval.core.result import Result
from streameval.grouping.table import arrow_table

_FORMULA = re.compile(r"(?!-[0-9.]+\Z)\s*[=+@\t\r\n-]")


def export(result: Result, document: dict[str, Any] | None, path: Path) -> None:
    """A JSON file gets the `document`, and the others a row for each slice or window."""
    with replacing(path) as file:
        if path.suffix.lower() == ".json":
            file.write(json.dumps(document, indent=2).encode() + b"\n")
            return
        table = result.to_table() if hasattr(result, "to_table") else arrow_table([({}, result)], result)
        if path.suffix.lower() == ".parquet":
            pyarrow.parquet.write_table(table, file)
        else:
            pyarrow.csv.write_csv(_for_spreadsheets(table), file)


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    """An apostrophe keeps text that starts like a formula from being run as one."""

    def inert(text: str) -> str:
        return f"'{text}" if _FORMULA.match(text) else text

    columns = [list(map(inert, part.to_pylist())) if part.type == pa.string() else part for part in table.columns]
    return pa.table(columns, list(map(inert, table.column_names)))
