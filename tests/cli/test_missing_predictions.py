"""A gate fails where over 1% of a judged part's rows lack a prediction, unless a rule allows for them."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streameval as se

COLUMNS = "--prediction", "p", "--actual", "y"
BY, DAILY = ("--by", "land"), ("--time", "t", "--window", "1d")


def clicks():
    """A perfect model. Each of four lands has 500 rows on each of two days, half of them positive."""
    row = np.arange(4000)
    y = row // 8 % 2 * 1.0
    days = np.array(["2026-01-01", "2026-01-02"], object)
    land = np.array(["BR", "DE", "JP", "US"])[row % 4]
    return pd.DataFrame({"p": y, "old": y, "y": y, "y2": y, "land": land, "t": days[row // 4 % 2], "user": row // 8})


def without(column, count, where=None, rows=None):
    rows = clicks() if rows is None else rows
    rows.loc[(rows.query(where) if where else rows).index[:count], column] = None
    return rows


@pytest.fixture
def gate(cli, tmp_path):
    def run(rows, start, *rules):
        rows.to_parquet(tmp_path / "rows.parquet")
        return cli(*start, tmp_path / "rows.parquet", *(word for rule in rules for word in ("--require", rule)))

    return run


STARTS = [
    ("binary", *COLUMNS),
    ("binary", *COLUMNS, "--cluster", "user"),
    ("regression", *COLUMNS),
    ("multiclass", *COLUMNS),
    ("multilabel", *COLUMNS, "--prediction", "old", "--actual", "y2"),
    ("forecast", "--level", "0.1=p", "--level", "0.9=old", "--actual", "y"),
    ("mean", "--value", "p"),
    ("scores", "--prediction", "p"),
    ("compare", "binary", "--baseline", "old", "--candidate", "p", "--actual", "y"),
    ("compare", "regression", "--baseline", "p", "--candidate", "old", "--actual", "y"),
    ("compare", "mean", "--baseline", "old", "--candidate", "p", "--cluster", "user"),
]


@pytest.mark.parametrize("start", STARTS, ids=lambda start: " ".join(start[:2]))
def test_the_limit_is_one_percent_for_every_kind(gate, start):
    assert gate(without("p", 40), start, "n >= 2").code == 0
    failed = gate(without("p", 41), start, "n >= 2")
    assert (failed.code, "n >= 2 is unknown: 41 of 4,000 rows lack a " in failed.err) == (3, True)
    remedy = re.search(r"--require '(.*)'", failed.err)[1]
    assert gate(without("p", 41), start, "n >= 2", remedy).code == 0
    assert gate(without("p", 41), start, "n >= 2", "skipped_share <= 0.01").code == 3
    assert gate(without("y", 3000), start, "n >= 2").code == 0
    # These rows are under 1% of the whole.
    assert gate(without("p", 11, "land == 'JP'"), (*start, *BY), "n >= 2").code == 3
    assert gate(without("p", 10, "land == 'JP'"), (*start, *BY), "n >= 2").code == 0


@pytest.mark.parametrize("start", [start for start in STARTS if "--actual" in start], ids=lambda it: " ".join(it[:2]))
def test_rows_without_a_label_neither_hide_missing_predictions_nor_make_them_weigh_more(gate, start):
    """Only the first 200 of 4,000 rows have their labels."""
    rows = clicks()
    rows.loc[200:, ["y", "y2"]] = None
    failed = gate(without("p", 3, rows=rows.copy()), start, "n >= 2")
    assert (failed.code, "3 of 200 labelled rows lack a prediction" in failed.err) == (3, True)
    assert gate(without("p", 3, rows=rows.copy()), start, "n >= 2", "skipped_share <= 0.96").code == 0
    rows.loc[::100, "p"] = None
    assert gate(rows, start, "n >= 2").code == 0


@pytest.mark.parametrize("wrap", [None, se.Sliced], ids=["whole", "sliced"])
@pytest.mark.parametrize("form", [np.array, list], ids=["arrays", "lists"])
@pytest.mark.parametrize("kind", [se.BinaryAccumulator, se.MulticlassAccumulator])
def test_each_reason_to_skip_a_row_is_counted_saved_and_merged(kind, form, wrap):
    """Used; no label; no prediction, twice; neither, three times; ignored, with and without a prediction; masked."""
    nan = np.nan
    prediction, actual = [1, 1, nan, nan, nan, nan, nan, 1, nan, nan], [1, nan, 0, 1, nan, nan, nan, 9, 9, nan]
    accumulator = kind(ignore_labels=[9])
    more = {"by": ["a"] * 10} if wrap else {}
    accumulator = wrap(accumulator) if wrap else accumulator
    accumulator.update(form(prediction), form(actual), weight=form([1.0] * 9 + [0]), **more)
    result = (se.from_bytes(accumulator.to_bytes()) + accumulator).compute()
    result = result.overall if wrap else result
    assert (result.n, result.skipped, result.unscored, result.blank) == (2, 16, 10, 6)


def test_drift_too(gate, tmp_path):
    se.ScoreAccumulator().update([0, 1]).save(tmp_path / "old.state")
    start = "drift", "--prediction", "p", "--reference", tmp_path / "old.state"
    assert [gate(without("p", count), start, "psi < 0.1").code for count in (40, 41)] == [0, 3]


@pytest.mark.parametrize("rule", ["auc >= 0.7", "skipped_share <= 0.01", "n >= 100", "gap.auc < 1", "average.auc > 0"])
def test_a_slice_with_no_prediction_is_judged(gate, rule):
    outcome = gate(without("p", 1000, "land == 'JP'"), ("binary", *COLUMNS, *BY, "--min-rows", 1000), rule)
    assert (outcome.code, "land='JP'" in outcome.err) == (3, True)


def test_min_rows_counts_missing_predictions_but_not_missing_labels(gate):
    start = "binary", *COLUMNS, *DAILY
    no_scores, no_labels = (without(column, 2000, "t == '2026-01-02'") for column in "py")
    assert [gate(rows, start, "auc >= 0.7").code for rows in (no_scores, no_labels)] == [3, 0]
    halved = without("y", 1, "land == 'JP'", without("p", 500, "land == 'JP' and t == '2026-01-02'"))
    assert [gate(halved, ("binary", *COLUMNS, *BY, "--min-rows", n), "auc > 0").code for n in (999, 1000)] == [3, 0]


def test_a_part_with_no_prediction_comes_first_in_its_table(gate, tmp_path):
    rows = without("p", 4000, "land == 'JP' or t == '2026-01-02'")
    flags = *BY, *DAILY, "--min-rows", 500, "--html", tmp_path / "page.html"
    lines = gate(rows, ("binary", *COLUMNS, *flags)).out.splitlines()
    slices, windows = (next(at for at, line in enumerate(lines) if line.startswith(x)) for x in ("land ", "start "))
    assert [line.split()[:3] for line in lines[slices : slices + 2]] == [["land", "n", "skipped"], ["JP", "0", "1,000"]]
    assert [line.split()[0] for line in lines[windows + 1 : windows + 3]] == ["2026-01-02", "2026-01-01"]
    assert "Nothing was scored for land = JP" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("rule", "allowance", "code"),
    [
        ("auc > 0", "skipped_share <= 0.3", 0),
        ("auc > 0", "skipped <= 100", 0),
        ("auc > 0", "skipped_share[land=BR] <= 0.3", 0),
        ("auc > 0", "skipped_share[land=DE] <= 0.3", 3),
        ("auc > 0", "overall.skipped_share <= 0.3", 3),
        ("auc > 0", "slices.skipped_share <= 0.3", 3),
        ("auc > 0", "windows.skipped_share <= 0.3", 3),
        ("auc > 0", "gap.skipped_share <= 0.3", 3),
        ("auc[land=DE] > 0", "n[land=DE] > 0", 0),
        ("slices.auc > 0", "slices.skipped_share <= 0.3", 0),
        ("slices.auc > 0", "windows.skipped_share <= 0.3", 3),
        ("windows.auc > 0", "skipped_share <= 0.3", 0),
        ("overall.auc > 0", "overall.skipped_share <= 0.3", 0),
        ("overall.auc > 0", "skipped_share <= 0.3", 0),
        ("overall.auc > 0", "skipped_share[land=BR] <= 0.3", 3),
        ("gap.auc < 1", "skipped_share <= 0.3", 0),
        ("gap.auc < 1", "windows.skipped_share <= 0.3", 3),
        ("group_auc > 0", "windows.skipped_share <= 0.3", 0),
        ("group_auc > 0", "overall.skipped_share <= 0.3", 3),
    ],
)
def test_a_rule_on_skipped_rows_excuses_only_the_parts_that_it_covers(gate, rule, allowance, code):
    """A fifth of BR's rows on one day lack a prediction, which is over 1% of every part that holds them."""
    rows = without("p", 100, "land == 'BR' and t == '2026-01-01'")
    assert gate(rows, ("binary", *COLUMNS, *BY, *DAILY), rule, allowance).code == code


