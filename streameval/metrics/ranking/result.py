"""What a ranking accumulator reports."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from streameval.inputs.arrays import Floats, Mask
from streameval.metrics.moments import Moments
from streameval.results.about import About
from streameval.results.aggregates import NOTABLE_SHARE, Aggregates
from streameval.results.estimate import Interval, Intervals
from streameval.results.metric import (
    SHARE,
    Better,
    Ends,
    Metric,
    Unit,
    interval,
    metric,
)
from streameval.results.notes import Note
from streameval.results.result import PlainResult
from streameval.state.layout import MAX_ROWS

_UNRETRIEVED = "The relevant items without a score, {:,.0f} in all, count as not retrieved."
_UNGRADED = "No item has a grade in {:,} of {:,} groups, which are left out of every metric."
_ONE_SIDED = (
    "In {:,} of {:,} groups, the items with both a score and a grade are all relevant, or none is. "
    "`group_auc` and `mean_group_auc` leave those out."
)
_FORMAT_2 = (
    "`map@k`, `mrr@k` and `groups_without_grades` are undefined: some rows were saved in stored format 2, which lacks "
    "them. It also left out every item that lacked a score or a grade. Score those rows again."
)
_NO_RESULTS = f"over {NOTABLE_SHARE:.0%} of the groups have no score at all, and the AUCs leave those out"
_NO_AUC = "`group_auc` and `mean_group_auc` are undefined: no group has both a relevant row and one that is not."
_NOTHING_RELEVANT = (
    "Nothing is relevant in {:,} of {:,} groups. Such a group counts as 0 in `ndcg`, `precision`, `recall`, "
    "`hit_rate`, `map` and `mrr`, and is left out of `group_auc` and `mean_group_auc`."
)


class RankingAggregates(Aggregates):
    """The summaries count groups as their rows, and the rows are one of the sums."""

    def count(self, name: str) -> NDArray[np.uint64]:
        """A stored state could hold any sum."""
        return np.fmin(self.sums[name].rounded(), float(MAX_ROWS)).astype(np.uint64)

    @property
    def rows(self) -> NDArray[np.uint64]:
        return self.once("rows", self.count, "rows")

    @property
    def is_weighted(self) -> Mask:
        return self.count("weighted") > 0

    @property
    def is_misleading(self) -> Mask:
        return self.sums["without_results"].rounded() > NOTABLE_SHARE * self.summaries.rows

    def moments(self, name: str) -> Moments:
        weight = self.sums["has_auc" if name == "auc" else "weight of groups"]
        return Moments(weight, self.sums[name], self.sums[f"{name} squared"])

    def interval(self, name: str) -> Intervals:
        work = partial(self.moments(name).interval, is_within_0_and_1=True)
        return self.once(("interval", name), work, self.z, self.groups.confidence, SHARE)

    def own_notes(self) -> Iterator[Note]:
        groups, ungraded, unretrieved = self.summaries.rows, self.summaries.ungraded, self.sums["unretrieved"].rounded()
        without_relevant, without_auc = self.count("without_relevant"), self.count("without_auc")
        yield Note(unretrieved > 0, _UNRETRIEVED, (unretrieved,))
        yield Note(ungraded > 0, _UNGRADED, (ungraded, ungraded + groups))
        yield Note(without_relevant > 0, _NOTHING_RELEVANT, (without_relevant, groups))
        yield Note(without_auc > without_relevant, _ONE_SIDED, (without_auc - without_relevant, groups))
        yield Note(without_auc == groups, _NO_AUC)
        means = [name for name in self.sums if f"{name} squared" in self.sums]
        lacking = [np.isnan(self.interval(name)[0]) & ~np.isnan(self.moments(name).mean + self.z) for name in means]
        yield Note(np.any(lacking, axis=0), "A confidence interval is undefined: it needs two groups that differ.")
        yield Note(np.isnan(unretrieved), _FORMAT_2)
        yield self.weights_note()


def _mean(name: str, label: str, meaning: str) -> Metric[float]:
    return Metric(label, meaning, lambda agg: agg.moments(name).mean, limits=SHARE)


def _mean_at_k(name: str, label: str, meaning: str, is_share: bool = False) -> Metric[Mapping[int, float]]:
    def formula(agg: RankingAggregates, k: int) -> Floats:
        return agg.moments(f"{name}@{k}").mean

    return Metric(label, meaning, formula, name, limits=SHARE, is_share=is_share, places=lambda agg: agg.settings["k"])


def _interval_at_k(of: Metric[Mapping[int, float]]) -> Ends[Mapping[int, Interval]]:
    return interval(of, lambda agg, k: agg.interval(f"{of.name}@{k}"))


class RankingResult(PlainResult):
    """Each metric is a weighted mean over `groups`, and the mappings are by k. `n` and `skipped` count rows.

    A group with nothing relevant counts as 0, except in the two AUCs, which need both relevant rows and others.
    `group_auc` also weights each group by its rows. A group with no grade at all is left out of everything.
    """

    aggregates_class = RankingAggregates

    @metric(
        "Groups",
        unit=Unit.TOTAL,
        better=Better.NEITHER,
        is_merit=False,
        remark="{groups_without_relevant} with nothing relevant",
    )
    @staticmethod
    def groups(agg: RankingAggregates) -> NDArray[np.uint64]:
        """The queries or users whose rows are ranked."""
        return agg.summaries.rows

    @metric("Groups without a grade", unit=Unit.TOTAL, better=Better.LOWER, is_merit=False)
    @staticmethod
    def groups_without_grades(agg: RankingAggregates) -> NDArray[np.uint64]:
        """These are left out of every metric."""
        is_unknown = np.isnan(agg.sums["unretrieved"].signs())
        return np.where(is_unknown, np.nan, agg.summaries.ungraded) if is_unknown.any() else agg.summaries.ungraded

    @metric("Groups with nothing relevant", unit=Unit.TOTAL, better=Better.LOWER, is_merit=False)
    @staticmethod
    def groups_without_relevant(agg: RankingAggregates) -> NDArray[np.uint64]:
        """These count as 0, except in the AUCs."""
        return agg.count("without_relevant")

    @metric("Groups without an AUC", unit=Unit.TOTAL, better=Better.LOWER, is_merit=False)
    @staticmethod
    def groups_without_auc(agg: RankingAggregates) -> NDArray[np.uint64]:
        """Their graded results are all relevant, or none is."""
        return agg.count("without_auc")

    ndcg = _mean_at_k("ndcg", "NDCG@{at}", "How near the top {at} come to the best possible order; 1 is perfect.")
    ndcg_ci = _interval_at_k(ndcg)
    precision = _mean_at_k("precision", "Precision@{at}", "The share of the top {at} that are relevant.", is_share=True)
    precision_ci = _interval_at_k(precision)
    recall = _mean_at_k(
        "recall", "Recall@{at}", "The share of the relevant rows that reach the top {at}.", is_share=True
    )
    recall_ci = _interval_at_k(recall)
    hit_rate = _mean_at_k(
        "hit_rate", "Hit rate@{at}", "The share of groups with something relevant in the top {at}.", is_share=True
    )
    hit_rate_ci = _interval_at_k(hit_rate)

    map = _mean("map", "MAP", "The precision down to each relevant row, on average; 1 is perfect.")
    map_ci = interval(map, lambda agg: agg.interval("map"))
    map_at = _mean_at_k("map", map.label, map.meaning).but(is_optional=True)
    map_at_ci = _interval_at_k(map_at)
    mrr = _mean("mrr", "MRR", "One over the rank of the first relevant row, on average; 1 means always first.")
    mrr_ci = interval(mrr, lambda agg: agg.interval("mrr"))
    mrr_at = _mean_at_k("mrr", mrr.label, mrr.meaning).but(is_optional=True)
    mrr_at_ci = _interval_at_k(mrr_at)

    @metric("Group AUC", limits=SHARE, remark="weighted by rows", misleads_if=_NO_RESULTS)
    @staticmethod
    def group_auc(agg: RankingAggregates) -> Floats:
        """How often a relevant row is ranked above another of its group; 0.5 is chance."""
        return agg.sums["auc times rows"] / agg.sums["rows with auc"]

    mean_group_auc = _mean("auc", "Mean group AUC", "The group AUC with every group counting alike.").but(
        misleads_if=_NO_RESULTS
    )
    mean_group_auc_ci = interval(mean_group_auc, lambda agg: agg.interval("auc"))

    def _about(self) -> About:
        cutoffs = self.aggregates.settings["k"]
        at_k = [f"{name}@{k}" for name in ("ndcg", "precision", "recall", "hit_rate") for k in cutoffs]
        cut_or_not = [name + at for name in ("map", "mrr") for at in (*(f"@{k}" for k in cutoffs), "")]
        summary = (
            "{hit_rate@K} of the {groups} groups have something relevant in their top K, "
            "and that top scores {ndcg@K}{ndcg@K:ci} on NDCG, where the best order would score 1"
        )
        return About(
            "Ranking",
            figures=[*at_k, *cut_or_not, "group_auc", "mean_group_auc", "groups"],
            headlines=[f"ndcg@{cutoffs[-1]}", f"recall@{cutoffs[-1]}", "map", "mrr", "group_auc"],
            metrics={f"{it.name}@{k}": it for it in (RankingResult.map_at, RankingResult.mrr_at) for k in cutoffs},
            noun="group",
            at_label="k",
            summary=summary.replace("K", str(cutoffs[-1])),
            detail="Within a group, a relevant row outranks another {group_auc:%} of the time, with a tie as half.",
        )
