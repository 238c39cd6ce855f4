"""The one form in which a label is compared and stored: 1, 1.0, "1" and True are all 1."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np

from streameval.core.arrays import Array
from streameval.core.columns import Categories, categories, is_null
from streameval.core.errors import InputError, quoted

# A float is never whole, and text never spells a plain number.
Label: TypeAlias = int | float | str

# No leading zeros: "007" is a code, not seven.
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]{0,29})(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_WORDS = {"true": 1, "false": 0}


def to_label(value: object, name: str) -> Label | None:
    """None for a missing value or blank text."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", str(value)).strip()
        return to_label(Decimal(text), name) if _NUMBER.fullmatch(text) else _WORDS.get(text.lower(), text or None)
    if is_null(value):
        return None
    if isinstance(value, Integral | np.bool_):
        return int(value)
    if isinstance(value, Real | Decimal):
        if math.isfinite(value) and value == math.floor(value):
            return int(value)  # type: ignore[arg-type]
        # A float32 0.1 is the label 0.1.
        number = float(str(value) if isinstance(value, np.floating) else value)
        return int(number) if number.is_integer() else number
    raise InputError(f"{name} holds {quoted(value)}; a label is a number, a boolean or text")


def label_column(array: Array, name: str) -> Categories:
    raw = categories(array, name)
    return Categories([to_label(value, name) for value in raw.values], raw.codes)


def label_setting(value: object, name: str) -> Label:
    label = to_label(value, name)
    if label is None:
        raise InputError(f"{name} cannot be {quoted(value)}, which stands for a missing value")
    return label


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Numbers, then text."""
    return sorted(set(labels), key=lambda label: (isinstance(label, str), label))
