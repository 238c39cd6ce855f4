"""Elements of lists and Spark ML vectors, and whole ones as class scores."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import streameval as se
from streameval.sources.names import UnknownColumnError
from tests.sources.reading import as_key, as_label, as_number, read, refusal

LISTS = [[0.75, 0.25, 0.0], None, [0.0, 0.0, 1.0], [0.0, 0.5, 0.5]]
VECTORS = [
    {"type": 1, "values": [0.75, 0.25, 0.0]},
    None,
    {"type": 0, "size": 3, "indices": [2], "values": [1.0]},
    {"type": 0, "size": 3, "indices": [1, 2], "values": [0.5, 0.5]},
]
LABELS = [0, 1, 1, 2]
BOTH = pytest.mark.parametrize("cells", [LISTS, VECTORS], ids=["lists", "vectors"])


@pytest.fixture(params=["parquet", "arrow", "jsonl", "loose jsonl", "table", "pandas", "dict", "polars", "duckdb"])
def holding(request, tmp_path):
    """Makes a source of each kind from columns."""

    def source(**columns):
        table, path = pa.table(columns), tmp_path / f"rows.{request.param.split()[-1]}"
        if request.param == "parquet":
            pq.write_table(table, path)
        elif request.param == "arrow":
            pyarrow.feather.write_feather(table, path)
        elif request.param.endswith("jsonl"):
            # Arrow refuses an indented line, which leaves the file to Python's json.
            indent = " " * request.param.startswith("loose")
            rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
            path.write_text("".join(f"{indent}{json.dumps(row)}\n" for row in rows))
        else:
            frames = {"pandas": pa.Table.to_pandas, "polars": pl.from_arrow, "duckdb": duckdb.connect().from_arrow}
            return columns if request.param == "dict" else frames.get(request.param, pa.table)(table)
        return path

    return source


def numbers(source, *names, **options):
    return read(source, [as_number(name) for name in names], **options)


def classes(source, **options):
    return se.accumulate(source, se.MulticlassAccumulator(classes=[0, 1, 2]), prediction="p", actual="y", **options)


@BOTH
def test_elements_are_counted_from_zero_and_a_null_list_is_missing(holding, cells):
    assert numbers(holding(p=cells), "p[1]", "P[2]") == [(0.25, 0), (None, None), (0, 1), (0.5, 0.5)]


@BOTH
def test_an_element_of_a_nested_list(holding, cells):
    outputs = [cell and {"scores": cell} for cell in cells]
    assert numbers(holding(output=outputs), "output.scores[1]") == [(0.25,), (None,), (0,), (0.5,)]


@BOTH
def test_a_whole_column_is_a_matrix_of_class_scores(holding, cells):
    matrix = np.array([row or [np.nan] * 3 for row in LISTS])
    expected = se.MulticlassAccumulator(classes=[0, 1, 2]).update(matrix, LABELS)
    assert classes(holding(p=cells, y=LABELS)).to_bytes() == expected.to_bytes()


def test_labels_and_keys_may_be_elements(holding):
    source = holding(top=[["cat", "dog"], ["dog"]], ids=[[2**62 + 1], [7]])
    assert read(source, [as_label("top[0]"), as_key("ids[0]")]) == [("cat", 2**62 + 1), ("dog", 7)]


def test_a_real_column_of_that_name_wins(holding):
    assert numbers(holding(**{"p": [[1.0, 2.0]], "p[1]": [9.0]}), "p[1]", "p[0]") == [(9, 1)]


@pytest.mark.parametrize("cells", [[*LISTS, [1.0]], [*VECTORS, {"type": 0, "size": 1, "indices": [], "values": []}]])
def test_a_short_list_is_an_error_that_names_its_row(holding, cells):
    with pytest.raises(se.InputError, match=r"(row|line) 5, column 'p\[1\]': the list's length is 1"):
        numbers(holding(p=cells), "p[1]")
    with pytest.raises(se.InputError, match=r"(row|line) 5, column 'p': the lists differ in length"):
        classes(holding(p=cells, y=[*LABELS, 0]))


@BOTH
def test_a_list_in_place_of_one_score_suggests_an_element(holding, cells):
    refusal(holding(score=cells, label=[0, 1, 1, 0]), " 1, column 'score'", "'score[1]'")


def test_only_a_list_has_elements(holding):
    with pytest.raises(se.InputError, match=r"(row|line) 2, column 'p\[1\]': 0.5 is not a list"):
        numbers(holding(p=[None, 0.5]), "p[1]")
    with pytest.raises(UnknownColumnError) as caught:
        numbers(holding(p=LISTS), "q[1]")
    assert caught.value.name == "q[1]"


@pytest.mark.parametrize("indices", [[3], [-1], [0, 1], []])
def test_a_damaged_vector_is_refused(holding, indices):
    with pytest.raises(se.InputError, match=r"(row|line) 5, .* do not fit together"):
        numbers(holding(p=[*VECTORS, {"type": 0, "size": 3, "indices": indices, "values": [1.0]}]), "p[0]")


def test_a_huge_sparse_vector_gives_an_element_but_is_never_made_dense():
    source = pa.table({"p": [{"type": 0, "size": 2**30, "indices": [5], "values": [0.5]}], "y": [0]})
    assert numbers(source, "p[5]", "p[6]") == [(0.5, 0)]
    with pytest.raises(se.InputError, match="too long to be class scores"):
        classes(source)


@pytest.mark.parametrize("kind", [pa.list_(pa.float32(), 3), pa.large_list(pa.float64()), pa.list_view(pa.float64())])
def test_every_type_of_list_works_from_an_offset(kind):
    assert numbers(pa.table({"p": pa.array(LISTS, kind)[1:]}), "p[2]") == [(None,), (1,), (0.5,)]


def test_a_column_of_tensors_is_one_of_lists():
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[0.75, 0.25, 0], [-9, -9, -9]]))
    source = pa.table({"p": tensors, "y": [0, 1]})
    assert numbers(source, "p[1]") == [(0.25,), (-9,)]
    assert classes(source, missing_values=-9).compute().skipped == 1


def test_a_matrix_has_elements():
    source = {"score": np.array([[0.75, 0.25], [0.5, 0.5]]), "label": [0, 1]}
    assert numbers(source, "score[1]") == [(0.25,), (0.5,)]
    refusal(source, "'score[1]'")
    refusal(source, "row 1", "length is 2", prediction="score[2]")


def test_json_lists_may_mix_types(write):
    path = write('{"p": [1, "NA"]}\n{"p": [NaN, "0.5"]}\n{}\n', "a.jsonl")
    assert numbers(path, "p[0]", "p[1]") == [(1, None), (None, 0.5), (None, None)]


@pytest.mark.parametrize("cell", ["0.5", '"ab"', '[1, "high"]', '{"type": 1, "values": [1, 2]}'])
def test_a_stray_among_json_lists_names_its_line(write, cell):
    path = write(f'{{"p": [1, 0], "y": 0}}\n\n{{"p": {cell}, "y": 0}}\n', "a.jsonl")
    with pytest.raises(se.InputError, match="line 3"):
        numbers(path, "p[1]")
    with pytest.raises(se.InputError, match="line 3"):
        classes(path)


def test_pandas_may_hold_the_vectors_of_pyspark():
    vectors = pytest.importorskip("pyspark.ml.linalg").Vectors
    frame = pd.DataFrame({"p": pd.Series([vectors.dense(0.75, 0.25), None, vectors.sparse(2, [1], [1.0])])})
    assert numbers(frame, "p[0]", "p[1]") == [(0.75, 0.25), (None, None), (0, 1)]


def test_a_word_for_missing_counts_inside_lists(holding):
    source = lambda: holding(p=[[1.0, 0.0, 0.0], [-9.0, -9.0, -9.0]], y=[0, 1])  # noqa: E731
    assert numbers(source(), "p[0]", missing_values=-9) == [(1,), (None,)]
    result = classes(source(), missing_values=-9).compute()
    assert (result.n, result.skipped) == (1, 1)
