"""Each way to split the work, run as a user would, against scikit-learn on the whole file."""

import subprocess
import sys

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

pytestmark = pytest.mark.engines


@pytest.mark.parametrize(
    ("name", "engine"), [("dask", "distributed"), ("spark", "pyspark"), ("torch", "torch"), ("shards", "streameval")]
)
@pytest.mark.long
def test_an_example_scores_every_row_once(request, examples, tmp_path, name, engine):
    request.getfixturevalue(engine) if engine == "pyspark" else pytest.importorskip(engine)
    rows = pd.read_csv(examples / "breast_cancer.csv")
    command = [sys.executable, examples / f"on_{name}.py"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=180)
    assert f"{len(rows)} rows, AUC {roc_auc_score(rows.malignant, rows.score):.6f}" in output.splitlines()
