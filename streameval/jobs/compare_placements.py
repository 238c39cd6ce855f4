"""DeLong's placements: for each row, the share of its pairs with the other class that a model puts in order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streameval import kernel
from streameval.accumulators.accumulator import Accumulator, snapshot_of
from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.jobs.executors import Accumulators, Executor
from streameval.jobs.pairing import PairedRows, Pairing, paired_mean_like
from streameval.jobs.passes import require_same_rows
from streameval.metrics.auc import placements
from streameval.metrics.binary.scale import Scale
from streameval.metrics.regression.accumulator import RegressionAccumulator
from streameval.results.reference import matching_places
from streameval.state.histogram import Histograms


class _Ranking(NamedTuple):
    """One model's buckets in each part, end to end. A spare one follows, for rows that no earlier pass saw."""

    highs: Floats
    offsets: Integers
    of_positives: Floats
    of_negatives: Floats

    @classmethod
    def of(cls, histograms: Histograms) -> "_Ranking":
        # A part that lacks a class has no AUC, so any number will do there.
        shares = (np.append(np.nan_to_num(values), 0) for values in placements(histograms))
        return cls(np.ascontiguousarray(histograms.buckets.high), histograms.offsets, *shares)

    def place(self, scores: Floats, parts: Integers | None, is_positive: Mask) -> Floats:
        # Looking scores up in order is several times faster than at random.
        order = scores.argsort()
        sizes = np.array([len(scores)])
        if parts is not None:
            order = order[parts[order].argsort(kind="stable")]
            sizes = np.bincount(parts, minlength=len(self.offsets) - 1)
        buckets = np.empty(len(scores), np.int64)
        runs = np.append(0, sizes.cumsum()), np.arange(len(sizes))
        buckets[order] = kernel.search_runs(self.highs, self.offsets, scores[order], *runs)
        return np.where(is_positive, self.of_positives[buckets], self.of_negatives[buckets])


@dataclass(frozen=True)
class Rankings:
    """Every model's, of the whole or of each slice."""

    models: list[_Ranking]
    # 1 for each model whose high scores mean positive, and otherwise -1.
    signs: list[int]
    # The slices' key columns. The whole has none.
    keys: list[pa.Array]

    @classmethod
    def of(cls, models: Sequence[Accumulator[Any]], by_slice: bool) -> "Rankings":
        groups = [snapshot_of(model).group_by(by_slice=by_slice) for model in models]
        rankings = [_Ranking.of(each.summaries().histograms) for each in groups]
        signs = [Scale.of(each.kind.settings).sign for each in groups]
        return cls(rankings, signs, list(groups[0].key_columns.values()))

    def place(self, rows: PairedRows, is_positive: Mask) -> list[Floats]:
        """Each model's placement of each used row."""
        parts = self._slices_of(rows) if self.keys else None
        return [
            ranking.place(np.multiply(batch.first, sign, dtype=np.float64), parts, is_positive)
            for ranking, sign, batch in zip(self.models, self.signs, rows.batches, strict=True)
        ]

    def _slices_of(self, rows: PairedRows) -> Integers:
        """A key that is new gets any slice, since the pass will be refused."""
        assert rows.keys is not None
        sought = rows.keys.texts(rows.selection.used)
        places = matching_places(list(zip(self.keys, sought, strict=True)), len(self.keys[0]), len(sought[0]))
        return np.maximum(places, 0)


def placement_terms(executor: Executor, pairing: Pairing, models: Accumulators) -> tuple[Accumulators, Accumulators]:
    """Reads the rows again, to place each in every model's ranking of the whole, and of its slice.

    For each of those two, it gives an accumulator for each candidate, and within that for each class.
    """
    baseline, count = snapshot_of(models[0]), 2 * (len(models) - 1)
    rankings = [Rankings.of(models, by_slice) for by_slice in sorted({False, baseline.is_sliced})]
    blanks = [RegressionAccumulator(), paired_mean_like(models[0])][: len(rankings)]
    terms: Accumulators = [blank.empty() for blank in blanks for _ in range(count)]
    can_test_whole = not np.isnan(baseline.whole.estimate("auc").value + baseline.whole.aggregates.z[0])
    # Where the whole cannot be tested, some slice still may be.
    if baseline.store.rows_seen and (baseline.is_sliced or can_test_whole):
        add = partial(pairing.add, partial(_add_placements, rankings))
        filled = executor.fill([*models, *terms], pairing.columns.all, add)
        for first, second in zip(models, filled, strict=False):
            require_same_rows(executor.name, first, second)
        terms = filled[len(models) :]
    return terms[:count], terms[-count:]


def _add_placements(all_rankings: Sequence[Rankings], rows: PairedRows, pairs: Sequence[Accumulator[Any]]) -> None:
    is_positive = rows.batches[0].second ^ (all_rankings[0].signs[0] < 0)
    accumulators = iter(pairs)
    for rankings in all_rankings:
        baseline, *candidates = rankings.place(rows, is_positive)
        for candidate in candidates:
            for chosen in is_positive, ~is_positive:
                rows.add_differences(next(accumulators), baseline, np.where(chosen, candidate, np.nan))
