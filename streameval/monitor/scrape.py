"""A snapshot of all that Prometheus is told, so that its numbers are worked out without holding up the monitor."""

from collections.abc import Mapping
from typing import NamedTuple

from streameval.inputs.arrays import Integers
from streameval.inputs.calendar import SECOND
from streameval.kernel import NEVER
from streameval.monitor.monitor_state import MonitorState
from streameval.monitor.outlook import Outlook
from streameval.monitor.result import MonitorCounts, counts_of
from streameval.monitor.scoring import Progress
from streameval.monitor.series import Series


class Scrape(NamedTuple):
    counts: MonitorCounts
    expired: int
    # The newest prediction's time, in seconds since 1970.
    clock: float | None
    # None without a receiver.
    undelivered: int | None
    # For each rule, how many slices have it true.
    firing: Mapping[str, int]
    # "latest" is the newest window that has rows, and "complete" the newest that has ended. Either may be absent.
    labelled: Mapping[str, tuple[Outlook, Progress]]
    # The same for the scores, whose windows are ahead of those with labels.
    scored: Mapping[str, Outlook]


def take_scrape(monitor_state: MonitorState) -> Scrape:
    with monitor_state.reading():
        scorer = monitor_state.scorer
        now = scorer.clock // SECOND
        labelled, scored = {}, {}
        if scorer.scores is not scorer.metrics:
            for name, span in _newest(scorer.metrics, min(now, scorer.final_until)).items():
                labelled[name] = monitor_state.outlook(span), scorer.progress(span)[0]
        if scorer.scores is not None:
            scored = {name: monitor_state.outlook(span) for name, span in _newest(scorer.scores, now).items()}
        return Scrape(
            counts_of(scorer.counts),
            scorer.metrics.store.expired,
            None if scorer.clock == NEVER else scorer.clock / SECOND,
            monitor_state.outbox.undelivered() if monitor_state.has_receivers else None,
            monitor_state.alerts.firing(),
            labelled,
            scored,
        )


def _newest(series: Series, complete_until: int) -> dict[str, Integers]:
    spans = series.spans(series.store.panes.starts())
    candidates = {"latest": spans, "complete": spans[spans[:, 1] <= complete_until]}
    return {name: some[-1:] for name, some in candidates.items() if len(some)}
