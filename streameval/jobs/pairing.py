"""Reads several models' rows together, so that a row counts for all of them or for none."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.core.accumulator import Accumulator, cells_of
from streameval.core.arrays import Array, Floats, Mask, column
from streameval.core.columns import numbers
from streameval.core.errors import ColumnError, RowError
from streameval.core.kind import Batch, Form, Kind
from streameval.core.labels import label_column
from streameval.core.selection import Selection
from streameval.grouping.keys import ClusterColumn, KeyColumns
from streameval.jobs.columns import Columns
from streameval.sources.chunks import Chunk


class Rows(NamedTuple):
    """One chunk. Every model's batch has the same rows, and the baseline's is the first."""

    batches: list[Batch]
    keys: KeyColumns | None
    weight: Array | None

    @property
    def selection(self) -> Selection:
        return self.batches[0].selection

    def add_pairs(
        self, pairs: Accumulator[Any], baseline: Floats, candidate: Floats, only: Selection | None = None
    ) -> None:
        """Adds a value of each used row under two models to a regression, which may be sliced as the models are.

        The other rows count as skipped there, so it has exactly the models' slices.
        """
        cells = cells_of(pairs)
        cells.add(Batch(only or self.selection, candidate, baseline), None if cells.max_keys is None else self.keys)

    def among(self, chosen: Mask) -> Selection:
        """Of the used rows, those that are chosen."""
        is_left_out = ~self.selection.used
        is_left_out[self.selection.used] = ~chosen
        return Selection({"prediction": is_left_out}, self.weight, "skip")


# Adds what a test needs of each row to accumulators of its own.
AddTerms: TypeAlias = Callable[[Rows, Sequence[Accumulator[Any]]], None]


@dataclass(frozen=True)
class Pairing:
    """The models' columns. Each model's output is an argument of its own, and the other arguments are shared."""

    columns: Columns
    # The argument of each model, the baseline's first.
    models: list[str]

    @classmethod
    def of(cls, each: Sequence[Columns], output: str) -> "Pairing":
        """`each` are the columns with which each model would be read alone, and `output` the input that differs."""
        models = [model_argument(at) for at in range(len(each))]

        def renamed(mappings: list[dict[str, Any]]) -> dict[str, Any]:
            own = {model: found[output] for model, found in zip(models, mappings, strict=True) if output in found}
            return own | {name: value for name, value in mappings[0].items() if name != output}

        needs, matrices = renamed([one.needs for one in each]), renamed([one.matrices for one in each])
        return cls(replace(each[0], needs=needs, matrices=matrices), models)

    def add(self, terms: AddTerms | None, state: Sequence[Accumulator[Any]], chunk: Chunk) -> None:
        """`state` has an accumulator for each model, and then those of `terms`."""
        models = [cells_of(model) for model in state[: len(self.models)]]
        with self.columns.locating(chunk):
            arguments = self.columns.arguments(chunk)
            keys = KeyColumns(arguments["by"]) if "by" in arguments else None
            clusters = ClusterColumn(arguments["cluster"]) if "cluster" in arguments else None
            weight = column(arguments["weight"], "weight") if "weight" in arguments else None
            batches = self._batches([cells.kind for cells in models], arguments, weight)
            for cells, batch in zip(models, batches, strict=True):
                cells.add(batch, keys, None, clusters)
            if terms is not None:
                terms(Rows(batches, keys, weight), state[len(models) :])

    def _batches(self, kinds: list[Kind[Any]], arguments: Mapping[str, Any], weight: Array | None) -> list[Batch]:
        output, *shared = kinds[0].inputs
        inputs, missing, batches = [], {}, []
        for model, kind in zip(self.models, kinds, strict=True):
            with _blaming(model, output):
                inputs.append(kind.unwrap([arguments[model], *(arguments[name] for name in shared)]))
                missing[model] = _lacking(inputs[-1][0], kind, output)
        for model, kind, given in zip(self.models, kinds, inputs, strict=True):
            with _blaming(model, output):
                batches.append(kind.prepare(given, weight, missing))
        return batches


def model_argument(at: int) -> str:
    """What errors call the output of the model at this place, until they are restated with its column."""
    return f"candidate {at}" if at else "baseline"


def _lacking(values: Array, kind: Kind[Any], name: str) -> Mask:
    form = kind.inputs[name]
    lacking: Mask
    if getattr(values, "ndim", 1) == 2:
        lacking = np.asarray(np.isnan(numbers(values, name)).any(axis=1))
    elif form.form is Form.NUMBER:
        lacking = np.isnan(numbers(values, name))
    else:
        lacking = label_column(values, name, form.words).nulls()
    return lacking


@contextmanager
def _blaming(model: str, output: str) -> Iterator[None]:
    """A kind knows every model's output by one name."""
    try:
        yield
    except RowError as error:
        raise RowError(model if error.argument == output else error.argument, *error.args[1:]) from None
    except ColumnError as error:
        raise ColumnError(model if error.argument == output else error.argument, error.problem) from None
