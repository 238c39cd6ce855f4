import ctypes
import io

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import streameval as se
from streameval.sources.source import Source
from tests.sources.reading import COLUMNS, KEY, LABEL, ROWS, SCORE, as_number, binary, expected, read, refusal


class Stream:
    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


def connected(table):
    connection = duckdb.connect()
    connection.register("rows", table)
    return connection


REPEATABLE = {
    "table": lambda table: table,
    "batch": lambda table: table.to_batches()[0],
    "dataset": ds.dataset,
    "scanner": lambda table: ds.dataset(table).scanner(),
    "stream": Stream,
    "pandas": lambda table: table.to_pandas().iloc[::-1].reset_index(drop=True).iloc[::-1],
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.from_arrow,
    "lazy Polars": lambda table: pl.from_arrow(table).lazy(),
    "DuckDB": lambda table: connected(table).sql("from rows"),
    "dict": lambda table: table.to_pydict(),
    "mixed batches": lambda table: [table[:1].to_pandas(), table[:0], pl.from_arrow(table[1:])],
}
ONE_SHOT = {
    "reader": lambda table: table.to_reader(1),
    "generator": lambda table: (batch for batch in table.to_batches(1)),
    "DuckDB cursor": lambda table: connected(table).execute("from rows"),
}
KINDS = REPEATABLE | ONE_SHOT


@pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
@pytest.mark.parametrize("kind", KINDS)
class TestEveryKind:
    def test_rows(self, kind):
        table = pa.table({'odd "name"': ["a"] * 4, "Score": COLUMNS["score"], "label": COLUMNS["label"]})
        assert read(KINDS[kind](table)) == ROWS
        assert binary(KINDS[kind](table), threads=2).to_bytes() == expected().to_bytes()
        assert Source(KINDS[kind](table)).is_repeatable == (kind in REPEATABLE)

    def test_nested_fields(self, kind):
        table = pa.table({"output": [{"score": 0.5}, None], "label": [1, 0]})
        assert read(KINDS[kind](table), [as_number("output.score"), LABEL]) == [(0.5, 1), (None, 0)]

    def test_text(self, kind):
        table = pa.table({"key": ["007", "NA"], "label": pa.array(["true", "0"]).dictionary_encode()})
        assert read(KINDS[kind](table), [KEY, LABEL]) == [("007", 1), ("NA", 0)]

    def test_errors(self, kind):
        refusal(KINDS[kind](pa.table(COLUMNS)), "no column 'p'", "'score', 'label'", prediction="p")
        refusal(KINDS[kind](pa.table(COLUMNS | {"label": [0, 1, 1, 7]})), "row 4", "'label'", "7")


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_polars_text_as_numbers_and_labels(kind):
    frame = pl.DataFrame({"score": ["0.25", "0.5", "1.75", "-2", None], "label": ["0", "1", "1", "0", None]})
    assert binary(frame.cast(kind)) == expected().update(None, None)


def test_keys_of_other_types_pass_untouched():
    table = pa.table({"key": pa.array([0], pa.timestamp("s")), "score": [1]})
    assert read(table, [KEY, SCORE]) == [(table["key"][0].as_py(), 1)]


@pytest.mark.parametrize("as_reader", [False, True])
def test_batches_that_reuse_their_buffers(as_reader):
    random = np.random.default_rng(0)
    scores, labels = random.random((40, 2000)), random.integers(0, 2, (40, 2000))
    score, label = scores[0].copy(), labels[0].copy()
    batch = pa.record_batch({"score": score, "label": label})

    def batches():
        for at in range(40):
            score[:], label[:] = scores[at], labels[at]
            yield batch if as_reader else {"score": score, "label": label}

    source = pa.RecordBatchReader.from_batches(batch.schema, batches()) if as_reader else batches()
    assert binary(source, threads=4) == se.BinaryAccumulator().update(scores.ravel(), labels.ravel())


def test_a_struct_whose_offset_runs_past_its_fields_is_refused():
    batch = pa.record_batch({"output": [{"v": 1.0}, {"v": 2.0}, {"v": 4.0}]})
    assert mean_of(batch[1:], "output.v") == 3
    # In Arrow's C interface an array is ten words, of which the third is its offset and the seventh its children.
    exported = (ctypes.c_int64 * 10)()
    batch._export_to_c(ctypes.addressof(exported))
    struct = (ctypes.c_int64 * 10).from_address(ctypes.c_int64.from_address(exported[6]).value)
    struct[2] = 1
    with pytest.raises(se.InputError, match="not valid Arrow"):
        mean_of(pa.RecordBatch._import_from_c(ctypes.addressof(exported), batch.schema), "output.v")


