"""The keywords of the jobs: what they wrap, what an editor knows of them, and which are refused."""

import math
import re
import subprocess
import sys
from dataclasses import fields
from typing import get_type_hints

import pandas as pd
import pytest

import streameval as se
from streameval.inputs.bands import BandedColumn
from streameval.monitor import Monitor
from streameval.options import job, monitor, shared

ROWS = {
    "p": [0.1, 0.4, 0.35, 0.8],
    "y": [0, 0, 1, 1],
    "shop": ["a", "b", "a", "b"],
    "at": ["2024-05-01T09:00", "2024-05-01T23:00", "2024-05-02T09:00", "2024-05-04T09:00"],
}
PAIR = {"prediction": "p", "actual": "y"}
BINARY = se.BinaryAccumulator()
FUNCTIONS = {
    "accumulate": lambda source=ROWS, **options: se.accumulate(source, BINARY, **PAIR, **options),
    "evaluate": lambda source=ROWS, **options: se.evaluate(source, BINARY, **PAIR, **options),
    "exact_ranking": lambda source=ROWS, **options: se.exact_ranking(source, **PAIR, **options),
    "compare": lambda source=ROWS, **options: se.compare(
        source, BINARY, baseline="p", candidate="q", actual="y", **options
    ),
    "Job": lambda source=ROWS, **options: se.Job(source, BINARY, **PAIR, **options),
    "Monitor": lambda **options: Monitor("log.jsonl", BINARY, **PAIR, time="at", window="1h", **options),
}
WINDOWS = {"size": "2d", "step": "1d", "keep": "3d", "timezone": "Asia/Tokyo"}


@pytest.mark.parametrize(
    "given",
    [
        BINARY,
        se.Clustered(BINARY),
        se.Sliced(BINARY, max_slices=5),
        se.Windowed(BINARY, **WINDOWS),
        se.Windowed(se.Sliced(se.Clustered(BINARY), max_slices=5), **WINDOWS),
    ],
    ids=["plain", "clustered", "sliced", "windowed", "all"],
)
def test_the_options_add_the_wrappers_that_are_lacking(given):
    options = {"by": "shop", "cluster": "y", "time": "at"}
    if "Sliced" not in repr(given):
        options["max_slices"] = 5
    if not isinstance(given, se.Windowed):
        options |= {"window" if name == "size" else name: value for name, value in WINDOWS.items()}
    by_hand = se.Windowed(se.Sliced(se.Clustered(BINARY), max_slices=5), **WINDOWS)
    by_hand.update(ROWS["p"], ROWS["y"], by={"shop": ROWS["shop"]}, cluster=ROWS["y"], time=ROWS["at"])
    assert se.accumulate(ROWS, given, **PAIR, **options).to_bytes() == by_hand.to_bytes()
    assert se.evaluate(ROWS, given, **PAIR, **options).to_dict() == by_hand.compute().to_dict()


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (se.Sliced(BINARY), {}, "`by` and Sliced go together"),
        (se.Sliced(BINARY), {"by": []}, "`by` and Sliced go together"),
        (se.Clustered(BINARY), {}, "`cluster` and Clustered go together"),
        (se.Windowed(BINARY), {}, "`time` and Windowed go together"),
        (BINARY, {"time": "at"}, "needs the length of a window"),
        (se.Sliced(BINARY), {"by": "shop", "max_slices": 9}, "max_slices has no effect"),
        (se.Windowed(BINARY), {"time": "at", "window": "1d"}, "window has no effect"),
        (BINARY.copy().update([0.5], [1]), {"by": "shop"}, "already has rows"),
    ],
)
def test_wrappers_and_options_that_disagree_are_refused(given, options, message):
    with pytest.raises(se.InputError, match=message):
        se.accumulate(ROWS, given, **PAIR, **options)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_misspelt_keyword_is_named_with_its_match(name):
    with pytest.raises(TypeError, match=rf"^{name} takes no keyword 'delimeter'; did you mean delimiter\?$"):
        FUNCTIONS[name](delimeter=";")
    with pytest.raises(se.InputError, match=r"takes no keyword 'zzz'$"):
        FUNCTIONS[name](zzz=1)


@pytest.mark.parametrize(
    ("name", "keyword"),
    [("accumulate", "confidence"), ("evaluate", "candidate_source"), ("exact_ranking", "by"), ("compare", "time")],
)
def test_another_functions_keyword_is_refused(name, keyword):
    with pytest.raises(se.InputError, match=f"{name} takes no keyword '{keyword}'"):
        FUNCTIONS[name](**{keyword: "at"})


