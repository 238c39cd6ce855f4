"""The figures that open a report, and the templates in which a kind says what its numbers mean."""

import math
from collections.abc import Mapping
from string import Formatter
from typing import Any

from streameval.report.formatting import TextTable, amount, certainty, figure, interval_in_unit, level, moved_from
from streameval.report.words import heading_of, label_of
from streameval.results.about import About
from streameval.results.estimate import Estimate
from streameval.results.metric import Metric
from streameval.results.result import PlainResult
from streameval.results.text import Text


def opening(result: PlainResult, amended: Mapping[str, Metric[Any]] = {}) -> TextTable:
    """Rows of a `Heading`, a value and a remark. A kind's report may describe some figures in another way."""
    rows = []
    for name in result.about.figures:
        metric, estimate = amended.get(name, result.about.metric(name)), result.estimate(name, with_interval=True)
        if (metric.is_at_threshold and result.lacks_threshold) or (metric.is_optional and math.isnan(estimate.value)):
            continue
        reference = result.about.references.get(name)
        remarks = [
            moved_from(result[reference], estimate.value, metric)
            if reference and not math.isnan(estimate.value)
            else "",
            certainty(estimate, metric) if metric.has_bounds else "",
            _interval(estimate, metric, result.confidence),
            filled(metric.remark, result),
        ]
        rows.append(figure_row(result.about, name, figure(estimate, metric), Text.joined("; ", filter(None, remarks))))
    return TextTable([*rows, row_counts(result)], align="<<<")


def figure_row(about: About, name: str, value: str, remark: str) -> tuple[str, str, str]:
    return heading_of(about, name, label_of(about, name)), value, remark


def row_counts(result: PlainResult) -> tuple[str, str, str]:
    return figure_row(result.about, "n", amount(result.n), f"{result.skipped:,} skipped")


def filled(template: str, result: PlainResult) -> Text:
    """The template is written as `About.summary` is."""
    pieces = [(words, name, style) for words, name, style, _ in Formatter().parse(template)]
    in_percent = {name for _, name, style in pieces if style == "%"}
    parts = []
    for words, name, style in pieces:
        parts.append(words)
        if not name:
            continue
        estimate, metric = result.estimate(name, with_interval=style == "ci"), result.about.metric(name)
        metric = metric.but(is_share=True) if name in in_percent else metric
        if style != "ci":
            parts.append(figure(estimate, metric))
        elif interval := _interval(estimate, metric, result.confidence):
            parts.append(Text(" ({})", interval))
    return Text.joined("", parts)


def names_in(template: str) -> list[str]:
    return [name for _, name, _, _ in Formatter().parse(template) if name]


def _interval(estimate: Estimate[float], metric: Metric[Any], confidence: float) -> str:
    if estimate.interval is None or math.isnan(estimate.interval[0]):
        return ""
    return Text("{} {}", level(confidence), interval_in_unit(estimate.value, estimate.interval, metric))
