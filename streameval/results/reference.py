"""What each part of a survey is held against: the whole of another survey, its same slice, or an earlier window."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from streameval.accumulators.accumulator import Accumulator, PlainAccumulator
from streameval.inputs.arrays import Floats, Integers, to_arrow, unwrap
from streameval.inputs.calendar import Duration
from streameval.inputs.errors import InputError, listed
from streameval.inputs.key_columns import UNNAMED
from streameval.results.parts import Parts
from streameval.results.readings import Measure, Reading
from streameval.results.readout import Readout
from streameval.results.survey import Survey
from streameval.state.kind import Kind
from streameval.state.summaries import Runs, Summaries

T = TypeVar("T")
# Makes what some formulas need of a reference, from its kind and the summaries of its parts.
Derive: TypeAlias = Callable[[Kind[Any], Summaries], T]

# The place of a part that the reference lacks.
_ABSENT = -1


@dataclass(frozen=True, eq=False)
class Reference:
    """Without a `lag`, every window meets all of the reference's time. With one, it meets the window that starts
    that much earlier, and a part that covers all time meets nothing.

    A slice meets the slice with its key, or all of a reference that has no slices.
    """

    survey: Survey
    lag: Duration | None = None

    @classmethod
    def of(cls, state: Accumulator[Any], confidence: float) -> "Reference":
        """A fixed one, of the rows as they are now."""
        is_plain = isinstance(state, PlainAccumulator)
        return cls(Survey(state.copy(), confidence) if is_plain else state.compute(confidence=confidence).survey)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, (self.survey, self.lag)

    def require_keys(self, names: Collection[str]) -> None:
        """Raises InputError unless slices by these columns can be found. A column without a name fits any one."""
        own = self.survey.cells.header.names
        is_unnamed = len(own) == len(names) == 1 and UNNAMED in (*own, *names)
        if own and names and set(own) != set(names) and not is_unnamed:
            raise InputError(
                f"the reference is sliced by {listed(own)}, but the rows that are held against it by {listed(names)}; "
                "slice both by the same columns, or use a reference without slices"
            )

    def read(self, survey: Survey, parts: Parts[Any], measure: Measure) -> Reading:
        """The reference's own value for each of these parts of `survey`, and NaN where it has no such part.

        Raises InputError if results of the reference's kind have no such number.
        """
        own, places = self._match(survey, parts)
        if survey.is_group_mean(measure) and not self.survey.is_sliced:
            return _picked(Reading(np.nan, (np.nan, np.nan)), np.full(len(parts), _ABSENT))
        if self.lag is None and self.survey.is_group_mean(measure):
            return _picked(self.survey.read(self.survey.everything, measure), np.zeros_like(places))
        if self.lag is None:
            # The readout keeps what it has read, so a fixed reference is read once.
            return _picked(own.readout.read(measure), places)
        needed, places = _needed(places)
        return _picked(self.survey.read(own.take(needed), measure), places)

    def counterparts(self, survey: Survey, parts: Parts[Any], derive: Derive[T]) -> "Counterparts[T]":
        """Without a lag, `derive` is called once for the whole and once for all slices, however often this is."""
        own, places = self._match(survey, parts)
        if self.lag is not None:
            return Counterparts(own.readout, places, derive, None)
        if (own, derive) not in self._derived:
            self._derived[own, derive] = _derived_from(own.readout, derive)
        return Counterparts(own.readout, places, derive, self._derived[own, derive])

    @cached_property
    def _derived(self) -> dict[tuple[Parts[Any], Derive[Any]], Any]:
        return {}

    def _match(self, survey: Survey, parts: Parts[Any]) -> tuple[Parts[Any], Integers]:
        """Parts of the reference, and the place among them of each of these parts."""
        if self.lag is not None and parts.windows is None:
            return self.survey.everything, np.full(len(parts), _ABSENT)
        by_slice = parts.keys is not None and self.survey.is_sliced
        own = self.survey.parts(by_window=self.lag is not None, by_slice=by_slice)
        if not (len(own) and len(parts)):
            return own, np.full(len(parts), _ABSENT)
        columns: list[tuple[pa.Array, pa.Array]] = []
        if by_slice:
            self.require_keys(parts.key_columns)
            columns += zip(own.key_columns.values(), parts.key_columns.values(), strict=True)
        if self.lag is not None:
            columns.append((to_arrow(_starts(self.survey, own)), to_arrow(_earlier(survey, parts, self.lag))))
        return own, matching_places(columns, len(own), len(parts))


@dataclass(frozen=True, eq=False)
class Counterparts(Generic[T]):
    """The reference of each of some runs. Runs that meet one part of the reference share what is derived from it."""

    readout: Readout[Any]
    # Each run's place in the readout.
    places: Integers
    derive: Derive[T]
    # What was derived from all of the readout. None if each batch derives what it needs, as of a moving reference.
    kept: T | None

    def take(self, which: Integers | slice) -> "Counterparts[T]":
        return replace(self, places=self.places[which])

    @property
    def buckets(self) -> Floats | float:
        """How many `load` reads for each run."""
        return 0 if self.kept is not None else np.append(self.readout.buckets(), 0)[self.places]

    def load(self) -> tuple[T, Integers]:
        """What is derived from some parts of the reference, and each run's place among those parts."""
        if self.kept is not None:
            return self.kept, self.places % (len(self.readout) + 1)
        needed, places = _needed(self.places)
        return _derived_from(self.readout.take(needed), self.derive), places % (len(needed) + 1)


def _derived_from(readout: Readout[Any], derive: Derive[T]) -> T:
    """An empty run follows the readout's own, and stands for every absent part."""
    members, firsts, lasts = readout.runs
    runs = Runs(members, np.append(firsts, 0), np.append(lasts, 0))
    return derive(readout.cells.kind, Summaries.read(readout.cells.store, runs, int(readout.buckets().sum())))


def _needed(places: Integers) -> tuple[Integers, Integers]:
    """The distinct places that are not absent, and the places among just those."""
    needed = np.unique(places[places != _ABSENT])
    return needed, np.where(places == _ABSENT, _ABSENT, needed.searchsorted(places))


def _starts(survey: Survey, parts: Parts[Any]) -> Integers:
    assert survey.spans is not None
    return survey.spans[parts.windows, 0]


def _earlier(survey: Survey, parts: Parts[Any], lag: Duration) -> Integers:
    """The start of the window that each part meets."""
    assert survey.calendar is not None
    starts, places = np.unique(_starts(survey, parts), return_inverse=True)
    return np.array([survey.calendar.before(start, lag) for start in starts.tolist()], np.int64)[places]


def matching_places(columns: Sequence[tuple[pa.Array, pa.Array]], known: int, sought: int) -> Integers:
    """For each sought row, the known row that equals it in every pair of a known and a sought column, or -1."""
    codes = np.zeros(known + sought, np.int64)
    for pair in columns:
        values = unwrap(pa.concat_arrays(pair).dictionary_encode().indices, "by")
        codes = np.unique(codes * len(codes) + values, return_inverse=True)[1]
    place_of_code = np.full(len(codes), _ABSENT)
    place_of_code[codes[:known]] = np.arange(known)
    return place_of_code[codes[known:]]


def _picked(reading: Reading, places: Integers) -> Reading:
    return reading.mapped(lambda values: np.append(values, np.nan)[places])
