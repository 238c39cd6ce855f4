"""One summary for each value of some key columns."""

from typing import Self

from streameval.accumulators.accumulator import (
    Accumulator,
    PlainAccumulator,
    blank_prototype,
    result_class_of,
    snapshot_of,
    store_of,
)
from streameval.accumulators.arguments import NOT_GIVEN, add_rows, offer_row
from streameval.inputs import settings
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.key_columns import KeyColumns
from streameval.results.result import R
from streameval.results.sliced_result import SlicedResult
from streameval.state.store import Store


class Sliced(Accumulator[SlicedResult[R]], stored_name="sliced"):
    """Keeps a plain accumulator's metrics apart for each key.

    Args:
        prototype: An accumulator without rows, whose settings every slice takes.
        max_slices: More keys than this are refused. A small slice costs little more than its rows.

    >>> from streameval import RegressionAccumulator
    >>> sliced = Sliced(RegressionAccumulator()).update([1, 2, 7], [1, 4, 6], by={"shop": ["a", "a", "b"]})
    >>> [(part.key, part.result.max_error) for part in sliced.compute().slices]
    [({'shop': 'a'}, 2.0), ({'shop': 'b'}, 1.0)]
    """

    def __init__(self, prototype: Accumulator[R], *, max_slices: int = 100_000) -> None:
        if not isinstance(prototype, PlainAccumulator):
            raise InputError(f"Sliced wraps an accumulator without slices or windows, not {quoted(prototype)}")
        max_slices = settings.whole(max_slices, "max_slices", 1)
        own = {"prototype": blank_prototype(prototype), "max_slices": max_slices}
        inner = store_of(prototype)
        store = Store(inner.kind, max_slices, is_clustered=inner.is_clustered, bucket_budget=inner.bucket_budget)
        super().__init__(store, own, result_class_of(prototype))

    def update(
        self,
        prediction: object = NOT_GIVEN,
        actual: object = NOT_GIVEN,
        *,
        by: object,
        weight: object = None,
        **inputs: object,
    ) -> Self:
        """Add rows as the prototype would, with its inputs. `by` is one key column, or a mapping from names to several.

        A lone column is named "key". Raises InputError, and changes nothing, if any row is refused.
        """
        store = store_of(self)
        if inputs or not offer_row(store, prediction, actual, weight, by):
            add_rows(store, prediction, actual, inputs, weight, KeyColumns(by))
        return self

    def compute(self, *, confidence: float = 0.95) -> SlicedResult[R]:
        """The metrics of the rows so far, with intervals at that level. The state does not change, and may be empty."""
        return SlicedResult(snapshot_of(self, confidence))
