"""What a monitor reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from streameval.inputs.arrays import Integers
from streameval.jobs.drift import is_of_scores
from streameval.monitor.health import MonitorCounts
from streameval.monitor.outlook import drift_name
from streameval.monitor.schedule import Labelling
from streameval.report.formatting import Heading, TableColumn, amount, percent
from streameval.report.headlines import headline_columns, metric_column
from streameval.report.windows import further_columns
from streameval.results.group_by import Snapshot
from streameval.results.on_demand import OnDemand
from streameval.results.record import plain
from streameval.results.windowed_result import Window, WindowedResult, window_results

_PREDICTIONS = Heading(
    "predictions", "Predictions", "predictions", "The predictions that were read, with or without a label."
)
_LABELLED = Heading("labelled", "Labelled", "coverage", "The share of the predictions for which a label has come.")
_STATUS = Heading("", "Status", "provisional", "A provisional window still waits for labels, so its numbers may move.")
_MEAN_SCORE = Heading("scores.mean", "Mean score", "scores.mean", "The average score, with or without a label.")


@dataclass(frozen=True, eq=False)
class MonitorWindow(Window[Any]):
    """`coverage` is the share of the window's `predictions` for which a label came.

    A `provisional` window still holds back rows that its time-out will add.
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

    labelling: Sequence[Labelling] = field(repr=False)
    counts: MonitorCounts
    # Of the same windows. A monitor of scores alone has those as its own result, and not here.
    score_snapshot: Snapshot | None = field(repr=False)
    drift_snapshot: Snapshot | None = field(repr=False)
    # The windows that start earlier have lost their scores.
    scores_from: int = field(repr=False)

    @cached_property
    def windows(self) -> Sequence[MonitorWindow]:
        snapshot, labelling, scores_from = self.snapshot, self.labelling, self.scores_from
        metrics = window_results(snapshot)
        early = [it and window_results(it) for it in (self.score_snapshot, self.drift_snapshot)]

        def window(at: int) -> MonitorWindow:
            start, end = snapshot.span(at)
            scores, drift = (result(at) if result and start.timestamp() >= scores_from else None for result in early)
            return MonitorWindow(start, end, metrics(at), *labelling[at], scores, drift)

        return OnDemand(len(labelling), window)

    def _public_names(self) -> list[str]:
        return [*super()._public_names(), "counts"]


@further_columns.register
def _(result: MonitorResult, shown: Integers) -> list[TableColumn]:
    """How far the labels have come, and what is known without them."""
    scores, drift, columns = result.score_snapshot, result.drift_snapshot, []
    if not is_of_scores(result.snapshot.store.kind):
        windows = [result.labelling[at] for at in shown.tolist()]
        columns += [
            TableColumn(_PREDICTIONS, [amount(window.predictions) for window in windows]),
            TableColumn(_LABELLED, [percent(100 * window.coverage) for window in windows]),
            TableColumn(_STATUS, ["provisional" if window.provisional else "" for window in windows]),
        ]
    if scores is not None:
        [means] = scores.windows.take(shown).get(["mean"])
        columns.append(metric_column(scores.about, "mean", means.value.tolist())._replace(heading=_MEAN_SCORE))
    if drift is not None:
        names = [name for name in drift.about.headlines if name != "mean_score"]
        for heading, cells in headline_columns(drift.windows.take(shown), chosen=names, with_references=False):
            if isinstance(heading, Heading) and heading.name in names:
                name = drift_name(heading.name)
                columns.append(TableColumn(Heading(name, heading.label, name, heading.meaning), cells))
    return columns