@pytest.mark.parametrize("rule", ["auc > 0", "slices.auc > 0", "windows.auc > 0", "overall.auc > 0", "gap.auc < 1"])
def test_the_remedy_works_in_every_scope(gate, rule):
    rows, start = without("p", 100, "land == 'BR' and t == '2026-01-01'"), ("binary", *COLUMNS, *BY, *DAILY)
    [remedy] = shlex.split(gate(rows, start, rule).err.partition("as in --require")[2])
    assert gate(rows, start, rule, remedy).code == 0


def test_slices_that_are_too_small_to_judge_excuse_no_whole(gate):
    rows = without("p", 200).assign(land=lambda rows: rows.land.where(rows.p.notna(), rows.user.astype(str)))
    start = "binary", *COLUMNS, *BY, "--min-rows", 100
    assert [gate(rows, start, rule, "skipped_share <= 0.01").code for rule in ("auc > 0", "overall.auc > 0")] == [0, 3]


def test_rows_that_lack_their_time_too_could_be_from_any_window(gate):
    rows, start = without("t", 100, rows=without("p", 100)), ("binary", *COLUMNS, *DAILY)
    assert gate(rows, start, "auc > 0").code == 3
    assert gate(rows, start, "auc > 0", "overall.skipped_share <= 0.03").code == 0
    assert gate(without("t", 100), start, "auc > 0").code == 0


