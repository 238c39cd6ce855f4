"""The accumulator in which a monitor keeps each window's scores as they arrive, before any label."""

from typing import Any

from streameval.accumulators.accumulator import cells_of, description_of
from streameval.accumulators.sliced import Sliced
from streameval.accumulators.windowed import Windowed
from streameval.metrics.scores import ScoreAccumulator
from streameval.state.kind import Form

# Few enough to add little to a monitor's memory and commits. Drift then has bounds some thousandths apart.
_MAX_BUCKETS = 8192


def scores_beside(accumulator: Windowed[Any]) -> Windowed[Any] | None:
    """With the same windows and slices. None unless the kind holds one number, its prediction, against an actual."""
    cells = cells_of(accumulator)
    prediction, settings = cells.kind.inputs.get("prediction"), cells.kind.settings
    if prediction is None or "actual" not in cells.kind.inputs:
        return None
    if prediction.form is not Form.NUMBER or prediction.matrix_columns is not None:
        return None
    scores: Any = ScoreAccumulator(
        thresholds=settings.get("thresholds", ()),
        max_buckets=_MAX_BUCKETS,
        focus=settings.get("focus", ()),
        frequency_weights=settings["frequency_weights"],
    )
    prototype = scores if cells.max_keys is None else Sliced(scores, max_slices=cells.max_keys)
    return Windowed(**description_of(accumulator)["settings"] | {"prototype": prototype})


def is_of_scores(accumulator: Windowed[Any]) -> bool:
    return list(cells_of(accumulator).kind.inputs) == ["prediction"]
