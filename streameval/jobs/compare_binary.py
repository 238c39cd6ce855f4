"""DeLong's test on two classifiers' AUCs, and what is said of a model that ranks backwards."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from streameval.accumulators.accumulator import Accumulator, cells_of
from streameval.jobs.compare_methods import Jackknife, PairedT, Terms, regression_like
from streameval.jobs.compare_placements import Rankings, add_placements
from streameval.jobs.executors import Accumulators, Executor
from streameval.jobs.pairing import Pairing
from streameval.jobs.passes import require_same_rows
from streameval.metrics.auc import Estimate, ranks_of
from streameval.metrics.binary.accumulator import BinaryKind
from streameval.metrics.binary.notes import no_threshold_note, probability_notes, reversal_remedy
from streameval.metrics.binary.scale import Scale
from streameval.metrics.comparison.paired_tests import PairedMean, Test, subtracted
from streameval.metrics.regression.accumulator import RegressionAccumulator
from streameval.results.notes import Note, Notes
from streameval.results.readout import Readout, summary_of
from streameval.state.arithmetic import root
from streameval.state.kind import Kind, notes_of_rows


class DeLong(PairedT):
    """A candidate's terms are those of the means, and then the placements of positives and of negatives."""

    second_pass = "DeLong's test needs two passes"
    untested_because = f"{PairedT.untested_because} The test on an AUC needs two of each class."

    def __init__(self, model: Accumulator[Any]) -> None:
        super().__init__(model, also=["auc"])

    def further_terms(self, executor: Executor, pairing: Pairing, models: Accumulators) -> list[Terms]:
        """Reads the rows again, to place each in every model's ranking of the whole, and of its slice."""
        cells, candidates = cells_of(models[0]), range(len(models) - 1)
        signs = [_scale(cells_of(model).kind).sign for model in models]
        rankings = [Rankings.of(models, signs, by_slice) for by_slice in sorted({False, cells.max_keys is not None})]
        blanks = [RegressionAccumulator(), regression_like(models[0])][: len(rankings)]
        pairs: Accumulators = [blank.empty() for blank in blanks for _ in range(2 * len(candidates))]
        summary = summary_of(cells)
        auc = ranks_of(summary.histograms, summary.rounded_rows).auc.value
        # Where the whole cannot be tested, some slice still may be.
        if cells.rows_seen and (cells.max_keys or not np.isnan(auc + cells.kind.critical_values(summary, 0.95))):
            add = partial(pairing.add, partial(add_placements, rankings))
            state = executor.fill([*models, *pairs], pairing.columns.all, add)
            for first, second in zip(models, state, strict=False):
                require_same_rows(executor.name, first, second)
            pairs = state[len(models) :]
        of_whole, of_slices = pairs[: 2 * len(candidates)], pairs[-2 * len(candidates) :]
        return [Terms(of_whole[2 * at : 2 * at + 2], of_slices[2 * at : 2 * at + 2]) for at in candidates]

    def tests(
        self, both: Mapping[str, tuple[Estimate, Estimate]], readouts: Sequence[Readout[Any]], confidence: float
    ) -> tuple[dict[str, Test], list[Note]]:
        tests, notes = super().tests(both, readouts, confidence)
        error = root(sum(PairedMean(readout.summaries()).variance for readout in readouts[-2:]))
        # The test is normal, and applies where those of the means do.
        freedom = np.where(np.isnan(tests["brier"].freedom), np.nan, np.inf)
        return {"auc": Test(subtracted(*both["auc"]), error, freedom), **tests}, notes

    def all_notes(self, own: list[Note], baseline: Any, candidate: Any) -> Notes:
        """Most of the models' own notes are about metrics that are not compared."""
        has_losses = np.ones(len(candidate.n), np.bool_)
        for model in baseline, candidate:
            scores = model.scores
            is_noted = model.are_probabilities | ~has_losses
            own += probability_notes(scores.summaries.histograms, is_noted, scores.scale, "log_loss and brier")
            has_losses &= model.are_probabilities
        own.append(no_threshold_note(~has_losses & self.about.has_default_threshold))
        own += _reversal_notes(baseline, candidate)
        return notes_of_rows(self.about, candidate.scores.summaries, own)


class BinaryJackknife(Jackknife):
    def all_notes(self, own: list[Note], baseline: Any, candidate: Any) -> Notes:
        words = "To turn only one model round, name its column in lower_is_positive (--lower-is-positive-for)."
        return super().all_notes(
            [*own, Note(baseline.is_reversed != candidate.is_reversed, words)], baseline, candidate
        )


def _scale(kind: Kind[Any]) -> Scale:
    assert isinstance(kind, BinaryKind)
    return kind.scale


def _reversal_notes(*results: Any) -> Iterator[Note]:
    scales, (baseline, candidate) = [it.scores.scale for it in results], [it.is_reversed for it in results]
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
