"""Labels joined by a key. The expected states come from rows that pandas joined."""

import datetime
import re
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import streameval as se

COLUMNS = {"prediction": "p", "actual": "y"}
FLAGS = ("a.csv", "--labels", "b.csv", "--id", "id", "--prediction", "p", "--actual", "y")


def write(frame, name):
    if name.endswith(".jsonl"):
        Path(name).write_text("".join(f"{pd.io.json.ujson_dumps(row, 15)}\n" for row in frame.to_dict("records")))
    else:
        (frame.to_csv if name.endswith(".csv") else frame.to_parquet)(name, index=False)
    return name


def files(predictions, labels):
    Path("a.csv").write_text(predictions)
    Path("b.csv").write_text(labels)


def two_sides(n=3000):
    """Some ids have many predictions, some none, and some no label."""
    random = np.random.default_rng(0)
    predictions = pd.DataFrame({"id": random.integers(0, n, n), "p": random.integers(0, 1024, n) / 1024})
    predictions["other"] = random.integers(0, 1024, n) / 1024
    labels = pd.DataFrame({"id": random.permutation(n)[: n * 3 // 4]})
    labels["y"] = random.integers(0, 2, len(labels))
    return predictions, labels


def joined(source, labels, accumulator=None, **arguments):
    return se.accumulate(
        source, accumulator or se.BinaryAccumulator(), labels=labels, **{"id": "id", **COLUMNS, **arguments}
    )


def plain(frame, accumulator=None, **arguments):
    return se.accumulate(frame, accumulator or se.BinaryAccumulator(), **{**COLUMNS, **arguments})


@pytest.mark.parametrize("source", ["a.csv", "a.parquet", "a.jsonl"])
@pytest.mark.parametrize("labels", ["b.csv", "b.parquet", "b.jsonl"])
def test_any_two_formats_give_the_bytes_of_the_joined_rows(source, labels):
    ours, theirs = two_sides()
    total = joined(write(ours, source), write(theirs, labels))
    assert total.to_bytes() == plain(ours.merge(theirs, how="left")).to_bytes()


def test_the_command_counts_what_met(cli):
    ours, theirs = two_sides()
    write(ours, "a.csv")
    write(pd.concat([theirs, theirs[:100]]), "b.csv")
    both = ours.merge(theirs)
    counts = {
        "matched": len(both),
        "unlabelled": len(ours) - len(both),
        "unused_labels": (~theirs.id.isin(ours.id)).sum(),
    }
    found = cli("binary", *FLAGS, "--json").json
    assert (found["join"], found["skipped"]) == (counts, counts["unlabelled"])
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(both.y, both.p), abs=1e-14)
    out = cli("binary", *FLAGS, "--html", "report.html").out
    assert "from a.csv, with labels from b.csv" in out
    assert ["Unused", "labels", str(counts["unused_labels"])] in [line.split() for line in out.splitlines()]
    assert "Unused labels" in Path("report.html").read_text(encoding="utf-8")


def test_prediction_and_actual_may_share_a_name(cli):
    files("id,v\n1,10\n2,20\n", "id,v\n2,23\n1,11\n")
    done = cli("regression", *FLAGS[:5], "--prediction", "v", "--actual", "v", "--json", "--require", "mae < 3")
    assert (done.json["mae"], "itself" in done.err) == (2, False)


@pytest.mark.parametrize("source", ["a.csv", "a.parquet", "a.jsonl"])
def test_other_columns_come_from_the_source_or_else_the_labels(source):
    ours, theirs = two_sides()
    ours["shop"], theirs["shop"] = "ours " + (ours.id % 3).astype(str), "theirs"
    theirs["w"] = theirs.id % 4
    theirs["area"] = np.array(["é", "b", None])[theirs.id % 3]
    theirs["at"] = pd.Timestamp("2024-05-01", tz="Asia/Tokyo") + pd.to_timedelta(theirs.id, "min")
    accumulator = se.Windowed(se.Sliced(se.BinaryAccumulator()), size="6h")
    grouping = {"weight": "w", "by": ["shop", "area"], "time": "at"}
    total = joined(write(ours, source), write(theirs, "b.parquet"), accumulator, **grouping)
    assert total == plain(ours.merge(theirs.drop(columns="shop"), how="left"), accumulator, **grouping)


def test_files_of_one_side_may_differ_in_their_types():
    ours, theirs = two_sides()
    ours["at"] = pd.Timestamp("2024-05-01") + pd.to_timedelta(ours.id, "min")
    theirs["area"] = theirs.id % 3
    sources = [write(ours[:1000], "a.csv"), write(ours[1000:], "a.parquet")]
    labels = [write(theirs[:1500].astype({"y": bool}), "b.parquet"), write(theirs[1000:], "b.csv")]
    accumulator = se.Windowed(se.Sliced(se.BinaryAccumulator()), size="6h")
    expected = plain(ours.merge(theirs, how="left"), accumulator, by="area", time="at")
    assert joined(sources, labels, accumulator, by="area", time="at") == expected


def test_class_scores_meet_text_labels():
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], 300)
    names = np.array(["NA", "b", "c"])[np.arange(300) % 3]
    pq.write_table(pa.table({"id": range(300), "p": list(scores)}), "a.parquet")
    write(pd.DataFrame({"id": range(300), "y": names})[::-1], "b.csv")
    accumulator = se.MulticlassAccumulator(classes=["NA", "b", "c"])
    assert joined("a.parquet", "b.csv", accumulator) == accumulator.empty().update(scores, names)


