"""Sorts a chunk's rows into used, skipped and masked."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Array, Floats, Integers, Mask
from streameval.inputs.columns import numbers
from streameval.inputs.errors import InputError, RowError

# Every other argument holds a prediction.
NOT_FROM_THE_MODEL = ("actual", "scale", "weight", "time", "cluster", "group")

# What is wrong with a row, alone or with its remedy.
Fault: TypeAlias = str | tuple[str, str]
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
        """`missing` marks, for each argument, the rows that lack a value in it."""
        weights = None if weight is None else numbers(weight, "weight").astype(np.float64, copy=False)
        if weights is not None:
            missing = {**missing, "weight": np.isnan(weights)}
        require_one_length({name: len(mask) for name, mask in missing.items()})

        lacking: Mask = reduce(np.logical_or, missing.values())
        live = np.ones_like(lacking) if weights is None else weights != 0
        counted = live if ignored is None else live & ~ignored
        if policy == "error":
            _refuse_missing(missing, counted)
        self.used: Mask = counted & ~lacking
        self._rows: Integers | None = None
        # Each row's `kernel.Fate`, or None if every row is used.
        self.fates = None if self.used.all() else _fates(missing, live, counted)

        self.weights = None if weights is None else self.keep(weights)
        if (kept := self.weights) is not None:
            bad = (kept < 0) | (kept > kernel.MAX_WEIGHT)
            self.refuse("weight", bad, lambda at: f"{kept[at]} is not between 0 and {kernel.MAX_WEIGHT:g}")
            is_tiny, remedy = kept < kernel.MIN_WEIGHT, "scale the weights up, or make it 0"
            fault = f"is under {kernel.MIN_WEIGHT:g}, too small to count"
            self.refuse("weight", is_tiny, lambda at: (f"{kept[at]} {fault}", remedy))

    @classmethod
    def of_fates(cls, rows: int, fates: NDArray[np.uint8] | None, weights: Floats | None) -> "Selection":
        """For rows that the kernel has sorted. `weights` are those of the used rows."""
        selection = cls.__new__(cls)
        selection.used = np.ones(rows, np.bool_) if fates is None else fates == np.uint8(kernel.Fate.USED)
        selection.fates, selection.weights, selection._rows = fates, weights, None
        return selection

    @property
    def masked(self) -> Mask:
        return np.zeros_like(self.used) if self.fates is None else self.fates == np.uint8(kernel.Fate.MASKED)

    def narrowed(self, chosen: Mask) -> "Selection":
        """The used rows that are not chosen become skipped."""
        is_dropped = self.used & ~chosen
        if not is_dropped.any():
            return self
        fates = np.where(is_dropped, np.uint8(kernel.Fate.SKIPPED), np.uint8(0) if self.fates is None else self.fates)
        return self.of_fates(len(fates), fates, None if self.weights is None else self.weights[self.keep(chosen)])

    def keep(self, values: Values) -> Values:
        """The used rows of a column."""
        if self.fates is None:
            return values
        if self._rows is None:
            self._rows = np.flatnonzero(self.used)
        return values.take(self._rows, axis=0)  # type: ignore[return-value]

    def refuse(self, name: str, bad: Mask, fault: Callable[[int], Fault]) -> None:
        """Raise for the first bad row, if any. `bad` and the argument of `fault` count used rows only."""
        if not bad.any():
            return
        rows = np.flatnonzero(self.used).tolist()

        def error_at(at: int) -> RowError:
            found = fault(at)
            return RowError(name, rows[at], found) if isinstance(found, str) else RowError(name, rows[at], *found)

        error = error_at(int(bad.argmax()))
        error.explanations = lambda: {rows[at]: error_at(at).explanation for at in np.flatnonzero(bad).tolist()}
        raise error

    def within_limits(self, name: str, kept: NDArray[Any]) -> Floats:
        """The used rows of a column that goes into exact sums, as float64."""
        values, limit = kept.astype(np.float64, copy=False), kernel.MAX_VALUE
        self.refuse(name, np.abs(values) > limit, lambda at: f"{values[at]} is beyond the limit of ±{limit:g}")
        return values


def _fates(missing: Mapping[str, Mask], live: Mask, counted: Mask) -> NDArray[np.uint8]:
    """BLANK has the bits of both SKIPPED and UNSCORED, so a row's reasons can be joined without a branch."""
    fates = np.zeros(len(live), np.uint8)
    for name, mask in missing.items():
        fates |= np.uint8(kernel.Fate.SKIPPED if name in NOT_FROM_THE_MODEL else kernel.Fate.UNSCORED) * mask
    fates *= counted
    fates |= np.uint8(kernel.Fate.SKIPPED) * (live & ~counted) | np.uint8(kernel.Fate.MASKED) * ~live
    return fates


def _refuse_missing(missing: Mapping[str, Mask], counted: Mask) -> None:
    found = [(int(bad.argmax()), name) for name, mask in missing.items() if (bad := mask & counted).any()]
    if found:
        row, name = min(found)
        raise RowError(name, row, "the value is missing", 'missing="skip" (--missing skip) would skip such rows')
