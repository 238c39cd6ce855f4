"""Lays out a chunk's items query by query, whether they came as columns with a group or as matrices.

An item has a score, a grade or both; a row with neither is padding. A query in which no item has a grade is skipped.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streameval import kernel
from streameval.inputs.arrays import Array, Floats, Integers, Mask
from streameval.inputs.columns import numbers
from streameval.inputs.errors import ColumnError, RowError
from streameval.inputs.selection import NOT_FROM_THE_MODEL, Selection, require_one_length
from streameval.inputs.whole_groups import GroupKeys, Members, WholeGroups

_TWO_FORMS = "pass columns with group=, or two (queries, items) matrices without it"


class Items(NamedTuple):
    """Query i has the items from offsets[i] up to offsets[i + 1]. A score or a grade that an item lacks is NaN."""

    scores: Floats
    grades: Floats
    offsets: Integers
    # Of the chunk's rows.
    selection: Selection
    groups: WholeGroups
    # The chunk's row that holds an item.
    row_of: Callable[[int], int]

    def require_grades_up_to(self, most: float, remedy: str) -> None:
        is_too_large = self.grades > most
        if is_too_large.any():
            item = int(is_too_large.argmax())
            raise RowError("actual", self.row_of(item), f"the relevance {self.grades[item]:g} is over {most:g}", remedy)


def items_of_columns(
    prediction: Array, actual: Array, keys: GroupKeys, weight: Array | None, missing: Mapping[str, Mask], policy: str
) -> Items:
    """A query takes its weight, slice, time and cluster from its *leaders*, which must agree.

    Those are its items with both a score and a grade, or failing that those with a score, or those with a grade.
    The other items come from one side of a join, which may lack those columns.

    When models are compared, `missing` has the rows that each did not score. They all get the same items.
    """
    for name, values in ("prediction", prediction), ("actual", actual):
        if getattr(values, "ndim", 1) != 1:
            raise ColumnError(name, f"has shape {values.shape}; {_TWO_FORMS}")
    scores, grades = _floats(prediction, "prediction"), _floats(actual, "actual")
    lacking = {"prediction": np.isnan(scores), "actual": np.isnan(grades), "group": keys.missing, **missing}
    require_one_length({name: len(mask) for name, mask in lacking.items()})
    if policy == "error":
        Selection(lacking, weight, policy).raise_first()
    has_score = ~reduce(np.logical_and, (mask for name, mask in lacking.items() if name not in NOT_FROM_THE_MODEL))
    has_grade = ~lacking["actual"]
    is_item = has_score | has_grade
    places = {name: mask for name, mask in lacking.items() if name in ("group", "time")}
    placed = Selection({"prediction": ~is_item, **places}, weight, "skip")
    placed.raise_first()

    queries = Members.of(keys, is_item & ~keys.missing & ~placed.masked)
    precedence = (2 * has_score.view(np.uint8) + has_grade) * placed.used
    highest = queries.reduce(np.maximum, precedence)
    is_graded = queries.reduce(np.logical_or, has_grade)
    leaders = queries.among((precedence[queries.rows] == queries.spread(highest)) & placed.used[queries.rows])
    items = queries.among(queries.spread(is_graded & (highest > 0)))
    is_scored = is_graded[highest > 0]

    weights = None
    if placed.weights is not None:
        of_rows = np.zeros(len(scores))
        of_rows[placed.used] = placed.weights
        leaders.require_alike(of_rows, "weight", "a weight is that of a whole group, so give each of its rows the same")
        weights = of_rows[leaders.firsts[is_scored]]

    is_counted = items.as_mask(len(scores))
    skipped = np.flatnonzero(~is_counted & ~placed.masked)
    is_lost = has_grade[skipped] & ~has_score[skipped]
    if is_lost.any():
        is_lost &= keys.missing[skipped] | ~np.isin(keys.numbers[skipped], keys.numbers[has_score])
    fates = _fates(is_lost, np.isin(skipped, leaders.firsts[~is_scored]))
    groups = WholeGroups.of(leaders.firsts[is_scored], weights, skipped, fates, leaders)
    selection = placed.narrowed(is_counted & leaders.as_mask(len(scores)))
    return Items(scores[items.rows], grades[items.rows], items.offsets, selection, groups, items.rows.item)


def items_of_matrices(
    prediction: Array, actual: Array, weight: Array | None, missing: Mapping[str, Mask], policy: str
) -> Items:
    """Each cell is used, skipped or masked as its row would be in columns."""
    scores, grades = _matrix(prediction, "prediction"), _matrix(actual, "actual")
    if scores.shape != grades.shape:
        raise ColumnError("actual", f"has shape {grades.shape}, but needs that of prediction, {scores.shape}")
    has_score: Any = ~np.isnan(scores)
    has_grade: Any = ~np.isnan(grades)
    if policy == "error":
        Selection({"prediction": scores, "actual": grades, **missing}, weight, policy).raise_first()
    is_item = has_score | has_grade
    placed = Selection({"prediction": ~is_item.any(axis=1), **missing}, weight, "skip")
    placed.raise_first()
    selection = placed.narrowed(has_grade.any(axis=1))

    is_counted = is_item & selection.used[:, None]
    rows, columns = np.nonzero(~is_counted & ~placed.masked[:, None])
    is_lost = has_grade[rows, columns] & ~has_score.any(axis=1)[rows]
    fates = _fates(is_lost, (placed.used & ~selection.used)[rows] & (columns == 0))
    queries = np.flatnonzero(selection.used)
    groups = WholeGroups.of(queries, selection.weights, rows, fates, None)
    offsets = np.append(0, is_counted.sum(axis=1)[queries].cumsum())
    cells = slice(None) if offsets[-1] == scores.size else is_counted.ravel()

    def row_of(item: int) -> int:
        return int(queries[offsets.searchsorted(item, "right") - 1])

    return Items(scores.ravel()[cells], grades.ravel()[cells], offsets, selection, groups, row_of)


def _fates(is_lost: Mask, starts_ungraded_query: Mask) -> NDArray[np.uint8]:
    """Of skipped rows. A query with no results should score 0, and is lost if it has no weight, time or key to do so.

    Its items then count as missing predictions.
    """
    fates = np.full(len(is_lost), kernel.Fate.SKIPPED, np.uint8)
    fates[is_lost] = kernel.Fate.UNSCORED
    fates[starts_ungraded_query] = kernel.Fate.UNGRADED
    return fates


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
