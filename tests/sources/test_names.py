"""Every kind of source says in the same way that it lacks a column."""

import pickle

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from streameval.sources.names import UnknownColumnError
from tests.sources.reading import COLUMNS, CSV, JSONL, binary


def written(path):
    writers = {
        ".csv": lambda: path.write_text(CSV),
        ".jsonl": lambda: path.write_text(JSONL),
        ".parquet": lambda: pq.write_table(pa.table(COLUMNS), path),
        ".arrow": lambda: pyarrow.feather.write_feather(pa.table(COLUMNS), path),
    }
    writers[path.suffix]()
    return path


@pytest.mark.parametrize("source", ["a.csv", "a.jsonl", "a.parquet", "a.arrow", COLUMNS, pa.table(COLUMNS)], ids=str)
def test_an_unknown_column_is_named_by_the_error(source, tmp_path):
    with pytest.raises(UnknownColumnError) as caught:
        binary(written(tmp_path / source) if isinstance(source, str) else source, weight="mass")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert copy.name == "mass"
    assert str(copy).endswith("there is no column 'mass'. The columns are 'score', 'label'.")
