"""What a monitor reports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from streameval.inputs.arrays import Integers
from streameval.monitor.alarms import drift_name
from streameval.monitor.outlook import Outlook
from streameval.monitor.scoring import Progress
from streameval.report.formatting import Heading, TableColumn, amount, percent
from streameval.report.headlines import headline_columns, metric_column
from streameval.report.windows import further_columns
from streameval.results.group_by import Snapshot
from streameval.results.on_demand import OnDemand
from streameval.results.record import Record, plain
from streameval.results.windowed_result import Window, WindowedResult, window_results

_PREDICTIONS = Heading(
    "predictions", "Predictions", "predictions", "The predictions that were read, with or without a label."
)
_LABELLED = Heading("labelled", "Labelled", "coverage", "The share of the predictions for which a label has come.")
_STATUS = Heading("", "Status", "provisional", "A provisional window still waits for labels, so its numbers may move.")
_MEAN_SCORE = Heading("scores.mean", "Mean score", "scores.mean", "The average score, with or without a label.")


@dataclass(frozen=True, eq=False)
class MonitorCounts(Record):
    """Since the monitor's state began. `predictions` and `labels` leave out repeats and bad lines."""

    predictions: int
    labels: int
    matched: int
    waiting: int
    waiting_labels: int
    timed_out: int
    timed_out_labels: int
    duplicates: int
    conflicts: int
    rejected: int
    unlabelled: int


def counts_of(events: Counter[str]) -> MonitorCounts:
    """A scorer does not count the events that wait, since they follow from the others."""
    waiting = {
        "waiting": events["predictions"] - events["matched"] - events["timed_out"] - events["unlabelled"],
        "waiting_labels": events["labels"] - events["matched"] - events["timed_out_labels"],
    }
    return MonitorCounts(**{it.name: events[it.name] for it in fields(MonitorCounts)} | waiting)


@dataclass(frozen=True, eq=False)
class MonitorWindow(Window[Any]):
    """`coverage` is the share of the window's `predictions` for which a label came.

    A `provisional` window still holds back rows that its time-out will add, and fires no alert that needs labels.
    `scores` is the result of all its predictions, labelled or not, and `drift` holds those against the reference.
    Either is None if the monitor does not keep it.
    """

    predictions: int
    coverage: float
    provisional: bool
    scores: Any
    drift: Any

    def to_dict(self) -> dict[str, Any]:
        own = {"predictions": self.predictions, "coverage": plain(self.coverage), "provisional": self.provisional}
        early = {"scores": self.scores, "drift": self.drift}
        return {**super().to_dict(), **own, **{name: plain(part) for name, part in early.items() if part is not None}}


@dataclass(frozen=True, eq=False, repr=False)
class MonitorResult(WindowedResult[Any]):
    """`windows` includes those whose predictions have no label yet."""

    progress: Sequence[Progress] = field(repr=False)
    counts: MonitorCounts
    outlook: Outlook = field(repr=False)

    @cached_property
    def windows(self) -> Sequence[MonitorWindow]:
        snapshot, progress, outlook = self.snapshot, self.progress, self.outlook
        metrics, early = window_results(snapshot), [it and window_results(it) for it in _early_snapshots(outlook)]

        def window(at: int) -> MonitorWindow:
            start, end = snapshot.span(at)
            has_scores = outlook.spans[at, 0] >= outlook.scores_from
            scores, drift = (result(at) if result and has_scores else None for result in early)
            return MonitorWindow(start, end, metrics(at), *progress[at], scores, drift)

        return OnDemand(len(progress), window)

    def _public_names(self) -> list[str]:
        return [*super()._public_names(), "counts"]


def _early_snapshots(outlook: Outlook) -> list[Snapshot | None]:
    """Of the scores and of their drift. A monitor of scores alone has the first as its own result."""
    return [None if outlook.is_of_scores else outlook.scores, outlook.drift]


@further_columns.register
def _(result: MonitorResult, shown: Integers) -> list[TableColumn]:
    """How far the labels have come, and what is known without them."""
    outlook, columns = result.outlook, []
    if not outlook.is_of_scores:
        progress = [result.progress[at] for at in shown.tolist()]
        columns += [
            TableColumn(_PREDICTIONS, [amount(window.predictions) for window in progress]),
            TableColumn(_LABELLED, [percent(100 * window.coverage) for window in progress]),
            TableColumn(_STATUS, ["provisional" if window.provisional else "" for window in progress]),
        ]
    scores, drift = _early_snapshots(outlook)
    if scores is not None:
        [means] = scores.windows.take(shown).get(["mean"])
        columns.append(metric_column(scores.about, "mean", means.value.tolist())._replace(heading=_MEAN_SCORE))
    if drift is not None:
        for heading, cells in headline_columns(drift.windows.take(shown)):
            if isinstance(heading, Heading) and heading.name not in ("n", "skipped"):
                name = drift_name(heading.name)
                columns.append(TableColumn(Heading(name, heading.label, name, heading.meaning), cells))
    return columns
