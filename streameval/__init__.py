"""Score a model's predictions as a stream.

>>> import streameval as se
>>> left = se.BinaryAccumulator().update([0.1, 0.4], [0, 0])
>>> right = se.BinaryAccumulator().update([0.35, 0.8], [1, 1])
>>> (left + right).compute().auc
0.75
"""

from importlib import import_module
from typing import TYPE_CHECKING

from streameval.core.errors import InputError, MergeError, StateError, StreamevalError

if TYPE_CHECKING:
    from streameval.core.accumulator import Accumulator
    from streameval.grouping.bands import bands
    from streameval.grouping.clustered import Clustered
    from streameval.grouping.sliced import Sliced
    from streameval.grouping.sliced_result import SlicedResult
    from streameval.grouping.windowed import Windowed
    from streameval.grouping.windowed_result import WindowedResult
    from streameval.jobs.accumulate import accumulate
    from streameval.jobs.compare import compare
    from streameval.jobs.drift import drift
    from streameval.jobs.evaluate import evaluate
    from streameval.jobs.exact import exact_ranking
    from streameval.jobs.torch import all_reduce
    from streameval.metrics.binary import BinaryAccumulator
    from streameval.metrics.binary_result import BinaryResult
    from streameval.metrics.confusion import Confusion
    from streameval.metrics.drift import DriftResult
    from streameval.metrics.forecast import ForecastAccumulator, ForecastResult
    from streameval.metrics.mean import MeanAccumulator, MeanResult
    from streameval.metrics.multiclass import MulticlassAccumulator
    from streameval.metrics.multiclass_result import MulticlassResult
    from streameval.metrics.multilabel import MultilabelAccumulator
    from streameval.metrics.multilabel_result import MultilabelResult
    from streameval.metrics.queries import RankingAccumulator, RankingResult
    from streameval.metrics.regression import RegressionAccumulator, RegressionResult
    from streameval.metrics.score_summary import ScoreAccumulator, ScoreResult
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
    "Accumulator": "core.accumulator",
    "BinaryAccumulator": "metrics.binary",
    "BinaryResult": "metrics.binary_result",
    "Confusion": "metrics.confusion",
    "DriftResult": "metrics.drift",
    "ForecastAccumulator": "metrics.forecast",
    "ForecastResult": "metrics.forecast",
    "MeanAccumulator": "metrics.mean",
    "MeanResult": "metrics.mean",
    "MulticlassAccumulator": "metrics.multiclass",
    "MulticlassResult": "metrics.multiclass_result",
    "MultilabelAccumulator": "metrics.multilabel",
    "MultilabelResult": "metrics.multilabel_result",
    "RankingAccumulator": "metrics.queries",
    "RankingResult": "metrics.queries",
    "RegressionAccumulator": "metrics.regression",
    "RegressionResult": "metrics.regression",
    "ScoreAccumulator": "metrics.score_summary",
    "ScoreResult": "metrics.score_summary",
    "Clustered": "grouping.clustered",
    "Sliced": "grouping.sliced",
    "SlicedResult": "grouping.sliced_result",
    "Windowed": "grouping.windowed",
    "WindowedResult": "grouping.windowed_result",
    "accumulate": "jobs.accumulate",
    "all_reduce": "jobs.torch",
    "bands": "grouping.bands",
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
