"""Each option is declared once, as a field of a dataclass that Python, the command and the monitor share.

    delimiter: Annotated[str | None, Option(Topic.READING, "CHAR", "Between cells.", formats=CSV)] = None

The field's name is the keyword in Python, and gives the command its flag. This package imports neither NumPy nor
pyarrow, since ``--help`` reads it.
"""

import difflib
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, dataclass, fields
from enum import StrEnum
from functools import cache
from typing import Any, Self, get_args

from streameval.inputs.defaults import Default
from streameval.inputs.errors import ArgumentsError, InputError, quoted


class Topic(StrEnum):
    """The sections of ``--help``, in order."""

    SCORING = "What to score"
    SLICES = "Slices and clusters"
    TIME = "Time"
    LABELS = "Labels from elsewhere"
    GATES = "Gates and alerts"
    OUTPUT = "Output"
    READING = "Reading"
    PRECISION = "Precision"
    RUNNING = "Running"


@dataclass(frozen=True)
class Option:
    # None for the command's arguments, which have no flag.
    topic: Topic | None
    # What --help calls the value. An option without one is a switch, which turns its default round.
    metavar: str
    help: str
    # The flag, unless it is the field's name with dashes.
    flag: str = ""
    # The type of the flag's value, unless it is the field's. A list makes the flag repeatable.
    takes: object = None
    # Makes the field's value of the flag's. It raises ValueError for a mistake.
    parse: Callable[[Any], object] | None = None
    # The value may hold a password or a token, so no page shows it.
    is_secret: bool = False
    # An environment variable that stands in for the flag.
    variable: str | None = None
    # The option has no effect without one of these others,
    needs: tuple[str, ...] = ()
    # nor without a file in one of these formats.
    formats: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of every dataclass of options. Raises InputError for an option that lacks one which it `needs`."""

    def __post_init__(self) -> None:
        given = self.given()
        for name, option in self.declared().items():
            if name in given and option.needs and not given.keys() & option.needs:
                raise InputError(f"{self.spelled(name)} has no effect without {self.spelled(option.needs[0])}")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """With those of the values that are its fields."""
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})

    @classmethod
    @cache
    def declared(cls) -> dict[str, Option]:
        """By field. A field that only Python can set has none."""
        annotations = {field.name: get_args(field.type) for field in fields(cls)}
        return {name: parts[-1] for name, parts in annotations.items() if parts and isinstance(parts[-1], Option)}

    @classmethod
    def flag(cls, name: str) -> str:
        return cls.declared()[name].flag or f"--{name.replace('_', '-')}"

    @classmethod
    def spelled(cls, name: str) -> str:
        """For a message, which users of either Python or the command may read."""
        return f"{name} ({cls.flag(name)})"

    def given(self) -> dict[str, Any]:
        """The fields that are not at their defaults."""
        values = {field: getattr(self, field.name) for field in fields(self)}
        return {field.name: value for field, value in values.items() if not _is_default(value, field.default)}


def _is_default(value: object, default: object) -> bool:
    """An empty list of names says as little as None does. Frames and arrays are never compared."""
    if default is MISSING or value is None:
        return default in (None, ())
    if isinstance(default, Default):
        return value is default
    if isinstance(value, list | tuple):
        return not value and default in (None, ())
    return isinstance(value, str | int | float) and value == default


def require_known(function: Callable[..., object], keywords: Collection[str], *known: Collection[str]) -> None:
    """`keywords` are what the function's ``**options`` caught, and `known` what they may be."""
    parameters = inspect.signature(function).parameters.values()
    names = {parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD}.union(*known)
    for keyword in keywords:
        if keyword not in names:
            raise ArgumentsError(f"{function.__name__} takes no keyword {quoted(keyword)}{suggestion(keyword, names)}")


def suggestion(word: str, known: Collection[str]) -> str:
    """The end of a message about a word that may be misspelt."""
    close = difflib.get_close_matches(word, known, 1, 0.75)
    return f"; did you mean {close[0]}?" if close else ""