BIG = 2**63 - 2
UUIDS = [uuid.UUID(int=7), uuid.UUID(int=8)]
DAYS = [datetime.date(2024, 5, 1), datetime.date(2024, 5, 2)]


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([7, 8], ["7", "8"]),
        ([7.0, 8.0], np.uint8([7, 8])),
        ([7.5, 8.0], ["7.5", "8"]),
        ([BIG, BIG + 1], [str(BIG), str(BIG + 1)]),
        (np.uint64([BIG, BIG + 3]), [str(BIG), str(BIG + 3)]),
        (["caf\u00e9", "x"], ["cafe\u0301", "x"]),
        (["7", "007"], pd.Categorical(["7", "007"])),
        (UUIDS, list(map(str, UUIDS))),
        (DAYS, list(map(str, DAYS))),
    ],
)
def test_ids_meet_as_keys_do(first, second, swap):
    first, second = (second, first) if swap else (first, second)
    total = joined({"id": first, "p": [1, 2]}, {"id": second, "y": [1, 4]}, se.RegressionAccumulator()).compute()
    assert (total.n, total.mae) == (2, 1)


def test_another_spelling_of_a_number_is_another_id():
    assert joined({"id": ["007", "7.0", "7", "+7"], "p": [0.5] * 4}, {"id": [7], "y": [1]}).compute().n == 1


def test_an_id_that_has_lost_digits_is_refused():
    with pytest.raises(se.InputError, match=r"the labels, row 2, column 'id'.*lost its last digits"):
        joined({"id": [1], "p": [0.5]}, {"id": [1.0, float(BIG)], "y": [1, 0]})


def test_several_ids_with_names_of_their_own(cli):
    name = 'x"; DROP TABLE labels; --'
    write(pd.DataFrame({name: [1, 1, 11], "item": ["1a", "b", "a"], "p": [1, 2, 3]}), "it's.parquet")
    write(pd.DataFrame({"user": [11, 1, 1], "thing": ["a", "b", "1a"], "y": [30, 20, 10]}), "b.csv")
    ids = ["--id", name, "--id", "item", "--label-id", "user", "--label-id", "thing"]
    assert cli("regression", "it's.parquet", *FLAGS[1:3], *FLAGS[5:], *ids, "--json").json["mape"] == pytest.approx(90)


