"""The numbers that a training loop asks for, by the names that rules use."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from streameval.accumulators.accumulator import Accumulator, blank_prototype
from streameval.inputs.errors import InputError, listed, quoted, warn
from streameval.results.doubts import NO_THRESHOLD, Doubts
from streameval.results.members import metric_name
from streameval.results.rules import Rule
from streameval.results.windowed_result import whole_of

# These say what went wrong, so they stay defined.
_COUNTS_OF_ROWS = ("n", "skipped", "skipped_share")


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
    numbers_named(several, accumulator.empty().compute())
    return several


def numbers_named(names: Iterable[str], result: Any, has_chosen_threshold: bool = False) -> dict[str, float]:
    """Of all rows together, even if the result has slices or windows. An undefined or misleading number is NaN."""
    # Only a rule's reading is wanted, so its comparison is arbitrary.
    rules = {name: Rule(name, metric_name(name), ">=", 0, scope="overall.") for name in names}
    numbers = {name: float(rule.verdicts(result).estimates.value[0]) for name, rule in rules.items()}
    whole = whole_of(result)
    if whole.lacks_threshold and not has_chosen_threshold:
        rates = [name for name, rule in rules.items() if whole.about.needs_threshold(rule.name)]
        numbers |= _undefined(rates, NO_THRESHOLD)
    if reason := _missing_predictions(result):
        return _only_counts(numbers, reason)
    return _unless_misleading(numbers, result)


def all_numbers(result: Any) -> dict[str, float]:
    """Those that are defined. If predictions are missing all are given, as NaN, since a callback may await one."""
    if reason := _missing_predictions(result):
        return _only_counts(result.numbers(), reason)
    return _unless_misleading(result.to_dict(flat=True), result)


def _missing_predictions(result: Any) -> str | None:
    """In words, if there are too many."""
    return next((doubt.reason(0) for doubt in Doubts(result).missing_predictions() if doubt.holds[0]), None)


def _only_counts(numbers: Mapping[str, float], reason: str) -> dict[str, float]:
    """The rows that a diverging model still scores are no sample of its work."""
    metrics = [name for name in numbers if name.lower().partition("@")[0] not in _COUNTS_OF_ROWS]
    return {**numbers, **_undefined(metrics, reason)}


def _unless_misleading(numbers: Mapping[str, float], result: Any) -> dict[str, float]:
    doubts, checked = Doubts(result), dict(numbers)
    for name in numbers:
        # Unlike a rule, a result may name a class that `metric_name` refuses, such as one with a line break.
        stem, sign, at = name.partition("@")
        for doubt in doubts.misleading(stem.strip().lower() + sign + at.strip()):
            if doubt.holds[0]:
                checked |= _undefined([name], doubt.reason(0))
    return checked


def _undefined(names: list[str], reason: str) -> dict[str, float]:
    if names:
        warn(f"NaN is given for {listed(names, 3)}: {reason}")
    return dict.fromkeys(names, math.nan)
