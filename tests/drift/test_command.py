"""`streameval drift` and `streameval scores`."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import streameval as se
from tests.drift import oracle

ASSUMPTION = "assumes that a score still means what it meant"
DRIFT = ("drift", "new.csv", "--prediction", "score", "--reference")


def table(seed, n=2_000):
    rng = np.random.default_rng(seed)
    shop = rng.choice(["north", "<b>south"], n)
    score = rng.beta(2 + 3 * seed * (shop != "north"), 2, n)
    day = np.datetime64("2024-05-01") + rng.integers(0, 3, n)
    return {"id": np.arange(n), "score": score, "label": rng.random(n) < score, "shop": shop, "day": day}


OLD, NEW = table(0), table(1)


def write(name, columns):
    pyarrow.csv.write_csv(pa.table(columns), name)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("old.csv", OLD)
    write("new.csv", {name: NEW[name] for name in ("score", "shop", "day")})
    se.BinaryAccumulator().update(OLD["score"], OLD["label"]).save("launch")


def assert_right(found, old, new):
    expected = oracle.distances(old, new, [entry["high"] for entry in found["bins"][:-1]])
    for name in "psi", "js":
        assert found[f"{name}_bounds"] == [found[name]] * 2 == pytest.approx([expected[name]] * 2)
    assert found["ks_bounds"][0] - 1e-14 <= expected["ks"] <= found["ks_bounds"][1] + 1e-14


def test_a_state_a_source_and_a_join_give_one_result(cli):
    found = cli(*DRIFT, "launch", "--json").json
    assert_right(found, OLD["score"], NEW["score"])
    expected = oracle.estimates(OLD["score"], OLD["label"], NEW["score"], 0.5)
    assert found["estimated"]["auc"] == pytest.approx(expected["estimated.auc"])
    assert [entry["recall"] for entry in found["estimated"]["confusion"]] == pytest.approx(
        [expected["estimated.recall@0.5"]]
    )
    assert cli(*DRIFT, "old.csv", "--actual", "label", "--json").json == found

    write("labels.csv", {"outcome": np.where(OLD["label"], "bad", "good")})
    flags = "--labels", "labels.csv", "--by-position", "--actual", "outcome", "--positive", "bad"
    joined = cli(*DRIFT, "old.csv", *flags, "--json").json
    assert joined.pop("join")
    assert joined == found


def test_psi_is_exact_in_each_slice_however_few_the_buckets(cli):
    found = cli(*DRIFT, "old.csv", "--by", "shop", "--max-buckets", 32, "--json").json
    assert_right(found["overall"], OLD["score"], NEW["score"])
    assert len(found["slices"]) == 2
    for part in found["slices"]:
        assert not part["exact"]
        assert_right(part, *(rows["score"][rows["shop"] == part["key"]["shop"]] for rows in (OLD, NEW)))


def test_gates_read_distances_and_estimates(cli):
    rules = "--require", "psi < 0.25", "--require", "estimated.recall@0.3 > 0.9"
    outcome = cli(*DRIFT, "launch", "--by", "shop", "--threshold", 0.3, *rules)
    assert outcome.code == 3
    [failure] = [line for line in outcome.err.splitlines() if line.startswith("Failed")]
    assert "psi < 0.25 is false for shop='<b>south'" in failure
    assert ASSUMPTION in outcome.out
    assert outcome.out.index("<b>south") < outcome.out.index("north")


def test_without_labels_a_gate_on_an_estimate_is_unknown(cli):
    outcome = cli(*DRIFT, "old.csv", "--require", "estimated.auc > 0.5")
    assert outcome.code == 3
    assert "needs a reference with labels" in outcome.err
    assert "Estimated" not in outcome.out


def test_windows_go_to_a_table_and_a_page(cli, tmp_path):
    grouping = "--by", "shop", "--time", "day", "--window", "1d"
    assert (
        cli(*DRIFT, "launch", *grouping, "--output", "out.csv", "--html", "out.html", "--save", "new.state").code == 0
    )
    written = pyarrow.csv.read_csv("out.csv")
    assert written["psi"].to_pylist() == pytest.approx(
        se.drift("launch", se.load("new.state")).to_table()["psi"].to_pylist()
    )
    assert len(written) == 6
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert ASSUMPTION in page
    assert "Share of rows in each bin" in page
    assert "<b>south" not in page


def test_the_reference_may_be_a_monitors_folder(cli, tmp_path):
    pairs = zip(OLD["score"][:300].tolist(), OLD["label"][:300].tolist(), strict=True)
    lines = (json.dumps({"score": score, "label": label, "at": "2024-05-01T10:00"}) + "\n" for score, label in pairs)
    (tmp_path / "log.jsonl").write_text("".join(lines))
    columns = "--prediction", "score", "--actual", "label", "--time", "at"
    assert cli("monitor", "binary", "log.jsonl", *columns, "--state-dir", "watched", "--once").code == 0
    assert_right(cli(*DRIFT, "watched", "--json").json, OLD["score"][:300], NEW["score"])


def test_saved_scores_serve_as_a_reference(cli):
    found = cli("scores", "old.csv", "--prediction", "score", "--threshold", 0.5, "--save", "old.state", "--json").json
    assert found["mean"] == pytest.approx(OLD["score"].mean())
    assert found["share_at_least"] == {"0.5": (OLD["score"] >= 0.5).mean()}
    assert_right(cli(*DRIFT, "old.state", "--json").json, OLD["score"], NEW["score"])


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["launch", "--actual", "label"], 2, "--actual is for a --reference that is a source"),
        (["launch", "--lower-is-positive"], 2, "--lower-is-positive is for a --reference"),
        (["old.csv", "--positive", "bad"], 2, "needs --actual"),
        (["old.csv", "--require", "auc > 0.7"], 2, "there is no metric 'auc'"),
        (["launch", "--require", "estimated.recall@0.7 > 0"], 2, "one of [0.5]"),
        (["launch", "--save", "launch"], 2, "would be overwritten"),
        (["by_land.state", "--by", "shop"], 2, "sliced by 'land'"),
        (["errors.state"], 1, "RegressionAccumulator does not keep"),
        (["cut.state"], 1, "cut off"),
        (["absent.state"], 1, "no such file"),
    ],
)
def test_a_mistake_is_named(cli, tmp_path, arguments, code, cause):
    se.Sliced(se.ScoreAccumulator()).update([1], by={"land": ["x"]}).save("by_land.state")
    se.RegressionAccumulator().save("errors.state")
    (tmp_path / "cut.state").write_bytes(b"")
    outcome = cli(*DRIFT, *arguments)
    assert outcome.code == code
    assert cause in " ".join(outcome.err.split())
