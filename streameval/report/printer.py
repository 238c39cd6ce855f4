"""How a result prints and draws itself. Each way loads its libraries only when it is used."""

from typing import TYPE_CHECKING

from streameval.report.extra import require_extra
from streameval.report.verdicts import verdict_from
from streameval.results.findings import Findings
from streameval.results.result import Printer, Result
from streameval.results.verdicts import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ReportPrinter(Printer):
    def text(self, result: Result) -> str:
        from streameval.report.text import describe

        return describe(result)

    def notebook(self, result: Result) -> str:
        from streameval.report.notebook import notebook

        return notebook(result)

    def page(self, result: Result, title: str | None) -> str:
        require_extra()
        from streameval.report.page import page

        return page(result, title)

    def plot(self, result: Result, kind: str, ax: "Axes | None", options: dict[str, object]) -> "Axes":
        require_extra("matplotlib")
        from streameval.report.plots import plot

        return plot(result, kind, ax, options)

    def verdict(self, findings: Findings, min_rows: int) -> Verdict:
        return verdict_from(findings, min_rows)
