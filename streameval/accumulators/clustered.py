"""Intervals that hold when rows belong together, as those of one user do."""

from typing import Self

from streameval.accumulators.accumulator import (
    Accumulator,
    PlainAccumulator,
    blank_prototype,
    result_class_of,
    store_of,
)
from streameval.accumulators.arguments import NOT_GIVEN, add_rows
from streameval.inputs.errors import InputError, quoted
from streameval.results.result import R
from streameval.state.store import Store


class Clustered(PlainAccumulator[R], stored_name="clustered"):
    """Gives a plain accumulator's result, with a jackknife interval on every smooth metric.

    Each cluster's rows go to one of 32 groups, so the state is up to 32 times the prototype's, however many
    clusters there are. Weights may be sampling weights; if they count repeats, those belong to their row's cluster.
    It goes inside `Sliced` and `Windowed`.

    Args:
        prototype: An accumulator without rows, slices or windows.

    >>> from streameval import RegressionAccumulator
    >>> users = [row // 10 for row in range(1000)]
    >>> result = Clustered(RegressionAccumulator()).update([user % 7 for user in users], [3] * 1000, cluster=users)
    >>> low, high = result.compute().rmse_ci
    >>> low < result.compute().rmse < high
    True
    """

    def __init__(self, prototype: Accumulator[R]) -> None:
        if not isinstance(prototype, PlainAccumulator) or store_of(prototype).is_clustered:
            raise InputError(
                f"Clustered wraps an accumulator without slices, windows or clusters, not {quoted(prototype)}; "
                "it goes innermost, as in Sliced(Clustered(accumulator))"
            )
        inner = store_of(prototype)
        store = Store(inner.kind, is_clustered=True, bucket_budget=inner.bucket_budget)
        Accumulator.__init__(self, store, {"prototype": blank_prototype(prototype)}, result_class_of(prototype))

    def update(
        self,
        prediction: object = NOT_GIVEN,
        actual: object = NOT_GIVEN,
        *,
        cluster: object,
        weight: object = None,
        **inputs: object,
    ) -> Self:
        """Add rows as the prototype would, with its inputs. `cluster` is each row's key, such as its user.

        Keys are compared as text, and the rows without one are a single cluster.
        Raises InputError, and changes nothing, if any row is refused.
        """
        add_rows(store_of(self), prediction, actual, {"cluster": cluster, **inputs}, weight)
        return self
