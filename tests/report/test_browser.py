"""The page in a real Chromium."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import streameval as se
from tests.report.results import HOSTILE, KEYS, LABELS, NAMES, SCORES, html, result
from tests.report.scripts import EVERY_STOP

pytestmark = pytest.mark.browser

# The numbers that are broken over two lines, or reach past the side of their box or of the screen.
CUT_NUMBERS = r"""() => [...document.querySelectorAll(".figures .value, .listing td:not(.words)")].flatMap(cell => {
    const limit = Math.min(innerWidth, cell.closest("div").getBoundingClientRect().right + 1);
    return [...cell.textContent.matchAll(/\d[\d,.]*/g)].filter(found => {
        const range = new Range();
        range.setStart(cell.firstChild, found.index);
        range.setEnd(cell.firstChild, found.index + found[0].length);
        return range.getClientRects().length > 1 || range.getBoundingClientRect().right > limit;
    }).map(found => found[0]);
})"""


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report at the width of a phone. It must log nothing and ask for nothing."""
    path, events = tmp_path / "report.html", []
    page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("request", lambda request: events.append(request.url))

    def open_report(name=None, text=None):
        path.write_text(text or html(name), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert events == [path.as_uri()]


def number(text):
    return float(text.replace(",", "").replace("n/a", "nan"))


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_fits_a_phone(opened, name):
    page = opened(name)
    assert page.locator(".figures .value").first.is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate(CUT_NUMBERS) == []


@pytest.mark.parametrize("name", ["binary", "coarse", "logits", "scorecard", "infinite"])
def test_the_slider_shows_what_at_gives(opened, name):
    stops = opened(name).eval_on_selector("#slider", EVERY_STOP)
    assert len({stop["threshold"] for stop in stops}) == len(stops)
    # Six scores, two of them infinite, leave five gaps for a finite threshold.
    assert len(stops) == 5 if name == "infinite" else len(stops) > 5
    for stop in stops:
        entry = result(name).at(float(stop["threshold"]))
        assert entry.exact
        assert not np.isnan([entry.recall, entry.neg_rate]).any()
        assert all(number(stop[count]) == getattr(entry, count) for count in ("tp", "fp", "fn", "tn"))
        for rate in "recall", "precision", "neg_rate":
            assert number(stop[rate].removesuffix("%")) / 100 == pytest.approx(
                getattr(entry, rate), abs=6e-5, nan_ok=True
            )


def test_the_slider_answers_buttons_and_keys(opened):
    page = opened("binary")

    def shown(name):
        return number(page.inner_text(f"[data-figure={name}]"))

    page.get_by_role("button", name="0.1", exact=True).click()
    assert (shown("threshold"), shown("fp")) == (0.1, np.sum((SCORES >= 0.1) & (LABELS == 0)))
    page.press("#slider", "PageUp")
    assert shown("threshold") > 0.1
    assert shown("fp") == np.sum((shown("threshold") <= SCORES) & (LABELS == 0))


def test_the_slice_table_sorts_and_its_keys_stay_text(opened):
    page = opened("sliced")
    by_size = sorted(HOSTILE, key=lambda key: np.sum(key == KEYS))
    for expected in by_size, by_size[::-1]:
        page.locator("#slices th").nth(1).click()
        assert page.locator("#slices td:first-child").all_text_contents() == expected
    assert page.locator("#slices th").first.text_content() == "$地区$</th>"
    assert {"$x$", "北京市"} <= {text.rpartition(" (")[0] for text in page.locator("#slices text").all_text_contents()}
    assert page.evaluate("window.hacked") is None


def test_keys_sort_as_numbers_and_the_caption_follows(opened):
    keys = ["-10", "-2.5", "-1", "0.25", "0.5", "3", "10", "other"]
    outcome = se.Sliced(se.MeanAccumulator()).update(np.array([5, 2, 7, 1, 8, 3, 6, 4]) * 1e13, by=keys).compute()
    page = opened(text=outcome.to_html())
    assert page.text_content("#slices caption") == "Slices, weakest first by mean (8 slices)"
    assert page.evaluate(CUT_NUMBERS) == []
    page.locator("#slices th").first.click()
    assert page.locator("#slices td:first-child").all_text_contents() == keys
    assert page.text_content("#slices caption") == "Slices, sorted by key, ascending (8 slices)"


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_print_loses_no_row_or_column_and_repeats_the_headings(opened, merge, tmp_path):
    keys = np.char.add("shop", (np.arange(len(SCORES)) % 100).astype(str))
    sliced = se.Sliced(se.BinaryAccumulator()).update(SCORES, LABELS, by=keys)
    names = "auc gini ks average_precision log_loss brier ece base_rate recall@0.5 precision@0.5 f1@0.5 negatives"
    merge(sliced, "--min-rows", 2, "--show", names.replace(" ", ","), "--html", tmp_path / "wide.html")
    opened(text=(tmp_path / "wide.html").read_text(encoding="utf-8")).pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "report.pdf", "-"], text=True)
    row = re.compile(r"^ *(shop\d+) +30 .* (\d+)$", re.MULTILINE)
    sheets = [sheet for sheet in text.split("\f") if row.search(sheet)]
    assert len(sheets) > 1
    assert all("Negatives" in sheet for sheet in sheets)
    assert dict(row.findall(text)) == {key: str(np.sum((keys == key) & (LABELS == 0))) for key in set(keys)}
