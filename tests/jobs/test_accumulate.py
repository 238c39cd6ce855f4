"""`accumulate` takes a column for each input of its accumulator, and no others."""

import numpy as np
import pandas as pd
import pytest

import streameval as se

ROWS = {"p": [0.1, 0.9], "y": [0, 1], "shop": ["a", "b"]}


@pytest.mark.parametrize("threads", [1, 3])
def test_a_mean_reads_its_value_column(tmp_path, threads):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"profit": rng.normal(5, 100, 3000), "w": rng.integers(1, 4, 3000), "shop": ["a", "b"] * 1500})
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=200)
    prototype = se.Sliced(se.MeanAccumulator())
    total = se.accumulate(tmp_path / "rows.parquet", prototype, value="profit", weight="w", by="shop", threads=threads)
    found = {part.key["shop"]: part.result.mean for part in total.compute().slices}
    expected = {shop: np.average(part.profit, weights=part.w) for shop, part in rows.groupby("shop")}
    assert found == pytest.approx(expected, rel=1e-12)
    assert total == prototype.update(rows.profit, weight=rows.w, by={"shop": rows.shop})


@pytest.mark.parametrize(
    ("make", "inputs", "message"),
    [
        (se.BinaryAccumulator, {"value": "p"}, "takes prediction and actual, but got value"),
        (se.BinaryAccumulator, {"prediction": "p"}, "takes prediction and actual, but got prediction$"),
        (se.BinaryAccumulator, {"predicton": "p", "actual": "y"}, "no keyword 'predicton'; did you mean prediction"),
        (se.RegressionAccumulator, {"prediction": "p", "actual": "y", "wieght": "y"}, "'wieght'; did you mean weight"),
        (se.MeanAccumulator, {"prediction": "p", "actual": "y"}, "takes value, but got prediction and actual"),
        (se.MeanAccumulator, {}, "takes value, but got nothing"),
    ],
)
def test_the_wrong_inputs_are_named_before_the_source_is_opened(tmp_path, make, inputs, message):
    for accumulator, more in (make(), {}), (se.Sliced(make()), {"by": "shop"}):
        with pytest.raises(se.InputError, match=message) as raised:
            se.accumulate(tmp_path / "absent.csv", accumulator, **inputs, **more)
        # Python raises this for any other call with the wrong keywords.
        assert isinstance(raised.value, TypeError)


def test_values_in_place_of_a_name_are_refused():
    with pytest.raises(se.InputError, match="columns are given by name, not as a list"):
        se.accumulate(ROWS, se.MeanAccumulator(), value=ROWS["p"])
