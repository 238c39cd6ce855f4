"""A query in the place of a source, and a database through ADBC."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from adbc_driver_sqlite import dbapi

import streameval as se


@pytest.fixture(autouse=True)
def days(folder):
    Path("day").mkdir()
    pd.DataFrame({"id": [1, 2], "revenue": [10, 20], "cost": [4, 5]}).to_parquet("day/1.parquet")
    pd.DataFrame({"id": [3, 4], "revenue": [30, 5], "cost": [6, 9]}).to_parquet("day/2.parquet")


def test_a_derived_column_and_a_filter(cli):
    query = "select revenue - cost as profit from 'day/*.parquet' where revenue > 5;"
    assert cli("mean", "--sql", query, "--value", "profit", "--json").json["mean"] == 15
    assert "from the query" in cli("mean", "--sql", query, "--value", "profit").out


def test_a_query_is_joined_and_read_twice(cli):
    Path("b.csv").write_text("id,y\n4,0\n3,1\n2,0\n1,1\n")
    flags = ["--sql", "from 'day/*.parquet'", "--labels", "b.csv", "--id", "id", "--actual", "y", "--json"]
    found = cli("compare", "binary", *flags, "--baseline", "revenue", "--candidate", "cost").json
    assert (found["auc"]["baseline"], found["auc"]["candidate"]) == (0.75, 0.25)


def test_earlier_statements_may_attach_a_database(cli):
    with duckdb.connect("shop.duckdb") as shop:
        shop.execute("create table sales as from 'day/*.parquet'")
    query = "attach 'shop.duckdb' (read_only); select cost from shop.sales"
    assert cli("mean", "--sql", query, "--value", "cost", "--json").json["sum"] == 24


def test_no_extension_is_downloaded(cli):
    query = "select current_setting('autoinstall_known_extensions')::int as v"
    assert cli("mean", "--sql", query, "--value", "v", "--json").json["mean"] == 0


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("selec 1", "the query failed: Parser Error"),
        ("from 'nowhere.parquet'", "nowhere.parquet"),
        ("create table t (v int)", "must be a SELECT"),
        ("select 1 as w", "there is no column 'v'"),
        ("select 1 as v where false", "the query: there are no usable rows"),
        ("select (case when i < 900000 then '1' else 'x' end)::int as v from range(1000000) t(i)", "the query failed"),
        ("select case when i = 299999 then 1e99 else 1 end as v from range(400000) t(i)", "the query, row 300,000"),
    ],
)
def test_a_fault_is_named(cli, query, message):
    done = cli("mean", "--sql", query, "--value", "v")
    assert (done.code, message in done.err) == (1, True), done.err


@pytest.mark.parametrize("flags", [(), ("day", "--sql", "select 1 as v")])
def test_a_source_or_a_query_is_needed_but_not_both(cli, flags):
    done = cli("mean", *flags, "--value", "v")
    assert (done.code, "--sql" in done.err) == (2, True)


def test_a_database_streams_through_adbc():
    with closing(sqlite3.connect("scores.sqlite")) as db, db:
        db.execute("create table scores (score real, label integer)")
        db.executemany(
            "insert into scores values (?, ?)", [(0.1, 0), (0.4, 0), (0.35, 1), (0.8, 1), (0.5, None)] * 1000
        )
    with dbapi.connect("scores.sqlite") as connection, connection.cursor() as cursor:
        cursor.execute("select score, label from scores")
        rows = cursor.fetch_record_batch()
        result = se.accumulate(rows, se.BinaryAccumulator(), prediction="score", actual="label").compute()
    assert (result.auc, result.n, result.skipped) == (0.75, 4000, 1000)


@pytest.mark.parametrize(
    "query",
    [
        "select 2.0 as v; -- the end",
        "select 2.0 as v, 'é;' as w; /* the; end */ ;",
        "select 2.0 as v -- the end;",
        "select * from (pivot (select 'v' as k, 2.0 as x) on k using sum(x))",
        "create table t as select 'v' as k, 2.0 as x; pivot t on k using sum(x);",
    ],
)
def test_a_query_as_duckdb_takes_it(cli, query):
    assert cli("mean", "--sql", query, "--value", "v", "--json").json["mean"] == 2


@pytest.mark.parametrize(
    "source", ["'day/1.parquet'", "read_parquet(['./day/*.parquet'])", '"day/1.parquet"', "-- it's\n'day/1.parquet'"]
)
def test_no_output_replaces_a_file_that_the_query_reads(cli, source):
    before, start = Path("day/1.parquet").read_bytes(), ("mean", "--sql", f"from {source}", "--value", "cost")
    done = cli(*start, "--output", "day/1.parquet")
    assert (done.code, "would be overwritten" in done.err, Path("day/1.parquet").read_bytes()) == (2, True, before)
    assert [cli(*start, "--output", "day/1.csv").code for _ in range(2)] == [0, 0]


def test_an_output_may_have_the_name_of_a_column(cli):
    start = "mean", "--sql", "select 1 as v, '*' as w", "--value", "v", "--save", "v"
    assert [cli(*start).code for _ in range(2)] == [0, 0]


def test_a_query_on_the_files_of_a_table(cli):
    Path("day/_delta_log").mkdir()
    start = "mean", "--sql", "from 'day/*.parquet'", "--value", "cost", "--json"
    assert "inside a Delta table" in cli(*start).err
    assert cli(*start, "--allow", "table-files").json["sum"] == 24
