"""Holds the scores of one state against those of another."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, cast, overload

import numpy as np

from streameval.accumulators.accumulator import Accumulator, PlainAccumulator, layers_of, snapshot_of, store_of
from streameval.inputs.bands import checked_edges
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.files import PathLike
from streameval.jobs.query import merged_states
from streameval.jobs.saved_states import SavedState, saved_states
from streameval.metrics.binary.accumulator import BinaryKind
from streameval.metrics.drift.aggregates import Against, DriftAggregates, past_of
from streameval.metrics.drift.result import DriftResult
from streameval.metrics.scores import ScoreKind
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.reference import Reference
from streameval.results.result import PlainResult, Result
from streameval.results.sliced_result import SlicedResult
from streameval.results.windowed_result import WindowedResult
from streameval.state.kind import Kind

# A drift result has no confidence intervals, but every result names a level.
_CONFIDENCE = 0.95
_DEFAULT_THRESHOLD = 0.5


_ReferenceState: TypeAlias = Accumulator[Any] | PathLike
_Edges: TypeAlias = Iterable[float] | None


@overload
def drift(reference: _ReferenceState, current: Accumulator[PlainResult], *, edges: _Edges = None) -> DriftResult: ...
@overload
def drift(
    reference: _ReferenceState, current: Accumulator[SlicedResult[Any]], *, edges: _Edges = None
) -> SlicedResult[DriftResult]: ...
@overload
def drift(
    reference: _ReferenceState, current: Accumulator[WindowedResult[PlainResult]], *, edges: _Edges = None
) -> WindowedResult[DriftResult]: ...
@overload
def drift(
    reference: _ReferenceState, current: Accumulator[WindowedResult[SlicedResult[Any]]], *, edges: _Edges = None
) -> WindowedResult[SlicedResult[DriftResult]]: ...
def drift(reference: _ReferenceState, current: Accumulator[Any], *, edges: _Edges = None) -> Result:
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
    if isinstance(reference, str | os.PathLike):
        reference = load_scores(saved_states([reference]), "the reference")
    require_scores(current, "current")
    require_scores(reference, "reference")
    return drift_result(reference_of(reference), current, edges=None if edges is None else checked_edges(edges))


def has_scores(accumulator: Accumulator[Any]) -> bool:
    """Whether a state can be either side of a drift."""
    return isinstance(store_of(accumulator).kind, BinaryKind | ScoreKind)


def has_labels(accumulator: Accumulator[Any]) -> bool:
    """Whether a state can be the reference for `estimated`."""
    return is_binary(store_of(accumulator).kind)


def is_binary(kind: Kind) -> bool:
    return isinstance(kind, BinaryKind)


def is_of_scores(kind: Kind) -> bool:
    """Whether it takes predictions and no actual."""
    return isinstance(kind, ScoreKind)


def require_scores(state: object, name: str) -> None:
    wanted = f"{name} must be a ScoreAccumulator or a BinaryAccumulator, or the state of one"
    if not isinstance(state, Accumulator):
        raise InputError(f"{wanted}, not a {type(state).__name__}; scores go in as ScoreAccumulator().update(scores)")
    if not has_scores(state):
        kind = type(layers_of(state)[-1]).__name__
        raise InputError(f"{wanted}. A {kind} does not keep the predictions' distribution; `streameval scores` does")


def load_scores(states: Sequence[SavedState], side: str) -> Accumulator[Any]:
    """The sum of the states of one side."""
    total = merged_states(states)
    require_scores(total, f"{side} {quoted(states[0].name)}")
    return total


def reference_of(state: Accumulator[Any], confidence: float = _CONFIDENCE) -> Reference:
    """A fixed one, of the rows as they are now."""
    return Reference(
        snapshot_of(state, confidence)
        if isinstance(state, PlainAccumulator)
        else state.compute(confidence=confidence).snapshot
    )


def drift_result(
    reference: Reference,
    current: Accumulator[Any],
    thresholds: Sequence[float] | None = None,
    confidence: float = _CONFIDENCE,
    edges: Sequence[float] | None = None,
) -> Result:
    against = partial(drift_snapshot, reference=reference, thresholds=thresholds, edges=edges)
    if isinstance(current, PlainAccumulator):
        return cast(DriftResult, against(snapshot_of(current, confidence)).whole)
    result: SlicedResult[Any] | WindowedResult[Any] = current.compute(confidence=confidence)
    return replace(result, snapshot=against(result.snapshot))


def drift_snapshot(
    scores: Snapshot,
    reference: Reference,
    labelled: Reference | None = None,
    *,
    thresholds: Sequence[float] | None = None,
    edges: Sequence[float] | None = None,
) -> Snapshot:
    """The groups of `scores`, with a `DriftResult` for each.

    `estimated` comes from `labelled`, or else from `reference` if that has labels. Its rates are at the thresholds
    of that reference, and at these `thresholds`, which by default are those of `scores`.
    """
    if labelled is None and isinstance(reference.snapshot.store.kind, BinaryKind):
        labelled = reference
    for each in filter(None, [reference, labelled]):
        each.require_keys(scores.store.key_names)
    declared = {*(_thresholds_of(scores) if thresholds is None else thresholds)}
    declared.update(_thresholds_of(labelled.snapshot) if labelled else ())
    cuts = None if edges is None else np.array(edges, np.float64)
    against = Against(reference, labelled, sorted(declared or [_DEFAULT_THRESHOLD]), cuts)
    return replace(scores, result_class=DriftResult, aggregate=partial(DriftAggregates, against=against))


def cuts_for(reference: Reference, by_slice: bool, most: int, edges: Sequence[float] | None = None) -> list[float]:
    """Thresholds for a current state that make its psi and js exact, and its estimated rates' counts.

    Those of the reference's slices are left out if there would then be more than `most`.
    """
    snapshot = reference.snapshot

    def bin_cuts(groups: GroupBy) -> set[float]:
        if edges is not None:
            return set(edges)
        cuts = reference.derived(groups, past_of)[0].baselines.cuts
        return set(cuts[cuts == cuts].tolist())

    cuts = bin_cuts(snapshot.group_by()).union(
        _thresholds_of(snapshot) if isinstance(snapshot.store.kind, BinaryKind) else ()
    )
    with_slices = cuts | bin_cuts(snapshot.slices) if by_slice and snapshot.is_sliced else cuts
    return sorted(with_slices if len(with_slices) <= most else cuts)


def _thresholds_of(snapshot: Snapshot) -> list[float]:
    thresholds: list[float] = snapshot.store.kind.settings["thresholds"]
    return thresholds
