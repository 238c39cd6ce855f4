"""Checks on the values of settings, which return them in the one form that is compared and stored."""

import math
import re
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from streameval.inputs.defaults import Default
from streameval.inputs.errors import InputError, listed, quoted

_SIZE_UNITS = {
    "": 1,
    "k": 10**3,
    "m": 10**6,
    "g": 10**9,
    "t": 10**12,
    "ki": 2**10,
    "mi": 2**20,
    "gi": 2**30,
    "ti": 2**40,
}


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {quoted(value)}")
    return bool(value)


def whole(value: object, name: str, least: int, most: int = 2**53) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == 2**53 else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {span}, not {quoted(value)}")
    return int(value)


def number(value: object, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    too_long = isinstance(value, int) and value.bit_length() > 1023
    if too_long or not isinstance(value, Real) or not low <= float(value) <= high:
        span = "" if low == -math.inf else f" from {low:g} to {high:g}"
        raise InputError(f"{name} must be a number{span}, not {quoted(value)}")
    return float(value) + 0.0


def choice(value: object, name: str, options: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {listed(options)}, not {quoted(value)}")
    return value


def several(values: Any) -> list[Any]:
    """A list, from a collection or from a single value."""
    plain = values.tolist() if hasattr(values, "tolist") else values
    return list(plain) if isinstance(plain, Iterable) and not isinstance(plain, str | bytes) else [plain]


def missing_policy(value: object) -> str:
    return choice(value, "missing", ("skip", "error"))


def bucket_limit(value: object) -> int | None:
    return None if value is None else whole(value, "max_buckets", 16)


def bucket_budget(value: object) -> int | None:
    return value if value is None or isinstance(value, Default) else whole(value, "bucket_budget", 1)


def confidence_level(value: object) -> float:
    level = number(value, "confidence", 0, 1)
    if level in (0, 1):
        raise InputError(f"confidence must lie between 0 and 1, as 0.95 does, and cannot be {level:g}")
    return level


def memory_size(memory: str | int) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]*)?) ?([kmgt]i?)?b?", str(memory).strip().lower())
    size = int(float(match[1]) * _SIZE_UNITS[match[2] or ""]) if match else 0
    if size < 10_000:
        raise InputError(f"memory must be a size of at least 10kB, such as 500MB or 2GiB, not {quoted(memory)}")
    return size
