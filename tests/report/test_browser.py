"""The page in a real Chromium."""

import shutil

import numpy as np
import pytest

from tests.report.results import HOSTILE, KEYS, LABELS, NAMES, SCORES, html, result

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = [pytest.mark.browser, pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")]

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
EVERY_STOP = """slider => Array.from({length: Number(slider.max) + 1}, (_, at) => {
    slider.value = at;
    slider.dispatchEvent(new Event("input"));
    const figures = [...document.querySelectorAll("[data-figure]")];
    return Object.fromEntries(figures.map(figure => [figure.dataset.figure, figure.textContent]));
})"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report at the width of a phone. It must log nothing and ask for nothing."""
    path, events = tmp_path / "report.html", []
    page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("request", lambda request: events.append(request.url))

    def open_report(name):
        path.write_text(html(name), encoding="utf-8")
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


@pytest.mark.parametrize("name", ["binary", "coarse", "logits", "scorecard", "infinite"])
def test_the_slider_shows_what_at_gives(opened, name):
    stops = opened(name).eval_on_selector("#slider", EVERY_STOP)
    assert len({stop["threshold"] for stop in stops}) == len(stops) > 5
    for stop in stops:
        entry = result(name).at(float(stop["threshold"]))
        assert entry.exact
        assert all(number(stop[count]) == getattr(entry, count) for count in ("tp", "fp", "fn", "tn"))
        for rate in "recall", "precision", "neg_rate":
            assert number(stop[rate]) == pytest.approx(getattr(entry, rate), abs=6e-5, nan_ok=True)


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


def test_print_shows_every_row(opened):
    page = opened("windowed slices")
    page.emulate_media(media="print")
    assert page.eval_on_selector("#over-time .scroll", "box => box.scrollHeight - box.clientHeight") == 0
    assert page.locator("#over-time tr").count() > 400
