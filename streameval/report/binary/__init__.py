"""What is shown of a binary result."""

import math
from collections.abc import Callable

from streameval.metrics.binary.result import BinaryResult
from streameval.report.binary import plots
from streameval.report.binary.slider import relation, slider
from streameval.report.binary.tables import declared_entries, gains, goals, own_tables
from streameval.report.formatting import threshold
from streameval.report.parts import KindReport, PageParts, View
from streameval.report.summary import filled, how_good

__all__ = ["REPORT", "gains", "goals"]


def _page_parts(result: BinaryResult, view: View) -> PageParts:
    parts = PageParts(replaced_plots=["confusion"], tables=[gains(result)] if result.positives else [])
    return parts._replace(template="slider.html", panel=slider(result, view.goals)) if result.n else parts


def _sentences(result: BinaryResult) -> list[str]:
    sentences = [how_good(result)]
    entries = declared_entries(result)
    entry = entries[len(entries) // 2] if entries else None
    if entry and not math.isnan(entry.recall + entry.fpr):
        at = repr(entry.threshold)
        outcome = f"catches {{recall@{at}}} of the positives, with false alarms on {{fpr@{at}}} of the negatives"
        sentences.append(
            f"Flagging each score that is {relation(result)} {threshold(entry.threshold)} {filled(outcome, result)}."
        )
    return sentences


_PLOTS: dict[str, Callable[..., None]] = {
    "roc": plots.roc,
    "precision_recall": plots.precision_recall,
    "calibration": plots.calibration,
    "scores": plots.scores,
    "gains": plots.gains,
    "confusion": plots.confusion,
}
REPORT = KindReport(own_tables, _PLOTS, _page_parts, sentences=_sentences)
