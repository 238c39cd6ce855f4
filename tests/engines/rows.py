"""The rows and accumulators that every engine is tested on."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

import streameval as se

ROWS = 6_000
BANDS = se.bands("score", [0.2, 0.5])


def table() -> pa.Table:
    """Sorted by label, so that nearly every partition has one class. Has nulls and zero weights."""
    rng = np.random.default_rng(5)
    label = np.sort(rng.integers(0, 2, ROWS))
    score = 1 / (1 + np.exp(rng.normal(0.5 - label, 1)))
    return pa.table(
        {
            "id": np.arange(ROWS),
            "score": pa.array(score, mask=rng.random(ROWS) < 0.02),
            "rest": 1 - score,
            "label": label,
            "weight": rng.integers(0, 4, ROWS),
            "region": rng.choice(["north", "south", "Zürich"], ROWS),
            "at": pa.array(1_700_000_000_000_000 + rng.integers(0, 2 * 10**10, ROWS), pa.timestamp("us", "UTC")),
            "user": pa.array(rng.integers(0, 300, ROWS), mask=rng.random(ROWS) < 0.02),
        }
    )


class Job(NamedTuple):
    accumulator: Any
    columns: dict[str, Any]

    def on(self, source: Any) -> bytes:
        return se.accumulate(source, self.accumulator, **self.columns).to_bytes()

    def expected(self, rows: pa.Table) -> bytes:
        """From one `update` in this process, which shares no reading or merging with the engines' path."""

        def values(argument: str, names: Any) -> Any:
            if names == BANDS:
                return {"score": pd.cut(rows["score"].to_numpy(), [-np.inf, 0.2, 0.5, np.inf], right=False)}
            if argument == "group":
                return {name: rows[name] for name in names}
            if argument == "by":
                return {names: rows[names]}
            return rows[names] if isinstance(names, str) else rows.select(names)

        arguments = {argument: values(argument, names) for argument, names in self.columns.items()}
        return self.accumulator.copy().update(**arguments).to_bytes()


PAIR = {"prediction": "score", "actual": "label"}
# A comparison by DeLong's test, which reads the frame again, and one by clusters.
COMPARISONS = {
    "delong": {"candidates": ["rest", "weight"], "lower_is_positive": "rest", "by": "region"},
    "clustered": {"candidate": "rest", "cluster": "id", "weight": "weight"},
}


def compared(source: Any, name: str) -> Any:
    prototype = se.BinaryAccumulator(max_buckets=256)
    return se.compare(source, prototype, baseline="score", actual="label", **COMPARISONS[name])


# Fewer buckets than scores, so that exact parts must merge into a coarse whole.
BINARY = Job(se.BinaryAccumulator(max_buckets=256, thresholds=[0.2, 0.5]), PAIR)
JOBS = {
    "regression": Job(se.RegressionAccumulator(), {**PAIR, "weight": "weight"}),
    "extra": Job(se.RegressionAccumulator(extra=["mase", "tweedie_deviance@1.5"]), {**PAIR, "scale": "rest"}),
    "forecast": Job(se.ForecastAccumulator([0.1, 0.9]), {"prediction": ["rest", "score"], "actual": "label"}),
    "mean": Job(se.MeanAccumulator(quantiles=[0.5], max_buckets=256), {"value": "score", "weight": "weight"}),
    "multiclass": Job(se.MulticlassAccumulator(classes=[0, 1]), {"prediction": ["rest", "score"], "actual": "label"}),
    "sliced": Job(se.Sliced(se.BinaryAccumulator()), {**PAIR, "by": "region", "weight": "weight"}),
    "banded": Job(se.Sliced(se.BinaryAccumulator()), {**PAIR, "by": BANDS}),
    "windowed": Job(se.Windowed(se.Sliced(se.BinaryAccumulator())), {**PAIR, "by": "region", "time": "at"}),
    "ranking": Job(se.RankingAccumulator(), {**PAIR, "group": ["user"]}),
    "sliced-ranking": Job(se.Sliced(se.RankingAccumulator()), {**PAIR, "group": ["user", "region"], "by": "region"}),
    "with-rows": Job(se.BinaryAccumulator().update([0.3, 0.6], [0, 1]), PAIR),
}

# Two ways to hold the same twenty keys, and the name of the group.
SAME_KEYS = {
    "element": ([[key, 0] for key in range(20)], [[key, 1] for key in range(20)], "q[0]"),
    "nested": ([{"id": key, "n": 0} for key in range(20)], [{"id": key, "n": 1} for key in range(20)], "q.id"),
    "accents": ([f"caf\u00e9 {key}" for key in range(20)], [f"cafe\u0301 {key}" for key in range(20)], "q"),
}


def halves(first_keys: Any, second_keys: Any) -> list[pa.Table]:
    """Each query's top item is in the first, and its one relevant item in the second. So its reciprocal rank is 0.5."""
    return [
        pa.table({"q": first_keys, "score": [0.9] * 20, "label": [0] * 20}),
        pa.table({"q": second_keys, "score": [0.1] * 20, "label": [1] * 20}),
    ]


def groups_and_mrr(frame: Any, group: str) -> tuple[int, float]:
    result = se.accumulate(frame, se.RankingAccumulator(), **PAIR, group=group).compute()
    return result.groups, result.mrr
