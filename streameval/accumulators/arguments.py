"""Hands the arguments of a wrapper's ``update`` to its cells."""

from collections.abc import Mapping

from streameval.inputs.errors import ArgumentsError
from streameval.inputs.key_columns import UNNAMED, ClusterColumn
from streameval.inputs.places import Keys
from streameval.inputs.timeline import Moment
from streameval.inputs.times import Times
from streameval.state.store import Store

# None will not do for an argument that is left out, since it may be one row's missing value.
NOT_GIVEN = object()


def add_rows(
    store: Store,
    prediction: object,
    actual: object,
    named: Mapping[str, object],
    weight: object,
    keys: Keys | None = None,
    times: Times | None = None,
) -> None:
    """The first two arguments of a wrapper's ``update`` are the kind's first two inputs, whatever their names."""
    inputs = dict(named)
    cluster = inputs.pop("cluster", NOT_GIVEN)
    if (cluster is NOT_GIVEN) == store.is_clustered:
        raise ArgumentsError("`cluster` and Clustered go together: cluster holds the keys of Clustered(accumulator)")
    if prediction is NOT_GIVEN:
        given = store.kind.bind([], inputs if actual is NOT_GIVEN else {"actual": actual, **inputs})
    else:
        given = store.kind.bind([prediction] if actual is NOT_GIVEN else [prediction, actual], inputs)
    store.update(given, weight, keys, times, ClusterColumn(cluster) if store.is_clustered else None)


def offer_row(
    store: Store, first: object, second: object, weight: object, by: object, moment: Moment | None = None
) -> bool:
    """`Store.offer`, for the arguments of a wrapper's ``update``."""
    keys = by if type(by) is dict else {UNNAMED: by}
    return store.offer(first, None if second is NOT_GIVEN else second, weight, keys, moment)
