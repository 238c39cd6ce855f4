"""The HTML page as a file: what writes it, and what it holds."""

import re
import sys
from datetime import UTC, datetime
from html import escape, unescape

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.cli.command_line import command_line
from streameval.monitor import Monitor
from tests import shapes
from tests.report.results import NAMES, PROFIT, html, result

CANCER = ["--prediction", "score", "--actual", "malignant"]
QUERY = "SELECT 0.5 AS score, 1 AS malignant WHERE 'hunter2' != ''"


@pytest.mark.long
@pytest.mark.parametrize("name", NAMES)
def test_a_page_and_a_notebook_show_every_note_and_no_ones_markup(name):
    notes = result(name).notes
    assert all(note in unescape(result(name)._repr_html_()) for note in notes)
    # The page rewords them. These scores are no probabilities, so it leaves out the default threshold.
    is_shown = ["at threshold 0.5," not in note or name != "only positives" for note in notes]
    assert html(name).count("<li>") == sum(is_shown)
    for text in html(name), result(name)._repr_html_():
        assert "<script>window" not in text
        assert '<b id="x">' not in text


def test_a_notebook_gets_tables_or_without_the_extra_plain_text(monkeypatch):
    assert '<td class="words">&lt;b id=&#34;x&#34;&gt;&amp;amp;</td>' in result("sliced")._repr_html_()
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert result("sliced")._repr_html_() == f"<pre>{escape(str(result('sliced')))}</pre>"


def test_a_kind_with_no_report_of_its_own_gets_a_page():
    page = html("windowed slices of a mean")
    assert "<h1>Mean of a value</h1>" in page
    assert f'<dt>Mean <code>mean</code></dt>\n<dd class="value">{PROFIT.mean():.6g}</dd>' in page
    pictures = re.findall(r'<figure role="img" aria-label="([^"]*)"', page)
    assert pictures == [
        "Mean over time",
        "Mean by slice over time",
        "The weakest slices over time",
        "Rows over time",
        "Slices, weakest first",
    ]
    assert re.findall("<caption>([^<]*)", page) == ["Windows, in UTC", "Slices"]


def test_a_monitors_page_puts_each_table_under_its_own_heading(tmp_path):
    (log := tmp_path / "log.jsonl").write_text('{"p": 0.7, "y": 1, "t": "2024-03-01T00:00:00Z", "k": "a"}\n')
    windowed = se.Windowed(se.Sliced(se.BinaryAccumulator()))
    with Monitor(log, windowed, prediction="p", actual="y", time="t", by=["k"]) as monitor:
        monitor.run(once=True)
        page = monitor.compute().to_html()
    sections = dict(re.findall(r'<section id="([^"]*)">(.*?)</section>', page, re.DOTALL))
    assert "Labelled" in sections["over-time"]
    assert "weakest first by AUC" in sections["slices"]
    assert "Rejected" in sections["tables"]


@pytest.mark.long
def test_a_page_is_made_from_the_state_alone_and_stays_small():
    scores, labels = shapes.rows("ordinary", 250_000)
    sliced = se.Sliced(se.BinaryAccumulator()).update(scores, labels, by=np.arange(250_000) % 1_000)
    for _ in range(12):
        sliced += sliced
    page = sliced.compute().to_html()
    assert "1,024,000,000" in page
    assert len(page.encode()) < 2_000_000
    assert se.from_bytes(sliced.to_bytes()).compute().to_html().partition("Made on")[0] == page.partition("Made on")[0]


@pytest.mark.long
def test_every_evaluating_command_writes_one(cli, examples, tmp_path):
    cancer, state, page = examples / "breast_cancer.csv", tmp_path / "<i>&.state", tmp_path / "page.html"
    models = ["--baseline", "baseline", "--candidate", "score", "--actual", "malignant"]
    for command, words in [
        (["binary", cancer, *CANCER, "--save", state], "score against malignant, from breast_cancer.csv"),
        (["merge", state], "From &lt;i&gt;&amp;.state"),
        (["regression", examples / "diabetes.csv", "--prediction", "predicted", "--actual", "baseline"], "MAPE"),
        (["multiclass", examples / "wine.csv", "--prediction", "predicted", "--actual", "cultivar"], "Macro F1"),
        (["compare", "binary", cancer, *models], "two models compared"),
    ]:
        assert cli(*command, "--html", page).code == 0
        text = page.read_text(encoding="utf-8")
        assert words in text
        assert str(tmp_path) not in text


def test_a_page_says_when_and_by_which_version_it_was_made():
    began = datetime.now(UTC).replace(second=0, microsecond=0, tzinfo=None)
    made = re.search(r"Made on (.*) UTC by streameval (.*), from Python", result("empty").to_html())
    assert began <= pd.Timestamp(made[1]) <= datetime.now(UTC).replace(tzinfo=None)
    assert made[2] == se.__version__


@pytest.mark.parametrize("query", [["--sql", QUERY], [f"--sql={QUERY}"]])
def test_a_page_gives_its_command_without_a_query(cli, tmp_path, query):
    assert cli("binary", *query, *CANCER, "--title", "<b> & co", "--html", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "hunter2" not in page
    assert re.fullmatch(
        r"streameval binary --sql[ =]... --prediction score --actual malignant --title '<b> & co' --html .../page.html",
        unescape(re.search(r"with <code>([^<]*)</code></p>", page)[1]),
    )


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("s3://key:se/cret@lake/rows?endpoint_override=host", "s3://lake/rows"),
        ("s3://lake/rows.csv?X-Amz-Signature=secret", "s3://lake/rows.csv"),
        ("--labels=gs://me:secret@lake/labels", "--labels=gs://lake/labels"),
        ("--webhook https://hooks.example/secret --once", "--webhook ... --once"),
        ("--notify=slack://secret/a --notify tgram://secret", "--notify=... --notify ..."),
        ("logs/a.csv file:///home/me/b.csv --save=/home/me/c.state", "logs/a.csv .../b.csv --save=.../c.state"),
    ],
)
def test_a_command_loses_its_secrets(monkeypatch, typed, shown):
    monkeypatch.setattr(sys, "argv", ["/home/me/bin/streameval", "monitor", *typed.split()])
    assert command_line() == f"streameval monitor {shown}"


def test_a_failed_gate_still_leaves_the_page(cli, examples, tmp_path):
    flags = ["--require", "auc > 0.99", "--html", tmp_path / "page.html"]
    assert cli("binary", examples / "breast_cancer.csv", *CANCER, *flags).code == 3
    assert "0.9837" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_page_never_replaces_a_source(cli, tmp_path):
    (rows := tmp_path / "rows.csv").write_text("score,malignant\n0.5,1\n")
    assert cli("binary", rows, *CANCER, "--html", rows).code == 2
    assert rows.read_text() == "score,malignant\n0.5,1\n"


def test_a_missing_extra_is_found_before_any_row_is_read(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    outcome = cli("binary", tmp_path / "absent.csv", *CANCER, "--html", tmp_path / "page.html")
    assert outcome.code == 2
    assert "[report]" in outcome.err
