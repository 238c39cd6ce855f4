"""DeLong's test on two classifiers' AUCs, and paired tests on their losses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from streameval import kernel
from streameval.core.accumulator import Accumulator, cells_of
from streameval.core.arrays import Floats, Mask
from streameval.core.fields import About
from streameval.core.kind import Batch, Kind
from streameval.core.notes import Note
from streameval.core.readout import Readout, summary_of
from streameval.core.summaries import Summaries
from streameval.jobs.compare_clustered import Jackknife
from streameval.jobs.compare_lens import Method, Terms, add_losses, regression_like, too_few_note
from streameval.jobs.compare_placements import Rankings, add_placements
from streameval.jobs.pairing import Pairing, Rows
from streameval.jobs.passes import require_same_rows
from streameval.jobs.together import Pass, Reader, State
from streameval.metrics.binary import BinaryKind
from streameval.metrics.binary_notes import is_reversed, probability_notes, reversal_remedy
from streameval.metrics.comparison import BinaryComparison
from streameval.metrics.paired_tests import Pairs, bucket_notes, paired_test, subtracted
from streameval.metrics.ranking import delong_error, ranks_of
from streameval.metrics.regression import RegressionAccumulator
from streameval.metrics.scores import Scale


@dataclass(frozen=True)
class DeLong(Method):
    """A candidate's terms are its log loss and Brier score, and then the placements of positives and of negatives."""

    logits: bool
    about: About

    second_pass = "DeLong's test needs two passes"

    def first_blanks(self, model: Accumulator[Any]) -> State:
        return [regression_like(model), regression_like(model)]

    def add_first(self, rows: Rows, pairs: Sequence[Accumulator[Any]]) -> None:
        add_losses(rows, pairs, list(map(self._losses, rows.batches)))

    def further_terms(self, reader: Reader, pairing: Pairing, models: State) -> list[Terms]:
        """Reads the rows again, to place each in every model's ranking of the whole, and of its slice."""
        cells, candidates = cells_of(models[0]), range(len(models) - 1)
        signs = [_scale(cells_of(model).kind).sign for model in models]
        rankings = [Rankings.of(models, signs, by_slice) for by_slice in sorted({False, cells.max_keys is not None})]
        blanks = [RegressionAccumulator(), regression_like(models[0])][: len(rankings)]
        pairs: State = [blank.empty() for blank in blanks for _ in range(2 * len(candidates))]
        summary = summary_of(cells)
        auc = ranks_of(summary.histograms, summary.rounded_rows).auc.value
        # Where the whole cannot be tested, some slice still may be.
        if cells.rows_seen and (cells.max_keys or not np.isnan(auc + cells.kind.critical_values(summary, 0.95))):
            add = partial(pairing.add, partial(add_placements, rankings))
            state = reader.read(Pass([*(model.empty() for model in models), *pairs], pairing.columns.all, add))
            for first, second in zip(models, state, strict=False):
                require_same_rows(reader.name, first, second)
            pairs = state[len(models) :]
        of_whole, of_slices = pairs[: 2 * len(candidates)], pairs[-2 * len(candidates) :]
        return [Terms(of_whole[2 * at : 2 * at + 2], of_slices[2 * at : 2 * at + 2]) for at in candidates]

    def read(self, readouts: Sequence[Readout[Any]], summaries: Summaries, confidence: float) -> BinaryComparison:
        kind, scales = readouts[0].cells.kind, [_scale(readout.cells.kind) for readout in readouts[:2]]
        models = [readouts[0].summaries(), summaries]
        ranks = [ranks_of(model.histograms, model.rounded_rows) for model in models]
        log_loss, brier, *classes = (Pairs(readout.summaries()) for readout in readouts[2:])
        critical = kind.critical_values(summaries, confidence)
        error = delong_error([pairs.spread for pairs in classes], classes[0].count, classes[1].count)
        auc = paired_test(ranks[0].auc, ranks[1].auc, subtracted(ranks[0].auc, ranks[1].auc), error, critical)

        notes, has_losses = [too_few_note(auc.z, critical)], np.ones(len(summaries), np.bool_)
        for model, scale in zip(models, scales, strict=True):
            are_probabilities = ~np.isnan(model.sums[0].signs())
            notes += probability_notes(model.histograms, are_probabilities | ~has_losses, scale, "log_loss and brier")
            has_losses &= are_probabilities
        notes += _reversal_notes(scales, *map(is_reversed, ranks, models))
        notes += bucket_notes({"auc": auc}, confidence, ["auc"])
        return kind.result(
            BinaryComparison,
            summaries,
            confidence,
            notes,
            exact=ranks[0].exact & ranks[1].exact,
            auc=auc,
            log_loss=log_loss.tested(critical, has_losses),
            brier=brier.tested(critical, has_losses),
            about=self.about,
        )

    def _losses(self, batch: Batch) -> Floats:
        # Scores outside [0, 1] void these terms, which need only stay in range.
        scores = batch.first if self.logits else np.clip(batch.first, 0, 1)
        return kernel.binary_losses(np.ascontiguousarray(scores, np.float64), batch.second.view(np.uint8), self.logits)


class BinaryJackknife(Jackknife):
    def further_notes(self, models: Sequence[Summaries]) -> list[Note]:
        baseline, candidate = (is_reversed(ranks_of(model.histograms, model.rounded_rows), model) for model in models)
        words = "To turn only one model round, name its column in lower_is_positive (--lower-is-positive-for)."
        return [Note(baseline != candidate, words)]


def _scale(kind: Kind[Any]) -> Scale:
    assert isinstance(kind, BinaryKind)
    return kind.scale


def _reversal_notes(scales: list[Scale], baseline: Mask, candidate: Mask) -> Iterator[Note]:
    both = baseline & candidate & (scales[0].sign == scales[1].sign)
    yield Note(
        both, f"The AUCs of both the baseline and the candidate are clearly under 0.5. {reversal_remedy(scales[0])}"
    )
    for name, scale, is_alone in zip(
        ("baseline", "candidate"), scales, (baseline & ~both, candidate & ~both), strict=True
    ):
        remedy = (
            "If a low score of its own means positive, name its column in lower_is_positive (--lower-is-positive-for)."
            if scale.sign > 0
            else "If a high score of its own means positive, name only the other models' columns in "
            "lower_is_positive (--lower-is-positive-for)."
        )
        yield Note(is_alone, f"The AUC of the {name} is clearly under 0.5. {remedy}")
