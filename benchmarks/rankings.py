"""Metrics within each query or user: NDCG from matrices on one thread, and AUC from shuffled Parquet on all cores."""

import tempfile
from pathlib import Path

import duckdb
import numpy as np
import torch
from sklearn.metrics import ndcg_score
from torchmetrics.retrieval import RetrievalNormalizedDCG

import streameval as se
from benchmarks.harness import alone, command, header, require_close, timed, versus
from benchmarks.joins import write

_ITEMS = 40
_ROWS_PER_USER = 20
# Memory counts as flat if this many times the rows take at most a quarter more. Both files must be beyond the limit.
_MORE_ROWS = 4
_MEMORY = "500MB"

# Mann and Whitney's statistic from mean ranks, so that ties count as they do for us.
_PER_USER_AUC = """
    WITH ranked AS (
        SELECT person, label,
            rank() OVER (PARTITION BY person ORDER BY score)
                + (count(*) OVER (PARTITION BY person, score) - 1) / 2 AS place
        FROM read_parquet($path)
    ), users AS (
        SELECT count(*) AS size, sum(label) AS positives, sum(place * label) AS places FROM ranked GROUP BY person
    )
    SELECT sum(size * (places - positives * (positives + 1) / 2) / (positives * (size - positives))) / sum(size)
    FROM users WHERE 0 < positives AND positives < size
"""


def run(scale):
    header()
    ndcg(int(100_000 * scale))
    with tempfile.TemporaryDirectory() as name:
        per_user_auc(Path(name), int(1_000_000 * scale))


def ndcg(queries):
    rng = np.random.default_rng(0)
    relevance = rng.choice(4, (queries, _ITEMS), p=[0.7, 0.15, 0.1, 0.05])
    scores = 1 / (1 + np.exp(-relevance - rng.normal(0, 2, relevance.shape)))
    ours = timed(lambda: se.RankingAccumulator(k=10).update(scores, relevance).compute().ndcg[10])

    def with_torchmetrics():
        metric = RetrievalNormalizedDCG(top_k=10)
        indexes = torch.arange(queries).repeat_interleave(_ITEMS)
        metric.update(torch.from_numpy(scores).ravel(), torch.from_numpy(relevance).ravel(), indexes)
        return metric.compute().item()

    peers = [
        ("scikit-learn `ndcg_score`", lambda: ndcg_score(relevance, scores, k=10), 1e-12, 10),
        ("torchmetrics", with_torchmetrics, 1e-4, 50),
    ]
    for peer, work, tolerance, goal in peers:
        theirs = timed(work)
        require_close(ours.answer, theirs.answer, tolerance)
        versus(f"NDCG@10, {queries:,} queries of {_ITEMS}", ours, peer, theirs, faster=goal)


def clicks(path, users):
    """Each row's user is drawn at random. Their ids are sparse, as real ones are."""

    def columns(numbers):
        rng = np.random.default_rng(numbers[0])
        people = rng.integers(0, users, len(numbers), np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        labels = (rng.random(len(numbers)) < 0.2).astype(np.int8)
        return {"person": people.view(np.int64), "score": rng.normal(labels), "label": labels}

    return write(path, users * _ROWS_PER_USER, columns)


def with_sql(path):
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        return database.execute(_PER_USER_AUC, {"path": str(path)}).fetchone()[0]


def per_user_auc(folder, users):
    path = clicks(folder / "clicks.parquet", users)
    columns = {"prediction": "score", "actual": "label", "group": "person"}
    ours = timed(lambda: se.evaluate(path, se.RankingAccumulator(), **columns).group_auc)
    theirs = timed(lambda: with_sql(path))
    require_close(ours.answer, theirs.answer, 1e-9)
    work = f"Per-user AUC, {users:,} users of about {_ROWS_PER_USER} rows, shuffled Parquet"
    versus(work, ours, "DuckDB's SQL, no limit", theirs, faster=1)

    flags = [f"--{name}={column}" for name, column in columns.items()]
    larger = clicks(folder / "more_clicks.parquet", users * _MORE_ROWS)
    small, large = (command("ranking", file, *flags, "--memory", _MEMORY)[1] for file in (path, larger))
    work = f"its memory with `--memory {_MEMORY}`, and with {_MORE_ROWS} times the users"
    alone(work, f"{small:,.0f} MB, {large:,.0f} MB", "flat", large <= 1.25 * small)
