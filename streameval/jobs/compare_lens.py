"""Reads a candidate's survey beside the baseline's, so that a comparison has slices as any result does."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from streameval.core.accumulator import Accumulator, cells_of
from streameval.core.arrays import Floats, Integers
from streameval.core.fields import About
from streameval.core.notes import Note
from streameval.core.readout import Readout
from streameval.core.summaries import Summaries
from streameval.grouping.parts import Parts
from streameval.grouping.sliced import Sliced
from streameval.grouping.sliced_result import SlicedResult
from streameval.grouping.survey import Survey
from streameval.jobs.pairing import Pairing, Rows
from streameval.jobs.together import Reader, State
from streameval.metrics.regression import RegressionAccumulator


class Terms(NamedTuple):
    """One candidate's accumulators of paired terms: those from which the whole is read, and those for the slices."""

    whole: State
    slices: State


class Method(ABC):
    """How differences are tested."""

    about: About
    # Why the rows must be read again, if they must.
    second_pass = ""

    def first_blanks(self, model: Accumulator[Any]) -> State:
        """For one candidate. They are sliced as `model` is."""
        return []

    def add_first(self, rows: Rows, pairs: Sequence[Accumulator[Any]]) -> None:  # noqa: B027
        """In the first pass, fills each candidate's `first_blanks`, which follow one another in `pairs`."""

    def further_terms(self, reader: Reader, pairing: Pairing, models: State) -> list[Terms]:
        """For each candidate, what only the models' finished accumulators can give."""
        return [Terms([], []) for _ in models[1:]]

    @abstractmethod
    def read(self, readouts: Sequence[Readout[Any]], summaries: Summaries, confidence: float) -> Any:
        """One record of columns.

        `readouts` have the same runs: the baseline's, the candidate's, and those of its terms.
        `summaries` are the candidate's.
        """


def add_losses(rows: Rows, pairs: Sequence[Accumulator[Any]], losses: Sequence[Iterable[Floats]]) -> None:
    """`losses` has each model's, the baseline's first. `pairs` has an accumulator for each loss of each candidate."""
    terms = [pair for candidate in losses[1:] for pair in zip(losses[0], candidate, strict=True)]
    for accumulator, (baseline, candidate) in zip(pairs, terms, strict=True):
        rows.add_pairs(accumulator, baseline, candidate)


def regression_like(model: Accumulator[Any]) -> Accumulator[Any]:
    """An empty accumulator for pairs of terms, which is sliced if the model is."""
    max_slices = cells_of(model).max_keys
    return RegressionAccumulator() if max_slices is None else Sliced(RegressionAccumulator(), max_slices=max_slices)


def compared(
    method: Method, baseline: Accumulator[Any], candidate: Accumulator[Any], terms: Terms, confidence: float
) -> Any:
    """Nothing else may change the accumulators afterwards."""
    surveys = {id(each): Survey(each, confidence) for each in (baseline, candidate, *terms.whole, *terms.slices)}
    whole, slices = ([surveys[id(each)] for each in (baseline, candidate, *own)] for own in terms)
    survey = Survey(candidate, confidence, lens=_Beside(method, whole, slices))
    return SlicedResult(survey) if survey.is_sliced else survey.whole


@dataclass(frozen=True, eq=False)
class _Beside:
    """The same rows went into every survey, so their slices are the same, and in one order."""

    method: Method
    whole: list[Survey]
    slices: list[Survey]

    @property
    def about(self) -> About:
        return self.method.about

    def formulas(self, survey: Survey, parts: Parts[Any]) -> "_Formulas":
        if parts.keys is None:
            return _Formulas(self.method, [each.everything.readout for each in self.whole])
        return _Formulas(self.method, [each.slices.readout for each in self.slices])


@dataclass(frozen=True, eq=False)
class _Formulas:
    method: Method
    readouts: list[Readout[Any]]

    @property
    def about(self) -> About:
        return self.method.about

    @property
    def further_buckets(self) -> Floats:
        """The baseline's, and with clusters the cells from which each group is left out."""
        baseline = self.readouts[0]
        cells = baseline.runs.lasts - baseline.runs.firsts
        buckets: Floats = baseline.buckets() + cells * len(self.about.fields)
        return buckets

    def take(self, which: Integers | slice) -> "_Formulas":
        return replace(self, readouts=[readout.take(which) for readout in self.readouts])

    def read(self, summaries: Summaries, confidence: float) -> Any:
        return self.method.read(self.readouts, summaries, confidence)


def too_few_note(z: Any, critical: Floats) -> Note:
    """`z` is that of the first test."""
    return Note(
        np.isnan(z) & ~np.isnan(critical), "A test needs at least two rows, and the test on an AUC two of each class."
    )