def test_a_null_id_matches_nothing(cli):
    files("id,p\n,0.2\n1,0.9\n", "id,y\n,0\n,1\n1,1\n")
    assert cli("binary", *FLAGS, "--json").json["join"] == {"matched": 1, "unlabelled": 1, "unused_labels": 2}


@pytest.mark.parametrize(
    ("command", "default", "field", "value"), [("binary", "0", "negatives", 2), ("regression", "0.5", "mae", 0.25)]
)
def test_a_default_label_is_for_ids_that_are_not_listed(cli, command, default, field, value):
    files("id,p\n1,0.25\n2,0.75\n3,0.75\n4,0.1\n", "id,y\n3,1\n4,\n")
    found = cli(command, *FLAGS, "--default-label", default, "--json").json
    assert (found[field], found["skipped"], found["join"]["unlabelled"]) == (value, 1, 2)


def test_a_default_label_may_be_a_word():
    total = joined(
        {"id": [1, 2], "p": [0.2, 0.9]},
        {"id": [2], "y": ["fraud"]},
        se.BinaryAccumulator(positive="fraud"),
        default_label="ok",
    )
    assert total.compute().auc == 1


def test_a_plain_repeat_is_one_label(cli):
    files("id,p\nk7,.2\nk8,.9\n", "id,y\nk7,0\nk8,\nk7,0.0\nk8,true\nk8,1\n")
    found = cli("binary", *FLAGS, "--json").json
    assert (found["n"], found["auc"]) == (2, 1)


@pytest.mark.parametrize(
    ("labels", "more", "parts"),
    [
        ("id,y\nk7,0\nk8,1\nk7,1\n", (), ["id='k7'", "0 (b.csv, line 2) and 1 (b.csv, line 4)"]),
        ("id,y\nk7,0\nk9,1\nk9,0\n", (), ["id='k9'"]),
        ("id,y,w\nk7,0,1\nk7,0,2\n", ("--weight", "w"), ["id='k7'", "'w'", "line 3"]),
        ("id,y\nK7,0\n", (), ["no id in a.csv is in b.csv", "id='k7'", "id='K7'"]),
        ("id,y\nK7,0\n", ("--default-label", "0"), ["no id in a.csv is in b.csv"]),
        ("id,y\n,0\n", (), ["no id at all"]),
        ("id,y\n", (), ["b.csv: there are no labels"]),
        ("id,y\nk7,0\n\nk8,1,1\n", (), ["b.csv, line 4", "expected 2 cells"]),
        ("id,y\nk7,0\n\nk8,2\n", (), ["a.csv, line 3, with b.csv, line 4, column 'y'", "the label 2"]),
        ("id,y\nk7,0\n", ("--missing", "error"), ["a.csv, line 3, which has no label"]),
        ("id,y\nk7,0\n", ("--by", "area"), ["b.csv: there is no column 'area'", "not in a.csv either"]),
        ("key,y\nk7,0\n", (), ["b.csv: there is no column 'id'"]),
    ],
)
def test_a_fault_in_the_labels_is_named(cli, labels, more, parts):
    files("id,p\nk7,.2\nk8,.9\n", labels)
    done = cli("binary", *FLAGS, *more)
    assert done.code == 1
    assert [part for part in parts if part not in done.err] == []


@pytest.mark.long
def test_an_error_deep_in_a_large_file_names_its_line():
    n = 700_000
    rows = pd.DataFrame({"id": np.arange(n), "p": 0.5, "w": np.where(np.arange(n) == 654_321, -1, 1)})
    labels = write(pd.DataFrame({"id": np.arange(n)[::-1], "y": 1}), "b.parquet")
    with pytest.raises(se.InputError, match=r"a.csv, line 654,323, with b.parquet, row 45,679, column 'w'"):
        joined(write(rows, "a.csv"), labels, weight="w")


