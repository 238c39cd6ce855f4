"""The numbers that a training loop asks for, by the names that rules use."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

from streameval.accumulators.accumulator import Accumulator, blank_prototype
from streameval.inputs import settings
from streameval.inputs.errors import InputError, listed, quoted, warn
from streameval.results.result import Result

R = TypeVar("R", bound=Result)

# These say what went wrong, so they stay defined.
_COUNTS_OF_ROWS = ("n", "skipped", "skipped_share")


def own_accumulator(accumulator: Accumulator[R]) -> Accumulator[R]:
    """An empty copy, so that one accumulator can be the model for several metrics."""
    if not isinstance(accumulator, Accumulator):
        raise InputError(f"an accumulator such as BinaryAccumulator() is needed, not {quoted(accumulator)}")
    return blank_prototype(accumulator)


def checked_names(names: str | Iterable[str], empty: Accumulator[Result]) -> list[str]:
    """Raises InputError now, and not after an epoch, for a name that this accumulator's results will lack."""
    several = settings.several(names)
    if not several or not all(isinstance(name, str) for name in several):
        raise InputError(f"a metric's name such as 'auc', or a list of names, is needed, not {quoted(names)}")
    reported(empty.compute(), several)
    return several


def reported(result: Result, names: Sequence[str] | None) -> dict[str, float]:
    """The numbers of all rows together. One that is no evidence is NaN, with a warning.

    Without names it gives those that are defined, and those in doubt too, since a callback may await one.
    """
    numbers = result.to_dict(flat=True) if names is None else {name: float(result[name]) for name in names}
    doubted: dict[str, list[str]] = {}
    for name in names or result.numbers():
        if name.lower().partition("@")[0] not in _COUNTS_OF_ROWS and (reason := result.doubt(name)):
            doubted.setdefault(reason, []).append(name)
    for reason, alike in doubted.items():
        warn(f"NaN is given for {listed(alike, 3)}: {reason}")
        numbers |= dict.fromkeys(alike, math.nan)
    return numbers
