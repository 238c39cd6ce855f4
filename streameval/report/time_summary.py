"""What a page's opening says of windows: whether the model has changed, and in which window."""

from collections.abc import Iterator

import numpy as np

from streameval.report.change import can_judge_change, largest_change, watched_over_time
from streameval.report.dates import window_text
from streameval.report.parts import View
from streameval.report.windows import partial_marks, window_name
from streameval.report.words import capitalised, the_label, value_in_words
from streameval.results.estimate import exactly, picked
from streameval.results.group_by import Snapshot

# Without intervals, a step is named only if it is this many times the usual one.
_NOTABLE_STEP = 5


def time_sentences(snapshot: Snapshot, view: View) -> Iterator[str]:
    """If the metric that was asked for has no intervals, a change is looked for in one that has."""
    if len(snapshot.windows) == 1:
        yield "There is only one window, so no change can be seen yet."
        return
    for name in watched_over_time(snapshot, view.chosen):
        yield _change(snapshot, name) if can_judge_change(snapshot, name) else _course(snapshot, name)


def _change(snapshot: Snapshot, name: str) -> str:
    about, count = snapshot.about, len(snapshot.windows)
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
    earlier, later = (window_name(snapshot, at) for at in (change.before.last, change.after.first))
    # Of sliding windows, only those that share no row are compared.
    are_neighbours = change.after.first == change.before.last + 1
    when = f"in {later}" if are_neighbours else f"between {earlier} and {later}"
    return f"{capitalised(move)}: the change most likely came {when}."


def _course(snapshot: Snapshot, name: str) -> str:
    """A partial window would mislead, most of all for a total."""
    about, [estimates] = snapshot.about, snapshot.windows.get([name])
    label, is_whole = the_label(about, name), partial_marks(snapshot) == ""
    places = np.flatnonzero(np.isfinite(estimates.value) & is_whole)
    if len(places) < 2:
        return f"Whether {label} has changed cannot be told from these {len(is_whole):,} windows."
    steps = np.abs(np.diff(estimates.value[places].astype(np.float64)))
    step = int(steps.argmax())
    ends = places[[0, -1, step, step + 1]].tolist()
    first, last, before, after = (value_in_words(picked(estimates, at), about, name) for at in ends)
    windows = f"{len(places):,} {'' if is_whole.all() else 'whole '}windows"
    course = f"From the first of the {windows} to the last, {label} went from {first} to {last}"
    if len(steps) > 1 and before != after and steps[step] > _NOTABLE_STEP * np.median(np.delete(steps, step)):
        course += f". Its largest step, from {before} to {after}, came in {window_name(snapshot, ends[-1])}"
    return f"{course}; there are no intervals to tell that from chance."
