"""Which windows are fit to be judged, and which have changed since they last were."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Integers, Mask
from streameval.inputs.calendar import SECOND
from streameval.kernel import NEVER
from streameval.monitor.database import Database
from streameval.monitor.scorer import Scorer
from streameval.storage.checkpoint import stored_time

_STRAY_WINDOWS = 24


class Labelling(NamedTuple):
    """How far a window's labels have come. `MonitorWindow` explains the fields."""

    predictions: int
    coverage: float
    provisional: bool


class Schedule:
    """A window is fit once it has ended. For numbers that need labels, it must be mature too.

    So there are two queues of the windows that are due, which `needs_labels` tells apart.
    """

    def __init__(self, scorer: Scorer, database: Database) -> None:
        self._scorer, self._database, self._db = scorer, database, database.db
        # For each queue, the time on the wall clock up to which its logs have been read.
        stored = database.get("read until") or [NEVER, NEVER]
        self._read_until = [stored_time(stored[queue], "its time of reading") for queue in (0, 1)]

    def queue_changed(self, with_next_panes: bool) -> None:
        """Queues the windows of the panes that have changed. The next panes may stay empty, which a count shows."""
        scorer = self._scorer
        for needs_labels, changed in scorer.changed_panes.items():
            following = {scorer.calendar.ceiling(start + 1) for start in changed} if with_next_panes else set()
            spans = self.spans(changed | following).tolist()
            self._db.executemany("INSERT OR IGNORE INTO due VALUES (?, ?, ?)", ((needs_labels, *it) for it in spans))
            changed.clear()

    def save(self) -> None:
        self._database.put("read until", self._read_until)

    def take(self, needs_labels: bool, read_until: int, silence: float) -> Integers:
        """The due windows that are now fit. They leave the queue.

        While no prediction comes, the event clock stands still. An empty window has then passed once the `silence`
        has lasted through it and one more, which allows for logs that arrive a window at a time.
        """
        scorer = self._scorer
        self._read_until[needs_labels] = max(self._read_until[needs_labels], read_until)
        spans = self.due(needs_labels)
        silent_until = scorer.clock.now // SECOND + silence - scorer.calendar.size.seconds
        is_reached = (spans[:, 0] <= self.reach) | (spans[:, 1] <= silent_until)
        taken: Integers = spans[is_reached & self._is_fit(spans, needs_labels, read_until)]
        starts = ((needs_labels, start) for start in taken[:, 0].tolist())
        self._db.executemany("DELETE FROM due WHERE needs_labels = ? AND start = ?", starts)
        return taken[taken[:, 1] > self._after_stray_past()]

    def _after_stray_past(self) -> int:
        """One row that lies long before all others, as a time of 0 does, is no sign of the log's start."""
        match self._scorer.coverage.first_two_panes():
            case [(first, 1), (second, _)] if second - first > _STRAY_WINDOWS * self._scorer.calendar.size.seconds:
                return second
        return NEVER

    @property
    def reach(self) -> int:
        """A window that starts later holds only a stray time, which is one that later rows have not borne out."""
        return max(*self._scorer.clock.latest_seconds, self._scorer.coverage.last_shared_pane())

    def due(self, needs_labels: bool) -> Integers:
        rows = self._db.execute("SELECT start, end FROM due WHERE needs_labels = ? ORDER BY start", [needs_labels])
        return np.array(rows.fetchall(), np.int64).reshape(-1, 2)

    def needed_from(self) -> int:
        """The start of the oldest window that is due, or of the fit one before it, which Prometheus is shown."""
        clock, calendar = self._scorer.clock, self._scorer.calendar
        if not clock.is_running:
            return NEVER
        query = "SELECT min(start) FROM due WHERE needs_labels = ?"
        oldest = [start for queue in (0, 1) for (start,) in self._db.execute(query, [queue]) if start is not None]
        return calendar.floor(calendar.before(min([self.reach, *oldest]), calendar.size))

    def spans(self, panes: Collection[int] | Integers) -> Integers:
        """The windows that hold one of these panes, and of which the folder has lost none."""
        return self._scorer.timeline.spans(np.array(sorted(panes), np.int64), self._scorer.metrics.horizon)

    def latest_fit(self, needs_labels: bool, count: int) -> Integers:
        """The last windows that have had a prediction and are fit. Any before the due ones are."""
        scorer, start = self._scorer, self.needed_from()
        reach, earlier = self.reach, count * scorer.calendar.most_windows_of_a_pane
        spans = self.spans([*scorer.coverage.panes(end=start, last=earlier), *scorer.coverage.panes(start, reach + 1)])
        fit: Integers = spans[self._is_fit(spans, needs_labels, self._read_until[needs_labels])]
        return fit[-count:]

    def has_ended(self, spans: Integers) -> Mask:
        return spans[:, 1] <= self._read_until[False]

    def labelling(self, spans: Integers) -> list[Labelling]:
        join, tallies = self._scorer.plan.join, self._scorer.coverage.within(spans)
        is_provisional = ~self._scorer.has_timed_out(spans) & bool(join and join.holds_rows_back)
        return list(map(Labelling, tallies.predictions.tolist(), tallies.coverage.tolist(), is_provisional.tolist()))

    def _is_fit(self, spans: Integers, needs_labels: bool, read_until: int) -> Mask:
        has_ended = spans[:, 1] <= read_until
        return has_ended & self._scorer.is_mature(spans) if needs_labels else has_ended
