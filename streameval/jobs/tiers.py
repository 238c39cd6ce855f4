"""Rows dealt into tiers of score, held in memory while they fit and in temporary files after that."""

import itertools
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.state.histogram import Buckets

MAX_TIERS = 256


class Spill:
    """Where tiers go, and how many bytes may wait in memory first."""

    def __init__(self, folder: Path, buffer_bytes: int) -> None:
        self.buffer_bytes = buffer_bytes
        self._folder, self._numbers = folder, itertools.count()

    def new_path(self) -> Path:
        return self._folder / str(next(self._numbers))


@dataclass
class Pile:
    """One class's rows in one tier, as a table whose columns are the score and, if there is one, the weight."""

    path: Path
    width: int
    rows: int = 0
    weight: float = 0
    waiting: list[Floats] = field(default_factory=list)

    def flush(self) -> None:
        if self.waiting:
            with self.path.open("ab") as file:
                file.writelines(part.data for part in self.waiting)
            self.waiting.clear()

    def parts(self, rows: int) -> Iterator[Floats]:
        if self.path.exists():
            with self.path.open("rb") as file:
                while len(part := np.fromfile(file, count=rows * self.width)):
                    yield part.reshape(-1, self.width)
        yield from self.waiting

    def take_sorted(self) -> Floats:
        parts = list(self.parts(self.rows))
        self.discard()
        table = parts.pop() if len(parts) == 1 else np.concatenate([np.empty((0, self.width)), *parts])
        if self.width > 1:
            return table[table[:, 0].argsort()]
        table.reshape(-1).sort()
        return table

    def discard(self) -> None:
        self.waiting.clear()
        self.path.unlink(missing_ok=True)


class Tiers:
    """In ascending order of score; each tier is a pile of negatives and a pile of positives. Thread-safe."""

    def __init__(self, buckets: Buckets, rows: int, tier_rows: int, weighted: bool, spill: Spill) -> None:
        """Cuts between the buckets into tiers of about `tier_rows`. A bucket that is larger gets a tier to itself."""
        weights = buckets.negatives + buckets.positives
        totals = np.cumsum(weights)
        count = min(MAX_TIERS, -(-rows // tier_rows) + 1)
        crossing = np.searchsorted(totals, totals[-1] * np.arange(1, count) / count)
        heavy = np.flatnonzero(weights * count >= totals[-1])
        starts = np.unique(np.concatenate([crossing, heavy, heavy + 1]))
        self._cuts = buckets.low[starts[(starts > 0) & (starts < len(weights))]]
        self._weighted, self._limit = weighted, spill.buffer_bytes
        self._lock, self._held = threading.Lock(), 0
        self.piles = [[Pile(spill.new_path(), 1 + weighted) for _ in "01"] for _ in range(len(self._cuts) + 1)]

    def add(self, scores: Floats, positive: Mask, weights: Floats | None) -> None:
        for actual, rows in enumerate((np.flatnonzero(~positive), np.flatnonzero(positive))):
            if self._weighted and weights is not None:
                self.add_table(actual, np.column_stack([scores.take(rows), weights.take(rows)]))
            else:
                self.add_table(actual, scores.take(rows)[:, None])

    def add_table(self, actual: int, table: Floats) -> None:
        # Sorting a chunk is quicker than looking up each row's tier.
        table = table[table[:, 0].argsort()] if self._weighted else np.sort(table[:, 0])[:, None]
        parts = np.split(table, np.searchsorted(table[:, 0], self._cuts))
        with self._lock:
            for piles, part in zip(self.piles, parts, strict=True):
                if len(part):
                    piles[actual].waiting.append(part)
                    piles[actual].rows += len(part)
                    piles[actual].weight += float(part[:, 1].sum()) if self._weighted else len(part)
                    self._held += part.nbytes + 200
            if self._held > self._limit:
                self.flush()

    def flush(self) -> None:
        for pile in itertools.chain(*self.piles):
            pile.flush()
        self._held = 0
