"""Resolves a column name to a position in a header, or to a field of a schema, nested or not."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias, TypeVar

import pyarrow as pa

from streameval.inputs.errors import InputError, listed, quoted
from streameval.sources.chunks import Need, Side

# A column's name, then the fields inside it: ("output", "score").
FieldPath: TypeAlias = tuple[str, ...]

T = TypeVar("T")

_ELEMENT = re.compile(r"(.+)\[ *([0-9]{1,9}) *\]\s*", re.DOTALL)


class UnknownColumnError(InputError):
    """A source has no column of this `name`."""

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message, name)
        self.name = name

    def __str__(self) -> str:
        return str(self.args[0])


def loose(name: object) -> str:
    return unicodedata.normalize("NFC", str(name)).strip().casefold()


def matches(name: str, names: Sequence[str]) -> list[int]:
    """The positions of exactly this name, or else of those that differ only in case or surrounding spaces."""
    if name in names:
        return [at for at, found in enumerate(names) if found == name]
    wanted = loose(name)
    return [at for at, found in enumerate(names) if loose(found) == wanted]


def position(name: str, names: Sequence[str], origin: str) -> int:
    found = matches(name, names)
    if not found:
        raise unknown_column(name, names, origin)
    if len(found) > 1:
        where = " and ".join(str(at + 1) for at in found[:2])
        raise InputError(f"{origin}: the column name {quoted(name)} is doubled, in columns {where}; rename one")
    return found[0]


def positions(needs: Iterable[Need], names: Sequence[str], origin: str) -> dict[Need, int]:
    return _distinct({need: position(need.name, names, origin) for need in needs}, origin)


def absent(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """The wanted names that a header lacks."""
    known = set(map(loose, names))
    return [name for name in wanted if loose(name) not in known]


def unknown_column(name: str, names: Sequence[str], origin: str, hint: str = "") -> UnknownColumnError:
    close = difflib.get_close_matches(name, [found[:200] for found in names[:2000]], n=1)
    guess = f" Did you mean {quoted(close[0])}?" if close else ""
    return UnknownColumnError(
        f"{origin}: there is no column {quoted(name)}. The columns are {listed(names, 100)}.{guess}{hint}", name
    )


def field_path(name: str, paths: Sequence[FieldPath], origin: str) -> FieldPath:
    """The field of this name, or else the list of which it names an element; `element_index` tells which."""
    names = dotted(paths)
    return paths[position(stored_name(name, names) or name, names, origin)]


def field_paths(needs: Iterable[Need], paths: Sequence[FieldPath], origin: str) -> dict[Need, FieldPath]:
    return _distinct({need: field_path(need.name, paths, origin) for need in needs}, origin)


def stored_name(name: str, names: Sequence[str]) -> str | None:
    """The name itself if it is among `names`, or else "scores" for "scores[1]" if that is."""
    return next((meant for meant in (name, list_name(name)) if matches(meant, names)), None)


def list_name(name: str) -> str:
    """The name without the index at its end, if it has one."""
    return found[1] if (found := _ELEMENT.fullmatch(name)) else name


def element_index(name: str, path: FieldPath) -> int | None:
    """Which element a name picks from the field that `field_path` found for it. None is the whole field."""
    found = _ELEMENT.fullmatch(name)
    return int(found[2]) if found and not matches(name, dotted([path])) else None


def dotted(paths: Iterable[FieldPath]) -> list[str]:
    return [".".join(path) for path in paths]


def _distinct(found: dict[Need, T], origin: str) -> dict[Need, T]:
    """Since case is ignored, the names of a prediction and its actual may resolve to one column. That is refused."""
    spellings: dict[tuple[str, T], str] = {}
    for need, column in found.items():
        if need.side is Side.EITHER:
            continue
        first = spellings.setdefault((loose(need.name), column), need.name)
        if first != need.name:
            raise InputError(
                f"{origin}: {quoted(first)} and {quoted(need.name)} are one column, which cannot be held against itself"
            )
    return found


def present(needs: Iterable[Need], names: Sequence[str]) -> list[Need]:
    return [need for need in needs if matches(need.name, names)]


def paths_in(fields: Iterable[pa.Field], parent: FieldPath = ()) -> list[FieldPath]:
    """Every field of a schema: its columns in order, then what is nested in them."""
    fields = list(fields)
    nested: Iterator[FieldPath] = (
        path
        for field in fields
        if pa.types.is_struct(field.type)
        for path in paths_in(field.type, (*parent, field.name))
    )
    return [*((*parent, field.name) for field in fields), *nested]


def field_at(schema: pa.Schema, path: FieldPath) -> pa.Field:
    field = schema.field(path[0])
    for name in path[1:]:
        field = field.type.field(name)
    return field


def follow(batch: pa.RecordBatch | pa.Table, path: FieldPath) -> pa.Array | pa.ChunkedArray:
    """The values of a field. A field of a null struct is null."""
    array = batch.column(path[0])
    for name in path[1:]:
        array = array.flatten()[array.type.get_field_index(name)]
    return array
