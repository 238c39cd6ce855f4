"""Checks predictions and labels apart, before they wait for each other."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from streameval.core import settings
from streameval.core.arrays import Array, column
from streameval.core.columns import numbers
from streameval.core.errors import InputError, quoted
from streameval.core.labels import Label, label_column, label_setting
from streameval.jobs.columns import Columns
from streameval.metrics.base import Metric
from streameval.metrics.binary import BinaryAccumulator
from streameval.sources.chunks import Kind


class Screen:
    """Checks each half of a row as it comes, while its line is at hand, beside a stand-in for the other half."""

    def __init__(self, prototype: Metric[Any], columns: Columns, labels: Iterable[Label] = ()) -> None:
        # Remembers the labels that have been let in, also those that still wait.
        self.metric = prototype.empty()
        self.metric._remember(frozenset(labels))
        self.predicts_labels = "prediction" in columns.needs and columns.needs["prediction"].kind is Kind.LABEL
        self.is_numeric = columns.needs["actual"].kind is Kind.NUMBER
        ignored, classes = prototype._settings.get("ignore_labels", ()), prototype._settings.get("classes") or ()
        self._class = next((label for label in classes if label not in ignored), None)

    def check_predictions(self, prediction: Array, weight: Array | None) -> None:
        label = self.metric._positive if isinstance(self.metric, BinaryAccumulator) else self._class
        self._admit(prediction, prediction if label is None else np.full(len(prediction), label), weight)

    def check_labels(self, actual: Array) -> None:
        if self._class is not None:
            return self._admit(np.full(len(actual), self._class), actual, None)
        return self._admit(actual if self.predicts_labels else np.zeros(len(actual)), actual, None)

    def stored(self, actual: Array) -> Array:
        """A number for regression, else the label as JSON; None if missing."""
        if self.is_numeric:
            values = numbers(column(actual, "actual"), "actual")
            return np.where(np.isnan(values), np.array(None), values.astype(object))
        labels = label_column(column(actual, "actual"), "actual")
        return np.array([None if label is None else json.dumps(label) for label in labels.values], object)[labels.codes]

    def _admit(self, prediction: Array, actual: Array, weight: Array | None) -> None:
        self.metric._remember(self.metric._admit(self.metric._batch(prediction, actual, weight)))


def checked_default(prototype: Metric[Any], columns: Columns, label: Any) -> Label:
    try:
        screen = Screen(prototype, columns)
        default = settings.number(float(label), "it") if screen.is_numeric else label_setting(label, "it")
        screen.check_labels(np.array([default], object))
    except (ValueError, TypeError) as error:
        raise InputError(f"default_label cannot be {quoted(label)}: {getattr(error, 'problem', error)}") from None
    return default
