"""Finds the settings that would read a refused time. Each is tried first, and is shown with the time it gives."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from streameval.grouping.time_text import UnknownZoneError, from_format

# The units are a thousand times apart, so at most one of them puts a number in these years.
LIKELY_YEARS = range(1980, 2100)

_UNITS_IN_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UNIT = "time_unit (--time-unit)"
_FORMAT = "time_format (--time-format)"
_EPOCH = datetime(1970, 1, 1)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
# The formats without separators, by their number of digits.
_COMPACT_FORMATS = {
    4: "%Y",
    6: "%Y%m",
    7: "%Y%j",
    8: "%Y%m%d",
    10: "%Y%m%d%H",
    12: "%Y%m%d%H%M",
    14: "%Y%m%d%H%M%S",
    17: "%Y%m%d%H%M%S%f",
}
# From 1920 on, since 190302 is more often a day of 2019 than a month of 1903.
_COMPACT_YEAR = re.compile("19[2-9]|20")
# Applied once each and in this order, these turn all of a time but its day and month numbers into a format.
_DIRECTIVES = [
    (r"[0-9]{1,2}:[0-9]{2}", "%H:%M"),
    (r"(?<=%M:)[0-9]{2}", "%S"),
    (r"(?<=%S[.,])[0-9]+", "%f"),
    (r"(?i)%H(.*)[AP]M\b", r"%I\1%p"),
    (r"(%[MSfp] ?)[+-][0-9]{2}:?[0-9]{2}", r"\1%z"),
    (r"(?i)\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b", "%a"),
    (r"(?i)(?<![a-z])(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?![a-z])", "%b"),
    (r"(?<=%[MSfpz] )[A-Z]{3,4}\b", "%Z"),
    (r"[0-9]{4}", "%Y"),
]
# Longer text is no time, and would only be slow to try.
_LONGEST_TIME = 80


def number_hint(text: str) -> str:
    """What to do about a time that is a number."""
    readings: list[str] = []
    if format := compact_format(text):
        readings.extend(_format_readings(text, format))
    if len(text) == len("yymmdd") and text.isdigit():
        readings.extend(_format_readings(text, "%y%m%d"))
    if unit := likely_unit(text):
        moment = _EPOCH + timedelta(seconds=float(text) / _UNITS_IN_SECOND[unit])
        readings.append(f"{_UNIT} {unit!r} reads it as {_shown(moment)} UTC")
    readings.extend(_spreadsheet_readings(text))
    return "; ".join(readings) or (
        f"if its digits spell a date, give {_FORMAT}, such as %y%m%d%H; "
        f"if it counts from 1970, set {_UNIT} to s, ms, us or ns"
    )


def text_hint(text: str) -> str:
    """What to do about text that is not ISO 8601, or not of the format that was given."""
    if re.fullmatch(r"[0-9]{4}Q[1-4]|[0-9-]{10}/[0-9-]{10}", text):
        return "for a period give its start, as to_timestamp() of pandas does"
    readings = [reading for format in _likely_formats(text) for reading in _format_readings(text, format)]
    return "; ".join(readings) or f"if it is a time, describe it with {_FORMAT}, as for strptime"


def compact_format(text: str, shortest: int = 4) -> str | None:
    """The format of digits that spell a date, as 20190302 does. pandas writes ".0" after them in a column with gaps."""
    digits = text.removesuffix(".0")
    format = _COMPACT_FORMATS.get(len(digits))
    if format is None or len(digits) < shortest or not _COMPACT_YEAR.match(digits):
        return None
    try:
        moment = datetime.strptime(digits, format)
    except ValueError:
        return None
    # strptime also takes months and days of one digit, which would find a date in almost any number.
    return format + text.removeprefix(digits) if moment.strftime(format).startswith(digits) else None


def likely_unit(text: str) -> str | None:
    """The unit that puts a count from 1970 in a likely year."""
    first, last = ((datetime(year, 1, 1) - _EPOCH).total_seconds() for year in (LIKELY_YEARS.start, LIKELY_YEARS.stop))
    return next((unit for unit, count in _UNITS_IN_SECOND.items() if first <= float(text) / count < last), None)


def _spreadsheet_readings(text: str) -> Iterator[str]:
    with suppress(OverflowError):
        moment = _SPREADSHEET_EPOCH + timedelta(days=float(text))
        if moment.year in LIKELY_YEARS:
            yield (
                f"if it is a spreadsheet's number for {_shown(moment)}, "
                "give the cells the format yyyy-mm-dd hh:mm:ss and export them again"
            )


def _format_readings(text: str, format: str) -> Iterator[str]:
    try:
        yield f"{_FORMAT} {format!r} reads it as {_shown(from_format(text, format, UTC))}"
    except UnknownZoneError:
        yield f"{_FORMAT} {format!r} fits it"
    except (ValueError, re.error):
        return


def _likely_formats(text: str) -> Iterator[str]:
    if len(text) > _LONGEST_TIME or "%" in text:
        return
    shape = text
    for pattern, directive in _DIRECTIVES:
        shape = re.sub(pattern, directive, shape, count=1)
    for order in _field_orders(shape):
        format = shape
        for directive in order:
            format = re.sub("[0-9]+", directive, format, count=1)
        if re.search("%[Yy]", format) and re.search("%[mb]", format) and not re.search("[0-9]", format):
            yield format


def _field_orders(shape: str) -> list[list[str]]:
    """What the numbers that are left in a shape may stand for."""
    if "%b" in shape:
        return [["%d", "%y"]]
    if shape.startswith("%Y"):
        return [["%m", "%d"]]
    if len(re.findall("[0-9]+", shape)) == 1:
        return [["%m"]]
    orders = [["%d", "%m", "%y"], ["%m", "%d", "%y"]]
    return orders if "%Y" in shape else [*orders, ["%y", "%m", "%d"]]


def _shown(moment: datetime) -> str:
    """With the month as a word, so that it cannot be taken for the day."""
    return f"{moment.day} {moment:%B %Y %H:%M %z}".rstrip().removesuffix(" 00:00")
