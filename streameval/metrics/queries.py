"""How well a model orders the items of each query or user. `kernel/queries.cpp` scores one query."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.core import settings
from streameval.core.accumulator import PlainAccumulator, cells_of
from streameval.core.arrays import Array, Floats, Mask, column, column_or_matrix
from streameval.core.errors import InputError
from streameval.core.exact import Exact
from streameval.core.fields import SHARE, About, Better, Field, Unit
from streameval.core.intervals import around, standard_error
from streameval.core.kind import Batch, Form, Input
from streameval.core.labels import Labels
from streameval.core.layout import MAX_ROWS
from streameval.core.notes import Note
from streameval.core.record import Interval
from streameval.core.result import Metrics
from streameval.core.summaries import Summaries
from streameval.core.terms import TermsKind
from streameval.core.whole_groups import GroupKeys
from streameval.metrics.mean import Moments
from streameval.metrics.meanings import RANKING, explained
from streameval.metrics.query_items import Items, items_of_columns, items_of_matrices

# With their titles, in the order that the kernel gives them.
_AT_K = {"ndcg": "NDCG", "precision": "Precision", "recall": "Recall", "hit_rate": "Hit rate"}
_COUNTS = ("rows", "weighted", "without_relevant", "without_auc")
_MAX_K = 10**9
_MAX_CUTOFFS = 100
# Its gain is near the largest linear one.
_MAX_EXPONENT = 200
_LOG_2 = 0.6931471805599453


@dataclass(frozen=True, eq=False)
class RankingResult(Metrics):
    """Each metric is a weighted mean over groups, and the first four are by k. `n` and `skipped` count rows.

    A group with nothing relevant counts as 0, except in the two AUCs, which need both relevant rows and others.
    `group_auc` also weights each group by its rows. `recall`, `map` and `ndcg` know only the rows that were given.
    """

    groups: int
    groups_without_relevant: int
    groups_without_auc: int
    ndcg: Mapping[int, float]
    ndcg_ci: Mapping[int, Interval]
    precision: Mapping[int, float]
    precision_ci: Mapping[int, Interval]
    recall: Mapping[int, float]
    recall_ci: Mapping[int, Interval]
    hit_rate: Mapping[int, float]
    hit_rate_ci: Mapping[int, Interval]
    map: float
    map_ci: Interval
    mrr: float
    mrr_ci: Interval
    group_auc: float
    mean_group_auc: float
    mean_group_auc_ci: Interval


class RankingAccumulator(PlainAccumulator[RankingResult], stored_name="ranking"):
    """NDCG, MAP, MRR and their kin, for each query or user. Tied scores give the mean over their orders.

    Args:
        k: How many of a group's highest scores count, for each metric that is by k.
        gain: For NDCG: the relevance itself, or with "exponential", 2 ** relevance - 1.
        frequency_weights: Each weight counts repeats of its group. Otherwise weights leave the intervals undefined.
        missing: Whether a row with a null or NaN is counted in `skipped` or refused.

    >>> result = RankingAccumulator(k=[1]).update([0.9, 0.2, 0.4, 0.7], [1, 0, 1, 0], group=list("aabb")).compute()
    >>> result.hit_rate[1], result.mrr
    (0.5, 0.75)
    """

    def __init__(
        self,
        k: int | Iterable[int] = (10,),
        *,
        gain: Literal["linear", "exponential"] = "linear",
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        cutoffs = sorted({settings.whole(each, "k", 1, _MAX_K) for each in settings.several(k)})
        if not 0 < len(cutoffs) <= _MAX_CUTOFFS:
            raise InputError(f"k needs from 1 to {_MAX_CUTOFFS} values, such as [5, 10], but has {len(cutoffs):,}")
        kind = RankingKind(
            k=cutoffs,
            gain=settings.choice(gain, "gain", ("linear", "exponential")),
            frequency_weights=frequency_weights,
            missing=missing,
        )
        super().__init__(kind)

    def update(self, prediction: Any, actual: Any, *, group: Any = None, weight: Any = None) -> Self:
        """Add whole groups: a key that comes again in a later call is another group. `accumulate` has no such rule.

        `prediction` holds scores, and `actual` relevances, of which 0 is not relevant. They are columns, with each
        row's key in `group` (or a mapping of several key columns), or else (queries, items) matrices. A weight is that
        of a group, so it is given for each row of a matrix, and is the same in all rows of a key.
        Raises InputError, and changes nothing, if any row is refused.
        """
        cells_of(self).update([prediction, actual, group], weight)
        return self


class RankingKind(TermsKind[RankingResult]):
    """The weight is a term like any other, so that counts of rows and groups can be summed without it."""

    def __init__(self, **given: Any) -> None:
        items = Input(matrix_columns=(), arrange=list)
        self.inputs = {"prediction": items, "actual": replace(items, takes_booleans=True), "group": Input(Form.GROUP)}
        self._means = ["map", "mrr", "auc", *(f"{name}@{k}" for k in given["k"] for name in _AT_K)]
        sums = {name: [name] for name in _COUNTS} | {"weight of groups": ["group weight"]}
        for name in "has_auc", "rows with auc", "auc times rows", *self._means:
            sums[name] = ["group weight", name]
        for name in self._means:
            sums[f"{name} squared"] = [f"weighted {name}", name]
        super().__init__(sums, **given)
        del self.settings["max_buckets"]
        summary = (
            "{hit_rate@K} of the {groups} groups have something relevant in their top K, "
            "and that top scores {ndcg@K}{ndcg@K:ci} on NDCG, where the best order would score 1"
        ).replace("K", str(given["k"][-1]))
        detail = "Within a group, a relevant row is ranked above another {group_auc:%} of the time."
        self.about = About(
            "Ranking", explained(_fields(given["k"]), RANKING), at_label="k", summary=summary, detail=detail
        )

    def bind(self, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        return super().bind(positional, {"group": None, **named})

    def unwrap(self, given: Sequence[Any]) -> list[Array]:
        prediction, actual, group = given
        if group is not None:
            named = group if isinstance(group, Mapping) and group else {"group": group}
            group = {name: column(values, "group") for name, values in named.items()}
        return [column_or_matrix(prediction, "prediction"), column_or_matrix(actual, "actual"), group]

    def prepare(self, columns: Sequence[Array], weight: Array | None, missing: Mapping[str, Mask]) -> Batch:
        prediction, actual, group = columns
        if group is None:
            items = items_of_matrices(prediction, actual, weight, missing, self.settings["missing"])
        else:
            items = items_of_columns(prediction, actual, GroupKeys(group), weight, missing, self.settings["missing"])
        return Batch(items.selection, self.stacked(self._group_terms(items)), groups=items.groups)

    def _group_terms(self, items: Items) -> dict[str, NDArray[Any]]:
        cutoffs, rows = np.array(self.settings["k"]), np.diff(items.offsets)
        logarithms = kernel.log(np.arange(min(cutoffs[-1], rows.max(initial=1))) + 2.0)
        discounts = logarithms[0] / logarithms
        relevant, *values = kernel.score_queries(items.scores, self._gains(items), items.offsets, cutoffs, discounts)
        means = dict(zip(self._means, values, strict=True))
        weights = np.ones(len(rows)) if items.weights is None else items.weights
        has_auc = (relevant > 0) & (relevant < rows)
        return {
            **means,
            **{f"weighted {name}": weights * value for name, value in means.items()},
            "group weight": weights,
            "rows": rows,
            "weighted": weights != 1,
            "without_relevant": relevant == 0,
            "without_auc": ~has_auc,
            "has_auc": has_auc,
            "rows with auc": rows * has_auc,
            "auc times rows": rows * means["auc"],
        }

    def _gains(self, items: Items) -> Floats:
        if self.settings["gain"] == "linear":
            items.require_relevances_within(kernel.MAX_VALUE, "scale the relevances down")
            return items.relevances
        items.require_relevances_within(_MAX_EXPONENT, 'use gain="linear" (--gain linear), or grades such as 0 to 4')
        fractions, wholes = np.modf(items.relevances)
        gains = np.ldexp(kernel.exp(fractions * _LOG_2), wholes.astype(np.int32)) - 1
        # Near 0 the subtraction leaves nothing, and a relevant item must have a gain. The tangent is as good there.
        return np.where(items.relevances < 1e-8, items.relevances * _LOG_2, gains)

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        return sums

    def read(self, summaries: Summaries, labels: Labels, confidence: float) -> RankingResult:
        sums, groups = self.sums(summaries), summaries.rows
        rows, weighted, without_relevant, without_auc = (_count(sums[name]) for name in _COUNTS)
        summaries = replace(summaries, rows=rows, weighted=weighted > 0)
        z = self.critical_values(summaries, confidence)

        def estimate(name: str, weight: Exact = sums["weight of groups"]) -> tuple[Floats, tuple[Floats, Floats]]:
            moments = Moments(weight, sums[name], sums[f"{name} squared"])
            error = standard_error(moments.spread / weight.squared(), weight.rounded())
            # Groups that all agree give no measure of how much others would differ.
            return moments.mean, around((moments.mean, moments.mean), z * np.where(error > 0, error, np.nan), *SHARE)

        fields: dict[str, Any] = {"group_auc": sums["auc times rows"] / sums["rows with auc"]}
        fields["mean_group_auc"], fields["mean_group_auc_ci"] = estimate("auc", sums["has_auc"])
        for name in "map", "mrr":
            fields[name], fields[f"{name}_ci"] = estimate(name)
        for name in _AT_K:
            by_k = {k: estimate(f"{name}@{k}") for k in self.settings["k"]}
            fields[name] = {k: mean for k, (mean, _) in by_k.items()}
            fields[f"{name}_ci"] = {k: interval for k, (_, interval) in by_k.items()}
        lacks_interval = np.isnan(fields["mean_group_auc_ci"][0]) & (without_auc < groups)
        intervals = [fields["map_ci"], fields["mrr_ci"], *(x for name in _AT_K for x in fields[f"{name}_ci"].values())]
        lacks_interval |= np.isnan([low for low, _ in intervals]).any(axis=0)
        notes = [
            Note(without_relevant > 0, _without_relevant_note, (without_relevant, groups)),
            Note(without_auc > without_relevant, _all_relevant_note, (without_auc - without_relevant, groups)),
            Note(without_auc == groups, _NO_AUC),
            Note(lacks_interval & ~np.isnan(z), "A confidence interval is undefined: it needs two groups that differ."),
        ]
        counts = {"groups": groups, "groups_without_relevant": without_relevant, "groups_without_auc": without_auc}
        return self.result(RankingResult, summaries, confidence, notes, **counts, **fields)


_NO_AUC = "group_auc and mean_group_auc are undefined: no group has both a relevant row and one that is not."


def _without_relevant_note(count: int, groups: int) -> str:
    return (
        f"Nothing is relevant in {count:,} of {groups:,} groups. Such a group counts as 0 in ndcg, precision, recall, "
        "hit_rate, map and mrr, and is left out of group_auc and mean_group_auc."
    )


def _all_relevant_note(count: int, groups: int) -> str:
    return f"Every row is relevant in {count:,} of {groups:,} groups, which group_auc and mean_group_auc leave out."


def _count(total: Exact) -> NDArray[np.uint64]:
    """A stored state could hold any sum."""
    return np.fmin(total.rounded(), float(MAX_ROWS)).astype(np.uint64)


def _fields(cutoffs: Sequence[int]) -> Iterator[Field]:
    given_rows = "of the rows given"
    for name, title in _AT_K.items():
        for k in cutoffs:
            headline = {"ndcg": 1, "recall": 2}.get(name, 0) if k == cutoffs[-1] else 0
            remark = given_rows if name == "recall" else ""
            yield Field(f"{name}@{k}", f"{title}@{k}", headline=headline, remark=remark, limits=SHARE)
    yield Field("map", "MAP", headline=3, remark=given_rows, limits=SHARE)
    yield Field("mrr", "MRR", headline=4, limits=SHARE)
    yield Field("group_auc", "Group AUC", headline=5, remark="weighted by rows", limits=SHARE)
    yield Field("mean_group_auc", "Mean group AUC", limits=SHARE)
    remark = "{groups_without_relevant} with nothing relevant"
    yield Field("groups", "Groups", Unit.TOTAL, Better.NEITHER, remark=remark, is_merit=False)
    yield Field("groups_without_relevant", unit=Unit.TOTAL, better=Better.LOWER, is_merit=False)
    yield Field("groups_without_auc", unit=Unit.TOTAL, better=Better.LOWER, is_merit=False)