def test_and_however_few_they_are_they_could_be_a_whole_window(gate):
    rows, start = without("t", 20, rows=without("p", 20)), ("binary", *COLUMNS, *BY, *DAILY)
    rows.loc[:19, "land"] = "NZ"
    failed = gate(rows, start, "windows.auc > 0", "windows.skipped <= 0")
    assert (failed.code, "lack both a prediction and a time, 20 in all" in failed.err) == (3, True)
    assert gate(rows, start, "windows.auc > 0", re.search(r"--require '(.*)'", failed.err)[1]).code == 0
    assert "unknown for land='NZ': 20 of 20 rows lack a prediction" in gate(rows, start, "slices.auc > 0").err
    assert [gate(rows, (*start, "--min-rows", n), "auc > 0").code for n in (20, 21)] == [3, 0]


def test_a_label_without_scores_is_not_averaged_away(gate):
    rows, start = without("p", 4000), STARTS[4]
    outcome = gate(rows, start, "macro.auc > 0.9", "skipped_share <= 0.01")
    assert (outcome.code, "4,000 of 4,000 rows lack a prediction for 'y'" in outcome.err) == (3, True)
    rules = "skipped_share@y <= 0.3", "skipped_share@y2 <= 0.3", "skipped_share <= 0.3"
    assert [gate(without("p", 1000), start, "macro.auc > 0.9", rule).code for rule in rules] == [0, 3, 0]


@pytest.mark.parametrize("flags", [(), (*BY, *DAILY)], ids=str)
def test_merged_states_remember_the_rows_that_lack_a_prediction(cli, gate, tmp_path, flags):
    def merged(column, *rules):
        for at, count in enumerate([200, 0]):
            assert (
                gate(without(column, count), ("binary", *COLUMNS, *flags, "--save", tmp_path / f"{at}.state")).code == 0
            )
        return cli("merge", tmp_path / "*.state", "--require", "n >= 2", *rules).code

    assert [merged("p"), merged("y"), merged("p", "--require", "skipped_share <= 0.03")] == [3, 0, 0]


_RULES = st.builds(
    "{}{} {}".format,
    st.sampled_from(["", "overall.", "slices.", "windows."]),
    st.sampled_from(["auc", "n", "ks", "recall", "gap.auc", "average.n", "gap.skipped_share", "group_auc"]),
    st.sampled_from([">= 0", ">= 0.5", "<= 1"]),
) | st.sampled_from(["n <= 5000", "overall.n <= 5000", "average.n <= 5000"])
_ALLOWANCES = st.sampled_from(["skipped_share <= 0.01", "skipped_share <= 0.5", "overall.skipped <= 900"])


@settings(max_examples=25)
@given(
    where=st.sampled_from([None, "land == 'BR'", "land != 'US'", "t == '2026-01-02'"]),
    count=st.sampled_from([0, 8, 100, 1000, 3000]),
    rules=st.lists(_RULES | _ALLOWANCES, min_size=1, max_size=2),
    added=_RULES,
)
@pytest.mark.long
def test_adding_another_rule_never_turns_a_fail_into_a_pass(gate, where, count, rules, added):
    rows, start = without("p", count, where), ("binary", *COLUMNS, *BY, *DAILY, "--json")
    before, after = gate(rows, start, *rules), gate(rows, start, added, *rules)
    assert {before.code, after.code} <= {0, 3}
    failures = [{line for line in it.err.splitlines() if line.startswith("Failed")} for it in (before, after)]
    assert failures[0] <= failures[1]
    assert after.code >= before.code
