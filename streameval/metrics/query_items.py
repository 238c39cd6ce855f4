"""Lays out a chunk's items query by query, whether they came as columns with a group or as matrices."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from streameval import kernel
from streameval.core.arrays import Array, Floats, Integers, Mask
from streameval.core.columns import numbers
from streameval.core.errors import ColumnError, RowError
from streameval.core.selection import Selection
from streameval.core.whole_groups import GroupKeys, Members, WholeGroups

_TWO_FORMS = "pass columns with group=, or two (queries, items) matrices without it"


class Items(NamedTuple):
    """Query i has the used items from offsets[i] up to offsets[i + 1]."""

    scores: Floats
    relevances: Floats
    offsets: Integers
    # One for each query.
    weights: Floats | None
    # Of the chunk's rows.
    selection: Selection
    groups: WholeGroups
    # The chunk's row that holds an item.
    row_of: Callable[[int], int]

    def require_relevances_within(self, most: float, remedy: str) -> None:
        if self.relevances.min(initial=0) >= 0 and self.relevances.max(initial=0) <= most:
            return
        item = int(((self.relevances < 0) | (self.relevances > most)).argmax())
        value = self.relevances[item]
        advice = "give an item that is not relevant 0" if value < 0 else remedy
        raise RowError("actual", self.row_of(item), f"the relevance {value:g} is not between 0 and {most:g}", advice)


def items_of_columns(
    prediction: Array, actual: Array, keys: GroupKeys, weight: Array | None, missing: Mapping[str, Mask], policy: str
) -> Items:
    for name, values in ("prediction", prediction), ("actual", actual):
        if getattr(values, "ndim", 1) != 1:
            raise ColumnError(name, f"has shape {values.shape}; {_TWO_FORMS}")
    scores, relevances = _floats(prediction, "prediction"), _floats(actual, "actual")
    lacking = {"prediction": np.isnan(scores), "actual": np.isnan(relevances), "group": keys.missing}
    selection = Selection({**lacking, **missing}, weight, policy)
    members, weights = Members.of(keys, selection.used), None
    if selection.weights is not None:
        of_rows = np.zeros(len(scores))
        of_rows[selection.used] = selection.weights
        members.require_alike(of_rows, "weight", "a weight is that of a whole group, so give each of its rows the same")
        weights = of_rows[members.firsts]
    fates = np.empty(0, np.uint8) if selection.fates is None else selection.fates
    skipped = np.flatnonzero((fates == kernel.Fate.SKIPPED) | (fates == kernel.Fate.UNSCORED))
    groups = WholeGroups.of(members.firsts, skipped, fates[skipped] == kernel.Fate.UNSCORED, members)
    rows = members.rows
    return Items(scores[rows], relevances[rows], members.offsets, weights, selection, groups, rows.item)


def items_of_matrices(
    prediction: Array, actual: Array, weight: Array | None, missing: Mapping[str, Mask], policy: str
) -> Items:
    """Each cell is an item, and is used, skipped or masked as its row would be in columns."""
    scores, relevances = _matrix(prediction, "prediction"), _matrix(actual, "actual")
    if scores.shape != relevances.shape:
        raise ColumnError("actual", f"has shape {relevances.shape}, but needs that of prediction, {scores.shape}")
    is_unscored = np.isnan(scores)
    is_used = ~(is_unscored | np.isnan(relevances))
    lacking: dict[str, Any]
    if policy == "error":
        lacking = {"prediction": is_unscored.any(axis=1), "actual": np.isnan(relevances).any(axis=1)}
    else:
        lacking = {"prediction": ~is_used.any(axis=1)}
    selection = Selection({**lacking, **missing}, weight, policy)
    is_used[~selection.used] = False
    is_skipped = ~is_used
    if selection.fates is not None:
        is_skipped[selection.fates == kernel.Fate.MASKED] = False
    queries, skipped = np.flatnonzero(selection.used), np.flatnonzero(is_skipped)
    groups = WholeGroups.of(queries, skipped // scores.shape[1], is_unscored.ravel()[skipped], None)
    offsets = np.append(0, is_used.sum(axis=1)[queries].cumsum())
    cells = slice(None) if offsets[-1] == scores.size else is_used.ravel()

    def row_of(item: int) -> int:
        return int(queries[offsets.searchsorted(item, "right") - 1])

    used = scores.ravel()[cells], relevances.ravel()[cells]
    return Items(*used, offsets, selection.weights, selection, groups, row_of)


def _floats(values: Array, name: str) -> Floats:
    return numbers(values, name).astype(np.float64, copy=False)


def _matrix(values: Array, name: str) -> Floats:
    """One column is not taken for one query, since it is far more often many whose group was forgotten."""
    matrix = _floats(values, name)
    if matrix.ndim == 2:
        return matrix
    if len(matrix):
        raise ColumnError(name, f"is one column, and nothing says which rows form a query; {_TWO_FORMS}")
    return matrix.reshape(0, 1)
