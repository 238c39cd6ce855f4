"""The page in real browsers."""

import re
import shutil
import subprocess
from itertools import combinations

import numpy as np
import pytest

import streameval as se
from tests.report.results import HOSTILE, HOURS, KEYS, LABELS, NAMES, SCORES, html, result
from tests.report.scripts import EVERY_STOP

pytestmark = pytest.mark.browser

# The numbers that are broken over two lines, or reach past the side of their box or of the screen.
CUT_NUMBERS = r"""() => [...document.querySelectorAll(
    ".figures .value, .listing td:not(.words), .listing td small"
)].flatMap(cell => {
    const limit = Math.min(innerWidth, cell.closest("div").getBoundingClientRect().right + 1);
    const text = cell.firstChild ?? new Text();
    return [...text.data.matchAll(/\d[\d,.]*/g)].filter(found => {
        const range = new Range();
        range.setStart(text, found.index);
        range.setEnd(text, found.index + found[0].length);
        return range.getClientRects().length > 1 || range.getBoundingClientRect().right > limit;
    }).map(found => found[0]);
})"""

# How far right of its value each interval starts, and how far below.
UNDER_ITS_VALUE = """cells => cells.map(cell => {
    const range = new Range();
    range.selectNode(cell.firstChild);
    const [value, interval] = [range, cell.lastChild].map(part => part.getBoundingClientRect());
    return [interval.left - value.left, interval.top - value.top];
})"""
BOXES = "parts => parts.map(part => part.getBoundingClientRect()).map(it => [it.left, it.top, it.right, it.bottom])"
MANY_METRICS = "auc,gini,ks,average_precision,log_loss,brier,ece,base_rate,recall@0.5,precision@0.5,f1@0.5,negatives"
SHOPS = np.char.add("shop", (np.arange(len(SCORES)) % 100).astype(str))
NEGATIVES = {key: str(np.sum((key == SHOPS) & (LABELS == 0))) for key in set(SHOPS)}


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
    # Firefox does not count the file itself as a request.
    assert events == [path.as_uri()] * (browser.browser_type.name == "chromium")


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


def test_a_long_table_says_how_many_rows_it_has_and_hides_no_marked_one(opened):
    values = np.tile([0.0, 1.0], 47 * 50) + np.repeat(np.arange(47) < 25, 100)
    page = opened(
        text=se.Sliced(se.MeanAccumulator()).update(values, by=np.repeat(np.arange(47), 100)).compute().to_html()
    )
    shown = page.locator("#slices tbody tr:visible")
    assert shown.count() == 22
    page.get_by_role("button", name="Show all 47 slices").click()
    assert shown.count() == 47


def test_averages_stay_under_the_classes_in_any_order(opened):
    page = opened("multiclass")
    table = page.locator("table", has_text="(macro)")
    for _ in range(2):
        table.locator("th", has_text="Recall").click()
        assert table.locator("td:first-child").all_text_contents()[len(HOSTILE) :] == ["(macro)", "(weighted)"]


def test_on_a_phone_each_interval_lies_right_under_its_value(opened):
    cells = opened("sliced").locator("#slices td:has(small)")
    places = cells.evaluate_all(UNDER_ITS_VALUE)
    assert len(places) == 2 * len(HOSTILE)
    assert all(abs(right) < 8 and 0 < down < 30 for right, down in places)


def test_a_table_that_does_not_fit_says_so(opened, reported):
    page = opened(text=reported(shops(), "--min-rows", 2, "--show", MANY_METRICS))
    for width, hints in (800, 1), (360, 0):
        page.set_viewport_size({"width": width, "height": 740})
        page.wait_for_selector("#slices .sideways", state="visible" if hints else "hidden")
        assert page.locator("#slices .scroll").evaluate("box => box.scrollWidth > box.clientWidth") == bool(hints)


@pytest.mark.parametrize("name", ["binary", "regression", "sliced", "windowed slices"])
def test_the_first_picture_starts_on_the_first_screen(opened, name):
    page = opened(name)
    page.set_viewport_size({"width": 1280, "height": 800})
    assert page.locator("main > .figures > div").count() == 5
    assert page.locator("figure").first.bounding_box()["y"] < 700


def test_the_names_of_many_classes_do_not_overlap(opened):
    names = np.array([f"{word} of goods and services {word}" for word in map("{0}{0}".format, "ABCDEFGHIJKLMNOPQRST")])
    page = opened(
        text=se.MulticlassAccumulator().update(names[HOURS % 20], names[(HOURS + LABELS) % 20]).compute().to_html()
    )
    boxes = page.get_by_label("Confusion matrix").locator("text", has_text="…").evaluate_all(BOXES)
    assert len(boxes) == 2 * 16
    for one, other in combinations(boxes, 2):
        assert min(min(one[end], other[end]) - max(one[end - 2], other[end - 2]) for end in (2, 3)) < 1.5


def shops():
    return se.Sliced(se.BinaryAccumulator()).update(SCORES, LABELS, by=SHOPS)


@pytest.fixture
def printed(browser, opened, reported, tmp_path):
    """The sheets of a table of shops with these columns, and the size of its type in points."""
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")

    # Playwright gives Firefox the number of inches where it expects centimetres.
    unit = "cm" if browser.browser_type.name == "chromium" else "in"
    sheet = {"width": f"21{unit}", "height": f"29.7{unit}"}

    def print_report(names):
        opened(text=reported(shops(), "--min-rows", 2, "--show", names)).pdf(path=tmp_path / "a.pdf", **sheet)
        text, boxes = (
            subprocess.check_output(["pdftotext", way, tmp_path / "a.pdf", "-"], text=True)
            for way in ("-layout", "-bbox")
        )
        assert '<page width="59' in boxes
        # A digit is at most 0.64 of the type's size wide.
        widths = re.findall(r'xMin="([\d.]+)" yMin="[\d.]+" xMax="([\d.]+)"[^>]*>30<', boxes)
        return text.split("\f"), min(float(right) - float(left) for left, right in widths) / 2 / 0.64

    return print_report


def test_print_loses_no_row_or_column_and_repeats_the_headings(printed):
    sheets, points = printed("auc,gini,ks,average_precision,log_loss,brier,negatives")
    row = re.compile(r"^ *(shop\d+) +30 .* (\d+)$", re.MULTILINE)
    sheets = [sheet for sheet in sheets if row.search(sheet)]
    assert len(sheets) > 1
    assert all("Negatives" in sheet for sheet in sheets)
    assert dict(row.findall("".join(sheets))) == NEGATIVES
    assert points > 6


def test_a_table_that_is_too_wide_for_a_sheet_prints_as_cards_in_type_of_full_size(printed):
    sheets, points = printed(MANY_METRICS)
    cards = re.findall(r"^ *key +(shop\d+)$.*?Negatives\n[^\n]* (\d+)$", "".join(sheets), re.MULTILINE | re.DOTALL)
    assert dict(cards) == NEGATIVES
    assert points > 6.8
