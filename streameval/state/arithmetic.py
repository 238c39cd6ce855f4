"""Arithmetic that takes Python numbers or NumPy columns, so that one formula serves a single result and many.

NaN spreads through all of it, and nothing warns.
"""

import math
from typing import Any

import numpy as np


def ratio(part: Any, whole: Any) -> Any:
    """NaN where the whole is zero."""
    if _are_numbers(part, whole):
        return part / whole if whole else math.nan
    with np.errstate(all="ignore"):
        quotient = np.true_divide(part, whole)
    # Nearly every division by zero is 0 / 0, which is NaN already.
    return np.where(whole == 0, np.nan, quotient) if np.isinf(quotient).any() else quotient


def root(value: Any) -> Any:
    return np.sqrt(value) if isinstance(value, np.ndarray) else math.sqrt(value)


def smaller(a: Any, b: Any) -> Any:
    return (b if b < a or b != b else a) if _are_numbers(a, b) else np.minimum(a, b)


def larger(a: Any, b: Any) -> Any:
    return (b if b > a or b != b else a) if _are_numbers(a, b) else np.maximum(a, b)


def chosen(condition: Any, if_so: Any, otherwise: Any) -> Any:
    if isinstance(condition, np.ndarray):
        return np.where(condition, if_so, otherwise)
    return if_so if condition else otherwise


def _are_numbers(a: Any, b: Any) -> bool:
    return not (isinstance(a, np.ndarray) or isinstance(b, np.ndarray))
