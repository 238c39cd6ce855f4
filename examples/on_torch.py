"""Score a validation set that is split between two ranks. Needs: pip install ".[torch]".

DistributedSampler repeats rows so that every rank gets equally many: here 569 become 570. A weight of
zero removes the repeats, while every rank still runs the same number of batches.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import streameval as se

RANKS = 2


def evaluate(dataset: TensorDataset) -> se.BinaryResult:
    sampler = DistributedSampler(dataset)
    accumulator, done = se.BinaryAccumulator(), 0
    for score, label in DataLoader(dataset, batch_size=64, sampler=sampler):
        # The sampler pads the end of its list of rows, shuffled or not, and then deals it out in turn.
        place = sampler.rank + sampler.num_replicas * torch.arange(done, done + len(label))
        accumulator.update(score, label, weight=(place < len(dataset)).float())
        done += len(label)
    return se.all_reduce(accumulator).compute()


def main(rank: int, store: str) -> None:
    # Under torchrun, init_process_group needs only the backend.
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=RANKS)
    path = Path(__file__).with_name("breast_cancer.csv")
    label, score = torch.from_numpy(np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1))).T
    result = evaluate(TensorDataset(score, label))
    if rank == 0:
        print(f"{result.n} rows, AUC {result.auc:.6f}")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(main, args=(Path(folder, "store").as_uri(),), nprocs=RANKS)
