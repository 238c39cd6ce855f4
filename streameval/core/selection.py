"""Sorts a chunk's rows into used, skipped and masked."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.core.arrays import Array, Mask
from streameval.core.columns import numbers
from streameval.core.errors import InputError, RowError

Values = TypeVar("Values", bound=NDArray[Any])


def require_one_length(lengths: Mapping[str, int]) -> None:
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"every column needs the same number of rows, but {found}")


class Selection:
    """A zero weight masks its row whatever it holds. Otherwise a missing value or an ignored label skips it."""

    def __init__(
        self, missing: Mapping[str, Mask], weight: Array | None, policy: str, ignored: Mask | None = None
    ) -> None:
        weights = None if weight is None else numbers(weight, "weight").astype(np.float64, copy=False)
        if weights is not None:
            missing = {**missing, "weight": np.isnan(weights)}
        require_one_length({name: len(mask) for name, mask in missing.items()})

        skipped: Mask = np.logical_or.reduce(list(missing.values()))
        live = np.ones_like(skipped) if weights is None else ~((weights >= 0) & (weights < kernel.MIN_WEIGHT))
        if policy == "error":
            _refuse_missing(missing, live if ignored is None else live & ~ignored)
        self.skipped: Mask = (skipped if ignored is None else skipped | ignored) & live
        self.used: Mask = live & ~self.skipped
        self._rows = None if self.used.all() else np.flatnonzero(self.used)

        self.weights = None if weights is None else self.keep(weights)
        if (kept := self.weights) is not None:
            bad = (kept < 0) | (kept > kernel.MAX_WEIGHT)
            self.refuse("weight", bad, lambda at: f"{kept[at]} is not between 0 and {kernel.MAX_WEIGHT:g}")

    def keep(self, values: Values) -> Values:
        """The used rows of a column."""
        return values if self._rows is None else values.take(self._rows, axis=0)  # type: ignore[return-value]

    def refuse(self, name: str, bad: Mask, problem: Callable[[int], str]) -> None:
        """Raise for the first bad row, if any. `bad` and the argument of `problem` count used rows only."""
        if bad.any():
            at = int(bad.argmax())
            rows = np.flatnonzero(self.used).tolist()
            error = RowError(name, rows[at], problem(at))
            error.problems = lambda: {rows[at]: problem(at) for at in np.flatnonzero(bad).tolist()}
            raise error


def _refuse_missing(missing: Mapping[str, Mask], counted: Mask) -> None:
    found = [(int(bad.argmax()), name) for name, mask in missing.items() if (bad := mask & counted).any()]
    if found:
        row, name = min(found)
        raise RowError(name, row, 'the value is missing; missing="skip" (--missing skip) would skip such rows')