def test_threads_that_meet_different_labels_still_name_a_row():
    ids = np.arange(1_500_000)
    labels = {"id": ids, "y": np.where(ids < 750_000, 0, -1)}
    with pytest.raises(se.InputError, match=r"the labels, row .* two labels"):
        joined({"id": ids, "p": ids / len(ids)}, labels, threads=2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--labels", "b.csv"), "--by-position"),
        (("--labels", "b.csv", "--id", "id", "--by-position"), "either by a key"),
        (("--id", "id"), "--labels"),
        (("--labels", "b.csv", "--by-position", "--default-label", "0"), "--id"),
        (("--labels", "b.csv", "--id", "a", "--id", "b", "--label-id", "c"), "one column for each"),
        (("--labels", "b.csv", "--id", "id", "--output", "b.csv"), "would be overwritten"),
    ],
)
def test_flags_that_do_not_go_together(cli, flags, message):
    files("id,p\n1,.2\n", "id,y\n1,0\n")
    done = cli("binary", "a.csv", *FLAGS[5:], *flags)
    assert (done.code, message in " ".join(done.err.split())) == (2, True)


def test_jobs_with_two_passes_may_join_sources_that_can_be_read_once(cli):
    ours, theirs = two_sides()
    both = ours.merge(theirs, how="left")
    small = se.BinaryAccumulator(max_buckets=64)
    exact = se.exact_ranking(iter([ours]), small, labels=iter([theirs]), id="id", **COLUMNS)
    assert exact.auc == pytest.approx(metrics.roc_auc_score(both.dropna().y, both.dropna().p), abs=1e-14)
    models = {"baseline": "p", "candidate": "other", "actual": "y"}
    expected = se.compare(both, se.BinaryAccumulator(), **models)
    assert se.compare(iter([ours]), se.BinaryAccumulator(), labels=theirs, id="id", **models) == expected
    write(ours, "a.csv"), write(theirs, "b.csv")
    found = cli("compare", "binary", *FLAGS[:5], *(f"--{flag}={name}" for flag, name in models.items()), "--json").json
    assert (found["auc"]["z"], found["join"]["matched"]) == (expected.auc.z, expected.n)


def test_a_source_that_can_be_read_once_says_why_the_labels_were_not_searched():
    with pytest.raises(se.InputError, match="If 'w' is in the labels"):
        joined(iter([{"id": [1], "p": [0.5]}]), {"id": [1], "y": [1], "w": [2]}, weight="w")


def test_a_mean_takes_its_keys_from_the_labels():
    arguments = {"labels": {"id": [2, 1], "area": ["n", "s"]}, "id": "id", "value": "v", "by": "area"}
    total = se.accumulate({"id": [1, 1, 2], "v": [1, 2, 7]}, se.Sliced(se.MeanAccumulator()), **arguments)
    assert [(part.key["area"], part.result.mean) for part in total.compute().slices] == [("n", 7), ("s", 1.5)]


def test_dask_users_are_sent_to_their_engine():
    frame = pytest.importorskip("dask.dataframe").from_pandas(two_sides()[0], 2)
    with pytest.raises(se.InputError, match="join them in that engine"):
        joined(frame, two_sides()[1])


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    files("id,p\n1,.2\n", "id,y\n1,0\n")
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert 'pip install ".[sql]"' in cli("binary", *FLAGS).err


@pytest.fixture
def large():
    """Their tables take about 100 MB."""
    n, random = 4_000_000, np.random.default_rng(0)
    ids, scores, labels = random.permutation(n), random.random(n), random.random(n) < 0.3
    order = random.permutation(n)
    pq.write_table(pa.table({"id": ids, "p": scores}), "a.parquet")
    pq.write_table(pa.table({"id": ids[order], "y": labels[order]}), "b.parquet")
    return scores, labels


