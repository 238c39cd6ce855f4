"""Turns a batch of any number of dimensions into rows. The kind's inputs say which arrays may be matrices.

A batch of N images has N x H x W rows, and its *row shape* is (N, H, W). A matrix has one axis more, for its classes,
labels, items or quantiles.
"""

import math
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from streameval.inputs.arrays import Array, unwrap
from streameval.inputs.errors import ColumnError
from streameval.state.kind import Form, Input, Kind

Shape: TypeAlias = tuple[int, ...]
# The arguments of an accumulator's ``update``, by name.
Rows: TypeAlias = dict[str, object]

# What the Trainer and the data collators put where there is no label.
PADDING = -100


def as_array(values: object, name: str) -> Array:
    """A NumPy array. That of a tensor on the CPU shares its memory."""
    return np.asanyarray(unwrap(values, name))


def as_rows(kind: Kind, given: Rows, matrix_axis: int) -> Rows:
    """`given` has the kind's first two inputs, and further columns such as `weight`."""
    rows = _flattened(kind, given, matrix_axis)
    return _with_padded_items(rows) if takes_groups(kind) else rows


def takes_groups(kind: Kind) -> bool:
    return any(taken.form is Form.GROUP for taken in kind.inputs.values())


def _flattened(kind: Kind, given: Rows, matrix_axis: int) -> Rows:
    arrays = {name: as_array(given[name], name) for name in list(kind.inputs)[:2]}
    if all(array.ndim <= 1 for array in arrays.values()):
        return {**given, **arrays}

    # Rows that are scored in groups come as matrices, or else with keys that say each row's group.
    has_keys = any(taken.form is Form.GROUP and given.get(name) is not None for name, taken in kind.inputs.items())
    matrices = set() if has_keys else _matrices(kind.inputs, arrays)
    moved = {name: np.moveaxis(array, matrix_axis, -1) if name in matrices else array for name, array in arrays.items()}
    shapes = {name: array.shape[:-1] if name in matrices else array.shape for name, array in moved.items()}
    first = next(iter(arrays))
    for name, shape in shapes.items():
        if _squeezed(shape) != _squeezed(shapes[first]):
            needed = _needed(kind.inputs[first], matrix_axis)
            raise ColumnError(name, f"has shape {arrays[name].shape} and {first} has {arrays[first].shape}; {needed}")

    count = math.prod(shapes[first])
    rows: Rows = {name: array.reshape(count, *array.shape[len(shapes[name]) :]) for name, array in moved.items()}
    # The names of a table's columns may say which class each is, so a table is passed on as it is.
    rows |= {name: given[name] for name in matrices if hasattr(type(given[name]), "columns")}
    further = {name: _for_each_row(values, name, shapes[first]) for name, values in given.items() if name not in arrays}
    return rows | further


def _with_padded_items(rows: Rows) -> Rows:
    """A ranking's item whose grade is padding gets NaN for both its inputs, so that it takes no rank."""
    scores, grades = (as_array(rows[name], name) for name in ("prediction", "actual"))
    is_padding = np.ma.filled(grades == PADDING, False)
    if scores.shape != grades.shape or not is_padding.any():
        return rows
    return rows | {
        "prediction": np.ma.masked_where(is_padding, scores),
        "actual": np.ma.masked_where(is_padding, grades),
    }


def _matrices(inputs: Mapping[str, Input], arrays: Mapping[str, Array]) -> set[str]:
    """The names of the arrays that have an axis more than the row shape."""
    possible = {name for name, array in arrays.items() if inputs[name].matrix_columns is not None and array.ndim > 1}
    fewest = min(array.ndim for array in arrays.values())
    if larger := {name for name in possible if arrays[name].ndim > fewest}:
        return larger
    # Of equal dimensions, all are matrices or none is. Whole numbers in place of class scores are predicted classes.
    first = next(iter(arrays))
    holds_classes = inputs[first].form is Form.CLASS and arrays[first].dtype.kind != "f"
    if first in possible and not holds_classes:
        return possible
    return set()


def _squeezed(shape: Shape) -> Shape:
    """Axes of length 1, such as the one channel of a mask, do not change the order of the rows."""
    return tuple(length for length in shape if length != 1)


def _needed(first: Input, matrix_axis: int) -> str:
    if first.matrix_columns is None:
        return "they need the same shape, with one number for each row"
    matrix = "(N, C, ...)" if matrix_axis == 1 else "(N, ..., C)"
    return f"a matrix of C columns has the shape {matrix}, and one value for each of its rows the shape (N, ...)"


def _for_each_row(values: object, name: str, shape: Shape) -> object:
    """A further column has a value for each row, or one for each of the N samples, which then holds for its rows."""
    if values is None or np.isscalar(values) or math.prod(shape[1:]) == 1:
        return values
    if isinstance(values, Mapping):
        return {key: _for_each_row(column, name, shape) for key, column in values.items()}
    array = as_array(values, name)
    if _squeezed(array.shape) == _squeezed(shape):
        return array.reshape(-1)
    if _squeezed(array.shape) == _squeezed(shape[:1]):
        return array.reshape(-1).repeat(math.prod(shape[1:]))
    raise ColumnError(name, f"has shape {array.shape}, but needs {shape} for each row or {shape[:1]} for each sample")
