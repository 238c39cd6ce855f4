"""How well a model orders the items of each query or user. `kernel/formulas/ranking.cpp` scores one query."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.accumulators.accumulator import PlainAccumulator, store_of
from streameval.inputs import settings
from streameval.inputs.arrays import Array, Floats, Mask, column, column_or_matrix
from streameval.inputs.errors import InputError
from streameval.inputs.whole_groups import GroupKeys
from streameval.metrics.ranking.items import Items, items_of_columns, items_of_matrices
from streameval.metrics.ranking.result import RankingResult
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Form, Input
from streameval.state.terms import TermsKind

# In the order that the kernel gives them.
_AT_K = ("ndcg", "precision", "recall", "hit_rate")
# Likewise. These are also given over the whole list.
_CUT_AT_K = ("map", "mrr")
_COUNTS = ("rows", "weighted", "without_relevant", "without_auc")
_MAX_K = 10**9
_MAX_CUTOFFS = 100
# Its gain is near the largest linear one.
_MAX_EXPONENT = 200
_LOG_2 = 0.6931471805599453


class RankingAccumulator(PlainAccumulator[RankingResult], stored_name="ranking"):
    """NDCG, MAP, MRR and their kin, for each query or user. Tied scores give the mean over their orders.

    As in trec_eval, an item with a grade and no score was not retrieved, and one with a score and no grade keeps its
    rank and is not relevant. A row with neither is padding.

    Args:
        k: How many of a group's highest scores count, for each metric that is by k.
        gain: For NDCG: the relevance itself, or with "exponential", 2 ** relevance - 1.
        higher_is_positive: False if the lowest prediction comes first, as in a column of ranks.
        frequency_weights: Each weight counts repeats of its group. Otherwise weights leave the intervals undefined.
        missing: With "error", a row with a null or NaN is refused.

    >>> result = RankingAccumulator(k=[1]).update([0.9, 0.2, 0.4, 0.7], [1, 0, 1, 0], group=list("aabb")).compute()
    >>> result.hit_rate[1], result.mrr
    (0.5, 0.75)
    """

    def __init__(
        self,
        k: int | Iterable[int] = (10,),
        *,
        gain: Literal["linear", "exponential"] = "linear",
        higher_is_positive: bool = True,
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        cutoffs = sorted({settings.whole(each, "k", 1, _MAX_K) for each in settings.several(k)})
        if not 0 < len(cutoffs) <= _MAX_CUTOFFS:
            raise InputError(f"k needs from 1 to {_MAX_CUTOFFS} values, such as [5, 10], but has {len(cutoffs):,}")
        kind = RankingKind(
            k=cutoffs,
            gain=settings.choice(gain, "gain", ("linear", "exponential")),
            higher_is_positive=settings.flag(higher_is_positive, "higher_is_positive"),
            frequency_weights=frequency_weights,
            missing=missing,
        )
        super().__init__(kind, RankingResult)

    def update(self, prediction: object, actual: object, *, group: object = None, weight: object = None) -> Self:
        """Add whole groups: a key that comes again in a later call is another group. `accumulate` has no such rule.

        `prediction` holds scores, and `actual` relevances, relevant above 0. They are columns, with each
        row's key in `group` (or a mapping of several key columns), or else (queries, items) matrices. A weight is that
        of a group, so it is given for each row of a matrix, and is the same in all rows of a key.
        Raises InputError, and changes nothing, if any row is refused.
        """
        store_of(self).update([prediction, actual, group], weight)
        return self


class RankingKind(TermsKind):
    """The weight is a term like any other, so that counts of rows and groups can be summed without it."""

    newer_settings: ClassVar[Mapping[str, Any]] = {"higher_is_positive": True}

    def __init__(self, **given: Any) -> None:
        items = Input(matrix_columns=(), arrange=list)
        self.inputs = {"prediction": items, "actual": replace(items, takes_booleans=True), "group": Input(Form.GROUP)}
        # In the order that the kernel gives them.
        self._means = ["map", "mrr", "auc", *(f"{name}@{k}" for k in given["k"] for name in _AT_K + _CUT_AT_K)]
        cut_at_k = [f"{name}@{k}" for k in given["k"] for name in _CUT_AT_K]
        sums = {name: [name] for name in _COUNTS} | {"weight of groups": ["group weight"]}
        sums |= {name: ["group weight", name] for name in ("has_auc", "rows with auc", "auc times rows")}
        sums |= _moments_of([name for name in self._means if name not in cut_at_k])
        sums |= {name: [name] for name in ("unretrieved", "without_results")} | _moments_of(cut_at_k)
        super().__init__(sums, **given)
        del self.settings["max_buckets"]

    def bind(self, positional: Sequence[object], named: Mapping[str, object]) -> list[object]:
        return super().bind(positional, {"group": None, **named})

    def unwrap(self, given: Sequence[object]) -> list[Array]:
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
        return Batch(items.selection, self.stacked(self._group_terms(items)), groups=items.groups, holds_weights=True)

    def _group_terms(self, items: Items) -> dict[str, NDArray[Any]]:
        cutoffs, rows = np.array(self.settings["k"]), np.diff(items.offsets)
        logarithms = kernel.log(np.arange(min(cutoffs[-1], rows.max(initial=1))) + 2.0)
        discounts = logarithms[0] / logarithms
        scores, gains = items.scores if self.settings["higher_is_positive"] else -items.scores, self._gains(items)
        relevant, rows_with_auc, *values = kernel.score_queries(scores, gains, items.offsets, cutoffs, discounts)
        means = dict(zip(self._means, values, strict=True))
        weights = np.ones(len(rows)) if items.groups.weights is None else items.groups.weights
        unscored = np.flatnonzero(np.isnan(scores))
        return {
            **means,
            **{f"weighted {name}": weights * value for name, value in means.items()},
            "group weight": weights,
            "rows": rows,
            "weighted": weights != 1,
            "without_relevant": relevant == 0,
            "without_auc": rows_with_auc == 0,
            "has_auc": rows_with_auc > 0,
            "rows with auc": rows_with_auc,
            "auc times rows": rows_with_auc * means["auc"],
            "unretrieved": np.diff(unscored[gains[unscored] > 0].searchsorted(items.offsets)),
            "without_results": np.diff(unscored.searchsorted(items.offsets)) == rows,
        }

    def _gains(self, items: Items) -> Floats:
        """The kernel takes a negative gain for 0, and NaN for no grade."""
        if self.settings["gain"] == "linear":
            items.require_grades_up_to(kernel.MAX_VALUE, "scale the relevances down")
            return items.grades
        items.require_grades_up_to(_MAX_EXPONENT, 'use gain="linear" (--gain linear), or grades such as 0 to 4')
        fractions, wholes = np.modf(np.fmax(items.grades, 0))
        gains = np.ldexp(kernel.exp(fractions * _LOG_2), wholes.astype(np.int32)) - 1
        # Near 0 the subtraction leaves nothing, and a relevant item must have a gain. The tangent is as good there.
        return np.where(items.grades >= 1e-8, gains, items.grades * _LOG_2)

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        values = {name: self.term(batch, name) for name in self._means}
        values["mean_group_auc"] = np.where(self.term(batch, "has_auc"), values.pop("auc"), np.nan)
        return values

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        return sums


def _moments_of(means: Sequence[str]) -> dict[str, list[str]]:
    """The weighted sum of each, and then that of each one's square."""
    squares = {f"{name} squared": [f"weighted {name}", name] for name in means}
    return {name: ["group weight", name] for name in means} | squares
