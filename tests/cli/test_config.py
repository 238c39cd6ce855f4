"""--config, and the topics of --help."""

import re

import pytest

ROWS = "p,y,shop\n0.1,no,a\n0.4,no,a\n0.35,yes,b\n0.8,yes,b\n"
FLAGS = 'source = "rows.csv"\nprediction = "p"\nactual = "y"\npositive = "yes"\njson = true\n'


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text(ROWS)
    return lambda text, encoding="utf-8": (tmp_path / "run.toml").write_text(text, encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_gives_what_its_flags_give(cli, write, encoding):
    write(FLAGS + 'threshold = [0.3, 1]\nby = "shop"\nmax_buckets = 1_000\nexclusive = false\n', encoding)
    flags = ["--prediction", "p", "--actual", "y", "--positive", "yes", "--json", "--by", "shop"]
    flags += ["--threshold", "0.3", "--threshold", "1"]
    result = cli("binary", "--config", "run.toml").json
    assert result == cli("binary", "rows.csv", *flags).json
    assert result["overall"]["auc"] == 0.75


def test_flags_win_wherever_they_stand(cli, write, tmp_path):
    write(FLAGS + "threshold = [0.3, 0.9]\n")
    (tmp_path / "other.csv").write_text(ROWS + "0.9,no,a\n")
    result = cli("binary", "--threshold", "0.2", "--config", "run.toml", "other.csv", "--positive", "no").json
    assert (result["n"], result["positives"]) == (5, 3)
    assert [entry["threshold"] for entry in result["confusion"]] == [0.2]


def test_a_gate_a_merge_and_a_monitor_live_in_files(cli, write, tmp_path):
    write(FLAGS + 'require = ["auc > 0.8"]\nsave = "a.state"\n')
    assert cli("binary", "--config", "run.toml").code == 3
    write('state = ["a.state"]\njson = true\n')
    assert cli("merge", "--config", "run.toml").json["n"] == 4
    (tmp_path / "log.jsonl").write_text('{"at": "2024-05-01T09:00Z", "ms": 7}\n')
    write('log = "log.jsonl"\nvalue = "ms"\ntime = "at"\nonce = true\njson = true\nstate-dir = "state"\n')
    assert cli("monitor", "mean", "--config", "run.toml").json["counts"]["predictions"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("treshold = 0.3", "'treshold', which streameval binary does not take; did you mean threshold?"),
        ('config = "other.toml"', "'config', which"),
        ('logits = "no"', "logits is true or false"),
        ('weight = ["a", "b"]', "weight takes one value"),
        ("[by]", "by takes one value, or a list"),
        ("min-rows = 1\nmin_rows = 2", "gives min-rows twice"),
        ("min-rows = 1.5", "--min-rows"),
        ("by = shop", "not valid TOML: Invalid value (at line 6"),
    ],
)
def test_a_mistake_is_a_usage_error(cli, write, line, message):
    write(FLAGS + line + "\n")
    outcome = cli("binary", "--config", "run.toml")
    assert outcome.code == 2
    assert message in outcome.err


def test_a_file_that_cannot_be_read_is_named(cli, write):
    assert "none.toml: No such file" in cli("binary", "--config", "none.toml").err
    write(FLAGS, "utf-16")
    assert "run.toml is not UTF-8" in cli("binary", "--config", "run.toml").err


def test_help_lists_flags_by_topic(cli):
    parts = re.split(r"^(\w[\w ]+):$", cli("monitor", "binary", "--help").out, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert "--prediction" in sections["What to score"]
    assert "--window" in sections["Time"]
    assert "--alert" in sections["Gates and alerts"]
    assert "--help" in sections["Running"]
