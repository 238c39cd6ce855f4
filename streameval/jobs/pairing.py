"""Reads several models' rows together, so that a row counts for all of them or for none."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval import kernel
from streameval.accumulators.accumulator import Accumulator, store_of
from streameval.accumulators.sliced import Sliced
from streameval.inputs.arrays import Array, Floats, Mask, column
from streameval.inputs.columns import numbers
from streameval.inputs.errors import ColumnError, InputError, RowError, listed
from streameval.inputs.key_columns import ClusterColumn, KeyColumns
from streameval.inputs.labels import label_column
from streameval.inputs.selection import Selection
from streameval.jobs.columns import Columns
from streameval.metrics.regression.accumulator import RegressionAccumulator
from streameval.sources.chunks import Chunk, Side
from streameval.state.kind import Batch, Form, Kind


class PairedRows(NamedTuple):
    """One chunk. Every model's batch has the same rows, and the baseline's is the first."""

    kinds: list[Kind]
    batches: list[Batch]
    keys: KeyColumns | None

    @property
    def selection(self) -> Selection:
        return self.batches[0].selection

    def values(self) -> Iterator[Mapping[str, Floats]]:
        """Each model's `Kind.row_values`."""
        for at, (kind, batch) in enumerate(zip(self.kinds, self.batches, strict=True)):
            with _blaming(model_argument(at), next(iter(kind.inputs))):
                values = kind.row_values(batch)
            yield values

    def add_differences(self, pairs: Accumulator[Any], baseline: Floats, candidate: Floats) -> None:
        """Adds the used rows to the regression of a `PairedMean`, which may be sliced as the models are.

        The other rows count as skipped there, so it has exactly the models' slices.
        """
        differences = candidate - baseline
        is_paired = np.abs(differences) <= kernel.MAX_VALUE
        totals, counts = np.where(is_paired, differences, 0), is_paired.astype(np.float64)
        if differences.ndim == 2:
            totals, counts = totals.sum(axis=1), counts.sum(axis=1)
        store, batch = store_of(pairs), Batch(self.selection, totals, counts, groups=self.batches[0].groups)
        store.add(batch, None if store.max_keys is None else self.keys)


def paired_mean_like(model: Accumulator[Any]) -> Accumulator[Any]:
    """An empty accumulator for a `PairedMean`, which is sliced if the model is."""
    max_slices = store_of(model).max_keys
    return RegressionAccumulator() if max_slices is None else Sliced(RegressionAccumulator(), max_slices=max_slices)


# Adds what a test needs of each row to accumulators of its own.
AddTerms: TypeAlias = Callable[[PairedRows, Sequence[Accumulator[Any]]], None]


@dataclass(frozen=True)
class Pairing:
    """The models' columns. Each model's output is an argument of its own, and the other arguments are shared."""

    columns: Columns
    # The argument of each model, the baseline's first.
    models: list[str]

    @classmethod
    def of(cls, each: Sequence[Columns], output: str, are_candidates_apart: bool) -> "Pairing":
        """`each` are the columns with which each model would be read alone, and `output` the input that differs."""
        models = [model_argument(at) for at in range(len(each))]
        sides = [Side.PREDICTIONS, *[Side.CANDIDATES if are_candidates_apart else Side.PREDICTIONS] * len(each[1:])]
        outputs = {
            model: [need._replace(side=side) for need in own.matrices.get(output) or [own.needs[output]]]
            for model, side, own in zip(models, sides, each, strict=True)
        }
        baseline, *candidates = outputs.values()
        if baseline in candidates:
            raise InputError(
                f"the column {listed(need.name for need in baseline)} is both the baseline and a candidate; if the "
                "candidate's is in another file, give that as candidate_source (--candidate-source), "
                "with id (--id COLUMN) or by_position (--by-position)"
            )
        needs = {model: outputs[model][0] for model, own in zip(models, each, strict=True) if output in own.needs}
        matrices = {model: found for model, found in outputs.items() if model not in needs}
        needs |= {name: need for name, need in each[0].needs.items() if name != output}
        matrices |= {name: found for name, found in each[0].matrices.items() if name != output}
        return cls(replace(each[0], needs=needs, matrices=matrices), models)

    def add(self, terms: AddTerms | None, state: Sequence[Accumulator[Any]], chunk: Chunk) -> None:
        """`state` has an accumulator for each model, and then those of `terms`."""
        models = [store_of(model) for model in state[: len(self.models)]]
        with self.columns.locating(chunk):
            arguments = self.columns.arguments(chunk)
            keys = KeyColumns(arguments["by"]) if "by" in arguments else None
            clusters = ClusterColumn(arguments["cluster"]) if "cluster" in arguments else None
            weight = column(arguments["weight"], "weight") if "weight" in arguments else None
            kinds = [cells.kind for cells in models]
            batches = self._batches(kinds, arguments, weight)
            for cells, batch in zip(models, batches, strict=True):
                cells.add(batch, keys, None, clusters)
            if terms is not None:
                terms(PairedRows(kinds, batches, keys), state[len(models) :])

    def _batches(self, kinds: list[Kind], arguments: Mapping[str, Any], weight: Array | None) -> list[Batch]:
        output, *shared = kinds[0].inputs
        inputs, missing, batches = [], {}, []
        for model, kind in zip(self.models, kinds, strict=True):
            with _blaming(model, output):
                inputs.append(kind.unwrap([arguments[model], *(arguments[name] for name in shared)]))
                missing[model] = _lacking(inputs[-1][0], kind, output)
        for model, kind, given in zip(self.models, kinds, inputs, strict=True):
            with _blaming(model, output):
                batches.append(kind.prepare(given, weight, missing))
                batches[-1].selection.raise_first()
        return batches


def model_argument(at: int) -> str:
    """What errors call the output of the model at this place, until they are restated with its column."""
    return f"candidate {at}" if at else "baseline"


def _lacking(values: Array, kind: Kind, name: str) -> Mask:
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
