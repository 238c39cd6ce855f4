from types import SimpleNamespace

import pytest

import streameval as se
from streameval.monitor import plan
from tests.monitor.rig import FLAGS

REFUSAL = "the monitor runs only on Linux and macOS"


@pytest.fixture(autouse=True)
def on_windows(monkeypatch):
    """Only for the monitor, since other libraries would go looking for Windows itself."""
    monkeypatch.setattr(plan, "sys", SimpleNamespace(platform="win32"))


def test_windows_is_refused_before_a_folder_is_made(rig):
    with pytest.raises(se.StreamevalError, match=REFUSAL):
        rig.monitor()
    assert not rig.state.exists()


def test_on_windows_the_command_ends_without_waiting_for_its_input(cli):
    outcome = cli("monitor", "binary", "-", *FLAGS)
    assert outcome.code == 1
    assert REFUSAL in outcome.err
