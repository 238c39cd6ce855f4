"""Committed states still open, and give the values worked out by hand from the rows in fixtures/write.py."""

from functools import reduce
from math import exp, log, sqrt
from pathlib import Path

import pytest

import streameval as se
from streameval.storage import KINDS
from tests.fixtures.write import states

FILES = sorted((Path(__file__).parent / "fixtures").glob("format-*/*.state"))

EXPECTED = {
    "binary": {
        "n": 4,
        "skipped": 1,
        "exact": True,
        "auc": 3 / 4,
        "ks": 1 / 2,
        "average_precision": (1 + 2 / 3) / 2,
        "log_loss": -log(7 / 8 * 1 / 2 * 1 / 4 * 3 / 4) / 4,
        "brier": (1 + 16 + 36 + 4) / 64 / 4,
        "mean_prediction": 13 / 32,
    },
    "binary-empty": {"n": 0, "skipped": 0, "auc": None},
    # The one positive beats 17 negatives, and shares its bucket with the last.
    "binary-coarse": {"n": 19, "exact": False, "auc": 17.5 / 18, "auc_bounds": [17 / 18, 1], "log_loss": None},
    "binary-settings": {
        "n": 4,
        "skipped": 1,
        "positives": 2,
        "negatives": 4,
        "auc": 5 / 8,
        "log_loss": (2 * log(1 + exp(-2)) + 3 * log(2) + log(1 + exp(1))) / 6,
    },
    "regression": {
        "n": 4,
        "skipped": 1,
        "zero_actuals": 1,
        "mape": 100 * (1 / 2 + 1 / 4 + 1 / 6) / 3,
        "wape": 100 * 4 / 12,
        "smape": 200 * (1 + 1 / 5 + 1 / 7 + 1 / 13) / 4,
        "mse": 1,
        "bias": 1 / 2,
        "r2": 1 - 4 / 20,
        "adjusted_r2": 1 - (4 / 2) / (20 / 3),
        "correlation": 18 / sqrt(19 * 20),
    },
    "regression-weighted": {"n": 2, "predictors": 0, "mae": 2.5 / 2, "max_error": 2, "r2": 1 - 3.5 / 24},
    "binary-lower": {"auc": 1, "mean_prediction": 1 / 2, "brier": (1 + 4 + 1) / 16 / 3, "confusion.0.fp": 1},
    "regression-quantiles": {"mae": 7 / 3, "quantiles.0.value": 2, "quantiles.1.bounds": [4, 4]},
    "multiclass": {
        "accuracy": 2 / 3,
        "log_loss": -log(1 / 2 * 3 / 4 * 1 / 4) / 3,
        "brier": (24 + 6 + 56) / 64 / 3,
        "macro.auc": (1 + 3 / 4 + 1) / 3,
        "confusion.1": [1, 0, 0],
    },
    "multiclass-learned": {"n": 3, "skipped": 1, "classes.0.label": 2, "confusion.0": [3, 0], "confusion.1": [2, 1]},
    "sliced": {
        "overall.auc": 1 / 4,
        "group_auc": 1 / 2,
        "slices.0.key": {"land": "NA", "shop": "7"},
        "slices.0.auc": 1,
        "slices.1.skipped": 1,
        "slices.2.key.shop": "",
    },
    "sliced-multiclass": {"overall.accuracy": 2 / 3, "slices.0.confusion.0": [1, 1, 0], "slices.1.key.key": "b"},
    "windowed": {
        "expired": 1,
        "overall.skipped": 1,
        "windows.0.start": "1969-12-30T00:00:00+09:00",
        "windows.0.mae": 1,
        "windows.1.mae": 5 / 2,
        "windows.2.mae": 4,
    },
    "windowed-sliced": {"overall.overall.auc": 1 / 2, "windows.0.slices.0.auc": 1, "windows.1.slices.0.key.key": "b"},
}


def step(value, name):
    return value[int(name) if isinstance(value, list) else name]


def test_every_kind_has_a_committed_state():
    assert {path.stem for path in FILES} == set(EXPECTED)
    assert set(KINDS.values()) <= {type(se.load(path)) for path in FILES}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_committed_state(path):
    acc = se.load(path)
    result = acc.compute().to_dict()
    for name, value in EXPECTED[path.stem].items():
        assert reduce(step, name.split("."), result) == (
            value if isinstance(value, str | dict | None) else pytest.approx(value, rel=1e-12)
        ), name
    assert acc == states()[path.stem]
