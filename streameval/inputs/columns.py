"""Reads an array as numbers or as categories."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache, reduce
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval.inputs import arrow_types
from streameval.inputs.arrays import Array, Integers, Mask, Numbers, to_arrow, unwrap
from streameval.inputs.errors import ColumnError, InputError, RowError, quoted
from streameval.inputs.spelling import band_text, period_text, spelling, stands_for_text

_NULL_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
# The kernel reads numbers and indices of these types in place.
_FLOAT_TYPES = frozenset(map(np.dtype, ("f4", "f8")))
_INDEX_TYPES = frozenset(map(np.dtype, ("u1", "i4", "i8")))
_FEW_VALUES = 4
_NONE = frozenset([None])


def is_null(value: object) -> bool:
    """None, NaN, and what pandas and NumPy use in their place."""
    if isinstance(value, Decimal):
        return value.is_nan()
    return type(value).__name__ in _NULL_TYPES or (isinstance(value, Real | np.datetime64) and bool(value != value))


def numbers(array: Array, name: str) -> NDArray[np.floating[Any]]:
    """Contiguous float64 (or float32, which the kernel widens), with NaN for every missing value."""
    if not isinstance(array, np.ndarray):
        return numbers(_arrow_numbers(array, name), name)
    if isinstance(array, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(array), np.nan, numbers(array.filled(0), name))
    if array.dtype.kind == "O":
        return _from_objects(array, name)
    if array.dtype.kind not in "biuf":
        kind = "text" if array.dtype.kind in "UST" else str(array.dtype)
        raise ColumnError(name, f"must hold real numbers, not {kind}")
    if array.dtype.kind in "iu" and array.itemsize == 8:
        _require_exact(array, name)
    with np.errstate(over="ignore"):
        return np.require(array, np.float32 if array.dtype == np.float32 else np.float64, ["C", "A"])


def nullable_numbers(array: Array, name: str) -> Numbers:
    """As `numbers`, but a column of floats keeps its mask of nulls, which spares a copy. A `Selection` takes it."""
    are_floats = isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype in _FLOAT_TYPES
    return array if are_floats and array.flags.c_contiguous and array.flags.aligned else numbers(array, name)


def _require_exact(integers: NDArray[Any], name: str) -> None:
    if integers.size and max(-int(integers.min()), int(integers.max())) > 2**53:
        # A float64 holds an integer whose set bits span at most 53 places.
        size = np.abs(integers).astype(np.uint64)
        lowest_bit = np.maximum(size & (~size + np.uint64(1)), np.uint64(1))
        is_inexact = size // lowest_bit > 2**53
        if is_inexact.any():
            at = np.argwhere(is_inexact)[0]
            raise _too_many_digits(name, int(at[0]), integers[tuple(at)])


def _arrow_numbers(array: pa.Array, name: str) -> Array:
    if pa.types.is_dictionary(array.type):
        return decoded(array, name)
    if pa.types.is_decimal(array.type):
        # By way of text, which is rounded correctly; Arrow's direct cast can be off in the last place.
        return unwrap(array.cast(pa.string()).cast(pa.float64()), name)
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    raise ColumnError(name, f"must hold real numbers, not {array.type}")


def decoded(array: pa.DictionaryArray, name: str) -> Array:
    """A dictionary array as a column of its values."""
    try:
        return unwrap(array.dictionary_decode(), name)
    except pa.ArrowException as error:
        raise arrow_types.unreadable(name, error) from error


def _is_number(kind: type) -> bool:
    """NumPy counts its durations among the integers."""
    return kind is not np.timedelta64 and issubclass(kind, Real | Decimal | np.bool_)


def _from_objects(array: NDArray[Any], name: str) -> NDArray[np.float64]:
    kinds = list(map(type, array.flat))
    nulls = {kind for kind in set(kinds) if kind.__name__ in _NULL_TYPES}
    if strays := {kind for kind in set(kinds) - nulls if not _is_number(kind)}:
        at = min(map(kinds.index, strays))
        raise RowError(name, at // (array.size // len(array)), f"{quoted(array.flat[at])} is not a real number")
    missing = np.fromiter(map(nulls.__contains__, kinds), np.bool_, array.size).reshape(array.shape)
    try:
        values = np.where(missing, np.nan, array).astype(np.float64, order="C")
    except (OverflowError, ValueError) as error:
        raise ColumnError(name, "holds a number that does not fit a float64") from error
    for place in map(tuple, np.argwhere(np.abs(values) >= 2**53)):
        if isinstance(item := array[place], Integral) and int(item) != int(values[place]):
            raise _too_many_digits(name, int(place[0]), item)
    return values


def _too_many_digits(name: str, row: int, value: object) -> RowError:
    return RowError(name, row, f"{value} has more digits than a float64", "convert to float if rounding is fine")


@dataclass(frozen=True)
class Categories:
    """A dictionary-encoded column, as Arrow has it. A value may be None, appear twice, or belong to no row.

    Row i holds ``values[codes[i]]``. The fields say the same without a copy of the user's column.
    """

    dictionary: Sequence[Any]
    # Into the dictionary. That of a null row may be anything.
    indices: NDArray[np.integer[Any]]
    is_null: Mask | None = None

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def values(self) -> list[Any]:
        return [*self.dictionary] if self.is_null is None else [*self.dictionary, None]

    @property
    def codes(self) -> Integers:
        codes = self.indices.astype(np.int64, copy=False)
        return codes if self.is_null is None else np.where(self.is_null, len(self.dictionary), codes)

    def translated(self, dictionary: Iterable[object]) -> "Categories":
        """The same rows, with another value for each of the dictionary's."""
        return Categories(list(dictionary), self.indices, self.is_null)

    def rows_with(self, wanted: Sequence[bool]) -> Mask:
        """`wanted` has an entry for each of `values`."""
        return np.array(wanted, np.bool_)[self.codes] if any(wanted) else np.zeros(len(self), np.bool_)

    def rows_in(self, values: frozenset[object]) -> Mask:
        """No null row is in any set, and none is outside."""
        return self._rows_at(self._places(values, True))

    def rows_outside(self, values: frozenset[object]) -> Mask:
        return self._rows_at(self._places(values, False))

    def nulls(self) -> Mask:
        holds_none = self.rows_in(_NONE)
        return holds_none if self.is_null is None else holds_none | self.is_null

    def among(self, rows: Mask | None) -> "Categories":
        """The chosen rows, with only the values that they have."""
        values, codes = self.values, self.codes if rows is None or rows.all() else self.codes[rows]
        occurs = np.bincount(codes, minlength=len(values)) > 0
        if occurs.all():
            return Categories(values, codes)
        return Categories(list(itertools.compress(values, occurs.tolist())), (np.cumsum(occurs) - 1)[codes])

    def present(self) -> list[int]:
        """The codes that some row has."""
        if self.is_null is None and len(self.dictionary) <= _FEW_VALUES:
            return [code for code in range(len(self.dictionary)) if (self.indices == code).any()]
        return np.flatnonzero(np.bincount(self.codes)).tolist()

    def _places(self, values: frozenset[object], are_members: bool) -> list[int]:
        find = _places_in_range if isinstance(self.dictionary, range) else _places_in
        return find(self.dictionary, values, are_members)

    def _rows_at(self, places: list[int]) -> Mask:
        if not places:
            return np.zeros(len(self), np.bool_)
        # Comparing is several times quicker than looking up.
        found: Mask
        if len(places) <= _FEW_VALUES:
            found = reduce(np.logical_or, (self.indices == place for place in places))
        elif places[-1] - places[0] < len(places):
            found = (self.indices >= places[0]) & (self.indices <= places[-1])
        else:
            is_wanted = np.zeros(len(self.dictionary), np.bool_)
            is_wanted[places] = True
            found = is_wanted.take(self.indices, mode="clip")
        return found if self.is_null is None else found & ~self.is_null


