"""The kinds that have tables or plots of their own. Any other kind is shown from its fields alone."""

from streameval.core.result import Result
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.candidates import Candidates
from streameval.metrics.comparison import ComparisonResult
from streameval.metrics.drift import DriftResult
from streameval.metrics.forecast import ForecastResult
from streameval.metrics.multiclass_result import MulticlassResult
from streameval.metrics.multilabel_result import MultilabelResult
from streameval.metrics.regression import RegressionResult
from streameval.report import binary, comparison, drift, forecast, multiclass, multilabel, regression
from streameval.report.figures import opening
from streameval.report.parts import KindReport

_REPORTS: dict[type[Result], KindReport] = {
    BinaryResult: binary.REPORT,
    MulticlassResult: multiclass.REPORT,
    MultilabelResult: multilabel.REPORT,
    RegressionResult: regression.REPORT,
    ForecastResult: forecast.REPORT,
    DriftResult: drift.REPORT,
    ComparisonResult: comparison.REPORT,
    Candidates: comparison.REPORT,
}
_FROM_FIELDS = KindReport(lambda result, view: [opening(result)])


def report_of(result: Result) -> KindReport:
    return _REPORTS.get(type(result), _FROM_FIELDS)
