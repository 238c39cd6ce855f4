"""Writes a result to a CSV, Parquet or JSON file."""

import json
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from streameval.inputs.arrays import arrow_texts, packed_texts
from streameval.inputs.files import replacing
from streameval.results.result import Result

# Arrow's \s knows only ASCII, so the other white space is spelled out.
_FORMULA = r"^[\t-\r\x1c-\x1f\x85\p{Z}]*[=+@\t\r\n-]"
_NEGATIVE_NUMBER = r"^-[0-9.]+\z"


def export(result: Result, document: Mapping[str, object] | None, path: Path) -> None:
    """A JSON file gets the `document`, and the others a row for each slice or window."""
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix == ".json":
            file.write(json.dumps(document, indent=2).encode() + b"\n")
        elif suffix == ".parquet":
            pyarrow.parquet.write_table(result.to_table(), file)
        else:
            pyarrow.csv.write_csv(_for_spreadsheets(result.to_table()), file)


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    columns = [_inert(column) if column.type == pa.string() else column for column in table.columns]
    names = _inert(arrow_texts(*packed_texts(table.column_names)))
    return pa.Table.from_arrays(columns, names.to_pylist())


def _inert(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """An apostrophe keeps text that starts like a formula from being run as one."""
    is_formula = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NEGATIVE_NUMBER)
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
