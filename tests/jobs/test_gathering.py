"""Jobs give a ranking whole groups, however the rows come. One call of `update` with all of them is the reference."""

import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import ndcg_score

import streameval as se
from streameval.jobs import gathering

COLUMNS = {"prediction": "score", "actual": "grade", "group": "query"}
WRAPPED = se.Windowed(se.Sliced(se.Clustered(se.RankingAccumulator([1, 5]))), size="1d")
PLACES = {"weight": "weight", "by": "land", "time": "at", "cluster": "user"}


@pytest.fixture(scope="module")
def rows():
    """In runs, of which one is long. Some rows lack a score, and some in the midst of a run lack their query."""
    rng = np.random.default_rng(0)
    query = rng.permutation(80).repeat([150, *rng.integers(1, 12, 79)])
    size = len(query)
    return pd.DataFrame(
        {
            "score": np.where(rng.random(size) < 0.05, np.nan, rng.integers(0, 8, size)),
            "grade": rng.choice([0, 0, 1, 2], size),
            "query": pd.Series(query, dtype="Int64").mask(rng.random(size) < 0.05),
            "weight": query % 4 / 2,
            "land": query % 3,
            "user": [f"user {key // 2}" for key in query],
            "at": np.datetime64("2024-05-01T00:00:00") + query % 2 * 86_400 + rng.integers(0, 80_000, size),
        }
    )


@pytest.fixture(scope="module")
def expected(rows):
    others = {"weight": rows.weight, "by": rows[["land"]], "time": rows["at"], "cluster": rows.user}
    return WRAPPED.copy().update(rows.score, rows.grade, group=rows["query"], **others).to_bytes()


@pytest.fixture(params=["in memory", "through DuckDB"])
def route(request, monkeypatch):
    if request.param == "in memory":
        monkeypatch.setitem(sys.modules, "duckdb", None)
    else:
        monkeypatch.setattr(gathering, "_MAX_HELD_ROWS", 0)
        monkeypatch.setattr("streameval.jobs.executors._GROUPED_CHUNK_ROWS", 64)


def shuffled(rows):
    return rows.sample(frac=1, random_state=0)


def cut(rows, size):
    return [rows[at : at + size] for at in range(0, len(rows), size)]


