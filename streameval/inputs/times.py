"""Reads a column of event times as microseconds since 1970 in UTC."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streameval.inputs import settings
from streameval.inputs.arrays import Array, Integers, Mask, unwrap
from streameval.inputs.arrow_types import without_views
from streameval.inputs.calendar import DAY, EPOCH, SECOND, time_zone
from streameval.inputs.columns import categories, decoded, is_null
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.time_text import UnknownZoneError, from_format, from_text

# The years 400 to 9600, which leave room for a window or `keep` of a century on either side.
EARLIEST, LATEST = (int(np.datetime64(year, "us").astype(np.int64)) for year in ("0400", "9600"))

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(\.[0-9]*)?([eE][+-]?[0-9]+)?")
_NUMBER = re.compile(rf"{_EPOCH_NUMBER.pattern}|-?inf")
_SPACED_OFFSET = r" ([+-][0-9:]+)$"
_BLANKS = {"", "na", "nan", "nat", "null", "n/a", "#n/a"}
_MISSING, _INVALID = -(2**63), 2**63 - 1
FEBRUARY_1970 = 31 * DAY
# The seconds of the years 1980 to 2100. Units are a thousand times apart, so at most one puts a count among them.
_LIKELY_START, _LIKELY_END = 3652 * DAY, 47_482 * DAY
_DIGITS_OF_DATES = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S", 17: "%Y%m%d%H%M%S%f"}
# Before a unit, it says that the times count from some start other than 1970.
ELAPSED = "elapsed-"
_FIRST_SECOND, _LAST_SECOND = EARLIEST // SECOND, LATEST // SECOND
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
_OUT_OF_RANGE = "is outside the years 400 to 9600"
_ARROW_TIMESTAMPS = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in ("UTC", None)]


class Times(NamedTuple):
    # Since 1970 in UTC, and zero where missing or invalid.
    micros: Integers
    missing: Mask
    invalid: Mask
    # What is wrong with an invalid row.
    problem: Callable[[int], str]


@dataclass(frozen=True)
class TimeReader:
    """A time without an offset is local to `zone`; in the hour that a clock change repeats, it is the first."""

    zone: tzinfo
    unit: str | None = None
    format: str | None = None
    is_elapsed: bool = False

    def __post_init__(self) -> None:
        if self.format is not None:
            if self.unit is not None:
                raise InputError("give time_unit (--time-unit) or time_format (--time-format), not both")
            try:
                if datetime.strptime(EPOCH.strftime(self.format), self.format).year != EPOCH.year:
                    raise ValueError("it has no year")
            except (ValueError, TypeError, re.error) as error:
                raise InputError(
                    f"time_format {quoted(self.format)} is not a usable strptime format: {error}"
                ) from None

    def read(self, array: Array) -> Times:
        micros, local = self._parse(array)
        if _are_between(micros, EARLIEST, LATEST):
            missing, invalid, unusable = np.zeros((3, len(micros)), np.bool_)
        else:
            missing = micros == _MISSING
            invalid = ~missing & ((micros < EARLIEST) | (micros > LATEST))
            unusable = missing | invalid
            micros = np.where(unusable, 0, micros)
        if self.unit and not self.is_elapsed and not _are_between(micros, _LIKELY_START * SECOND, _LIKELY_END * SECOND):
            invalid = invalid | self._means_another_time(array, micros, unusable)
        if self.zone is not UTC and np.any(local):
            micros = np.where(local, micros - self._offsets(micros), micros)
        return Times(micros, missing, invalid, lambda row: self._problem(array, row))

    def second_of(self, value: object) -> int | None:
        """One plain time as whole seconds, far quicker than `read`. None leaves it to `read`."""
        if type(value) is int and self.unit:
            second = value * _NANOSECONDS[self.unit] // 10**9
        elif type(value) is float and self.unit and abs(value) < 1e30:
            second = math.floor(value * (_NANOSECONDS[self.unit] / 1000)) // SECOND
        elif type(value) is datetime and value.tzinfo:
            since = value - EPOCH
            second = since.days * DAY + since.seconds
        elif type(value) is datetime and not value.fold:
            since = value - _NAIVE_EPOCH - (self.zone.utcoffset(value) or timedelta())
            # Only an offset from before standard time has odd seconds, and it may change between quarters of an hour.
            second = since.days * DAY + since.seconds if self.zone is UTC or value.year >= 1980 else _LAST_SECOND
        elif type(value) is str and not self.unit:
            try:
                return self.second_of(self._from_text(value.strip()))
            except (ValueError, OverflowError):
                return None
        else:
            return None
        if self.unit and not self.is_elapsed and not _LIKELY_START <= second < _LIKELY_END:
            return None
        return second if _FIRST_SECOND < second < _LAST_SECOND else None

    def _means_another_time(self, array: Array, micros: Integers, unusable: Mask) -> Mask:
        """The counts that give an unlikely time in this unit, and a likely one in another or as a date's digits."""
        assert self.unit is not None
        counts = micros * (1000 / _NANOSECONDS[self.unit])
        is_unlikely = ~unusable & ~_is_likely(micros, "us")
        fits_another = np.any([_is_likely(counts, unit) for unit in _NANOSECONDS], axis=0)
        is_suspect = is_unlikely & (fits_another | _spell_dates(counts))
        # A timestamp or ISO text says for itself what it means, whatever the unit.
        is_count = is_suspect.any() and _NUMBER.fullmatch(self._text(_value_at(array, int(is_suspect.argmax()))))
        return np.asarray(is_suspect & bool(is_count))

    def _parse(self, array: Array) -> tuple[Integers, Mask | bool]:
        """The times, and whether each is a local clock reading."""
        if not isinstance(array, np.ndarray):
            return self._from_arrow(array)
        if isinstance(array, np.ma.MaskedArray):
            micros, local = self._parse(array.data)
            return np.where(np.ma.getmaskarray(array), _MISSING, micros), local
        if array.dtype.kind == "M":
            unit, _ = np.datetime_data(array.dtype)
            if unit in ("Y", "M", "W", "D", "h", "m", "s", "ms"):  # A cast to a finer unit could overflow unseen.
                array = np.clip(array, *np.array(["0001", "9999"], array.dtype))
            return array.astype("M8[us]").view(np.int64), True
        if array.dtype.kind in "iuf" and self.unit:
            return _from_epoch(array, self.unit), False
        if array.dtype.kind == "O":
            return self._one_by_one(array.tolist(), None)
        return self._distinct(array)

    def _from_arrow(self, array: pa.Array) -> tuple[Integers, Mask | bool]:
        kind = array.type
        if pa.types.is_timestamp(kind):
            numbers = unwrap(array.view(pa.int64()), "time")
            micros = _from_epoch(np.ma.getdata(numbers), kind.unit)
            return np.where(np.ma.getmaskarray(numbers), _MISSING, micros) if array.null_count else micros, not kind.tz
        if pa.types.is_date(kind):
            return self._from_arrow(array.cast(pa.timestamp("ms")))
        values = decoded(array, "time") if pa.types.is_dictionary(kind) else array
        if isinstance(values, np.ndarray) or pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            return self._parse(values)
        if self.format is None:
            text = without_views(values)
            if pa.types.is_string(text.type) or pa.types.is_large_string(text.type):
                parsed = _cast(text, [pa.int64(), pa.float64()]) if self.unit else _cast_to_timestamps(text)
                if parsed is not None:
                    return self._parse(unwrap(parsed, "time"))
        return self._distinct(array)

    def _distinct(self, array: Array) -> tuple[Integers, Mask]:
        distinct = categories(array, "time")
        return self._one_by_one(distinct.values, distinct.codes)

    def _one_by_one(self, values: list[Any], codes: Integers | None) -> tuple[Integers, Mask]:
        table = np.array([self._value(value) for value in values], np.int64).reshape(-1, 2)
        micros, local = (table if codes is None else table[codes]).T
        return micros, local.astype(np.bool_)

    def _value(self, value: object) -> tuple[int, bool]:
        if is_null(value) or (isinstance(value, str) and value.strip().lower() in _BLANKS):
            return _MISSING, False
        if isinstance(value, np.datetime64):
            return int(self._parse(np.array([value]))[0][0]), True
        try:
            value = value if isinstance(value, date) else self._from_text(self._text(value))
        except (ValueError, OverflowError):
            return _INVALID, False
        if isinstance(value, int):
            return value, False
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH
        return since // timedelta(microseconds=1), moment.tzinfo is None

    def _text(self, value: object) -> str:
        """pandas turns 20190302 into a float beside a missing value. Its ".0" is dropped unless the format has it."""
        if self.format is None or isinstance(value, str) or self.format.endswith(".0"):
            return str(value).strip()
        return str(value).strip().removesuffix(".0")

    def _from_text(self, text: str) -> datetime | int:
        if self.format is not None:
            return from_format(text, self.format, self.zone)
        if self.unit and _EPOCH_NUMBER.fullmatch(text):
            number = int(text) if text.lstrip("+-").isdigit() and abs(int(text)) < 2**63 else float(text)
            return int(_from_epoch(np.array([number]), self.unit)[0])
        return from_text(text, self.zone)

    def _offsets(self, clock: Integers) -> Integers:
        """Clocks change on a quarter of an hour, so each quarter is looked up once."""
        quarters = categories(clock // (900 * SECOND), "time").among(None)
        readings = ((EPOCH + timedelta(minutes=15 * quarter)).replace(tzinfo=None) for quarter in quarters.values)
        offsets: Integers = np.array(list(map(self.zone.utcoffset, readings)), "m8[us]").view(np.int64)[quarters.codes]
        return offsets

    def _problem(self, array: Array, row: int) -> str:
        if _holds_timestamps(array):
            return f"the time {_OUT_OF_RANGE}"
        value = _value_at(array, row)
        if isinstance(value, date | np.datetime64):
            return f"the time {_OUT_OF_RANGE}"
        text = self._text(value)
        is_number = _NUMBER.fullmatch(text) is not None
        if is_number and self.unit:
            return f"{quoted(value)} {self._as_count(float(text))}"
        try:
            self._from_text(text)
        except UnknownZoneError as error:
            return f"{quoted(value)} has no certain offset: {error}"
        except (ValueError, OverflowError):
            if self.format is not None:
                return f"{quoted(value)} is not a time of the format {self.format!r}"
            if is_number:
                return f"{quoted(value)} is a number; {_number_advice(float(text))}"
            return (
                f"{quoted(value)} is not a time with one meaning, and day and month are never guessed; describe it "
                "with time_format (--time-format), as for strptime, such as '%d/%m/%Y' or '%m/%d/%Y'"
            )
        return f"{quoted(value)} {_OUT_OF_RANGE}"

    def _as_count(self, count: float) -> str:
        assert self.unit is not None
        micros = count * _NANOSECONDS[self.unit] / 1000
        if not EARLIEST <= micros <= LATEST:
            return f"{_OUT_OF_RANGE} as a count of {self.unit}; in place of that unit, {_number_advice(count)}"
        return (
            f"is in {EPOCH + timedelta(microseconds=micros):%B %Y} as a count of {self.unit}; in place of that unit, "
            f"{_number_advice(count)}, or if it is right, time_unit (--time-unit) {ELAPSED + self.unit!r}"
        )


def _is_likely(counts: Any, unit: str) -> Any:
    seconds = counts * (_NANOSECONDS[unit] / 10**9)
    return (seconds >= _LIKELY_START) & (seconds < _LIKELY_END)


def _spell_dates(counts: Any) -> Any:
    """Whether the first eight digits are a day of the years 1980 to 2100, as in 20190302 or 20190302123005."""
    digits = np.floor(np.log10(np.maximum(counts, 1))) + 1
    day = counts // 10 ** (digits - 8)
    is_day = (day > 19_800_000) & (day < 21_000_000) & (day // 100 % 100 <= 12) & (day % 100 <= 31)
    return is_day & np.isin(digits, list(_DIGITS_OF_DATES))


def _number_advice(count: float) -> str:
    advice = [f"time_unit (--time-unit) {unit!r}" for unit in _NANOSECONDS if _is_likely(count, unit)]
    if math.isfinite(count) and _spell_dates(count):
        advice.insert(0, f"time_format (--time-format) {_DIGITS_OF_DATES[len(str(int(count)))]!r}")
    general = (
        "time_unit (--time-unit) if it counts from 1970, or time_format (--time-format) if its digits spell a date"
    )
    return f"give {' or '.join(advice) or general}"


def time_reader(
    calendar_zone: tzinfo, time_unit: str | None, time_format: str | None, naive_timezone: str | None
) -> TimeReader:
    """The reader for these arguments of `Windowed.update`."""
    zone = calendar_zone if naive_timezone is None else time_zone(naive_timezone, "naive_timezone (--naive-timezone)")
    if time_unit is None:
        return TimeReader(zone, None, time_format)
    settings.choice(time_unit, "time_unit", [*_NANOSECONDS, *(ELAPSED + unit for unit in _NANOSECONDS)])
    return TimeReader(zone, time_unit.removeprefix(ELAPSED), time_format, time_unit.startswith(ELAPSED))


def _holds_timestamps(array: Array) -> bool:
    if isinstance(array, np.ndarray):
        return bool(array.dtype.kind == "M")
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def _value_at(array: Array, row: int) -> Any:
    if isinstance(array, np.ndarray) and array.dtype.kind == "O":
        return array[row]
    cell = array[row : row + 1]
    distinct = categories(decoded(cell, "time") if isinstance(cell, pa.DictionaryArray) else cell, "time")
    return distinct.values[distinct.codes[0]]


def _cast(text: pa.Array, targets: list[pa.DataType]) -> pa.Array | None:
    """To the first of these types that takes every value."""
    first = text.drop_null()[:1]
    for target in targets:
        try:
            first.cast(target)  # A failing cast is slow, so one value goes first.
            return text.cast(target)
        except pa.ArrowInvalid:
            continue
    return None


def _cast_to_timestamps(text: pa.Array) -> pa.Array | None:
    """Arrow reads ISO 8601 far faster than Python, but takes no space before an offset."""
    from pyarrow.compute import replace_substring_regex

    stamps = _cast(text, _ARROW_TIMESTAMPS)
    if stamps is None and re.search(_SPACED_OFFSET, text.drop_null()[0].as_py()):
        return _cast(replace_substring_regex(text, _SPACED_OFFSET, r"\1"), _ARROW_TIMESTAMPS)
    return stamps


def _are_between(numbers: Integers, low: int, high: int) -> bool:
    return len(numbers) > 0 and low <= int(numbers.min()) and int(numbers.max()) <= high


def _from_epoch(numbers: Array, unit: str) -> Integers:
    factor = _NANOSECONDS[unit]
    if numbers.dtype == np.int64 and _are_between(numbers, EARLIEST * 1000 // factor, LATEST * 1000 // factor):
        exact: Integers = numbers if unit == "us" else numbers // 1000 if unit == "ns" else numbers * (factor // 1000)
        return exact
    with np.errstate(over="ignore"):
        rough = numbers.astype(np.float64) * (factor / 1000)
    valid = (rough >= EARLIEST) & (rough <= LATEST)
    if numbers.dtype.kind == "f":
        micros = np.floor(np.where(valid, rough, 0)).astype(np.int64)
    else:
        wide = numbers.astype(np.uint64 if numbers.dtype.kind == "u" else np.int64)
        micros = (wide // 1000).astype(np.int64) if unit == "ns" else wide.astype(np.int64) * (factor // 1000)
    return np.where(valid, micros, np.where(np.isnan(rough), _MISSING, _INVALID))
