"""`evaluate` and the commands read crowded scores again, and other scores once."""

import io
import re
import sys
from importlib import import_module

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import streameval as se
from streameval.jobs.focus import refined
from tests import shapes
from tests.cases import take
from tests.metrics.test_bounds import assert_bounds_hold, by_sorting

PAIR = {"prediction": "p", "actual": "y"}
FLAGS = ("--prediction", "p", "--actual", "y")
ROWS = 200_000


@pytest.fixture
def passes(monkeypatch):
    """Has an item for each pass that was made."""
    module, made = import_module("streameval.jobs.executors"), []
    fold = module.fold
    monkeypatch.setattr(module, "fold", lambda *arguments: made.append(1) or fold(*arguments))
    return made


def rows_of(shape, n=ROWS):
    return dict(zip("py", shapes.rows(shape, n), strict=True))


def width(result):
    return result.auc_bounds[1] - result.auc_bounds[0]


def assert_tight(result, scores, labels):
    assert_bounds_hold(result, by_sorting(scores, labels))
    assert width(result) <= 1e-4


@pytest.mark.parametrize("shape", shapes.EVERYDAY + shapes.HARD)
def test_every_shape_ends_tight_and_only_hard_ones_are_read_twice(shape, passes):
    rows = rows_of(shape, 2_000_000 if shape == "cluster" else ROWS)
    assert_tight(se.evaluate(rows, se.BinaryAccumulator(), **PAIR), rows["p"], rows["y"])
    assert len(passes) == (2 if shape in shapes.HARD else 1)


@pytest.mark.mostly_long
@pytest.mark.parametrize("shape", ["overconfident", "saturated", "float32"])
@pytest.mark.parametrize("sign", [1, -1])
def test_scores_crowded_against_100(shape, sign, passes):
    scores, labels = shapes.rows(shape, 500_000)
    percent = 100 * scores.astype(np.float64)
    result = se.evaluate({"p": percent, "y": labels}, se.BinaryAccumulator(higher_is_positive=sign > 0), **PAIR)
    assert_tight(result, sign * percent, labels)
    assert 1 < len(passes) <= 5


def test_hundreds_of_repeated_scores():
    rows, rng = rows_of("ordinary", 400_000), np.random.default_rng(0)
    rows["p"][:280_000] = rng.choice(rows["p"][:300], 280_000)
    assert_tight(se.evaluate(rows, se.BinaryAccumulator(), **PAIR), rows["p"], rows["y"])


def test_only_the_ranking_changes():
    rows, accumulator = rows_of("crowd"), se.BinaryAccumulator(thresholds=[0.137, 0.5])
    first = se.accumulate(rows, accumulator, **PAIR).compute(confidence=0.9)
    last = se.evaluate(rows, accumulator, **PAIR, confidence=0.9)
    assert (last.log_loss, last.confusion, last.confidence) == (first.log_loss, first.confusion, 0.9)
    assert accumulator == se.BinaryAccumulator(thresholds=[0.137, 0.5])


@pytest.mark.parametrize("scale", [1, 100])
def test_fractional_weights_are_not_taken_for_a_change(scale):
    rows = rows_of("crowd") | {"w": np.full(ROWS, 0.1)}
    rows["p"] *= scale
    result = se.evaluate(rows, se.BinaryAccumulator(), **PAIR, weight="w")
    assert width(result) <= 1e-4
    assert result.auc == pytest.approx(by_sorting(rows["p"], rows["y"])[0], abs=1e-4)


