"""The accumulators that tests/test_laws.py runs on. Every stored kind needs an entry in CASES."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import streameval as se

# Keyword arguments of `update`. Each is an array with one entry a row, or a mapping of such arrays.
Rows = dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    # An empty accumulator. Keyword arguments override its settings.
    make: Callable[..., se.Accumulator]
    rows: Callable[[np.random.Generator, int], Rows]
    # One row, with the columns of `rows` as lists, that `update` refuses after any valid rows.
    refused: Rows
    # One setting, with a value that forbids a merge.
    unlike: dict[str, Any]

    def sample(self, n: int, seed: int = 0) -> Rows:
        return self.rows(np.random.default_rng(seed), n)

    def filled(self, n: int, seed: int = 0) -> se.Accumulator:
        return self.make().update(**self.sample(n, seed))


def each_column(change: Callable[..., Any], *tables: Any) -> Any:
    if isinstance(tables[0], Mapping):
        return {name: each_column(change, *(table[name] for table in tables)) for name in tables[0]}
    return change(*tables)


def take(rows: Rows, which: Any) -> Rows:
    return each_column(lambda column: column[which], rows)


def python_row(rows: Rows, at: int) -> Rows:
    return each_column(lambda column: column[at : at + 1].tolist()[0], rows)


def joined(*tables: Rows) -> Rows:
    return each_column(lambda *columns: np.concatenate(columns), *tables)


def sprinkled(rng: np.random.Generator, values: np.ndarray, specials: list[Any], share: float) -> np.ndarray:
    return np.where(rng.random(values.shape) < share, rng.choice(np.array(specials), values.shape), values)


def whole_weights(rng: np.random.Generator, n: int) -> np.ndarray:
    """Mostly 1, so that some parts have no other weight."""
    return sprinkled(rng, np.ones(n), [0, 0, 2, 3, 1000, np.nan], 0.3)


def probabilities(rng: np.random.Generator, n: int) -> Rows:
    scores = 1 / (1 + np.exp(rng.normal(0, rng.choice([0.01, 1, 12]), n)))
    beside_cuts = np.nextafter([0.3, 0.3, 0.5, 0.5], [0, 1, 0, 1])
    scores = sprinkled(rng, scores, [0.0, -0.0, 1.0, 0.3, 0.5, *beside_cuts], 0.2)
    return {"prediction": scores, "actual": rng.integers(0, 2, n)}


def repeated_scores(rng: np.random.Generator, n: int) -> Rows:
    return {"prediction": (rng.integers(0, 700, n) / 700).astype(np.float32), "actual": rng.random(n) < 0.3}


def rarely_improper(rng: np.random.Generator, n: int) -> Rows:
    """About one score is no probability, so that parts with sums meet a part without."""
    scores = sprinkled(rng, rng.random(n), [1.5, -0.1], 1 / (n + 1))
    return {"prediction": scores, "actual": rng.choice([-1.0, 1.0, np.nan], n, p=[0.5, 0.4, 0.1])}


def weighted_logits(rng: np.random.Generator, n: int) -> Rows:
    scores = sprinkled(rng, rng.normal(0, 9, n), [np.inf, -np.inf, np.nan, 0, -2, 5e-324, -1e300, 720], 0.2)
    return {"prediction": scores, "actual": rng.integers(0, 2, n), "weight": whole_weights(rng, n)}


def named_labels(rng: np.random.Generator, n: int) -> Rows:
    labels = rng.choice(np.array(["win", "loss", "draw", None]), n, p=[0.4, 0.4, 0.1, 0.1])
    return {"prediction": rng.normal(650, 40, n), "actual": labels}


def forecasts(rng: np.random.Generator, n: int) -> Rows:
    actual = sprinkled(rng, rng.normal(100, 30, n), [0, -0.0, np.nan, -7], 0.1)
    return {"prediction": sprinkled(rng, actual + rng.normal(0, 5, n), [0, np.nan], 0.05), "actual": actual}


def weighted_extremes(rng: np.random.Generator, n: int) -> Rows:
    """Regression has no bucket totals, so even fractional weights must give the same bytes."""
    prediction, actual = rng.uniform(-1, 1, (2, n)) * 10 ** rng.uniform(-65, 60, (2, n))
    weight = sprinkled(rng, 10 ** rng.uniform(-32, 30, n), [0, 1, 0.3, np.nan], 0.5)
    return {"prediction": prediction, "actual": actual, "weight": weight}


CASES = [
    Case(
        "binary-coarse",
        partial(se.BinaryAccumulator, thresholds=[0, 0.3, 0.5, 1], max_buckets=16),
        probabilities,
        refused={"prediction": [0.5], "actual": [2]},
        unlike={"thresholds": [0.3]},
    ),
    Case(
        "binary-exact",
        partial(se.BinaryAccumulator, max_buckets=None),
        repeated_scores,
        refused={"prediction": [0.5], "actual": [0.25]},
        unlike={"max_buckets": 1000},
    ),
    Case(
        "binary-improper",
        partial(se.BinaryAccumulator, max_buckets=600, thresholds=np.linspace(0, 1, 41)),
        rarely_improper,
        refused={"prediction": [0.5], "actual": [2]},
        unlike={"logits": True},
    ),
    Case(
        "binary-weighted-logits",
        partial(se.BinaryAccumulator, logits=True, inclusive=False, thresholds=[-2, 0, np.inf], max_buckets=40),
        weighted_logits,
        refused={"prediction": [0.5], "actual": [1], "weight": [-1]},
        unlike={"inclusive": True},
    ),
    Case(
        "binary-named",
        partial(se.BinaryAccumulator, positive="win", ignore_labels=["draw"], thresholds=[650], max_buckets=17),
        named_labels,
        refused={"prediction": [600], "actual": [0.25]},
        unlike={"ignore_labels": []},
    ),
    Case(
        "regression",
        se.RegressionAccumulator,
        forecasts,
        refused={"prediction": [np.inf], "actual": [1]},
        unlike={"predictors": 2},
    ),
    Case(
        "regression-weighted",
        partial(se.RegressionAccumulator, predictors=3),
        weighted_extremes,
        refused={"prediction": [1], "actual": [1], "weight": [1e31]},
        unlike={"missing": "error"},
    ),
]
