"""Which plots suit which result. Only `plot` reaches for pyplot, and only when it is given no axes."""

import inspect
from collections.abc import Mapping
from functools import partial

from matplotlib.axes import Axes

from streameval.inputs.errors import InputError, listed, quoted
from streameval.report import group_plots, time_plot
from streameval.report.change import watched_over_time
from streameval.report.drawing import NothingToDrawError
from streameval.report.headlines import count_of
from streameval.report.kinds import report_of
from streameval.report.parts import Drawing, View
from streameval.results.result import Result
from streameval.results.sliced_result import SlicedResult
from streameval.results.windowed_result import WindowedResult, whole_of


def drawings(result: Result) -> dict[str, Drawing]:
    """By name. A grouped result also has those of its `overall`."""
    if isinstance(result, WindowedResult):
        return _given(result, _window_plots(result)) | drawings(result.overall)
    if isinstance(result, SlicedResult):
        return _given(result, _slice_plots(result)) | drawings(result.overall)
    return _given(result, report_of(result).plots)


def over_time(result: WindowedResult[Result], view: View) -> dict[str, Drawing]:
    """What a page shows of windows."""
    snapshot, plots = result.snapshot, _in_view(_given(result, _window_plots(result)), view)
    first, *others = dict.fromkeys([*watched_over_time(snapshot, view.chosen), count_of(snapshot.about)])
    further = {f"time {name}": partial(plots["time"], metric=name) for name in others}
    return plots | {"time": partial(plots["time"], metric=first)} | further


def by_slice(result: SlicedResult[Result], view: View, candidate: str) -> dict[str, Drawing]:
    """What a page shows of slices."""
    about = result.snapshot.about
    moves = {name: partial(group_plots.moves, name=name) for name in about.references if name in about.headlines}
    plots = _slice_plots(result) | moves | {"slices": partial(group_plots.slices, candidate=candidate)}
    return _in_view(_given(result, plots), view)


def _slice_plots(result: SlicedResult[Result]) -> dict[str, Drawing]:
    return {"slices": group_plots.slices, **report_of(result.overall).slice_plots}


def _window_plots(result: WindowedResult[Result]) -> dict[str, Drawing]:
    of_slices: dict[str, Drawing] = {"heat_map": group_plots.heat_map, "weakest": group_plots.weakest_lines}
    own = report_of(whole_of(result)).window_plots
    return {"time": time_plot.time, **(of_slices if result.snapshot.is_sliced else {}), **own}


def _given(result: Result, plots: Mapping[str, Drawing]) -> dict[str, Drawing]:
    return {name: partial(draw, result=result) for name, draw in plots.items()}


def _in_view(plots: dict[str, Drawing], view: View) -> dict[str, Drawing]:
    options = {"metric": view.sort_by, "min_rows": view.min_rows}
    return {
        name: partial(draw, **{option: options[option] for option in options.keys() & _options_of(draw)})
        for name, draw in plots.items()
    }


def _options_of(draw: Drawing) -> set[str]:
    return set(inspect.signature(draw).parameters)


def plot(result: Result, kind: str, ax: Axes | None, options: Mapping[str, object]) -> Axes:
    suitable = drawings(result)
    if not isinstance(kind, str) or kind not in suitable:
        choices = listed(suitable) if suitable else "plots only when it is sliced or windowed"
        raise InputError(f"this result has no plot {quoted(kind)}; it has {choices}")
    if unused := options.keys() - _options_of(suitable[kind]):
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


def _drawn(draw: Drawing, ax: Axes) -> Axes:
    try:
        draw(ax)
    except NothingToDrawError as reason:
        ax.text(0.5, 0.5, str(reason), ha="center", va="center", transform=ax.transAxes)
    return ax