@pytest.mark.parametrize("crowded", ["slice", "window", "slice of a window"])
def test_a_crowd_that_only_one_part_notices(crowded, passes):
    """With 1,024 buckets the tolerance is 0.0064, which the crowd passes only within its own part."""
    rows, place = rows_of("ordinary", 120_000), np.arange(120_000)
    rows |= {"shop": place % 4, "at": place // 4 % 4 * 3600}
    is_own = np.ones(len(place), bool)
    is_own &= rows["shop"] == 1 if "slice" in crowded else True
    is_own &= rows["at"] == 3600 if "window" in crowded else True
    rows["p"][np.flatnonzero(is_own)[: is_own.sum() // 6]] = 0.137 + np.arange(is_own.sum() // 6) / 1e15
    accumulator = se.Windowed(se.Sliced(se.BinaryAccumulator(max_buckets=1024)), size="1h")
    if crowded != "slice of a window":
        rows["p"][is_own] = np.random.default_rng(0).permutation(rows["p"][is_own])
        rows["at" if crowded == "slice" else "shop"] *= 0
    rows["at"] += 1_700_002_800

    def part(result):
        window = result.overall if crowded == "slice" else result.windows[1].result
        return window.overall if crowded == "window" else window.slices[1].result

    arguments = {**PAIR, "by": "shop", "time": "at", "time_unit": "s"}
    first = se.accumulate(rows, accumulator, **arguments).compute()
    assert width(first.overall.overall) < 0.0064 < width(part(first))
    last = part(se.evaluate(rows, accumulator, **arguments))
    assert_bounds_hold(last, by_sorting(rows["p"][is_own], rows["y"][is_own]))
    assert (width(last) <= 0.0064, len(passes)) == (True, 3)


@pytest.mark.parametrize("repeats", ["none", "a fallback", "a crowd"])
def test_multiclass_is_read_again_for_a_crowd_but_not_for_a_fallback_or_its_few_buckets(repeats, passes):
    rng = np.random.default_rng(0)
    matrix, actual = rng.dirichlet([1, 2, 3], 60_000), rng.integers(0, 3, 60_000)
    if repeats != "none":
        matrix[:20_000] = [0.2, 0.3, 0.5] + rng.integers(50, size=(20_000, 3)) / 1e12 * (repeats == "a crowd")
    rows = dict(zip("abc", matrix.T, strict=True)) | {"y": actual}
    result = se.evaluate(rows, se.MulticlassAccumulator(classes=3), prediction=list("abc"), actual="y")
    assert len(passes) == 1 + (repeats == "a crowd")
    assert repeats != "none" or width(result.macro) > 1e-4
    for at, each in enumerate(result.classes):
        low, high = each.auc_bounds
        assert low <= by_sorting(matrix[:, at], actual == at)[0] <= high < low + 8e-4


@pytest.mark.mostly_long
@pytest.mark.parametrize("keep", [None, "9d"])
@pytest.mark.parametrize("shape", [*shapes.EVERYDAY, "crowd"])
def test_bounds_that_only_the_budget_made_wide_are_not_chased(shape, keep, passes):
    """The crowd is in just one of the small slices."""
    rows = rows_of("ordinary" if shape == "crowd" else shape) | {"shop": np.arange(ROWS) // 2_000}
    rows["p"][:2_000], rows["y"][:2_000] = shapes.rows(shape, 2_000, 1)
    accumulator = se.Windowed(se.Sliced(se.BinaryAccumulator(bucket_budget=1)), size="1d", keep=keep)
    result = se.evaluate(rows | {"at": np.zeros(ROWS, "datetime64[D]")}, accumulator, **PAIR, by="shop", time="at")
    assert len(passes) == 1 + (shape == "crowd")
    assert shape == "rare" or width(result.overall.slices[0].result) < 0.0064


def test_clusters_in_slices_keep_their_intervals():
    rows = rows_of("crowd") | {"user": np.arange(ROWS) // 50, "shop": np.arange(ROWS) % 10 == 0}
    accumulator = se.Sliced(se.Clustered(se.BinaryAccumulator()))
    result = se.evaluate(rows, accumulator, **PAIR, cluster="user", by="shop")
    assert_tight(result.overall, rows["p"], rows["y"])
    assert_tight(result.slices[0].result, rows["p"][~rows["shop"]], rows["y"][~rows["shop"]])
    assert 0 < result.overall.auc_ci[1] - result.overall.auc_ci[0] < 0.01


def test_rows_that_expire_are_not_taken_for_a_change():
    rows = rows_of("crowd") | {"at": 1_700_002_800 + np.arange(ROWS) % 4 * 3600}
    accumulator = se.Windowed(se.BinaryAccumulator(max_buckets=4096), size="1h", keep="2h")
    orders = iter([np.argsort(rows["at"]), *[np.argsort(-rows["at"])] * 4])

    def read(blanks):
        parts = np.array_split(next(orders), 4)
        return [se.accumulate([take(rows, part) for part in parts], blanks[0], **PAIR, time="at", time_unit="s")]

    result = refined(read([accumulator]), read, "the log", 1e-4)[0].compute()
    assert (result.expired, width(result.overall) < 0.0016) == (ROWS // 4, True)


def test_the_tolerance_decides(passes):
    assert width(se.evaluate(rows_of("crowd"), se.BinaryAccumulator(), **PAIR, tolerance=0.5)) > 0.1
    assert len(passes) == 1
    se.evaluate(rows_of("crowd"), se.BinaryAccumulator(max_buckets=16), **PAIR, tolerance=0)
    assert 3 <= len(passes) <= 6
    with pytest.raises(se.InputError, match="tolerance must be"):
        se.evaluate(rows_of("crowd"), se.BinaryAccumulator(), **PAIR, tolerance=-1)


def test_a_given_focus_is_narrowed_unless_it_is_already_four_deep(passes):
    rows = rows_of("crowd")
    assert_tight(se.evaluate(rows, se.BinaryAccumulator(focus=(0, 1)), **PAIR), rows["p"], rows["y"])
    deepest = se.BinaryAccumulator(focus=[(0, end) for end in (1, 2, 3, 4)])
    assert width(se.evaluate(rows, deepest, **PAIR)) > 0.1
    assert len(passes) == 3


def test_kinds_without_an_auc_take_one_pass(passes):
    rows = rows_of("crowd")
    assert se.evaluate(rows, se.ScoreAccumulator(), prediction="p").mean == pytest.approx(rows["p"].mean())
    assert se.evaluate(rows, se.MeanAccumulator(quantiles=[0.5]), value="p").n == ROWS
    assert len(passes) == 2


def test_rows_that_cannot_be_read_again_get_a_note():
    rows = rows_of("crowd")
    stream = se.evaluate(iter([rows]), se.BinaryAccumulator(), **PAIR)
    earlier = se.evaluate(rows, se.BinaryAccumulator().update([0.5], [1]), **PAIR)
    assert (stream.n, earlier.n) == (ROWS, ROWS + 1)
    assert all("--focus" in " ".join(result.notes) for result in (stream, earlier))


def test_labels_from_another_source():
    rows, ids = rows_of("crowd"), np.arange(ROWS)
    labels = {"id": ids[::-1], "y": rows["y"][::-1]}
    result = se.evaluate({"id": ids, "p": rows["p"]}, se.BinaryAccumulator(), **PAIR, labels=labels, id="id")
    assert_tight(result, rows["p"], rows["y"])


CHANGES = {
    "a row fewer": lambda p, y: (p[1:], y[1:]),
    "a label": lambda p, y: (p, np.append(~y[0], y[1:])),
    "a score": lambda p, y: (np.append(p[0] / 2, p[1:]), y),
    "the highest score": lambda p, y: (np.where(p == p.max(), (p + p.max().round()) / 2, p), y),
    "labels swapped": lambda p, y: (p, y[::-1]),
}


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize("change", CHANGES)
def test_a_source_that_changed(change, scale):
    scores, labels = shapes.rows("crowd", 20_000)
    first = se.BinaryAccumulator(max_buckets=1024).update(scale * scores, labels)

    def read(blanks):
        return [blank.update(*CHANGES[change](scale * scores, labels)) for blank in blanks]

    with pytest.raises(se.InputError, match="the log changed between"):
        refined([first], read, "the log", 1e-4)


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    path = tmp_path_factory.mktemp("crowded") / "crowd.parquet"
    pq.write_table(pa.table(rows_of("crowd")), path)
    return path


def test_the_command_decides_a_gate_and_saves_the_first_pass(cli, crowd, tmp_path):
    auc = by_sorting(*shapes.rows("crowd", ROWS))[0]
    gate = "--require", f"auc >= {auc - 0.001}"
    low, high = cli("binary", crowd, *FLAGS, *gate, "--json", "--save", tmp_path / "a.state").json["auc_bounds"]
    assert low <= auc <= high < low + 1e-4
    assert se.load(tmp_path / "a.state") == se.BinaryAccumulator().update(*shapes.rows("crowd", ROWS))
    assert cli("binary", crowd, *FLAGS, *gate, "--one-pass").code == 3


def test_the_command_refuses_a_file_that_changed(cli, tmp_path, monkeypatch):
    module, table, path = import_module("streameval.jobs.focus"), pa.table(rows_of("crowd")), tmp_path / "log.parquet"
    pq.write_table(table, path)
    choose = module.crowded_ranges
    monkeypatch.setattr(module, "crowded_ranges", lambda *given: pq.write_table(table[1:], path) or choose(*given))
    outcome = cli("binary", path, *FLAGS)
    assert (outcome.code, outcome.out) == (1, "")
    assert "log.parquet changed between" in outcome.err


def test_the_flag_in_the_note_about_a_pipe_can_be_pasted(cli, monkeypatch):
    rows, text = rows_of("crowd"), io.BytesIO()
    rows["p"] -= 1
    pyarrow.csv.write_csv(pa.table(rows), text)

    def piped(*flags):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.getvalue()))))
        return cli("binary", "-", *FLAGS, "--json", *flags)

    [flag] = re.findall(r"\((--focus\s[^)]+)\)", piped().err)
    low, high = piped(*flag.split()).json["auc_bounds"]
    assert low <= by_sorting(rows["p"], rows["y"])[0] <= high < low + 1e-4


@pytest.mark.parametrize("text", ["low", "1:2:3", "0.5:", "2:1", "nan"])
def test_a_bad_focus_is_bad_usage(cli, crowd, text):
    outcome = cli("binary", crowd, *FLAGS, "--focus", text)
    assert outcome.code == 2
    assert "focus" in outcome.err
