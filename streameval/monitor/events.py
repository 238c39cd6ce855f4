"""Rows of a log as columns, from which each bad row can be set aside without losing those round it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array, Integers, Mask, to_arrow
from streameval.inputs.errors import InputError, RowError

# After this many faults in one run of events, it is halved, so that a flood of them costs linear time.
_RETRIES = 4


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

    def sift(self, accept: Callable[["Events"], object], name_of: Callable[[str], str]) -> None:
        """Hand every event that it will take to `accept`, in order. It must change nothing when it refuses."""
        events, faults = self, 0
        while len(events):
            try:
                accept(events)
                return
            except InputError as error:
                if isinstance(error, RowError) and (faults < _RETRIES or len(events) == 1):
                    events, faults = events._without_blamed(error, name_of(error.argument)), faults + 1
                elif len(events) == 1:
                    events.rejected(int(events.numbers[0]), str(error))
                    return
                else:
                    break
        for half in np.array_split(np.arange(len(events)), 2) if len(events) else ():
            events.take(half).sift(accept, name_of)

    def _without_blamed(self, error: RowError, name: str) -> "Events":
        reasons = error.explanations()
        return self.without(np.isin(np.arange(len(self)), list(reasons)), lambda row: f"{name}: {reasons[row]}")
