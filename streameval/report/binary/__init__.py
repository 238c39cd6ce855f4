"""What is shown of a binary result."""

import math

from streameval.metrics.binary.result import BinaryResult
from streameval.report.binary.plots import PLOTS
from streameval.report.binary.slider import relation, slider
from streameval.report.binary.tables import declared_entries, gains, goals, own_tables
from streameval.report.formatting import threshold
from streameval.report.parts import KindReport, PageParts, View
from streameval.report.summary import how_good, with_numbers
from streameval.report.words import for_a_page

__all__ = ["REPORT", "gains", "goals"]


def _page_parts(result: BinaryResult, view: View) -> PageParts:
    parts = PageParts(replaced_plots=["confusion"], tables=[gains(result)] if result.positives else [])
    return parts._replace(template="slider.html", panel=slider(result, view.goals)) if result.n else parts


def _sentences(result: BinaryResult) -> list[str]:
    entries = declared_entries(result)
    entry = entries[len(entries) // 2] if entries else None
    if entry is None or math.isnan(entry.recall + entry.fpr):
        return [how_good(result)]
    at = repr(entry.threshold)
    outcome = f"catches {{recall@{at}}} of the positives, with false alarms on {{fpr@{at}}} of the negatives"
    rule = f"{relation(result)} {for_a_page(threshold(entry.threshold))}"
    return [how_good(result), f"Flagging each score that is {rule} {with_numbers(outcome, result)}."]


REPORT = KindReport(own_tables, PLOTS, _page_parts, sentences=_sentences)
