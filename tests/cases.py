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


def class_probabilities(rng: np.random.Generator, n: int) -> Rows:
    """Some rows tie for the most probable class, and some lack a value."""
    matrix = rng.dirichlet([0.3, 1, 2], n)
    specials = np.array([[0.5, 0.5, 0], [0, 0, 1], [0.33, 0.33, 0.33], [np.nan, 0.5, 0.5]])
    matrix = np.where(rng.random((n, 1)) < 0.2, specials[rng.integers(0, 4, n)], matrix)
    return {"prediction": matrix, "actual": rng.choice(np.array(["owl", "cat", "dog", "?", None]), n)}


def class_logits(rng: np.random.Generator, n: int) -> Rows:
    matrix = sprinkled(rng, rng.normal(0, 6, (n, 5)), [0, 800, -800, 1e300], 0.1)
    matrix[:, 1:] = sprinkled(rng, matrix[:, 1:], [-np.inf], 0.1)
    return {"prediction": matrix, "actual": rng.integers(0, 5, n), "weight": whole_weights(rng, n)}


def class_labels(rng: np.random.Generator, n: int) -> Rows:
    """Some classes are so rare that parts learn different ones, and 2 has three spellings."""
    labels = np.array(["cat", 2, "2", 2.0, None, 10, "owl"], object)
    prediction, actual = rng.choice(labels, (2, n), p=[0.4, 0.2, 0.15, 0.15, 0.08, 0.01, 0.01])
    texts = np.where(np.equal(prediction, None), "", prediction).astype(str)
    return {"prediction": texts, "actual": actual, "weight": whole_weights(rng, n)}


def sliced(case: Case, *names: str) -> Case:
    """By a lone key column, or by the named ones."""

    def by(column: Callable[[], Any]) -> Any:
        return {name: column() for name in names} if names else column()

    def make(**settings: Any) -> se.Accumulator:
        return se.Sliced(case.make(**settings))

    def rows(rng: np.random.Generator, n: int) -> Rows:
        keys = np.array([7, "7", "", None, "NA"], object)
        return {**case.rows(rng, n), "by": by(lambda: rng.choice(keys, n, p=[0.5, 0.2, 0.14, 0.14, 0.02]))}

    name = "-".join(["sliced", case.name, *names])
    return Case(name, make, rows, {**case.refused, "by": by(lambda: ["new"])}, case.unlike)


def windowed(case: Case, **spans: str) -> Case:
    """Over the five days round a clock change, with some rows that have no time."""

    def make(**settings: Any) -> se.Accumulator:
        return se.Windowed(case.make(**settings), **spans)

    def rows(rng: np.random.Generator, n: int) -> Rows:
        times = np.datetime64("2024-03-29T00:00") + rng.integers(0, 5 * 24 * 60, n).astype("timedelta64[m]")
        return {**case.rows(rng, n), "time": np.where(rng.random(n) < 0.05, np.datetime64("NaT"), times)}

    refused = {**case.refused, "time": np.array(["2025-01-01T00:00"], "datetime64[m]")}
    return Case(f"windowed-{case.name}", make, rows, refused, case.unlike)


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
    Case(
        "binary-lower-is-positive",
        partial(se.BinaryAccumulator, higher_is_positive=False, thresholds=[0.3, 0.5], max_buckets=16),
        probabilities,
        refused={"prediction": [0.5], "actual": [2]},
        unlike={"higher_is_positive": True},
    ),
    Case(
        "regression-quantiles",
        partial(se.RegressionAccumulator, quantiles=[0, 0.5, 0.99], max_buckets=16),
        forecasts,
        refused={"prediction": [np.inf], "actual": [1]},
        unlike={"quantiles": [0.5]},
    ),
    Case(
        "multiclass-probabilities",
        partial(se.MulticlassAccumulator, classes=["owl", "cat", "dog"], ignore_labels=["?"], max_buckets=16),
        class_probabilities,
        refused={"prediction": [[0.5, 0.4, 0.3]], "actual": ["cat"]},
        unlike={"classes": ["owl", "cat", "fox"]},
    ),
    Case(
        "multiclass-logits",
        partial(se.MulticlassAccumulator, classes=range(5), logits=True, frequency_weights=True, max_buckets=40),
        class_logits,
        refused={"prediction": [[0, np.inf, 0, 0, 0]], "actual": [1], "weight": [1]},
        unlike={"logits": False},
    ),
    Case(
        "multiclass-declared",
        partial(se.MulticlassAccumulator, classes=["owl", "cat", 10, 2]),
        class_labels,
        refused={"prediction": ["fox"], "actual": ["cat"], "weight": [1]},
        unlike={"classes": None},
    ),
    Case(
        "multiclass-learned",
        se.MulticlassAccumulator,
        class_labels,
        refused={"prediction": ["0.25"], "actual": ["fox"], "weight": [1]},
        unlike={"ignore_labels": ["owl"]},
    ),
]
_BY_NAME = {case.name: case for case in CASES}
CASES += [
    sliced(_BY_NAME["binary-named"]),
    sliced(_BY_NAME["binary-weighted-logits"], "shop", "day"),
    sliced(_BY_NAME["regression"]),
    sliced(_BY_NAME["regression-quantiles"], "shop", "day"),
    sliced(_BY_NAME["multiclass-probabilities"]),
    sliced(_BY_NAME["multiclass-learned"], "shop", "day"),
]
CASES += [
    windowed(_BY_NAME["binary-coarse"], size="12h"),
    windowed(_BY_NAME["regression-weighted"], size="2d", step="1d", keep="3d", timezone="Europe/Berlin"),
    windowed(sliced(_BY_NAME["multiclass-learned"]), size="1d", keep="2d"),
]
