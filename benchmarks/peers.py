"""The other tools, at their fastest. They compute only what is named; we keep what every default metric needs."""

import duckdb
import numpy as np
import polars as pl
import polars_ds
import rapidstats.metrics
import river.metrics
import sklearn.metrics
import torch
import torcheval.metrics.functional
import torchmetrics.classification


def exact_aucs(scores, labels):
    """By name. Each gets the rows in its own container beforehand, and may use every core."""
    frame = pl.DataFrame({"score": scores, "label": labels})
    whole = frame.with_columns(pl.col("label").cast(pl.UInt32))
    tensors = torch.from_numpy(scores), torch.from_numpy(labels.astype(np.int64))
    return {
        "rapidstats": lambda: rapidstats.metrics.roc_auc(frame["label"], frame["score"]),
        "polars-ds": lambda: whole.select(polars_ds.query_roc_auc("label", "score")).item(),
        "torchmetrics, exact": lambda: torchmetrics.functional.classification.binary_auroc(
            *tensors, validate_args=False
        ),
        "scikit-learn": lambda: sklearn.metrics.roc_auc_score(labels, scores),
    }


def torcheval_binned(scores, labels, thresholds=200):
    tensors = torch.from_numpy(scores), torch.from_numpy(labels.astype(np.int64))
    return lambda: torcheval.metrics.functional.binary_binned_precision_recall_curve(*tensors, threshold=thresholds)


def torchmetrics_binned(scores, labels, chunk, thresholds=200):
    pairs = list(
        zip(torch.from_numpy(scores).split(chunk), torch.from_numpy(labels.astype(np.int64)).split(chunk), strict=True)
    )

    def work():
        metric = torchmetrics.classification.BinaryAUROC(thresholds=thresholds, validate_args=False)
        for pair in pairs:
            metric.update(*pair)
        return float(metric.compute())

    return work


def river_auc(scores, labels, thresholds=10):
    metric = river.metrics.ROCAUC(n_thresholds=thresholds)
    for score, label in zip(scores, labels, strict=True):
        metric.update(label, score)
    return metric.get()


def auc_of_counts(negatives, positives):
    return float((positives * (np.cumsum(negatives) - negatives / 2)).sum() / positives.sum() / negatives.sum())


def equal_buckets(scores, labels, buckets=65_536):
    """For scores in [0, 1]."""
    counts = np.zeros(2 * buckets)
    for start in range(0, len(scores), 1 << 18):
        part = slice(start, start + (1 << 18))
        counts += np.bincount(
            (scores[part] * (buckets - 1e-9)).astype(np.intp) * 2 + labels[part], minlength=2 * buckets
        )
    return auc_of_counts(counts[::2], counts[1::2])


def sklearn_regression(prediction, actual):
    names = ("mean_squared_error", "mean_absolute_error", "mean_absolute_percentage_error", "r2_score")
    return [getattr(sklearn.metrics, name)(actual, prediction) for name in names]


def polars_regression(frame):
    actual, error = pl.col("actual"), pl.col("prediction") - pl.col("actual")
    query = frame.lazy().select(
        mse=(error * error).mean(), mae=error.abs().mean(), mape=(error / actual).abs().mean(), var=actual.var()
    )
    return query.collect(engine="streaming").row(0)


def duckdb_exact_auc(path, **config):
    query = """
        WITH counts AS (
            SELECT score, count_if(label)::BIGINT AS pos, count(*) - pos AS neg FROM read_parquet(?) GROUP BY score
        ),
        ranked AS (SELECT pos, neg, sum(neg) OVER (ORDER BY score ROWS UNBOUNDED PRECEDING) AS below FROM counts)
        SELECT sum(pos * (below::DOUBLE - neg / 2)) / sum(pos) / sum(neg) FROM ranked
    """
    with duckdb.connect(config=config) as db:
        return db.execute(query, [str(path)]).fetchone()[0]


def duckdb_bucket_auc(path):
    query = """
        SELECT floor(score * 65535)::INTEGER AS bucket, count(*) AS rows, sum(label::INTEGER)::DOUBLE AS pos
        FROM read_parquet(?) GROUP BY bucket ORDER BY bucket
    """
    with duckdb.connect() as db:
        counts = db.execute(query, [str(path)]).fetchnumpy()
    return auc_of_counts(counts["rows"] - counts["pos"], counts["pos"])
