from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

SUM_SCALE: int
BINARY_SUMS: int
MAX_VALUE: float
MAX_WEIGHT: float
MIN_WEIGHT: float

class _Target:
    """Where rows go.

    The methods that take any object accept numbers and contiguous NumPy arrays. On anything else, and on NaN,
    a label that was not named, or a weight or value out of range, they return False and change nothing.
    """

    def add_binary(
        self, prediction: object, actual: object, weight: object, positive: float, negative: float, logits: bool, /
    ) -> bool: ...
    def add_regression(self, prediction: object, actual: object, weight: object, /) -> bool: ...
    def add_labels(
        self,
        predicted: NDArray[np.int64],
        actual: NDArray[np.int64],
        weights: NDArray[np.float64] | None,
        ids: NDArray[np.uint64],
        /,
    ) -> None:
        """Classes are given as positions in `ids`."""
    def add_probabilities(
        self,
        matrix: NDArray[np.float64],
        actual: NDArray[np.int64],
        weights: NDArray[np.float64] | None,
        ids: NDArray[np.uint64],
        logits: bool,
        /,
    ) -> None: ...

class Summary(_Target):
    """Row counts, exact sums and score histograms. Not thread-safe, even to read."""

    rows: int
    skipped: int
    weighted: bool
    improper: bool
    max_error: float
    sums: list[bytes]  # Each sum times 2**SUM_SCALE, as a little-endian signed integer.
    cells: bytes  # In no order: a uint64 id of the actual class, one of the predicted class, and a float64 weight.
    ranks: list[float]

    def __init__(
        self, sums: int, histograms: int = 0, max_buckets: int | None = None, cuts: Sequence[float] = ...
    ) -> None: ...
    @property
    def histograms(self) -> int: ...
    def histogram(self, which: int, /) -> tuple[int, bytes]:
        """The level, and four float64 rows: lowest scores, highest scores, negatives, positives."""
    def restore_histogram(self, which: int, level: int, table: NDArray[np.float64], /) -> bool:
        """The reverse of `histogram`; False if no rows could have given this table."""
    def merge(self, other: Summary, /) -> None: ...
    def copy(self) -> Summary: ...

class Groups(_Target):
    """Sends row i of a chunk to ``summaries[ids[i]]``."""

    def __init__(self, summaries: list[Summary], ids: NDArray[np.int64], /) -> None: ...
    def skip(self) -> None:
        """Count every row as skipped."""

def binary_losses(
    scores: NDArray[np.float64], classes: NDArray[np.uint8], logits: bool, losses: NDArray[np.float64], /
) -> None:
    """Fills the two rows of `losses` with each row's log loss and squared error."""

def instruction_sets() -> list[str]:
    """The instruction sets that this machine can run, fastest first."""

def use_instruction_set(name: str, /) -> None: ...
def scan_records(text: NDArray[np.uint8], delimiter: str, last: bool, /) -> tuple[int, int, bool, int | None]:
    """The length of the whole records, their line ends, whether a quote is padded, and a broken quote's position."""

def tidy_records(text: NDArray[np.uint8], delimiter: str, /) -> tuple[bytes, bytes, bytes]:
    """The text without padding or blank records, and as int64 each record's first line and number of cells."""
