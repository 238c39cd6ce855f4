"""Reads a column of event times as microseconds since 1970 in UTC."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streameval.core import settings
from streameval.core.arrays import Array, Integers, Mask, unwrap
from streameval.core.columns import categories, is_null
from streameval.core.errors import InputError, quoted
from streameval.grouping.calendar import EPOCH

SECOND = 1_000_000
# The years 400 to 9600, which leave room for a window or `keep` of a century on either side.
EARLIEST, LATEST = (int(np.datetime64(year, "us").astype(np.int64)) for year in ("0400", "9600"))

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ][0-9].*)?|[0-9]{8}T[0-9].*")
_EPOCH_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(\.[0-9]*)?([eE][+-]?[0-9]+)?")
_BLANKS = {"", "na", "nan", "nat", "null", "n/a", "#n/a"}
_MISSING, _INVALID = -(2**63), 2**63 - 1


class Times(NamedTuple):
    # Zero where missing or invalid.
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

    def __post_init__(self) -> None:
        if self.unit is not None:
            settings.choice(self.unit, "time_unit", _NANOSECONDS)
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
        missing = micros == _MISSING
        invalid = ~missing & ((micros < EARLIEST) | (micros > LATEST))
        micros = np.where(missing | invalid, 0, micros)
        if self.zone is not UTC and np.any(local):
            micros = np.where(local, micros - self._offsets(micros), micros)
        return Times(micros, missing, invalid, lambda row: self._problem(array[row]))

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
            return np.where(
                np.ma.getmaskarray(numbers), _MISSING, _from_epoch(np.ma.getdata(numbers), kind.unit)
            ), not kind.tz
        if pa.types.is_date(kind):
            return self._from_arrow(array.cast(pa.timestamp("ms")))
        text = array.dictionary_decode() if pa.types.is_dictionary(kind) else array
        if self.format is None and (pa.types.is_string(text.type) or pa.types.is_large_string(text.type)):
            stamps = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in ("UTC", None)]
            for target in [pa.int64(), pa.float64()] if self.unit else stamps:
                try:
                    text.drop_null()[:1].cast(target)  # A failing cast is slow, so one value goes first.
                    return self._parse(unwrap(text.cast(target), "time"))
                except pa.ArrowInvalid:
                    continue
        return self._distinct(array)

    def _distinct(self, array: Array) -> tuple[Integers, Mask]:
        distinct = categories(array, "time")
        return self._one_by_one(distinct.values, distinct.codes)

    def _one_by_one(self, values: list[Any], codes: Integers | None) -> tuple[Integers, Mask]:
        table = np.array([self._value(value) for value in values], np.int64).reshape(-1, 2)
        micros, local = (table if codes is None else table[codes]).T
        return micros, local.astype(np.bool_)

    def _value(self, value: Any) -> tuple[int, bool]:
        if is_null(value) or (isinstance(value, str) and value.strip().lower() in _BLANKS):
            return _MISSING, False
        if isinstance(value, np.datetime64):
            return int(self._parse(np.array([value]))[0][0]), True
        try:
            value = value if isinstance(value, date) else self._from_text(str(value).strip())
        except (ValueError, OverflowError):
            return _INVALID, False
        if isinstance(value, int):
            return value, False
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH
        return since // timedelta(microseconds=1), moment.tzinfo is None

    def _from_text(self, text: str) -> datetime | int:
        if self.format is not None:
            return datetime.strptime(text, self.format)
        if self.unit and _EPOCH_NUMBER.fullmatch(text):
            number = int(text) if text.lstrip("+-").isdigit() and abs(int(text)) < 2**63 else float(text)
            return int(_from_epoch(np.array([number]), self.unit)[0])
        if not _ISO.fullmatch(text):
            raise ValueError(text)
        return datetime.fromisoformat(text.upper().replace(" UTC", "Z"))

    def _offsets(self, clock: Integers) -> Integers:
        """Clocks change on a quarter of an hour, so each quarter is looked up once."""
        quarters = categories(clock // (900 * SECOND), "time").among(None)
        readings = ((EPOCH + timedelta(minutes=15 * quarter)).replace(tzinfo=None) for quarter in quarters.values)
        offsets: Integers = np.array(list(map(self.zone.utcoffset, readings)), "m8[us]").view(np.int64)[quarters.codes]
        return offsets

    def _problem(self, cell: Any) -> str:
        if isinstance(cell, date | np.datetime64 | pa.TimestampScalar | pa.Date32Scalar | pa.Date64Scalar):
            return "the time is outside the years 400 to 9600"
        value = cell.as_py() if isinstance(cell, pa.Scalar) else cell.item() if isinstance(cell, np.generic) else cell
        if self._value(value)[0] != _INVALID:
            return f"{quoted(value)} is outside the years 400 to 9600"
        if self.format is not None:
            return f"{quoted(value)} is not a time of the format {self.format!r}"
        if not isinstance(value, bool) and (isinstance(value, Real) or _EPOCH_NUMBER.fullmatch(str(value))):
            fault = f"is outside the years 400 to 9600 as a count of {self.unit}" if self.unit else "is a number"
            return f"{quoted(value)} {fault}; set time_unit (--time-unit) to s, ms, us or ns since 1970"
        return (
            f"{quoted(value)} is not an ISO 8601 time. Day and month are never guessed: "
            "give time_format (--time-format), such as %d/%m/%Y or %m/%d/%Y"
        )


def _from_epoch(numbers: Array, unit: str) -> Integers:
    factor = _NANOSECONDS[unit]
    with np.errstate(over="ignore"):
        rough = numbers.astype(np.float64) * (factor / 1000)
    valid = (rough >= EARLIEST) & (rough <= LATEST)
    if numbers.dtype.kind == "f":
        micros = np.floor(np.where(valid, rough, 0)).astype(np.int64)
    else:
        wide = numbers.astype(np.uint64 if numbers.dtype.kind == "u" else np.int64)
        micros = (wide // 1000).astype(np.int64) if unit == "ns" else wide.astype(np.int64) * (factor // 1000)
    return np.where(valid, micros, np.where(np.isnan(rough), _MISSING, _INVALID))
