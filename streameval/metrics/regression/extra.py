"""The losses that a regression keeps only if asked. Each is the mean of one term a row, or the root of that mean."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from streameval import kernel
from streameval.inputs import settings
from streameval.inputs.arrays import Floats
from streameval.inputs.errors import InputError, quoted
from streameval.results.metric import Unit

MAX_EXTRAS = 64
# The kernel counts a smaller magnitude as zero.
_MIN_VALUE = 1e-60
_CHOICES = "rmsle, poisson_deviance, gamma_deviance, tweedie_deviance@POWER, huber@DELTA, mase and rmsse"


class Inputs(NamedTuple):
    prediction: Floats
    actual: Floats
    # There only if some loss needs it.
    scale: Floats = np.empty(0)


class Loss(NamedTuple):
    # As a `Metric` has them.
    label: str
    meaning: str
    # NaN for a row outside the domain.
    term: Callable[[Inputs], Floats]
    # What every row needs, in words.
    domain: str = ""
    is_root: bool = False
    needs_scale: bool = False
    unit: Unit = Unit.DATA


def spelling(name: str) -> str:
    """The one that results have, in which ``huber@1.0`` is ``huber@1``."""
    stem, sign, at = name.strip().lower().partition("@")
    with suppress(ValueError):
        at = repr(float(at) + 0.0).removesuffix(".0")
    return stem + sign + at


def extra_names(given: Iterable[str] | None) -> list[str]:
    """Sorted, and each in its one spelling."""
    names = [] if given is None else settings.several(given)
    if len(names) > MAX_EXTRAS:
        raise InputError(f"extra has {len(names):,} names, but at most {MAX_EXTRAS} are allowed")
    for name in names:
        if not isinstance(name, str):
            raise _unknown(name)
    return sorted(set(map(spelling, names)))


def loss_named(name: str) -> Loss:
    stem, _, at = name.partition("@")
    if stem == "huber":
        delta = _parameter(at)
        if not 0 < delta < math.inf:
            raise InputError(f"huber needs a positive error at which it turns linear, as in huber@1.35, not {name!r}")
        return Loss(
            "Huber loss {at}",
            "A loss that squares misses up to {at}, and is gentler on larger ones.",
            lambda rows: _huber(rows, delta),
        )
    if stem == "tweedie_deviance":
        power = _parameter(at)
        if not math.isfinite(power) or 0 < power < 1:
            raise InputError(
                f"tweedie_deviance needs a power of at most 0 or at least 1, as in tweedie_deviance@1.5, not {name!r}"
            )
        return _deviance("Tweedie deviance {at}", "amounts with many zeros", power)
    if name not in _PLAIN_LOSSES:
        raise _unknown(name)
    return _PLAIN_LOSSES[name]


def terms_of(losses: Iterable[Loss], *columns: Floats) -> list[Floats]:
    """A term that is too large for an exact sum is NaN, so that it costs no other metric its row."""
    rows = Inputs(*(np.where(np.abs(values) < _MIN_VALUE, 0.0, values) for values in columns))
    with np.errstate(all="ignore"):
        terms = [loss.term(rows) for loss in losses]
    # Rounding may leave the loss of a nearly perfect row just under zero.
    return [np.where(np.abs(term) <= kernel.MAX_VALUE, np.maximum(term, 0), np.nan) for term in terms]


def _unknown(name: object) -> InputError:
    return InputError(f"extra (--extra) takes {_CHOICES}, not {quoted(name)}")


def _parameter(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _huber(rows: Inputs, delta: float) -> Floats:
    error = np.abs(rows.prediction - rows.actual)
    quadratic_part = np.minimum(error, delta)
    return quadratic_part * (error - quadratic_part / 2)


def _scaled_error(rows: Inputs) -> Floats:
    return np.where(rows.scale > 0, np.abs(rows.prediction - rows.actual) / rows.scale, np.nan)


def _squared_log_error(rows: Inputs) -> Floats:
    prediction, actual = rows.prediction, rows.actual
    error = _log_of_ratio((1 + prediction) / (1 + actual), (prediction - actual) / (1 + actual))
    return np.where((prediction > -1) & (actual > -1), error * error, np.nan)


def _deviance(label: str, suits: str, power: float) -> Loss:
    meaning = f"A loss that suits {suits}; 0 is perfect."
    if power == 0:
        return Loss(label, meaning, lambda rows: np.square(rows.prediction - rows.actual))
    actual = "" if power < 0 else " and an actual of 0 or more" if power < 2 else " and a positive actual"
    return Loss(label, meaning, lambda rows: _tweedie(rows, power), f"a positive prediction{actual}")


def _tweedie(rows: Inputs, power: float) -> Floats:
    """Written in the ratio of actual to prediction, since the usual three powers cancel when the two are close."""
    prediction, actual = rows.prediction, rows.actual
    excess = (actual - prediction) / prediction
    log_ratio = _log_of_ratio(np.maximum(actual, 0) / prediction, excess)
    if power == 1:
        half = np.where(actual > 0, actual * log_ratio, 0) - (actual - prediction)
    elif power == 2:
        half = excess - log_ratio
    else:
        size = kernel.exp((2 - power) * kernel.log(prediction))
        half = size * (_exp_minus_one((2 - power) * log_ratio) / (2 - power) - excess) / (1 - power)
    has_actual = True if power < 0 else actual >= 0 if power < 2 else actual > 0
    return np.where((prediction > 0) & has_actual, 2 * half, np.nan)


def _log_of_ratio(ratio: Floats, excess: Floats) -> Floats:
    """`excess` is ratio - 1, worked out without rounding the ratio. Near 1 it restores the digits that were lost."""
    log = kernel.log(ratio)
    corrected = np.where(ratio == 1, excess, log * (excess / (ratio - 1)))
    return np.where(np.abs(excess) < 0.5, corrected, log)


def _exp_minus_one(x: Floats) -> Floats:
    """Near 0 the rounding of the exponential cancels against that of its logarithm."""
    power = kernel.exp(x)
    corrected = np.where(power == 1, x, (power - 1) * (x / kernel.log(power)))
    return np.where(np.abs(x) < 0.5, corrected, power - 1)


_PLAIN_LOSSES = {
    "rmsle": Loss(
        "RMSLE",
        "The typical miss on a logarithmic scale, so that ratios count, not amounts.",
        _squared_log_error,
        "a prediction and an actual above -1",
        is_root=True,
        unit=Unit.RATE,
    ),
    "poisson_deviance": _deviance("Poisson deviance", "counts", 1),
    "gamma_deviance": _deviance("Gamma deviance", "positive, skewed amounts", 2),
    "mase": Loss(
        "MASE",
        "The average miss over that of a naive forecast; under 1 beats it.",
        _scaled_error,
        "a positive scale",
        needs_scale=True,
        unit=Unit.RATE,
    ),
    "rmsse": Loss(
        "RMSSE",
        "The RMSE on the scale of a naive forecast's misses; under 1 beats it.",
        lambda rows: np.square(_scaled_error(rows)),
        "a positive scale",
        is_root=True,
        needs_scale=True,
        unit=Unit.RATE,
    ),
}
