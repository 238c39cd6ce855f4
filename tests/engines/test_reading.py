"""Lists, vectors and words for a missing value, on Dask and Spark."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se

pytestmark = [pytest.mark.engines, pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")]

MATRIX = np.array([[0.75, 0.25], [0, 1], [1, 0], [np.nan, np.nan], [0.5, 0.5]])
LABELS = [0, 1, 1, 0, -999]
KNOWN = [0, 1, 1, 0, None]


def check(source, name):
    options = {"actual": "y", "missing_values": -999}
    found = se.accumulate(source, se.BinaryAccumulator(), prediction=f"{name}[1]", **options)
    assert found.to_bytes() == se.BinaryAccumulator().update(MATRIX[:, 1], KNOWN).to_bytes()
    found = se.accumulate(source, se.MulticlassAccumulator(classes=[0, 1]), prediction=name, **options)
    assert found.to_bytes() == se.MulticlassAccumulator(classes=[0, 1]).update(MATRIX, KNOWN).to_bytes()


@pytest.fixture(scope="module")
def scored(spark):
    from pyspark.ml.linalg import Vectors

    vectors = [Vectors.dense(0.75, 0.25), Vectors.sparse(2, {1: 1}), Vectors.sparse(2, {0: 1}), None]
    rows = zip([*vectors, Vectors.dense(0.5, 0.5)], MATRIX.tolist(), LABELS, strict=True)
    frame = spark.createDataFrame(list(rows), ["probability", "scores", "y"])
    return frame.selectExpr("*", "struct(probability, scores) as output")


@pytest.mark.parametrize("name", ["probability", "output.probability", "output.scores"])
def test_a_spark_frame(scored, name):
    check(scored, name)


@pytest.mark.parametrize("kind", ["parquet", "json"])
def test_the_files_that_spark_writes(scored, kind, tmp_path):
    scored.drop("scores", "output").write.format(kind).save(str(tmp_path / "out"))
    check(tmp_path / "out", "probability")


def test_errors_from_spark_name_the_row(scored):
    with pytest.raises(se.InputError, match=r"row 1, column 'probability\[2\]': the list's length is 2"):
        se.accumulate(scored, se.BinaryAccumulator(), prediction="probability[2]", actual="y")


@pytest.mark.parametrize("name", ["scores", "output.vector"])
def test_a_dask_frame(name, tmp_path):
    outputs = [{"vector": {"type": 1, "values": row}} for row in MATRIX.tolist()]
    pq.write_table(pa.table({"scores": MATRIX.tolist(), "output": outputs, "y": LABELS}), tmp_path / "a.parquet")
    check(pytest.importorskip("dask.dataframe").read_parquet(tmp_path / "a.parquet"), name)
