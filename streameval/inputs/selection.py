"""What becomes of each row of a chunk: it is used, skipped, masked or refused."""

import copy
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Array, Floats, Mask, Numbers
from streameval.inputs.columns import Categories, numbers
from streameval.inputs.errors import InputError, RowError

# Every other argument holds a prediction.
NOT_FROM_THE_MODEL = ("actual", "scale", "weight", "time", "cluster", "group")

# What is wrong with a row, alone or with its remedy.
Fault: TypeAlias = str | tuple[str, str]
Value = TypeVar("Value", bound=np.generic)


def require_one_length(lengths: Mapping[str, int]) -> None:
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"every column needs the same number of rows, but {found}")


class Selection:
    """The kernel's `select_rows` decides each row's fate. A kind's own checks may then refuse some of the used rows.

    Nothing here raises for a bad row. `bad_rows` lists them, and a store takes no chunk that has one.

    >>> selection = Selection({"prediction": np.array([0.2, np.nan, 0.7])}, np.array([1, 1, -3]), "skip")
    >>> selection.used.tolist(), [(bad.argument, bad.row) for bad in selection.bad_rows()]
    ([True, False, True], [('weight', 2)])
    """

    def __init__(
        self, columns: Mapping[str, Numbers | Mask], weight: Array | None, policy: str, ignored: Mask | None = None
    ) -> None:
        """Each argument has its numbers, of which NaN and masked ones are missing, or a mask of its missing rows."""
        weights = None if weight is None else numbers(weight, "weight").astype(np.float64, copy=False)
        named = columns if weights is None else {**columns, "weight": weights}
        require_one_length({name: len(column) for name, column in named.items()})
        self.rows = len(next(iter(named.values())))

        predictions: list[NDArray[np.generic]] = []
        others: list[NDArray[np.generic]] = []
        for name, column in columns.items():
            (others if name in NOT_FROM_THE_MODEL else predictions).extend(_values_and_nulls(column))
        # Each row's `kernel.Fate`, or None if every row is used.
        self.fates, self._used_rows = kernel.select_rows(
            self.rows, predictions, others, ignored, weights, policy == "error"
        )
        # For each check that some rows failed: a function that lists them.
        self._refusals: list[Callable[[], Iterator[RowError]]] = []
        if policy == "error" and (is_refused := self._has_fate(kernel.Fate.REFUSED)).any():
            self._refusals.append(lambda: _missing_values(named, is_refused))
        self.weights = None if weights is None else self._checked_weights(self.keep(weights))

    @property
    def used(self) -> Mask:
        return self._has_fate(kernel.Fate.USED)

    @property
    def masked(self) -> Mask:
        return self._has_fate(kernel.Fate.MASKED)

    def keep(self, values: NDArray[Value]) -> NDArray[Value]:
        """The used rows of a column or a matrix."""
        if self.fates is None:
            return np.asarray(values)
        kept = np.empty((self._used_rows, *values.shape[1:]), values.dtype)
        kernel.copy_used_rows(np.ascontiguousarray(values), self.fates, kept)
        return kept

    def keep_labels(self, labels: Categories) -> Categories:
        """The used rows of a column whose null rows are not used."""
        return Categories(labels.dictionary, self.keep(labels.indices))

    def narrowed(self, chosen: Mask) -> "Selection":
        """The used rows that are not chosen become skipped."""
        is_dropped = self.used & ~chosen
        if not is_dropped.any():
            return self
        narrow = copy.copy(self)
        narrow.fates = np.where(is_dropped, np.uint8(kernel.Fate.SKIPPED), 0 if self.fates is None else self.fates)
        narrow._used_rows -= int(is_dropped.sum())
        narrow.weights = None if self.weights is None else self.weights[self.keep(chosen)]
        return narrow

    def refuse(self, name: str, bad: Mask, fault: Callable[[int], Fault]) -> None:
        """`bad` and the argument of `fault` count used rows only. A fault is put in words only if it is asked for."""
        if not bad.any():
            return
        rows = np.flatnonzero(self.used)

        def error_at(at: int) -> RowError:
            found = fault(at)
            return RowError(name, int(rows[at]), *([found] if isinstance(found, str) else found))

        self._refusals.append(lambda: map(error_at, np.flatnonzero(bad).tolist()))

    def within_limits(self, name: str, kept: NDArray[Value]) -> NDArray[Value]:
        """Of used rows that go into exact sums. A refused value becomes 0, so that arithmetic can go on."""
        limit = kernel.MAX_VALUE
        if kernel.within(kept, -limit, limit):
            return kept
        values = kept.astype(np.float64, copy=False)
        for column in np.atleast_2d(values.T):
            self.refuse(name, np.abs(column) > limit, partial(_beyond_limit, column))
        return np.where(np.abs(values) > limit, 0, kept)

    def bad_rows(self) -> Iterator[RowError]:
        """Check by check, and then in order of the rows. A row that fails several checks comes several times."""
        for errors in self._refusals:
            yield from errors()

    def raise_first(self) -> None:
        if self._refusals:
            raise next(self.bad_rows())

    def _has_fate(self, fate: kernel.Fate) -> Mask:
        return np.full(self.rows, fate == kernel.Fate.USED) if self.fates is None else self.fates == np.uint8(fate)

    def _checked_weights(self, kept: Floats) -> Floats:
        low, high = kernel.MIN_WEIGHT, kernel.MAX_WEIGHT
        if not kernel.within(kept, low, high):
            self.refuse("weight", (kept < 0) | (kept > high), lambda at: f"{kept[at]} is not between 0 and {high:g}")
            is_tiny, remedy = (kept > 0) & (kept < low), "scale the weights up, or make it 0"
            self.refuse("weight", is_tiny, lambda at: (f"{kept[at]} is under {low:g}, too small to count", remedy))
        return kept


def _beyond_limit(values: Floats, at: int) -> str:
    return f"{values[at]} is beyond the limit of ±{kernel.MAX_VALUE:g}"


def _values_and_nulls(column: Numbers | Mask) -> list[NDArray[np.generic]]:
    """As the kernel reads them."""
    values, nulls = np.ascontiguousarray(column), np.ma.getmask(column)
    return [values] if nulls is np.ma.nomask else [values, np.ascontiguousarray(nulls)]


def _missing_values(columns: Mapping[str, Numbers | Mask], is_refused: Mask) -> Iterator[RowError]:
    def lacks_value(name: str, row: int) -> bool:
        values = np.ma.filled(columns[name][row : row + 1], np.nan)
        return bool((values if values.dtype == np.bool_ else np.isnan(values)).any())

    for row in np.flatnonzero(is_refused).tolist():
        name = min(name for name in columns if lacks_value(name, row))
        yield RowError(name, row, "the value is missing", 'missing="skip" (--missing skip) would skip such rows')
