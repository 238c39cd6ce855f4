"""Score a Dask DataFrame on two local worker processes. Needs: pip install ".[dask]"."""

from pathlib import Path

import dask.dataframe as dd
from distributed import Client, LocalCluster

import streameval as se


def main() -> None:
    # For a real cluster, use Client("tcp://scheduler:8786") and change nothing else.
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster),
    ):
        frame = dd.read_csv(Path(__file__).with_name("breast_cancer.csv"), blocksize=2_000)
        total = se.accumulate(frame, se.BinaryAccumulator(), prediction="score", actual="malignant")
    result = total.compute()
    print(f"{result.n} rows, AUC {result.auc:.6f}")


if __name__ == "__main__":
    main()
