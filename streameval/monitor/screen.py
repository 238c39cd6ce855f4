"""Checks predictions and labels apart, before they wait for each other."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streameval.inputs import settings
from streameval.inputs.arrays import Array, Mask, column
from streameval.inputs.class_spellings import Spellings, with_spellings
from streameval.inputs.columns import numbers
from streameval.inputs.errors import InputError, RowError, quoted
from streameval.inputs.labels import Label, Labels, label_column, label_setting
from streameval.jobs.columns import Columns
from streameval.sources.chunks import Need, ReadAs
from streameval.state.kind import Batch, Form, Input, Kind


class Screen:
    """Checks each half of a row as it comes, while its line is at hand, beside a stand-in for the other half."""

    def __init__(self, kind: Kind, columns: Columns, labels: Iterable[Label] = ()) -> None:
        # The labels that have been let in, also those that still wait.
        self.labels = frozenset(labels)
        self.predicts_labels = "prediction" in columns.needs and columns.needs["prediction"].kind is ReadAs.LABEL
        self.words = columns.needs["actual"].words
        self.is_numeric = columns.needs["actual"].kind is ReadAs.NUMBER
        self._kind = kind
        self._spellings: Spellings = {}

    def check_predictions(self, inputs: Mapping[str, Array], weight: Array | None) -> list[RowError]:
        """The bad rows. `inputs` are all that the kind takes but the actual."""
        return self._check(inputs, weight)

    def check_labels(self, actual: Array) -> list[RowError]:
        return self._check({"actual": actual}, None)

    def stored(self, actual: Array) -> Array:
        """Each actual as it waits: a number as it is, a label as JSON, and None if it is missing."""
        if self.is_numeric:
            values = numbers(column(actual, "actual"), "actual")
            return np.where(np.isnan(values), np.array(None), values.astype(object))
        labels = label_column(column(actual, "actual"), "actual", self.words)
        return np.array([None if label is None else json.dumps(label) for label in labels.values], object)[labels.codes]

    def _check(self, given: Mapping[str, Array], weight: Array | None) -> list[RowError]:
        """The labels are let in only if no row is bad."""
        values = next(iter(given.values()))
        inputs = [given[name] if name in given else _stand_in(form, values) for name, form in self._kind.inputs.items()]
        batch = self._kind.prepare(self._kind.unwrap(inputs), None if weight is None else column(weight, "weight"), {})
        labels, bad_rows = admitted(self._kind, self.labels, batch)
        if not bad_rows:
            self.labels, self._spellings = labels, with_spellings(self._spellings, batch.spellings)
        return bad_rows


def admitted(kind: Kind, labels: Labels, batch: Batch) -> tuple[Labels, list[RowError]]:
    """The labels to remember after a batch, and its bad rows. A row that is bad anyway teaches no label."""
    if bad_rows := list(batch.selection.bad_rows()):
        return labels, bad_rows
    labels = kind.admit(labels, batch)
    return labels, list(batch.selection.bad_rows())


def _stand_in(form: Input, beside: Array) -> Array:
    """A matrix of numbers must have its width, where classes may come as one label a row."""
    if form.stand_in is None:
        return beside
    width = [len(form.matrix_columns)] if form.matrix_columns and form.form is Form.NUMBER else []
    return np.full([len(beside), *width], form.stand_in)


def has_label(actual: Array, need: Need) -> Mask:
    if need.kind is ReadAs.NUMBER:
        is_missing: Mask = np.isnan(numbers(column(actual, "actual"), "actual"))
        return ~is_missing
    return ~label_column(column(actual, "actual"), "actual", need.words).nulls()


def checked_default(kind: Kind, columns: Columns, label: Any) -> Label:
    try:
        screen = Screen(kind, columns)
        default = settings.number(float(label), "it") if screen.is_numeric else label_setting(label, "it", screen.words)
        if bad_rows := screen.check_labels(np.array([default], object)):
            raise bad_rows[0]
    except (ValueError, TypeError) as error:
        raise InputError(f"default_label cannot be {quoted(label)}: {getattr(error, 'problem', error)}") from None
    return default
