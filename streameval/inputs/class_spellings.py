"""Keeps different texts, such as the codes 250.0 and 250.00, from being read as one class."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from streameval.inputs.columns import Categories
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.labels import Label, label_text

# A column with one of its classes, and a text that was read as that class.
Spelling: TypeAlias = tuple[tuple[str, Label], str]
# The first text that each column has had for each class. It is not stored.
Spellings: TypeAlias = Mapping[tuple[str, Label], str]


def spellings_in(name: str, written: Categories, labels: Categories) -> list[Spelling]:
    """The texts of a column that were read as numbers. `labels` has what each of its values was read as."""
    if isinstance(written.dictionary, range):
        return []
    numerals = {
        code: ((name, label), label_text(text))
        for code, (text, label) in enumerate(zip(written.dictionary, labels.dictionary, strict=False))
        if isinstance(text, str | bytes) and isinstance(label, int | float)
    }
    return [numerals[code] for code in labels.present() if code in numerals] if numerals else []


def _are_one(text: str, other: str, label: Label) -> bool:
    """Writers turn 1 into 1.0 or true according to a column's type, so those are no different codes."""
    plain = str(label), f"{label}.0", "-0", "-0.0"
    return text == other or all(each.isalpha() or each in plain for each in (text, other))


def with_spellings(known: Spellings, found: Iterable[Spelling]) -> Spellings:
    """Raises InputError if a class would have two."""
    new: dict[tuple[str, Label], str] = {}
    for (column, label), text in found:
        first = known.get((column, label)) or new.setdefault((column, label), text)
        if not _are_one(first, text, label):
            one, other = sorted([first, text])
            raise InputError(
                f"{column} has both {quoted(one)} and {quoted(other)}, which may be one class or two; declare every "
                "class with classes (--class), and name both of these if they are two"
            )
    return {**known, **new} if new else known
