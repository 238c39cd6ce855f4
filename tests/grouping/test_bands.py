"""Slices by ranges of a number, against pandas.cut."""

import json

import numpy as np
import pandas as pd
import pytest

import streameval as se

EDGES = [95, 500, 550.5, 1000]
KEYS = ["[-inf, 95)", "[95, 500)", "[500, 550.5)", "[550.5, 1000)", "[1000, inf)", ""]
FLAGS = "--prediction", "p", "--actual", "y", "--band", "points=95,500,550.5,1000"


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    points = np.concatenate([EDGES, [np.nan] * 6, rng.integers(-100, 1200, 590)])
    p = rng.random(600)
    return pd.DataFrame({"points": points, "p": p, "y": (rng.random(600) < p) + 0, "shop": rng.choice(["a", "b"], 600)})


def cut(frame):
    return pd.cut(frame.points, [-np.inf, *EDGES, np.inf], right=False)


def expected(frame):
    return se.Sliced(se.BinaryAccumulator()).update(frame.p, frame.y, by={"points": cut(frame)})


def test_keys_are_those_of_pandas_in_numeric_order(frame):
    sliced = se.Sliced(se.BinaryAccumulator()).update(frame.p, frame.y, by={"points": se.bands(frame.points, EDGES)})
    assert sliced == expected(frame)
    table = sliced.compute().to_table()
    assert table["points"].to_pylist() == KEYS
    assert table["base_rate"].to_pylist()[:-1] == pytest.approx(list(frame.y.groupby(cut(frame)).mean()))


def test_the_steps_serve_every_number():
    keys = {
        -np.inf: "[-inf, -1000000000000000)",
        -20: "[-20, -10)",
        -3: "[-5, -2)",
        -1e-300: "[-1e-15, 0)",
        -0.0: "[0, 0]",
        5e-324: "(0, 1e-15)",
        0.00002: "[2e-05, 5e-05)",
        0.05: "[0.05, 0.1)",
        999.99: "[500, 1000)",
        1000: "[1000, 2000)",
        np.inf: "[1000000000000000, inf)",
        None: "",
    }
    assert se.bands(list(keys)).tolist() == list(keys.values())
    left, right = (
        se.Sliced(se.MeanAccumulator()).update(np.ones(6), by=se.bands(list(keys)[first::2])) for first in (1, 0)
    )
    assert [part.key["key"] for part in (left + right).compute().slices] == list(keys.values())


@pytest.mark.parametrize(
    ("values", "edges", "problem"),
    [
        ([1], [2, 1], "must rise, but 1 follows 2"),
        ([1], [1, 1], "must rise"),
        ([1], [], "at least one finite edge"),
        ([1], [np.nan], "must be a number"),
        (["low"], [1], "real number"),
    ],
)
def test_bad_arguments(values, edges, problem):
    with pytest.raises(se.InputError, match=problem):
        se.bands(values, edges)


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet", "rows.jsonl"])
def test_a_job_cuts_a_named_column(frame, tmp_path, name):
    frame = frame.round(6)
    frame.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    frame.to_parquet(tmp_path / "rows.parquet")
    frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    blank = se.Sliced(se.BinaryAccumulator())
    total = se.accumulate(tmp_path / name, blank, prediction="p", actual="y", by=se.bands("points", EDGES))
    assert total == expected(frame)


def test_the_command_prints_bands_in_order(cli, frame, tmp_path):
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    rows = int((cut(frame).cat.codes == 2).sum())
    outcome = cli("binary", path, *FLAGS, "--require", f"n[points=[500, 550.5)] == {rows}")
    assert outcome.code == 0, outcome.err
    assert sorted(KEYS[:-1], key=outcome.out.index) == KEYS[:-1]
    assert "weakest first by auc" in cli("binary", path, *FLAGS, "--sort-by", "auc").out
    assert "The weakest slices by auc, in order" in cli("binary", path, *FLAGS, "--top", 2).out


@pytest.mark.parametrize("column", ["p", "points"])
def test_an_input_can_be_banded_beside_another_key(cli, frame, tmp_path, column):
    frame = frame.dropna()
    frame.to_parquet(path := tmp_path / "rows.parquet")
    flags = "--prediction", "p", "--actual", "points", "--band", f"{column}=0.5", "--by", "shop", "--json"
    slices = cli("regression", path, *flags).json["slices"]
    errors = (frame.p - frame.points).abs().groupby([frame[column] >= 0.5, frame.shop]).mean()
    assert [part["mae"] for part in slices] == pytest.approx(list(errors))


def test_drift_meets_each_band_with_its_own(cli, frame, tmp_path):
    frame.to_parquet(path := tmp_path / "rows.parquet")
    slices = cli("drift", path, *FLAGS, "--reference", path, "--json").json["slices"]
    assert [(part["key"]["points"], part["ks"]) for part in slices] == [(key, 0) for key in KEYS]


@pytest.mark.parametrize(
    ("flags", "code", "problem"),
    [
        (["--band", "points=5,x"], 2, "score=500,550,600"),
        (["--band", "points=5,4"], 2, "must rise"),
        (["--band", "points", "--by", "points"], 2, "two ways"),
        (["--band", "points", "--band", "points=1"], 2, "two ways"),
        (["--band", "shop"], 1, "line 2, column 'shop'"),
    ],
)
def test_bad_flags(cli, frame, tmp_path, flags, code, problem):
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    outcome = cli("binary", path, *FLAGS[:4], *flags)
    assert outcome.code == code
    assert problem in outcome.err


@pytest.mark.parametrize("is_joined", [False, True])
def test_a_monitor_keeps_bands_and_holds_to_its_edges(cli, frame, tmp_path, is_joined):
    frame = frame.round(6).assign(t="2024-05-01T10:00Z", id=range(600))
    log, labels, state = tmp_path / "log.jsonl", tmp_path / "labels.jsonl", tmp_path / "state"
    frame.drop(columns=["y"] * is_joined).to_json(log, orient="records", lines=True)
    frame[["id", "y"]].to_json(labels, orient="records", lines=True)
    with log.open("a") as file:
        print(json.dumps({"points": "many", "p": 0.5, "y": 1, "t": frame.t[0], "id": -1}), file=file)
    others = ["--time", "t", "--once", "--json", "--state-dir", state, *["--labels", labels, "--id", "id"] * is_joined]
    result = cli("monitor", "binary", log, *FLAGS, *others).json
    assert result["overall"]["slices"] == expected(frame).compute().to_dict()["slices"]
    assert result["counts"]["rejected"] == 1
    assert cli("monitor", "binary", log, *FLAGS, *others).code == 0
    assert "bands was" in cli("monitor", "binary", log, *FLAGS[:4], "--band", "points=1", *others).err


def test_two_models_are_compared_in_each_band(cli, frame, tmp_path):
    frame = frame.dropna().assign(old=0.5)
    frame.to_parquet(path := tmp_path / "rows.parquet")
    flags = "--baseline", "old", "--candidate", "p", *FLAGS[2:], "--require", "gap.mae.difference < 1", "--json"
    found = cli("compare", "regression", path, *flags).json
    differences = ((frame.p - frame.y).abs() - 0.5).groupby(cut(frame)).mean()
    assert [part["key"]["points"] for part in found["slices"]] == KEYS[:-1]
    assert [part["mae"]["difference"] for part in found["slices"]] == pytest.approx(list(differences))
    assert found["disparities"]["gap.mae.difference"]["value"] == pytest.approx(np.ptp(differences))
