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
