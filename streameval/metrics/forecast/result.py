"""What a forecast accumulator reports."""

from collections.abc import Iterator

import numpy as np

from streameval.inputs.arrays import Floats
from streameval.metrics.forecast.levels import central_intervals
from streameval.metrics.moments import Moments
from streameval.results.about import About
from streameval.results.aggregates import Aggregates
from streameval.results.estimate import Intervals
from streameval.results.intervals import wilson
from streameval.results.metric import NOT_NEGATIVE, SHARE, Better, Unit, interval, metric
from streameval.results.notes import Note
from streameval.results.result import PlainResult
from streameval.results.text import Text, interval_of

_ALL_ZERO = "Every actual is 0, so `weighted_quantile_loss` is undefined; `pinball` is not."
_CROSSED = (
    "In some rows a quantile is above that of a higher level. They are scored as given, so an interval whose ends "
    "are reversed holds nothing and has a negative width."
)
_NO_SPREAD = Text(
    "{} is undefined at some level: it needs at least two rows whose losses differ.", interval_of("pinball")
)


class ForecastAggregates(Aggregates):
    """Losses and widths were summed as halves."""

    def levels(self) -> list[float]:
        return sorted(self.settings["levels"])

    def shares(self) -> list[float]:
        """What each central interval should hold."""
        return list(central_intervals(self.settings["levels"]))

    def losses(self, level: float) -> Moments:
        return Moments(self.sums["weight"], 2 * self.sums[f"loss@{level}"], 4 * self.sums[f"squares@{level}"])

    def loss_interval(self, level: float) -> Intervals:
        return self.once(("loss", level), self.losses(level).interval, self.z, self.groups.confidence, NOT_NEGATIVE)

    def mean(self, term: str) -> Floats:
        return self.sums[term] / self.sums["weight"]

    def share_interval(self, term: str) -> Intervals:
        return wilson(self.mean(term), self.sums["weight"].rounded(), self.z)

    def own_notes(self) -> Iterator[Note]:
        yield Note(self.sums["size"].signs() == 0, _ALL_ZERO)
        yield Note(self.sums["crossed"].signs() > 0, _CROSSED)
        lacks_interval = np.isnan([self.loss_interval(level)[0] for level in self.levels()]).any(axis=0)
        yield Note(lacks_interval & ~np.isnan(self.z), _NO_SPREAD)
        yield self.weights_note()


class ForecastResult(PlainResult):
    """All are weighted, and pool the rows.

    `pinball` and `coverage` are by level. The `interval_` fields are by the share that a central interval should
    hold: 0.8 is the one from level 0.1 to level 0.9. `crossed` counts the rows whose quantiles are out of order.
    """

    aggregates: ForecastAggregates
    aggregates_class = ForecastAggregates

    @metric("Weighted quantile loss", better=Better.LOWER, limits=NOT_NEGATIVE, is_share=True)
    @staticmethod
    def weighted_quantile_loss(agg: ForecastAggregates) -> Floats:
        """The miss over all quantiles, relative to the size of the actuals; 0 is perfect."""
        total = sum((agg.losses(level).total for level in agg.levels()), start=0 * agg.sums["weight"])
        return 2 * total / (agg.sums["size"] * len(agg.levels()))

    @metric("Pinball loss", unit=Unit.DATA, better=Better.LOWER, limits=NOT_NEGATIVE).at_each(ForecastAggregates.levels)
    @staticmethod
    def pinball(agg: ForecastAggregates, level: float) -> Floats:
        """A quantile's average miss, with over and under weighted by its level."""
        return agg.losses(level).mean

    pinball_ci = interval(pinball, ForecastAggregates.loss_interval)

    @metric("Coverage", better=Better.NEARER_LEVEL, limits=SHARE, is_share=True).at_each(ForecastAggregates.levels)
    @staticmethod
    def coverage(agg: ForecastAggregates, level: float) -> Floats:
        """The share of actuals at or below a quantile; it should equal the level."""
        return agg.mean(f"covered@{level}")

    coverage_ci = interval(coverage, lambda agg, level: agg.share_interval(f"covered@{level}"))

    @metric("Interval coverage", better=Better.NEARER_LEVEL, limits=SHARE, is_share=True).at_each(
        ForecastAggregates.shares
    )
    @staticmethod
    def interval_coverage(agg: ForecastAggregates, share: float) -> Floats:
        """The share of actuals inside a central interval; it should equal the level."""
        return agg.mean(f"inside@{share}")

    interval_coverage_ci = interval(interval_coverage, lambda agg, share: agg.share_interval(f"inside@{share}"))

    # A narrow interval is good only if it still covers.
    @metric("Interval width", unit=Unit.DATA, better=Better.NEITHER).at_each(ForecastAggregates.shares)
    @staticmethod
    def interval_width(agg: ForecastAggregates, share: float) -> Floats:
        """The average width of a central interval, in the actual's own unit."""
        return 2 * agg.sums[f"width@{share}"] / agg.sums["weight"]

    @metric(
        "Crossed quantiles",
        unit=Unit.TOTAL,
        better=Better.LOWER,
        is_count=True,
        remark="rows with quantiles out of order",
    )
    @staticmethod
    def crossed(agg: ForecastAggregates) -> Floats:
        """The rows in which a lower quantile lies above a higher one."""
        return agg.sums["crossed"].rounded()

    def _about(self) -> About:
        levels, shares = self.aggregates.levels(), self.aggregates.shares()
        middle = min(levels, key=lambda level: abs(level - 0.5))
        held = f"interval_coverage@{shares[-1]}" if shares else f"coverage@{middle}"
        by_level = [f"{name}@{level}" for name in ("pinball", "coverage") for level in levels]
        by_share = [f"interval_{name}@{share}" for share in shares for name in ("coverage", "width")]
        return About(
            "Forecast",
            figures=["weighted_quantile_loss", "crossed"],
            headlines=["weighted_quantile_loss", f"pinball@{middle}", held],
            exported=["weighted_quantile_loss", *by_level, *by_share, "crossed"],
            tested_by=held,
            at_label="level",
            summary=(
                "the quantiles' weighted loss is {weighted_quantile_loss} of the actuals{weighted_quantile_loss:ci}"
            ),
            detail=f"The interval that should hold {100 * shares[-1]:g}% of the actuals holds {{{held}}}."
            if shares
            else "",
        )
