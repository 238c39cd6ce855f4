"""Score a model's predictions as a stream.

>>> import streameval as se
>>> left = se.BinaryAccumulator().update([0.1, 0.4], [0, 0])
>>> right = se.BinaryAccumulator().update([0.35, 0.8], [1, 1])
>>> (left + right).compute().auc
0.75
"""

from importlib import import_module
from typing import TYPE_CHECKING

from streameval.inputs.errors import InputError, MergeError, StateError, StreamevalError

if TYPE_CHECKING:
    from streameval.accumulators.accumulator import Accumulator
    from streameval.accumulators.clustered import Clustered
    from streameval.accumulators.sliced import Sliced
    from streameval.accumulators.windowed import Windowed
    from streameval.inputs.bands import bands
    from streameval.jobs.accumulate import accumulate
    from streameval.jobs.compare import compare
    from streameval.jobs.drift import drift
    from streameval.jobs.evaluate import evaluate
    from streameval.jobs.exact import exact_ranking
    from streameval.jobs.torch import all_reduce
    from streameval.metrics.binary.accumulator import BinaryAccumulator
    from streameval.metrics.binary.result import BinaryResult
    from streameval.metrics.confusion import Confusion
    from streameval.metrics.drift.result import DriftResult
    from streameval.metrics.forecast.accumulator import ForecastAccumulator, ForecastResult
    from streameval.metrics.mean import MeanAccumulator, MeanResult
    from streameval.metrics.multiclass.accumulator import MulticlassAccumulator
    from streameval.metrics.multiclass.result import MulticlassResult
    from streameval.metrics.multilabel.accumulator import MultilabelAccumulator
    from streameval.metrics.multilabel.result import MultilabelResult
    from streameval.metrics.ranking.accumulator import RankingAccumulator, RankingResult
    from streameval.metrics.regression.accumulator import RegressionAccumulator, RegressionResult
    from streameval.metrics.scores import ScoreAccumulator, ScoreResult
    from streameval.results.sliced_result import SlicedResult
    from streameval.results.windowed_result import WindowedResult
    from streameval.storage import from_bytes, load

__version__ = "0.1.0"

__all__ = [
    "Accumulator",
    "BinaryAccumulator",
    "BinaryResult",
    "Clustered",
    "Confusion",
    "DriftResult",
    "ForecastAccumulator",
    "ForecastResult",
    "InputError",
    "MeanAccumulator",
    "MeanResult",
    "MergeError",
    "MulticlassAccumulator",
    "MulticlassResult",
    "MultilabelAccumulator",
    "MultilabelResult",
    "RankingAccumulator",
    "RankingResult",
    "RegressionAccumulator",
    "RegressionResult",
    "ScoreAccumulator",
    "ScoreResult",
    "Sliced",
    "SlicedResult",
    "StateError",
    "StreamevalError",
    "Windowed",
    "WindowedResult",
    "accumulate",
    "all_reduce",
    "bands",
    "compare",
    "drift",
    "evaluate",
    "exact_ranking",
    "from_bytes",
    "load",
]

# Loaded on first use, so that the command's help needs neither NumPy nor pyarrow.
_HOMES = {
    "Accumulator": "accumulators.accumulator",
    "BinaryAccumulator": "metrics.binary.accumulator",
    "BinaryResult": "metrics.binary.result",
    "Confusion": "metrics.confusion",
    "DriftResult": "metrics.drift.result",
    "ForecastAccumulator": "metrics.forecast.accumulator",
    "ForecastResult": "metrics.forecast.accumulator",
    "MeanAccumulator": "metrics.mean",
    "MeanResult": "metrics.mean",
    "MulticlassAccumulator": "metrics.multiclass.accumulator",
    "MulticlassResult": "metrics.multiclass.result",
    "MultilabelAccumulator": "metrics.multilabel.accumulator",
    "MultilabelResult": "metrics.multilabel.result",
    "RankingAccumulator": "metrics.ranking.accumulator",
    "RankingResult": "metrics.ranking.accumulator",
    "RegressionAccumulator": "metrics.regression.accumulator",
    "RegressionResult": "metrics.regression.accumulator",
    "ScoreAccumulator": "metrics.scores",
    "ScoreResult": "metrics.scores",
    "Clustered": "accumulators.clustered",
    "Sliced": "accumulators.sliced",
    "SlicedResult": "results.sliced_result",
    "Windowed": "accumulators.windowed",
    "WindowedResult": "results.windowed_result",
    "accumulate": "jobs.accumulate",
    "all_reduce": "jobs.torch",
    "bands": "inputs.bands",
    "compare": "jobs.compare",
    "drift": "jobs.drift",
    "evaluate": "jobs.evaluate",
    "exact_ranking": "jobs.exact",
    "from_bytes": "storage",
    "load": "storage",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'streameval' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"streameval.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
