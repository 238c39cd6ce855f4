"""The columns of numbers in a table of slices or windows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from streameval.report.formatting import Table, Term, in_unit, interval_in_unit, is_wide, level, span
from streameval.report.words import term
from streameval.results.aggregates import NOTABLE_SHARE
from streameval.results.estimate import picked
from streameval.results.group_by import GroupBy, Snapshot

ROWS = "n"


class Column(NamedTuple):
    name: str
    cells: list[str]
    term: Term | None = None


def headlines(snapshot: Snapshot) -> list[str]:
    about = snapshot.about
    return [
        name for name in about.headlines if not (about.metric(name).is_at_threshold and snapshot.whole.lacks_threshold)
    ]


def headline_columns(
    snapshot: Snapshot, shown: GroupBy, ranked_by: str | None = None, chosen: Sequence[str] = ()
) -> list[Column]:
    """The count of rows, `ranked_by`, and those `chosen` or else the headlines, each with any interval.

    The skipped rows are shown too where many lack a prediction.
    """
    main = chosen or headlines(snapshot)
    leading = [ranked_by] if ranked_by and ranked_by not in main else []
    skipped = ["skipped"] if (shown.unscored > NOTABLE_SHARE * shown.sizes).any() else []
    metrics = list(dict.fromkeys([ROWS, *skipped, *leading, *main]))
    columns = []
    for name, estimates in zip(metrics, shown.get(metrics, with_intervals=True), strict=True):
        unit = snapshot.about.metric(name).unit
        each = [picked(estimates, at) for at in range(len(shown))]
        # Wide bounds take the place of the value that matters most.
        is_first = name in (ranked_by, main[0])
        cells = [
            span(one.bounds, 3) if is_first and is_wide(one.bounds, unit) else in_unit(one.value, unit) for one in each
        ]
        columns.append(Column(name, cells, term(snapshot.about, name)))
        if estimates.interval is not None:
            intervals = [interval_in_unit(one.value, one.interval, unit) for one in each if one.interval]
            columns.append(Column(level(snapshot.confidence), intervals))
    return columns


def table_of(columns: Sequence[Column], **details: Any) -> Table:
    rows = list(zip(*(column.cells for column in columns), strict=True))
    terms = {column.name: column.term for column in columns if column.term}
    return Table(rows, [column.name for column in columns], terms=terms, **details)
