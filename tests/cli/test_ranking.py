"""The ranking command, as a user runs it."""

from functools import partial
from math import log2
from pathlib import Path

import pandas as pd
import pytest

COLUMNS = "--prediction", "score", "--actual", "grade", "--group", "query"
RANKING = "ranking", "rows.csv", *COLUMNS


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """The grades in order of score are 1, 2, 0 for "cats", 0, 1 for "dogs", and 0 for "owls".

    Another relevant item for "dogs" was not retrieved.
    """
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text(
        "query,score,grade,land,at\n"
        "cats,0.9,1,SE,2026-01-01\n"
        "dogs,0.8,0,NO,2026-01-02\n"
        "cats,0.1,0,SE,2026-01-01\n"
        "owls,0.5,0,NO,2026-01-02\n"
        "dogs,0.2,1,NO,2026-01-02\n"
        "cats,0.5,2,SE,2026-01-01\n"
        "dogs,,1,NO,2026-01-02\n"
    )


def test_the_numbers(cli):
    result = cli(*RANKING, "--k", 2, "--k", 1, "--gain", "exponential", "--json").json
    assert (result["n"], result["skipped"], result["groups"], result["groups_without_relevant"]) == (7, 0, 3, 1)
    second = 1 / log2(3)
    assert result["ndcg"] == pytest.approx(
        {"1": 1 / 9, "2": ((1 + 3 * second) / (3 + second) + second / (1 + second)) / 3}
    )
    assert (result["mrr"], result["group_auc"], result["mean_group_auc"]) == (1 / 2, 3 / 5, 1 / 2)


def test_the_printed_result_and_the_page(cli):
    code, out, err = cli(*RANKING, "--by", "land", "--time", "at", "--window", "1d", "--html", "page.html")
    assert (code, out.splitlines()[0]) == (0, "score against grade, for each query, from rows.csv")
    assert "Nothing is relevant in 1 of 3 groups" in err
    assert "NDCG@10" in out
    assert "NDCG@10" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("rule", "code"), [("hit_rate@10 > 0.6", 0), ("mrr > 0.6", 3), ("ndcg_ci_low@10 > 0.4", 3), ("ndcg@5 > 0", 2)]
)
def test_gates(cli, rule, code):
    assert cli(*RANKING, "--require", rule).code == code


def test_a_saved_state_gives_the_same_result(cli):
    assert cli(*RANKING, "--save", "rows.state", "--json").json == cli("merge", "rows.state", "--json").json


def test_grouped_is_refused_for_rows_that_are_not(cli):
    code, out, err = cli(*RANKING, "--grouped")
    assert (code, out) == (1, "")
    assert "rows.csv, line 4, column 'query': the group 'cats' comes again" in err


def test_a_monitor_says_why_it_cannot_serve(cli):
    code, _, err = cli("monitor", *RANKING, "--time", "at", "--once", "--state-dir", "state")
    assert code == 2
    assert "a log never says that a group has all its rows" in " ".join(err.split())
    assert not Path("state").exists()


@pytest.mark.parametrize("name", ["clicks.csv", "clicks.jsonl", "clicks.parquet", "clicks.xlsx"])
def test_clicks_may_be_booleans(cli, name):
    rows = pd.DataFrame({"query": [1, 1, 1], "score": [3, 2, 1], "grade": [False, True, False]})
    writers = {"csv": rows.to_csv, "xlsx": rows.to_excel, "parquet": rows.to_parquet}
    writers.get(name.partition(".")[2], partial(rows.to_json, orient="records", lines=True))(name)
    assert cli("ranking", name, *COLUMNS, "--json").json["mrr"] == 1 / 2
