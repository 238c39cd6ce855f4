"""The multilabel command, and the multiclass command's one-hot actuals, as a user runs them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk

PAIRS = "--prediction", "p_toxic", "--actual", "toxic", "--prediction", "p_spam", "--actual", "spam"
NAMES = ["toxic", "spam"]


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 400
    rows = pd.DataFrame({"toxic": rng.random(n) < 0.3, "spam": rng.integers(0, 2, n)})
    for name in NAMES:
        rows[f"p_{name}"] = (0.3 * rows[name] + 0.7 * rng.random(n)).round(3)
        rows[f"old_{name}"] = rng.random(n).round(3)
    rows = rows.assign(id=range(n), user=rng.integers(0, 90, n), land=["se", "no"] * 200, at=np.arange(n) * 18 + 10**9)
    rows.to_csv("rows.csv", index=False)
    return rows


def macro_auc(rows, model="p"):
    return sk.roc_auc_score(rows[NAMES].astype(int), rows[[f"{model}_{name}" for name in NAMES]])


@pytest.mark.parametrize("path", ["rows.csv", "rows.parquet", "rows.jsonl"])
def test_the_columns_are_paired_in_order(cli, rows, path):
    rows.to_parquet("rows.parquet")
    rows.to_json("rows.jsonl", orient="records", lines=True)
    result = cli("multilabel", path, *PAIRS, "--json").json
    assert list(result["labels"]) == NAMES
    assert result["labels"]["spam"]["auc"] == pytest.approx(sk.roc_auc_score(rows.spam, rows.p_spam))
    assert result["macro"]["auc"] == pytest.approx(macro_auc(rows))


def test_the_printed_result_and_the_page(cli, rows):
    code, out, _ = cli("multilabel", "rows.csv", *PAIRS, "--name", "<b>", "--name", "ads", "--html", "page.html")
    assert (code, out.splitlines()[0]) == (0, "p_toxic, p_spam against toxic, spam, from rows.csv")
    ads = next(line for line in out.splitlines() if line.startswith("ads")).split()
    assert ads[1:3] == ["400", str(rows.spam.sum())]
    assert float(ads[3]) == pytest.approx(sk.roc_auc_score(rows.spam, rows.p_spam), abs=1e-4)
    page = Path("page.html").read_text(encoding="utf-8")
    assert "Labels, lowest AUC first" in page
    assert "&lt;b&gt;" in page


@pytest.mark.parametrize(("margin", "passes"), [(-0.001, True), (0.001, False)])
def test_gates(cli, rows, margin, passes):
    predicted = rows[["p_toxic", "p_spam"]] >= 0.5
    values = {
        "auc@toxic": sk.roc_auc_score(rows.toxic, rows.p_toxic),
        "recall@spam": sk.recall_score(rows.spam, predicted.p_spam),
        "precision@spam@0.7": sk.precision_score(rows.spam, rows.p_spam >= 0.7),
        "macro.f1": sk.f1_score(rows[NAMES].astype(int), predicted, average="macro"),
    }
    for name, value in values.items():
        code, _, err = cli("multilabel", "rows.csv", *PAIRS, "--require", f"{name} >= {value + margin}")
        assert (code == 0) == passes, err


def test_slices_windows_and_clusters(cli, rows):
    time = "--time", "at", "--time-unit", "s", "--window", "1w"
    result = cli("multilabel", "rows.csv", *PAIRS, "--by", "land", "--cluster", "user", *time, "--json").json
    macro = {each["key"]["land"]: each["macro"] for each in result["windows"][0]["slices"]}["no"]
    assert macro["auc"] == pytest.approx(macro_auc(rows[rows.land == "no"]))
    assert macro["auc_ci"][0] < macro["auc"] < macro["auc_ci"][1]


def test_slices_are_sorted_by_one_label(cli, rows):
    code, out, err = cli("multilabel", "rows.csv", *PAIRS, "--by", "land", "--sort-by", "auc@toxic")
    assert code == 0, err
    aucs = {land: sk.roc_auc_score(part.toxic, part.p_toxic) for land, part in rows.groupby("land")}
    assert [line[:2] for line in out.splitlines() if line[:3] in ("se ", "no ")] == sorted(aucs, key=aucs.get)


def test_actuals_from_another_file(cli, rows):
    rows.drop(columns=NAMES).to_csv("scores.csv", index=False)
    rows[["id", *NAMES]][::-1].to_csv("labels.csv", index=False)
    result = cli("multilabel", "scores.csv", *PAIRS, "--labels", "labels.csv", "--id", "id", "--json").json
    assert result["macro"]["auc"] == pytest.approx(macro_auc(rows))


def test_two_models_are_compared(cli, rows):
    models = "--baseline", "old_{label}", "--candidate", "p_{label}", "--actual", "toxic", "--actual", "spam"
    gain = macro_auc(rows) - macro_auc(rows, "old")
    rules = f"macro.auc.difference > {gain - 1e-9}", f"macro.auc.difference < {gain + 1e-9}", "auc.ci_low@spam > 0"
    code, _, err = cli(
        "compare", "multilabel", "rows.csv", *models, "--cluster", "user", *(f"--require={x}" for x in rules)
    )
    assert code == 0, err


def test_blank_and_ignored_cells_skip_one_label(cli):
    Path("few.csv").write_text("p_toxic,toxic,p_spam,spam\n0.9,1,0.2,unsure\n0.1,,0.8,true\n0.3,0,,0\n")
    result = cli("multilabel", "few.csv", *PAIRS, "--ignore-label", "unsure", "--json").json
    assert (result["n"], result["labels"]["toxic"]["n"], result["labels"]["spam"]["n"]) == (3, 2, 1)
    code, _, err = cli("multilabel", "few.csv", *PAIRS)
    assert code != 0
    assert all(words in err for words in ("few.csv, line 2", "'spam' has 'unsure'", "--ignore-label"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (PAIRS[:6], "one --prediction and one --actual"),
        ((*PAIRS, "--prediction", "old_spam", "--actual", "spam"), "--name"),
        ((*PAIRS, "--require", "auc@ham > 0"), "'ham' is not one of the labels"),
        ((*PAIRS, "--require", "auc > 0"), "auc@toxic"),
    ],
)
def test_mistakes_are_named(cli, flags, message):
    code, _, err = cli("multilabel", "rows.csv", *flags)
    assert code == 2
    assert message in " ".join(err.split())


def test_a_monitor_of_one_log(cli, rows):
    records = rows.to_dict("records")
    extra = [records[0] | {"spam": 7}, records[0] | {"spam": None, "toxic": None}]
    flags = *PAIRS, "--time", "at", "--time-unit", "s", "--window", "1w", "--state-dir", "state", "--once", "--json"
    for part in records[:200], records[200:] + extra:
        with Path("log.jsonl").open("a") as log:
            log.writelines(json.dumps(record) + "\n" for record in part)
        code, out, err = cli("monitor", "multilabel", "log.jsonl", *flags, "--alert", "auc@spam < 0.99")
        assert code == 0, err
        if len(part) == 200:
            assert json.loads(out.splitlines()[0])["status"] == "firing"
    result = json.loads(out.splitlines()[-1])
    assert result["overall"]["macro"]["auc"] == pytest.approx(macro_auc(rows))
    assert [result["counts"][name] for name in ("predictions", "labels", "rejected")] == [401, 400, 1]


def test_a_monitor_refuses_late_labels(cli):
    code, _, err = cli("monitor", "multilabel", "a.jsonl", *PAIRS, "--time", "at", "--labels", "b.jsonl", "--id", "id")
    assert code == 2
    assert "a binary monitor for each label" in " ".join(err.split())


@pytest.mark.parametrize(
    "prediction", [("--prediction", "guess"), ("--probability", "dog=p_dog", "--probability", "cat=p_cat", "--no-auc")]
)
def test_multiclass_takes_one_hot_columns(cli, prediction):
    Path("pets.csv").write_text("guess,p_cat,p_dog,cat,is_dog\ncat,0.9,0.1,true,0\ncat,0.6,0.4,false,1\ndog,0,1,0,1\n")
    result = cli("multiclass", "pets.csv", *prediction, "--one-hot", "dog=is_dog", "--one-hot", "cat", "--json").json
    assert result["confusion"] == [[1, 0], [1, 1]]
    assert result["most_confused"] == [{"actual": "dog", "predicted": "cat", "count": 1, "share": 0.5}]
    assert (result["macro"]["iou"], result["macro"]["auc"]) == (0.5, None)
