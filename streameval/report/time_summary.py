"""What a page's opening says of windows: whether the model has changed, and in which window."""

from collections.abc import Iterator

import numpy as np

from streameval.report.change import can_judge_change, followed_over_time, largest_change
from streameval.report.dates import window_text
from streameval.report.parts import View
from streameval.report.windows import partial_windows, window_name
from streameval.report.words import the_label, value_in_words
from streameval.results.estimate import exactly, picked
from streameval.results.windowed_result import WindowedResult


def time_sentences(result: WindowedResult[object], view: View) -> Iterator[str]:
    """If the metric that was asked for has no intervals, a change is looked for in one that has."""
    snapshot = result.snapshot
    if len(snapshot.windows) == 1:
        yield "There is only one window, so no change can be seen yet."
        return
    followed = followed_over_time(snapshot, view.chosen)
    for name in dict.fromkeys([followed, view.sort_by or followed]):
        yield _change(result, name) if can_judge_change(snapshot, name) else _course(result, name)


def _change(result: WindowedResult[object], name: str) -> str:
    snapshot, about, count = result.snapshot, result.snapshot.about, len(result.windows)
    change = largest_change(snapshot, name)
    if change is None:
        return (
            f"Across the {count:,} windows, {the_label(about, name)} shows no change beyond what chance could explain."
        )
    before, after = (value_in_words(exactly(it.value), about, name) for it in change)
    move = f"{the_label(about, name)} {'rose' if change.is_rise else 'fell'} from {before} to {after}"
    # The windows that were compared may end before the change does.
    if change.after.first < change.after.last < count - 1:
        move += f" (its average up to the window of {window_text(snapshot, change.after.last)})"
    return f"The clearest change first shows in {window_name(result, change.after.first)}: {move}."


def _course(result: WindowedResult[object], name: str) -> str:
    """A partial window would mislead, most of all for a total."""
    about, [estimates] = result.snapshot.about, result.snapshot.windows.get([name])
    label, metric, is_partial = the_label(about, name), about.metric(name), partial_windows(result)
    places = np.flatnonzero(~np.isnan(estimates.value) & ~is_partial)
    if len(places) < 2:
        return f"Whether {label} has changed cannot be told from these {len(is_partial):,} windows."
    worst = places[metric.better.strength(estimates.value[places].astype(np.float64), name).argmin()]
    first, last, lowest = (value_in_words(picked(estimates, at), about, name) for at in (places[0], places[-1], worst))
    windows = f"{len(places):,} {'whole ' if is_partial.any() else ''}windows"
    course = f"From the first of the {windows} to the last, {label} went from {first} to {last}"
    if metric.has_direction and worst not in places[[0, -1]]:
        course += f", and it was worst, at {lowest}, in {window_name(result, int(worst))}"
    return f"{course}; there are no intervals to tell that from chance."
