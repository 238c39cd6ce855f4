"""Which columns of a source feed which arguments of ``update``."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any, TypeAlias

import numpy as np

from streameval.core import settings
from streameval.core.accumulator import Accumulator
from streameval.core.arrays import column
from streameval.core.columns import numbers
from streameval.core.errors import InputError, RowError, listed, quoted
from streameval.core.labels import label_setting
from streameval.grouping.sliced import Sliced
from streameval.grouping.times import TimeReader
from streameval.grouping.windowed import Windowed
from streameval.metrics.base import Metric
from streameval.metrics.multiclass import MulticlassAccumulator
from streameval.metrics.regression import RegressionAccumulator
from streameval.sources.chunks import Chunk, Kind, Need, cell_error

# One column, or for class probabilities several: in the order of `classes`, or by class.
Prediction: TypeAlias = str | Sequence[str] | Mapping[Any, str]


def layers(accumulator: Accumulator[Any]) -> list[Any]:
    """The accumulator, then each prototype inside it."""
    inner = accumulator._settings.get("prototype")
    return [accumulator] if inner is None else [accumulator, *layers(inner)]


@dataclass(frozen=True)
class Columns:
    # The arguments that take one column each.
    needs: dict[str, Need]
    probabilities: list[Need] = field(default_factory=list)
    by: list[Need] = field(default_factory=list)
    # Arguments that are the same for every chunk.
    options: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        accumulator: Accumulator[Any],
        prediction: Prediction,
        actual: str,
        weight: str | None = None,
        by: str | Sequence[str] | None = None,
        time: str | None = None,
        time_unit: str | None = None,
        time_format: str | None = None,
    ) -> "Columns":
        if not isinstance(accumulator, Accumulator):
            raise InputError(f"expected an accumulator, such as BinaryAccumulator(), not {quoted(accumulator)}")
        *wrappers, metric = layers(accumulator)
        label = Kind.NUMBER if isinstance(metric, RegressionAccumulator) else Kind.LABEL
        needs, probabilities = {}, []
        if not isinstance(metric, MulticlassAccumulator):
            needs["prediction"] = _need(prediction, Kind.NUMBER)
        elif isinstance(prediction, str | int):
            needs["prediction"] = _need(prediction, label, metric)
        else:
            probabilities = _class_columns(metric, prediction)
        needs["actual"] = _need(actual, label, metric)
        if weight is not None:
            needs["weight"] = _need(weight, Kind.NUMBER)
        keys = [] if by is None else [_need(name, Kind.TEXT) for name in dict.fromkeys(settings.several(by))]
        if bool(keys) != any(isinstance(wrapper, Sliced) for wrapper in wrappers):
            raise InputError("`by` and Sliced go together: by names the key columns of Sliced(accumulator)")
        if (time is not None) != isinstance(accumulator, Windowed):
            raise InputError("`time` and Windowed go together: time names the time column of Windowed(accumulator)")
        if time is None:
            return cls(needs, probabilities, keys)
        needs["time"] = _need(time, Kind.TEXT)
        TimeReader(UTC, time_unit, time_format)
        return cls(needs, probabilities, keys, {"time_unit": time_unit, "time_format": time_format})

    @property
    def all(self) -> list[Need]:
        return list(dict.fromkeys([*self.needs.values(), *self.probabilities, *self.by]))

    def arguments(self, chunk: Chunk) -> dict[str, Any]:
        arguments = {argument: chunk.columns[need] for argument, need in self.needs.items()}
        if self.probabilities:
            parts = [numbers(column(chunk.columns[need], need.name), need.name) for need in self.probabilities]
            arguments["prediction"] = np.column_stack(parts)
        if self.by:
            arguments["by"] = {need.name: chunk.columns[need] for need in self.by}
        return arguments

    def update(self, accumulator: Any, chunk: Chunk) -> None:
        with self.locating(chunk):
            accumulator.update(**self.arguments(chunk), **self.options)

    @contextmanager
    def locating(self, chunk: Chunk) -> Iterator[None]:
        """Restates an error about a chunk in terms of the source's files, lines and columns."""
        try:
            yield
        except RowError as error:
            raise cell_error(chunk.place(error.row), self.name_of(error.argument), error.problem) from None
        except InputError as error:
            if (argument := str(error).partition(" ")[0]) in self.needs:
                raise cell_error(chunk.place(0), self.name_of(argument), str(error)) from None
            raise InputError(f"from {chunk.place(0)}: {error}") from None

    def name_of(self, argument: str) -> str:
        if argument in self.needs:
            return self.needs[argument].name
        return ", ".join(need.name for need in self.probabilities) if argument == "prediction" else argument


def _need(name: object, kind: Kind, metric: Metric[Any] | None = None) -> Need:
    if not isinstance(name, str | int):
        raise InputError(f"columns are given by name, not as a {type(name).__name__}; `update` takes arrays")
    return Need(str(name), kind, metric._named_words() if metric else frozenset())


def _class_columns(metric: MulticlassAccumulator, columns: Sequence[str] | Mapping[Any, str]) -> list[Need]:
    classes = metric._settings["classes"] or []
    if isinstance(columns, Mapping):
        by_class = {label_setting(label, "a class"): name for label, name in columns.items()}
        columns = [by_class[label] for label in classes] if by_class.keys() == set(classes) else []
    if not classes or len(columns) != len(classes):
        raise InputError(f"prediction must name one column of probabilities for each of classes=[{listed(classes)}]")
    return [_need(name, Kind.NUMBER) for name in columns]
