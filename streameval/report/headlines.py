"""The columns of numbers in a table."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from streameval.report.formatting import Aside, TableColumn, figure, in_unit, interval_in_unit, level, moved_from
from streameval.report.words import heading_of
from streameval.results.about import About
from streameval.results.aggregates import NOTABLE_SHARE
from streameval.results.estimate import Estimate, picked
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.metric import Metric
from streameval.results.text import Wording

# Where the rows that a table leaves out can be had.
FULL_TABLE = Wording("--output or to_table()", "--output")


def count_of(about: About) -> str:
    """The name of the number that `GroupBy.rows` is."""
    return "n" if about.noun == "row" else f"{about.noun}s"


def headlines(snapshot: Snapshot) -> list[str]:
    about = snapshot.about
    return [
        name for name in about.headlines if not (about.metric(name).is_at_threshold and snapshot.whole.lacks_threshold)
    ]


def headline_columns(
    groups: GroupBy, ranked_by: str | None = None, chosen: Sequence[str] = (), *, with_references: bool = True
) -> list[TableColumn]:
    """The count of rows, `ranked_by`, and those `chosen` or else the headlines, each with any interval or reference.

    The skipped rows are shown too where many lack a prediction.
    """
    about, main = groups.snapshot.about, chosen or headlines(groups.snapshot)
    leading = [ranked_by] if ranked_by and ranked_by not in main else []
    skipped = ["skipped"] if (groups.unscored > NOTABLE_SHARE * groups.sizes).any() else []
    names = list(dict.fromkeys(["n", count_of(about), *skipped, *leading, *main]))
    columns = []
    for name, estimates in zip(names, groups.get(names, with_intervals=True), strict=True):
        metric, each = about.metric(name), [picked(estimates, at) for at in range(len(groups))]
        # Wide bounds take the place only of the value that matters most.
        is_first = name in (ranked_by, main[0])
        cells = [figure(one, metric, 3) if is_first else in_unit(one.value, metric) for one in each]
        columns.append(TableColumn(heading_of(about, name), cells))
        if estimates.interval is not None:
            intervals = [interval_in_unit(one.value, one.interval, metric) for one in each if one.interval]
            columns.append(TableColumn(level(groups.confidence), intervals))
        if with_references and name in about.references:
            [earlier] = groups.get([about.references[name]])
            columns.append(reference_column(earlier.value.tolist(), estimates.value.tolist(), metric))
    return columns


def reference_column(earlier: Iterable[float], values: Iterable[float], metric: Metric[Any]) -> TableColumn:
    return TableColumn(Aside("reference"), [moved_from(*pair, metric) for pair in zip(earlier, values, strict=True)])


def metric_column(about: About, name: str, values: Iterable[float | None]) -> TableColumn:
    """None leaves its cell empty."""
    metric = about.metric(name)
    return TableColumn(heading_of(about, name), ["" if value is None else in_unit(value, metric) for value in values])


def bounded_column(about: About, attribute: str, entries: Iterable[object], prefix: str = "") -> TableColumn:
    """Of an attribute that has bounds in each of these parts of a result. `prefix` makes it a name in rules."""
    metric, pairs = about.metric(prefix + attribute), map(attrgetter(attribute, f"{attribute}_bounds"), entries)
    cells = [figure(Estimate(value, *bounds), metric) for value, bounds in pairs]
    return TableColumn(heading_of(about, prefix + attribute, plain=attribute), cells)
