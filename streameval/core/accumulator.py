"""The life cycle that every accumulator shares."""

import inspect
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib import import_module
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

from streameval.core import layout
from streameval.core.errors import InputError, MergeError, StateError, listed, quoted
from streameval.core.files import PathLike, replacing
from streameval.core.result import Result
from streameval.core.settings import confidence_level
from streameval.core.summary import MAX_ROWS

R = TypeVar("R", bound=Result, covariant=True)
Kinds: TypeAlias = Mapping[str, type["Accumulator[Any]"]]


class Accumulator(ABC, Generic[R]):
    """A summary of rows that depends only on which rows went in, not on their order or grouping.

    This is the type of every accumulator, for annotations and ``isinstance``; it is not meant to be
    subclassed. Threads may share one, but one each and a merge at the end is faster.
    """

    _kind: ClassVar[str]

    def __init__(self, **settings: Any) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._clear()

    def merge(self, *others: Self) -> Self:
        """Add the rows of other accumulators, which stay as they are and share nothing with this one.

        Raises MergeError, and changes nothing, if one differs in kind, settings or labels.
        """
        for other in others:
            self._require_alike(other)
        parts = [other.copy() if other is self else other for other in others]
        with ExitStack() as held:
            # One order for all threads, so that a.merge(b) beside b.merge(a) cannot deadlock.
            for _, part in sorted({id(part): part for part in (self, *parts)}.items()):
                held.enter_context(part._lock)
            if sum(part._rows_seen() for part in (self, *parts)) > MAX_ROWS:
                raise MergeError("cannot merge: the result would count more than 2**63 rows")
            self._absorb(parts)
        return self

    def compute(self, *, confidence: float = 0.95) -> R:
        """The metrics of the rows so far, with intervals at that level. The state does not change, and may be empty."""
        confidence = confidence_level(confidence)
        with self._lock:
            return self._compute(confidence)

    def empty(self) -> Self:
        """A new accumulator with the same settings and no rows."""
        return type(self)(**self._settings)

    def copy(self) -> Self:
        """An independent accumulator with the same settings and rows."""
        return self.empty().merge(self)

    def reset(self) -> Self:
        """Forget the rows, and keep the settings."""
        with self._lock:
            self._clear()
        return self

    def to_bytes(self) -> bytes:
        """The settings and state, for `streameval.from_bytes`."""
        return b"".join(self._stored_parts())

    def save(self, path: PathLike) -> None:
        """Write the state for `streameval.load`. The file appears whole or not at all."""
        parts = self._stored_parts()
        with replacing(path) as file:
            file.writelines(parts)

    def __add__(self, other: Self) -> Self:
        return self.empty().merge(self, other) if isinstance(other, Accumulator) else NotImplemented

    def __radd__(self, other: int) -> Self:
        """Lets ``sum`` start from its 0."""
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        return self.to_bytes() == other.to_bytes() if isinstance(other, Accumulator) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module("streameval").from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={quoted(value)}" for name, value in self._settings.items())
        return f"{type(self).__name__}({settings})"

    def _stored_parts(self) -> list[bytes | memoryview]:
        writer = layout.Writer()
        with self._lock:
            writer.json(self._description())
            self._write(writer)
        return writer.sealed()

    def _require_alike(self, other: object) -> None:
        if not isinstance(other, Accumulator):
            raise MergeError(f"cannot merge a {type(other).__name__}, which is not an accumulator")
        if other._kind != self._kind:
            raise MergeError(f"cannot merge a {type(other).__name__} into a {type(self).__name__}")
        differences = []
        for name, mine in self._compared_settings().items():
            theirs = other._compared_settings()[name]
            if isinstance(mine, Accumulator):
                mine._require_alike(theirs)
            elif mine != theirs:
                differences.append(f"{name} is {quoted(mine)} in one and {quoted(theirs)} in the other")
        if differences:
            raise MergeError(f"cannot merge: {'; '.join(differences)}")

    def _compared_settings(self) -> dict[str, Any]:
        return self._settings

    def _description(self) -> dict[str, Any]:
        """The kind and settings as JSON values; a prototype among the settings is described likewise."""
        settings = self._settings.items()
        described = {
            name: value._description() if isinstance(value, Accumulator) else value for name, value in settings
        }
        return {"kind": self._kind, "settings": described}

    # The caller of each method below holds the lock of every accumulator involved.

    @abstractmethod
    def _clear(self) -> None: ...

    @abstractmethod
    def _rows_used(self) -> int: ...

    @abstractmethod
    def _rows_seen(self) -> int:
        """Used or not."""

    @abstractmethod
    def _absorb(self, others: Sequence[Self]) -> None:
        """Add accumulators with the same settings: all of them, or none."""

    @abstractmethod
    def _compute(self, confidence: float) -> R: ...

    @abstractmethod
    def _write(self, writer: layout.Writer) -> None: ...

    @abstractmethod
    def _read(self, reader: layout.Reader) -> None: ...


def restore(reader: layout.Reader, kinds: Kinds) -> Accumulator[Any]:
    """The reverse of `to_bytes`."""
    try:
        accumulator = described(reader.json(dict), kinds)
        accumulator._read(reader)
    except (InputError, MergeError, RecursionError) as error:
        raise StateError(f"the state is malformed: {error}") from error
    reader.finish()
    return accumulator


def described(description: dict[str, Any], kinds: Kinds) -> Accumulator[Any]:
    """The empty accumulator that has this `_description`. A setting that it lacks takes its default."""
    kind, settings = description.get("kind"), description.get("settings")
    if not isinstance(kind, str) or not isinstance(settings, dict):
        raise StateError("the state is malformed: it names no kind or no settings")
    if kind not in kinds:
        raise layout.newer(f"it is of the kind {quoted(kind)}")
    parameters = inspect.signature(kinds[kind]).parameters
    if unknown := settings.keys() - parameters.keys():
        raise layout.newer(f"it has the settings {listed(sorted(unknown))}")
    needed = {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
    layout.require(needed <= settings.keys(), "a setting is missing")
    return kinds[kind](**{k: described(v, kinds) if isinstance(v, dict) else v for k, v in settings.items()})
