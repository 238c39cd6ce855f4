"""What a page says: its opening sentences, the rules' verdicts, and its names and numbers."""

import pickle
import re

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import streameval as se
from tests import shapes
from tests.cases import PLAIN_CASES, sliced
from tests.report.results import html, words

FLAGS = ["--prediction", "score", "--actual", "label", "--positive", "fraud"]
# One case of each kind, and those whose settings add metrics.
WITH_EVERY_METRIC = [
    *{type(case.make()): case for case in reversed(PLAIN_CASES)}.values(),
    *(case for case in PLAIN_CASES if case.name in ("regression", "multiclass-learned")),
]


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
        "shop = b",
        # 2 of 82.
        "Not judged, for having fewer than 30 rows, or fewer than 5 positives or negatives: 1 of the 3 slices, ",
        "with 2.44% of the rows.",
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
    tables = str(outcome).split("\nSlices")[1:]
    assert [re.findall(r"^(four|five) ", table, re.MULTILINE) for table in tables] == [["five"], ["four"]]


def test_show_chooses_the_columns_and_the_ranking(cli, shops):
    lines = cli("binary", shops, *FLAGS, "--by", "shop", "--show", "positives,gini,ks").out.splitlines()
    at = lines.index("Slices, weakest first by gini")
    assert lines[at + 1].split() == ["shop", "n", "positives", "gini", "95%", "CI", "ks"]
    assert lines[at + 2].split()[:4] == ["b", "40", "20", "0.5000"]
    for flags, cause in [
        (["--by", "shop", "--show", "ginni"], "Did you mean gini?"),
        (["--by", "shop", "--show", "gap.auc"], "is no column"),
        (["--show", "gini"], "needs --by"),
    ]:
        outcome = cli("binary", shops, *FLAGS, *flags)
        assert (outcome.code, cause in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("step", "sentence"),
    [
        (10, "The mean rose from 0.5 to 10.5: the change most likely came in the window of 5 Jan 2024."),
        (0, "Across the 8 windows, the mean shows no change beyond what chance could explain."),
    ],
)
def test_the_last_sentence_says_whether_it_has_changed(step, sentence):
    days = np.repeat(np.arange(8), 100)
    values = np.arange(800) % 2 + step * (days >= 4)
    outcome = se.Windowed(se.MeanAccumulator(), size="1d").update(values, time=np.datetime64("2024-01-01") + days)
    assert f". {sentence} Mean mean " in words(outcome.compute().to_html())


