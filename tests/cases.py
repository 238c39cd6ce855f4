"""The accumulators that tests/test_laws.py runs on. Every stored kind needs an entry in CASES."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import streameval as se

# Keyword arguments of `update`, the kind's inputs first. Each is a column, or a mapping of columns.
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
    # How many rows the cells count for each row that is given.
    counted: Callable[[Rows], Any] = lambda rows: 1
    # The inputs that are matrices even for one row.
    always_matrices: tuple[str, ...] = ()
    # The case inside the outermost wrapper.
    wrapped: "Case | None" = None

    def sample(self, n: int, seed: int = 0) -> Rows:
        return self.rows(np.random.default_rng(seed), n)

    def python_row(self, rows: Rows, at: int) -> Rows:
        row = python_row(rows, at)
        return row | {name: [row[name]] for name in self.always_matrices}

    def filled(self, n: int, seed: int = 0) -> se.Accumulator:
        return self.make().update(**self.sample(n, seed))


def each_column(change: Callable[..., Any], *tables: Any) -> Any:
    if isinstance(tables[0], Mapping):
        return {name: each_column(change, *(table[name] for table in tables)) for name in tables[0]}
    return change(*tables)


def first_input(rows: Rows) -> np.ndarray:
    return next(iter(rows.values()))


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


def gappy_probabilities(rng: np.random.Generator, n: int) -> Rows:
    rows = probabilities(rng, n)
    return {**rows, "prediction": sprinkled(rng, rows["prediction"], [np.nan], 0.05)}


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
    weight = sprinkled(rng, 10 ** rng.uniform(-30, 30, n), [0, 1, 0.3, np.nan], 0.5)
    return {"prediction": prediction, "actual": actual, "weight": weight}


def scaled_sales(rng: np.random.Generator, n: int) -> Rows:
    """About one row is outside each loss's domain, so that parts with its sum meet a part without."""
    prediction, actual, scale = (
        sprinkled(rng, sprinkled(rng, rng.gamma(2, 5, n), [1, np.nan], 0.1), [0, -3, 1e-70, 1e60], 1 / (3 * n + 1))
        for _ in range(3)
    )
    return {"prediction": prediction, "actual": actual, "scale": scale, "weight": whole_weights(rng, n)}


def forecast_quantiles(rng: np.random.Generator, n: int) -> Rows:
    """For the levels 0.9, 0.1 and 0.5. Some cross, some equal the actual, and some are missing."""
    quantiles = sprinkled(rng, rng.normal([12, 8, 10], 1, (n, 3)), [0, 10, np.nan, 1e60, -1e60], 0.05)
    actual = sprinkled(rng, rng.normal(10, 2, n), [0, 10, np.nan, -1e60], 0.1)
    return {"prediction": quantiles, "actual": actual, "weight": whole_weights(rng, n)}


def weighted_profits(rng: np.random.Generator, n: int) -> Rows:
    values = sprinkled(rng, rng.normal(3, 50, n), [0, -0.0, np.nan, 1e60, -1e60, 1e-70, 2.5], 0.2)
    return {"value": values, "weight": whole_weights(rng, n)}


def scores_of_any_size(rng: np.random.Generator, n: int) -> Rows:
    """About one score is too large for the sums, so that parts with a mean meet a part without."""
    scores = sprinkled(rng, rng.normal(0, 9, n), [np.nan, 0, -0.0, -2, 5e-324, 1e-70, 1e60], 0.07)
    scores = sprinkled(rng, scores, [np.inf, -np.inf, -1e300], 1 / (n + 1))
    return {"prediction": scores, "weight": whole_weights(rng, n)}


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


def label_probabilities(rng: np.random.Generator, n: int) -> Rows:
    """Cells and whole rows lack a value, and about one score of the last label is no probability."""
    scores = sprinkled(rng, rng.random((n, 3)), [0, 1, 0.3, 0.5, np.nan], 0.3)
    scores[:, 2] = sprinkled(rng, scores[:, 2], [1.5], 1 / (n + 1))
    return {"prediction": scores, "actual": rng.choice([0, 1, -100, np.nan], (n, 3), p=[0.4, 0.3, 0.15, 0.15])}


def label_logits(rng: np.random.Generator, n: int) -> Rows:
    """No cell lacks a value, so that chunks can be taken as they are."""
    scores = sprinkled(rng, rng.normal(0, 6, (n, 4)), [0, np.inf, -np.inf, 720], 0.1).astype(np.float32)
    return {"prediction": scores, "actual": rng.integers(0, 2, (n, 4)), "weight": rng.choice([1.0, 1, 2, 1000], n)}


