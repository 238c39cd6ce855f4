"""The command where a scheduler may start it: with a standard stream closed, or with paths that lead nowhere."""

import io
import sys

import pytest

import streameval as se
from streameval.monitor import Monitor

FLAGS = ["--prediction", "score", "--actual", "label"]
WATCHING = [*FLAGS, "--time", "at", "--time-unit", "s", "--once"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Three of the four pairs in a.csv are in the right order, and `circle` is a link to itself."""
    rows = ["0.1,0", "0.3,1", "0.5,0", "0.9,1"]
    (tmp_path / "a.csv").write_text("score,label,at\n" + "".join(f"{row},1700000000\n" for row in rows))
    (tmp_path / "circle").symlink_to("circle")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "code"),
    [(["binary", "-", *FLAGS], 1), (["monitor", "binary", "-", *WATCHING, "--state-dir", "state"], 2)],
    ids=["batch", "monitor"],
)
def test_closed_standard_input_is_named(cli, monkeypatch, arguments, code):
    """Python sets a stream to None if the process was started without it."""
    monkeypatch.setattr(sys, "stdin", None)
    outcome = cli(*arguments)
    assert outcome.code == code
    assert "standard input: it is closed" in outcome.err


def test_a_monitor_does_not_blame_its_folder_for_a_stand_in_for_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    hourly = se.Windowed(se.BinaryAccumulator(), size="1h")
    with pytest.raises(se.InputError, match="standard input: it is no pipe or file"):
        Monitor("-", hourly, prediction="score", actual="label", time="at", state_dir="state")


@pytest.mark.parametrize("command", [["binary", *FLAGS], ["monitor", "binary", *WATCHING]], ids=["batch", "monitor"])
def test_closed_standard_error_costs_only_the_messages(cli, command):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stderr", None)
        # So few rows give a note, which must not land among the results.
        outcome = cli(*command, "a.csv")
    assert outcome.code == 0
    assert "0.75" in outcome.out
    assert "Note" not in outcome.out


@pytest.mark.parametrize(
    ("logs", "culprit"),
    [
        (["circle"], "circle"),
        (["a.csv", "--rejects", "circle"], "circle"),
        (["a.csv", "--id", "at", "--labels", "circle"], "circle"),
        (["a.csv", "--id", "at", "--labels", "~no-such-user/b.csv"], "~no-such-user/b.csv"),
    ],
)
def test_a_monitor_names_a_path_that_leads_nowhere(cli, logs, culprit):
    outcome = cli("monitor", "binary", *logs, *WATCHING)
    assert outcome.code == 1
    assert f"{culprit}: " in outcome.err


def test_a_state_takes_the_place_of_a_link_that_leads_in_a_circle(cli):
    assert cli("binary", "a.csv", *FLAGS, "--save", "circle").code == 0
    assert se.load("circle").compute().auc == 3 / 4
