"""Words for a reader, which keep their parts as data, so that a page can word them in its own way."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from string import Formatter
from typing import NamedTuple, Self, TypeAlias


class MetricName(NamedTuple):
    """As in a rule. A page shows the metric's label."""

    name: str

    def __str__(self) -> str:
        return self.name


class Wording(NamedTuple):
    """Words that differ for the reader of a page, who does not know the code."""

    plain: str
    on_a_page: str

    def __str__(self) -> str:
        return self.plain


TextPart: TypeAlias = str | MetricName | Wording


class Text(str):
    """As a string, it is the wording for Python and the terminal.

    In the template, a metric's name stands in backticks, and each ``{}`` takes the next value. A value is never read as
    a template, so that is the place for users' text. An f-string or ``+`` gives a plain string, without the parts.

    >>> text = Text("No row is {!r}, so `auc` is undefined; see {}.", "`x`", setting("positive", "--positive"))
    >>> text
    "No row is '`x`', so auc is undefined; see positive (--positive)."
    >>> text.parts[3]
    MetricName(name='auc')
    """

    parts: tuple[TextPart, ...]

    def __new__(cls, template: str, *values: object) -> Self:
        return cls._of(tuple(_filled(template, iter(values))))

    def __reduce__(self) -> tuple[object, ...]:
        return self._of, (self.parts,)

    @classmethod
    def joined(cls, separator: str, items: Iterable[TextPart]) -> Self:
        parts = [part for item in items for part in (separator, *parts_of(item))]
        return cls._of(tuple(parts[1:]))

    @classmethod
    def _of(cls, parts: tuple[TextPart, ...]) -> Self:
        text = str.__new__(cls, "".join(map(str, parts)))
        text.parts = parts
        return text


def parts_of(words: TextPart) -> tuple[TextPart, ...]:
    return words.parts if isinstance(words, Text) else (words,)


def metric_names(names: Iterable[str]) -> Text:
    return Text.joined(", ", map(MetricName, names))


def interval_of(name: str) -> Wording:
    return Wording(f"{name}_ci", Text("the interval of {}", MetricName(name)))


def setting(argument: str, flag: str) -> Wording:
    """Python's argument, with the command's flag. A page gives only the flag."""
    return Wording(f"{argument} ({flag})", flag)


def advice_to_set(argument: str, flag: str) -> Wording:
    return Wording(f"set {setting(argument, flag)}", f"use {flag}")


class _Blank(NamedTuple):
    """The braces of a template, as in ``{!r:>10}``."""

    conversion: str | None
    style: str


def _filled(template: str, values: Iterator[object]) -> Iterator[TextPart]:
    for piece in _pieces(template):
        if not isinstance(piece, _Blank):
            yield piece
        elif isinstance(value := next(values), Text | MetricName | Wording):
            yield from parts_of(value)
        else:
            yield format(Formatter().convert_field(value, piece.conversion), piece.style)


@lru_cache(1024)
def _pieces(template: str) -> list[str | MetricName | _Blank]:
    pieces: list[str | MetricName | _Blank] = []
    for words, field, style, conversion in Formatter().parse(template):
        pieces += (MetricName(piece) if at % 2 else piece for at, piece in enumerate(words.split("`")) if piece)
        if field is not None:
            pieces.append(_Blank(conversion, style or ""))
    return pieces


LARGER_BUDGET = Text("a larger {}, or none", setting("bucket_budget", "--bucket-budget"))
