"""The one form in which a label is compared and stored: 1, 1.0, "1" and True are all 1."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from streameval.inputs.arrays import Array, column_names
from streameval.inputs.columns import Categories, categories, is_null
from streameval.inputs.errors import ColumnError, quoted

# Whole numbers are stored as int, so 1.0 and "1" are the label 1.
Label: TypeAlias = int | float | str
Labels: TypeAlias = frozenset[Label]

# No leading zeros: "007" is a code, not seven.
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]{0,29})(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_WORDS = {"true": 1, "false": 0}


def label_text(value: str | bytes) -> str:
    """Without the spaces round it, and with accents in one normal form."""
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text).strip()


def to_label(value: object, name: str, verbatim: Container[object] = ()) -> Label | None:
    """None for a missing value or blank text. A text in `verbatim` stays text, whatever it spells."""
    if type(value) is int:
        return value
    if isinstance(value, str | bytes):
        text, label = _read_text(value)
        return text if text in verbatim else label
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
    raise ColumnError(name, f"holds {quoted(value)}; a label is a number, a boolean or text")


@lru_cache(1 << 14)
def _read_text(value: str | bytes) -> tuple[str, Label | None]:
    """The text and the label that it spells. Chunk after chunk has the same texts."""
    text = label_text(value)
    return text, to_label(Decimal(text), "") if _NUMBER.fullmatch(text) else _WORDS.get(text.lower(), text or None)


def label_column(array: Array, name: str, verbatim: Container[object] = ()) -> Categories:
    return as_labels(written_labels(array, name), name, verbatim)


def written_labels(array: Array, name: str, span: int = 0) -> Categories:
    """As `categories`. Floats that are all whole are taken as integers, which need no hashing."""
    if isinstance(array, np.ndarray) and array.dtype.kind == "f":
        values = np.asarray(array)
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int32)
        is_whole = whole == values
        if not np.ma.isMaskedArray(array) and is_whole.all():
            array = whole
        elif (is_whole | (nulls := np.isnan(values) | np.ma.getmask(array))).all():
            array = np.ma.MaskedArray(whole * is_whole, nulls)
    return categories(array, name, span)


def as_labels(written: Categories, name: str, verbatim: Container[object] = ()) -> Categories:
    if isinstance(written.dictionary, range):
        return written
    return written.translated(to_label(value, name, verbatim) for value in written.dictionary)


def label_setting(value: object, name: str, verbatim: Container[object] = ()) -> Label:
    label = to_label(value, name, verbatim)
    if label is None:
        raise ColumnError(name, f"cannot be {quoted(value)}, which stands for a missing value")
    return label


def declared_classes(values: list[object]) -> list[Label]:
    """Texts that would fall into one class, such as "250.0" and "250.00", stay as they are written."""
    labels = [label_setting(value, "a class") for value in values]
    numbers = {label for value, label in zip(values, labels, strict=True) if not isinstance(value, str | bytes)}
    shared = {label for label, count in Counter(labels).items() if count > 1} - numbers
    return [
        label_text(value) if isinstance(value, str | bytes) and label in shared else label
        for value, label in zip(values, labels, strict=True)
    ]


def order_by_name(names: Sequence[object], classes: Sequence[Label]) -> list[int] | None:
    """Where each class is among some columns, if their names are exactly the classes."""
    if len(names) != len(classes) or not all(isinstance(name, str | Real | np.bool_) for name in names):
        return None
    known = set(classes)
    places = {to_label(name, "a column", known): at for at, name in enumerate(names)}
    return [places[label] for label in classes] if places.keys() == known else None


def in_label_order(arrays: Sequence[Array], containers: Sequence[Any], labels: Sequence[Label]) -> list[Array]:
    """The prediction and the actual, with a matrix's columns in the order of `labels` if they are named for those.

    If they have other names, the actual's columns go with the prediction's of the same names.
    """
    predicted, actual = (
        column_names(container, len(labels)) if getattr(array, "ndim", 1) == 2 else []
        for array, container in zip(arrays, containers, strict=True)
    )
    orders = [order_by_name(predicted, labels), order_by_name(actual, labels)]
    places = {str(name).casefold(): at for at, name in enumerate(actual)}
    wanted = [str(predicted[at]).casefold() for at in orders[0] or range(len(predicted))]
    if not orders[1] and len(places) == len(actual) == len(wanted) and places.keys() == set(wanted):
        orders[1] = [places[name] for name in wanted]
    return [array.take(order, axis=1) if order else array for array, order in zip(arrays, orders, strict=True)]


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Numbers, then text."""
    return sorted(set(labels), key=lambda label: (isinstance(label, str), label))