def in_three_formats(rows, folder):
    """Each gives its keys and times another type."""
    first, second, third = cut(rows, len(rows) // 3 + 1)
    first.to_parquet(folder / "a.parquet")
    second.to_csv(folder / "b.csv", index=False)
    third.to_json(folder / "c.jsonl", orient="records", lines=True, date_format="iso")
    return sorted(folder.iterdir())


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("threads", [1, 3])
def test_shuffled_rows_in_files_of_several_formats(rows, expected, tmp_path, threads):
    files = in_three_formats(shuffled(rows), tmp_path)
    assert se.accumulate(files, WRAPPED, **COLUMNS, **PLACES, threads=threads).to_bytes() == expected


def test_a_stream_that_can_be_read_only_once(rows, expected):
    assert se.accumulate(iter(cut(shuffled(rows), 100)), WRAPPED, **COLUMNS, **PLACES).to_bytes() == expected


@pytest.mark.parametrize("size", [3, 40, 10_000])
def test_runs_may_reach_across_batches_and_need_no_database(rows, expected, size, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert se.accumulate(iter(cut(rows, size)), WRAPPED, **COLUMNS, **PLACES, grouped=True).to_bytes() == expected


def test_runs_may_reach_across_files_of_several_formats(rows, expected, tmp_path):
    files = in_three_formats(rows, tmp_path)
    assert se.accumulate(files, WRAPPED, **COLUMNS, **PLACES, grouped=True).to_bytes() == expected


def test_a_source_may_fill_the_same_arrays_again():
    def batches():
        arrays = {name: np.empty(3, kind) for name, kind in [("score", float), ("grade", float), ("query", int)]}
        for values in ([3, 2, 9], [0, 1, 0], [1, 1, 2]), ([8, 7, 1], [0, 1, 1], [2, 2, 3]):
            for array, own in zip(arrays.values(), values, strict=True):
                array[:] = own
            yield arrays

    result = se.evaluate(batches(), se.RankingAccumulator(), **COLUMNS, grouped=True)
    assert result.mrr == pytest.approx((1 / 2 + 1 / 3 + 1) / 3)


@pytest.mark.parametrize("size", [10, 2])
def test_a_group_that_comes_again_is_refused(size):
    rows = pd.DataFrame({"score": 1, "grade": 1, "query": list("abbca")})
    with pytest.raises(se.InputError, match=r"row 5, column 'query': the group 'a' comes again.*--grouped"):
        se.accumulate(cut(rows, size), se.RankingAccumulator(), **COLUMNS, grouped=True)


@pytest.mark.parametrize("again", [0, 70_000, 139_999])
def test_however_many_groups_lie_between(again):
    rows = pd.DataFrame({"score": 1, "grade": 1, "query": [*range(150_000), again]})
    assert se.evaluate(cut(rows[:-1], 9_000), se.RankingAccumulator(), **COLUMNS, grouped=True).groups == 150_000
    with pytest.raises(se.InputError, match=f"row 150,?001, column 'query': the group '{again}' comes again"):
        se.accumulate(cut(rows, 9_000), se.RankingAccumulator(), **COLUMNS, grouped=True)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("grouped", [False, True])
def test_several_columns_may_name_a_group(grouped):
    rows = {"score": [2, 1, 2, 1, 2, 1], "grade": [1, 0, 0, 1, 1, 0], "user": [1, 1, 1, 1, 2, 2], "day": list("aabbbb")}
    result = se.evaluate(rows, se.RankingAccumulator(), **COLUMNS | {"group": ["user", "day"]}, grouped=grouped)
    assert (result.groups, result.mrr) == (3, 2.5 / 3)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("last", "words"),
    [
        ("1,inf,a,1", "line 5, column 'grade': the relevance inf"),
        ("1,0,a,2", "line [45], column 'query': .*'a' differ"),
    ],
)
def test_an_error_names_the_line_that_the_row_came_from(tmp_path, grouped, last, words):
    (tmp_path / "rows.csv").write_text(f"score,grade,query,weight\n1,0,z,1\n2,1,z,1\n3,1,a,1\n{last}\n")
    with pytest.raises(se.InputError, match=f"rows.csv, {words}"):
        se.accumulate(tmp_path / "rows.csv", se.RankingAccumulator(), **COLUMNS, weight="weight", grouped=grouped)


@pytest.mark.parametrize("grouped", [False, True])
def test_judgements_may_come_from_another_source(grouped):
    """The join loses the order of the rows, so their runs cannot be relied on."""
    run = {"query": [1, 1, 1, 2, 2], "doc": list("abcab"), "score": [3, 2, 1, 2, 1]}
    judged = {"query": [2, 1], "doc": ["b", "c"], "grade": [1, 2]}
    join = {"labels": judged, "id": ["query", "doc"], "default_label": 0}
    result = se.evaluate(run, se.RankingAccumulator(), **COLUMNS, **join, grouped=grouped)
    assert (result.groups, result.mrr) == (2, pytest.approx((1 / 3 + 1 / 2) / 2))


@pytest.mark.usefixtures("route")
def test_two_rankers_are_compared_on_whole_groups():
    rng = np.random.default_rng(1)
    grade = rng.integers(0, 3, (200, 5))
    old, new = rng.normal(size=grade.shape), grade + rng.normal(size=grade.shape)
    columns = {"old": old.ravel(), "new": new.ravel(), "grade": grade.ravel(), "query": np.arange(1000) // 5}
    rows = cut(shuffled(pd.DataFrame(columns)), 300)
    shared = {"actual": "grade", "group": "query", "cluster": "query"}
    found = se.compare(rows, se.RankingAccumulator(3), baseline="old", candidate="new", **shared).to_dict(flat=True)
    assert found["ndcg.difference@3"] == pytest.approx(ndcg_score(grade, new, k=3) - ndcg_score(grade, old, k=3))
    assert found["ndcg.ci_low@3"] > 0


@pytest.mark.parametrize("source", [[], iter([]), pa.table({"score": [1.0], "grade": [1], "query": [1]})[:0]])
def test_no_rows(source):
    assert se.accumulate(source, se.RankingAccumulator(), **COLUMNS) == se.RankingAccumulator()


def test_a_job_needs_the_group(rows):
    with pytest.raises(se.InputError, match="group must name the column"):
        se.accumulate(rows, se.RankingAccumulator(), prediction="score", actual="grade")
