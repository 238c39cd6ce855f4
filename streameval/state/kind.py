"""A kind of metric: its settings, its inputs, and how rows enter a summary.

A kind holds no rows, and knows nothing of slices, time, files or printing.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, ClassVar

import numpy as np

from streameval import kernel
from streameval.inputs import settings
from streameval.inputs.arrays import Array, Floats, Integers, Mask, column
from streameval.inputs.class_spellings import Spelling
from streameval.inputs.columns import Categories, nullable_numbers
from streameval.inputs.errors import ArgumentsError
from streameval.inputs.focus import focus_ranges
from streameval.inputs.labels import Label, Labels
from streameval.inputs.selection import Selection
from streameval.inputs.whole_groups import WholeGroups
from streameval.state.exact import Exact

_NO_CLASSES = np.empty(0, np.int64)


class Form(Enum):
    NUMBER = auto()
    LABEL = auto()
    # A label that may be any word, and so could be taken for a missing value.
    CLASS = auto()
    # One or more key columns, which say what rows are scored together. Each chunk must hold whole groups.
    GROUP = auto()


@dataclass(frozen=True)
class Input:
    """One argument of ``update``."""

    form: Form = Form.NUMBER
    # Text labels that the settings name. They stay labels even if, like NA, they spell a missing value.
    words: frozenset[str] = frozenset()
    # If it may also be a matrix: what each column stands for, or nothing if any number of columns will do.
    matrix_columns: Sequence[Label] | None = None
    # A value that is always valid, with which the other inputs can be checked alone. None is any of their own values.
    stand_in: Label | None = 0
    # If the matrix's columns are not classes: lists a source's columns, given as a list or a mapping, in their order.
    arrange: Callable[[Any], Sequence[Any]] | None = None
    # Its numbers, or its matrix's cells, often say yes or no, so a file may spell them true and false.
    takes_booleans: bool = False


@dataclass(frozen=True)
class Batch:
    """The used rows of a chunk, in the two columns that the kind's recipe takes."""

    selection: Selection
    first: Any
    second: Any = None
    # The inputs that hold labels, by name.
    labels: Mapping[str, Categories] = field(default_factory=dict)
    # The texts that were read as numbers, where classes are learned.
    spellings: Sequence[Spelling] = ()
    # Set if `first` has a row for each group of rows.
    groups: WholeGroups | None = None
    # The weights are among the columns of `first`, so the store is given none.
    holds_weights: bool = False


class Kind:
    """A subclass sets `inputs` and `recipe` when it is made. One with labels defines more."""

    # In the order of the arguments of ``update``.
    inputs: Mapping[str, Input]
    # The settings that an earlier release lacked, with their defaults. A state leaves them out while they have those.
    newer_settings: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, *, frequency_weights: object, missing: object, **own: Any) -> None:
        """Settings are kept in the one form that is compared and stored.

        A kind whose histograms hold scores passes on its accumulator's `focus`, and need do no more about it.
        """
        if "focus" in own:
            own["focus"] = focus_ranges(own["focus"])
        self.settings = {
            **own,
            "frequency_weights": settings.flag(frequency_weights, "frequency_weights"),
            "missing": settings.missing_policy(missing),
        }

    @property
    def recipe(self) -> kernel.Recipe:
        return self._recipe

    @recipe.setter
    def recipe(self, recipe: kernel.Recipe) -> None:
        self._recipe = recipe.focused(self.settings["focus"]) if self.settings.get("focus") else recipe

    def stored_settings(self) -> Mapping[str, Any]:
        defaults = {"focus": [], **self.newer_settings}
        return {name: value for name, value in self.settings.items() if (name, value) not in defaults.items()}

    def compared_settings(self) -> Mapping[str, Any]:
        """What must be equal for two accumulators to merge."""
        return self.settings

    def bind(self, positional: Sequence[object], named: Mapping[str, object]) -> list[Any]:
        """The inputs in order, from the arguments of a call that serves every kind."""
        given = dict(zip(self.inputs, positional, strict=False))
        if len(positional) > len(given) or given.keys() & named or given.keys() | named != self.inputs.keys():
            found = [f"{len(positional)} by position", *named] if positional else list(named)
            raise ArgumentsError(
                f"this accumulator takes {' and '.join(self.inputs)}, but got {' and '.join(found) or 'nothing'}"
            )
        return [(given | dict(named))[name] for name in self.inputs]

    def unwrap(self, given: Sequence[object]) -> list[Array]:
        """The inputs, out of whatever holds them."""
        return [column(values, name) for name, values in zip(self.inputs, given, strict=True)]

    def prepare(self, columns: Sequence[Array], weight: Array | None, missing: Mapping[str, Mask]) -> Batch:
        """Convert and check a chunk. `missing` marks the rows that lack a value in some further column.

        Bad rows go to `Selection.refuse`, and the checks go on.
        """
        values = {name: nullable_numbers(array, name) for name, array in zip(self.inputs, columns, strict=True)}
        selection = Selection({**values, **missing}, weight, self.settings["missing"])
        return self.batch(selection, {name: selection.keep(array) for name, array in values.items()})

    def batch(self, selection: Selection, used: Mapping[str, Any]) -> Batch:
        """From the used rows of inputs that are all numbers."""
        first, *second = (selection.within_limits(name, values) for name, values in used.items())
        return Batch(selection, first, second[0] if second else None)

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        """For a paired test: each used row's value of every metric that is a mean over rows, by its name in rules.

        NaN leaves a row out of that mean. A mean over cells has a matrix, with a row for each row.
        """
        return {}

    def admit(self, labels: Labels, batch: Batch) -> Labels:
        """The labels to remember after this batch. Refuses the rows of a label that is one too many."""
        return labels

    def conflict(self, labels: Labels) -> str | None:
        """Why one state cannot remember all these labels."""
        return "this kind has no labels" if labels else None

    def two_classes(self, labels: Labels) -> tuple[Label | None, Label | None]:
        """The labels that the kernel may take for its classes 0 and 1 without asking."""
        return None, None

    def consecutive_classes(self, labels: Labels) -> tuple[int, Integers]:
        """Integer labels that the kernel may take without asking: the lowest, and the id of each from there on."""
        return 0, _NO_CLASSES

    def class_ids(self, labels: Labels) -> Integers:
        """The kernel's names for the classes of a confusion matrix, in sorted order of the labels."""
        return _NO_CLASSES

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        """What no rows can make negative, and so no stored state may."""
        return ()
