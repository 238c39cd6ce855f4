"""Ranges of a number, as the keys of slices. A row's band depends on its own value alone, so states merge."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from streameval.inputs import settings
from streameval.inputs.arrays import Floats, arrow_texts, column, packed_texts, to_arrow
from streameval.inputs.columns import numbers
from streameval.inputs.errors import InputError
from streameval.inputs.spelling import band_text

# None stands for the 1-2-5 steps.
Edges: TypeAlias = tuple[float, ...] | None

# Read from decimal text, so that each is the very number that a file's "0.05" gives.
_STEPS = [*(float(f"{digit}e{power}") for power in range(-15, 15) for digit in (1, 2, 5)), 1e15]
_TWO_DIGITS = [*(float(f"{digits}e{power}") for power in range(-16, 14) for digits in range(10, 100)), 1e15]
# For either sign, with a band for zero alone. Each of the steps is among the fine steps.
STEPS, FINE_STEPS = (
    (*(-step for step in reversed(steps)), 0.0, math.ulp(0.0), *steps) for steps in (_STEPS, _TWO_DIGITS)
)


@dataclass(frozen=True)
class BandedColumn:
    """A column of a source, which a job cuts into bands as it reads it."""

    name: str
    edges: Edges


def bands(values: object, edges: Iterable[float] | float | None = None) -> Any:
    """The band of each number, as a column of keys for `by`. A missing value has the empty key.

    Args:
        values: A column of numbers. The name of one gives what `by` takes in `accumulate` and the other jobs.
        edges: In rising order. A band includes its lower edge and not its upper one. None gives the steps
            0.1, 0.2, 0.5, 1, 2, 5, 10 and so on, for either sign, with a band for zero alone.

    >>> bands([480, 500, 720], [500, 600]).tolist()
    ['[-inf, 500)', '[500, 600)', '[600, inf)']
    >>> bands([0, 0.03, 70]).tolist()
    ['[0, 0]', '[0.02, 0.05)', '[50, 100)']
    """
    checked = None if edges is None else checked_edges(edges)
    return BandedColumn(values, checked) if isinstance(values, str) else band_keys(values, checked, "values")


def band_keys(values: object, edges: Edges, name: str) -> pa.Array:
    """As a dictionary array, so no row has a text of its own. Errors call the column `name`."""
    cuts, texts = _cuts_and_texts(edges)
    floats = numbers(column(values, name), name)
    codes = cuts.searchsorted(floats, "right").astype(np.int32)
    codes[np.isnan(floats)] = len(texts) - 1
    return pa.DictionaryArray.from_arrays(to_arrow(codes), texts)


def edges_of(key: str) -> tuple[float, float]:
    lower, upper = key[1:-1].split(", ")
    return float(lower), float(upper)


def checked_edges(edges: Iterable[float] | float) -> tuple[float, ...]:
    """Infinite edges, as ``pandas.cut`` needs them, say nothing new."""
    given = [settings.number(edge, "a band's edge") for edge in settings.several(edges)]
    for lower, upper in pairwise(given):
        if lower >= upper:
            raise InputError(f"the edges of bands must rise, but {upper:.15g} follows {lower:.15g}")
    finite = tuple(filter(math.isfinite, given))
    if not finite:
        raise InputError("bands need at least one finite edge; leave the edges out for the steps 1, 2, 5, 10, 20...")
    return finite


@lru_cache(64)
def _cuts_and_texts(edges: Edges) -> tuple[Floats, pa.Array]:
    """Text k is for the values that reach k of the cuts. One more, at the end, is for missing values."""
    cuts = list(STEPS if edges is None else edges)
    texts = [band_text(lower, upper, "left") for lower, upper in pairwise([-math.inf, *cuts, math.inf])]
    if edges is None:
        zero = cuts.index(0) + 1
        texts[zero : zero + 2] = band_text(0, 0, "both"), band_text(0, _STEPS[0], "neither")
    return np.array(cuts), arrow_texts(*packed_texts([*texts, ""])).cast(pa.string())
