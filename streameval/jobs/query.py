"""Adds up states, one at a time. A query first cuts each down to its answer, and a merge takes each as it is."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from itertools import chain, groupby
from typing import Any, NamedTuple, TypeAlias

from streameval.accumulators.accumulator import Accumulator, store_of
from streameval.accumulators.question import Question
from streameval.inputs.errors import InputError, MergeError, StateError, listed, warn
from streameval.inputs.files import PathLike
from streameval.jobs.contents import Contents
from streameval.jobs.saved_states import LOST_STATE, SavedState, saved_states
from streameval.storage.states import empty_like

# Small states are merged this many stored bytes at a time, which spreads the fixed cost of a merge.
_BATCH_BYTES = 1 << 20
# What an answer without rows counts for, however large its state is.
_EMPTY_BYTES = 1 << 12

States: TypeAlias = Accumulator[Any] | PathLike | Iterable[Accumulator[Any] | PathLike]


def query(
    states: States,
    by: str | Sequence[str] | None = (),
    where: Mapping[str, object] | None = None,
    start: object = None,
    end: object = None,
    window: str | None = None,
) -> Accumulator[Any]:
    """A new accumulator, as if only the chosen rows had gone into it, in only these groups.

    What is not named is added up, and clusters are kept. Only the stored cells that are needed are read.

    Args:
        states: An accumulator; a path, glob, folder or URI of saved states; a monitor's folder; or a list of them.
        by: The key columns to keep. With any, the answer is `Sliced`.
        where: For some key columns, the value that a row must have, or a list of such values.
        start, end: The first time that is included, and the first that is not. Both must be edges of panes.
        window: A span of whole panes, such as "1mo". With it, the answer is `Windowed`, in the states' time zone.

    Raises InputError if the states cannot answer, or if no row matches.

    >>> from streameval import MeanAccumulator, Sliced
    >>> state = Sliced(MeanAccumulator()).update([1, 3, 8], by={"shop": ["a", "a", "b"], "till": [1, 2, 1]})
    >>> query(state, where={"shop": "a"}).compute().mean
    2.0
    """
    question = Question(by, where, start, end, window)
    given: list[object] = list(states) if isinstance(states, list | tuple | Set | Iterator) else [states]
    paths = [each for each in given if isinstance(each, str | os.PathLike)]
    held = [each for each in given if isinstance(each, Accumulator)]
    if not given or len(paths) + len(held) < len(given):
        raise InputError("states must be accumulators, or the paths of saved ones; `accumulate` makes one from rows")
    return answered(question, saved_states(paths) if paths else [], held)


def merged_states(states: Sequence[SavedState], allows_copies: bool = False) -> Accumulator[Any]:
    """With every key and pane."""
    parts = _read(states, None, allows_copies)
    return _added_to(next(parts).state, parts)


def answered(
    question: Question, saved: Sequence[SavedState], held: Sequence[Accumulator[Any]] = ()
) -> Accumulator[Any]:
    of_held = (_Part(f"accumulator {at + 1}", question.answer(state)) for at, state in enumerate(held))
    parts = chain(of_held, _read(_within_span(saved, question), question))
    first = next(parts, None)
    if first is None or not store_of(_added_to(first.state, parts)).rows_seen:
        contents = Contents(chain(held, (state.read()[0] for state in saved)))
        raise InputError(f"no row matches the query; {contents.summary(question.where)}")
    for name, unmet in question.unmet_values.items():
        if unmet:
            warn(f"no row of the answer has {listed(sorted(unmet))} as its {name}")
    return first.state


class _Part(NamedTuple):
    name: str
    state: Accumulator[Any]
    # The stored bytes that it came from. One whose size is not known is merged at once.
    size: int = _BATCH_BYTES


def _within_span(states: Sequence[SavedState], question: Question) -> Iterator[SavedState]:
    """Leaves out the states that a manifest shows to have no row in the question's span."""
    for manifest, group in groupby(states, key=lambda state: state.manifest):
        own = list(group)
        with _naming(own[0]):
            span = manifest and question.wanted(store_of(empty_like(manifest.description))).span
        yield from (state for state in own if not span or not state.unit or state.unit.may_overlap(*span))


def _read(states: Iterable[SavedState], question: Question | None, allows_copies: bool = False) -> Iterator[_Part]:
    seen: dict[bytes, SavedState] = {}
    for saved in states:
        with _naming(saved):
            state, fingerprint = saved.read(question)
            state = question.answer(state) if question else state
        twin = seen.setdefault(fingerprint, saved)
        # The units of one folder are different files, whatever their rows.
        is_copy = twin is not saved and (saved.manifest is None or saved.manifest is not twin.manifest)
        if is_copy and store_of(state).rows_seen and not allows_copies:
            raise InputError(
                f"{saved.name} has the same bytes as {twin.name}, so their rows would count twice; remove the copy, "
                "or if both are to count, merge them with `streameval merge --allow copies`"
            )
        yield _Part(saved.name, state, (saved.file.size or _BATCH_BYTES) if store_of(state).rows_seen else _EMPTY_BYTES)


@contextmanager
def _naming(state: SavedState) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{state.name}: {error}") from None
    except FileNotFoundError:
        if state.unit is None:
            raise
        raise StateError(f"{state.name} has gone; {LOST_STATE}") from None
    except StateError as error:
        if state.unit is None:
            raise
        raise StateError(f"{error}; if it is damaged, delete it and run the job that writes its folder") from None


def _added_to(total: Accumulator[Any], parts: Iterable[_Part]) -> Accumulator[Any]:
    batch: list[_Part] = []
    size = 0
    for part in parts:
        batch.append(part)
        size += part.size
        if size >= _BATCH_BYTES:
            _merge_batch(total, batch)
            batch, size = [], 0
    _merge_batch(total, batch)
    return total


def _merge_batch(total: Accumulator[Any], batch: list[_Part]) -> None:
    try:
        total.merge(*(part.state for part in batch))
    except MergeError:
        # The refused merge changed nothing, so going through it again one by one finds the state at fault.
        for part in batch:
            try:
                total.merge(part.state)
            except MergeError as error:
                raise MergeError(f"{part.name}, with the states before it: {error}") from None
