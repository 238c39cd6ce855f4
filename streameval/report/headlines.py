"""The columns of numbers in a table of slices or windows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from streameval.report.formatting import Table, Term, in_unit, interval_in_unit, is_wide, level, span
from streameval.report.words import term
from streameval.results.parts import Parts
from streameval.results.readings import Measure, Reading
from streameval.results.result import NOTABLE_SHARE
from streameval.results.survey import Survey

ROWS = Measure("n")


class Column(NamedTuple):
    name: str
    cells: list[str]
    term: Term | None = None


def headlines(survey: Survey) -> list[Measure]:
    fields = (it for it in survey.about.headlines if not (it.is_at_threshold and survey.whole.lacks_threshold))
    return [Measure.parse(field.name) for field in fields]


def headline_columns(
    survey: Survey, shown: Parts[Any], ranked_by: Measure | None = None, chosen: Sequence[Measure] = ()
) -> list[Column]:
    """The count of rows, `ranked_by`, and those `chosen` or else the headlines, each with any interval.

    The skipped rows are shown too where many lack a prediction.
    """
    main = chosen or headlines(survey)
    leading = [ranked_by] if ranked_by and ranked_by not in main else []
    skipped = [Measure("skipped")] if (shown.readout.unscored > NOTABLE_SHARE * shown.readout.sizes).any() else []
    measures = list(dict.fromkeys([ROWS, *skipped, *leading, *main]))
    columns = []
    for measure, reading in zip(measures, shown.readout.read_each(measures), strict=True):
        name = str(measure)
        unit = survey.about.field(name).unit
        each = [picked(reading, at) for at in range(len(shown))]
        # Wide bounds take the place of the value that matters most.
        is_first = measure in (ranked_by, main[0])
        cells = [
            span(one.bounds, 3) if is_first and is_wide(one.bounds, unit) else in_unit(one.value, unit) for one in each
        ]
        columns.append(Column(name, cells, term(survey.about, name)))
        if reading.interval is not None:
            intervals = [interval_in_unit(one.value, one.interval, unit) for one in each if one.interval]
            columns.append(Column(level(survey.confidence), intervals))
    return columns


def picked(reading: Reading, at: int) -> Reading:
    """One row of a reading of columns."""
    return reading.mapped(lambda column: column[at].item())


def table_of(columns: Sequence[Column], **details: Any) -> Table:
    rows = list(zip(*(column.cells for column in columns), strict=True))
    terms = {column.name: column.term for column in columns if column.term}
    return Table(rows, [column.name for column in columns], terms=terms, **details)