@pytest.mark.parametrize(
    ("source", "flags", "options"),
    [
        *(("a.csv", f"--{name} 1d", {name: "1d"}) for name in ("window", "step", "keep")),
        ("a.csv", "--timezone UTC", {"timezone": "UTC"}),
        ("a.csv", "--naive-timezone UTC", {"naive_timezone": "UTC"}),
        ("a.csv", "--time-unit s", {"time_unit": "s"}),
        ("a.csv", "--time-format %Y", {"time_format": "%Y"}),
        ("a.csv", "--max-slices 5", {"max_slices": 5}),
        ("a.csv", "--id k", {"id": "k"}),
        ("a.csv", "--label-id k", {"label_id": "k"}),
        ("a.csv", "--by-position", {"by_position": True}),
        ("a.csv", "--default-label 0", {"default_label": 0}),
        ("a.csv", "--memory 2GB", {"memory": "2GB"}),
        ("a.csv", "--sheet one", {"sheet": "one"}),
        ("a.csv", "--allow similar-ids", {"allow": "similar-ids"}),
        ("a.csv", "--allow unfinished", {"allow": "unfinished"}),
        ("*.parquet", "--allow total", {"allow": "total"}),
        ("*.parquet", "--encoding latin-1", {"encoding": "latin-1"}),
        ("a.jsonl.gz", "--delimiter ;", {"delimiter": ";"}),
        ("logs", "--no-header --format jsonl", {"header": False, "format": "jsonl"}),
        ("a.csv", "--one-pass --exact", {"tolerance": math.inf, "exact": True}),
    ],
)
def test_an_option_without_effect_is_refused_alike_before_the_source_is_opened(cli, source, flags, options):
    name, flag = next(iter(options)), flags.split()[0]
    with pytest.raises(se.InputError, match=rf"^{name} \({flag}\) has no effect") as raised:
        FUNCTIONS["Job"](source, **options)
    outcome = cli("binary", source, "--prediction", "p", "--actual", "y", *flags.split())
    assert outcome.code == 2
    assert str(raised.value) in outcome.err


@pytest.mark.parametrize("source", [ROWS, pd.DataFrame(ROWS), [ROWS, ROWS], se.Query("select 1")])
@pytest.mark.parametrize("option", [{"format": "csv"}, {"decimal": ","}, {"header": False}, {"allow": "total"}])
def test_rows_that_are_in_no_file_take_no_option_about_files(source, option):
    with pytest.raises(se.InputError, match=f"^{next(iter(option))} .* has no effect"):
        FUNCTIONS["evaluate"](source, **option)


@pytest.mark.parametrize(
    ("accumulator", "options"),
    [
        (se.RegressionAccumulator(), {"tolerance": 0.01}),
        (se.BinaryAccumulator(max_buckets=None), {"tolerance": 0.01}),
        (BINARY, {"grouped": True}),
    ],
)
def test_an_option_for_another_kind_is_refused(accumulator, options):
    with pytest.raises(se.InputError, match=f"^{next(iter(options))} .* has no effect"):
        se.evaluate(ROWS, accumulator, **PAIR, **options)


def test_a_monitor_refuses_an_option_for_another_format():
    with pytest.raises(se.InputError, match=r"^delimiter .* has no effect"):
        FUNCTIONS["Monitor"](delimiter=";")


def test_an_option_may_suit_only_the_labels_or_the_reference(cli, tmp_path):
    table, carets, frame = tmp_path / "a.parquet", tmp_path / "b.csv", pd.DataFrame(ROWS)
    frame.to_parquet(table)
    frame.to_csv(carets, sep="^", index=False)
    for source in ROWS, table, iter([table]):
        assert FUNCTIONS["evaluate"](source, labels=carets, by_position=True, delimiter="^").auc == 0.75
    for now, then in (table, carets), (carets, table):
        assert cli("drift", now, "--reference", then, "--prediction", "p", "--delimiter", "^", "--json").json["ks"] == 0
    assert "no effect" in cli("drift", table, "--reference", table, "--prediction", "p", "--delimiter", "^").err


@pytest.mark.parametrize("accumulator", [BINARY, se.RegressionAccumulator()])
def test_an_infinite_tolerance_is_one_pass_for_every_kind(accumulator):
    once = se.accumulate(ROWS, accumulator, **PAIR).compute().to_dict()
    assert se.evaluate(ROWS, accumulator, **PAIR, tolerance=math.inf).to_dict() == once
    rows = ROWS | {"q": ROWS["p"][::-1]}
    assert se.compare(rows, accumulator, baseline="p", candidate="q", actual="y", tolerance=math.inf).n == 4


