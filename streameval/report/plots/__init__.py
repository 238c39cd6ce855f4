"""Which plots suit which result. Only `plot` reaches for pyplot, and only when it is given no axes."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from streameval.core.errors import InputError, listed, quoted
from streameval.core.result import Result
from streameval.grouping.sliced import SlicedResult
from streameval.grouping.windowed_result import WindowedResult
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.comparison import BinaryComparison, RegressionComparison
from streameval.metrics.multiclass_result import MulticlassResult
from streameval.metrics.regression import RegressionResult
from streameval.report.plots import binary, classes, errors, groups
from streameval.report.plots.style import NothingToDrawError

_KINDS: dict[type, dict[str, Callable[..., None]]] = {
    BinaryResult: {
        "roc": binary.roc,
        "precision_recall": binary.precision_recall,
        "calibration": binary.calibration,
        "scores": binary.scores,
        "gains": binary.gains,
        "confusion": classes.binary_confusion,
    },
    MulticlassResult: {"confusion": classes.confusion, "classes": classes.class_rates},
    RegressionResult: {"errors": errors.errors},
    BinaryComparison: {"differences": errors.differences},
    RegressionComparison: {"differences": errors.differences},
    SlicedResult: {"slices": groups.slices},
    WindowedResult: {"time": groups.time},
}


def drawings(result: Result) -> dict[str, Callable[..., None]]:
    """By kind, each taking the axes. A grouped result also has those of its `overall`."""
    own = next(kinds for family, kinds in _KINDS.items() if isinstance(result, family))
    inner = drawings(result.overall) if isinstance(result, SlicedResult | WindowedResult) else {}
    return {**{kind: partial(draw, result=result) for kind, draw in own.items()}, **inner}


def plot(result: Result, kind: str, ax: Axes | None, options: dict[str, Any]) -> Axes:
    suitable = drawings(result)
    if not isinstance(kind, str) or kind not in suitable:
        raise InputError(f"this result has no plot {quoted(kind)}; it has {listed(suitable)}")
    if unused := options.keys() - inspect.signature(suitable[kind]).parameters.keys():
        raise InputError(f"this {quoted(kind)} plot takes no {min(unused)}")
    if ax is not None:
        return _drawn(partial(suitable[kind], **options), ax)
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(layout="constrained")
    try:
        return plot(result, kind, ax, options)
    except InputError:
        pyplot.close(figure)
        raise


def _drawn(draw: Callable[[Axes], None], ax: Axes) -> Axes:
    try:
        draw(ax)
    except NothingToDrawError as reason:
        ax.text(0.5, 0.5, str(reason), ha="center", va="center", transform=ax.transAxes)
    return ax
