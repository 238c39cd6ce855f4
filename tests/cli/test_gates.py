"""A gate passes only on evidence, and applies to the part of the result that its rule names."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import streameval as se

COLUMNS = "--prediction", "p", "--actual", "y"


@pytest.fixture
def path(tmp_path):
    def written(rows):
        pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
        return tmp_path / "rows.csv"

    return written


# Each shop's pair is in the right order on each day, so every cell has an AUC of 1. Counting pairs by hand:
# the first day has 3/4 and the second 1; shop "a" has 1 and shop "(0, 2]" has 3/4; all rows have 12/16.
GRID = {
    "t": ["2026-01-01"] * 4 + ["2026-01-02"] * 4,
    "shop": ["a", "a", "(0, 2]", "(0, 2]"] * 2,
    "p": [0.9, 0.8, 0.2, 0.1, 0.85, 0.5, 0.7, 0.6],
    "y": [1, 0, 1, 0, 1, 0, 1, 0],
}
BY, DAILY = ("--by", "shop"), ("--time", "t", "--window", "1d")


@pytest.mark.parametrize(
    ("flags", "subject", "lowest"),
    [
        ((*BY, *DAILY), "auc", 1),
        ((*BY, *DAILY), "overall.auc", 12 / 16),
        ((*BY, *DAILY), "slices.auc", 3 / 4),
        ((*BY, *DAILY), "windows.auc", 3 / 4),
        ((*BY, *DAILY), "windows.n", 4),
        ((*BY, *DAILY), "slices.n", 4),
        ((*BY, *DAILY), "overall.n", 8),
        ((*BY, *DAILY), "group_auc", 1),
        ((*BY, *DAILY), "overall.group_auc", 7 / 8),
        ((*BY, *DAILY), "auc[shop=(0, 2]]", 1),
        ((*BY, *DAILY), "slices.auc[shop=(0, 2]]", 3 / 4),
        ((*BY, *DAILY), "overall.auc[shop=a]", 1),
        (BY, "auc[shop=a]", 1),
        (BY, "AUC[Shop = (0, 2]]", 3 / 4),
        (BY, "recall@0.75[shop=a]", 1),
        (BY, "recall[shop=(0, 2]]@0.5", 1 / 2),
        (BY, "slices.auc", 3 / 4),
        ((*BY, "--by", "t"), "n[t=2026-01-02, shop=(0, 2]]", 2),
        ((*BY, "--by", "t"), "n[shop=a]", 2),
        (DAILY, "windows.auc", 3 / 4),
        (DAILY, "overall.auc", 12 / 16),
    ],
)
def test_a_rule_reads_the_parts_that_it_names(cli, path, flags, subject, lowest):
    codes = [
        cli("binary", path(GRID), *COLUMNS, *flags, "--require", f"{subject} {op} {lowest}").code for op in (">=", ">")
    ]
    assert codes == [0, 3]


def test_an_absent_slice_is_unknown(cli, path):
    outcome = cli("binary", path(GRID), *COLUMNS, *BY, "--require", "auc[shop=b] >= 0")
    assert (outcome.code, "unknown: there is no such slice" in outcome.err) == (3, True)


@pytest.mark.parametrize(
    ("flags", "rule", "message"),
    [
        (DAILY, "slices.auc > 0", "--by"),
        ((), "auc[shop=a] > 0", "--by"),
        (BY, "windows.auc > 0", "--window"),
        ((*BY, *DAILY), "overall.overall.auc > 0", "no metric 'overall.auc'"),
        (BY, "auc[land=a] > 0", "'shop'"),
        ((*BY, *DAILY), "windows.auc[shop=a] > 0", "all slices together"),
    ],
)
def test_a_rule_about_parts_that_cannot_exist_is_bad_usage(cli, path, flags, rule, message):
    outcome = cli("binary", path(GRID), *COLUMNS, *flags, "--require", rule)
    assert (outcome.code, message in outcome.err) == (2, True)


def test_a_count_that_equals_the_limit_is_shown_as_a_whole_number(cli, path):
    outcome = cli("binary", path(GRID), *COLUMNS, *BY, "--require", "positives[shop=a] > 2")
    assert outcome.err.endswith("is false for shop='a': positives is 2\n")


def test_only_the_first_failures_are_listed_and_small_slices_are_passed_over(cli, path):
    # Shops 0 to 29 have two rows each, and 30 to 39 have one.
    rows = path({"shop": np.arange(70) % 40, "p": 1.0, "y": 2.0})
    outcome = cli("regression", rows, *COLUMNS, *BY, "--min-rows", 2, "--require", "n > 2")
    failures = [line for line in outcome.err.splitlines() if line.startswith("Failed")]
    assert (outcome.code, len(failures)) == (3, 21)
    assert failures[0] == "Failed: n > 2 is false for shop='0': n is 2"
    assert failures[-1] == "Failed: n > 2 is also false for 10 more"


@pytest.mark.parametrize("make", [se.BinaryAccumulator, se.RegressionAccumulator, se.MulticlassAccumulator])
@pytest.mark.parametrize(("missing", "noted"), [(0, False), (10, False), (11, True)])
def test_more_than_one_percent_skipped_gets_a_note(make, missing, noted):
    values = [0, 1] * 500
    result = make().update(values, [None] * missing + values[missing:]).compute()
    assert result.skipped_share == result.to_dict()["skipped_share"] == missing / 1000
    assert any(f"{missing} of 1,000 rows" in note for note in result.notes) == noted


def test_a_flag_that_takes_one_value_refuses_two(cli, path):
    outcome = cli("regression", path(GRID), "--prediction=shop", *COLUMNS)
    assert (outcome.code, outcome.out, "--prediction takes one value" in outcome.err) == (2, "", True)
    outcome = cli("regression", path(GRID), *COLUMNS, *COLUMNS, "--by", "t", "--by", "shop", "--json", "--json")
    assert outcome.json["overall"]["n"] == 8


def test_the_printed_result_names_its_columns(cli, path):
    rows = path({**GRID, "w": 2})
    assert cli("binary", rows, *COLUMNS, "--weight", "w").out.startswith("p against y, weighted by w, from rows.csv\n")
    compared = cli("compare", "regression", rows, "--baseline", "w", "--candidate", "p", "--actual", "y")
    assert compared.out.startswith("Candidate p and baseline w against y")


@pytest.mark.long
@pytest.mark.parametrize(("rule", "code"), [("n == 1", 0), ("n == 2", 3)])
def test_a_closed_pipe_loses_no_file_and_no_verdict(path, tmp_path, rule, code):
    rows = path({"p": np.arange(3000.0), "y": 1.0, "k": np.arange(3000)})
    files = "--save", tmp_path / "state", "--output", tmp_path / "out.parquet", "--html", tmp_path / "page.html"
    line = [sys.executable, "-m", "streameval", "regression", rows, *COLUMNS, "--by", "k", "--json", *files]
    with subprocess.Popen([*line, "--require", rule], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.read(10)
        process.stdout.close()
    assert process.returncode == code
    assert se.load(tmp_path / "state").compute().overall.n == len(pd.read_parquet(tmp_path / "out.parquet")) == 3000
    assert (tmp_path / "page.html").read_text(encoding="utf-8").endswith("</html>")
