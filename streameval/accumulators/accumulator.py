"""The life cycle that every accumulator shares. An accumulator is a thin public face over a `Store`."""

import hashlib
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar, cast

from streameval.inputs.errors import ConflictError, InputError, MergeError, StateError, listed, quoted
from streameval.inputs.files import PathLike, replacing
from streameval.inputs.settings import confidence_level
from streameval.results.group_by import Snapshot
from streameval.results.result import PlainResult, R
from streameval.state import layout
from streameval.state.encoding import write_cells
from streameval.state.kind import Kind
from streameval.state.store import Store

A = TypeVar("A", bound="Accumulator[Any]")

# Makes an empty accumulator from stored settings.
Constructor: TypeAlias = Callable[[Mapping[str, Any]], "Accumulator[Any]"]

# The settings that are no part of a state's identity.
LIMITS = "max_slices", "bucket_budget"

# Every class of accumulator that has been imported, by the name that its states are stored under.
STORED_CLASSES: dict[str, type["Accumulator[Any]"]] = {}


class Accumulator(ABC, Generic[R]):
    """A summary of rows that depends only on which rows went in, not on their order or grouping.

    This is the type of every accumulator, for annotations and ``isinstance``; it is not meant to be
    subclassed. Threads may share one. Without slices or windows, one each and a merge at the end is faster.
    """

    _stored_name: ClassVar[str]

    def __init_subclass__(cls, stored_name: str | None = None) -> None:
        super().__init_subclass__()
        if stored_name is not None:
            cls._stored_name = stored_name
            STORED_CLASSES[stored_name] = cls

    def __init__(self, store: Store, settings: Mapping[str, Any], result_class: type[PlainResult]) -> None:
        self._result_class = result_class
        self._store = store
        self._settings = settings

    @abstractmethod
    def update(self, *args: Any, **kwargs: Any) -> Self:
        """Add a chunk of rows, or one row. All of them are added or, on any error or interrupt, none."""

    @abstractmethod
    def compute(self, *, confidence: float = 0.95) -> R:
        """The metrics of the rows so far, with intervals at that level. The state does not change, and may be empty."""

    def merge(self, *others: Self) -> Self:
        """Add the rows of other accumulators, which stay as they are. Later changes to one do not reach the other.

        Raises MergeError, and changes nothing, if one differs in kind, settings or labels. Only the limits may
        differ. The largest `max_slices` then holds, and the smallest `bucket_budget`.
        """
        for other in others:
            self._require_alike(other)
        self._store.merge([other._store for other in others])
        return self

    def empty(self) -> Self:
        """A new accumulator with the same settings and no rows."""
        return with_store(self, self._store.empty())

    def copy(self) -> Self:
        """An independent accumulator with the same settings and rows."""
        return with_store(self, self._store.copy())

    def reset(self) -> Self:
        """Forget the rows, and keep the settings."""
        self._store.clear()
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
        if not isinstance(other, Accumulator):
            return NotImplemented
        return with_store(self, self._store.copy(is_for_reading=False)).merge(other)

    def __radd__(self, other: int) -> Self:
        """Lets ``sum`` start from its 0."""
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        """Compares settings and cells. It leaves out the limits, and what is kept only to narrow bounds."""
        if not isinstance(other, Accumulator):
            return NotImplemented
        return b"".join(self._stored_parts(is_complete=False)) == b"".join(other._stored_parts(is_complete=False))

    def __reduce__(self) -> tuple[object, ...]:
        return import_module("streameval").from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={quoted(value)}" for name, value in self._present_settings().items())
        return f"{type(self).__name__}({settings})"

    @classmethod
    def _from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """The empty accumulator with the settings of a stored state."""
        return cls(**stored)

    def _stored_parts(self, is_complete: bool = True) -> list[bytes | memoryview]:
        writer = layout.Writer()
        with self._store.lock:
            writer.json(description_of(self, with_limits=is_complete))
            write_cells(writer, self._store, is_complete)
        return writer.sealed()

    def _present_settings(self) -> dict[str, Any]:
        """With the limits that the store now has, since a merge may have changed them."""
        settings, store = dict(self._settings), self._store
        limits = dict(zip(LIMITS, (store.max_keys, store.bucket_budget), strict=True))
        settings.update((name, limit) for name, limit in limits.items() if name in settings)
        if (prototype := settings.get("prototype")) is not None:
            inner = prototype._store
            max_keys = inner.max_keys and store.max_keys
            if (inner.max_keys, inner.bucket_budget) != (max_keys, store.bucket_budget):
                inner = Store(inner.kind, max_keys, is_clustered=inner.is_clustered, bucket_budget=store.bucket_budget)
                settings["prototype"] = with_store(prototype, inner)
        return settings

    def _require_alike(self, other: object) -> None:
        if not isinstance(other, Accumulator):
            raise MergeError(f"cannot merge a {type(other).__name__}, which is not an accumulator")
        if other._stored_name != self._stored_name:
            raise MergeError(f"cannot merge a {type(other).__name__} into a {type(self).__name__}")
        if other._settings is self._settings:
            return
        differences = []
        for name, mine in self._compared_settings().items():
            theirs = other._compared_settings()[name]
            if isinstance(mine, Accumulator):
                mine._require_alike(theirs)
            elif mine != theirs and name not in LIMITS:
                differences.append(f"{name} is {quoted(mine)} in one and {quoted(theirs)} in the other")
        if differences:
            raise ConflictError("; ".join(differences))

    def _compared_settings(self) -> Mapping[str, Any]:
        return self._settings if "prototype" in self._settings else self._store.kind.compared_settings()


