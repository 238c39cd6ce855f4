"""The keys of slices, which are text so that every kind of source gives the same ones."""

import datetime
import math
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np

from streameval.core.arrays import Array, Mask, column
from streameval.core.columns import Categories, categories, is_null
from streameval.core.errors import InputError, listed, quoted

# One text for each key column, in order of the columns' names.
Key: TypeAlias = tuple[str, ...]

UNNAMED = "key"


def key_text(value: Any) -> str:
    """Text is never parsed. A missing value is empty text, since CSV cannot tell the two apart."""
    if type(value) is int:
        return str(value)
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        plain = type(value) is str and value.isascii()
        return value if plain else unicodedata.normalize("NFC", value.encode(errors="backslashreplace").decode())
    if is_null(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Real | Decimal) and not isinstance(value, np.timedelta64):
        return _number_text(value)
    if isinstance(value, np.datetime64):
        if value != value.astype("M8[us]"):
            return str(value)
        value = value.astype("M8[us]").item()
    if isinstance(value, datetime.datetime):
        # pandas holds dates as timestamps at midnight.
        return (value.astimezone(datetime.UTC) if value.tzinfo else value).isoformat().removesuffix("T00:00:00")
    if isinstance(value, datetime.date | datetime.time | UUID):
        return str(value)
    raise InputError(f"by holds {quoted(value)}; a key is text, a number, a boolean or a date")


def _number_text(value: Any) -> str:
    if isinstance(value, Integral) or (math.isfinite(value) and value == math.floor(value)):
        return str(int(value))
    text = repr(float(str(value) if isinstance(value, np.floating) else value))
    # Decimals with more digits than a float would otherwise fall into one slice.
    return f"{value:f}".rstrip("0") if isinstance(value, Decimal) and Decimal(text) != value else text


def key_columns(by: Any) -> dict[str, Array]:
    """By name, in order of the names."""
    if hasattr(type(by), "columns"):
        by = {name: by[name] for name in (by.column_names if hasattr(type(by), "column_names") else by.columns)}
    named = by if isinstance(by, Mapping) else {UNNAMED: by}
    columns = {key_text(name): column(values, "by") for name, values in named.items()}
    if not 0 < len(columns) == len(named):
        raise InputError(f"by needs at least one column, each with a name of its own, but has [{listed(named)}]")
    return dict(sorted(columns.items()))


def keys_of(values: Array, rows: Mask) -> Categories:
    """The one-column keys of the chosen rows."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "m":
        raise InputError("by holds durations; a key is text, a number, a boolean or a date")
    chosen = categories(values, "by").among(rows)
    return Categories([(key_text(value),) for value in chosen.values], chosen.codes)


def crossed(first: Categories, second: Categories) -> Categories:
    """Of two columns of tuples, the joined tuples that occur."""
    width = len(second.values)
    pairs = categories(first.codes * width + second.codes, "by").among(None)
    return Categories([first.values[pair // width] + second.values[pair % width] for pair in pairs.values], pairs.codes)


def natural_order(key: Key) -> list[tuple[int, int, str]]:
    """2 before 10, and numbers before other text."""
    return [(0, len(text), text) if text.isdigit() else (1, 0, text) for text in key]
