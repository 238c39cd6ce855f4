"""The command on a state, and a real Chromium."""

import shutil

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def merge(cli, tmp_path):
    """Returns what `streameval merge` prints for an accumulator, since only the command has flags such as --show."""

    def run(accumulator, *flags):
        accumulator.save(tmp_path / "merged.state")
        outcome = cli("merge", tmp_path / "merged.state", *flags)
        assert outcome.code == 0, outcome.err
        return outcome.out

    return run


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
