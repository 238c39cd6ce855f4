"""Reads one time from text. A zone that the text names is never dropped."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from streameval.inputs.errors import quoted

_UTC_NAMES = ("UTC", "GMT", "UT", "Z")
_ZONE_NAME = r"[A-Za-z]+(?:/[A-Za-z0-9_+-]+)*"
# ISO 8601, with the zone as databases and logs write it: "-0700", " -07:00", " GMT-0700", " -0700 PDT", " Asia/Tokyo".
_ISO = re.compile(
    rf"""(?P<clock>(?:[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[Tt ]|[0-9]{{8}}T)[0-9][0-9:.,]*)
    (?:\ ?(?:UTC|GMT)?(?P<offset>[+-][0-9][0-9:.]*))?
    (?:\ ?[(\[]?(?![AaPp][Mm]\b)(?P<zone>{_ZONE_NAME})[)\]]?)?""",
    re.VERBOSE,
)
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
# In each, the year has four digits and comes first, or else the month is a word.
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%b-%d"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%B-%Y", "%d/%b/%Y", "%d%b%Y", "%a, %d %b %Y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%A, %B %d, %Y"),
)
_DATE_AND_CLOCK = re.compile(
    r"(?P<date>[^:]{6,30}?)"
    r"(?:(?:,? |[T:])(?P<hour>[0-9]{1,2})(?P<rest>:[0-9:.,]+)(?: ?(?P<half>[AaPp][Mm])\b)?(?P<zone>.*))?"
)


class UnknownZoneError(ValueError):
    """The text is a time, but the name of its zone does not settle its offset."""


def from_text(text: str, home: tzinfo) -> datetime:
    """A time that has one meaning. `home` is the zone whose abbreviations are understood. Raises ValueError."""
    if _ISO_DATE.fullmatch(text):
        return datetime.fromisoformat(text)
    if not (match := _ISO.fullmatch(text) or _ISO.fullmatch(_as_iso(text))):
        raise ValueError(text)
    clock, offset, zone = match.groups()
    if offset:
        return datetime.fromisoformat(clock + offset)
    return _in_named_zone(datetime.fromisoformat(clock), zone, home) if zone else datetime.fromisoformat(clock)


def _as_iso(text: str) -> str:
    if not (found := _DATE_AND_CLOCK.fullmatch(text)):
        raise ValueError(text)
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour = datetime.strptime(f"{hour} {found['half']}", "%I %p").hour
    return f"{_date_of(found['date'])}T{hour:02}{found['rest'] or ':00'}{found['zone'] or ''}"


@lru_cache(4096)
def _date_of(text: str) -> date:
    for format in _DATE_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"\bSept\b", "Sep", text), format).date()
    raise ValueError(text)


def from_format(text: str, format: str, home: tzinfo) -> datetime:
    """As ``strptime``, which would itself drop a %Z or a final Z, UTC or GMT. Raises ValueError."""
    if _reads_zone_name(format):
        return _with_zone_name(text, format, home)
    moment = datetime.strptime(text, format)
    return moment.replace(tzinfo=UTC) if moment.tzinfo is None and _ends_in_utc(format) else moment


@lru_cache
def _reads_zone_name(format: str) -> bool:
    return "%Z" in re.findall("%.", format)


@lru_cache
def _ends_in_utc(format: str) -> bool:
    return re.search(r"\b(Z|UTC|GMT)$|\+00:?00$", re.sub("%[A-Za-z]", " ", format)) is not None


def _with_zone_name(text: str, format: str, home: tzinfo) -> datetime:
    """``strptime`` knows few names. So the zone is the word in whose place "UTC" makes the text fit the format."""
    for word in reversed(list(re.finditer(_ZONE_NAME, text))):
        try:
            moment = datetime.strptime(f"{text[: word.start()]}UTC{text[word.end() :]}", format)
        except ValueError:
            continue
        return moment if moment.tzinfo else _in_named_zone(moment, word[0], home)
    raise ValueError(text)


def _in_named_zone(clock: datetime, name: str, home: tzinfo) -> datetime:
    if name.upper() in _UTC_NAMES:
        return clock.replace(tzinfo=UTC)
    if "/" in name:
        try:
            return clock.replace(tzinfo=ZoneInfo(name))
        except (KeyError, ValueError, OSError):
            raise UnknownZoneError(f"{quoted(name)} is not the name of a zone, such as Europe/Paris") from None
    # In the hour that a clock change repeats, the abbreviation tells which of the two is meant.
    for fold in (0, 1):
        moment = clock.replace(tzinfo=home, fold=fold)
        if moment.tzname() == name.upper():
            return moment
    raise UnknownZoneError(
        f"an abbreviation such as {quoted(name)} can stand for several zones, and {home} does not use it on that date; "
        "set naive_timezone (--naive-timezone) to the zone that does, as America/Chicago uses CST and CDT, "
        "or write each time with its offset"
    )
