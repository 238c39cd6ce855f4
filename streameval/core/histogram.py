"""A score histogram as arrays."""

from typing import NamedTuple

import numpy as np

from streameval import kernel
from streameval.core.arrays import Floats


class Buckets(NamedTuple):
    """In ascending order of score. No bucket is empty, and no two overlap."""

    low: Floats
    high: Floats
    negatives: Floats
    positives: Floats

    def mirrored(self) -> "Buckets":
        """With the scores negated and the classes swapped."""
        return Buckets(-self.high[::-1], -self.low[::-1], self.positives[::-1], self.negatives[::-1])


def buckets_of(summary: kernel.Summary, which: int = 0) -> Buckets:
    table = np.frombuffer(summary.histogram(which)[1]).reshape(4, -1)
    return Buckets(table[0], table[1], table[2], table[3])
