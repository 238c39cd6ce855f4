"""How far each tool's AUC lies from the exact one, with the size of its state, on every shape of scores."""

import numpy as np
import sklearn.metrics

import streameval as se
from benchmarks import peers
from benchmarks.harness import header, line
from tests import shapes


def run(scale):
    n = int(2_000_000 * scale)
    header(
        "Shape",
        "torchmetrics, 200 thresholds (6 kB)",
        "65,536 equal buckets (1 MB)",
        "Ours, 200 buckets (7 kB)",
        "Ours, 65,536 buckets (2 MB)",
        "Half-width of our bounds",
    )
    for shape in shapes.EVERYDAY + shapes.HARD:
        scores, labels = shapes.rows(shape, n, 0)
        scores = scores.astype(np.float64)
        exact = sklearn.metrics.roc_auc_score(labels, scores)
        # Equal buckets need scores in [0, 1], so others get the sigmoid that torchmetrics applies to them.
        squeezed = scores if scores.min() >= 0 and scores.max() <= 1 else 1 / (1 + np.exp(-scores))
        small, full = (
            se.BinaryAccumulator(max_buckets=size).update(scores, labels).compute() for size in (200, 65_536)
        )
        if not all(result.auc_bounds[0] - 1e-12 <= exact <= result.auc_bounds[1] + 1e-12 for result in (small, full)):
            raise SystemExit(f"the bounds on {shape} do not hold the exact AUC")
        aucs = (
            peers.torchmetrics_binned(squeezed, labels, 1 << 17)(),
            peers.equal_buckets(squeezed, labels),
            small.auc,
            full.auc,
        )
        errors = [*(abs(auc - exact) for auc in aucs), (full.auc_bounds[1] - full.auc_bounds[0]) / 2]
        line(shape, *("0" if error < 1e-14 else f"{error:.2f}" if error > 0.01 else f"{error:.0e}" for error in errors))
