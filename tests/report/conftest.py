"""The command on a state, and real browsers."""

import shutil

import pytest

QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
QUIET_FIREFOX = {
    # No name is looked up, so none of its services can be reached. The tests use only 127.0.0.1.
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
}


@pytest.fixture
def merge(cli, tmp_path):
    """Returns what `streameval merge` prints for an accumulator, since only the command has flags such as --show."""

    def run(accumulator, *flags):
        accumulator.save(tmp_path / "merged.state")
        outcome = cli("merge", tmp_path / "merged.state", *flags)
        assert outcome.code == 0, outcome.err
        return outcome.out

    return run


@pytest.fixture
def reported(merge, tmp_path):
    """Returns the page that `streameval merge` writes for an accumulator."""

    def run(accumulator, *flags):
        merge(accumulator, *flags, "--html", tmp_path / "merged.html")
        return (tmp_path / "merged.html").read_text(encoding="utf-8")

    return run


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which(request.param)):
        pytest.skip(f"needs {request.param}")
    with playwright.sync_playwright() as driver:
        if request.param == "chromium":
            yield driver.chromium.launch(executable_path=program, args=QUIET_CHROMIUM)
        else:
            # This channel speaks WebDriver BiDi, which a Firefox understands without Playwright's own patches.
            yield driver.firefox.launch(
                executable_path=program, channel="moz-firefox", firefox_user_prefs=QUIET_FIREFOX
            )
