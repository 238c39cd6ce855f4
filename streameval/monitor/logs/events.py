"""Rows of a log as columns, from which each bad row can be set aside without losing those round it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from streameval.inputs.arrays import Array, Integers, Mask, to_arrow
from streameval.inputs.errors import InputError, RowError
from streameval.sources import cells
from streameval.sources.chunks import CellError, Need

# Takes some events whole, or else changes nothing and returns their bad rows.
Accept: TypeAlias = Callable[["Events"], Sequence[RowError]]
Convert: TypeAlias = Callable[[Mapping[Need, Array]], Mapping[Need, Array]]


@dataclass(frozen=True)
class Events:
    columns: Mapping[Any, Array]
    # Each event's number among the lines that `rejected` knows.
    numbers: Integers
    rejected: Callable[[int, str], None]
    # The name of the file that the events came from.
    origin: str = ""

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Integers) -> "Events":
        columns = {
            name: values[rows] if isinstance(values, np.ndarray) else values.take(to_arrow(rows))
            for name, values in self.columns.items()
        }
        return replace(self, columns=columns, numbers=self.numbers[rows])

    def adding(self, name: str, values: Array) -> "Events":
        return replace(self, columns={**self.columns, name: values})

    def without(self, bad: Mask, reason: Callable[[int], str]) -> "Events":
        for row in np.flatnonzero(bad).tolist():
            self.rejected(int(self.numbers[row]), reason(row))
        return self.take(np.flatnonzero(~bad)) if bad.any() else self

    def through(self, step: Callable[["Events"], "Events"]) -> "Events":
        """What `step` makes of them. If it refuses a whole column, every event is rejected."""
        try:
            return step(self) if len(self) else self
        except InputError as error:
            reason = str(error)
            return self.without(np.full(len(self), True), lambda _: reason)

    def sift(self, accept: Accept, name_of: Callable[[str], str]) -> None:
        """Hands every good event to `accept`, in order, and rejects the others.

        A refusal that lists no rows, as that of one slice too many does, is traced to its events by halving.
        """
        try:
            bad_rows = accept(self) if len(self) else ()
        except InputError as error:
            if len(self) > 1:
                for half in np.array_split(np.arange(len(self)), 2):
                    self.take(half).sift(accept, name_of)
                return
            if not isinstance(error, RowError):
                self.rejected(int(self.numbers[0]), str(error))
                return
            bad_rows = [error]
        if bad_rows:
            # A row's first fault is its reason.
            reasons = {bad.row: f"{name_of(bad.argument)}: {bad.explanation}" for bad in reversed(bad_rows)}
            self.without(np.isin(np.arange(len(self)), list(reasons)), reasons.__getitem__).sift(accept, name_of)


def converted(events: Events, convert: Convert) -> list[Events]:
    """The events with their columns converted, in order. Those with a cell that `convert` refuses are rejected."""
    accepted = []

    def accept(part: Events) -> list[RowError]:
        try:
            accepted.append(replace(part, columns=convert(part.columns)))
        except CellError as error:
            if not (problems := error.problems()):
                raise InputError(f"{error.column}: {error.problem}") from None
            return [RowError(error.column, row, problem) for row, problem in problems.items()]
        except UnicodeError:
            raise InputError("a field holds half of a surrogate pair, where a number is expected") from None
        return []

    events.sift(accept, str)
    return accepted


def with_partitions(events: Events, partitions: Mapping[Need, str]) -> list[Events]:
    """Adds the columns that only the file's folders name."""
    absent = [need for need in partitions if need not in events.columns]

    def complete(columns: Mapping[Need, Array]) -> Mapping[Need, Array]:
        rows = len(next(iter(columns.values())))
        return {**columns, **{need: cells.constant(partitions[need], need, rows, str) for need in absent}}

    return converted(events, complete) if absent else [events]
