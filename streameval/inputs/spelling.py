"""The one text of a value that is not itself text, whichever library holds it. Stored keys are made of these texts.

Bands and periods are pandas types. They are spelt from their parts, since a file may hold them where pandas is absent.
"""

import datetime
import math
import re
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np

_NANOSECONDS = {
    "W": 7 * 86_400 * 10**9,
    "D": 86_400 * 10**9,
    "h": 3600 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}
_BRACKETS = {"right": "({}, {}]", "left": "[{}, {})", "both": "[{}, {}]", "neither": "({}, {})"}
# The pandas frequencies whose periods are numbered as NumPy numbers a unit.
_PERIOD_UNITS = {"Y": "Y", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
# Their names in files that were written before pandas 2.2.
_OLD_FREQUENCIES = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_WEEKDAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]
# Week 0 ends on this Sunday, or on one of the six days after it if weeks end on another day.
_END_OF_WEEK_ZERO = np.datetime64("1969-12-28")


def spelling(value: Any) -> str | None:
    """None if the value is of no type that has a text. It must not be a missing value."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    # NumPy's durations count as integers, so they come before numbers.
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return _duration_text(value)
    if isinstance(value, Real | Decimal):
        return _number_text(value)
    if isinstance(value, np.datetime64):
        if value != value.astype("M8[us]"):
            return str(value)
        value = value.astype("M8[us]").item()
    if isinstance(value, datetime.datetime):
        # pandas holds dates as timestamps at midnight.
        return (value.astimezone(datetime.UTC) if value.tzinfo else value).isoformat().removesuffix("T00:00:00")
    if isinstance(value, datetime.date | datetime.time | UUID) or _is_from_pandas(type(value), "Period"):
        return str(value)
    if _is_from_pandas(type(value), "Interval"):
        return band_text(value.left, value.right, value.closed)
    return None


def stands_for_text(kind: type) -> bool:
    """UUIDs, durations, bands and periods are read as their text, as keys and as labels."""
    return issubclass(kind, UUID | datetime.timedelta | np.timedelta64) or _is_from_pandas(kind, "Interval", "Period")


def band_text(left: Any, right: Any, closed: str) -> str:
    """As in (0, 2.5]. Whole ends have no fraction, since pandas turns them into floats beside a missing value."""
    ends = [end if isinstance(end, str) else spelling(end) for end in (left, right)]
    return _BRACKETS[closed].format(*ends)


def period_text(ordinal: int, frequency: str) -> str:
    """What pandas prints for the period of this number, as in 2024-05 or 2024Q2."""
    name, _, anchor = re.sub(r"^[0-9]+", "", frequency).partition("-")
    name = _OLD_FREQUENCIES.get(name, name)
    if name == "Q":
        return f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}"
    if name == "W":
        last_day = _END_OF_WEEK_ZERO + 7 * ordinal + (_WEEKDAYS.index(anchor or "SUN") + 1) % 7
        return f"{last_day - 6}/{last_day}"
    if name == "B":
        return str(np.busday_offset(datetime.date(1970, 1, 1), ordinal))
    if name not in _PERIOD_UNITS:
        raise ValueError(f"periods of the frequency {frequency!r} are not known")
    text = str(np.array(ordinal, f"M8[{_PERIOD_UNITS[name]}]")).replace("T", " ")
    return f"{text}:00" if name == "h" else text


def _is_from_pandas(kind: type, *names: str) -> bool:
    return kind.__name__ in names and kind.__module__.startswith("pandas")


def _number_text(value: Any) -> str:
    if isinstance(value, Integral) or (math.isfinite(value) and value == math.floor(value)):
        return str(int(value))
    text = repr(float(str(value) if isinstance(value, np.floating) else value))
    # Decimals with more digits than a float would otherwise fall into one slice.
    return f"{value:f}".rstrip("0") if isinstance(value, Decimal) and Decimal(text) != value else text


def _duration_text(value: Any) -> str | None:
    """In ISO 8601 form, as in P1DT12H. A count of months or years has no fixed length, and so no text."""
    if isinstance(value, datetime.timedelta):
        micros = (value.days * 86_400 + value.seconds) * 10**6 + value.microseconds
        nanoseconds = 1000 * micros + getattr(value, "nanoseconds", 0)
    else:
        unit, multiple = np.datetime_data(value.dtype)
        if unit not in _NANOSECONDS:
            return None
        nanoseconds = int(value.astype(np.int64)) * multiple * _NANOSECONDS[unit]
    days, rest = divmod(abs(nanoseconds), _NANOSECONDS["D"])
    hours, rest = divmod(rest, _NANOSECONDS["h"])
    minutes, rest = divmod(rest, _NANOSECONDS["m"])
    seconds = f"{rest // 10**9}.{rest % 10**9:09}".rstrip("0").rstrip(".")
    clock = "".join(part for part in (f"{hours}H", f"{minutes}M", f"{seconds}S") if part[:-1] != "0")
    sign = "-" if nanoseconds < 0 else ""
    if not days:
        return f"{sign}PT{clock or '0S'}"
    return f"{sign}P{days}DT{clock}".removesuffix("T")
