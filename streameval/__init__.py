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
    from streameval.jobs.compare import Comparison, compare
    from streameval.jobs.drift import drift
    from streameval.jobs.evaluate import accumulate, evaluate, exact_ranking
    from streameval.jobs.job import Evaluation, Job
    from streameval.jobs.join.joined import JoinCounts
    from streameval.jobs.opening import Query
    from streameval.jobs.torch import all_reduce
    from streameval.metrics.binary.accumulator import BinaryAccumulator
    from streameval.metrics.binary.result import BinaryResult
    from streameval.metrics.comparison.candidates import Candidate, Candidates
    from streameval.metrics.comparison.result import ComparisonResult, Difference
    from streameval.metrics.confusion import Confusion
    from streameval.metrics.drift.result import DriftResult
    from streameval.metrics.forecast.accumulator import ForecastAccumulator
    from streameval.metrics.forecast.result import ForecastResult
    from streameval.metrics.mean import MeanAccumulator, MeanResult
    from streameval.metrics.multiclass.accumulator import MulticlassAccumulator
    from streameval.metrics.multiclass.result import MulticlassResult
    from streameval.metrics.multilabel.accumulator import MultilabelAccumulator
    from streameval.metrics.multilabel.result import MultilabelResult
    from streameval.metrics.ranking.accumulator import RankingAccumulator
    from streameval.metrics.ranking.result import RankingResult
    from streameval.metrics.regression.accumulator import RegressionAccumulator
    from streameval.metrics.regression.result import RegressionResult
    from streameval.metrics.scores import ScoreAccumulator, ScoreResult
    from streameval.results.result import Result
    from streameval.results.sliced_result import Slice, SlicedResult
    from streameval.results.windowed_result import Window, WindowedResult
    from streameval.storage import from_bytes, load

__version__ = "0.1.0"

__all__ = [
    "Accumulator",
    "BinaryAccumulator",
    "BinaryResult",
    "Candidate",
    "Candidates",
    "Clustered",
    "Comparison",
    "ComparisonResult",
    "Confusion",
    "Difference",
    "DriftResult",
    "Evaluation",
    "ForecastAccumulator",
    "ForecastResult",
    "InputError",
    "Job",
    "JoinCounts",
    "MeanAccumulator",
    "MeanResult",
    "MergeError",
    "MulticlassAccumulator",
    "MulticlassResult",
    "MultilabelAccumulator",
    "MultilabelResult",
    "Query",
    "RankingAccumulator",
    "RankingResult",
    "RegressionAccumulator",
    "RegressionResult",
    "Result",
    "ScoreAccumulator",
    "ScoreResult",
    "Slice",
    "Sliced",
    "SlicedResult",
    "StateError",
    "StreamevalError",
    "Window",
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
    "Candidate": "metrics.comparison.candidates",
    "Candidates": "metrics.comparison.candidates",
    "Clustered": "accumulators.clustered",
    "Comparison": "jobs.compare",
    "ComparisonResult": "metrics.comparison.result",
    "Confusion": "metrics.confusion",
    "Difference": "metrics.comparison.result",
    "DriftResult": "metrics.drift.result",
    "Evaluation": "jobs.job",
    "ForecastAccumulator": "metrics.forecast.accumulator",
    "ForecastResult": "metrics.forecast.result",
    "Job": "jobs.job",
    "JoinCounts": "jobs.join.joined",
    "MeanAccumulator": "metrics.mean",
    "MeanResult": "metrics.mean",
    "MulticlassAccumulator": "metrics.multiclass.accumulator",
    "MulticlassResult": "metrics.multiclass.result",
    "MultilabelAccumulator": "metrics.multilabel.accumulator",
    "MultilabelResult": "metrics.multilabel.result",
    "Query": "jobs.opening",
    "RankingAccumulator": "metrics.ranking.accumulator",
    "RankingResult": "metrics.ranking.result",
    "RegressionAccumulator": "metrics.regression.accumulator",
    "RegressionResult": "metrics.regression.result",
    "Result": "results.result",
    "ScoreAccumulator": "metrics.scores",
    "ScoreResult": "metrics.scores",
    "Slice": "results.sliced_result",
    "Sliced": "accumulators.sliced",
    "SlicedResult": "results.sliced_result",
    "Window": "results.windowed_result",
    "Windowed": "accumulators.windowed",
    "WindowedResult": "results.windowed_result",
    "accumulate": "jobs.evaluate",
    "all_reduce": "jobs.torch",
    "bands": "inputs.bands",
    "compare": "jobs.compare",
    "drift": "jobs.drift",
    "evaluate": "jobs.evaluate",
    "exact_ranking": "jobs.evaluate",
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
