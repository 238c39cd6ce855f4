"""Every flag that --help lists gives what its keyword gives in Python. A flag without a case here fails."""

import inspect
import json
import math
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.cli.kinds import KINDS
from streameval.monitor import Monitor
from tests import shapes

# These only say what is printed, written, served or required, and have tests of their own.
NOT_IN_PYTHON = """--json --html --title --output --save --show --sort-by --top --threshold-for --gains --require
    --config --help --once --listen --max-exported-slices"""
# These need runs one after another, which jobs/test_save_each.py and monitor/test_keeping.py make both ways.
TESTED_ELSEWHERE = "--save-each --removed --drop-history"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng, n = tmp_path_factory.mktemp("agreement"), np.random.default_rng(0), 60
    p = rng.integers(1, 20, n) / 20
    rows = pd.DataFrame(
        {"id": np.arange(n), "p": p, "q": 1 - p, "y": (rng.random(n) < p) * 1, "w": 1 + np.arange(n) % 3}
    )
    seconds = 1_700_000_000 + 5000 * rows.id
    times = pd.to_datetime(seconds, unit="s")
    rows = rows.assign(z=1 - rows.y, shop=["a", "b", "c"] * (n // 3), user=rows.id // 4, at=times, seconds=seconds)
    rows = rows.assign(day=times.dt.strftime("%d/%m/%Y"), gappy=rows.p.mask(rows.id == 7), r=rng.random(n))
    rows.to_csv(folder / "rows.csv", index=False)
    rows.to_csv(folder / "rows.data", index=False)
    rows.to_csv(folder / "bare.csv", index=False, header=False)
    rows.to_csv(folder / "carets.csv", index=False, sep="^")
    rows.assign(p=rows.p.map("{:.3f}".format).str.replace(".", ",")).to_csv(folder / "commas.csv", index=False)
    rows.assign(shop=rows.shop + "é").to_csv(folder / "latin.csv", index=False, encoding="latin-1")
    rows.assign(shop=rows.shop + ",").to_csv(folder / "quotes.csv", index=False, quotechar="'")
    rows.assign(shop=rows.shop + '",').to_csv(folder / "escapes.csv", index=False, escapechar="\\", doublequote=False)
    rows[["id", "p", "at"]].to_csv(folder / "scores.csv", index=False)
    rows[["id", "y"]].to_csv(folder / "all.csv", index=False)
    rows[["id", "y"]][10:].assign(order=rows.id).to_csv(folder / "some.csv", index=False)
    pd.concat([rows, rows.assign(y=rows.z)])[["id", "y"]].to_csv(folder / "twice.csv", index=False)
    rows[["id", "y", "at"]].assign(p=rows.r).to_csv(folder / "other.csv", index=False)
    total = f"{rows.p.sum():.2f},{rows.w.sum()}\n"
    (folder / "total.csv").write_text(rows[["p", "w"]].to_csv(index=False) + total)
    lines = rows[["p", "y", "at"]].to_json(orient="records", lines=True, date_format="iso").splitlines()
    (folder / "docker.jsonl").write_text("".join(json.dumps({"log": line}) + "\n" for line in lines))
    with pd.ExcelWriter(folder / "book.xlsx") as book:
        rows[:20].to_excel(book, sheet_name="old", index=False)
        rows[20:].to_excel(book, sheet_name="new", index=False)
    pd.DataFrame(dict(zip("py", shapes.rows("crowd", 200_000), strict=True))).to_parquet(folder / "crowd.parquet")
    se.BinaryAccumulator().update(rows.r, rows.y).save(folder / "launch.state")
    (folder / "damaged").mkdir()
    (folder / "damaged/monitor.sqlite").write_text("no database")
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


PY, FLAGS = {"prediction": "p", "actual": "y"}, "--prediction p --actual y"
BINARY = f"binary rows.csv {FLAGS}"
DAILY, DAYS = f"{BINARY} --time at --window 1d", {"time": "at", "window": "1d"}
MULTILABEL = f"multilabel rows.csv {FLAGS} --prediction q --actual z"
CLASSES = "multiclass rows.csv --probability 0=q --probability 1=p"
RANKING = "ranking rows.csv --prediction r --actual w --group user"
COMPARE = "compare binary rows.csv --baseline p --candidate r --actual y"
WATCH = f"{FLAGS} --time at --once"
JOINED, LATE = f"scores.csv {WATCH} --labels some.csv --id id", {"labels": "some.csv", "id": "id"}


def binary(source="rows.csv", settings=None, **options):
    return se.evaluate(source, se.BinaryAccumulator(**settings or {}), **PY | options)


def of(accumulator, source="rows.csv", **options):
    return se.evaluate(source, accumulator, **options)


def classes(**settings):
    return of(se.MulticlassAccumulator(classes=[0, 1], **settings), prediction=["q", "p"], actual="y")


def labels(names=("y", "z"), **settings):
    return of(se.MultilabelAccumulator(names, **settings), prediction=["p", "q"], actual=["y", "z"])


def ranking(settings=None, **options):
    return of(se.RankingAccumulator(**settings or {}), prediction="r", actual="w", group="user", **options)


def compared(source="rows.csv", settings=None, **options):
    models = {"baseline": "p", "candidate": "r", "actual": "y"}
    return se.compare(source, se.BinaryAccumulator(**settings or {}), **models | options)


def watched(log="rows.csv", **options):
    with Monitor(log, se.BinaryAccumulator(), **PY | {"time": "at", "window": "1h"} | options) as monitor:
        monitor.run(once=True)
        return monitor.compute()


# The last flag of each command is the one on trial: without it, the command must give something else.
CASES = {
    f"{BINARY} --weight w": lambda: binary(weight="w"),
    f"{BINARY} --weight w --frequency-weights": lambda: binary(settings={"frequency_weights": True}, weight="w"),
    f"{BINARY} --positive 0": lambda: binary(settings={"positive": 0}),
    f"{BINARY} --negative 2": lambda: binary(settings={"negative": 2}),
    f"{BINARY} --ignore-label 0": lambda: binary(settings={"ignore_labels": [0]}),
    f"{BINARY} --logits": lambda: binary(settings={"logits": True}),
    f"{BINARY} --lower-is-positive": lambda: binary(settings={"higher_is_positive": False}),
    f"{BINARY} --threshold 0.3": lambda: binary(settings={"thresholds": [0.3]}),
    f"{BINARY} --exclusive": lambda: binary(settings={"inclusive": False}),
    f"{BINARY} --confidence 0.8": lambda: binary(confidence=0.8),
    f"{BINARY} --by shop": lambda: binary(by="shop"),
    f"{BINARY} --by shop --band r=0.5": lambda: binary(by=["shop", se.bands("r", [0.5])]),
    f"{BINARY} --by shop --max-slices 2": lambda: binary(by="shop", max_slices=2),
    f"{BINARY} --cluster user": lambda: binary(cluster="user"),
    DAILY: lambda: binary(**DAYS),
    f"{DAILY} --step 12h": lambda: binary(**DAYS, step="12h"),
    f"{DAILY} --keep 2d": lambda: binary(**DAYS, keep="2d"),
    f"{DAILY} --timezone Asia/Tokyo": lambda: binary(**DAYS, timezone="Asia/Tokyo"),
    f"{DAILY} --naive-timezone Asia/Tokyo": lambda: binary(**DAYS, naive_timezone="Asia/Tokyo"),
    f"{BINARY} --window 1d --time seconds --time-unit s": lambda: binary(time="seconds", window="1d", time_unit="s"),
    f"{BINARY} --window 1d --time day --time-format %d/%m/%Y": lambda: binary(
        time="day", window="1d", time_format="%d/%m/%Y"
    ),
    f"binary scores.csv {FLAGS} --labels some.csv --id id": lambda: binary("scores.csv", **LATE),
    f"binary scores.csv {FLAGS} --labels some.csv --id id --label-id y": lambda: binary(
        "scores.csv", **LATE, label_id="y"
    ),
    f"binary scores.csv {FLAGS} --labels some.csv --id id --default-label 0": lambda: binary(
        "scores.csv", **LATE, default_label=0
    ),
    f"binary scores.csv {FLAGS} --labels some.csv --id id --memory 5": lambda: binary("scores.csv", **LATE, memory="5"),
    f"binary scores.csv {FLAGS} --labels all.csv --by-position": lambda: binary(
        "scores.csv", labels="all.csv", by_position=True
    ),
    f"binary {FLAGS} --sql 'from \"rows.csv\" where id > 9'": lambda: binary(se.Query('from "rows.csv" where id > 9')),
    f"binary rows.data {FLAGS} --format csv": lambda: binary("rows.data", format="csv"),
    f"binary carets.csv {FLAGS} --delimiter ^": lambda: binary("carets.csv", delimiter="^"),
    f"binary commas.csv {FLAGS} --decimal ,": lambda: binary("commas.csv", decimal=","),
    f"binary latin.csv {FLAGS} --by shop --encoding latin-1": lambda: binary(
        "latin.csv", by="shop", encoding="latin-1"
    ),
    f'binary quotes.csv {FLAGS} --by shop --quote "\'"': lambda: binary("quotes.csv", by="shop", quote="'"),
    f"binary escapes.csv {FLAGS} --by shop --escape '\\'": lambda: binary("escapes.csv", by="shop", escape="\\"),
    "binary bare.csv --prediction 2 --actual 4 --no-header": lambda: binary(
        "bare.csv", prediction="2", actual="4", header=False
    ),
    f"{BINARY} --missing-value 0.5": lambda: binary(missing_values=["0.5"]),
    "binary rows.csv --prediction gappy --actual y --missing error": lambda: binary(
        settings={"missing": "error"}, prediction="gappy"
    ),
    f"binary book.xlsx {FLAGS} --sheet new": lambda: binary("book.xlsx", sheet="new"),
    "regression total.csv --prediction p --actual w --allow total": lambda: of(
        se.RegressionAccumulator(), "total.csv", prediction="p", actual="w", allow="total"
    ),
    f"{BINARY} --threads 0": lambda: binary(threads=0),
    f"{BINARY} --max-buckets 16": lambda: binary(settings={"max_buckets": 16}),
    f"{BINARY} --max-buckets 16 --exact": lambda: se.exact_ranking(
        "rows.csv", se.BinaryAccumulator(max_buckets=16), **PY
    ),
    f"binary crowd.parquet {FLAGS} --one-pass --bucket-budget 2000": lambda: binary(
        "crowd.parquet", {"bucket_budget": 2000}, tolerance=math.inf
    ),
    f"binary crowd.parquet {FLAGS} --one-pass": lambda: binary("crowd.parquet", tolerance=math.inf),
    f"binary crowd.parquet {FLAGS} --one-pass --focus 0.137:0.1371": lambda: binary(
        "crowd.parquet", {"focus": [(0.137, 0.1371)]}, tolerance=math.inf
    ),
    f"regression rows.csv {FLAGS} --predictors 3": lambda: of(se.RegressionAccumulator(predictors=3), **PY),
    f"regression rows.csv {FLAGS} --quantile 0.9": lambda: of(se.RegressionAccumulator(quantiles=[0.9]), **PY),
    f"regression rows.csv {FLAGS} --extra mase --scale w": lambda: of(
        se.RegressionAccumulator(extra=["mase"]), **PY, scale="w"
    ),
    "forecast rows.csv --actual r --level 0.9=p --level 0.1=q": lambda: of(
        se.ForecastAccumulator([0.1, 0.9]), prediction=["q", "p"], actual="r"
    ),
    "multiclass rows.csv --prediction y --actual z --class 0 --class 1 --class 2": lambda: of(
        se.MulticlassAccumulator(classes=[0, 1, 2]), prediction="y", actual="z"
    ),
    f"{CLASSES} --actual y --no-auc": lambda: classes(auc=False),
    f"{CLASSES} --actual y --logits": lambda: classes(logits=True),
    f"{CLASSES} --one-hot 0=z --one-hot 1=y": classes,
    f"{MULTILABEL} --name a --name b": lambda: labels(["a", "b"]),
    f"{MULTILABEL} --threshold 0.3": lambda: labels(thresholds=[0.3]),
    f"{MULTILABEL} --exclusive": lambda: labels(inclusive=False),
    f"{RANKING} --k 2": lambda: ranking({"k": [2]}),
    f"{RANKING} --gain exponential": lambda: ranking({"gain": "exponential"}),
    f"{RANKING} --lower-is-positive": lambda: ranking({"higher_is_positive": False}),
    "ranking rows.csv --prediction r --actual w --group shop --grouped": lambda: of(
        se.RankingAccumulator(), prediction="r", actual="w", group="shop", grouped=True
    ),
    "mean rows.csv --value p --quantile 0.5": lambda: of(se.MeanAccumulator(quantiles=[0.5]), value="p"),
    "scores rows.csv --prediction p --threshold 0.3": lambda: of(se.ScoreAccumulator(thresholds=[0.3]), prediction="p"),
    "compare mean rows.csv --baseline p --candidate r --by shop --lower-is-better": lambda: se.compare(
        "rows.csv", se.MeanAccumulator(higher_is_better=False), baseline="p", candidate="r", by="shop"
    ),
    f"{COMPARE} --candidate q": lambda: compared(candidate=None, candidates=["r", "q"]),
    f"{COMPARE} --lower-is-positive-for r": lambda: compared(lower_is_positive="r"),
    f"{COMPARE} --cluster user --by shop": lambda: compared(cluster="user", by="shop"),
    "compare binary rows.csv --baseline p --candidate p --actual y --id id --candidate-source other.csv": lambda: (
        compared(candidate="p", id="id", candidate_source="other.csv")
    ),
    f"monitor binary rows.csv {WATCH} --window 1d": lambda: watched(window="1d"),
    f"monitor binary rows.csv {WATCH} --by shop --keep 1d": lambda: watched(by="shop", keep="1d"),
    f"monitor binary rows.csv {WATCH} --reference launch.state": lambda: watched(reference="launch.state"),
    f"monitor binary rows.csv {WATCH} --max-future soon": lambda: watched(max_future="soon"),
    f"monitor binary rows.csv {WATCH} --alert 'acu < 1'": lambda: watched(alerts=["acu < 1"]),
    f"monitor binary rows.csv {WATCH} --min-rows -1": lambda: watched(min_rows=-1),
    f"monitor binary rows.csv {WATCH} --min-coverage 2": lambda: watched(min_coverage=2),
    f"monitor binary rows.csv {WATCH} --webhook nowhere": lambda: watched(webhook="nowhere"),
    f"monitor binary rows.csv {WATCH} --notify nowhere": lambda: watched(notify="nowhere"),
    f"monitor binary rows.csv {WATCH} --rejects rows.csv": lambda: watched(rejects="rows.csv"),
    f"monitor binary rows.csv {WATCH} --state-dir damaged": lambda: watched(state_dir="damaged"),
    f"monitor binary docker.jsonl {WATCH} --unwrap log": lambda: watched("docker.jsonl", unwrap="log"),
    f"monitor binary {JOINED} --label-timeout 1h": lambda: watched("scores.csv", **LATE, label_timeout="1h"),
    f"monitor binary scores.csv {WATCH} --labels twice.csv --id id --label-policy last": lambda: watched(
        "scores.csv", labels="twice.csv", id="id", label_policy="last"
    ),
}
# Its effect is on the order of slices and on verdicts, which JSON does not hold.
UNSEEN_IN_JSON = "--lower-is-better"


@pytest.mark.parametrize("command", CASES)
def test_the_command_and_the_function_agree(cli, command):
    words = shlex.split(command)
    outcome = cli(*words, "--json")
    try:
        expected = CASES[command]().to_dict()
    except se.StreamevalError as error:
        expected = str(error)
    if isinstance(expected, str):
        assert outcome.code
        assert expected in outcome.err
    else:
        assert {name: value for name, value in outcome.json.items() if name != "join"} == json.loads(
            json.dumps(expected)
        )
    on_trial = max(at for at, word in enumerate(words) if word.startswith("--"))
    if words[on_trial] != UNSEEN_IN_JSON:
        assert cli(*words[:on_trial], "--json") != outcome


@pytest.mark.parametrize("group", ["", "compare", "monitor"])
@pytest.mark.parametrize("kind", [kind.name for kind in KINDS])
def test_every_flag_has_a_case(cli, group, kind):
    listed = set(re.findall(r"^  (?:-h, )?(--[\w-]+)", cli(*group.split(), kind, "--help").out, re.MULTILINE))
    assert {"--weight", "--by", "--help"} < listed
    assert listed - {word for command in [*CASES, NOT_IN_PYTHON, TESTED_ELSEWHERE] for word in command.split()} == set()


@pytest.mark.parametrize("kind", KINDS)
def test_the_defaults_that_help_shows_are_the_accumulators(kind):
    settings = inspect.signature(getattr(se, kind.accumulator)).parameters
    shown = {name: getattr(kind, name) for name in settings if getattr(kind, name, None) is not None}
    assert shown == {name: settings[name].default for name in shown}
    assert "missing" in shown