class PlainAccumulator(Accumulator[R]):
    """The face of one kind, without slices or windows."""

    def __init__(self, kind: Kind, result_class: type[PlainResult]) -> None:
        store = Store(kind, bucket_budget=kind.settings.get("bucket_budget"))
        super().__init__(store, kind.stored_settings(), result_class)

    def compute(self, *, confidence: float = 0.95) -> R:
        """The metrics of the rows so far, with intervals at that level. The state does not change, and may be empty."""
        return cast(R, snapshot_of(self, confidence).whole)


class PairAccumulator(PlainAccumulator[R]):
    """The face of a kind whose inputs are a prediction and an actual."""

    def update(self, prediction: object, actual: object, *, weight: object = None) -> Self:
        """Add a chunk of rows, or one row. Takes time in proportion to the chunk.

        Columns may be lists, scalars, or arrays of NumPy, Arrow, pandas, Polars or PyTorch; no reference
        to them is kept. A row with a missing value is counted in `skipped`, and a zero weight masks its
        row. Raises InputError, and changes nothing, if any row is refused.
        """
        offer = self._store.offer
        if not offer(prediction, actual, weight):
            self._store.update((prediction, actual), weight)
        return self


# The rest of the package reaches an accumulator's inside through these, so that the public classes show none of it.


def store_of(accumulator: Accumulator[Any]) -> Store:
    return accumulator._store


def result_class_of(accumulator: Accumulator[Any]) -> type[PlainResult]:
    return accumulator._result_class


def snapshot_of(accumulator: Accumulator[Any], confidence: float = 0.95) -> Snapshot:
    """Of the rows as they are now, without windows. It takes time in proportion to the cells."""
    return Snapshot(partial(store_of, accumulator.copy()), accumulator._result_class, confidence_level(confidence))


def digest_of(accumulator: Accumulator[Any]) -> str:
    """The same for accumulators that are equal."""
    return hashlib.sha256(b"".join(accumulator._stored_parts(is_complete=False))).hexdigest()[:32]


def with_store(model: A, store: Store) -> A:
    """An accumulator with the settings of `model`, and this store."""
    accumulator = object.__new__(type(model))
    vars(accumulator).update(vars(model), _store=store)
    return accumulator


def blank_prototype(prototype: A) -> A:
    if prototype._store.rows_seen:
        raise InputError("the prototype already has rows, which would belong nowhere; pass prototype.empty()")
    return prototype.empty()


def layers_of(accumulator: Accumulator[Any]) -> list[Accumulator[Any]]:
    """The accumulator, then each prototype inside it."""
    inner = accumulator._present_settings().get("prototype")
    return [accumulator] if inner is None else [accumulator, *layers_of(inner)]


def description_of(accumulator: Accumulator[Any], *, with_limits: bool = True) -> dict[str, Any]:
    """The kind and settings as JSON values. A prototype among the settings is described likewise."""
    settings = {
        name: value for name, value in accumulator._present_settings().items() if with_limits or name not in LIMITS
    }
    if "prototype" in settings:
        settings["prototype"] = description_of(settings["prototype"], with_limits=with_limits)
    return {"kind": accumulator._stored_name, "settings": settings}


def with_settings(accumulator: A, **changed: object) -> A:
    """An empty accumulator like this one, with other values for some of its kind's settings."""
    description = description_of(accumulator)
    settings = description["settings"]
    while "prototype" in settings:
        settings = settings["prototype"]["settings"]
    settings.update(changed)
    return cast(A, described(description))


def described(description: dict[str, Any], constructors: Mapping[str, Constructor] = {}) -> Accumulator[Any]:
    """The empty accumulator that has this description.

    A setting that it lacks takes its default, but a budget that it lacks is none.

    `constructors` has the kinds that are not to be made by their own class.
    """
    kind, settings = description.get("kind"), description.get("settings")
    if not isinstance(kind, str) or not isinstance(settings, dict):
        raise StateError("the state is malformed: it names no kind or no settings")
    if kind not in STORED_CLASSES:
        raise layout.newer(f"it is of the kind {quoted(kind)}")
    parameters = inspect.signature(STORED_CLASSES[kind]).parameters
    if unknown := settings.keys() - parameters.keys():
        raise layout.newer(f"it has the settings {listed(sorted(unknown))}")
    needed = {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
    layout.require(needed <= settings.keys(), "a setting is missing")
    arguments = {
        name: described(value, constructors) if isinstance(value, dict) else value for name, value in settings.items()
    }
    if "bucket_budget" in parameters:
        arguments.setdefault("bucket_budget", None)
    return constructors.get(kind, STORED_CLASSES[kind]._from_stored)(arguments)
