"""The accumulator in which a monitor keeps each window's scores as they arrive, before any label."""

from typing import Any

from streameval.accumulators.accumulator import description_of, store_of
from streameval.accumulators.sliced import Sliced
from streameval.accumulators.windowed import Windowed
from streameval.metrics.scores import ScoreAccumulator
from streameval.state.kind import Form

# Few enough to add little to a monitor's memory and commits. Drift then has bounds some thousandths apart.
_MAX_BUCKETS = 8192


def scores_beside(accumulator: Windowed[Any]) -> Windowed[Any] | None:
    """With the same windows and slices. None unless the kind holds one number, its prediction, against an actual."""
    store = store_of(accumulator)
    prediction, settings = store.kind.inputs.get("prediction"), store.kind.settings
    if prediction is None or "actual" not in store.kind.inputs:
        return None
    if prediction.form is not Form.NUMBER or prediction.matrix_columns is not None:
        return None
    scores: Any = ScoreAccumulator(
        thresholds=settings.get("thresholds", ()),
        max_buckets=_MAX_BUCKETS,
        bucket_budget=store.bucket_budget,
        focus=settings.get("focus", ()),
        frequency_weights=settings["frequency_weights"],
    )
    prototype = scores if store.max_keys is None else Sliced(scores, max_slices=store.max_keys)
    return Windowed(**description_of(accumulator)["settings"] | {"prototype": prototype})


def is_of_scores(accumulator: Windowed[Any]) -> bool:
    return list(store_of(accumulator).kind.inputs) == ["prediction"]
