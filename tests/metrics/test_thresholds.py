"""Looking up and searching thresholds, against counting the rows at every one."""

import math
import operator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streameval as se
from tests import shapes

pytestmark = pytest.mark.parametrize("inclusive", [True, False], ids=["inclusive", "exclusive"])

INF = math.inf
few_scores = st.sampled_from([-INF, -1.0, 0.0, 0.1, 0.3, 0.5, 0.7, 1.0, INF])
tables = st.lists(st.tuples(few_scores, st.booleans()), min_size=2, max_size=14).filter(
    lambda rows: len({label for _, label in rows}) == 2
)


class Count(NamedTuple):
    tp: int
    fp: int
    fn: int
    tn: int

    def rate(self, name):
        tp, fp, fn, tn = self
        if name == "youden":
            return self.rate("recall") - self.rate("fpr")
        part, rest = {
            "f1": (2 * tp, fp + fn),
            "recall": (tp, fn),
            "precision": (tp, fp),
            "fpr": (fp, tn),
            "neg_rate": (tn + fn, tp + fp),
        }[name]
        return Fraction(part, part + rest) if part + rest else math.nan


def counted(rows, threshold, inclusive):
    passes = operator.ge if inclusive else operator.gt
    cells = [(passes(score, threshold), label) for score, label in rows]
    return Count(*(cells.count(cell) for cell in [(1, 1), (1, 0), (0, 1), (0, 0)]))


def counts_of(entry):
    return Count(entry.tp, entry.fp, entry.fn, entry.tn)


def every_count(rows, inclusive):
    """From the highest threshold down."""
    return [counted(rows, cut, inclusive) for cut in sorted({INF, -INF, *dict(rows)}, reverse=True)]


def result_of(rows, inclusive, **settings):
    return se.BinaryAccumulator(inclusive=inclusive, **settings).update(*zip(*rows, strict=True)).compute()


def coarse_rows():
    return list(zip(*(column.tolist() for column in shapes.rows("ordinary", 300)), strict=True))


@given(rows=tables, threshold=few_scores | st.floats(allow_nan=False))
def test_at_is_exact_while_each_score_has_a_bucket(inclusive, rows, threshold):
    entry = result_of(rows, inclusive).at(threshold)
    assert counts_of(entry) == counted(rows, threshold, inclusive)
    assert (entry.threshold, entry.exact) == (threshold, True)


def test_at_inside_a_bucket_is_bounded_by_its_edges(inclusive):
    rows = coarse_rows()
    result, kinds = result_of(rows, inclusive, max_buckets=16), set()
    for threshold in [*dict(rows), *np.linspace(0, 1, 50).tolist()]:
        entry, truth = result.at(threshold), counted(rows, threshold, inclusive)
        kinds.add(entry.exact)
        if entry.exact:
            assert counts_of(entry) == truth
            continue
        for edge in entry.bounds:
            assert counts_of(edge) == counted(rows, edge.threshold, inclusive)
        for one, other, true, estimate in zip(*map(counts_of, entry.bounds), truth, counts_of(entry), strict=True):
            assert min(one, other) <= min(true, estimate) <= max(true, estimate) <= max(one, other)
    assert kinds == {True, False}


@pytest.mark.parametrize("metric", ["f1", "youden"])
@given(rows=tables)
def test_the_best_threshold_is_the_highest_of_the_best(inclusive, metric, rows):
    entry = result_of(rows, inclusive).best_threshold(metric)
    assert counts_of(entry) == counted(rows, entry.threshold, inclusive)
    assert counts_of(entry) == max(every_count(rows, inclusive), key=lambda count: count.rate(metric))


@pytest.mark.parametrize("rate", ["recall", "precision", "fpr", "neg_rate"])
@given(rows=tables, goal=st.sampled_from([0, 0.1, 0.25, 1 / 3, 0.5, 0.6, 0.9, 1]))
def test_threshold_for_meets_its_goal_at_the_least_cost(inclusive, rate, rows, goal):
    meets = operator.le if rate == "fpr" else operator.ge
    allowed = [count for count in every_count(rows, inclusive) if meets(float(count.rate(rate)), goal)]
    result = result_of(rows, inclusive)
    if not allowed:
        with pytest.raises(se.InputError, match=rate):
            result.threshold_for(**{rate: goal})
        return
    entry = result.threshold_for(**{rate: goal})
    assert counts_of(entry) == counted(rows, entry.threshold, inclusive)
    assert counts_of(entry) == (allowed[0] if rate == "recall" else max(allowed, key=lambda count: count.tp))


def test_thresholds_from_coarse_buckets_reproduce_their_counts(inclusive):
    rows = coarse_rows()
    result = result_of(rows, inclusive, max_buckets=16)
    goals = [{"recall": 0.9}, {"precision": 0.7}, {"fpr": 0.2}, {"neg_rate": 0.5}]
    for entry in [*map(result.best_threshold, ["f1", "youden"]), *(result.threshold_for(**goal) for goal in goals)]:
        assert entry.exact
        assert entry.threshold in dict(rows)
        assert counts_of(entry) == counted(rows, entry.threshold, inclusive)
    for fpr, tpr, threshold in zip(*(array.tolist() for array in result.roc_curve()), strict=True):
        count = counted(rows, threshold, inclusive)
        assert (fpr, tpr) == (float(count.rate("fpr")), float(count.rate("recall")))
    precisions, recalls, thresholds = (array.tolist() for array in result.pr_curve())
    for precision, recall, threshold in zip(precisions[:-1], recalls[:-1], thresholds, strict=True):
        count = counted(rows, threshold, inclusive)
        assert (precision, recall) == (float(count.rate("precision")), float(count.rate("recall")))


@pytest.mark.parametrize("goal", [{}, {"recall": 0.5, "fpr": 0.5}, {"recall": 90}, {"fpr": math.nan}, {"fpr": "0.1"}])
def test_a_bad_goal_is_refused(inclusive, goal):
    with pytest.raises(se.InputError):
        result_of([(0.1, 0), (0.9, 1)], inclusive).threshold_for(**goal)


def test_a_bad_question_is_refused(inclusive):
    result = result_of([(0.1, 0), (0.9, 1)], inclusive)
    with pytest.raises(se.InputError, match="threshold"):
        result.at(math.nan)
    with pytest.raises(se.InputError, match="youden"):
        result.best_threshold("accuracy")
    with pytest.raises(se.InputError, match="positive"):
        result_of([(0.1, 0), (0.9, 0)], inclusive).best_threshold("f1")
