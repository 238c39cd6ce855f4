"""Reads a candidate's survey beside the baseline's, so that a comparison has slices as any result does."""

from dataclasses import dataclass, replace
from typing import Any

from streameval.accumulators.accumulator import Accumulator
from streameval.inputs.arrays import Floats, Integers
from streameval.jobs.compare_methods import Method, Terms
from streameval.results.fields import About
from streameval.results.parts import Parts
from streameval.results.readout import Readout
from streameval.results.sliced_result import SlicedResult
from streameval.results.survey import Survey
from streameval.state.summaries import Summaries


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
