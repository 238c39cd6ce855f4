"""A result as it prints."""

import re
import subprocess
import sys

import numpy as np
import pytest

import streameval as se


def cells(text):
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines()]


def test_a_mean_prints_its_fields():
    # The mean is 5 and the squares about it add up to 32, so the interval reaches 2.3646 * sqrt(32 / 7 / 8) = 1.7875.
    outcome = se.MeanAccumulator(quantiles=[0.5]).update([2, 4, 4, 4, 5, 5, 7, 9, None]).compute()
    assert cells(str(outcome).partition("\n\n")[0]) == [
        ["Mean", "5", "95% CI 3.2125 to 6.7875"],
        ["Sum", "40"],
        ["Standard deviation", "2"],
        ["Quantile 0.5", "4", "exact"],
        ["Rows", "8", "1 skipped"],
    ]


def test_remarks_show_other_fields_in_their_own_units():
    rows = cells(str(se.RegressionAccumulator().update([110, 180, 10], [100, 200, 0]).compute()))
    assert ["MAPE", "10.00%", "accuracy 90.00%; leaves out 1 with an actual of 0"] in rows
    assert ["RMSE", "14.1421", "MSE 200"] in rows


def test_figures_that_need_scores_are_left_out_only_without_scores():
    assert "Macro AUC" not in str(se.MulticlassAccumulator().update(["a"], ["a"]).compute())
    one_class = se.MulticlassAccumulator(classes=["a", "b", "c"]).update([[0.5, 0.25, 0.25]], ["a"])
    assert ["Macro AUC", "n/a"] in cells(str(one_class.compute()))


def test_the_group_auc_follows_the_auc():
    outcome = se.Sliced(se.BinaryAccumulator()).update([1, 2, 4, 3], [0, 1, 0, 1], by=list("aabb")).compute()
    assert [row[:2] for row in cells(str(outcome))[:2]] == [["AUC", "0.5000"], ["Group AUC", "0.5000"]]


@pytest.mark.parametrize(("higher_is_better", "order"), [(True, "dbca"), (False, "dacb")])
def test_the_weakest_mean_follows_its_direction_after_any_slice_with_no_value(higher_is_better, order):
    outcome = (
        se.Sliced(se.MeanAccumulator(higher_is_better)).update([3, -7, 1, None] * 30, by=list("abcd") * 30).compute()
    )
    header, *rows = cells(str(outcome).partition("Slices, weakest first by mean\n")[2].partition("\n\n")[0])
    assert header == ["key", "n", "skipped", "mean", "95% CI", "std", "sum"]
    assert [(row[0], row[3]) for row in rows] == [
        (key, {"a": "3", "b": "-7", "c": "1", "d": "n/a"}[key]) for key in order
    ]


@pytest.mark.parametrize(
    ("sort_by", "min_rows", "order"),
    [("bias", 0, "bac"), ("mae", 0, "cba"), ("n", 0, "cab"), ("mape_accuracy", 0, "cba"), ("bias", 2, "c")],
)
def test_slices_are_ranked_by_any_number(merge, sort_by, min_rows, order):
    sliced = se.Sliced(se.RegressionAccumulator()).update([12, 7, 15, 6], [10] * 4, by=list("abcc"))
    printed = merge(sliced, "--sort-by", sort_by, "--min-rows", min_rows)
    [table] = printed.split("\nSlices")[1:]
    assert "".join(re.findall(r"^([abc]) ", table, re.MULTILINE)) == order
    assert cells(table)[1].count(sort_by) == 1


def test_the_latest_windows_of_a_mean_are_printed():
    days = np.arange(25)
    outcome = se.Windowed(se.MeanAccumulator(), size="1d").update(days * 10, time=np.datetime64("2024-01-01") + days)
    header, *rows, footer = cells(str(outcome.compute()).partition("Windows, in UTC\n")[2])
    assert header == ["start", "end", "n", "mean", "95% CI", "std", "sum"]
    assert [(row[0], row[3]) for row in rows] == [(f"2024-01-{day + 1:02}", str(day * 10)) for day in range(5, 25)]
    assert footer[0].startswith("5 earlier windows are left out")


def test_printing_needs_neither_library_of_the_extra():
    code = (
        "import sys; sys.modules.update(matplotlib=None, jinja2=None); import streameval as se;"
        "print(se.Sliced(se.BinaryAccumulator()).update([0.2, 0.7], [0, 1], by=[1, 1]).compute())"
    )
    printed = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, check=True)
    assert "Group AUC" in printed.stdout
