"""The sentences that open a page: how good the model is, where it is weakest, and whether it has changed."""

import math
from collections.abc import Sequence

import numpy as np

from streameval.report.change import Change, can_judge_change, followed_over_time, largest_change
from streameval.report.dates import moment_text
from streameval.report.figures import filled, names_in
from streameval.report.formatting import counted, figure
from streameval.report.parts import View
from streameval.report.slices import key_cells, slice_order
from streameval.report.words import for_a_page, in_a_sentence, label_of
from streameval.results.about import About
from streameval.results.estimate import Estimate, exactly, picked
from streameval.results.metric import Better, Unit
from streameval.results.result import PlainResult, Result
from streameval.results.sliced_result import SlicedResult
from streameval.results.windowed_result import WindowedResult

_MAX_SENTENCES = 3
_KEY_WIDTH = 60


def summary(result: Result, view: View, own: Sequence[str]) -> list[str]:
    """`own` are the kind's sentences about all rows. All but the first give way to those on slices and windows."""
    sliced = result.overall if isinstance(result, WindowedResult) else result
    asked = []
    if isinstance(sliced, SlicedResult) and sliced.slices:
        asked.append(_weakest_slice(sliced, view))
    if isinstance(result, WindowedResult) and result.windows:
        asked.append(_change(result, view))
    return [*own[: _MAX_SENTENCES - len(asked)], *asked]


def over_the_rows(result: PlainResult, finding: str) -> str:
    """The first sentence, of which `finding` is the end."""
    if not result.n:
        return "No row has been scored."
    convention = f" {result.about.convention}," if result.about.convention else ""
    return f"Over {counted(result.n)},{convention} {finding}."


def usual_sentences(result: PlainResult) -> list[str]:
    """The sentences of a kind that has no function of its own for them."""
    if result.n and _can_fill(result.about.detail, result):
        return [how_good(result), with_numbers(result.about.detail, result)]
    return [how_good(result)]


def how_good(result: PlainResult) -> str:
    """From the kind's own words if their numbers are defined, or else from its first headline that is."""
    about = result.about
    if _can_fill(about.summary, result):
        return over_the_rows(result, with_numbers(about.summary, result))
    for name in about.headlines:
        if _can_fill(f"{{{name}}}", result):
            value = with_numbers(f"{{{name}}}{{{name}:ci}}", result)
            return over_the_rows(result, f"{_label(about, name)} is {value}")
    return over_the_rows(result, "no main figure is defined")


def with_numbers(template: str, result: PlainResult) -> str:
    return for_a_page(filled(template, result))


def _can_fill(template: str, result: PlainResult) -> bool:
    names = names_in(template)
    if result.lacks_threshold and any(map(result.about.needs_threshold, names)):
        return False
    return bool(template) and not any(math.isnan(result[name]) for name in names)


def _weakest_slice(result: SlicedResult[object], view: View) -> str:
    snapshot, slices = result.snapshot, result.groups
    ranked = slice_order(slices, view.sort_by, view.min_rows)
    about, name = snapshot.about, ranked.name
    if ranked.are_all_small or not len(ranked.places):
        return f"No slice is large enough to judge: each has {ranked.reason}."
    at, weakest = int(ranked.places[0]), slices.take(ranked.places[:1])
    estimate = picked(weakest.get([name], with_intervals=True)[0], 0)
    columns = weakest.key_columns.items()
    key = ", ".join(f"{column} = {for_a_page(key_cells(texts)[0])[:_KEY_WIDTH]}" for column, texts in columns)
    if slices.has_no_prediction[at]:
        count = int(slices.has_no_prediction[ranked.places].sum())
        others = f" The same goes for {counted(count - 1, 'other slice')}." if count > 1 else ""
        rows = counted(int(slices.unscored[at]))
        return f"Nothing was scored for {key}: the {about.scored_input} is missing in {rows}.{others}"
    if math.isnan(estimate.value):
        return f"No slice has a value for {_label(about, name)}."
    metric, overall = about.metric(name), snapshot.whole.estimate(name)
    value = f"{_shown(estimate, about, name)} on {counted(int(slices.rows[at]))}"
    if metric.unit is not Unit.TOTAL:
        value += f" against {_shown(overall, about, name)} overall"
    count, label = len(ranked.places), _label(about, name)
    among = f"{count:,} slices that are large enough to judge" if len(ranked.small) else f"{count:,} slices"
    if count == 1:
        return f"The only slice that can be judged is {key}, where {label} is {value}."
    if metric.better is Better.NEITHER:
        return f"Of the {among}, {label} is highest for {key}, at {value}."
    is_like_overall = estimate.interval and estimate.interval[0] <= overall.value <= estimate.interval[1]
    doubt = ", a gap that chance could explain" if is_like_overall else ""
    return f"The weakest of the {among} is {key}, where {label} is {value}{doubt}."


def _change(result: WindowedResult[object], view: View) -> str:
    snapshot = result.snapshot
    name = view.sort_by or followed_over_time(snapshot)
    about, count = snapshot.about, len(snapshot.windows)
    label = _label(about, name)
    if count == 1:
        return "There is only one window, so no change can be seen yet."
    if not can_judge_change(snapshot, name):
        [estimates] = snapshot.windows.get([name])
        first, last = (_shown(picked(estimates, at), about, name) for at in (0, count - 1))
        if np.isnan(estimates.value[[0, -1]]).any():
            return f"Whether {label} has changed cannot be told from these {count:,} windows."
        return (
            f"From the first of the {count:,} windows to the last, {label} went from {first} to {last}; "
            "there are no intervals to tell that from chance."
        )
    change = largest_change(snapshot, name)
    if change is None:
        return f"Across the {count:,} windows, {label} shows no change beyond what chance could explain."
    before, after = (_shown(exactly(it.value), about, name) for it in change)
    return (
        f"The clearest change came on {moment_text(change.after.start)}, when {label} "
        f"{'rose' if change.is_rise else 'fell'} from {before} to {after}{_duration(change, count)}."
    )


def _duration(change: Change, windows: int) -> str:
    """The windows that were compared may end before the change does."""
    is_to_the_end = change.after.last == windows - 1
    return "" if is_to_the_end else f" (its average up to {moment_text(change.after.end)})"


def _label(about: About, name: str) -> str:
    return f"the {in_a_sentence(label_of(about, name))}"


def _shown(estimate: Estimate[float], about: About, name: str) -> str:
    return for_a_page(figure(estimate, about.metric(name)))
