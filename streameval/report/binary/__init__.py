"""What is shown of a binary result."""

import math
from collections.abc import Iterator

from streameval.metrics.binary.result import BinaryResult
from streameval.report.binary.plots import PLOTS
from streameval.report.binary.slider import relation, slider
from streameval.report.binary.tables import declared_entries, gains, goals, own_tables
from streameval.report.binary.ties import largest_tie, tied_pairs
from streameval.report.formatting import figure, percent, rate, threshold
from streameval.report.parts import KindReport, PageParts, View
from streameval.report.summary import how_good, over_the_rows, with_numbers
from streameval.report.words import for_a_page

__all__ = ["REPORT", "gains", "goals"]

_SHARE = BinaryResult.auc.but(is_share=True)


def _page_parts(result: BinaryResult, view: View) -> PageParts:
    parts = PageParts(replaced_plots=["confusion"], tables=[gains(result)] if result.positives else [])
    return parts._replace(template="slider.html", panel=slider(result, view.goals)) if result.n else parts


def _sentences(result: BinaryResult) -> list[str]:
    return [*_on_ranking(result), *_on_threshold(result)]


def _on_ranking(result: BinaryResult) -> Iterator[str]:
    """A tie counts as half in the AUC, which so is not how often the model is right."""
    if not (tied := tied_pairs(result)):
        yield how_good(result)
        return
    above = result.estimate("auc").mapped(lambda auc: max(auc - tied / 2, 0))
    finding = (
        f"the model ranks a positive row above a negative one {for_a_page(figure(above, _SHARE))} of the time and "
        f"ties them {percent(100 * tied)} of the time"
    )
    yield over_the_rows(result, finding)
    yield with_numbers("A tie counts as half, so the AUC is {auc}{auc:ci}; guessing gives 0.5.", result)
    cost = f"Ties cost up to {rate(tied / 2)} of AUC"
    yield f"{cost}: {tie.words}, and cannot be ranked among themselves." if (tie := largest_tie(result)) else f"{cost}."


def _on_threshold(result: BinaryResult) -> Iterator[str]:
    entries = declared_entries(result)
    entry = entries[len(entries) // 2] if entries else None
    if entry is None or math.isnan(entry.recall + entry.fpr):
        return
    at = repr(entry.threshold)
    outcome = f"catches {{recall@{at}}} of the positives, with false alarms on {{fpr@{at}}} of the negatives"
    rule = f"{relation(result)} {for_a_page(threshold(entry.threshold))}"
    yield f"Flagging each score that is {rule} {with_numbers(outcome, result)}."


REPORT = KindReport(own_tables, PLOTS, _page_parts, sentences=_sentences)
