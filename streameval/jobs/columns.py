"""Which columns of a source feed which arguments of ``update``."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC
from itertools import chain
from typing import Any

import numpy as np

from streameval.accumulators.accumulator import Accumulator, store_of
from streameval.inputs import settings
from streameval.inputs.arrays import Array, column
from streameval.inputs.bands import BandedColumn, Edges, band_keys
from streameval.inputs.columns import numbers
from streameval.inputs.errors import ColumnError, InputError, RowError, listed, quoted
from streameval.inputs.labels import Label, label_column, label_setting, order_by_name
from streameval.inputs.times import ELAPSED, FEBRUARY_1970, time_reader
from streameval.options.shared import By, GroupingOptions, Prediction
from streameval.sources.chunks import CellError, Chunk, Need, ReadAs, Side
from streameval.state.kind import Form, Input

_SIDES = {"prediction": Side.PREDICTIONS, "actual": Side.LABELS}


@dataclass(frozen=True)
class Columns:
    # The arguments that take one column each.
    needs: dict[str, Need]
    # The arguments that take a matrix, with its columns.
    matrices: dict[str, list[Need]] = field(default_factory=dict)
    by: list[Need] = field(default_factory=list)
    # Arguments that are the same for every chunk.
    options: dict[str, str | None] = field(default_factory=dict)
    # Those of `by` that are cut into bands, by name.
    bands: dict[str, Edges] = field(default_factory=dict)
    # The columns that name the rows which are scored together.
    group: list[Need] = field(default_factory=list)

    @classmethod
    def of(cls, accumulator: Accumulator[Any], keywords: Mapping[str, Any], options: GroupingOptions) -> "Columns":
        """Those of the `keywords` that are no options name the column of each input of the accumulator's kind."""
        store = store_of(accumulator)
        inputs = {name: given for name, given in keywords.items() if name not in vars(options) and given is not None}
        needs, matrices, group = {}, {}, []
        is_strict = store.kind.settings["missing"] == "error"
        for (argument, form), names in zip(store.kind.inputs.items(), store.kind.bind([], inputs), strict=True):
            role: Any = {"side": _SIDES.get(argument, Side.EITHER), "is_required": is_strict and argument == "actual"}
            if form.form is Form.GROUP:
                group = _group_needs(names)
            elif form.matrix_columns is None or isinstance(names, str | int):
                needs[argument] = _input_need(names, form)._replace(**role)
            elif form.arrange is not None:
                matrices[argument] = [_need(name, ReadAs.NUMBER)._replace(**role) for name in form.arrange(names)]
            else:
                class_columns = _class_columns(argument, list(form.matrix_columns), names)
                cell, words = (ReadAs.LABEL, form.words) if form.takes_booleans else (ReadAs.NUMBER, frozenset())
                matrices[argument] = [need._replace(**role, kind=cell, words=words) for need in class_columns]
        if options.weight is not None:
            needs["weight"] = _need(options.weight, ReadAs.NUMBER)
        if options.cluster is not None:
            needs["cluster"] = _need(options.cluster, ReadAs.TEXT)
        keys, bands = _keys(options.by)
        if options.time is None:
            return cls(needs, matrices, keys, bands=bands, group=group)
        needs["time"] = _need(options.time, ReadAs.TEXT)._replace(is_time=True)
        times = {name: getattr(options, name) for name in ("time_unit", "time_format", "naive_timezone")}
        time_reader(UTC, **times)
        return cls(needs, matrices, keys, times, bands=bands, group=group)

    @property
    def all(self) -> list[Need]:
        return list(dict.fromkeys([*self.needs.values(), *chain(*self.matrices.values()), *self.by, *self.group]))

    @property
    def keys(self) -> list[Need]:
        """The columns that are read as keys: those of the slices, and then that of the clusters."""
        return [*self.by, self.needs["cluster"]] if "cluster" in self.needs else self.by

    def require_distinct(self, has_labels: bool) -> None:
        """Refuses a column that is both a prediction and the actual. With labels, the actual is in another source."""
        predictions = {need.name for need in self.all if need.side is Side.PREDICTIONS}
        both = [need.name for need in self.all if need.side is Side.LABELS and need.name in predictions]
        if both and not has_labels:
            raise InputError(
                f"the column {quoted(both[0])} is both the prediction and the actual; several sources are read one "
                "after another, so if the actual's is in another file, give that as labels (--labels)"
            )

    def require_likely_times(self, total: Accumulator[Any]) -> None:
        """Days, years or a spreadsheet's serial dates that are taken for seconds all fall in January 1970."""
        unit = self.options.get("time_unit")
        store = store_of(total)
        if not (unit and store.timeline and store.rows_used) or unit.startswith(ELAPSED):
            return
        # A state from a worker knows only the pane of its newest row.
        if store.newest < FEBRUARY_1970 and store.timeline.calendar.ceiling(store.newest + 1) > 0:
            raise InputError(
                f"time_unit (--time-unit) {unit!r} puts every time in January 1970; if the numbers are days or a "
                f"spreadsheet's dates, export them as dates, and if they count from some start, use {ELAPSED + unit!r}"
            )

    def arguments(self, chunk: Chunk) -> dict[str, Any]:
        arguments = {argument: chunk.columns[need] for argument, need in self.needs.items()}
        for argument, needs in self.matrices.items():
            arguments[argument] = np.column_stack([_matrix_column(chunk.columns[need], need) for need in needs])
        if self.group:
            arguments["group"] = {need.name: chunk.columns[need] for need in self.group}
        if self.by:
            arguments["by"] = {need.name: chunk.columns[need] for need in self.by}
        for name, edges in self.bands.items():
            arguments["by"][name] = band_keys(arguments["by"][name], edges, name)
        return arguments

    @contextmanager
    def locating(self, chunk: Chunk) -> Iterator[None]:
        """Restates an error about a chunk in terms of the source's files, lines and columns."""
        try:
            yield
        except RowError as error:
            raise CellError(chunk.place(error.row), self.name_of(error.argument), error.explanation) from None
        except InputError as error:
            if isinstance(error, ColumnError) and error.argument in self.needs:
                raise CellError(chunk.place(0), self.name_of(error.argument), str(error)) from None
            raise InputError(f"from {chunk.place(0)}: {error}") from None

    def name_of(self, argument: str) -> str:
        if argument in self.needs:
            return self.needs[argument].name
        several = self.group if argument == "group" else self.matrices.get(argument, [])
        return ", ".join(need.name for need in several) or argument