def ranked_lists(rng: np.random.Generator, n: int) -> Rows:
    """A row is a whole query, so no split divides one. Many scores tie, and some items and queries lack values."""
    scores = sprinkled(rng, rng.normal(0, 1, (n, 6)), [0, -0.0, 1, np.inf, -np.inf, np.nan], 0.4)
    scores[rng.random(n) < 0.05] = np.nan
    relevances = rng.choice([0, 1, 3, 0.1, 0.7, np.nan], (n, 6), p=[0.65, 0.1, 0.05, 0.1, 0.05, 0.05])
    return {"prediction": scores, "actual": relevances, "weight": sprinkled(rng, whole_weights(rng, n), [0.3], 0.1)}


def queries_and_skipped_items(rows: Rows) -> np.ndarray:
    is_skipped = np.isnan(rows["prediction"]) & np.isnan(rows["actual"])
    is_skipped[np.isnan(rows["actual"]).all(axis=1) | np.isnan(rows["weight"])] = True
    if "time" in rows:
        is_skipped[np.isnat(rows["time"])] = True
    return is_skipped.sum(axis=1) + ~is_skipped.all(axis=1)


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
    refused = {**case.refused, "by": by(lambda: ["new"])}
    return replace(case, name=name, make=make, rows=rows, refused=refused, wrapped=case)


def clustered(case: Case) -> Case:
    """Some users have two spellings, and some rows have none."""

    def make(**settings: Any) -> se.Accumulator:
        return se.Clustered(case.make(**settings))

    def rows(rng: np.random.Generator, n: int) -> Rows:
        users = np.array([*range(40), "7", "ann", "é", "", None], object)
        return {**case.rows(rng, n), "cluster": rng.choice(users, n)}

    refused = {**case.refused, "cluster": ["new"]}
    return replace(case, name=f"clustered-{case.name}", make=make, rows=rows, refused=refused, wrapped=case)


def windowed(case: Case, **spans: str) -> Case:
    """Over the five days round a clock change, with some rows that have no time."""

    def make(**settings: Any) -> se.Accumulator:
        return se.Windowed(case.make(**settings), **spans)

    def rows(rng: np.random.Generator, n: int) -> Rows:
        times = np.datetime64("2024-03-29T00:00") + rng.integers(0, 5 * 24 * 60, n).astype("timedelta64[m]")
        return {**case.rows(rng, n), "time": np.where(rng.random(n) < 0.05, np.datetime64("NaT"), times)}

    refused = {**case.refused, "time": np.array(["2025-01-01T00:00"], "datetime64[m]")}
    return replace(case, name=f"windowed-{case.name}", make=make, rows=rows, refused=refused, wrapped=case)