def _places_in(dictionary: Sequence[object], values: frozenset[object], are_members: bool) -> list[int]:
    return [at for at, value in enumerate(dictionary) if (value in values) == are_members]


# Chunk after chunk of whole numbers has the same range, which may be of thousands of classes.
_places_in_range = lru_cache(256)(_places_in)


def categories(array: Array, name: str, span: int = 0) -> Categories:
    """Python touches each distinct value once, and no row. UUIDs, durations, bands and periods become their text.

    Integers that lie close together, or within `span` of each other, get a `range` for their dictionary.
    """
    if not isinstance(array, np.ndarray):
        return _from_arrow(array, name)
    kind, nulls = array.dtype.kind, _nulls_of(array)
    if kind == "b":
        return Categories([False, True], np.asarray(array).astype(np.uint8), nulls)
    if kind in "iu" and len(array) and (whole := _from_close_integers(np.asarray(array), nulls, span)):
        return whole
    if nulls is not None:
        known = categories(np.asarray(array)[~nulls], name)
        indices = np.zeros(len(array), np.int64)
        indices[~nulls] = known.codes
        return Categories(known.values, indices, nulls)
    array = np.asarray(array)
    if kind in "iuf":
        return _from_arrow(to_arrow(array if kind != "f" or array.itemsize == 4 else array.astype(np.float64)), name)
    if kind in "Mm":
        distinct, codes = np.unique(array, return_inverse=True)
        return Categories(list(distinct) if kind == "M" else [_as_text(span, name) for span in distinct], codes)
    return _from_list(array.tolist(), name)