@pytest.mark.long
def test_a_join_beyond_memory(large):
    assert joined("a.parquet", "b.parquet", memory="80MB") == se.BinaryAccumulator().update(*large)
    with pytest.raises(se.InputError, match="raise memory"):
        joined("a.parquet", "b.parquet", memory="1MB")


@pytest.mark.long
@pytest.mark.parametrize(("sign", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_a_signal_leaves_no_temporary_file(large, folder, sign, code):
    flags = ["a.parquet", "--labels", "b.parquet", *FLAGS[3:], "--memory", "80MB"]
    with subprocess.Popen([sys.executable, "-m", "streameval", "binary", *flags], stderr=subprocess.PIPE) as process:
        while process.poll() is None and not list(folder.glob("scratch/*/*")):
            time.sleep(0.01)
        process.send_signal(sign)
        assert (process.communicate()[1].strip(), process.returncode) == (b"", code)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["0007", "1000"], [7, 1000]),
        ([7, 1000], ["007", "1000"]),
        (["-7.0", "a"], ["-7", "a"]),
        (["1e+05", "7"], [100_000, 7]),
    ],
)
def test_ids_that_differ_only_in_their_zeros(ours, theirs):
    sides = {"id": [*ours, ours[1]], "p": [0.9, 0.1, 0.2]}, {"id": theirs, "y": [1, 0]}
    with pytest.raises(se.InputError, match=f"id='{re.escape(str(ours[0]))}'.* id='{theirs[0]}'.*--allow similar-ids"):
        joined(*sides, default_label=0)


def test_similar_ids_that_are_two():
    sides = {"id": ["07", "8", "a"], "p": [0.9, 0.1, 0.2]}, {"id": ["7", "8", "b"], "y": [1, 0, 1]}
    assert joined(*sides, allow="similar-ids").compute().n == 1
    sides = {"id": ["07", "7", "009"], "p": [0.9, 0.1, 0.2]}, {"id": ["7", "008", "0090"], "y": [1, 0, 1]}
    assert joined(*sides).compute().n == 1


@pytest.mark.parametrize(
    ("zone", "step", "spelling"),
    [
        *((None, "h", text) for text in (None, "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d %H:%M")),
        (None, "D", "%Y-%m-%d %H:%M:%S"),
        (None, "D", "%Y-%m-%d"),
        (None, "250ms", None),
        (None, "500ns", None),
        ("UTC", "h", "%Y-%m-%dT%H:%M:%SZ"),
        ("UTC", "h", "%Y-%m-%d %H:%M:%S UTC"),
        ("Europe/London", "h", None),
    ],
)
def test_times_as_ids_match_however_they_are_written(zone, step, spelling):
    times, values = pd.date_range("2024-03-30", periods=48, freq=step, tz=zone), np.arange(48)
    pd.DataFrame({"id": times, "p": values}).to_parquet("a.parquet")
    pd.DataFrame({"id": times, "y": values}).to_csv("b.csv", index=False, date_format=spelling)
    arguments = {"labels": "b.csv", "id": "id", "prediction": "p", "actual": "y"}
    result = se.evaluate("a.parquet", se.RegressionAccumulator(), **arguments)
    assert (result.n, result.mae) == (48, 0)


def test_ids_that_are_nearly_iso_times():
    odd = ["2024-03-01 24:00", "0000-00-00 00:00:00"]
    sides = {"id": [*odd, "2024-03-01 9:00"], "p": [0.5] * 3}, {"id": [*odd, "2024-03-01T09:00:00"], "y": [1, 0, 1]}
    assert joined(*sides).compute().n == 3


def test_a_time_with_a_zone_does_not_meet_one_without():
    with pytest.raises(se.InputError, match="no id in"):
        joined({"id": ["2024-03-01T00:00:00Z"], "p": [0.5]}, {"id": ["2024-03-01T00:00:00"], "y": [1]})