def test_no_batches_are_no_rows():
    assert binary(iter([])) == binary([]) == binary(pl.DataFrame(COLUMNS).lazy().head(0)) == se.BinaryAccumulator()


def test_an_error_of_the_iterable_passes_through():
    with pytest.raises(ZeroDivisionError):
        binary({"score": [1 / divisor], "label": [1]} for divisor in (1, 0))


@pytest.mark.parametrize(
    ("source", "part"),
    [
        (None, "NoneType"),
        (np.zeros((2, 2)), "named columns"),
        ([([0.5], [1])], "named columns"),
        (pl.Series([1.0]), "Series"),
        (io.StringIO("score,label"), "open file"),
        ({"score": [1, 2], "label": [1]}, "same number of rows"),
        (pd.DataFrame([[1, 1, 1]], columns=["score", "label", "score"]), "doubled"),
    ],
)
def test_what_is_no_source(source, part):
    refusal(source, part)


DAYS = pd.date_range("2024-05-01", periods=2)
DAILY = se.Windowed(se.RegressionAccumulator(), size="1d")
ERRORS = pd.DataFrame({"p": [1, 5], "y": [0, 0]})


def daily_errors(frame, time):
    result = se.accumulate(frame, DAILY, prediction="p", actual="y", time=time).compute()
    return {window.start.day: window.result.mae for window in result.windows}


@pytest.mark.parametrize(
    ("index", "name"),
    [
        (DAYS.rename("day"), "day"),
        (DAYS, "index"),
        (DAYS.to_period("D"), "index"),
        (pd.CategoricalIndex(DAYS.tz_localize("UTC"), name="Day"), "day"),
        (pd.MultiIndex.from_arrays([["a", "b"], DAYS], names=["shop", "day"]), "day"),
    ],
)
def test_the_pandas_index_serves_as_a_column(index, name):
    assert daily_errors(ERRORS.set_index(index), name) == {1: 1, 2: 5}


@pytest.mark.parametrize("name", ["day", "Day"])
def test_a_column_wins_over_the_index(name):
    assert daily_errors(ERRORS.assign(**{name: DAYS[::-1]}).set_index(DAYS.rename("day")), "day") == {1: 5, 2: 1}


def test_row_numbers_are_no_column():
    with pytest.raises(se.InputError, match="no column 'index'"):
        daily_errors(ERRORS, "index")


@pytest.mark.parametrize("name", ["day", None])
def test_the_dask_index_serves_too(name):
    frame = pytest.importorskip("dask.dataframe").from_pandas(ERRORS.set_index(DAYS.rename(name)), npartitions=2)
    assert daily_errors(frame, name or "index") == {1: 1, 2: 5}


def mean_of(source, name):
    return se.accumulate(source, se.MeanAccumulator(), value=name).compute().mean


@pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
@pytest.mark.parametrize("way", ["sql", "execute"])
class TestDuckDBColumnsThatDifferInCase:
    def test_each_is_itself(self, way):
        query = "select 1 as V, 5 as v, 7 as v_1"
        assert [mean_of(getattr(duckdb.connect(), way)(query), name) for name in ("V", "v", "v_1")] == [1, 5, 7]

    def test_the_name_that_duckdb_replaced_is_refused(self, way):
        query = "from (select 1 as V, 5 as v)"
        with pytest.raises(se.InputError, match="'v' could be the column 'V' or 'v_1'"):
            mean_of(getattr(duckdb.connect(), way)(query), "v")
        assert [mean_of(getattr(duckdb.connect(), way)(query), name) for name in ("V", "v_1")] == [1, 5]

    def test_a_numbered_column_is_no_twin(self, way):
        assert mean_of(getattr(duckdb.connect(), way)("select 1 as Score, 5 as Score_1"), "score") == 1


def test_columns_of_a_query_that_differ_in_case(cli, tmp_path):
    assert cli("mean", "--sql", "select 1 as V, 5 as v", "--value", "v", "--json").json["mean"] == 5
    (path := tmp_path / "a.csv").write_text("V,v\n1,5\n")
    assert "'V' or 'v_1'" in cli("mean", "--sql", f"from '{path}'", "--value", "v").err
    assert cli("mean", "--sql", f"from '{path}'", "--value", "v_1", "--json").json["mean"] == 5
