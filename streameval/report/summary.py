"""The sentences that open a page: how good the model is, where it is weakest, and whether it has changed."""

import math
import re
from collections.abc import Sequence
from typing import Any

from streameval.report.change import Change, can_judge_change, followed_over_time, largest_change
from streameval.report.dates import moment_text
from streameval.report.formatting import counted, in_unit, interval_in_unit, is_wide, level, span
from streameval.report.parts import View
from streameval.report.slices import key_cells, ranking
from streameval.report.words import as_percentages, in_a_sentence, term, without_inf
from streameval.results.about import About
from streameval.results.estimate import Estimate, exactly, picked
from streameval.results.metric import Better, Unit
from streameval.results.result import PlainResult
from streameval.results.sliced_result import SlicedResult
from streameval.results.windowed_result import WindowedResult

_MAX_SENTENCES = 3
_NAMED_FIELD = re.compile(r"\{([^{}:]+):?([^{}]*)\}")
_KEY_WIDTH = 60


def summary(result: Any, view: View, own: Sequence[str]) -> list[str]:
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


def from_fields(result: PlainResult) -> list[str]:
    """The sentences of a kind that has no function of its own for them."""
    detail = result.about.detail
    return [how_good(result), *([filled(detail, result)] if result.n and _can_fill(detail, result) else [])]


def how_good(result: PlainResult) -> str:
    """From the kind's own words if their numbers are defined, or else from its first headline that is."""
    about = result.about
    if _can_fill(about.summary, result):
        return over_the_rows(result, filled(about.summary, result))
    for name in about.headlines:
        if _can_fill(f"{{{name}}}", result):
            value = filled(f"{{{name}}}{{{name}:ci}}", result)
            return over_the_rows(result, f"{_label(about, name)} is {value}")
    return over_the_rows(result, "no main figure is defined")


def filled(template: str, result: PlainResult) -> str:
    """The template is written as `About.summary` is."""
    about = result.about
    in_percent = {name for name, style in _NAMED_FIELD.findall(template) if style == "%"}

    def number(named: re.Match[str]) -> str:
        name, style = named.groups()
        estimate, field = result.estimate(name, with_interval=True), about.metric(name)
        shown = as_percentages if field.is_share or name in in_percent else without_inf
        if style != "ci":
            return shown(_value(estimate, field.unit))
        if estimate.interval is None or math.isnan(estimate.interval[0]):
            return ""
        return f" ({level(result.confidence)} {shown(interval_in_unit(estimate.value, estimate.interval, field.unit))})"

    return _NAMED_FIELD.sub(number, template)


def _can_fill(template: str, result: PlainResult) -> bool:
    metrics = [name for name, _ in _NAMED_FIELD.findall(template)]
    if result.lacks_threshold and any(result.about.needs_threshold(name) for name in metrics):
        return False
    return bool(template) and not any(math.isnan(result[name]) for name in metrics)


def _weakest_slice(result: SlicedResult[Any], view: View) -> str:
    snapshot, slices = result.snapshot, result.groups
    ranked = ranking(snapshot, slices, view.sort_by, view.min_rows)
    about, name = snapshot.about, ranked.metric
    if ranked.are_all_small or not len(ranked.places):
        return f"No slice is large enough to judge: each has {ranked.reason}."
    at = int(ranked.places[0])
    estimate = picked(slices.take(ranked.places[:1]).get([name], with_intervals=True)[0], 0)
    columns = slices.take(ranked.places[:1]).key_columns
    key = ", ".join(f"{column} = {key_cells(texts, view)[0][:_KEY_WIDTH]}" for column, texts in columns.items())
    if slices.has_no_prediction[at]:
        count = int(slices.has_no_prediction[ranked.places].sum())
        others = f" The same goes for {counted(count - 1, 'other slice')}." if count > 1 else ""
        rows = counted(int(slices.unscored[at]))
        return f"Nothing was scored for {key}: the {about.scored_input} is missing in {rows}.{others}"
    if math.isnan(estimate.value):
        return f"No slice has a value for {_label(about, name)}."
    field, overall = about.metric(name), snapshot.whole.estimate(name)
    value = f"{_shown(estimate, about, name)} on {counted(int(slices.rows[at]))}"
    if field.unit is not Unit.TOTAL:
        value += f" against {_shown(overall, about, name)} overall"
    count, label = len(ranked.places), _label(about, name)
    among = f"{count:,} slices" + " that are large enough to judge" * bool(len(ranked.small))
    if count == 1:
        return f"The only slice that can be judged is {key}, where {label} is {value}."
    if field.better is Better.NEITHER:
        return f"Of the {among}, {label} is highest for {key}, at {value}."
    is_like_overall = estimate.interval and estimate.interval[0] <= overall.value <= estimate.interval[1]
    doubt = ", a gap that chance could explain" if is_like_overall else ""
    return f"The weakest of the {among} is {key}, where {label} is {value}{doubt}."


def _change(result: WindowedResult[Any], view: View) -> str:
    snapshot = result.snapshot
    metric = view.sort_by or followed_over_time(snapshot)
    about, name, count = snapshot.about, metric, len(snapshot.windows)
    label = _label(about, name)
    if count == 1:
        return "There is only one window, so no change can be seen yet."
    if not can_judge_change(snapshot, metric):
        [estimates] = snapshot.windows.get([metric])
        first, last = (_shown(picked(estimates, at), about, name) for at in (0, count - 1))
        if "n/a" in (first, last):
            return f"Whether {label} has changed cannot be told from these {count:,} windows."
        return (
            f"From the first of the {count:,} windows to the last, {label} went from {first} to {last}; "
            "there are no intervals to tell that from chance."
        )
    change = largest_change(snapshot, metric)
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
    return f"the {in_a_sentence(term(about, name).label)}"


def _shown(estimate: Estimate[float], about: About, name: str) -> str:
    field = about.metric(name)
    return (as_percentages if field.is_share else without_inf)(_value(estimate, field.unit))


def _value(estimate: Estimate[float], unit: Unit) -> str:
    return span(estimate.bounds) if is_wide(estimate.bounds, unit) else in_unit(estimate.value, unit)
