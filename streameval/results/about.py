"""What every kind's result has: its counts of rows, its notes, and what it says of itself for reports and rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streameval.inputs.arrays import Floats
from streameval.results.aggregates import Aggregates
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimate, picked
from streameval.results.members import Detail, Metrics, metrics_of, number_named
from streameval.results.metric import Better, Metric, Unit, flag, metric

# Of a result's declared thresholds, reports and exporters list the lowest this many.
MAX_LISTED_THRESHOLDS = 10

_UNDESCRIBED = Metric[float]("", "", lambda agg: np.full(len(agg), np.nan))


class GroupMean(NamedTuple):
    """A metric whose mean over slices, weighted by their rows, a sliced result gives as ``group_`` and its name."""

    name: str
    label: str
    # Why a slice may be left out; it follows the word "which".
    undefined_because: str


@dataclass(frozen=True, eq=False)
class About:
    """How a kind's results are shown under one accumulator's settings. Metrics are named as in rules."""

    title: str
    # The metrics that open a printed result.
    figures: Sequence[str]
    # The columns of a table of slices or windows. The first ranks the slices.
    headlines: Sequence[str]
    # What a monitor gives to Prometheus.
    exported: Sequence[str] = ()
    # By name, where one without an @ stands for all. A kind gives only those that it describes in another way.
    metrics: Mapping[str, Metric[Any]] = field(default_factory=dict)
    group_mean: GroupMean | None = None
    # A metric with a confidence interval, which tells a weak slice from chance where the first headline has none.
    tested_by: str = ""
    # For a metric that is shown beside a reference's value: the name of that value.
    references: Mapping[str, str] = field(default_factory=dict)
    # What `GroupBy.rows` and ``min_rows`` count.
    noun: str = "row"
    # What follows an @.
    at_label: str = "at"
    # How good the result is, as the end of a page's first sentence. It names metrics in braces: {auc} is the value,
    # {auc:%} that as a percentage, and {auc:ci} its interval in brackets, if it has one.
    summary: str = ""
    # A whole sentence to follow it, written in the same way.
    detail: str = ""
    # What a reader must know to understand the first sentence, as a clause in it.
    convention: str = ""
    # If a row has several predictions, each of which may be missing alone: what follows the @ for each.
    outputs: Sequence[str] = ()
    # These two are filled in from the aggregates.
    scored_input: str = ""
    has_default_threshold: bool = False

    def metric(self, name: str) -> Metric[Any]:
        """An end of an interval is described as its metric is. A name such as ``expired`` has no description."""
        return self.metrics.get(name) or self.metrics.get(name.partition("@")[0], _UNDESCRIBED)

    def needs_threshold(self, name: str) -> bool:
        """Whether the number is counted at a threshold that its name does not give."""
        return self.metric(name).is_at_threshold and name.count("@") <= (1 if self.outputs else 0)


class KindMetrics(Metrics):
    """The metrics of one set of rows. A kind adds its own, names their aggregates, and says how they are shown."""

    aggregates_class: ClassVar[type[Aggregates]]
    last: ClassVar[Sequence[str]] = ("confidence", "notes")

    @metric("Rows", unit=Unit.TOTAL, better=Better.NEITHER)
    @staticmethod
    def n(agg: Aggregates) -> NDArray[np.uint64]:
        """The rows that were scored."""
        return agg.rows

    @metric("Skipped", unit=Unit.TOTAL, better=Better.LOWER)
    @staticmethod
    def skipped(agg: Aggregates) -> NDArray[np.uint64]:
        """The rows that were left out."""
        return agg.summaries.skipped

    @metric("Share skipped", better=Better.LOWER, is_smooth=False, is_share=True)
    @staticmethod
    def skipped_share(agg: Aggregates) -> Floats:
        """The share of all rows that were left out."""
        return ratio(agg.summaries.skipped, agg.rows + agg.summaries.skipped)

    confidence = Metric[float]("", "", lambda agg: np.full(len(agg), agg.groups.confidence), is_smooth=False)
    notes = Detail(Aggregates.notes_of_row)

    # The skipped rows that lack a prediction, and those of them that lack another value too, such as their label.
    unscored = Metric[int]("", "", lambda agg: agg.summaries.unscored, "_unscored", Unit.TOTAL, is_public=False)
    blank = Metric[int]("", "", lambda agg: agg.summaries.blank, "_blank", Unit.TOTAL, is_public=False)
    is_weighted = flag(lambda agg: agg.is_weighted, "_is_weighted", is_public=False)
    is_misleading = flag(lambda agg: agg.is_misleading, "_is_misleading", is_public=False)
    lacks_threshold = flag(lambda agg: agg.lacks_threshold, "_lacks_threshold", is_public=False)

    @property
    def about(self) -> About:
        """Nothing is read for it."""
        return self.aggregates.once(About, self._completed_about)

    def estimate(self, name: str, *, with_interval: bool = False) -> Estimate[float]:
        """Of the number with this name in tables."""
        number = number_named(type(self), self.aggregates.only(self.row), name)
        estimate = picked(number.estimates(with_interval=with_interval), 0)
        return estimate._replace(value=number.values()[0])

    def _about(self) -> About:
        raise NotImplementedError

    def _completed_about(self) -> About:
        own, aggregates = self._about(), self.aggregates
        return replace(
            own,
            metrics=metrics_of(type(self), aggregates) | dict(own.metrics),
            scored_input=aggregates.scored_input,
            has_default_threshold=aggregates.has_default_threshold,
        )
