"""Labels joined row by row."""

import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import streameval as se

FLAGS = ("--by-position", "--prediction", "p", "--actual", "y")


def joined(source, labels, accumulator=None, **arguments):
    accumulator = accumulator or se.BinaryAccumulator()
    return se.accumulate(source, accumulator, labels=labels, by_position=True, prediction="p", actual="y", **arguments)


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    n = 600_000
    return pd.DataFrame({"p": random.integers(0, 1024, n) / 1024, "y": random.integers(0, 2, n), "k": np.arange(n) % 7})


@pytest.mark.mostly_long
@pytest.mark.parametrize("threads", [1, 3])
def test_sides_that_are_cut_differently_stay_in_step(rows, threads):
    rows[["p"]].to_csv("a.csv", index=False)
    rows[["y", "k"]][:250_001].to_parquet("b1.parquet", row_group_size=70_001)
    rows[["y", "k"]][250_001:].to_parquet("b2.parquet")
    total = joined("a.csv", "b*.parquet", se.Sliced(se.BinaryAccumulator()), by="k", threads=threads)
    assert total == se.Sliced(se.BinaryAccumulator()).update(rows.p, rows.y, by={"k": rows.k})


def test_a_side_may_fill_one_array_again_and_again(rows):
    def batches():
        labels = np.empty(200, np.int64)
        for start in range(0, len(rows), 200):
            labels[:] = rows.y[start : start + 200]
            yield {"y": labels}

    assert joined(rows[["p"]], batches()) == se.BinaryAccumulator().update(rows.p, rows.y)


@pytest.mark.parametrize(("ours", "theirs"), [(3, 300_000), (300_000, 299_999), (2, 0)])
def test_different_lengths_are_an_error(ours, theirs):
    with pytest.raises(se.InputError, match=f"the data has {ours:,} rows, but the labels has {theirs:,}"):
        joined({"p": np.zeros(ours)}, {"y": np.zeros(theirs)})


def test_an_error_names_the_line_on_each_side(rows):
    rows.loc[400_000, "y"] = 2
    rows[["p"]].to_parquet("a.parquet")
    rows[["y"]].to_csv("b.csv", index=False)
    with pytest.raises(se.InputError, match=r"a.parquet, row 400,001, with b.csv, line 400,002, column 'y'"):
        joined("a.parquet", "b.csv")


def test_bare_predictions_meet_a_test_set_that_has_a_header(cli):
    Path("a.txt").write_text("0.1\n0.4\n0.35\n0.8\n")
    Path("b.csv").write_text("x,y\n5,0\n6,0\n7,1\n8,1\n")
    found = cli(
        "binary",
        "a.txt",
        "--no-header",
        "--labels",
        "b.csv",
        "--by-position",
        "--prediction",
        "1",
        "--actual",
        "y",
        "--json",
    ).json
    assert (found["auc"], found["join"]) == (0.75, {"matched": 4, "unlabelled": 0, "unused_labels": 0})


def test_a_format_for_standard_input_leaves_the_labels_their_own():
    pd.DataFrame({"y": [0, 1]}).to_parquet("b.parquet")
    line = [sys.executable, "-m", "streameval", "binary", "-", "--format", "jsonl", "--labels", "b.parquet", *FLAGS]
    done = subprocess.run([*line, "--require", "auc == 1"], input=b'{"p": 0.1}\n{"p": 0.7}\n', capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def parts():
    """Twelve parts of a perfect model's scores, numbered without leading zeros, and their labels in one file."""
    labels = np.random.default_rng(0).integers(0, 2, 120)
    pd.DataFrame({"y": labels}).to_csv("y.csv", index=False)
    Path("parts").mkdir()
    for number, part in enumerate(np.split(labels, 12)):
        pd.DataFrame({"p": part}).to_csv(f"parts/part.{number}.csv", index=False)
    return [f"parts/part.{number}.csv" for number in range(12)]


def test_parts_are_read_in_the_order_of_their_numbers(parts):
    for source in ("parts", "parts/*.csv", parts, Path("parts").glob("*")):
        assert joined(source, "y.csv").compute().auc == 1


def test_parts_that_a_shell_has_put_in_alphabetical_order(parts):
    with pytest.raises(se.InputError, match=r"part 10 before part 2.*glob in quotes"):
        joined(sorted(parts), "y.csv")
    with pytest.raises(se.InputError, match="part 10 before part 2"):
        joined([parts[0], *parts[10:], *parts[1:10]], "y.csv")
    assert joined(parts[::-1], "y.csv").compute().n == 120


def test_parts_that_a_query_reads(cli, parts):
    flags = "--labels", "y.csv", *FLAGS, "--json"
    assert "list the files in the query" in cli("binary", "--sql", "from 'parts/*.csv'", *flags).err
    assert cli("binary", "--sql", f"from read_csv({parts})", *flags).json["auc"] == 1


ORDERS = {
    "select y as p, row_number() over () as \"window\", 'a join' from 'a.parquet' -- no group by": True,
    "select avg(y) as p from 'a.parquet' group by id -- order by id": False,
    "select y as p from 'a.parquet' using sample 100% (reservoir)": False,
    "select y as p from 'a.parquet' where k < 9": True,
    "select avg(y) as p from 'a.parquet' group by id order by min(id)": True,
    "select avg(y) as p from 'a.parquet' group by id": False,
    "select first(y order by k) as p from 'a.parquet' group by id": False,
    "select p from (select distinct id, y as p from (from 'a.parquet' order by id))": False,
    "select a.y as p from 'a.parquet' a, 'a.parquet' b where a.id = b.id": False,
    "select y as p, rank() over (partition by k order by id) from 'a.parquet'": False,
    "select max(y) over (partition by id) as p from 'a.parquet'": False,
    "pivot (select id, y, 'p' as k from 'a.parquet') on k using sum(y)": False,
}


@pytest.mark.parametrize("query", ORDERS)
def test_a_query_must_keep_or_set_its_order(cli, rows, query):
    rows[:1000].reset_index(names="id").to_parquet("a.parquet")
    done = cli("binary", "--sql", query, "--labels", "a.parquet", *FLAGS, "--json")
    assert done.json["auc"] == 1 if ORDERS[query] else (done.code, "end it with ORDER BY" in done.err) == (1, True)


def test_a_relation_must_keep_or_set_its_order(rows):
    with duckdb.connect() as connection:
        relation = connection.from_df(rows[:1000].reset_index(names="id"))
        assert joined(relation.project("y as p"), rows[:1000]).compute().auc == 1
        grouped = relation.aggregate("id, max(y) as p")
        with pytest.raises(se.InputError, match="ORDER BY"):
            joined(grouped, rows[:1000])
        assert joined(grouped.order("id").project("p"), rows[:1000]).compute().auc == 1


def test_a_lazy_frame_must_keep_or_set_its_order(rows):
    frame = pl.from_pandas(rows[:1000]).lazy().with_row_index("id").with_columns(p=pl.col("y"))
    with pytest.raises(se.InputError, match="may reorder its rows"):
        joined(frame.group_by("id").agg(pl.max("p")), rows[:1000])
    for ordered in frame, frame.group_by("id").agg(pl.max("p")).sort("id"):
        assert joined(ordered, rows[:1000]).compute().auc == 1
