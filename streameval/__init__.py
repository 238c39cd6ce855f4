"""Score a model's predictions as a stream.

>>> import streameval as se
>>> left = se.BinaryAccumulator().update([0.1, 0.4], [0, 0])
>>> right = se.BinaryAccumulator().update([0.35, 0.8], [1, 1])
>>> (left + right).compute().auc
0.75
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streameval.accumulators.accumulator import Accumulator as Accumulator
    from streameval.accumulators.clustered import Clustered as Clustered
    from streameval.accumulators.sliced import Sliced as Sliced
    from streameval.accumulators.windowed import Windowed as Windowed
    from streameval.inputs.bands import bands as bands
    from streameval.inputs.errors import InputError as InputError
    from streameval.inputs.errors import MergeError as MergeError
    from streameval.inputs.errors import StateError as StateError
    from streameval.inputs.errors import StreamevalError as StreamevalError
    from streameval.jobs.compare import Comparison as Comparison
    from streameval.jobs.compare import compare as compare
    from streameval.jobs.drift import drift as drift
    from streameval.jobs.evaluate import accumulate as accumulate
    from streameval.jobs.evaluate import evaluate as evaluate
    from streameval.jobs.evaluate import exact_ranking as exact_ranking
    from streameval.jobs.job import Evaluation as Evaluation
    from streameval.jobs.job import Job as Job
    from streameval.jobs.join.joined import JoinCounts as JoinCounts
    from streameval.jobs.opening import Query as Query
    from streameval.jobs.torch import all_reduce as all_reduce
    from streameval.metrics.binary.accumulator import BinaryAccumulator as BinaryAccumulator
    from streameval.metrics.binary.result import BinaryResult as BinaryResult
    from streameval.metrics.comparison.candidates import Candidate as Candidate
    from streameval.metrics.comparison.candidates import Candidates as Candidates
    from streameval.metrics.comparison.result import ComparisonResult as ComparisonResult
    from streameval.metrics.comparison.result import Difference as Difference
    from streameval.metrics.confusion import Confusion as Confusion
    from streameval.metrics.drift.result import DriftResult as DriftResult
    from streameval.metrics.forecast.accumulator import ForecastAccumulator as ForecastAccumulator
    from streameval.metrics.forecast.result import ForecastResult as ForecastResult
    from streameval.metrics.mean import MeanAccumulator as MeanAccumulator
    from streameval.metrics.mean import MeanResult as MeanResult
    from streameval.metrics.multiclass.accumulator import MulticlassAccumulator as MulticlassAccumulator
    from streameval.metrics.multiclass.result import MulticlassResult as MulticlassResult
    from streameval.metrics.multilabel.accumulator import MultilabelAccumulator as MultilabelAccumulator
    from streameval.metrics.multilabel.result import MultilabelResult as MultilabelResult
    from streameval.metrics.ranking.accumulator import RankingAccumulator as RankingAccumulator
    from streameval.metrics.ranking.result import RankingResult as RankingResult
    from streameval.metrics.regression.accumulator import RegressionAccumulator as RegressionAccumulator
    from streameval.metrics.regression.result import RegressionResult as RegressionResult
    from streameval.metrics.scores import ScoreAccumulator as ScoreAccumulator
    from streameval.metrics.scores import ScoreResult as ScoreResult
    from streameval.results.result import Result as Result
    from streameval.results.sliced_result import Slice as Slice
    from streameval.results.sliced_result import SlicedResult as SlicedResult
    from streameval.results.verdicts import Verdict as Verdict
    from streameval.results.verdicts import Verdicts as Verdicts
    from streameval.results.windowed_result import Window as Window
    from streameval.results.windowed_result import WindowedResult as WindowedResult
    from streameval.storage import from_bytes as from_bytes
    from streameval.storage import load as load

__version__ = "0.1.0"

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
    "InputError": "inputs.errors",
    "Job": "jobs.job",
    "JoinCounts": "jobs.join.joined",
    "MeanAccumulator": "metrics.mean",
    "MeanResult": "metrics.mean",
    "MergeError": "inputs.errors",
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
    "StateError": "inputs.errors",
    "StreamevalError": "inputs.errors",
    "Verdict": "results.verdicts",
    "Verdicts": "results.verdicts",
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
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'streameval' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"streameval.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
