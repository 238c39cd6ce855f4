"""Holds the scores of one state against those of another."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from streameval.accumulators.accumulator import Accumulator, PlainAccumulator, cells_of, layers_of
from streameval.inputs.arrays import Floats, Integers
from streameval.inputs.bands import checked_edges
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.files import PathLike
from streameval.jobs.merge import merge_states, read_states
from streameval.metrics.drift.estimation import Calibrations
from streameval.metrics.drift.result import (
    Drift,
    DriftResult,
    Past,
    calibrations_of,
    keeps_labels,
    keeps_scores,
    past_of,
)
from streameval.results.fields import About
from streameval.results.parts import Parts
from streameval.results.reference import Counterparts, Reference
from streameval.results.survey import Survey
from streameval.state.kind import Kind
from streameval.state.summaries import Summaries

# A drift result has no confidence intervals, but every result names a level.
_CONFIDENCE = 0.95
_DEFAULT_THRESHOLD = 0.5


def drift(
    reference: Accumulator[Any] | PathLike, current: Accumulator[Any], *, edges: Iterable[float] | None = None
) -> Any:
    """How far the current scores have moved from the reference's, and with its labels, how well they should do.

    Either side is a `ScoreAccumulator` or a `BinaryAccumulator`, perhaps in `Sliced` or `Windowed`. Neither changes.
    The result is a `DriftResult`, or a `SlicedResult` or `WindowedResult` of them if `current` has slices or windows.

    Args:
        reference: Also the path of a saved state or of a monitor's folder. Each slice meets the reference's slice
            with its key, or all of a reference without slices. A reference with windows counts as its whole.
        current: Its rows alone are used, never its labels.
        edges: Of the bins of `psi` and `js`, as `bands` takes them. None gives the reference's tenths.

    >>> from streameval import ScoreAccumulator
    >>> drift(ScoreAccumulator().update([1, 2, 3, 4]), ScoreAccumulator().update([3, 4, 5, 6])).ks
    0.5
    """
    state = load_reference([reference]) if isinstance(reference, str | os.PathLike) else reference
    require_scores(current, "current")
    return drift_result(reference_of(state), current, edges=None if edges is None else checked_edges(edges))


def has_scores(accumulator: Accumulator[Any]) -> bool:
    """Whether a state can be either side of a drift."""
    return keeps_scores(cells_of(accumulator).kind)


def has_labels(accumulator: Accumulator[Any]) -> bool:
    """Whether a state can be the reference for `estimated`."""
    return keeps_labels(cells_of(accumulator).kind)


def require_scores(state: object, name: str) -> None:
    wanted = f"{name} must be a ScoreAccumulator or a BinaryAccumulator, or the state of one"
    if not isinstance(state, Accumulator):
        raise InputError(f"{wanted}, not a {type(state).__name__}; scores go in as ScoreAccumulator().update(scores)")
    if not has_scores(state):
        kind = type(layers_of(state)[-1]).__name__
        raise InputError(f"{wanted}. A {kind} does not keep the predictions' distribution; `streameval scores` does")


def load_reference(paths: Sequence[PathLike]) -> Accumulator[Any]:
    """The sum of the states in these files, globs or monitors' folders."""
    states = read_states([os.fspath(path) for path in paths])
    file, first = next(states)
    require_scores(first, f"the reference {quoted(file.name)}")
    return merge_states(first, states)


def reference_of(state: Accumulator[Any]) -> Reference:
    require_scores(state, "reference")
    return Reference.of(state, _CONFIDENCE)


def drift_result(
    reference: Reference,
    current: Accumulator[Any],
    thresholds: Sequence[float] | None = None,
    confidence: float = _CONFIDENCE,
    edges: Sequence[float] | None = None,
) -> Any:
    against = partial(drift_survey, reference=reference, thresholds=thresholds, edges=edges)
    if isinstance(current, PlainAccumulator):
        return against(Survey(current.copy(), confidence)).whole
    result = current.compute(confidence=confidence)
    return replace(result, survey=against(result.survey))


def drift_survey(
    scores: Survey,
    reference: Reference,
    labelled: Reference | None = None,
    *,
    thresholds: Sequence[float] | None = None,
    edges: Sequence[float] | None = None,
) -> Survey:
    """The parts of `scores`, with a `DriftResult` for each.

    `estimated` comes from `labelled`, or else from `reference` if that has labels. Its rates are at the thresholds
    of that reference, and at these `thresholds`, which by default are those of `scores`.
    """
    if labelled is None and has_labels(reference.survey.snapshot):
        labelled = reference
    for each in filter(None, [reference, labelled]):
        each.require_keys(scores.cells.header.names)
    declared = {*(_thresholds_of(scores) if thresholds is None else thresholds)}
    declared.update(_thresholds_of(labelled.survey) if labelled else ())
    formulas = Drift(sorted(declared or [_DEFAULT_THRESHOLD]), labelled is not None, edges)
    return replace(scores, lens=_Lens(formulas, reference, labelled))


def cuts_for(reference: Reference, by_slice: bool, most: int, edges: Sequence[float] | None = None) -> list[float]:
    """Thresholds for a current state that make its psi and js exact, and its estimated rates' counts.

    Those of the reference's slices are left out if there would then be more than `most`.
    """
    survey = reference.survey

    def bin_cuts(parts: Parts[Any]) -> set[float]:
        if edges is not None:
            return set(edges)
        counterparts = reference.counterparts(survey, parts, past_of)
        cuts = counterparts.load()[0].baselines.cuts
        return set(cuts[cuts == cuts].tolist())

    cuts = bin_cuts(survey.everything).union(_thresholds_of(survey) if has_labels(survey.snapshot) else ())
    with_slices = cuts | bin_cuts(survey.slices) if by_slice and survey.is_sliced else cuts
    return sorted(with_slices if len(with_slices) <= most else cuts)


def _thresholds_of(survey: Survey) -> list[float]:
    thresholds: list[float] = survey.cells.kind.settings["thresholds"]
    return thresholds


@dataclass(frozen=True, eq=False)
class _Lens:
    drift: Drift
    reference: Reference
    labelled: Reference | None

    @property
    def about(self) -> About:
        return self.drift.about

    def formulas(self, survey: Survey, parts: Parts[Any]) -> "_Formulas":
        reference = self.reference.counterparts(survey, parts, past_of)
        labelled = self.labelled.counterparts(survey, parts, calibrations_of) if self.labelled else None
        return _Formulas(self.drift, survey.cells.kind, reference, labelled)


@dataclass(frozen=True, eq=False)
class _Formulas:
    """For some runs of cells of the `kind`, with each one's references."""

    drift: Drift
    kind: Kind[Any]
    reference: Counterparts[Past]
    labelled: Counterparts[Calibrations] | None

    @property
    def about(self) -> About:
        return self.drift.about

    @property
    def further_buckets(self) -> Floats | float:
        return self.reference.buckets + (self.labelled.buckets if self.labelled else 0)

    def take(self, which: Integers | slice) -> "_Formulas":
        labelled = self.labelled and self.labelled.take(which)
        return replace(self, reference=self.reference.take(which), labelled=labelled)

    def read(self, summaries: Summaries, confidence: float) -> DriftResult:
        labelled = self.labelled.load() if self.labelled else None
        return self.drift.read(self.kind, summaries, self.reference.load(), labelled, confidence)
