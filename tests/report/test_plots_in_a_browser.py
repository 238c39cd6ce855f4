"""The plots' values and the slider's stops, in real browsers at the width of a phone."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import streameval as se
from tests.report.results import HOSTILE, HOURS, KEYS, LABELS, PROFIT, SCORES, html
from tests.report.scripts import EVERY_STOP

pytestmark = pytest.mark.browser

TEXT_BOXES = """svg => [svg, ...svg.querySelectorAll("text")].map(part => {
    const box = part.getBoundingClientRect();
    return [box.left, box.top, box.right, box.bottom];
})"""


@pytest.fixture
def page(browser):
    errors = []
    page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    page.close()
    assert not errors


def value_in(plot):
    return float(re.search(r"Mean (\S+)", plot.locator("output").inner_text())[1])


def test_a_time_plot_gives_its_values_to_keys_and_to_the_pointer(page):
    page.set_content(html("windowed slices of a mean"))
    plot = page.get_by_label("Mean over time")
    plot.focus()
    page.keyboard.press("ArrowRight")
    assert plot.locator("output").inner_text().startswith("2 Mar 2024\n")
    assert value_in(plot) == pytest.approx(PROFIT[HOURS // 24 == 1].mean(), rel=1e-5)
    plot.blur()
    assert plot.locator("output").inner_text() == ""

    last_point = plot.locator("g[clip-path] use").last.bounding_box()
    page.mouse.move(last_point["x"], last_point["y"])
    assert value_in(plot) == pytest.approx(PROFIT[HOURS // 24 == 19].mean(), rel=1e-5)
    mark, values = (plot.locator(part).bounding_box() for part in (".spot", "output"))
    assert mark["x"] + mark["width"] / 2 == pytest.approx(last_point["x"] + last_point["width"] / 2, abs=1)
    assert mark["y"] + mark["height"] / 2 == pytest.approx(last_point["y"] + last_point["height"] / 2, abs=1)
    assert 0 <= values["x"] <= 360 - values["width"]


@pytest.mark.parametrize("media", ["screen", "print"])
def test_no_text_of_a_heat_map_is_cut_or_covers_another(page, media):
    page.set_content(html("windowed slices of a mean"))
    page.emulate_media(media=media)
    whole, *texts = page.get_by_label("Mean by slice over time").locator("svg").evaluate(TEXT_BOXES)
    assert len(texts) > 40
    for left, top, right, bottom in texts:
        assert whole[0] <= left < right <= whole[2]
        assert whole[1] - 1 <= top < bottom <= whole[3] + 1
    for one, other in combinations(texts, 2):
        across, down = (min(one[end], other[end]) - max(one[end - 2], other[end - 2]) for end in (2, 3))
        assert across <= 0 or down < 3


def test_keys_stay_text_in_a_heat_maps_values(page):
    page.set_content(html("windowed slices of a mean"))
    plot = page.get_by_label("Mean by slice over time")
    plot.focus()
    names = []
    for _ in HOSTILE:
        names.append(plot.locator("output").text_content().partition("\n")[0])
        page.keyboard.press("ArrowDown")
    assert names == sorted(HOSTILE, key=lambda key: PROFIT[key == KEYS].mean())
    assert page.evaluate("window.hacked") is None


def test_a_goal_is_a_stop_and_the_slider_starts_there(page, cli, tmp_path):
    points = 1000 * SCORES
    pd.DataFrame({"p": points, "y": LABELS}).to_parquet(tmp_path / "rows.parquet")
    flags = ["--prediction", "p", "--actual", "y", "--threshold-for", "recall=0.8", "--html", tmp_path / "page.html"]
    assert cli("binary", tmp_path / "rows.parquet", *flags).code == 0
    page.goto((tmp_path / "page.html").as_uri())
    threshold = page.inner_text("[data-figure=threshold]")
    positives = np.sort(points[LABELS == 1])[::-1]
    wanted = positives[int(np.ceil(0.8 * len(positives))) - 1]
    assert ((points >= float(threshold)) == (points >= wanted)).all()
    assert page.locator("[data-stop]").all_inner_texts() == [f"{threshold} (catches 80% of positives)"]
    assert threshold in page.inner_text("#answers")


@pytest.mark.parametrize("settings", [{}, {"inclusive": False}, {"higher_is_positive": False}])
def test_every_split_of_the_rows_has_a_short_finite_stop(page, settings):
    scores, labels = SCORES[:100] * 7 - 2, LABELS[:100]
    page.set_content(se.BinaryAccumulator(**settings).update(scores, labels).compute().to_html())
    stops = page.eval_on_selector("#slider", EVERY_STOP)
    assert sorted(int(stop["tp"]) + int(stop["fp"]) for stop in stops) == list(range(101))
    assert all(re.fullmatch(r"-?[\d.]{1,8}", stop["threshold"]) for stop in stops)
