"""What is shown of models compared."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from streameval.metrics.comparison.candidates import Candidates
from streameval.metrics.comparison.result import ComparisonResult, Difference
from streameval.report.drawing import (
    BLUE,
    REFERENCE,
    NothingToDrawError,
    legend_below,
    name_rows,
    percent_ticks,
)
from streameval.report.figures import row_counts
from streameval.report.formatting import (
    UNDEFINED,
    Heading,
    TableColumn,
    TextTable,
    in_unit,
    interval_in_unit,
    level,
    rate,
    table_of,
)
from streameval.report.names import short_names
from streameval.report.parts import KindReport, PageParts, View
from streameval.report.summary import over_the_rows
from streameval.report.words import capitalised, for_a_page, heading_of, in_a_sentence
from streameval.results.metric import Better, Metric
from streameval.results.text import Text, Wording
from streameval.results.windowed_result import whole_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Winner(NamedTuple):
    """Which model is better: in a table's cell, in a figure's title, and in a sentence."""

    cell: str
    title: str
    finding: str = "neither model is clearly better"


_CANDIDATE = _Winner("candidate", "candidate is better", "the candidate is clearly better")
_BASELINE = _Winner("baseline", "candidate is worse", "the candidate is clearly worse")
_NEITHER = _Winner("neither", "they differ, but neither is clearly better")
_UNCLEAR = _Winner("unclear", "no clear winner")
_BLURRED = _Winner("unclear (see note)", "no clear winner, because of the buckets")
_UNTESTED = _Winner(UNDEFINED, "not tested", "the models could not be tested")

# A page opens with, and plots, at most this many differences.
_MAX_FIGURES = 12
_DIFFERENCE, _Z, _P_VALUE = (
    Heading(part.name, capitalised(part.label), part.name, part.meaning)
    for part in (Difference.difference, Difference.z, Difference.p_value)
)


class _Line(NamedTuple):
    """One metric of one candidate, whose name is empty if it is the only one."""

    candidate: str
    heading: Heading
    metric: Metric[Any]
    entry: Difference
    confidence: float

    @property
    def values(self) -> list[str]:
        entry = self.entry
        return [in_unit(value, self.metric) for value in (entry.baseline, entry.candidate, entry.difference)]

    @property
    def interval(self) -> str:
        return interval_in_unit(self.entry.difference, self.entry.ci, self.metric)

    @property
    def winner(self) -> _Winner:
        entry, better = self.entry, self.metric.better
        low, high = entry.ci
        if math.isnan(low):
            return _UNTESTED
        if low <= 0 <= high:
            return _BLURRED if entry.is_blurred else _UNCLEAR
        # The test is of the difference, which tells the nearer of two values only if both lie on one side.
        if better.has_target and min(entry.baseline, entry.candidate) >= better.target(self.heading.name):
            better = Better.LOWER
        elif better.has_target and max(entry.baseline, entry.candidate) <= better.target(self.heading.name):
            better = Better.HIGHER
        if better not in (Better.HIGHER, Better.LOWER):
            return _NEITHER
        return _CANDIDATE if (low > 0) == (better is Better.HIGHER) else _BASELINE


def _wholes(result: ComparisonResult | Candidates) -> dict[str, ComparisonResult]:
    if isinstance(result, Candidates):
        return {candidate.name: cast(ComparisonResult, whole_of(candidate.result)) for candidate in result.candidates}
    return {"": result}


def _lines(result: ComparisonResult | Candidates) -> list[_Line]:
    """Metric by metric, so that the candidates stand together."""
    wholes = [(name, whole.differences, whole.confidence) for name, whole in _wholes(result).items()]
    lacks_threshold = any(whole.lacks_threshold for whole in _wholes(result).values())
    about = result.about
    # In percent, a difference between two shares would read as a relative change.
    metrics = {name: about.metric(name).but(is_share=False) for name in (*about.figures, *about.exported)}
    return [
        _Line(candidate, heading_of(about, name), metric, differences[name], confidence)
        for name, metric in metrics.items()
        if metric.is_merit and not (metric.is_at_threshold and lacks_threshold)
        for candidate, differences, confidence in wholes
        if name in differences and not (metric.is_optional and math.isnan(differences[name].difference))
    ]


def _opening_lines(result: ComparisonResult | Candidates) -> list[_Line]:
    return [line for line in _lines(result) if line.heading.name in result.about.figures][:_MAX_FIGURES]


def _tables(result: ComparisonResult | Candidates, view: View) -> Iterator[TextTable]:
    first, *others = _wholes(result).values()
    lines = _lines(result)
    names = [
        TableColumn("metric", [Text("{}", Wording(it.heading, f"{it.heading.label} ({it.heading})")) for it in lines])
    ]
    if others:
        names.append(TableColumn("name", [line.candidate for line in lines]))
    table = table_of(
        *names,
        *(
            TableColumn(heading, [line.values[at] for line in lines])
            for at, heading in enumerate(("baseline", "candidate", _DIFFERENCE))
        ),
        TableColumn(level(first.confidence), [line.interval for line in lines]),
        TableColumn(_Z, [rate(line.entry.z, 2) for line in lines]),
        TableColumn(_P_VALUE, [in_unit(line.entry.p_value, Difference.p_value) for line in lines]),
        TableColumn("better", [line.winner.cell for line in lines]),
    )
    footer = f"{first.n:,} rows that {'all' if others else 'both'} models scored; {first.skipped:,} skipped."
    if first.aggregates.groups.is_clustered:
        footer += "\nThe tests allow for clusters, and z is Student's t."
    if others:
        footer += "\nThe p-values and intervals are not adjusted for the number of candidates."
    worse = [at for at, line in enumerate(lines) if line.winner is _BASELINE]
    yield table._replace(align="<" * len(names), footer=footer, caption="Every metric", flagged=worse)


def _page_parts(result: ComparisonResult | Candidates, view: View) -> PageParts:
    figures = []
    for line in _opening_lines(result):
        (baseline, candidate, change), own = line.values, line.heading
        subject = f"{own.label} of {line.candidate}" if line.candidate else own.label
        title = Heading(own, f"{subject}: {line.winner.title}", own.name, own.meaning)
        remark = Text("from {} to {}; {} {}", baseline, candidate, level(line.confidence), line.interval)
        figures.append((title, Text("+{}", change) if line.entry.difference > 0 else change, remark))
    return PageParts(figures=TextTable([*figures, row_counts(next(iter(_wholes(result).values())))]))


def _sentences(result: ComparisonResult | Candidates) -> list[str]:
    """The verdict on the main metric, and then on the others."""
    first = next(iter(_wholes(result).values()))
    main = result.about.headlines[0].replace(".difference", "")
    leading = [line for line in _lines(result) if line.heading.name == main]
    if not first.n or not leading:
        return [over_the_rows(first, "the models could not be compared")]
    label = in_a_sentence(leading[0].heading.label)
    if len(leading) > 1:
        groups = _by_finding((line, line.candidate) for line in leading)
        findings = "; ".join(f"for {names} is that {finding}" for finding, names in groups)
        return [over_the_rows(first, f"the verdict on {label} {findings}")]
    baseline, candidate, _ = map(for_a_page, leading[0].values)
    finding = f"{leading[0].winner.finding} on {label}: the candidate has {candidate} and the baseline {baseline}"
    others = [line for line in _opening_lines(result) if line.heading.name != main]
    groups = _by_finding((line, in_a_sentence(line.heading.label)) for line in others)
    rest = "; on ".join(f"{names}, {finding}" for finding, names in groups)
    return [over_the_rows(first, finding), f"On {rest}."] if rest else [over_the_rows(first, finding)]


def _by_finding(named: Iterable[tuple[_Line, str]]) -> list[tuple[str, str]]:
    """Each finding, with the names of its lines."""
    groups = defaultdict(list)
    for line, name in named:
        groups[line.winner.finding].append(name)
    return [(finding, _joined(names)) for finding, names in groups.items()]


def _joined(names: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _plot(ax: Axes, result: ComparisonResult | Candidates) -> None:
    """As shares of the baseline, so that metrics of different units can share an axis.

    A metric that should be near some value has no better direction, and is left out.
    """
    shown = [
        line
        for line in _opening_lines(result)
        if line.entry.baseline and math.isfinite(line.entry.difference) and not line.metric.better.has_target
    ]
    if not shown:
        raise NothingToDrawError("No metric has a baseline to compare with.")
    rows = range(len(shown))
    relative = ([x / abs(line.entry.baseline) for x in (line.entry.difference, *line.entry.ci)] for line in shown)
    change, low, high = zip(*relative, strict=True)
    ax.plot(change, rows, "o", color=BLUE)
    if not all(map(math.isnan, low)):
        ax.hlines(rows, low, high, color=BLUE, label=level(shown[0].confidence))
    ax.axvline(0, **REFERENCE, label="no change")
    candidates = list(_wholes(result))
    short = dict(zip(candidates, short_names(candidates, 14), strict=True))
    name_rows(ax, [_row_name(line, short[line.candidate], len(shown) > _MAX_FIGURES // 3) for line in shown])
    ax.set(title="Candidate minus baseline", xlabel="Change, as a share of the baseline")
    ax.xaxis.set_major_formatter(percent_ticks())
    ax.locator_params(axis="x", nbins=5)
    legend_below(ax)


def _row_name(line: _Line, candidate: str, is_crowded: bool) -> str:
    """Where there is no room for words, an arrow points the better way."""
    name = f"{candidate}: {line.heading.label}" if candidate else line.heading.label
    better = line.metric.better
    if better is Better.NEITHER:
        return name
    if is_crowded:
        return f"{name} ↑" if better is Better.HIGHER else f"{name} ↓"
    return f"{name}\n({better.name.lower()} is better)"


REPORT = KindReport(_tables, {"differences": _plot}, _page_parts, sentences=_sentences)
