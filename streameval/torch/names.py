"""The numbers that a training loop asks for, by the names that rules use."""

from collections.abc import Iterable
from typing import Any

from streameval.core.accumulator import Accumulator, blank_prototype
from streameval.core.errors import InputError, quoted
from streameval.core.readings import Measure
from streameval.rules import Rule


def own_accumulator(accumulator: Accumulator[Any]) -> Accumulator[Any]:
    """An empty copy, so that one accumulator can be the model for several metrics."""
    if not isinstance(accumulator, Accumulator):
        raise InputError(f"an accumulator such as BinaryAccumulator() is needed, not {quoted(accumulator)}")
    return blank_prototype(accumulator)


def checked_names(names: str | Iterable[str], accumulator: Accumulator[Any]) -> list[str]:
    """Raises InputError now, and not after an epoch, for a name that this accumulator's results will lack."""
    several = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not several or not all(isinstance(name, str) for name in several):
        raise InputError(f"a metric's name such as 'auc', or a list of names, is needed, not {quoted(names)}")
    numbers_named(several, accumulator.compute())
    return several


def numbers_named(names: Iterable[str], result: Any) -> dict[str, float]:
    """Of all rows together, even if the result has slices or windows. An undefined number is NaN."""
    # Only a rule's reading is wanted, so its comparison is arbitrary.
    rules = {name: Rule(name, Measure.parse(name), ">=", 0, scope="overall.") for name in names}
    return {name: float(rule.verdicts(result).reading.value[0]) for name, rule in rules.items()}