CASES = [
    Case(
        "binary-coarse",
        partial(se.BinaryAccumulator, thresholds=[0, 0.3, 0.5, 1], max_buckets=16),
        probabilities,
        refused={"prediction": [0.5], "actual": [2]},
        unlike={"thresholds": [0.3]},
    ),
    Case(
        "binary-focus",
        partial(
            se.BinaryAccumulator, max_buckets=16, focus=[0.3, (0, 0.01), (0.4, 1), (0.49, 0.51), (0.5, 0.505), 0.5]
        ),
        gappy_probabilities,
        refused={"prediction": [0.5], "actual": [2]},
        unlike={"focus": [0.3]},
    ),
    Case(
        "binary-focus-lower-weighted",
        partial(se.BinaryAccumulator, higher_is_positive=False, max_buckets=16, focus=[(-np.inf, -2), (3, np.inf)]),
        weighted_logits,
        refused={"prediction": [0.5], "actual": [2], "weight": [1]},
        unlike={"focus": []},
    ),
    Case(
        "multiclass-focus",
        partial(se.MulticlassAccumulator, classes=range(5), logits=True, max_buckets=16, focus=[(0, 0.1), 0.5, 1]),
        class_logits,
        refused={"prediction": [[0, np.inf, 0, 0, 0]], "actual": [1], "weight": [1]},
        unlike={"focus": [0.5]},
    ),
    Case(
        "scores-focus",
        partial(se.ScoreAccumulator, max_buckets=16, focus=[(-2, 5)]),
        scores_of_any_size,
        refused={"prediction": [0.5], "weight": [-1]},
        unlike={"focus": [(-2, 6)]},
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
        "forecast",
        partial(se.ForecastAccumulator, levels=[0.9, 0.1, 0.5]),
        forecast_quantiles,
        refused={"prediction": [[1, np.inf, 2]], "actual": [1], "weight": [1]},
        unlike={"levels": [0.9, 0.1, 0.6]},
    ),
    Case(
        "regression-extra",
        partial(
            se.RegressionAccumulator,
            extra=["rmsle", "poisson_deviance", "gamma_deviance", "tweedie_deviance@1.5", "huber@2", "rmsse"],
            quantiles=[0.5],
            max_buckets=16,
        ),
        scaled_sales,
        refused={"prediction": [1], "actual": [1], "scale": [np.inf], "weight": [1]},
        unlike={"extra": ["mase"]},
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
        "multiclass-without-auc",
        partial(se.MulticlassAccumulator, classes=range(5), logits=True, auc=False),
        class_logits,
        refused={"prediction": [[0, np.inf, 0, 0, 0]], "actual": [1], "weight": [1]},
        unlike={"auc": True},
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
    Case(
        "multilabel-logits",
        partial(se.MultilabelAccumulator, labels=4, logits=True, inclusive=False, max_buckets=16, focus=[(-1, 2)]),
        label_logits,
        refused={"prediction": [[0, 0, 0, 0]], "actual": [[0, 1, 2, 0]], "weight": [1]},
        unlike={"labels": 5},
    ),
    Case(
        "multilabel",
        partial(
            se.MultilabelAccumulator,
            labels=["toxic", "spam", 7],
            thresholds=[0.3, 0.5],
            ignore_labels=[-100],
            max_buckets=16,
        ),
        label_probabilities,
        refused={"prediction": [[0.5, 0.5, 0.5]], "actual": [[0, 0.25, 1]]},
        unlike={"ignore_labels": [-1]},
    ),
    Case(
        "ranking",
        partial(se.RankingAccumulator, k=[2, 10], gain="exponential"),
        ranked_lists,
        refused={"prediction": [[1, 2, 3, 4, 5, 6]], "actual": [[0, 0, 0, 0, 0, 201]], "weight": [1]},
        unlike={"k": [2]},
        counted=queries_and_skipped_items,
        always_matrices=("prediction", "actual"),
    ),
    Case(
        "mean",
        partial(se.MeanAccumulator, quantiles=[0.5, 1], max_buckets=16),
        weighted_profits,
        refused={"value": [1e61], "weight": [1]},
        unlike={"higher_is_better": False},
    ),
    Case(
        "scores",
        partial(se.ScoreAccumulator, thresholds=[-2, 0, 3], max_buckets=16),
        scores_of_any_size,
        refused={"prediction": [0.5], "weight": [-1]},
        unlike={"thresholds": [0]},
    ),
]
PLAIN_CASES = list(CASES)
_BY_NAME = {case.name: case for case in CASES}
# From about a thousand rows on, the budget binds. tests/core/test_budget.py has every kind in every nesting.
_ON_A_BUDGET = replace(
    _BY_NAME["binary-improper"], name="binary-budget", make=partial(se.BinaryAccumulator, bucket_budget=1200)
)
CASES += [
    _ON_A_BUDGET,
    sliced(_ON_A_BUDGET),
    windowed(sliced(clustered(_ON_A_BUDGET)), size="2d"),
    windowed(_ON_A_BUDGET, size="1d", keep="2d"),
]
CASES += [
    sliced(_BY_NAME["binary-named"]),
    sliced(_BY_NAME["binary-weighted-logits"], "shop", "day"),
    sliced(_BY_NAME["binary-focus"]),
    sliced(_BY_NAME["regression"]),
    sliced(_BY_NAME["regression-quantiles"], "shop", "day"),
    sliced(_BY_NAME["multiclass-probabilities"]),
    sliced(_BY_NAME["multiclass-learned"], "shop", "day"),
]
CASES += [
    windowed(_BY_NAME["binary-coarse"], size="12h"),
    windowed(_BY_NAME["binary-focus"], size="2d", step="1d"),
    windowed(_BY_NAME["regression-weighted"], size="2d", step="1d", keep="3d", timezone="Europe/Berlin"),
    windowed(sliced(_BY_NAME["multiclass-learned"]), size="1d", keep="2d"),
    clustered(_BY_NAME["binary-weighted-logits"]),
    windowed(sliced(clustered(_BY_NAME["regression-extra"])), size="2d"),
    sliced(clustered(_BY_NAME["forecast"])),
    windowed(sliced(clustered(_BY_NAME["ranking"])), size="2d", keep="2d"),
    windowed(sliced(clustered(_BY_NAME["regression"])), size="1d", keep="2d"),
]

_ONE_OF_EACH_KIND = {type(case.make()): case for case in PLAIN_CASES}.values()
# Each kind alone, and inside each wrapper.
WRAPPED_CASES = [
    wrapped
    for case in _ONE_OF_EACH_KIND
    for wrapped in (
        case,
        sliced(case),
        windowed(case, size="1d"),
        windowed(sliced(case, "shop"), size="2d", step="1d", keep="3d"),
    )
]
