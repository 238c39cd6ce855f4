"""The count of skipped rows that lack a prediction, which a gate needs, goes wherever the rows go."""

import pickle

import pytest

import streameval as se
from streameval.results.windowed_result import whole_of

ROWS = {"prediction": [None, None, None, 1, 1, None], "actual": [1, None, 0, None, 0, 1], "weight": [1, 1, 1, 1, 1, 0]}
BY = {"by": list("aabbcc")}
TIME = {"time": ["2024-01-01", "2024-01-02", None, None, "2024-01-01", "2024-01-01"]}
WRAPPERS = {
    "plain": (lambda acc: acc, {}),
    "sliced": (se.Sliced, BY),
    "windowed": (se.Windowed, TIME),
    "both": (lambda acc: se.Windowed(se.Sliced(acc)), BY | TIME),
}


@pytest.mark.parametrize("kind", [se.BinaryAccumulator, se.RegressionAccumulator, se.MulticlassAccumulator])
@pytest.mark.parametrize(("wrap", "columns"), WRAPPERS.values(), ids=WRAPPERS)
def test_it_survives_saving_and_merging(kind, wrap, columns):
    def counts(acc):
        whole = whole_of(acc.compute())
        return whole.n, whole.skipped, whole.unscored

    acc = wrap(kind()).update(**ROWS, **columns)
    loaded = se.from_bytes(acc.to_bytes())
    for twin in (acc, loaded, acc.copy(), acc.empty().merge(acc), pickle.loads(pickle.dumps(acc))):
        assert counts(twin) == (1, 4, 3)
    assert counts(se.from_bytes((acc + loaded).to_bytes())) == (2, 8, 6)
