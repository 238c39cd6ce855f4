"""The user's own words for a missing value, such as ? or -999, in columns of any type."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Real

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.inputs import settings
from streameval.inputs.arrays import Array, Mask, arrow_texts, packed_texts, unwrap
from streameval.inputs.arrow_types import simplified, without_views
from streameval.inputs.columns import categories, is_null
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.labels import label_text
from streameval.inputs.spelling import spelling
from streameval.sources import lists
from streameval.sources.chunks import Need

# No leading zeros: "007" is a code, not seven.
_NUMBER = r"(?i)^[+-]?(((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]{1,3})?|inf|infinity)$"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def words_of(given: object) -> tuple[str, ...]:
    """The setting, which is one word or number or several."""
    values = [] if given is None else settings.several(given)
    for value in values:
        if not isinstance(value, str | Real | Decimal):
            raise InputError(f"a missing value is named by a word or a number, not by {quoted(value)}")
    return tuple(str(value).strip() for value in values)


def with_words(need: Need, words: Sequence[str]) -> Need:
    """A label that the settings name stays a label."""
    return need._replace(missing=tuple(word for word in words if word not in need.words))


def blanked(values: Array, need: Need) -> Array:
    """The column with null in place of the words in `need.missing`."""
    if not need.missing:
        return values
    if isinstance(values, pa.Array) and lists.holds_lists(values):
        if not need.holds_classes:
            return values
        return lists.map_elements(values, need, str, lambda scores, _: blanked(scores, need))
    found = _matcher(need.missing).found_in(values, need.name)
    if not found.any():
        return values
    if isinstance(values, pa.Array):
        return lists.taken(without_views(simplified(values)), np.arange(len(values)), ~found)
    return np.ma.masked_where(found, values)


class _Matcher:
    """Each word stands for its text in any letter case, and for the number or the time that it spells."""

    def __init__(self, words: tuple[str, ...]) -> None:
        texts = [label_text(word.encode(errors="replace")) for word in words]
        self._texts = pc.utf8_lower(arrow_texts(*packed_texts(texts)))
        self._numbers = [Decimal(text) for text in texts if re.match(_NUMBER, text, re.ASCII)]
        self._times = []
        for text in texts:
            with suppress(ValueError):
                self._times.append(datetime.fromisoformat(text))

    def found_in(self, values: Array, name: str) -> Mask:
        array = unwrap(values, name)
        if not isinstance(array, np.ndarray):
            return self._in_arrow(array, name)
        if array.dtype.kind in "biuf":
            return _equal_to_any(np.ma.getdata(array), self._numbers)
        if array.dtype.kind == "M" and (unit := np.datetime_data(array.dtype)[0]) in _NANOSECONDS:
            return self._in_times(np.ma.getdata(array).astype(np.int64), unit)
        return self._in_objects(array.reshape(-1), name).reshape(array.shape)

    def _in_arrow(self, array: pa.Array, name: str) -> Mask:
        array, types = without_views(array), pa.types
        if types.is_dictionary(array.type):
            codes = np.ma.filled(unwrap(array.indices, name).astype(np.int64), len(array.dictionary))
            return np.asarray(np.append(self.found_in(array.dictionary, name), False)[codes])
        if types.is_string(array.type) or types.is_large_string(array.type):
            return self._in_text(array)
        if types.is_decimal(array.type):
            return self._in_text(array.cast(pa.string()))
        if types.is_timestamp(array.type):
            return self._in_times(unwrap(array.view(pa.int64()), name), array.type.unit)
        return self._in_objects(array, name)

    def _in_text(self, array: pa.Array) -> Mask:
        text = pc.utf8_lower(pc.utf8_trim_whitespace(array.cast(pa.large_string())))
        found = np.array(unwrap(pc.is_in(text, self._texts), "text"))
        # Two longer ids could round to one float, so only its own text matches such a number.
        if short := [number for number in self._numbers if abs(number) < 2**53]:
            is_number = pc.match_substring_regex(text, _NUMBER)
            numbers = unwrap(text.filter(is_number).cast(pa.float64()), "text")
            found[np.ma.filled(unwrap(is_number, "text"), False)] |= _equal_to_any(numbers, short)
        return found

    def _in_times(self, ticks: Array, unit: str) -> Mask:
        """A word without an offset is taken as UTC."""
        spans = (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH for time in self._times)
        wanted = [Decimal(span // timedelta(microseconds=1) * 1000) / _NANOSECONDS[unit] for span in spans]
        return _equal_to_any(np.ma.getdata(ticks), wanted)

    def _in_objects(self, array: Array, name: str) -> Mask:
        """Each distinct value is judged by its text."""
        distinct = categories(array, name)
        texts = [label_text(value) if isinstance(value, str | bytes) else _text_of(value) for value in distinct.values]
        found = self._in_text(arrow_texts(*packed_texts([text.encode(errors="replace").decode() for text in texts])))
        times = {_text_of(time) for time in self._times}
        found |= np.array([text in times for text in texts], bool)
        found |= np.array(
            [isinstance(value, float) and value in map(float, self._numbers) for value in distinct.values], bool
        )
        return np.asarray(found[distinct.codes])


_matcher = lru_cache(maxsize=16)(_Matcher)


def _text_of(value: object) -> str:
    return "" if is_null(value) else spelling(value) or ""


def _equal_to_any(array: Array, numbers: Sequence[Decimal]) -> Mask:
    """In the array's own precision, so that -999.9 matches the float32 nearest to it."""
    found = np.zeros(array.shape, np.bool_)
    for number in numbers:
        if array.dtype.kind == "f":
            with np.errstate(over="ignore"):
                nearest = array.dtype.type(float(number))
            is_in_range = np.isfinite(nearest) == number.is_finite() and (nearest == 0) == (number == 0)
            found |= is_in_range and array == nearest
        elif abs(number) < 2**64 and number == int(number):
            found |= (array.view(np.uint8) if array.dtype.kind == "b" else array) == int(number)
    return found
