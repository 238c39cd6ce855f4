"""Every type of column in every role gives the right result, or an InputError that names the role or the column."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se
from tests.core.column_types import COLUMNS

ONES = [1, 1, 1]


def through_update(accumulator, role, values, actual):
    return accumulator.update(**{"prediction": ONES, "actual": actual, role: values}).compute()


def through_accumulate(accumulator, role, values, actual):
    """In the frame that goes with the column."""
    frames = {pl.Series: pl.DataFrame, pd.Series: pd.DataFrame, pa.Array: pa.table, pa.ChunkedArray: pa.table}
    frame = next((frame for kind, frame in frames.items() if isinstance(values, kind)), dict)
    names = {"prediction": "ones", "actual": "truth", role: "tried"}
    return se.accumulate(frame({"ones": ONES, "truth": actual, "tried": values}), accumulator, **names).compute()


def outcome(run, accumulator, role, values, read, actual=ONES):
    """None for a refusal."""
    try:
        result = run(accumulator, role, values, actual)
    except se.InputError as error:
        message = str(error)
    else:
        assert getattr(result, "overall", result).skipped == (role != "by"), role
        return read(result)
    assert any(place in message for place in (role, "tried", "a column of the data")), message
    return None


@pytest.mark.long
@pytest.mark.parametrize("run", [through_update, through_accumulate])
@pytest.mark.parametrize("name", COLUMNS)
def test_each_type_in_each_role(name, run):
    values, meaning = COLUMNS[name]

    def numeric(role, read):
        return outcome(run, se.RegressionAccumulator(), role, values, read)

    def classes(role):
        return outcome(run, se.MulticlassAccumulator(), role, values, lambda found: {c.label for c in found.classes})

    def keys(result):
        return sorted(text for part in result.slices for text in part.key.values())

    def starts(result):
        return [window.start.isoformat()[:16] for window in result.windows]

    total = meaning.numbers and sum(meaning.numbers)
    assert numeric("prediction", lambda result: 2 * (1 + result.bias)) == total
    assert numeric("actual", lambda result: 2 * (1 - result.bias)) == total
    mean_error = outcome(run, se.RegressionAccumulator(), "weight", values, lambda result: result.mae, [1, 2, 1])
    assert mean_error == (meaning.numbers and pytest.approx(meaning.numbers[1] / total))
    assert classes("prediction") == classes("actual") == (meaning.labels and {1, *meaning.labels})
    sliced, windowed = se.Sliced(se.RegressionAccumulator()), se.Windowed(se.RegressionAccumulator(), size="1m")
    assert outcome(run, sliced, "by", values, keys) == (meaning.keys and sorted(["", *meaning.keys]))
    assert outcome(run, windowed, "time", values, starts) == meaning.times


@pytest.mark.parametrize("kind", [pa.list_view(pa.float32()), pa.large_list_view(pa.float64()), "tensor"], ids=str)
def test_rarer_lists_hold_class_probabilities(kind):
    rows = [[0.75, 0.25], [0.25, 0.75], [0.75, 0.25], [1, 0]]
    if kind == "tensor":
        lists = pa.fixed_shape_tensor(pa.float64(), [2]).wrap_array(pa.array(rows, pa.list_(pa.float64(), 2)))
    else:
        lists = pa.array(rows, kind)
    assert se.MulticlassAccumulator(classes=[0, 1]).update(lists, [0, 1, 1, 0]).compute().accuracy == 3 / 4


@pytest.mark.parametrize(
    ("given", "hint", "followed"),
    [
        (iter([5, 7]), "pass a list", [5, 7]),
        ({0: 5, 1: 7}, "a list of its values", [5, 7]),
        ({5, 7}, "the list or array that it was made from", [5, 7]),
        ([2**53 + 1, 12 - 2**53], "convert to float", [float(2**53 + 1), float(12 - 2**53)]),
    ],
)
def test_hints_about_columns(given, hint, followed):
    with pytest.raises(se.InputError, match=hint):
        se.RegressionAccumulator().update(given, [0, 0])
    assert se.RegressionAccumulator().update(followed, [0, 0]).compute().bias == 6
