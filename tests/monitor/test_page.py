"""The live page, as the person on call reads it in a real browser."""

import pytest

import streameval as se
from streameval.monitor.server import serving
from tests.monitor.rig import append, hourly
from tests.monitor.test_alerts import pairs
from tests.report.conftest import browser  # noqa: F401

pytestmark = [pytest.mark.long, pytest.mark.browser]

SHOP = "<b>"


def tables_of(page):
    """The rows of each table that the page opens with, by its caption."""
    return {
        table.locator("caption").inner_text().split(" (")[0]: [
            row.locator("td").all_inner_texts() for row in table.locator("tbody tr").all()
        ]
        for table in page.locator("#now table").all()
    }


@pytest.fixture
def page(browser):  # noqa: F811
    page = browser.new_page()
    yield page
    page.close()


def test_it_opens_with_what_is_firing_now(rig, page, monkeypatch):
    """One shop is bad from hour 1 on. Late labels then clear its hour 2, so the run that goes on starts at 3."""
    monkeypatch.setattr("streameval.monitor.page._RELOAD_SECONDS", 2)
    hours = [[*pairs(hour, True, 50, shop="a"), *pairs(hour, hour == 0, shop=SHOP)] for hour in range(5)]
    late = pairs(2, True, 5, shop=SHOP)
    rig.predict([record for records in [*hours, late] for record in records])
    rig.label([record for records in hours[:4] for record in records])
    windows = hourly(se.Sliced(se.BinaryAccumulator()), timezone="Asia/Tokyo")
    settings = {"by": "shop", "alerts": ["auc < 0.7", "psi > 9"], "reference": "1d", "label_timeout": "1d"}
    with (
        rig.monitor(windows, join=True, min_rows=1, **settings) as monitor,
        serving(monitor, ("127.0.0.1", 0), 10, "") as port,
    ):
        monitor.run(once=True)
        rig.label(late)
        monitor.run(once=True)
        assert [alert["status"] for alert in rig.alerts] == ["firing"]
        page.goto(f"http://127.0.0.1:{port}/")
        with page.expect_navigation():
            pass
        page.evaluate("window.stop()")
        status, tables = page.inner_text("#status"), tables_of(page)
    assert status.startswith("1 alert firing as of 20")
    assert "All times are in Asia/Tokyo. The newest prediction is from 1970-01-01 13:00" in status
    assert [caption.split(",")[0] for caption in tables] == [
        "Firing now",
        "Not yet judged",
        "Events since the monitor began",
        "Windows",
        "Latest alerts",
    ]
    firing, unjudged, _, windows, _ = tables.values()
    assert firing == [["auc < 0.7", "shop=<b>", "1970-01-01 12:00", "1970-01-01 12:00", "0"]]
    assert [rule for rule, _ in unjudged] == ["auc < 0.7", "psi > 9"]
    assert ("waits for labels in 1 window, from 1970-01-01 13:00" in unjudged[0][1], "reference" in unjudged[1][1]) == (
        True,
        True,
    )
    assert [row[0][11:] for row in windows] == ["13:00", "12:00", "11:00", "10:00", "09:00"]


def test_a_monitor_without_rows_and_one_with_bad_lines(rig, page):
    with rig.monitor(alerts=["auc < 0.7"]) as monitor:
        with serving(monitor, ("127.0.0.1", 0), 10, "") as port:
            page.goto(f"http://127.0.0.1:{port}/")
            assert page.inner_text("#status").startswith("Nothing is firing")
            assert ["auc < 0.7", "No window has yet ended and been read."] in tables_of(page)["Not yet judged"]
        append(rig.log, b"{", *pairs(0, True))
        monitor.run(once=True)
        with serving(monitor, ("127.0.0.1", 0), 10, "") as port:
            page.goto(f"http://127.0.0.1:{port}/")
            [(rule, _, _, _, cause, value)] = tables_of(page)["Firing now"]
    assert (rule, "1 of the latest 3 lines" in cause, value) == ("rejected_share >= 0.01", True, "0.333333")