def test_a_job_gives_the_state_the_join_and_the_origin(tmp_path):
    pd.DataFrame({"id": [1, 2, 3], "p": [0.2, 0.9, 0.5]}).to_csv(tmp_path / "scores.csv", index=False)
    labels, opened = {"id": [2, 1, 8, 9], "y": [1, 0, 0, 0]}, []
    found = se.Job(tmp_path / "scores.csv", BINARY, **PAIR, labels=labels, id="id").run(on_open=opened.extend)
    assert found.state == se.BinaryAccumulator().update([0.2, 0.9, 0.5], [0, 1, None])
    assert (found.result.auc, found.join) == (1, se.JoinCounts(matched=2, unlabelled=1, unused_labels=2))
    assert (found.origin, opened) == ("scores.csv, with labels from the labels", [str(tmp_path / "scores.csv")])


def test_load_takes_a_monitors_folder(tmp_path):
    pd.DataFrame(ROWS).to_csv(tmp_path / "log.csv", index=False)
    with Monitor(tmp_path / "log.csv", BINARY, **PAIR, time="at", window="1d", state_dir=tmp_path / "state") as watcher:
        watcher.run(once=True)
    assert se.load(tmp_path / "state") == se.Windowed(BINARY, size="1d").update(ROWS["p"], ROWS["y"], time=ROWS["at"])
    with pytest.raises(se.StateError, match="not a monitor's"):
        se.load(tmp_path)


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        (job.JobOptions, [job.JobKeywords, job.CompareKeywords, job.ExactKeywords]),
        (monitor.MonitorOptions, [monitor.MonitorKeywords]),
    ],
)
def test_editors_know_every_option_and_its_type(options, keywords):
    def hints(annotated):
        found = get_type_hints(annotated, localns={"BandedColumn": BandedColumn, "Accumulator": se.Accumulator})
        return {(name, hint) for name, hint in found.items() if name not in shared.InputKeywords.__annotations__}

    assert set().union(*map(hints, keywords)) == hints(options)
    assert len(hints(options)) == len(fields(options))


TYPED = """
from typing import Any, assert_type
import streameval as se
from streameval import BinaryResult as B, SlicedResult as S, WindowedResult as W

plain = se.BinaryAccumulator()
assert_type(se.evaluate("a", plain, prediction="p", actual="y", cluster="u"), B)
assert_type(se.evaluate("a", plain, by="k"), S[B])
assert_type(se.evaluate("a", se.Sliced(plain), by="k"), S[B])
assert_type(se.evaluate("a", plain, time="t", window="1d"), W[B])
assert_type(se.evaluate("a", plain, by="k", time="t", window="1d"), W[S[B]])
assert_type(se.evaluate("a", se.Windowed(plain), by="k", time="t"), W[S[B]])
assert_type(se.evaluate("a", se.Windowed(se.Sliced(plain)), by="k", time="t"), W[S[B]])
assert_type(se.accumulate("a", plain), se.BinaryAccumulator)
assert_type(se.accumulate("a", plain, cluster="u"), se.Clustered[B])
assert_type(se.accumulate("a", plain, by="k"), se.Sliced[B])
assert_type(se.accumulate("a", se.Sliced(plain), by="k", time="t", window="1d"), se.Windowed[S[B]])
assert_type(se.compare("a", plain, baseline="p", candidate="q"), se.ComparisonResult)
assert_type(se.compare("a", plain, baseline="p", candidate="q", by="k"), S[se.ComparisonResult])
assert_type(se.exact_ranking("a", prediction="p", actual="y"), B)
assert_type(se.drift("a", plain), se.DriftResult)
assert_type(se.drift("a", se.Sliced(plain)), S[se.DriftResult])
assert_type(se.drift("a", se.Windowed(plain)), W[se.DriftResult])
assert_type(se.drift("a", se.Windowed(se.Sliced(plain))), W[S[se.DriftResult]])
assert_type(se.load("a"), se.Accumulator[Any])
se.exact_ranking("a", prediction="p", actual="y", treads=2)
"""


@pytest.mark.long
def test_a_type_checker_can_tell_what_each_function_returns(request, tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", tmp_path / "user.py"]
    report = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True).stdout
    [error] = re.findall(r"user.py:\d+: error: (.*)", report)
    assert '"treads"' in error


def test_each_name_that_editors_see_can_be_loaded():
    assert {"evaluate", "Job", "BinaryResult"} <= set(se.__all__)
    assert [getattr(se, name).__name__ for name in se.__all__] == se.__all__


def test_a_misspelt_keyword_is_named_although_it_was_needed():
    with pytest.raises(TypeError, match="'basline'; did you mean baseline"):
        se.compare({}, se.BinaryAccumulator(), basline="p", candidate="q", actual="y")
    with pytest.raises(TypeError, match="'predicton'; did you mean prediction"):
        se.exact_ranking({}, predicton="p", actual="y")