@pytest.mark.long
@pytest.mark.parametrize("case", WITH_EVERY_METRIC, ids=lambda case: case.name)
def test_every_number_of_every_kind_has_a_meaning(merge, tmp_path, case):
    # One name for each metric. Those that are left out are settings and flags.
    names = {name.partition("@")[0]: name for name in case.filled(40).compute().to_dict(flat=True)}
    shown = [name for stem, name in names.items() if stem not in ("confidence", "exact", "threshold")]
    flags = [flag for name in shown for flag in ("--show", name)]
    merge(sliced(case).filled(40), *flags, "--min-rows", 2, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    slices = re.search(r'<section id="slices">(.*?)</section>', page, re.DOTALL)[1]
    glossary = page.partition("What the columns mean")[2]
    explained = {words(label) for label in re.findall(r"<dt>(.*?)(?:<code>|</dt>)", glossary)}
    labels = {words(label) for label in re.findall(r"<th(?: [^>]*)?>(.*?)(?:<code>|</th>)", slices, re.DOTALL)}
    assert len(labels) > len(shown) / 2
    assert labels - explained <= {"key", "95% CI"}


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
    outcome = se.BinaryAccumulator(max_buckets=16_384).update(*shapes.rows("ordinary", 20_000)).compute()
    line = re.search(r"^AUC +(\S+) +certainly ([\d.]+) to ([\d.]+)", str(outcome), re.MULTILINE)
    value, low, high = map(float, line.groups())
    true_low, true_high = outcome.auc_bounds
    assert value == round(outcome.auc, 4)
    assert not true_low <= value <= true_high
    assert 0 <= min(value, true_low) - low < 1e-5
    assert 0 <= high - max(value, true_high) < 1e-5


def test_a_narrow_interval_gets_more_digits():
    # With a row in each cluster, the MAPE is 12.3449, give or take about 2 * 0.004 / sqrt(100) = 0.0008.
    forecasts = 112.3449 + np.tile([-0.004, 0.004], 50)
    clustered = se.Clustered(se.RegressionAccumulator()).update(forecasts, np.full(100, 100), cluster=np.arange(100))
    assert re.search(r"^MAPE +12\.34% .*95% CI 12\.340% to 12\.346%", str(clustered.compute()))


@pytest.mark.parametrize(("positives", "shown"), [(123_400, "12.34%"), (12, "0.00120%"), (10**6, "100.00%")])
def test_shares_become_percentages(positives, shown):
    accumulator = se.BinaryAccumulator(frequency_weights=True)
    outcome = accumulator.update([0.2, 0.7], [0, 1], weight=[10**6 - positives, positives]).compute()
    assert f"Base rate base_rate {shown} " in words(outcome.to_html())


def test_a_tiny_percentage_has_no_exponent():
    outcome = se.RegressionAccumulator().update([1000.0557, 1000.0557], [1000, 1000]).compute()
    text = words(outcome.to_html())
    assert "MAPE mape 0.00557% " in text
    assert not re.search(r"\de[-+]?\d", text + str(outcome))


def test_a_note_is_reworded_but_not_the_text_that_it_quotes():
    outcome = se.BinaryAccumulator(positive="base_rate").update([3, 7], ["a", "a"]).compute()
    notes, page = " ".join(outcome.notes), words(outcome.to_html())
    assert "positive label 'base_rate', so auc, gini, ks, average_precision," in notes
    assert "positive label 'base_rate', so AUC, Gini, KS, average precision," in page
    assert "For counts and rates, set thresholds (--threshold)." in notes
    assert "For counts and rates, use --threshold." in page


@pytest.mark.parametrize("label", ["`auc` {} {0}", "set logits=True (--logits)", "inf"])
def test_a_label_stays_as_it_is_in_a_note_that_was_pickled(label):
    outcome = se.BinaryAccumulator(positive=label).update([0.3, 0.7], ["a", "a"]).compute()
    assert pickle.loads(pickle.dumps(outcome.notes)) == outcome.notes
    assert outcome.notes[0].startswith(f"No row has the positive label '{label}', so auc, gini,")
    assert f"No row has the positive label '{label}', so AUC, Gini," in words(
        pickle.loads(pickle.dumps(outcome)).to_html()
    )


def test_a_class_that_is_spelled_like_a_cell_stays_as_it_is():
    labels = ["cat", "inf", "n/a"]
    text = words(se.MulticlassAccumulator().update(labels, labels).compute().to_html())
    assert "actual \\ predicted cat inf n/a cat 1 0 0 inf 0 1 0 n/a 0 0 1" in text


def test_a_share_of_thousands_is_a_percentage_in_its_interval_too():
    # The pinball losses of the median are 500 and 1,500, and the weighted loss is twice their sum over that of actuals.
    predictions = np.tile([1001.0, 3001.0], 50)
    clustered = se.Clustered(se.ForecastAccumulator([0.5])).update({0.5: predictions}, np.ones(100), cluster=range(100))
    assert re.search(
        r"weighted loss is 200,000\.00% of the actuals \(95% CI [\d,]+% to [\d,]+%\)",
        words(clustered.compute().to_html()),
    )


def test_a_note_on_a_page_names_an_interval_in_words():
    outcome = se.BinaryAccumulator().update([0.3, 0.7], [0, 1]).compute()
    assert "auc_ci and gini_ci are undefined" in " ".join(outcome.notes)
    assert "The interval of AUC and the interval of Gini are undefined" in words(outcome.to_html())


def test_a_drifts_bin_of_one_score_is_named_without_seventeen_digits():
    scores = se.ScoreAccumulator().update(np.r_[np.full(50, 0.001), np.linspace(0.1, 0.9, 50)])
    printed = str(se.drift(scores, scores))
    assert "exactly 0.001" in printed
    assert not re.search(r"\d{10}", printed)


def test_a_dictionary_has_plain_notes_and_a_page_words_the_interval_of_a_mean():
    outcome = se.MeanAccumulator().update([7]).compute()
    assert list(map(type, outcome.to_dict()["notes"])) == [str]
    assert "The interval of mean is undefined" in words(outcome.to_html())
