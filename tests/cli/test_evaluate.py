"""The binary, regression and merge commands, as a user runs them."""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

import streameval as se

BINARY = ("--prediction", "score", "--actual", "malignant")
REGRESSION = ("--prediction", "predicted", "--actual", "progression")
SMALL = ("rows.csv", "--prediction", "s", "--actual", "y")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text(
        "s,y,w,game\n0.1,0,1,loss\n0.4,0,3,loss\n0.35,1,1,win\n0.8,1,1,win\n0.5,,1,draw\n"
    )
    return tmp_path


@pytest.fixture
def cancer(examples):
    return pd.read_csv(examples / "breast_cancer.csv", engine="pyarrow")


def line(text, start):
    return next(line for line in text.splitlines() if line.startswith(start))


def test_the_binary_table(cli, examples, cancer):
    code, out, err = cli("binary", examples / "breast_cancer.csv", *BINARY)
    assert (code, err) == (0, "")
    assert f"{metrics.roc_auc_score(cancer.malignant, cancer.score):.4f}" in line(out, "AUC")
    negatives, positives = metrics.confusion_matrix(cancer.malignant, cancer.score >= 0.5).astype(str).tolist()
    assert re.search("predicted negative +predicted positive", out)
    assert line(out, "actual negative").split()[2:] == negatives
    assert line(out, "actual positive").split()[2:] == positives
    assert "569" in line(out, "Rows")


def test_regression_as_a_table_and_as_json(cli, examples):
    rows = pd.read_csv(examples / "diabetes.csv")
    r2 = metrics.r2_score(rows.progression, rows.predicted)
    mape = 100 * metrics.mean_absolute_percentage_error(rows.progression, rows.predicted)
    command = ("regression", examples / "diabetes.csv", *REGRESSION, "--predictors", 10)
    result, table = cli(*command, "--json").json, cli(*command).out
    expected = (442, mape, r2, 1 - (1 - r2) * 441 / 431)
    assert (result["n"], result["mape"], result["r2"], result["adjusted_r2"]) == pytest.approx(expected, rel=1e-12)
    assert f"{mape:.2f}%" in line(table, "MAPE")
    assert "10" in line(table, "Adjusted R²").split()


def test_csv_parquet_and_python_give_one_state(cli, examples, cancer, folder):
    cancer.astype({"malignant": bool}).to_parquet("rows.parquet", row_group_size=100)
    acc = se.BinaryAccumulator().update(cancer.score, cancer.malignant)
    for source in (examples / "breast_cancer.csv", "rows.parquet"):
        assert cli("binary", source, *BINARY, "--json", "--save", "out.state").json == acc.compute().to_dict()
        assert (folder / "out.state").read_bytes() == acc.to_bytes()


def test_each_flag_is_its_setting(cli):
    flags = "--positive win --ignore-label draw --ignore-label 2 --threshold 0.4 --threshold -1 --exclusive --logits"
    flags += " --max-buckets 16 --missing error --weight w --prediction s --actual game --json --save out.state"
    result = cli("binary", "rows.csv", *flags.split()).json
    assert (result["auc"], result["n"], result["skipped"]) == (0.625, 4, 1)
    assert [(entry["threshold"], entry["fp"]) for entry in result["confusion"]] == [(-1, 4), (0.4, 0)]
    settings = {"thresholds": [-1, 0.4], "inclusive": False, "logits": True, "max_buckets": 16, "missing": "error"}
    assert se.load("out.state").empty() == se.BinaryAccumulator(positive="win", ignore_labels=["draw", 2], **settings)


@pytest.mark.parametrize(
    ("command", "name", "columns"), [("binary", "breast_cancer", BINARY), ("regression", "diabetes", REGRESSION)]
)
def test_merged_shards_print_what_the_whole_does(cli, examples, folder, command, name, columns):
    header, *rows = (examples / f"{name}.csv").read_text().splitlines(keepends=True)
    for shard in range(3):
        (folder / "shard.csv").write_text(header + "".join(rows[shard::3]))
        assert cli(command, "shard.csv", *columns, "--save", f"shard{shard}.state").code == 0
    whole = cli(command, examples / f"{name}.csv", *columns, "--save", "whole.state")
    assert whole.code == 0
    for merged in cli("merge", "shard*.state", "--save", "merged.state"), cli("merge", "whole.state"):
        # The first line says where the rows came from.
        assert (merged.code, merged.out.splitlines()[1:], merged.err) == (0, whole.out.splitlines()[1:], whole.err)
    assert (folder / "merged.state").read_bytes() == (folder / "whole.state").read_bytes()


def test_merge_saves_over_one_of_its_inputs_only_as_a_running_total(cli):
    se.BinaryAccumulator().update([0.1, 0.2], [0, 1]).save("total.state")
    se.BinaryAccumulator().update([0.8, 0.9], ["0", "1"]).save("new.state")
    for states in (["*.state"], ["total.state", "new.state"]):
        refused = cli("merge", *states, "--save", "total.state")
        assert (refused.code, "--allow running-total" in refused.err) == (2, True)
    assert cli("merge", "total.state", "--save", "total.state", "--json").json["n"] == 2
    assert cli("merge", "*.state", "--save", "total.state", "--allow", "running-total").code == 0
    assert cli("merge", "total.state", "--json").json["auc"] == 0.75


