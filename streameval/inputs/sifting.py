"""Describes columns so that the kernel can itself skip their missing rows and look up their labels.

This is only a short cut. It takes labels that are already known, and leaves any other, and every error, to `prepare`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Array, Mask, unwrap
from streameval.inputs.columns import numbers
from streameval.inputs.keys import is_plain_text
from streameval.inputs.labels import Label, Labels, to_label
from streameval.inputs.selection import NOT_FROM_THE_MODEL

# Fewer rows may not repay the making of a codebook.
MIN_SIFTED_ROWS = 256
# A codebook has an entry for each whole number from the lowest label to the highest, or for each word of a dictionary.
MAX_CODES = 4096
_TYPES_READ_IN_PLACE = frozenset(map(np.dtype, ("?", "u1", "i1", "i4", "i8", "f4", "f8")))


class Codebook(NamedTuple):
    """An entry for each code from the first on, then one for any other code, and one for a missing value."""

    first_code: int
    flags: NDArray[np.uint8]
    classes: NDArray[Any]


class Sieve(NamedTuple):
    values: NDArray[Any]
    nulls: Mask | None
    if_missing: int
    codebook: Codebook | None = None


def number_sieve(array: Array, name: str) -> Sieve:
    if isinstance(array, np.ndarray) and array.dtype in (np.float64, np.float32):
        return Sieve(*_values_and_nulls(array), _if_missing(name))
    return Sieve(numbers(array, name), None, _if_missing(name))


class LabelReader:
    """Reads one input, for a state that knows these labels. It keeps its codebooks, since chunks are alike."""

    def __init__(
        self, name: str, classes: dict[Label, int], dtype: type, ignored: Labels, verbatim: Labels = frozenset()
    ) -> None:
        """`classes` has the kernel's class for each known label, which must fit `dtype`."""
        self._name, self._classes, self._dtype = name, classes, dtype
        self._ignored, self._verbatim = ignored, verbatim
        self._of_numbers = self._number_codebook()
        self._of_words: dict[tuple[str | None, ...], Codebook] = {}

    def sieve(self, array: Array, reads_numerals: bool = True) -> Sieve | None:
        """Unless it `reads_numerals`, a text that stands for a number is left to `prepare`."""
        if isinstance(array, np.ndarray):
            if array.ndim != 1 or array.dtype.kind not in "biuf":
                return None
            return self._coded(array, self._of_numbers)
        if is_plain_text(array.type):
            array = array.dictionary_encode()
        if not pa.types.is_dictionary(array.type) or not is_plain_text(array.type.value_type):
            return None
        # Each word costs far more than a row.
        if len(array.dictionary) > min(MAX_CODES, len(array) // 16):
            return None
        words = tuple(array.dictionary.to_pylist())
        if (codebook := self._of_words.get(words)) is None:
            labels = [to_label(word, self._name, self._verbatim) for word in words]
            if not reads_numerals and any(isinstance(label, int | float) for label in labels):
                return None
            codebook = self._codebook(0, labels)
            self._of_words = {words: codebook}
        return self._coded(unwrap(array.indices, self._name), codebook)

    def _coded(self, codes: NDArray[Any], codebook: Codebook | None) -> Sieve | None:
        if codes.dtype not in _TYPES_READ_IN_PLACE:
            if not np.can_cast(codes.dtype, np.int64):
                return None
            codes = codes.astype(np.int64)
        return codebook and Sieve(*_values_and_nulls(codes), _if_missing(self._name), codebook)

    def _number_codebook(self) -> Codebook | None:
        whole = [label for label in (*self._classes, *self._ignored) if isinstance(label, int)]
        if not whole or max(whole) - min(whole) >= MAX_CODES or max(map(abs, whole)) > 2**53:
            return None
        return self._codebook(min(whole), range(min(whole), max(whole) + 1))

    def _codebook(self, first_code: int, labels: Sequence[Label | None]) -> Codebook:
        flags = [*map(self._flags, labels), kernel.Flag.STRANGE, _if_missing(self._name)]
        classes = [0 if label is None else self._classes.get(label, 0) for label in labels]
        return Codebook(first_code, np.array(flags, np.uint8), np.array([*classes, 0, 0], self._dtype))

    def _flags(self, label: Label | None) -> int:
        if label is None:
            return _if_missing(self._name)
        if label in self._ignored:
            return kernel.Flag.IGNORED
        return 0 if label in self._classes else kernel.Flag.STRANGE


def _if_missing(name: str) -> int:
    return int(kernel.Flag.MISSING if name in NOT_FROM_THE_MODEL else kernel.Flag.NO_PREDICTION)


def _values_and_nulls(array: NDArray[Any]) -> tuple[NDArray[Any], Mask | None]:
    values, nulls = np.asarray(array), np.ma.getmask(array)
    if not (values.flags.c_contiguous and values.flags.aligned):
        values = values.copy()
    return values, None if nulls is np.ma.nomask else np.ascontiguousarray(nulls)
