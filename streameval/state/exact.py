"""Columns of exact numbers. They add and multiply without rounding, and only a quotient or a root is rounded, once.

>>> big = Exact.of(np.array([1e17, 3.0]))
>>> ((big + 1 - big) / 3).tolist()
[0.3333333333333333, 0.3333333333333333]
"""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Floats

Operand: TypeAlias = "Exact | int | NDArray[Any]"

# A float64 holds every whole number of this many bits.
_FLOAT_BITS = 53


class Exact:
    """An undefined number spreads through arithmetic as NaN does. It gives NaN, and so does a division by zero."""

    # NumPy must leave ``array * exact`` to this class.
    __array_ufunc__ = None

    def __init__(self, numbers: kernel.Exacts) -> None:
        self._numbers = numbers

    @staticmethod
    def of(values: Operand) -> "Exact":
        """From floats, counts of rows, or one integer of any size that is not negative."""
        if isinstance(values, Exact):
            return values
        if isinstance(values, int):
            return _constant(values)
        if values.dtype.kind == "u" and values.max(initial=0) >> np.uint64(_FLOAT_BITS):
            return Exact.of(values // 2**32) * 2**32 + values % 2**32
        return Exact(kernel.Exacts(np.ascontiguousarray(values, np.float64)))

    def __add__(self, other: Operand) -> "Exact":
        return Exact(self._numbers.plus(Exact.of(other)._numbers))

    def __sub__(self, other: Operand) -> "Exact":
        return Exact(self._numbers.minus(Exact.of(other)._numbers))

    def __mul__(self, other: Operand) -> "Exact":
        return Exact(self._numbers.times(Exact.of(other)._numbers))

    __rmul__ = __mul__

    def __truediv__(self, other: Operand) -> Floats:
        return self._numbers.over(Exact.of(other)._numbers)

    def root_over(self, other: Operand) -> Floats:
        """The square root of the quotient."""
        return self._numbers.root_over(Exact.of(other)._numbers)

    def squared(self) -> "Exact":
        return self * self

    def rounded(self) -> Floats:
        return self / 1

    def signs(self) -> Floats:
        """-1, 0 or 1, and NaN where the number is undefined."""
        return self._numbers.signs()


@lru_cache(64)
def _constant(value: int) -> Exact:
    if value.bit_length() <= _FLOAT_BITS:
        return Exact.of(np.array([float(value)]))
    return _constant(value >> 32) * 2**32 + value % 2**32
