"""Notices when different texts, such as the codes 250.0 and 250.00, are read as one class."""

from collections.abc import Iterable

from streameval.core.errors import quoted, warn
from streameval.core.labels import Label


class Spellings:
    """The first text that each column had for each class. It serves only the warning, and is not stored."""

    def __init__(self) -> None:
        self.first: dict[tuple[str, Label], str] = {}

    def add(self, found: Iterable[tuple[tuple[str, Label], str]]) -> None:
        """Each entry is a column with a class, and a text that was read as that class."""
        for (column, label), text in found:
            if (first := self.first.setdefault((column, label), text)) != text:
                one, other = sorted([first, text])
                warn(
                    f"{column} has both {quoted(one)} and {quoted(other)}, which count as the one class {label}; "
                    "if they are two, declare every class with classes (--class)"
                )