@pytest.mark.parametrize("name", ["flags.toml", "watched/monitor.sqlite", "watched/monitor.sqlite-wal"])
def test_no_output_replaces_the_config_file_or_a_monitors_database(cli, name):
    Path("watched").mkdir()
    for kept in ("flags.toml", name):
        Path(kept).write_text("json = true\n")
    refused = cli("regression", *SMALL, "--config", "flags.toml", "--save", name)
    assert (refused.code, "would be overwritten" in refused.err, Path(name).read_text()) == (2, True, "json = true\n")
    assert cli("regression", *SMALL, "--config", "flags.toml", "--save", "watched/other").code == 0


def test_notes_go_to_standard_error(cli):
    code, out, err = cli("regression", *SMALL)
    assert code == 0
    assert "wape" in line(err, "Note")
    assert "Note" not in out


def test_an_undefined_metric_is_null_in_json(cli):
    outcome = cli("binary", *SMALL, "--ignore-label", 0, "--json")
    assert outcome.json["auc"] is None
    assert any("auc" in note and note in outcome.err for note in outcome.json["notes"])


@pytest.mark.parametrize(
    ("arguments", "code", "named"),
    [
        ("binary absent.csv --prediction s --actual y", 1, "absent.csv"),
        ("binary rows.csv --prediction score --actual y", 1, "score"),
        ("binary rows.csv --prediction s --actual game", 1, "--positive"),
        ("binary rows.csv --prediction s --actual game --positive win", 1, "--ignore-label"),
        ("binary rows.csv --prediction y --actual s", 1, "swapped"),
        ("binary rows.csv --prediction s --actual y --missing error", 1, "rows.csv"),
        ("regression rows.csv --prediction game --actual y", 1, "game"),
        ("merge absent.state", 1, "absent.state"),
        ("merge rows.csv", 1, "rows.csv"),
        ("merge binary.state cut.state", 1, "cut off"),
        ("merge binary.state regression.state", 1, "regression.state"),
        ("merge binary.state other.state", 1, "thresholds"),
        ("merge", 2, "STATE"),
        ("classify rows.csv", 2, "classify"),
        ("binary rows.csv --prediction s", 2, "--actual"),
        ("binary rows.csv --prediction s --actual y --threshold high", 2, "threshold"),
        ("binary rows.csv --prediction s --actual y --threshold nan", 2, "threshold"),
        ("binary rows.csv --prediction s --actual y --max-buckets 15", 2, "16"),
        ("binary rows.csv --prediction s --actual y --max-buckets many", 2, "many"),
        ("binary rows.csv --prediction s --actual y --positive 0.5", 2, "positive"),
        ("binary rows.csv --prediction s --actual y --threads 0", 2, "threads"),
        ("binary rows.csv --prediction s --actual y --save absent/out.state", 2, "absent"),
        ("regression rows.csv --prediction s --actual y --predictors -1", 2, "predictors"),
    ],
)
def test_a_mistake_is_named_and_prints_no_result(cli, folder, arguments, code, named):
    se.BinaryAccumulator().save("binary.state")
    se.BinaryAccumulator(thresholds=[0.9]).save("other.state")
    se.RegressionAccumulator().save("regression.state")
    (folder / "cut.state").write_bytes(se.BinaryAccumulator().to_bytes()[:-1])
    outcome = cli(*arguments.split())
    assert (outcome.code, outcome.out) == (code, "")
    assert named in outcome.err


def test_a_failed_run_leaves_the_saved_state_alone(cli, folder):
    (folder / "out.state").write_bytes(b"yesterday")
    assert cli("binary", *SMALL, "--missing", "error", "--save", "out.state").code == 1
    assert (folder / "out.state").read_bytes() == b"yesterday"


def test_saving_over_a_source_is_refused(cli, folder):
    rows = (folder / "rows.csv").read_bytes()
    assert cli("binary", *SMALL, "--save", "rows.csv").code != 0
    assert (folder / "rows.csv").read_bytes() == rows


def run(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


def test_a_real_process_shows_no_traceback():
    process = run("-m", "streameval", "binary", *SMALL, "--missing", "error")
    assert (process.returncode, process.stdout) == (1, "")
    assert process.stderr.startswith("Error")
    assert "Traceback" not in process.stderr


@pytest.mark.parametrize("command", [[], ["binary"], ["mean", "--threads", "1"], ["monitor", "mean"]], ids=str)
def test_help_loads_neither_numpy_nor_pyarrow(command):
    process = run("-X", "importtime", "-m", "streameval", *command, "--help")
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.returncode == 0
    assert "Usage" in process.stdout
    assert imported & {"typer", "numpy", "pyarrow"} == {"typer"}


def test_threads_also_bounds_the_pool_that_reads_slices_out(cli, request):
    request.addfinalizer(partial(pa.set_cpu_count, pa.cpu_count()))
    pa.set_cpu_count(5)
    assert cli("binary", *SMALL, "--by", "game", "--threads", 3).code == 0
    assert pa.cpu_count() == 3