def _from_close_integers(values: NDArray[np.integer[Any]], nulls: Mask | None, span: int) -> Categories | None:
    low, high = int(values.min()), int(values.max())
    if high - low >= max(span, len(values) // 4 + 2) or high >= 2**63:
        return None
    # Narrow indices make every later pass quicker. The values and their lowest wrap round alike.
    indices: NDArray[np.integer[Any]] = values.astype(np.uint8 if high - low < 256 else np.int64, order="C")
    if low:
        indices -= np.array(low).astype(indices.dtype)
    return Categories(range(low, high + 1), indices, nulls)


def _as_indices(array: NDArray[Any]) -> NDArray[np.integer[Any]]:
    return np.asarray(array) if array.dtype in _INDEX_TYPES and array.flags.aligned else np.array(array, np.int64)


def _nulls_of(array: NDArray[Any]) -> Mask | None:
    nulls = np.ma.getmask(array)
    return None if nulls is np.ma.nomask else np.ascontiguousarray(nulls)


def _from_arrow(array: pa.Array, name: str) -> Categories:
    extension = arrow_types.extension_name(array.type)
    if extension == arrow_types.BAND_TYPE:
        return _bands(array, name)
    try:
        stored = array.storage if extension else array
        encoded = stored if pa.types.is_dictionary(stored.type) else stored.dictionary_encode()
    except pa.ArrowNotImplementedError as error:
        raise ColumnError(name, f"must hold one plain value a row, not {array.type}") from error
    dictionary, indices = encoded.dictionary, unwrap(encoded.indices, name)
    try:
        values = _python_values(array.type.wrap_array(dictionary) if extension else dictionary, name)
    except InputError:
        raise
    except (pa.ArrowException, ValueError, OverflowError, KeyError) as error:
        # Python has no date after 9999, for example.
        raise arrow_types.unreadable(name, error) from error
    return Categories(values, _as_indices(indices), _nulls_of(indices))


def _python_values(distinct: pa.Array, name: str) -> list[Any]:
    kind, extension = distinct.type, arrow_types.extension_name(distinct.type)
    if extension == arrow_types.UUID_TYPE:
        return [None if raw is None else str(UUID(bytes=raw)) for raw in distinct.storage.to_pylist()]
    if extension == arrow_types.PERIOD_TYPE:
        frequency = arrow_types.extension_parameters(kind)["freq"]
        return [None if number is None else period_text(number, frequency) for number in distinct.storage.to_pylist()]
    if extension == arrow_types.BAND_TYPE:
        bands = _bands(distinct, name)
        return [bands.values[code] for code in bands.codes]
    if pa.types.is_duration(kind):
        counts = distinct.view(pa.int64()).to_pylist()
        return [None if count is None else spelling(np.timedelta64(count, kind.unit)) for count in counts]
    plain = unwrap(distinct, name)
    # A float32 stays one, so that it can be named by its own shortest digits.
    return list(plain) if pa.types.is_float32(kind) else list(plain.tolist())


def _bands(array: pa.ExtensionArray, name: str) -> Categories:
    """Arrow cannot find the distinct pairs of ends, so they are made from the distinct values of each end."""
    closed = arrow_types.extension_parameters(array.type)["closed"]
    lefts, rights = (categories(unwrap(ends, name), name) for ends in array.storage.flatten())
    width = len(rights.values)
    pairs = categories(lefts.codes * width + rights.codes, name).among(None)
    ends = [(lefts.values[pair // width], rights.values[pair % width]) for pair in pairs.values]
    return Categories([None if is_null(left) else band_text(left, right, closed) for left, right in ends], pairs.codes)


def _as_text(value: object, name: str) -> str | None:
    if is_null(value):
        return None
    text = spelling(value)
    if text is None:
        raise ColumnError(name, f"holds {quoted(value)}, a duration of no fixed length; give it as a number")
    return text


def _from_list(items: list[Any], name: str) -> Categories:
    # True and 1 are equal to a dict, so mixed values are told apart by type.
    kinds = set(map(type, items))
    if type(np.ma.masked) in kinds:
        items = [None if item is np.ma.masked else item for item in items]
    mixed = len(kinds) > 1
    keys = list(zip(map(type, items), items, strict=True)) if mixed else items
    try:
        distinct = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    except (TypeError, ValueError) as error:
        raise ColumnError(name, f"must hold one plain value a row: {error}") from error
    codes = np.fromiter(map(distinct.__getitem__, keys), np.int64, len(keys))
    values = [key[1] if mixed else key for key in distinct]
    if spelt := set(filter(stands_for_text, kinds)):
        values = [_as_text(value, name) if type(value) in spelt else value for value in values]
    return Categories(values, codes)
