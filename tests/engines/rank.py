"""One rank of test_torch.py: ``python -m tests.engines.rank RANK RANKS FOLDER``. Writes down what each call gave."""

import pickle
import sys
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

import streameval as se
from tests.engines.rows import BINARY, JOBS, ROWS, table


def outcome(accumulator, group=None):
    try:
        return se.all_reduce(accumulator, group).to_bytes()
    except se.StreamevalError as error:
        return error


def main(rank: int, ranks: int, folder: Path) -> None:
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=ranks, timeout=timedelta(seconds=60))
    rows, last = table()[ROWS * rank // ranks : ROWS * (rank + 1) // ranks], rank == ranks - 1
    mine = se.from_bytes(BINARY.expected(rows))
    seen = {name: outcome(se.from_bytes(job.expected(rows))) for name, job in JOBS.items()}
    seen["settings"] = outcome(se.BinaryAccumulator(max_buckets=16 + last))
    seen["not an accumulator"] = outcome(None if last else mine)
    seen["only the last has rows"] = outcome(mine if last else mine.empty())
    seen["without the first"] = outcome(mine, dist.new_group(list(range(1, ranks))))
    with torch.inference_mode():
        seen["binary"] = outcome(mine)
    seen["own"] = mine.to_bytes()
    (folder / str(rank)).write_bytes(pickle.dumps(seen))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