def inputs_of(accumulator: object) -> list[str]:
    """The names of its kind's inputs, the model's output first."""
    if not isinstance(accumulator, Accumulator):
        raise InputError(f"expected an accumulator, such as BinaryAccumulator(), not {quoted(accumulator)}")
    return list(store_of(accumulator).kind.inputs)


def _need(name: object, kind: ReadAs) -> Need:
    if not isinstance(name, str | int):
        raise InputError(f"columns are given by name, not as a {type(name).__name__}; `update` takes arrays")
    return Need(str(name), kind)


def _group_needs(names: Prediction | None) -> list[Need]:
    if names is None or not (listed_names := settings.several(names)):
        raise InputError("group must name the column that says which rows are scored together, such as a query's id")
    return list(dict.fromkeys(_need(name, ReadAs.TEXT)._replace(is_group=True) for name in listed_names))


def _matrix_column(values: Array, need: Need) -> Array:
    """As floats, unless it has labels that are words."""
    if need.kind is ReadAs.NUMBER:
        return numbers(column(values, need.name), need.name)
    labels = label_column(column(values, need.name), need.name, need.words)
    has_words = any(isinstance(label, str) for label in labels.values)
    return np.array(labels.values, object if has_words else np.float64)[labels.codes]


def _keys(by: By | None) -> tuple[list[Need], dict[str, Edges]]:
    given = [] if by is None else settings.several(by)
    needs = [
        _need(key.name, ReadAs.NUMBER) if isinstance(key, BandedColumn) else _need(key, ReadAs.TEXT) for key in given
    ]
    first_ways: dict[str, object] = {}
    for need, key in zip(needs, given, strict=True):
        way = key if isinstance(key, BandedColumn) else None
        if first_ways.setdefault(need.name, way) != way:
            raise InputError(
                f"the column {quoted(need.name)} is sliced in two ways; give it once, with or without bands"
            )
    return list(dict.fromkeys(needs)), {key.name: key.edges for key in given if isinstance(key, BandedColumn)}


def _input_need(name: object, form: Input) -> Need:
    if form.form is Form.NUMBER:
        return _need(name, ReadAs.NUMBER)._replace(words=form.words, takes_booleans=form.takes_booleans)
    holds_classes = form.form is Form.CLASS
    learns_classes = holds_classes and not form.matrix_columns
    return _need(name, ReadAs.LABEL)._replace(
        words=form.words, holds_classes=holds_classes, learns_classes=learns_classes
    )


def _class_columns(argument: str, classes: list[Label], columns: Sequence[str] | Mapping[Any, str]) -> list[Need]:
    if isinstance(columns, Mapping):
        by_class = {label_setting(label, "a class", classes): name for label, name in columns.items()}
        columns = [by_class[label] for label in classes] if by_class.keys() == set(classes) else []
    elif order := order_by_name(list(columns), classes):
        columns = [list(columns)[at] for at in order]
    if not classes or len(columns) != len(classes):
        raise InputError(f"{argument} must name one column for each of the classes or labels [{listed(classes)}]")
    return [_need(name, ReadAs.NUMBER) for name in columns]
