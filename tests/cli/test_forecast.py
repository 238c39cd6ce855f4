"""The forecast command, and a regression's extra losses, as a user runs them."""

from pathlib import Path

import pytest

LEVELS = "--level", "0.9=p90", "--level", ".1=p10", "--actual", "sales"
POINT = "--prediction", "p90", "--actual", "sales"


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """At 0.9, the pinball loss is 0.1 in the north and 0.9 in the south."""
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("store,p10,p90,sales,naive\nnorth,1,4,3,2\nsouth,2,6,7,4\nsouth,,6,7,\n")


def test_a_forecast(cli):
    result = cli("forecast", "rows.csv", *LEVELS, "--json", "--html", "report.html").json
    assert result["pinball"] == pytest.approx({"0.1": 0.35, "0.9": 0.5})
    assert (result["skipped"], result["interval_coverage"]) == (1, {"0.8": 0.5})
    page = Path("report.html").read_text(encoding="utf-8")
    assert [text for text in ("Central intervals", "pinball", "Coverage of the quantiles") if text not in page] == []


def test_gates_on_a_forecast(cli):
    start = "forecast", "rows.csv", *LEVELS, "--require", "skipped <= 1"
    assert cli(*start, "--require", "pinball@0.90 < 0.6", "--require", "crossed < 1").code == 0
    failed = cli(*start, "--by", "store", "--require", "pinball@0.9 < 0.6")
    assert failed.code != 0
    assert ("south" in failed.err, "north" in failed.err) == (True, False)


def test_extra_losses_and_their_gates(cli):
    flags = *POINT, "--extra", "mase", "--extra", "tweedie_deviance@1.5", "--scale", "naive"
    assert cli("regression", "rows.csv", *flags, "--json").json["extra"]["mase"] == (1 / 2 + 1 / 4) / 2
    passed = cli("regression", "rows.csv", *flags, "--require", "tweedie_deviance@1.50 < 1", "--require", "mase < 0.4")
    assert passed.code == 0
    assert "p90 against sales, scaled by naive" in passed.out
    assert "mase is 0.375" in cli("regression", "rows.csv", *flags, "--require", "mase < 0.3").err


def test_two_forecasts_are_compared_by_cluster(cli):
    lines = [f"{item},{item},{item + 2},{item + 4}" for item in range(99)]
    Path("two.csv").write_text("\n".join(["item,old_p90,new_p90,sales", *lines]))
    models = "--baseline", "old_{level}", "--candidate", "new_{level}", "--cluster", "item"
    printed = cli("compare", "forecast", "two.csv", "--level", "0.9=p90", "--actual", "sales", *models).out
    assert ["pinball@0.9", "3.6", "1.8", "-1.8"] in [line.split()[:4] for line in printed.splitlines()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("forecast", "--actual", "sales", "--level", "p90"), "such as 0.9=p90"),
        (("forecast", "--actual", "sales", "--level", "90=p90"), "between 0 and 1"),
        (("forecast", *LEVELS, "--level", "0.90=naive"), "given twice"),
        (("forecast", *LEVELS, "--require", "pinball@0.5 < 1"), "one of [0.1, 0.9]"),
        (("regression", *POINT, "--extra", "rmsse"), "--scale"),
        (("regression", *POINT, "--scale", "naive"), "--extra"),
    ],
)
def test_mistakes_are_named(cli, arguments, message):
    outcome = cli(arguments[0], "rows.csv", *arguments[1:])
    assert outcome.code == 2
    assert message in outcome.err
