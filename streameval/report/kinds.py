"""The kinds that have tables or plots of their own. Any other kind is shown from what its metrics say alone."""

from typing import Any

from streameval.metrics.binary.result import BinaryResult
from streameval.metrics.comparison.candidates import Candidates
from streameval.metrics.comparison.result import ComparisonResult
from streameval.metrics.drift.result import DriftResult
from streameval.metrics.forecast.result import ForecastResult
from streameval.metrics.multiclass.result import MulticlassResult
from streameval.metrics.multilabel.result import MultilabelResult
from streameval.metrics.regression.result import RegressionResult
from streameval.report import binary, comparison, drift, forecast, multiclass, multilabel, regression
from streameval.report.figures import opening
from streameval.report.parts import KindReport
from streameval.results.result import PlainResult, Result
from streameval.results.sliced_result import SlicedResult
from streameval.results.windowed_result import WindowedResult

_REPORTS: dict[type[Result], KindReport[Any]] = {
    BinaryResult: binary.REPORT,
    MulticlassResult: multiclass.REPORT,
    MultilabelResult: multilabel.REPORT,
    RegressionResult: regression.REPORT,
    ForecastResult: forecast.REPORT,
    DriftResult: drift.REPORT,
    ComparisonResult: comparison.REPORT,
    Candidates: comparison.REPORT,
}
_USUAL = KindReport[PlainResult](lambda result, view: [opening(result)])


def report_of(result: Result) -> KindReport[Any]:
    return _REPORTS.get(type(result), _USUAL)


def sliced_results(result: Result) -> dict[str, SlicedResult[Any]]:
    """Those that it has over all time, by the name of their candidate. That is empty unless there are several."""
    parts = {"": result.overall if isinstance(result, WindowedResult) else result}
    if isinstance(result, Candidates):
        parts = {candidate.name: candidate.result for candidate in result.candidates}
    return {name: part for name, part in parts.items() if isinstance(part, SlicedResult) and part.slices}
