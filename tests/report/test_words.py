"""What a page says: its opening sentences, the rules' verdicts, and its names and numbers."""

import re
from html import unescape

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import streameval as se
from streameval.report.formatting import bounded, interval_in_unit
from streameval.report.parts import View
from streameval.report.slices import slice_tables
from streameval.report.summary import summary
from streameval.report.words import as_percentages, reworded, term
from streameval.results.fields import Unit
from streameval.results.windowed_result import whole_of
from tests.cases import CASES
from tests.report.results import html, result

FLAGS = ["--prediction", "score", "--actual", "label", "--positive", "fraud"]


def words(page):
    return " ".join(unescape(re.sub(r"<(style|script|svg).*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


@pytest.fixture
def shops(tmp_path):
    """Shop a is ranked perfectly, b has 3 of 4 pairs in order, and the two rows of c are reversed."""
    rows = [("a", 0.2, "ok"), ("a", 0.8, "fraud")] * 20 + [("c", 0.2, "fraud"), ("c", 0.8, "ok")]
    rows += [("b", 0.1, "ok"), ("b", 0.4, "fraud"), ("b", 0.6, "ok"), ("b", 0.9, "fraud")] * 10
    pyarrow.csv.write_csv(pa.table(list(zip(*rows, strict=True)), ["shop", "score", "label"]), tmp_path / "shops.csv")
    return tmp_path / "shops.csv"


def test_a_page_leads_with_sentences_and_verdicts(cli, shops, tmp_path):
    rules = ["--require", "auc[shop=a] > 0.9", "--require", "auc[shop=b] > 0.9", "--require", "auc[shop=z] > 0"]
    flags = ["--by", "shop", "--title", "<i>Fraud", "--html", tmp_path / "page.html"]
    assert cli("binary", shops, *FLAGS, *rules, *flags).code == 3
    text = words((tmp_path / "page.html").read_text(encoding="utf-8"))
    in_order = [
        "<i>Fraud",
        "Over 82 rows, counting the label 'fraud' as positive,",
        # 30 of 41 and 11 of 41.
        "catches 73.17% of the positives, with false alarms on 26.83% of the negatives.",
        "The weakest of the 2 slices that are large enough to judge is shop = b, where the AUC is 0.7500 on 40 rows",
        "Requirements: 2 failed",
        "auc[shop=a] > 0.9 Passed It is true for shop='a': AUC is 1.",
        "auc[shop=b] > 0.9 Failed It is false for shop='b': AUC is 0.75.",
        "auc[shop=z] > 0 Unknown, so failed It is unknown: there is no such slice.",
        "Slices too small to judge",
        "All rows",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), text)


def test_small_slices_are_set_apart_unless_min_rows_says_what_is_small(cli, shops):
    def keys(*flags):
        tables = cli("binary", shops, *FLAGS, "--by", "shop", *flags).out.split("\nSlices")[1:]
        return ["".join(re.findall(r"^([abc]) ", table, re.MULTILINE)) for table in tables]

    assert keys() == ["ba", "c"]
    assert keys("--top", "1") == ["b"]
    assert keys("--min-rows", "2") == ["cba"]


def test_a_large_slice_with_few_positives_is_too_small_for_an_auc():
    labels = np.r_[np.arange(100) < 4, np.arange(100) < 5]
    outcome = se.Sliced(se.BinaryAccumulator()).update(labels, labels, by=np.repeat(["four", "five"], 100)).compute()
    assert [[row[0] for row in table.rows] for table in slice_tables(outcome, View())] == [["five"], ["four"]]


def test_show_chooses_the_columns_and_the_ranking(cli, shops):
    lines = cli("binary", shops, *FLAGS, "--by", "shop", "--show", "positives,gini,ks").out.splitlines()
    at = lines.index("Slices, weakest first by gini")
    assert lines[at + 1].split() == ["shop", "n", "positives", "gini", "95%", "CI", "ks"]
    assert lines[at + 2].split()[:4] == ["b", "40", "20", "0.5000"]
    for flags, cause in (["--by", "shop", "--show", "ginni"], "Did you mean gini?"), (["--show", "gini"], "needs --by"):
        outcome = cli("binary", shops, *FLAGS, *flags)
        assert (outcome.code, cause in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("step", "sentence"),
    [
        (10, "The clearest change came on 5 Jan 2024, when the mean rose from 0.5 to 10.5."),
        (0, "Across the 8 windows, the mean shows no change beyond what chance could explain."),
    ],
)
def test_the_last_sentence_says_whether_it_has_changed(step, sentence):
    days = np.repeat(np.arange(8), 100)
    values = np.arange(800) % 2 + step * (days >= 4)
    outcome = se.Windowed(se.MeanAccumulator(), size="1d").update(values, time=np.datetime64("2024-01-01") + days)
    assert summary(outcome.compute(), View(), ["First."]) == ["First.", sentence]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_number_of_every_kind_has_a_meaning(case):
    whole = whole_of(case.filled(40).compute())
    names = {*whole.to_dict(flat=True), *(field.name for field in whole.about.fields)}
    unexplained = {name.partition("@")[0] for name in names if not term(whole.about, name).meaning}
    # These are settings and flags.
    assert unexplained <= {"confidence", "exact", "threshold"}


@pytest.mark.parametrize("name", ["scorecard", "infinite", "compared", "multiclass", "only negatives"])
def test_no_word_of_the_code_is_left_outside_the_fields_names(name):
    text = words(re.sub(r"<code>.*?</code>|\(\w+\)</td>", "", html(name)))
    assert re.findall(r"\binf\b|\bnan\b|\b[a-z]+_[a-z_]+|=True|=False|=None|\w\(\)", text) == []


def test_scores_that_are_not_probabilities_get_no_empty_tile_and_no_default_threshold():
    text = words(se.BinaryAccumulator().update([300, 400, 600, 700], [0, 1, 0, 1]).compute().to_html())
    assert "Log loss" not in text
    assert not re.search(r"threshold 0\.5|at least 0\.5|By threshold", text)
    assert "By threshold" in words(html("scorecard"))


def test_a_tiny_p_value_is_not_printed_as_zero():
    rows = {"old": np.arange(1000.0) % 2 + 9, "new": np.ones(1000), "y": np.zeros(1000)}
    outcome = se.compare(pa.table(rows), se.RegressionAccumulator(), baseline="old", candidate="new", actual="y")
    assert outcome.mae.p_value == 0
    assert re.search(r"^mae .* <0\.0001 ", str(outcome), re.MULTILINE)


def test_a_rounded_figure_lies_inside_its_printed_bounds():
    assert bounded(0.983715, (0.983712, 0.983719)) == ("0.9837", "certainly 0.983700 to 0.983719")
    assert interval_in_unit(12.3449, (12.3441, 12.3457), Unit.PERCENT) == "12.340% to 12.346%"


@pytest.mark.parametrize(
    ("cell", "shown"),
    [("0.1234", "12.34%"), ("0.0000 to 1.0000", "0.00% to 100.00%"), ("1.20e-05", "0.00120%"), ("n/a", "n/a")],
)
def test_shares_become_percentages(cell, shown):
    assert as_percentages(cell) == shown


def test_a_note_is_reworded_but_not_the_text_that_it_quotes():
    note = "log_loss and auc_ci are undefined for 'base_rate'. The model's remedy: set logits=True (--logits)."
    assert reworded(note, result("binary").about) == (
        "Log loss and the interval of AUC are undefined for 'base_rate'. The model's remedy: use --logits."
    )


def test_a_drifts_bin_of_one_score_is_named_without_seventeen_digits():
    scores = se.ScoreAccumulator().update(np.r_[np.full(50, 0.001), np.linspace(0.1, 0.9, 50)])
    printed = str(se.drift(scores, scores))
    assert "exactly 0.001" in printed
    assert not re.search(r"\d{10}", printed)
