"""What the formulas of a result's metrics share. Each piece is worked out when a formula first asks for it."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.labels import Labels
from streameval.results.intervals import critical_value
from streameval.results.jackknife import Replicates
from streameval.results.notes import Note, Notes
from streameval.results.text import Text, advice_to_set, setting
from streameval.state.exact import Exact
from streameval.state.kind import Kind
from streameval.state.summaries import Summaries
from streameval.state.terms import TermsKind

T = TypeVar("T")
A = TypeVar("A", bound="Aggregates")

# More skipped rows than this share get a note. More rows without a prediction make a result no evidence.
NOTABLE_SHARE = 0.01

_WEIGHTED = Text(
    "Confidence intervals are undefined with weights. If each weight counts repeats of its row, {}. "
    "For sampling weights use {}.",
    advice_to_set("frequency_weights=True", "--frequency-weights"),
    setting("Clustered", "--cluster"),
)


class Groups(Protocol):
    """What formulas may know of a `GroupBy`."""

    @property
    def kind(self) -> Kind: ...
    @property
    def labels(self) -> Labels: ...
    @property
    def confidence(self) -> float: ...
    @property
    def is_clustered(self) -> bool: ...
    @property
    def bucket_limits(self) -> Floats: ...
    @property
    def cache(self) -> dict[Hashable, Any]: ...
    def __len__(self) -> int: ...
    def take(self, which: slice) -> "Groups": ...
    def summaries(self) -> Summaries: ...
    def replicates(self) -> Replicates: ...
    def jackknife_notes(self) -> list[Note]: ...
    def aggregates(self) -> "Aggregates": ...


class cached(Generic[A, T]):
    """A property of aggregates that is worked out once for their groups.

    Its value must not refer to the aggregates, or the two would keep each other, and the buckets, alive.
    """

    def __init__(self, work: Callable[[A], T]) -> None:
        self._work = work

    def __get__(self, aggregates: A, owner: type) -> T:
        return aggregates.once(self, self._work, aggregates)


class Aggregates:
    """Of some groups. Every column here has a row for each of them.

    A kind's subclass adds what its formulas share, and its notes.
    """

    # What an unscored row lacks.
    scored_input: str = "prediction"
    # With clusters, each smooth metric gets its interval from a jackknife.
    can_jackknife: ClassVar[bool] = True
    # What stands before and after the name of each metric, as in macro.f1 and recall@0.5.
    prefix = suffix = ""

    def __init__(self, groups: Groups) -> None:
        self.groups = groups
        self.settings = groups.kind.settings
        self._cache = groups.cache

    def __reduce__(self) -> tuple[object, ...]:
        return self.groups.aggregates, ()

    def __len__(self) -> int:
        return len(self.groups)

    def once(self, key: Hashable, work: Callable[..., T], *arguments: object) -> T:
        if key not in self._cache:
            self._cache[key] = work(*arguments)
        return cast(T, self._cache[key])

    def only(self, row: int) -> Self:
        """Of just this group."""
        return self if len(self) == 1 else cast(Self, self.groups.take(slice(row, row + 1)).aggregates())

    @property
    def summaries(self) -> Summaries:
        return self.groups.summaries()

    @cached
    def sums(self) -> dict[str, Exact]:
        """Of a kind that names its sums."""
        kind = self.groups.kind
        assert isinstance(kind, TermsKind)
        return kind.named(self.summaries.sums)

    @property
    def rows(self) -> NDArray[np.uint64]:
        return self.summaries.rows

    @property
    def is_weighted(self) -> Mask:
        """Some weight was not 1."""
        return self.summaries.weighted

    @property
    def is_sampled(self) -> Mask:
        """The weights do not count rows."""
        return self.is_weighted & (not self.settings["frequency_weights"])

    @cached
    def z(self) -> Floats:
        """The critical value. It is NaN, and with it every interval, unless rows are independent and are counted."""
        return np.where(self.is_sampled | self.groups.is_clustered, np.nan, critical_value(self.groups.confidence))

    @property
    def has_jackknife(self) -> bool:
        return self.can_jackknife and self.groups.is_clustered

    @property
    def has_default_threshold(self) -> bool:
        """The kind has a threshold, and nobody chose it."""
        return False

    @property
    def are_probabilities(self) -> Mask:
        """False if some score lay outside [0, 1] and was no logit, in a kind that has thresholds."""
        return np.ones(len(self), np.bool_)

    @property
    def lacks_threshold(self) -> Mask:
        """The default threshold means nothing on the scale of these scores."""
        return ~self.are_probabilities if self.has_default_threshold else np.zeros(len(self), np.bool_)

    @property
    def is_misleading(self) -> Mask:
        """The metrics that have a `misleads_if` would flatter the model."""
        return np.zeros(len(self), np.bool_)

    @property
    def further_buckets(self) -> Floats | float:
        """How many buckets the formulas load for each group, beside its own."""
        return 0

    def own_notes(self) -> Iterable[Note]:
        """Why a metric is undefined, or may surprise."""
        return ()

    def weights_note(self) -> Note:
        return Note(self.is_sampled & (not self.groups.is_clustered), _WEIGHTED)

    def notes(self) -> Notes:
        """Its own, for the groups that have rows, with those on the rows themselves."""
        rows, skipped = self.rows, self.summaries.skipped
        is_notable = skipped > NOTABLE_SHARE * (rows + skipped)
        notes = [
            Note(rows == 0, "No rows were used, so every metric is undefined."),
            *(note._replace(holds=note.holds & (rows > 0)) for note in self.own_notes()),
            Note(is_notable, partial(_skipped_note, self.scored_input), (rows, skipped, self.summaries.unscored)),
        ]
        return Notes(len(self), notes)

    def all_notes(self) -> Notes:
        notes = self.notes()
        if self.has_jackknife and not self.suffix:
            notes.extend(self.groups.jackknife_notes())
        return notes

    def notes_of_row(self, row: int) -> tuple[str, ...]:
        return self.once(Notes, lambda: self.all_notes().each())[row]


class Part(Aggregates, Generic[A, T]):
    """The aggregates behind a part of a result, such as one class. `place` says which."""

    def __init__(self, parent: A, place: T, prefix: str = "", suffix: str = "", is_declared: bool = True) -> None:
        """Only a declared part shares its cache, since there is no end to the thresholds that one might ask for."""
        super().__init__(parent.groups)
        self.parent, self.place, self.is_declared = parent, place, is_declared
        self._affixes = prefix, suffix
        self.prefix, self.suffix = parent.prefix + prefix, parent.suffix + suffix
        self._cache = parent.once(self._affixes, dict) if is_declared else {}

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.parent, self.place, *self._affixes, self.is_declared)

    def only(self, row: int) -> Self:
        return self if len(self) == 1 else type(self)(self.parent.only(row), self.place, *self._affixes)

    @property
    def has_jackknife(self) -> bool:
        return self.is_declared and self.parent.has_jackknife


def _skipped_note(scored_input: str, used: int, skipped: int, unscored: int) -> Text:
    cause = f"{unscored:,} lack a {scored_input}" if unscored else "they lack a value or have an ignored label"
    rows = used + skipped
    words = "{:,} of {:,} rows ({:.1%}) were skipped and count in no metric: {}."
    return Text(words, skipped, rows, skipped / rows, cause)
